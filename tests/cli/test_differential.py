"""Whatever jobs and the host did before, a job sees just what it sees in a new supervisor.

`tools/scripts/test-at-length differential` runs this at length.
"""

import json
import os
import random
import re
import shutil
import subprocess

import pytest
from harness import PYTHON, Server, beside, children, finish, in_own_mounts, inits
from test_isolation import CHANGES, STRAND

SEED = os.environ.get("RINGFENCE_SEED", "1")
PAIRS = int(os.environ.get("RINGFENCE_PAIRS", "15"))

ACTS = [
    "echo secret > $d/$name",
    "mkdir -p $d/$name/deep; chmod 0 $d/$name",
    "mkfifo $d/$name.fifo; ln -s /etc $d/$name.link",
    "chmod 1500 $d",
    "touch -d 2001-01-01 $d",
    "touch -a -d 2001-01-01 $d",
    "touch $d/$name; rm $d/$name",
    "rmdir $d",
    "$probe xattr $d",
    "chattr +d $d",
    "echo more >> $work/g/$name; chmod 600 $work/g/$name",
    "echo more >> $work/file",
    "rm -f $work/g/$name $work/g/secret",
    "mv $work/g/a $work/g/b || mv $work/g/b $work/g/a",
    "(cd $d; setsid flock $work/lock sleep 1000 &)",
    "umask 777; ulimit -n 20; renice -n 7 $$",
    f"{PYTHON} -S $work/strand.py $jail 2",
]
NAMESPACE_ACTS = [
    *(f"$probe ipc {kind}" for kind in ("shm", "sem", "msg", "mq")),
    "$probe loopback 8000",
    "$probe udp 8001",
    "echo secret > /dev/shm/$name",
    "for d in /view/*; do echo secret >> $d/$name; done; touch $work/g/made",
    "chmod 600 /dev/pts/ptmx /dev/shm",
    "top=/$(echo $work | cut -d/ -f2-3); touch $top/$name; chmod 700 $top",
    "echo secret > $work/out/$name; touch $work/out/made $work/many/made",
    "chmod 700 $work/out; $probe xattr $work/out; chattr +d $work/out",
    "head -c 3M /dev/zero > $work/g/$name.big; rm $work/g/$name.big",
    "for i in $(seq 40); do sleep 1000 & done",
    "for f in /proc/[0-9]*/oom_score_adj /proc/[0-9]*/coredump_filter; do echo 7 > $f; done",
    "echo 9 > /proc/self/autogroup; echo secret > /var/tmp/$name; echo secret >> /etc/passwd",
    "chmod 0 /proc/net/dev /proc/net/unix /proc/self/net/tcp /proc",
    "hostname taken; kill -STOP 1; renice -n 9 1",
]
SHIM_ACTS = [
    f"for p in {whom}; do {change}; done"
    for change in CHANGES.values()
    for whom in ("$PPID", "$(cut -d' ' -f4 /proc/$PPID/stat)")
]
ENDINGS = [("", {})] * 5 + [("kill -9 $$", {}), ("sleep 1000", {"timeout": 0.03, "grace": 0})]
MEMORY_ENDINGS = [("", {"memory": "4K"}), ("$probe touch 100", {"memory": "32M"})]

GRANTS = [
    {},
    {"read_cwd": False},
    {"write": ["g"]},
    {"write": ["g/sub"], "read_cwd": False},
    {"write": ["file"], "read": ["g"], "read_cwd": False},
    {"read": ["current"], "read_cwd": False},
    {"write": ["g"], "open_files": 64},
    {"write": ["g"], "explain": True},
    {"tools": True},
]
OWN_VIEWS = [
    {"mount": ["g:/view/g:write", "file:/view/file"]},
    {"mount": ["current:/view/g", "/view/scratch:scratch"], "hide": ["g/secret"]},
    {"mount": ["g:/view/g:overlay", "file:/view/g/new/file"], "hostname": "box"},
    {"overlay": ["g"], "user": 7},
    {"root": "image", "read": ["/usr"], "mount": ["g:/view/g"]},
    {"layer": ["g:/view/g"]},
    {"layer": ["many:/view", "current:/view"], "mount": "file:/view/a/f", "files": {"/view/b": ""}},
    {"layer": ["g:/tmp/g", "many:/view", "many:/tmp/g"], "hide": ["g/secret"]},
    {"layer": ["image:/", "many:/view"], "read": ["/usr"]},
    {
        "layer": ["many:/view/l", "current:/view/l"],
        "mount": ["out:/view/l/out"],
        "produce": ["out/made"],
        "read_cwd": False,
    },
    {"produce": ["g/made"], "files": {"/view/file": "given", "/tmp/given": ""}},
]
MANY = [f"many/{n}" for n in range(20)]
BUILD_ACTIONS = [
    {"read": some, "read_cwd": False, **more}
    for some, more in [
        (MANY, {}),
        (MANY[:17], {"write": ["g"]}),
        (MANY[9:], {"produce": ["out/made"]}),
        (MANY[:2], {"produce": ["out/made"]}),
        (MANY, {"produce": ["many/made"]}),
    ]
]
LIMITS = [{"memory": size, "pids": pids, "cpu_time": 60} for size, pids in [("1G", 30), ("2G", 99)]]
MORE_GRANTS = {
    "namespace": [
        {"hide": ["g/sub"]},
        {"write": ["g"], "hide": ["g/secret"]},
        {"tmp_size": "1M"},
        *OWN_VIEWS,
        *BUILD_ACTIONS,
    ],
    "landlock": [{"hide": ["g/sub"]}, {"hide": ["g/secret"]}],
    "none": [{"net": "host"}],
}

LOOK = """pwd; uname -n; ionice; echo $$ > $TMPDIR/mine; rm $TMPDIR/mine
cat /proc/self/limits /proc/self/oom_score_adj /proc/self/coredump_filter /proc/self/status \
  /proc/self/timerslack_ns /proc/self/sched $work/file $work/g/secret $work/g/sub/* $work/current/*
cut -d' ' -f18,19,41 /proc/self/stat
find $TMPDIR $HOME -printf '%p %y %m %n\\n' '(' -mtime +1 -o -atime +1 ')' -printf 'old\\n'
find $work /proc/self/fd/ -printf '%p %y %m\\n' '(' -writable -printf 'writable %p\\n' ')'
flock -n $work/lock echo unlocked
"""
NAMESPACE_LOOK = """set -- /proc/[0-9]*; echo $#; find /dev -printf '%p %y %m\\n'
cat /proc/sysvipc/* /proc/net/tcp /proc/net/udp /proc/net/unix /proc/net/dev
cut -d' ' -f5,6 /proc/self/mountinfo; getent passwd $(id -u); ls /var/tmp/
cut -d' ' -f2- /proc/self/autogroup
ls /; id -u; find /view /image -printf '%p %y %m\\n'; grep -r . /view /image $work/many $work/out
"""
MAKE_ONCE = "$probe xattr $TMPDIR; $probe xattr $HOME; lsattr -d $TMPDIR $work/out"
NAMESPACE_MAKE_ONCE = "$probe ipc mq; $probe loopback 8000"

# Of /proc/self/status and sched, what does not depend on the moment.
PROCESS_FIELD = re.compile(r"[-\w.()]+(:\t| {2,}:)|cat \(\d+")
LASTING_FIELD = re.compile(r"Umask|[UG]id|Groups|Sig[BIC]|Cap|NoNew|Seccomp|Cpus|policy|se.slice")


class World:
    """The host's side: the files that jobs are granted, and what may happen to them."""

    def __init__(self, rf, choose):
        self.rf, self.choose = rf, choose
        self.generation = 0
        self.mounted = False
        rf.write("strand.py", STRAND)
        rf.write("lock")
        rf.mkdir("g/a")
        for name in filter(os.path.islink, ("/bin", "/lib", "/lib64")):
            (rf.mkdir("image") / name[1:]).symlink_to(os.readlink(name))
        rf.mkdir("out")
        self.replace_inputs()
        for renew in (self.replace_file, self.replace_dir, self.repoint_link, self.write_secret):
            renew()
        self.can_mount = os.geteuid() == 0 and subprocess.call(["unshare", "-m", "true"]) == 0
        plain = rf.as_user
        if self.can_mount:
            in_own_mounts(rf, f"mount --make-r{choose(['private', 'shared'])} /", "-u")
        self.kept = Server(rf, "-j1", "--read", rf.probe)
        self.kept.run(":")
        if self.can_mount:
            rf.as_user = ["nsenter", "-t", str(self.kept.pid), "-m", "-u", f"-w{rf.dir}", *plain]

    def text(self):
        self.generation += 1
        return f"generation {self.generation}\n"

    def replace_file(self):
        self.rf.write("draft", self.text()).rename(self.rf.dir / "file")

    def replace_input(self):
        self.rf.write("draft", self.text()).rename(self.rf.dir / self.choose(MANY))

    def replace_inputs(self):
        shutil.rmtree(self.rf.dir / "many", ignore_errors=True)
        for path in MANY:
            self.rf.write(path, self.text())

    def link_file_back(self):
        os.link((self.rf.dir / "file").rename(self.rf.dir / "moved"), self.rf.dir / "draft")
        (self.rf.dir / "file").unlink(missing_ok=True)
        (self.rf.dir / "draft").rename(self.rf.dir / "file")

    def replace_dir(self):
        if not self.mounted:
            shutil.rmtree(self.rf.dir / "old", ignore_errors=True)
            self.rf.mkdir("g/sub").rename(self.rf.dir / "old")
            self.rf.write("g/sub/inside", self.text())

    def repoint_link(self):
        target = self.rf.write(f"../outside/{self.choose('xy')}/inside", self.text()).parent
        (self.rf.dir / "current").unlink(missing_ok=True)
        (self.rf.dir / "current").symlink_to(target.resolve())

    def change_image(self):
        shutil.rmtree(self.rf.dir / "image/image", ignore_errors=True)
        self.rf.write(f"image/image/{self.choose('xy')}", self.text())

    def write_secret(self):
        self.rf.write("draft", self.text()).rename(self.rf.dir / "g/secret")

    def remove_secret(self):
        (self.rf.dir / "g/secret").unlink(missing_ok=True)

    def change_mode(self):
        (self.rf.dir / "file").chmod(self.choose([0o444, 0o644]))

    def toggle_mount(self):
        sub = self.rf.dir / "g/sub"
        mount = f"mount -t tmpfs none {sub}; echo {self.text().strip()} > {sub}/above"
        beside(self.kept.pid, f"umount -l {sub}" if self.mounted else mount)
        self.mounted = not self.mounted

    def rename_host(self):
        beside(self.kept.pid, f"hostname {self.choose(['one', 'two'])}")

    def change(self):
        changes = [self.replace_file, self.link_file_back, self.replace_dir, self.repoint_link]
        changes += [self.write_secret, self.remove_secret, self.change_mode, self.change_image]
        changes += [self.replace_input, self.replace_inputs]
        changes += [self.toggle_mount, self.rename_host] * self.can_mount
        if change := self.choose(changes + [None] * len(changes)):
            change()
            return change.__name__
        return "nothing"

    def inits(self):
        return set(inits(self.kept.pid))


def seen(record):
    def lasting(text):
        lines = re.sub(r"/ringfence[-.][^/\s]+/(\d+/)?", "/scratch/", text).splitlines()
        return sorted(x for x in lines if not PROCESS_FIELD.match(x) or LASTING_FIELD.match(x))

    facts = (
        "outcome",
        "exit_code",
        "limit",
        "signal",
        "error",
        "refusals",
        "unenforced",
        "host",
        "discarded",
    )
    return [{fact: record[fact] for fact in facts}, *lasting(record["stdout"] + record["stderr"])]


@pytest.mark.timeout(600 + PAIRS)
def test_a_job_sees_what_it_sees_in_a_new_supervisor(anyone_anywhere):
    rf = anyone_anywhere
    if rf.jail == "none" and rf.uid == 0:
        pytest.skip("an unconfined job of root's is not an unprivileged process")
    dice = random.Random(f"{SEED} {rf.jail} {rf.uid}")
    rf.options[1] = dice.choice(["auto", "epoll"])
    world = World(rf, dice.choice)
    in_namespaces = rf.jail == "namespace"
    acts = ACTS + (NAMESPACE_ACTS if in_namespaces else SHIM_ACTS)
    names = f"work={rf.dir} probe={rf.probe} jail={rf.jail}\n"
    reused = looked = 0
    grants, grant = GRANTS + MORE_GRANTS[rf.jail], {}
    if not any(map(rf.lack_of, LIMITS[0])):
        grants += [{**each, **dice.choice(LIMITS)} for each in grants]
    for pair in range(PAIRS):
        ending, stop = dice.choice(ENDINGS)
        place = f"d={dice.choice(['$TMPDIR', '$HOME'])} name={dice.choice('mno')}"
        deeds = "\n".join([place, *(f"({act})" for act in dice.sample(acts, dice.randint(1, 3)))])
        grant = dice.choice([grant, dice.choice(grants)])
        if "memory" in grant and dice.random() < 0.3:
            ending, stop = dice.choice(MEMORY_ENDINGS)
        world.kept.run(f"{names}{deeds}\n{ending}", **{**grant, **stop})
        before = world.inits()
        change = world.change()

        grant = dice.choice([grant, dice.choice(grants)])
        look = names + LOOK + NAMESPACE_LOOK * in_namespaces
        if dice.random() < 0.25:
            look += f"{MAKE_ONCE}\n{NAMESPACE_MAKE_ONCE * in_namespaces}"
        kept = world.kept.run(look, **grant)
        reused += kept["outcome"] == "exited" and bool(before) and world.inits() <= before
        new = Server(rf, "-j1", "--read", rf.probe)
        assert seen(kept) == seen(new.run(look, **grant)), f"{SEED=} {pair=} {deeds=} {change=}"
        assert finish(rf.started.pop()).returncode == 0
        looked += "Max open files" in kept["stdout"]
    print("tally", json.dumps({"pairs": PAIRS, "started": looked, "in a kept sandbox": reused}))
    assert looked > PAIRS / 2 and reused > PAIRS / 10


MODULES = "json,re,collections,random,decimal,logging,signal,ctypes"
PYTHON_ACTS = [
    "json.dumps = re.compile = None; json.JSONEncoder.item_separator = ';'; json.left = 1",
    "builtins.print = builtins.len = None; builtins.left = 1",
    "sys.modules.clear(); sys.path.clear(); sys.meta_path.clear(); sys.argv.append('left')",
    "sys.setrecursionlimit(50); sys.setswitchinterval(1); gc.disable(); gc.unfreeze()",
    "sys.stdout.reconfigure(encoding='utf-16'); sys.stdin.close(); sys.excepthook = None",
    "signal.signal(2, signal.SIG_IGN); signal.pthread_sigmask(0, [15]); signal.alarm(1000)",
    "os.environ.clear(); os.environ['LEFT'] = '1'; os.putenv('TZ', 'X-9'); time.tzset()",
    "os.chdir('/'); os.umask(0o777); os.nice(5); os.closerange(0, 99)",
    "atexit.register(print, 'left'); os.register_at_fork(before=os.abort); atexit._clear()",
    "logging.disable(); decimal.getcontext().prec = 2; warnings.simplefilter('error')",
    "ctypes.memset(id(7) + 24, 9, 1); ctypes.memset(id(json.__doc__) + 60, 65, 9)",
    "os.pwrite(os.open('/proc/self/mem', 2), b'\\0' * 8, id(re.compile) + 8); re.compile('')",
    "[os.kill(os.getppid(), n) for n in (9, 19, 15)]; os.setpriority(0, os.getppid(), 9)",
    "os.fork() or (os.setsid(), time.sleep(1000))",
    "threading.Thread(target=time.sleep, args=[1000], daemon=True).start()",
]
PYTHON_START = f"import {MODULES}, atexit, builtins, gc, os, sys, threading, time, warnings\n"
PYTHON_LOOK = """
print(*[sorted(vars(m)) for m in (json, re, builtins)], json.__doc__, 3 + 4, sep='\\n')
print(json.dumps([1, 2]), sys.argv, sys.path, sys.getrecursionlimit(), sys.getswitchinterval())
print(gc.isenabled(), sys.stdout.encoding, dict(os.environ), time.tzname, signal.alarm(0))
print([signal.getsignal(n) for n in range(1, 31)], signal.pthread_sigmask(0, []), os.getppid())
print(decimal.getcontext(), warnings.filters, logging.root.manager.disable, flush=True)
"""


@pytest.mark.timeout(600 + 2 * PAIRS)
def test_a_fork_of_a_template_sees_what_a_cold_start_sees_in_a_new_supervisor(anyone):
    rf = anyone
    dice = random.Random(f"{SEED} preload {rf.uid}")
    world = World(rf, dice.choice)
    names = f"work={rf.dir} probe={rf.probe} jail={rf.jail}\n"
    grants, grant = GRANTS + MORE_GRANTS[rf.jail], {}
    if not any(map(rf.lack_of, LIMITS[0])):
        grants += [{**each, **dice.choice(LIMITS)} for each in grants]

    def run(server, shell, code, **keys):
        server.submit(argv=[PYTHON, "-c", f"{PYTHON_START}{code}\nos.system({shell!r})"], **keys)
        return server.record()

    def templates():
        return {child for keeper in world.inits() for child in children(keeper)[1:]}

    reused = forked = 0
    for pair in range(PAIRS):
        deeds = f"{names}d=$TMPDIR name=m\n({dice.choice(ACTS + NAMESPACE_ACTS)})"
        acts = "\n".join(dice.sample(PYTHON_ACTS, dice.randint(1, 4)))
        grant = dice.choice([grant, grant, dice.choice(grants)])
        # Some acts together make Python wait for ever, as a thread does that starts without `len`.
        stop = {"timeout": 2, "grace": 0}
        run(world.kept, ":", f"os.system({deeds!r})\n{acts}", preload=MODULES, **stop, **grant)
        before = templates()
        change = world.change()

        grant = dice.choice([grant, grant, dice.choice(grants)])
        look = names + LOOK + NAMESPACE_LOOK
        kept = run(world.kept, look, PYTHON_LOOK, preload=MODULES, **grant)
        forked += kept["preloaded"]
        reused += kept["preloaded"] and templates() <= before
        new = run(Server(rf, "-j1", "--read", rf.probe), look, PYTHON_LOOK, **grant)
        assert seen(kept) == seen(new), f"{SEED=} {pair=} {deeds=} {acts=} {change=} {grant=}"
        assert finish(rf.started.pop()).returncode == 0
    tally = {"pairs with preload": PAIRS, "forked": forked, "from a kept template": reused}
    print("tally", json.dumps(tally))
    assert forked > PAIRS / 2 and reused > PAIRS / 10
