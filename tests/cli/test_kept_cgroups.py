"""A sandbox keeps its cgroups only while they measure and judge as new ones do."""

import re

import pytest
from harness import Server, ending
from probes import own_cgroup

MIB = 1 << 20
# What docs/internals.md allows, and what two new cgroups can differ by on a few CPUs.
MARGIN, NOISE = MIB, MIB
LIMITS = ["--memory", "64M", "--pids", 8, "--cpu-time", "1h"]
SPIN = "while :; do :; done"
SPAWN = "for i in 1 2 3 4 5 6 7 8 9; do sleep 1000 & done"


@pytest.fixture
def server(rf):
    rf.need("memory", "pids", "cpu_time")
    return Server(rf, "-j1", "--read", rf.probe, *LIMITS)


def cgroup_of(server, **job):
    """Runs a job, and returns the inode of its memory cgroup if that is still there."""
    names = re.findall(r"ringfence-.*", server.run("cat /proc/self/cgroup", **job)["stdout"])
    directories = [own_cgroup("memory")[0] / name for name in names]
    assert directories
    return next((directory.stat().st_ino for directory in directories if directory.exists()), None)


@pytest.mark.kernel
@pytest.mark.unsanitized
def test_cgroups_are_kept_but_not_for_a_job_that_can_see_them(server):
    # One that is not as new after a job is replaced, and the kernel decides when that is.
    inodes = list(filter(None, (cgroup_of(server) for _ in range(20))))
    assert len(set(inodes)) < len(inodes)
    assert cgroup_of(server, read=["/sys"]) is None
    assert cgroup_of(server) not in inodes


@pytest.mark.kernel
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "earlier",
    [
        "{probe} touch 40",
        "head -c 40M /dev/zero > big",
        "head -c 300K /dev/zero > small",
        "head -c 40M /dev/zero > /tmp/big",
        "seq 2000 | xargs touch",
        "{probe} touch 200",
    ],
)
def test_after_any_job_peaks_and_verdicts_are_those_of_a_new_cgroup(rf, server, earlier):
    def measure(mib):
        record = server.run(f"exec {rf.probe} touch {mib}")
        return ending(record), record["memory_peak_bytes"]

    for mib, verdict in (1, ("exited", 0)), (61, ("exited", 0)), (65, ("limit_exceeded", "memory")):
        # The first run pays for the program's pages, and a job that sees its cgroup has a new one.
        measure(mib)
        server.run(":", read=["/sys"])
        new = measure(mib)
        server.run(":", read=["/sys"])
        server.run(earlier.format(probe=rf.probe), write=["."])
        kept = measure(mib)
        assert kept[0] == new[0] == verdict
        assert -NOISE <= kept[1] - new[1] <= MARGIN + NOISE


@pytest.mark.kernel
@pytest.mark.unsanitized
def test_each_job_in_a_kept_cgroup_has_its_own_memory_limit(rf, server):
    for limit, outcome in ("1G", "exited"), ("32M", "limit_exceeded"), ("48M", "exited"):
        server.run(":")
        assert server.run(f"exec {rf.probe} touch 40", memory=limit)["outcome"] == outcome


@pytest.mark.kernel
@pytest.mark.unsanitized
def test_a_cgroup_is_kept_after_a_small_file_and_not_after_a_large_one(server):
    def is_kept_after(size):
        server.run(":", read=["/sys"])
        before = cgroup_of(server)
        server.run(f"head -c {size} /dev/zero > file", write=["."])
        return cgroup_of(server) == before

    # What the kernel charges ahead, for each CPU, can tip a small one over.
    assert any(is_kept_after("4K") for _ in range(20)) and not is_kept_after("8M")


@pytest.mark.kernel
@pytest.mark.parametrize("tiny", [1, "4K", "16K", "100K"])
def test_a_job_that_had_no_memory_to_start_leaves_no_verdict(rf, tiny):
    rf.need("memory")
    jobs = [{"argv": ["/bin/true"], "memory": size} for size in (tiny, "4M")]
    first, second = rf.batch(jobs, "-j1")
    assert first["outcome"] != "exited" and ending(second) == ("exited", 0)


@pytest.mark.kernel
def test_earlier_jobs_cpu_time_is_not_counted(rf):
    rf.need("cpu_time")
    jobs = [{"shell": SPIN, "cpu_time": 1}, {"shell": ":", "cpu_time": 0.9}] * 2
    records = rf.batch(jobs, "-j1")
    assert [ending(r) for r in records] == [("limit_exceeded", "cpu_time"), ("exited", 0)] * 2
    assert [int(r["user_s"] + r["sys_s"] + 0.001) for r in records] == [1, 0, 1, 0]


@pytest.mark.kernel
def test_earlier_jobs_processes_are_not_counted(rf):
    rf.need("pids")
    jobs = [(SPAWN, 8), ("exit 3", 8), (SPAWN, 20), (f"{SPAWN}; exit 3", 20), (SPAWN, 4)]
    records = rf.batch([{"shell": line, "pids": most} for line, most in jobs], "-j1")
    hit = ("limit_exceeded", "pids")
    assert [ending(r) for r in records] == [hit, ("exited", 3), ("exited", 0), ("exited", 3), hit]
