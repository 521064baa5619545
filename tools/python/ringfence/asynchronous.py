"""The interface for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from .records import Output, Record, RequestError
from .session import Descriptors, Entry, JobLike, PathName, Session
from .synchronous import Window, check_many, with_argv


class AsyncJob(asyncio.Future[Record]):
    """The asyncio counterpart of `Job`."""

    _session: Session
    _entry: Entry
    _output: asyncio.Queue[Output | None] | None = None

    @property
    def id(self) -> str:
        return self._entry.name

    async def write(self, data: bytes | str) -> None:
        # A write can block, so in a shared thread pool it would hold up other jobs' writes.
        own_thread = ThreadPoolExecutor(1)
        try:
            await asyncio.wrap_future(own_thread.submit(self._session.write, self._entry, data))
        finally:
            own_thread.shutdown(wait=False)

    def close_stdin(self) -> None:
        self._session.close_stdin(self._entry)

    def signal(self, which: int | str) -> None:
        self._session.signal(self._entry, which)

    def resize(self, rows: int, columns: int) -> None:
        self._session.resize(self._entry, rows, columns)

    def stop(self) -> None:
        self._session.stop(self._entry)

    async def read(self) -> Output | None:
        if self._output is None:
            raise RequestError("submit the job with stream=True")
        if (piece := await self._output.get()) is None:
            self._output.put_nowait(None)
            await asyncio.shield(self)  # Raises if the output ended because of an error.
        return piece

    def _on_output(self, piece: Output | None) -> None:
        if self._output is not None:
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                self.get_loop().call_soon_threadsafe(self._output.put_nowait, piece)

    def _follow(self, source: asyncio.Future[Record]) -> None:
        if source.cancelled():
            self.cancel()
        elif error := source.exception():
            if not self.done():
                self.set_exception(error)
        elif not self.done():
            self.set_result(source.result())


class AsyncRecords:
    """Iterate over it for the records in order, or await it for a list of them."""

    def __init__(self, window: Window[asyncio.Future[Record]]) -> None:
        self._window = window

    async def __aiter__(self) -> AsyncIterator[Record]:
        try:
            while self._window.started:
                record = await self._window.started.popleft()
                self._window.refill()
                yield record
        finally:
            self._window.close()

    async def _all(self) -> list[Record]:
        return [record async for record in self]

    def __await__(self) -> Generator[Any, None, list[Record]]:
        return self._all().__await__()


class AsyncSupervisor:
    """The asyncio counterpart of `Supervisor`."""

    def __init__(
        self, socket: PathName | None = None, *, program: PathName = "ringfence", **options: Any
    ) -> None:
        self._session = Session(socket, program, options)

    async def __aenter__(self) -> AsyncSupervisor:
        try:
            await self.stats()
        except BaseException:
            await self.close(wait=False)
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self.close(wait=kind is None)

    async def close(self, wait: bool = True) -> None:
        try:
            if wait:
                await asyncio.to_thread(self._session.await_jobs)
        finally:
            await asyncio.to_thread(self._session.close)

    def submit(
        self,
        argv: Sequence[PathName] | None = None,
        *,
        stream: bool = False,
        descriptors: Descriptors | None = None,
        **keys: Any,
    ) -> AsyncJob:
        job, source = AsyncJob(), Future[Record]()
        job._session, job._output = self._session, asyncio.Queue() if stream else None
        on_output = job._on_output if stream else None
        job._entry = self._session.submit(source, with_argv(argv, keys), descriptors, on_output)
        asyncio.wrap_future(source).add_done_callback(job._follow)
        job.add_done_callback(lambda _: source.cancel())
        return job

    async def run(self, argv: Sequence[PathName] | None = None, **keys: Any) -> Record:
        return await self._start(with_argv(argv, keys))

    def map(
        self,
        jobs: Iterable[JobLike],
        *,
        results: PathName | None = None,
        resume: bool = False,
        resume_failed: bool = False,
        overwrite: bool = False,
        **shared: Any,
    ) -> AsyncRecords:
        check_many(jobs)
        journal = self._session.open_journal(
            results, resume=resume, resume_failed=resume_failed, overwrite=overwrite
        )
        started = self._session.start_each(jobs, shared, journal)
        return AsyncRecords(Window((asyncio.wrap_future(each) for each in started), journal))

    async def stats(self) -> dict[str, Any]:
        return await asyncio.wrap_future(self._session.stats())

    async def jobs(self) -> list[dict[str, Any]]:
        return await asyncio.wrap_future(self._session.jobs())

    async def cancel(self, *numbers: int, label: Mapping[str, str] | None = None) -> list[int]:
        return await asyncio.wrap_future(self._session.cancel(numbers, label))

    async def drain(self) -> None:
        await asyncio.to_thread(self._session.drain)

    def _start(self, keys: dict[str, Any]) -> asyncio.Future[Record]:
        return asyncio.wrap_future(self._session.start(keys))
