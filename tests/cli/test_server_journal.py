"""The results file of `serve`: rotation, a full disk, and starting on a long one."""

import json
import os
import signal
import socket

import pytest
from clients import SharedMounts, SocketServer
from harness import as_lines, finish, parse_lines, read_proc, until

pytestmark = pytest.mark.threads


def ids_in(path):
    return [each["id"] for each in parse_lines(path.read_bytes())]


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reopens_the_journal_in_every_server(rf, number):
    path = rf.write("results", mode=0o600)
    server = SocketServer(rf, "--results", path, under=["nohup"])
    assert finish(server.start("--id=before", "true")).returncode == 0
    in_old = server.start_gated("--id=old")
    server.replace(under=["nohup"])
    in_new = server.start_gated("--id=new")
    until(lambda: path.stat().st_size > 0)
    rotated = path.rename(rf.dir / "results.1")
    server.process.send_signal(number)
    server.await_log("reopened")
    assert finish(in_old).returncode == finish(in_new).returncode == 0
    assert "locked" in rf("batch", "--results", path, "--resume", input="true\n").stderr
    assert finish(server.start("--id=spy", "cat", "results")).returncode == 1
    assert server.ctl("drain").returncode == 0
    assert (ids_in(rotated), sorted(ids_in(path))) == (["before"], ["new", "old", "spy"])
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_job_that_runs_during_a_rotation_loses_sight_of_the_new_file(rf):
    server = SocketServer(rf, "--results", "results")
    line = "echo; read x; while cat results; do sleep 0.01; done; echo forged >> results"
    spy = server.start("--id=spy", "--write=.", "--timeout=20s", "-c", line)
    spy.stdout.readline()
    (rf.dir / "results").rename(rf.dir / "results.1")
    server.process.send_signal(signal.SIGHUP)
    server.await_log("reopened")
    assert finish(spy).returncode == 2
    assert server.ctl("drain").returncode == 0 and ids_in(rf.dir / "results") == ["spy"]


def test_records_that_a_client_has_not_taken_count_as_unsaved(rf):
    server = SocketServer(rf, "-j3", "--results", "results")
    talk = server.connect()
    for id in "abc":
        talk.submit(id, "cat; seq 100000", interactive=True, output_keep="1M")
    until(lambda: server.stats()["running"] == 3)
    talk.link.shutdown(socket.SHUT_WR)
    until(lambda: server.stats()["finished"]["exited"] == 3)
    assert server.stats()["journal"]["unsaved"] >= 2
    assert {talk.record()["id"] for _ in "abc"} == set("abc")
    until(lambda: server.stats()["journal"]["unsaved"] == 0)


def test_a_journal_that_was_deleted_or_emptied_goes_on(rf):
    server, path = SocketServer(rf, "--results", "results"), rf.dir / "results"
    for id, harm in [("a", path.unlink), ("b", lambda: path.write_text("")), ("c", None)]:
        assert finish(server.start("--id", id, "true")).returncode == 0
        until(lambda: path.exists() and path.read_text().endswith("\n"))
        assert ids_in(path) == [id]
        harm and harm()


def test_it_is_never_reopened_through_a_symlink(rf):
    server, victim = SocketServer(rf, "--results", "results"), rf.write("victim")
    running = server.start_gated()
    (rf.dir / "results").unlink()
    (rf.dir / "results").symlink_to(victim)
    assert finish(running).returncode == 0
    server.await_log("new jobs are refused")
    (rf.dir / "results").unlink()
    server.await_log("accepted again")
    assert (victim.read_text(), len(rf.records("results"))) == ("", 1)


def test_many_large_records_at_once_all_get_through(rf):
    server = SocketServer(rf, "-j60", "--results", "results")
    talks = [server.connect() for _ in range(60)]
    for talk in talks:
        talk.submit("a", "head -c 1M /dev/zero | tr '\\0' a; exec sleep 1000", stream=True)
    for talk in talks:
        heard = 0
        while heard < 1 << 20:
            heard += len(talk.expect("output")["data"])
    for talk in talks:
        talk.close()
    assert server.ctl("drain").returncode == 0 and len(rf.records("results")) == 60


@pytest.fixture
def small_disk(rf):
    mounts, disk = SharedMounts(rf), rf.mkdir("../disk")
    mounts.mount("-t", "tmpfs", "-o", "size=32k", "none", disk)
    mounts.path(disk / "filler").write_bytes(bytes(24 << 10))
    return disk, mounts.path(disk)


def fill_journal(server):
    """Returns the ids of the jobs that ran before one was refused."""
    ran = []
    while (done := finish(server.start("--id", f"n{len(ran)}", "true"))).returncode == 0:
        ran.append(f"n{len(ran)}")
    assert done.returncode == 125 and "No space left" in done.stderr
    return ran


def test_the_figures_show_a_replaced_server_s_full_disk(rf, small_disk):
    disk, seen = small_disk
    server = SocketServer(rf, "--results", disk / "results")
    fill_journal(server)
    server.replace("--results", "elsewhere")
    journal = server.stats()["journal"]
    assert "No space" in journal["error"] and journal["unsaved"] > 0
    (seen / "filler").unlink()
    until(lambda: server.stats()["journal"] == {"error": None, "unsaved": 0, "refused": 0})


def test_on_a_full_disk_jobs_finish_new_ones_are_refused_and_no_record_is_lost(rf, small_disk):
    disk, seen = small_disk
    server = SocketServer(rf, "-j4", "--results", disk / "results")
    in_old = server.start_gated("--id=old")
    old = server.replace("-j4")
    in_new = server.start_gated("--id=new")
    ran = fill_journal(server)
    assert finish(in_old).returncode == finish(in_new).returncode == 0
    journal = server.stats()["journal"]
    assert "No space" in journal["error"] and journal["unsaved"] > 0 and journal["refused"] == 1
    assert "ringfence_journal_writable 0" in server.ctl("stats", "--prometheus").stdout
    assert old.poll() is None
    (seen / "filler").unlink()
    server.await_log("accepted again")
    assert finish(server.start("--id=after", "true")).returncode == finish(old).returncode == 0
    assert server.ctl("drain").returncode == 0
    assert sorted(ids_in(seen / "results")) == sorted([*ran, "old", "new", "after"])


def test_a_server_that_is_stopped_on_a_full_disk_saves_the_rest_elsewhere(rf, small_disk):
    disk, seen = small_disk
    server = SocketServer(rf, "--results", disk / "results")
    ran = fill_journal(server)
    server.process.terminate()
    done = finish(server.process)
    (name,) = os.listdir(rf.tmp)
    assert done.returncode == 125 and name in done.stderr
    assert ids_in(seen / "results") + ids_in(rf.tmp / name) == ran


def one_record(rf):
    assert rf("serve", "--results", "r", input=REQUEST).returncode == 0
    return rf.read("r")


REQUEST = as_lines([{"op": "submit", "job": {"shell": "true"}}])


def test_resume_reads_only_the_ends_of_a_long_journal(rf):
    rf.write("r", one_record(rf) * 50_000)
    server = SocketServer(rf, "--results", "r", "--resume")
    server.stats()
    fields = dict(line.split(": ") for line in read_proc(server.process.pid, "io").splitlines())
    assert int(fields["rchar"]) < (rf.dir / "r").stat().st_size / 10


@pytest.mark.parametrize("end", ["torn", "no newline", "zeros"])
def test_resume_mends_the_last_line(rf, end):
    line = one_record(rf)
    texts = {"torn": line + line[:50], "no newline": line[:-1], "zeros": line + "\0" * 9}
    rf.write("r", texts[end])
    assert rf("serve", "--results", "r", "--resume", input=REQUEST).returncode == 0
    assert len(rf.records("r")) == 2


def add_a_job(rf, command):
    text = REQUEST if command == "serve" else "exit 0\n"
    return rf(command, "--results", "r", "--resume", input=text)


@pytest.mark.parametrize("command", ["serve", "batch"])
@pytest.mark.parametrize("form", ["array", "UTF-16", "jobs", "carriage returns"])
def test_resume_adds_to_nothing_but_lines_of_records(rf, form, command):
    line = one_record(rf)
    content = {
        "array": json.dumps([json.loads(line)], indent=1).encode(),
        "UTF-16": line.encode("utf-16"),
        "jobs": REQUEST.encode(),
        "carriage returns": line.replace("\n", "\r").encode() * 2,
    }[form]
    path = rf.write("r", content)
    assert add_a_job(rf, command).returncode == 125
    assert path.read_bytes() == content


@pytest.mark.parametrize("command", ["serve", "batch"])
@pytest.mark.parametrize(
    ("last", "readable"), [("{c}", 3), ("\r{c}\r", 3), (",", 2), ('{{"v":1,"id', 1), (" note", 1)]
)
def test_resume_never_cuts_off_a_whole_record(rf, command, last, readable):
    a, b, c = (as_lines([each]).strip() for each in rf.batch([": a", ": b", ": c"]))
    content = f"{a}\n{b}{last.format(c=c)}".encode()
    path = rf.write("r", content)
    assert add_a_job(rf, command).returncode == 0
    assert path.read_bytes().startswith(content)
    assert len(parse_lines(rf("merge", "r").stdout.encode())) == readable + 1
