const FIELDS = ["id", "command", "end", "start", "wall", "rss", "attempt", "host", "stdout", "stderr",
  "kind", "result", "cpu", "labels", "group", ...DATA.extracted.map((_, column) => `extracted${column}`)];
// The kinds are drawn in this order, so that many successes cannot paint over a failure.
const KINDS = { succeeded: "succeeded", cancelled: "cancelled", failed: "exited with a failure code", wrong: "gave a wrong answer",
  timeout: "timed out", limit: "exceeded a limit", crashed: "crashed", error: "not run, lost or without output" };
const presentKinds = Object.keys(KINDS).filter((kind) => DATA[kind] > 0);
const failuresOf = (counts) => counts.jobs - counts.succeeded - counts.cancelled;
const PAGE_SIZE = 100;
const jobs = DATA.rows.map((row, position) => {
  const job = { position };
  FIELDS.forEach((field, index) => (job[field] = row[index]));
  job.isFailure = job.kind !== "succeeded" && job.kind !== "cancelled";
  job.labels = job.labels.map((text, index) => (index % 2 === 0 ? `${text}=` : `${text}  `)).join("").trim();
  return job;
});
const timed = jobs.filter((job) => job.start !== null);
const walls = timed.map((job) => job.wall).sort((a, b) => a - b);
const span = DATA.span;
const [spanUnit, wallUnit] = [timeUnit(span), timeUnit(DATA.longest ?? 0)];
const rowCount = Math.max(1, assignRows());
const view = { shown: jobs, page: 0, sortBy: null, descending: false, cause: null, refresh: null };
const ofKind = (list, kind) => list.filter((job) => job.kind === kind && job.start !== null);
const failures = jobs.filter((job) => job.isFailure);
const redraws = [];

// Gives each job a row of the timeline in which no two overlap, and returns the number of rows.
function assignRows() {
  const end = (job) => job.start + job.wall;
  const byStart = [...timed].sort((a, b) => a.start - b.start || a.wall - b.wall);
  const byEnd = [...byStart].sort((a, b) => end(a) - end(b));
  const free = [];
  let used = 0;
  let ended = 0;
  for (const job of byStart) {
    while (byEnd[ended].row && end(byEnd[ended]) <= job.start) free.push(byEnd[ended++].row);
    job.row = free.pop() ?? ++used;
  }
  return used;
}

function showSummary() {
  const figure = (seconds) => (seconds === null ? "-" : time(seconds));
  const tally = (label, number, tone) => [label, count(number), number > 0 ? tone : ""];
  cards(main, [["jobs", count(DATA.jobs)], tally("succeeded", DATA.succeeded, "good"), tally("failed", failuresOf(DATA), "bad"),
    tally("cancelled", DATA.cancelled, "warn"), ["start to end", time(span)], ["median", figure(DATA.median)],
    ["99th percentile", figure(DATA.p99)], ["longest", figure(DATA.longest)], ["CPU in all", time(DATA.cpu)]]);
  legend(main, presentKinds.map((kind) => [`${count(DATA[kind])} ${KINDS[kind]}`, kind]));
  if (jobs.length === DATA.jobs) return;
  add(main, "p", `The figures above cover every job. The charts and the table hold ${count(jobs.length)} of them, ` +
    `with ${count(failures.length)} of the failures. For all of them, use report --csv.`, "note");
}

function showGroups() {
  const MOST_ROWS = 500;
  add(main, "h2", `By ${DATA.by}`);
  if (DATA.groups.length > MOST_ROWS) add(main, "p", `The first ${MOST_ROWS} groups. For all of them, use --json.`, "note");
  const cpuUnit = timeUnit(DATA.cpu);
  plainTable(main, "groups", [DATA.by, "jobs", ...presentKinds.map((kind) => KINDS[kind]), wallUnit.title("median"), cpuUnit.title("CPU time in all")],
    DATA.groups.slice(0, MOST_ROWS).map((group) => [group.value, count(group.jobs),
      ...presentKinds.map((kind) => [count(group[kind]), group[kind] > 0 ? kind : "faint"]), wallUnit.cell(group.median), cpuUnit.cell(group.cpu)]));
}

// The job's last line of stderr, with numbers and arguments masked so that equal failures match.
function lastWords(job) {
  const line = ["error", "wrong"].includes(job.kind) ? job.end : job.stderr.trimEnd().split("\n").pop();
  const own = new Set(job.command.split(/[\s'"]+/).slice(1).filter((word) => /[./\d]/.test(word)));
  return line.slice(0, 300).replace(/[^\s'"`:,]+/g, (word) => (own.has(word) ? "…" : word)).replace(/\d+/g, "…");
}

function showFailures() {
  const MOST_ROWS = 30;
  const causes = new Map();
  for (const job of failures) {
    const words = lastWords(job);
    job.cause = `${job.result}\n${words}`;
    if (!causes.has(job.cause)) causes.set(job.cause, { words, jobs: [] });
    causes.get(job.cause).jobs.push(job);
  }
  const rows = [...causes.values()].sort((a, b) => b.jobs.length - a.jobs.length).slice(0, MOST_ROWS);
  add(main, "h2", "Equal failures");
  add(main, "p", `${causes.size > MOST_ROWS ? `The ${MOST_ROWS} most common of ${count(causes.size)}. ` : ""}Choose one to see only its jobs.`, "note");
  const table = plainTable(main, "causes", ["End", "Last line of stderr", "First", "Jobs"],
    rows.map(({ words, jobs: [first, ...rest] }) => [[first.result, first.kind], words, first.id, count(rest.length + 1)]), 3);
  const lines = [...table.rows].slice(1);
  lines.forEach((line, index) => {
    Object.assign(line, { className: "cause", tabIndex: 0, onkeydown: ({ key }) => key === "Enter" && line.click() });
    line.onclick = () => {
      view.cause = view.cause === rows[index].jobs[0].cause ? null : rows[index].jobs[0].cause;
      for (const each of lines) each.classList.toggle("chosen", each === line && view.cause !== null);
      view.refresh();
    };
  });
}

function showTimeline() {
  add(main, "h2", "Timeline");
  const height = Math.min(280, Math.max(130, rowCount * 18 + 52));
  const draw = chart(main, "When each job ran", height, (pen, area) => {
    const x = scale(0, span, false);
    const tall = area.height / rowCount;
    for (const kind of presentKinds) {
      pen.fillStyle = colour(kind);
      for (const job of ofKind(view.shown, kind)) {
        const wide = x.to(job.wall) * area.width;
        pen.fillRect(x.to(job.start) * area.width, (job.row - 1) * tall,
          Math.max(kind === "succeeded" ? 0.6 : 2, wide > 4 ? wide - 1 : wide), Math.max(1, tall > 4 ? tall - 2 : tall));
      }
    }
    return { x, top: count(rowCount), tickLabel: spanUnit.tick, xTitle: spanUnit.title("time since the first start"), yTitle: "jobs at once" };
  });
  const HELP = "Point at a job to name it.";
  const note = add(main, "p", HELP, "note");
  draw.canvas.onmousemove = ({ offsetX, offsetY }) => {
    const perPixel = span / (draw.canvas.clientWidth - MARGIN.left - MARGIN.right);
    const at = (offsetX - MARGIN.left) * perPixel;
    const row = Math.floor(((offsetY - MARGIN.top) / (height - MARGIN.top - MARGIN.bottom)) * rowCount) + 1;
    const near = view.shown.filter((job) => job.row === row && job.start <= at && at <= job.start + job.wall + 2 * perPixel);
    const job = near.find((each) => each.isFailure) ?? near[0];
    note.textContent = job ? `${job.id}: ${job.end}, ${time(job.wall)}: ${job.command.slice(0, 80)}` : HELP;
  };
  add(main, "h2", "Wall time");
  redraws.push(draw, histogram(main, "How long the jobs took", [walls[0], walls[walls.length - 1]], () =>
    [...presentKinds].reverse().map((kind) => [ofKind(view.shown, kind).map((job) => job.wall), kind]), "jobs", DATA.time_limit));
}

const COLUMNS = [
  ["Id", "id", String, "", "9%"], ["Command", "command", String, "code", ""],
  ...(jobs.some((job) => job.labels) ? [["Labels", "labels", String, "", "16%"]] : []),
  ["End", "end", String, "", "17%"], ...DATA.extracted.map((name, column) => [name, `extracted${column}`, String, "", "9%"]),
  [spanUnit.title("Start"), "start", spanUnit.cell, "number", "8%"], [wallUnit.title("Wall"), "wall", wallUnit.cell, "number", "8%"],
  [wallUnit.title("CPU"), "cpu", wallUnit.cell, "number", "8%"], [MEBIBYTES.title("RSS"), "rss", MEBIBYTES.cell, "number", "8%"],
];

function toggleDetail(row, job) {
  if (row.nextSibling?.className === "details") return row.nextSibling.remove();
  const details = add(row.parentNode, "tr", "", "details");
  row.after(details);
  const cell = add(details, "td", "", "detail");
  cell.colSpan = COLUMNS.length;
  add(cell, "p", `${job.id}: ${job.end}; attempt ${job.attempt} on ${job.host}`);
  for (const [label, text] of [["command", job.command], ["labels", job.labels], ["end of stderr", job.stderr], ["end of stdout", job.stdout]]) {
    if (!text) continue;
    add(cell, "div", label, "note");
    add(cell, "pre", text, "code");
  }
}

function showTable() {
  add(main, "h2", "Jobs");
  const controls = add(main, "div", "", "controls");
  const search = Object.assign(add(controls, "input"), { type: "search", placeholder: "Filter by id, command, label, host or output" });
  const outcome = add(controls, "select");
  outcome.setAttribute("aria-label", "Outcome");
  add(outcome, "option", "all outcomes").value = "";
  add(outcome, "option", "all failures").value = "bad";
  for (const kind of presentKinds) add(outcome, "option", KINDS[kind]).value = kind;
  const group = Object.assign(add(controls, "select"), { hidden: DATA.groups.length === 0 });
  group.setAttribute("aria-label", "Group");
  add(group, "option", `every ${DATA.by}`).value = "";
  DATA.groups.forEach(({ value }, index) => (add(group, "option", value).value = index));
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
      for (const [, field, show, style] of COLUMNS) {
        const cell = add(row, "td", show(job[field]), style);
        if (field === "end" && job.kind !== "succeeded") cell.style.color = `var(--${job.kind})`;
      }
      row.onclick = () => toggleDetail(row, job);
      row.onkeydown = ({ key }) => key === "Enter" && toggleDetail(row, job);
    }
  }

  function refresh() {
    const wanted = search.value.toLowerCase();
    const textOf = (job) => (job.text ??= [job.id, job.command, job.labels, job.end, job.host, job.stdout, job.stderr].join("\n").toLowerCase());
    view.shown = jobs.filter((job) => ["", job.kind, job.isFailure && "bad"].includes(outcome.value) &&
      ["", String(job.group)].includes(group.value) && [null, job.cause].includes(view.cause) && (!wanted || textOf(job).includes(wanted)));
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : (a ?? -1) - (b ?? -1));
    // Until a column is chosen, failures come first.
    view.shown.sort(view.sortBy ? (a, b) => compare(a[view.sortBy], b[view.sortBy]) * (view.descending ? -1 : 1)
      : (a, b) => b.isFailure - a.isFailure);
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
  search.oninput = outcome.onchange = group.onchange = view.refresh = refresh;
  previous.onclick = () => showPage(view.page - 1);
  next.onclick = () => showPage(view.page + 1);
  refresh();
}

showConditions(DATA.conditions, DATA.warnings);
showSummary();
if (DATA.by) showGroups();
if (failures.length > 0) showFailures();
if (timed.length > 0) showTimeline();
showTable();
