"""Whatever fails or dies: one record for each job, no hang and no leak."""

import errno
import itertools
import json
import os
import random
import subprocess
import threading

import pytest
from harness import (
    BUILD,
    as_lines,
    children,
    ending,
    finish,
    kill_child,
    kill_inits,
    parse_lines,
    status_number,
    until,
)


def attempts(rf, jobs, code):
    """Fails each call in turn, and yields its name with how the batch then went."""
    rf.write("jobs", as_lines(jobs))
    # A small /etc, or most of the calls would be the same look at yet another file.
    rf.write("../outside/etc/private", "", 0o600)
    small_etc = [
        "unshare",
        "-Urm",
        "sh",
        "-c",
        'mount --bind ../outside/etc /etc && exec "$@"',
        "-",
    ]
    inject = BUILD / "tests/inject"
    batch = ["batch", "-j1", "--grace", 0, "--json", "jobs"]
    failed = 0
    # Counted by name: among all calls, a call's place shifts with how the processes interleave.
    for call in subprocess.check_output([inject], text=True).split():
        for nth in itertools.count(1):
            done = rf(*batch, under=[*small_etc, inject, call, nth, code])
            yield f"{call} {nth}: {done.stderr}", done
            if done.stderr.endswith("injected nothing\n"):
                break
            failed += 1
    assert failed > 100


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "backend, jail, code",
    [
        ("io_uring", "namespace", errno.EIO),
        ("epoll", "namespace", errno.ENOMEM),
        ("epoll", "landlock", errno.EIO),
    ],
)
def test_each_call_of_the_start_path_fails_in_turn(make_ringfence, sleeper, backend, jail, code):
    rf = make_ringfence(backend)
    rf.need(jail)
    rf.write("../outside/secret", "secret")
    line = f"cat - ../outside/secret; touch out/made; {sleeper} & exit 7"
    jobs = [{"shell": line, "stdin": "in", "mkdir": ["out"]}, {"shell": line, "stdin": "in"}]
    for context, done in attempts(rf.use_jail(jail), jobs, code):
        assert done.returncode in (1, 125), context
        records = parse_lines(done.stdout)
        assert [r["seq"] for r in records] == [1, 2] or (
            done.returncode == 125 and not records
        ), context
        for record in records:
            if record["outcome"] == "exited":
                assert (record["exit_code"], record["stdout"]) == (7, "in"), context
            else:
                assert record["outcome"] in ("start_failed", "lost") and record["error"], context
    assert not sleeper.alive() and not os.listdir(rf.tmp)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_whichever_call_fails_the_outputs_are_as_the_record_says(rf):
    rf.write("in/secret", "secret")
    rf.write("in/a", "a")
    line = "cat /src/* /given > out/file; mkdir out/dir; echo c | tee out/dir/f > /tmp/c"
    job = {"shell": line, "mount": "in:/src:overlay", "hide": "in/secret", "collect": "/tmp/c"}
    job |= {"files": {"/given": "g"}, "produce": ["out/file", "out/dir"]}
    outputs = ["out/file", "out/dir/f"]
    for name in outputs:
        rf.write(name, "old")
    for context, done in attempts(rf, [job], errno.EIO):
        records = parse_lines(done.stdout)
        succeeded = [ending(record) for record in records] == [("exited", 0)]
        published = any(record["produced"] for record in records)
        # A job is lost after that if what it collected cannot be read back.
        assert succeeded == published or ending(records[0]) == ("lost", 0), context
        assert [rf.read(name) for name in outputs] == (
            ["ag", "c\n"] if published else ["old"] * 2
        ), context
        assert not succeeded or records[0]["files"]["/tmp/c"]["text"] == "c\n", context
        for name in outputs:
            rf.write(name, "old")
    assert rf.run("--", "true").returncode == 0 and not os.listdir(rf.tmp)


@pytest.mark.each_backend
def test_a_killed_init_is_lost_and_takes_its_job_with_it(anywhere, sleeper):
    anywhere.write("jobs", f"echo so far; (setsid {sleeper} &); {sleeper}\nexit 3\n")
    batch = anywhere.start("batch", "-j1", "--json", "jobs")
    sleeper.await_count(2)
    kill_inits(batch.pid)
    lost = json.loads(batch.stdout.readline())
    assert not sleeper.alive()
    assert (lost["outcome"], lost["stdout"], lost["exit_code"]) == ("lost", "so far\n", None)
    assert ending(json.loads(batch.stdout.readline())) == ("exited", 3)


@pytest.mark.each_backend
def test_a_killed_launcher_is_replaced_and_its_job_runs_on(anywhere):
    gate = anywhere.fifo("gate")
    anywhere.write("jobs", "read x < gate; exit 2\nexit 3\n")
    batch = anywhere.start("batch", "-j1", "--json", "jobs")
    with open(gate, "w"):
        kill_child(batch.pid, children(batch.pid)[0])
    assert [ending(r) for r in parse_lines(finish(batch).stdout)] == [("exited", 2), ("exited", 3)]


@pytest.mark.each_backend
@pytest.mark.one_user
@pytest.mark.load
def test_launchers_and_inits_are_killed_at_random(jailed):
    jailed.write("jobs", "exit 7\n" * 1500)
    batch = jailed.start("batch", "-j8", "--launchers", 2, "--json", "jobs")
    dice = random.Random(1)
    records = []
    for line in batch.stdout:
        records.append(json.loads(line))
        launchers = children(batch.pid)
        if len(records) % 25 == 0 and launchers:
            launcher = dice.choice(launchers)
            victims = [(batch.pid, launcher)] + [(launcher, init) for init in children(launcher)]
            kill_child(*dice.choice(victims))
    assert batch.wait() == 1
    assert sorted(r["seq"] for r in records) == list(range(1, 1501))
    # Without a namespace, the kill may hit a program that fell to the launcher.
    assert {ending(r) for r in records} <= {("exited", 7), ("lost", None)}
    assert jailed.run("true").returncode == 0
    until(lambda: jailed.run("true") and not os.listdir(jailed.tmp))


@pytest.mark.load
@pytest.mark.unsanitized
@pytest.mark.each_backend
@pytest.mark.slow
def test_failures_timeouts_and_cancels_leak_nothing(rf):
    server = rf.start("serve", "-j4", "--launchers", 1)
    kinds = [{"argv": ["absent"]}, {"shell": ":", "write": ["absent"]}, {"shell": "echo; exit 1"}]
    kinds += [{"argv": ["sleep", "99"], "timeout": "1ms"}, {"argv": ["sleep", "99"]}]

    def run_round(first):
        requests = []
        for number in range(first, first + 500):
            requests.append({"op": "submit", "job": {"id": number, **kinds[number % 5]}})
            if number % 5 == 4:
                requests.append({"op": "cancel", "id": number})
        data = as_lines(requests).encode()
        writer = threading.Thread(target=lambda: (server.stdin.write(data), server.stdin.flush()))
        writer.start()
        results = (line for line in server.stdout if line.startswith(b'{"event":"result"'))
        assert len(list(itertools.islice(results, 500))) == 500
        writer.join()
        return len(os.listdir(f"/proc/{server.pid}/fd")), status_number(server.pid, "VmRSS")

    rounds = [run_round(first) for first in range(0, 20000, 500)]
    # A leak of one descriptor or 200 bytes for each job would be past these.
    assert rounds[-1][0] <= rounds[4][0] + 16 and rounds[-1][1] <= rounds[4][1] + 3000
