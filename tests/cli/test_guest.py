"""cgroup v2 and process storms, in the QEMU guest, where a mistake can harm nothing."""

import fcntl
import os
import select
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from harness import PYTHON, WAIT_LIMIT, children, ending, finish, kill_child, kill_inits, until

pytestmark = pytest.mark.guest


@pytest.fixture
def delegated(make_ringfence, request):
    """As under `systemd-run --user --scope -p Delegate=yes`: nobody, alone in its own cgroup."""
    rf = make_ringfence(as_nobody=True)
    rf.cgroup = Path("/sys/fs/cgroup") / rf.dir.parent.name
    rf.cgroup.mkdir()
    for path in (rf.cgroup, *rf.cgroup.iterdir()):
        rf.own(path)
    rf.as_user = ["sh", "-c", f'echo 0 > {rf.cgroup}/cgroup.procs && exec "$@"', "-", *rf.as_user]
    yield rf
    until(lambda: "populated 0" in (rf.cgroup / "cgroup.events").read_text())
    for directory, _, _ in os.walk(rf.cgroup, topdown=False):
        os.rmdir(directory)


def subgroups(directory):
    return [path.name for path in Path(directory).glob("ringfence-*")]


@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_an_ordinary_user_gets_every_limit_in_a_delegated_cgroup(delegated, jail):
    rf = delegated.use_jail(jail)
    jobs = [
        {"argv": [rf.probe, "touch", "100"], "memory": "32M"},
        {"shell": "while :; do sleep 999 & done", "pids": 5},
        {"shell": "while :; do :; done", "cpu_time": "200ms"},
    ]
    assert [r["limit"] for r in rf.batch(jobs, "--launchers", 2)] == ["memory", "pids", "cpu_time"]
    assert not subgroups(rf.cgroup)
    assert not (rf.cgroup / "cgroup.subtree_control").read_text().strip()


def test_a_shared_cgroup_is_not_used_and_a_named_one_is(delegated):
    rf = delegated
    shared = finish(rf.spawn(["sh", "-c", rf.line("run", "--memory", "32M", "true") + "; exit $?"]))
    assert shared.returncode == 0 and "other processes share our cgroup" in shared.stderr
    rf.as_user = []
    inside = rf.run("--cgroup", rf.cgroup, "--pids", 9, "cat", "/proc/self/cgroup", cwd="/")
    assert inside.stdout.startswith(f"0::/{rf.cgroup.name}/ringfence-")


@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_a_job_reads_its_limits_where_its_cgroup_is_said_to_be(delegated, jail):
    line = "f=/sys/fs/cgroup/$(cut -d: -f3 /proc/self/cgroup)/memory.max; cat $f; echo 1G > $f"
    jobs = [{"shell": line, "memory": size} for size in ("64M", "32M")]
    records = delegated.use_jail(jail).batch(jobs, "-j1")
    assert [(int(r["stdout"]) >> 20, r["exit_code"]) for r in records] == [(64, 2), (32, 2)]


def test_a_cpu_quota_sets_the_concurrency_and_is_shown_to_jobs(request):
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu")
    rf = request.getfixturevalue("delegated")
    (rf.cgroup / "cpu.max").write_text("100000 100000")
    done = rf("batch", "--shell-line", ": {}; echo {%}; cat /sys/fs/cgroup/cpu.max", ":::", *"abc")
    assert done.stdout == "1\n100000 100000\n" * 3


@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_explain_on_an_older_kernel(rf, jail):
    secret = rf.write(rf.outside / "secret")
    record = rf.use_jail(jail).job(shell=f"cat {secret}; unshare -U true", explain=True)
    assert [each["target"] for each in record["denied"]] == [str(secret), "unshare"]


def test_no_cgroup_is_made_for_a_job_that_needs_none(rf):
    assert rf.run("cat", "/proc/self/cgroup").stdout == Path("/proc/self/cgroup").read_text()


@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_a_fork_storm_ends_with_its_job(rf, jail):
    storm = "b() { while :; do setsid bash -c b & done; }; export -f b; b"
    record = rf.use_jail(jail).job(argv=["bash", "-c", storm], pids=40, timeout=2, grace="100ms")
    assert ending(record)[0] == "timed_out" and not subgroups("/sys/fs/cgroup")


@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_sampling_ends_a_fork_storm_that_has_no_end(make_ringfence, jail):
    rf = make_ringfence(as_nobody=True).use_jail(jail)
    code = "import os\nwhile True:\n try: os.fork()\n except OSError: os._exit(1)"
    record = rf.job(argv=[PYTHON, "-Sc", code], pids=20)
    assert ending(record) == ("limit_exceeded", "pids") and "exact_limits" in record["unenforced"]


def test_cgroups_are_removed_after_a_crash(rf, sleeper):
    for everyone in (False, True):
        run = rf.start("run", "--memory", "64M", *sleeper.argv)
        sleeper.await_count(1)
        assert subgroups("/sys/fs/cgroup")
        if everyone:
            (launcher,) = children(run.pid)
            for pid in (run.pid, launcher):
                os.kill(pid, signal.SIGSTOP)
            kill_inits(run.pid)
            kill_child(run.pid, launcher)
        run.kill()
        sleeper.await_count(0)
        if everyone:
            assert subgroups("/sys/fs/cgroup") and rf.run("true").returncode == 0
        until(lambda: not subgroups("/sys/fs/cgroup"))


def test_the_landlock_jail_says_what_an_older_kernel_cannot_do(rf):
    unenforced = rf.job("--jail", "landlock", shell=":")["unenforced"]
    assert {"truncation", "signals"} <= set(unenforced)


@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_a_grant_sets_off_an_automount(rf, jail):
    """The test plays the automount daemon, which the kernel knows by its process group."""
    ready = 0x9360
    os.setpgid(0, 0)
    point = rf.mkdir("../outside/auto")
    requests, kernels_end = os.pipe()
    options = f"fd={kernels_end},pgrp={os.getpgrp()},minproto=5,maxproto=5,direct"
    # As under systemd. What a daemon mounts on a private point reaches no other namespace.
    mount = ["mount", "--make-shared", "-t", "autofs", "-o", options, "none", point]
    subprocess.run(mount, pass_fds=[kernels_end], check=True)
    control = os.open(point, os.O_RDONLY)
    words = ["--read", point, "--", "cat", point / "file"]
    process = rf.use_jail(jail).start("run", *words, start_new_session=True)
    assert select.select([requests, process.stdout], [], [], WAIT_LIMIT)[0] == [requests]
    (token,) = struct.unpack_from("8xI", os.read(requests, 4096))
    subprocess.run(["mount", "-t", "tmpfs", "none", point], check=True)
    (point / "file").write_text("mounted")
    fcntl.ioctl(control, ready, token)
    assert select.select([requests, process.stdout], [], [], WAIT_LIMIT)[0] == [process.stdout]
    assert finish(process).stdout == "mounted"


def test_forks_of_a_template_meet_every_limit_and_leave_it_in_place(delegated):
    rf = delegated
    rf.write("once.py", "import os\nTOKEN = os.urandom(8).hex()")
    programs = [
        "import os\nwhile True:\n try: os.fork()\n except OSError: os._exit(1)",
        "x = b'x' * 10**8",
        "while True: pass",
        "",
    ]
    start = "import once; print(once.TOKEN, flush=True)\n"
    jobs = [{"argv": [PYTHON, "-Sc", start + each], "preload": "once"} for each in programs]
    for job, limit in zip(jobs, ({"pids": 8}, {"memory": "32M"}, {"cpu_time": 1}, {})):
        job.update({"pids": 99, "memory": "1G", "cpu_time": 200, **limit})
    records = rf.batch(jobs, "-j1")
    assert [record["limit"] for record in records] == ["pids", "memory", "cpu_time", None]
    assert len({(record["preloaded"], record["stdout"]) for record in records}) == 1
    assert records[0]["preloaded"]


def test_measure_lifts_the_limit_of_a_kept_cgroup_and_leaves_the_page_cache_out(delegated):
    rf = delegated
    Path("/proc/sys/vm/drop_caches").write_text("3")
    fill = f"{rf.probe} touch 40"
    jobs = [
        {"shell": "true", "memory": "32M", "cpu_time": "1m"},
        {"shell": f"cat /usr/lib/*/lib[p-z]*.so.* | head -c 60M | cksum; {fill}", "measure": True},
    ]
    _, record = rf.batch(jobs, "-j1", "--read", rf.probe)
    assert record["succeeded"] and "cgroup_memory" in record["enforced"]
    assert 39 << 20 < record["memory_peak_bytes"] < 46 << 20
