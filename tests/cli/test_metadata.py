"""A job changes the mode, owner, times and attributes of files only where it may write."""

import os

import pytest
from harness import PYTHON, ending

pytestmark = pytest.mark.quick

# It tries each way to change the file.
CHANGE = """import ctypes, os, sys
path = sys.argv[1]
libc = ctypes.CDLL(None, use_errno=True)
held, directory = os.open(path, os.O_RDONLY), os.open(os.path.dirname(path), os.O_PATH)
link = os.environ["TMPDIR"] + "/link"
os.symlink(path, link)

def newer_chmod():
    if libc.syscall(452, directory, b"f", 0o600, 0) != 0:
        os.chmod(path, 0o600)

for change in (
    lambda: os.chmod(path, 0o4755),
    lambda: os.chmod(held, 0o700),
    lambda: os.chmod(link, 0o710),
    lambda: os.chmod(f"/proc/self/fd/{held}", 0o711),
    lambda: os.chmod("f", 0o750, dir_fd=directory),
    newer_chmod,
    lambda: os.chown(path, os.getuid(), os.getgid()),
    lambda: os.utime(held),
    lambda: os.utime(path, ns=(1, 2), follow_symlinks=False),
    lambda: os.setxattr(held, "user.a", b"1"),
    lambda: os.setxattr(path, "user.b", b"2"),
    lambda: os.removexattr(link, "user.a"),
):
    try:
        change()
        print("done")
    except OSError:
        print("refused")
"""


def state(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_mode & 0o7777, status.st_mtime_ns, attributes


@pytest.mark.kernel
@pytest.mark.parametrize("explain", [False, True])
def test_only_a_write_grant_lets_them_change(anyone_jailed, explain):
    rf = anyone_jailed
    file = rf.write("../outside/f").resolve()
    try:
        os.setxattr(file, "user.a", b"0")
    except OSError:
        pytest.skip("this file system has no user attributes")
    before = state(file), file.stat().st_ctime_ns
    job = {"argv": [PYTHON, "-c", CHANGE, str(file)], "explain": explain}
    record = rf.job(**job, read="../outside")
    assert (ending(record), record["stdout"]) == (("exited", 0), "refused\n" * 12), record
    assert (state(file), file.stat().st_ctime_ns) == before
    assert "file_metadata" not in record["unenforced"]
    assert rf.job(**job, write="../outside")["stdout"] == "done\n" * 12
    assert state(file) == (0o600, 2, {"user.b": b"2"})


def test_a_null_path_does_not_mean_the_descriptor(jailed):
    code = """import ctypes, os
file = os.open(os.environ["TMPDIR"] + "/f", os.O_CREAT, 0o600)
print(ctypes.CDLL(None).fchownat(file, None, -1, -1, 0))"""
    assert jailed.job(argv=[PYTHON, "-c", code])["stdout"] == "-1\n"


def test_tools_that_keep_modes_and_times_work_in_scratch_space(jailed):
    jailed.write("d/f", "text", 0o751)
    (jailed.dir / "d/link").symlink_to("f")
    look = "stat -c '%a %Y' f link"
    line = "cp -a d ~/.a; mkdir ~/.b; tar c d | tar x --no-same-owner -C ~/.b"
    line += f"; for d in d ~/.a ~/.b/d; do (cd $d; {look}); done"
    done = jailed.sh(line, "--no-hints")
    lines = done.stdout.splitlines()
    assert (done.stderr, lines) == ("", lines[:2] * 3)


def test_without_a_listener_root_gets_the_weaker_jail_only_by_name(host):
    host.need("landlock")
    under = host.without("namespaces,listener")
    fallen_back = host.run("--", "true", under=under)
    assert fallen_back.returncode == (125 if host.uid == 0 else 0)
    assert host.uid != 0 or "--jail landlock" in fallen_back.stderr
    (record,) = host.use_jail("landlock").batch([":"], under=under)
    assert "file_metadata" in record["unenforced"]
