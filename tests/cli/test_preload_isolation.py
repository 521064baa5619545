"""No job can reach a template. test_differential.py shows that none leaves anything in it."""

import os

import pytest
from harness import PYTHON, read_proc
from warm import SHOW_TOKEN, WarmServer

pytestmark = pytest.mark.kernel

# It tries each way on every process id that the template has in any namespace, and on the lowest.
REACH = """
import ctypes, os, resource, signal, sys
libc = ctypes.CDLL(None)
assert os.getppid() == 1 and [p for p in os.listdir('/proc') if p.isdigit()] == [str(os.getpid())]
def call(result):
    if result < 0: raise OSError()
ways = [
    lambda pid: os.kill(pid, signal.SIGKILL),
    lambda pid: os.killpg(pid, signal.SIGKILL),
    lambda pid: os.pidfd_open(pid),
    lambda pid: os.setpriority(os.PRIO_PROCESS, pid, 9),
    lambda pid: os.sched_setaffinity(pid, [0]),
    lambda pid: resource.prlimit(pid, resource.RLIMIT_NOFILE, (9, 9)),
    lambda pid: open(f'/proc/{pid}/mem', 'rb'),
    lambda pid: open(f'/proc/{pid}/oom_score_adj', 'w'),
    lambda pid: call(libc.ptrace(0x4206, pid, 0, 0)),  # PTRACE_SEIZE
]
for pid in {*range(2, 10), os.getpid() - 1, *PIDS} - {os.getpid()}:
    for number, way in enumerate(ways):
        try: way(pid)
        except OSError: continue
        print('reached', pid, number)
for kind in os.PRIO_USER, os.PRIO_PGRP:
    try: os.setpriority(kind, 0, 9)
    except OSError: pass
print(sorted(os.listdir('/proc/self/fd')), flush=True)
os.kill(0, signal.SIGKILL)
"""


def settings_of(pid):
    nice = read_proc(pid, "stat").rpartition(") ")[2].split()[16]
    kept = ("State", "TracerPid", "SigPnd", "Cpus_allowed")
    status = [line for line in read_proc(pid, "status").splitlines() if line.startswith(kept)]
    return nice, status, *(read_proc(pid, name) for name in ("limits", "oom_score_adj"))


def test_a_job_cannot_read_trace_signal_or_renice_the_template(anyone):
    server = WarmServer(anyone)
    token = server.output()
    template = server.template()
    before = settings_of(template)
    pids = read_proc(template, "status").split("NSpid:")[1].splitlines()[0].split()
    record = server.run(f"PIDS = {list(map(int, pids))}{REACH}")
    assert (record["stdout"], record["signal"]) == ("['0', '1', '2', '3']\n", 9), record
    assert record["preloaded"] and settings_of(template) == before
    assert server.output() == token


def test_the_template_is_in_no_pid_namespace_that_a_job_can_see(anyone):
    server = WarmServer(anyone)
    server.output()

    def depth(pid):
        return len(read_proc(pid, "status").split("NSpid:")[1].splitlines()[0].split())

    assert depth(os.getpid()) < depth(server.template()) < depth(server.init())


def test_a_job_that_lowers_its_sessions_priority_ends_the_template(host):
    server = WarmServer(host)
    if not os.path.exists("/proc/self/autogroup"):
        pytest.skip("this kernel does not schedule by session")
    # The kernel allows the whole machine one such change in a tenth of a second.
    lower = "import os\nwhile os.system('echo 9 > /proc/self/autogroup'): pass\n"
    token = server.output(lower + SHOW_TOKEN)
    after = server.output("print(open('/proc/self/autogroup').read().split()[-1]);" + SHOW_TOKEN)
    assert after.split()[0] == "0" and after.split()[1] != token.strip()


def test_the_import_is_confined_as_a_job_is(anyone):
    rf = anyone
    server = WarmServer(rf)
    secret = rf.write("../outside/secret").resolve()
    rf.write(
        "look.py",
        "import os\nkept = ('Cap', 'NoNew', 'Uid')\n"
        "SEEN = [x for x in open('/proc/self/status').read().split('\\n') if x.startswith(kept)]\n"
        f"SEEN += os.path.exists('{secret}'), os.access('.', os.W_OK), os.listdir('/')\n"
        "SEEN += [os.readlink(f'/proc/self/ns/{n}') == own for n, own in "
        f"{[(name, os.readlink(f'/proc/self/ns/{name}')) for name in ('net', 'ipc', 'pid')]}]",
    )
    show = "import look; print(look.SEEN)"
    seen = server.output(show, preload="look")
    template = read_proc(server.template(), "status")
    assert seen == server.run(show, preload=None)["stdout"]
    assert "CapPrm:\t0000000000000000" in template and "Seccomp:\t2" in template


DUMP_MEMORY = """
import re, sys
with open('/proc/self/mem', 'rb', 0) as memory:
    for start, end in re.findall(r'(\\w+)-(\\w+) rw', open('/proc/self/maps').read()):
        memory.seek(int(start, 16))
        sys.stdout.buffer.write(memory.read(int(end, 16) - int(start, 16)))
"""


def test_a_jobs_memory_holds_nothing_of_the_job_that_the_template_was_made_for(rf):
    server = WarmServer(rf)
    secret = os.urandom(8).hex()
    rf.write(f"{secret}/main.py", "import os; print(os.getppid())")
    first = {"argv": [PYTHON, "main.py", secret], "env": {"KEY": secret}, "stdin": secret}
    server.output(**first, cwd=secret, preload="json")
    template = server.template()
    dump = rf.write("dump.py", DUMP_MEMORY)
    server.output(argv=[PYTHON, dump.name, "its-own-word"], preload="json", stdout_file="memory")
    memory = (rf.dir / "memory").read_bytes()
    assert server.template() == template and b"its-own-word" in memory
    assert secret.encode() not in memory and secret.encode("utf-32-le") not in memory
