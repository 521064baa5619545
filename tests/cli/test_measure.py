"""`measure`, the peak without the page cache, and what records say of the machine."""

import json
import os
import platform
import tempfile

import pytest
from harness import PYTHON, as_lines, until
from probes import own_cgroup

MIB = 1 << 20
FILL = "b = b'x' * (40 << 20); del b"
READ = "f = open('{}', 'rb', 0)\nwhile f.read(1 << 16): pass"
MAP = "import mmap; f = open('{}', 'rb'); m = mmap.mmap(f.fileno(), 0, prot=1); m[::4096]"

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def large_file():
    """On a disk, since a file in a tmpfs cannot be dropped from the cache."""
    with tempfile.NamedTemporaryFile(dir="/var/tmp", buffering=0) as file:
        os.chmod(file.name, 0o644)
        for _ in range(100):
            file.write(os.urandom(MIB))
        os.fsync(file.fileno())
        yield file


@pytest.mark.parametrize("keys", [{"measure": True}, {"memory": "1G"}], ids=["measure", "limit"])
@pytest.mark.parametrize("steps", [[READ], [MAP], [READ, FILL]], ids=["read", "map", "then-fill"])
def test_the_peak_is_the_same_with_a_cold_page_cache(host, large_file, keys, steps):
    code = "\n".join(steps).format(large_file.name)
    job = {"argv": [PYTHON, "-S", "-c", code], "read": large_file.name, **keys}
    os.posix_fadvise(large_file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    cold, warm = host.job(**job), host.job(**job)
    if cold["counters"]["blocks_read"] * 512 < 90 * MIB:
        pytest.skip("this file system keeps its files in memory")
    own = 40 * MIB * (FILL in steps)
    for record in (cold, warm):
        assert record["succeeded"] and own * 0.9 <= record["memory_peak_bytes"] < own + 12 * MIB


def test_a_short_peak_counts_when_the_cache_has_filled_the_limit(rf, large_file):
    rf.need("memory")
    os.posix_fadvise(large_file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    code = "\n".join([READ.format(large_file.name), "import time; time.sleep(0.4)", FILL])
    job = {"argv": [PYTHON, "-S", "-c", code], "read": large_file.name}
    assert 36 * MIB < rf.job("--memory", "80M", "--results", "r", **job)["memory_peak_bytes"]
    # Even a peak that was missed must not let the job stand under a limit that it cannot keep.
    rf.write("r", as_lines([rf.records("r")[0] | {"memory_peak_bytes": MIB}]))
    assert rf.job("--memory", "20M", "--results", "r", "--resume", **job)["limit"] == "memory"


def test_a_short_job_has_a_peak_however_it_is_measured(host):
    record = host.job("--results", "r", argv=["true"], measure=True)
    assert 0 < record["memory_peak_bytes"] < 4 * MIB
    page = host("report", "--markdown", "r").stdout
    assert ("were sampled" in page) == ("exact_limits" in record["unenforced"])


def test_measure_covers_the_tree_and_sets_no_limit(rf):
    rf.need("memory", "cpu_time")
    code = """import os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
ready, tell = os.pipe()
if os.fork() == 0:
    mine = b'x' * (30 << 20)
    while time.process_time() < 0.2: pass
    os._exit(0)
os.close(tell)
mine = b'y' * (30 << 20)
os.read(ready, 1)"""
    jobs = [{"argv": ["true"], "memory": "8M", "cpu_time": "100ms"}]
    jobs += [{"argv": [PYTHON, "-c", code], "measure": measure} for measure in (True, False)]
    _, measured, plain = rf.batch(jobs, "-j1")
    assert measured["succeeded"] and measured["limits"] == {}
    assert measured["memory_peak_bytes"] > 60 * MIB > measured["max_rss_bytes"]
    assert measured["user_s"] + measured["sys_s"] >= 0.2 and plain["memory_peak_bytes"] is None


def test_scratch_files_are_the_jobs_own_memory(host):
    record = host.job(shell="head -c 30M /dev/zero > /tmp/f", measure=True)
    assert 30 * MIB <= record["memory_peak_bytes"] < 36 * MIB


def test_a_record_that_was_not_measured_does_not_stand_for_a_job_that_is(rf):
    for options, records in ([], 1), (["--measure"], 2), (["--measure"], 2), ([], 2):
        rf("batch", "--resume", "--results", "r", *options, input="true\n")
        assert len(rf.records("r")) == records


def test_a_job_that_can_be_in_a_study_names_its_machine(rf):
    labelled, plain = rf.batch([{"shell": ":", "label": {"tool": "a"}}, ":"])
    machine = labelled["machine"]
    assert machine["kernel"] == platform.release()
    assert machine["cpus"] == len(os.sched_getaffinity(0))
    assert machine["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert "machine" not in plain and plain["counters"]["minor_faults"] > 0


@pytest.fixture
def under_a_quota():
    """The start of a command that may use a tenth of a CPU."""
    own, is_v2 = own_cgroup("cpu")
    if is_v2 or not own or not os.access(own, os.W_OK):
        pytest.skip("it takes a cgroup v1 with the cpu controller, which we may write")
    group = own / f"rf-quota-{os.getpid()}"
    group.mkdir()
    (group / "cpu.cfs_period_us").write_text("20000")
    (group / "cpu.cfs_quota_us").write_text("2000")
    yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
    until(lambda: not (group / "cgroup.procs").read_text())
    group.rmdir()


def test_a_study_and_a_benchmark_warn_of_throttling(rf, under_a_quota):
    spin = [PYTHON, "-S", "-c", "import time\nwhile time.process_time() < 0.05: pass"]
    job = {"argv": spin, "label": {"tool": "a", "input": "1"}}
    rf("batch", "--results", "r", input=as_lines([job]), under=under_a_quota)
    done = rf("report", "--by", "tool", "--across", "input", "--latex", "r")
    assert "were throttled" in done.stdout and "were throttled" in done.stderr
    done = rf("bench", "-N", "-r2", "--export-json", "-", f"{PYTHON} -c 1", under=under_a_quota)
    assert json.loads(done.stdout)["machines"][0]["throttled"] and "throttled" in done.stderr
