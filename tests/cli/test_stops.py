"""Nothing survives its job, and every stop follows the rules."""

import os
import random
import shutil
import signal
import socket
import time

import pytest
from harness import (
    Server,
    all_pids,
    as_lines,
    children,
    ending,
    finish,
    inits,
    kill_child,
    parse_lines,
    read_proc,
    state,
    until,
)


@pytest.mark.each_backend
@pytest.mark.one_user
def test_a_pipe_held_open_does_not_outlast_the_deadline(anywhere, sleeper):
    record = anywhere.job(shell=f"echo hi; setsid {sleeper} & wait", timeout="1s")
    assert (record["outcome"], record["stdout"]) == ("timed_out", "hi\n")
    assert record["wall_s"] >= 1 and record["user_s"] is not None
    assert not sleeper.alive()


@pytest.mark.kernel
@pytest.mark.each_backend
def test_what_the_main_process_leaves_dies_with_it(anywhere, sleeper):
    line = f"{sleeper} & (setsid sh -c '({sleeper} &) &' &); echo started"
    record = anywhere.job(shell=line, grace="10ms")
    assert (ending(record), record["stdout"]) == (("exited", 0), "started\n")
    assert not sleeper.alive()


@pytest.mark.kernel
@pytest.mark.each_backend
def test_a_pipe_passed_to_an_outsider_does_not_hold_the_record(rf):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(rf.dir / "s"))
        rf.own(rf.dir / "s")
        server.listen()
        record = rf.job(shell=f"echo hi; {rf.probe} hand-over-stdout s", read=[rf.probe, "s"])
    assert (ending(record), record["stdout"]) == (("exited", 0), "hi\n")


def interrupt_when_ready(rf, sleeper, job, number=signal.SIGTERM):
    rf.write("jobs", as_lines([job]))
    batch = rf.start("batch", "--json", "jobs")
    sleeper.await_count(1)
    batch.send_signal(number)
    return batch


@pytest.mark.each_backend
@pytest.mark.one_user
def test_a_child_keeps_the_grace_that_its_parent_did_not_need(anywhere, sleeper):
    child = f"trap 'sleep 0.2; echo cleaned; exit' TERM; {sleeper} & wait"
    batch = interrupt_when_ready(anywhere, sleeper, {"shell": f"({child}) & wait", "grace": "1h"})
    (record,) = parse_lines(finish(batch).stdout)
    assert (record["outcome"], record["stdout"]) == ("cancelled", "cleaned\n")


@pytest.mark.each_backend
@pytest.mark.one_user
def test_the_stop_decides_even_if_the_job_then_exits_0(anywhere, sleeper):
    batch = interrupt_when_ready(anywhere, sleeper, f"trap 'exit 0' TERM; {sleeper} & wait")
    assert ending(parse_lines(finish(batch).stdout)[0]) == ("cancelled", 0)


@pytest.mark.each_backend
def test_a_deaf_job_is_gone_when_its_grace_ends(anywhere, sleeper):
    jobs = [f"trap '' TERM; {sleeper}", "trap '' TERM; while :; do kill -STOP $$; done"]
    records = anywhere.batch(jobs, "--timeout", "200ms", "--grace", "50ms")
    assert [r["outcome"] for r in records] == ["timed_out"] * 2
    assert not sleeper.alive()


@pytest.mark.each_backend
def test_an_exit_before_the_stop_stands_however_late_it_is_seen(rf):
    gate = rf.fifo("gate")
    rf.write("jobs", as_lines([{"shell": "read x < gate; exit 7"}]))
    batch = rf.start("batch", "--json", "jobs")
    with open(gate, "w"):
        (init,) = inits(batch.pid)
        batch.send_signal(signal.SIGSTOP)
    until(lambda: not children(init))
    batch.send_signal(signal.SIGTERM)
    batch.send_signal(signal.SIGCONT)
    assert ending(parse_lines(finish(batch).stdout)[0]) == ("exited", 7)


@pytest.mark.each_backend
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_every_record_and_ends_ringfence_by_it(rf, sleeper, number):
    rf.write("jobs", as_lines([{"argv": sleeper.argv}] * 5))
    batch = rf.start("batch", "-j2", "--results", "r", "jobs")
    sleeper.await_count(2)
    batch.send_signal(number)
    assert finish(batch).returncode == -number
    records = rf.records("r")
    assert [r["outcome"] for r in records] == ["cancelled"] * 5
    assert sum(r["started_at"] is not None for r in records) == 2
    assert not sleeper.alive()


@pytest.mark.each_backend
@pytest.mark.one_user
def test_a_second_signal_kills_at_once(anywhere, sleeper):
    line = f"trap 'echo deaf' TERM; echo ready; while :; do {sleeper} & wait; done"
    run = anywhere.start("run", "--grace", "1h", "--result", "r", "sh", "-c", line)
    for expected in (b"ready\n", b"deaf\n"):
        assert run.stdout.readline() == expected
        run.send_signal(signal.SIGINT)
    assert finish(run).returncode == -signal.SIGINT
    assert ending(anywhere.records("r")[0]) == ("cancelled", 9)


def test_under_nohup_a_hangup_changes_nothing(rf):
    run = rf.start("run", "sh", "-c", "echo ready; read x; exit 4", under=["nohup"])
    run.stdout.readline()
    run.send_signal(signal.SIGHUP)
    assert finish(run, "go\n").returncode == 4


def test_an_interrupt_ends_a_batch_whose_reader_has_stopped(rf, sleeper):
    rf.write("jobs", as_lines(["head -c 9000000 /dev/zero", str(sleeper)]))
    batch = rf.start("batch", "-j2", "--results", "r", "jobs")
    until(lambda: sleeper.alive() and rf.read("r"))
    batch.send_signal(signal.SIGTERM)
    assert batch.wait(60) == -signal.SIGTERM
    assert [r["outcome"] for r in rf.records("r")] == ["exited", "cancelled"]
    assert batch.stderr.read().count(b"the rest of the output is dropped") == 1


@pytest.mark.each_backend
@pytest.mark.one_user
def test_ctrl_z_stops_the_jobs_too(anywhere, sleeper):
    batch = interrupt_when_ready(anywhere, sleeper, f"{sleeper}; :", signal.SIGTSTP)
    (job,) = sleeper.alive()
    until(lambda: state(job) == state(batch.pid) == "T")
    batch.send_signal(signal.SIGCONT)
    until(lambda: state(job) == "S")
    batch.terminate()
    assert finish(batch).returncode == -signal.SIGTERM


def test_frozen_time_counts_in_wall_time_but_not_against_the_timeout(rf, sleeper):
    batch = interrupt_when_ready(rf, sleeper, {"argv": sleeper.argv, "timeout": 5}, signal.SIGTSTP)
    until(lambda: state(batch.pid) == "T")
    time.sleep(1.5)  # The length of the freeze is the input.
    batch.send_signal(signal.SIGCONT)
    (record,) = parse_lines(finish(batch).stdout)
    assert record["outcome"] == "timed_out" and record["wall_s"] >= 6.5


def test_a_freeze_spares_the_timeout_of_a_job_that_is_just_starting(rf, sleeper):
    server = Server(rf, "-j1")
    server.run(":")
    (launcher,), init = children(server.pid), server.init()

    def init_has_ended():
        return state(init) in ("", "Z")

    def is_frozen():
        return [state(pid) for pid in (server.pid, *sleeper.alive())] == ["T", "T"]

    try:
        # With init stopped, the supervisor freezes before it hears that the job has started.
        for pid in (launcher, init):
            os.kill(pid, signal.SIGSTOP)
            until(lambda: state(pid) == "T")
        server.submit(argv=sleeper.argv, timeout=3)
        for _ in range(2):  # By the second answer, the loop has handed the job out.
            server.send({"op": "cancel", "id": "none"})
            server.event("error")
        server.process.send_signal(signal.SIGTSTP)
        until(lambda: is_frozen() or init_has_ended())
        if init_has_ended():
            pytest.skip("this machine was so busy that the stopped sandbox was replaced")
        time.sleep(1.5)  # The length of the freeze is the input.
    finally:
        kill_child(server.pid, launcher, signal.SIGCONT)
        server.process.send_signal(signal.SIGCONT)
    record = server.record()
    assert record["outcome"] == "timed_out" and record["wall_s"] >= 4.5


@pytest.mark.each_backend
def test_jobs_die_with_their_supervisor(anywhere, sleeper):
    run = anywhere.start("run", "sh", "-c", f"(setsid {sleeper} &); trap '' TERM; {sleeper}")
    sleeper.await_count(2)
    run.kill()
    sleeper.await_count(0)
    until(lambda: not os.listdir(anywhere.tmp))


@pytest.mark.each_backend
@pytest.mark.load
@pytest.mark.one_user
def test_nothing_is_orphaned_at_the_start(anywhere, sleeper):
    dice = random.Random(1)
    for _ in range(500 if anywhere.jail == "namespace" else 100):
        run = anywhere.start("run", *sleeper.argv)
        time.sleep(dice.uniform(0, 0.012))  # The moment of the kill is the input.
        run.kill()
        # Every process that could hold these pipes is gone once they end.
        finish(run)
    until(lambda: not [p for p in all_pids() if str(anywhere.tmp) in read_proc(p, "environ")])
    assert not sleeper.alive()
    assert anywhere.run("true").returncode == 0
    assert not os.listdir(anywhere.tmp)


@pytest.mark.parametrize("prefix", ["", "setsid", "setsid ./unreadable"])
@pytest.mark.parametrize("crowd", [0, 60])
def test_a_stop_reaches_each_process_once_in_whatever_group(anyone, sleeper, prefix, crowd):
    rf = anyone
    # A program that cannot be read is hidden in /proc, even from init.
    shell = rf.dir / "unreadable"
    shutil.copy("/bin/sh", shell)
    shell.chmod(0o111)
    child = f"-c \"trap 'echo term' TERM; {sleeper} & wait; sleep 0.1\""
    line = f"for i in $(seq {crowd}); do sleep 1000 & done; "
    line += f"{prefix} {'' if 'unreadable' in prefix else 'sh'} {child} & wait"
    batch = interrupt_when_ready(rf, sleeper, {"shell": line, "grace": "1h"})
    assert parse_lines(finish(batch).stdout)[0]["stdout"] == "term\n"
