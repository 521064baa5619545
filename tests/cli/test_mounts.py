"""`mount`, `overlay` and `root`, and where a job starts among them."""

import os
import shutil
import subprocess

import pytest
from harness import Server, ending, finish, in_own_mounts

pytestmark = pytest.mark.quick


def output(rf, line, **keys):
    record = rf.job(shell=line, **keys)
    assert record["outcome"] == "exited", record["error"]
    return record["stdout"]


def refusal(rf, **keys):
    record = rf.job(**({} if "argv" in keys else {"shell": ":"}), **keys)
    assert record["outcome"] == "start_failed", record
    return record["error"]["message"]


def names(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


@pytest.mark.kernel
def test_each_access_of_a_mount(anyone):
    rf = anyone
    for name in "rwo":
        rf.write(f"{name}/f", name)
    mounts = [
        "r:/m/r",
        "w:/m/w:write",
        {"from": "o", "to": "/m/o", "access": "overlay"},
        "/m/s:scratch",
    ]
    line = "cd /m; cat */f; for d in * .; do echo $d > $d/f && cat $d/f; done"
    assert output(rf, line, mount=mounts, read_cwd=False) == "orwo\ns\nw\n"
    assert [rf.read(f"{name}/f") for name in "rwo"] == ["r", "w\n", "o"]


def test_mounts_take_placeholders_and_an_items_colon_stays_text(rf):
    rf.write("a:b", "text")
    words = ["--mount", "{}:/in/{#}", "--hostname", "h{#}", "--user", "{#}"]
    done = rf("batch", *words, "--shell-line", ": {}; cat /in/1; hostname; id -u", ":::", "a:b")
    assert done.stdout == "texth1\n1\n"


@pytest.mark.parametrize("access", ["read", "write", "overlay"])
def test_a_mount_needs_no_point_and_leaves_none_on_the_host(anyone, access):
    rf = anyone
    rf.write("a/sub/old", "old ")
    (rf.dir / "a/link").symlink_to("sub/old")
    rf.write("b/f", "new ")
    places = ["/src/gen", "/src/sub/deep/er", "/usr/share/rf-new", "/etc/rf-new", "/dev/rf-new"]
    line = (
        "cat /src/link"
        + "".join(f" {place}/f" for place in places)
        + "; touch /src/sub/deep/x && rm /src/sub/deep/x || echo refused"
    )
    mounts = [f"b:{place}" for place in places] + [f"a:/src:{access}"]
    assert output(rf, line, mount=mounts) == "old " + "new " * 5 + "refused\n" * (access != "write")
    assert names(rf.dir / "a") == ["link", "sub", "sub/old"]


def test_a_mount_in_etc_uncovers_no_private_file(rf):
    rf.write("f")
    line = "cat /etc/shadow > /dev/null || echo withheld"
    assert output(rf, line, mount="f:/etc/rf-new") == "withheld\n"
    assert output(rf, line, files={"/etc/hosts": ""}) == "withheld\n"


def test_the_program_and_the_start_are_found_in_the_view(anyone):
    rf = anyone
    rf.write("kit/bin/tool", "#!/bin/sh\npwd", 0o755)
    for keys in [
        {"argv": ["/kit/bin/tool"], "cwd": "/kit"},
        {"argv": ["bin/tool"], "cwd": "/kit"},
        {"argv": ["tool"], "cwd": "/kit", "env": {"PATH": "/kit/bin"}},
    ]:
        record = rf.job(mount="kit:/kit", **keys)
        assert (record["stdout"], record["cwd"]) == ("/kit\n", "/kit"), record
    assert output(rf, "pwd; ls", mount="kit/bin/tool:/src/tool", cwd="/src") == "/src\ntool\n"
    assert "cannot start in '/kit/absent'" in refusal(rf, mount="kit:/kit", cwd="/kit/absent")


def test_an_explicit_cwd_is_kept_for_what_lies_beneath_it(anyone_jailed):
    rf = anyone_jailed
    rf.write("src/a", "a")
    rf.write("src/b", "b")
    keys = {"read": "src/a", "read_cwd": False}
    assert output(rf, "pwd; cat src/a src/b", cwd=".", **keys) == f"{rf.dir}\na"
    assert output(rf, 'test "$PWD" = "$HOME" && echo home', **keys) == "home\n"


@pytest.mark.parametrize("keys", [{}, {"mount": "/s:scratch"}], ids=["lasting", "own tree"])
def test_a_directory_that_only_holds_a_grant_is_read_only(anyone, keys):
    rf = anyone
    rf.write("d/f")
    server = Server(rf, "-j1")
    line = f"for d in {rf.dir}/d {rf.dir} {rf.dir.parent} /tmp; do touch $d/x && echo $d; done"
    for _ in range(2):
        assert server.run(line, read="d/f", read_cwd=False, **keys)["stdout"] == "/tmp\n"
    assert server.run("ls -A /tmp", read_cwd=False)["stdout"] == ""


def test_an_overlays_changes_vanish_and_reach_no_other_job(anyone):
    rf = anyone
    rf.write("d/changed", "1")
    rf.write("d/sub/removed", "2")
    server = Server(rf, "-j1", "--overlay", "d")
    line = "cd d; cat changed sub/*; echo 3 >> changed; rm -r sub; mkdir sub"
    line += "; echo > new; cat changed; ls . sub"
    for _ in range(2):
        assert server.run(line)["stdout"] == "1213\n.:\nchanged\nnew\nsub\n\nsub:\n"
    assert names(rf.dir / "d") == ["changed", "sub", "sub/removed"]


def test_an_overlay_is_bounded_by_tmp_size(rf):
    record = rf.job(shell="head -c 2M /dev/zero > big", overlay=".", tmp_size="1M")
    assert ending(record) == ("exited", 1) and "No space" in record["stderr"]


@pytest.mark.kernel
def test_an_overlay_copes_with_mounts_inside(anyone):
    rf = anyone
    rf.write("d/top", "top ")
    rf.write("d/big", "x" * 2_000_000)
    rf.write("d/plain/f", "plain ")
    rf.write("d/deep/m/covered", "covered ")
    rf.fifo("d/pipe")
    (rf.dir / "d/link").symlink_to("top")
    os.utime(rf.dir / "d/top", (1, 1))
    point = rf.dir / "d/deep/m"
    ids = f"{rf.uid}:{rf.uid}"
    in_own_mounts(
        rf,
        f"mount -t tmpfs none {point}; printf mounted > {point}/f; chown {ids} {point} {point}/f",
    )
    line = """cd d; stat -c %Y top; cat link plain/f deep/m/*
    for f in top plain/f deep/m/f deep/new; do echo + >> $f || exit; done; rm big link; cat top"""
    assert output(rf, line, overlay="d", tmp_size="1M") == "1\ntop plain mountedtop +\n"
    assert rf.read("d/top") == "top " and not (rf.dir / "d/deep/new").exists()


def test_a_write_grant_in_an_overlay_reaches_the_host(rf):
    rf.mkdir("d/w")
    output(rf, "touch d/lost d/w/kept", overlay="d", write="d/w")
    assert names(rf.dir / "d") == ["w", "w/kept"]


@pytest.mark.parametrize("access", ["read", "write", "overlay"])
@pytest.mark.parametrize("name", ["d/sub/secret", "/src/sub/secret"])
def test_what_is_hidden_is_hidden_at_every_place(anyone, access, name):
    rf = anyone
    rf.write("d/sub/secret", "secret")
    line = "cat d/sub/secret /src/sub/secret /again/secret /all/results"
    line += "; mv /src/sub /src/moved; cat /src/moved/*"
    job = {"shell": line, "mount": [f"d:/src:{access}", "d/sub:/again", ".:/all"], "hide": name}
    (record,) = rf.batch([job], "--results", "results")
    assert (record["outcome"], record["stdout"]) == ("exited", "")
    assert "/all/results: Permission denied" in record["stderr"]
    assert rf.read("d/sub/secret") == "secret"


def test_no_symlink_in_a_mount_leads_set_up_to_the_host(rf):
    program = rf.write("../outside/program", "#!/bin/sh\necho escaped", 0o755).resolve()
    rf.write("b/f", "b")
    for name, target in {
        "absolute": rf.outside,
        "relative": "../../outside",
        "run": program,
    }.items():
        (rf.mkdir("a") / name).symlink_to(target)
    for link in ("absolute", "relative"):
        line = f"cat /a/{link}/new/f /a/{link}/given /a/{link}/program"
        keys = {"mount": ["a:/a", f"b:/a/{link}/new"], "files": {f"/a/{link}/given": "g"}}
        record = rf.job(shell=line, collect=f"/a/{link}/program", read_cwd=False, **keys)
        assert (record["stdout"], *record["files"].values()) == ("bg", None)
        assert "cannot start in" in refusal(rf, mount="a:/a", cwd=f"/a/{link}", read_cwd=False)
    assert "No such file" in refusal(rf, argv=["/a/run"], mount="a:/a")
    assert names(rf.outside) == ["program"]


def test_no_mount_follows_a_link_that_a_job_planted(rf):
    rf.mkdir("w")
    jobs = [{"shell": f"ln -s {rf.outside} /w/link", "mount": "w:/w:write"}]
    jobs += [{"shell": ":", "mount": m} for m in ("w/link:/in", ["w:/w", "/w/link/a:scratch"])]
    jobs += [{"shell": ":", key: "w/link"} for key in ("root", "overlay")]
    assert [each["error"]["errno"] for each in rf.batch(jobs, "-j1")[1:]] == ["ELOOP"] * 4


@pytest.mark.parametrize(
    "mount, says",
    [
        ("d:src", "is relative"),
        ("d", "is not FROM:TO"),
        ("d:/", "use root"),
        ("d:/d:rw", "use read, write, overlay or scratch"),
        ("d:/d:scratch", "has no FROM"),
        (":/d", "has no FROM"),
        ("a:b:/d:read", "too many colons"),
    ],
)
def test_a_malformed_mount_is_bad_usage(rf, mount, says):
    done = rf.run("--mount", mount, "--", "true")
    assert done.returncode == 125 and says in done.stderr


@pytest.mark.parametrize(
    "keys, says",
    [
        ({"mount": ["d:/x", "e:/x/"]}, "cannot be both"),
        ({"mount": ["d:/x", "/x:scratch"]}, "cannot be both"),
        ({"mount": "d:/usr/share", "read": "/usr/share"}, "cannot be both"),
        ({"mount": "d/f:/x", "files": {"/x": ""}}, "cannot be both"),
        ({"overlay": "d", "write": "d"}, "cannot be both"),
        ({"mount": "absent:/x"}, "FROM must exist"),
        ({"mount": "d/f:/usr"}, "has a directory at '/usr'"),
        ({"mount": "d:/etc/passwd"}, "has a file at"),
        ({"mount": ["d/f:/x", "e:/x/y"]}, "Not a directory"),
        ({"mount": "d:/proc/sys"}, "every job has its own"),
        ({"mount": "d/f:/dev/pts/x"}, "every job has its own"),
        ({"mount": "d:/dev"}, "every job has its own"),
        ({"mount": "/proc:/p"}, "the host's /proc"),
        ({"mount": "d/f:/x", "hide": "d"}, "it is hidden by"),
        ({"overlay": "d/f"}, "not a directory"),
        ({"overlay": "absent"}, "No such file"),
        ({"root": "d/f"}, "not a directory"),
        ({"root": "d"}, "lacks it"),
        ({"root": "d", "argv": ["true"]}, "lacks it"),
    ],
)
def test_a_bad_combination_is_refused_with_its_cause(rf, keys, says):
    rf.write("d/f")
    rf.mkdir("e")
    assert says in refusal(rf, **keys)


def make_root(rf):
    """The host's shell, cat and ls, with their libraries."""
    root = rf.mkdir("../outside/image").resolve()
    for program in ("/bin/sh", "/bin/cat", "/bin/ls"):
        listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout.split()
        for path in [program, *(word for word in listed if word.startswith("/"))]:
            copy = root / "usr" / path.removeprefix("/usr").lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    for directory in (root / "usr").iterdir():
        (root / directory.name).symlink_to(f"/usr/{directory.name}")
    (root / "etc").mkdir()
    (root / "etc/issue").write_text("the image\n")
    return root


@pytest.mark.kernel
def test_a_root_stands_for_the_system_and_is_never_changed(anyone):
    rf = anyone
    root = make_root(rf)
    rf.write("here", "granted\n")
    before = names(root)
    line = """cat /etc/issue here /etc/new/here /dev/null; ls /usr/bin /proc/self/ns/mnt
    for d in / /etc /usr/bin /tmp $HOME /dev/shm; do echo 2> /dev/null > $d/x && echo $d; done"""
    seen = output(rf, line, root=str(root), mount=".:/etc/new")
    shown = "the image granted granted /proc/self/ns/mnt /usr/bin: cat ls sh"
    assert seen.split() == [*shown.split(), "/tmp", "/ringfence-home", "/dev/shm"]
    assert names(root) == before
    assert output(rf, "pwd", root=str(root), cwd="/etc") == "/etc\n"
    assert "lacks it" in refusal(rf, root=str(root), argv=["/usr/bin/env"])
    assert "never changed" in refusal(rf, root=str(root), produce=f"{root}/etc/a")
    assert output(rf, "cat /etc/issue", root=str(root), hide="/etc/issue") == ""


def test_no_symlink_in_a_root_leads_set_up_to_the_host(rf):
    root = make_root(rf)
    target = rf.write("../outside/target/secret", "secret").parent.resolve()
    for name in ("tmp", "proc", "dev", "ringfence-home", "mnt", "etc/resolv.conf", "etc/sub"):
        (root / name).symlink_to(target / "f" if "resolv" in name else target)
    rf.write("b/f", "b")
    keys = {"root": str(root), "mount": ["b:/mnt/one", "b:/etc/sub/two"], "net": "host"}
    line = "cat /mnt/one/f /etc/sub/two/f /tmp/given"
    line += "; cat /*/secret /etc/sub/secret; ls /proc/self/ns/mnt"
    assert output(rf, line, files={"/tmp/given": "g"}, **keys) == "bbg/proc/self/ns/mnt\n"
    assert names(target) == ["secret"]


def test_a_root_without_the_loader_says_so(rf):
    root = make_root(rf)
    for loader in root.glob("usr/**/ld-*"):
        loader.unlink()
    assert "is missing from the root" in refusal(rf, root=str(root))


@pytest.mark.load
@pytest.mark.parametrize(
    "jail, key", [("namespace", "read"), ("namespace", "mount"), ("landlock", "read")]
)
def test_twenty_thousand_inputs_need_few_descriptors(make_ringfence, jail, key):
    rf = make_ringfence(as_nobody=os.geteuid() == 0).use_jail(jail)
    rf.need(jail)
    directory = rf.write("in/undeclared", "u").parent
    for number in range(20_000):
        (directory / str(number)).write_text("x")
    inputs = [f"in/{n}:/src/in/{n}" if key == "mount" else f"in/{n}" for n in range(20_000)]
    line = "cd in; seq 0 19999 | xargs cat | wc -c; cat undeclared"
    job = {"shell": line, key: inputs, "cwd": "/src" if key == "mount" else ".", "read_cwd": False}
    records = rf.batch([job, "echo next"], "-j1", under=["prlimit", "--nofile=1024"])
    assert [each["stdout"] for each in records] == ["20000\n", "next\n"]


def test_a_kept_mount_does_not_serve_another_name_of_the_same_directory(rf):
    one, other = rf.mkdir("one"), rf.mkdir("other")
    in_own_mounts(rf, f"mount --bind -o ro {one} {other}")
    jobs = [{"shell": "touch /x/f", "mount": f"{name}:/x:write"} for name in ("one", "other")]
    assert [each["exit_code"] for each in rf.batch(jobs, "-j1")] == [0, 1]


def test_an_item_that_is_only_mounted_tells_jobs_apart(rf):
    for name in "abc":
        rf.write(name, name)
    words = ["--results", "../r", "--resume", "--mount", "{}:/in", "--shell-line", ": {#}; cat /in"]
    assert rf("batch", "-k", *words, ":::", "a", "b").stdout == "ab"
    assert rf("batch", "-k", *words, ":::", "c", "b").stdout == "cb"
    assert len(rf.records("../r")) == 3


@pytest.mark.parametrize("access", ["read", "write"])
def test_mounts_on_the_hosts_own_names_follow_the_host_from_job_to_job(rf, access):
    names = "abcde"
    for name in names:
        rf.write(f"from/{name}", name)
        rf.write(f"to/{name}", "-")
    server = Server(rf, "-j1")

    def seen(mounted):
        mounts = [f"from/{name}:{rf.dir}/to/{name}" for name in mounted]
        return server.run("cat to/*", mount=mounts, **{access: "to"})["stdout"]

    assert [seen(names), seen(names), seen("b"), seen(names)] == [names, names, "-b---", names]
    rf.write("new", "A").rename(rf.dir / "from/a")
    rf.write("new", "+").rename(rf.dir / "to/b")
    (rf.dir / "to/c").rename(rf.dir / "to/z")
    rf.write("to/c", "-")
    assert [seen(names), seen("")] == ["Abcde-", "-+----"]


def test_a_root_keeps_what_lies_beside_the_jobs_own_directories(rf):
    root = make_root(rf)
    rf.write(root / "var/lib/x", "in the image\n")
    rf.write(root / "var/tmp/stale")
    line = "cat /var/lib/x; echo > /var/tmp/new; ls /var/tmp"
    assert output(rf, line, root=str(root)) == "in the image\nnew\n"


def test_a_job_with_a_root_of_its_own_can_open_its_empty_streams_again(host):
    line = "cat /dev/stdin && echo x > /dev/stdout"
    record = host.job(shell=line, overlay=".", stdout_file="/dev/null")
    assert (record["exit_code"], record["stderr"]) == (0, "")


def test_the_files_of_an_overlay_are_on_its_own_device(host):
    host.write("s/file", "x" * 2_000_000)
    outside = finish(host.spawn(["du", "-sx", "s"])).stdout
    assert host.run("--overlay", ".", "du", "-sx", "s").stdout == outside
