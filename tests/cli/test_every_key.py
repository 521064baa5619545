"""A job with every key set goes through to the shim, and each key shows in what comes back."""

import os
import socket

import pytest
from harness import PYTHON, ending, job_keys_in_help

pytestmark = pytest.mark.quick

LOOK = """pwd; cat - here ../granted; cat ../shown/secret 2> /dev/null; echo "$SET $INHERITED"
echo w > ../written; echo m > ../made/file; echo to-stderr >&2
readlink /proc/self/ns/net; ulimit -f; ulimit -n; ulimit -v; ulimit -s
cat /mounted /merged/here /etc/issue
echo o > ../shown/new; cat ../shown/new; echo p > ../produced/file
id -u; hostname; cat /proc/self/personality; stat -f -c '%b*%S' /tmp
"""


def job_with_every_key(rf, last_act):
    for name in ("start/here", "granted", "shown/secret", "in", "produced/file/old"):
        rf.write(name, name + "\n")
    rf.write("written")
    root = rf.mkdir("image")
    for name in filter(os.path.islink, ("/bin", "/lib", "/lib64")):
        (root / name[1:]).symlink_to(os.readlink(name))
    return {
        "id": "every",
        "argv": ["sh", "-c", LOOK + last_act, rf.probe],
        "cwd": "start",
        "env": {"SET": "set"},
        "inherit_env": True,
        "stdin_file": "in",
        "stdout_file": "out",
        "stderr_file": "err",
        "read": ["granted", "/usr", rf.probe],
        "write": ["written"],
        "mkdir": ["made"],
        "hide": ["shown/secret"],
        "read_cwd": True,
        "tools": True,
        "explain": True,
        "produce": ["produced/file"],
        "replace_dirs": True,
        "mount": ["granted:/mounted"],
        "layer": ["start:/merged"],
        "overlay": ["shown"],
        "root": str(root),
        "files": {"/etc/issue": "given\n"},
        "collect": ["here"],
        "user": 77,
        "hostname": "every",
        "aslr": False,
        "stack": "3M",
        "net": "host",
        "timeout": "5m",
        "grace": "50ms",
        "memory": "64M",
        "pids": 9,
        "cpu_time": "5m",
        "file_size": "1M",
        "open_files": 44,
        "address_space": "1G",
        "tmp_size": "2M",
        "output_max": "100K",
        "output_keep": 4,
        "priority": 3,
        "cpus": 1,
        "success": [0, 7],
        "measure": True,
        "label": {"team": "every"},
    }


@pytest.fixture
def limited(rf):
    rf.need("memory", "pids", "cpu_time")
    return rf


def test_no_key_is_left_out_here(rf):
    keys = job_keys_in_help(rf)
    # These exclude others, or need more of the supervisor. Each has tests of its own.
    apart = {"interactive", "tty", "needs", "allow", "deny", "allow_private"}
    apart |= {"auto_env", "all_sockets", "rescue", "loopback", "kill_leftovers", "join_cgroup"}
    apart |= {"preload", "produce_optional", "produce_always"}
    apart |= {"expect", "expect_file"}
    assert keys | {"argv", "files"} == set(job_with_every_key(rf, "")) | apart


@pytest.mark.unsanitized
def test_the_job_sees_each_key(limited):
    rf = limited
    job = job_with_every_key(rf, "! test -e /etc/passwd")
    (record,) = rf.batch([job], "--no-read-cwd", env={"INHERITED": "inherited"})
    assert (record["id"], record["argv"], ending(record)) == ("every", job["argv"], ("exited", 0))
    *seen, scratch = rf.read("out").splitlines()
    assert seen == [
        *[f"{rf.dir}/start", "in", "start/here", "granted", "set inherited"],
        *[os.readlink("/proc/self/ns/net"), "2048", "44", "1048576", "3072"],
        *["granted", "start/here", "given", "o", "77", "every", "00040000"],
    ]
    blocks, size = map(int, scratch.split("*"))
    assert blocks * size == 2 << 20
    assert [rf.read(name) for name in ("written", "made/file", "err")] == [
        "w\n",
        "m\n",
        "to-stderr\n",
    ]
    assert (record["stdout_bytes"], record["stderr_bytes"]) == (len(rf.read("out")), 10)
    assert (rf.read("produced/file"), record["files"]["here"]["text"]) == ("p\n", "ste\n")
    assert (len(record["limits"]), record["labels"]) == (11, {"team": "every"})
    assert {"access": "read", "target": f"{rf.dir}/shown/secret", "cure": None} in record["denied"]
    assert {"cgroup_memory", "cgroup_pids", "cgroup_cpu_time", "rlimits"} <= set(record["enforced"])


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "last_act, tighter, end",
    [
        ('"$0" touch 200', {}, ("limit_exceeded", "memory")),
        ("for i in $(seq 20); do sleep 1000 & done", {}, ("limit_exceeded", "pids")),
        ("while :; do :; done", {"cpu_time": "200ms"}, ("limit_exceeded", "cpu_time")),
        ("exec head -c 2M /dev/zero > /tmp/f", {}, ("limit_exceeded", "file_size")),
        ("yes", {}, ("limit_exceeded", "output_max")),
        ("sleep 1000", {"timeout": "200ms", "grace": 0}, ("timed_out", 9)),
    ],
)
def test_each_limit_decides_with_all_the_others_set(limited, last_act, tighter, end):
    assert ending(limited.job(**job_with_every_key(limited, last_act) | tighter)) == end


def test_the_keys_that_exclude_some_of_those(rf):
    record = rf.job(shell="cat", stdin="0123456789", output_keep=4)
    assert (record["shell"], record["stdout"], record["stdout_bytes"]) == ("cat", "0189", 10)


def test_without_auto_env_a_job_has_only_the_variables_that_it_names(rf):
    line = 'echo "${HOME:+h}${TMPDIR:+t}${USER:+u}${LOGNAME:+l}"'
    assert rf.job(shell=line)["stdout"] == "htul\n"
    assert rf.job(shell=line, auto_env=False, env={"TMPDIR": "/tmp"})["stdout"] == "t\n"


def test_kill_leftovers_waits_for_none_and_counts_none(rf):
    record = rf.job(shell="sleep 1000 & true", kill_leftovers=True, grace="1h")
    assert (ending(record), record["leftovers"]) == (("exited", 0), 0)


def test_without_rescue_scratch_files_vanish(rf):
    assert rf.job(shell="echo x > /tmp/f", write=".", rescue=False)["rescued"] == []


def test_without_a_loopback_there_is_no_network_at_all(rf):
    job = {"argv": [rf.probe, "udp", "9"]}
    assert "unreachable" in rf.job(**job, loopback=False)["stderr"]
    assert "unreachable" not in rf.job(**job)["stderr"]


def test_all_sockets_opens_those_in_a_read_grant(rf):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(rf.dir / "s"))
        server.listen()
        argv = [PYTHON, "-c", "import socket; socket.socket(socket.AF_UNIX).connect('s')"]
        assert rf.job(argv=argv)["exit_code"] == 1
        assert rf.job(argv=argv, all_sockets=True)["exit_code"] == 0


def test_join_cgroup_names_a_cgroup_that_is_missing(rf):
    record = rf.job(shell="true", join_cgroup="absent")
    assert record["outcome"] == "start_failed" and "absent" in record["error"]["message"]


def test_join_cgroup_writes_to_nothing_but_a_cgroup(rf):
    rf.write("d/cgroup.procs", "text")
    assert "not a cgroup" in rf.job(shell="true", join_cgroup="d")["error"]["message"]
    assert rf.read("d/cgroup.procs") == "text"
