"""Everything has a bound, with a clear refusal past it. docs/bounds.md states them."""

import json

import pytest
from harness import Server, as_lines, finish, parse_lines, status_number, until

pytestmark = pytest.mark.unsanitized
SMALL = ["prlimit", f"--as={1_000_000 << 10}"]


def test_the_queue_is_bounded_in_bytes(rf, sleeper):
    server = Server(rf, "-j1", "--queue-bytes", "10M")
    server.submit(id="first", argv=sleeper.argv)
    server.event("started")
    for number in range(12):
        server.submit(id=number, argv=["wc", "-c"], stdin="x" * 1_000_000)
    refusals = [server.event("error") for _ in range(2)]
    assert [(e["id"], e["error"]) for e in refusals] == [("10", "busy"), ("11", "busy")]
    assert str(10 << 20) in refusals[0]["message"]
    server.send({"op": "cancel", "id": "first"})
    assert [server.record()["stdout"] for _ in range(11)] == [""] + ["1000000\n"] * 10
    assert server.run("wc -c", stdin="x" * 11_000_000)["stdout"] == "11000000\n"


@pytest.mark.parametrize("key, count", [("argv", 5_000_000), ("read", 260_000)])
def test_a_job_of_too_many_parts_is_refused_before_it_is_built(rf, key, count):
    server = Server(rf)
    server.submit(**{"argv": ["true"], key: ["a"] * count})
    assert "over the limit" in server.event("error", "result")["message"]
    assert status_number(server.pid, "VmHWM") < 200_000
    server.submit(argv=["sh", "-c", "echo $#", "-"] + [""] * 100_000)
    assert server.record()["stdout"] == "100000\n"


@pytest.mark.parametrize(
    "words, cause",
    [
        (["report", "/dev/zero"], "128 MiB"),
        (["merge", "/dev/zero"], "128 MiB"),
        (["report", "/dev/urandom"], "/dev/urandom:"),
        (["batch", "/dev/zero"], "without an end"),
        (["batch", "-0", "--", "echo", "::::", "/dev/zero"], "memory"),
        (["slurm", "--shards", 1, "--dir", "d", "/dev/zero"], "may have no end"),
    ],
)
def test_an_endless_input_ends_with_a_message(rf, words, cause):
    done = rf(*words, under=[*SMALL, "--fsize=100000000"])
    assert done.returncode == 125 and cause in done.stderr


def test_the_shim_alone_reads_no_endless_config(rf):
    with open("/dev/zero") as zeros:
        done = finish(rf.spawn([*SMALL, rf.programs / "ringfence-shim"], stdin=zeros))
    assert done.returncode == 2 and "64 MiB" in done.stderr


@pytest.mark.load
@pytest.mark.parametrize("size", ["900M", "150M"], ids=["while reading", "while writing"])
def test_out_of_memory_leaves_a_record_for_each_job(rf, sleeper, size):
    rf.write("jobs", as_lines([str(sleeper), f"head -c {size} /dev/zero"]))
    options = ["-j2", "--json", "--output-keep", "2G", "--results", "r", "jobs"]
    done = rf("batch", *options, under=SMALL)
    assert done.returncode == 125 and "out of memory" in done.stderr
    for records in (rf.records("r"), parse_lines(done.stdout)):
        slept, wrote = sorted(records, key=lambda r: r["seq"])
        assert slept["outcome"] == "cancelled" and wrote["outcome"] in ("cancelled", "lost")
        assert wrote["stdout_truncated"]


def test_a_large_product_starts_without_being_made_whole(rf):
    lists = [":::", *range(1000)] * 4
    batch = rf.start("batch", "-k", "--", "echo", *lists)
    assert [batch.stdout.readline() for _ in range(2)] == [b"0 0 0 0\n", b"0 0 0 1\n"]
    done = rf("batch", "--shell-line", "echo $(({1})) {2}", ":::", *range(999), "x", *lists)
    assert (done.returncode, done.stdout) == (125, "") and "'x' is not an integer" in done.stderr


@pytest.mark.parametrize("shard", ["1/1", "1/100000"])
def test_a_halt_ends_a_product_that_has_no_end_in_sight(rf, shard):
    lists = [":::", *range(1000)] * 4
    done = rf("batch", "--shard", shard, "--halt", "now", "--", "false", *lists)
    assert done.returncode == 1 and "million jobs" in done.stderr


def test_a_second_signal_ends_the_search_for_a_shards_next_job(rf):
    lists = [":::", *range(1000)] * 4
    batch = rf.start("batch", "--shard", f"1/{10**12}", "--", "echo", *lists)
    batch.stdout.readline()
    until(lambda: batch.terminate() or batch.poll())
    assert batch.returncode == -15


@pytest.mark.load
@pytest.mark.slow
def test_a_report_of_many_records_fits_in_little_memory(rf):
    (model,) = rf.batch(["exit 1"])
    count = 140_000  # Past what is sorted in memory, and past what a page holds.
    lines = (model | {"seq": count - n, "key": str(n), "wall_s": n / 1000} for n in range(count))
    rf.write("r", as_lines(lines))
    for form in ([], ["--csv"], ["--junit"], ["--trace"], ["--json"]):
        done = rf("report", *form, "-o", "out", "r", under=["prlimit", f"--as={140 << 20}"])
        assert done.returncode == 0, done.stderr
    report = json.loads(rf.read("out"))
    assert [job["seq"] for job in report["failures"]] == list(range(1, count + 1))
    assert report["wall_s"]["p90"] == pytest.approx(0.9 * (count - 1) / 1000)
    page = rf("report", "--html", "r").stdout
    data = json.loads(page.split('id="data">')[1].split("</script>")[0])
    assert (data["jobs"], data["failed"], len(data["rows"])) == (count, count, 120_000)
