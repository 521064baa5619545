"""The lint of includes and names finds what it is there for."""

import subprocess
import sys

import pytest
from harness import SOURCE


def lint(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    script = SOURCE / "tools/scripts/check_structure.py"
    return subprocess.run([sys.executable, script, folder], capture_output=True, text=True)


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
        ("shim/posix/a.cpp", "core/wire/frames.hpp", False),
        ("core/view/a.cpp", "shim/posix/os.hpp", False),
        ("core/unknown/a.cpp", "core/support/text.hpp", False),
    ],
)
def test_includes_run_one_way(tmp_path, source, header, allowed):
    done = lint(tmp_path, {source: f'#include "{header}"\n'})
    assert (done.returncode, source in done.stderr) == ((0, False) if allowed else (1, True))


def test_a_name_has_one_meaning(tmp_path):
    nested = {"core/job/a.hpp": "  struct Cell {\n", "core/job/b.hpp": "  struct Cell {\n"}
    assert lint(tmp_path, nested).returncode == 0
    assert "Cell names several" in lint(tmp_path, {"shim/init/c.cpp": "class Cell {\n"}).stderr
