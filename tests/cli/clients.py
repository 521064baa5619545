"""The ways in which tests talk to a running ringfence: a socket, a pipe or a terminal."""

import json
import os
import pty
import select
import shlex
import socket

from harness import WAIT_LIMIT, until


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
