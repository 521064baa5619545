import csv
import json
import os
import shutil
import statistics

import pytest
from harness import finish

pytestmark = pytest.mark.quick


def bench(rf, *words):
    done = rf("bench", "--export-json", "out.json", *words)
    return done, json.loads(rf.read("out.json"))["results"]


def test_the_exports_agree_with_the_runs(rf):
    exports = ["--export-csv", "out.csv", "--export-markdown", "out.md"]
    done, (result, _) = bench(rf, "-N", "-r7", *exports, "-n", "=a|b", "echo x", "true")
    times = result["times"]
    assert done.returncode == 0 and "x\n" not in done.stdout and "95% interval" in done.stdout
    assert result["exit_codes"] == [0] * 7 and min(result["memory_usage_byte"]) > 100_000
    for key, function in [
        ("mean", statistics.mean),
        ("stddev", statistics.stdev),
        ("median", statistics.median),
        ("min", min),
    ]:
        assert result[key] == pytest.approx(function(times))
    row = next(csv.DictReader(rf.read("out.csv").splitlines()))
    assert (row["command"], float(row["mean"])) == ("'=a|b", result["mean"])
    assert "| `=a\\|b` |" in rf.read("out.md")


@pytest.mark.parametrize(
    "words",
    [
        ["-L", "a", "x,y\\,z", "-L", "b", "1,2", "echo {a} {b}", "true {a} {b}"],
        ["-P", "n", "1", "3", "-n", "size {n}", "echo {n}"],
        ["-P", "n", "0.1", "0.5", "-D", "0.2", "echo {n}"],
    ],
)
def test_parameters_mean_what_they_do_in_hyperfine(rf, words):
    if not shutil.which("hyperfine"):
        pytest.skip("hyperfine is not installed")
    finish(rf.spawn(["hyperfine", "-N", "-r2", "--export-json", "theirs.json", *words]))
    theirs = json.loads(rf.read("theirs.json"))["results"]
    _, ours = bench(rf, "-N", "-r2", *words)
    assert [(r["command"], r["parameters"]) for r in ours] == [
        (r["command"], r["parameters"]) for r in theirs
    ]
    assert set(theirs[0]) <= set(ours[0])


def order_of(rf, *options):
    rf.write("log")
    assert (
        rf("bench", "--write", "log", *options, "printf a >> log", "printf b >> log").returncode
        == 0
    )
    return rf.read("log")


def test_hooks_run_outside_the_sandbox_and_make_blocks(rf):
    hooks = [
        word
        for name in "spc"
        for word in (f"-{name}", f"printf {name} >> log; touch ../outside/{name}")
    ]
    assert order_of(rf, "-r2", "-w1", *hooks) == "spapapac" + "spbpbpbc"
    assert sorted(os.listdir(rf.outside)) == list("cps")
    assert order_of(rf, "-r1", *hooks, "--order", "interleaved") in ("sspapbcc", "sspbpacc")


def test_each_run_has_a_fresh_sandbox_and_its_own_memory_figure(rf):
    lines = ["mkdir $TMPDIR/once", f"{rf.probe} touch 100"]
    done, (small, large) = bench(rf, "-r3", "--read", rf.probe, *lines)
    assert done.returncode == 0
    assert (
        max(small["memory_usage_byte"]) < 50 << 20 and min(large["memory_usage_byte"]) > 100 << 20
    )


def test_pinned_runs_have_a_cpu_each(rf):
    cpus = os.sched_getaffinity(0)
    rf.write("log")
    line = "grep Cpus_allowed_list /proc/self/status >> log"
    rf("bench", "--pin", "-j", len(cpus), "-r", len(cpus), "--write", "log", line)
    assert sorted(map(int, rf.read("log").split()[1::2])) == sorted(cpus)
    assert rf("bench", "--pin", "-j", len(cpus) + 1, "true").returncode == 125


def test_a_failed_run_is_shown_and_the_runs_so_far_are_kept(rf):
    rf.write("log")
    line = "echo >> log; [ $(wc -l < log) -le 3 ] || { echo broken >&2; exit 9; }"
    done, (result,) = bench(rf, "-r9", "--write", "log", line)
    assert done.returncode == 1 and len(result["times"]) == 3
    assert "run 4: exited 9" in done.stderr and "| broken" in done.stderr
    done, (result,) = bench(rf, "-r2", "-i", "exit 9")
    assert (done.returncode, result["exit_codes"]) == (0, [9, 9])
    done = rf("bench", "-N", "-i", "--timeout", "10ms", "sleep 99")
    assert done.returncode == 1 and "timed out" in done.stderr
