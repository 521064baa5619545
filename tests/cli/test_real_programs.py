"""Real programs, run outside and then inside: the status and the output must be the same."""

import os
import shutil
from pathlib import Path

import pytest
from harness import finish, need_programs

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

FILES = {
    "bad.c": "#include <stdlib.h>\nint main(int n, char** v) { char* p = malloc(1); p[n] = 1; }\n",
    "leak.c": "#include <stdlib.h>\nvoid* p; int main(void) { p = malloc(7); p = 0; }\n",
    # TSan can miss two writes at the same instant. A relaxed flag parts them, and is still a race.
    "race.c": """#include <pthread.h>
        long n, done;
        void* f(void* a) { n++; __atomic_store_n(&done, 1, __ATOMIC_RELAXED); return a; }
        int main(void) {
          pthread_t t; pthread_create(&t, 0, f, 0);
          while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {}
          n++; pthread_join(t, 0);
        }""",
    "Makefile": """all: a b; cat a b
a b: ; @$(MAKE) -s $@.part; mv $@.part $@
%.part: ; echo $* >$@
""",
    "work.py": """import asyncio, ctypes, multiprocessing, os, pty, sqlite3, tempfile
if __name__ == "__main__":
    print(asyncio.run(asyncio.sleep(0, "slept")))
    print(sqlite3.connect("db").execute("select 1").fetchall())
    print(os.access(tempfile.gettempdir(), os.W_OK), ctypes.CDLL(None).abs(-2), os.cpu_count())
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
""",
    "work.js": """const { Worker } = require("worker_threads");
console.log(require("child_process").execSync("echo child").toString());
console.log(require("os").cpus().length);
require("fs").promises.writeFile("f", "x").then(() => new Worker("console.log(1)", { eval: true }));
""",
    "Main.java": """public class Main { public static void main(String[] none) throws Exception {
  java.io.File.createTempFile("abc", "", new java.io.File(System.getenv("TMPDIR"))).delete();
  System.out.println(new ProcessBuilder("false").start().waitFor());
} }""",
    "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/main.rs": 'fn main() { println!("built"); }\n',
}


def sanitized(compiler, kind, source, report):
    run = f"setarch -R ./a 2>&1 | grep -o -m1 '{report}'"
    return compiler, f"{compiler} -g -fsanitize={kind} {source} -o a && {run}"


# The programs that each needs, and its line.
CASES = {
    "gcc, address": sanitized("gcc", "address", "bad.c", "heap-buffer-overflow"),
    "gcc, leak": sanitized("gcc", "leak", "leak.c", "7 byte.s. leaked"),
    "gcc, thread": sanitized("gcc", "thread", "race.c", "data race"),
    "clang, address": sanitized("clang", "address,undefined", "bad.c", "heap-buffer-overflow"),
    "clang, leak": sanitized("clang", "address", "leak.c", "7 byte.s. leaked"),
    "gdb": ("gcc gdb", "gcc -g bad.c && gdb -batch -ex 'b main' -ex r -ex 'p n' a.out | tail -1"),
    "git": (
        "git",
        """git init -q -b main . && git add . &&
        git -c user.name=a -c user.email=a@a commit -qm m &&
        git gc -q && git clone -q . copy && git -C copy ls-files && git fsck""",
    ),
    "make": ("make", "make -s -j2"),
    "python": ("python3", "python3 work.py && python3 -m venv --without-pip v && v/bin/python -V"),
    "node": ("node", "node work.js"),
    "java": ("javac java", "javac Main.java && java Main"),
    "cargo": ("cargo", "cargo run -q --offline"),
    "ssh": ("ssh", "ssh -G localhost | grep -v '^userknownhostsfile'"),
    "tar": (
        "tar",
        "ln bad.c hard; tar -czf t bad.c hard src; mkdir x; tar -xf t -C x; ls -RlL x | cut -c-12",
    ),
    "fakeroot": ("fakeroot", "fakeroot sh -ec 'touch a; chown 5:6 a; stat -c %u:%g a; id -u'"),
}
# What the `landlock` jail is documented to need.
LANDLOCK_OPTIONS = {"python": ["--write", "/dev/shm"]}


@pytest.mark.parametrize("user", ["own", "nobody"])
@pytest.mark.parametrize("case", CASES)
def test_it_behaves_as_outside(make_ringfence, case, user):
    rf = make_ringfence(as_nobody=user == "nobody")
    programs, line = CASES[case]
    need_programs(*programs.split())
    caller = {"PATH": os.environ["PATH"], "RUSTUP_AUTO_INSTALL": "0"}
    if user == "own":
        caller["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    if finish(rf.spawn(["which", *programs.split()], env=caller)).returncode != 0:
        pytest.skip(f"only the tests' own user can run {programs}")

    def attempt(argv):
        shutil.rmtree(rf.dir)
        for name, text in FILES.items():
            rf.write(name, text)
        done = finish(rf.spawn(argv, env=caller))
        return done.returncode, done.stdout, done.stderr

    outside = attempt(["sh", "-c", line])
    assert outside[0] == 0 and outside[1], outside
    jails = {"namespace": [], "landlock": LANDLOCK_OPTIONS.get(case, [])}
    if case == "fakeroot" or rf.lack_of("landlock"):  # It needs System V queues.
        del jails["landlock"]
    for jail, options in jails.items():
        words = ["--jail", jail, "--tools", "--write", ".", *options, "--", "sh", "-c", line]
        # There gdb warns that it may not write in /proc.
        compared = 2 if (case, jail) == ("gdb", "landlock") else 3
        assert attempt(rf.argv("run", *words))[:compared] == outside[:compared], jail
