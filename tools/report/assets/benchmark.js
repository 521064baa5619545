const allTimes = DATA.results.flatMap((result) => result.times);
const range = [lowest(allTimes), highest(allTimes)];

const metricName = { wall: "Time", cpu: "CPU time", memory: "Peak memory" }[DATA.metric];
const average = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const valuesOf = (result) => (DATA.metric === "wall" ? result.times : DATA.metric === "memory" ? result.memory_usage_byte
  : result.user_times.map((user, run) => user + result.system_times[run]));
const metricUnit = DATA.metric === "memory" ? MEBIBYTES : timeUnit(highest(DATA.results.flatMap(valuesOf)));

function showAllCommands() {
  const ROW = 40;
  const MOST_ROWS = 200;
  const results = DATA.results.slice(0, MOST_ROWS);
  const all = results.flatMap(valuesOf);
  add(main, "h2", "All commands");
  add(main, "p", `${metricName} of each run. A box spans the middle half, with a line at the median.` +
    (DATA.results.length > MOST_ROWS ? ` These are the first ${MOST_ROWS}.` : ""), "note");
  chart(main, "All commands on one scale", results.length * ROW + MARGIN.top + MARGIN.bottom, (pen, area) => {
    const x = scale(lowest(all) * 0.98, highest(all) * 1.02, true);
    pen.font = "13px ui-monospace, monospace";
    results.forEach((result, row) => {
      const places = valuesOf(result).map((value) => x.to(value) * area.width).sort((a, b) => a - b);
      const quartile = (part) => (places[Math.floor((part * (places.length - 1)) / 4)] + places[Math.ceil((part * (places.length - 1)) / 4)]) / 2;
      const middle = row * ROW + 27;
      pen.fillStyle = colour(result.verdict === "regression" ? "bad" : result.colour);
      pen.globalAlpha = 0.45;
      places.forEach((place, run) => dot(pen, place, middle + ((run * 7) % 11) - 5, 2));
      pen.globalAlpha = 1;
      pen.fillStyle = pen.strokeStyle = colour("ink");
      pen.strokeRect(quartile(1), middle - 8, quartile(3) - quartile(1), 16);
      pen.fillRect(quartile(2) - 1, middle - 8, 2, 16);
      pen.fillText(result.command.slice(0, 120), 0, row * ROW + 12);
    });
    return { x, tickLabel: metricUnit.tick, xTitle: metricUnit.title(metricName) };
  });
}

// One line for each command and each setting of the other parameters.
function showAgainst(name) {
  const numbers = DATA.results.map((result) => (result.parameters[name].trim() ? Number(result.parameters[name]) : NaN));
  if (!numbers.every(Number.isFinite) || new Set(numbers).size < 2) return;
  const lines = new Map();
  DATA.results.forEach((result, index) => {
    const others = Object.entries(result.parameters).filter(([other]) => other !== name).map((pair) => pair.join(" = "));
    const title = result.pattern + (others.length > 0 ? ` (${others.join(", ")})` : "");
    const values = valuesOf(result);
    if (!lines.has(title)) lines.set(title, [title, [], result.colour]);
    lines.get(title)[1].push([numbers[index], average(values), lowest(values), highest(values)]);
  });
  for (const [, points] of lines.values()) points.sort((a, b) => a[0] - b[0]);
  add(main, "h2", `${metricName} against ${name}`);
  add(main, "p", "A point is the mean, and its bar reaches from the least to the most", "note");
  lineChart(main, `${metricName} against ${name}`, [...lines.values()], {
    x: scale(lowest(numbers), highest(numbers), false, numbers.every(Number.isInteger) ? 1 : 0),
    y: scale(0, highest(DATA.results.flatMap(valuesOf)) * 1.02, false),
    tickLabel: (value) => String(Number(value.toPrecision(10))),
    yLabel: metricUnit.tick,
    xTitle: name,
    yTitle: metricUnit.title(metricName),
  });
}

showConditions(DATA.conditions, DATA.warnings);
if (DATA.verdict) add(main, "p", `Verdict: ${DATA.verdict}`, `verdict ${{ pass: "", regression: "bad" }[DATA.verdict] ?? "warn"}`);
for (const sentence of [...DATA.judgements, ...DATA.conclusions]) add(main, "p", sentence, "conclusion");
for (const each of DATA.unmeasured) add(main, "p", `${each.command}: ${each.failure ?? "was not run"}`, "conclusion");
if (DATA.results.length > 0) {
  showAllCommands();
  Object.keys(DATA.results[0].parameters).forEach(showAgainst);
}
for (const result of DATA.results) {
  add(main, "h2", result.command, "code");
  for (const warning of result.warnings) add(main, "p", warning, "warn");
  if (result.times.length === 0) continue;
  cards(main, [["mean", time(result.mean)], ["standard deviation", time(result.stddev) || "-"],
    ["median", time(result.median)], ["min", time(result.min)], ["max", time(result.max)],
    ["CPU", time(result.user + result.system)], ["peak memory", size(highest(result.memory_usage_byte))],
    ["runs", count(result.times.length)]]);
  add(main, "p", "Distribution, on the scale that all commands share", "note");
  histogram(main, "Distribution of run times", range, () => [[result.times, result.colour]], "runs");
  add(main, "p", "Each run, in order, from the fastest at the bottom to the slowest at the top", "note");
  chart(main, "Run times in order", 150, (pen, area) => {
    const x = scale(1, Math.max(5, result.times.length), false);
    const y = scale(result.min, result.max, false);
    const times = timeUnit(range[1]);
    result.times.forEach((seconds, index) => {
      pen.fillStyle = colour(DATA.success.includes(result.exit_codes[index]) ? result.colour : "bad");
      pen.fillRect(x.to(index + 1) * area.width - 1.5, (1 - y.to(seconds)) * (area.height - 4), 3, 3);
    });
    return { x, top: times.cell(result.max), tickLabel: count, xTitle: "run", yTitle: times.title("wall time") };
  });
}
