"""A resumed batch ends as a fresh run of it would."""

import json
import os
import shutil
import subprocess

import pytest
from harness import SOURCE, as_lines, until

pytestmark = [pytest.mark.quick, pytest.mark.threads]

RESUME = ["--results", "../r", "--resume"]


def runs(rf, jobs, *options, **settings):
    """How many of the jobs ran."""
    done = rf("batch", "--json", *RESUME, *options, input=as_lines(jobs), **settings)
    assert done.returncode in (0, 1), done.stderr
    return len(done.stdout.splitlines())


@pytest.mark.parametrize(
    "before, after",
    [({key: "a"}, {key: "b"}) for key in ("read", "write", "hide", "overlay", "hostname")]
    + [({"mount": "a:/d"}, {"mount": "b:/d"}), ({"mount": "a:/d"}, {"mount": "a:/d:write"})]
    + [({"user": 1}, {"user": 2}), ({}, {"collect": "/tmp/f"}), ({"root": "a"}, {"root": "b"})]
    + [({key: False}, {}) for key in ("read_cwd", "auto_env", "loopback")]
    + [({"net": "host"}, {}), ({"kill_leftovers": True}, {}), ({"all_sockets": True}, {})],
)
def test_other_work_under_the_same_key_runs_again(rf, before, after):
    rf.mkdir("a")
    rf.mkdir("b")
    assert [runs(rf, [{"shell": ":", **keys}]) for keys in (before, before, after, after)] == [
        1,
        0,
        1,
        0,
    ]


def test_so_does_a_job_in_another_directory_or_with_another_item(rf):
    assert (runs(rf, [":"]), runs(rf, [":"], cwd=rf.outside)) == (1, 1)
    rf.write("a", "A")
    rf.write("b", "B")
    words = [
        *RESUME,
        "--no-read-cwd",
        "--cwd",
        ".",
        "--read",
        "{}",
        "--no-append",
        "--shell-line",
        "cat *",
    ]
    assert [rf("batch", *words, ":::", item).stdout for item in "ab"] == ["A", "B"]


def test_so_does_a_job_whose_passed_variable_has_changed(rf):
    assert [runs(rf, [":"], "--env", "X", env={"X": value}) for value in "112"] == [1, 0, 1]


@pytest.mark.parametrize("keys", [{"cwd": "now"}, {"mount": "now:/d"}, {"mount": "now/f:/f"}])
def test_so_does_a_job_whose_symlink_leads_elsewhere(rf, keys):
    link, counts = rf.dir / "now", []
    for version in ("v1", "v1", "v2"):
        link.unlink(missing_ok=True)
        link.symlink_to(rf.write(f"{version}/f").parent)
        counts.append(runs(rf, [{"shell": ":", **keys}]))
    assert counts == [1, 0, 1]


def test_so_does_a_job_whose_changes_vanished_in_an_overlay(rf):
    rf.mkdir("d")
    for option in ("--overlay", "--write"):
        rf("batch", *RESUME, option, "d", "--", "touch", ":::", "d/x")
    assert (rf.dir / "d/x").exists()


def test_so_does_a_job_that_reads_its_position_and_has_moved(rf):
    words = ["batch", "-k", *RESUME, "--shell-line", "echo $PARALLEL_SEQ {}", ":::"]
    assert [rf(*words, *items).stdout for items in ("a", "za")] == ["1 a\n", "1 z\n2 a\n"]


def test_so_does_a_job_whose_collected_file_would_now_be_whole(rf):
    jobs = [{"shell": "seq 9 > f", "collect": "f"}]
    cut = ["--output-keep", 4]
    assert [runs(rf, jobs, *options) for options in (cut, cut, [], [])] == [1, 0, 1, 0]


@pytest.mark.unsanitized
def test_so_does_one_whose_collected_file_was_too_large_and_may_now_be_cut(rf):
    words = ["batch", *RESUME, "--collect", "f", "--shell-line", "yes | head -c {} > f"]
    ends = [rf(*words, *more, ":::", "65M").returncode for more in ([], ["--output-keep", "1K"])]
    assert ends == [1, 0]


def test_grants_in_options_may_be_widened(rf):
    jobs = [{"shell": ":", "read": "."}]
    assert (runs(rf, jobs), runs(rf, jobs, "--read", rf.outside, "--write", ".")) == (1, 0)


@pytest.mark.parametrize(
    "line, before, after, again",
    [
        ("sleep 0.2", "--timeout=1h", "--timeout=0.1", 1),
        ("sleep 0.2", "--timeout=1h", "--timeout=30m", 0),
        ("sleep 0.2; false", "--grace=1", "--timeout=0.1", 1),
        ("sleep 0.2", "--timeout=0.05", "--timeout=1h", 1),
        ("sleep 1000", "--timeout=0.05", "--timeout=0.04", 0),
        ("seq 100", "--output-max=10", "--grace=1", 1),
        ("seq 100", "--grace=1", "--output-max=10", 1),
        ("seq 100", "--grace=1", "--output-max=1K", 0),
        ("head -c 2M /dev/zero > /tmp/f", "--tmp-size=1M", "--grace=1", 1),
        ("head -c 2M /dev/zero > /tmp/f", "--grace=1", "--tmp-size=1M", 1),
        ("sleep 1000 &", "--grace=0", "--grace=0.01", 1),
        ("sleep 1000 &", "--grace=0.01", "--grace=0.01", 0),
        ("true", "--grace=1", "--grace=0", 0),
        ("false", "--timeout=1h", "--timeout=2h", 0),
    ],
)
def test_a_record_must_be_what_todays_limits_would_give(rf, line, before, after, again):
    assert (runs(rf, [line], before), runs(rf, [line], after)) == (1, again)


@pytest.mark.parametrize("grant", [{}, {"write": "."}])
@pytest.mark.parametrize(
    "change",
    ["rm log", ": > f", "touch -d @1 f", "rm d/e/g", "echo 2 > d/e/g", "touch d/new", "rm -r d"],
)
def test_its_files_must_be_as_it_left_them(rf, grant, change):
    line = "echo 1 > f; mkdir -p d/e; echo 1 > d/e/g; touch -d @9 d/e/g; echo 1"
    jobs = [{"shell": line, "produce": ["f", "d"], "stdout_file": "log", **grant}]
    assert (runs(rf, jobs), runs(rf, jobs)) == (1, 0)
    subprocess.run(change, shell=True, cwd=rf.dir, check=True)
    dry = rf("batch", *RESUME, "--dry-run", input=as_lines(jobs))
    assert (dry.stdout, runs(rf, jobs), runs(rf, jobs)) == (line + "\n", 1, 0)


def test_one_notice_says_what_was_skipped_and_why_the_rest_ran(rf):
    words = ["batch", *RESUME, "--stdout-file", "{}", "--no-append", "--", "true", ":::", *"abc"]
    assert rf(*words).stderr == ""
    (rf.dir / "b").unlink()
    said = "resumed: skipped 2 finished jobs, and ran 1 again: 1 whose files are gone or changed"
    assert rf(*words).stderr == f"ringfence: {said}\n"


def into(rf, mode, *words):
    with open(rf.outside / "out", mode) as out:
        rf("batch", *RESUME, *words, stdout=out)
    return rf.read("../outside/out")


@pytest.mark.parametrize("style", ["-k", "--tag", "--line-buffer"])
def test_no_output_is_missing_from_stdout_and_none_is_appended_twice(rf, style):
    words = ["-j1", style, "--shell-line", "echo {}; test {} != b", ":::", "a", "b"]
    whole = into(rf, "w", *words)
    assert whole.count("\n") == 2
    assert rf("batch", *RESUME, *words).stdout == whole
    assert (into(rf, "w", *words), into(rf, "a", *words)) == (whole, whole)
    assert into(rf, "a", *words, "c").count("\n") == 3 and len(rf.records("../r")) == 3


def test_output_that_a_kill_kept_from_being_printed_is_appended_once(rf, sleeper):
    out = rf.write("../outside/out", "before\n")
    rf.write("jobs", as_lines([f"test -e go || {sleeper}; echo 1", "echo 2"]))
    with open(out, "a") as log:
        batch = rf.start("batch", *RESUME, "-k", "-j2", "jobs", stdout=log)
    until(lambda: os.path.exists(rf.dir / "../r") and rf.read("../r").endswith("\n"))
    batch.kill()
    batch.wait()
    rf.write("go")
    assert [into(rf, "a", "-k", "jobs") for _ in range(2)] == ["before\n1\n2\n"] * 2
    assert len(rf.records("../r")) == 2


def test_a_job_runs_again_only_if_its_cut_output_is_needed(rf):
    words = ["batch", *RESUME, "--output-keep", 4, "--", "seq", ":::", 9]
    whole = rf(*words).stdout
    rf(*words, stdout=subprocess.DEVNULL)
    assert len(rf.records("../r")) == 1
    assert rf(*words).stdout == whole and len(rf.records("../r")) == 2


def test_a_journal_from_before_identities_still_resumes(rf):
    for name in ("jobs", "results"):
        shutil.copy(SOURCE / f"tests/data/9e725e9-{name}.jsonl", rf.dir / name)
    rf.write("out/a", "a\n")
    rf.write("log", "logged\n")
    before = rf.read("results")
    words = ["batch", "-k", "--results", "results", "--resume", "jobs"]
    done = rf(*words)
    assert (done.returncode, done.stdout, rf.read("results")) == (1, "printed\n", before)
    assert rf("merge", "results").stdout == before
    rf.write("out/a")
    rf(*words)
    assert rf.read("out/a") == "a\n" and rf.read("results").count("\n") == before.count("\n") + 1


def test_merge_matches_the_jobs_of_another_shell(rf):
    rf.write("jobs", "echo $BASH_VERSION\n")
    rf("batch", "--shell", "bash", "--results", "r", "jobs")
    done = rf("merge", "--jobs", "jobs", "--shell", "bash", "r")
    assert done.returncode == 0 and json.loads(done.stdout)["exit_code"] == 0


@pytest.mark.parametrize("line, status", [("rm -f *.jsonl", 0), (": > r.jsonl", 125)])
def test_a_journal_that_a_job_can_reach_is_not_lost_in_silence(rf, line, status):
    rf.need("landlock")
    jobs = ["true", f"until [ -s r.jsonl ]; do sleep 0.01; done; {line}"]
    words = ["-j1", "--write", ".", "--results", "r.jsonl"]
    assert rf.use_jail("landlock")("batch", *words, input=as_lines(jobs)).returncode == status
    assert status != 0 or [record["seq"] for record in rf.records("r.jsonl")] == [1, 2]


def test_a_job_that_never_starts_keeps_the_record_that_it_has(rf):
    jobs = ["sleep 0.2 # first", "sleep 0.2 # second", "sleep 0.2 # third"]
    runs(rf, jobs)
    runs(rf, jobs, "-j1", "--timeout", 0.05, "--halt", "now,fail=1")
    assert runs(rf, jobs) == 1


def test_one_job_at_a_time_prints_in_order_whichever_are_skipped(rf):
    words = ["batch", "-j1", "--results", "../r", "--resume-failed", "--shell-line"]
    words += ["echo {}; test {} = b", ":::", "a", "b"]
    assert [rf(*words).stdout for _ in range(2)] == ["a\nb\n"] * 2
