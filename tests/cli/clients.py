"""The ways in which tests talk to a running ringfence: a socket, a pipe or a terminal."""

import contextlib
import json
import os
import pty
import select
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from harness import WAIT_LIMIT, finish, parse_lines, read_proc, until


class Talk:
    """One client of `serve`."""

    def __init__(self, link):
        link.settimeout(WAIT_LIMIT)
        self.link, self.lines, self.passed_over = link, link.makefile("rb"), []

    def send(self, op, fds=(), **keys):
        line = json.dumps({"op": op, **keys}).encode() + b"\n"
        self.link.sendall(line[socket.send_fds(self.link, [line], fds) if fds else 0:])

    def submit(self, id, shell, stream=False, **job):
        self.send("submit", job={"id": id, "shell": shell, **job}, stream=stream)

    def expect(self, kind, id=None):
        """The first such event that no call has returned yet."""
        at = 0
        while True:
            if at == len(self.passed_over):
                line = self.lines.readline()
                assert line, self.passed_over
                self.passed_over.append(json.loads(line))
            event = self.passed_over[at]
            if event["event"] == kind and id in (None, event["id"]):
                return self.passed_over.pop(at)
            assert event["event"] != "error", event
            at += 1

    def record(self, id=None):
        return self.expect("result", id)["record"]

    def hear(self, id, text):
        heard = ""
        while text not in heard:
            heard += self.expect("output", id)["data"]

    def stats(self):
        self.send("stats")
        return self.expect("stats")

    def close(self):
        self.lines.close()
        self.link.close()


def on_streams(rf, *options):
    """`serve` on its stdin and stdout."""
    near, far = socket.socketpair()
    with far:
        rf.start("serve", *options, stdin=far, stdout=far)
    return Talk(near)


class SocketServer:
    def __init__(self, rf, *options, path=None, **settings):
        self.rf, self.path = rf, path or rf.outside / "socket"
        stale = self.path.exists() and self.path.stat().st_ino
        self.process = rf.start("serve", "--socket", self.path, *options, **settings)
        until(lambda: self.process.poll() is not None
              or self.path.exists() and self.path.stat().st_ino != stale)
        assert self.process.poll() is None, self.process.stderr.read()
        rf.env["RINGFENCE_SERVER"] = str(self.path)
        self.program = str(rf.programs / "ringfence-client")

    def connect(self):
        link = socket.socket(socket.AF_UNIX)
        link.connect(str(self.path))
        return Talk(link)

    def line(self, *words):
        return shlex.join([self.program, *map(str, words)])

    def start(self, *words, **settings):
        return self.rf.spawn([self.program, *words], **settings)

    def ctl(self, *words):
        return self.rf("ctl", *words)

    def jobs(self):
        return parse_lines(self.ctl("ps", "--json").stdout)

    def stats(self):
        return json.loads(self.ctl("stats", "--json").stdout)

    def await_log(self, text):
        """Reads the log up to the line that has this text, and returns that."""
        while text not in (line := self.process.stderr.readline().decode()):
            assert line, f"the server ended, and never said {text!r}"
        return line

    def replace(self, *options, **settings):
        """Returns the old process, once a new one has taken over."""
        old = self.process
        words = ["--socket", self.path, "--replace", *options]
        self.process = self.rf.start("serve", *words, **settings)
        self.await_log("started, in place of")
        return old

    def start_gated(self, *words):
        """Returns a client whose job has started, and runs until `finish` is called for it."""
        client = self.start(*words, "-c", "echo started; cat")
        assert client.stdout.readline() == b"started\n", finish(client)
        return client


@contextlib.contextmanager
def socket_of_systemd(rf):
    """Yields its path, and a function that starts a server on it as systemd would."""
    path = rf.env["RINGFENCE_SERVER"] = str(rf.outside / "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        line = f"LISTEN_PID=$$ LISTEN_FDS=1 exec {rf.line('serve')} 3<&0 < /dev/null"
        yield path, lambda: rf.spawn(["sh", "-c", line], {"INVOCATION_ID": "1"}, stdin=listener)


class SharedMounts:
    """A mount namespace in which all the test's later commands start."""

    def __init__(self, rf):
        if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"]).returncode != 0:
            pytest.skip("it takes root to make the mounts")
        self.pid = rf.spawn(["unshare", "-m", "cat"]).pid
        until(lambda: read_proc(self.pid, "comm") == "cat\n")
        self.enter = ["nsenter", "-t", str(self.pid), "-m"]
        rf.as_user = [*self.enter, "env", "-C", str(rf.dir), *rf.as_user]

    def mount(self, *words, **settings):
        subprocess.run([*self.enter, "mount", *map(str, words)], check=True, **settings)

    def path(self, path):
        return Path(f"/proc/{self.pid}/root{path}")


class Terminal:
    """A line in the foreground of a pseudo-terminal, beneath a shell with job control."""

    def __init__(self, rf, line):
        self.near, far = pty.openpty()
        self.heard = b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), far)
        self.shell = rf.spawn(["setsid", "-c", "bash", "-mc", line], **streams)
        os.close(far)

    def expect(self, text):
        while text not in self.heard:
            assert select.select([self.near], [], [], WAIT_LIMIT)[0], self.heard
            self.heard += os.read(self.near, 4096)

    def type(self, keys, answer):
        self.heard = b""
        os.write(self.near, keys)
        self.expect(answer)
