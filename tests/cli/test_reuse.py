"""An init serves many jobs, and none may find anything of the last."""

import os
import socket
import subprocess

import pytest
from harness import Server, ending, in_own_mounts
from probes import tmpfs_has_user_attributes

VIEW = """ulimit -a; nice; umask
for d in $TMPDIR $HOME; do ls -A $d; stat -c '%a %h' $d; find $d -maxdepth 0 -mtime +1; done"""


def name_of_sandbox(rf):
    """A line that prints the same in two jobs only if one init ran both."""
    if rf.jail != "namespace":
        return "echo $PPID"
    return "echo $(readlink /proc/self/ns/pid) $(stat -c %z /)"


def test_the_sandbox_is_really_reused(host):
    line = "readlink /proc/self/ns/pid /proc/self/ns/net /proc/self/ns/ipc; stat -c %z /"
    (seen,) = {r["stdout"] for r in host.batch([line] * 3, "-j1", "--no-read-cwd")}
    assert len(seen.splitlines()) == 4


def sandboxes_around(rf, litter):
    """Checks that the litter is never seen, and returns its statuses and the sandboxes that ran."""
    jobs = [f"{name_of_sandbox(rf)}; {line}" for line in [VIEW, litter] * 3 + [VIEW]]
    records = rf.batch(jobs, "-j1", "--no-read-cwd")
    assert [r["outcome"] for r in records] == ["exited"] * 7
    (view,) = {tuple(r["stdout"].splitlines()[1:]) for r in records[::2]}
    assert view and all((r["exit_code"], r["stderr"]) == (0, "") for r in records[::2])
    assert not os.listdir(rf.tmp)
    return {r["exit_code"] for r in records[1::2]}, {r["stdout"].splitlines()[0] for r in records}


@pytest.mark.parametrize(
    "litter",
    [
        "touch $TMPDIR/a $HOME/b",
        "mkdir -p $HOME/a/b/c; chmod 0 $HOME/a/b $HOME/a $HOME",
        "chmod 500 $TMPDIR",
        "touch -d 2001-01-01 $TMPDIR",
        "touch -r $HOME $TMPDIR/then; touch $HOME/a; touch -r $TMPDIR/then $HOME",
        "cd; mkdir -p $(printf 'd/%.0s' $(seq 1500))",
    ],
)
def test_the_next_job_sees_what_a_first_job_sees(anywhere, litter):
    statuses, sandboxes = sandboxes_around(anywhere, "set -e; " + litter)
    assert (statuses, len(sandboxes)) == ({0}, 1)


def test_an_init_that_a_job_could_change_is_replaced(anywhere):
    line = "renice -n 5 $PPID; reniced=$?; prlimit --pid $PPID --nofile=30; exit $reniced"
    statuses, sandboxes = sandboxes_around(anywhere, line)
    assert (statuses, len(sandboxes)) in [({0}, 4), ({1}, 1)]
    assert statuses == {0} or anywhere.jail != "none"


@pytest.mark.kernel
@pytest.mark.parametrize(
    "act", ["ipc shm", "ipc sem", "ipc msg", "ipc mq", "loopback 8000", "xattr /tmp"]
)
def test_what_can_be_made_once_can_be_made_by_every_job(host, act):
    if act.startswith("xattr") and not tmpfs_has_user_attributes():
        pytest.skip("this kernel's tmpfs has no user attributes")
    line = f"{host.probe} {act} && ! {host.probe} {act}"
    records = host.batch([line] * 5, "-j1", "--read", host.probe)
    assert [ending(r) for r in records] == [("exited", 0)] * 5


def test_one_jobs_grants_and_limits_are_not_the_nexts(jailed):
    for name in "ab":
        jailed.write(f"../outside/{name}/file", name)
    look = f"cd {jailed.outside}; for d in a b; do cat $d/file; echo >> $d/new && echo W; done"
    look += "; ulimit -n"
    grants = [
        ({"write": ["../outside/a"], "open_files": 50}, "aW\n50\n"),
        ({"read": ["../outside/a"]}, "a300\n"),
        ({"read": ["../outside"], "write": ["../outside/b"]}, "abW\n300\n"),
        ({"write": ["../outside/b"]}, "bW\n300\n"),
        ({"read": ["../outside"], "hide": ["../outside/a"]}, "b300\n"),
        ({"read": ["../outside"]}, "ab300\n"),
        ({}, "300\n"),
    ] * 2
    jobs = [{"shell": look, **grant} for grant, _ in grants]
    records = jailed.batch(jobs, "-j1", under=["prlimit", "--nofile=300:"])
    assert [r["stdout"] for r in records] == [seen for _, seen in grants]


def test_a_grant_that_was_replaced_on_the_host_is_the_new_one(jailed):
    batch = jailed.start("batch", "-j1", "--read", "../outside/data")
    for generation in "abc":
        jailed.write("../outside/data/file", generation + "\n")
        batch.stdin.write(b"cat ../outside/data/file\n")
        batch.stdin.flush()
        assert batch.stdout.readline().decode() == generation + "\n"
        (jailed.outside / "data").rename(jailed.outside / generation)


def test_mount_points_in_scratch_cannot_be_tampered_with(host):
    host.write("file", "intact")
    top = host.dir.parent
    tamper = [f"mv {top} /tmp/moved; mkdir -p {host.dir}", f"touch {top}/litter", f"chmod 0 {top}"]
    look = f"cat {host.dir}/file; ls /tmp {top}"
    records = host.batch([look] + [line for each in tamper for line in (each, look)], "-j1")
    assert [r["outcome"] for r in records] == ["exited"] * 7
    assert len({r["stdout"] for r in records[::2]}) == 1 and "intact" in records[0]["stdout"]


def test_scratch_is_not_shared(jailed):
    records = jailed.batch(["mkdir $TMPDIR/x && sleep 0.3"] * 100, "-j100", "--launchers", 3)
    assert [ending(r) for r in records] == [("exited", 0)] * 100


def test_scratch_has_the_size_asked_for(host):
    fill = "head -c 2000000 /dev/zero > /dev/shm/f"
    records = host.batch([fill, {"shell": fill, "tmp_size": "1M"}, fill], "-j1")
    assert [r["exit_code"] for r in records] == [0, 1, 0]


def test_a_hidden_file_that_the_host_replaces_stays_hidden(jailed):
    batch = jailed.start("batch", "-j1", "--hide", "secret")
    for _ in range(3):
        secret = jailed.write("secret", "s")
        batch.stdin.write(b"cat secret; echo\n")
        batch.stdin.flush()
        assert batch.stdout.readline() == b"\n"
        secret.unlink()


def test_renaming_its_directory_uncovers_nothing(host):
    host.write("out/a/b/secret", "s")
    jobs = ["mv out/a/b out/a/c; mv out/a out/d; touch out/a/b/new", "cat out/*/*/secret"]
    records = host.batch(jobs, "-j1", "--write", "out", "--hide", "out/a/b/secret")
    assert (records[0]["exit_code"], records[1]["stdout"]) == (0, "")
    assert ending(records[1]) == ("exited", 1) and "secret" in records[1]["stderr"]


@pytest.mark.parametrize("granted, used", [("alias", "out"), ("out", "alias")])
def test_a_planted_symlink_is_known_under_any_name(host, granted, used):
    victim = host.write("../outside/victim", "kept")
    (host.dir / "alias").symlink_to(host.mkdir("out"))
    jobs = [{"shell": ":", "mkdir": [f"many/{n}"]} for n in range(600)]
    jobs += [{"shell": f"ln -s {victim} out/log", "write": [granted]}]
    jobs += [{"shell": "echo x", "stdout_file": f"{used}/log"}]
    *_, planter, user = host.batch(jobs, "-j1")
    assert ending(planter) == ("exited", 0)
    assert user["outcome"] == "start_failed" and "symlink beneath" in user["error"]["message"]
    assert victim.read_text() == "kept"


LOOK_AT = "stat -c '%a %h %s' $d; stat -fc '%f %d' /tmp; ls -A $d; lsattr -d $d"
LOOK_AT += "; find $d -maxdepth 0 -mtime +1; $probe xattr $d && echo unmarked"
MARKS = [
    "echo secret > $d/a; mkdir -p $d/b/c; chmod 0 $d/b; ln -s a $d/l; mkfifo $d/p",
    "touch $d/a; chmod 700 $d",
    "touch $d/a; touch -d 2001-01-01 $d",
    "touch $d/a; chattr +A $d",
    "touch $d/a; $probe xattr $d",
    "cd $d; seq -f %0200g 300 | xargs touch",
    "(echo secret; rm $d/a; $probe hand-over-stdout $socket) > $d/a",
]


@pytest.mark.parametrize("directory", ["/tmp", "out"])
def test_an_emptied_directory_is_as_a_new_one(anyone, directory):
    rf = anyone
    keys = {"read_cwd": False, "read": [rf.probe, "socket"], "produce": ["out/made"]}
    names = f"d={rf.dir / directory} probe={rf.probe} socket={rf.dir}/socket\n"
    with socket.socket(socket.AF_UNIX) as outsider:
        outsider.bind(str(rf.dir / "socket"))
        rf.own(rf.dir / "socket")
        outsider.listen()
        server = Server(rf, "-j1")
        new = server.run(names + LOOK_AT, **keys)["stdout"]
        for mark in MARKS:
            complaints = server.run(names + mark, **keys)["stderr"]
            # Not every file system has flags and attributes.
            assert not complaints or "attr" in mark, complaints
            assert server.run(names + LOOK_AT, **keys)["stdout"] == new, mark
    assert len(new.splitlines()) >= 2


def test_lightly_used_scratch_and_staging_are_really_reused(rf):
    # Another test's start would sweep away the staging that is kept.
    in_own_mounts(rf, f"mount --bind {rf.outside} /var/tmp")
    job = {"shell": "touch /tmp/a out/a; stat -c '%i %w' /tmp out; stat -c %i /tmp/a"}
    server = Server(rf, "-j1")
    records = [server.run(**job, produce="out/a", read_cwd=False) for _ in range(3)]
    directories, files = zip(*(r["stdout"].rstrip().rsplit("\n", 1) for r in records))
    # In a new tmpfs, the first file would always have the same number.
    assert len(set(directories)) == 1 and len(set(files)) == 3


@pytest.mark.parametrize("sandbox", [{}, {"net": "host"}])
def test_a_kept_staging_is_not_seen_and_may_be_removed(anyone, sandbox):
    rf = anyone
    # With /var/tmp on another mount, staging lies in TMPDIR.
    in_own_mounts(rf, f"mount --bind {rf.outside} /var/tmp")
    server = Server(rf, "-j1")

    def produce(text):
        server.run(f"echo {text} > out/a", produce=["out/a"], read_cwd=False)
        return rf.read("out/a")

    assert produce("one") == "one\n" and os.listdir(rf.tmp)
    assert server.run(f"ls -A {rf.tmp} && echo .", read=[str(rf.tmp)], **sandbox)["stdout"] == ".\n"
    assert produce("two") == "two\n"
    subprocess.run("chmod -R u+rwx .r* && rm -r .r*", shell=True, cwd=rf.tmp, check=True)
    assert produce("three") == "three\n"
