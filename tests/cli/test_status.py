"""Every verdict is true."""

import json
import random
import re
import signal

import pytest
from harness import ending, finish

pytestmark = pytest.mark.quick


@pytest.mark.each_backend
@pytest.mark.load
def test_no_status_is_lost_under_load(rf):
    kinds = [({"argv": ["true"]}, 0), ({"argv": ["false"]}, 1), ("exit 42", 42), ("exit 127", 127)]
    records = rf.batch([job for job, _ in kinds] * 2500, "-j", 32)
    assert [ending(r) for r in records] == [("exited", code) for _, code in kinds] * 2500


@pytest.mark.load
@pytest.mark.each_backend
@pytest.mark.slow
def test_an_exit_around_the_deadline_is_its_own_status_or_a_timeout(rf):
    usual = sorted(r["wall_s"] for r in rf.batch(["exit 7"] * 200, "-j", 4))[100]
    dice = random.Random(1)
    jobs = [{"shell": "exit 7", "timeout": usual * 4 ** dice.uniform(-2, 1)} for _ in range(10000)]
    records = rf.batch(jobs, "-j", 4)
    assert {r["outcome"] for r in records} == {"exited", "timed_out"}
    for job, record in zip(jobs, records):
        if record["outcome"] == "exited":
            assert record["exit_code"] == 7
        else:
            assert record["wall_s"] >= job["timeout"] - 2e-6


def test_set_up_is_not_taken_for_the_job(anywhere):
    anywhere.write("plain", "#!/bin/sh\n")
    anywhere.write("orphan", "#!/no/such/shell\n", 0o755)
    anywhere.write("windows", "#!/bin/sh\r\n", 0o755)
    programs = ["no-such-program", "./plain", "./orphan", "./windows"]
    own, *failed = anywhere.batch(["exit 125"] + [{"argv": [name]} for name in programs])
    assert ending(own) == ("exited", 125)
    causes = ["not found", "not executable", "'/no/such/shell' does not exist", "carriage return"]
    for record, cause in zip(failed, causes):
        assert ending(record) == ("start_failed", None)
        assert cause in record["error"]["message"]
        assert record["wall_s"] is None and record["started_at"] is None
    assert [r["error"]["errno"] for r in failed] == ["ENOENT", "EACCES", "ENOENT", "ENOENT"]


@pytest.mark.one_user
def test_a_signal_is_not_taken_for_a_code(anywhere):
    records = anywhere.batch(["kill -SEGV $$", "exit 139", {"argv": [anywhere.probe, "abort"]}])
    assert [ending(r) for r in records] == [("signaled", 11), ("exited", 139), ("signaled", 6)]


def test_a_job_cannot_forge_its_report(jailed):
    frame = json.dumps({"frame": "report", "started": 1, "exit_code": 0})
    forge = (
        f"for f in /proc/$PPID/fd/3 /proc/$PPID/mem /proc/self/fd/3; do echo '{frame}' > $f; done"
    )
    assert ending(jailed.job(shell=f"echo '{frame}' >&3; {forge}; exit 9")) == ("exited", 9)


@pytest.mark.each_backend
def test_the_callers_state_reaches_no_job(anywhere):
    def meddle():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    caller = ["prlimit", "--nofile=300:", "bash", "-c", 'exec "$@" 7</dev/null', "-"]
    jobs = [{"argv": ["cat", "/proc/self/status"]}, {"argv": ["ls", "/proc/self/fd"]}]
    jobs += ["ulimit -n; exit $(($$ > 1 ? 42 : 1))", "cat /proc/self/fdinfo/[012]"]
    status, fds, limit, modes = anywhere.batch(jobs, under=caller, preexec_fn=meddle)
    assert re.findall(r"Sig(?:Blk|Ign):\s*(\w+)", status["stdout"]) == ["0" * 16] * 2
    assert fds["stdout"].split() == ["0", "1", "2", "3"]  # The last is ls's own.
    assert (limit["stdout"], limit["exit_code"]) == ("300\n", 42)
    flags = [int(each, 8) for each in re.findall(r"flags:\s*(\d+)", modes["stdout"])]
    assert len(flags) == 3 and not any(each & 0o4000 for each in flags)


@pytest.mark.parametrize(
    "words, status",
    [
        (["--", "sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -TERM $$"], 143),
        (["--timeout", "10ms", "sleep", "100"], 124),
        (["--write", "absent", "true"], 125),
        (["--cwd", "absent", "true"], 125),
        (["--timout", "1", "true"], 125),
        (["--time", "1", "true"], 125),
        ([], 125),
        (["/etc/passwd"], 126),
        (["no-such-program"], 127),
        (["--output-max", "1K", "yes"], 137),
    ],
)
def test_the_exit_status_of_run(rf, words, status):
    assert rf.run(*words).returncode == status


def test_run_is_on_the_callers_streams_and_saves_its_record(anywhere):
    done = anywhere.sh("cat; echo err >&2; exit 3", "--result", "r.json", "--no-hints", input="in")
    assert (done.stdout, done.stderr, done.returncode) == ("in", "err\n", 3)
    (record,) = anywhere.records("r.json")
    assert record["stdout"] is None and record["jail"] == anywhere.jail
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", record["started_at"])


def test_a_script_without_a_first_line_runs_as_in_a_shell(rf):
    rf.write("script", "exit 5\n", 0o755)
    assert rf.run("./script").returncode == 5


def test_the_environment_is_small_unless_asked(rf):
    caller = {"SECRET": "s", "LC_TIME": "C", "PASSED": "p"}

    def seen(*options):
        lines = rf.run(*options, "env", env=caller).stdout.splitlines()
        return dict(line.split("=", 1) for line in lines)

    assert set(seen()) == {"PATH", "LC_TIME", "HOME", "TMPDIR", "USER", "LOGNAME"}
    asked = seen("--env", "PASSED", "--env", "A=b=c")
    assert (asked["PASSED"], asked["A"]) == ("p", "b=c")
    assert seen("--inherit-env")["SECRET"] == "s"


def test_a_very_long_command_arrives_whole(rf):
    words = ["x" * 1000] * 1000
    assert rf.job(argv=["sh", "-c", "echo $#", "-", *words])["stdout"] == "1000\n"


@pytest.mark.parametrize("command", "run batch serve bench report merge slurm doctor".split())
def test_each_command_has_help_with_examples(rf, command):
    done = finish(rf.spawn([rf.path, command, "--help"]))
    assert done.returncode == 0 and f"ringfence {command}" in done.stdout.split("Examples:")[1]


def test_hints_name_the_option_to_try(rf):
    tool = rf.write(rf.outside / "kit/bin/tool", '#!/bin/sh\ncat "${0%/*}/../data"\n', 0o755)
    rf.write("../outside/kit/data", "found")
    rf.write("script", f"#!{tool}\n", 0o755)
    kit = str(tool.parents[1])
    assert f"--read {kit}\n" in rf.run(tool).stderr
    assert f"--read {kit}\n" in rf.run("./script").stderr
    assert f"--read {kit}/data" in rf.run("cat", f"{kit}/data").stderr
    assert "--write ." in rf.run("touch", "x").stderr
    assert rf.run("--read", kit, tool).stdout == "found"
    assert rf.sh("exit 3").stderr == rf.run("false").stderr == ""
