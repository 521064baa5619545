"""What the tests of outputs share."""

import os
import signal
from pathlib import Path

import pytest
from harness import children, kill_child

# How the job sees the output's directory decides how it is staged.
SIGHTS = {
    "unseen": {"read_cwd": False},
    "read": {},
    "written": {"write": ["out"]},
    "overlaid": {"overlay": ["."]},
}
sights = pytest.mark.parametrize("sight", SIGHTS.values(), ids=SIGHTS)


def staged(rf):
    """`os.walk` passes over a directory that is being swept away."""
    return [
        Path(directory, name)
        for directory, names, _ in os.walk(rf.dir.parent)
        for name in names
        if name.startswith(".ringfence-staging")
    ]


def tree(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def kill_supervisor_and_shims(process):
    """Inits too, so that none can tidy up."""
    process.send_signal(signal.SIGSTOP)
    for launcher in children(process.pid):
        kill_child(process.pid, launcher, signal.SIGSTOP)
        for init in children(launcher):
            kill_child(launcher, init)
        kill_child(process.pid, launcher)
    process.kill()
