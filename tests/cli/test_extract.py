"""`report --extract` and `--agree`."""

import csv
import io
import json
import shutil
from xml.etree import ElementTree

import pytest
from harness import as_lines

pytestmark = pytest.mark.quick

STUDY = ["--by", "tool", "--across", "input"]
COUNT = ["--extract", r"n=count: (\d+)"]


def extract(rf, *options, **settings):
    """The values of the first column, and the warnings."""
    done = rf("report", "--json", *options, "r", **settings)
    assert done.returncode == 0, done.stderr
    values = [next(iter(job["values"].values())) for job in json.loads(done.stdout)["extracted"]]
    return values, done.stderr


@pytest.mark.parametrize(
    "pattern, value",
    [
        (r"count: (\d+)", "3"),
        (r"count: \d+", "count: 3"),
        (r"^count: (\d+)$", "2"),
        (r"absent (\d+)|(\d+) apples", "7"),
        (r"\d*", "3"),
        (r"(?s)1.*2", "1\ncount: 2"),
        ("pears", None),
    ],
)
def test_the_last_match_counts(rf, pattern, value):
    rf.batch([r"printf 'count: 1\ncount: 2\r\n7 apples \377\nmy count: 3'"], "--results", "r")
    values, warnings = extract(rf, "--extract", "n=" + pattern)
    assert values == [value] and ("matched in no job" in warnings) == (value is None)


def test_a_line_that_is_redrawn_gives_its_last_value(rf):
    rf.batch([r"printf '10\r20\r30\r\n'"], "--results", "r")
    assert extract(rf, "--extract", r"n=^(\d+)$")[0] == ["30"]


@pytest.mark.parametrize(
    "option, cause",
    [
        ("n=(", "missing )"),
        ("n=(?<=a)b", "no look-around"),
        (r"n=(a)\1", "back-references"),
        ("n=a{2000}", "repetition"),
        ("pattern", "NAME=REGEX"),
        ("=a", "NAME=REGEX"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(rf, option, cause):
    done = rf("report", "--extract", option, "absent")
    assert done.returncode == 125 and cause in done.stderr


def test_no_value_is_made_up_from_a_stream_that_was_cut(rf):
    filler = "seq 1000; "
    jobs = [
        f"echo count: 1; {filler} echo count: 2",
        f"{filler} echo count: 5; {filler}",
        f"printf '%040d count: 123456\\n' 0; {filler}",
    ]
    rf.batch(jobs, "--output-keep", 100, "--results", "r")
    values, warnings = extract(rf, *COUNT)
    assert values == ["2", None, None] and "2 jobs (first '2') was not kept whole" in warnings
    rf.batch([f"echo count: 1; {filler}"], "--output-keep", 100, "--overwrite", "--results", "r")
    values, warnings = extract(rf, *COUNT)
    assert values == ["1"] and "a later match may be lost" in warnings


def test_a_stdout_file_is_read_wherever_the_report_runs(rf):
    rf.batch([{"shell": "echo count: 4", "stdout_file": "log"}], "--results", "r")
    shutil.copy(rf.dir / "r", rf.outside)
    assert extract(rf, *COUNT, cwd=rf.outside) == (["4"], "")
    moved = rf.dir.rename(rf.dir.with_name("moved"))
    assert extract(rf, *COUNT, cwd=moved) == (["4"], "")
    values, warnings = extract(rf, *COUNT, cwd=rf.outside)
    assert values == [None] and "stdout_file is missing" in warnings


def test_a_stdout_file_that_a_later_job_replaced_is_not_read_for_the_earlier(rf):
    for count in (1, 22):
        job = {"shell": f"echo count: {count}", "stdout_file": "log"}
        rf.batch([job], "--resume", "--results", "r")
    rf.batch([{"shell": "echo count: 3", "stdout_file": "/dev/null"}], "--resume", "--results", "r")
    values, warnings = extract(rf, *COUNT)
    assert values == [None, "22", None] and "has changed" in warnings and "not kept" in warnings


@pytest.mark.parametrize("size", [(1 << 20) - 10, (1 << 20) - (64 << 10) - 10, (2 << 20) - 3])
def test_a_match_is_whole_wherever_it_lies_in_a_large_file(rf, size):
    line = f"head -c {size} /dev/zero; echo count: 123456; head -c 3M /dev/zero"
    rf.batch([{"shell": line, "stdout_file": "log"}], "--results", "r")
    assert extract(rf, *COUNT)[0] == extract(rf, "--extract", r"n=\d+")[0] == ["123456"]


@pytest.mark.unsanitized
def test_a_large_stdout_file_takes_little_memory(rf):
    line = "head -c 300M /dev/zero; echo count: 9"
    rf.batch([{"shell": line, "stdout_file": "log"}], "--results", "r")
    assert extract(rf, *COUNT, under=["prlimit", f"--as={100 << 20}"])[0] == ["9"]


def test_csv_has_the_column_beside_a_label_of_its_name(rf):
    jobs = [{"shell": f"echo '{text}'", "label": {"n": "x"}} for text in ("-1.5", "=1+1", "-1+A1")]
    rf.batch(jobs, "--results", "r")
    rows = csv.DictReader(io.StringIO(rf("report", "--csv", "--extract", "n=.+", "r").stdout))
    assert [(row["label_n"], row["n"]) for row in rows] == [
        ("x", "-1.5"),
        ("x", "'=1+1"),
        ("x", "'-1+A1"),
    ]


def study_of(rf, lines, *options, **labels):
    """`lines` has a shell line for each of three tools, by input."""
    jobs = [
        {"shell": line, "label": {"tool": tool, "input": name}, "output_max": "1K"}
        for name, each in lines.items()
        for tool, line in zip("abc", each)
    ]
    for job in jobs:
        job["label"] |= {key: by.get(job["label"]["input"], "") for key, by in labels.items()}
    rf.batch(jobs, "--results", "r", *options)


def flagged(rf, *options):
    done = rf("report", "--json", *STUDY, *options, "r")
    assert done.returncode == 0, done.stderr
    return {each["across"]: each["answers"] for each in json.loads(done.stdout)["disagreements"]}


AGREE = ["--extract", "answer=^s (.*)", "--agree", "answer"]
YES, NO = "echo s yes; exit 10", "echo s no; exit 20"


def test_only_answers_that_differ_are_flagged(rf):
    lines = {
        "same": [YES, YES, YES],
        "value": [YES, YES, "echo s no; exit 10"],
        "code": [YES, "echo s yes; exit 20", YES],
        "unfinished": [YES, "echo s no; yes", "echo s no; kill -SEGV $$"],
        "gave up": [YES, "echo s unknown", "exit 10"],
        "all wrong": [NO, NO, NO],
    }
    study_of(rf, lines, "--success", "10,20", answer={"same": "yes", "all wrong": "yes"})
    found = flagged(rf, *AGREE)
    assert list(found) == ["value", "code", "all wrong"]
    assert found["value"] == "'yes' (exit 10) from a, b; 'no' (exit 10) from c"
    assert found["all wrong"].endswith("the label says 'yes'")
    totals = json.loads(rf("report", "--json", *STUDY, *AGREE, "r").stdout)["totals"]
    assert (totals[0]["solved"], totals[0]["wrong"]) == (5, 1)
    for form in ([], ["--markdown"], ["--latex"], ["--html"], ["--csv"], ["--junit"]):
        assert "from c" in rf("report", *STUDY, *AGREE, *form, "r").stdout
    suites = ElementTree.fromstring(rf("report", "--junit", *STUDY, *AGREE, "r").stdout)
    assert suites[-1].get("failures") == "3" and len(suites[-1]) == 3
    assert int(suites.get("failures")) == len(suites.findall(".//failure"))


def test_exit_codes_can_be_the_answers(rf):
    study_of(rf, {"x": [YES, YES], "y": [YES, NO], "z": [NO, NO]}, code={"x": "10", "z": "10"})
    assert list(flagged(rf, "--agree", "exit_code")) == ["y"]
    assert list(flagged(rf, "--agree", "code")) == ["y", "z"]


def test_agreement_is_never_claimed_of_nothing(rf):
    study_of(rf, {"x": ["echo 1", "echo 2"]}, status={"x": "sat"})
    assert "No input has two values" in rf("report", *STUDY, *AGREE, "r").stdout
    for name in ("absent", "status"):
        done = rf("report", *STUDY, "--agree", name, "r")
        assert done.returncode == 125 and f"--extract {name}=REGEX" in done.stderr
    assert "--across" in rf("report", *AGREE, "r").stderr


def test_repeats_give_the_median_of_their_numbers(rf):
    jobs = [
        {"shell": f"echo {text}", "label": {"tool": "t", "input": name}}
        for name, texts in {"n": [1, 9, 2], "same": ["x", "x"], "other": ["x", "y"]}.items()
        for text in texts
    ]
    rf("batch", "--results", "r", input=as_lines(jobs))
    cells = json.loads(rf("report", "--json", *STUDY, "--extract", "v=.+", "r").stdout)["cells"]
    assert [cell["extracted"]["v"] for cell in cells] == ["2", "x", "(varies)"]
