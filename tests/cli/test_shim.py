"""The shim on its own, and how it is found."""

import json
import os
import shutil
import signal

import pytest
from harness import BUILD, children, finish, kill_child, read_proc

pytestmark = pytest.mark.quick

SYSTEM = [path for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)]


def start_shim(rf, line, read=(), redirect="3>status", **config):
    config = {
        "program": "/bin/sh",
        "args": ["-c", line],
        "env": [],
        "allow_read": SYSTEM + list(map(str, read)),
        "allow_write": [],
        "allow_env": [],
        "allow_network": False,
        "write_status_fd": True,
        "from_the_future": [1],
        **config,
    }
    rf.write("config", json.dumps(config))
    return rf.spawn(["sh", "-c", f'exec "$0" <config {redirect}', rf.programs / "ringfence-shim"])


def shim(rf, line, **config):
    done = finish(start_shim(rf, line, **config))
    frame = json.loads(rf.read("status") or "null")
    return done, frame and (frame["status"]["kind"], frame["status"]["value"]), frame


def test_statuses(host):
    for line, code, status in [
        ("exit 139", 139, ("Exited", 139)),
        ("kill -SEGV $$", 139, ("Signaled", 11)),
    ]:
        done, reported, _ = shim(host, line)
        assert (done.returncode, reported) == (code, status)
    for config, code, status in [
        ({"program": "/absent"}, 3, ("Exited", 3)),
        ({"cwd": "/absent"}, 3, None),
        ({"args": 5}, 2, None),
        ({"write_status_fd": False, "cwd": None}, 6, None),
        ({"redirect": "3>&-"}, 6, None),
    ]:
        done, reported, _ = shim(host, "exit 6", **config)
        assert (done.returncode, reported) == (code, status), config
    assert finish(host.spawn([host.programs / "ringfence-shim"]), "{").returncode == 2


def test_the_job_sees_only_what_is_granted(host):
    line = 'ls /; echo "$A,$B"; cat; ls /proc/self/fd'
    done, _, _ = shim(
        host, line, read=["/proc/self"], env=[["A", "1"], ["B", "2"]], allow_env=["A", "C"]
    )
    top = sorted([path[1:] for path in SYSTEM] + ["proc"])
    assert done.stdout.split() == top + ["1,", "0", "1", "2", "3"]


def test_a_write_grant_is_executable_only_if_also_read(host):
    directory = str(host.mkdir("out"))
    line = "cp /bin/true t && ./t"
    assert shim(host, line, cwd=directory, allow_write=[directory])[0].returncode == 126
    done, *_ = shim(host, line, cwd=directory, allow_write=[directory], read=[directory])
    assert done.returncode == 0


@pytest.mark.parametrize("grant", ["/dev/null", "/dev"])
def test_a_harmless_device_that_may_be_read_may_be_written(host, grant):
    assert shim(host, "echo > /dev/null", read=[grant])[1] == ("Exited", 0)


def test_without_the_network_there_is_no_loopback_either(host):
    done, status, _ = shim(host, f"{host.probe} udp 9", read=[host.probe])
    assert status == ("Exited", 1) and "unreachable" in done.stderr


def test_refusals_do_not_stop_the_job(host):
    done, status, frame = shim(host, "true", read=["/absent"], allow_write=["/gone"])
    expected = [
        f"{grant}: No such file or directory"
        for grant in ("ExecuteAndRead(/absent)", "WriteAndRead(/gone)")
    ]
    assert status == ("Exited", 0) and sorted(frame["refusals"]) == expected
    assert all(refusal in done.stderr for refusal in expected)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_killing_the_shim_or_its_group_kills_the_job(host, sleeper, kill):
    process = start_shim(host, f"setsid {sleeper}")
    sleeper.await_count(1)
    assert os.getsid(process.pid) == process.pid
    kill(process.pid, signal.SIGKILL)
    sleeper.await_count(0)


def place(rf, program, name):
    target = rf.dir / name
    rf.mkdir(target.parent)
    shutil.copy(program if os.path.isabs(program) else rf.programs / program, target)
    return target


def shim_in_use(rf, program, *options, **settings):
    """Runs a job, and returns the file that its launcher runs, with its role."""
    run = rf.spawn([program, "run", *options, "sh", "-c", "echo; read x; exit 42"], **settings)
    assert run.stdout.readline() == b"\n", run.stderr.read()
    (launcher,) = children(run.pid)
    if os.geteuid() != 0:
        pytest.skip("only root may look at which file the launcher runs")
    file = os.path.relpath(os.readlink(f"/proc/{launcher}/exe"), rf.dir)
    is_self_exec = "__shim" in read_proc(launcher, "cmdline")
    assert finish(run, "\n").returncode == 42
    return file, is_self_exec


def test_each_position_in_the_order(rf):
    program = place(rf, "ringfence", "bin/renamed")
    for name in ("named/any", "variable/any", "bin/ringfence-shim", "path/real"):
        place(rf, "ringfence-shim", name)
    (rf.dir / "path/ringfence-shim").symlink_to("real")
    link = rf.dir / "link"
    link.symlink_to(program)
    env = {"RINGFENCE_SHIM": "variable/any", "PATH": f"{rf.dir}/path:/usr/bin:/bin"}
    assert shim_in_use(rf, link, "--shim", "named/any", env=env) == ("named/any", False)
    assert shim_in_use(rf, link, env=env) == ("variable/any", False)
    del env["RINGFENCE_SHIM"]
    assert shim_in_use(rf, link, env=env) == ("bin/ringfence-shim", False)
    (rf.dir / "bin/ringfence-shim").unlink()
    assert shim_in_use(rf, link, env=env) == ("path/real", False)
    assert shim_in_use(rf, link, "--env", "PATH=/bin", env={"PATH": ""}) == ("bin/renamed", True)


def test_an_unsafe_path_entry_is_passed_over(rf):
    program = place(rf, "ringfence", "lone/ringfence")
    directories = ["relative", "open", "open-above/bin", "open-file", "theirs"]
    for directory in directories:
        place(rf, "ringfence-shim", f"{directory}/ringfence-shim")
    for name in ("open", "open-above", "open-file/ringfence-shim"):
        (rf.dir / name).chmod(0o777)
    if os.geteuid() == 0:
        os.chown(rf.dir / "theirs/ringfence-shim", 65534, 65534)
    path = ":".join(["relative", *(f"{rf.dir}/{directory}" for directory in directories[1:])])
    assert shim_in_use(rf, program, "--env", "PATH=/bin", env={"PATH": path}) == (
        "lone/ringfence",
        True,
    )


def test_a_named_shim_that_is_unusable_is_an_error(rf):
    other = rf.write(
        "other", '#!/bin/sh\necho \'{"frame":"hello","number":99}\' >&3; exec sleep 999\n', 0o755
    )
    for path, cause in [
        ("absent", "No such file"),
        ("/bin/true", "did not answer"),
        (other, "version 99"),
    ]:
        done = rf.run("echo", "ran", env={"RINGFENCE_SHIM": str(path)})
        assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr
    newer = [rf.programs / "ringfence-shim", "--launcher", "99"]
    assert finish(rf.spawn(newer)).returncode == 2


def test_an_embedder_is_its_own_shim_only_if_it_opted_in(rf):
    embedder = place(rf, str(BUILD / "tests/embedder"), "app/embedder")
    env = {"PATH": str(rf.outside)}
    assert finish(rf.spawn([embedder, "opt-in"], env=env)).returncode == 42
    done = finish(rf.spawn([embedder, "plain"], env=env))
    assert done.returncode == 1 and "cannot find ringfence-shim" in done.stderr
    place(rf, "ringfence-shim", "app/ringfence-shim")
    assert finish(rf.spawn([embedder, "plain"], env=env)).returncode == 42


@pytest.mark.parametrize("files", [["ringfence"], ["ringfence", "ringfence-shim"]])
def test_a_binary_replaced_on_disk_changes_nothing_for_a_running_batch(rf, files):
    placed = [place(rf, name, f"bin/{name}") for name in files]
    batch = rf.spawn([placed[0], "batch", "--env", "PATH=/bin"], env={"PATH": str(rf.outside)})
    batch.stdin.write(b"echo before\n")
    batch.stdin.flush()
    assert batch.stdout.readline() == b"before\n"
    for path in placed:
        place(rf, "/bin/false", "bin/new").rename(path)
    kill_child(batch.pid, children(batch.pid)[0])
    assert finish(batch, "echo after\n" * 5).stdout == "after\n" * 5


def test_a_status_that_cannot_be_written_is_told_of(rf):
    config = json.dumps({"program": "/missing", "write_status_fd": True})
    shim = rf.spawn(["sh", "-c", 'exec "$0" 3> /dev/full', rf.programs / "ringfence-shim"])
    assert "descriptor 3: No space left" in finish(shim, config).stderr
