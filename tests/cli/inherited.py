"""Undoes what the tests inherited from whatever started them, so that no program inherits it."""

import ctypes
import os
import signal

# Settings that the programs under test would obey. The tests' own settings have other names.
VARIABLES = ("RINGFENCE_SERVER", "RINGFENCE_SHIM", "RINGFENCE_OPTIONS", "MAKEFLAGS")


def shed_inherited_state():
    stop_passing_on_ignored_signals()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.umask(0o022)
    for name in VARIABLES:
        os.environ.pop(name, None)


def stop_passing_on_ignored_signals():
    """nohup ignores SIGHUP, and a script's `&` SIGINT and SIGQUIT. That lasts through exec."""
    ignored = {each for each in signal.valid_signals() if signal.getsignal(each) == signal.SIG_IGN}
    ignored -= {signal.SIGPIPE, signal.SIGXFSZ}  # Python ignores these, and subprocess undoes that.
    # The caller wants the tests to outlive a hangup or Ctrl-C, which go to its process group.
    # pytest's main process stays there, so that killing the group still ends the workers.
    if ignored and "PYTEST_XDIST_WORKER" in os.environ:
        os.setpgid(0, 0)
    # A handler that does nothing keeps this process deaf, and exec resets it. Python can set
    # one only on its main thread, where xdist does not always run the tests.
    libc = ctypes.CDLL(None)
    for number in ignored:
        libc.signal(int(number), libc.getpid)
