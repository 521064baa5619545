"""Matches a server's events to the jobs that were sent to it."""

from __future__ import annotations

import base64
import itertools
import os
import re
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from socket import socket as Socket
from typing import Any, NamedTuple, Protocol, TypeVar, Union

from .journal import Journal
from .link import Link, connect, encode, start_server
from .records import Error, Output, Record, RequestError, ServerError, exact_bytes
from .written_paths import WrittenPaths

T = TypeVar("T")
PathName = Union[str, "os.PathLike[str]"]
JobLike = Union[Mapping[str, Any], Sequence[str], str]
PIECE = 1 << 18
OUTPUT_KEYS = ("produce", "produce_optional", "produce_always")
LIST_KEYS = {
    *"read write mkdir hide mount layer overlay collect".split(),
    *"needs allow deny allow_private".split(),
    *OUTPUT_KEYS,
}
OBJECT_KEYS = {"env", "label", "files"}
# The server's options that this client must also know, since they are defaults for its jobs.
DEFAULTS_THAT_MATTER = ("interactive", "tty", "stdout_file", "stderr_file", *OUTPUT_KEYS)


class HasFileno(Protocol):
    def fileno(self) -> int: ...


Descriptors = Mapping[int, Union[int, HasFileno]]


def keys_of(job: JobLike) -> Mapping[str, Any]:
    if isinstance(job, Mapping):
        return job
    return {"shell": job} if isinstance(job, str) else {"argv": list(job)}


def combined(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Merges keys as options do: `own` replaces a shared value, but adds to a list or object."""
    keys = dict(shared)
    for key, value in own.items():
        if value is None:
            continue
        if keys.get(key) is None:
            keys[key] = value
        elif key in LIST_KEYS:
            keys[key] = [*as_list(keys[key]), *as_list(value)]
        elif key in OBJECT_KEYS:
            keys[key] = {**keys[key], **value}
        else:
            keys[key] = value
    return keys


def as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def as_file(content: object) -> object:
    if isinstance(content, (bytes, bytearray)):
        return {"base64": base64.b64encode(content).decode()}
    return content


def with_encoded_files(keys: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(files := keys.get("files"), Mapping):
        return keys
    return {**keys, "files": {path: as_file(each) for path, each in files.items()}}


def settle(future: Future[T], outcome: T | Exception) -> None:
    if not future.set_running_or_notify_cancel():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)


def hello() -> bytes:
    status = Path("/proc/self/status").read_bytes()
    environment = b"".join(b"%s=%s\0" % each for each in os.environb.items())
    return encode({
        "op": "hello",
        "directory_base64": base64.b64encode(os.getcwdb()).decode(),
        "environment_base64": base64.b64encode(environment).decode(),
        "umask": int(re.findall(rb"Umask:\s*(\d+)", status)[0], 8),
    })


class Journaled(NamedTuple):
    """Where a job's record is saved, and the keys that identify it there."""

    journal: Journal
    keys: dict[str, Any]


class Entry:
    """One job, from its submission to its record."""

    def __init__(self, name: str, line: bytes, future: Future[Record]) -> None:
        self.name, self.line, self.future = name, line, future
        self.position: int | None = None  # The job's number within a `map`, from 1.
        self.journaled: Journaled | None = None
        self.descriptors: list[int] = []
        self.on_output: Callable[[Output | None], None] | None = None
        self.takes_input = self.has_terminal = self.is_stopped = self.awaits_next_server = False
        # Requests held back until the job starts, and None after that. Until then the server may
        # refuse the job as busy, and would drop them.
        self.early: list[bytes] | None = []
        self.unconfirmed = 0  # Bytes of input sent since the server's last "drained" event.

    def close_descriptors(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())


class Session:
    def __init__(
        self, socket: PathName | None, program: PathName, options: Mapping[str, Any]
    ) -> None:
        if socket is not None and options:
            raise TypeError(f"{', '.join(options)}: a running server has its own options")
        self._owner = os.getpid()
        self._program = os.fspath(program)
        self._directory = Path.cwd()
        self._environment = dict(os.environb)
        self._journals: list[Journal] = []
        # Every journal so far, each path ending in NUL. They hold answers, so no job may read one.
        self._protected: frozenset[bytes] = frozenset()
        self._state_changed = threading.Condition()
        self._live: dict[str, Entry] = {}
        self._refused: deque[Entry] = deque()
        # Requests that are about no job of ours, which the server answers in order.
        self._questions: deque[tuple[bytes, Future[Any], Callable[[dict[str, Any]], Any]]] = deque()
        self._drains: list[Future[None]] = []
        self._socket = None if socket is None else os.path.abspath(socket)
        self._hello = b"" if socket is None else hello()
        self._is_drained = False
        self._has_closed = False  # The server has said that it carried out nothing unanswered.
        self._numbers = map(str, itertools.count(1))
        self._end: str | None = None
        self._defaults = {key: options[key] for key in DEFAULTS_THAT_MATTER if key in options}
        self._server = None
        if socket is None:
            connected, self._server = start_server(self._program, options)
        else:
            connected = connect(os.fspath(socket))
        self._talk_over(connected)

    def _talk_over(self, connected: Socket) -> None:
        self._link = Link(connected, self._on_event, self._on_end)
        if self._hello:
            self._link.send(self._hello)
        self._link.start()

    @property
    def _changed(self) -> threading.Condition:
        """The lock that guards all use of the server. Raises in a forked child."""
        if os.getpid() != self._owner:
            raise Error("a supervisor cannot be used after fork; make a new one in the child")
        return self._state_changed

    def submit(
        self,
        future: Future[Record],
        keys: Mapping[str, Any],
        descriptors: Descriptors | None = None,
        on_output: Callable[[Output | None], None] | None = None,
        will_talk: bool = True,
        position: int | None = None,
        journaled: Journaled | None = None,
    ) -> Entry:
        keys = with_encoded_files(keys)
        given = descriptors or {}
        request: dict[str, Any] = {"op": "submit", "started": will_talk or bool(given)}
        if not will_talk:
            request["close"] = True
        if self._protected:
            request["protect_base64"] = base64.b64encode(b"".join(self._protected)).decode()
        if given or on_output:
            request |= {"descriptors": list(given), "stream": on_output is not None}
        with self._changed:
            self._check()
            name = keys.get("id")
            if name is None:
                name = next(each for each in self._numbers if each not in self._live)
            if str(name) in self._live:
                raise RequestError(f"the id {name!r} is in use; choose another")
            entry = Entry(str(name), encode(request | {"job": {**keys, "id": str(name)}}), future)
            entry.position, entry.journaled = position, journaled
            keys = {**self._defaults, **keys}
            entry.on_output, entry.has_terminal = on_output, bool(keys.get("tty"))
            has_stdin = 0 in given or keys.get("stdin") is not None or keys.get("stdin_file")
            is_open = keys.get("interactive") or keys.get("tty") and not has_stdin
            entry.takes_input = bool(is_open) and will_talk
            for each in given.values():
                entry.descriptors.append(os.dup(each if isinstance(each, int) else each.fileno()))
            self._live[entry.name] = entry
            if self._refused:
                self._refused.append(entry)
            else:
                self._link.send(entry.line, entry.descriptors)
        future.add_done_callback(lambda done: self.stop(entry) if done.cancelled() else None)
        return entry

    def start(self, keys: dict[str, Any]) -> Future[Record]:
        """Submits a job that will get no input, signals or resizes."""
        future: Future[Record] = Future()
        descriptors = keys.pop("descriptors", None)
        self.submit(future, keys, descriptors, will_talk=False)
        return future

    def open_journal(self, results: PathName | None, **switches: bool) -> Journal | None:
        chosen = {name: True for name, is_on in switches.items() if is_on}
        if results is None:
            if chosen:
                raise RequestError(f"{', '.join(chosen)} needs results=PATH")
            return None
        defaults = self._ask({"op": "defaults"}, lambda answer: dict(answer["job"])).result()
        options: dict[str, Any] = {"results": os.fspath(results), **chosen}
        journal = Journal(self._program, options, defaults, self._directory, self._environment)
        self._journals = [each for each in self._journals if each.is_open] + [journal]
        self._protected |= {bytes(journal.path) + b"\0"}
        return journal

    def start_each(
        self, jobs: Iterable[JobLike], shared: Mapping[str, Any], journal: Journal | None
    ) -> Iterator[Future[Record]]:
        """Yields a future for each job. A rejected job's future fails with the job's position."""
        written = WrittenPaths(self._directory)
        for position, job in enumerate(jobs, 1):
            future: Future[Record] = Future()
            try:
                keys = combined(shared, keys_of(job))
                whole = combined(self._defaults, keys)
                streams = whole.get("stdout_file"), whole.get("stderr_file")
                outputs = [path for key in OUTPUT_KEYS for path in as_list(whole.get(key))]
                written.claim(outputs, streams)
                descriptors = keys.pop("descriptors", None)
                if journal and descriptors:
                    raise RequestError("no later run could tell its descriptors; use stdin_file")
                found = journal.look_up(with_encoded_files(keys)) if journal else {}
                if isinstance(found, Record):
                    future.set_result(found)
                else:
                    journaled = Journaled(journal, found) if journal else None
                    self.submit(future, keys, descriptors, None, False, position, journaled)
            except (RequestError, TypeError) as error:
                future.set_exception(RequestError(f"job {position}: {error}"))
            yield future

    def _ask(self, request: dict[str, Any], read: Callable[[dict[str, Any]], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._check()
            self._questions.append((encode(request), future, read))
            self._link.send(self._questions[-1][0])
        return future

    def stats(self) -> Future[dict[str, Any]]:
        return self._ask({"op": "stats"}, dict)

    def jobs(self) -> Future[list[dict[str, Any]]]:
        return self._ask({"op": "ps"}, lambda answer: list(answer["jobs"]))

    def cancel(self, numbers: Sequence[int], label: Mapping[str, str] | None) -> Future[list[int]]:
        if bool(numbers) == bool(label) or not all(isinstance(each, int) for each in numbers):
            raise RequestError("give either label=, or the whole numbers that jobs() lists")
        chosen: dict[str, Any] = {"numbers": numbers} if numbers else {"labels": label}
        return self._ask({"op": "cancel", **chosen}, lambda answer: list(answer["numbers"]))

    def drain(self) -> None:
        self.check_may_wait()
        future: Future[None] = Future()
        with self._changed:
            # These were submitted before the drain, but found the server's queue full.
            self._changed.wait_for(lambda: not self._refused)
            self._ask({"op": "drain"}, lambda answer: None)
            self._drains.append(future)
        future.result()

    def write(self, entry: Entry, data: bytes | str) -> None:
        """Blocks while much input is unread, so the server never stops reading our requests."""
        self.check_may_wait()
        if not entry.takes_input:
            raise RequestError("the job's stdin is closed, or it lacks interactive=True")
        rest = memoryview(data.encode() if isinstance(data, str) else data)
        for at in range(0, len(rest), PIECE):
            with self._changed:
                self._changed.wait_for(
                    lambda: entry.unconfirmed < 4 * PIECE or self._live.get(entry.name) is not entry
                )
                piece = rest[at:at + PIECE]
                entry.unconfirmed += len(piece)
                text = base64.b64encode(piece).decode()
                self._tell(entry, "input", data_base64=text, notify=entry.unconfirmed >= 4 * PIECE)

    def close_stdin(self, entry: Entry) -> None:
        if entry.takes_input:
            entry.takes_input = False
            self._tell(entry, "input", close=True)

    def signal(self, entry: Entry, which: int | str) -> None:
        if isinstance(which, str):
            which = signal.Signals.__members__.get("SIG" + which.upper().removeprefix("SIG"), 0)
        if not 0 < which < signal.NSIG:
            raise RequestError("that is not a signal; give a name such as USR1, or its number")
        self._tell(entry, "signal", signal=int(which))

    def resize(self, entry: Entry, rows: int, columns: int) -> None:
        if not entry.has_terminal or not (0 < rows < 1 << 16 and 0 < columns < 1 << 16):
            raise RequestError("it takes a job with tty=True, and sizes from 1 to 65535")
        self._tell(entry, "resize", rows=int(rows), columns=int(columns))

    def stop(self, entry: Entry) -> None:
        with self._changed:
            if self._live.get(entry.name) is not entry:
                return
            entry.is_stopped = True
            if entry in self._refused:
                self._refused.remove(entry)
            elif not entry.awaits_next_server:
                self._link.send(encode({"op": "cancel", "id": entry.name}))
                return
        self._finish(entry, None)

    def check_may_wait(self) -> None:
        self._link.check_may_wait()

    def await_jobs(self) -> None:
        if os.getpid() != self._owner:
            return
        self.check_may_wait()
        with self._changed:
            for entry in list(self._live.values()) if self._end is None else []:
                self.close_stdin(entry)
            self._changed.wait_for(lambda: not self._live)

    def hang_up(self) -> None:
        if os.getpid() != self._owner:
            return  # After a fork, the parent still uses the connection.
        with self._changed:
            self._end = self._end or "the supervisor was closed"
            link = self._link
        link.close()

    def close(self) -> None:
        self.hang_up()
        if os.getpid() != self._owner:
            return
        if self._server is not None:
            self._server.wait()
        while self._journals:
            if (journal := self._journals.pop()).is_open:
                journal.close()

    def _check(self) -> None:
        if self._end is not None:
            raise ServerError(self._end)

    def _tell(self, entry: Entry, operation: str, **keys: Any) -> None:
        line = encode({"op": operation, "id": entry.name, **keys})
        with self._changed:
            self._check()
            if self._live.get(entry.name) is not entry:
                return
            if entry.early is None:
                self._link.send(line)
            else:
                entry.early.append(line)

    def _finish(self, entry: Entry, outcome: Record | Exception | None) -> None:
        """Completes the job's future. An outcome of None cancels it: the job never ran."""
        with self._changed:
            if self._live.get(entry.name) is not entry:
                return
            del self._live[entry.name]
            entry.close_descriptors()
            if self._refused and self._end is None:
                waiting = self._refused.popleft()
                self._link.send(waiting.line, waiting.descriptors)
            self._changed.notify_all()
        if entry.on_output is not None:
            entry.on_output(None)
        if outcome is None:
            entry.future.cancel()
            entry.future.set_running_or_notify_cancel()
        else:
            settle(entry.future, outcome)

    def _on_event(self, event: dict[str, Any]) -> None:
        kind = event["event"]
        entry = self._live.get(event["id"])
        if kind in ("stats", "ps", "cancelled", "draining", "defaults"):
            del event["event"], event["id"]
            _, future, read = self._questions.popleft()
            settle(future, read(event))
        elif kind == "closed":
            self._has_closed = True
            self._is_drained = event["drained"]
        elif kind == "error" and self._questions and event["id"] is None and (
            event["error"] != "refused"
        ):
            settle(self._questions.popleft()[1], RequestError(event["message"]))
        elif entry is None:
            if kind == "error" and event["error"] != "unknown_id":
                raise ServerError(event["message"])
        elif kind == "result":
            record = Record(event["record"])
            if entry.journaled:
                vars(record).update(entry.journaled.keys)
                entry.journaled.journal.append(record)
            self._finish(entry, record)
        elif kind == "started":
            self._on_start(entry)
        elif kind == "drained":
            with self._changed:
                entry.unconfirmed = 0
                self._changed.notify_all()
        elif kind == "output" and entry.on_output is not None:
            entry.on_output(Output(event["stream"], exact_bytes(event, "data")))
        elif kind == "error":
            self._on_error(entry, event["error"], event["message"])

    def _on_start(self, entry: Entry) -> None:
        with self._changed:
            entry.close_descriptors()
            for line in entry.early or []:
                self._link.send(line)
            entry.early = None

    def _on_error(self, entry: Entry, code: str, message: str) -> None:
        # These errors answer a request that arrived just as the job ended, so ignore them.
        if code in ("unknown_id", "not_started") or entry.early is None:
            return
        with self._changed:
            if code == "restarting" and not entry.is_stopped:
                entry.awaits_next_server = True
                return
            # Resubmit when another job ends, provided that the server has another job of ours.
            if code == "busy" and not entry.is_stopped and len(self._live) > len(self._refused) + 1:
                self._refused.append(entry)
                return
        message = re.sub(r"^line \d+: ", "", message)
        if entry.position is not None:
            message = f"job {entry.position}: {message}"
        error = RequestError(message) if code == "bad_request" else ServerError(message)
        self._finish(entry, None if entry.is_stopped else error)

    def _go_on_with_next_server(self, path: str) -> None:
        """Sends again all that has had no answer."""
        connected = connect(path)
        with self._changed:
            if self._end is not None:
                connected.close()
                raise ServerError(self._end)
            self._talk_over(connected)
            self._refused.clear()
            stopped = [entry for entry in self._live.values() if entry.is_stopped]
            for entry in self._live.values():
                entry.awaits_next_server = False
                if not entry.is_stopped:
                    self._link.send(entry.line, entry.descriptors)
            for line, _, _ in self._questions:
                self._link.send(line)
        for entry in stopped:
            self._finish(entry, None)

    def _on_end(self, why: str) -> None:
        has_closed, self._has_closed = self._has_closed, False
        if has_closed and self._socket is not None and not self._drains and self._end is None:
            try:
                return self._go_on_with_next_server(self._socket)
            except ServerError as error:
                why = str(error)
        with self._changed:
            self._end = why = self._end or ("the server has drained" if self._drains else why)
            entries = list(self._live.values())
        for entry in entries:
            self._finish(entry, ServerError(why))
        while self._questions:
            settle(self._questions.popleft()[1], ServerError(why))
        cut_short = ServerError("the server ended before it had drained")
        for future in self._drains:
            settle(future, None if has_closed and self._is_drained else cut_short)
