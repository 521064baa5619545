"""`ringfence-client` does as `ringfence run`, through a server."""

import base64
import json
import os
import shutil
import signal
import socket
import stat

import pytest
from clients import SocketServer, Terminal
from harness import BUILD, SOURCE, finish, need_programs, state, until

pytestmark = pytest.mark.quick

ALIKE = [
    "-- sh -c 'cat; echo err >&2; exit 3'",
    "-- sh -c 'kill -9 $$'",
    "--timeout 50ms sleep 1000",
    "no-such-program",
    "--memroy 1G true",
    "",
    "-- printf '[%s]' '' $'\\xff' 'a b'",
    "-- cat <(echo named)",
    "--env A --env B=2 -c 'pwd; umask; echo $A$B$C; cat here'",
    "-ec 'false; echo went on'",
    "--shell-line=-x",
    "--explain cat ../../outside/secret",
    "cat ../../outside/secret",
    "--read gone --output-max 3 echo too long",
    "--stdout-file log true >> log",
    "--result /dev/fd/5 -c 'echo forged >&5' 5> /dev/null",
    "--write . --result /dev/fd/7 -c 'echo forged >> record' 7> record",
    "--write . --result /dev/stdout -c 'echo forged >> record' > record",
    "echo lost >&-",
]


def test_it_ends_and_speaks_as_run_does(anyone_jailed):
    rf = anyone_jailed
    server = SocketServer(rf, env={"A": "the server's"})
    directory = rf.write("sub/here", "here").parent
    rf.write(rf.outside / "secret")
    for words in ALIKE:
        seen = []
        for program in (rf.line("run"), server.line()):
            line = f"umask 037; A=a C=c {program} {words}"
            done = finish(rf.spawn(["bash", "-c", line], cwd=directory), "in")
            said = done.stderr.split(" after ")[0]
            seen.append((done.returncode, done.stdout, said))
        assert seen[0] == seen[1], words


def test_a_job_has_the_home_of_its_client(jailed):
    server = SocketServer(jailed)
    home = jailed.write("users/me/.bashrc", "secret").parent
    archive = jailed.mkdir("users/me/archive")
    (jailed.dir / "link").symlink_to(home)
    for named in (home, jailed.dir / "link"):
        env = {"HOME": str(named)}
        assert finish(server.start("cat", ".bashrc", env=env, cwd=home)).stdout == ""
        finish(server.start("--write", archive, "-c", "echo 1 >> ~/archive/f", env=env))
    assert (archive / "f").read_text() == "1\n1\n"


def test_without_a_server_it_is_run_and_with_a_dead_one_it_says_so(rf):
    client = rf.programs / "ringfence-client"
    assert finish(rf.spawn([client, "-c", "exit 7"])).returncode == 7
    done = finish(rf.spawn([client, "true"], env={"RINGFENCE_SERVER": "gone"}))
    assert done.returncode == 125 and "ringfence serve --socket" in done.stderr


@pytest.mark.unsanitized
def test_it_is_small_and_static(rf):
    client = BUILD / "bin/ringfence-client"
    assert "static" in finish(rf.spawn(["file", client])).stdout
    assert client.stat().st_size < 2 << 20


def test_what_the_server_cannot_give_is_refused(rf):
    server = SocketServer(rf, "--hide", rf.write("secret", "s"))
    for words in (["--jail", "none"], ["--strict"], ["--resource", "a=b"]):
        done = finish(server.start(*words, "true"))
        assert done.returncode == 125 and "whole server" in done.stderr
    assert finish(server.start("--jail", "namespace", "cat", "secret")).stdout == ""
    assert "ringfence-client [options]" in finish(server.start("--help")).stdout


def test_the_record_is_saved_out_of_the_job_s_reach(anyone):
    server = SocketServer(anyone)
    line = "rm -f r; echo forged > r; exit 4"
    assert finish(server.start("--write=.", "--result=r", "-c", line)).returncode == 4
    assert json.loads(anyone.read("r"))["exit_code"] == 4


def test_a_client_s_umask_ends_with_its_job(anyone):
    rf = anyone
    server = SocketServer(rf, "-j1", umask=0o022)
    for mask in (0o077, 0o002):
        words = ["--produce", f"{mask}/f", "--stdout-file", f"{mask}.log", "touch", f"{mask}/f"]
        assert finish(server.start(*words, umask=mask)).returncode == 0
        modes = [(rf.dir / f"{mask}{end}").stat().st_mode for end in ("", "/f", ".log")]
        assert list(map(stat.S_IMODE, modes)) == [0o777 & ~mask, *[0o666 & ~mask] * 2]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_killing_it_kills_its_job(anyone_anywhere, sleeper, number):
    client = SocketServer(anyone_anywhere).start(*sleeper.argv)
    sleeper.await_count(1)
    client.send_signal(number)
    assert finish(client).returncode == -number
    sleeper.await_count(0)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_server_s_end_is_never_a_success(rf, number):
    server = SocketServer(rf)
    client = server.start("-c", "trap 'exit 0' TERM; echo; sleep 1000 & wait")
    client.stdout.readline()
    server.process.send_signal(number)
    done = finish(client)
    assert done.returncode != 0 and "server" in done.stderr


def test_ctrl_z_freezes_its_job(rf, sleeper):
    line = SocketServer(rf).line(*sleeper.argv)
    terminal = Terminal(rf, f"{line}; echo prompt; read; fg")
    sleeper.await_count(1)
    terminal.type(b"\x1a", b"prompt")
    until(lambda: state(sleeper.alive()[0]) == "T")
    terminal.type(b"\n", b"sleep")
    until(lambda: state(sleeper.alive()[0]) == "S")


def test_a_client_that_is_stopped_or_unread_gives_up_its_place(rf, sleeper):
    server = SocketServer(rf, "-j1")
    server.start("yes").stdout.read(1)
    stopped = server.start(*sleeper.argv)
    sleeper.await_count(1)
    waiting = server.start("touch", "/tmp/x")
    watcher = server.connect()
    until(lambda: watcher.stats()["queued"] == 1)
    for client in (waiting, stopped):
        client.send_signal(signal.SIGTSTP)
        until(lambda: state(client.pid) == "T")
    assert finish(server.start("true")).returncode == 0 and watcher.stats()["queued"] == 1
    waiting.send_signal(signal.SIGCONT)
    assert finish(waiting).returncode == 0


def test_a_pipeline_of_more_clients_than_places(rf):
    server = SocketServer(rf, "-j1")
    watcher = server.connect()
    ends = [*os.pipe(), *os.pipe()]
    stages = [server.start("wc", "-c", stdin=ends[2])]
    until(lambda: watcher.stats()["running"] == 1)
    stages += [server.start("cat", stdin=ends[0], stdout=ends[3])]
    stages += [server.start("head", "-c", "1000000", "/dev/zero", stdout=ends[1])]
    for end in ends:
        os.close(end)
    assert [finish(each).stdout for each in stages] == ["1000000\n", "", ""]


OUTER = """SHELL := ringfence-client --write .
all:
\t+$(MAKE) -s -f inner
\ttouch ../outside/x 2> /dev/null || echo confined
"""
# Each waits for the other, so they end only if make gets a second token.
INNER = "all: a b\na: ; echo met > pipe\nb: ; cat pipe\n"


@pytest.mark.parametrize("has_server", [True, False])
def test_as_make_s_shell_it_shares_the_jobserver(anyone_jailed, has_server):
    rf = anyone_jailed
    if has_server:
        SocketServer(rf)
    rf.write("Makefile", OUTER), rf.write("inner", INNER), rf.fifo("pipe")
    done = finish(rf.spawn(["make", "-s", "-j2"], env={"PATH": f"{rf.programs}:/usr/bin"}))
    assert (done.stdout, done.stderr) == ("met\nconfined\n", "")


@pytest.mark.parametrize("ends", ["-2,-2", "-1,-1", "8,9", "x,y"])
def test_a_jobserver_that_make_has_closed_is_left_out(rf, ends):
    caller = {"MAKEFLAGS": f"-j2 --jobserver-auth={ends}"}
    done = finish(SocketServer(rf).start("-c", "echo ran", env=caller))
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")


def test_a_jobserver_that_is_a_named_pipe(rf):
    server = SocketServer(rf)
    pipe = rf.fifo(rf.outside / "tokens")
    caller = {"MAKEFLAGS": f"-j2 --jobserver-auth=fifo:{pipe}"}
    line = "exec 3<> ${MAKEFLAGS#*fifo:}"
    assert finish(server.start("-c", line, env=caller)).returncode == 0
    assert finish(server.start("--no-jobserver", "-c", line, env=caller)).returncode != 0


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.timeout(1200)
def test_ninja_builds_the_client_through_it_beside_a_client_that_never_reads(rf):
    need_programs("cmake", "ninja")
    server = SocketServer(rf, "-j2", "--results", rf.outside / "results")
    deaf = server.connect()
    for number in range(5):
        deaf.submit(str(number), "exec yes", stream=True)
    launcher = shutil.copy(SOURCE / "tools/examples/compiler-launcher", rf.outside)
    caller = {"PATH": f"{rf.programs}:/usr/bin"}
    options = ["-GNinja", "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_BUILD_TYPE=None"]
    options += [f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher};{SOURCE}"]
    assert rf.spawn(["cmake", SOURCE, *options], env=caller).wait() == 0
    target = os.environ.get("RINGFENCE_NINJA_TARGET", "ringfence-client")
    build = rf.spawn(["ninja", "-j4", target], env=caller)
    said = build.communicate()[0].decode()
    assert build.returncode == 0, said
    assert finish(rf.spawn(["bin/ringfence-client", "echo", "built"])).stdout == "built\n"
    server.process.terminate()
    server.process.wait()
    compiles = [each for each in rf.records("../outside/results") if each["produced"]]
    assert len(compiles) == said.count("Building CXX") > 2


@pytest.mark.parametrize("word, says", [("--version", "ringfence "), ("--help", "--timeout")])
def test_help_and_version_need_no_server(rf, word, says):
    client = rf.programs / "ringfence-client"
    done = finish(rf.spawn([client, word], {"RINGFENCE_SERVER": "absent"}))
    assert done.returncode == 0 and says in done.stdout


def test_a_client_of_another_group_is_told_so(make_ringfence):
    rf = make_ringfence(as_nobody=True, uid=1000)
    server = SocketServer(rf)
    rf.as_user = "setpriv --reuid 1000 --regid 1001 --clear-groups".split()
    done = finish(server.start("--", "true"))
    assert done.returncode == 125 and "its group" in done.stderr


def test_a_freeze_that_comes_before_the_job_is_ready_holds(rf, sleeper):
    server = SocketServer(rf)
    words = "\0".join(["--result", "/dev/null", "--", *sleeper.argv, ""]).encode()
    request = {"op": "run", "arguments_base64": base64.b64encode(words).decode()}
    with socket.socket(socket.AF_UNIX) as link, open("/dev/null", "r+") as null:
        link.connect(str(server.path))
        line = json.dumps(request | {"descriptors": [0, 1, 2]}).encode() + b"\n"
        socket.send_fds(link, [line], [null.fileno()] * 3)
        lines = link.makefile()
        assert json.loads(lines.readline())["event"] == "prepare"
        control = b'{"op":"control","action":"%s"}\n'
        link.sendall(control % b"freeze" + control % b"ready")
        assert rf.run("--", "true").returncode == 0
        assert all(state(pid) == "T" for pid in sleeper.alive())
        link.sendall(control % b"thaw")
        sleeper.await_count(1)


def test_a_wrapper_s_options_give_way_to_the_server_s(rf):
    words = "--max-timeout 1h --default-net host --default-tmp-size 2M --result r".split()
    words += ["--mount-paths", rf.write("a:b", "in\n"), "/c:d", "read"]
    words += ["-c", "cat /c:d; readlink /proc/self/ns/net"]
    on_host = f"in\n{os.readlink('/proc/self/ns/net')}\n"
    assert rf.run(*words).stdout == on_host
    assert json.loads(rf.read("r"))["limits"] == {"timeout": 3600, "tmp_size": 2 << 20}
    server = SocketServer(rf, "--timeout", "1m", "--net", "none", "--tmp-size", "1M")
    said = finish(server.start(*words)).stdout
    assert said.startswith("in\n") and said != on_host
    assert json.loads(rf.read("r"))["limits"] == {"timeout": 60, "tmp_size": 1 << 20}


@pytest.mark.parametrize("name", ["r", "./r", "{}/r"])
def test_a_job_cannot_read_the_file_that_its_record_goes_to(rf, name):
    words = ["--result", name.format(rf.dir), "-c", "cat ?"]
    for start in (lambda: rf.start("run", *words), lambda: SocketServer(rf).start(*words)):
        rf.write("r", "an older record")
        assert finish(start()).stdout == "" and rf.records("r")[0]["outcome"] == "exited"


def test_a_client_s_result_cannot_replace_the_server_s_journal(rf):
    server = SocketServer(rf, "--results", rf.dir / "journal")
    assert finish(server.start("--id", "first", "true")).returncode == 0
    until(lambda: rf.read("journal"))
    done = finish(server.start("--result", "journal", "true"))
    assert done.returncode == 125 and [each["id"] for each in rf.records("journal")] == ["first"]
