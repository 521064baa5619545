"""`produce_optional`, `produce_always`, and the symlinks that may be published."""

import os

import pytest
from harness import Server, as_lines, ending
from outputs import sights, staged, tree

pytestmark = pytest.mark.quick


def published(record):
    return [os.path.basename(each["path"]) for each in record["produced"]]


@sights
def test_an_optional_output_is_published_on_success_if_it_was_made(rf, sight):
    rf.write("out/unmade", "old")
    keys = {"produce": "out/a", "produce_optional": ["out/unmade", "out/made"], **sight}
    record = rf.job(shell="echo 1 > out/a; echo 22 > out/made; exit 1", **keys)
    assert (ending(record), published(record)) == (("exited", 1), [])
    assert tree(rf.dir / "out") == ["unmade"]
    record = rf.job(shell="echo 1 > out/a; echo 22 > out/made", **keys)
    assert (ending(record), published(record)) == (("exited", 0), ["a", "made"])
    assert [each["bytes"] for each in record["produced"]] == [2, 3]
    assert (rf.read("out/made"), rf.read("out/unmade")) == ("22\n", "old") and not staged(rf)


@sights
@pytest.mark.parametrize(
    "last, keys, end",
    [
        ("exit 3", {}, ("exited", 3)),
        ("kill -9 $$", {}, ("signaled", 9)),
        ("yes", {"output_max": 10}, ("limit_exceeded", "output_max")),
        ("rm out/a", {}, ("output_failed", 0)),
        ("exec 9>> out/log; sleep 1000 & exit 4", {"grace": 0.01}, ("exited", 4)),
    ],
)
def test_a_log_is_published_however_the_job_ends(rf, sight, last, keys, end):
    for name in ("a", "log", "unmade"):
        rf.write(f"out/{name}", "old")
    always = ["out/log"] if end[0] == "output_failed" else ["out/unmade", "out/log"]
    line = f"echo new > out/a; echo why > out/log; {last}"
    record = rf.job(shell=line, produce="out/a", produce_always=always, **sight, **keys)
    assert (ending(record), published(record), record["rescued"]) == (end, ["log"], [])
    assert [rf.read(f"out/{name}") for name in ("a", "log", "unmade")] == ["old", "why\n", "old"]
    assert tree(rf.dir / "out") == ["a", "log", "unmade"] and not staged(rf)


@sights
def test_a_cancelled_job_leaves_its_log(rf, sight):
    rf.mkdir("out")
    server = Server(rf)
    job = {"id": "a", "shell": "echo why > out/log; echo; sleep 1000", "produce_always": "out/log"}
    server.send({"op": "submit", "job": {**job, **sight}, "stream": True})
    server.event("output")
    server.send({"op": "cancel", "id": "a"})
    assert (server.record()["outcome"], rf.read("out/log")) == ("cancelled", "why\n")


def test_a_job_that_succeeds_owes_its_log_unless_that_is_optional_too(rf):
    assert "did not make it" in rf.job(shell=":", produce_always="log")["error"]["message"]
    both = {"produce_always": "log", "produce_optional": "log"}
    assert ending(rf.job(shell=":", **both)) == ("exited", 0)
    for status in (0, 1):
        assert published(rf.job(shell=f"echo > log; exit {status}", **both)) == ["log"]


def test_an_unfit_log_does_not_keep_back_another(rf):
    record = rf.job(shell="mkfifo a; echo > b; ln -s a c; exit 1", produce_always=["a", "b", "c"])
    assert (record["outcome"], record["exit_code"]) == ("output_failed", 1)
    assert published(record) == tree(rf.dir) == ["b"]


def test_resume_knows_which_outputs_there_were(rf):
    jobs = [
        {"shell": "echo > a; ln -s a b", "produce": "b", "produce_optional": ["none", "a"]},
        {"shell": "echo > log; exit 1", "produce_always": "log"},
    ]
    rf.write("../jobs", as_lines(jobs))
    counts = []
    for removed in (None, None, "a", "log"):
        if removed:
            (rf.dir / removed).unlink()
        rf("batch", "--results", "../results", "--resume", "../jobs")
        counts.append(len(rf.records("../results")))
    assert counts == [2, 2, 3, 4]


@pytest.fixture
def linking(anyone):
    rf = anyone
    for name in ("input", "open/file", "mixed/file", "mixed/hidden", "secret", "layer/file"):
        rf.write(f"../outside/{name}", name)
    (rf.outside / "open/way-out").symlink_to(rf.outside / "secret")
    rf.mkdir("out")

    def link(line, sight):
        return rf.job(
            shell=f"echo a > out/a; {line}",
            env={"O": str(rf.outside)},
            produce=["out/a", "out/b"],
            produce_optional="out/unmade",
            read=[f"{rf.outside}/{name}" for name in ("input", "mixed")],
            mount=[f"{rf.outside}/open:/open"],
            layer=[f"{rf.outside}/layer:/layer"],
            hide=f"{rf.outside}/mixed/hidden",
            replace_dirs=True,
            **sight,
        )

    return rf, link


@sights
def test_a_symlink_may_lead_to_an_output_or_to_what_the_job_could_read(linking, sight):
    rf, link = linking
    targets = "a $PWD/out/a $O/input ../../outside/input $O/open $O/open/file $O/mixed/file"
    for target in f"{targets} $O/layer/file /bin/sh /etc/passwd /dev/null".split():
        inner = target if target.startswith(("$", "/")) else f"../{target}"
        for line, path in [("", "out/b"), ("mkdir out/b;", "out/b/l")]:
            record = link(f"{line} ln -s {inner if line else target} {path}", sight)
            assert ending(record) == ("exited", 0), (target, record["error"])
            assert (rf.dir / path).is_symlink() and (rf.dir / path).exists()


@sights
def test_no_symlink_leads_to_what_was_kept_from_the_job(linking, sight):
    rf, link = linking
    rf.write("out/unmade", "old")
    kept = "$O/secret $O/mixed/hidden $O/mixed $O/open/way-out $O/open/../secret $O / /etc/shadow"
    elsewhere = "/open/file /tmp /proc/self/environ /proc/1/root/etc /dev/stdin /dev/tty"
    lines = [f"ln -s {target} out/b" for target in f"{kept} {elsewhere} unmade none b".split()]
    lines += [f"mkdir out/b; ln -s {target} out/b/l" for target in kept.split()]
    lines += ["mkdir out/b; ln -s $O/open out/b/dir; ln -s dir/way-out out/b/l"]
    lines += ["mkdir out/b; ln -s /usr out/b/dir; ln -s dir/none out/b/l"]
    lines += ["mkdir out/b; ln -s none/../../../secret out/b/l"]
    for line in lines:
        record = link(line, sight)
        assert record["outcome"] == "output_failed", line
        assert "is a symlink to" in record["error"]["message"], line
        assert tree(rf.dir / "out") == ["unmade"]


@pytest.mark.parametrize(
    "keys",
    [
        {"stdout_file": "out/file"},
        {"stderr_file": "out/tree/file"},
        {"stdout_file": "out/tree/dir/new"},
        {"write": "out/tree/dir"},
        {"mkdir": "out/tree/dir/new"},
        {"mount": "out/file:/file:write"},
        {"produce": "out/tree/dir/input"},
    ],
)
def test_a_later_job_reads_through_a_published_symlink_but_never_writes(rf, keys):
    rf.write("src/input", "kept")
    links = "ln -s ../src/input file; mkdir tree; ln -s ../file tree; ln -s ../../src tree/dir"
    jobs = [
        {"shell": f"cd out; {links}", "produce": ["out/file", "out/tree"], "read": "src"},
        {"shell": "true", **keys},
        {"shell": "cat - out/tree/dir/input", "stdin_file": "out/file", "read": "out/tree/dir"},
    ]
    server, records = Server(rf), []
    for job in jobs:
        server.send({"op": "submit", "job": {**job, "read_cwd": True}})
        records.append(server.record())
    assert [each["outcome"] for each in records] == ["exited", "start_failed", "exited"]
    assert "a job published" in records[1]["error"]["message"]
    assert (records[2]["stdout"], tree(rf.dir / "src")) == ("keptkept", ["input"])
