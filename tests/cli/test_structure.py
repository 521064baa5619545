"""The lint of includes and names finds what it is there for."""

import subprocess
import sys

import pytest
from harness import BUILD, SOURCE, need_programs


def check(script, directory, files, *words):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    argv = [sys.executable, SOURCE / "tools/scripts" / script, *words, directory]
    return subprocess.run(argv, capture_output=True, text=True)


def lint(directory, files):
    return check("check_structure.py", directory, files)


@pytest.mark.parametrize(
    "source, header, allowed",
    [
        ("tools/measure/a.cpp", "tools/report/b.hpp", True),
        ("tools/report/a.cpp", "tools/measure/b.hpp", False),
        ("tools/batch/a.cpp", "ringfence/job.hpp", True),
        ("tools/batch/a.cpp", "core/job/keys.hpp", False),
        ("tools/batch/a.cpp", "uring/io/timers.hpp", False),
        ("uring/api/a.cpp", "shim/entry.hpp", True),
        ("uring/api/a.cpp", "shim/jail/host.hpp", False),
        ("shim/jail/a.cpp", "uring/io/timers.hpp", False),
        ("shim/proxy/a.cpp", "shim/host/channel.hpp", False),
        ("core/os/a.cpp", "core/wire/frames.hpp", False),
        ("core/view/a.cpp", "core/os/os.hpp", False),
        ("core/unknown/a.cpp", "core/support/text.hpp", False),
    ],
)
def test_includes_run_one_way(tmp_path, source, header, allowed):
    done = lint(tmp_path, {source: f'#include "{header}"\n'})
    assert (done.returncode, source in done.stderr) == ((0, False) if allowed else (1, True))


def test_a_name_has_one_meaning(tmp_path):
    nested = {"core/job/a.hpp": "  struct Step {\n", "core/job/b.hpp": "  struct Step {\n"}
    assert lint(tmp_path, nested).returncode == 0
    assert "Step names several" in lint(tmp_path, {"shim/init/c.cpp": "class Step {\n"}).stderr


@pytest.mark.slow
@pytest.mark.parametrize("faulty", [None, "core/a/leans.hpp"])
def test_a_header_that_leans_on_the_includes_of_another_does_not_compile_alone(tmp_path, faulty):
    need_programs("clang++")
    files = {
        "core/a/small.hpp": "#pragma once\n#include <cstddef>\nstruct Small {};\n",
        "core/a/large.hpp": '#pragma once\n#include "core/a/small.hpp"\nstruct Large {};\n',
        "core/a/sound.hpp": '#include "core/a/large.hpp"\n#include "core/a/small.hpp"\nLarge a;\n',
    }
    if faulty:
        files[faulty] = '#include "core/a/small.hpp"\nLarge b;\n'
    done = check("compile_alone.py", tmp_path, files, BUILD)
    named = f"{faulty}:2:1: error" in done.stderr
    assert (done.returncode, named) == ((1, True) if faulty else (0, False)), done.stderr
