"use strict";
const DATA = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const MARGIN = { left: 84, right: 28, top: 8, bottom: 44 };

// Text enters the page only through textContent, so that it is never parsed as HTML.
function add(parent, tag, text = "", className = "") {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text;
  node.className = className;
  return node;
}

// A tone is a colour such as "#123456", or the name of one in page.css.
const colour = (tone) => (tone[0] === "#" ? tone : getComputedStyle(document.body).getPropertyValue("--" + tone));
const count = (number) => number.toLocaleString("en");
const highest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const lowest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

function time(seconds) {
  if (seconds === null) return "";
  const [factor, unit] = seconds < 1 ? [1e3, "ms"] : seconds < 120 ? [1, "s"]
    : seconds < 7200 ? [1 / 60, "min"] : [1 / 3600, "h"];
  return `${Number((seconds * factor).toPrecision(4))} ${unit}`;
}

const size = (bytes) => (bytes === null ? "" : `${(bytes / 2 ** 20).toFixed(1)} MiB`);

// One unit for a whole column or axis: `title` names it, `cell` and `tick` write a bare number.
function unit(name, factor, decimals) {
  return { title: (what) => `${what} (${name})`, tick: (value) => String(Number((value * factor).toPrecision(6))),
    cell: (value) => (value === null ? "" : (value * factor).toFixed(decimals)) };
}
const timeUnit = (longest) => (longest < 1 ? unit("ms", 1e3, 2) : unit("s", 1, 3));
const MEBIBYTES = unit("MiB", 2 ** -20, 1);

function showConditions(sentences, warnings) {
  add(main, "p", sentences.join(" "), "note conditions");
  for (const warning of warnings) add(main, "p", warning, "warn");
}

function cards(parent, entries) {
  const row = add(parent, "div", "", "cards");
  for (const [label, value, tone] of entries) {
    const card = add(row, "div", "", `card ${tone ?? ""}`);
    add(card, "b", value);
    card.append(label);
  }
}

// Maps [low, high] to [0, 1] and back, by logarithms if the range is wide.
function scale(low, high, mayUseLog, leastStep = 0) {
  if (mayUseLog && low > 0 && high / low > 30) {
    const span = Math.log(high / low);
    const ticks = [];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
      ticks.push(...(span > 9 ? [1] : [1, 3]).map((step) => step * 10 ** power));
    }
    return { to: (value) => Math.log(value / low) / span, from: (at) => low * Math.exp(at * span), ticks };
  }
  const span = high - low || 1e-6;
  const unit = 10 ** Math.floor(Math.log10(span / 4));
  const step = Math.max(leastStep, unit * [1, 2, 5, 10].find((factor) => span / (unit * factor) <= 8));
  const ticks = Array.from({ length: 10 }, (_, index) => (Math.floor(low / step) + index) * step);
  return { to: (value) => (value - low) / span, from: (at) => low + at * span, ticks };
}

const shownTicks = (axis) => axis.ticks.filter((value) => axis.to(value) >= 0 && axis.to(value) <= 1);

function dot(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

// `entries` are [text, colour name] pairs.
function legend(parent, entries) {
  const row = add(parent, "div", "", "legend");
  for (const [text, tone] of entries) {
    const entry = add(row, "span");
    add(entry, "i").style.background = tone[0] === "#" ? tone : `var(--${tone})`;
    entry.append(text);
  }
}

// A cell is a text, or [text, colour name]. Columns from `firstNumber` on are right-aligned.
function plainTable(parent, className, heading, rows, firstNumber = 1) {
  const table = add(add(parent, "div", "", "scroll"), "table", "", className);
  [heading, ...rows].forEach((cells, line) => {
    const row = add(table, "tr");
    cells.forEach((cell, column) => {
      const [text, tone] = Array.isArray(cell) ? cell : [cell];
      const node = add(row, line === 0 ? "th" : "td", text, column >= firstNumber ? "number" : "");
      node.title = text;
      if (tone) node.style.color = `var(--${tone})`;
    });
  });
  return table;
}

// Each of `series` is [name, points, tone], and a point is [x, y] or [x, y, lowest y, highest y].
function lineChart(parent, label, series, axes) {
  legend(parent, series.map(([name, , tone]) => [name, tone]));
  chart(parent, label, 320, (pen, area) => {
    const at = (x, y) => [axes.x.to(x) * area.width, (1 - axes.y.to(y)) * area.height];
    series.forEach(([, points, tone]) => {
      pen.fillStyle = pen.strokeStyle = colour(tone);
      pen.lineWidth = 2;
      pen.beginPath();
      for (const [x, y] of points) pen.lineTo(...at(x, y));
      pen.stroke();
      for (const [x, y, low = y, high = y] of points) {
        dot(pen, ...at(x, y), points.length > 200 ? 1 : 3);
        pen.fillRect(at(x, high)[0] - 0.5, at(x, high)[1], 1, at(x, low)[1] - at(x, high)[1]);
      }
    });
    return axes;
  });
}

// Draws a chart, and returns a function that redraws it. `paint` draws within the margins, and
// returns the x scale, the axes' titles, and either the y scale or a label for the top of the y
// axis. It may return a `limit` on the x axis too.
function chart(parent, label, height, paint) {
  const canvas = add(parent, "canvas");
  canvas.style.height = `${height}px`;
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", label);
  function draw() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    const area = { width: canvas.clientWidth - MARGIN.left - MARGIN.right, height: height - MARGIN.top - MARGIN.bottom };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(MARGIN.left, MARGIN.top);
    const { x, y, top = "", tickLabel, yLabel, xTitle, yTitle = "", limit = null } = paint(pen, area);
    canvas.setAttribute("aria-description", [xTitle, yTitle].filter(Boolean).join(" against "));
    pen.fillStyle = colour("faint");
    pen.font = "12px system-ui, sans-serif";
    pen.textAlign = "center";
    pen.fillText(xTitle, area.width / 2, area.height + 36);
    pen.rotate(-Math.PI / 2);
    pen.fillText(yTitle, -area.height / 2, 14 - MARGIN.left);
    pen.rotate(Math.PI / 2);
    if (limit !== null && x.to(limit) <= 1) {
      for (let at = 0; at < area.height; at += 8) pen.fillRect(x.to(limit) * area.width, at, 1, 5);
      pen.textAlign = "right";
      pen.fillText(`time limit: ${time(limit)}`, x.to(limit) * area.width - 16, 10);
    }
    pen.fillRect(0, area.height, area.width, 1);
    pen.textAlign = "right";
    pen.fillText(top, -6, 10);
    for (const tick of y ? shownTicks(y) : []) {
      const at = (1 - y.to(tick)) * area.height;
      pen.fillText(yLabel(tick), -6, at + 4);
      pen.globalAlpha = 0.2;
      pen.fillRect(0, at, area.width, 1);
      pen.globalAlpha = 1;
    }
    pen.textAlign = "center";
    for (const tick of shownTicks(x)) {
      pen.fillRect(x.to(tick) * area.width, area.height, 1, 4);
      pen.fillText(tickLabel(tick), x.to(tick) * area.width, area.height + 17);
    }
  }
  addEventListener("resize", draw);
  draw();
  return Object.assign(draw, { canvas });
}

// `series` gives [values, colour name] pairs, which are stacked.
function histogram(parent, label, range, series, counted, limit = null) {
  const times = timeUnit(range[1]);
  return chart(parent, label, 170, (pen, area) => {
    const BINS = 80;
    const x = scale(...range, true);
    const layers = series().map(([values, tone]) => {
      const bins = new Array(BINS).fill(0);
      for (const value of values) bins[Math.max(0, Math.min(BINS - 1, Math.floor(x.to(value) * BINS)))]++;
      return { bins, tone };
    });
    const most = highest(layers[0].bins.map((_, bin) => layers.reduce((sum, { bins }) => sum + bins[bin], 0)));
    const floors = new Array(BINS).fill(area.height);
    for (const { bins, tone } of layers) {
      pen.fillStyle = colour(tone);
      bins.forEach((number, bin) => {
        const tall = number === 0 ? 0 : Math.max(2, (number / most) * (area.height - 2));
        floors[bin] -= tall;
        pen.fillRect((bin * area.width) / BINS, floors[bin], area.width / BINS - 1, tall);
      });
    }
    return { x, top: count(most), tickLabel: times.tick, xTitle: times.title("wall time"), yTitle: counted, limit };
  });
}
