"""The Python package, against the real server."""

import asyncio
import hashlib
import os
import signal
import socket
import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from datetime import timedelta

import pytest
from clients import SocketServer, socket_of_systemd
from harness import WAIT_LIMIT, PYTHON, SOURCE, as_lines, finish, until

PACKAGE = str(SOURCE / "tools/python")
sys.path.insert(0, PACKAGE)
import ringfence  # noqa: E402


@pytest.fixture(params=["own", "socket"])
def where(request, rf, monkeypatch):
    """The arguments for a supervisor."""
    monkeypatch.chdir(rf.mkdir("here"))
    monkeypatch.setenv("MINE", "mine")
    if request.param == "socket":
        return {"socket": SocketServer(rf, "-j2", "--queue=3").path, "program": rf.path}
    return {"program": rf.path, "jobs": 2, "queue": 3}


def test_run_gives_a_record_with_the_keys_as_attributes(rf, where):
    with ringfence.Supervisor(**where) as supervisor:
        line = "echo $MINE > made; printf '\\377'; exit 3"
        record = supervisor.run(shell=line, write=[rf.dir / "here"], env={"MINE": None})
        assert (record.exit_code, record.stdout_data, record.succeeded) == (3, b"\xff", False)
        assert supervisor.run(argv=["no-such"]).outcome == "start_failed"
        assert supervisor.stats()["finished"]["exited"] == 1
        for keys in ({"shel": "true"}, {"shell": "\udcff"}, {"shell": ":", "stdin": b"x"}):
            with pytest.raises(ringfence.RequestError):
                supervisor.run(**keys)
    assert rf.read("here/made") == "mine\n"
    absent = {"argv", "success", "stdout_file", "stdout_stamp", "template", "machine"}
    absent.add("batch_started_at")
    keys = set(vars(record)) - {"stdout_base64", "succeeded"} | absent
    assert keys == set(ringfence.Record.__annotations__)
    with pytest.raises(ringfence.ServerError, match="closed"):
        supervisor.run(["true"])


@pytest.mark.parametrize("second", [{"stderr_file": "./d//log"}, {"produce": ["d"]}])
def test_the_later_of_two_jobs_in_a_map_that_write_one_path_is_refused(rf, where, second):
    log = rf.mkdir("here/d") / "log"
    first = {"shell": "echo first", "stdout_file": log, "stderr_file": log}
    jobs = [first, {"shell": ":"}, {"shell": "mkdir d; echo second >&2", **second}]
    with ringfence.Supervisor(**where) as supervisor:
        records = supervisor.map(jobs, stdout_file="/dev/null", replace_dirs=True)
        assert next(records).succeeded and next(records).succeeded
        with pytest.raises(ringfence.RequestError, match="job 3: an earlier job"):
            next(records)
    assert log.read_text() == "first\n"


def test_so_is_one_that_has_its_path_from_the_supervisor(rf):
    with ringfence.Supervisor(program=rf.path, stdout_file=rf.dir / "log") as supervisor:
        with pytest.raises(ringfence.RequestError, match="job 2: an earlier job"):
            list(supervisor.map(["echo a", "echo b"]))
    assert rf.read("log") == "a\n"


def test_map_keeps_order_beyond_the_server_s_queue(where):
    jobs = [[["echo", str(n)], f"echo {n}", {"shell": f"echo {n}"}][n % 3] for n in range(120)]
    with ringfence.Supervisor(**where) as supervisor:
        records = list(supervisor.map(iter(jobs), label={"a": "b"}))
    assert [(each.stdout, each.labels) for each in records] == [
        (f"{n}\n", {"a": "b"}) for n in range(120)
    ]


def test_input_is_whole_also_for_a_job_that_was_first_refused_as_busy(where):
    data = os.urandom(3 << 20)
    with ringfence.Supervisor(**where) as supervisor:
        early = [supervisor.submit(["sleep", "0.05"]) for _ in range(8)]
        job = supervisor.submit(["md5sum"], interactive=True)
        job.write(data)
    assert job.result().stdout[:32] == hashlib.md5(data).hexdigest()
    assert all(each.result().succeeded for each in early)


def test_a_job_is_talked_to_and_stopped(where, sleeper):
    with ringfence.Supervisor(**where) as supervisor:
        job = supervisor.submit(shell="read x; stty size; exec sleep 1000", tty=True, stream=True)
        job.resize(5, 7), job.write("\n")
        shown = b""
        while b"5 7" not in shown:
            shown += job.read().data
        job.signal("usr1")
        assert job.result().signal == signal.SIGUSR1
        stopped, cancelled = supervisor.submit(sleeper.argv), supervisor.submit(sleeper.argv)
        sleeper.await_count(2)
        stopped.stop(), cancelled.cancel()
    assert stopped.result().outcome == "cancelled" and sleeper.alive() == []
    with pytest.raises(CancelledError):
        cancelled.result()


def test_run_and_map_end_the_input_of_a_job_that_could_take_some(rf):
    with ringfence.Supervisor(program=rf.path, tty=True) as supervisor:
        records = [supervisor.run(["cat"]), *supervisor.map(["cat"], interactive=True)]
    assert all(each.succeeded for each in records)


def test_waiting_for_a_job_that_was_cancelled_before_the_server_took_it(where):
    with ringfence.Supervisor(**where) as supervisor:
        jobs = [supervisor.submit(["cat"], interactive=True) for _ in range(7)]
        supervisor.stats()
        jobs[-1].cancel()
        assert wait(jobs[-1:], WAIT_LIMIT).done


def test_a_write_that_waits_holds_up_nothing_else(where):
    with ringfence.Supervisor(**where) as supervisor, ThreadPoolExecutor() as threads:
        job = supervisor.submit(shell="head -c 1M | wc; sleep 999", interactive=True, stream=True)
        writing = threads.submit(job.write, bytes(40 << 20))
        job.read()
        assert not wait([writing], 1).done and supervisor.run(["true"]).succeeded
        job.stop()
        assert job.result().outcome == "cancelled"


def test_a_callback_that_would_hang_gets_an_error(rf, caplog):
    with ringfence.Supervisor(program=rf.path) as supervisor:
        job = supervisor.submit(["cat"], interactive=True, timeout=timedelta(minutes=5))
        job.add_done_callback(lambda _: supervisor.run(["true"]))
    assert "cannot wait" in caplog.text and job.result().limits == {"timeout": 300}


def test_an_exception_cancels_the_jobs(where, sleeper):
    with pytest.raises(KeyError), ringfence.Supervisor(**where) as supervisor:
        supervisor.submit(sleeper.argv)
        sleeper.await_count(1)
        raise KeyError
    sleeper.await_count(0)


def test_a_dead_server_raises_and_hangs_nothing(rf):
    server = SocketServer(rf, "-j1")
    with ringfence.Supervisor(server.path) as supervisor:
        running = supervisor.submit(shell="echo; sleep 1000", stream=True)
        waiting = supervisor.submit(["cat"], interactive=True)
        mapped = supervisor.map(["true"] * 3)
        running.read()
        server.process.kill()
        for call in (lambda: waiting.write(bytes(9 << 20)), running.read, lambda: next(mapped),
                     lambda: waiting.result(WAIT_LIMIT), supervisor.stats):
            with pytest.raises(ringfence.ServerError):
                call()
    for wrong in ({"socket": server.path}, {"program": "no-such"}, {"program": rf.path, "jobs": 0}):
        with pytest.raises(ringfence.ServerError):
            ringfence.Supervisor(**wrong)


def test_a_killed_caller_leaves_no_job(rf, sleeper):
    code = f"import ringfence; ringfence.Supervisor(program='{rf.path}').run({sleeper.argv})"
    caller = rf.spawn([PYTHON, "-c", code], env={"PYTHONPATH": PACKAGE})
    sleeper.await_count(1)
    caller.kill()
    sleeper.await_count(0)


def test_asyncio(where, sleeper):
    async def main():
        async with ringfence.AsyncSupervisor(**where) as supervisor:
            lines = [f"exit {n}" for n in range(12)]
            gathered = await asyncio.gather(*(supervisor.run(shell=line) for line in lines))
            iterated = [each async for each in supervisor.map(lines)]
            for records in (gathered, iterated, await supervisor.map(lines)):
                assert [each.exit_code for each in records] == list(range(12))
            job = supervisor.submit(["cat"], interactive=True, stream=True)
            await job.write("said")
            assert await job.read() == ("stdout", b"said")
            job.close_stdin()
            assert await job.read() is None and (await job).succeeded
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(supervisor.run(sleeper.argv), 0.1)

    asyncio.run(main())
    assert sleeper.alive() == []


def test_asyncio_with_a_dead_server(rf):
    server = SocketServer(rf)

    async def main():
        async with ringfence.AsyncSupervisor(server.path) as supervisor:
            job = supervisor.submit(["sleep", "1000"])
            server.process.kill()
            await job

    with pytest.raises(ringfence.ServerError):
        asyncio.run(main())


@pytest.mark.parametrize("step, verdict", [(1, "accepted 42"), (2, "rejected 43")])
def test_the_interactive_judge(rf, step, verdict):
    lines = [f"read n; echo $((n + {step}))", "echo 41; read n; echo $n >&2; test $n = 42"]
    caller = {"PYTHONPATH": PACKAGE, "PATH": f"{rf.programs}:/usr/bin"}
    judge = rf.spawn([PYTHON, SOURCE / "tools/examples/interactive_judge.py", *lines], env=caller)
    assert finish(judge).stdout == verdict + "\n"


def test_map_adds_a_jobs_lists_to_the_shared_ones(rf, where):
    for name in ("answers", "x"):
        rf.write(f"here/{name}", "secret")
    job = {"shell": "cat answers x; echo $A$B", "hide": ["x"], "env": {"B": "b"}}
    with ringfence.Supervisor(**where) as supervisor:
        (record,) = supervisor.map([job], hide="answers", env={"A": "a"}, read_cwd=True)
    assert record.stdout == "ab\n"


@pytest.mark.parametrize("bad", [{"shel": "true"}, {"shell": object()}, None])
def test_a_bad_job_in_map_is_named_after_the_earlier_records(where, bad):
    with ringfence.Supervisor(**where) as supervisor:
        records = supervisor.map(["true", bad, "true"])
        assert next(records).succeeded
        with pytest.raises(ringfence.RequestError, match="job 2"):
            next(records)


def test_bytes_are_a_file_and_a_timedelta_is_an_option(rf):
    with ringfence.Supervisor(program=rf.path, timeout=timedelta(days=1)) as supervisor:
        record = supervisor.run(["cat", "f"], files={"f": b"\xff\0"})
    assert (record.stdout_data, record.limits) == (b"\xff\0", {"timeout": 86400})


AFTER_FORK = """import os, sys, ringfence
with ringfence.Supervisor(program=sys.argv[1]) as supervisor:
    if os.fork() == 0:
        try:
            supervisor.submit(shell="echo child")
        except ringfence.Error as error:
            sys.exit(str(error))
        os._exit(0)
    os.wait()
    print(supervisor.run(shell="echo parent").stdout, end="")
"""


def test_a_forked_child_cannot_use_or_close_its_parents_supervisor(rf):
    done = finish(rf.spawn([PYTHON, "-Bc", AFTER_FORK, rf.path], {"PYTHONPATH": PACKAGE}))
    assert done.stdout == "parent\n" and "after fork" in done.stderr


def test_a_blocked_write_holds_up_no_other_jobs(rf):
    async def talk():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with ringfence.AsyncSupervisor(program=rf.path, jobs=2) as supervisor:
            deaf = supervisor.submit(["sleep", "1000"], interactive=True)
            blocked = asyncio.create_task(deaf.write(bytes(8 << 20)))
            await asyncio.sleep(0)
            job = supervisor.submit(["head", "-n1"], interactive=True)
            try:
                await asyncio.wait_for(job.write("heard\n"), WAIT_LIMIT)
            finally:
                deaf.stop()
            await blocked
            return (await job).stdout

    assert asyncio.run(talk()) == "heard\n"


def test_jobs_cancel_and_drain(where):
    with ringfence.Supervisor(**where) as supervisor:
        labels = ({"a": "1"}, {"a": "2"})
        doomed = [supervisor.submit(["sleep", "1000"], label=each) for each in labels]
        last = supervisor.map([["echo", "ran"]] * 9)
        first, second = supervisor.jobs()[:2]
        assert (first["id"], second["labels"]) == (doomed[0].id, {"a": "2"})
        assert supervisor.cancel(first["number"], 99) == [first["number"]]
        assert supervisor.cancel(label={"a": "2"}) == [second["number"]]
        with pytest.raises(ringfence.RequestError, match="whole numbers"):
            supervisor.cancel(0)
        supervisor.drain()
        assert {job.result().outcome for job in doomed} == {"cancelled"}
        assert [record.stdout for record in last] == ["ran\n"] * 9
        with pytest.raises(ringfence.ServerError, match="drained"):
            supervisor.run(["true"])


def test_asyncio_lists_cancels_and_drains(where):
    async def main():
        async with ringfence.AsyncSupervisor(**where) as supervisor:
            job = supervisor.submit(["sleep", "1000"])
            (listed,) = await supervisor.jobs()
            assert await supervisor.cancel(listed["number"]) == [listed["number"]]
            await supervisor.drain()
            assert (await job).outcome == "cancelled"

    asyncio.run(main())


def test_it_outlasts_a_replacement_and_a_restart(rf):
    server = SocketServer(rf)
    with ringfence.Supervisor(server.path) as supervisor:
        job = supervisor.submit(["cat"], interactive=True)
        old = server.replace()
        assert supervisor.run(["echo", "new"]).stdout == "new\n"
        job.write("old")
        job.close_stdin()
        assert job.result().stdout == "old" and finish(old).returncode == 0
        assert server.ctl("drain").returncode == 0
        job = supervisor.submit(["echo", "next"])
        SocketServer(rf)
        assert job.result().stdout == "next\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to listen as another user")
def test_it_sends_nothing_to_another_user_s_socket(rf):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := str(rf.outside / "socket"))
        os.seteuid(1000)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        with pytest.raises(ringfence.ServerError, match="another user's"):
            ringfence.Supervisor(path)
        with listener.accept()[0] as link:
            assert link.recv(1) == b""


def test_its_jobs_wait_out_a_restart_on_systemd_s_socket(rf):
    with socket_of_systemd(rf) as (path, start):
        first = start()
        with ringfence.Supervisor(path) as supervisor:
            running = supervisor.submit(["cat"], interactive=True)
            supervisor.stats()
            first.send_signal(signal.SIGQUIT)
            until(lambda: supervisor.stats()["draining"])
            waiting, stopped = (supervisor.submit(["echo", "next"]) for _ in range(2))
            supervisor.stats()
            stopped.stop()
            running.close_stdin()
            assert running.result().succeeded and finish(first).returncode == 0
            start()
            assert waiting.result().stdout == "next\n" and stopped.cancelled()


def test_map_journals_and_resumes_as_batch_does(rf, where):
    jobs = [{"shell": "printf '\\377'"}, {"shell": "false"}, {"shell": "false"}]
    jobs.append({"id": "mine", "shell": "cat f", "files": {"f": "1"}, "expect": "1"})
    with ringfence.Supervisor(**where) as supervisor:

        def run(**options):
            return list(supervisor.map(jobs, results="r", **options))

        supervisor.run(["true"])
        first = run()
        assert [(r.id, r.seq) for r in first] == [("1", 1), ("2", 2), ("3", 3), ("mine", 4)]
        assert [vars(r) for r in run(resume=True)] == [vars(r) for r in first]
        assert run(resume=True)[0].stdout_data == b"\xff"
        with pytest.raises(ringfence.RequestError, match="already exists; add resume=True"):
            run()
        assert [r.attempt for r in run(resume_failed=True)] == [1, 2, 2, 1]
        jobs[3]["expect"] = "2"
        assert run(resume=True)[3].mismatch["expected"] == "2"
        words = ["--resume", "--no-read-cwd", "--results", "r"]
        done = rf("batch", *words, "--json", input=as_lines(jobs), cwd=rf.dir / "here")
        assert "skipped 4 finished jobs, and ran 0 again" in done.stderr
        assert len(run(overwrite=True)) == len(rf.records("here/r")) == 4
        with pytest.raises(ringfence.RequestError, match="needs results"):
            supervisor.map(jobs, resume=True)


def test_map_resumes_by_the_servers_own_limits(rf, monkeypatch):
    monkeypatch.chdir(rf.dir)
    outcomes = []
    for timeout in ("10ms", "10ms", "1h"):
        with ringfence.Supervisor(program=rf.path, timeout=timeout) as supervisor:
            (record,) = supervisor.map(["sleep 0.5"], results="r", resume=True)
            outcomes.append((record.outcome, record.attempt))
    assert outcomes == [("timed_out", 1), ("timed_out", 1), ("exited", 2)]


def test_the_journal_of_a_map_is_hidden_locked_and_closed_in_time(rf, where):
    with ringfence.Supervisor(**where) as supervisor:
        jobs = ["echo secret", "cat r; echo junk >> r; rm r"]
        for count in (1, 2):
            records = supervisor.map(jobs[:count], results="r", resume=True, write=".")
            with pytest.raises(ringfence.RequestError, match="locked"):
                supervisor.map(jobs, results="r", resume=True)
            *_, (_, last) = zip(range(count), records)
            assert len(rf.records("here/r")) == count
        assert "secret" not in last.stdout + supervisor.run(["cat", "r"], read=".").stdout
        records = supervisor.map(["true", *jobs], results="r", resume=True, write=".")
        assert [(record.id, record.seq) for record in records] == [("1", 1), ("2", 2), ("3", 3)]
        records = supervisor.map(["true", {"shel": "true"}], results="other")
        assert next(records).succeeded
        with pytest.raises(ringfence.RequestError, match="job 2: unknown key"):
            next(records)


def test_a_map_whose_records_cannot_be_saved_raises(rf, where):
    with ringfence.Supervisor(**where) as supervisor:
        with pytest.raises(ringfence.Error, match="No space"):
            list(supervisor.map(["true"] * 3, results="/dev/full"))


def test_an_asynchronous_map_resumes_too(rf, where):
    async def twice():
        async with ringfence.AsyncSupervisor(**where) as supervisor:
            return [await supervisor.map(["date +%N"] * 2, results="r", resume=True) for _ in "12"]

    first, second = asyncio.run(twice())
    assert [r.stdout for r in first] == [r.stdout for r in second]
    assert len(rf.records("here/r")) == 2
