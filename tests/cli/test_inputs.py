"""Many input files, whose mounts are made in bulk, kept for the next job, and dropped together."""

import ctypes
import os
import random
import select
import shutil

import pytest
from harness import WAIT_LIMIT, Server, beside, ending, in_own_mounts

pytestmark = pytest.mark.quick

FILES = 24


def fill(rf, directory, text="old"):
    return [str(rf.write(f"{directory}/{n}", f"{text} {directory}/{n}\n")) for n in range(FILES)]


def seen_by(server, rf, paths, **more):
    """Each file that the job finds, with its text. It fails if it can write one."""
    look = f"cd {rf.dir} && find . -type f -writable -printf %p >&2; grep -r . ."
    record = server.run(look, read=paths, read_cwd=False, **more)
    assert (record["stderr"], record["exit_code"]) == ("", 0)
    return dict(line[2:].split(":") for line in record["stdout"].splitlines())


def on_host(rf, paths):
    return {os.path.relpath(path, rf.dir): rf.read(path).strip() for path in paths}


def test_each_job_sees_just_its_own_inputs_as_they_are_now(anyone):
    rf, dice = anyone, random.Random(1)
    directories = ["a", "a/sub", "b"]
    paths = [path for directory in directories for path in fill(rf, directory)]
    server, chosen = Server(rf, "-j1"), []
    for turn in range(60):
        kept = dice.sample(chosen, len(chosen) - min(len(chosen), dice.choice([0, 1, 5, 99])))
        chosen = sorted({*kept, *dice.sample(paths, dice.choice([1, 1, 30, 72]))})
        if turn % 3 == 0:
            rf.write("draft", f"turn {turn}\n").rename(dice.choice(chosen))
        if turn % 7 == 0:
            (rf.dir / "b").rename(rf.outside / str(turn))
            fill(rf, "b", f"turn {turn}")
        beside_them = {"produce": ["a/out"]} if turn % 5 == 0 else {}
        assert seen_by(server, rf, chosen, **beside_them) == on_host(rf, chosen), turn


@pytest.mark.kernel
def test_the_directory_that_inputs_come_from_is_the_one_that_has_the_name_now(anyone):
    rf = anyone
    server = Server(rf, "-j1")
    for turn in range(6):
        if turn % 2 == 0:
            shutil.rmtree(rf.dir / "top", ignore_errors=True)
        paths = fill(rf, f"top/{turn % 2}", f"turn {turn}")
        assert seen_by(server, rf, paths) == on_host(rf, paths)


@pytest.mark.kernel
def test_a_list_of_inputs_may_hold_anything_that_one_grant_may(anyone):
    rf = anyone
    paths = fill(rf, "real")
    rf.write("real/directory/inside", "inside\n")
    (rf.dir / "real/link").symlink_to(rf.write("target", "target\n"))
    (rf.dir / "named").symlink_to("real")
    names = [*map(str, range(FILES)), "directory", "link", "missing"]
    look = f"cd {rf.dir}/named; cat 7 link directory/inside; ls | wc -l"
    record = rf.job(shell=look, read=[f"named/{name}" for name in names], read_cwd=False)
    assert record["stdout"] == f"old real/7\ntarget\ninside\n{len(paths) + 2}\n"
    assert [refusal.split(": ")[1] for refusal in record["refusals"]] == [
        "No such file or directory"
    ]


def test_an_input_that_is_a_mount_shows_what_is_mounted(anyone):
    rf = anyone
    paths = fill(rf, "a")
    in_own_mounts(rf, f"mount --bind {rf.write('above', 'above')} {paths[9]}")
    assert seen_by(Server(rf), rf, paths)["a/9"] == "above"


def test_an_input_can_be_run_and_is_mounted_alike_among_few_or_many(rf):
    paths = fill(rf, "a")
    rf.write("a/0", f"#!/bin/sh\ngrep ' {paths[0]} ' /proc/self/mountinfo | cut -d' ' -f6", 0o755)
    few, many = (rf.job(argv=paths[:1], read=some, read_cwd=False) for some in (paths[:2], paths))
    assert few["stdout"].startswith("ro,nosuid,nodev") and few["stdout"] == many["stdout"]


def test_inputs_in_many_top_directories_take_no_descriptor_each(rf):
    source = rf.write("file", "x")
    mounts = [f"{source}:/top{n}/file" for n in range(400)]
    job = {"shell": "cat /top*/file", "mount": mounts}
    assert rf.batch([job], under=["prlimit", "--nofile=128"])[0]["stdout"] == "x" * 400


@pytest.mark.unsanitized
def test_a_sandbox_that_held_many_inputs_serves_their_like_and_inflates_no_small_job(rf):
    large = {"shell": "stat -c %z /proc; readlink /proc/self/ns/pid", "read_cwd": False}
    large["read"] = [str(rf.write(f"in/{n}")) for n in range(4000)]
    small = {"argv": ["/bin/true"]}
    first, one, other, last = rf.batch([small, large, large, small], "-j1")
    assert ending(one) == ending(last) == ("exited", 0) and one["stdout"] == other["stdout"]
    assert last["max_rss_bytes"] < first["max_rss_bytes"] + (1 << 20) < one["max_rss_bytes"]


def test_the_copy_that_inputs_come_from_holds_no_other_file_system(rf):
    disk = rf.mkdir("top/disk")
    in_own_mounts(rf, f"mount -t tmpfs none {disk}; mount --make-rshared /")
    server = Server(rf, "-j1")
    for directory in "abc":
        paths = fill(rf, f"top/{directory}")
        assert seen_by(server, rf, paths) == on_host(rf, paths)
    # The kernel reports the end of a file system to its watchers.
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_CLOEXEC), "rb", buffering=0) as events:
        deleted = 0x400
        assert (
            libc.inotify_add_watch(
                events.fileno(), f"/proc/{server.pid}/root{disk}".encode(), deleted
            )
            > 0
        )
        server.submit(shell="sleep 1000", read=paths, read_cwd=False)
        server.event("started")
        beside(server.pid, f"umount {disk}")
        assert select.select([events], [], [], WAIT_LIMIT)[0]
