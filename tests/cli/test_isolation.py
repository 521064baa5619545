"""Neither a job nor the host can make a kept sandbox differ from a new one."""

import fcntl
import os
import shutil
import socket

import pytest
from harness import NO_JAIL, PYTHON, Server, beside, ending, in_own_mounts

# Holds a lock, and perhaps a terminal, through nothing but a chain of sockets in their own queues.
STRAND = """
import fcntl, os, socket, sys
held = [os.open("lock", os.O_RDONLY)]
fcntl.flock(held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
if sys.argv[1] == "namespace":
    held += os.openpty()
    os.write(held[1], b"secret\\n")
kept = []
for _ in range(int(sys.argv[2])):
    one, other = socket.socketpair()
    kept += [one, other]
    socket.send_fds(one, [b"x"], held + [one.fileno(), other.fileno()])
    held = [other.fileno()]
os._exit(0)
"""


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize("net", [{}, {"net": "host"}])
def test_nothing_in_flight_outlives_its_jobs_record(anyone_anywhere, net, depth):
    rf = anyone_anywhere
    rf.write("strand.py", STRAND)
    lock = rf.write("lock")
    server = Server(rf, "-j1")
    for _ in range(3):
        assert ending(server.run(f"{PYTHON} strand.py {rf.jail} {depth}", **net)) == ("exited", 0)
        with open(lock) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if rf.jail == "namespace":
        assert server.run("ls /dev/pts", **net)["stdout"] == "ptmx\n"


def test_sockets_that_the_host_closes_meanwhile_hide_none_of_a_jobs(rf):
    rf.write("strand.py", STRAND)
    lock, gate = rf.write("lock"), rf.fifo("gate")
    # So many that listing them takes a while, and merely counting them is tempting.
    crowd = [socket.socket(socket.AF_UNIX) for _ in range(900)]
    server = Server(rf, "-j1", "--net", "host")
    assert ending(server.run("true")) == ("exited", 0)
    for _ in range(5):
        server.submit(shell=f"cat gate; exec {PYTHON} -S strand.py - 1")
        with open(gate, "w"):
            crowd.pop().close()
            crowd.pop().close()
        assert ending(server.record()) == ("exited", 0)
        with open(lock) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_socket_cannot_pass_for_one_of_inits_own(rf):
    script = """
import fcntl, os, socket, time
lock = os.open("lock", os.O_RDONLY)
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
one, other = socket.socketpair()
other.bind("\\0ringfence-canary-%d" % os.getpid())
socket.send_fds(one, [b"x"], [lock, other.fileno()])
one.close()
time.sleep(0.1)  # Until the collection that the close asked for is over.
os._exit(0)
"""
    rf.write("strand.py", script)
    lock = rf.write("lock")
    server = Server(rf, "-j1", "--net", "host")
    for _ in range(3):
        assert ending(server.run(f"{PYTHON} strand.py")) == ("exited", 0)
        with open(lock) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("propagation", ["private", "shared"])
def test_what_the_host_mounts_between_two_jobs_is_seen(anyone_jailed, propagation):
    rf = anyone_jailed
    sub = rf.mkdir("g/sub")
    in_own_mounts(rf, f"mount --make-r{propagation} /", "-u")
    server = Server(rf, "-j1", "--write", "g")
    assert ending(server.run("echo below > g/sub/first")) == ("exited", 0)
    beside(server.pid, f"mount -t tmpfs none {sub}")
    assert server.run("echo above > g/sub/second; ls g/sub")["stdout"] == "second\n"
    assert os.listdir(sub) == ["first"]
    beside(server.pid, f"umount -l {sub}")
    assert server.run("ls g/sub")["stdout"] == "first\n"


def test_a_new_host_name_is_seen(anyone):
    in_own_mounts(anyone, ":", "-u")
    server = Server(anyone, "-j1")
    server.run(":")
    assert os.readlink(f"/proc/{server.pid}/ns/uts") != os.readlink("/proc/self/ns/uts")
    beside(server.pid, "hostname renamed")
    record = server.run("uname -n")
    assert (record["stdout"], record["host"]) == ("renamed\n", "renamed")


def test_a_granted_file_that_was_renamed_and_linked_back_is_where_it_is_named(anyone):
    file = anyone.write("file")
    server = Server(anyone, "-j1", "--write", "file")
    assert ending(server.run("echo 1 >> file")) == ("exited", 0)
    os.link(file.rename(anyone.dir / "moved"), file)
    record = server.run("echo 2 >> file && ! echo 3 >> moved")
    assert (ending(record), file.read_text()) == (("exited", 0), "1\n2\n")


@pytest.mark.parametrize(
    "link, target, hidden", [(".env", "config/real", ".env"), ("c", "config", "c/real")]
)
def test_removing_a_link_uncovers_nothing(anyone, link, target, hidden):
    anyone.write("config/real", "secret")
    (anyone.dir / link).symlink_to(target)
    jobs = [f"rm {link}", "cat config/real"]
    for record in anyone.batch(jobs, "-j1", "--write", ".", "--hide", hidden):
        assert record["outcome"] == "start_failed" and "its target" in record["error"]["message"]


@pytest.mark.parametrize("withheld", [["--hide", "link/secret"], ["--results", "real/sub/secret"]])
def test_closing_its_directory_uncovers_nothing(anyone_jailed, withheld):
    rf = anyone_jailed
    (rf.dir / "link").symlink_to(rf.write("real/sub/secret", "s" * ("--hide" in withheld)).parent)
    jobs = ["chmod 0 real/sub", "chmod 755 real/sub; cat real/sub/secret && echo read"]
    grant = ["--write", "real"] * (rf.jail == "namespace")
    assert rf.batch(jobs, "-j1", *grant, *withheld)[1]["stdout"] in ("", None)


def test_removing_a_link_to_the_results_uncovers_nothing(anyone):
    (anyone.dir / "link").symlink_to(anyone.write("real"))
    jobs = ["rm link", "echo ran; echo lost > real"]
    records = anyone.batch(jobs, "-j1", "--write", ".", "--results", "link")
    assert [r["stdout"] for r in records] == ["", "ran\n"] and anyone.records("real") == records


LOOK = """ulimit -a; nice; ionice; chrt -p $$ | cut -d: -f2; taskset -p $$ | cut -d: -f2
cat /proc/self/oom_score_adj /proc/self/coredump_filter /proc/self/timerslack_ns
grep -s slice /proc/self/sched; cut -d' ' -f3 /proc/self/autogroup 2> /dev/null
echo fine > $HOME/a && echo fine > $TMPDIR/a && cat $HOME/a; stat -c %a $HOME/.. $HOME/../.."""
CHANGES = {
    "nice": "renice -n 19 $p",
    "io priority": "ionice -c3 -p $p",
    "policy": "chrt -b -p 0 $p",
    "cpus": "taskset -p 1 $p",
    "limits": "prlimit --pid $p --fsize=0:0 --core=1:1",
    "descriptors": "prlimit --pid $p --nofile=9",
    "oom": "echo 500 > /proc/$p/oom_score_adj",
    "core filter": "echo 1 > /proc/$p/coredump_filter",
    "autogroup": "echo 9 > /proc/$p/autogroup",
    "slice": "$probe slice $p",
    "directory": "chmod 0 $HOME/../..",
    "no directory": "rm -r $(realpath $HOME/../..)",
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("jail", ["landlock", NO_JAIL])
def test_a_job_that_changes_the_shim_changes_no_later_job(make_ringfence, jail, change):
    rf = make_ringfence(as_nobody=os.geteuid() == 0)
    rf.need("landlock")
    server = Server(rf.use_jail(jail), "-j2", "--read", rf.probe)
    kinds = [{}, {"net": "host"}]  # So that another sandbox lies idle meanwhile.
    (usual,) = {server.run(LOOK, **kind)["stdout"] for kind in kinds}
    assert "fine" in usual
    launcher = "launcher=$(cut -d' ' -f4 /proc/$PPID/stat)"
    shims = "$launcher $(cat /proc/$launcher/task/$launcher/children)"
    line = f"probe={rf.probe}; {launcher}; for p in {shims}; do {CHANGES[change]}; done; echo ran"
    assert server.run(line)["stdout"].endswith("ran\n")
    assert [server.run(LOOK, **kind)["stdout"] for kind in kinds * 2] == [usual] * 4


@pytest.mark.parametrize("limit, end", [(9, ("exited", 0)), (1, ("lost", None))])
def test_a_job_that_takes_its_inits_descriptors_still_ends(make_ringfence, sleeper, limit, end):
    rf = make_ringfence(as_nobody=os.geteuid() == 0).use_jail("none")
    line = f"(setsid {sleeper} &); prlimit --pid $PPID --nofile={limit}"
    # Init learns of the limit at its next wait, so something must wake it first.
    assert ending(rf.job(shell=f"{line}; (true &); {sleeper if limit == 1 else ':'}")) == end
    assert not sleeper.alive()


def test_the_landlock_jail_shields_the_supervisor(make_ringfence):
    rf = make_ringfence(as_nobody=os.geteuid() == 0)
    rf.need("landlock")
    server = Server(rf.use_jail("landlock"))
    for change in ("nice", "io priority", "policy", "cpus"):
        assert server.run(f"p={server.pid}; {CHANGES[change]}")["exit_code"] == 1
        assert server.run(f"p=$$; {CHANGES[change]}")["exit_code"] == 0
    assert server.run("renice -n 5 -g $$")["exit_code"] == 0


def test_a_scratch_directory_that_the_host_removed_is_made_again(anyone):
    server = Server(anyone.use_jail("none"), "-j1")
    server.run(":")
    (directory,) = anyone.tmp.iterdir()
    shutil.rmtree(directory)
    assert ending(server.run("touch $HOME/a")) == ("exited", 0)


def test_which_program_runs_does_not_depend_on_the_last_job(anyone):
    anyone.write("../outside/kit/tool", "#!/bin/sh\necho kit\n", 0o755)
    anyone.write("later/tool", "#!/bin/sh\necho later\n", 0o755)
    (anyone.mkdir("out") / "tool").symlink_to(anyone.outside / "kit/tool")
    path = {"PATH": f"{anyone.dir}/out:{anyone.dir}/later"}
    job = {"argv": ["tool"], "env": path, "write": ["out"]}
    granted = job | {"read": ["../outside/kit"]}
    records = anyone.batch([granted, granted, job, job], "-j1")
    assert [r["stdout"] for r in records] == ["kit\n", "kit\n", "later\n", "later\n"]


@pytest.mark.parametrize("net", ["none", "host"])
def test_a_pair_of_sockets_is_denied_as_one_is(jailed, net):
    # vsock, with flags that the kernel would refuse first, and with another errno.
    line = "import socket\ntry: socket.socketpair(40, 0x7f1)\nexcept OSError as e: print(e.errno)"
    argv = [PYTHON, "-c", line]
    assert jailed.job(argv=argv, net=net)["stdout"] == "97\n"
    assert jailed.job("--jail", "none", argv=argv)["stdout"] == "22\n"
