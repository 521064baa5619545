"""The recipes of docs/recipes.md."""

import io
import json
import os
import random
import shutil
import tarfile

import pytest
from harness import PYTHON, SOURCE, finish

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def user(make_ringfence):
    rf = make_ringfence(as_nobody=os.geteuid() == 0)
    rf.env["PATH"] += f":{rf.programs}"
    rf.examples = shutil.copytree(SOURCE / "tools/examples", rf.outside / "examples")
    return rf


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_compiles_through_the_launcher(user, generator):
    project = user.examples / "project"
    targets = "add_executable(count main.c lines.c words.c)"
    (project / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(p C)\n{targets}"
    )
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={user.examples}/compiler-launcher;{project}"
    assert (
        finish(
            user.spawn(["cmake", "-G", generator, "-S", project, "-B", "b", launcher])
        ).returncode
        == 0
    )
    built = finish(user.spawn(["cmake", "--build", "b", "-j2"]))
    assert built.returncode == 0, built.stdout + built.stderr
    assert finish(user.spawn(["b/count"]), "a b\n").stdout == "1 lines, 2 words\n"

    good = (user.dir / "b/CMakeFiles/count.dir/words.c.o").read_bytes()
    outside = user.write("../outside/undeclared.h")
    (project / "words.h").write_text(f'#include "{outside.resolve()}"')
    failed = finish(user.spawn(["cmake", "--build", "b"]))
    assert failed.returncode != 0 and "undeclared.h: No such file" in failed.stdout + failed.stderr
    assert (user.dir / "b/CMakeFiles/count.dir/words.c.o").read_bytes() == good


def test_five_hundred_programs_are_judged_with_no_host_directory(user):
    user.write("question", "2 3\n")
    answer = user.write("answer", "5\n")
    programs = [
        ("read a b < input.txt; echo $((a + b)) > output.txt", "accepted"),
        ("echo 6 > output.txt", "wrong answer"),
        (f"ln -s {answer} output.txt", "no output"),
        (f"cat {answer} > output.txt", "failed"),
        ("echo 5 > output.txt; kill -9 $$", "signaled"),
    ]
    paths = [user.write(f"p/{n}", "#!/bin/sh\n" + programs[n % 5][0]) for n in range(500)]
    before = sorted(user.dir.parent.rglob("*"))
    done = finish(user.spawn([PYTHON, user.examples / "judge.py", "question", "answer", *paths]))
    assert done.stdout.splitlines() == [f"{p}: {programs[n % 5][1]}" for n, p in enumerate(paths)]
    assert sorted(user.dir.parent.rglob("*")) == before


@pytest.mark.skipif(not shutil.which("apt-cache"), reason="it takes Debian's package tools")
def test_a_job_runs_in_a_root_of_debians_packages(user):
    made = finish(user.spawn([user.examples / "debian-root", "image", "dash", "coreutils"]))
    assert made.returncode == 0, made.stderr
    user.write("src/list", "b\na\n")
    options = ["--root", "image", "--mount", "src:/src", "--cwd", "/src", "--produce", "src/sorted"]
    done = user.run(*options, "--", "dash", "-c", "sort list > sorted; ! command -v python3")
    assert (done.returncode, user.read("src/sorted")) == (0, "a\nb\n"), done.stderr


@pytest.mark.skipif(not shutil.which("apt-cache"), reason="it takes Debian's package tools")
def test_a_scheduler_builds_from_a_store_of_layers(user):
    made = finish(user.spawn([user.examples / "debian-root", "toolchain", "gcc", "libc6-dev"]))
    assert made.returncode == 0, made.stderr
    project = user.examples / "project"
    argv = [PYTHON, user.examples / "layered_build.py", "store", "toolchain", project, "out"]
    for _ in range(2):
        built = finish(user.spawn(argv))
        assert built.returncode == 0, built.stderr
        assert finish(user.spawn(["out/program"]), "a b\n").stdout == "1 lines, 2 words\n"
        assert len(os.listdir(user.dir / "store")) == 2
    (project / "config.h").symlink_to("words.c")
    assert "config.h is a symlink" in finish(user.spawn(argv)).stderr
    (project / "config.h").unlink()
    (project / "words.c").write_text('#include "lines.c"')
    assert "lines.c: No such file" in finish(user.spawn(argv)).stderr


def test_the_layers_of_an_image_are_a_root(user):
    contents = [
        "etc/kept etc/gone opt/old/a opt/emptied/a opt/again/a",
        "etc/.wh.gone opt/.wh.old opt/emptied/.wh..wh..opq opt/emptied/b opt/.wh.again opt/again/b",
    ]
    for number, names in enumerate(contents):
        with tarfile.open(user.dir / f"{number}.tgz", "w:gz") as archive:
            closed = tarfile.TarInfo("etc")
            closed.type, closed.mode = tarfile.DIRTYPE, 0o555
            archive.addfile(closed)
            for name in names.split():
                archive.addfile(tarfile.TarInfo(name), io.BytesIO())
            for link in filter(os.path.islink, ("/bin", "/lib", "/lib64")):
                archive.add(link, link[1:])
        done = finish(user.spawn([user.examples / "unpack-oci-layer", f"{number}.tgz", number]))
        assert done.returncode == 0, done.stderr
    options = ["--layer", "0:/", "--layer", "1:/", "--read", "/usr"]
    listed = user.sh("find /etc /opt ! -type d | sort", *options)
    assert listed.stdout.split() == ["/etc/kept", "/opt/again/b", "/opt/emptied/b"], listed.stderr


SUM = "sum(map(int, input().split()))"
RIGHT = [
    f"print({SUM})",
    "import re, sys\nprint(sum(map(int, re.findall('[0-9]+', sys.stdin.read()))))",
    f"import json\nprint(json.dumps({SUM}), end='')\nraise SystemExit",
    f"import threading\nthreading.Thread(target=lambda: print({SUM})).start()",
    f"import atexit\natexit.register(print, {SUM})",
    f"import json\njson.out = open(1, 'w', closefd=False)\njson.out.write(str({SUM}))",
    f"import builtins, json\nprint({SUM})\nbuiltins.sum = json.dumps = None",
]
WRONG = [
    (f"print({SUM} + 1)", "wrong answer"),
    (f"import os\nprint({SUM})\nos._exit(0)", "wrong answer"),
    (f"print({SUM}", "failed"),
    (f"print({SUM})\n1 / 0", "failed"),
    ("def f(): f()\nf()", "failed"),
    ("import os\nos.abort()", "signaled"),
]
RUNAWAY = [
    ("while True: pass", "cpu_time"),
    ("hog = []\nwhile True: hog.append(b'x' * 10**7)", "memory"),
    # This storm would end by itself at 128 processes. test_guest.py has one that would not.
    ("import os, time\nfor _ in range(7): os.fork()\ntime.sleep(0.2)\nos._exit(1)", "pids"),
    ("while True: print('x' * 9999)", "output_max"),
]


@pytest.mark.slow
def test_two_thousand_solutions_get_the_same_verdicts_warm_and_cold(rf):
    rf.need("memory", "pids", "cpu_time")
    dice = random.Random(1)
    solutions = RUNAWAY * 10 + dice.choices([(s, "accepted") for s in RIGHT] + WRONG, k=1960)
    dice.shuffle(solutions)
    paths = [rf.write(f"s/{n}.py", f"# {n}\n{code}\n") for n, (code, _) in enumerate(solutions)]
    files = [rf.write("question", "2 3 40\n"), rf.write("answer", "45\n"), *paths]
    env = {"PYTHONPATH": str(SOURCE / "tools/python"), "PATH": f"{rf.programs}:/usr/bin"}
    for options, warm in (["--preload", "json,re,threading"], 2000), ([], 0):
        grader = [PYTHON, "-B", SOURCE / "tools/examples/grade.py", *options, *files]
        done = finish(rf.spawn(grader, env=env))
        assert done.stderr == f"{warm} of 2000 started warm\n"
        assert done.stdout.splitlines() == [f"{p}: {s[1]}" for p, s in zip(paths, solutions)]


def test_a_grader_that_is_killed_goes_on_where_it_was(rf):
    dice = random.Random(2)
    solutions = dice.choices([(code, "accepted") for code in RIGHT] + WRONG, k=40)
    paths = [rf.write(f"s/{n}.py", f"# {n}\n{code}\n") for n, (code, _) in enumerate(solutions)]
    files = [rf.write("question", "2 3 40\n"), rf.write("answer", "45\r\n"), *paths]
    paths[20].write_text("import time; time.sleep(1000)")
    env = {"PYTHONPATH": str(SOURCE / "tools/python"), "PATH": f"{rf.programs}:/usr/bin"}
    grader = [PYTHON, "-B", SOURCE / "tools/examples/grade.py", "--results", "r", *files]
    first = rf.spawn(grader, env=env)
    for _ in range(20):
        first.stdout.readline()
    first.kill()
    finish(first)  # This waits for the process that keeps the journal too, which shares stderr.
    saved = rf.records("r")
    assert set(range(1, 21)) <= {record["seq"] for record in saved} and len(saved) < 40

    paths[20].write_text(solutions[20][0])
    done = finish(rf.spawn(grader, env=env))
    assert done.stdout.splitlines() == [f"{p}: {s[1]}" for p, s in zip(paths, solutions)]
    assert f"skipped {len(saved)} finished jobs" in done.stderr
    assert sorted(record["seq"] for record in rf.records("r")) == list(range(1, 41))
    report = json.loads(rf("report", "--json", "r").stdout)
    verdicts = [verdict for _, verdict in solutions]
    assert report["succeeded"] == verdicts.count("accepted")
    assert report["wrong_answers"] == verdicts.count("wrong answer") > 0
