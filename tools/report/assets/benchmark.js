const allTimes = DATA.results.flatMap((result) => result.times);
const range = [lowest(allTimes), highest(allTimes)];

for (const sentence of DATA.conclusions) add(main, "p", sentence, "conclusion");
for (const result of DATA.results) {
  add(main, "h2", result.command, "code");
  for (const warning of result.warnings) add(main, "p", warning, "warn");
  if (result.times.length === 0) continue;
  cards(main, [["mean", time(result.mean)], ["standard deviation", time(result.stddev) || "-"],
    ["median", time(result.median)], ["min", time(result.min)], ["max", time(result.max)],
    ["CPU", time(result.user + result.system)], ["peak memory", size(highest(result.memory_usage_byte))],
    ["runs", count(result.times.length)]]);
  add(main, "p", "Distribution, on the scale that all commands share", "note");
  histogram(main, "Distribution of run times", range, () => [[result.times, "good"]]);
  add(main, "p", "Each run, in order, from the fastest at the bottom to the slowest at the top", "note");
  chart(main, "Run times in order", 110, (pen, area) => {
    const x = scale(1, Math.max(5, result.times.length), false);
    const y = scale(result.min, result.max, false);
    result.times.forEach((seconds, index) => {
      pen.fillStyle = colour(result.exit_codes[index] === 0 ? "good" : "bad");
      pen.fillRect(x.to(index + 1) * area.width - 1.5, (1 - y.to(seconds)) * (area.height - 4), 3, 3);
    });
    return { x, top: time(result.max), tickLabel: count };
  });
}
