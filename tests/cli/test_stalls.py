"""A job's own trouble is its own, every wait ends, and a cancel gets through."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import signal
import time

import pytest
from harness import Server, as_lines, ending, finish, state, until


def test_a_job_that_can_never_fit_fails_alone(anyone_jailed, sleeper):
    rf = anyone_jailed
    grants = [str(rf.write(f"../outside/{n}")) for n in range(1100)]
    server = Server(rf, "-j4", under=["prlimit", "--nofile=1024"])
    server.submit(id="slow", argv=sleeper.argv)
    server.submit(id="large", argv=["true"], read=grants)
    # Each directory of outputs takes descriptors. The other jail refuses the key.
    server.submit(id="too large", argv=["true"], produce=[f"{grant}.d/a" for grant in grants])
    for _ in range(20):
        server.submit(argv=["true"])
    records = {r["id"]: r for r in (server.record() for _ in range(22))}
    cure = "ulimit -Hn" if rf.jail == "namespace" else "--jail namespace"
    assert cure in records.pop("too large")["error"]["message"]
    assert {ending(r) for r in records.values()} == {("exited", 0)}
    # What an earlier job left mounted is no reason to fail.
    for share in (grants[:250], grants[250:500], grants[200:650]):
        assert ending(server.run(":", read=share)) == ("exited", 0)
    server.send({"op": "cancel", "id": "slow"})
    assert finish(server.process).stderr == ""


@contextlib.contextmanager
def lease_on(path):
    """Whoever else opens the file waits, until the kernel breaks the lease after 45 seconds."""
    with open(path, "r+") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            pytest.skip(f"this file system has no leases: {error}")
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK


@pytest.mark.parametrize("use", ["program", "stdin_file", "stdout_file"])
def test_a_wait_for_a_lease_ends_by_the_timeout_or_a_cancel(anyone_anywhere, use):
    rf = anyone_anywhere
    program = shutil.copy("/bin/true", rf.write("leased", mode=0o755))
    job = {"argv": ["./leased"]} if use == "program" else {"argv": ["true"], use: "leased"}
    server = Server(rf, "-j2")
    with lease_on(program) as is_awaited:
        server.submit(**job, id="patient")
        until(is_awaited)
        server.submit(**job, timeout=0.2)
        late = server.record()
        assert (late["outcome"], late["started_at"]) == ("timed_out", None)
        assert late["wall_s"] >= 0.2
        server.submit(**job, id="last")
        server.send({"op": "cancel", "id": "patient"})
        assert server.record()["outcome"] == "cancelled"
    assert ending(server.record()) == ("exited", 0)
    assert finish(server.process).stderr == ""


def test_a_stopped_init_holds_up_no_job(anyone_anywhere):
    server = Server(anyone_anywhere, "-j1")
    server.run(":")
    os.kill(server.init(), signal.SIGSTOP)
    assert ending(server.run("exit 3")) == ("exited", 3)
    if anyone_anywhere.jail == "none":
        assert ending(server.run("kill -STOP $PPID; exit 4")) == ("exited", 4)


@pytest.mark.each_backend
@pytest.mark.parametrize("then", ["waits", "dies"])
def test_a_job_that_its_init_never_took_runs_elsewhere_once(rf, then):
    rf.write("log")
    server = Server(rf, "-j1", "--write", "log")
    server.run(":")
    init = server.init()
    # Unlike SIGSTOP, nothing but its tracer can undo this.
    seize, interrupt = 0x4206, 0x4207
    libc = ctypes.CDLL(None)
    if libc.ptrace(seize, init, 0, 0) != 0 or libc.ptrace(interrupt, init, 0, 0) != 0:
        pytest.skip("this user may not trace an init")
    os.waitpid(init, 0x40000000)
    server.submit(shell="echo once >> log; exit 3")
    if then == "dies":
        server.send({"op": "cancel", "id": "none"})
        server.event("error")
        os.kill(init, signal.SIGKILL)
    os.waitpid(init, 0x40000000)
    assert (ending(server.record()), rf.read("log")) == (("exited", 3), "once\n")


def test_a_named_pipe_needs_a_writer_and_no_data(anyone_anywhere):
    rf = anyone_anywhere
    pipe = rf.fifo("f")
    run = rf.start("run", "--stdin-file", "f", "sh", "-c", "echo hi; cat")
    with open(pipe, "w") as writer:
        assert run.stdout.readline() == b"hi\n"
        writer.write("later")
    assert finish(run).stdout == "later"


def test_two_jobs_talk_over_crossed_pipes(anyone):
    anyone.fifo("a")
    anyone.fifo("b")
    solver = {"shell": "read n; echo $((n * 2))", "stdin_file": "a", "stdout_file": "b"}
    checker = {"shell": "echo 21; read n; exit $n", "stdin_file": "b", "stdout_file": "a"}
    records = anyone.batch([solver, checker], "-j2", "--timeout", 60)
    assert [ending(r) for r in records] == [("exited", 0), ("exited", 42)]


@pytest.mark.parametrize("stream", ["stdin_file", "stdout_file"])
def test_a_pipe_without_another_end_times_out(rf, stream):
    rf.fifo("f")
    assert rf.job(argv=["true"], timeout=0.1, **{stream: "f"})["outcome"] == "timed_out"


def test_a_job_that_waits_for_a_pipe_stays_frozen(rf):
    pipe = rf.fifo("f")
    rf.write("jobs", as_lines([{"shell": "cat", "stdin_file": "f", "stdout_file": "out"}]))
    batch = rf.start("batch", "jobs")
    until((rf.dir / "out").exists)
    batch.send_signal(signal.SIGTSTP)
    until(lambda: state(batch.pid) == "T")
    time.sleep(0.1)
    pipe.write_text("text")
    time.sleep(0.3)  # A job that was going to start would do so now.
    assert rf.read("out") == ""
    batch.send_signal(signal.SIGCONT)
    assert (finish(batch).returncode, rf.read("out")) == (0, "text")


def test_a_back_end_that_works_only_in_part_is_not_used(rf):
    assert rf.run("echo", "ran", under=rf.without("ring_entry")).stdout == "ran\n"
    for call in ("epoll_wait", "epoll_ctl"):
        done = rf.run("--backend", "epoll", "true", under=rf.without(call))
        assert done.returncode == 125 and "cannot use epoll" in done.stderr
