"""One connection to a server, as lines of JSON."""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
import struct
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from .records import Error, RequestError, ServerError

LONGEST_LINE = 64 << 20
# How many seconds to wait for a server that may be restarting.
RESTART_TIME = 5


def as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    cure = "use text, a number or a list"
    if isinstance(value, bytes):
        cure = "decode it, or for stdin use write() with interactive=True"
    raise TypeError(f"{value!r:.40} is a {type(value).__name__} value; {cure}")


ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=as_json
)


def encode(request: Mapping[str, Any]) -> bytes:
    try:
        line = ENCODER.encode(request).encode()
    except (TypeError, ValueError) as error:
        raise RequestError(f"it cannot be written as JSON: {error}") from error
    if len(line) > LONGEST_LINE:
        raise RequestError("the request is over the limit of 64 MiB; use stdin_file")
    return line + b"\n"


def as_option(value: object) -> object:
    return f"{value.total_seconds():f}" if isinstance(value, timedelta) else value


def as_flags(options: Mapping[str, Any]) -> Iterator[str]:
    for key, value in options.items():
        name = key.replace("_", "-")
        if isinstance(value, Mapping):
            value = [
                f"{each}={','.join(map(str, to)) if isinstance(to, (list, tuple)) else to}"
                for each, to in value.items()
            ]
        if isinstance(value, bool):
            yield from [f"--{name}"] if value else [f"--no-{name}"] * (key != "strict")
        elif value is not None:
            values = value if isinstance(value, (list, tuple)) else [value]
            yield from (f"--{name}={as_option(each)}" for each in values)


def cannot_run(program: str, error: OSError) -> ServerError:
    cure = "put it on PATH, or pass program="
    return ServerError(f"cannot run {program!r}: {error.strerror}; {cure}")


def start_server(
    program: str, options: Mapping[str, Any]
) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    near, far = socket.socketpair()
    argv = [program, "serve", f"--connection={far.fileno()}", *as_flags(options)]
    with far:
        try:
            # In a session of its own, so that Ctrl-C is for the caller to handle.
            return near, subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, pass_fds=[far.fileno()], start_new_session=True
            )
        except OSError as error:
            near.close()
            raise cannot_run(program, error) from error


def connect(path: str) -> socket.socket:
    deadline = time.monotonic() + RESTART_TIME
    while True:
        link = socket.socket(socket.AF_UNIX)
        try:
            link.connect(path)
            break
        except OSError as error:
            link.close()
            is_absent = isinstance(error, (FileNotFoundError, ConnectionRefusedError))
            if not is_absent or time.monotonic() > deadline:
                raise ServerError(
                    f"cannot reach the server at {path!r}: {error}; "
                    "start ringfence serve --socket there"
                ) from error
        time.sleep(0.05)
    # While a server restarts, anyone who may write the directory could take its socket's name.
    _, user, _ = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if user not in (os.geteuid(), 0):
        link.close()
        raise ServerError(f"the server at {path!r} is another user's; start one of your own")
    return link


class Link:
    """A connection to the server. A background thread does all waiting, so `send` never blocks."""

    def __init__(
        self,
        connected: socket.socket,
        on_event: Callable[[dict[str, Any]], None],
        on_end: Callable[[str], None],
    ) -> None:
        self._socket = connected
        self._socket.setblocking(False)
        self._wakes, self._waker = socket.socketpair()
        self._on_event, self._on_end = on_event, on_end
        self._lock = threading.Lock()
        self._unsent: deque[tuple[memoryview, list[int]]] = deque()
        self._can_send = True
        self._thread = threading.Thread(target=self._run, name="ringfence", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def send(self, line: bytes, descriptors: Sequence[int] = ()) -> None:
        with self._lock:
            if not self._can_send:
                return
            self._unsent.append((memoryview(line), [os.dup(fd) for fd in descriptors]))
            if len(self._unsent) == 1:
                self._send_what_fits()
                if self._unsent:
                    self._waker.send(b".")

    def check_may_wait(self) -> None:
        if threading.current_thread() is self._thread:
            raise Error("a future's callback cannot wait for the supervisor; use submit there")

    def close(self) -> None:
        """Disconnects, which makes the server cancel the jobs that are still running."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _forget_first(self) -> None:
        for fd in self._unsent.popleft()[1]:
            os.close(fd)

    def _stop_sending(self) -> None:
        self._can_send = False
        while self._unsent:
            self._forget_first()

    def _send_what_fits(self) -> None:
        try:
            while self._unsent:
                rest, descriptors = self._unsent[0]
                if descriptors:
                    count = socket.send_fds(self._socket, [rest], descriptors)
                else:
                    count = self._socket.send(rest, socket.MSG_NOSIGNAL)
                self._forget_first()
                if count < len(rest):
                    self._unsent.appendleft((rest[count:], []))
        except BlockingIOError:
            pass
        except OSError:
            # The reading thread still gets the server's last messages, and then end of file.
            self._stop_sending()
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _pieces(self) -> Iterator[bytes]:
        watch = select.poll()
        watch.register(self._wakes, select.POLLIN)
        while True:
            watch.register(self._socket, select.POLLIN | (select.POLLOUT if self._unsent else 0))
            for fd, events in watch.poll():
                if fd == self._wakes.fileno():
                    self._wakes.recv(4096)
                    continue
                if events & select.POLLOUT:
                    with self._lock:
                        self._send_what_fits()
                if events != select.POLLOUT:
                    if not (piece := self._socket.recv(1 << 16)):
                        return
                    yield piece

    def _run(self) -> None:
        why = "the server has gone away (any reason that it gave is on its stderr)"
        unfinished: list[bytes] = []
        try:
            for piece in self._pieces():
                *ends, start = piece.split(b"\n")
                for end in ends:
                    self._on_event(json.loads(b"".join([*unfinished, end])))
                    unfinished.clear()
                unfinished.append(start)
        except (ServerError, ValueError) as error:
            why = str(error)
        except OSError as error:
            why += f": {error.strerror}"
        finally:
            with self._lock:
                self._stop_sending()
                for each in (self._socket, self._wakes, self._waker):
                    each.close()
            self._on_end(why)
