"""ringfence-linux-sandbox beside Debian's original, and the options of later versions."""

import os
import re
import signal

import pytest
from bazels import INSTALL_BASES
from clients import SocketServer
from harness import PYTHON, children, ending, finish, need_programs, read_proc, until
from harness import SOURCE, with_own_network
from probes import failure_of


class Wrapper:
    def __init__(self, rf, program=None):
        self.rf, self.program = rf, program or rf.programs / "ringfence-linux-sandbox"

    def start(self, *words, **settings):
        return self.rf.spawn([self.program, *words], **settings)

    def __call__(self, *words, input=b"", **settings):
        return finish(self.start(*words, **settings), input)

    def sh(self, line, *options, **settings):
        return self(*options, "--", "sh", "-c", line, **settings)


@pytest.fixture(params=["alone", "served"])
def ours(request, anyone):
    if request.param == "served":
        SocketServer(anyone)
    return Wrapper(anyone)


@pytest.fixture
def served(rf):
    SocketServer(rf, "--results", rf.outside / "journal")
    return Wrapper(rf)


@pytest.fixture(params=INSTALL_BASES, ids=lambda base: base.parent.name)
def original(request):
    return need_programs(request.param / "linux-sandbox")[0]


def lay_out(rf):
    for name in ("a/file", "a/sub/file", "b/file", "b/sub/file", "c:d/file", "t/file"):
        rf.write(f"../outside/{name}", name + "\n")
    if not (rf.outside / "link").is_symlink():
        (rf.outside / "link").symlink_to("a")
    rf.write("arguments", f"-w\n{rf.outside}/a\n\n@more\n")
    rf.write("more", "-H\n")


def test_proc_self_means_the_wrapper(served):
    served.rf.write("a/file", "text")
    point = served.rf.mkdir("b")
    assert served("-M", "/proc/self/cwd/a", "-m", point, "cat", "b/file").stdout == "text"


def test_capital_n_has_a_loopback_whatever_the_servers_default(rf):
    SocketServer(rf, "--no-loopback")
    code = """import socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())"""
    assert Wrapper(rf)("-N", "--", PYTHON, "-c", code).returncode == 0


LOOK = """cd $O; for p in a a/sub b b/sub c:d t $W /tmp /dev/shm /var/tmp; do
  echo $p $(cat $p/file) $(f=$(mktemp $p/rf-XXXXXX) && rm $f && echo writable); done 2> /dev/null"""
# Each is options, and a line. O and W are a directory outside and the working one.
ALIKE = [
    ("", LOOK),
    ("-w O/a -w /tmp -w /dev/shm", LOOK),
    ("-W O/b -e O/t -e /dev/shm", LOOK + "; stat -f -c %T $O/t"),
    ("-M O/a -m O/b -M O/b/sub -m O/c:d", LOOK),
    ("-M O/link -m O/b -w O/b", LOOK),
    ("-w /tmp -M O/a -M O/b/file -m O/t/file", LOOK),
    ("-M O/a -m O/b/sub -M O/b -m O/t", "cat $O/t/file $O/b/sub/file"),
    ("-e /opt -M O/a -m /mnt", "ls /opt /mnt; ls /bin/sh"),
    ("@arguments", LOOK + "; hostname"),
    ("-N", "tail -n+3 /proc/net/dev | cut -d: -f1; ip -o -4 address | grep -c 127.0.0.1/"),
    ("", "readlink /proc/self/ns/net; hostname; id -u; umask; ls /proc/self/fd"),
    ("-R", "id -u; id -g; touch made; stat -c %u made; rm made"),
    ("-U -H", "id -un; id -g; hostname; getent hosts localhost > /dev/null"),
    ("", "env | grep -v ^RINGF | sort; pwd; cat; echo said >&2; exit 125"),
    ("", "kill -SEGV $$"),
    ("-T 1", "echo so far; sleep 1000"),
    ("-T1 -t 100", "sleep 1000"),
    ("-T 1 -t 100", "trap 'exit 7' TERM; sleep 1000 & wait"),
    ("-T 1 -t 1", "trap '' TERM; sleep 1000"),
    ("-l out -L err", "echo a; echo b >&2; cat out err >> both; mv both $W/seen"),
    ("-l -", "sleep 1000 & echo left"),
]


@pytest.mark.unsanitized
def test_it_does_as_the_original(ours, original):
    rf = ours.rf
    lay_out(rf)
    env = {"O": str(rf.outside), "W": str(rf.dir), "PWD": "/proc/self/cwd"}
    for options, line in ALIKE:
        if "-T" in options and rf.as_user:
            continue  # They take a second each, and the user makes no difference.
        words = options.replace("O/", f"{rf.outside}/").split()
        settings = {"env": env, "input": "typed\n", "umask": 0o077}
        both = [each.sh(line, *words, **settings) for each in (Wrapper(rf, original), ours)]
        theirs, mine = ((done.returncode, done.stdout, done.stderr) for done in both)
        assert mine == theirs and "linux-sandbox" not in theirs[2], (options, line)
    assert rf.read("seen") == "a\nb\n"


@pytest.mark.parametrize(
    "options, named",
    [
        ("-W relative", "-W"),
        ("-W /a -W /b", "twice"),
        ("-w /no/such", "-w"),
        ("-M /no/such", "-M"),
        ("-M /usr -m /no/such", "-m"),
        ("-M /usr -H -m /mnt", "-m"),
        ("-T -1", "-T"),
        ("-R -U", "-R and -U"),
        ("-n -N", "-n and -N"),
        ("-Z", "-Z"),
        ("--memory 1G", "RINGFENCE_OPTIONS"),
        ("@missing", "missing"),
        ("@loop", "back to itself"),
        ("-C /no/such", "-C"),
        ("-h /usr", "-W must lie"),
    ],
)
def test_what_cannot_be_honoured_is_named_and_exits_1(served, options, named):
    served.rf.write("loop", "@loop\n")
    done = served(*options.split(), "--", "touch", "ran")
    assert done.returncode == 1 and named in done.stderr and not (served.rf.dir / "ran").exists()


def test_a_missing_program_exits_1_and_no_variable_is_added(ours):
    assert ours("--", "no-such-program").returncode == 1
    for name in ("HOME", "TMPDIR", "PATH"):
        del ours.rf.env[name]
    said = ours("/usr/bin/env", env={"A": "b", "RINGFENCE_OPTIONS": "--no-aslr"}).stdout
    assert [line for line in said.split() if "SAN_OPTIONS" not in line] == ["A=b"]


@pytest.mark.parametrize(
    "options, signals, status",
    [
        ([], [signal.SIGTERM], 137),
        (["-t", "1000"], [signal.SIGTERM], 7),
        (["-t", "1000", "-i"], [signal.SIGINT], 7),
        (["-t", "1000"], [signal.SIGINT], -signal.SIGINT),
        (["-t", "1000"], [signal.SIGKILL], -signal.SIGKILL),
    ],
)
def test_signals(ours, sleeper, options, signals, status):
    line = f"trap 'echo polite; exit 7' TERM; {sleeper} & wait"
    process = ours.start(*options, "--", "sh", "-c", line)
    sleeper.await_count(1)
    process.send_signal(*signals)
    done = finish(process)
    assert (done.returncode, done.stdout) == (status, "polite\n" * (status == 7))
    sleeper.await_count(0)


def test_a_second_sigterm_kills(served):
    line = "trap 'echo polite' TERM; echo up; while :; do sleep 1000 & wait; done"
    process = served.start("-t", "1000", "--", "sh", "-c", line)
    for said in (b"up\n", b"polite\n"):
        assert process.stdout.readline() == said
        process.terminate()
    assert finish(process).returncode == 137


@pytest.mark.parametrize("persistent", [False, True])
def test_it_ends_with_its_parent_and_with_p_not_with_a_thread(served, sleeper, persistent):
    script = """import subprocess, sys, threading
def start():
    subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL); input()
thread = threading.Thread(target=start)
thread.start(); thread.join(); print(flush=True); input()"""
    argv = [PYTHON, "-c", script, served.program, *["-p"] * persistent, *sleeper.argv]
    parent = served.rf.spawn(argv)
    sleeper.await_count(1)
    os.write(parent.stdin.fileno(), b"\n")
    parent.stdout.readline()
    if persistent:
        (wrapper,) = until(lambda: children(parent.pid))
        assert served("true").returncode == 0 and read_proc(wrapper, "cmdline") and sleeper.alive()
        parent.kill()
    sleeper.await_count(0)


def read_message(data):
    """The fields of a protocol buffer whose values are all varints."""
    numbers, number, shift = [], 0, 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            numbers, number, shift = numbers + [number], 0, 0
    return {key >> 3: value for key, value in zip(numbers[::2], numbers[1::2])}


@pytest.mark.unsanitized
def test_statistics_are_near_the_originals(served, original):
    work = "import time; x = b'x' * (99 << 20)\nwhile time.process_time() < 0.3: time.sleep(0)"
    both = []
    for wrapper in (Wrapper(served.rf, original), served):
        assert wrapper("-S", "stats", "--", PYTHON, "-c", work).returncode == 0
        data = (served.rf.dir / "stats").read_bytes()
        assert data[:2] == bytes([10, len(data) - 2])
        both.append(read_message(data[2:]))
    theirs, mine = both
    assert set(theirs) <= set(mine) and mine[5] == pytest.approx(theirs[5], rel=0.1)
    assert mine[9] > 100 and mine[1] + mine[3] + (mine[2] + mine[4]) / 1e6 >= 0.29


def test_the_options_of_bazel_5_to_7(ours):
    rf = ours.rf
    assert ours.sh("ip -o address | wc -l", "-n").stdout == "0\n"
    line = f"id -gn; {PYTHON} -c 'import os; os.openpty()'"
    assert (done := ours.sh(line, "-P")).stdout == "tty\n" and done.returncode == 0
    assert ours("-D", rf.dir / "debug", "--", "echo", "a").stderr == ""
    assert "echo a" in rf.read("debug") and "echo a" in ours("-D", "--", "echo", "a").stderr


def test_bazel_7s_own_tmp_holds_what_was_mounted_in_it_before(ours):
    rf = ours.rf
    own, source, start = rf.mkdir("own"), rf.mkdir("../outside/source"), rf.mkdir("execroot/ws")
    rf.write(source / "input", "read\n"), rf.mkdir("own/source"), rf.mkdir("own/working")
    (start / "input").symlink_to("/tmp/source/input")
    options = ["-W", "/tmp/working/ws", "-w", "/tmp/working/ws", "-w", "/tmp"]
    options += ["-M", source, "-m", own / "source", "-M", start.parent, "-m", own / "working"]
    line = "pwd; cp input output; touch /tmp/left; ls /tmp; touch /tmp/source/x 2> /dev/null"
    done = ours.sh(line, *options, "-M", own, "-m", "/tmp")
    assert (done.stdout, done.stderr) == ("/tmp/working/ws\nleft\nsource\nworking\n", "")
    assert (rf.read(start / "output"), rf.read("own/left"), done.returncode) == ("read\n", "", 1)


def test_a_hermetic_root_has_only_what_is_mounted(ours):
    rf = ours.rf
    root, secret = rf.mkdir("root"), rf.write("../outside/secret")
    start = rf.mkdir("root/execroot/ws")
    system = ["-M" + path for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)]
    line = f"pwd; touch made /tmp/t; ls /etc/passwd {secret} 2> /dev/null; rm made; touch kept"
    done = ours.sh(line, "-h", f"{root}/", "-W", start, "-w", "/dev/shm", "-N", *system)
    assert (done.returncode, done.stdout, done.stderr) == (0, "/execroot/ws\n", "")
    assert os.listdir(start) == ["kept"]


def in_cgroup(group):
    return ["sh", "-c", f'echo 0 > {group}/cgroup.procs && exec "$@"', "-"]


@pytest.mark.kernel
def test_c_puts_the_action_in_a_cgroup_of_each_hierarchy(served, new_cgroup):
    memory, pids = new_cgroup("memory"), new_cgroup("pids")
    said = served("-C", memory, "-C", pids, "cat", "/proc/self/cgroup").stdout
    assert pids.name in said and (memory.name in said or memory.parent == pids.parent)


@pytest.mark.kernel
def test_through_a_server_an_action_is_in_its_wrappers_cgroup(served, new_cgroup):
    rf, group = served.rf, new_cgroup("pids")
    argv = [*in_cgroup(group), served.program, "cat", "/proc/self/cgroup"]
    with_limit = {"RINGFENCE_OPTIONS": "--pids 99"}
    assert group.name in finish(rf.spawn(argv)).stdout
    # The action's own cgroup is exact, and so is preferred while the wrapper's sets no limit.
    assert group.name not in finish(rf.spawn(argv, env=with_limit)).stdout
    (group / "pids.max").write_text("50")
    assert group.name in finish(rf.spawn(argv, env=with_limit)).stdout


def test_a_server_that_may_not_join_the_wrappers_limited_cgroup_refuses(make_ringfence, new_cgroup):
    rf, group = make_ringfence(as_nobody=True), new_cgroup("pids")
    SocketServer(rf)
    rf.as_user = in_cgroup(group) + rf.as_user
    assert Wrapper(rf)("true").returncode == 0
    (group / "pids.max").write_text("50")
    done = Wrapper(rf)("true")
    assert done.returncode == 1 and "escape the limits" in done.stderr


def test_an_action_does_not_leave_its_servers_limited_cgroup(rf, new_cgroup):
    servers, wrappers = new_cgroup("pids"), new_cgroup("pids")
    (servers / "pids.max").write_text("50")
    server = SocketServer(rf, under=in_cgroup(servers))
    try:
        rf.as_user = in_cgroup(wrappers)
        assert servers.name in Wrapper(rf)("cat", "/proc/self/cgroup").stdout
        (wrappers / "pids.max").write_text("50")
        assert "escape the limits" in Wrapper(rf)("true").stderr
    finally:
        server.process.terminate()


def test_e_is_mounted_after_the_mounts_as_from_bazel_7(ours):
    rf = ours.rf
    lay_out(rf)
    mount = ["-M", rf.outside / "a", "-m", rf.outside / "b"]
    for empty, left in ("a", "b"), ("b", "a"):
        done = ours.sh(f"cd {rf.outside}; ls [ab]/sub/*", *mount, "-e", rf.outside / empty / "sub")
        assert (done.stdout, done.stderr) == (f"{left}/sub/file\n", "")


def test_under_capital_n_only_the_loopback_shows_and_it_has_ipv6(ours):
    assert ours.sh("ls /sys/class/net; cat /sys/class/net/lo/type", "-N").stdout == "lo\n772\n"
    assert set(ours.sh("ls /sys/class/net").stdout.split()) == set(os.listdir("/sys/class/net"))
    if not read_proc("self", "net/if_inet6"):
        pytest.skip("this host has no IPv6")
    code = """from socket import *
server = create_server(("::1", 0), family=AF_INET6)
for host in "::1", "127.0.0.1": getaddrinfo(host, 1, flags=AI_ADDRCONFIG)
create_connection(server.getsockname()[:2])"""
    assert ours("-N", "--", PYTHON, "-c", code).stderr == ""


def test_a_wrapper_in_another_network_does_not_get_the_servers(served):
    with_own_network(served.rf)
    done = served("true")
    assert done.returncode == 1 and "another network namespace" in done.stderr
    assert served("-N", "true", env={"RINGFENCE_OPTIONS": "--allow a.test"}).returncode == 1
    assert served("-N", "true").returncode == 0


def test_ringfence_options_add_to_it(ours):
    rf = ours.rf
    secret = rf.write("../outside/a secret", "secret")
    options = f"--hide '{secret}'\n--timeout=200ms --result {rf.outside}/record --backend auto"
    done = ours.sh(f"cat '{secret}'; sleep 1000", "-T", "1000", env={"RINGFENCE_OPTIONS": options})
    assert (done.returncode, done.stdout) == (137, "") and "timed out" in done.stderr
    assert ending(rf.records("../outside/record")[0]) == ("timed_out", 9)
    for bad in ("stray", "--label", "--label 'a=b --pids 1", "--label a=b; --pids 1", "--pdis 1"):
        done = ours("touch", "ran", env={"RINGFENCE_OPTIONS": bad})
        assert done.returncode == 1 and done.stderr and not (rf.dir / "ran").exists(), bad


@pytest.mark.unsanitized
def test_a_limit_that_a_child_passed_is_no_success(served):
    served.rf.need("memory")
    line = f"{served.rf.probe} touch 200; true"
    done = served.sh(line, env={"RINGFENCE_OPTIONS": "--memory 32M"})
    assert done.returncode == 137 and "memory" in done.stderr


@pytest.mark.parametrize("blocks", [[], ["-N"], ["-n"]])
def test_allow_takes_the_place_of_the_network(net, blocks):
    net.web()
    wrapper = Wrapper(net.rf)
    env = {"RINGFENCE_OPTIONS": f"--allow a.test --audit {net.audit_path}"}
    assert wrapper.sh("curl -s a.test/a b.test/b", *blocks, env=env).stdout == "GET /a\n"
    assert net.audit("allowed")[-1] == (False,)


def test_a_server_keeps_one_journal_that_no_action_reaches(served):
    rf = served.rf
    reach = f"import socket; socket.socket(socket.AF_UNIX).connect('{rf.outside}/socket')"
    assert served("-w", "/tmp", PYTHON, "-c", reach, env={"TEST_TARGET": "//a:b"}).returncode == 1
    assert served("-w", "/tmp", "truncate", "-s0", rf.outside / "journal").returncode == 1
    until(lambda: rf.read("../outside/journal").count("\n") == 2)
    assert "//a:b" in rf("report", rf.outside / "journal").stdout


def test_an_action_is_named_after_its_output(served):
    rf = served.rf
    for name in ("input", "gen.sh"):
        rf.write(f"bazel-out/bin/{name}")
    lines = [": bazel-out/bin/input >'bazel-out/bin/made';", ". bazel-out/bin/gen.sh", ":"]
    for count, line in enumerate(lines, 1):
        assert served.sh(line).returncode == 0
        until(lambda: rf.read("../outside/journal").count("\n") == count)
    ids = [record["id"] for record in rf.records("../outside/journal")]
    assert ids == ["bazel-out/bin/made", "bazel-out/bin/gen.sh", "sh"]


def test_it_has_no_capability_and_has_a_filter(ours):
    said = ours.sh("grep -E '^(CapEff|Seccomp):' /proc/self/status", "-R").stdout
    assert said.split() == ["CapEff:", "0" * 16, "Seccomp:", "2"]


OBLIGING = "trap 'exit 0' TERM; sleep 1000 & echo; wait"


@pytest.mark.parametrize("by", ["options", "server", "shutdown"])
def test_a_stop_that_bazel_does_not_know_of_is_never_a_success(rf, by):
    server = SocketServer(rf, *["--timeout", "300ms"] * (by == "server"))
    env = {"RINGFENCE_OPTIONS": "--timeout 300ms" * (by == "options")}
    action = Wrapper(rf).start("-T1000", "-t1000", "sh", "-c", OBLIGING, env=env)
    if by == "shutdown":
        action.stdout.readline()
        server.process.terminate()
        until(lambda: not server.path.exists())
        until(lambda: server.process.terminate() or action.poll() is not None)
    assert finish(action).returncode == (1 if by == "shutdown" else 137)


@pytest.mark.parametrize(
    "options, named",
    [
        ("--hide ~/secret", "~/secret"),
        ("--hide=$HOME/secret", "$HOME"),
        ("--cwd /", "--cwd"),
        ("--jail=landlock", "--jail"),
        ("--memroy 1G", "--memory"),
    ],
)
def test_own_options_that_would_not_do_as_they_say_are_refused(ours, options, named):
    done = ours("true", env={"RINGFENCE_OPTIONS": options})
    assert done.returncode == 1 and "RINGFENCE_OPTIONS" in done.stderr and named in done.stderr


def test_a_directory_in_memory_is_named_as_the_cause(served):
    rf = served.rf
    done = served("-e", rf.dir.parent, "true")
    assert done.returncode == 1 and "of -e" in done.stderr


def test_w_reaches_into_a_hermetic_roots_mounts(served):
    rf = served.rf
    root, start, sub = rf.mkdir("root"), rf.mkdir("root/ws"), rf.mkdir("../outside/a/sub").resolve()
    system = ["-M" + path for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)]
    mounts = ["-M", sub.parent, "-w", sub, "-M", sub, "-m", "/in", "-w", "/in"]
    done = served.sh(f"touch {sub}/x /in/y", "-h", root, "-W", start, *system, *mounts)
    assert (done.stderr, sorted(os.listdir(sub))) == ("", ["x", "y"])


def test_a_writable_root_adds_nothing_to_stderr_and_an_action_is_named_by_its_program(served):
    assert served("-w", "/", "/usr/bin/true").stderr == ""
    journal = served.rf.outside / "journal"
    assert until(lambda: served.rf.records(journal))[0]["id"] == "true"


@pytest.mark.parametrize("has_server", [False, True])
def test_nativelinks_entrypoint_keeps_an_action_from_the_store(host, has_server):
    """Its workers give each action a PID namespace, with the worker's /proc."""
    store = host.write("../outside/store/blob", "stored")
    if has_server:
        if failure_of(host.probe, "peer-pidfd"):
            pytest.skip("a server in another PID namespace can be checked only from Linux 6.5")
        SocketServer(host)
    manual = (SOURCE / "docs/bazel.md").read_text()
    (line,) = re.findall(r"exec /usr/bin/(ringfence-client .*)", manual)
    action = f"echo $A > /tmp/own && cp /tmp/own made && ! echo spoilt > {store}"
    argv = ["unshare", "-cUpiuf", "sh", "-c", f"{host.programs}/{line}", "-", "sh", "-c", action]
    done = finish(host.spawn(argv, env={"A": "set"}))
    assert (done.returncode, store.read_text()) == (0, "stored"), done.stderr
    assert host.read("made") == "set\n"
