const FIELDS = ["id", "command", "outcome", "end", "start", "wall", "rss", "attempt", "host", "stdout", "stderr"];
const PAGE_SIZE = 100;
const jobs = DATA.rows.map((row, position) => {
  const job = { position };
  FIELDS.forEach((field, index) => (job[field] = row[index]));
  job.tone = job.outcome === "succeeded" ? "good" : job.outcome === "cancelled" ? "warn" : "bad";
  return job;
});
const timed = jobs.filter((job) => job.start !== null);
const walls = timed.map((job) => job.wall).sort((a, b) => a - b);
const span = DATA.span;
const lanes = Math.max(1, assignLanes());
const view = { shown: jobs, page: 0, sortBy: null, descending: false };
const withTone = (list, tone) => list.filter((job) => job.tone === tone);
const redraws = [];

// Gives each job a row of the timeline in which no two overlap, and returns the number of rows.
function assignLanes() {
  const end = (job) => job.start + job.wall;
  const byStart = [...timed].sort((a, b) => a.start - b.start || a.wall - b.wall);
  const byEnd = [...byStart].sort((a, b) => end(a) - end(b));
  const free = [];
  let used = 0;
  let ended = 0;
  for (const job of byStart) {
    while (byEnd[ended].lane && end(byEnd[ended]) <= job.start) free.push(byEnd[ended++].lane);
    job.lane = free.pop() ?? ++used;
  }
  return used;
}

function showSummary() {
  const figure = (seconds) => (seconds === null ? "-" : time(seconds));
  const tally = (label, tone) => [label, count(DATA[tone]), DATA[tone] > 0 ? tone : ""];
  cards(main, [["jobs", count(DATA.jobs)], tally("succeeded", "good"), tally("failed", "bad"),
    tally("cancelled", "warn"), ["first start to last end", time(span)], ["median", figure(DATA.median)],
    ["99th percentile", figure(DATA.p99)], ["longest", figure(DATA.longest)]]);
  if (jobs.length === DATA.jobs) return;
  add(main, "p", `The figures above cover every job. The charts and the table hold ${count(jobs.length)} of them, ` +
    `with ${count(withTone(jobs, "bad").length)} of the failures. For all of them, use report --csv.`, "note");
}

function showTimeline() {
  add(main, "h2", "Timeline");
  const height = Math.min(260, Math.max(70, lanes * 18 + 32));
  const draw = chart(main, "When each job ran", height, (pen, area) => {
    const x = scale(0, span, false);
    const tall = area.height / lanes;
    // Failures last and wider, so that no crowd of successes can hide one.
    for (const tone of ["good", "warn", "bad"]) {
      pen.fillStyle = colour(tone);
      for (const job of withTone(view.shown, tone).filter((each) => each.start !== null)) {
        const wide = x.to(job.wall) * area.width;
        pen.fillRect(x.to(job.start) * area.width, (job.lane - 1) * tall,
          Math.max(tone === "good" ? 0.6 : 2, wide > 4 ? wide - 1 : wide), Math.max(1, tall > 4 ? tall - 2 : tall));
      }
    }
    return { x, top: `${lanes} wide` };
  });
  const HELP = "Blue succeeded, red failed, amber was cancelled. Point at a job to name it.";
  const note = add(main, "p", HELP, "note");
  draw.canvas.onmousemove = ({ offsetX, offsetY }) => {
    const perPixel = span / (draw.canvas.clientWidth - MARGIN.left - MARGIN.right);
    const at = (offsetX - MARGIN.left) * perPixel;
    const lane = Math.floor(((offsetY - MARGIN.top) / (height - MARGIN.top - MARGIN.bottom)) * lanes) + 1;
    const near = view.shown.filter((job) => job.lane === lane && job.start <= at && at <= job.start + job.wall + 2 * perPixel);
    const job = withTone(near, "bad")[0] ?? near[0];
    note.textContent = job ? `${job.id}: ${job.end}, ${time(job.wall)}: ${job.command.slice(0, 80)}` : HELP;
  };
  add(main, "h2", "Wall time");
  redraws.push(draw, histogram(main, "How long the jobs took", [walls[0], walls[walls.length - 1]], () =>
    ["bad", "warn", "good"].map((tone) =>
      [withTone(view.shown, tone).filter((job) => job.start !== null).map((job) => job.wall), tone])));
}

const COLUMNS = [
  ["Id", "id", String, "", "14%"], ["Command", "command", String, "code", "38%"],
  ["End", "end", String, "", "22%"], ["Start", "start", time, "number", "9%"],
  ["Wall", "wall", time, "number", "9%"], ["Max RSS", "rss", size, "number", "8%"],
];

function toggleDetail(row, job) {
  if (row.nextSibling?.className === "details") return row.nextSibling.remove();
  const details = add(row.parentNode, "tr", "", "details");
  row.after(details);
  const cell = add(details, "td", "", "detail");
  cell.colSpan = COLUMNS.length;
  add(cell, "p", `${job.id}: ${job.end}; attempt ${job.attempt} on ${job.host}`);
  for (const [label, text] of [["command", job.command], ["end of stderr", job.stderr], ["end of stdout", job.stdout]]) {
    if (!text) continue;
    add(cell, "div", label, "note");
    add(cell, "pre", text, "code");
  }
}

function showTable() {
  add(main, "h2", "Jobs");
  const controls = add(main, "div", "", "controls");
  const search = Object.assign(add(controls, "input"), { type: "search", placeholder: "Filter by id, command, host or output" });
  const outcome = add(controls, "select");
  outcome.setAttribute("aria-label", "Outcome");
  add(outcome, "option", "all outcomes").value = "";
  add(outcome, "option", "all failures").value = "bad";
  for (const name of new Set(jobs.map((job) => job.outcome))) {
    add(outcome, "option", name === "exited" ? "exited, not with 0" : name).value = name;
  }
  const previous = add(controls, "button", "Previous");
  const position = add(controls, "span", "", "position");
  const next = add(controls, "button", "Next");
  const table = add(main, "table");
  const heading = add(add(table, "thead"), "tr");
  const body = add(table, "tbody");

  function showPage(page) {
    view.page = page;
    const first = page * PAGE_SIZE;
    const rows = view.shown.slice(first, first + PAGE_SIZE);
    position.textContent = rows.length ? `${count(first + 1)} to ${count(first + rows.length)} of ${count(view.shown.length)}` : "No job matches";
    previous.disabled = page === 0;
    next.disabled = first + PAGE_SIZE >= view.shown.length;
    body.replaceChildren();
    for (const job of rows) {
      const row = Object.assign(add(body, "tr", "", "job"), { tabIndex: 0 });
      for (const [, field, show, style] of COLUMNS) add(row, "td", show(job[field]), field === "end" ? job.tone : style);
      row.onclick = () => toggleDetail(row, job);
      row.onkeydown = ({ key }) => key === "Enter" && toggleDetail(row, job);
    }
  }

  function refresh() {
    const wanted = search.value.toLowerCase();
    const textOf = (job) => (job.text ??= [job.id, job.command, job.end, job.host, job.stdout, job.stderr].join("\n").toLowerCase());
    view.shown = jobs.filter((job) => ["", job.outcome, job.tone].includes(outcome.value) && (!wanted || textOf(job).includes(wanted)));
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : (a ?? -1) - (b ?? -1));
    // Until a column is chosen, failures come first.
    view.shown.sort(view.sortBy ? (a, b) => compare(a[view.sortBy], b[view.sortBy]) * (view.descending ? -1 : 1)
      : (a, b) => (b.tone === "bad") - (a.tone === "bad"));
    showPage(0);
    redraws.forEach((redraw) => redraw());
  }

  for (const [label, field, , style, width] of COLUMNS) {
    const cell = add(heading, "th", "", style === "number" ? style : "");
    cell.style.width = width;
    add(cell, "button", label).onclick = () => {
      view.descending = view.sortBy === field ? !view.descending : style === "number";
      view.sortBy = field;
      refresh();
    };
  }
  search.oninput = outcome.onchange = refresh;
  previous.onclick = () => showPage(view.page - 1);
  next.onclick = () => showPage(view.page + 1);
  refresh();
}

showSummary();
if (timed.length > 0) showTimeline();
showTable();
