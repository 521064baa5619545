"""Nothing that one client sends, names or leaves unread holds up the others."""

import base64
import hashlib
import os
import signal
import socket
import subprocess

import pytest
from clients import SharedMounts, SocketServer
from harness import PYTHON, ending, finish, read_proc, status_number, until
from hung_mount import HungMount

pytestmark = pytest.mark.each_backend


@pytest.mark.unsanitized
def test_stalled_readers_take_little_memory_and_give_it_back(rf):
    server = SocketServer(rf, "-j2")
    watcher = server.connect()
    watcher.stats()
    before = status_number(server.process.pid, "VmRSS")
    talks = [server.connect() for _ in range(80)]
    for talk in talks:
        talk.submit("a", "exec yes", stream=True)
    until(lambda: watcher.stats()["running"] == 80)
    assert finish(server.start("echo", "served")).stdout == "served\n"
    assert status_number(server.process.pid, "VmRSS") - before < 80 << 10
    for talk in talks:
        talk.close()
    until(lambda: status_number(server.process.pid, "VmRSS") - before < 16 << 10)


def test_a_half_closed_client_that_does_not_read_costs_no_cpu_and_its_death_is_seen(rf, sleeper):
    server = SocketServer(rf)
    talk, other = server.connect(), server.connect()
    talk.submit("a", f"{sleeper} & yes", stream=True)
    talk.link.shutdown(socket.SHUT_WR)
    sleeper.await_count(1)

    def sleeps_in_a_row():
        return all(read_proc(server.process.pid, "stat").split()[2] == "S" for _ in range(200))

    until(sleeps_in_a_row)
    talk.close()
    until(lambda: other.stats()["finished"]["cancelled"] == 1)


@pytest.mark.parametrize("between", ["cat", "cat | tr a b | cat", "(tee /dev/fd/3 >&2) 3>&1"])
def test_a_pipeline_through_other_programs_ends(rf, between):
    server = SocketServer(rf, "-j2")
    gate = rf.fifo("gate")
    stages = [f"(read x < gate; {server.line('echo', 'x')})", *[server.line("cat")] * 2]
    shell = rf.spawn(["sh", "-c", f" | {between} | ".join(stages)])
    until(lambda: server.stats()["running"] == 2)
    gate.write_text("\n")
    assert finish(shell).stdout == "x\n"


def test_jobs_whose_pipes_only_lead_to_their_parent_keep_their_slots(rf):
    server = SocketServer(rf, "-j1")
    first, second = server.start_gated(), server.start("true")
    until(lambda: second.poll() is not None or any(job["age_s"] > 1 for job in server.jobs()[1:]))
    assert [job["state"] for job in server.jobs()] == ["running", "queued"]
    assert finish(first).returncode == finish(second).returncode == 0


@pytest.fixture
def hanging(rf):
    """A server, and a mount at ../outside/hung that will hang."""
    mount = HungMount(SharedMounts(rf), rf.mkdir(rf.outside / "hung"))
    # The leak check at exit stops every thread, and would wait for the one that is stuck.
    rf.env["LSAN_OPTIONS"] = "detect_leaks=0"
    server = SocketServer(rf, "-j2")
    assert finish(server.start("true")).returncode == 0
    yield server, mount
    mount.close()


def check_others_are_served(server):
    for _ in range(5):
        assert finish(server.start("--timeout=20ms", "sleep", "1000")).returncode == 124


@pytest.mark.parametrize("option", ["--stdout-file", "--produce", "--result", "--result=r cat"])
def test_a_hung_mount_holds_up_only_the_client_that_names_it(rf, hanging, option):
    server, mount = hanging
    rf.write("r")
    mount.hang()
    with open(rf.dir / "log", "w") as log:
        stuck = server.start(*option.split(), rf.outside / "hung/file", "true", stdout=log)
    until(lambda: server.stats()["connections"] == 2)
    check_others_are_served(server)
    stuck.terminate()
    assert stuck.wait() == -signal.SIGTERM and server.ctl("drain").returncode == 0


def test_so_does_a_descriptor_of_a_file_there(rf, hanging):
    server, mount = hanging
    script = """import os, sys
os.dup2(os.open("../outside/hung/file", os.O_WRONLY), 1)
os.set_inheritable(3, True)  # Or exec would close it, and hang.
os.write(2, b"\\n"); os.read(0, 1); os.execv(sys.argv[1], sys.argv[1:])"""
    stuck = rf.spawn([PYTHON, "-c", script, server.program, "sleep", "1000"])
    stuck.stderr.readline()
    mount.hang()
    os.write(stuck.stdin.fileno(), b"\n")
    until(lambda: server.stats()["running"] == 1)
    assert server.ctl("cancel", "2").returncode == 0
    check_others_are_served(server)


def test_a_client_cannot_make_the_server_read_a_pipe(rf):
    done = finish(SocketServer(rf).start("--upstream-proxy-file", rf.fifo("pipe"), "true"))
    assert done.returncode == 125 and "whole server" in done.stderr


def test_large_files_and_records_pass_whole(rf):
    talk = SocketServer(rf).connect()
    data = os.urandom(5_000_001)
    files = {"a": {"base64": base64.b64encode(data).decode()}, "b": "b" * 1_500_000}
    line = "cat a b | sha256sum >&2; cat > c; seq 1000000"
    keys = {"files": files, "stdin": "i" * 3_000_000, "collect": ["a", "none", "c"]}
    talk.submit("large", line, output_keep=5_000_001, **keys)
    talk.submit("cancelled", "sleep 1000", **keys)
    talk.send("cancel", id="cancelled")
    record = talk.record("large")
    assert ending(record) == ("exited", 0)
    assert record["stderr"].split()[0] == hashlib.sha256(data + b"b" * 1_500_000).hexdigest()
    assert base64.b64decode(record["files"]["a"]["base64"]) == data
    assert record["files"]["c"]["text"] == keys["stdin"] and record["files"]["none"] is None
    numbers = subprocess.check_output(["seq", "1000000"], text=True)
    assert record["stdout"] == numbers[:2_500_001] + numbers[-2_500_000:]
    assert talk.record("cancelled")["outcome"] == "cancelled"
