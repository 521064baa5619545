"""The interface for threads."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from .records import Output, Record, RequestError
from .session import Descriptors, Entry, JobLike, PathName, Session

# How many jobs `map` keeps submitted beyond the first whose record has not been taken.
MAP_WINDOW = 1024


def with_argv(argv: Sequence[PathName] | None, keys: dict[str, Any]) -> dict[str, Any]:
    return keys if argv is None else {"argv": argv, **keys}


class Job(Future[Record]):
    """The future of a job's record. `stop` ends the job; `cancel` also drops the record."""

    _session: Session
    _entry: Entry
    _output: SimpleQueue[Output | None] | None = None

    @property
    def id(self) -> str:
        return self._entry.name

    def write(self, data: bytes | str) -> None:
        """Writes to the job's stdin. Blocks while the job is not reading."""
        self._session.write(self._entry, data)

    def close_stdin(self) -> None:
        self._session.close_stdin(self._entry)

    def signal(self, which: int | str) -> None:
        """Sends a signal to the job's main process, as soon as that is running."""
        self._session.signal(self._entry, which)

    def resize(self, rows: int, columns: int) -> None:
        self._session.resize(self._entry, rows, columns)

    def stop(self) -> None:
        self._session.stop(self._entry)

    def read(self) -> Output | None:
        """Waits for the next piece of the job's output. Returns None once the job has ended."""
        if self._output is None:
            raise RequestError("submit the job with stream=True")
        self._session.check_may_wait()
        if (piece := self._output.get()) is None:
            self._output.put(None)
            self.result()  # Raises if the output ended because of an error.
        return piece


class Supervisor:
    """Starts `ringfence serve` with these options, or uses the server at `socket`."""

    def __init__(
        self, socket: PathName | None = None, *, program: PathName = "ringfence", **options: Any
    ) -> None:
        self._session = Session(socket, program, options)
        try:
            self.stats()
        except BaseException:
            self._session.close()
            raise

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(wait=kind is None)

    def close(self, wait: bool = True) -> None:
        """Waits for the jobs to end, or cancels them if `wait` is false, and disconnects."""
        try:
            if wait:
                self._session.await_jobs()
        finally:
            self._session.close()

    def submit(
        self,
        argv: Sequence[PathName] | None = None,
        *,
        stream: bool = False,
        descriptors: Descriptors | None = None,
        **keys: Any,
    ) -> Job:
        job = Job()
        job._session, job._output = self._session, SimpleQueue() if stream else None
        on_output = job._output.put if job._output else None
        job._entry = self._session.submit(job, with_argv(argv, keys), descriptors, on_output)
        return job

    def run(self, argv: Sequence[PathName] | None = None, **keys: Any) -> Record:
        self._session.check_may_wait()
        future = self._session.start(with_argv(argv, keys))
        try:
            return future.result()
        finally:
            future.cancel()

    def map(self, jobs: Iterable[JobLike], **shared: Any) -> Iterator[Record]:
        """Yields the records in order. A job is a mapping of keys, an argv or a shell line."""
        self._session.check_may_wait()

        def records() -> Iterator[Record]:
            try:
                while started:
                    record = started[0].result()
                    started.popleft()
                    started.extend(itertools.islice(rest, 1))
                    yield record
            finally:
                for future in started:
                    future.cancel()

        rest = self._session.start_each(jobs, shared)
        started = deque(itertools.islice(rest, MAP_WINDOW))
        return records()

    def stats(self) -> dict[str, Any]:
        self._session.check_may_wait()
        return self._session.stats().result()

    def jobs(self) -> list[dict[str, Any]]:
        """Every client's jobs that have no record yet, as `ringfence ctl ps --json` lists them."""
        self._session.check_may_wait()
        return self._session.jobs().result()

    def cancel(self, *numbers: int, label: Mapping[str, str] | None = None) -> list[int]:
        """Stops any client's jobs, by their numbers or labels. Returns the numbers it found."""
        self._session.check_may_wait()
        return self._session.cancel(numbers, label).result()

    def drain(self) -> None:
        """Makes the server accept no more jobs, and waits until it has finished all and exited."""
        self._session.drain()
