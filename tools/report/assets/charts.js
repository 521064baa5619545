"use strict";
const DATA = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const MARGIN = { left: 68, right: 28, top: 8, bottom: 24 };

// Text only ever enters the page through textContent.
function add(parent, tag, text = "", className = "") {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text;
  node.className = className;
  return node;
}

const colour = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);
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

function cards(parent, entries) {
  const row = add(parent, "div", "", "cards");
  for (const [label, value, tone] of entries) {
    const card = add(row, "div", "", `card ${tone ?? ""}`);
    add(card, "b", value);
    card.append(label);
  }
}

// Maps [low, high] to [0, 1] and back, by logarithms if the range is wide.
function scale(low, high, mayUseLog) {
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
  const step = unit * [1, 2, 5, 10].find((factor) => span / (unit * factor) <= 8);
  const ticks = Array.from({ length: 10 }, (_, index) => (Math.floor(low / step) + index) * step);
  return { to: (value) => (value - low) / span, from: (at) => low + at * span, ticks };
}

// Returns a function that redraws it. `paint` draws within the margins, and returns the x scale
// and the label for the top of the y axis.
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
    const { x, top, tickLabel = time } = paint(pen, area);
    pen.fillStyle = colour("faint");
    pen.font = "12px system-ui, sans-serif";
    pen.fillRect(0, area.height, area.width, 1);
    pen.textAlign = "right";
    pen.fillText(top, -6, 10);
    pen.textAlign = "center";
    for (const tick of x.ticks.filter((value) => x.to(value) >= 0 && x.to(value) <= 1)) {
      pen.fillRect(x.to(tick) * area.width, area.height, 1, 4);
      pen.fillText(tickLabel(tick), x.to(tick) * area.width, area.height + 17);
    }
  }
  addEventListener("resize", draw);
  draw();
  return Object.assign(draw, { canvas });
}

// `series` gives [values, colour name] pairs, which are stacked.
function histogram(parent, label, range, series) {
  return chart(parent, label, 150, (pen, area) => {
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
    return { x, top: count(most) };
  });
}
