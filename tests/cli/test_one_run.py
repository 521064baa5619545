"""What a single `run` skips to start and end sooner, and what it must not skip."""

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


def test_nothing_outlives_the_command(host):
    # A subreaper gets whatever does.
    code = f"""import ctypes, os, subprocess
ctypes.CDLL(None).prctl(36, 1)
subprocess.run({host.argv("run", "--no-read-cwd", "--produce", "o/f", "touch", "o/f")}, check=True)
print(os.listdir("o"), os.listdir(os.environ["TMPDIR"]), flush=True)
print(os.wait())"""
    done = finish(host.spawn([PYTHON, "-c", code]))
    assert done.stdout == "['f'] []\n" and "No child" in done.stderr


def test_the_caller_is_charged_for_the_job_as_time_and_make_expect(host):
    job = "import time\nwhile time.process_time() < 0.2: pass"
    code = f"""import resource, subprocess
subprocess.run({host.argv("run", "--", PYTHON, "-c", job)}, check=True)
print(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))"""
    assert float(finish(host.spawn([PYTHON, "-c", code])).stdout) >= 0.2


def test_a_job_with_limits_gets_the_first_sandbox(rf):
    rf.need("pids")
    line = "grep pids /proc/self/cgroup || cat /proc/self/cgroup"
    assert rf.sh(line, "--pids", "9").stdout.strip().endswith("/job-1")
