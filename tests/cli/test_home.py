"""A job's directory and home are the real ones, or fail; nothing vanishes into a stand-in."""

import base64
import os
import pwd
import time
from pathlib import Path

import pytest
from harness import Server, ending, in_own_mounts, until

pytestmark = pytest.mark.quick


@pytest.mark.kernel
@pytest.mark.parametrize("place", ["home", "above", "/tmp", "/"])
def test_a_directory_that_is_too_broad_can_be_neither_listed_nor_written(anyone_jailed, place):
    rf = anyone_jailed
    home = rf.mkdir("users/me")
    settings = {
        "cwd": {"home": home, "above": home.parent}.get(place, place),
        "env": {"HOME": str(home)},
    }
    assert rf.sh("echo hi", **settings).stdout == "hi\n"
    for line in ("ls -l", "echo > rf-absent"):
        done = rf.sh(line, **settings)
        assert done.returncode != 0 and "hint:" in done.stderr, done.stderr


@pytest.mark.parametrize("outputs", [[], ["out"], ["sub/out"]])
@pytest.mark.parametrize("more", [{}, {"mount": "/s:scratch"}])
def test_there_relative_names_lead_to_the_grants(anyone, outputs, more):
    rf = anyone
    rf.write("a.c", "text")
    rf.env["HOME"] = str(rf.dir)
    line = "! ls && pwd && cat a.c && " + "".join(f"cp a.c {each} && " for each in outputs) + ":"
    record = rf.job(shell=line, read="a.c", produce=outputs, **more)
    assert (ending(record), record["stdout"]) == (("exited", 0), f"{rf.dir}\ntext"), record


def test_from_tmp_too(rf):
    if rf.dir.parts[1] != "tmp":
        pytest.skip("the tests' directory does not lie in /tmp")
    name = str(rf.write("a.c", "text").relative_to("/tmp"))
    assert rf.run("--read", name, "--", "cat", name, cwd="/tmp").stdout == "text"
    done = rf.run("--read", name, "--stdout-file", name, "--", "cat", name, cwd="/tmp")
    assert (done.returncode, rf.read("a.c")) == (125, "text")


def test_a_directory_is_open_again_for_the_next_job(rf):
    rf.write("d/f")
    rf.env["HOME"] = str(rf.dir)
    server = Server(rf, "-j1", "--read", "d")
    assert server.run("ls")["exit_code"] != 0
    assert server.run("ls", read_cwd=False, cwd=".")["stdout"] == "d\n"


@pytest.mark.parametrize("home", [None, "/rf-absent"])
@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_the_accounts_home_is_too_broad_whatever_home_says(rf, home, jail):
    account = pwd.getpwuid(os.geteuid()).pw_dir
    rf.write(".bashrc", "secret")
    in_own_mounts(rf, f"mount --bind {rf.dir} {account}; cd {account}")
    rf.env.pop("HOME")
    done = rf.use_jail(jail).run("--", "cat", ".bashrc", env={"HOME": home} if home else {})
    assert (done.returncode, done.stdout) == (1, "")


@pytest.mark.parametrize("name", ["archive", "deep/er/archive", ".local/share/archive"])
def test_a_grant_beneath_the_home_is_beneath_the_private_home_too(anyone_jailed, name):
    rf = anyone_jailed
    archive = rf.mkdir(f"../{name}")
    jobs = [
        f"mkdir -p ~/{name} ~/.local/share/other && mv {rf.write(n).name} ~/{name}/" for n in "fg"
    ]
    records = rf.batch(jobs, "-j1", "--write", ".", "--write", archive)
    assert [(ending(each), each["rescued"]) for each in records] == [(("exited", 0), [])] * 2
    assert sorted(os.listdir(archive)) == ["f", "g"]


def test_a_job_cannot_leave_another_link_for_the_next(jailed):
    deep = jailed.mkdir("../a/b")
    jobs = ["rm ~/a && ln -s /usr ~/a && echo done", "readlink ~/a"]
    records = jailed.batch(jobs, "-j1", "--read", deep)
    assert [each["stdout"] for each in records] == ["done\n", f"{deep.resolve().parent}\n"]


def test_a_job_that_removes_such_a_link_has_not_succeeded(jailed):
    deep = jailed.mkdir("../a/b")
    record = jailed.job(shell="rm -r ~/a", write=str(deep))
    assert record["outcome"] == "output_failed" and "only a symlink" in record["error"]["message"]


def test_a_grant_directly_in_the_home_is_a_real_directory_there(anyone):
    anyone.write("f")
    anyone.write("secret", "secret")
    anyone.mkdir("out")
    line = "cd ~; find work -name f; cat work/secret; echo > work/out/g; echo > work/h"
    assert anyone.job(shell=line, hide="secret", write="out")["stdout"] == "work/f\n"
    assert (anyone.dir / "out/g").exists() and not (anyone.dir / "h").exists()


@pytest.mark.parametrize("path", ["~/work/a.env", "$HOME/work/a.env", "*.env", "a.en?"])
def test_a_path_to_hide_that_no_shell_expanded_is_refused(jailed, path):
    jailed.write("a.env", "secret")
    record = jailed.job(shell="cat a.env", hide=path)
    assert record["outcome"] == "start_failed" and "not expanded" in record["error"]["message"]
    jailed.write(path, "secret")
    assert jailed.job(argv=["cat", path], hide=path)["exit_code"] == 1
    assert jailed.job(shell=":", hide=jailed.mkdir("a*b").name + "/absent")["exit_code"] == 0


def own_store(rf):
    """The directory in which rescued files then appear."""
    in_own_mounts(rf, f"mount --bind {rf.outside} /var/tmp")
    return rf.outside / f"ringfence-rescued-{rf.uid}"


def saved(rf, path):
    return rf.outside / Path(path).relative_to("/var/tmp")


@pytest.mark.parametrize(
    "line",
    ["./script", "mv f $TMPDIR/f", "mv f $TMPDIR", "mv f ~/f; exit 1", "mv f ~/.hidden"]
    + ['mkdir "$TMPDIR/.d"; mv f "$TMPDIR/.d/"'],
)
def test_a_file_that_was_moved_to_scratch_space_is_rescued(anyone_jailed, line):
    rf = anyone_jailed
    own_store(rf)
    rf.write("f", "only copy")
    rf.write("script", "#!/bin/sh\nmkdir -p ~/archive && mv f ~/archive/", 0o755)
    done = rf.sh(line, "--write", ".", "--result", "../r", "--no-hints")
    (path,) = rf.records("../r")[0]["rescued"]
    copy = saved(rf, path)
    assert (copy / "f" if copy.is_dir() else copy).read_text() == "only copy"
    assert path in done.stderr


def test_paths_that_are_not_utf8_are_exact_in_the_record(rf):
    own_store(rf)
    name = os.fsdecode(b"a\xff")
    start, out = rf.mkdir(name), rf.mkdir("out")
    line = f": > {out}/o > {out}/{name}; echo only copy > ~/{name}"
    rf.sh(line, "--cwd", start, "--write", start, "--produce", out / "o", "--result", "r")
    (record,) = rf.records("r")
    assert base64.b64decode(record["cwd_base64"]) == os.fsencode(start)
    assert list(map(base64.b64decode, record["discarded_base64"])) == [b"a\xff"]
    (path,) = map(base64.b64decode, record["rescued_base64"])
    assert saved(rf, os.fsdecode(path)).read_text() == "only copy\n"


def test_caches_and_what_could_be_no_only_copy_are_not_rescued(rf):
    store = own_store(rf)
    caches = (
        "cd; mkdir -p go/pkg/mod .cache; echo > go/pkg/mod/f; echo > .cache/f; echo > $(mktemp)"
    )
    jobs = [{"shell": caches, "write": "."}, {"shell": "echo > ~/f"}]
    jobs += [{"shell": "echo > f", "write": "../tmp", "read_cwd": False}]
    assert [(ending(each), each["rescued"]) for each in rf.batch(jobs)] == [(("exited", 0), [])] * 3
    assert not store.exists()


def test_the_store_is_bounded_and_a_file_that_cannot_be_saved_is_no_success(rf):
    store = own_store(rf)
    store.mkdir(0o700)
    (store / "1-4096-made").mkdir()
    os.utime(rf.write("f", "only copy"), (1, 1))
    assert ending(rf.job(shell="mv f ~", write=".")) == ("exited", 0)
    (kept,) = store.iterdir()
    time, size, kind = kept.name.split("-")
    assert (size, kind) == ("1", "moved")
    kept.rename(store / f"{time}-4096-moved")
    record = rf.job(shell="echo > ~/g", write=".")
    assert record["outcome"] == "output_failed" and "4 GiB" in record["error"]["message"]


def test_a_job_knows_its_users_name(anywhere):
    name = pwd.getpwuid(anywhere.uid).pw_name
    assert anywhere.sh("echo $USER $LOGNAME").stdout == f"{name} {name}\n"


@pytest.mark.parametrize(
    "line, keys",
    [
        ("mv f /s/", {"mount": "/s:scratch"}),
        ("mv /data/f g", {"mount": ".:/data:write", "read_cwd": False, "cwd": "/tmp"}),
        ("sed -i s/x/y/ ~/.d/rc", {"write": [".", "../.d/rc"]}),
    ],
)
def test_other_ways_into_scratch_space_are_rescued_too(rf, line, keys):
    own_store(rf)
    for name in ("f", "../.d/rc"):
        os.utime(rf.write(name, "only copy"), (1, 1))
    (path,) = rf.job(shell=line, **{"write": ".", **keys})["rescued"]
    assert saved(rf, path).read_text() == "only copy"


@pytest.mark.parametrize("name", ["f-$(echo 1).bak", "f-`echo 1`", "$$/f"])
def test_so_is_a_file_whose_name_the_shell_completes(rf, name):
    own_store(rf)
    rf.write("f", "only copy")
    (path,) = rf.job(shell=f"install -D f /tmp/{name} && rm f", write=".")["rescued"]
    copy = saved(rf, path)
    assert (copy / "f" if copy.is_dir() else copy).read_text() == "only copy"


@pytest.mark.parametrize("read_cwd", [True, False])
def test_a_file_that_was_moved_beside_an_output_is_rescued(anyone, read_cwd):
    rf = anyone
    own_store(rf)
    os.utime(rf.write("in/f", "only copy"), (1, 1))
    line = "echo > out/all; echo > out/all.d; mv in/f out/f.done"
    record = rf.job(shell=line, write="in", produce="out/all", read_cwd=read_cwd)
    assert (ending(record), record["discarded"]) == (("exited", 0), ["all.d", "f.done"])
    assert [saved(rf, path).read_text() for path in record["rescued"]] == ["only copy"]


@pytest.mark.parametrize("read_cwd", [True, False])
@pytest.mark.parametrize(
    "line", ["mv in/f out/a; false", "mkdir out/a; mv in/f out/a; false", "cp in/f out/a; rm in/f"]
)
def test_so_is_a_staged_output_that_is_not_published(rf, read_cwd, line):
    own_store(rf)
    os.utime(rf.write("in/f", "only copy"), (1, 1))
    rf.write("out/b", "old")
    keys = {"write": "in", "produce": ["out/a", "out/b"], "read_cwd": read_cwd}
    assert rf.job(shell="echo half > out/a; false", **keys)["rescued"] == []
    (path,) = rf.job(shell=line, **keys)["rescued"]
    copy = saved(rf, path)
    assert (copy / "f" if copy.is_dir() else copy).read_text() == "only copy"


def test_a_moved_output_that_cannot_be_saved_is_named(rf):
    (own_store(rf) / f"{time.time_ns()}-4096-moved").mkdir(0o700, parents=True)
    (rf.outside / f"ringfence-rescued-{rf.uid}").chmod(0o700)
    os.utime(rf.write("in/f", "only copy"), (1, 1))
    done = rf.sh("mv in/f out/a; false", "--write", "in", "--produce", "out/a")
    assert "could not be saved" in done.stderr


@pytest.mark.parametrize("keys", [{}, {"write": "."}])
def test_a_file_that_was_added_to_a_produced_directory_is_rescued(rf, keys):
    own_store(rf)
    job = {"shell": "mkdir -p d/e; echo > d/e/made", "produce": "d", **keys}
    assert [rf.job(**job)["rescued"] for _ in range(2)] == [[], []]
    published = time.time_ns()
    until(lambda: rf.write("d/e/notes", "mine").stat().st_ctime_ns > published)
    record = rf.job(**job)
    assert [saved(rf, path).read_text() for path in record["rescued"]] == ["mine"]
    assert os.listdir(rf.dir / "d/e") == ["made"]


def test_so_is_a_directory_that_was_moved_there_but_no_file_whose_mode_changed(rf):
    own_store(rf)
    rf.write("notes/a", "mine")
    job = {"shell": "mkdir -p d/e; echo > d/e/made", "produce": "d"}
    rf.job(**job)
    published = time.time_ns()
    until(lambda: rf.write("tick").stat().st_ctime_ns > published)
    (rf.dir / "notes").rename(rf.dir / "d/notes")
    (rf.dir / "d/e/made").chmod(0o600)
    (path,) = rf.job(**job)["rescued"]
    assert (saved(rf, path) / "a").read_text() == "mine"


def test_a_grant_of_the_whole_home_is_the_jobs_home(jailed):
    log = jailed.write("users/me/log", "1\n")
    jailed.env["HOME"] = str(log.parent)
    record = jailed.job(shell="echo 2 >> ~/log", write=str(log.parent))
    assert (log.read_text(), record["rescued"]) == ("1\n2\n", [])


def test_a_success_that_missed_a_file_in_the_home_gets_a_hint(rf):
    rf.write("a.txt")
    rf.env["HOME"] = str(rf.dir)
    assert "a.txt" in rf.run("--", "rm", "-f", "a.txt").stderr
    assert rf.run("--", "echo", "a.txt").stderr == ""
