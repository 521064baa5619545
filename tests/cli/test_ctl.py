"""`ringfence ctl`, `serve --cap`, and the server's log."""

import json
import os
import re
import signal
import subprocess

import pytest
from clients import SocketServer, on_streams
from harness import ending, finish, kill_inits, need_programs, until

pytestmark = pytest.mark.threads


def test_ps_lists_every_clients_jobs(rf):
    server = SocketServer(rf, "-j1")
    client = server.start_gated("--label", "team=a", "--id", "same")
    talk = server.connect()
    talk.submit("same", "true")
    talk.stats()
    first, second = server.jobs()
    assert first["age_s"] > second.pop("age_s") > 0
    assert (first["number"], first["state"], first["client_pid"]) == (1, "running", client.pid)
    assert (first["labels"], first["argv"][-1]) == ({"team": "a"}, "echo started; cat")
    assert second == {
        **{"number": 2, "id": "same", "state": "queued", "client_pid": os.getpid()},
        **{"labels": {}, "argv": [], "shell": "true"},
    }
    head, row = server.ctl("ps", "--label", "team=a").stdout.splitlines()
    assert head.split() == "NUMBER ID STATE AGE CLIENT LABELS COMMAND".split()
    assert re.fullmatch(rf"1 +same +running +[\d.]+s +{client.pid} +team=a +/bin/sh -c .*", row)


def test_ps_and_cancel_reach_thousands_of_jobs_and_none_of_those_cancelled_starts(rf):
    server = SocketServer(rf, "-j1")
    talk = server.connect()
    for number in range(3000):
        talk.submit(str(number), "sleep 1000", label={"build": "b"})
    talk.expect("started", "0")
    talk.stats()
    assert [job["id"] for job in server.jobs()] == [str(number) for number in range(3000)]
    assert server.ctl("cancel", "--label", "build=b").stdout == "cancelled 3000 jobs\n"
    assert sum(talk.record()["started_at"] is not None for _ in range(3000)) == 1


def test_cancel_by_number_and_by_labels(rf):
    server = SocketServer(rf, "-j4")
    labels = [["a=1"], ["a=1", "b=2"], ["a=1", "b=3"], []]
    clients = [server.start_gated(*(f"--label={each}" for each in own)) for own in labels]
    done = server.ctl("cancel", "--label", "a=1", "--label", "b=2", "--json")
    assert (done.returncode, json.loads(done.stdout)["numbers"]) == (0, [2])
    done = server.ctl("cancel", "4", "99")
    assert done.returncode == 1 and "no job 99" in done.stderr
    assert server.ctl("cancel", "--label", "a=2").returncode == 1
    assert [clients[at].wait() for at in (1, 3)] == [143, 143]
    assert "cancelled by ringfence ctl" in finish(clients[1]).stderr
    assert [finish(clients[at]).returncode for at in (0, 2)] == [0, 0]


@pytest.mark.parametrize(
    "words, says",
    [
        ("", "one of ps"),
        ("stat", "did you mean 'stats'"),
        ("cancel", "either the jobs' numbers"),
        ("cancel 1 --label a=b", "either the jobs' numbers"),
        ("cancel a", "not a job's number"),
        ("cancel --label a=b --label a=c", "only one value"),
        ("drain now", "takes no 'now'"),
        ("ps --prometheus", "goes with stats"),
        ("ps", "--socket PATH"),
        ("ps --socket none", "start ringfence serve"),
    ],
)
def test_a_bad_command_line_says_what_to_do(rf, words, says):
    done = rf("ctl", *words.split())
    assert done.returncode == 125 and says in done.stderr, done.stderr


def test_a_cancel_that_names_nothing_cancels_nothing(rf):
    talk = SocketServer(rf).connect()
    talk.submit("a", "cat", interactive=True)
    for keys in [{}, {"labels": {}}, {"numbers": []}, {"numbers": [0]}, {"labels": ["a"]}]:
        talk.send("cancel", **keys)
        assert talk.expect("error")["error"] == "bad_request"
    talk.send("input", id="a", close=True)
    assert ending(talk.record()) == ("exited", 0)


def test_users_text_stays_text(rf):
    server = SocketServer(rf)
    nasty = "\x1b]0;x\x07\n9 forged \u202e\x9b\x7f"
    talk = server.connect()
    talk.submit(nasty, f"sleep 1000 #{nasty.splitlines()[0]}", label={"a": nasty})
    talk.expect("started")
    table, as_json = server.ctl("ps").stdout, server.ctl("ps", "--json").stdout
    assert all(line.isprintable() for line in (table + as_json).split("\n"))
    assert table.count("\n") == 2 and json.loads(as_json)["labels"] == {"a": nasty}
    assert server.ctl("cancel", "--label", f"a={nasty}").returncode == 0


def test_stats_count_times_and_promtool_accepts_them(rf):
    (promtool,) = need_programs("promtool")
    server = SocketServer(rf, "--resource=gpu=0,1", "--memory-budget=1G", "--results=r")
    talk = server.connect()
    for number, line in enumerate(["true", "sleep 0.03", "sleep 1000"]):
        talk.submit(str(number), line, memory="64M", timeout=0.3 if number == 2 else 999)
    records = [talk.record() for _ in range(3)]
    text = server.ctl("stats", "--prometheus").stdout
    argv = [promtool, "check", "metrics"]
    checked = subprocess.run(argv, input=text.encode(), capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")
    metrics = dict(line.split() for line in text.splitlines() if not line.startswith("#"))
    assert metrics['ringfence_jobs_finished_total{outcome="timed_out"}'] == "1"
    assert metrics['ringfence_free_items{resource="gpu"}'] == "2"
    for metric, field in [("wait", "queued_s"), ("setup", "setup_s"), ("wall", "wall_s")]:
        name, times = f"ringfence_job_{metric}_seconds", [each[field] for each in records]
        assert float(metrics[f"{name}_sum"]) == pytest.approx(sum(times), abs=1e-5)
        for bound in ("0.025", "0.25", "+Inf"):
            within = sum(time < float(bound) for time in times)
            assert metrics[f'{name}_bucket{{le="{bound}"}}'] == str(within)
    assert "2 exited, 1 timed_out" in server.ctl("stats").stdout


def test_drain_admits_no_more_and_returns_when_the_server_has_exited(rf):
    server = SocketServer(rf, "-j1", "--results", "results")
    running, talk, idle = server.start_gated(), server.connect(), server.connect()
    talk.submit("queued", "echo ran")
    talk.stats()
    drain = rf.start("ctl", "drain")
    assert "2 jobs" in server.await_log("draining")
    talk.submit("late", "true")
    assert talk.expect("error")["error"] == "closing"
    assert server.stats()["draining"] and len(server.jobs()) == 2 and drain.poll() is None
    assert finish(running).returncode == finish(drain).returncode == 0
    assert not server.path.exists() and len(rf.records("results")) == 2
    assert talk.record()["stdout"] == "ran\n" and idle.expect("closed")["drained"]
    done = finish(server.process)
    assert done.returncode == 0 and "stopped after 2 jobs" in done.stderr


def test_a_drain_that_a_signal_cuts_short_is_no_success(rf):
    server = SocketServer(rf)
    client, drain = server.start_gated(), rf.start("ctl", "drain")
    server.await_log("draining")
    server.process.terminate()
    assert (finish(drain).returncode, client.wait()) == (1, 143)


def test_ps_and_drain_on_stdin(rf):
    talk = on_streams(rf)
    talk.submit("a", "cat", interactive=True)
    talk.send("drain")
    talk.send("ps")
    assert [job["id"] for job in talk.expect("ps")["jobs"]] == ["a"]
    talk.send("input", id="a", data="b", close=True)
    assert talk.record()["stdout"] == "b" and talk.expect("closed")["drained"]
    assert talk.lines.read() == b""


def test_a_client_waits_briefly_for_the_next_server(rf):
    server = SocketServer(rf)
    running = server.start_gated()
    server.process.send_signal(signal.SIGQUIT)
    server.await_log("draining")
    waiting = server.start("echo", "served")
    assert finish(running).returncode == finish(server.process).returncode == 0
    SocketServer(rf)
    assert finish(waiting).stdout == "served\n"


def test_no_job_can_use_ctl(anyone_anywhere):
    rf = anyone_anywhere
    server = SocketServer(rf, "-j2", path=rf.dir / "socket")
    other = server.start_gated()
    lines = [f"{rf.path} ctl {verb} --socket socket" for verb in ("ps", "cancel 1", "drain")]
    lines += [f"{rf.path} serve --replace --socket socket"]
    done = rf.sh(" || ".join(lines), "--write", ".", "--read", rf.programs)
    assert (done.returncode, done.stdout) == (125, ""), done.stderr
    assert not server.stats()["draining"] and finish(other).returncode == 0


def test_a_cap_cannot_be_raised_or_left_out(rf):
    caps = ["timeout=5m", "open-files=100", "file_size=1M", "stack=1G", "tmp_size=8G"]
    server = SocketServer(rf, *(f"--cap={each}" for each in caps), "--timeout=1h")
    talk = server.connect()
    for asked, limits in [
        ({}, (300, 100, 1 << 20)),
        ({"timeout": "2h", "open_files": "unlimited", "file_size": "1G"}, (300, 100, 1 << 20)),
        ({"timeout": 60, "open_files": 50, "file_size": 0}, (60, 50, 0)),
    ]:
        talk.submit("a", "ulimit -Hn; ulimit -s", **asked)
        record = talk.record()
        assert tuple(map(record["limits"].get, ("timeout", "open_files", "file_size"))) == limits
        # A cap above the usual value does not raise it.
        usual = rf.sh("ulimit -s").stdout.strip()
        assert record["stdout"].split() == [str(limits[1]), usual if usual.isdigit() else "1048576"]
        assert record["limits"]["tmp_size"] == 1 << 30
    done = finish(server.start("--open-files", "200", "-c", "ulimit -Hn"))
    assert done.stdout == "100\n" and "open_files=100" in done.stderr


def test_a_client_that_asked_for_nothing_hears_of_no_cap(rf):
    done = finish(SocketServer(rf, "--timeout=1h", "--cap=timeout=9m").start("--result=r", "true"))
    assert (done.stderr, rf.records("r")[0]["limits"]["timeout"]) == ("", 540)


def test_a_long_grace_does_not_outlast_the_cap(rf):
    talk = SocketServer(rf, "--cap", "timeout=0.2", "--grace", "0.1").connect()
    talk.submit("a", "trap '' TERM; sleep 1000", grace="1h")
    assert talk.record()["outcome"] == "timed_out"


@pytest.mark.parametrize(
    "cap, says",
    [
        ("timeout", "KEY=VALUE"),
        ("timout=1", "did you mean 'timeout'"),
        ("net=none", "not a limit"),
        ("memory=0", "memory"),
        ("timeout=soon", "soon"),
        ("cpus=9999", "lower it"),
        ("timeout=0", "--cap"),
        ("memory=8G --memory-budget=1G", "could never start"),
    ],
)
def test_a_bad_cap_is_refused_at_the_start(rf, cap, says):
    done = rf("serve", "--cap", *cap.split())
    assert done.returncode == 125 and says in done.stderr, done.stderr


def test_the_log_has_a_line_for_the_start_each_fault_and_the_stop(rf, sleeper):
    server = SocketServer(rf)
    talk = server.connect()
    talk.submit("fine", "no-such-program")
    talk.record()
    talk.submit("a\nb", f"exec {sleeper}")
    sleeper.await_count(1)
    kill_inits(server.process.pid)
    assert talk.record()["outcome"] == "lost"
    server.process.terminate()
    lines = finish(server.process).stderr.splitlines()
    said = [re.match(r"ringfence: 20[-\d]+T[:.\d]+Z \[\d+] (\w+)", each)[1] for each in lines]
    assert said == ["started", "job", "stopping", "stopped"] and "died" in lines[1]


def test_a_log_that_cannot_be_written_stops_nothing(rf):
    reader, writer = os.pipe()
    os.close(reader)
    server = SocketServer(rf, "--results", "r", stderr=writer)
    os.close(writer)
    running = server.start_gated()
    (rf.dir / "r").unlink()
    server.process.send_signal(signal.SIGHUP)
    until((rf.dir / "r").exists)
    assert finish(running).returncode == server.ctl("drain").returncode == 0
    assert server.process.wait() == 0
