"""Jobs of known answers, among kills of inits, launchers and ringfence itself.

`tools/scripts/test-at-length soak` runs this at length.
"""

import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest
from clients import SocketServer
from harness import (
    NO_JAIL,
    PYTHON,
    Server,
    as_lines,
    children,
    ending,
    finish,
    kill_child,
    parse_lines,
    read_proc,
    until,
)
from probes import own_cgroup

SEED = os.environ.get("RINGFENCE_SEED", "1")
ROUNDS = int(os.environ.get("RINGFENCE_ROUNDS", "1"))
JOBS = int(os.environ.get("RINGFENCE_JOBS", "150"))
FAULTS = ["none", "init", "launcher", "stopped init", "template", "SIGTERM", "SIGKILL", "cancel"]
FAULTS += ["replace", "drain"]
NUMBERS = "".join(f"{n}\n" for n in range(1, 20_001))
PIPE_TO_SOCKET = """import os, shutil, socket, sys, threading
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
def send():
    while piece := os.read(0, 4096):
        link.sendall(piece)
    link.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
shutil.copyfileobj(link.makefile("rb", 0), open(1, "wb", 0))"""
WRONG = ("wrong records", "lost bytes", "survivors", "leaks")


@dataclass
class Known:
    job: dict
    ending: tuple = ("exited", 0)
    stdout: str | None = ""
    stderr: str | None = ""
    files: dict = field(default_factory=dict)


def kinds(rf, sleeper, with_cgroups):
    """Each with its weight, and a function from the job's number to the job and its answer."""

    def shell(line, *answer, **keys):
        return Known({"shell": line, **keys}, *answer)

    def argv(*words, **keys):
        return {"argv": list(words), **keys}

    def written(n, job):
        return Known(job, stdout=None, files={f"out/{n}": f"{n}\n"})

    def produced(n, **keys):
        return written(n, {"shell": f"echo {n} >> out/{n}", "produce": [f"out/{n}"], **keys})

    def forked(n):
        code = f"print({n}, file=open('out/{n}', 'a')); print({n})"
        job = argv(PYTHON, "-Sc", code, preload="stat", produce=f"out/{n}")
        return Known(job, stdout=f"{n}\n", files={f"out/{n}": f"{n}\n"})

    good = ("exited", 0)
    litter = "[ ! -e $TMPDIR/x ] && [ ! -e $HOME/x ] && : > $TMPDIR/x > $HOME/x"
    table = [
        (25, lambda n: shell(f"exit {n % 256}", ("exited", n % 256))),
        (25, lambda n: Known(argv("echo", f"é{n}"), stdout=f"é{n}\n")),
        (10, lambda n: shell(f"printf {n}; echo $V >&2", good, f"{n}", "v\n", env={"V": "v"})),
        (10, lambda n: Known(argv("cat", stdin=f"{n}\0" * (n % 99)), stdout=f"{n}\0" * (n % 99))),
        (6, lambda n: shell(f"echo {n}; kill -{n % 2 + 9} $$", ("signaled", n % 2 + 9), f"{n}\n")),
        (6, lambda n: shell(litter)),
        (4, lambda n: written(n, argv("echo", f"{n}", stdout_file=f"out/{n}"))),
        (4, lambda n: written(n, {"shell": f"echo {n} > out/{n}", "write": ["out"]})),
        (2, lambda n: Known(argv(f"missing-{n}"), ("start_failed", None))),
        (2, lambda n: shell(f"{sleeper} & echo {n}", good, f"{n}\n", grace=0.01)),
        (2, lambda n: shell(f"/bin/echo {n} &", good, f"{n}\n", grace=60)),
        (0.3, lambda n: Known(argv("cat", stdin_file="numbers"), stdout=NUMBERS)),
        (0.5, lambda n: Known(argv(*sleeper.argv, timeout=0.01), ("timed_out", 15))),
        (0.3, lambda n: Known(argv("yes", output_max=999), ("limit_exceeded", "output_max"), None)),
    ]
    filler = {"shell": "exec yes > $TMPDIR/y", "file_size": 4096}
    table += [(0.5, lambda n: Known(filler, ("limit_exceeded", "file_size")))]
    if rf.jail != "none":
        table += [(2, lambda n: shell(": 2>&- > numbers", ("exited", 2), "", None))]
    if rf.jail == "namespace":
        table += [(2, produced), (2, lambda n: produced(n, write=["out"])), (8, forked)]
    if with_cgroups:
        hog = argv(rf.probe, "touch", "64", memory="16M")
        limits = {"memory": "64M", "pids": 9}
        forks = f"{sleeper} & {sleeper} & {sleeper} & wait"
        table += [
            (1, lambda n: Known(argv("echo", f"{n}", **limits), stdout=f"{n}\n")),
            (1, lambda n: Known(argv("cat", "/proc/self/cgroup", **limits), stdout=None)),
            (0.2, lambda n: Known(hog, ("limit_exceeded", "memory"))),
            (0.5, lambda n: shell(forks, ("limit_exceeded", "pids"), "", None, pids=2)),
        ]
    return table


def harm(process, fault, dice):
    if fault.startswith("SIG"):
        return process.send_signal(getattr(signal, fault))
    for launcher in children(process.pid):
        if fault == "launcher":
            kill_child(process.pid, launcher)
        elif fault == "template":
            for keeper in children(launcher):
                for child in children(keeper):
                    if read_proc(child, "cmdline").endswith("-S\0-c\0\0"):
                        kill_child(keeper, child, dice.choice([signal.SIGKILL, signal.SIGCONT]))
        elif inits := children(launcher):
            number = signal.SIGKILL if fault == "init" else signal.SIGSTOP
            kill_child(launcher, dice.choice(inits), number)


def run_batch(rf, jobs, fault, dice, tally):
    """Resumes until all have an answer, and returns every record of the journal."""
    rf.write("jobs", as_lines(jobs))
    (rf.dir / "results").unlink(missing_ok=True)
    words = ["-j", dice.choice([2, 4, 16]), "--json", "--results", "results", "--resume", "jobs"]
    printed = []
    for disturbed in [True] * 3 * (fault != "none") + [False]:
        process = rf.start("batch", *words, stderr=subprocess.DEVNULL)
        moments = {dice.randrange(len(jobs) // 3) for _ in range(1 if "SIG" in fault else 5)}
        for count, line in enumerate(process.stdout):
            printed += parse_lines(line) if line.endswith(b"\n") else []
            if disturbed and count in moments:
                harm(process, fault, dice)
                tally["faults"] += 1
        status = finish(process).returncode
        assert status in (0, 1) or disturbed and status == -getattr(signal, fault)
    records = rf.records("results")
    if fault != "SIGKILL":
        tally["wrong records"] += sorted(map(str, printed)) != sorted(map(str, records))
    return records


def run_server(rf, jobs, dice, tally):
    """Cancels some jobs, and then submits those again."""
    server = Server(rf, "-j4", "--queue", len(jobs))
    records = []
    for share in (0.1, 0):
        requests = []
        for index, job in enumerate(jobs):
            requests.append({"op": "submit", "job": job})
            if dice.random() < share:
                requests.append({"op": "cancel", "id": dice.choice(jobs[: index + 1])["id"]})
                tally["faults"] += 1
        sender = threading.Thread(target=server.send, args=requests)
        sender.start()
        latest = [server.record() for _ in jobs]
        sender.join()
        again = {record["id"] for record in latest if record["outcome"] == "cancelled"}
        jobs = [job for job in jobs if job["id"] in again]
        records += latest
    # Each of four slots may keep a sandbox of each spec, at two descriptors each.
    tally["leaks"] += max(0, len(os.listdir(f"/proc/{server.pid}/fd")) - 64)
    assert finish(server.process).returncode == 0
    return records


def run_changing_server(rf, jobs, fault, dice, tally):
    """Three clients share the jobs, while the server is replaced, or drained and started again."""
    (rf.dir / "results").unlink(missing_ok=True)
    options = ["-j4", "--read-cwd", "--queue", len(jobs), "--results", "results", "--resume"]
    server, olds, records = SocketServer(rf, *options), [], []
    for is_last in (False, False, True):
        # The server takes only its own user's clients, so these go through a program of that user.
        clients = [rf.spawn([PYTHON, "-c", PIPE_TO_SOCKET, server.path]) for _ in range(3)]
        shares = [as_lines({"op": "submit", "job": job} for job in jobs[n::3]) for n in range(3)]
        senders = [threading.Thread(target=feed, args=each) for each in zip(clients, shares)]
        for sender in senders:
            sender.start()
        for client in clients:
            client.stdout.peek(1)
            if fault == "replace":
                olds.append(server.replace(*options))
                tally["faults"] += 1
        drains = fault == "drain" and not is_last
        drain = rf.start("ctl", "drain") if drains else None
        with ThreadPoolExecutor(3) as pool:
            said = b"".join(pool.map(lambda client: client.stdout.read(), clients))
        events = parse_lines(said)
        records += [event["record"] for event in events if event["event"] == "result"]
        answered = {record["id"] for record in records}
        jobs = [job for job in jobs if job["id"] not in answered]
        if jobs and not drains:
            tally["wrong records"] += len(jobs)
            others = [event for event in events if event["event"] not in ("started", "result")]
            print(len(jobs), "unanswered after", others[:5], [c.stderr.read() for c in clients])
        if drains:
            assert finish(drain).returncode == 0
            olds.append(server.process)
            server = SocketServer(rf, *options)
            tally["faults"] += 1
    assert server.ctl("drain").returncode == 0
    servers = [finish(each) for each in [*olds, server.process]]
    print(*re.findall(".*dropped.*\n", "".join(each.stderr for each in servers)), end="")
    assert {each.returncode for each in servers} == {0}
    tally["wrong records"] += sorted(map(str, records)) != sorted(map(str, rf.records("results")))
    return records


def feed(client, text):
    """In small pieces, so that a change of server comes between them."""
    with contextlib.suppress(BrokenPipeError), client.stdin:
        for at in range(0, len(text), 999):
            client.stdin.write(text[at:at + 999].encode())
            client.stdin.flush()
            time.sleep(0.01)


def missing_bytes(expected, found):
    return 0 if expected in (None, found) else max(1, len(expected) - len(found))


def judge(rf, answers, records, fault, tally):
    """Each job has one answer, the right one. Before it may come only what the fault explains."""
    excuse = {"init": "lost", "SIGTERM": "cancelled", "cancel": "cancelled"}.get(fault)
    answered = collections.Counter()
    for record in records:
        if record["outcome"] == excuse and not answered[record["id"]]:
            tally[excuse] += 1
            continue
        known = answers[record["id"]]
        answered[record["id"]] += 1
        lost = sum(missing_bytes(getattr(known, s), record[s]) for s in ("stdout", "stderr"))
        lost += sum(missing_bytes(text, rf.read(name)) for name, text in known.files.items())
        tally["lost bytes"] += lost
        if ending(record) != known.ending or lost:
            tally["wrong records"] += 1
            print("wrong after", fault, str(record)[:900])
    tally["wrong records"] += sum(answered[id] != 1 for id in answers)
    tally["jobs"] += len(answers)


def cgroups_left(records):
    names = {name for r in records for name in re.findall(r"ringfence-[-\w]+", r["stdout"] or "")}
    parents = {own_cgroup(controller)[0] for controller in ("memory", "pids")}
    return sum((parent / name).exists() for parent in parents for name in names)


@pytest.mark.timeout(600 + ROUNDS * JOBS // 10)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("jail", ["namespace", "landlock", NO_JAIL])
def test_every_answer_is_right_and_nothing_is_left(make_ringfence, sleeper, jail, fault):
    tally = collections.Counter(dict.fromkeys(WRONG, 0))
    for round in range(ROUNDS):
        dice = random.Random(f"{SEED} {jail} {fault} {round}")
        as_nobody = os.geteuid() == 0 and round % 2 == 1
        rf = make_ringfence(dice.choice(["auto", "epoll"]), as_nobody).use_jail(jail)
        rf.need("landlock" if jail == "landlock" else "namespace")
        shutil.rmtree(rf.dir / "out", ignore_errors=True)
        rf.mkdir("out")
        rf.write("numbers", NUMBERS)
        # What a crash leaves of cgroups is for the guest to test.
        is_gentle = fault in ("none", "cancel", "replace", "drain")
        with_cgroups = is_gentle and not any(map(rf.lack_of, ("memory", "pids")))
        weights, makers = zip(*kinds(rf, sleeper, with_cgroups))
        answers = {f"{n}": make(n) for n, make in enumerate(dice.choices(makers, weights, k=JOBS))}
        jobs = [{"id": id, **known.job} for id, known in answers.items()]
        if fault == "cancel":
            records = run_server(rf, jobs, dice, tally)
        elif fault in ("replace", "drain"):
            records = run_changing_server(rf, jobs, fault, dice, tally)
        else:
            records = run_batch(rf, jobs, fault, dice, tally)
        judge(rf, answers, records, fault, tally)
        if fault == "SIGKILL":  # Nothing is left to wait for the shim, which tidies up alone.
            until(lambda: not sleeper.alive() and not os.listdir(rf.tmp))
        tally["survivors"] += len(sleeper.alive())
        tally["leaks"] += len(os.listdir(rf.tmp)) + (with_cgroups and cgroups_left(records))
    print("tally", json.dumps(tally))
    assert [tally[name] for name in WRONG] == [0] * 4 and tally["jobs"] == ROUNDS * JOBS
