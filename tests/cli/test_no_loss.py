"""No file is lost, and no record is false."""

import json
import os
import signal
import tempfile
import time
from pathlib import Path

import pytest
from harness import PYTHON, as_lines, ending, finish, parse_lines
from probes import own_cgroup


def shell(rf, line):
    return finish(rf.spawn(["bash", "-c", line]))


def test_the_words_of_a_template_are_its_own(rf):
    rf.write("a.log", "text")
    assert rf("batch", "--write", ".", "gzip", "-k", ":::", "a.log").returncode == 0
    assert sorted(os.listdir(rf.dir)) == ["a.log", "a.log.gz"]
    rf.write("items", "x\n")
    words = ["--json", "-j", "3", "--", "--help", "--unknown"]
    assert rf("batch", "echo", "a", *words, "::::", "items").stdout.split() == ["a", *words, "x"]
    rf.write("jobs", "exit 3\n")
    assert ending(json.loads(rf("batch", "jobs", "--json").stdout)) == ("exited", 3)


def test_jobs_that_share_a_directory_have_different_process_ids(anyone):
    anyone.write("jobs", "echo $$; sh -c 'echo $$'; :\n" * 100)
    batches = [anyone.start("batch", "-j4", "jobs") for _ in range(2)]
    printed = [finish(batch).stdout for batch in batches]
    printed += [anyone.sh("echo $$").stdout for _ in range(10)]
    ids = "".join(printed).split()
    assert len(ids) == len(set(ids)) == 410


@pytest.mark.parametrize(
    "name", ["/dev/fd/1", "/proc/self/fd/1", "log", "hard", "soft", "/dev/fd/7"]
)
def test_a_file_that_the_caller_is_writing_keeps_what_it_had(rf, name):
    log = rf.write("log", "before\n")
    os.link(log, rf.dir / "hard")
    (rf.dir / "soft").symlink_to("log")
    rf("batch", "--results", "r", input="true\n")
    redirect = "7>>log >/dev/null" if name.endswith("7") else ">>log"
    for words in (
        ["run", "--result", name, "true"],
        ["batch", "--results", name, "--overwrite", "--", "true", ":::", "a"],
        ["report", "--json", "-o", name, "r"],
        ["bench", "-N", "-r2", "--export-json", name, "true"],
    ):
        before = rf.read("log")
        assert shell(rf, f"{rf.line(*words)} {redirect}").returncode == 0
        assert rf.read("log").startswith(before + "{"), words


def test_a_record_follows_the_output_in_a_shared_file(rf):
    shell(rf, rf.line("run", "--result", "/dev/stdout", "echo", "x") + " >log")
    out, record = rf.read("log").splitlines()
    assert (out, json.loads(record)["exit_code"]) == ("x", 0)


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    "words, redirect",
    [
        (["batch", "--results", "alias", "--overwrite", "input"], ""),
        (["batch", "--results", "alias", "--overwrite"], "<input"),
        (["batch", "--results", "alias", "--overwrite", "--", "echo", "::::", "input"], ""),
        (["batch", "--stdout-file", "alias", "input"], ""),
        (["run", "--result", "alias", "cat"], "<input"),
        (["run", "--result", "alias", "cat", "input"], ""),
        (["run", "--result", "alias", "-c", "wc <input"], ""),
        (["run", "--result", "alias", "--read", "input", "true"], ""),
        (["run", "--result", "alias", "--stdout-file", "input", "true"], ""),
        (["run", "--stdin-file", "input", "--stdout-file", "alias", "cat"], ""),
        (["report", "-o", "alias", "-"], "<input"),
        (["slurm", "--shards", 1, "--dir", "d", "--results", "alias", "--overwrite", "input"], ""),
    ],
)
def test_no_output_replaces_an_input_by_another_name(rf, link, words, redirect):
    link(rf.write("input", "true\n"), rf.dir / "alias")
    done = shell(rf, f"{rf.line(*words)} {redirect}")
    assert (done.returncode, rf.read("input")) == (125, "true\n") and "name" in done.stderr


def test_resuming_without_the_jobs_is_no_success(rf):
    rf("batch", "--results", "q", input="false\ntrue\n")
    for option in ("--resume-failed", "--resume"):
        done = rf("batch", "--results", "q", option)
        assert done.returncode == 125 and "1 job that did not succeed" in done.stderr
    done = rf("batch", "--results", "q", "--resume-failed", input="true\n")
    assert done.returncode == 0 and "nothing ran" in done.stderr


@pytest.mark.unsanitized
def test_no_job_is_charged_with_what_init_did_for_another(anyone_anywhere):
    rf = anyone_anywhere
    names = "import os; [open(f'{n:0200}', 'w') for n in range(15000)]; exit(1)"
    litter = {"shell": f'cd $TMPDIR; {PYTHON} -c "{names}"', "file_size": "1M"}
    plain = {"argv": ["true"]}
    first, littered, after = rf.batch([plain, litter, plain], "-j1")
    assert ending(littered) == ("exited", 1)
    assert after["max_rss_bytes"] < first["max_rss_bytes"] + (3 << 19)


def test_a_limit_above_ours_is_not_blamed_on_the_job(rf):
    rf.need("pids")
    own, is_v2 = own_cgroup("pids")
    outer = own / rf.dir.parent.name
    outer.mkdir()
    try:
        if not (outer / "pids.peak").exists():
            pytest.skip("this kernel keeps no peak of processes")
        (outer / "pids.max").write_text("25")
        under = ["sh", "-c", f'echo 0 > {outer}/cgroup.procs && exec "$@"', "-"]
        spawn = "for i in $(seq 40); do sleep 1000 & done"
        jobs = [{"shell": spawn, "pids": 1000}, {"shell": spawn, "pids": 5}]
        records = rf.batch(jobs, "-j1", under=under)
        assert [ending(r) for r in records] == [("exited", 2), ("limit_exceeded", "pids")]
    finally:
        for directory, _, _ in os.walk(outer, topdown=False):
            os.rmdir(directory)


def test_a_limit_that_the_job_set_itself_is_not_blamed_on_ours(rf):
    line = "ulimit -f 1; exec head -c 5000 /dev/zero > $TMPDIR/f"
    assert ending(rf.job(shell=line, file_size="1M")) == ("signaled", signal.SIGXFSZ)


@pytest.mark.unsanitized
def test_a_signal_that_is_passed_on_twice_counts_once(rf, sleeper):
    graceful = f"trap 'sleep 0.2; echo graceful; exit' TERM; {sleeper} & wait"
    rf.write("jobs", as_lines([graceful] + ["true"] * 20000))
    batch = rf.start("batch", "-j1", "--grace", "1h", "--results", "r", "jobs")
    sleeper.await_count(1)
    batch.send_signal(signal.SIGTERM)
    # The second comes as soon as the first has been taken, so that the kernel does not merge them.
    status = f"/proc/{batch.pid}/status"
    began = time.monotonic()
    while "ShdPnd:\t0000000000004000" in open(status).read():
        pass
    batch.send_signal(signal.SIGTERM)
    if time.monotonic() - began > 0.04:
        pytest.skip("this machine was too busy to send the two together")
    assert finish(batch).stdout == "graceful\n"
    assert [r["outcome"] for r in rf.records("r")] == ["cancelled"] * 20001


@pytest.mark.parametrize("indent", [0, 2, "\t"])
def test_a_record_may_have_new_keys_of_any_shape(rf, indent):
    news = {"list": [{"a": [{}]}, {"b": 1}, [True, None, -1], {}], "object": {"inner": {"c": 2}}}
    records = [r | news for r in rf.batch(["true", "false"])]
    rf.write("r", "\n".join(json.dumps(r, indent=indent) for r in records))
    done = rf("report", "--json", "r")
    assert (json.loads(done.stdout)["jobs"], done.stderr) == (2, "")
    assert parse_lines(rf("merge", "r").stdout) == records


@pytest.mark.parametrize("victim", [0, 1, 2])
@pytest.mark.parametrize("rest", ['"seq"', "[", '{"stage', "# b", '"refusals"', "[]", "{}", "}"])
def test_a_line_that_lost_its_start_costs_one_job(rf, victim, rest):
    rf.write("jobs", as_lines({"argv": ["absent", f"# b{n}"]} for n in range(3)))
    rf("batch", "-j1", "--results", "r", "jobs")
    lines = rf.read("r").splitlines(keepends=True)
    find = str.rindex if rest in ("[]", "{}", "}") else str.index
    lines[victim] = lines[victim][find(lines[victim], rest):]
    rf.write("r", "".join(lines))
    merged = rf("merge", "r")
    assert len(parse_lines(merged.stdout)) == 2 and f"r:{victim + 1}: skipped 1" in merged.stderr
    done = rf("batch", "--json", "--results", "r", "--resume", "jobs")
    assert [r["seq"] for r in parse_lines(done.stdout)] == [victim + 1] and "skipped" in done.stderr
    assert len(parse_lines(rf("merge", "r").stdout)) == 3


@pytest.mark.parametrize("mark", ["\u202e", "\u2066", "\u200f", "\u2028", "\U000e0041"])
def test_text_that_would_reorder_or_hide_is_spelt_out(rf, mark):
    job = {"id": f"a{mark}é", "argv": ["sh", "-c", 'echo "$0" >&2; kill -9 $$', mark]}
    done = rf("batch", "--tag", "--results", "r", input=as_lines([job]))
    assert f"a{mark}" not in done.stderr and rf.records("r")[0]["id"] == job["id"]
    for form in ([], ["--json"], ["--csv"], ["--junit"], ["--trace"], ["--html"]):
        text = rf("report", *form, "r").stdout
        assert mark not in text and "é" in text and json.dumps(mark)[2:7] in text, form


@pytest.mark.parametrize("name", ["./", ".//", "././", ".", "/"])
def test_a_directory_as_the_program_is_a_clean_error(rf, name):
    done = rf.run("--", name)
    assert done.returncode in (126, 127) and "\\x00" not in done.stderr
    assert name == "." or "it is a directory" in done.stderr


@pytest.mark.parametrize("command, items", [("run", []), ("batch", [":::", "a"])])
@pytest.mark.parametrize("option", ["--stdout-file", "--stderr-file"])
def test_a_stream_file_is_not_the_callers_own_output(rf, command, items, option):
    with open(rf.write("log", "kept\n"), "a") as log:
        done = rf(command, option, "log", "--", "echo", *items, stdout=log)
    assert (done.returncode, rf.read("log")) == (125, "kept\n") and "redirected" in done.stderr


def test_the_results_are_not_the_jobs_stdin(rf):
    rf.write("in", "kept\n")
    done = rf("batch", "--stdin-file", "in", "--results", "in", "--overwrite", input="cat")
    assert (done.returncode, rf.read("in")) == (125, "kept\n") and "input" in done.stderr


@pytest.mark.parametrize("victim", ["jobs", "log"])
def test_a_jobs_own_stream_file_empties_nothing_of_the_batchs(rf, victim):
    jobs = as_lines([{"shell": "echo x", "stderr_file": victim}])
    rf.write("jobs", jobs)
    with open(rf.write("log", "kept\n"), "a") as log:
        done = rf("batch", "jobs", stdout=log)
    assert (done.returncode, rf.read("jobs"), rf.read("log")) == (125, jobs, "kept\n")


def test_a_damaged_failure_leaves_no_green_junit_report(rf):
    rf.write("r", as_lines(rf.batch([":"])) + "x" + as_lines(rf.batch(["exit 1"]))[1:])
    text = rf("report", "--junit", "r").stdout
    assert 'tests="2" failures="0" errors="1"' in text and "r:2: skipped" in text


def test_a_slots_number_cannot_lead_a_stream_to_the_input(rf):
    rf.write("items1", "a\nb\n")
    done = rf("batch", "-j1", "--stdout-file", "items{%}", "--", "echo", "::::", "items1")
    assert done.returncode == 1 and "the batch's input" in done.stderr
    assert rf.read("items1") == "a\nb\n"


@pytest.mark.parametrize(
    "words",
    [
        ["-c", "cat $PWD/d/p"],
        ["--env", "HOME", "-c", "cat ~/work/d/p"],
        ["--env", "D=d", "-c", "cat ${D}/p"],
        ["--cwd", "d", "cat", "p"],
        ["--mount", "d:/in", "cat", "/in/p"],
        ["--mount", "d/p:/in", "true"],
        ["--layer", "d:/in", "--cwd", "/in", "cat", "p"],
    ],
)
def test_the_result_replaces_no_file_that_the_command_names_in_any_way(rf, words):
    rf.write("d/p", "kept")
    done = rf.run("--result", "d/p", *words)
    assert (done.returncode, rf.read("d/p")) == (125, "kept") and "uses too" in done.stderr


def test_the_results_do_not_replace_any_jobs_stdin(rf):
    rf.write("in", "data")
    rf.write("jobs", as_lines([{"argv": ["wc"], "stdin_file": "in"}]))
    assert rf("batch", "--results", "in", "--overwrite", "jobs").returncode == 125
    assert rf.read("in") == "data"


def test_bad_usage_is_found_before_the_results_are_replaced(rf):
    rf.write("results", "earlier")
    with open(rf.write("jobs", "true\n")) as jobs:
        words = ["--results", "results", "--overwrite", "--stdout-file", "jobs"]
        assert rf("batch", *words, stdin=jobs).returncode == 125
    assert rf.read("results") == "earlier"
    assert rf("batch", "--dry-run", "--stdout-file", "jobs", "jobs").returncode == 125


def test_a_log_under_dev_is_a_file_like_any_other(rf):
    with tempfile.NamedTemporaryFile("a+", dir="/dev/shm") as log:
        print("earlier", file=log, flush=True)
        done = rf("batch", "--stdout-file", log.name, "--", "echo", ":::", "a", stdout=log)
        assert (done.returncode, Path(log.name).read_text()) == (125, "earlier\n")
