"""`ringfence layer`, which builds a layer from a list of files."""

import os

import pytest
from harness import finish, in_own_mounts


@pytest.fixture
def user(host):
    for name in ("a", "d/b", "d/e/c"):
        host.write(name, name)
    host.layer = host.outside / "store/layer"
    return host


def content(path):
    return os.readlink(path) if path.is_symlink() else path.read_text()


def build(rf, paths="a\nd/b\nd/e/c\n", *options):
    done = rf("layer", *options, rf.layer, input=paths)
    assert (done.returncode, done.stderr) == (0, "")
    return {
        str(path.relative_to(rf.layer)): content(path)
        for path in rf.layer.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def inode(rf, name="."):
    return (rf.layer / name).lstat().st_ino


@pytest.mark.quick
def test_the_listed_files_are_copied_with_their_modes_and_times(user):
    os.utime(user.write("tool", "#!/bin/sh\necho ran", 0o750), (0, 1234))
    (user.dir / "link").symlink_to("d/b")
    (user.dir / "d").chmod(0o700)
    user.mkdir("empty")
    files = build(user, "./tool\nd//b\nlink\nempty/\nd\n.\nd/b\n")
    assert files == {"tool": "#!/bin/sh\necho ran", "d/b": "d/b", "link": "d/b"}
    modes = [(user.layer / name).stat().st_mode & 0o777 for name in ("tool", "d", "empty")]
    assert (modes, (user.layer / "tool").stat().st_mtime) == ([0o750, 0o700, 0o755], 1234)
    assert user.run("--layer", f"{user.layer}:/kit", "/kit/tool").stdout == "ran\n"
    assert inode(user, "d/b") != (user.dir / "d/b").stat().st_ino
    assert os.listdir(user.layer.parent) == ["layer"]


@pytest.mark.parametrize(
    "paths",
    [b"a\r\nd/b\r\n", b"\xef\xbb\xbfa\n\nd/b", "a\r\nd/b\r\n".encode("utf-16")],
)
def test_a_list_may_be_saved_in_any_way(user, paths):
    assert build(user, paths) == {"a": "a", "d/b": "d/b"}


def test_odd_names_stay_as_they_are(user):
    names = ["new\nline", " spaced ", "-n", "caf\udce9"]
    for name in names:
        user.write(name, "x")
    assert sorted(build(user, b"\0".join(map(os.fsencode, names)), "-0")) == sorted(names)


def test_a_list_may_lead_through_a_symlink(user):
    (user.dir / "via").symlink_to(user.dir / "d")
    assert build(user, "via\nvia/b\n") == {"via/b": "d/b"}


def test_a_run_with_no_change_touches_nothing(user):
    build(user)

    def changes():
        return [path.lstat().st_ctime_ns for path in (user.layer, *user.layer.rglob("*"))]

    before = changes()
    build(user)
    assert changes() == before


def test_a_second_run_copies_only_what_changed(user):
    build(user)
    kept = inode(user, "d/e/c")
    times = (user.dir / "a").stat()
    os.utime(user.write("a", "A"), ns=(times.st_atime_ns, times.st_mtime_ns))
    user.write("new", "new")
    assert build(user, "a\nnew\nd/e/c\n") == {"a": "A", "new": "new", "d/e/c": "d/e/c"}
    assert build(user, "a\nd/e/c\n") == {"a": "A", "d/e/c": "d/e/c"}
    (user.dir / "a").chmod(0o755)
    build(user, "a\nd/e/c\n")
    assert ((user.layer / "a").stat().st_mode & 0o777, inode(user, "d/e/c")) == (0o755, kept)
    assert os.listdir(user.layer.parent) == ["layer"]


def test_link_makes_hard_links_and_a_later_copy_undoes_them(user):
    build(user, "a\n")
    build(user, "a\n", "--link")
    assert inode(user, "a") == (user.dir / "a").stat().st_ino
    build(user, "a\n")
    assert inode(user, "a") != (user.dir / "a").stat().st_ino


def test_link_across_mounts_names_the_cure(user):
    in_own_mounts(user, f"mount -t tmpfs none {user.outside}")
    done = user("layer", "--link", user.layer, input="a\n")
    assert (done.returncode, "drop --link" in done.stderr) == (125, True)


@pytest.mark.parametrize(
    "paths, cause",
    [
        ("a\nabsent\n", "cannot find 'absent'"),
        ("/etc/passwd\n", "line 1: '/etc/passwd' does not lie beneath"),
        ("a\nd/../../x\n", "line 2"),
        ("a\0d/b\0", "-0"),
        ("d\n", "but nothing in it"),
        (".\n", "but nothing in it"),
        ("a/b\n", "'a' is no directory"),
        ("pipe\n", "special file"),
    ],
)
def test_a_bad_list_leaves_the_layer_as_it_was(user, paths, cause):
    build(user)
    user.fifo("pipe")
    top = inode(user)
    done = user("layer", user.layer, input=paths)
    assert (done.returncode, inode(user)) == (125, top) and cause in done.stderr, done.stderr


def test_a_file_that_cannot_be_read_leaves_nothing_behind(make_ringfence):
    rf = make_ringfence(as_nobody=os.geteuid() == 0)
    rf.write("closed", mode=0)
    done = rf("layer", "../outside/layer", input="closed\n")
    assert "'closed'" in done.stderr and (done.returncode, os.listdir(rf.outside)) == (125, [])


def test_only_a_layer_or_an_empty_directory_is_replaced(user):
    precious = user.write("../outside/store/layer/precious", "only copy")
    done = user("layer", user.layer, input="a\n")
    assert (done.returncode, precious.read_text()) == (125, "only copy")
    assert user("layer", precious, input="a\n").returncode == 125 and precious.is_file()
    assert build(user, "a\n", "--replace-dirs") == {"a": "a"}


@pytest.mark.parametrize("layer, paths", [(".", "a"), ("..", "a"), ("d", "d/e/c"), ("d", "via/b")])
def test_a_layer_never_replaces_its_sources(user, layer, paths):
    (user.dir / "via").symlink_to("d")
    done = user("layer", "--replace-dirs", layer, input=paths)
    assert "from which it is built" in done.stderr and user.read("d/b") == "d/b"


def test_a_running_job_keeps_the_version_that_it_started_with(user):
    build(user)
    line = "echo started; read go; cat a d/b d/e/c; ls"
    job = user.start("run", "--layer", f"{user.layer}:/src", "--cwd", "/src", "-c", line)
    assert job.stdout.readline() == b"started\n"
    user.write("a", "changed")
    assert build(user, "a\n") == {"a": "changed"}
    assert build(user, "d/b\n") == {"d/b": "d/b"}
    assert finish(job, "go\n").stdout == "ad/bd/e/ca\nd\n"
    build(user, "d/b\n")
    assert os.listdir(user.layer.parent) == ["layer"]


def test_jobs_see_whole_versions_while_several_runs_replace_the_layer(user):
    names = [f"v/{n}" for n in range(40)]
    for version in "xy":
        for name in names:
            user.write(f"{version}/{name}", version)
    user.write("list", "\n".join(names))
    again = f"{user.line('layer', user.layer)} < ../list"
    assert finish(user.spawn(["sh", "-ec", f"cd x; {again}"])).returncode == 0
    loops = [f"cd {version}; until [ -e ../stop ]; do {again}; done" for version in "xy"]
    builders = [user.spawn(["sh", "-ec", loop]) for loop in loops]
    records = user.batch([{"shell": "cat /l/v/*", "layer": f"{user.layer}:/l"}] * 100, "-j3")
    user.write("stop")
    assert [finish(builder).stderr for builder in builders] == ["", ""]
    assert {record["stdout"] for record in records} <= {"x" * 40, "y" * 40}
