"""The journal, and control over a batch."""

import fcntl
import json
import os
import pty
import random
import shutil

import pytest
from harness import SOURCE, as_lines, ending, finish, until

pytestmark = [pytest.mark.quick, pytest.mark.threads]

COUNT = "echo {0} >> log; "


def resume(rf, lines, *options):
    """Returns the exit status, and which jobs ran."""
    rf.write("jobs", "\n".join(COUNT.format(name) + line for name, line in lines))
    rf.write("log")
    done = rf("batch", "--write", "log", "--results", "r", *options, "jobs")
    return done.returncode, "".join(sorted(rf.read("log").split()))


def test_a_second_writer_is_refused(rf):
    with open(rf.write("r"), "a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert resume(rf, [("a", "true")], "--overwrite") == (125, "")


def test_the_records_of_the_first_format_still_resume_and_report(rf):
    for name in ("format-1-jobs.jsonl", "format-1-results.jsonl"):
        shutil.copy(SOURCE / "tests/data" / name, rf.dir)
    before = rf.read("format-1-results.jsonl")
    done = rf("batch", "--resume", "--results", "format-1-results.jsonl", "format-1-jobs.jsonl")
    assert done.returncode == 1 and rf.read("format-1-results.jsonl") == before
    assert rf("merge", "format-1-results.jsonl").stdout == before


@pytest.mark.load
@pytest.mark.slow
def test_twenty_kills_lose_nothing_and_repeat_nothing_journalled(rf):
    rf.write("jobs", "".join(f"echo {n} >> log\n" for n in range(1, 5001)))
    log, journal = rf.write("log"), rf.write("r")
    words = ["batch", "-j4", "--write", "log", "--results", "r", "--resume", "jobs"]
    dice = random.Random(1)
    checkpoints = []
    for size in sorted(dice.sample(range(22_000), 20)):
        batch = rf.start(*words)
        until(lambda: log.stat().st_size > size or batch.poll() is not None)
        batch.kill()
        finish(batch)
        whole_lines = journal.read_bytes().rpartition(b"\n")[0]
        checkpoints.append((whole_lines.count(b"\n"), len(log.read_text().split())))
    assert rf(*words).returncode == 0
    records = rf.records("r")
    assert sorted(r["seq"] for r in records if r["final"]) == list(range(1, 5001))
    runs = log.read_text().split()
    for journalled, logged in checkpoints:
        assert not {r["id"] for r in records[:journalled]} & set(runs[logged:])


def test_keep_order_holds_back_what_ends_early(rf):
    rf.fifo("gate")
    jobs = ["read x < gate; echo first", *["seq 1 200000"] * 20, "echo > gate"]
    out = rf("batch", "-k", "-j2", "--write", "gate", input=as_lines(jobs)).stdout
    assert out == "first\n" + "".join(f"{n}\n" for n in range(1, 200001)) * 20


def test_line_buffer_is_live_and_tags_whole_lines(rf):
    gate = rf.fifo("gate")
    rf.write(
        "jobs", as_lines([{"id": "j", "shell": "printf 'a\\nb'; read x < gate; printf 'c\\nd'"}])
    )
    batch = rf.start("batch", "--line-buffer", "--tag", "jobs")
    assert batch.stdout.readline() == b"j\ta\n"
    gate.write_text("\n")
    assert batch.stdout.read() == b"j\tbc\nj\td\n"


def most_at_once(rf):
    running = most = 0
    for mark in rf.read("log").split():
        running += 1 if mark == "+" else -1
        most = max(most, running)
    return most


def overlapping(count):
    """A job that ends only once `count` have begun, and then gives one more the chance to."""
    meet = f"until [ $(grep -c + log) -ge {count} ]; do sleep 0.005; done"
    return f"echo + >> log; {meet}; sleep 0.05; echo - >> log\n"


def test_it_shares_the_jobserver_of_make(rf):
    rf.write("log")
    rf.write("jobs", overlapping(3) * 12)
    rf.write(
        "Makefile", f"all: a b\na b:\n\t+{rf.line('batch', '-j9', '--write', 'log', 'jobs')}\n"
    )
    done = finish(rf.spawn(["make", "-s", "-j3"]))
    # make complains on stderr if a token is not given back.
    assert (done.returncode, done.stderr) == (0, "") and most_at_once(rf) == 3
    assert rf.read("log").count("-") == 24


def test_it_takes_the_tokens_that_it_needs(rf):
    rf.fifo("gate")
    tokens = os.open(rf.fifo("tokens"), os.O_RDWR)
    os.write(tokens, b"x")
    flags = {"MAKEFLAGS": f"-j2 --jobserver-auth=fifo:{rf.dir}/tokens"}
    assert (
        rf("batch", "--write", "gate", input="cat gate\necho hi > gate\n", env=flags).stdout
        == "hi\n"
    )
    assert os.read(tokens, 9) == b"x"
    os.close(tokens)


def on_a_terminal(rf, **settings):
    ours, theirs = pty.openpty()
    batch = rf.start("batch", "jobs", stderr=theirs, **settings)
    shown = b""
    while b"1/2 done" not in shown:
        shown += os.read(ours, 4096)
    (rf.dir / "gate").write_text("\n")
    while not shown.endswith(b"exit 3\r\n"):
        shown += os.read(ours, 4096)
    assert finish(batch).returncode == 1
    os.close(ours)
    os.close(theirs)
    return shown.decode()


def test_progress_and_summary_are_for_terminals_only(rf):
    rf.fifo("gate")
    rf.write("jobs", as_lines(["true", {"id": "bad\x1b[2J", "shell": "read x < gate; exit 3"}]))
    shown = on_a_terminal(rf)
    assert "1 failed" in shown and "exited 3" in shown
    assert "\x1b[31m" in shown and "\x1b[2J" not in shown
    assert "\x1b[31m" not in on_a_terminal(rf, env={"NO_COLOR": "1"})
    assert rf("batch", input="true\nexit 3\n").stderr == "ringfence: 1 of 2 jobs failed: 2\n"


def test_a_job_that_ends_with_the_signal_is_distrusted_if_asked(rf, sleeper):
    rf.write("jobs", as_lines(["exit 1", str(sleeper)]))
    batch = rf.start("batch", "-j1", "--json", "--results", "r", "--hold-results", "1h", "jobs")
    assert ending(json.loads(batch.stdout.readline())) == ("exited", 1)
    batch.terminate()
    finish(batch)
    assert [r["final"] for r in rf.records("r")] == [False, True]


def test_no_stream_file_can_empty_the_journal(rf):
    resume(rf, [("a", "true")])
    assert resume(rf, [("b", "true")], "--resume", "--stderr-file", "r") == (1, "")
    assert [r["outcome"] for r in rf.records("r")] == ["exited", "start_failed"]
