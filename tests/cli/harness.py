"""Runs the built programs, as root or as an ordinary user, in a directory of the test's own."""

import json
import os
import random
import re
import select
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RINGFENCE_BUILD", SOURCE / "build")).resolve()
NOBODY = 65534
NO_JAIL = pytest.param("none", marks=pytest.mark.unjailed)
PYTHON = "/usr/bin/python3"
# Only ever reached by a test that is failing.
WAIT_LIMIT = 600 if os.environ.get("RINGFENCE_GUEST") else 180


class Ringfence:
    def __init__(self, programs, directory, backend="auto", as_nobody=False, uid=NOBODY):
        self.programs = programs
        self.path = str(programs / "ringfence")
        self.probe = str(programs / "probe")
        self.dir = directory / "work"
        self.outside = directory / "outside"
        self.tmp = directory / "tmp"
        self.uid = uid if as_nobody else os.geteuid()
        self.options = ["--backend", backend]
        self.jail = "namespace"
        self.as_user = []
        if as_nobody:
            self.as_user = f"setpriv --reuid {uid} --regid {uid} --clear-groups".split()
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(directory), "TMPDIR": str(self.tmp)}
        self.env.update({k: v for k, v in os.environ.items() if k.endswith("SAN_OPTIONS")})
        self.started = []
        for each in (directory, self.dir, self.outside, self.tmp):
            each.mkdir(exist_ok=True)
            self.own(each)

    def use_jail(self, jail):
        self.jail = jail
        self.options += ["--jail", jail]
        return self

    def own(self, path):
        group = self.uid if self.uid != os.geteuid() else -1
        os.chown(path, self.uid, group, follow_symlinks=False)
        return path

    def write(self, name, content="", mode=0o644):
        path = self.dir / name
        self.mkdir(path.parent)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return self.own(path)

    def mkdir(self, name):
        path = self.dir / name
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir()
            self.own(path)
        return path

    def fifo(self, name):
        os.mkfifo(self.dir / name)
        return self.own(self.dir / name)

    def read(self, name):
        return (self.dir / name).read_text()

    def records(self, name):
        return parse_lines((self.dir / name).read_bytes())

    def without(self, features):
        return [str(self.programs / "restrict"), features]

    def argv(self, command, *words):
        options = self.options if command in ("run", "batch", "serve", "bench", "slurm") else []
        return [self.path, command, *options, *map(str, words)]

    def line(self, command, *words):
        return shlex.join(self.argv(command, *words))

    def spawn(self, argv, env=None, **settings):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        settings = {"cwd": self.dir, **pipes, **settings}
        process = subprocess.Popen(
            self.as_user + list(map(str, argv)), env={**self.env, **(env or {})}, **settings
        )
        self.started.append(process)
        return process

    def start(self, command, *words, under=(), **settings):
        return self.spawn([*under, *self.argv(command, *words)], **settings)

    def __call__(self, command, *words, input=b"", **settings):
        return finish(self.start(command, *words, **settings), input)

    def run(self, *words, **settings):
        return self("run", *words, **settings)

    def sh(self, line, *options, **settings):
        return self.run(*options, "--", "sh", "-c", line, **settings)

    def batch(self, jobs, *options, **settings):
        """The records of these jobs, in input order."""
        done = self("batch", "--json", *options, input=as_lines(jobs), **settings)
        assert done.returncode in (0, 1), done.stderr
        records = sorted(parse_lines(done.stdout), key=lambda record: record["seq"])
        assert [record["seq"] for record in records] == list(range(1, len(jobs) + 1))
        return records

    def job(self, *options, **job):
        return self.batch([job], *options)[0]


class Server:
    """One `serve`, which takes a job at a time, so that the test can act between two."""

    def __init__(self, rf, *options, **settings):
        self.process = rf.start("serve", "--read-cwd", *options, **settings)
        self.pid = self.process.pid

    def send(self, *requests):
        self.process.stdin.write(as_lines(requests).encode())
        self.process.stdin.flush()

    def submit(self, **job):
        self.send({"op": "submit", "job": job})

    def event(self, *kinds):
        while (event := json.loads(self.process.stdout.readline()))["event"] not in kinds:
            pass
        return event

    def record(self):
        return self.event("result")["record"]

    def run(self, shell, **job):
        self.submit(shell=shell, **job)
        return self.record()

    def init(self):
        """The one that there is."""
        (init,) = inits(self.pid)
        return init


def in_own_mounts(rf, setup=":", *more):
    """Makes each command start after mounts that no other process sees."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"]).returncode != 0:
        pytest.skip("it takes root to make the mounts")
    rf.as_user = ["unshare", "-m", *more, "sh", "-ec", f'{setup}; exec "$@"', "-", *rf.as_user]


def beside(pid, line):
    """Runs a line in the mount and UTS namespaces that `in_own_mounts` made for this process."""
    assert os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    subprocess.run(["nsenter", "-t", str(pid), "-m", "-u", "sh", "-ec", line], check=True)


def finish(process, input=b""):
    data = input.encode() if isinstance(input, str) else input
    out, err = process.communicate(data if process.stdin else None, timeout=WAIT_LIMIT)
    texts = [(each or b"").decode(errors="surrogateescape") for each in (out, err)]
    return subprocess.CompletedProcess(process.args, process.returncode, *texts)


def job_keys_in_help(rf):
    """The keys that are options too. The help has them in the sections whose titles name a job."""
    sections = finish(rf.spawn([rf.path, "run", "--help"])).stdout.split("\n\n")
    text = "\n".join(each for each in sections if re.match(r".*\b[Aa] job.*:\n", each))
    options = re.findall(r"^  (?:-., |    )--(?!no-)([a-z-]+)", text, re.MULTILINE)
    return {option.replace("-", "_") for option in options}


def as_lines(jobs):
    return "".join(json.dumps({"shell": j} if isinstance(j, str) else j) + "\n" for j in jobs)


def parse_lines(text):
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return [json.loads(line.decode()) for line in data.splitlines()]


def ending(record):
    detail = record["limit"] or record["signal"] or record["exit_code"]
    return record["outcome"], detail


def until(condition):
    """For what the kernel gives no event for."""
    deadline = time.monotonic() + WAIT_LIMIT
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def all_pids():
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def children(pid):
    return [int(child) for child in read_proc(pid, f"task/{pid}/children").split()]


def inits(supervisor):
    """The living inits of a supervisor's launchers. With `preload`, these are the keepers.

    A launcher has other children, such as its scan of /etc, which stays until it is reaped.
    """
    found = [child for launcher in children(supervisor) for child in children(launcher)]
    named = [pid for pid in found if read_proc(pid, "comm") == "ringfence-init\n"]
    return [pid for pid in named if state(pid) not in ("", "Z")]


def kill_inits(supervisor):
    """Kills the inits that there are now, and not those that replace them."""
    victims = inits(supervisor)
    assert victims, "the supervisor has no init"
    for launcher in children(supervisor):
        for init in victims:
            kill_child(launcher, init)


def state(pid):
    return read_proc(pid, "stat").rpartition(") ")[2][:1]


def status_number(pid, name):
    return int(read_proc(pid, "status").split(name + ":")[1].split()[0])


def kill_child(parent, pid, number=signal.SIGKILL):
    """Kills `pid` only if it is, at that very moment, the child of a process that we started."""
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    try:
        if pid in children(parent):
            signal.pidfd_send_signal(handle, number)
            if number == signal.SIGKILL:
                select.select([handle], [], [], WAIT_LIMIT)
    except ProcessLookupError:
        pass
    finally:
        os.close(handle)


class Sleeper:
    """A command that never ends by itself, and that can be told from every other process."""

    def __init__(self):
        self.seconds = f"1000.{random.SystemRandom().getrandbits(48)}"
        self.argv = ["sleep", self.seconds]

    def __str__(self):
        return " ".join(self.argv)

    def alive(self):
        wanted = "\0".join(self.argv) + "\0"
        return [pid for pid in all_pids() if read_proc(pid, "cmdline") == wanted]

    def await_count(self, count):
        until(lambda: len(self.alive()) == count)


def with_own_network(rf):
    """Makes each command start in a network namespace that has only a loopback."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-n", "true"]).returncode != 0:
        pytest.skip("it takes root to make the network")
    line = 'ip link set lo up; exec "$@"'
    rf.as_user = ["unshare", "-n", "sh", "-ec", line, "-", *rf.as_user]


def need_programs(*names):
    """Their paths on the tests' own PATH."""
    paths = [shutil.which(name) for name in names]
    if None in paths:
        lack = f"this host has no {names[paths.index(None)]}"
        assert "programs" not in os.environ.get("RINGFENCE_REQUIRE", "").split(), lack
        pytest.skip(lack)
    return paths
