"""When a template is shared, replaced or refused, and what happens when it fails."""

import base64
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
import zipfile
from pathlib import Path

import pytest
from clients import SocketServer
from harness import PYTHON, as_lines, children, ending, finish, kill_child, parse_lines
from harness import state, until
from warm import ONCE, SHOW_TOKEN, WarmServer, each_python, grants_for

SHOW_VALUE = "import value; print(value.VALUE)"


@pytest.mark.quick
@pytest.mark.kernel
def test_jobs_with_their_own_files_outputs_and_variables_share_one_import(anyone):
    rf = anyone
    server = WarmServer(rf)
    rf.write("data/in", "host")
    rf.mkdir("out")
    token = server.output()
    code = "import os; print(open(os.environ['FROM']).read(), file=open(os.environ['TO'], 'w'));"
    for source, target, keys in [
        ("data/in", "out/a", {"write": "out"}),
        ("given", "out/b", {"files": {"given": "host"}, "produce": "out/b"}),
        ("/l/in", "/o/c", {"layer": "data:/l", "mount": "out:/o:write"}),
        ("data/in", "data/new", {"overlay": "data"}),
        ("/tmp/in", "/tmp/d", {"files": {"/tmp/in": "host"}, "tmp_size": "1M"}),
        ("data/in", "out/e", {"produce": "out/e"}),
    ]:
        env = {"FROM": source, "TO": target}
        assert server.output(code + SHOW_TOKEN, env=env, cwd=".", **keys) == token
    assert [rf.read(f"out/{name}") for name in "abce"] == ["host\n"] * 4
    assert os.listdir(rf.dir / "data") == ["in"]
    refused = server.run(code, env={"FROM": "data/in", "TO": "out/a"})
    assert refused["preloaded"] and "Read-only" in refused["stderr"]
    assert server.notices == []


@each_python
def test_a_venv_is_its_own_interpreter(rf, python):
    for name in "ab":
        subprocess.run([python, "-m", "venv", "--without-pip", rf.dir / name], check=True)
        (site,) = (rf.dir / name).glob("lib/*[0-9][.]*[0-9]/site-packages")
        (site / "value.py").write_text(f"import sys; VALUE = '{name}', sys.prefix")
    jobs = [{"argv": [f"{name}/bin/python", "-c", SHOW_VALUE]} for name in "abab"]
    for name in "ab":
        jobs.append({"argv": ["python", "-c", SHOW_VALUE], "env": {"PATH": f"{rf.dir}/{name}/bin"}})
    records = rf.batch(jobs, "-j1", "--preload", "value", *grants_for(python))
    assert [(record["stdout"], record["preloaded"]) for record in records] == [
        (f"{(name, str(rf.dir / name))}\n", True) for name in "ababab"
    ]


def test_an_import_that_reads_thousands_of_files_is_shared_too(rf):
    server = WarmServer(rf)
    rf.write("once.py", ONCE + "for n in range(9000): os.path.exists(f'/usr/{n:0>99}')")
    assert len({server.output() for _ in range(3)}) == 1


def test_every_way_in_takes_the_key(rf):
    rf.write("main.py", "import sys; print('decimal' in sys.modules)")
    options = ["--preload", "json, decimal"]
    assert rf.run(*options, "--", PYTHON, "main.py").stdout == "True\n"
    done = rf("batch", *options, PYTHON, "main.py", "{}", ":::", *"abcdef")
    assert (done.stdout, done.stderr.count("preload")) == ("True\n" * 6, 0)
    env = {"RINGFENCE_SERVER": str(SocketServer(rf).path)}
    client = rf.spawn([rf.programs / "ringfence-client", *options, PYTHON, "main.py"], env=env)
    assert finish(client).stdout == "True\n"


def test_a_template_is_replaced_when_what_it_read_changes(rf):
    server = WarmServer(rf)
    job = {"preload": "value", "env": {"PYTHONPATH": f"{rf.dir}/first:{rf.dir}/lib"}}
    rf.mkdir("first")
    rf.write("lib/value.py", "from part import VALUE")
    changes = [
        ("lib/part.py", "VALUE = 1"),
        ("lib/part.py", "VALUE = 2"),
        ("first/part.py", "VALUE = 3"),
        ("first/part/__init__.py", "try: VALUE = open('flag').read()\nexcept OSError: VALUE = 4"),
        ("flag", "5"),
        ("flag", "6"),
    ]
    for number, (path, text) in enumerate(changes, 1):
        old = (rf.dir / path).exists() and (rf.dir / path).stat()
        rf.write(path, text)
        if old:
            os.utime(rf.dir / path, ns=(old.st_atime_ns, old.st_mtime_ns))
        assert server.output(SHOW_VALUE, **job) == f"{number}\n"
    assert server.run(SHOW_VALUE, hide="flag", **job)["stdout"] != "6\n"


def test_a_template_is_replaced_with_its_interpreter(rf):
    server = WarmServer(rf)
    tokens = []
    for _ in range(2):
        (rf.dir / "python3").unlink(missing_ok=True)
        shutil.copy(PYTHON, rf.dir / "python3")
        tokens += [server.output(argv=["./python3", "-c", SHOW_TOKEN]) for _ in range(2)]
    assert tokens[0] == tokens[1] != tokens[2] == tokens[3]


def test_jobs_that_would_import_other_code_get_it(rf):
    server = WarmServer(rf)
    for name in "ab":
        rf.write(f"{name}/value.py", f"VALUE = '{name}'")
        rf.write(f"{name}/main.py", SHOW_VALUE)
    rf.write("top/other")
    path = {"env": {"PYTHONPATH": "/code"}}
    ways = [
        lambda name: {"argv": [PYTHON, f"{name}/main.py"]},
        lambda name: {"cwd": name},
        lambda name: {"env": {"PYTHONPATH": name}},
        lambda name: {"mount": f"{name}:/code", **path},
        lambda name: {"layer": [f"{name}:/code", "top:/code"], **path},
        lambda name: {"files": {"value.py": f"VALUE = '{name}'"}},
        lambda name: {"files": {"value.py": f"VALUE = '{name}'"}, "read_cwd": False},
    ]
    for way in ways:
        assert [server.output(SHOW_VALUE, preload="value", **way(n)) for n in "aba"] == [
            *("a\n", "b\n", "a\n")
        ]


@pytest.mark.parametrize(
    "reads, path, place",
    [
        ("sqlite3.connect(PATH).execute('pragma user_version').fetchone()[0]", "/data/db", "/data"),
        ("int(open(PATH + '.txt', 'a+').seek(0) or open(PATH + '.txt').read())", "/d/db", "/d"),
        ("int(open(PATH + '.txt').read())", "/dev/shm/data/db", "/dev/shm/data"),
    ],
)
def test_no_job_gets_data_that_the_import_read_for_another(rf, reads, path, place):
    server = WarmServer(rf)
    rf.write("value.py", f"import sqlite3\nPATH = '{path}'\nVALUE = {reads}")
    for number in 1, 2:
        rf.write(f"{number}/db.txt", str(number))
        sqlite3.connect(rf.dir / f"{number}/db").execute(f"pragma user_version = {number}")
    for number in 1, 2, 1:
        job = {"preload": "value", "mount": f"{number}:{place}:write"}
        assert server.output(SHOW_VALUE, **job) == f"{number}\n"


def test_a_module_that_lists_its_own_directory_sees_each_change(rf):
    server = WarmServer(rf)
    rf.write("value.py", "import glob; VALUE = len(glob.glob(__file__[:-8] + '*.txt'))")
    for number in 1, 2:
        rf.write(f"{number}.txt")
        assert server.output(SHOW_VALUE, preload="value") == f"{number}\n"


def test_a_file_that_the_import_wrote_is_written_again_once_it_has_changed(rf):
    server = WarmServer(rf)
    rf.write("value.py", "open('out/result', 'w').close(); open('out/log', 'a').write('.')")
    rf.mkdir("out")
    code = "open('out/result', 'a').write('x'); print(open('out/result').read())"
    assert [server.output(code, preload="value", write="out") for _ in "ab"] == ["x\n"] * 2
    for _ in range(3):
        server.output("", preload="value", write="out")
    assert rf.read("out/log") == "..."


def test_the_import_never_acts_without_a_variable_that_it_reads(rf):
    server = WarmServer(rf)
    code = "import os; os.getenv('KEEP') or os.remove('precious'); open('log', 'a').write('.')"
    rf.write("value.py", code), rf.write("precious")
    server.output("", preload="value", write=".", env={"KEEP": 1})
    assert (rf.dir / "precious").exists() and rf.read("log") == "."


def test_a_module_beside_the_script_is_preloaded_only_if_it_is_named(rf):
    server = WarmServer(rf)
    rf.write("value.py", "from solution import VALUE")
    rf.write("solution.py", "VALUE = open('log', 'a').write('.')")
    record = server.run(SHOW_VALUE, preload="value", write=".")
    assert (record["stdout"], record["preloaded"], rf.read("log")) == ("1\n", False, ".")
    assert "solution.py" in server.notices[0]
    server.output(SHOW_VALUE, preload="value,solution", write=".")
    server.output(SHOW_VALUE, preload="value", write=".", env={"PYTHONPATH": str(rf.dir)})


@pytest.mark.parametrize(
    "code",
    [
        "try: import extra.x; VALUE = True\nexcept ImportError: VALUE = False",
        "import os, sys; VALUE = os.path.exists(sys.path[0] + '/extra/x.py')",
    ],
)
def test_what_the_import_misses_beside_the_script_makes_that_job_start_cold(rf, code):
    server = WarmServer(rf)
    rf.write("lib/value.py", code), rf.write("b/extra/x.py")
    for name in "ab":
        rf.write(f"{name}/main.py", SHOW_VALUE)
    job = {"preload": "value", "env": {"PYTHONPATH": f"{rf.dir}/lib"}}
    records = [server.run(argv=[PYTHON, f"{name}/main.py"], **job) for name in "aba"]
    assert [(r["stdout"], r["preloaded"]) for r in records[1:]] == [
        *[("True\n", False), ("False\n", True)]
    ]


def test_a_job_cannot_change_a_library_that_the_template_has_from_files(rf):
    server = WarmServer(rf)
    library = base64.b64encode(next(Path("/usr/lib").glob("*/libdl.so.2")).read_bytes()).decode()
    files = {"l.so": {"base64": library}, "value.py": "import ctypes; ctypes.CDLL('./l.so')"}
    record = server.run("import value", preload="value", files=files, read_cwd=False)
    assert (record["exit_code"], record["preloaded"]) == (0, False)
    assert "l.so" in server.notices[0]


def test_a_lower_layer_that_gains_a_module_is_noticed(rf):
    server = WarmServer(rf)
    rf.write("lib/value.py", "VALUE = 'lib'")
    rf.write("top/other"), rf.write("low/other")
    job = {"layer": ["low:/code", "top:/code"], "env": {"PYTHONPATH": f"/code:{rf.dir}/lib"}}
    assert server.output(SHOW_VALUE, preload="value", **job) == "lib\n"
    rf.write("low/value.py", "VALUE = 'low'")
    assert server.output(SHOW_VALUE, preload="value", **job) == "low\n"


def test_equal_files_share_a_template_and_so_do_scripts_beside_their_outputs(rf):
    server = WarmServer(rf)
    given = [{"once.py": ONCE, "main.py": f"{SHOW_TOKEN} # {n}"} for n in range(3)]
    job = {"argv": [PYTHON, "main.py"], "read_cwd": False}
    assert len({server.output(files=files, **job) for files in given}) == 1
    codes = [f"open('out{n}', 'w'); {SHOW_TOKEN}" for n in range(3)]
    assert len({server.output(code, write=".") for code in codes}) == 1


@pytest.mark.parametrize(
    "reads",
    [
        "os.environ.get('MINE')",
        "dict(os.environb).get(b'MINE', b'None').decode()",
        "subprocess.getoutput('echo ${MINE-None}')",
        "(get(b'MINE') or b'None').decode()",
        "sitecustomize.MINE",
    ],
)
def test_a_variable_that_the_import_reads_is_each_jobs_own(rf, reads):
    server = WarmServer(rf)
    if "site" in reads:
        rf.write("lib/sitecustomize.py", "import os; MINE = os.getenv('MINE')")
    start = "import ctypes as c, os, subprocess; (get := c.CDLL(None).getenv).restype = c.c_char_p"
    rf.write("value.py", f"{start}\n{'import sitecustomize' * ('site' in reads)}\nVALUE = {reads}")
    for value in None, "a", "b", None:
        env = {"PYTHONPATH": f"{rf.dir}/lib", **({"MINE": value} if value else {})}
        assert server.output(SHOW_VALUE, preload="value", env=env) == f"{value}\n"


def test_what_a_preloaded_module_holds_is_finalized(rf):
    server = WarmServer(rf)
    code = "import atexit; out = open(1, 'w', closefd=False); atexit.register(print, 1)"
    rf.write("value.py", code)
    assert server.output("import value; value.out.write('2')", preload="value") == "1\n2"


@each_python
def test_a_job_takes_the_templates_modules_apart_only_if_it_must(rf, python):
    codes = ["f = open('/tmp/f', 'w'); exit(3)", "import json; json.f = open('/tmp/f', 'w')"]
    jobs = [{"argv": [python, "-c", code], "preload": "json,asyncio,unittest"} for code in codes]
    quick, whole = (r["counters"]["minor_faults"] for r in rf.batch(jobs, *grants_for(python)))
    assert quick < 0.7 * whole


def test_a_job_that_used_the_network_or_ipc_leaves_the_next_job_a_clean_one(rf):
    server = WarmServer(rf)
    look = "print(open('/proc/net/dev').read(), open('/proc/sysvipc/shm').read())"
    clean = server.output(look)
    for act in "loopback 8000", "ipc shm":
        server.output(f"import os; exit(os.system('{rf.probe} {act}'))", read=rf.probe)
        assert server.output(look) == clean


def test_a_template_that_serves_one_job_each_time_gets_one_notice(rf):
    server = WarmServer(rf)
    for number in range(9):
        server.output(env={"PYTHONHASHSEED": number})
    assert len(server.notices) == 1 and "a variable that the import reads" in server.notices[0]


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"explain": True}, "'explain'"),
        ({"user": 7}, "'user'"),
        ({"tty": True}, "'tty'"),
        ({"env": {"LD_PRELOAD": ""}}, "LD_PRELOAD"),
        ({"argv": None, "shell": f"{PYTHON} main.py"}, "not a Python interpreter"),
        ({"argv": [PYTHON, "-"], "stdin": "print('ran')"}, "not a Python interpreter"),
        ({"argv": [PYTHON, "-x", "main.py"]}, "'-x'"),
        ({"argv": [PYTHON, "main.py", "x" * 99_999]}, "too long"),
        ({"argv": [PYTHON, "app"]}, "'app' is not a file of source code"),
        ({"argv": [PYTHON, "app.py"]}, "'app.py' is not a file of source code"),
        ({"argv": ["wrapper/python3", "main.py"]}, "is a wrapper"),
        ({"argv": ["echo/python3", "-u", "ran"]}, "not CPython"),
        ({"argv": [PYTHON, "own/main.py"]}, "own/json.py'"),
    ],
)
def test_a_job_that_cannot_be_forked_starts_cold_with_one_notice(rf, keys, cause):
    for name in "main.py", "app/__main__.py", "own/json.py", "ran":
        rf.write(name, "#\nprint('ran')")
    rf.write("own/main.py", "import json")
    with zipfile.ZipFile(rf.dir / "app.py", "w") as archive:
        archive.write(rf.dir / "main.py", "__main__.py")
    rf.write("wrapper/python3", f'#!/bin/sh\nexec {PYTHON} "$@"', 0o755)
    shutil.copy("/bin/echo", rf.mkdir("echo") / "python3")
    jobs = [{"argv": [PYTHON, "main.py"], "preload": "json", **keys}] * 3
    done = rf("batch", "--json", input=as_lines(jobs))
    records = parse_lines(done.stdout)
    assert [(r["stdout"].split()[-1], r["preloaded"]) for r in records] == [("ran", False)] * 3
    assert done.stderr.count("started cold") == 1 and cause in done.stderr


@pytest.mark.parametrize("jail", ["landlock", "none"])
def test_the_other_jails_start_cold(rf, jail):
    done = rf.use_jail(jail).run("--preload", "json", "--", PYTHON, "-c", "print('ran')")
    assert done.stdout == "ran\n" and "needs the namespace jail" in done.stderr


@pytest.mark.parametrize(
    "code, cause",
    [
        ("print('hello')", "prints 'hello'"),
        ("import warnings; warnings.warn('old')", "prints"),
        ("import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()", "thread"),
        ("import os, time; os.fork() or time.sleep(1000)", "process"),
        ("f = open(__file__)", "value.py' open"),
        ("import mmap; m = mmap.mmap(-1, 9)", "would share"),
        ("import os; os.mkdir('/tmp/work')", "leaves '/tmp/work'"),
        ("open('gen', 'a').write('x'); assert open('gen').read() == 'x'", "/gen'"),
        ("import sys\ntry: sys.stdin.read()\nexcept OSError: pass", "reads stdin"),
        ("open('/dev/stdin').read()", "reads stdin"),
        ("import sys; '--strict' in sys.argv", "sys.argv"),
        ("import sys; sys.argv = ['a']", "sys.argv"),
        ("import os; os.getppid() or os._exit(0)", "ended during the import"),
        ("import os; os.chdir('/')", "its directory"),
        ("import os; os.umask(0o77)", "umask"),
        ("import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (99, 99))", "limits"),
        ("import signal; signal.alarm(1000)", "timer"),
        ("import os; os.getppid() or os.abort()", "ended during the import"),
    ],
)
def test_an_import_that_forks_could_not_share_starts_cold(rf, code, cause):
    server = WarmServer(rf)
    rf.write("value.py", f"{code}\nVALUE = 'ran'")
    rf.write("gen")
    for _ in range(2):
        record = server.run(SHOW_VALUE, preload="value", grace=0, overlay=".")
        assert (record["stdout"].split()[-1:], record["preloaded"]) == (["ran"], False), record
    assert len(server.notices) == 1 and cause in server.notices[0]
    rf.write("value.py", "VALUE = 'mended'")
    assert server.output(SHOW_VALUE, preload="value") == "mended\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "code, cause",
    [("time.sleep(11)", "over 10 s"), ("x = b'x' * (1100 << 20)", "1024 MiB")],
)
def test_an_import_is_bounded_in_time_and_memory(rf, code, cause):
    server = WarmServer(rf)
    rf.need("memory")
    rf.write("value.py", f"import time; {code}")
    job = {"preload": "value", "timeout": "9s", "memory": "99M"}
    assert [server.run("print(1)", **job)["stdout"] for _ in range(2)] == ["1\n"] * 2
    assert cause in server.notices[0] and len(children(server.keeper())) == 1
    assert server.output("print(1)", preload="value", timeout="1m", memory="2G") == "1\n"


@pytest.mark.parametrize(
    "module, cause",
    [
        ("absent", "No module named 'absent'"),
        ("json.absent", "No module named 'json.absent'"),
        ("broken", "broken.py, line 1: ZeroDivisionError"),
        ("exits", "SystemExit"),
    ],
)
def test_a_module_that_cannot_be_imported_is_a_failure_to_start(rf, module, cause):
    for name, code in {"broken": "1 / 0", "exits": "exit(0)"}.items():
        rf.write(name + ".py", code)
    rf.write("out", "old")
    record = rf.job(argv=[PYTHON, "-c", "print(1)"], preload=["json", module], produce="out")
    assert (record["outcome"], record["error"]["stage"]) == ("start_failed", "preload")
    assert module in record["error"]["message"] and cause in record["error"]["message"]
    assert ("install" in record["error"]["message"]) == ("absent" in module)
    assert (rf.read("out"), record["preloaded"]) == ("old", False)


@pytest.mark.parametrize("name", ["", "a,,b", "main.py", "a b", "scikit-learn", "a/b", ".a"])
def test_a_bad_name_is_refused(rf, name):
    done = rf.run("--preload", name, "--", PYTHON, "-c", "print(1)")
    assert (done.returncode, done.stdout) == (125, "") and "not a module's name" in done.stderr


@pytest.mark.unsanitized
def test_the_import_is_outside_the_jobs_limits(rf):
    rf.need("memory", "cpu_time")
    rf.write("big.py", "import time\nx = b'x' * 10 ** 8\nwhile time.process_time() < 1.2: pass")
    limits = {"memory": "30M", "cpu_time": "1s", "timeout": "1s"}
    record = rf.job(argv=[PYTHON, "-c", "import big"], preload="big", **limits)
    assert (ending(record), record["preloaded"]) == (("exited", 0), True)


def test_a_job_can_be_cancelled_during_the_import(rf):
    server = WarmServer(rf)
    rf.write("value.py", f"open('{rf.fifo('gate')}').read()")
    server.start(preload="value", id="a", write="gate")
    with open(rf.dir / "gate", "w"):
        server.send({"op": "cancel", "id": "a"})
        assert server.record()["outcome"] == "cancelled"
    assert len(children(server.keeper())) == 1 and children(server.init()) == []


@pytest.mark.kernel
def test_a_template_that_dies_costs_no_job_its_record(rf):
    server = WarmServer(rf)
    first = server.output()
    kill_child(server.keeper(), server.template())
    second = server.output()
    server.start(f"open('{rf.fifo('gate')}').read(); {SHOW_TOKEN}", write="gate")
    with open(rf.dir / "gate", "w"):
        kill_child(server.keeper(), server.template())
    assert first != second == server.record()["stdout"] != server.output()


def test_a_template_that_is_continued_from_outside_starts_nothing(rf):
    server = WarmServer(rf)
    token = server.output()
    kill_child(server.keeper(), server.template(), signal.SIGCONT)
    until(lambda: state(server.template()) == "T")
    assert children(server.init()) == []
    assert server.output() == token


def test_a_job_runs_once_however_often_its_template_is_continued(rf):
    server = WarmServer(rf)
    server.output()
    keeper, is_done = server.keeper(), threading.Event()

    def keep_continuing():
        while not is_done.is_set():
            for template in children(keeper)[1:]:
                kill_child(keeper, template, signal.SIGCONT)

    meddler = threading.Thread(target=keep_continuing)
    meddler.start()
    try:
        job = {"write": ".", "timeout": "1m"}
        records = [server.run("open('log', 'a').write('.')", **job) for _ in range(60)]
    finally:
        is_done.set()
        meddler.join()
    assert {(ending(r), r["leftovers"]) for r in records} == {(("exited", 0), 0)}
    assert rf.read("log") == "." * 60


@pytest.mark.parametrize(
    "hook", ["os._exit(0)", pytest.param("time.sleep(1000)", marks=pytest.mark.slow)]
)
def test_a_fork_that_dies_or_hangs_is_replaced_by_a_cold_start(rf, hook):
    server = WarmServer(rf)
    rf.write("value.py", f"import os, time; os.register_at_fork(after_in_child=lambda: {hook})")
    record = server.run("open('log', 'a').write('ran')", preload="value", write=".")
    assert (ending(record), record["preloaded"], rf.read("log")) == (("exited", 0), False, "ran")
    assert "died or hung" in server.notices[0]


def test_a_fork_that_is_frozen_has_not_hung(rf):
    server = WarmServer(rf)
    hook = f"lambda: [open(gate).read() for gate in glob.glob('{rf.mkdir('gates')}/*')]"
    rf.write("value.py", f"import glob, os; os.register_at_fork(after_in_child={hook})")
    job = {"preload": "once,value", "write": "gates"}
    token = server.output(**job)
    gate = rf.fifo("gates/gate")
    server.start(**job)
    with open(gate, "w"):
        gate.unlink()
        server.process.send_signal(signal.SIGTSTP)
        until(lambda: state(server.pid) == "T")
        time.sleep(5.5)  # Longer than a fork may take.
    server.process.send_signal(signal.SIGCONT)
    assert server.record()["stdout"] == token


@pytest.mark.parametrize("victim", ["init", "keeper", "supervisor", "nobody"])
def test_a_template_ends_with_its_sandbox(rf, victim):
    server = WarmServer(rf)
    server.output()
    keeper, template = server.keeper(), server.template()
    if victim == "init":
        kill_child(keeper, server.init())
    elif victim == "keeper":
        kill_child(children(server.pid)[0], keeper)
    elif victim == "supervisor":
        server.process.kill()
    until(lambda: state(template) == "" and state(keeper) in "Z")
    if victim != "supervisor":
        server.output()
