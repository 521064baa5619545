"""No byte is lost."""

import base64
import os

import pytest
from harness import as_lines, ending, finish, status_number, until

pytestmark = [pytest.mark.quick, pytest.mark.threads]

SEQ = "".join(f"{n}\n" for n in range(1, 100001))


@pytest.mark.each_backend
@pytest.mark.load
def test_no_tail_is_lost(host):
    records = host.batch([{"argv": ["seq", "1", "100000"]}] * 500, "-j500", "--output-keep", "14")
    assert {(r["stdout_bytes"], r["stdout"]) for r in records} == {(588895, "1\n2\n3\n4100000\n")}


@pytest.mark.each_backend
@pytest.mark.parametrize("lacking", ["nothing", "buffer_rings"])
def test_outputs_are_printed_whole_and_apart(rf, lacking):
    jobs = as_lines(["seq 1 100000; echo e >&2"] * 40)
    done = rf("batch", "-j20", input=jobs, under=rf.without(lacking))
    assert done.stdout == SEQ * 40 and done.stderr == "e\n" * 40


@pytest.mark.each_backend
@pytest.mark.one_user
def test_binary_output_is_recoverable(anywhere):
    jobs = [r"printf '\377\000\303'", {"shell": "printf 'aébcdé'", "output_keep": 4}]
    binary, split = anywhere.batch(jobs)
    assert base64.b64decode(binary["stdout_base64"]) == b"\xff\x00\xc3"
    assert base64.b64decode(split["stdout_base64"]) == b"a\xc3\xc3\xa9"
    assert (split["stdout_bytes"], split["stdout_truncated"]) == (8, True)


@pytest.mark.each_backend
def test_a_flood_holds_up_no_deadline(rf):
    flood = {"argv": ["yes"], "output_max": "1P", "id": "flood"}
    batch = rf.start("batch", "--json", "-j4")
    batch.stdin.write(as_lines([flood] + [{"argv": ["sleep", "99"], "timeout": 0.1}] * 6).encode())
    batch.stdin.flush()
    for _ in range(6):
        assert b'"timed_out"' in batch.stdout.readline()
    assert status_number(batch.pid, "VmHWM") < 200_000


@pytest.mark.unsanitized
def test_large_output_is_spilled_while_the_reader_is_away(rf):
    rf.write("jobs", "head -c 300000000 /dev/zero")
    batch = rf.start("batch", "--results", "r", "jobs")
    until(lambda: (rf.dir / "r").exists() and rf.read("r"))
    assert status_number(batch.pid, "VmHWM") < 100_000
    assert sum(map(len, iter(lambda: batch.stdout.read(1 << 20), b""))) == 3e8
    assert batch.wait() == 0 and not os.listdir(rf.tmp)


@pytest.mark.each_backend
@pytest.mark.one_user
def test_output_max_is_exact_and_never_silent(anywhere):
    fits, over = anywhere.batch(["printf 12345", "printf 123456 >&2"], "--output-max", 5)
    assert ending(fits) == ("exited", 0)
    assert (ending(over), over["stderr"]) == (("limit_exceeded", "output_max"), "12345")
    done = anywhere("batch", "--output-max", "1K", input="yes\n")
    assert len(done.stdout) == 1024 and "cut short" in done.stderr
    to_file = anywhere.job(argv=["yes"], output_max="100K", stdout_file="out")
    assert (to_file["limit"], len(anywhere.read("out"))) == ("output_max", 102400)
    assert anywhere.run("--output-max", "1M", "seq", 1, 100000).stdout == SEQ


@pytest.mark.each_backend
def test_stream_files_need_no_grant(anywhere):
    source = anywhere.write("../outside/in", "text\n")
    target = anywhere.write("../outside/out", "older and longer")
    line = "cat /dev/stdin; echo err >&2; echo more >> /dev/stdout"
    files = {"stdin_file": str(source), "stdout_file": str(target)}
    record = anywhere.job(shell=line, **files)
    assert (target.read_text(), record["stdout_bytes"], record["stdout"]) == (
        "text\nmore\n",
        10,
        None,
    )
    anywhere.job(shell="echo a; echo b >&2; echo c", stdout_file="both", stderr_file="both")
    assert anywhere.read("both") == "a\nb\nc\n"
    assert anywhere.job(shell="wc -c < /dev/stdin", stdin="x" * 3_000_000)["stdout"] == "3000000\n"


@pytest.mark.each_backend
def test_a_named_pipe_stalls_only_its_own_job(rf):
    rf.fifo("pipe")
    reader = {"argv": ["cat"], "stdin_file": "pipe"}
    writer = {"argv": ["echo", "through"], "stdout_file": "pipe"}
    assert rf.batch([reader, writer], "-j2")[0]["stdout"] == "through\n"
    rf.write("jobs", as_lines([reader, "exit 1"]))
    assert rf("batch", "-j2", "--halt", "now", "jobs").returncode == 1


@pytest.mark.each_backend
@pytest.mark.parametrize("way", ["results", "stdout"])
def test_a_full_disk_stops_the_batch(rf, way):
    rf.write("jobs", "".join(f"touch out/{n}\n" for n in range(50)))
    words = ["batch", "-j1", "--mkdir", "out", "jobs"]
    with open("/dev/full", "w") as full:
        if way == "results":
            done = rf(*words, "--results", "/dev/full")
        else:
            done = rf(*words, "--json", stdout=full)
    assert done.returncode == 125 and "No space left" in done.stderr
    assert os.listdir(rf.dir / "out") == ["0"]


def test_a_reader_that_leaves_ends_the_batch(rf, sleeper):
    rf.write("jobs", as_lines([str(sleeper), "echo x"]))
    reading, writing = os.pipe()
    os.close(reading)
    batch = rf.start("batch", "-j2", "--results", "r", "jobs", stdout=writing)
    os.close(writing)
    assert finish(batch).returncode == -13
    assert len(rf.records("r")) == 2 and not sleeper.alive()


def test_an_output_file_is_emptied_by_any_attempt_and_may_be_a_new_links_target(rf):
    rf.write("old", "stale")
    (rf.dir / "link").symlink_to("new")
    rf.batch(
        [{"argv": ["absent"], "stdout_file": "old"}, {"shell": "echo x", "stdout_file": "link"}]
    )
    assert (rf.read("old"), rf.read("new")) == ("", "x\n")


def test_a_deadline_does_not_cut_the_output_of_a_job_that_ended_in_time(rf):
    limits = ["--output-max", "1M", "--timeout", "1s", "--grace", 0]
    line = rf.line("run", *limits, "--result", "r", "head", "-c", 100000, "/dev/zero")
    assert finish(rf.spawn(["sh", "-c", f"{line} | (sleep 1.5; wc -c)"])).stdout == "100000\n"
    assert ending(rf.records("r")[0]) == ("exited", 0)


def test_a_closed_stdout_is_no_success(rf):
    for words in (["run", "echo", "hi"], ["batch", "--", "echo", ":::", "hi"]):
        assert finish(rf.spawn(["sh", "-c", rf.line(*words) + " >&-"])).returncode != 0


def test_run_writes_to_a_file_in_memory(jailed):
    with open(os.memfd_create("out"), "w+") as out:
        assert jailed.run("echo", "hi", stdout=out).returncode == 0
        out.seek(0)
        assert out.read() == "hi\n"


LONG = "seq 500000"
LONG_TEXT = "".join(f"{n}\n" for n in range(1, 500001))


@pytest.mark.parametrize("style", [["-j1"], ["--keep-order"], ["-j1", "--tag"]])
def test_the_job_first_in_line_is_printed_before_its_end_and_still_whole(rf, style):
    gate = rf.fifo("gate")
    batch = rf.start("batch", "--read", "gate", *style)
    batch.stdin.write(as_lines([f"{LONG}; cat gate; echo end", {"bad": 1}, "echo second"]).encode())
    batch.stdin.flush()
    early = os.read(batch.stdout.fileno(), 100).decode()
    gate.write_text("")
    wanted = [("1", LONG_TEXT + "end\n"), ("3", "second\n")]
    tagged = [f"{job}\t{line}" for job, text in wanted for line in text.splitlines(True)]
    whole = "".join(tagged if "--tag" in style else (text for _, text in wanted))
    assert early + finish(batch).stdout == whole


def test_a_long_output_is_not_printed_early_if_it_may_be_dropped_or_overtaken(rf):
    retried = rf("batch", "-j1", "--retries", 1, "--retry-delay", 0, input=f"{LONG}; exit 1")
    assert retried.stdout == LONG_TEXT
    rf.fifo("printed")
    gate = rf.fifo("gate")
    rf.write("jobs", f"{LONG}; echo > printed; cat gate\ncat printed; echo quick\n")
    batch = rf.start("batch", "-j2", "--write", ".", "jobs")
    assert os.read(batch.stdout.fileno(), 7) == b"\nquick\n"
    gate.write_text("")
    assert finish(batch).stdout == LONG_TEXT


def test_a_reader_that_leaves_early_changes_no_outcome(rf):
    gate = rf.fifo("gate")
    rf.write("jobs", f"{LONG}; cat gate; echo done > done\n")
    batch = rf.start("batch", "--write", ".", "jobs")
    os.read(batch.stdout.fileno(), 1)
    batch.stdout.close()
    gate.write_text(LONG_TEXT * 4)
    batch.wait()
    assert rf.read("done") == "done\n"


def test_a_job_that_a_resume_would_run_again_is_not_printed_early(rf):
    printed = rf.fifo("printed")
    rf.write("jobs", f"{LONG}; {LONG}; echo > printed; sleep 1000\n")
    batch = rf.start("batch", "--results", rf.outside / "results", "--write", ".", "jobs")
    printed.read_text()
    batch.kill()
    assert finish(batch).stdout == ""
