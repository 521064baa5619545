"""What comes back from a supervisor."""

from __future__ import annotations

import base64
from typing import Any, NamedTuple


class Error(Exception):
    """The base of this package's errors. A failed job raises none: its record says how it ended."""


class RequestError(Error, ValueError):
    """The request was not accepted."""


class ServerError(Error, ConnectionError):
    """The server cannot be reached, or is gone. How its jobs ended is unknown."""


class Output(NamedTuple):
    stream: str
    data: bytes


def exact_bytes(fields: dict[str, Any], key: str) -> bytes:
    exact = fields.get(key + "_base64")
    return base64.b64decode(exact) if exact else str(fields[key] or "").encode()


class Record:
    """How a job ended. Each key of records.md is an attribute."""

    v: int
    id: str
    seq: int
    key: str
    attempt: int
    final: bool
    argv: list[str] | None = None
    shell: str | None = None
    outcome: str
    exit_code: int | None
    signal: int | None
    limit: str | None
    error: dict[str, Any] | None
    stdout: str | None
    stdout_bytes: int | None
    stdout_truncated: bool
    stderr: str | None
    stderr_bytes: int | None
    stderr_truncated: bool
    started_at: str | None
    queued_s: float | None
    setup_s: float | None
    wall_s: float | None
    user_s: float | None
    sys_s: float | None
    max_rss_bytes: int | None
    memory_peak_bytes: int | None
    host: str
    jail: str
    enforced: list[str]
    unenforced: list[str]
    refusals: list[str]
    cwd: str | None
    produced: list[dict[str, Any]]
    discarded: list[str]
    files: dict[str, dict[str, Any] | None]
    limits: dict[str, float]
    denied: list[dict[str, Any]] | None
    labels: dict[str, str]
    network: list[dict[str, Any]]
    counters: dict[str, int] | None = None
    leftovers: int | None = None
    rescued: list[str]
    identity: str | None = None
    files_stamp: str | None = None
    preloaded: bool = False
    mismatch: dict[str, Any] | None = None
    success: list[int] | None = None
    stdout_file: str | None = None
    stdout_stamp: str | None = None
    template: str | None = None
    batch_started_at: str | None = None
    machine: dict[str, Any] | None = None

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__ = fields

    @property
    def succeeded(self) -> bool:
        # A record of an earlier release has no such key.
        return bool(vars(self).get("succeeded", self.outcome == "exited" and self.exit_code == 0))

    @property
    def stdout_data(self) -> bytes:
        """The exact bytes that were kept. In `stdout`, invalid UTF-8 is replaced by U+FFFD."""
        return exact_bytes(vars(self), "stdout")

    @property
    def stderr_data(self) -> bytes:
        return exact_bytes(vars(self), "stderr")

    def __repr__(self) -> str:
        return f"Record(id={self.id!r}, outcome={self.outcome!r}, exit_code={self.exit_code})"
