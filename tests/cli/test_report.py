import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from harness import as_lines, parse_lines
from pages import painted_charts, texts

pytestmark = pytest.mark.quick

HOSTILE = '=1+1 </script><img src=x onerror="document.title=7">]]>&\x1b[2J\x07\x9b'


@pytest.fixture
def results(rf):
    jobs = [
        {"id": "fine", "argv": ["sleep", "0.02"]},
        {"id": HOSTILE, "argv": ["sh", "-c", 'printf "%s\\377" "$0" >&2; exit 3', HOSTILE]},
        {"id": "absent", "argv": ["absent"]},
        {"id": "slow", "argv": ["sleep", "99"], "timeout": "50ms"},
    ]
    rf("batch", "--results", "r", "--retries", 1, "--retry-delay", 0, input=as_lines(jobs))
    return rf


def test_the_terminal_report(results):
    text = results("report", "r").stdout
    assert "4 jobs" in text and "1 succeeded, 3 failed" in text and "| =1+1 </script>" in text
    assert all(letter.isprintable() for letter in text.replace("\n", ""))


def test_json(results):
    report = json.loads(results("report", "--json", "r").stdout)
    assert (report["jobs"], report["failed"], report["outcomes"]["timed_out"]) == (4, 3, 1)
    last = {r["key"]: r["wall_s"] for r in results.records("r")}
    walls = sorted(wall for wall in last.values() if wall is not None)
    assert [report["wall_s"][part] for part in ("min", "p50", "max")] == walls


def test_csv_holds_no_formula(results):
    rows = list(csv.DictReader(io.StringIO(results("report", "--csv", "r").stdout)))
    assert [row["exit_code"] for row in rows] == ["0", "3", "", ""]
    assert rows[1]["id"].startswith("'=1+1") and rows[1]["stderr_end"].startswith("'=1+1")


def test_junit_is_well_formed(results):
    suite = ElementTree.fromstring(results("report", "--junit", "r").stdout)[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert "</script>" in suite[1].find("system-err").text


def test_junits_totals_count_its_elements(rf):
    jobs = [{"shell": "true", "produce": "absent"}, {"shell": "false"}, {"argv": ["absent"]}]
    rf("batch", "--results", "r", input=as_lines(jobs))
    suite = ElementTree.fromstring(rf("report", "--junit", "r").stdout)[0]
    for element, count in ("failure", 1), ("error", 2):
        assert int(suite.get(element + "s")) == len(suite.findall(f"*/{element}")) == count


def test_junit_has_only_what_jenkins_schema_allows(results):
    suites = ElementTree.fromstring(results("report", "--junit", "r").stdout)
    assert set(suites.attrib) == {"name", "tests", "failures", "errors", "time"}
    assert suites[0].get("skipped") == "0" and re.fullmatch(r"\d+\.\d{3}", suites[0].get("time"))


def test_no_two_slices_of_the_trace_overlap(rf):
    rf.batch(["sleep 0.01"] * 30, "-j4", "--results", "r")
    events = json.loads(rf("report", "--trace", "r").stdout)["traceEvents"]
    slices = sorted((e["tid"], e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X")
    assert len(slices) == 30 and slices[-1][0] <= 4
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in zip(slices, slices[1:]))


def test_a_bad_file_is_named(rf):
    rf.write("r", '{"v":2,"id":"a"}\n')
    assert "r:1: the record has format version 2" in rf("report", "r").stderr


@pytest.mark.load
@pytest.mark.slow
def test_the_page_at_a_hundred_thousand_jobs(results, browser):
    model = results.records("r")[0] | {"outcome": "exited", "exit_code": 0, "error": None}
    model["succeeded"] = True
    model |= {
        "wall_s": 0.02,
        "started_at": results.records("r")[-1]["started_at"],
        "stderr": "",
        "argv": ["x"],
    }
    model.pop("stderr_base64", None)
    results.write("more", as_lines(model | {"id": f"n{n}", "key": str(n)} for n in range(100_000)))
    assert results("report", "--html", "-o", "page.html", "r", "more").returncode == 0
    browser.get((results.dir / "page.html").as_uri())
    assert texts(browser, ".card b")[:3] == ["100,004", "100,001", "3"]
    assert painted_charts(browser) == 2 and len(texts(browser, "tr.job")) == 100
    search = browser.find_element("css selector", "input")
    search.send_keys("onerror")
    browser.find_element("css selector", "tr.job").click()
    assert texts(browser, ".position") == ["1 to 1 of 1"]
    assert "</script><img" in texts(browser, "pre")[1]
    assert texts(browser, "img") == [] and browser.title != "7"


def test_the_benchmarks_page(rf, browser):
    assert (
        rf("bench", "-N", "-r5", "--html", "page.html", "-n", HOSTILE, "true", "sleep 0").returncode
        == 0
    )
    browser.get((rf.dir / "page.html").as_uri())
    assert painted_charts(browser) == 5 and "</script>" in texts(browser, "h2")[1]


def test_merge_gives_the_last_final_record_of_each_job_in_order(rf):
    rf.write("jobs", "".join(f"test -e flag{n}\n" for n in range(9)))
    for shard in (1, 2, 3):
        rf("batch", "--shard", f"{shard}/3", "--retries", 1, "--results", f"s{shard}", "jobs")
    rf.write("flag4")
    rf("batch", "--shard", "2/3", "--resume-failed", "--results", "s2", "jobs")
    rf.write("s1", json.dumps(rf.records("s1"), indent=2).encode("utf-16"))
    rf.write("s3", rf.read("s3") + '{"v":1,"id":"torn')
    done = rf("merge", "--jobs", "jobs", "s3", "s1", "s2")
    merged = parse_lines(done.stdout)
    assert [(r["seq"], r["final"]) for r in merged] == [(n, True) for n in range(1, 10)]
    assert done.returncode == 0 and [r["seq"] for r in merged if r["exit_code"] == 0] == [5]
    done = rf("merge", "--jobs", "jobs", "s1", "s3")
    assert done.returncode == 1 and len(parse_lines(done.stdout)) == 6
    assert all(f"job {n} has no final record" in done.stderr for n in (2, 5, 8))


@pytest.mark.parametrize(
    "written",
    ["12:00:00.25Z", "12:00:00.250000+00:00", "17:30:00.250000999+05:30", "08:00:00.250-0400"],
)
def test_a_start_that_another_program_rewrote_is_the_same_moment(rf, written):
    rf.write("r", as_lines([rf.job(shell=":") | {"started_at": f"2026-03-04T{written}"}]))
    assert ",2026-03-04T12:00:00.250000Z," in rf("report", "--csv", "r").stdout
