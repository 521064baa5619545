"""`files` and `collect`, and the keys for who and where a job thinks it is."""

import base64
import os

import pytest
from harness import NO_JAIL, Server

pytestmark = pytest.mark.quick


def text(content):
    return {"text": content, "bytes": len(content), "truncated": False}


def test_files_go_in_and_come_back_with_no_host_directory(anyone_anywhere):
    rf = anyone_anywhere
    script = {"text": "#!/bin/sh\ncat in/a - > out; cp raw copy; mkdir dir", "executable": True}
    files = {"run": script, "in/a": "é", "raw": {"base64": "AP8="}}
    server = Server(rf, "-j1")
    server.submit(argv=["./run"], stdin="!", files=files, collect=["out", "./copy", "dir", "none"])
    record = server.record()
    assert record["files"] == {
        "out": {"text": "é!", "bytes": 3, "truncated": False},
        "./copy": {"base64": "AP8=", "bytes": 2, "truncated": False},
        "dir": None,
        "none": None,
    }, record
    assert server.run("ls -A $HOME", read_cwd=False)["stdout"] == "" and os.listdir(rf.dir) == []


def test_such_a_job_starts_at_home_and_cannot_read_the_callers_directory(anyone_jailed):
    rf = anyone_jailed
    answers = rf.write("answers", "42")
    record = rf.job(shell=f"echo $HOME; cat {answers}", collect="out")
    assert record["stdout"] == record["cwd"] + "\n"


@pytest.mark.parametrize(
    "last, keys", [("exit 1", {}), ("kill -9 $$", {}), ("sleep 1000", {"timeout": 1})]
)
def test_a_file_comes_back_however_the_job_ended(rf, last, keys):
    record = rf.job(shell=f"printf 0123456789 > f; {last}", collect="f", output_keep=4, **keys)
    assert record["files"] == {"f": {"text": "0189", "bytes": 10, "truncated": True}}


def test_a_judge_cannot_be_fooled(anyone_jailed):
    rf = anyone_jailed
    secret = rf.write("../outside/answer", "42").resolve()
    rf.write("hidden", "42")
    line = f"""ln -s {secret} link; ln -s {secret.parent} dir; ln -s /proc/self proc; mkfifo pipe
    ln {secret} hard; echo 1 > real; ln -s real inside"""
    paths = ["link", "dir/answer", "proc/environ", "pipe", "hard", "inside", str(secret)]
    paths += [
        "/proc/1/environ",
        "/etc/shadow",
        "/dev/zero",
        f"{rf.dir}/hidden",
        f"../../../../../../..{secret}",
    ]
    record = rf.job(shell=line, collect=paths, read=".", hide="hidden")
    assert (record["outcome"], record["files"]) == ("exited", dict.fromkeys(paths))


def test_a_huge_sparse_file_costs_only_what_is_kept(rf):
    file = rf.job(shell="truncate -s 1P f", collect="f", output_keep=2)["files"]["f"]
    assert file == {"text": "\0\0", "bytes": 1 << 50, "truncated": True}


@pytest.mark.unsanitized
def test_large_files_do_not_count_as_the_programs_memory(rf):
    data = os.urandom(20 << 20)
    files = {"f": {"base64": base64.b64encode(data).decode()}}
    small, large = rf.batch(
        [{"shell": ":"}, {"shell": ":", "files": files, "collect": "f", "output_keep": "20M"}]
    )
    assert base64.b64decode(large["files"]["f"]["base64"]) == data
    assert large["max_rss_bytes"] < small["max_rss_bytes"] + (5 << 20)


@pytest.mark.parametrize(
    "keys", [{}, {"write": "."}, {"overlay": "."}, {"produce": "out"}, {"read_cwd": False}]
)
def test_files_lie_in_an_explicit_cwd_and_never_reach_the_host(anyone, keys):
    rf = anyone
    rf.write("old", "host's")
    files = {"old": "1", "new/deep": "2", "/etc/rf-new": "3", "/tmp/t": "4"}
    line = "cat old new/deep /etc/rf-new /tmp/t" + "; touch out" * ("produce" in keys)
    record = rf.job(shell=line, cwd=".", files=files, collect="new/deep", **keys)
    assert (record["stdout"], record["discarded"]) == ("1234", []), record
    assert record["files"] == {"new/deep": text("2")}
    assert set(os.listdir(rf.dir)) - {"out"} == {"old"} and rf.read("old") == "host's"


def test_a_granted_or_produced_file_can_be_collected(rf):
    rf.mkdir("w")
    keys = {"cwd": ".", "write": "w", "produce": "p/a", "collect": ["w/a", "p/a"]}
    record = rf.job(shell="echo 1 > w/a; echo 2 > p/a; false", **keys)
    assert record["files"] == {"w/a": text("1\n"), "p/a": text("2\n")}


@pytest.mark.parametrize(
    "keys, says",
    [
        ({"files": {"a": "", "a/b": ""}}, "Not a directory"),
        ({"files": {"a": "", "./a": ""}}, "another of its files"),
        ({"files": {"a/": ""}}, "names no file"),
        ({"files": {"/usr": ""}}, "has a directory"),
        ({"files": {"a": "x" * 100_000}, "tmp_size": "4K"}, "raise tmp_size"),
        ({"files": {"a": {"base64": "?"}}}, "not base64"),
        ({"files": {"a": {"base64": "AAAAA"}}}, "not base64"),
        ({"files": {"a": {"text": "", "executible": True}}}, "did you mean 'executable'"),
        ({"files": {"a": 1}}, "expected a text"),
        ({"files": ["a"]}, "expected an object"),
        ({"collect": [str(n) for n in range(10_001)]}, "limit of 10,000"),
        ({"user": "root"}, "give numbers"),
        ({"user": "1:4294967295"}, "give numbers"),
        ({"hostname": "h" * 65}, "at most 64"),
    ],
)
def test_bad_input_names_its_cause(rf, keys, says):
    record = rf.job(shell=":", **keys)
    assert record["outcome"] == "start_failed" and says in record["error"]["message"]


@pytest.mark.kernel
@pytest.mark.parametrize("user, seen", [(0, "0 0"), ("1234:56", "1234 56")])
def test_a_job_sees_its_user_and_name_and_the_next_does_not(anyone, user, seen):
    rf = anyone
    server = Server(rf, "-j1")
    look = "echo $(id -u) $(id -g) $(hostname)"
    usual = server.run(look)["stdout"]
    assert server.run("hostname", hostname="box")["stdout"] == "box\n"
    line = f"{look}; touch out; stat -c '%u %g' out"
    line += "; grep -c 'Cap.*[1-9a-f][0-9a-f]*$' /proc/self/status; unshare -U true || echo denied"
    record = server.run(line, user=user, hostname="box", produce="out")
    assert record["stdout"] == f"{seen} box\n{seen}\n0\ndenied\n" and record["host"] != "box"
    assert (rf.dir / "out").stat().st_uid == rf.uid and server.run(look)["stdout"] == usual


@pytest.mark.unsanitized
def test_without_aslr_the_layout_is_fixed(anyone):
    def layouts(**keys):
        jobs = [{"argv": ["grep", "stack", "/proc/self/maps"], **keys}] * 3
        return len({record["stdout"] for record in anyone.batch(jobs, "-j1")})

    assert layouts(aslr=False) == 1
    with open("/proc/sys/kernel/randomize_va_space") as setting:
        assert layouts() == (1 if setting.read() == "0\n" else 3)


def test_the_stack_limit_and_the_records_limits(anyone_anywhere):
    record = anyone_anywhere.job(shell="ulimit -s", stack="2M", timeout="90s", open_files=99)
    assert record["stdout"] == "2048\n"
    assert record["limits"] == {"stack": 2 << 20, "timeout": 90, "open_files": 99}


@pytest.mark.parametrize("jail", ["landlock", NO_JAIL])
def test_the_other_jails_refuse_what_they_cannot_give(rf, jail):
    rf.need("landlock")
    asked = {"mount": ".:/m", "overlay": ".", "root": ".", "produce": "new/a", "user": 1}
    asked |= {"hostname": "h", "aslr": False, "files": {"/tmp/a": ""}}
    jobs = [{"shell": ":", key: value} for key, value in asked.items()]
    for key, record in zip(asked, rf.use_jail(jail).batch(jobs)):
        assert record["outcome"] == "start_failed" and key in record["error"]["message"]
        assert "use --jail namespace" in record["error"]["message"]
    assert os.listdir(rf.dir) == []


def test_files_and_produce_count_in_the_key(rf):
    jobs = [{}, {"files": {"a": "1"}}, {"files": {"a": "2"}}, {"files": {"b": "1"}}]
    jobs += [{"files": {"a": {"text": "1", "executable": True}}}, {"produce": "a"}]
    keys = [rf.job(shell=":", **job)["key"] for job in jobs]
    assert len(set(keys)) == len(jobs)
    assert rf.job(shell=":", mount=".:/m", collect="a", stack="8M")["key"] == keys[0]


@pytest.mark.parametrize("jail", ["landlock", NO_JAIL])
def test_no_path_leads_a_given_file_to_the_host(rf, jail):
    rf.need("landlock")
    steps = len(rf.dir.parts)
    (rf.dir / "link").symlink_to(rf.mkdir("d/" * steps))
    path = f"{rf.dir}/link/{'../' * steps}ringfence-home/f"
    record = rf.use_jail(jail).job(shell="cat $HOME/f", read=".", files={path: "given"})
    assert record["stdout"] == "given" and not list(rf.dir.rglob("f"))


def test_collect_reads_what_the_job_could_and_no_more(anyone_jailed):
    rf = anyone_jailed
    closed, online = str(rf.write("closed", "secret", 0)), "/sys/devices/system/cpu/online"
    record = rf.job(shell=f"cat {online}", collect=[closed, online])
    assert record["files"] == {closed: None, online: text(record["stdout"])}


def test_the_commands_say_when_what_is_collected_is_kept_nowhere(rf):
    done = rf.sh("false", "--collect", "a")
    assert "--result" in done.stderr and "--cwd ." in done.stderr
    assert rf("batch", "--collect", "a", input="true\ntrue\n").stderr.count("--json") == 1


def test_a_collected_file_comes_back_whole_or_the_job_fails(rf):
    line = "head -c {} /dev/zero | tr '\\0' x > f"
    whole, too_large = rf.batch([{"shell": line.format(n), "collect": "f"} for n in ("2M", "65M")])
    assert whole["files"]["f"] == {"text": "x" * (2 << 20), "bytes": 2 << 20, "truncated": False}
    assert too_large["outcome"] == "output_failed" and "64 MiB" in too_large["error"]["message"]
