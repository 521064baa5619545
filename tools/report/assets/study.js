const MOST_ROWS = 2000;
const isSolved = (cell) => cell?.kind === "succeeded";
const cpuOf = (cell) => Math.max(cell.cpu_s ?? 0, 1e-4);
const unique = (side) => [...new Set(DATA.cells.map((cell) => cell[side]))];
const sum = (values) => values.reduce((a, b) => a + b, 0);

function choice(parent, label, options, chosen, onChange) {
  const select = add(add(parent, "label", `${label} `), "select");
  options.forEach((text, index) => (add(select, "option", text).value = index));
  select.value = chosen;
  select.onchange = onChange;
  return select;
}

function showTotals(page, study) {
  plainTable(page, "totals", [study.name, "solved", "at a limit", "errors or cancelled", "CPU time of the solved"],
    study.rivals.map(({ name, cells }) => {
      const all = [...cells.values()];
      const solved = all.filter(isSolved);
      const limited = all.filter((cell) => cell.kind === "timeout" || cell.kind === "limit").length;
      return [name, `${solved.length} of ${all.length}`, count(limited), count(all.length - solved.length - limited),
        time(sum(solved.map((cell) => cell.cpu_s ?? 0)))];
    }));
}

function showCactus(page, study) {
  add(page, "h2", "Cactus plot");
  add(page, "p", "Across: how many were solved. Up: the CPU time that the slowest of those took. Lower and longer is better.", "note");
  const series = study.rivals.map(({ name, cells }) =>
    [name, [...cells.values()].filter(isSolved).map(cpuOf).sort((a, b) => a - b).map((cpu, index) => [index + 1, cpu])]);
  const times = series.flatMap(([, points]) => points.map(([, cpu]) => cpu));
  if (times.length === 0) return add(page, "p", "No job exited with 0, so there is nothing to draw.", "warn");
  const isWide = highest(times) / lowest(times) > 30;
  lineChart(page, "Cactus plot", series, { x: scale(0, study.cases.length, false, 1), tickLabel: count,
    y: scale(isWide ? lowest(times) * 0.9 : 0, highest(times) * 1.05, true) });
}

// Unsolved cases are drawn in a band at the edge, beyond the longest time.
function drawScatter(container, study, first, second) {
  const EDGE = 0.94;
  const pairs = study.cases.map((name) => ({ name, cells: [first.cells.get(name), second.cells.get(name)] }))
    .filter(({ cells }) => cells.every(Boolean));
  const times = pairs.flatMap(({ cells }) => cells.filter(isSolved).map(cpuOf));
  const isWide = highest(times) / lowest(times) > 30;
  const inner = times.length > 0 ? scale(isWide ? lowest(times) * 0.9 : 0, highest(times) * 1.05, true) : scale(0, 1, false);
  const axis = { to: (value) => inner.to(value) * EDGE, ticks: shownTicks(inner) };
  const place = (cell) => (isSolved(cell) ? axis.to(cpuOf(cell)) : 0.985);
  const draw = chart(container, "Scatter plot", 500, (pen, area) => {
    pen.fillStyle = colour("shade");
    pen.fillRect(0, 0, area.width, (1 - EDGE - 0.02) * area.height);
    pen.fillRect((EDGE + 0.02) * area.width, 0, (1 - EDGE - 0.02) * area.width, area.height);
    pen.strokeStyle = colour("faint");
    pen.beginPath();
    pen.moveTo(0, area.height);
    pen.lineTo(area.width, 0);
    pen.stroke();
    pen.globalAlpha = 0.75;
    for (const pair of pairs) {
      pair.at = [place(pair.cells[0]) * area.width, (1 - place(pair.cells[1])) * area.height];
      pen.fillStyle = colour(pair.cells.find((cell) => !isSolved(cell))?.kind ?? "succeeded");
      dot(pen, ...pair.at, 4);
    }
    pen.globalAlpha = 1;
    return { x: axis, y: axis, top: "unsolved" };
  });
  legend(container, [...new Set(pairs.flatMap(({ cells }) => cells.map((cell) => cell.kind)))].map((kind) => [kind, kind]));
  const help = `Above the diagonal, ${first.name} took less CPU time than ${second.name}. Point at a dot to name it.`;
  const note = add(container, "p", help, "note");
  draw.canvas.onmousemove = ({ offsetX, offsetY }) => {
    const near = pairs.find(({ at }) => Math.hypot(at[0] + MARGIN.left - offsetX, at[1] + MARGIN.top - offsetY) < 7);
    note.textContent = near ? `${near.name}: ${near.cells.map(cellText).join(" against ")}` : help;
  };
}

function showScatter(page, study) {
  add(page, "h2", "Scatter plot");
  const controls = add(page, "div", "", "controls");
  const container = add(page, "div", "", "square");
  const names = study.rivals.map(({ name }) => name);
  const selects = ["Across", "Up"].map((label, index) => choice(controls, label, names, index, redraw));
  function redraw() {
    container.replaceChildren();
    drawScatter(container, study, ...selects.map((select) => study.rivals[select.value]));
  }
  redraw();
}

function cellText(cell) {
  const some = cell.succeeded > 0 && cell.succeeded < cell.runs ? ` (${cell.succeeded} of ${cell.runs} ok)` : "";
  return `${cell.result}${some}${cell.cpu_s === null ? "" : `, ${time(cell.cpu_s)}`}`;
}

function showCells(page, study) {
  add(page, "h2", "Outcome and CPU time");
  if (study.cases.length > MOST_ROWS) add(page, "p", `The first ${count(MOST_ROWS)} rows. For all of them, use --csv.`, "note");
  const shown = (cell) => (cell ? [cellText(cell), isSolved(cell) ? "" : cell.kind] : "-");
  plainTable(page, "cells", [study.caseName, ...study.rivals.map(({ name }) => name)],
    study.cases.slice(0, MOST_ROWS).map((name) => [name, ...study.rivals.map(({ cells }) => shown(cells.get(name)))]));
}

function showStudy() {
  const [side, other] = compared.value === "0" ? ["by", "across"] : ["across", "by"];
  const rivals = new Map(unique(side).map((name) => [name, { name, cells: new Map() }]));
  for (const cell of DATA.cells) rivals.get(cell[side]).cells.set(cell[other], cell);
  const study = { name: DATA[side], caseName: DATA[other], rivals: [...rivals.values()], cases: unique(other) };
  page.replaceChildren();
  showTotals(page, study);
  showCactus(page, study);
  if (study.rivals.length > 1) showScatter(page, study);
  showCells(page, study);
}

for (const damage of DATA.damage) add(main, "p", damage, "warn");
const compared = choice(add(main, "div", "", "controls"), "Compare by", [DATA.by, DATA.across], Number(DATA.turned), showStudy);
const page = add(main, "div");
showStudy();
