import pytest
from harness import ending
from probes import CONTROLLERS, own_cgroup

pytestmark = pytest.mark.quick


@pytest.mark.kernel
@pytest.mark.unsanitized
def test_memory_verdicts_are_true(anywhere):
    anywhere.need("memory")
    probe = anywhere.probe
    jobs = [
        f"({probe} touch 200; :); exit 0",
        f"({probe} touch 200; :) & sleep 1000",
        "kill -KILL $$",
        {"argv": [probe, "reserve", "16384"], "memory": "256M"},
        f"{probe} touch 30",
        ":",
    ]
    records = anywhere.batch(jobs, "--memory", "64M", "--read", probe, "-j1")
    assert [ending(r) for r in records] == [
        *[("limit_exceeded", "memory")] * 2,
        ("signaled", 9),
        *[("exited", 0)] * 3,
    ]
    assert 30 << 20 < records[4]["memory_peak_bytes"] < 64 << 20
    assert records[5]["memory_peak_bytes"] < 20 << 20
    assert "cgroup_memory" in records[5]["enforced"]
    assert anywhere.job(shell=":")["memory_peak_bytes"] is None


def test_cpu_time_covers_the_whole_tree(anywhere):
    anywhere.need("cpu_time")
    record = anywhere.job(
        shell="(for i in 1 2; do while :; do :; done & done; wait); :", cpu_time=0.5
    )
    assert ending(record) == ("limit_exceeded", "cpu_time")
    # A limit on each process would have let the two use twice as much.
    assert 0.499 <= record["user_s"] + record["sys_s"] < 0.95


@pytest.mark.kernel
def test_pids_decides_only_if_it_was_hit_and_the_job_failed(anywhere):
    anywhere.need("pids")
    spawn = "for i in 1 2 3 4 5 6; do sleep 1000 & done"
    records = anywhere.batch([spawn, f"({spawn}); exit 0", "exit 3"], "--pids", 4)
    assert [ending(r) for r in records] == [
        ("limit_exceeded", "pids"),
        ("exited", 0),
        ("exited", 3),
    ]


def test_file_size_decides_only_if_it_was_hit_and_the_job_failed(anywhere):
    fill = "head -c 5000 /dev/zero > $TMPDIR/f"
    jobs = [f"exec {fill}", f"{fill}; exit 1", f"trap '' XFSZ; {fill}", f"{fill}; :", "exit 153"]
    assert [ending(r) for r in anywhere.batch(jobs, "--file-size", "1K")] == [
        *[("limit_exceeded", "file_size")] * 3,
        ("exited", 0),
        ("exited", 153),
    ]


def test_limits_for_each_process(anywhere):
    record = anywhere.job(shell="ulimit -Hn; ulimit -v", open_files=33, address_space="512M")
    assert record["stdout"] == "33\n524288\n"
    assert "ulimit -H" in anywhere.job(shell=":", open_files=1 << 40)["error"]["message"]


def test_unlimited_lifts_the_callers_soft_limits(anywhere):
    keys = dict.fromkeys(("stack", "address_space", "file_size", "open_files"), "unlimited")
    soft = "prlimit --stack=8388608: --fsize=999999999: --nofile=99:999".split()
    line = "ulimit -s; ulimit -v; ulimit -f; ulimit -n"
    (record,) = anywhere.batch([{"shell": line, **keys}], under=soft)
    assert record["stdout"].split() == ["unlimited"] * 3 + ["999"]
    hard = anywhere.run("--stack", "unlimited", "true", under=["prlimit", "--stack=8388608"])
    assert hard.returncode == 125 and "ulimit -H" in hard.stderr
    assert anywhere.run("--memory", "unlimited", "true").returncode == 125


def test_a_failure_is_run_again_with_an_unlimited_stack_and_a_success_is_not(rf):
    rf.write("jobs", "test $(ulimit -s) = unlimited\ntrue\n")
    for more, status in ([], 1), *[(["--resume", "--stack", "unlimited"], 0)] * 2:
        assert rf("batch", "--results", "r", *more, "jobs").returncode == status
    assert sorted(record["seq"] for record in rf.records("r")) == [1, 1, 2]


@pytest.mark.parametrize("limit", [{"memory": "64M"}, {"pids": 5}, {"cpu_time": 1}])
def test_a_cgroup_that_was_named_is_never_replaced_by_sampling(make_ringfence, limit):
    rf = make_ringfence(as_nobody=True)
    assert "not a cgroup" in rf.job("--cgroup", ".", shell=":", **limit)["error"]["message"]
    closed, _ = own_cgroup(CONTROLLERS[next(iter(limit))])
    if closed:
        assert rf.job("--cgroup", closed, shell=":", **limit)["outcome"] == "start_failed"
