import csv
import io
import json
from xml.etree import ElementTree

import pytest
from harness import as_lines
from pages import painted_charts, texts

ODD = "=<img src=x>"
STUDY = ["--by", "tool", "--across", "Input"]
LINES = {
    ("old", "a"): "true",
    ("old", "b"): "exec sleep 1000",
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
        | ({"timeout": "20ms"} if "sleep" in line else {})
        for (tool, name), line in sorted(LINES.items(), key=lambda each: each[0][1])
    ]
    rf("batch", "--results", "r", input=as_lines(jobs))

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
    table, errors = report(*STUDY).split("Errors")
    assert "timeout" in table and "sleep" not in errors and "SIGSEGV" in errors
    assert ElementTree.fromstring(report("--junit", *STUDY)).get("failures") == "3"


def test_repeats_give_their_median_and_one_failure_is_not_outvoted(rf):
    model = rf.job(shell="true") | {"sys_s": 0}
    runs = [("a", 1, 0), ("a", 9, 0), ("a", 2, 0), ("b", 1, 0), ("b", 5, 1), ("b", 1, 0)]
    records = [
        model | {"key": str(n), "user_s": cpu, "exit_code": code, "labels": {"input": name}}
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
    kinds = ["3 succeeded", "2 exited, not with 0", "1 timed out", "1 passed a limit", "1 crashed"]
    assert texts(browser, ".legend span") == kinds and len(texts(browser, ".groups tr")) == 3
    causes = browser.find_elements("css selector", "tr.cause")
    assert len(causes) == 4 and causes[0].text == "exit 3 cannot read … 5 2"
    causes[0].click()
    assert texts(browser, ".position") == ["1 to 2 of 2"] and "CPU" in texts(browser, "th")
    assert "tool=old" in texts(browser, "tr.job")[0] and texts(browser, "img") == []


def test_two_commands_lead_from_a_sheet_to_a_cactus_plot(rf, browser):
    rows = [f"{tool};{n}" for n in range(30) for tool in ("true", "expr")]
    rf.write("runs.csv", "Tool;Input\n" + "\n".join(rows))
    rf("batch", "--sheet", "runs.csv", "--results", "r", "--", "{tool}", "{input}")
    for first, second in (("tool", "input"), ("input", "tool")):
        rf("report", "--by", first, "--across", second, "--html", "-o", "page.html", "r")
        browser.get((rf.dir / "page.html").as_uri())
        assert texts(browser, ".totals td:nth-child(2)") == ["30 of 30", "29 of 30"]
        assert painted_charts(browser) == 2 and len(texts(browser, ".cells tr")) == 31


def test_a_scan_is_drawn_against_its_parameter(rf, browser):
    rf("bench", "-N", "-r2", "-P", "n", 1, 3, "--html", "page.html", "echo {n}", "true {n}")
    browser.get((rf.dir / "page.html").as_uri())
    assert texts(browser, "h2")[:2] == ["All commands", "Time against n"]
    assert texts(browser, ".legend span") == ["echo {n}", "true {n}"]
    assert painted_charts(browser) == 2 + 2 * 6


def test_a_job_that_was_changed_and_resumed_is_no_repeat_in_silence(rf):
    rf.write("s", "tool,input\na,1\n")
    for command in ("false", "true"):
        rf("batch", "--sheet", "s", "--results", "r", "--resume", "--", command, "{input}")
    assert "--overwrite" in rf("report", *STUDY, "r").stderr
