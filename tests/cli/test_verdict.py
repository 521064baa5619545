"""`success` and `expect`, and all that follows the verdict."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest
from harness import PYTHON, Server, as_lines, finish

pytestmark = pytest.mark.quick


def verdicts(records):
    return [record["succeeded"] for record in records]


def test_only_the_named_codes_succeed(rf):
    jobs = ["exit 10", "exit 20", "exit 0", "kill -10 $$", {"shell": "exit 10", "success": 0}]
    assert verdicts(rf.batch(jobs, "--success", "10,20")) == [True, True, False, False, False]
    assert verdicts(rf.batch(["exit 0", "exit 10", {"argv": ["absent"]}])) == [True, False, False]


@pytest.mark.parametrize("codes", ["", "ten", "10,", "256", "-1", [], [1.5]])
def test_what_is_no_exit_code_is_refused(rf, codes):
    done = rf("batch", input=as_lines([{"shell": "true", "success": codes}]))
    assert done.returncode != 0 and "success: " in done.stderr


@pytest.mark.parametrize(
    "line, options, status, told",
    [
        ("exit 10", ["--success", 10, "--success", 20], 0, ""),
        ("exit 0", ["--success", "10,20"], 1, "exited 0, and success is 10 or 20"),
        ("exit 3", ["--success", 10], 3, "exited 3, and success is 10"),
        ("echo 42", ["--expect", 42], 0, ""),
        ("echo 41", ["--expect", 42], 1, "printed '41' in line 1, where '42' was expected"),
        ("echo 42; exit 3", ["--expect", 42], 3, ""),
        ("echo", ["--expect", ""], 0, ""),
        ("echo x", ["--expect-file", "/dev/null"], 1, "where nothing was expected"),
    ],
)
def test_run_exits_with_0_only_for_a_success(rf, line, options, status, told):
    done = rf.sh(line, *options)
    assert done.returncode == status and told in done.stderr and bool(told) == bool(done.stderr)


@pytest.mark.parametrize("way", [{}, {"stdout_file": "out"}, {"stdout_file": "/dev/null"}])
def test_the_whole_stream_is_compared_however_little_is_kept(anywhere, way):
    expected = "".join(f"{n}\n" for n in range(1, 300_001))
    jobs = [
        {"shell": line, "expect": expected, "output_keep": 10}
        for line in ("seq 300000", "seq 300000 | sed s/^150000$/x/", "seq 299999", "seq 300001")
    ]
    records = [anywhere.job(**job, **way) for job in jobs]
    assert verdicts(records) == [True, False, False, False]
    assert [record["mismatch"] for record in records] == [
        None,
        {"line": 150_000, "expected": "150000", "actual": "x"},
        {"line": 300_000, "expected": "300000", "actual": None},
        {"line": 300_001, "expected": None, "actual": "300001"},
    ]


def test_a_terminal_and_a_windows_editor_make_no_difference(rf):
    rf.write("answer", "\ufeffa b \r\nc\r\n\r\n")
    jobs = [{"shell": "echo a b; echo c", "tty": tty} for tty in (False, True)]
    records = rf.batch([*jobs, "echo a  c", "echo ' a b'; echo c"], "--expect-file", "answer")
    assert verdicts(records) == [True, True, False, False]


def test_a_job_that_was_stopped_has_no_mismatch(rf):
    record = rf.job(shell="echo 1; sleep 1000", expect="1\n2", timeout="50ms")
    assert record["outcome"] == "timed_out"
    assert (record["succeeded"], record["mismatch"]) == (False, None)


def test_output_that_was_never_compared_is_no_success(rf):
    line = "trap '' PIPE; echo 42; while echo; do :; done; echo wrong; true"
    process = rf.start("run", "--expect", 42, "--", "sh", "-c", line, stderr=subprocess.DEVNULL)
    assert process.stdout.readline() == b"42\n"
    process.stdout.close()
    assert process.wait() != 0


@pytest.mark.parametrize("name", ["answer", "link", "../work/answer"])
def test_the_job_cannot_read_its_expect_file(jailed, name):
    jailed.write("answer", "secret\n")
    (jailed.dir / "link").symlink_to("answer")
    line = "cat answer link /proc/self/fd/[3-9] /proc/$PPID/fd/[5-9] /proc/$PPID/cwd/answer &"
    record = jailed.job(shell=line + " wait", expect_file=name, timeout="5s")
    assert "secret" not in record["stdout"] and not record["succeeded"]
    assert jailed.job(shell="echo secret", expect_file=name)["succeeded"]


@pytest.mark.parametrize("source", ["file", "stdin", "sheet", "option", "item"])
def test_the_job_cannot_read_its_expect_where_the_batch_did(jailed, source):
    # Its own word, since under Landlock the job sees the command lines of other tests too.
    secret = "secret" + os.urandom(8).hex()
    line = "cat input /proc/*/cmdline /proc/*/environ 2> /dev/null; true"
    is_sheet = source == "sheet"
    lines = as_lines([{"shell": line, "expect": secret}])
    jobs = jailed.write("input", f"answer\n{secret}\n" if is_sheet else lines)
    words = {"file": ["input"], "stdin": []}.get(source, ["--", "sh", "-c", line, "{}"])
    if source == "option":
        jobs.write_text("item")
        words = ["--expect", secret, *words, ":::", 1]
    if source == "item":
        jobs.write_text("item")
        words = ["--expect", "{2}", *words[:-1], "{1}", ":::", 1, ":::", secret]
    if is_sheet:
        words = ["--sheet", "input", "--expect", "{answer}", *words[:-1], "{#}"]
    with jobs.open() as stdin:
        done = jailed("batch", "--json", *words, stdin=stdin)
    record = json.loads(done.stdout)
    assert record["mismatch"]["expected"] == secret and secret not in record["stdout"]


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"expect_file": "absent"}, "cannot open expect_file"),
        ({"expect_file": "no/*.out"}, "cannot open expect_file"),
        ({"expect_file": "wide"}, "UTF-16"),
        ({"expect_file": "pipe"}, "not a regular file"),
        ({"expect_file": "answer", "stdout_file": "answer"}, "would replace it"),
        ({"expect_file": "answer", "stderr_file": "./answer"}, "would replace it"),
        ({"expect_file": "answer", "produce": "answer"}, "answer"),
    ],
)
def test_an_expect_file_that_cannot_serve_fails_the_job_and_stays(rf, keys, cause):
    rf.write("answer", "42\n")
    rf.write("wide", "42\n".encode("utf-16"))
    rf.fifo("pipe")
    record = rf.job(shell="echo 42", **keys)
    assert record["outcome"] == "start_failed" and cause in record["error"]["message"]
    assert rf.read("answer") == "42\n"


def test_results_never_replace_an_expect_file(rf):
    rf.write("answer", "42\n")
    batch = ["batch", "--overwrite", "--results", "answer", "--expect-file", "answer"]
    assert "would replace" in rf(*batch, "--", "echo", ":::", 42).stderr
    assert "would replace" in rf.sh("true", "--result", "answer", "--expect-file", "answer").stderr
    assert rf.read("answer") == "42\n"


@pytest.mark.unjailed
def test_without_a_jail_an_expect_file_is_refused(rf):
    rf.write("answer", "42\n")
    record = rf.use_jail("none").job(shell="cat answer", expect_file="answer")
    assert "could read it" in record["error"]["message"]


def test_outputs_follow_the_verdict(rf):
    rf.mkdir("out")
    jobs = [
        {"shell": f"echo new > out/{name}; echo log > out/{name}.log; {end}", **keys}
        | {"produce": f"out/{name}", "produce_always": f"out/{name}.log"}
        for name, end, keys in [
            ("ten", "exit 10", {"success": 10}),
            ("zero", "exit 0", {"success": 10}),
            ("right", "echo 1", {"expect": 1}),
            ("wrong", "echo 2", {"expect": 1}),
        ]
    ]
    assert verdicts(rf.batch(jobs)) == [True, False, True, False]
    assert {name for name in os.listdir(rf.dir / "out") if "." not in name} == {"ten", "right"}
    assert rf.read("out/wrong.log") == "log\n"


def test_status_retries_and_reports_follow_the_verdict(rf):
    jobs = [{"shell": "exit 10", "success": 10}, {"shell": "echo 1", "expect": "2"}]
    assert rf("batch", input=as_lines(jobs[:1])).returncode == 0
    done = rf("batch", "--retries", 1, "--retry-delay", 0, "--results", "r", input=as_lines(jobs))
    assert done.returncode == 1 and "job 2: printed '1' in line 1" in done.stderr
    assert sorted((r["seq"], r["attempt"]) for r in rf.records("r")) == [(1, 1), (2, 1), (2, 2)]
    text = rf("report", "r").stdout
    assert "1 succeeded, 1 failed" in text and "printed '1' in line 1" in text
    assert ElementTree.fromstring(rf("report", "--junit", "r").stdout).get("failures") == "1"
    assert [row.split(",")[-2:] for row in rf("report", "--csv", "r").stdout.split("\n")[:2]] == [
        ["succeeded", "mismatch_line"],
        ["true", ""],
    ]
    done = rf("batch", "--resume-failed", "--json", "--results", "r", input=as_lines(jobs))
    assert json.loads(done.stdout)["seq"] == 2


def test_a_verdict_stands_only_while_what_it_was_judged_by_does(rf):
    def reruns(*options):
        done = rf("batch", "--json", "--resume", "--results", "r", *options, input="echo 1\n")
        return verdicts(map(json.loads, done.stdout.splitlines()))

    answer = rf.write("answer", "1")
    assert reruns() == [True] and reruns() == []
    assert reruns("--success", 10) == [False] and reruns("--success", 10) == []
    assert reruns("--expect", 2) == [False] and reruns("--expect", 1) == [True]
    assert reruns("--expect-file", "answer") == [True] and reruns("--expect-file", "answer") == []
    times = answer.stat()
    answer.write_text("2")
    os.utime(answer, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert reruns("--expect-file", "answer") == [False]
    assert len({record["key"] for record in rf.records("r")}) == 1


def test_a_stored_record_without_a_verdict_keeps_its_meaning(rf):
    records = rf.batch(["exit 0", "exit 10"])
    old = [{k: v for k, v in r.items() if k not in ("succeeded", "mismatch")} for r in records]
    rf.write("r", as_lines(old))
    assert json.loads(rf("report", "--json", "r").stdout)["succeeded"] == 1
    done = rf("batch", "--resume-failed", "--json", "--results", "r", input="exit 0\nexit 10\n")
    assert json.loads(done.stdout)["seq"] == 2


def test_a_server_and_a_warm_interpreter_judge_alike(rf):
    server = Server(rf, "--success", 3)
    assert server.run("echo 1; exit 3", expect="1")["succeeded"]
    assert server.run("echo 2; exit 3", expect="1")["mismatch"]["line"] == 1
    jobs = [{"argv": [PYTHON, "-c", f"print({n})"]} for n in (1, 2)]
    assert verdicts(rf.batch(jobs, "--preload", "json", "--expect", 1)) == [True, False]
    finish(server.process)


def test_bench_follows_the_verdict_and_exports_the_real_codes(rf):
    words = ["-r2", "--success", 10, "--expect", 1, "--export-json", "-"]
    done = rf("bench", *words, "echo 1; exit 10")
    (result,) = json.loads(done.stdout)["results"]
    assert (done.returncode, result["exit_codes"]) == (0, [10, 10])
    assert not [warning for warning in result["warnings"] if "failed" in warning]
    done = rf("bench", "-N", "-i", "-r2", "--expect", 1, "echo 2")
    assert done.returncode == 1 and "where '1' was expected" in done.stderr


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_retry_cannot_read_its_answer_in_what_the_batch_has_printed(jailed, form):
    with jailed.write("log", "secret").open("a") as log:
        words = ["--retries", 1, "--expect", "secret", *form]
        done = jailed("batch", *words, input="head -c6 log\n", stdout=log, stderr=log)
    assert done.returncode == 1


def test_the_answer_is_never_appended_to_the_command(rf):
    rf.write("s", "question,answer\n1,2\n")
    done = rf("batch", "--sheet", "s", "--expect", "{answer}", "--", "echo")
    assert done.returncode == 125 and "--no-append" in done.stderr


def test_a_verdict_does_not_stand_for_another_question(rf):
    words = ["--resume", "--results", "r", "--stdin-file", "question", "--expect", 1]
    for question, status in ("1", 0), ("2", 1):
        rf.write("question", question)
        assert rf("batch", *words, input="cat\n").returncode == status


def test_a_job_that_prints_nothing_is_told_why_it_failed(rf):
    assert "job 1: printed nothing" in rf("batch", "--expect", "a", input="true\n").stderr
    assert "job 1: exited 0, and success" in rf("batch", "--success", 1, input="true\n").stderr
