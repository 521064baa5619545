"""The tests do not depend on how they were started."""

import os
import re
import signal
import subprocess
import sys

import pytest
from harness import WAIT_LIMIT, SOURCE, finish


def test_a_program_under_test_starts_with_the_usual_signals_and_umask(rf):
    status = finish(rf.spawn(["cat", "/proc/self/status"])).stdout
    umask, blocked, ignored = re.findall(r"(?:Umask|SigBlk|SigIgn):\s*(\w+)", status)
    # glibc keeps signals 32 and 33 to itself, and its posix_spawn leaves them ignored.
    assert (umask, int(blocked, 16), int(ignored, 16) & ~(0b11 << 31)) == ("0022", 0, 0)
    assert "RINGFENCE_SERVER" not in os.environ


@pytest.mark.unsanitized
@pytest.mark.parametrize("workers", [0, 1])
def test_that_holds_whatever_the_tests_inherit(workers):
    def meddle():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.umask(0o077)

    test = f"{__file__}::test_a_program_under_test_starts_with_the_usual_signals_and_umask"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"-n{workers}", test],
        env=os.environ | {"RINGFENCE_SERVER": "absent"},
        cwd=SOURCE,
        preexec_fn=meddle,
        capture_output=True,
        text=True,
        timeout=WAIT_LIMIT,
    )
    assert done.returncode == 0, done.stdout
