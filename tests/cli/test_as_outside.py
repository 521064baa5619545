"""What programs take for granted holds in a job too."""

import fcntl
import os
import signal
import stat
import struct
import termios

import pytest
from clients import Terminal
from harness import PYTHON, Server, finish, in_own_mounts, need_programs, until
from probes import own_cgroup

GARBAGE = """public class G {
  public static void main(String[] none) {
    byte[][] live = new byte[64][];
    for (int i = 0; i < 3000; i++) live[i % 64] = new byte[1 << 20];
    System.out.println(Runtime.getRuntime().maxMemory() >> 20);
  }
}"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("jail", ["namespace", "landlock"])
def test_java_sizes_its_heap_by_the_memory_limit(rf, jail):
    (java,) = need_programs("java")
    rf.need("memory", jail)
    rf.write("G.java", GARBAGE)
    done = rf.use_jail(jail).run("--memory", "768M", "--", java, "G.java")
    assert done.returncode == 0 and int(done.stdout) <= 768 // 4, done.stderr


def test_a_job_sees_its_own_limit_and_no_other_job(rf):
    rf.need("memory")
    line = """cat $(find /sys/fs/cgroup -name memory.max -o -name memory.limit_in_bytes) | sort -n |
        head -n1; find /sys/fs/cgroup -type f -writable"""
    jobs = [{"shell": line, "memory": size} for size in ("64M", "32M", "64M")]
    records = rf.batch(jobs, "-j1")
    assert [each["stdout"] for each in records] == [f"{n << 20}\n" for n in (64, 32, 64)]
    assert str(64 << 20) not in rf.batch([jobs[0], {"shell": line}], "-j1")[1]["stdout"]


def test_the_default_concurrency_heeds_a_cpu_quota(rf):
    parent, is_v2 = own_cgroup("cpu")
    if is_v2 or not os.access(parent, os.W_OK) or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two CPUs and a v1 cpu cgroup to make one beneath")
    group = parent / rf.dir.parent.name
    group.mkdir()
    try:
        (group / "cpu.cfs_quota_us").write_text((group / "cpu.cfs_period_us").read_text())
        enter = ["sh", "-c", f'echo 0 > {group}/cgroup.procs; exec "$@"', "-"]
        done = rf("batch", "--", "echo", "{%}", ":::", *"abcdef", under=enter)
        seen = rf.sh("cat $(find /sys/fs/cgroup -name cpu.cfs_quota_us)", under=enter)
    finally:
        until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
    assert {line.split()[0] for line in done.stdout.splitlines()} == {"1"}
    assert "100000" in seen.stdout.split()


def test_a_user_that_only_a_directory_service_knows(make_ringfence):
    if not os.path.isdir("/var/lib/extrausers"):
        pytest.skip("this host has no libnss-extrausers")
    rf = make_ringfence(as_nobody=True, uid=4321)
    rf.write("users/passwd", "far:x:4321:4321::/nowhere:/bin/sh\n")
    rf.write("users/group", "away:x:4321:\n")
    rf.write("nsswitch", "passwd: files extrausers\ngroup: files extrausers\n")
    mounts = "mount --bind users /var/lib/extrausers; mount --bind nsswitch /etc/nsswitch.conf"
    in_own_mounts(rf, mounts)
    assert rf.sh("whoami; id -gn").stdout == "far\naway\n"


def test_the_home_in_passwd_is_one_that_the_job_can_write(anyone):
    code = "import os, pwd; print(os.access(pwd.getpwuid(os.getuid()).pw_dir, os.W_OK))"
    assert anyone.run("--user", "77", PYTHON, "-c", code).stdout == "True\n"
    if finish(anyone.spawn(["whoami"])).returncode == 0:
        assert anyone.run(PYTHON, "-c", code).stdout == "True\n"


def test_a_change_to_passwd_reaches_the_next_job(rf):
    passwd = rf.write("passwd", f"first:x:{rf.uid}:0::/h:/bin/sh\n")
    in_own_mounts(rf, "mount --bind passwd /etc/passwd")
    server = Server(rf, "-j1")
    assert server.run("whoami")["stdout"] == "first\n"
    passwd.write_text(f"second:x:{rf.uid}:0::/h:/bin/sh\n")
    assert server.run("whoami")["stdout"] == "second\n"


def test_ssh_reads_what_its_config_includes(anyone):
    rf = anyone
    (ssh,) = need_programs("ssh")
    conf = rf.write("conf/a.conf", "Host *\n  Port 2345\n")
    in_own_mounts(rf, "mount --bind conf /etc/ssh/ssh_config.d")
    os.chown(conf, 0, 0)
    if finish(rf.spawn(["whoami"])).returncode != 0:
        pytest.skip("ssh needs a user with a name")
    done = rf.run(ssh, "-G", "localhost")
    assert "\nport 2345\n" in done.stdout, done.stderr


def test_the_loopback_and_the_host_name_resolve(anyone):
    assert anyone.run("getent", "ahostsv4", "localhost").stdout.startswith("127.0.0.1 ")
    assert anyone.run("--hostname", "own", "getent", "ahostsv4", "own").returncode == 0


@pytest.mark.parametrize(
    "command", ["run -- cat <(echo hi)", "run -- sh -c 'cat /dev/fd/7' 7<<<hi",
                "batch -- cat ::: <(echo hi)"],
)
def test_a_descriptor_that_the_command_names(anyone_anywhere, command):
    rf = anyone_anywhere
    name, rest = command.split(" ", 1)
    done = finish(rf.spawn(["bash", "-c", f"{rf.line(name)} {rest}"]))
    assert done.stdout == "hi\n", done.stderr


def test_no_other_descriptor_is_passed_and_no_directory(jailed):
    run = jailed.line("run")
    unnamed = finish(jailed.spawn(["bash", "-c", f"{run} -- sh -c 'cat <&7' 7<<<hi"]))
    directory = finish(jailed.spawn(["bash", "-c", f"{run} -- ls /dev/fd/7/ 7</"]))
    assert (unnamed.stdout, directory.returncode) == ("", 125)
    assert "is a directory" in directory.stderr


def test_a_descriptor_that_only_names_a_file_gives_no_access(jailed):
    fd = os.open(jailed.write(jailed.outside / "secret", "secret"), os.O_PATH)
    done = finish(jailed.spawn(jailed.argv("run", "cat", f"/dev/fd/{fd}"), pass_fds=[fd]))
    os.close(fd)
    assert (done.stdout, done.returncode) == ("", 125) and "O_PATH" in done.stderr


def test_the_other_name_of_the_directory(anyone_jailed):
    rf = anyone_jailed
    rf.write("f", "text")
    link = rf.outside / "link"
    link.symlink_to(rf.dir)
    assert rf.run("cat", link / "f", env={"PWD": str(link)}).stdout == "text"


USUAL = """set -e; mktemp -p /var/tmp > /dev/null; echo 900 > /proc/self/oom_score_adj
printf other > /proc/$$/task/$$/comm; cat /proc/$$/comm /proc/$$/oom_score_adj"""


def test_the_usual_places(anyone):
    assert anyone.sh(USUAL).stdout == "other\n900\n"


def test_nothing_in_proc_but_the_job_s_own_is_writable(anyone):
    line = "find /proc/ -path '/proc/[0-9]*' -prune -o -type f -writable -print 2> /dev/null"
    outside = set(finish(anyone.spawn(["sh", "-c", line.replace("-writable", "-perm -o+w")]))
                  .stdout.split())
    for net in ("none", "host"):
        assert set(anyone.sh(line, "--net", net).stdout.split()) <= outside


def test_var_tmp_is_private(anyone):
    first, second = anyone.batch(["echo a > /var/tmp/rf-left", "cat /var/tmp/rf-left"], "-j1")
    assert (first["exit_code"], second["stdout"]) == (0, "")
    assert not os.path.exists("/var/tmp/rf-left")


def test_var_tmp_is_not_another_name_for_tmp(anyone):
    rf = anyone
    kept = rf.write("kept")
    line = f"rm -f /var{kept}; echo 1 > /tmp/a; echo 2 > /var/tmp/a; cat /tmp/a /var/tmp/a"
    assert rf.sh(line, "--write", ".").stdout == "1\n2\n" and kept.exists()


@pytest.mark.parametrize(
    "deed",
    ["chmod 0 /proc", *(f"touch -hd @9 /proc/{name}" for name in ("", "self", "net", "mounts"))],
)
def test_what_a_job_does_to_proc_itself_ends_with_it(anyone, deed):
    look = "cat /proc/self/comm; find /proc/ /proc/self /proc/net /proc/mounts -prune -mtime +9"
    assert anyone.batch([deed, look], "-j1")[1]["stdout"] == "cat\n"


def test_the_landlock_jail_allows_sockets_of_the_job_s_own_alone(anyone):
    rf = anyone
    if rf.lack_of("landlock_sockets"):
        pytest.skip("it takes Landlock ABI 9")
    rf.use_jail("landlock")
    serve = "import socket, subprocess, sys; s = socket.socket(1); s.bind(sys.argv[1]); s.listen();"
    connect = "import socket, sys; socket.socket(1).connect(sys.argv[1])"
    wrapper = [PYTHON, "-c", serve + "sys.exit(subprocess.run(sys.argv[2:]).returncode)"]
    assert rf.run("--write", ".", *wrapper, "own", PYTHON, "-c", connect, "own").returncode == 0
    done = rf.run("--write", ".", PYTHON, "-c", connect, "other", under=[*wrapper, "other"])
    assert "PermissionError" in done.stderr


def test_a_device_outside_dev(anyone_jailed):
    rf = anyone_jailed
    if os.geteuid() != 0:
        pytest.skip("it takes root to make one")
    node = rf.outside / "zero"
    os.mknod(node, stat.S_IFCHR, os.makedev(1, 5))
    node.chmod(0o666)
    line = f"echo x > {node} && head -c3 {node}"
    if finish(rf.spawn(["sh", "-c", line])).returncode != 0:
        pytest.skip("this file system opens no devices")
    assert rf.sh(line, "--write", node).stdout == "\0\0\0"


@pytest.mark.each_backend
@pytest.mark.one_user
def test_a_job_hears_of_a_resize(anywhere):
    code = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH]); print("ready", flush=True)
signal.sigwait([signal.SIGWINCH]); print(os.get_terminal_size().columns, "columns")"""
    terminal = Terminal(anywhere, anywhere.line("run", PYTHON, "-c", code) + "; :")
    terminal.expect(b"ready")
    fcntl.ioctl(terminal.near, termios.TIOCSWINSZ, struct.pack("4H", 30, 123, 0, 0))
    terminal.expect(b"123 columns")
    os.close(terminal.near)


@pytest.mark.each_backend
@pytest.mark.one_user
def test_a_job_that_stops_itself_gives_the_prompt_back(anywhere):
    run = anywhere.line("run", "sh", "-c", "kill -TSTP 0; echo we''nt on")
    terminal = Terminal(anywhere, f'{run}; echo "prompt $?"; fg; echo "end $?"')
    terminal.expect(b"end 0")
    stopped = b"prompt %d" % (128 + signal.SIGSTOP)
    assert terminal.heard.index(stopped) < terminal.heard.index(b"went on")
    os.close(terminal.near)


@pytest.mark.each_backend
@pytest.mark.one_user
def test_a_job_that_stops_itself_still_meets_its_deadline(jailed):
    run = jailed.line("run", "--timeout", "200ms", "sh", "-c", "kill -TSTP 0")
    terminal = Terminal(jailed, f'{run}; echo "status $? end"')
    terminal.expect(b" end")
    assert b"status 124" in terminal.heard
    os.close(terminal.near)
