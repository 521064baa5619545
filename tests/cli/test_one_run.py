"""What a single `run` skips to start and end sooner, and what it must not skip."""

import os
import subprocess

import pytest
from harness import PYTHON, finish, in_own_mounts

pytestmark = pytest.mark.unsanitized

LIBRARIES = "libstdc++ libsimdjson libfmt libcsv liburing".split()


def test_run_loads_no_library_that_it_does_not_use(rf):
    job = rf.start("run", "-c", "echo started; cat")
    assert job.stdout.readline() == b"started\n"
    with open(f"/proc/{job.pid}/maps") as maps:
        loaded = maps.read()
    assert finish(job).returncode == 0
    assert "libc.so" in loaded and [name for name in LIBRARIES if name in loaded] == []


def test_a_missing_json_library_is_named(rf):
    listed = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
    paths = [line.split()[-1] for line in listed.splitlines() if "libsimdjson.so." in line]
    in_own_mounts(rf, "; ".join(f"mount --bind /dev/null {path}" for path in paths) or ":")
    if not paths:
        pytest.skip("simdjson is not among the system's libraries")
    done = rf("batch", input='{"argv":["true"]}')
    assert done.returncode == 125 and "install libsimdjson.so" in done.stderr
    assert rf.run("true").returncode == 0


def test_in_a_container_nothing_is_left_for_pid_1_to_reap(rf):
    if os.geteuid() != 0:
        pytest.skip("it takes root to make the PID namespace")
    code = f"""import os, subprocess
subprocess.run({rf.argv("run", "true")}, check=True)
print(*(name for name in os.listdir("/proc") if name.isdigit()))"""
    done = finish(rf.spawn(["unshare", "-pf", "--mount-proc", PYTHON, "-c", code]))
    assert done.stdout == "1\n", done.stderr


def test_the_helpers_end_by_themselves_and_leave_no_file(host):
    # A subreaper gets whatever outlives the command.
    code = f"""import ctypes, os, subprocess
ctypes.CDLL(None).prctl(36, 1)
subprocess.run({host.argv("run", "--no-read-cwd", "--produce", "o/f", "touch", "o/f")}, check=True)
print(os.listdir("o"), os.listdir(os.environ["TMPDIR"]), flush=True)
while True: print(os.wait()[1], flush=True)"""
    done = finish(host.spawn([PYTHON, "-c", code]))
    first, *statuses = done.stdout.splitlines()
    assert (first, set(statuses) - {"0"}) == ("['f'] []", set()) and "No child" in done.stderr


def test_a_job_with_limits_gets_the_first_sandbox(rf):
    rf.need("pids")
    line = "grep pids /proc/self/cgroup || cat /proc/self/cgroup"
    assert rf.sh(line, "--pids", "9").stdout.strip().endswith("/job-1")
