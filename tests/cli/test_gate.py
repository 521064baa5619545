"""The gate, judged on memory since that does not vary with load; and hyperfine's other options."""

import csv
import json

import pytest

SMALL, LARGE = (f"dd if=/dev/zero of=/dev/null count=1 bs={size}M" for size in (20, 40))
GATE = ["bench", "-N", "-r4", "--metric", "memory", "--fail-above", "20%"]
EXPORTS = "--export-json j --export-csv c --export-markdown m --html h".split()


@pytest.mark.parametrize(
    "command, status, verdict", [(LARGE, 3, "regression"), (SMALL, 0, "pass"), ("false", 1, None)]
)
@pytest.mark.parametrize("against", ["reference", "baseline"])
def test_the_verdict_is_the_status_and_is_in_every_export(rf, command, status, verdict, against):
    rf("bench", "-N", "-r4", "-n", "new", "--export-json", "base", SMALL)
    other = SMALL if against == "reference" else "base"
    done = rf(*GATE, f"--{against}", other, *EXPORTS, "-n", "new", command)
    verdict = verdict or "incomplete"
    assert (done.returncode, json.loads(rf.read("j"))["verdict"]) == (status, verdict)
    rows = {row["command"]: row["gate"] for row in csv.DictReader(rf.read("c").splitlines())}
    assert rows["new"] == verdict and "`new`" in rf.read("m")
    export = json.loads(rf.read("j"))
    assert "new" in [each["command"] for each in export["results"] + export["unmeasured"]]
    assert f"**{verdict}**" in rf.read("m") and f'"verdict":"{verdict}"' in rf.read("h")
    assert ("machine's load" in done.stdout) == (against == "baseline")


def test_a_reference_pairs_up_with_each_setting_of_the_parameters(rf):
    line = "dd if=/dev/zero of=/dev/null count={} bs={{n}}M"
    words = ["--reference", line.format(1), "--reference-name", "old {n}", "-L", "n", "10,40"]
    done = rf(*GATE, *words, "--setup", "true", "--export-json", "-", line.format(2))
    exported = json.loads(done.stdout)
    assert (done.returncode, exported["order"]) == (0, "interleaved")
    assert [each["ratio"]["to"] for each in exported["results"][1::2]] == ["old 10", "old 40"]


def test_hooks_input_and_output(rf):
    rf.write("in", "typed\n")
    hooks = ["-p", "echo before >> log", "-C", "cat out >> log"]
    assert rf("bench", "-r2", *hooks, "--input", "in", "--output", "./out", "cat").returncode == 0
    assert rf.read("log") == "before\ntyped\n" * 2
    done = rf("bench", "-r2", "--style", "none", "--show-output", "echo a; echo b >&2")
    assert (done.stdout, done.stderr) == ("a\na\n", "b\nb\n")
    assert rf("bench", "-r1", "--output", "pipe", "test -p /dev/stdout").returncode == 0


def test_units_order_and_style(rf):
    words = ["-u", "microsecond", "--sort", "mean-time", "--style", "color", "--metric", "memory"]
    done = rf("bench", "-N", "-r2", *words, "--export-markdown", "m", LARGE, SMALL)
    assert "µs" in done.stdout and "\x1b[1m" in done.stdout and "times the memory" in done.stdout
    heading, _, first, *_ = rf.read("m").splitlines()
    assert "Mean [µs]" in heading and SMALL in first


def test_unmeasured_commands_of_one_name_differ_by_their_parameters(rf):
    rf("bench", "-N", "-r2", "-n", "x", "-L", "v", "a,b", "--export-json", "j", "false {v}")
    unmeasured = json.loads(rf.read("j"))["unmeasured"]
    assert [each["parameters"] for each in unmeasured] == [{"v": "a"}, {"v": "b"}]


def test_runs_and_hooks_know_their_iteration(rf):
    line = "echo $HYPERFINE_ITERATION >> log"
    assert rf("bench", "-w1", "-r2", "--write", ".", "-p", line, line).returncode == 0
    assert rf.read("log").split()[-6:] == ["warmup-0", "warmup-0", "0", "0", "1", "1"]
