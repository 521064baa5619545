"""Real builds by Debian's Bazel, with its own wrapper and with an installed copy of ours."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from bazels import DEBIANS as BASE
from bazels import prepare_for_debians
from clients import SocketServer
from harness import BUILD, finish, need_programs, until

# Two installations from one build directory must not overlap.
pytestmark = [pytest.mark.slow, pytest.mark.unsanitized, pytest.mark.xdist_group("package")]

WORKER = Path("/usr/src/bazel-bootstrap/src/tools/remote/src/main/java")
FILES = {
    "BUILD": """
genrule(name = "word", srcs = ["word.txt"], outs = ["word.h"],
        cmd = "sed 's/.*/#define WORD \\"&\\"/' $< > $@")
cc_library(name = "say", srcs = ["say.cc", "word.h"], hdrs = ["say.h"])
cc_binary(name = "hello", srcs = ["hello.cc"], deps = [":say"])
cc_test(name = "passes", srcs = ["hello.cc"], deps = [":say"])
[sh_test(name = name, srcs = [name + ".sh"]) for name in ("fails", "escapes")]
sh_test(name = "hangs", srcs = ["hangs.sh"], timeout = "short")
""",
    "word.txt": "hello\n",
    "say.h": "void say();\n",
    "say.cc": '#include <cstdio>\n#include "word.h"\nvoid say() { std::puts(WORD); }\n',
    "hello.cc": '#include "say.h"\nint main() { say(); }\n',
    "fails.sh": "#!/bin/sh\nexit 3\n",
    "hangs.sh": "#!/bin/sh\nsleep 5\n",
    "escapes.sh": "#!/bin/sh\ntouch /var/tmp/rf-escaped && rm /var/tmp/rf-escaped\n",
}
VERDICTS = {"passes": "PASSED", "fails": "FAILED", "escapes": "FAILED", "hangs": "TIMEOUT"}
OUTPUTS = ("word.h", "libsay.a", "hello", "_objs/say/say.pic.o")


@pytest.fixture
def farm(net):
    need_programs("bazel", "java", "javac")
    rf = net.rf
    for name, text in FILES.items():
        rf.write(name, text, 0o755)
    subprocess.check_output(["cmake", "--install", BUILD, "--prefix", rf.outside / "usr"])
    rf.path = str(rf.outside / "usr/bin/ringfence")
    server = SocketServer(rf, "-j8", "--results", rf.outside / "journal")
    del rf.env["RINGFENCE_SERVER"]
    script = f'#!/bin/sh\nRINGFENCE_SERVER={server.path} exec {rf.path}-linux-sandbox "$@"\n'
    return net, {"theirs": BASE / "linux-sandbox", "ours": rf.write("../outside/w", script, 0o755)}


def build(rf, name, wrapper, *options):
    """Each test's verdict, and the outputs."""
    base = shutil.copytree(BASE, rf.outside / name / "base", copy_function=os.symlink)
    (base / "linux-sandbox").unlink()
    (base / "linux-sandbox").symlink_to(wrapper)
    events, output = rf.outside / name / "events", rf.outside / "output"
    shutil.rmtree(output, ignore_errors=True)
    argv = ["bazel", "--batch", "--nosystem_rc", "--nohome_rc", f"--install_base={base}"]
    argv += ["--trust_install_base", f"--output_base={output}"]
    argv += ["--host_jvm_args=-XX:TieredStopAtLevel=1"]
    argv += ["test", "//...", *prepare_for_debians(rf)]
    argv += ["--test_timeout=2,300,300,300", f"--build_event_json_file={events}", *options]
    done = finish(rf.spawn(argv))
    assert done.returncode == 3, done.stderr
    verdicts = {
        event["id"]["testSummary"]["label"][3:]: event["testSummary"]["overallStatus"]
        for event in map(json.loads, events.read_text().splitlines())
        if "testSummary" in event
    }
    return verdicts, [(rf.dir / "bazel-bin" / each).read_bytes() for each in OUTPUTS]


def check(rf, theirs, ours):
    assert ours == theirs and ours[0] == VERDICTS
    report = rf("report", "--csv", rf.outside / "journal").stdout
    assert all(word in report for word in ("say.cc", "word.txt", "//:passes", "//:hangs"))
    # Bazel tries its wrapper on /bin/true before it builds anything.
    ids = [each["id"] for each in rf.records(rf.outside / "journal") if each["id"] != "true"]
    assert {id[3:] for id in ids if id.startswith("//:")} == set(VERDICTS)
    steps = [id.partition("/bin/")[2] for id in ids if not id.startswith("//:")]
    assert all(steps) and len(steps) == len(set(steps)), ids
    assert {"word.h", "_objs/say/say.pic.d", "libsay.a-2.params"} <= set(steps)


def test_a_local_build(farm):
    net, wrappers = farm
    options = ["--spawn_strategy=linux-sandbox"]
    options += ["--experimental_collect_local_sandbox_action_metrics"]
    check(net.rf, *(build(net.rf, name, path, *options) for name, path in wrappers.items()))


def test_a_remote_build(farm):
    net, wrappers = farm
    rf, results = net.rf, []
    classes = rf.mkdir("../outside/classes/main/tools").parents[1]
    jar = BASE / "A-server.jar"
    compiler = ["javac", "-proc:none", "-nowarn", "-cp", jar, "-d", classes]
    subprocess.run([*compiler, *WORKER.rglob("*.java")], check=True, capture_output=True)
    for port, (name, path) in enumerate(wrappers.items(), 8980):
        shutil.copy(path, classes / "main/tools/linux-sandbox")
        argv = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{classes}:{jar}"]
        argv += [f"--add-opens=java.base/java.{part}=ALL-UNNAMED" for part in ("lang", "nio")]
        argv += ["com.google.devtools.build.remote.worker.RemoteWorker", f"--listen_port={port}"]
        for part in ("work", "cas"):
            argv.append(f"--{part}_path={rf.mkdir(rf.outside / name / part)}")
        argv += ["--sandboxing", "--sandboxing_writable_path=/tmp"]
        with open(rf.outside / name / "log", "w") as log:
            worker = rf.spawn(argv, stderr=log)
        until(lambda: worker.poll() is not None or listens(net, port))
        assert worker.poll() is None, rf.read(log.name)
        options = ["--spawn_strategy=remote", f"--remote_executor=grpc://localhost:{port}"]
        results.append(build(rf, name, BASE / "linux-sandbox", *options))
        worker.kill()
    check(rf, *results)


def listens(net, port):
    with net.socket(socket.AF_INET) as link:
        return link.connect_ex(("127.0.0.1", port)) == 0
