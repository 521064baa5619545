"""tools/python is the `ringfence` package, which runs sandboxed commands from Python.

`Supervisor` (synchronous.py) and `AsyncSupervisor` (asynchronous.py) are thin layers over
session.py, which matches the events of a `ringfence serve` to jobs. link.py holds the socket and
its thread, and journal.py the results file of a `map`. See python.md in the manual.
"""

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
