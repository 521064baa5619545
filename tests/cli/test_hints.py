"""Without `explain`, a hint rests on what the command names and on what the job left behind."""

import shlex

import pytest
from harness import PYTHON, finish

pytestmark = pytest.mark.quick


def hints(done):
    return [line for line in done.stderr.splitlines() if line.startswith("ringfence: hint: ")]


def cure(done):
    (hint,) = hints(done)
    return shlex.split(hint.split(" try ")[1].split(", or ")[0])


@pytest.fixture
def other_python(jailed):
    """A PATH that starts with one outside the system."""
    rf = jailed
    rf.write(rf.outside / "env/bin/python3", "#!/bin/sh\necho other\n", 0o755)
    return {"PATH": f"{rf.outside}/env/bin:/usr/bin:/bin"}


@pytest.mark.parametrize(
    "command",
    [["sh", "-c", "true; A=b python3 -V | cat"], ["env", "python3", "-V"], ["./script", "-V"]],
)
def test_another_program_does_not_run_in_silence(jailed, other_python, command):
    jailed.write("script", "#!/usr/bin/env python3\n", 0o755)
    done = jailed.run("--", *command, env=other_python)
    assert cure(done) == ["--tools"] and f"--read {jailed.outside}/env" in done.stderr
    done = jailed.run("--tools", "--", *command, env=other_python)
    assert (done.stdout, done.stderr) == ("other\n", "")


def test_a_python_without_its_venv(jailed):
    rf = jailed
    assert finish(rf.spawn([PYTHON, "-m", "venv", "--without-pip", rf.outside])).returncode == 0
    command = ["--", rf.outside / "bin/python", "-c", "import sys; print(sys.prefix)"]
    done = rf.run(*cure(rf.run(*command)), *command)
    assert (done.stdout, done.stderr) == (f"{rf.outside}\n", "")


def test_output_left_in_the_private_home(jailed):
    rf = jailed
    words = ["--no-read-cwd", "--shell-line", "echo {} > {}.out", ":::", "a", "b", "c"]
    done = rf("batch", *words, cwd=rf.dir.parent)
    assert done.returncode == 0 and ".out' vanished" in done.stderr
    again = rf("batch", "-j1", *cure(rf("batch", *words[:5], cwd=rf.dir.parent)), *words[:5],
               cwd=rf.dir.parent)
    assert (len(hints(done)), again.stderr, rf.read("../a.out")) == (1, "", "a\n")


@pytest.mark.parametrize("line", ["sort {} > OUT", "sort -o OUT {}", "dd if={} of=OUT status=none"])
def test_output_left_in_the_private_tmp(rf, line):
    rf.write("in", "b\n")
    out = f"{rf.dir.parent}.out"
    if not out.startswith("/tmp/"):
        pytest.skip("the tests' directories are not in /tmp")
    done = rf("batch", "--shell-line", line.replace("OUT", out), ":::", "in", "in")
    assert done.returncode == 0 and cure(done) == ["--produce", out]


@pytest.mark.parametrize(
    "line",
    ["echo new >> ~/data/old", "mkdir data/new; echo x > data/new/f", "cp /etc/hosts ~/data/"],
)
def test_following_a_hint_destroys_nothing(jailed, line):
    rf = jailed
    old = rf.write("../data/old", "old\n")
    line = f"mkdir -p ~/data; {line}"
    done = rf.sh(line, *cure(rf.sh(line, cwd=rf.dir.parent)), cwd=rf.dir.parent)
    assert (done.returncode, done.stderr) == (0, "")
    assert old.read_text().startswith("old\n")
    assert sum(path.stat().st_size for path in old.parent.rglob("*") if path.is_file()) > 4


@pytest.mark.parametrize("line", ["cp rf-f /tmp", "cp rf-f /var/tmp/", "tar -xf t -C /dev/shm"])
def test_output_copied_into_scratch_space(rf, line):
    rf.write("rf-f", "x")
    finish(rf.spawn(["tar", "-cf", "t", "rf-f"]))
    assert cure(rf.sh(line)) == ["--produce", line.split()[-1].rstrip("/") + "/rf-f"]


@pytest.mark.parametrize(
    "line",
    [
        "cat missing && cp f out",
        "false && echo x > out",
        "if false; then rm f; fi; false",
        "exit 3; cat OUT/f",
    ],
)
def test_what_a_job_never_came_to_is_no_evidence(jailed, line):
    jailed.write("f"), jailed.write(jailed.outside / "f")
    done = jailed.sh(line.replace("OUT", str(jailed.outside)))
    assert done.returncode != 0 and hints(done) == []


def test_output_left_beneath_a_tilde(jailed):
    line = "echo x > ~/result"
    assert jailed.sh(line, *cure(jailed.sh(line))).stderr == ""
    assert jailed.read("../result") == "x\n"


@pytest.mark.parametrize(
    "line",
    [
        "echo x > /tmp/step; cat /tmp/step",
        "echo x > $(mktemp)",
        "mkdir /tmp/d; echo x > /tmp/d/f; rm /tmp/d/f",
        "echo x > ~/.history",
        "mkdir /tmp/d; cd /tmp/d; echo x > f",
    ],
)
def test_scratch_space_that_is_used_as_such_gets_no_hint(rf, line):
    assert rf.sh(line).stderr == ""


def test_what_is_collected_has_not_vanished(rf):
    done = rf.sh("echo x > /tmp/f; echo y > g", "--collect=/tmp/f", "--collect=g", "--result=r")
    assert done.stderr == ""


@pytest.mark.parametrize(
    "line",
    ["wc -l OUT/f", "wc < OUT/f", "cat OUT/*", "echo > new", "grep --file=OUT/f f"],
)
def test_a_failure_that_names_what_is_withheld(anyone_jailed, line):
    rf = anyone_jailed
    rf.write(rf.outside / "f", "x\n"), rf.write("f", "x\n")
    line = line.replace("OUT", str(rf.outside))
    assert rf.sh(line, *cure(rf.sh(line))).returncode == 0


def test_a_batch_and_a_benchmark_give_one_hint(jailed):
    rf = jailed
    logs = [rf.write(rf.outside / name) for name in "abc"]
    assert cure(rf("batch", "-j1", "--", "wc", ":::", *logs)) == ["--read", str(logs[0])]
    assert cure(rf("bench", f"wc {logs[0]}")) == ["--read", str(logs[0])]
    for quiet in ("--no-hints", "--json"):
        assert "ringfence: hint" not in rf("batch", quiet, "--", "wc", ":::", *logs).stderr


def test_git_in_a_subdirectory(jailed):
    rf = jailed
    finish(rf.spawn(["git", "init", "-q", "."]))
    done = rf.run("git", "status", cwd=rf.mkdir("a/b"))
    assert cure(done) == ["--read", str(rf.dir)]


def test_without_evidence_explain_is_offered_once(rf):
    rf.write("bad.c", "int main(void) { return }\n")
    rf.write("reader", 'cat "$1"\n')
    runs = [
        rf.run(PYTHON, "-c", "1/0"),
        rf.run("cc", "-o", "bad", "bad.c"),
        rf("batch", "--", "sh", "reader", ":::", "/no/a", "/no/b"),
    ]
    for done in runs:
        assert hints(done) == [] and done.stderr.count("--explain") == 1, done.stderr
    assert "--explain" not in rf("batch", "--", PYTHON, "-c", ":::", "1/0").stderr
    assert "--explain" not in rf.run("--no-hints", PYTHON, "-c", "1/0").stderr


def test_a_failure_with_nowhere_to_write_is_told_so(rf):
    rf.write("f"), rf.mkdir("sub")
    assert "--write ." in rf.run("cp", "f", "sub").stderr
    assert "--write" not in rf.run("--write", "sub", "cp", "missing", "sub").stderr


def test_a_missing_write_grant_points_to_produce(rf):
    assert "--produce" in rf.run("--write", "out/a.o", "true").stderr


def test_a_process_pool_in_the_landlock_jail(anyone):
    rf = anyone
    rf.need("landlock")
    command = ["--", PYTHON, "-c", "import multiprocessing as m; print(m.Pool(1).apply(abs, [-1]))"]
    rf.use_jail("landlock")
    assert "add: --write /dev/shm" in rf.run("--explain", *command).stderr
    assert rf.run("--write", "/dev/shm", *command).stdout == "1\n"


def test_a_line_for_another_shell_gets_hints_too(rf):
    secret = rf.write(rf.outside / "secret")
    assert f"--read {secret}" in rf("batch", "--shell", "bash", input=f"cat {secret}").stderr
