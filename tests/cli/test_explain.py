"""`explain` names what the sandbox withheld and the host would have allowed, and nothing else."""

import json
import os
import shlex
import socket

import pytest
from harness import PYTHON, ending, finish, need_programs, with_own_network


def denials(rf, *options, **job):
    record = rf.job("--explain", *options, **job)
    return {(each["access"], each["target"]): each["cure"] for each in record["denied"]}


def printed_options(stderr):
    lines = [line for line in stderr.splitlines() if "to allow it, add: " in line]
    return shlex.split(lines[0].split("add: ", 1)[1]) if lines else []


def test_a_record_has_a_list_only_if_it_was_watched(anywhere):
    plain, watched = anywhere.batch([{"shell": "ls"}, {"shell": "ls", "explain": True}])
    assert (plain["denied"], watched["denied"], ending(watched)) == (None, [], ("exited", 0))


def test_each_path_is_listed_once_and_one_that_the_host_lacks_never(jailed):
    rf = jailed
    secret = rf.write(rf.outside / "it's here", "s")
    line = 'cat "$1" "$1" "$1.not" /no/such; echo > new; echo > no/such; rm gone; cat /etc/passwd/x'
    assert denials(rf, argv=["sh", "-c", line, "-", str(secret)]) == {
        ("read", str(secret)): f"--read '{rf.outside}/it'\\''s here'",
        ("write", f"{rf.dir}/new"): f"--write {rf.dir}",
    }


def test_what_the_host_refuses_too_is_no_denial(make_ringfence):
    rf = make_ringfence(as_nobody=True, uid=1000)
    closed = rf.write("../outside/closed", "s", 0o000)
    line = f"""cat /etc/shadow {closed}; echo > /usr/x
        chown 0 /tmp; chmod 0 /usr; mount -t tmpfs x /"""
    assert [target for _, target in denials(rf, shell=line) if "mount" not in target] == []


@pytest.mark.parametrize("how", ["#include", "__has_include"])
def test_an_undeclared_header(anyone_jailed, how):
    rf = anyone_jailed
    header = rf.write(rf.outside / "extra.h")
    source = f'#include "{header}"\n' if how == "#include" else (
        f'#if __has_include("{header}") || __has_include("{header}pp")\n#endif\n'
    )
    rf.write("a.c", source)
    found = denials(rf, argv=["cc", "-E", "a.c"])
    assert list(found) == [("read", str(header))]
    assert found["read", str(header)] in (f"--read {header}", f"--read {rf.outside}")


def test_it_allows_nothing_more(anyone_jailed):
    rf = anyone_jailed
    rf.write("../outside/secret", "s")
    line = f"""cat {rf.outside}/secret; touch x; unshare -U true; echo $?
        {PYTHON} -c 'import os, socket; print(os.getuid()); socket.socket(40)'"""
    plain, watched = rf.batch([{"shell": line}, {"shell": line, "explain": True}])
    for key in ("exit_code", "stdout", "stderr", "enforced", "unenforced"):
        assert watched[key] == plain[key]
    assert not (rf.dir / "x").exists()


def test_a_job_cannot_answer_its_own_calls(jailed):
    seccomp = {"x86_64": 317, "aarch64": 277}.get(os.uname().machine)
    if not seccomp:
        pytest.skip("it knows the call's number only on x86-64 and arm64")
    code = f"""import ctypes, struct
step = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FC00000))
libc = ctypes.CDLL(None, use_errno=True)
program = struct.pack("HP", 1, ctypes.addressof(step))
print(libc.syscall({seccomp}, 1, 8, program), ctypes.get_errno())"""
    assert jailed.job(argv=[PYTHON, "-c", code], explain=True)["stdout"] == "-1 16\n"


def test_a_denied_call(anyone_jailed):
    assert denials(anyone_jailed, argv=["unshare", "-U", "true"]) == {("syscall", "unshare"): None}


def test_a_call_that_only_one_jail_denies(rf):
    rf.need("landlock")
    found = denials(rf.use_jail("landlock"), argv=["ipcmk", "-Q"])
    assert found == {("syscall", "msgget"): "--jail namespace"}


def test_a_write_in_proc(anyone_jailed):
    found = denials(anyone_jailed, shell="echo 900 > /proc/$$/oom_score_adj; echo > /dev/stdout")
    refused = {("write", "/proc/self/oom_score_adj"): "--jail namespace"}
    assert found == (refused if anyone_jailed.jail == "landlock" else {})


def test_bubblewrap_inside_a_job(anyone):
    (bwrap,) = need_programs("bwrap")
    found = denials(anyone, argv=[bwrap, "--unshare-user", "--ro-bind", "/", "/", "true"])
    assert found["syscall", "clone"] is None


def test_the_powers_that_root_loses(rf):
    if os.geteuid() != 0:
        pytest.skip("only root has them")
    os.chown(rf.mkdir("theirs"), 1000, 1000)
    assert denials(rf, shell="touch theirs/x /tmp/a; chown 1 /tmp/a", write=["theirs"]) == {
        ("write", f"{rf.dir}/theirs/x"): None,
        ("syscall", "chown"): None,
    }


def test_a_link_across_two_grants(anyone):
    rf = anyone
    rf.write("a/f"), rf.mkdir("b")
    found = denials(rf, argv=["ln", "a/f", "b/f"], write=["a", "b"])
    assert found == {("write", f"{rf.dir}/b/f"): f"--write {rf.dir}"}


CLIENT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])))"
LISTEN = """import socket, subprocess, sys
server = socket.create_server(("127.0.0.1", 7001))
sys.exit(subprocess.run(sys.argv[1:]).returncode)"""


def test_a_connection(anyone_jailed):
    rf = anyone_jailed
    with_own_network(rf)

    def connect(port, *options):
        command = ["--explain", *options, "--", PYTHON, "-c", CLIENT, port]
        return rf.run(*command, under=[PYTHON, "-c", LISTEN])

    refused = connect(7001)
    target = "127.0.0.1:7001" if rf.jail == "namespace" else "network"
    assert refused.returncode == 1 and f"denied: connect {target}\n" in refused.stderr
    assert connect(7001, *printed_options(refused.stderr)).returncode == 0
    if rf.jail == "namespace":
        assert "nothing was denied" in connect(7002).stderr


def test_many_paths_fold_into_one_cure_which_is_never_the_home(jailed):
    rf = jailed
    home = rf.dir.parent
    deep = [rf.write(rf.outside / f"data/{n % 5}/{n}") for n in range(300)]
    at_home = [rf.write(home / f"file{n}") for n in range(300)]
    found = denials(rf, argv=["cat", *map(str, deep)])
    assert found == {("read", f"{rf.outside}/data"): f"--read {rf.outside}/data"}
    found = denials(rf, argv=["cat", *map(str, at_home)])
    assert len(found) == 100 and all(cure == f"--read {path}" for (_, path), cure in found.items())
    assert set(denials(rf, argv=["ls", "/", str(home)]).values()) == {None}


def test_a_watched_job_keeps_its_deadline_and_its_sandbox_serves_the_next(jailed):
    spin = {"shell": "while :; do test -e /$((i += 1)); done", "timeout": "200ms", "grace": 0}
    jobs = [spin, {"argv": ["cat", str(jailed.write(jailed.outside / "f"))]}, {"shell": ":"}]
    records = jailed.batch(jobs, "-j1", "--explain")
    assert [ending(each) for each in records] == [("timed_out", 9), ("exited", 1), ("exited", 0)]
    assert [len(each["denied"]) for each in records] == [0, 1, 0]


def test_a_directory_that_is_only_on_the_way_is_not_offered(jailed):
    rf = jailed
    deep = rf.write(rf.outside / "a/b/pack.py").parent
    found = denials(rf, argv=[PYTHON, "-c", f"import sys; sys.path += ['{deep}']; import pack"])
    assert set(found.values()) == {f"--read {deep}"}


def test_credentials_are_listed_and_not_offered(jailed):
    key, _ = jailed.write("../.ssh/key"), jailed.write("../.netrc")
    found = denials(jailed, shell=f"cat {key} ~/.netrc; echo > {key}.new")
    assert set(found.values()) == {None} and len(found) == 3


def test_a_link_from_outside_the_write_grants(rf):
    rf.need("landlock")
    rf.use_jail("landlock")
    command = ["--write", ".", "ln", rf.write(rf.outside / "f"), "link"]
    options = printed_options(rf.run("--explain", *command).stderr)
    assert rf.run(*options, *command).returncode == 0


def test_a_socket_of_the_host_s_in_a_write_grant(rf):
    rf.need("landlock")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(rf.dir / "s"))
        server.listen()
        argv = [PYTHON, "-c", "import socket; socket.socket(1).connect('s')"]
        found = denials(rf.use_jail("landlock"), argv=argv, write=["."])
    assert list(found.values()) == ["--jail namespace"]


INTERRUPTED = """import ctypes, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
print(any(ctypes.CDLL(None).access(b"/usr", 0) for _ in range(10**5)))
signal.setitimer(signal.ITIMER_REAL, 0)
open("/dev/null")"""


def test_a_call_that_watching_let_a_signal_interrupt_is_no_success(jailed):
    assert jailed.run("--explain", "cat", "/dev/null").returncode == 0
    done = jailed.run("--explain", PYTHON, "-c", INTERRUPTED)
    if done.stdout == "False\n":
        pytest.skip("this kernel interrupted no call")
    assert done.returncode == 125 and "without --explain" in done.stderr


def test_batch_and_bench_print_each_denial_once(rf):
    secret = rf.write(rf.outside / "secret")
    for command in (["batch", "--", "cat", ":::", secret, secret], ["bench", f"cat {secret}"]):
        said = rf(command[0], "--explain", *command[1:]).stderr
        assert said.count("denied: ") == 1 and printed_options(said) == ["--read", str(secret)]


def furnish(rf):
    """Returns the directory outside the job's own."""
    out = rf.outside
    rf.write(out / "data/table.txt", "b\na\n")
    rf.write(out / "include/one.h", '#include "two.h"\n')
    rf.write(out / "include/two.h", '#include "three.h"\n')
    rf.write(out / "include/three.h", '#include "four.h"\n')
    rf.write(out / "include/four.h", "#define ANSWER 0\n")
    rf.write("a.c", '#include "one.h"\nint main(void) { return ANSWER; }\n')
    rf.write("bad.c", "int main(void) { return }\n")
    rf.write(out / "lib/pack/__init__.py", "from . import part\n")
    rf.write(out / "lib/pack/part.py")
    rf.write(out / "kit/bin/tool", '#!/bin/sh\ncat "${0%/*}/../data"\n', 0o755)
    rf.write(out / "kit/data", "found")
    rf.write("script", f"#!{out}/kit/bin/sh\n", 0o755)
    rf.write(out / "kit/bin/sh", open("/bin/sh", "rb").read(), 0o755)
    rf.write(out / "rules.mk", "made: ; touch $@\n")
    rf.write("Makefile", f"include {out}/rules.mk\n")
    rf.write("../.toolrc", "set")
    rf.write("../list", "x")
    rf.write("old")
    rf.mkdir("sub")
    (rf.dir / "link").symlink_to(out / "data")
    assert finish(rf.spawn(["git", "init", "-q", "."])).returncode == 0
    return out


CURABLE = {
    "a file": "sort {out}/data/table.txt",
    "a symlink": "cat link/table.txt",
    "headers": "cc -I{out}/include -o a a.c",
    "a module": f"PYTHONPATH={{out}}/lib {PYTHON} -c 'import pack'",
    "a tool": "{out}/kit/bin/tool",
    "an interpreter": "./script",
    "make": "make",
    "an archive": "tar -czf {out}/all.tgz -C {out} data",
    "a new directory": "mkdir -p {out}/data/new/er && cp a.c {out}/data/new/er",
    "a removal": "rm old",
    "a new repository": "git init -q {out}/data/new/er",
    "a file that exists": "cp a.c {out}/data/table.txt",
    "a hard link": "ln {out}/data/table.txt {out}/data/more",
    "a rename": "sed -i s/a/c/ {out}/data/table.txt",
    "a setting at home": "cat ~/.toolrc",
    "a repository": "@sub git status",
    "from the home directory": "@.. wc -l list",
}


@pytest.mark.parametrize("case", CURABLE)
def test_the_printed_options_cure_it_within_three_rounds(anyone_jailed, case):
    rf = anyone_jailed
    line = CURABLE[case].format(out=furnish(rf))
    start, line = line[1:].split(" ", 1) if line[0] == "@" else (".", line)
    options = []
    for rounds in range(4):
        done = rf.sh(line, "--explain", *options, cwd=rf.dir / start)
        if done.returncode == 0:
            break
        options += printed_options(done.stderr)
    assert done.returncode == 0 and rounds > 0, (options, done.stderr)
    assert not {"/", str(rf.dir.parent)} & {b for a, b in zip(options, options[1:]) if a != "--cwd"}


HOPELESS = [
    [PYTHON, "-c", "1/0"],
    [PYTHON, "-c", "import no_such_module"],
    ["cc", "-c", "bad.c", "-o", "/dev/null"],
    ["cat", "/no/such/file"],
    ["cp", "missing", "copy"],
    ["rm", "missing"],
    ["mkdir", "sub"],
    ["tar", "-tf", "a.c"],
    ["git", "-C", "/usr", "status"],
    ["make", "-f", "bad.c"],
    ["sh", "-c", "no-such-program"],
    ["sh", "-c", "echo x > no/such/directory"],
]


def test_nothing_blames_the_sandbox_for_what_fails_outside_too(anyone_jailed):
    rf = anyone_jailed
    furnish(rf)
    for argv in HOPELESS:
        assert finish(rf.spawn(argv)).returncode != 0, argv
        said = rf.run("--", *argv).stderr
        assert "hint" not in said and said.count("ringfence: ") <= 1, said
        said = rf.run("--explain", "--", *argv).stderr
        assert said.endswith("ringfence: nothing was denied\n"), said


@pytest.mark.parametrize(
    "line, keys, target, cure",
    [
        ("ln in/a out/a", {"produce": "out/a"}, "WORK/out/a", "--write WORK"),
        ("perl -e 'exit !rename qq(in), qq(d)'", {"overlay": "."}, "WORK/in", "--write WORK"),
        ("cat /s/a /s/b", {"mount": "in/a:/s/a"}, "WORK/in/b", "--mount WORK/in/b:/s/b"),
        (
            f"{PYTHON} -Ic 'import socket; socket.create_server((\"127.0.0.1\", 8123))'",
            {"allow": "localhost:8123"},
            "bind to port 8123, which an --allow rule takes",
            None,
        ),
    ],
)
def test_a_failure_that_the_sandbox_caused_is_named(rf, line, keys, target, cure):
    rf.write("in/a")
    rf.write("in/b")
    record = rf.job(shell=line, explain=True, **keys)
    denied = json.loads(json.dumps(record["denied"]).replace(str(rf.dir), "WORK"))
    assert record["exit_code"] == 1
    assert (target, cure) in [(each["target"], each["cure"]) for each in denied]
