"""Limits without a cgroup give the verdicts that a cgroup gives."""

import json
import os
import tempfile

import pytest
from clients import SocketServer
from harness import PYTHON, ending, finish, in_own_mounts, parse_lines
from warm import WarmServer

pytestmark = pytest.mark.unsanitized

READ_ONLY_CGROUPS = (
    "for m in $(findmnt -nlo TARGET -t cgroup,cgroup2); do mount -o remount,bind,ro $m; done"
)
SAMPLED = ["ordinary user", "root", "root in a container", "ordinary user in a container"]
MEMORY, PIDS, CPU = (("limit_exceeded", name) for name in ("memory", "pids", "cpu_time"))
FINE = ("exited", 0)
# Under a limit of 32, its first process is sure to be refused a fork.
STORM = """for _ in range(2): os.fork()
for _ in range(40): os.fork() or time.sleep(1000)
time.sleep(1000)"""


@pytest.fixture(params=SAMPLED)
def sampled(request, make_ringfence):
    """A stock container has read-only cgroups, and no namespaces, io_uring or clone3."""
    rf = make_ringfence(as_nobody="ordinary" in request.param)
    rf.refuses_forks = request.param == "ordinary user"
    if request.param == "cgroups":
        rf.need("memory", "pids", "cpu_time")
        rf.refuses_forks = True
    elif request.param != "ordinary user":
        in_own_mounts(rf, READ_ONLY_CGROUPS)
    if "container" in request.param:
        rf.need("landlock")
        rf.as_user += rf.without("io_uring,clone3,namespaces")
        rf.jail = "landlock"
    return rf


with_cgroups_too = pytest.mark.parametrize("sampled", ["cgroups", *SAMPLED], indirect=True)


def python(code):
    modules = "contextlib, mmap, os, signal, threading, time"
    return {"argv": [PYTHON, "-Sc", f"import {modules}\n{code}"]}


def check(rf, cases, *options):
    records = rf.batch([job for job, _ in cases], "--read", rf.probe, "-j2", *options)
    for (job, verdict), record in zip(cases, records):
        assert ending(record) == verdict, (job, record["stderr"], record["memory_peak_bytes"])
    return records


@with_cgroups_too
def test_a_memory_hog_is_stopped(sampled):
    hold = "x = b'x' * (30 << 20); time.sleep(1000)"
    jobs = [
        python("x = []\nfor _ in range(2000): x.append(b'x' * (1 << 20))\ntime.sleep(1000)"),
        f"({sampled.probe} touch 100; :); exit 0",
        f"sleep 0.4; {sampled.probe} touch 70",
        python("time.sleep(0.4); m = mmap.mmap(-1, 99 << 20, mmap.MAP_PRIVATE)\n"
               "with contextlib.suppress(OSError): m.madvise(mmap.MADV_HUGEPAGE)\n"
               "m[::4096] = bytes(99 << 8)"),
        f"for i in 1 2 3; do {PYTHON} -Sc \"import time; {hold}\" & done; wait",
        python(f"os.fork(); os.fork(); {hold}"),
        python("x = bytearray(b'x') * (25 << 20); os.fork(); os.fork()\n"
               "x[::4096] = bytes(len(x[::4096])); time.sleep(1000)"),
        python("m = mmap.mmap(-1, 99 << 20); m[::4096] = bytes(99 << 8); time.sleep(1000)"),
        python("def hog(): time.sleep(0.1); x = b'x' * (99 << 20); time.sleep(1000)\n"
               "threading.Thread(target=hog).start()\n"
               "import ctypes; ctypes.CDLL(None).pthread_exit(0)"),
    ]
    if sampled.jail == "namespace":
        jobs += [f"head -c 99M /dev/zero > {place}/f" for place in ("/tmp", "/dev/shm", "$HOME")]
        jobs += [{"shell": "head -c 99M /dev/zero > f", "overlay": "."}]
        jobs += [python("open('/tmp/f', 'wb').write(bytes(40 << 20)); m = mmap.mmap(-1, 40 << 20)\n"
                        "m[::4096] = bytes(40 << 8); time.sleep(1000)")]
    check(sampled, [(job, MEMORY) for job in jobs], "--memory", "64M")


@with_cgroups_too
def test_memory_that_is_shared_reserved_or_cached_is_not_held_against_a_job(sampled):
    sampled.write("large", bytes(200 << 20))
    big = "x = b'x' * (40 << 20)\n"
    in_children = (
        "for _ in range(6):\n if not os.fork(): {}; time.sleep(0.3); os._exit(0)\n"
        "for _ in range(6): os.wait()"
    )
    jobs = [
        python(big + "time.sleep(0.1)"),
        python(big + in_children.format("pass")),
        python("m = mmap.mmap(-1, 30 << 20)\n" + in_children.format("m[::4096] = bytes(30 << 8)")),
        python(big + "for _ in range(400): os.waitpid(os.posix_spawn('/bin/true', ['a'], {}), 0)"),
        python("m = mmap.mmap(os.open('large', 0), 0, prot=mmap.PROT_READ)\n"
               "for at in range(0, len(m), 9 << 20): m[at:at + (9 << 20):4096]; time.sleep(0.02)"),
        {"argv": [sampled.probe, "reserve", "4096"]},
        "for i in 1 2 3; do head -c 40M /dev/zero > $TMPDIR/f; done",
    ]
    records = check(sampled, [(job, FINE) for job in jobs], "--memory", "64M")
    for record in records[:2]:
        assert 36 << 20 < record["memory_peak_bytes"] < 60 << 20


@with_cgroups_too
def test_a_mapped_input_in_the_hosts_memory_is_not_the_jobs(sampled):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        file.write(bytes(99 << 20))
        os.chmod(file.name, 0o644)
        job = python(f"m = mmap.mmap(os.open('{file.name}', 0), 0, prot=mmap.PROT_READ)\n"
                     "for at in range(0, len(m), 9 << 20): m[at:at + (9 << 20):4096];"
                     "time.sleep(0.03)")
        check(sampled, [(job, FINE)], "--memory", "64M", "--read", file.name)


@with_cgroups_too
def test_a_fork_storm_is_stopped(sampled):
    """Each would end by itself at some 200 processes. test_guest.py has one that would not."""
    cases = [
        ("for i in $(seq 200); do sleep 1000 & done; wait", PIDS),
        ("for i in $(seq 40); do sleep 1000 & done", PIDS),
        (python(STORM), PIDS),
        (python("for _ in range(200):\n"
                " try: threading.Thread(target=time.sleep, args=[1000], daemon=True).start()\n"
                " except RuntimeError: os._exit(1)\ntime.sleep(1000)"), PIDS),
        ("for i in $(seq 200); do /bin/true; done; exit 3", ("exited", 3)),
        (python("for _ in range(50): t = threading.Thread(); t.start(); t.join()\nos._exit(3)")
         | {"pids": 60}, ("exited", 3)),
        ("for i in $(seq 31); do sleep 0.1 & done; wait", FINE),
        ({"shell": "exit 3", "pids": 1}, ("exited", 3)),
        ({"shell": "sleep 0.1; exit 3", "pids": 2}, ("exited", 3)),
    ]
    check(sampled, cases, "--pids", 32, "--kill-leftovers")


@with_cgroups_too
def test_forks_are_refused_where_the_kernel_can_count_them(sampled):
    code = """made = 1
try:
    while made < 50 and (os.fork() or time.sleep(1000)): made += 1
except BlockingIOError: pass
print(made)"""
    records = sampled.batch([python(code)] * 4, "--pids", 5, "--kill-leftovers", "-j2")
    for record in records:
        if sampled.refuses_forks:
            assert (ending(record), record["stdout"]) == (FINE, "5\n")
        else:
            assert ending(record) == PIDS


@with_cgroups_too
def test_a_busy_process_tree_is_stopped(sampled):
    burn = "while time.process_time() < 0.1: pass"
    jobs = [
        "(for i in 1 2; do while :; do :; done & done; wait); :",
        "while :; do /bin/true; done",
        f"while :; do ({PYTHON} -Sc 'import time\n{burn}' &); sleep 0.1; done",
        python("signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
               f"while os.fork(): time.sleep(0.15)\n{burn}"),
    ]
    cases = [*((job, CPU) for job in jobs), ("sleep 0.6", FINE), (python(burn), FINE)]
    for record in check(sampled, cases, "--cpu-time", 0.4)[: len(jobs)]:
        assert record["user_s"] + record["sys_s"] >= 0.39


def test_it_is_in_each_record_and_in_one_notice_and_strict_refuses_it(sampled):
    options = ["--memory", "64M", "--pids", 9, "--no-hints"]
    done = sampled("batch", "--json", *options, input="true\n" * 3)
    assert (done.returncode, done.stderr.count("sampling")) == (0, 1)
    for record in parse_lines(done.stdout):
        assert "exact_limits" in record["unenforced"]
        assert not [name for name in record["enforced"] if name.startswith("cgroup")]
    assert "exact_limits" not in sampled.job(shell=":")["unenforced"]
    refused = sampled.run("--strict", *options, "echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "") and "exact limits" in refused.stderr


def test_a_server_tells_of_it_once_and_not_each_client(make_ringfence):
    rf = make_ringfence(as_nobody=True)
    server = SocketServer(rf)
    assert [finish(server.start("--pids", 9, "true")).stderr for _ in range(2)] == ["", ""]
    server.process.terminate()
    assert finish(server.process).stderr.count("sampling") == 1


def test_doctor_names_the_way_and_one_cure(sampled):
    verdict = json.loads(sampled("doctor", "--json").stdout)
    limits = verdict["checks"][-4:]
    assert [(check["name"], check["ok"], bool(check["cure"])) for check in limits] == [
        ("cgroups", False, True),
        *((name, True, False) for name in ("memory", "pids", "cpu_time")),
    ]
    assert verdict["limits"] == "sampling" and "will be sampled" in sampled("doctor").stdout


@pytest.mark.parametrize("sampled", ["ordinary user"], indirect=True)
def test_counting_processes_changes_nothing_else_for_a_job(sampled):
    line = "id; grep -E '^(Cap|NoNew|Seccomp:)' /proc/self/status; touch ~/f; stat -c %u ~/f ."
    plain, counted = sampled.batch([line, {"shell": line, "pids": 9}])
    assert (counted["exit_code"], counted["stdout"]) == (0, plain["stdout"])
    assert sampled.job(shell="id -u", user=7, pids=9)["stdout"] == "7\n"


@pytest.mark.parametrize("sampled", ["ordinary user", "root"], indirect=True)
def test_a_fork_of_a_template_is_sampled_without_the_templates_memory(sampled):
    sampled.write("large.py", "DATA = b'x' * (99 << 20)")
    server = WarmServer(sampled, *"--memory 64M --pids 32 --cpu-time 1 --kill-leftovers".split())
    capabilities = "print({l.split()[1] for l in open('/proc/self/status') if l[:3] == 'Cap'})"
    for code, verdict in [
        ("import time; x = b'x' * (30 << 20); time.sleep(0.1)", FINE),
        ("x = b'x' * (99 << 20)", MEMORY),
        (f"import os, time\n{STORM}", PIDS),
        ("while True: pass", CPU),
        (capabilities, FINE),
    ]:
        record = server.run(code, preload="large")
        assert (ending(record), record["preloaded"]) == (verdict, True), (code, record["stderr"])
    assert record["stdout"] == "{'0000000000000000'}\n"


def test_a_job_that_joins_a_cgroup_has_its_own_limits_sampled(rf, new_cgroup):
    line = f"cat /proc/self/cgroup; {rf.probe} touch 100"
    record = rf.job(shell=line, read=rf.probe, memory="32M", join_cgroup=str(new_cgroup("pids")))
    assert ending(record) == MEMORY and f"/rf-{os.getpid()}-" in record["stdout"]
    assert "exact_limits" in record["unenforced"]
