"""A directory that a job may write is the host's own, and old outputs come back after any end."""

import json
import os
import signal
import stat
import time

import pytest
from harness import as_lines, Server, ending, in_own_mounts, kill_inits, until
from outputs import kill_supervisor_and_shims, tree

pytestmark = pytest.mark.quick


def waiting_job(rf, line, **keys):
    """A server whose job has run `line`, and now waits for a line on its stdin."""
    server = Server(rf)
    job = {"shell": f"{line}; echo; read _", "interactive": True, **keys}
    server.send({"op": "submit", "job": job, "stream": True})
    server.event("output")
    return server


def let_finish(server):
    server.send({"op": "input", "id": "1", "data": "\n"})
    return server.record()


@pytest.mark.parametrize(
    "keys",
    [{"produce": "q{}"}, {"mount": "../outside:WORK/new/m{}"}, {"cwd": ".", "files": {"f{}": ""}}],
    ids=["output", "mount", "file"],
)
def test_a_lock_in_a_shared_directory_excludes_other_jobs(anyone, keys):
    rf = anyone
    rf.write("count", "0")
    line = """touch q{0} at{0}; until [ $(ls | grep -c ^at) = 4 ]; do sleep 0.01; done
    until mkdir lock 2> /dev/null; do :; done
    echo $(($(cat count) + 1)) > next; mv next count; rmdir lock"""
    text = json.dumps(keys).replace("WORK", str(rf.dir))
    jobs = [{"shell": line.format(n), **json.loads(text.replace("{}", str(n)))} for n in range(4)]
    records = rf.batch(jobs, "-j4", "--write", ".", "--timeout", 20)
    assert [ending(each) for each in records] == [("exited", 0)] * 4, records
    assert rf.read("count") == "4\n"
    assert tree(rf.dir) == "at0 at1 at2 at3 count q0 q1 q2 q3".split()


def test_neighbours_can_be_edited_renamed_and_removed(anyone):
    rf = anyone
    for name in "abc":
        rf.write(name, "old\n")
    record = rf.job(
        shell="sed -i s/old/new/ a; mv b d; rm c; ls -A > out", write=".", produce="out"
    )
    assert (ending(record), rf.read("a"), rf.read("out")) == (("exited", 0), "new\n", "a\nd\nout\n")


@pytest.mark.parametrize("old", ["old", None])
@pytest.mark.parametrize("victims", ["init", "supervisor", "all"])
def test_after_a_crash_the_old_output_is_back_and_other_work_stays(anyone, victims, old):
    rf = anyone
    if old:
        rf.write("out", old)
    server = waiting_job(rf, "echo half > out; echo 1 > checkpoint", write=".", produce="out")
    if victims == "init":
        kill_inits(server.pid)
        assert server.record()["outcome"] == "lost"
    elif victims == "supervisor":
        server.process.kill()
    else:
        kill_supervisor_and_shims(server.process)
        assert rf.run("--", "true").returncode == 0
    until(lambda: tree(rf.dir) == ["checkpoint", "out"][: 1 + bool(old)] and is_back(rf, old))


def is_back(rf, old):
    try:
        return not old or rf.read("out") == old
    except FileNotFoundError:
        return False


@pytest.mark.slow
def test_an_output_that_was_made_after_a_crash_is_not_taken_for_the_jobs(rf):
    rf.write("out", "old")
    # In a /var/tmp of its own, so that no other test's start recovers it first.
    in_own_mounts(rf, f"mount --bind {rf.outside} /var/tmp")
    server = waiting_job(rf, "echo half > out", write=".", produce="out")
    kill_supervisor_and_shims(server.process)
    died = time.time()
    until(lambda: rf.write("out", "by hand").stat().st_ctime > died + 3.1)
    assert rf.run("--", "true").returncode == 0
    assert (rf.read("out"), rf.read("out.ringfence-old")) == ("by hand", "old")


def test_the_old_output_comes_back_though_the_job_removed_its_directory(rf):
    rf.write("d/e/out", "old")
    assert ending(rf.job(shell="rm -r d; exit 1", write=".", produce="d/e/out")) == ("exited", 1)
    assert rf.read("d/e/out") == "old"


@pytest.mark.parametrize("grant", ["disk", "disk/d"])
@pytest.mark.parametrize("status, content", [(0, "new"), (1, "old")])
def test_on_another_mount_the_old_output_waits_nearby(rf, grant, status, content):
    disk = rf.mkdir("disk")
    rf.write("../outside/d/out", "old")
    in_own_mounts(rf, f"mount --bind {rf.outside} {disk}")
    rf.job(shell=f"printf new > disk/d/out; exit {status}", write=grant, produce="disk/d/out")
    assert (tree(rf.outside), rf.read("../outside/d/out")) == (["d", "d/out"], content)


def test_two_supervisors_make_one_output_in_turns(rf):
    rf.write("out", "old")
    first = waiting_job(rf, "echo first > out", write=".", produce="out")
    second = rf.job(shell="echo second > out", write=".", produce="out", timeout=0.2)
    assert (second["outcome"], second["started_at"]) == ("timed_out", None)
    assert ending(let_finish(first)) == ("exited", 0) and rf.read("out") == "first\n"


def test_a_mount_point_stays_until_the_last_job_that_uses_it_has_ended(anyone):
    rf = anyone
    rf.write("../outside/f", "data")
    keys = {"write": ".", "mount": f"../outside:{rf.dir}/new/m"}
    first = waiting_job(rf, ":", **keys)
    second = Server(rf)
    job = {"shell": "echo; read _; cat new/m/f", "interactive": True, **keys}
    second.send({"op": "submit", "job": job, "stream": True})
    second.event("output")
    assert ending(let_finish(first)) == ("exited", 0) and tree(rf.dir) == ["new", "new/m"]
    assert let_finish(second)["stdout"] == "\ndata" and tree(rf.dir) == []


def test_a_mount_point_goes_after_a_crash_too_but_not_what_was_put_beside_it(rf):
    server = waiting_job(rf, "touch new/kept", write=".", mount=f"../outside:{rf.dir}/new/deep/m")
    kill_supervisor_and_shims(server.process)
    assert rf.run("--", "true").returncode == 0
    until(lambda: tree(rf.dir) == ["new", "new/kept"])


def test_no_job_can_see_the_log_of_what_to_undo(anyone):
    rf = anyone
    own = f"/var/tmp/.ringfence-{rf.uid}"
    done = rf.sh(f"test -d {own} && ! ls {own} && ! mkdir {own}/undo-x", "--write", "/var/tmp")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("mode", [0o755, 0o2755])
def test_no_job_can_change_anothers_pending_output(anyone, mode):
    rf = anyone
    rf.dir.chmod(mode)
    maker = waiting_job(rf, "echo true > out", produce="out")
    line = 'chmod -R u+rwX "$0"; find "$0" -type f | while read f; do echo false > "$f"; done'
    assert ending(rf.job(argv=["sh", "-c", line, str(rf.dir.parent)], write="..")) == ("exited", 0)
    assert ending(let_finish(maker)) == ("exited", 0) and rf.read("out") == "true\n"


def test_where_staging_cannot_be_hidden_a_change_to_it_is_no_success(rf):
    in_own_mounts(rf, f"mount --bind {rf.outside} {rf.mkdir('disk')}")
    maker = waiting_job(rf, "echo true > disk/out", produce="disk/out")
    rf.sh("chmod -R u+rwX .", "--write", rf.outside, "--cwd", rf.outside)
    assert let_finish(maker)["outcome"] == "output_failed" and not (rf.outside / "out").exists()


def test_a_staged_output_gets_the_group_of_its_directory(rf):
    if os.geteuid() != 0:
        pytest.skip("it takes root to give a directory another group")
    os.chown(rf.mkdir("out"), -1, 4321)
    (rf.dir / "out").chmod(0o2775)
    assert ending(rf.job(shell="mkdir out/d; touch out/d/f", produce="out/d")) == ("exited", 0)
    assert (rf.dir / "out/d/f").stat().st_gid == 4321


GRANTS = pytest.mark.parametrize("grant", [{}, {"write": "."}], ids=["staged", "in place"])


@GRANTS
def test_only_a_directory_that_a_job_produced_is_replaced(anyone, grant):
    rf = anyone
    rf.write("data/precious", "kept")
    make = {"shell": "mkdir data; touch data/new", "produce": "data", **grant}
    refused = rf.job(**make)
    assert refused["outcome"] == "start_failed" and "--replace-dirs" in refused["error"]["message"]
    assert rf.read("data/precious") == "kept"
    for keys in ({"replace_dirs": True}, {}):
        assert ending(rf.job(**make, **keys)) == ("exited", 0)
    assert rf.job(**{**make, "shell": "echo > data"})["outcome"] == "output_failed"
    assert tree(rf.dir) == ["data", "data/new"]
    assert rf.sh("cp -a data copy", "--write", ".").returncode == 0
    assert rf.job(shell="mkdir copy", produce="copy", **grant)["outcome"] == "start_failed"


@GRANTS
@pytest.mark.parametrize("old, new", [(0o600, 0o700), (0o640, 0o750), (0o644, 0o755)])
def test_replacing_a_private_file_leaves_it_private(anyone, grant, old, new):
    rf = anyone
    out = rf.write("out", "old", old)
    assert ending(rf.job(shell="echo > out; chmod 755 out", produce="out", **grant)) == (
        "exited",
        0,
    )
    assert stat.S_IMODE(out.stat().st_mode) == new


@GRANTS
def test_so_does_replacing_the_directory_that_holds_it(anyone, grant):
    anyone.write("input")
    anyone.job(shell="mkdir -p d/e; cd d/e; touch key open soft hard", produce="d", **grant)
    for name in ("key", "soft", "hard"):
        (anyone.dir / "d/e" / name).chmod(0o600)
    line = "mkdir -p d/e; cd d/e; touch key open; ln -s open soft; ln ../../input hard; true"
    assert ending(anyone.job(shell=line, produce="d", **grant)) == ("exited", 0)
    modes = [(anyone.dir / name).stat().st_mode for name in ("d/e/key", "d/e/open", "input")]
    assert list(map(stat.S_IMODE, modes)) == [0o600, 0o644, 0o644]


@pytest.mark.parametrize(
    "keys",
    [
        {"produce": "ro/y"},
        {"produce": "ro/y", "write": "."},
        {"produce": "ro/new/y"},
        {"mkdir": "ro/new"},
        {"stdout_file": "ro/y"},
        {"stdout_file": "ro/kept"},
    ],
)
def test_init_lends_a_user_no_permission(make_ringfence, keys):
    rf = make_ringfence(as_nobody=os.geteuid() == 0, uid=1000)
    rf.write("ro/kept", "kept", 0o444).parent.chmod(0o555)
    record = rf.job(shell="echo hi", **keys)
    (rf.dir / "ro").chmod(0o755)
    assert (record["outcome"], record["error"]["errno"]) == ("start_failed", "EACCES")
    assert (tree(rf.dir), rf.read("ro/kept")) == (["ro", "ro/kept"], "kept")


def test_a_stopped_job_puts_the_old_output_back(rf):
    rf.write("out", "old")
    server = waiting_job(rf, "echo half > out", write=".", produce="out")
    server.process.send_signal(signal.SIGTERM)
    assert server.record()["outcome"] == "cancelled" and rf.read("out") == "old"


def test_the_input_of_a_cancelled_job_does_not_end(rf):
    server = Server(rf, "--grace", "0.2")
    job = {"shell": "trap '' TERM; echo; cat", "interactive": True}
    server.send({"op": "submit", "job": job, "stream": True})
    server.event("output")
    server.process.send_signal(signal.SIGTERM)
    record = server.record()
    assert (record["outcome"], record["signal"]) == ("cancelled", signal.SIGKILL)


@pytest.mark.parametrize(
    "line, outputs", [("cat f > out; rm f", ["out", "missing"]), ("mv f out; false", ["out"])]
)
def test_an_output_that_may_be_the_only_copy_is_rescued_before_it_is_undone(rf, line, outputs):
    in_own_mounts(rf, f"mount --bind {rf.outside} /var/tmp")
    os.utime(rf.write("f", "only copy"), (1, 1))
    rf.write("out", "old")
    (path,) = rf.job(shell=line, write=".", produce=outputs)["rescued"]
    assert (tree(rf.dir), rf.read("out")) == (["out"], "old")
    assert rf.read(path.replace("/var/tmp", "../outside")) == "only copy"


@pytest.mark.parametrize("grant", [".", "d"])
def test_so_is_one_that_the_job_before_has_just_made(rf, grant):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 13):
        pytest.skip("file times within one clock tick cannot be ordered before Linux 6.13")
    in_own_mounts(rf, f"mount --bind {rf.outside} /var/tmp")
    rf.mkdir("d")
    lines = ["echo only copy > d/f; : > $O", "mv d/f $O; false", ": > $O; chmod +x $O; false"] * 5
    jobs = [
        {"shell": line, "produce": f"o{n}", "env": {"O": f"o{n}"}} for n, line in enumerate(lines)
    ]
    rf("batch", "-j1", "--write", grant, "--results", "../r", input=as_lines(jobs))
    assert [len(record["rescued"]) for record in rf.records("../r")] == [0, 1, 0] * 5


def test_a_staged_output_is_not_published_where_another_job_would_undo_it(rf):
    maker = waiting_job(rf, "echo first > out", write=".", produce="out")
    assert "another job" in rf.job(shell="echo second > out", produce="out")["error"]["message"]
    assert ending(let_finish(maker)) == ("exited", 0) and rf.read("out") == "first\n"
