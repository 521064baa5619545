"""The interface for threads."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Generic, Protocol, TypeVar

from .journal import Journal
from .records import Output, Record, RequestError
from .session import Descriptors, Entry, JobLike, PathName, Session

# How many jobs `map` keeps submitted beyond the first whose record has not been taken.
MAP_WINDOW = 1024


class Cancellable(Protocol):
    def cancel(self) -> bool: ...


F = TypeVar("F", bound=Cancellable)


def with_argv(argv: Sequence[PathName] | None, keys: dict[str, Any]) -> dict[str, Any]:
    return keys if argv is None else {"argv": argv, **keys}


def check_many(jobs: Iterable[JobLike]) -> None:
    if isinstance(jobs, (str, Mapping)):
        raise TypeError("map takes many jobs; for one, use run")


class Window(Generic[F]):
    """The futures of the jobs that `map` has submitted, and whose records have not been taken."""

    def __init__(self, futures: Iterator[F], journal: Journal | None) -> None:
        self._rest, self._journal = futures, journal
        self.started: deque[F] = deque()
        self.refill()

    def refill(self) -> None:
        try:
            self.started.extend(itertools.islice(self._rest, MAP_WINDOW - len(self.started)))
        except BaseException:
            self.close()
            raise
        # Close before the last record is given out, since a caller such as zip asks for no more.
        if not self.started:
            self.close()

    def close(self) -> None:
        for future in self.started:
            future.cancel()
        if self._journal and self._journal.is_open:
            self._journal.close()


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

    def map(
        self,
        jobs: Iterable[JobLike],
        *,
        results: PathName | None = None,
        resume: bool = False,
        resume_failed: bool = False,
        overwrite: bool = False,
        **shared: Any,
    ) -> Iterator[Record]:
        """Yields the records in order. A job is a mapping of keys, an argv or a shell line.

        `results` and the three switches are the options of `ringfence batch`.
        """
        self._session.check_may_wait()
        check_many(jobs)
        journal = self._session.open_journal(
            results, resume=resume, resume_failed=resume_failed, overwrite=overwrite
        )

        def records() -> Iterator[Record]:
            try:
                while window.started:
                    record = window.started[0].result()
                    window.started.popleft()
                    window.refill()
                    yield record
            finally:
                window.close()

        window = Window(self._session.start_each(jobs, shared, journal), journal)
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
