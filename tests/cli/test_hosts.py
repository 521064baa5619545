"""Hosts that lack something, or run short of it."""

import json
import os
import shutil

import pytest
from harness import SOURCE, as_lines, ending, finish, in_own_mounts, parse_lines


def test_the_first_batch(host):
    shutil.copy(SOURCE / "tools/examples/first-batch.jsonl", host.dir)
    records = parse_lines(host("batch", "--json", "-k", "first-batch.jsonl").stdout)
    endings = [("exited", 0), ("signaled", 11), ("timed_out", 15), ("exited", 1)]
    assert [(r["jail"], ending(r)) for r in records] == [("namespace", each) for each in endings]


def test_the_example_runs_contained_without_io_uring_clone3_or_namespaces(make_ringfence):
    for as_nobody in (False, True)[: 1 + (os.geteuid() == 0)]:
        rf = make_ringfence(as_nobody=as_nobody)
        rf.need("landlock")
        shutil.copy(SOURCE / "tools/examples/first-batch.jsonl", rf.dir)
        denied = rf.without("io_uring,clone3,namespaces,close_range")
        done = rf("batch", "--json", "-k", "first-batch.jsonl", under=denied)
        records = parse_lines(done.stdout)
        assert [r["outcome"] for r in records] == ["exited", "signaled", "timed_out", "exited"]
        assert {r["jail"] for r in records} == {"landlock"}
        assert "denied" in records[3]["stderr"] and os.listdir(rf.dir) == ["first-batch.jsonl"]
        assert done.stderr.count("weaker landlock jail") == 1


@pytest.mark.parametrize(
    "lacking, jail, unenforced",
    [
        ("namespaces", "landlock", "loopback"),
        ("mounts", "landlock", "loopback"),
        ("landlock", "namespace", "landlock"),
        ("seccomp", "namespace", "seccomp"),
    ],
)
def test_a_fallback_is_stated(host, lacking, jail, unenforced):
    host.need("landlock")
    done = host("batch", "--json", input="touch x\ntouch y\n", under=host.without(lacking))
    records = parse_lines(done.stdout)
    assert len(records) == 2
    for record in records:
        assert (record["jail"], record["exit_code"]) == (jail, 1)
        assert unenforced in record["unenforced"] and unenforced not in record["enforced"]
    assert done.stderr.splitlines()[1].startswith("ringfence: 2 of 2 jobs failed")
    assert host.run("--strict", "true", under=host.without(lacking)).returncode == 125


@pytest.mark.parametrize(
    "lacking, options, cure",
    [
        ("namespaces,landlock", [], "--jail none"),
        ("namespaces,seccomp", [], "--jail none"),
        ("namespaces", ["--jail", "namespace"], "; "),
        ("landlock", ["--jail", "landlock"], "Linux 5.13"),
        ("io_uring", ["--backend", "io_uring"], "--backend epoll"),
    ],
)
def test_a_refusal_names_the_cure(host, lacking, options, cure):
    done = host.run(*options, "echo", "ran", under=host.without(lacking))
    assert (done.returncode, done.stdout) == (125, "") and cure in done.stderr


@pytest.mark.parametrize("times", ["noatime", "strictatime", "nodiratime"])
def test_the_hosts_proc_may_keep_access_times_in_any_way(anyone, times):
    in_own_mounts(anyone, f"mount -o remount,bind,{times} /proc")
    assert anyone.job(shell=":")["jail"] == "namespace"


def test_doctor_tells_what_is_missing(rf):
    rf.need("landlock")
    done = rf("doctor", "--json", under=rf.without("io_uring,mounts"))
    verdict = json.loads(done.stdout)
    checks = {check["name"]: check for check in verdict["checks"]}
    assert (done.returncode, verdict["jail"]) == (0, "landlock")
    assert checks["epoll"]["ok"] and checks["io_uring"]["cure"] and checks["namespace"]["cure"]
    assert rf("doctor", under=rf.without("namespaces,landlock")).returncode == 1


def test_doctor_agrees_with_the_tests_own_probes(host):
    names = ["io_uring", "epoll", "namespace", "landlock"]
    verdict = json.loads(host("doctor", "--json").stdout)
    checks = {check["name"]: check for check in verdict["checks"]}
    assert [checks[name]["ok"] for name in names] == [not host.lack_of(name) for name in names]
    assert all(checks[name]["ok"] or checks[name]["cure"] for name in names)
    lacks = any(map(host.lack_of, ("memory", "pids", "cpu_time")))
    assert (verdict["limits"] == "cgroup") == (not lacks)


@pytest.mark.each_backend
@pytest.mark.load
@pytest.mark.one_user
def test_out_of_descriptors_jobs_wait_their_turn(anywhere):
    count = 2000 if anywhere.jail == "namespace" else 300
    anywhere.write("jobs", "echo x\n" * count)
    done = anywhere("batch", "-j1000", "--results", "r", "jobs", under=["prlimit", "--nofile=64"])
    assert (done.returncode, done.stdout) == (0, "x\n" * count)
    assert done.stderr.count("\n") == 1 and "ulimit -n" in done.stderr


def in_user_namespace(setup):
    """A user namespace has quotas of its own, and counts only its own processes."""
    return ["unshare", "-Ur", "sh", "-ec", f'{setup}; exec "$@"', "-"]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "setup, named",
    [
        ("prlimit --pid $$ --nproc=24", "ulimit -u"),
        ("echo 6 > /proc/sys/user/max_pid_namespaces", "max_*_namespaces"),
    ],
)
def test_out_of_processes_or_namespaces_jobs_wait_their_turn(make_ringfence, setup, named):
    rf = make_ringfence(as_nobody=os.geteuid() == 0)
    if finish(rf.spawn([*in_user_namespace(setup), "true"])).returncode != 0:
        pytest.skip("this user cannot make a user namespace with its own quotas")
    jobs = as_lines([{"argv": ["sleep", "0.05"]}] * 100)
    done = rf("batch", "-j50", "--json", input=jobs, under=in_user_namespace(setup))
    assert [ending(r) for r in parse_lines(done.stdout)] == [("exited", 0)] * 100
    assert done.stderr.count("\n") == 1 and named in done.stderr
