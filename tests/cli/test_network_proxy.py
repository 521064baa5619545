"""The proxy as a process: when it runs, how it is confined, and that it fails closed."""

import errno
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest
from harness import BUILD, WAIT_LIMIT, Server, ending, kill_child, parse_lines, read_proc
from harness import state, until
from network import proxies_of, uses

pytestmark = pytest.mark.threads

FETCH = "curl -sS a.test"


def test_one_proxy_starts_with_the_first_rule_and_ends_with_its_supervisor(make_network, anyone):
    net = make_network(anyone)
    net.web()
    server = Server(net.rf, "-j1")
    server.run("true")
    assert proxies_of(server.pid) == []
    assert [server.run(FETCH, allow="a.test")["stdout"] for _ in range(2)] == ["GET /\n"] * 2
    (proxy,) = proxies_of(server.pid)
    status = read_proc(proxy, "status")
    for line in ("NoNewPrivs:\t1", "Seccomp:\t2", "CapPrm:\t0000000000000000"):
        assert line + "\n" in status
    assert "Uid:\t0" not in status and "HOME" not in read_proc(proxy, "environ")
    server.process.kill()
    until(lambda: not read_proc(proxy, "cmdline"))


def test_jobs_that_make_no_connection_share_a_sandbox_and_its_network(net):
    server = Server(net.rf, "-j1")
    line = "readlink /proc/self/ns/net /proc/self/ns/mnt; cut -c1-30 /proc/net/tcp6"
    assert len({server.run(line, allow=host)["stdout"] for host in ("a.test", "b.test")}) == 1


@pytest.mark.parametrize("timeout", [{}, {"timeout": "3s"}], ids=["exits", "times_out"])
def test_its_death_resets_connections_shows_in_records_and_is_mended(net, timeout):
    sent = threading.Event()

    def stall(link, listener):
        link.recv(999)
        link.sendall(b"HTTP/1.0 200 OK\r\n\r\npart")
        sent.set()
        link.recv(1)

    net.listen(stall, 81), net.web()
    server = Server(net.rf, "-j2")
    line = "curl -s a.test:81 > out; echo $?; curl -s a.test:81 || echo refused"
    line += "; sleep 1000" if timeout else ""
    server.submit(shell=line, allow="a.test:81", produce="out", cwd=".", **timeout)
    assert sent.wait(WAIT_LIMIT)
    assert ending(server.run(FETCH, allow="a.test")) == ("exited", 0)
    kill_child(server.pid, *proxies_of(server.pid))
    record = server.record()
    assert (record["outcome"], record["error"]["stage"]) == (
        "timed_out" if timeout else "lost",
        "proxy",
    )
    assert record["stdout"] == "56\nrefused\n" and not (net.rf.dir / "out").exists()
    assert server.run(FETCH, allow="a.test")["stdout"] == "GET /\n"


def test_a_stopped_proxy_holds_up_no_other_job_and_no_deadline(net):
    server = Server(net.rf, "-j2")
    server.run("true", allow="a.test")
    (proxy,) = proxies_of(server.pid)
    kill_child(server.pid, proxy, signal.SIGSTOP)
    until(lambda: all(state(thread) == "T" for thread in os.listdir(f"/proc/{proxy}/task")))
    server.submit(id="waits", shell="true", allow="a.test")
    assert ending(server.run("exit 3")) == ("exited", 3)
    assert server.run("true", allow="a.test", timeout="50ms")["outcome"] == "timed_out"
    kill_child(server.pid, *proxies_of(server.pid))
    assert ending(server.record()) == ("exited", 0)


@pytest.mark.parametrize("rule", ["a.test", "method=GET"])
def test_nothing_is_allowed_that_is_not_in_the_audit_log(net, rule):
    server = net.web()
    record = net.rf.job("--audit", "/dev/full", shell=f"{FETCH}; {FETCH}; true", allow=rule)
    assert (ending(record), record["error"]["errno"]) == (("lost", 0), "ENOSPC")
    assert (server.connections, uses(record)) == (0, {("a.test", 80, False): 2})


def test_a_job_cannot_read_or_rewrite_the_audit_log(net):
    net.web()
    net.rf.write("audit", "{}\n")
    line = f"{FETCH}; cat audit; echo > audit; rm audit"
    done = net.rf.sh(line, "--audit", "audit", "--write", ".", "--allow", "a.test")
    assert done.stdout == "GET /\n" and len(net.rf.records("audit")) == 3


@pytest.mark.parametrize("command, option", [("run", "--result"), ("batch", "--results")])
def test_the_audit_log_cannot_be_the_results_too(net, command, option):
    done = net.rf(command, "--audit", "both", option, "./both", "--", "true", ":::", "a")
    assert done.returncode == 125 and "name another file" in done.stderr


def test_a_missing_proxy_is_named_and_costs_other_jobs_nothing(net):
    for name in ("ringfence", "ringfence-shim"):
        shutil.copy(net.rf.programs / name, net.rf.outside)
    net.rf.path = str(net.rf.outside / "ringfence")
    plain, ruled = net.rf.batch(["true", {"shell": "true", "allow": "a.test"}])
    assert ending(plain) == ("exited", 0) and ruled["outcome"] == "start_failed"
    assert "ringfence-proxy beside" in ruled["error"]["message"]
    os.symlink("/bin/false", net.rf.outside / "ringfence-proxy")
    assert "keeps ending" in net.job("true", allow="a.test")["error"]["message"]


@pytest.mark.slow
@pytest.mark.unsanitized
def test_whichever_call_fails_only_what_is_allowed_is_reached(net):
    server = net.web()
    net.rf.write("jobs", '{"shell":"curl -s a.test/a b.test/b a.test/c","allow":"a.test"}')
    for call in ("socket", "socketpair", "sendmsg", "eventfd2", "clone", "execve", "pidfd_open"):
        for nth in range(1, 200):
            inject = [BUILD / "tests/inject", call, nth, errno.ENOMEM]
            done = net.rf("batch", "--json", "jobs", under=inject)
            for record in parse_lines(done.stdout):
                succeeded = ending(record) == ("exited", 0)
                assert not succeeded or record["stdout"].endswith("GET /c\n"), (call, nth)
            if done.stderr.endswith("injected nothing\n"):
                break
    assert set(server.seen) == {"GET /a", "GET /c"}


@pytest.mark.parametrize("way", ["option", "file", "variable"])
def test_an_upstream_password_shows_neither_in_ps_nor_to_a_job(rf, way):
    def given(url):
        rf.write("../url", url + "\r\n")
        words = {"option": ["--upstream-proxy", url], "file": ["--upstream-proxy-file", "../url"]}
        return words.get(way, []), {"RINGFENCE_UPSTREAM_PROXY": url} if way == "variable" else {}

    words, env = given("ftp://me:hunter2@localhost:1")
    refused = rf.run(*words, "--", "true", env=env)
    assert refused.returncode == 125 and "hunter2" not in refused.stderr
    words, env = given("http://me:hunter2@localhost:1")
    job = rf.start("run", *words, "--inherit-env", "--", "sh", "-c", "echo; env; cat", env=env)
    job.stdout.readline()
    assert "hunter2" not in Path(f"/proc/{job.pid}/cmdline").read_text()
    job.stdin.close()
    assert b"hunter2" not in job.stdout.read()
