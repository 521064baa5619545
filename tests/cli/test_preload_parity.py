"""A fork of a template behaves as a cold start does. Each case runs both ways."""

import json
import os
import pty
import re
import signal
from pathlib import Path

import pytest
from harness import PYTHON, as_lines, ending, finish, parse_lines
from warm import WarmServer, each_python, grants_for, need_numpy

MODULES = "json,re,collections,logging,threading,random,multiprocessing,unittest,asyncio"

PROGRAMS = {
    "exit codes": "import sys; sys.exit(259)",
    "exit with a message": "import sys, atexit; atexit.register(print, 1); sys.exit('why')",
    "exit with None": "print(1); raise SystemExit",
    "exit with a huge code": "import sys; sys.stderr = None; raise SystemExit(2 ** 70)",
    "exit with True": "exit(True)",
    "exit at once": "import os; print('lost'); os._exit(3)",
    "traceback": "import json\ndef f():\n    json.loads('{')\ntry: 1 / 0\nexcept Exception: f()",
    "syntax error": "print(1)\nx = = 1",
    "syntax warning": "print(1 is 1)",
    "recursion": "def f(n):\n try: return f(n + 1)\n except RecursionError: return n\nprint(f(0))",
    "recursion's traceback": "def f(): f()\nf()",
    "deep recursion": (
        "import resource as r, sys; r.setrlimit(r.RLIMIT_STACK, (1 << 29, -1))\n"
        "sys.setrecursionlimit(10 ** 6)\ndef f(n): return n and 1 + f(n - 1)\nprint(f(10 ** 5))"
    ),
    "stack": "import traceback as t, warnings; t.print_stack(); warnings.warn('w', stacklevel=9)",
    "excepthook": "import sys; sys.excepthook = lambda *e: sys.exit(print(e[0]) or 9); 1 / 0",
    "interrupt": "import atexit; atexit.register(print, 'bye'); raise KeyboardInterrupt",
    "sys": (
        "import sys; print(sys.argv, sys.path, sys.executable, sys.prefix, sys.flags,"
        " getattr(sys, 'orig_argv', 0), sys.dont_write_bytecode, sys.warnoptions, sys._xoptions,"
        " [getattr(m, '__name__', type(m)) for m in sys.meta_path], sys.exc_info(), copyright)"
    ),
    "__main__": (
        "print([(k, type(v)) for k, v in globals().items()], globals().get('__file__'))\n"
        "import atexit, __main__; atexit.register(lambda: print(list(vars(__main__))))"
    ),
    "environment": (
        "import os; print(dict(os.environ), dict(os.environb), type(os.environ._data))\n"
        "os.environ['NEW'] = '1'; os.system('env; cat /proc/$PPID/environ /proc/$PPID/cmdline')"
    ),
    "process": (
        "import os, sys, threading; print(os.getppid(), os.getpgrp() == os.getpid(), os.umask(0),"
        " os.getcwd(), os.listdir('/proc/self/fd'), open('/proc/self/comm').read(),"
        " threading.main_thread().native_id == os.getpid(), threading.enumerate()[1:],"
        " [x for x in open('/proc/self/status') if x[:3] in 'SigCapSecNoNThr' and 'Q' not in x],"
        " open('/proc/self/limits').read(), len([p for p in os.listdir('/proc') if p.isdigit()]))"
    ),
    "stdin": "import sys; print(input(), sys.stdin.readline(), sys.stdin.buffer.read())",
    "streams": (
        "import sys\nfor s in sys.stdin, sys.stdout, sys.stderr: print(s, s.buffer, s.errors,"
        " s.line_buffering, s.write_through, s.seekable(), s.isatty(), s.seekable() and s.tell())"
    ),
    "buffering": (
        "import os, sys\nfor n in range(3000): print(n); n % 500 or os.write(1, b'raw\\n')\n"
        "print('e', end='', file=sys.stderr); os.write(2, b'raw'); 1 / 0"
    ),
    "C's buffers": "import ctypes; print('py'); ctypes.CDLL(None).puts(b'c')",
    "a full stdout": "import os; os.dup2(os.open('/dev/full', 1), 1); exit(print('x'))",
    "a full stdout, with much pending": (
        "import os; os.dup2(os.open('/dev/full', 1), 1); exit(print('x' * 6000, end=''))"
    ),
    "a closed stdout": "import sys; print(1); sys.stdout.close()",
    "another stdout": "import sys; print(1); sys.stdout = open('/tmp/f', 'w'); print(2)",
    "a stdout that counts its flushes": (
        "import os, sys\nclass O:\n write = len\n def flush(s): os.write(1, b'.')\nsys.stdout = O()"
    ),
    "changed builtins": "import builtins as b; b.all = b.any = b.id = b.map = None",
    "weak reference": (
        "import json, sys, weakref\nclass A: pass\njson.a = A()\n"
        "sys.kept = weakref.ref(json.a, lambda _, out=sys.stdout: out.write('gone'))"
    ),
    "unclosed file": "f = open('/tmp/f', 'w'); f.write('kept')",
    "unclosed file in a module": "import json; json.f = open('/tmp/f', 'w'); json.f.write('kept')",
    "unclosed file in a class": (
        "import json; f = json.JSONEncoder.f = open('/tmp/f', 'w'); f.write('kept'); exit(4)"
    ),
    "unclosed file in a class, after a message": (
        "import json; json.JSONEncoder.f = open('/tmp/f', 'w'); json.JSONEncoder.f.write('kept')\n"
        "import atexit; atexit._clear(); exit('why')"
    ),
    "unclosed file, frozen": (
        "import json, gc; json.f = open('/tmp/f', 'w'); json.f.write('kept'); gc.freeze()"
    ),
    "finalizers": (
        "import re, weakref\nclass A:\n def __init__(s, n): s.n = n\n def __del__(s): print(s.n)\n"
        "a = A(1); b = A(2); b.b = b; c = A(3); weakref.finalize(c, print, 4)\n"
        "def g():\n try: yield\n finally: print(5)\ng = g(); next(g)"
    ),
    "finalizer in a module": (
        "import json, sys\nclass A:\n def __del__(s, out=sys.stdout): out.write('late')\n"
        "json.a = A()"
    ),
    "atexit": (
        "import atexit; atexit.register(print, 1); atexit.register(lambda: 1 / 0); print(2)"
    ),
    "atexit, cleared": "import atexit; atexit._run_exitfuncs(); atexit._clear(); print(1); exit(3)",
    "logging": "import logging; logging.basicConfig(filename='/tmp/f'); logging.error('kept')",
    "threads": (
        "import threading as t\nt.Thread(target=lambda: print(t.main_thread().join())).start()\n"
        "t.Thread(target=t.Event().wait, daemon=True).start(); print('main')"
    ),
    "fork": "import os; print(1); os.wait() if os.fork() else exit(print(2))",
    "exec": "import os, sys; os.execv(sys.executable, [sys.executable, '-c', 'print(1)'])",
    "multiprocessing": (
        "import multiprocessing as m\nif __name__ == '__main__':\n"
        " for way in 'fork', 'spawn':\n"
        "  with m.get_context(way).Pool(1) as pool: print(pool.map(abs, [-1, -2]))"
    ),
    "asyncio": "import asyncio; print(asyncio.run(asyncio.sleep(0, 7)))",
    "unittest": "import unittest as u\nclass T(u.TestCase):\n def test(s): s.fail()\nu.main()",
    "signals": (
        "import os, signal as s; print([s.getsignal(n) for n in range(1, 31)])\n"
        "s.signal(s.SIGALRM, lambda *_: print(1, flush=True) or os.kill(os.getpid(), s.SIGTERM))\n"
        "s.setitimer(0, 0.001); os.read(os.pipe()[0], 1)"
    ),
    "crash": "import faulthandler; faulthandler.enable(all_threads=False); faulthandler._sigabrt()",
    "leftover": "import os, time; os.fork() or time.sleep(1000)",
    "its CPU": (
        "import ctypes, os\nfor cpu in os.sched_getaffinity(0):\n"
        " os.sched_setaffinity(0, [cpu]); print(ctypes.CDLL(None).sched_getcpu())"
    ),
}


def what_shows(record):
    facts = "outcome exit_code signal limit error leftovers files enforced unenforced cwd".split()
    texts = [record["stdout"] or "", record["stderr"] or ""]
    steady = r"0x[0-9a-f]{6,}|in [0-9.]+s|(?:Extension modules|Current thread's C)(?s:.*)"
    return [{fact: record[fact] for fact in facts}, *(re.sub(steady, "", t).strip() for t in texts)]


def compare(rf, jobs, *options, preload=MODULES):
    """Returns the warm records."""
    colds, warms = (rf.batch(jobs, "-j1", *options, *more) for more in ([], ["--preload", preload]))
    for job, cold, warm in zip(jobs, colds, warms):
        assert (cold["preloaded"], warm["preloaded"]) == (False, True), (job, warm)
        assert what_shows(warm) == what_shows(cold), job
    return warms


@each_python
@pytest.mark.parametrize("way", ["script", "-c", "-m"])
def test_programs_end_alike(rf, python, way):
    jobs = []
    for number, (name, code) in enumerate(PROGRAMS.items()):
        rf.write(f"p{number}.py", code + "\n")
        start = {"script": [f"p{number}.py"], "-c": ["-c", code], "-m": ["-m", f"p{number}"]}[way]
        job = {"argv": [python, *start, "-x", "é"], "label": {"case": name}, "grace": "300ms"}
        jobs.append({**job, "stdin": "a\nb\nc", "collect": "/tmp/f", "env": {"B": "1", "A": "é="}})
    records = compare(rf, jobs, *grants_for(python))
    kept = [record["files"]["/tmp/f"] for record in records if "unclosed" in str(record["labels"])]
    assert [each["text"] for each in kept[:4]] == ["kept"] * 4


@each_python
def test_scripts_as_editors_save_them_are_read_alike(rf, python):
    text = "x = '''é\\n'''\nprint(ascii(x))\n1 / 0\n"
    saved = [text.replace("\n", end).encode() for end in ("\r\n", "\r")]
    saved += [text.encode("utf-8-sig"), text.encode("latin-1"), text.strip().encode(), b""]
    saved += [f"# coding: latin-1\n{text}".encode("latin-1")]
    jobs = [{"argv": [python, rf.write(f"é {n}", each).name]} for n, each in enumerate(saved)]
    compare(rf, jobs, *grants_for(python), preload="json")


@each_python
def test_the_interpreters_options_and_variables_hold(rf, python):
    rf.write("real/main.py", "\n".join(PROGRAMS[n] for n in ("sys", "streams", "__main__")))
    (rf.dir / "link").symlink_to("real/main.py")
    options = ["-u", "-I", "-S", "-OOBs", "-E -b", "-Werror -X utf8", "-X dev --"]
    jobs = [{"argv": [python, *each.split(), "link"]} for each in options]
    jobs += [{"argv": [python, "./real/../real/main.py"]}, {"argv": [python, "-umreal.main", "a"]}]
    jobs += [{"argv": [python, "-m", "absent"]}, {"argv": [python, f"{rf.dir}/link"], "cwd": "/"}]
    variables = {"PYTHONPATH": "real:/usr", "PYTHONIOENCODING": "latin-1", "LC_ALL": "C"}
    jobs += [{"argv": [python, "link"], "env": {name: value}} for name, value in variables.items()]
    compare(rf, jobs, "--read", rf.dir, *grants_for(python), preload="json")


@each_python
@pytest.mark.parametrize("options", [[], ["-u"]])
def test_streams_that_are_files_or_terminals_are_set_up_alike(rf, python, options):
    rf.write("holder.py", "import sys\nout = sys.stdout")
    code = "\n".join([PROGRAMS["streams"], PROGRAMS["stdin"], "import holder"])
    rf.write("main.py", f"{code}\nprint('held', file=holder.out)\n{PROGRAMS['buffering']}")
    rf.write("in", "a\nb\nc")
    seen = []
    for preload in [], ["--preload", "holder"]:
        words = [*preload, *grants_for(python), "--no-hints", "--result", "r"]
        files = ["--stdin-file", "in", "--stdout-file", "out", "--stderr-file", "out"]
        rf.run(*words, *files, "--", python, *options, "main.py")
        ours, theirs = pty.openpty()
        shown = [python, *options, "-c", PROGRAMS["streams"] + ";print('é')\nimport os;os._exit(0)"]
        assert finish(rf.start("run", *words, "--", *shown, stdout=theirs)).returncode == 0
        os.write(theirs, b"end")
        text = b""
        while not text.endswith(b"end"):
            text += os.read(ours, 9999)
        os.close(ours), os.close(theirs)
        seen.append((rf.read("out"), text))
        assert rf.records("r")[0]["preloaded"] == bool(preload)
    assert seen[0] == seen[1] and "held" in seen[0][0] and "é" in seen[0][1].decode()


@pytest.mark.parametrize(
    "act",
    [
        "os.environ['A'] = 'set'; os.environ.pop('B', 0)",
        "os.putenv('A', 'put'); os.unsetenv('B')",
        "try: del os.environ['B']\nexcept KeyError: pass",
        "os.environ['C'] = open('/proc/self/environ').read().count('B=') * 'x'",
        "sys.stdin.reconfigure(newline=None); sys.stdout.reconfigure(newline='\\r\\n')",
    ],
)
def test_what_the_import_sets_up_reaches_each_job(rf, act):
    rf.write("setup.py", "import os, sys\n" + act)
    code = "import setup, os, sys; print(*map(os.getenv, 'ABC'), [*sys.stdin], flush=True)"
    job = {"argv": [PYTHON, "-c", code + "; os.system('echo $A-$B-$C')"], "stdin": "a\r\nb"}
    compare(rf, [job, {**job, "env": {"A": 1, "B": 2, "C": 3}}, job], preload="setup")


@pytest.mark.unsanitized
def test_every_limit_gives_the_same_end(rf):
    rf.need("memory", "pids", "cpu_time")
    cases = [
        ("x = b'x' * 10 ** 8", {"memory": "50M"}, "memory"),
        ("import os\nfor _ in 'abcde': os.fork() or os.read(os.pipe()[0], 1)", {"pids": 4}, "pids"),
        ("while True: pass", {"cpu_time": "200ms"}, "cpu_time"),
        ("while True: print('x' * 999)", {"output_max": "9K", "output_keep": 0}, "output_max"),
        ("open('/tmp/f', 'wb', 0).writelines([b'x' * 999] * 9)", {"file_size": "2K"}, "file_size"),
        ("x = b'x' * 10 ** 9", {"address_space": "500M"}, 1),
        ("import os\nwhile True: print(os.dup(0))", {"open_files": 30}, 1),
        ("open('/tmp/f', 'wb', 0).writelines([b'x' * 10 ** 6] * 9)", {"tmp_size": "1M"}, 1),
        ("import time; time.sleep(1000)", {"timeout": "300ms"}, 15),
        (PROGRAMS["process"], {"stack": "3M"}, 0),
        ("import os; print(os.uname()[1])", {"hostname": "box"}, 0),
        ("print(open('/proc/self/personality').read())", {"aslr": False}, 0),
        ("import os; os.sched_setaffinity(0, os.sched_getaffinity(0))", {"cpus": 1}, 1),
    ]
    jobs = [{"argv": [PYTHON, "-c", code], "grace": "100ms", **keys} for code, keys, _ in cases]
    assert [ending(record)[1] for record in compare(rf, jobs)] == [end for *_, end in cases]


@pytest.mark.parametrize("preload", [None, "once"])
def test_signals_and_stops_reach_the_job(rf, preload):
    server = WarmServer(rf)
    code = "import os, signal as s, sys\n{}\nprint(flush=True); os.read(os.pipe()[0], 1)"
    for handler, request, end in [
        ("", {"op": "signal", "signal": "INT"}, ("signaled", signal.SIGINT)),
        ("s.signal(s.SIGUSR1, lambda *_: exit(7))", {"op": "signal", "signal": 10}, ("exited", 7)),
        ("s.signal(s.SIGTERM, lambda *_: exit(8))", {"op": "cancel"}, ("cancelled", 8)),
        ("s.signal(s.SIGTERM, s.SIG_IGN)", {"op": "cancel"}, ("cancelled", signal.SIGKILL)),
    ]:
        job = {"argv": [PYTHON, "-c", code.format(handler)], "preload": preload, "id": "a"}
        job["grace"] = "100s" if end[1] == 8 else 0
        server.send({"op": "submit", "job": job, "stream": True})
        server.event("output")
        server.send({**request, "id": "a"})
        record = server.record()
        assert (ending(record), record["preloaded"]) == (end, bool(preload))


@each_python
def test_numpy_computes_with_all_its_threads_and_is_seeded_anew(rf, python):
    need_numpy(rf, python)
    code = "import numpy as n, os; a = n.ones((500, 500)); print((a @ a).sum(), n.__version__)"
    threads = {"argv": [python, "-c", code + "; print(len(os.listdir('/proc/self/task')))"]}
    compare(rf, [threads] * 2, *grants_for(python), preload="numpy")
    draw = "import random, numpy; print(random.random(), numpy.random.rand())"
    jobs = [{"argv": [python, "-c", draw], "preload": "random,numpy.random"}] * 4
    records = rf.batch(jobs, "-j1", *grants_for(python))
    assert all(record["preloaded"] for record in records)
    assert len({number for record in records for number in record["stdout"].split()}) == 8


CPYTHON_TESTS = """atexit builtin cmd_line_script contextlib decimal eintr exceptions faulthandler
file fileio finalization fork1 gc generators import importlib inspect io json logging os pickle
pkgutil posix queue random re resource runpy select signal site sys sys_settrace tempfile thread
threading threading_local threadsignals traceback unittest wait3 warnings weakref""".split()


@pytest.mark.at_length
@pytest.mark.timeout(3600)
def test_cpythons_own_tests_give_the_same_results(rf):
    if not list(Path("/usr/lib").glob("python3*/test/test_atexit.py")):
        pytest.skip("it needs CPython's tests, which Debian 12 has in libpython3.11-testsuite")
    jobs = [
        {"argv": [PYTHON, "-m", "test", "-v", f"test_{name}"], "preload": preload, "timeout": "5m"}
        for name in CPYTHON_TESTS
        for preload in (None, MODULES)
    ]
    done = rf.start("batch", "--json", "--keep-order", "--no-read-cwd", "-j3")
    records = parse_lines(done.communicate(as_lines(jobs).encode())[0])
    totals = r"^(?:Ran \d+|OK.*|FAILED.*|(?:FAIL|ERROR): .*)"
    results = [(r["exit_code"], re.findall(totals, r["stdout"], re.MULTILINE)) for r in records]
    assert [record["preloaded"] for record in records] == [False, True] * len(CPYTHON_TESTS)
    assert dict(zip(CPYTHON_TESTS, results[1::2])) == dict(zip(CPYTHON_TESTS, results[::2]))
    ran = sum(int(n[4:]) for _, lines in results[::2] for n in lines if n.startswith("Ran"))
    print("tally", json.dumps({"CPython's tests, each way": ran}))
    assert ran > 5000
