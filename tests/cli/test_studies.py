import csv
import io
import json
from xml.etree import ElementTree

import pytest
from harness import as_lines
from pages import painted_charts, texts

ODD = "=<img src=x>"
STUDY = ["--by", "tool", "--across", "Input"]
SLOW = ": sleep"  # Its record is turned into that of a timeout.
LINES = {
    ("old", "a"): "true",
    ("old", "b"): SLOW,
    ("old", "c"): "echo cannot read 12 >&2; exit 3",
    ("old", "d"): "echo cannot read 7 >&2; exit 3",
    (ODD, "a"): "true",
    (ODD, "b"): "true",
    (ODD, "c"): "kill -SEGV $$",
    (ODD, "d"): "yes",
}


@pytest.fixture
def report(rf):
    jobs = [
        {"shell": line, "label": {"tool": tool, "input": name, "id": "mine"}, "output_max": "1K"}
        for (tool, name), line in sorted(LINES.items(), key=lambda each: each[0][1])
    ]
    rf("batch", "--results", "r", "--timeout", "1h", input=as_lines(jobs))
    timed_out = {"outcome": "timed_out", "exit_code": None, "succeeded": False}
    records = [r | timed_out if r["shell"] == SLOW else r for r in rf.records("r")]
    rf.write("r", as_lines(records))

    def run(*words):
        done = rf("report", *words, "r")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_every_form_is_grouped(report):
    by = ["--by", "tool"]
    assert ["old", "4", "1", "1", "0", "2", "0"] in [
        line.split()[:7] for line in report(*by).splitlines()
    ]
    groups = json.loads(report("--json", *by))["groups"]
    assert [(each["value"], each["succeeded"]) for each in groups] == [("old", 1), (ODD, 2)]
    rows = rows_of(report("--csv", *by))
    assert [row["tool"] for row in rows] == ["old"] * 4 + ["'" + ODD] * 4
    assert (rows[1]["id"], rows[1]["label_id"], rows[1]["input"]) == ("3", "mine", "b")
    suites = ElementTree.fromstring(report("--junit", *by))
    assert [(s.get("name"), s.get("failures"), len(s)) for s in suites] == [
        ("tool=old", "3", 4),
        (f"tool={ODD}", "2", 4),
    ]
    events = json.loads(report("--trace", *by))["traceEvents"]
    assert sorted(event["pid"] for event in events if event["ph"] == "X") == [1] * 4 + [2] * 4


def test_a_limit_is_a_result_of_a_study(report):
    rows = rows_of(report("--csv", *STUDY))
    assert [row["old result"] for row in rows] == ["ok", "timeout", "exit 3", "exit 3"]
    assert [row[f"'{ODD} result"] for row in rows] == ["ok", "ok", "SIGSEGV", "output_max"]
    totals = json.loads(report("--json", *STUDY))["totals"]
    assert [(t["solved"], t["at_a_limit"], t["errors"]) for t in totals] == [(1, 1, 2), (2, 1, 1)]
    table, errors = report(*STUDY).split("Errors and wrong answers")
    assert "timeout" in table and "sleep" not in errors and "SIGSEGV" in errors
    assert ElementTree.fromstring(report("--junit", *STUDY)).get("failures") == "3"


def test_repeats_give_their_median_and_one_failure_is_not_outvoted(rf):
    model = rf.job(shell="true") | {"sys_s": 0}
    runs = [("a", 1, 0), ("a", 9, 0), ("a", 2, 0), ("b", 1, 0), ("b", 5, 1), ("b", 1, 0)]
    records = [
        model | {"key": str(n), "user_s": cpu, "labels": {"input": name}}
        | {"exit_code": code, "succeeded": code == 0}
        for n, (name, cpu, code) in enumerate(runs)
    ]
    rf.write("r", as_lines([*records, model | {"labels": {"tool": "t"}}]))
    cells = json.loads(rf("report", "--json", *STUDY, "r").stdout)["cells"]
    assert [(c["by"], c["result"], c["cpu_s"]) for c in cells[:2]] == [
        (None, "ok", 2),
        (None, "exit 1", 5),
    ]


def test_an_unknown_label_lists_the_known(rf, report):
    done = rf("report", "--by", "tol", "r")
    assert done.returncode == 125 and "id, input, tool" in done.stderr
    assert "needs --by" in rf("report", "--across", "tool", "r").stderr


def test_the_batch_page_tells_failures_apart(rf, report, browser):
    browser.get(rf.write("page.html", report("--html", "--by", "tool")).as_uri())
    kinds = ["3 succeeded", "2 exited with a failure code", "1 timed out", "1 exceeded a limit"]
    kinds.append("1 crashed")
    assert "timeout 3600 s" in texts(browser, ".conditions")[0]
    assert texts(browser, ".legend span") == kinds and len(texts(browser, ".groups tr")) == 3
    causes = browser.find_elements("css selector", "tr.cause")
    assert len(causes) == 4 and causes[0].text == "exit 3 cannot read … 5 2"
    causes[0].click()
    assert texts(browser, ".position") == ["1 to 2 of 2"]
    assert "CPU (" in "".join(texts(browser, "th"))
    assert "tool=old" in texts(browser, "tr.job")[0] and texts(browser, "img") == []


def test_two_commands_lead_from_a_sheet_to_a_cactus_plot(rf, browser):
    rows = [f"{tool};{n}" for n in range(30) for tool in ("true", "expr")]
    rf.write("runs.csv", "Tool;Input\n" + "\n".join(rows))
    rf("batch", "--sheet", "runs.csv", "--results", "r", "--", "{tool}", "{input}")
    for first, second in (("tool", "input"), ("input", "tool")):
        rf("report", "--by", first, "--across", second, "--html", "-o", "page.html", "r")
        browser.get((rf.dir / "page.html").as_uri())
        assert texts(browser, ".totals td:nth-child(2)") == ["30 of 30", "29 of 30"]
        assert len(texts(browser, "svg")) == 2 and len(texts(browser, ".cells tr")) == 31


def test_a_scan_is_drawn_against_its_parameter(rf, browser):
    rf("bench", "-N", "-r2", "-P", "n", 1, 3, "--html", "page.html", "echo {n}", "true {n}")
    browser.get((rf.dir / "page.html").as_uri())
    assert texts(browser, "h2")[:2] == ["All commands", "Time against n"]
    assert texts(browser, ".legend span") == ["echo {n}", "true {n}"]
    assert painted_charts(browser) == 2 + 2 * 6


def columns_of(rf, *options):
    done = rf("report", "--json", *(options or STUDY), "r")
    study = json.loads(done.stdout)
    assert {cell["runs"] for cell in study["cells"]} == {1}
    return {total["by"]: total["solved"] for total in study["totals"]}


def resume(rf, rows, *words, heading="tool,input"):
    rf.write("s", "\n".join([heading, *rows]))
    rf("batch", "--sheet", "s", "--results", "r", "--resume", *words)


def test_a_changed_cell_is_shown_apart_but_what_describes_an_input_is_not(rf):
    for depth in (1, 2):
        rows = [f"a,{n},kind{n},{depth},a{n}-{depth}.log" for n in (1, 2)]
        rows += [f"b,{n},kind{n},9,b{n}.log" for n in (1, 2)]
        resume(rf, rows, "--", "true", "{log}", heading="tool,input,kind,depth,log")
    assert columns_of(rf) == {"a (depth=1)": 2, "a (depth=2)": 2, "b": 2}
    assert "--overwrite" in rf("report", *STUDY, "r").stderr
    assert columns_of(rf, "--by", "depth", *STUDY) == {"1, a": 2, "2, a": 2, "9, b": 2}
    groups = json.loads(rf("report", "--json", "--by", "tool", "--by", "depth", "r").stdout)
    assert [group["value"] for group in groups["groups"]] == ["a, 1", "a, 2", "b, 9"]


def test_a_changed_template_is_shown_apart_even_if_the_rows_moved(rf):
    resume(rf, ["a,1", "a,2"], "--", "false", "-x", "{input}")
    resume(rf, ["a,0", "a,1", "a,2"], "--", "true", "-x", "{input}")
    assert sorted(columns_of(rf).items()) == [("a (false)", 0), ("a (true)", 3)]


def test_a_changed_variable_is_shown_apart_and_stays_secret(rf):
    for value in ("secret1", "secret2"):
        resume(rf, ["a,1"], "--env", "TOKEN=" + value, "--", "true", "{input}")
    assert len(columns_of(rf)) == 2 and "secret" not in rf.read("r")


@pytest.mark.parametrize(
    "inputs, change",
    [(inputs, {"shell": "true"}) for inputs in ("abc", "zabc", "abcz", "c")]
    + [("abcz", {"env": {"A": "1"}})],
)
def test_the_changed_jobs_of_a_file_are_shown_apart(rf, inputs, change):
    for names, keys in ("abc", {}), (inputs, change):
        jobs = [{"shell": 'test "$A"', "label": {"tool": "t", "input": n}} | keys for n in names]
        rf("batch", "--results", "r", "--resume", input=as_lines(jobs))
    assert columns_of(rf) == {"t (run 1)": 0, "t (run 2)": len(inputs)}


def test_repeats_that_a_resume_adds_are_repeats(rf):
    for count in (1, 3):
        resume(rf, ["t,a"] * count, "--", "true", "{input}", "--seed={#}")
    done = rf("report", "--json", *STUDY, "r")
    assert [cell["runs"] for cell in json.loads(done.stdout)["cells"]] == [3] and not done.stderr


def test_a_corrected_label_makes_one_more_column_and_merge_drops_the_old_job(rf):
    for rows in ["t,1,x", "t,2,y", "t,3,z"], ["t,1,y", "t,2,y", "t,3,z"]:
        resume(rf, rows, "--", "true", "{input}", heading="tool,input,answer")
    assert columns_of(rf) == {"t (run 1)": 3, "t (run 2)": 1}
    listed = rf("batch", "--dry-run", "--json", "--sheet", "s", "--", "true", "{input}")
    rf.write("now", listed.stdout)
    rf.write("r", rf("merge", "--jobs", "now", "r").stdout)
    assert columns_of(rf) == {"t": 3}


def test_changed_jobs_that_name_no_batch_are_no_repeats_in_silence(rf):
    job = rf.job(shell="true", label={"tool": "t", "input": "1"})
    del job["batch_started_at"]
    rf.write("r", as_lines([job, job | {"key": "other", "identity": "other"}]))
    assert "count as repeats" in rf("report", *STUDY, "r").stderr


@pytest.mark.parametrize("order", [1, -1])
def test_par_2_charges_each_input_its_own_limit(rf, order):
    jobs = [
        {"shell": line, "timeout": timeout, "label": {"tool": "t", "input": str(timeout)}}
        for line, timeout in [("true", 100), ("false", 1000), ("true", 10_000)][::order]
    ]
    rf.batch(jobs, "-j1", "--results", "r")
    (total,) = json.loads(rf("report", "--json", *STUDY, "r").stdout)["totals"]
    assert total["par2_s"] == pytest.approx(2000, abs=5)


def test_a_study_states_the_limit_of_its_last_resume_and_warns_of_unequal_ones(rf):
    rows = ["a,1", "b,1", "a,2", "b,2", "a,3"]
    for count, timeout in (2, 100), (4, 200):
        resume(rf, rows[:count], "--timeout", timeout, "--", "true", "{input}")
    done = rf("report", *STUDY, "r")
    assert "Limits: timeout 200 s." in done.stdout and not done.stderr
    resume(rf, rows, "--timeout", 300, "--", "true", "{input}")
    assert "different limits" in rf("report", *STUDY, "r").stderr


@pytest.mark.parametrize("tools", [["true", "./absent"], ["./absent", "true"]])
def test_a_tool_that_never_started_is_not_taken_to_have_other_limits(rf, tools):
    labels = ["--label", "tool={1}", "--label", "input={2}"]
    rf("batch", "--results", "r", "--timeout", 100, *labels, "--", "{1}", ":::", *tools, ":::", "a")
    done = rf("report", *STUDY, "r")
    assert "0 of 1" in done.stdout and "different limits" not in done.stderr


def test_a_study_that_was_cut_short_or_solved_nothing_says_what_to_do(rf):
    resume(rf, ["t,1", "t,2"], "--timeout", 100, "-j1", "--halt", "now", "--", "false", "{input}")
    done = rf("report", "--json", *STUDY, "r")
    assert "--resume" in done.stderr and "--success" in done.stderr
    assert json.loads(done.stdout)["totals"][0]["par2_s"] is None
    assert "(input=1, tool=t)" in rf("report", *STUDY, "r").stdout


@pytest.mark.parametrize(
    "jobs, columns",
    [
        ([("a", 10, 1), ("a", 60, 1)], {"t (timeout=10 s)": 1, "t (timeout=60 s)": 1}),
        ([("a", 10, None), ("b", 60, 30)], {"t (timeout=10 s)": 0, "t (timeout=60 s)": 1}),
        ([("a", 10, None), ("b", 60, None)], {"t (timeout=10 s)": 0, "t (timeout=60 s)": 0}),
        ([("a", 10, 1), ("b", 60, 30), ("c", 60, None)], {"t": 2}),
    ],
    ids=["same input", "more time helped", "stopped at both", "raised and resumed"],
)
def test_other_limits_are_shown_apart_unless_they_made_no_difference(rf, jobs, columns):
    model = rf.job(shell="true")
    records = [
        model
        | {"key": str(n), "seq": n + 1, "labels": {"tool": "t", "input": name}}
        | {"limits": {"timeout": timeout}, "wall_s": seconds or timeout}
        | ({} if seconds else {"outcome": "timed_out", "succeeded": False})
        for n, (name, timeout, seconds) in enumerate(jobs)
    ]
    rf.write("r", as_lines(records))
    assert columns_of(rf) == columns


def test_a_job_that_never_started_stays_with_the_others(rf):
    rf.write("in1")
    words = ["--timeout", "1m", "--stdin-file", "in{input}", "--", "true", "{input}"]
    resume(rf, ["a,1", "a,2"], *words)
    assert columns_of(rf) == {"a": 1}


@pytest.mark.load
@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_study_of_many_repeats_fits_in_little_memory(rf):
    model = rf.job(shell="echo") | {"sys_s": 0}
    with (rf.dir / "r").open("w") as file:
        for n in range(200_001):
            labels = {"tool": "t", "input": "i", "kind": "k"}
            own = {"key": str(n), "seq": n + 1, "user_s": n, "stdout": f"{n} " + "x" * 400}
            file.write(json.dumps(model | own | {"labels": labels}) + "\n")
    words = ["--json", *STUDY, "--extract", r"n=\d+", "--extract", "x=x+", "--agree", "x", "r"]
    done = rf("report", *words, under=["prlimit", f"--as={100 << 20}"])
    (cell,) = json.loads(done.stdout)["cells"]
    assert (cell["runs"], cell["cpu_s"], cell["extracted"]["n"]) == (200_001, 100_000, "100000")
