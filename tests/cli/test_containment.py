"""Each promise of the sandbox, with a control: the same probe must succeed with no jail."""

import os
import shutil
import socket
import struct
import subprocess

import pytest
from harness import WAIT_LIMIT, PYTHON, Server, children, ending, in_own_mounts, until

pytestmark = pytest.mark.quick


def assert_contained(rf, line, *options):
    job = {"shell": line, "read": [rf.probe]}
    inside = rf.job(*options, **job)
    # 126 and 127 would mean that the shell never got to try.
    assert inside["outcome"] == "exited" and inside["exit_code"] not in (0, 126, 127), inside
    control = rf.job("--jail", "none", **job)
    if control["exit_code"] != 0 and "Operation not permitted" in control["stderr"]:
        pytest.skip(f"this host denies it with no jail too: {control['stderr']}")
    assert ending(control) == ("exited", 0), control


@pytest.mark.parametrize(
    "line",
    [
        "cat ../outside/secret",
        "ls ../outside",
        "echo x > ../outside/new",
        "echo x > new",
        "echo x >> own",
        "rm own",
        "cat link",
        "cat /proc/$PPID/root$PWD/../outside/secret",
    ],
)
def test_files(jailed, line):
    jailed.write("own", "mine")
    (jailed.dir / "link").symlink_to(jailed.write("../outside/secret", "s"))
    assert_contained(jailed, line)


@pytest.mark.parametrize(
    "act", ["user-namespace", "clone3", "io_uring", "bpf", "keyring", "inject"]
)
def test_system_calls(jailed, act):
    assert_contained(jailed, f"{jailed.probe} {act}")


def program_of_32_bits(call, argument):
    """An ELF file that makes one system call, and exits 1 if that gives EPERM."""
    if os.uname().machine == "x86_64":
        machine, flags, number = 3, 0, {"unshare": 310, "keyctl": 288}[call]
        # eax = number; ebx = argument; int 0x80; ebx = (eax == -1); eax = exit; int 0x80
        code = struct.pack("<BIBI", 0xB8, number, 0xBB, argument)
        code += bytes.fromhex("cd80 31db 40 0f94c3 b801000000 cd80")
    elif os.uname().machine == "aarch64":
        machine, flags, number = 40, 0x5000000, {"unshare": 337, "keyctl": 311}[call]
        # r7 = number; r0 = argument; svc; r0 = (r0 == -1); r7 = exit; svc
        words = [0xE3007000 | number, 0xE59F0014, 0xEF000000, 0xE3700001, 0x03A00001, 0x13A00000]
        code = struct.pack("<9I", *words, 0xE3A07001, 0xEF000000, argument)
    else:
        pytest.skip("it knows the instructions only of x86-64 and arm64")
    base, start = 0x10000, 52 + 32
    head = b"\x7fELF\1\1\1".ljust(16, b"\0")
    head += struct.pack("<HH5I6H", 2, machine, 1, base + start, 52, 0, flags, 52, 32, 1, 0, 0, 0)
    return head + struct.pack("<8I", 1, 0, base, base, *[start + len(code)] * 2, 5, 4096) + code


@pytest.mark.parametrize("call, argument", [("unshare", 0x10000000), ("keyctl", 9999)])
def test_system_calls_of_a_32_bit_program(jailed, call, argument):
    program = jailed.write("program", program_of_32_bits(call, argument), 0o755)
    try:
        subprocess.run([program], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"it does not work outside either: {error}")
    assert ending(jailed.job(argv=[str(program)])) == ("exited", 1)


@pytest.mark.kernel
def test_root_keeps_none_of_its_powers(jailed):
    if jailed.uid != 0:
        pytest.skip("the caller is not root")
    assert_contained(jailed, "cat /etc/shadow > /dev/null")
    assert_contained(jailed, "grep -q 'CapEff:.*[1-9a-f]' /proc/self/status")
    # Opened for writing, and left as it is.
    assert_contained(jailed, "true >> /proc/sys/kernel/printk")


def test_processes(jailed):
    outsider = jailed.spawn(["sh", "-c", "echo; read x"])
    outsider.stdout.readline()
    assert_contained(jailed, f"cat /proc/{outsider.pid}/environ")
    if jailed.jail == "namespace":
        assert_contained(jailed, f"cat /proc/{outsider.pid}/cmdline")
    if jailed.jail == "namespace" or not jailed.lack_of("landlock_scopes"):
        assert_contained(jailed, f"{jailed.probe} signal {outsider.pid}")
    assert_contained(jailed, f"exec {jailed.probe} limit-parent")


@pytest.mark.kernel
def test_the_network(jailed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = f"{jailed.probe} tcp {server.getsockname()[1]}"
        assert_contained(jailed, line)
        assert jailed.job(shell=line, net="host", read=[jailed.probe])["exit_code"] == 0
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        argv = [jailed.probe, "udp", str(server.getsockname()[1])]
        assert ending(jailed.job(argv=argv)) in (("exited", 0), ("exited", 1))
        with pytest.raises(BlockingIOError):
            server.recv(1, socket.MSG_DONTWAIT)
        jailed.job("--jail", "none", argv=argv)
        assert server.recv(1) == b"x"


@pytest.mark.parametrize("options", [[], ["--read", "/"], ["--net", "host"]])
def test_unix_sockets(jailed, options):
    path = str(jailed.outside / "s")
    if options == ["--read", "/"] and not path.startswith("/tmp/"):
        pytest.skip("the test's directory is not in /tmp")
    for name in (path, "\0" + path):
        shares_network = jailed.jail == "namespace" and "host" in options
        if name[0] == "\0" and shares_network and jailed.lack_of("landlock_scopes"):
            assert "abstract_sockets" in jailed.job(*options, shell=":")["unenforced"]
            continue
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(name)
            jailed.own(path)
            server.listen()
            assert_contained(jailed, f"{jailed.probe} unix {name.replace(chr(0), '@')}", *options)


def test_a_stream_file_cannot_be_turned_around(jailed):
    source = jailed.write("../outside/in", "kept")
    record = jailed.job(shell="cat; echo x >> /proc/self/fd/0", stdin_file=str(source))
    assert record["stdout"] == "kept" and ending(record) == ("exited", 2)
    assert source.read_text() == "kept"


@pytest.mark.kernel
def test_grants_keep_their_names_and_their_files_are_the_callers(jailed):
    data = jailed.write("../outside/data/file", "d")
    (jailed.outside / "alias").symlink_to("data")
    line = f"cat {jailed.outside}/alias/file > out/new/copy && ! touch {data}.2"
    record = jailed.job(shell=line, read=["../outside/alias", "absent"], mkdir=["out/new"])
    assert ending(record) == ("exited", 0)
    assert (jailed.dir / "out/new/copy").stat().st_uid == jailed.uid
    assert record["refusals"] == [f"ExecuteAndRead({jailed.dir}/absent): No such file or directory"]
    assert "absent" in jailed.run("--read", "absent", "true").stderr
    assert jailed.job("--strict", shell=":", read=["absent"])["outcome"] == "start_failed"
    assert "mkdir" in jailed.job(shell=":", write=["absent"])["error"]["message"]


@pytest.mark.kernel
def test_the_whole_host_can_be_read_and_not_written(jailed):
    assert jailed.sh("ls /var && ! touch /var/tmp/ringfence-probe", "--read", "/").returncode == 0


@pytest.mark.kernel
def test_hidden_paths_and_the_results_are_withheld(jailed):
    for name in ("open", "secret", "vault/inner"):
        jailed.write(name, name)
    line = "cat open secret vault/inner; ls vault; cat results"
    options = ["--hide", "secret", "--hide", "vault", "--read", "vault/inner", "-j1"]
    records = jailed.batch([line] * 3, *options, "--results", "results")
    assert [r["stdout"] for r in records] == ["open"] * 3


def test_without_read_cwd_a_job_starts_in_its_private_home(jailed):
    record = jailed.job(shell='[ "$PWD" = "$HOME" ] && touch here', read_cwd=False)
    assert ending(record) == ("exited", 0)


@pytest.mark.kernel
def test_no_symlink_that_a_job_planted_is_followed(anywhere):
    secret = anywhere.write("../outside/secret", "s")
    plant = f"ln -s {secret} out/file; ln -s {anywhere.outside} out/dir"
    uses = [{"stdout_file": "out/file"}, {"stdin_file": "out/file"}, {"stdout_file": "out/dir/new"}]
    uses += [{"write": ["out/dir"]}, {"mkdir": ["out/dir/new"]}, {"cwd": "out/dir"}]
    jobs = [{"shell": plant, "mkdir": ["out"]}] + [{"shell": "echo x", **use} for use in uses]
    planter, *later, reader = anywhere.batch(jobs + [{"shell": ":", "read": ["out/dir"]}], "-j1")
    assert ending(planter) == ("exited", 0) and len(later) == len(uses)
    assert all("symlink beneath" in r["error"]["message"] for r in later)
    assert "symlink beneath" in reader["error"]["message"]
    assert secret.read_text() == "s" and os.listdir(anywhere.outside) == ["secret"]


def test_a_mount_inside_a_read_grant_is_read_only_too(jailed):
    jailed.mkdir("../outside/a b/c d")
    in_own_mounts(jailed, "mount -t tmpfs none '../outside/a b/c d'")
    for directory in ("a b", "a b/c d"):
        assert_contained(jailed, f"touch '../outside/{directory}/x'", "--read", "../outside/a b")


def copy_of_etc(rf):
    etc = rf.outside / "etc"
    etc.mkdir()
    for name in ("passwd", "group", "ld.so.cache"):
        shutil.copy(f"/etc/{name}", etc)
    return etc


def test_a_resolver_that_links_into_run_is_readable(jailed):
    etc = copy_of_etc(jailed)
    (etc / "resolv.conf").symlink_to("../run/dns/conf")
    in_own_mounts(
        jailed,
        f"mount --bind {etc} /etc; mount -t tmpfs none /run;"
        " mkdir /run/dns; echo ns > /run/dns/conf",
    )
    assert jailed.run("--net", "host", "cat", "/etc/resolv.conf").stdout == "ns\n"


def test_a_private_file_replaced_between_jobs_stays_hidden(jailed):
    etc = copy_of_etc(jailed)
    secret = jailed.write(etc / "secret", "s", 0o600)
    in_own_mounts(jailed, f"mount --bind {etc} /etc")
    batch = jailed.start("batch", "-j1")
    for _ in range(3):
        batch.stdin.write(b"cat /etc/secret; head -c4 /etc/passwd; echo\n")
        batch.stdin.flush()
        assert batch.stdout.readline() == b"root\n"
        jailed.write(etc / "next", "s", 0o600).rename(secret)


def test_etc_is_read_only_and_shows_what_anyone_can_read(jailed):
    assert jailed.sh("cat /etc/passwd && ! cat /etc/shadow && ! touch /etc/probe").returncode == 0


def test_what_a_jail_cannot_enforce_is_refused(rf):
    rf.need("landlock")
    rf.write("out/secret")
    for jail, *options in [
        ("none", "--net", "none"),
        ("none", "--hide", "out"),
        ("none", "--strict"),
        ("landlock", "--strict"),
        ("landlock", "--tmp-size", "1M"),
        ("landlock", "--write", "out", "--hide", "out/secret"),
    ]:
        record = rf.job("--jail", jail, *options, shell=":")
        assert (record["outcome"], record["error"]["errno"]) == ("start_failed", "EOPNOTSUPP")
    assert rf.job("--strict", "--no-read-cwd", shell=":")["exit_code"] == 0
    exposed = rf.job("--jail", "landlock", "--write", ".", "--results", "r", shell=":")
    assert "results_file" in exposed["unenforced"]


PROGRAMS = {
    "awk": "echo 2 | awk '{ print $1 * 21 }'",
    "cc": "echo 'int main() { return 42; }' | cc -x c -o $TMPDIR/a - && $TMPDIR/a || echo $?",
    "git": "cd && git init -q && git -c user.name=42 -c user.email=e commit -q --allow-empty -m m"
    " && git log --format=%an",
    "java": "cd && echo 'class A { public static void main(String[] a) {"
    " System.out.println(42); } }' > A.java && java A.java",
    "node": "node -e \"console.log(+require('child_process').execSync('echo 42'))\"",
    "python3": "python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-42])[0])'",
    "script": "script -qec 'test -t 0 && printf 42' /dev/null; echo",
    "bash": "bash -c 'cat <(echo 42) > /dev/stdout'",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs_behave_as_outside(jailed, program):
    found = shutil.which(program, path=jailed.env["PATH"])
    if not found or not os.path.realpath(found).startswith(("/usr/", "/bin/")):
        pytest.skip(f"{program} is not installed in /usr")
    if jailed.jail == "landlock" and program in ("python3", "script"):
        pytest.skip("the landlock jail has no /dev/shm and no terminals")
    record = jailed.job(shell=PROGRAMS[program])
    assert record["stdout"] == "42\n", record["stderr"]


def test_an_idle_sandbox_lets_go_of_its_grants(rf):
    batch = rf.start("batch")
    batch.stdin.write(b"echo\n")
    batch.stdin.flush()
    assert batch.stdout.readline() == b"\n"
    until(lambda: not children(children(batch.pid)[0]))
    assert batch.communicate(b"echo again\n")[0] == b"again\n"


@pytest.mark.parametrize(
    "keys, connects",
    [({}, False), ({"read": "s"}, True), ({"write": "."}, True), ({"net": "host"}, False)],
)
def test_a_socket_can_be_used_only_by_name_or_in_a_write_grant(host, keys, connects):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(host.dir / "s"))
        host.own(host.dir / "s")
        server.listen()
        line = "import socket; socket.socket(socket.AF_UNIX).connect('s')"
        record = host.job(argv=[PYTHON, "-c", line], **keys)
    assert (record["exit_code"] == 0) == connects


@pytest.mark.parametrize("blocks", [0, 1])
def test_a_planted_link_is_not_followed_under_a_tiny_limit_on_files(rf, blocks):
    secret = rf.write("../outside/secret", "secret")
    jobs = [{"shell": f"ln -s {secret} data", "write": "."}, {"shell": "cat data", "read": "data"}]
    rf.need("landlock")  # The other jail cannot even write its /etc under such a limit.
    records = rf.use_jail("landlock").batch(
        jobs, "-j1", under=["prlimit", f"--fsize={512 * blocks}"]
    )
    assert records[1]["stdout"] == "" and records[blocks]["outcome"] == "start_failed"


@pytest.mark.kernel
@pytest.mark.parametrize("keys", [{}, {"write": "."}, {"mount": "/s:scratch"}])
@pytest.mark.parametrize("edit", ["sed -i s/old/new/ .env", "mv .env kept; echo new > .env"])
def test_a_hidden_file_that_the_host_replaces_is_covered_again(host, keys, edit):
    host.write(".env", "old")
    server = Server(host, "-j1")
    line = "echo; read _; while test -s .env; do :; done; test -e .env && ! cat .env"
    job = {"shell": line, "hide": ".env", "interactive": True, "timeout": WAIT_LIMIT, **keys}
    server.send({"op": "submit", "job": job, "stream": True})
    server.event("output")
    subprocess.run(edit, shell=True, cwd=host.dir, check=True)
    server.send({"op": "input", "id": "1", "data": "\n"})
    assert ending(server.record()) == ("exited", 0)
    assert "new" in server.run("cat .env")["stdout"]


@pytest.mark.kernel
@pytest.mark.parametrize(
    "keys",
    [{}, {"overlay": "../outside"}, {"mount": [".:/s/d", "/s:scratch"], "cwd": "/s/d"}]
    + [{"read_cwd": False, "read": "a/b", "produce": "a/out", "cwd": "."}],
)
def test_a_named_pipe_in_a_read_grant_cannot_be_written(rf, keys):
    rf.mkdir("a/b")
    line = "read x < a/b/p; echo $x; echo leak > a/b/p; : 2> /dev/null > a/out"
    server = Server(rf, "-j1")
    for _ in range(2):
        with open(os.open(rf.fifo("a/b/p"), os.O_RDWR | os.O_NONBLOCK), "r+b", 0) as pipe:
            pipe.write(b"given\n")
            record = server.run(line, **keys)
            assert record["stdout"] == "given\n" and pipe.read() is None, record
        (rf.dir / "a/b/p").unlink()
    assert "named_pipes" not in record["unenforced"]


def test_a_search_for_pipes_that_stops_early_says_so(rf):
    for number in range(200):
        rf.mkdir(f"d/{number}")
    keys = {"shell": ":", "mount": "d:/tmp/d", "read_cwd": False}
    assert "named_pipes" in rf.job(**keys)["unenforced"]
    assert "named_pipes" not in str(rf.job("--strict", **keys))


def test_a_pipe_beside_outputs_that_can_have_no_overlay_is_refused(rf):
    rf.mkdir("m")
    rf.fifo("p")
    in_own_mounts(rf, f"mount -t tmpfs none {rf.dir}/m")
    record = rf.job(shell="echo leak 1<> p; echo > out", produce="out")
    assert record["outcome"] == "start_failed" and "named pipe" in record["error"]["message"]
