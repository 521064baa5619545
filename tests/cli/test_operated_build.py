"""A ninja build through `ringfence-client`, while the server is replaced and its journal fails."""

import collections
import json
import shutil
import signal

import pytest
from clients import SharedMounts, SocketServer
from harness import SOURCE, finish, parse_lines, until

# Runs one step under the name of its output, and notes how that went.
LAUNCHER = """#!/bin/sh
for word; do [ "$last" = -o ] && output=$word; last=$word; done
ringfence-client --id "$output" --read {source} --write {build} -- "$@" 2> {steps}.$$
status=$?
echo "$status $(grep -c 'job is refused.*No space' {steps}.$$) $output" >> {steps}
cat {steps}.$$ >&2
exit $status
"""


def small_project(rf):
    names = [rf.write(f"p/f{n}.c", f"int f{n}(void) {{ return {n}; }}").name for n in range(150)]
    rf.write("p/main.c", "int main(void) { return 0; }")
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(p C)"]
    lines += [f"add_executable(program main.c {' '.join(names)})"]
    return rf.write("p/CMakeLists.txt", "\n".join(lines)).parent


@pytest.mark.unsanitized
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("project", ["small", pytest.param("this", marks=pytest.mark.at_length)])
def test_a_build_survives_replacements_a_rotation_and_a_full_disk(rf, project):
    rf.env["PATH"] += f":{rf.programs}"
    source = SOURCE if project == "this" else small_project(rf)
    build, steps = rf.mkdir("build"), rf.write("../outside/steps")
    text = LAUNCHER.format(source=source, build=build, steps=steps)
    launcher = rf.write("../outside/launcher", text, 0o755)
    options = [
        f"-DCMAKE_{language}_{tool}_LAUNCHER={launcher}"
        for language in ("C", "CXX")
        for tool in ("COMPILER", "LINKER")
    ]
    mounts, disk = SharedMounts(rf), rf.mkdir("../disk")
    mounts.mount("-t", "tmpfs", "-o", "size=4m", "none", disk)
    seen = mounts.path(disk)
    server = SocketServer(rf, "-j2", "--results", disk / "journal")
    configure = ["cmake", "-G", "Ninja", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=None"]
    assert finish(rf.spawn([*configure, *options])).returncode == 0
    log = open(rf.outside / "log", "w")
    ninja = rf.spawn(["ninja", "-C", build, "-j4", "-k0"], stdout=log, stderr=log)

    def await_steps(count):
        wanted = steps.read_text().count("\n") + count
        until(lambda: steps.read_text().count("\n") >= wanted)

    olds = []
    for _ in range(5):
        await_steps(4)
        olds.append(server.replace("-j2"))
    (seen / "journal").rename(seen / "journal.1")
    server.process.send_signal(signal.SIGHUP)
    server.await_log("reopened")
    await_steps(4)
    assert "\n125 " not in steps.read_text() and ninja.poll() is None
    # The journal is still growing, so the free space cannot be measured first.
    with pytest.raises(OSError, match="No space"):
        (seen / "filler").write_bytes(bytes(shutil.disk_usage(seen).total))
    until(lambda: "\n125 " in steps.read_text())
    (seen / "filler").unlink()
    server.await_log("accepted again")
    assert ninja.wait() != 0
    refused = steps.read_text().count("\n125 ")
    assert rf.spawn(["ninja", "-C", build, "-j4"], stdout=log, stderr=log).wait() == 0
    log.close()
    assert server.ctl("drain").returncode == 0
    assert {finish(each).returncode for each in olds} == {0}

    ends = [line.split() for line in steps.read_text().splitlines()]
    failed = [end[:2] for end in ends if end[0] != "0"]
    assert failed == [["125", "1"]] * refused
    records = parse_lines(b"".join(path.read_bytes() for path in seen.iterdir()))
    ran = collections.Counter(output for status, _, output in ends if status == "0")
    assert collections.Counter(record["id"] for record in records) == ran
    assert {record["exit_code"] for record in records} == {0}
    print("tally", json.dumps({"steps": len(records), "refused": refused}))
