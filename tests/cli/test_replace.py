"""`serve --replace` and `ctl reload`: no client is refused, and no job is lost or run twice."""

import json
import os
import re
import shutil
import signal
import socket
import threading

import pytest
from clients import SocketServer, Talk, socket_of_systemd
from harness import ending, finish, state, until

pytestmark = [pytest.mark.threads, pytest.mark.each_backend]


def test_the_old_server_drains_and_the_new_one_has_its_socket_and_journal(rf):
    server = SocketServer(rf, "-j1", "--results", "results")
    running, queued = server.start_gated("--id=running"), server.start("--id=queued", "true")
    until(lambda: len(server.jobs()) == 2)
    old = server.replace("--cap", "open_files=77")
    assert finish(server.start("--id=new", "-c", "ulimit -n")).stdout == "77\n"
    assert [job["number"] for job in server.jobs()] == [1, 2] and old.poll() is None
    assert (server.stats()["running"], server.stats()["queued"]) == (1, 1)
    assert [finish(each).returncode for each in (running, queued, old)] == [0, 0, 0]
    assert finish(server.start("--id=last", "true")).returncode == 0
    assert server.ctl("drain").returncode == 0 and not server.path.exists()
    assert sorted(each["id"] for each in rf.records("results")) == "last new queued running".split()


def test_ctl_reaches_the_jobs_of_every_server_that_still_drains(rf):
    server = SocketServer(rf)
    clients, olds = [], []
    for _ in range(3):
        clients.append(server.start_gated("--label", f"n={len(clients)}"))
        olds.append(server.replace())
    clients.append(server.start_gated())
    listed = [(job["number"], job["client_pid"]) for job in server.jobs()]
    assert listed == [(at + 1, client.pid) for at, client in enumerate(clients)]
    assert server.ctl("cancel", "1").returncode == 0 and clients[0].wait() == 143
    assert server.ctl("cancel", "--label", "n=2").returncode == 0 and clients[2].wait() == 143
    server.process.terminate()
    assert [clients[at].wait() for at in (1, 3)] == [143, 143]
    assert [finish(each).returncode for each in olds] == [0, 0, 0]


def test_a_connection_goes_on_with_its_jobs_in_both_servers(rf):
    server = SocketServer(rf, "-j4")
    talk, idle = server.connect(), server.connect()
    talk.send("hello", directory=str(rf.mkdir("sub")), environment="A=1\0", umask=0o027)
    talk.submit("old", "cat", interactive=True)
    talk.submit("doomed", "sleep 1000")
    talk.stats()
    # Half a request, and its descriptor, are under way.
    job = {"id": "split", "shell": "pwd; echo $A; umask", "env": {"A": None}, "read_cwd": True}
    line = json.dumps({"op": "submit", "job": job, "descriptors": [1]}).encode() + b"\n"
    with open(rf.dir / "out", "w") as out:
        socket.send_fds(talk.link, [line[:20]], [out.fileno()])
    olds = [server.replace(cwd=rf.outside), server.replace(cwd=rf.outside)]
    talk.link.sendall(line[20:])
    assert talk.record("split")["seq"] == 3
    assert rf.read("out").split() == [f"{rf.dir}/sub", "1", "0027"]
    talk.submit("old", "true")
    assert talk.expect("error")["error"] == "duplicate_id"
    talk.send("cancel", id="doomed")
    talk.send("input", id="old", data="through two servers", close=True)
    assert talk.record("doomed")["outcome"] == "cancelled"
    assert talk.record("old")["stdout"] == "through two servers"
    assert [finish(each).returncode for each in olds] == [0, 0]
    talk.submit("old", "echo again")
    idle.submit("a", "pwd", read_cwd=True)
    assert (talk.record()["stdout"], idle.record()["stdout"]) == ("again\n", f"{rf.dir}\n")


@pytest.mark.parametrize("how", ["closes", "half closes"])
def test_the_end_of_a_connection_reaches_its_old_jobs(rf, how):
    server = SocketServer(rf, "--results", "results")
    talk = server.connect()
    talk.submit("a", "cat", interactive=True)
    talk.expect("started")
    old = server.replace()
    talk.stats()
    if how == "closes":
        talk.close()
    else:
        talk.link.shutdown(socket.SHUT_WR)
        assert ending(talk.record()) == ("exited", 0) and talk.lines.read() == b""
    assert finish(old).returncode == 0
    assert rf.records("results")[0]["outcome"] == ("cancelled" if how == "closes" else "exited")


def test_events_stay_whole_for_a_client_that_was_not_reading(rf):
    server = SocketServer(rf, "-j4")
    talk = server.connect()
    talk.submit("large", "seq 400000", output_keep="8M")
    talk.submit("stream", "seq 400000", stream=True)
    until(lambda: server.stats()["finished"]["exited"] == 1)
    server.replace()
    talk.submit("new", "seq 400000", stream=True)
    server.replace()
    talk.link.shutdown(socket.SHUT_WR)
    events = [json.loads(line) for line in talk.lines]
    numbers = "".join(f"{n + 1}\n" for n in range(400_000))
    for id in ("stream", "new"):
        assert "".join(each.get("data", "") for each in events if each["id"] == id) == numbers
    records = {each["id"]: each["record"] for each in events if each["event"] == "result"}
    assert len(records) == 3 and records["large"]["stdout"] == numbers


def test_a_client_stays_if_a_second_replacement_falls_within_the_id_of_a_result(rf):
    server = SocketServer(rf)
    talk = server.connect()
    id = "x" * 2_000_000  # Far more than the sockets on its way can hold.
    talk.send("submit", job={"id": id, "shell": "cat", "interactive": True}, started=False)
    talk.stats()
    olds = [server.replace()]
    talk.stats()
    assert server.ctl("cancel", 1).returncode == 0
    assert talk.lines.peek(1)
    olds.append(server.replace())
    assert talk.record(id)["outcome"] == "cancelled"
    assert [finish(each).returncode for each in olds] == [0, 0]
    talk.submit("next", "echo still here")
    assert talk.record("next")["stdout"] == "still here\n"


@pytest.mark.unsanitized
def test_a_client_stays_if_its_ids_together_are_longer_than_a_request_may_be(rf):
    server = SocketServer(rf, "-j1")
    gate, talk = server.start_gated(), server.connect()
    ids = [str(n) + "\x01" * 1_000_000 for n in range(12)]  # Each takes 6 MB as JSON.
    for id in ids:
        talk.send("submit", job={"id": id, "argv": ["true"]}, started=False)
    talk.stats()
    old = server.replace()
    talk.stats()
    assert finish(gate).returncode == 0
    assert [ending(talk.record(id)) for id in ids] == [("exited", 0)] * len(ids)
    assert finish(old).returncode == 0


@pytest.mark.unsanitized
def test_a_client_is_disconnected_if_the_old_server_dies_while_it_encodes_a_result(rf):
    server = SocketServer(rf)
    talk, operator = server.connect(), server.connect()
    talk.submit("large", "head -c 32M /dev/zero", output_keep="32M")
    until(lambda: operator.stats()["finished"]["exited"] == 1)
    old = server.replace()
    operator.stats()
    old.kill()
    assert talk.lines.read().count(b"\n") == 1  # Only the `started` event is whole.


@pytest.mark.parametrize(
    "options, keys",
    [
        (["--resource=gpu=0"], {"needs": "gpu"}),
        (["--memory-budget=300M"], {"memory": "200M"}),
        ([], {"cpus": len(os.sched_getaffinity(0))}),
    ],
)
def test_the_new_server_does_not_give_out_what_an_old_one_s_jobs_hold(rf, options, keys):
    server = SocketServer(rf, "-j4", *options)
    talk = server.connect()
    for id in ("first", "second"):
        talk.submit(id, "cat", interactive=True, **keys)
    talk.expect("started", "first")
    for _ in range(2):
        server.replace("-j4", *options)
    talk.submit("third", "true", **keys)
    talk.stats()
    for id in ("first", "second"):
        assert [job["state"] for job in server.jobs() if job["id"] == "third"] == ["queued"]
        talk.send("input", id=id, close=True)
        talk.record(id)
    assert ending(talk.record("third")) == ("exited", 0)


def test_it_does_give_out_the_items_that_are_free(rf):
    server = SocketServer(rf, "--resource=gpu=a,b")
    server.start_gated("--needs=gpu")
    server.replace("--resource=gpu=a,b")
    assert finish(server.start("--needs=gpu", "printenv", "RINGFENCE_GPU")).stdout == "b\n"


def test_a_paused_client_s_jobs_keep_no_resource_from_others_and_later_share_none(rf):
    options = ["-j4", "--resource=gpu=0"]
    server = SocketServer(rf, *options)
    holder = server.start_gated("--needs=gpu")
    paused = server.start("--needs=gpu", "cat", "turn")
    until(lambda: len(server.jobs()) == 2)
    paused.send_signal(signal.SIGTSTP)
    until(lambda: state(paused.pid) == "T")
    server.stats()
    for _ in range(2):
        server.replace(*options)
    assert finish(holder).returncode == 0
    holder = server.start_gated("--needs=gpu")
    paused.send_signal(signal.SIGCONT)
    for _ in range(10):
        assert [job["state"] for job in server.jobs()] == ["queued", "running"]
    rf.write("turn", "mine")
    assert (finish(holder).returncode, finish(paused).stdout) == (0, "mine")


@pytest.mark.parametrize("needs, status", [([], 0), (["--needs=gpu"], 143)])
def test_a_server_whose_successor_dies_goes_on_unless_its_jobs_hold_resources(rf, needs, status):
    server = SocketServer(rf, "--resource=gpu=0")
    running = server.start_gated(*needs)
    old = server.replace("--resource=gpu=0")
    server.process.kill()
    server.process = old
    server.await_log("are cancelled" if needs else "has gone")
    assert (running.wait() if needs else finish(running).returncode) == status


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_drain_is_no_success_if_a_replaced_server_is_stopped(rf, number):
    server = SocketServer(rf)
    server.start_gated()
    oldest = server.replace()
    server.replace()
    drain = rf.start("ctl", "drain")
    server.await_log("draining")
    oldest.send_signal(number)
    assert finish(drain).returncode == 1
    server.await_log("ended before it had finished its jobs")


@pytest.mark.slow
@pytest.mark.unsanitized
def test_only_a_drain_with_no_job_left_drops_a_client_that_does_not_read(rf):
    server = SocketServer(rf, "-j4")
    talk, deaf = server.connect(), server.connect()
    for each in (talk, deaf):
        each.submit("large", "seq 400000", output_keep="8M")
    until(lambda: server.stats()["finished"]["exited"] == 2)
    server.replace()
    talk.submit("long", "sleep 33")
    until(server.jobs)
    drain = rf.start("ctl", "drain")
    until(lambda: not any(job["age_s"] < 32 for job in server.jobs()))
    assert [ending(talk.record(id)) for id in ("large", "long")] == [("exited", 0)] * 2
    assert finish(drain).returncode == 0
    server.await_log("does not read its last events")


@pytest.mark.slow
@pytest.mark.unsanitized
def test_ctl_does_not_wait_for_ever_for_a_replaced_server(rf):
    server = SocketServer(rf)
    server.start_gated()
    old = server.replace()
    old.send_signal(signal.SIGSTOP)
    done = server.ctl("ps")
    old.send_signal(signal.SIGCONT)
    assert done.returncode == 125 and "does not answer" in done.stderr
    assert len(server.jobs()) == 1 and server.ctl("cancel", "1").returncode == 0


def test_the_log_names_the_caps_that_a_replacement_drops(rf):
    server = SocketServer(rf, "--cap=timeout=1h", "--cap=pids=99")
    server.replace("--cap=timeout=2h")
    assert "hold: pids=99;" in server.await_log("caps of the old server")


def test_no_client_is_refused_under_load(rf):
    server = SocketServer(rf, "--results", "results", "-j3")
    is_over, ids = threading.Event(), []

    def run_clients(name):
        while not is_over.is_set():
            ids.append(id := f"{name}{len(ids)}")
            done = finish(server.start("--id", id, "--result", f"{name}.json", "echo", id))
            if done.stdout != f"{id}\n":
                ids.append(done)

    threads = [threading.Thread(target=run_clients, args=[name]) for name in "abc"]
    for thread in threads:
        thread.start()
    try:
        olds = [server.replace("-j3") for _ in range(8)]
        assert {finish(each).returncode for each in olds} == {0}
    finally:
        is_over.set()
        for thread in threads:
            thread.join()
    assert server.ctl("drain").returncode == 0
    assert sorted(each["id"] for each in rf.records("results")) == sorted(map(str, ids))


def test_a_new_server_that_cannot_start_changes_nothing(rf):
    server = SocketServer(rf)
    for option in ("--shim=/none", "--results=none/results", "--overwrite"):
        assert rf("serve", "--socket", server.path, "--replace", option).returncode == 125
        assert finish(server.start("true")).returncode == 0
    assert not server.stats()["draining"]


def test_with_no_live_server_it_just_starts_and_of_two_at_once_the_later_stays(rf):
    rf.write("results")
    server = SocketServer(rf, "--replace", "--results", "results")
    running = server.start_gated()
    both = [rf.start("serve", "--replace") for _ in range(2)]
    assert all(b"started, in place of" in each.stderr.readline() for each in both)
    assert finish(running).returncode == finish(server.process).returncode == 0
    until(lambda: {each.poll() for each in both} == {0, None})
    assert finish(server.start("true")).returncode == 0


def test_a_client_hears_of_the_old_server_s_death(rf):
    server = SocketServer(rf, "--resource=gpu=0")
    talk = server.connect()
    talk.submit("a", "sleep 1000", needs="gpu")
    talk.expect("started")
    old = server.replace("--resource=gpu=0")
    talk.stats()
    old.kill()
    assert talk.lines.read() == b""
    assert finish(server.start("--needs=gpu", "true")).returncode == 0


def test_reload_keeps_the_options_and_the_jobs_limits(rf):
    options = ["--overwrite", "--results", "results", "--env", "A=1", "--cap", "timeout=9m"]
    server = SocketServer(rf, *options, under=["prlimit", "--nofile=300:900"])
    assert finish(server.start("true")).returncode == 0
    running = server.start_gated()
    try:
        for _ in range(2):
            assert server.ctl("reload").returncode == 0
        assert finish(server.start("-c", "echo $A; ulimit -Sn")).stdout == "1\n300\n"
        assert finish(running).returncode == server.process.wait() == 0
    finally:
        running.kill()
        assert server.ctl("drain").returncode == 0
    assert [each["limits"]["timeout"] for each in rf.records("results")] == [540] * 3
    assert len(set(re.findall(r"\[(\d+)] started", finish(server.process).stderr))) == 3


@pytest.mark.unsanitized
def test_reload_starts_the_release_that_a_symlink_now_leads_to(rf):
    for release in ("v1", "v2"):
        for name in ("ringfence", "ringfence-shim"):
            shutil.copy(rf.programs / name, rf.mkdir(release))
    (rf.dir / "current").symlink_to("v1")
    path = rf.env["RINGFENCE_SERVER"] = str(rf.outside / "socket")
    rf.spawn(["current/ringfence", "serve", "--socket", path])
    until(lambda: os.path.exists(path))
    (rf.dir / "current").unlink()
    (rf.dir / "current").symlink_to("v2")
    (rf.dir / "v1/ringfence").unlink()
    assert [rf("ctl", verb).returncode for verb in ("reload", "drain")] == [0, 0]


def test_reload_does_not_undo_a_drain(rf):
    server = SocketServer(rf)
    server.start_gated()
    server.process.send_signal(signal.SIGQUIT)
    server.await_log("draining")
    done = server.ctl("reload")
    assert done.returncode == 125 and "is draining" in done.stderr


def test_a_reload_that_fails_leaves_the_old_server(rf):
    shim = rf.outside / "shim"
    shim.symlink_to(rf.programs / "ringfence-shim")
    server = SocketServer(rf, "--shim", shim)
    server.stats()
    shim.unlink()
    done = server.ctl("reload")
    assert done.returncode == 125 and "old one goes on" in done.stderr
    assert finish(server.start("true")).returncode == 0


def test_clients_wait_out_a_restart_on_systemd_s_socket(rf):
    with socket_of_systemd(rf) as (path, start):
        first, link = start(), socket.socket(socket.AF_UNIX)
        link.connect(path)
        talk = Talk(link)
        talk.submit("a", "cat", interactive=True)
        talk.expect("started")
        assert "systemctl reload" in rf("serve", "--replace").stderr
        first.send_signal(signal.SIGQUIT)
        until(lambda: talk.stats()["draining"])
        client = rf.spawn([rf.programs / "ringfence-client", "echo", "served"])
        until(lambda: talk.stats()["connections"] == 2)
        talk.submit("b", "true")
        assert talk.expect("error")["error"] == "restarting"
        talk.send("input", id="a", close=True)
        assert ending(talk.record()) == ("exited", 0) and finish(first).returncode == 0
        start()
        assert finish(client).stdout == "served\n"
