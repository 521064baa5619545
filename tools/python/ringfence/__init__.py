"""Runs sandboxed commands through `ringfence serve`. See python.md in the manual."""

from .asynchronous import AsyncJob, AsyncSupervisor
from .records import Error, Output, Record, RequestError, ServerError
from .synchronous import Job, Supervisor

__all__ = [
    "AsyncJob",
    "AsyncSupervisor",
    "Error",
    "Job",
    "Output",
    "Record",
    "RequestError",
    "ServerError",
    "Supervisor",
]
