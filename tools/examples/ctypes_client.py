#!/usr/bin/env python3
"""Usage: ctypes_client.py LIBRARY LINE...

Runs each shell line in a sandbox through the C interface, and prints its record.
"""

import ctypes
import json
import sys
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]


class Supervisor:
    def __init__(self, library: str, options: Json) -> None:
        self._c = ctypes.CDLL(library)
        # Not c_char_p, which would copy the text and lose the pointer that must be freed.
        self._c.ringfence_create.restype = self._c.ringfence_next.restype = ctypes.c_void_p
        error = ctypes.c_void_p()
        handle = self._c.ringfence_create(json.dumps(options).encode(), ctypes.byref(error))
        if not handle:
            raise RuntimeError(self._take(error))
        self._handle = ctypes.c_void_p(handle)

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self._c.ringfence_destroy(self._handle)

    def _take(self, pointer: ctypes.c_void_p) -> str:
        text = ctypes.string_at(pointer).decode()
        self._c.ringfence_free(pointer)
        return text

    def submit(self, job: Json) -> str:
        answer = ctypes.c_void_p()
        text = json.dumps(job).encode()
        code = self._c.ringfence_submit(self._handle, text, 0, ctypes.byref(answer))
        if code:
            raise OSError(code, self._take(answer))
        return self._take(answer)

    def events(self) -> Iterator[Json]:
        while pointer := self._c.ringfence_next(self._handle, -1):
            yield json.loads(self._take(ctypes.c_void_p(pointer)))


def main(library: str, *lines: str) -> None:
    with Supervisor(library, {"concurrency": 4}) as supervisor:
        for line in lines:
            supervisor.submit({"shell": line, "timeout": "10s"})
        for event in supervisor.events():
            if event["event"] == "result":
                print(json.dumps(event["record"]))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
