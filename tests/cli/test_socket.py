"""`serve --socket`: many clients, of which none can harm another, and none is a job."""

import contextlib
import json
import os
import signal
import socket
import stat
import subprocess
import threading

import pytest
from clients import SocketServer, Talk
from harness import PYTHON, ending, finish, parse_lines, status_number, until

pytestmark = pytest.mark.threads


@pytest.fixture(params=["io_uring", pytest.param("epoll", marks=pytest.mark.epoll)])
def own(request, make_ringfence):
    """As the tests' own user, whom alone the server takes as a client."""
    return make_ringfence(request.param)


def test_each_client_has_its_own_ids_and_events(own):
    server = SocketServer(own, "-j4")
    talks = [server.connect() for _ in range(64)]
    for number, talk in enumerate(talks):
        talk.submit("same", f"echo {number}")
        talk.send("submit", job={"shell": "true"})
    for number, talk in enumerate(talks):
        assert (talk.record("same")["stdout"], talk.record("2")["seq"]) == (f"{number}\n", 2)
    talks[0].submit("mine", "sleep 1000")
    talks[1].send("cancel", id="mine")
    assert talks[1].expect("error")["error"] == "unknown_id"


def test_closing_cancels_and_a_half_close_drains(own, sleeper):
    server = SocketServer(own, "-j2", "--results", "results")
    leaving, staying = server.connect(), server.connect()
    for id in "abc":
        leaving.submit(id, str(sleeper))
    sleeper.await_count(2)
    staying.submit("d", "cat", interactive=True)
    staying.link.sendall(b'{"op":"input","id":"d","data":"last line"}')
    staying.link.shutdown(socket.SHUT_WR)
    leaving.close()
    assert staying.record()["stdout"] == "last line" and staying.lines.read() == b""
    sleeper.await_count(0)
    server.process.terminate()
    assert finish(server.process).returncode == -signal.SIGTERM and not server.path.exists()
    outcomes = {each["id"]: each["outcome"] for each in own.records("results")}
    assert outcomes == {**dict.fromkeys("abc", "cancelled"), "d": "exited"}


def test_clients_take_turns(own):
    server = SocketServer(own, "-j1", "--queue", "20")
    greedy, modest = server.connect(), server.connect()
    greedy.submit("gate", "cat", interactive=True)
    for number in range(21):
        greedy.submit(str(number), "true")
    assert greedy.expect("error")["error"] == "busy"
    modest.submit("one", "true")
    assert modest.stats()["queued"] == 21
    greedy.send("input", id="gate", close=True)
    assert modest.record()["started_at"] < greedy.record("1")["started_at"]


@pytest.mark.unsanitized
def test_a_client_that_never_reads_holds_no_place_and_little_memory(own):
    server = SocketServer(own, "-j2")
    deaf, other = server.connect(), server.connect()
    for number in range(10):
        deaf.submit(str(number), "exec yes", stream=True)
    until(lambda: other.stats()["running"] == 2)
    other.submit("a", "echo served")
    other.submit("b", "sleep 1000", timeout="50ms")
    assert (other.record("a")["stdout"], other.record("b")["outcome"]) == ("served\n", "timed_out")
    assert status_number(server.process.pid, "VmRSS") < 64 << 10
    deaf.send("cancel", id="0")
    until(lambda: other.stats()["finished"]["cancelled"] == 1)
    server.process.terminate()
    assert finish(server.process).returncode == -signal.SIGTERM


@pytest.mark.unsanitized
@pytest.mark.parametrize("flood", [b"nonsense\n", b'{"op":"stats"}\n', b"x"])
def test_a_flood_harms_no_other_client(rf, flood):
    server = SocketServer(rf)
    rude, other = server.connect(), server.connect()
    rude.link.settimeout(0.5)

    def pour():
        with contextlib.suppress(TimeoutError):
            for _ in range(200):
                rude.link.sendall(flood * ((1 << 20) // len(flood)))

    pouring = threading.Thread(target=pour)
    pouring.start()
    while pouring.is_alive():
        other.submit("a", "true")
        assert ending(other.record()) == ("exited", 0)
    assert status_number(server.process.pid, "VmHWM") < 190 << 10


def test_a_long_request_keeps_its_place_and_one_too_long_is_refused(rf):
    talk = SocketServer(rf).connect()
    talk.submit("long", "wc -c; sleep 1000", stream=True, stdin="x" * 3_000_000)
    talk.hear("long", "3000000")
    talk.link.sendall(b" " * (65 << 20) + b'{"op":"stats"}\n{"op":"cancel","id":"long"}\n')
    assert "64 MiB" in talk.expect("error")["message"]
    assert talk.record()["outcome"] == "cancelled"


@pytest.mark.parametrize("line", [b'{"op":"submit"', b'{"op":"stats"}', b" ", b'{"descriptors":1}'])
def test_descriptors_never_pass_to_another_request(rf, line):
    talk = SocketServer(rf).connect()
    with open(rf.dir / "a", "w") as first, open(rf.dir / "b", "w") as second:
        socket.send_fds(talk.link, [line + b"\n"], [first.fileno()])
        talk.send("submit", [second.fileno()], job={"shell": "echo b"}, descriptors=[1])
    talk.link.shutdown(socket.SHUT_WR)
    talk.lines.read()
    assert (rf.read("a"), rf.read("b")) == ("", "b\n")


def test_one_client_s_descriptors_leave_room_for_the_others(rf):
    server = SocketServer(rf, "-j1", under=["prlimit", "--nofile=256:256"])
    greedy = server.connect()
    greedy.submit("gate", "cat", interactive=True)
    with open("/dev/null") as null:
        for _ in range(260):
            greedy.send("submit", [null.fileno()], job={"shell": ":"}, descriptors=[0])
    assert "descriptors" in greedy.expect("error")["message"]
    other = server.start("echo", "served")
    watcher = server.connect()
    until(lambda: watcher.stats()["queued"] == 256 // 8 + 1)
    greedy.send("input", id="gate", close=True)
    assert finish(other).stdout == "served\n"


ESCAPE = """import socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
link.sendall(b'{"op":"submit","job":{"shell":"touch escaped","write":["."]}}\\n')
link.shutdown(socket.SHUT_WR)
print(link.makefile().read())"""


@pytest.mark.kernel
@pytest.mark.parametrize("whose", ["its own", "another supervisor's"])
def test_no_job_can_connect_whatever_its_grants(anyone_anywhere, whose):
    rf = anyone_anywhere
    server = SocketServer(rf, path=rf.dir / "socket")
    script = rf.write("escape.py", ESCAPE)
    line = f"{PYTHON} {script} socket; (setsid {PYTHON} {script} socket &) | cat"
    words = ["--write", ".", "--net", "host", "--", "sh", "-c", line]
    done = finish(server.start(*words)) if whose == "its own" else rf.run(*words)
    assert '"started"' not in done.stdout and not (rf.dir / "escaped").exists()
    assert done.stdout.count("part of a job") + done.stderr.count("Error: ") == 2, done
    assert '"started"' in finish(rf.spawn([PYTHON, script, "socket"])).stdout


def test_a_job_cannot_take_the_server_s_place(anyone_jailed):
    rf = anyone_jailed
    server = SocketServer(rf, path=rf.dir / "socket")
    pose = """import os, socket, time
os.unlink("socket"); s = socket.socket(1); s.bind("socket"); s.listen()
print(flush=True); time.sleep(1000)"""
    job = server.start("--write", ".", PYTHON, "-c", pose)
    if job.stdout.readline():
        assert rf.jail == "landlock" and "part of a job" in finish(server.start("true")).stderr
    elif rf.jail == "namespace":
        assert finish(server.start("true")).returncode == 0


def test_another_user_and_another_view_are_refused(rf):
    if os.geteuid() != 0:
        pytest.skip("it takes root to be another user, and to make mounts")
    server = SocketServer(rf)
    assert stat.S_IMODE(server.path.stat().st_mode) == 0o600
    server.path.chmod(0o666)
    for prefix, reason in [("setpriv --reuid 1000", "another user"), ("unshare -m", "view of the")]:
        done = finish(rf.spawn([*prefix.split(), server.program, "true"]))
        assert done.returncode == 125 and reason in done.stderr


def test_a_stale_socket_is_replaced_and_nothing_else(rf):
    first = SocketServer(rf)
    assert "in use" in rf("serve", "--socket", first.path).stderr
    assert first.connect().stats()["running"] == 0
    first.process.kill()
    first.process.wait()
    assert SocketServer(rf).connect().stats()["running"] == 0
    assert "not a socket" in rf("serve", "--socket", rf.write("file", "kept")).stderr
    assert "107" in rf("serve", "--socket", "x" * 108).stderr
    assert os.listdir(rf.dir) == ["file"] and rf.read("file") == "kept"


def test_it_takes_its_socket_from_systemd(rf):
    path = str(rf.outside / "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        link = socket.socket(socket.AF_UNIX)
        link.connect(path)
        line = f"LISTEN_PID=$$ LISTEN_FDS=1 exec {rf.line('serve')} 3<&0 < /dev/null"
        server = rf.spawn(["sh", "-c", line], stdin=listener)
    talk = Talk(link)
    talk.submit("a", "env | grep -c LISTEN_; ls /proc/self/fd", inherit_env=True)
    assert talk.record()["stdout"].split() == ["0", *"0123"]
    server.terminate()
    assert finish(server).returncode == -signal.SIGTERM and os.path.exists(path)


def test_hello_sets_the_directory_environment_and_umask(rf):
    talk = SocketServer(rf).connect()
    talk.send("hello", directory=str(rf.mkdir("sub")), environment="A=1\0PATH=/bin\0", umask=0o027)
    talk.submit("a", "pwd; echo $A; umask", env={"A": None}, mkdir=["made"], read_cwd=True)
    assert talk.record()["stdout"].split() == [f"{rf.dir}/sub", "1", "0027"]
    assert stat.S_IMODE((rf.dir / "sub/made").stat().st_mode) == 0o750
    talk.send("hello")
    assert "before the first job" in talk.expect("error")["message"]


def test_results_tell_equal_jobs_apart_across_restarts(rf):
    request = json.dumps({"op": "submit", "job": {"shell": "true"}}) + "\n"
    assert rf("serve", "--results", "r", input=request * 2).returncode == 0
    assert "--resume" in rf("serve", "--results", "r", input=request).stderr
    said = rf("serve", "--results", "r", "--resume", input=request).stdout
    records = rf.records("r")
    assert len({each["key"] for each in records}) == 3
    assert parse_lines(said)[-1]["record"] == records[-1]


def test_more_clients_than_descriptors_are_all_served(rf):
    server = SocketServer(rf, "-j2", under=["prlimit", "--nofile=128:128"])
    clients = [server.start("echo", n, stdin=subprocess.DEVNULL) for n in range(80)]
    assert [finish(each).stdout for each in clients] == [f"{n}\n" for n in range(80)]
