"""`ringfence layer`, which builds a layer from a list of files."""

import os
import stat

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
        ("/etc/passwd\n", "line 1: '/etc/passwd' is absolute"),
        ("", "has no paths"),
        ("\n\n", "has no paths"),
        ("a\nd/../../x\n", "line 2"),
        ("a\0d/b\0", "-0"),
        ("d\n", "but none of its files"),
        (".\n", "but none of its files"),
        ("a/b\n", "'a' is not a directory"),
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


@pytest.mark.parametrize(
    "options",
    ["--layer L:/s --cwd /s/d", "--layer L/d:/s --cwd /s", "--mount L/d:/s --cwd /s", "--cwd L/d"]
    + ["--root L --read /usr --cwd /d", "--mount L:/s:overlay --cwd /s/d"],
)
def test_a_running_job_keeps_the_version_that_it_started_with(user, options):
    links = [name for name in ("bin", "lib", "lib64") if os.path.islink(f"/{name}")]
    for name in links:
        (user.dir / name).symlink_to(f"usr/{name}")
    build(user, "\n".join(["a", "d/b", "d/e/c", *links]))
    options = [word.replace("L", str(user.layer)) for word in options.split()]
    job = user.start("run", *options, "-c", "echo started; read go; cat b e/c; ls")
    assert job.stdout.readline() == b"started\n"
    user.write("d/b", "changed")
    assert build(user, "a\n") == {"a": "a"}
    assert build(user, "d/b\n") == {"d/b": "changed"}
    assert finish(job, "go\n").stdout == "d/bd/e/cb\ne\n"
    build(user, "d/b\n")
    assert os.listdir(user.layer.parent) == ["layer"]


@pytest.mark.parametrize("hidden", ["layer", "layer/d/b", "/s/d/b"])
def test_a_file_is_hidden_in_the_old_versions_too(user, hidden):
    user.write("d/b", "secret")
    build(user)
    layer = ["--layer", f"{user.layer}:/s"]
    job = user.start("run", *layer, "-c", "echo started; cat")
    assert job.stdout.readline() == b"started\n"
    build(user, "d/b\n")
    finish(job)
    line = ["--cwd", user.layer.parent, "-c", "grep -rsl secret . | wc -l"]
    assert user("run", *line).stdout == "2\n"
    if hidden == "layer":
        layer = []
    assert user("run", "--hide", user.layer.parent / hidden, *layer, *line).stdout == "0\n"


def test_a_hidden_file_is_covered_again_in_each_new_version(user):
    build(user)
    line = "for _ in 1 2; do echo; read _; while test -s layer/d/b; do :; done; done; ls layer/d/b"
    hide = ["--hide", user.layer / "d/b", "--timeout", "20s"]
    job = user.start("run", "--cwd", user.layer.parent, *hide, "-c", line)
    job.stdout.readline()
    build(user, "d/b\n")
    job.stdin.write(b"\n")
    job.stdin.flush()
    assert job.stdout.readline() == b"\n"
    os.replace(user.write("../outside/new", "new"), user.layer / "d/b")
    assert finish(job, "\n").returncode == 0


def test_resume_runs_a_job_again_if_its_layer_was_rebuilt(user):
    options = ["--results", "r", "--resume", "--layer", f"{user.layer}/d:/s"]
    for text, notice in [("one", ""), ("one", "skipped 1"), ("two", "ran 1 again")]:
        if user.read("d/b") != text:
            user.write("d/b", text)
        build(user)
        done = user("batch", *options, input='{"shell":"cat /s/b"}')
        assert done.stdout == text and notice in done.stderr, done.stderr


def test_whiteouts_and_opaque_directories_are_copied(user):
    os.mknod(user.dir / "gone", stat.S_IFCHR, 0)
    for name in ("gone", "d/old"):
        user.write(f"lower/{name}")
    layers = ["--layer", "lower:/s", "--layer", f"{user.layer}:/s", "--cwd", "/s"]
    build(user, "gone\nd/b\n")
    assert user.sh("echo * d/*", *layers).stdout == "d d/b d/old\n"
    os.setxattr(user.dir / "d", "user.overlay.opaque", b"y")
    build(user, "gone\nd/b\n")
    assert user.sh("echo * d/*", *layers).stdout == "d d/b\n"
    top = inode(user)
    build(user, "gone\nd/b\n")
    assert inode(user) == top


def test_a_layer_that_was_made_private_stays_so(user):
    user.dir.chmod(0o755)
    build(user)
    user.layer.chmod(0o700)
    build(user, "a\n")
    assert stat.S_IMODE(user.layer.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "words, cause",
    [(["L:/src"], "without :TO"), (["~/L"], "not expanded"), (["new/.."], "end it in a name")]
    + [(["-0", "L"], "drop -0")],
)
def test_a_slip_on_the_command_line_makes_nothing(user, words, cause):
    before = os.listdir(user.dir)
    done = user("layer", *words, input="a\nd/b\n")
    assert (done.returncode, os.listdir(user.dir)) == (125, before) and cause in done.stderr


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
