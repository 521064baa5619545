"""Jobs that are fed, signalled and given terminals while they run."""

import base64
import fcntl
import hashlib
import json
import os
import random
import signal
import struct
import termios

import pytest
from clients import SocketServer, Terminal, on_streams
from harness import PYTHON, children, ending, finish, kill_child, kill_inits, status_number, until


@pytest.fixture(params=[pytest.param("streams", marks=pytest.mark.epoll), "socket"])
def talk(request, make_ringfence):
    if request.param == "streams":
        return on_streams(make_ringfence("epoll"), "-j2")
    return SocketServer(make_ringfence("io_uring"), "-j2").connect()


@pytest.mark.each_backend
@pytest.mark.one_user
def test_a_dialogue(anywhere):
    talk = on_streams(anywhere)
    talk.submit("a", "while read n; do echo $((n * 2)); done", stream=True, interactive=True)
    for number in range(1, 20):
        talk.send("input", id="a", data=f"{number}\n")
        talk.hear("a", str(number * 2))
    talk.send("input", id="a", close=True)
    assert ending(talk.record()) == ("exited", 0)


@pytest.mark.unsanitized
def test_no_byte_is_lost_when_input_outruns_the_job(talk):
    data = random.Random(1).randbytes(1 << 20)
    talk.submit("a", "sleep 0.3; md5sum", interactive=True)
    for _ in range(40):
        talk.send("input", id="a", data_base64=base64.b64encode(data).decode())
    talk.send("input", id="a", data="é", close=True)
    assert talk.record()["stdout"][:32] == hashlib.md5(data * 40 + "é".encode()).hexdigest()


@pytest.mark.unsanitized
def test_input_that_nobody_reads_is_bounded(rf, sleeper):
    server = SocketServer(rf)
    talk = server.connect()
    talk.submit("a", str(sleeper), interactive=True)
    talk.link.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(200):
            talk.send("input", id="a", data="x" * (1 << 20))
    assert status_number(server.process.pid, "VmHWM") < 64 << 10
    sleeper.await_count(1)
    talk.close()
    sleeper.await_count(0)


def test_input_waits_for_its_job_and_a_cancel_gets_by_it(talk):
    for id in "abc":
        talk.submit(id, "cat" if id == "c" else "sleep 1000", interactive=True)
        talk.send("input", id=id, data=id * 200_000, close=True)
    talk.send("signal", id="c", signal="INT")
    assert talk.expect("error")["error"] == "not_started"
    talk.send("cancel", id="a")
    assert talk.record("c")["stdout"] == "c" * 200_000


def test_a_request_that_does_not_fit_its_job_is_refused(talk):
    talk.submit("plain", "sleep 1000")
    talk.submit("fed", "sleep 1000", interactive=True)
    talk.send("input", id="fed", close=True)
    for op, keys, code, cure in [
        ("input", {"id": "plain", "data": "x"}, "bad_request", "'interactive'"),
        ("input", {"id": "fed", "data": "x"}, "bad_request", "closed"),
        ("input", {"id": "fed", "data_base64": "%"}, "bad_request", "base64"),
        ("input", {"id": "none"}, "unknown_id", "no live job"),
        ("resize", {"id": "fed", "rows": 1, "columns": 1}, "bad_request", "'tty'"),
        ("resize", {"id": "fed", "rows": -1, "columns": 1}, "bad_request", "rows"),
        ("signal", {"id": "fed", "signal": "USR9"}, "bad_request", "USR1"),
        ("signal", {"signal": "USR1"}, "bad_request", "'id'"),
        ("submit", {"job": {"shell": ":", "stdin": "", "interactive": True}}, "bad_request", "one"),
        ("submit", {"job": {"shell": ":"}, "descriptors": [0]}, "bad_request", "many"),
    ]:
        talk.send(op, **keys)
        error = talk.expect("error")
        assert error["error"] == code and cure in error["message"], error


def test_batch_and_bench_refuse_a_job_that_they_could_not_feed(rf):
    assert "serve" in rf.job(shell="cat", interactive=True)["error"]["message"]
    assert "serve" in rf("bench", "--interactive", "cat").stderr
    assert rf.run("--interactive", "cat", input="own").stdout == "own"


@pytest.mark.one_user
def test_a_signal_reaches_the_main_process_alone(anywhere):
    talk = on_streams(anywhere)
    line = "sleep 1000 & trap 'kill -0 $! && echo got' USR1; echo ready; while :; do wait; done"
    talk.submit("a", line, stream=True)
    talk.hear("a", "ready")
    for name in ("USR1", "SIGUSR1", signal.SIGUSR1):
        talk.send("signal", id="a", signal=name)
        talk.hear("a", "got")
    talk.send("signal", id="a", signal="KILL")
    assert ending(talk.record()) == ("signaled", 9)


def test_a_signal_that_is_accepted_is_delivered(rf):
    talk = on_streams(rf)
    talk.submit("late", "sleep 1000", stdin_file=str(rf.fifo("in")))
    until(lambda: talk.stats()["running"] == 1)
    talk.send("signal", id="late", signal="KILL")
    talk.stats()
    with open(rf.dir / "in", "w"):
        assert ending(talk.record()) == ("signaled", 9)

    count = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [40, 41]); print("ready", flush=True)
print(len(list(iter(lambda: signal.sigwait([40, 41]), 41))))"""
    talk.send("submit", job={"id": "a", "argv": [PYTHON, "-c", count]}, stream=True)
    talk.hear("a", "ready")
    talk.link.sendall(b'{"op":"signal","id":"a","signal":40}\n' * 2000 + b'{"op":"stats"}\n')
    refused = 0
    while json.loads(talk.lines.readline())["event"] == "error":
        refused += 1
    talk.send("signal", id="a", signal=41)
    while (event := json.loads(talk.lines.readline()))["event"] != "result":
        if event.get("error") == "busy":
            talk.send("signal", id="a", signal=41)
    assert event["record"]["stdout"] == f"ready\n{2000 - refused}\n"


def test_a_solver_and_a_checker_talk_over_the_client_s_pipes(rf):
    talk = SocketServer(rf, "-j2").connect()
    (solver_in, checker_out), (checker_in, solver_out) = os.pipe(), os.pipe()
    # The checker answers only once it has seen the end of the solver's output.
    for id, line, fds in [
        ("solver", "read n; echo $((n + 1)); exec >&-; cat >&2", [solver_in, solver_out]),
        ("checker", "echo 41; echo verdict $(cat)", [checker_in, checker_out]),
    ]:
        talk.send("submit", fds, job={"id": id, "shell": line}, descriptors=[0, 1])
        for fd in fds:
            os.close(fd)
    solver = talk.record("solver")
    assert (solver["stdout"], solver["stderr"]) == (None, "verdict 42\n")


@pytest.mark.each_backend
def test_a_terminal_is_the_job_s_own_and_can_be_sized(anywhere):
    talk = on_streams(anywhere, "-j1")
    line = """trap 'stty size' WINCH; trap 'exit 5' INT
        stty size < /dev/tty; test -t 0 -a -t 1 && echo shown >&2; while :; do sleep 0.01; done"""
    talk.submit("gate", "cat", interactive=True)
    talk.submit("a", line, stream=True, tty=True)
    talk.send("resize", id="a", rows=30, columns=100)
    talk.send("input", id="gate", close=True)
    talk.hear("a", "30 100\r\nshown\r\n")
    talk.send("resize", id="a", rows=31, columns=101)
    talk.hear("a", "31 101")
    talk.send("input", id="a", data="\x03")
    record = talk.record("a")
    assert (ending(record), record["stderr"]) == (("exited", 5), "")


def test_all_that_a_terminal_shows_comes_back(anyone_anywhere):
    rf = anyone_anywhere
    jobs = [{"shell": f"stty -opost; head -c {size} /dev/zero"} for size in (1, 5000, 300_000) * 5]
    records = rf.batch(jobs, "--tty", "-j1")
    assert [len(each["stdout"]) for each in records] == [1, 5000, 300_000] * 5
    flood = rf.job(shell="yes", tty=True, output_max="10K")
    assert ending(flood) == ("limit_exceeded", "output_max")
    assert rf.job(shell="test -t 1")["exit_code"] == 1


def test_the_end_of_the_input_reaches_whatever_reads_the_terminal(rf):
    assert rf.job(shell="stty -echo; cat; cat; echo end", tty=True)["stdout"] == "end\r\n"
    assert "42" in rf.run("-t", "bash", "--norc", input="echo $((6 * 7))\n").stdout
    record = rf.job(shell="echo a; echo b >&2", tty=True, stderr_file="err")
    assert (record["stdout"], rf.read("err")) == ("a\r\n", "b\n")


def test_a_terminal_whose_reader_has_left_hangs_up(rf):
    done = finish(rf.spawn(["sh", "-c", rf.line("run", "-t", "yes") + " | head -n1"]))
    assert done.stdout == "y\r\n"


@pytest.fixture(params=["run", "client"])
def with_tty(request, anyone_jailed):
    """Makes the line that runs a command with -t."""
    rf = anyone_jailed
    rf.env["TERM"] = "dumb"
    if request.param == "run":
        return rf, lambda *words: rf.line("run", "-t", *words)
    server = SocketServer(rf)
    return rf, lambda *words: server.line("-t", *words)


def test_bash_has_job_control_and_ctrl_c_reaches_python(with_tty):
    rf, line = with_tty
    terminal = Terminal(rf, line("--env", "PS1=in> ", "bash", "--norc") + '; echo "status $?."')
    terminal.expect(b"in> ")
    assert b"no job control" not in terminal.heard
    python = f"{PYTHON} -c 'import time; print(6 * 7)\nwhile 1: time.sleep(0.01)'\n".encode()
    terminal.type(python, b"42\r")
    terminal.type(b"\x1a", b"Stopped")
    fcntl.ioctl(terminal.near, termios.TIOCSWINSZ, struct.pack("4H", 30, 123, 0, 0))
    terminal.type(b"until stty size | grep 12[3]; do :; done\n", b"30 123")
    terminal.type(b"kill -INT %1; fg\n", b"KeyboardInterrupt")
    terminal.type(python, b"42\r")
    terminal.type(b"\x03", b"KeyboardInterrupt")
    terminal.type(b"exit 3\n", b"status 3.")
    os.close(terminal.near)


@pytest.mark.parametrize("end", ["exit", "timeout", "term", "kill", "init"])
def test_the_terminal_is_restored_however_the_job_ends(with_tty, end):
    rf, line = with_tty
    options = ["--timeout", "500ms"] * (end == "timeout")
    command = line(*options, "sh", "-c", "stty raw -echo; echo ready; head -c1")
    # A shell with job control would restore it itself.
    terminal = Terminal(rf, f"set +m; echo first; read; {command}; echo over; sleep 1000")
    terminal.expect(b"first")
    before = termios.tcgetattr(terminal.near)
    terminal.type(b"\n", b"over" if end == "timeout" else b"ready")
    if end != "timeout":
        assert termios.tcgetattr(terminal.near) != before
        (caller,) = children(terminal.shell.pid)
    if end == "exit":
        os.write(terminal.near, b"x")
    elif end == "init":
        kill_inits(caller if children(caller) else rf.started[0].pid)
    elif end != "timeout":
        kill_child(terminal.shell.pid, caller, signal.SIGKILL if end == "kill" else signal.SIGTERM)
    terminal.expect(b"over")
    until(lambda: termios.tcgetattr(terminal.near) == before)
    os.close(terminal.near)


def test_two_jobs_that_overlap_on_one_terminal_restore_it(rf):
    def job(name):
        line = f"echo {name}; cat {rf.fifo(name)}"
        return rf.line("run", "-t", "sh", "-c", line) + " < /dev/tty"

    steps = f"{job('one')} & cat {rf.fifo('gate')}; {job('two')}; wait"
    terminal = Terminal(rf, f"set +m; echo first; read; {steps}; echo over; sleep 1000")
    terminal.expect(b"first")
    before = termios.tcgetattr(terminal.near)
    terminal.type(b"\n", b"one")
    rf.write("gate"), terminal.expect(b"two")
    rf.write("one")
    until(lambda: len(children(terminal.shell.pid)) == 1)
    rf.write("two"), terminal.expect(b"over")
    assert termios.tcgetattr(terminal.near) == before
    os.close(terminal.near)
