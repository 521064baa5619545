"""What the tests of outputs share."""

import signal

from harness import children, kill_child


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
