"""`priority`, `cpus`, `needs`, `label` and `stats`."""

import json
import os
import stat

import pytest
from clients import on_streams
from harness import PYTHON, as_lines, ending, parse_lines

pytestmark = pytest.mark.quick

CPUS = sorted(os.sched_getaffinity(0))
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="it takes two CPUs")


def in_order_of_start(records):
    return [each["id"] for each in sorted(records, key=lambda each: each["started_at"])]


def test_a_higher_priority_starts_first(rf):
    talk = on_streams(rf, "-j1")
    talk.submit("gate", "cat", interactive=True)
    talk.expect("started")
    for id, priority in {"low": -1, "plain": None, "high": 5, "next": 5}.items():
        talk.submit(id, "true", priority=priority)
    talk.send("input", id="gate", close=True)
    order = in_order_of_start([talk.record() for _ in range(5)])
    assert order == ["gate", "high", "next", "plain", "low"]


def test_a_batch_starts_by_priority_and_can_print_in_order(rf):
    jobs = [{"id": n, "argv": ["echo", n], "priority": n // 300} for n in range(601)]
    rf.write("jobs", as_lines(jobs))
    done = rf("batch", "-j1", "-k", "--results", "r", "jobs")
    assert done.stdout.split() == [str(n) for n in range(601)]
    order = in_order_of_start(rf.records("r"))
    assert list(map(int, order)) == [600, *range(300, 600), *range(300)]


def test_a_stream_is_ranked_as_far_as_it_has_come(rf):
    batch = rf.start("batch", "-j1", "--json", "--write", rf.fifo("gate"))
    jobs = ["cat gate", *({"shell": ":", "priority": n} for n in (0, 0, 9))]
    batch.stdin.write(as_lines(jobs[:1]).encode())
    batch.stdin.flush()
    with open(rf.dir / "gate", "w"):
        # More than a pipe holds, so the jobs before it have been read.
        batch.stdin.write(as_lines(jobs[1:]).encode() + b"\n" * (1 << 20))
        batch.stdin.flush()
    assert [each["seq"] for each in parse_lines(batch.communicate()[0])] == [1, 4, 2, 3]


WIDEN = f"""import os
own = os.sched_getaffinity(0)
try:
    os.sched_setaffinity(0, {CPUS})
except PermissionError:
    print(*own & os.sched_getaffinity(0), len(os.sched_getaffinity(0)), flush=True)
input()"""


@two_cpus
def test_cpus_are_a_job_s_own_and_cannot_be_widened(anywhere):
    talk = on_streams(anywhere, "-j3")
    for id in "ab":
        job = {"id": id, "argv": [PYTHON, "-c", WIDEN], "cpus": 1, "interactive": True}
        talk.send("submit", job=job, stream=True)
    talk.submit("all", "nproc", cpus=len(CPUS))
    seen = [talk.expect("output", id)["data"].split()[0] for id in "ab"]
    stats = talk.stats()
    assert sorted([*map(int, seen), *stats["free_cpus"]]) == CPUS and stats["queued"] == 1
    for id in "ab":
        talk.send("input", id=id, data="\n")
        assert talk.record(id)["stdout"].endswith(" 1\n")
    assert talk.record("all")["stdout"] == f"{len(CPUS)}\n"


@two_cpus
def test_the_next_job_of_a_sandbox_has_all_cpus_again(jailed):
    line = f"nproc; taskset -c {CPUS[0]} true"
    jobs = [{"shell": line, "cpus": 1}, line, {"shell": line, "cpus": 1, "explain": True}]
    held, free, watched = jailed.batch(jobs, "-j1")
    assert (held["stdout"], free["stdout"]) == ("1\n", f"{len(CPUS)}\n")
    assert [each["exit_code"] for each in (held, free, watched)] == [1, 0, 1]
    assert watched["denied"] == [{"access": "syscall", "target": "sched_setaffinity", "cure": None}]


def test_no_item_is_given_to_two_jobs_at_once(rf):
    line = """for each in $(echo $RINGFENCE_MY_GPU | tr , ' '); do mkdir $each || exit; done
        echo $RINGFENCE_MY_GPU; rmdir $(echo $RINGFENCE_MY_GPU | tr , ' ')"""
    jobs = [{"shell": line, "needs": f"my-gpu={1 + n % 3}"} for n in range(30)]
    options = ["-j4", "--write=.", "--resource=my-gpu=a,b,c", "--env=RINGFENCE_MY_GPU=stale"]
    records = rf.batch(jobs, *options)
    assert [(each["exit_code"], each["stdout"].count(",")) for each in records] == [
        (0, n % 3) for n in range(30)
    ]


def test_a_large_job_is_not_starved_and_holds_up_no_other_kind(rf):
    talk = on_streams(rf, "-j4", "--resource", "gpu=a,b")
    talk.submit("first", "cat", needs="gpu", interactive=True)
    talk.submit("large", "true", needs=["gpu=2"])
    talk.submit("small", "true", needs="gpu")
    talk.submit("plain", "false")
    talk.record("plain"), talk.expect("started", "first")
    stats = talk.stats()
    assert (stats["queued"], stats["running"], stats["free"]) == (2, 1, {"gpu": ["b"]})
    assert (stats["finished"]["exited"], stats["finished"]["lost"]) == (1, 0)
    talk.send("input", id="first", close=True)
    assert in_order_of_start([talk.record("large"), talk.record("small")]) == ["large", "small"]


def test_what_can_never_fit_fails_at_once(rf):
    talk = on_streams(rf, "-j1", "--resource", "gpu=a")
    talk.submit("gate", "cat", interactive=True)
    for keys, cause in [({"needs": "gpu=2"}, "has 1"), ({"needs": "tpu"}, "--resource tpu"),
                        ({"cpus": len(CPUS) + 1}, "CPUs")]:
        talk.submit("never", "true", **keys)
        record = talk.record("never")
        assert record["outcome"] == "start_failed" and cause in record["error"]["message"]


@pytest.mark.parametrize(
    "option, cause",
    [("--resource=gpu", "gpu=0,1"), ("--resource=gpu=", "no items"), ("--resource=g=a,a", "twice"),
     ("--resource=a b=c", "letters"), ("--needs=gpu=0", "from 1"), ("--cpus=0", "above 0"),
     ("--label=x", "NAME=TEXT"), ("--priority=high", "integer")],
)
def test_a_bad_option_names_its_cure(rf, option, cause):
    done = rf.run(option, "true")
    assert done.returncode == 125 and cause in done.stderr


def test_a_job_can_open_the_device_that_it_got_and_no_other(anyone_jailed):
    rf = anyone_jailed
    if os.geteuid() != 0:
        pytest.skip("it takes root to make one")
    nodes = [rf.outside / name for name in "ab"]
    for node in nodes:
        os.mknod(node, stat.S_IFCHR, os.makedev(1, 5))
        node.chmod(0o666)
    if os.statvfs(rf.outside).f_flag & os.ST_NODEV:
        pytest.skip("this file system opens no devices")
    line = f"echo > $RINGFENCE_DEV && cat {nodes[0]} {nodes[1]} 2> /dev/null | head -c1"
    count = f"for each in {nodes[0]} {nodes[1]}; do head -c1 $each; done | wc -c"
    jobs = [{"shell": count, "needs": f"dev={n}"} for n in (2, 1)]
    jobs += [count, {"shell": line, "needs": "dev"}]
    records = rf.batch(jobs, "-j1", "--resource", f"dev={nodes[0]},{nodes[1]}")
    assert [each["stdout"] for each in records] == ["2\n", "1\n", "0\n", "\0"]


def test_a_memory_budget_under_serve(rf):
    rf.need("memory")
    talk = on_streams(rf, "-j4", "--memory-budget", "100M")
    for id in "ab":
        talk.submit(id, "cat", memory="60M", interactive=True)
    talk.submit("none", "true")
    assert "--memory" in talk.record("none")["error"]["message"]
    talk.expect("started", "a")
    stats = talk.stats()
    assert (stats["queued"], stats["free_memory_bytes"]) == (1, 40 << 20)
    for id in "ab":
        talk.send("input", id=id, close=True)
        assert ending(talk.record(id)) == ("exited", 0)


def test_labels_are_copied_count_in_the_key_and_survive_a_merge(rf):
    plain = parse_lines(rf("batch", "--json", "--", "true", ":::", "a").stdout)[0]
    done = rf("batch", "--results=r", "--label=item=<{}>", "--label=x==", "--", "true", ":::", "a")
    assert done.returncode == 0, done.stderr
    record = json.loads(rf("merge", "r").stdout)
    assert (plain["labels"], record["labels"]) == ({}, {"item": "<a>", "x": "="})
    assert record["key"] != plain["key"]
