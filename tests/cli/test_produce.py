"""Declared outputs appear whole or not at all, whatever the job does."""

import os
import random
import stat

import pytest
from harness import PYTHON, Server, beside, ending, finish, in_own_mounts, until
from outputs import kill_supervisor_and_shims, sights, staged, tree

pytestmark = pytest.mark.quick


def with_own_private_directory(rf):
    """`staged` then finds all staging, and it lies on another mount than any output."""
    in_own_mounts(rf, f"mount --bind {rf.mkdir('../var-tmp')} /var/tmp")


def stage_beside(rf):
    """What a directory passes on to new files, they can get only in it."""
    rf.mkdir("out").chmod(0o2755)


@sights
@pytest.mark.parametrize("beside_it", [False, True])
def test_an_output_replaces_the_old_one_which_the_job_never_sees(anyone, sight, beside_it):
    rf = anyone
    old = rf.write("out/a", "old").stat().st_ino
    rf.write("out/neighbour", "n")
    if beside_it:
        stage_beside(rf)
    line = "ls -A out; echo new > out/a.tmp; mv out/a.tmp out/a"
    record = rf.job(shell=line, produce="out/a", **sight)
    assert ending(record) == ("exited", 0), record
    assert record["stdout"] == ("" if "read_cwd" in sight else "neighbour\n")
    assert record["produced"] == [{"path": f"{rf.dir}/out/a", "bytes": 4}]
    assert (record["discarded"], record["cwd"]) == ([], str(rf.dir))
    made = rf.dir / "out/a"
    assert (made.read_text(), made.stat().st_uid, os.listxattr(made)) == ("new\n", rf.uid, [])
    assert made.stat().st_ino != old and tree(rf.dir / "out") == ["a", "neighbour"]
    assert not staged(rf)


@sights
@pytest.mark.parametrize(
    "last, keys, end",
    [
        ("exit 3", {}, ("exited", 3)),
        ("kill -9 $$", {}, ("signaled", 9)),
        ("trap 'exit 0' TERM; sleep 1000 & wait", {"timeout": 0.5}, ("timed_out", 0)),
        ("seq 100", {"output_max": 10}, ("limit_exceeded", "output_max")),
    ],
)
def test_any_other_end_leaves_the_old_file(rf, sight, last, keys, end):
    rf.write("out/a", "old")
    record = rf.job(shell=f"echo half > out/a; {last}", produce="out/a", **sight, **keys)
    assert (ending(record)[0], record["produced"]) == (end[0], [])
    assert rf.read("out/a") == "old" and not staged(rf)
    assert record["stdout_truncated"] == ("output_max" in keys)


@sights
@pytest.mark.parametrize(
    "act, says",
    [
        (":", "did not make it"),
        ("mkfifo out/b", "special file"),
        ("mkdir -p out/b/c; mkfifo out/b/c/f", "'c/f' in it is a special file"),
        ("ln -s ../../outside out/b", "is a symlink to"),
        ("mkdir out/b; ln -s ../../../outside out/b/l", "'l' in it is a symlink to"),
    ],
)
def test_one_unfit_output_keeps_all_from_being_published(rf, sight, act, says):
    rf.write("out/a", "old")
    rf.write("out/b", "old")
    record = rf.job(shell=f"echo new > out/a; {act}", produce=["out/a", "out/b"], **sight)
    assert (record["outcome"], record["exit_code"], record["produced"]) == ("output_failed", 0, [])
    assert says in record["error"]["message"] and "out/b" in record["error"]["message"]
    assert (rf.read("out/a"), rf.read("out/b")) == ("old", "old") and not staged(rf)


def test_run_exits_125_without_its_output_and_report_counts_it(rf):
    done = rf.run("--produce", "a", "--result", "../record", "--", "true")
    assert done.returncode == 125 and "did not make it" in done.stderr
    assert "output_failed" in rf("report", "../record").stdout


@pytest.mark.kernel
@sights
def test_a_directory_replaces_a_directory_whole(anyone, sight):
    rf = anyone
    rf.write("out/d/stale", "old")
    line = """mkdir -p out/d/sub out/d/closed; cd out/d; echo 12 > f; ln f sub/hard; chmod 6755 f
    chmod 2755 sub; ln -s ../f sub/up; ln -s sub/../f back; ln -s $PWD/f whole; ln -s none dangling
    echo 1 > closed/in; chmod 0 closed"""
    record = rf.job(shell=line, produce="out/d/", replace_dirs=True, **sight)
    assert record["produced"] == [{"path": f"{rf.dir}/out/d", "bytes": 8}], record
    made = rf.dir / "out/d"
    (made / "closed").chmod(0o755)
    assert tree(made) == "back closed closed/in dangling f sub sub/hard sub/up whole".split()
    assert [stat.S_IMODE((made / name).stat().st_mode) for name in ("f", "sub")] == [0o755] * 2
    assert set(os.listxattr(made)) <= {"user.ringfence.produced"} and not staged(rf)


def test_a_file_and_a_directory_replace_each_other_and_a_link_is_not_followed(rf):
    target = rf.write("../outside/target", "kept")
    (rf.dir / "a").symlink_to(target)
    for line in ("echo > a", "mkdir a; echo > a/f", "echo last > a"):
        assert ending(rf.job(shell=line, produce="a", replace_dirs=True)) == ("exited", 0)
    assert (rf.read("a"), target.read_text()) == ("last\n", "kept")


@pytest.mark.parametrize(
    "leaf, outcome", [("open('f', 'w')", "exited"), ("os.mkfifo('f')", "output_failed")]
)
@pytest.mark.unsanitized
def test_no_tree_is_too_deep(rf, leaf, outcome):
    script = f"import os\nfor _ in range(5000): os.mkdir('d'); os.chdir('d')\n{leaf}"
    job = {"argv": [PYTHON, "-c", script], "produce": "d"}
    record = rf.batch([job], under=["prlimit", "--nofile=256"])[0]
    assert record["outcome"] == outcome and os.listdir(rf.tmp) == []


def test_a_hard_link_cannot_carry_a_host_file_out(rf):
    rf.write("w/file", "host's")
    record = rf.job(shell="ln w/file out/a || cp w/file out/a", produce="out/a", write="w")
    assert ending(record) == ("exited", 0) and (rf.dir / "out/a").stat().st_nlink == 1


def test_what_else_was_written_is_dropped_and_named(anyone):
    rf = anyone
    rf.write("input", "as it was")
    rf.write("src/gone")
    line = "echo >> input; rm src/gone; echo > src/new; mkdir dir; cp input out"
    record = rf.job(shell=line, produce="out")
    assert record["discarded"] == ["dir", "input", "src/gone", "src/new"]
    assert (tree(rf.dir), rf.read("input")) == (["input", "out", "src", "src/gone"], "as it was")
    many = rf.job(shell="touch out $(seq 100 200)", produce="out")
    assert many["discarded"] == [str(name) for name in range(100, 120)]


@pytest.mark.parametrize("status", [0, 1])
def test_a_write_grant_still_holds_beside_an_output(anyone, status):
    rf = anyone
    rf.write("log", "first\n")
    (rf.dir / "link").symlink_to("log")
    line = f"echo second >> link; echo > new; echo > out; rm link; exit {status}"
    record = rf.job(shell=line, produce="out", write=".")
    assert (record["discarded"], rf.read("log")) == ([], "first\nsecond\n")
    assert tree(rf.dir) == ["log", "new", "out"][: 3 - status]


def test_if_one_cannot_be_put_in_place_the_others_are_taken_back(rf):
    pipe = rf.fifo("../outside/pipe")
    rf.write("a/old", "old")
    server = Server(rf)
    outputs = ["a/new", "a/old", "z/last"]
    server.submit(shell=f"touch {' '.join(outputs)}; cat {pipe}", produce=outputs, read=str(pipe))
    with open(pipe, "w"):
        (rf.dir / "z").rename(rf.dir / "moved")
    assert server.record()["outcome"] == "output_failed"
    assert (tree(rf.dir), rf.read("a/old")) == (["a", "a/old", "moved"], "old")


def test_ar_and_strip_work_on_inputs_in_the_outputs_own_directory(anyone):
    rf = anyone
    rf.write("a.c", "int main(void) { return 0; }")
    rf.write("out/a.a", "no archive")
    jobs = [
        {"shell": "cc -c a.c -o out/a.o", "read": "a.c", "produce": "out/a.o"},
        {"shell": "ar rcs out/a.a out/a.o", "read": "out/a.o", "produce": "out/a.a"},
        {"shell": "cc out/a.a -o out/a && strip out/a", "read": "out/a.a", "produce": "out/a"},
    ]
    records = rf.batch(jobs, "-j1", "--no-read-cwd")
    assert [(ending(each), each["discarded"]) for each in records] == [(("exited", 0), [])] * 3
    assert finish(rf.spawn(["out/a"])).returncode == 0


def test_beneath_a_mount_it_is_seen_at_every_place(anyone):
    rf = anyone
    rf.write("out/a", "old")
    line = "ls /src/out /out; echo new > /out/a; cat /src/out/a; ls $0 2> /dev/null"
    keys = {"mount": [".:/src", "out:/out"], "produce": "out/a", "read_cwd": False}
    record = rf.job(argv=["sh", "-c", f"{line}; :", str(rf.dir)], **keys)
    assert (record["stdout"], rf.read("out/a")) == ("/out:\n\n/src/out:\nnew\n", "new\n")


def test_a_filter_may_replace_its_own_stdin(rf):
    rf.write("list", "b\na\n")
    assert ending(rf.job(shell="sort > list", stdin_file="list", produce="list")) == ("exited", 0)
    assert rf.read("list") == "a\nb\n"


@pytest.mark.parametrize("beside_it", [False, True])
def test_many_jobs_produce_into_one_directory_and_see_no_half_of_anothers(anyone, beside_it):
    rf = anyone
    if beside_it:
        stage_beside(rf)
    line = "find out -name '*.tmp' -o -name '.ring*'; echo {0} > out/x.tmp; mv out/x.tmp out/{0}"
    jobs = [{"shell": line.format(n), "produce": f"out/{n}"} for n in range(150)]
    records = rf.batch(jobs, "-j16")
    assert {(ending(each), each["stdout"]) for each in records} == {(("exited", 0), "")}
    assert all(rf.read(f"out/{n}") == f"{n}\n" for n in range(150)) and not staged(rf)


def test_an_output_is_not_held_in_memory(rf):
    record = rf.job(shell="head -c 40M /dev/zero > big", produce="big", tmp_size="1M")
    assert record["produced"][0]["bytes"] == (rf.dir / "big").stat().st_size == 40 << 20


@pytest.mark.parametrize("last, end", [("", ("exited", 1)), ("; true", ("output_failed", 0))])
def test_a_full_disk_leaves_the_old_file(anyone, last, end):
    rf = anyone
    out = rf.mkdir("out")
    in_own_mounts(
        rf,
        f"mount -t tmpfs -o size=1M,uid={rf.uid},gid={rf.uid} none {out}; echo old > {out}/a",
        "-u",
    )
    server = Server(rf)
    record = server.run(f"head -c 2M /dev/zero > out/a{last}", produce="out/a")
    assert ending(record) == end
    assert "disk is full" in record["error"]["message"] if last else "No space" in record["stderr"]
    beside(server.pid, f'[ "$(ls -A {out}; cat {out}/a)" = "a\nold" ]')


@pytest.mark.kernel
def test_a_directory_with_a_mount_inside_can_hold_outputs_but_cannot_be_one(anyone):
    rf = anyone
    sub = rf.mkdir("d/sub")
    rf.write("input", "in\n")
    in_own_mounts(rf, f"mount -t tmpfs none {sub}; echo mounted > {sub}/f")
    record = rf.job(shell="cat input d/sub/f > out", produce="out")
    assert (ending(record), record["discarded"], rf.read("out")) == (
        ("exited", 0),
        [],
        "in\nmounted\n",
    )
    for path in ("d", "d/sub"):
        assert "something is mounted" in rf.job(shell=":", produce=path)["error"]["message"]


def test_hidden_and_private_files_stay_so_beside_an_output(anyone):
    rf = anyone
    rf.write("secret", "secret")
    line = "cat secret results; ln secret out || cp secret out || echo > out"
    (record,) = rf.batch(
        [{"shell": line, "produce": "out", "hide": "secret"}], "--results", "results"
    )
    assert (record["stdout"], rf.read("out")) == ("", "\n")


@pytest.mark.parametrize(
    "keys, says",
    [
        ({"produce": ["d", "d/a"]}, "both produced and the directory of the output"),
        ({"produce": "d", "read": "d/in"}, "both produced and the directory of a read grant"),
        ({"produce": "d", "write": "d"}, "both produced and a write grant"),
        ({"produce": "d", "cwd": "d"}, "the working directory"),
        ({"produce": "d/in", "stdout_file": "d/in"}, "a stream's file"),
        ({"produce": "d/in", "hide": "d"}, "both produced and hidden"),
        ({"produce": "d/a", "cwd": ".", "files": {"d/a": ""}}, "one of the job's files"),
        ({"produce": "/rf-absent/a", "mount": "d:/rf-absent"}, "such as"),
        ({"produce": "d", "mount": "d:/d"}, "mount the directory that holds it"),
        ({"produce": "d/in/a"}, "Not a directory"),
        ({"produce": "pipe"}, "special file"),
        ({"produce": "/dev/null"}, "every job has its own"),
        ({"produce": "d/.."}, "end the path in a name"),
        ({"produce": "results"}, "where the results are"),
    ],
)
def test_a_bad_combination_is_refused_and_nothing_is_lost(rf, keys, says):
    rf.write("d/in", "kept")
    rf.fifo("pipe")
    (record,) = rf.batch([{"shell": ":", **keys}], "--results", "results")
    assert record["outcome"] == "start_failed" and says in record["error"]["message"]
    assert rf.read("d/in") == "kept" and not os.path.exists("/rf-absent")


def test_a_directory_that_the_user_cannot_write_is_refused_at_the_start(make_ringfence):
    record = make_ringfence(as_nobody=os.geteuid() == 0).job(shell="echo ran", produce="/usr/rf-a")
    assert (record["outcome"], record["error"]["errno"]) == ("start_failed", "EACCES")


def test_no_output_follows_a_link_that_a_job_planted(rf):
    jobs = [
        {"shell": f"ln -s {rf.outside} w/link", "mkdir": "w"},
        {"shell": ":", "produce": "w/link/new/a"},
    ]
    assert rf.batch(jobs, "-j1")[1]["error"]["errno"] == "ELOOP" and tree(rf.outside) == []


@pytest.mark.parametrize("beside_it", [False, True])
def test_any_next_start_removes_what_a_crash_left_but_not_what_is_in_use(
    anyone, sleeper, beside_it
):
    rf = anyone
    with_own_private_directory(rf)
    if beside_it:
        stage_beside(rf)
    process = rf.start("run", "--produce", "out/a", "--", "sh", "-c", f"echo > out/a; {sleeper}")
    sleeper.await_count(1)
    assert rf.run("--", "true").returncode == 0 and len(staged(rf)) == 1 + beside_it
    kill_supervisor_and_shims(process)
    process.wait()
    assert staged(rf)
    assert rf.run("--", "true").returncode == 0 and not staged(rf) and tree(rf.dir) == ["out"]


@pytest.mark.load
@pytest.mark.slow
def test_a_supervisor_killed_at_random_moments_leaves_no_half_output(rf):
    dice = random.Random(os.environ.get("RINGFENCE_SEED", "1"))
    rf.mkdir("beside").chmod(0o2755)
    outputs = ["out/file", "out/directory", "beside/file", "beside/directory"]
    versions = set()
    for kill in range(200):
        write = f"for n in 1 2 3; do echo {kill} >> $0; done"
        fill = f"mkdir $0; for f in a b; do sh -c '{write}' $0/$f; done"
        lines = {"file": write, "directory": fill}
        jobs = [
            {"argv": ["sh", "-c", lines[os.path.basename(o)], o], "produce": o} for o in outputs
        ]
        server = Server(rf, "-j4")
        server.send(*({"op": "submit", "job": job} for job in jobs * 10))
        process = server.process
        # Among four jobs at once, the others are anywhere in their lives when one ends.
        for _ in range(dice.randint(1, 4)):
            server.record()
        dice.choice([kill_supervisor_and_shims, type(process).kill])(process)
        finish(rf.started.pop())
        until(lambda: rf.run("--", "true").returncode == 0 and not staged(rf))
        for path in filter(os.path.exists, (rf.dir / output for output in outputs)):
            parts = [path / "a", path / "b"] if path.is_dir() else [path]
            numbers = "".join(part.read_text() for part in parts).split()
            assert len(numbers) == 3 * len(parts) and len(set(numbers)) == 1, (kill, path)
            versions.add(numbers[0])
    assert len(versions) == 200


@pytest.mark.parametrize("keys", [{"argv": ["d/link"]}, {"argv": ["true"], "read": "d/link"}])
def test_the_way_to_a_link_does_not_pass_for_an_output(rf, keys):
    rf.write("d/kept")
    (rf.dir / "d/link").symlink_to("/usr/bin/true")
    record = rf.job(produce="d", read_cwd=False, **keys)
    assert record["outcome"] == "start_failed" and tree(rf.dir) == ["d", "d/kept", "d/link"]


def test_an_output_may_be_named_through_a_link(rf):
    (rf.dir / "link").symlink_to(rf.mkdir("real"))
    record = rf.job(shell=f"echo > {rf.dir}/link/a", produce="link/a", read_cwd=False)
    assert ending(record) == ("exited", 0) and rf.read("real/a") == "\n"


@pytest.mark.load
def test_passing_the_default_output_limit_publishes_nothing(rf):
    record = rf.job(shell=f"echo > a; exec head -c {(1 << 30) + 1} /dev/zero", produce="a")
    assert ending(record) == ("limit_exceeded", "output_max") and tree(rf.dir) == []


@pytest.mark.parametrize("keys", [{"root": "d"}, {"hide": "d"}])
@pytest.mark.parametrize("path", ["d/a", "d/new/deep/a"])
def test_a_refused_output_leaves_no_directory(rf, keys, path):
    rf.mkdir("d")
    assert "cannot produce" in rf.job(shell=":", produce=path, **keys)["error"]["message"]
    assert tree(rf.dir) == ["d"]


def test_an_overlay_with_a_mount_inside_stays_writable_beside_an_output(rf):
    rf.write("f", "1")
    in_own_mounts(rf, f"mount -t tmpfs none {rf.mkdir('sub')}")
    record = rf.job(shell="echo 2 >> f && touch sub/new && cp f out", overlay=".", produce="out")
    assert (ending(record), rf.read("f"), rf.read("out")) == (("exited", 0), "1", "12\n")


def test_the_commands_say_what_was_dropped(rf):
    assert "'extra'" in rf.sh("touch a extra", "--produce", "a").stderr
    record = rf.job(shell="touch d/a d/x e/a e/x", produce=["d/a", "e/a"])
    assert record["discarded"] == [f"{rf.dir}/d/x", f"{rf.dir}/e/x"]
    assert "private home" in rf.job(shell="touch b", produce="b", collect="b")["error"]["message"]


def test_bench_measures_a_command_that_produces(rf):
    done = rf("bench", "--runs", 2, "-L", "n", "1,2", "--produce", "b{n}", "touch b{n}")
    assert (done.returncode, tree(rf.dir)) == (0, ["b1", "b2"]), done.stderr
