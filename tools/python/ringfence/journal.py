"""The results file of one `map`. A helper process keeps it, with the code of `ringfence batch`."""

from __future__ import annotations

import contextlib
import json
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .link import as_flags, cannot_run, encode
from .records import Error, Record, RequestError


class Journal:
    def __init__(
        self,
        program: str,
        options: Mapping[str, Any],
        defaults: Mapping[str, Any],
        directory: Path,
        environment: Mapping[bytes, bytes],
    ) -> None:
        self.path = directory / options["results"]
        self._lock = threading.Lock()
        self._error: Error | None = None
        argv = [program, "__journal", *as_flags(options)]
        try:
            # In a session of its own, so that it outlives a Ctrl-C and saves what it was sent.
            self._helper = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=directory,
                env=environment, start_new_session=True,
            )
        except OSError as error:
            raise cannot_run(program, error) from error
        try:
            self._ask(encode(defaults))
        except Error as error:
            raise RequestError(str(error)) from None

    @property
    def is_open(self) -> bool:
        return self._helper.returncode is None

    def look_up(self, job: Mapping[str, Any]) -> Record | dict[str, Any]:
        """The stored record that stands for the next job, or the keys that its new one must get."""
        answer = self._ask(b"job " + encode(job))
        if "refused" in answer:
            raise RequestError(answer["refused"])
        keys: dict[str, Any] = answer["keys"]
        return Record(answer["record"] | keys) if "record" in answer else keys

    def append(self, record: Record) -> None:
        """Any thread may call this. A failure is raised by the next `look_up`, or by `close`."""
        self._send(b"record " + json.dumps(vars(record)).encode() + b"\n")

    def close(self) -> None:
        """Waits until every record is on the disk, and raises if one is not."""
        assert self._helper.stdin and self._helper.stdout
        with self._lock:
            if self._helper.stdout.closed:
                return
            # Closing alone would not do, since a forked child may hold the pipe open.
            with contextlib.suppress(BrokenPipeError), self._helper.stdin:
                self._helper.stdin.write(b"\n")
            with self._helper.stdout:
                for line in self._helper.stdout:
                    self._note(json.loads(line))
            if self._helper.wait() != 0 and self._error is None:
                self._error = Error(f"the process that writes {str(self.path)!r} has died")
        if self._error is not None:
            raise self._error

    def _note(self, answer: dict[str, Any]) -> None:
        if "error" in answer:
            self._error = Error(as_keywords(answer["error"]))

    def _send(self, line: bytes) -> None:
        assert self._helper.stdin
        with self._lock, contextlib.suppress(BrokenPipeError):
            if not self._helper.stdin.closed:
                self._helper.stdin.write(line)
                self._helper.stdin.flush()

    def _ask(self, request: bytes) -> dict[str, Any]:
        assert self._helper.stdout
        self._send(request)
        line = b"" if self._helper.stdout.closed else self._helper.stdout.readline()
        answer: dict[str, Any] = json.loads(line or "{}")
        self._note(answer)
        if self._error is not None or not line:
            self.close()
            raise self._error or Error(f"{str(self.path)!r} was closed with its supervisor")
        return answer


def as_keywords(message: str) -> str:
    """Spells the options in a message of the helper as a Python program gives them."""
    for option in ("resume", "overwrite"):
        message = message.replace(f"--{option}", f"{option}=True")
    return message
