"""A FUSE file system with one file, which stops answering when the test says so."""

import os
import struct
import threading

import pytest

LOOKUP, FORGET, GETATTR, OPEN, FLUSH, INIT, BATCH_FORGET = 1, 2, 3, 14, 25, 26, 42
ENOSYS = 38


def attributes(node):
    mode = 0o40777 if node == 1 else 0o100666
    return struct.pack("6Q10I", node, *[0] * 8, mode, 1, *[0] * 5)


class HungMount:
    def __init__(self, mounts, point):
        try:
            self.device = os.open("/dev/fuse", os.O_RDWR)
        except OSError as error:
            pytest.skip(f"this host has no FUSE: {error}")
        options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0"
        mounts.mount("-i", "-t", "fuse", "-o", options, "none", point, pass_fds=[self.device])
        self.thread = threading.Thread(target=self.answer, daemon=True)
        self.thread.start()
        self.point = mounts.path(point)

    def answer(self):
        while True:
            request = os.read(self.device, 1 << 20)
            _, operation, unique, node = struct.unpack_from("IIQQ", request)
            body = {
                INIT: struct.pack("4I", 7, 31, 0, 0) + bytes(48),
                LOOKUP: struct.pack("4Q2I", 2, *[0] * 5) + attributes(2),
                GETATTR: bytes(16) + attributes(node),
                OPEN: bytes(16),
                FLUSH: b"",
            }.get(operation)
            is_last = operation == LOOKUP and request.endswith(b"hang\0")
            error, body = (-ENOSYS, b"") if body is None or is_last else (0, body)
            if operation not in (FORGET, BATCH_FORGET):
                os.write(self.device, struct.pack("IiQ", 16 + len(body), error, unique) + body)
            if is_last:
                return

    def hang(self):
        assert not os.path.exists(self.point / "hang")
        self.thread.join()

    def close(self):
        """Every call that waits then fails."""
        if self.thread.is_alive():
            self.hang()
        os.close(self.device)
