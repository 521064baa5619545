"""What this host allows, found without Ringfence, so that a fault of its own is never a skip.

Each probe returns why the thing is missing, or None.
"""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

CONTROLLERS = {"memory": "memory", "pids": "pids", "cpu_time": "cpuacct"}


def failure_of(*argv):
    done = subprocess.run(argv, capture_output=True, text=True, cwd="/")
    return (done.stderr.strip() or f"{argv[-1]} is denied") if done.returncode else None


def own_cgroup(controller):
    """Our directory in the hierarchy that has this controller, and whether that is v2's."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = {name: path for _, names, path in (line.split(":", 2) for line in lines)
             for name in names.split(",")}
    is_v2 = controller not in paths
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        _, _, _, top, point, *_, kind, _, options = line.split()
        if kind == "cgroup2" if is_v2 else kind == "cgroup" and controller in options.split(","):
            return Path(point) / os.path.relpath(paths["" if is_v2 else controller], top), is_v2
    return None, is_v2


def lack_of_cgroup(as_user, controller):
    directory, is_v2 = own_cgroup(controller)
    if not directory:
        return "no cgroup has its controller"
    if failure_of(*as_user, "test", "-w", directory):
        return f"this user may not write {directory}"
    # pytest shares the cgroup, so Ringfence cannot turn a controller on there.
    if is_v2 and controller != "cpuacct":
        if controller not in (directory / "cgroup.subtree_control").read_text().split():
            return f"{directory} does not hand the controller down"
    return None


@functools.cache
def lack_of(name, probe, *as_user):
    if name in CONTROLLERS:
        return lack_of_cgroup(as_user, CONTROLLERS[name])
    if name == "epoll":
        return None
    command = {
        "namespace": ["unshare", "-Urmpniuf", "--mount-proc", "true"],
        "io_uring": [probe, "ring"],
        "landlock": [probe, "landlock", "1"],
        "landlock_scopes": [probe, "landlock", "6"],
        "landlock_sockets": [probe, "landlock", "9"],
    }[name]
    return failure_of(*as_user, *command)


def tmpfs_has_user_attributes():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        try:
            os.setxattr(file.name, "user.probe", b"x")
        except OSError:
            return False
    return True
