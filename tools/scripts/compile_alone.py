"""Checks that each header and source file compiles alone, which a unity build does not show.

Usage: compile_alone.py BUILD-DIRECTORY [SOURCE-DIRECTORY]

Most of that work would be parsing the same headers again, so common sets of them are precompiled.
A file starts from such a set only if it includes all of it anyway, so nothing is hidden.
"""

import functools
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PARTS = ("core", "uring", "shim", "tools")
PUBLIC = "core/include"
INCLUDE = re.compile(r'^#include ["<](.+?)[">]', re.MULTILINE)

Headers = frozenset[str]


def find_includes(files: list[str]) -> dict[str, Headers]:
    """From each file to all that it includes, directly or through our other headers."""

    @functools.cache
    def of(file: str) -> Headers:
        if file not in files:
            return frozenset()
        names = INCLUDE.findall(Path(file).read_text())
        names = [f"{PUBLIC}/{name}" if name.startswith("ringfence/") else name for name in names]
        return frozenset(names).union(*map(of, names))

    return {file: of(file) for file in files}


@functools.cache
def cost_of(headers: Headers) -> int:
    """A rough guess at the time that parsing takes."""
    is_cxx_library = re.compile(r"[a-z_]+|fmt/.*").fullmatch
    return sum(3 if is_cxx_library(name) else name.endswith(".hpp") for name in headers)


def choose_prefixes(includes: dict[str, Headers]) -> dict[str, Headers]:
    """From each file to the headers that it starts from. The greatest saving is chosen first."""
    directories = itertools.groupby(includes, lambda file: Path(file).parent)
    pairs = (pair for _, files in directories for pair in itertools.combinations(files, 2))
    shared = dict.fromkeys(includes[first] & includes[second] for first, second in pairs)
    users = {each: [file for file in includes if each <= includes[file]] for each in shared}
    chosen: dict[str, Headers] = {}
    saved = dict.fromkeys(includes, 0)

    def gain(prefix: Headers) -> int:
        cost = cost_of(prefix)
        return sum(max(0, cost - saved[file]) for file in users[prefix]) - 2 * cost

    while users and gain(best := max(users, key=gain)) > 0:
        for file in users[best]:
            if cost_of(best) > saved[file]:
                chosen[file], saved[file] = best, cost_of(best)
    return chosen


def all_succeed(commands: list[list[str]]) -> bool:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return not any(list(pool.map(subprocess.call, commands)))


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    os.chdir(sys.argv[2] if len(sys.argv) > 2 else Path(__file__).resolve().parents[2])
    files = sorted(str(file) for part in PARTS for file in Path(part).rglob("*.[ch]pp"))
    chosen = choose_prefixes(find_includes(files))
    compiler = ["clang++", "-std=c++20", "-w", "-I.", f"-I{PUBLIC}"]
    compiler += [f"-I{build}/shim", f"-I{build}/tools"]
    compiler += ['-DRINGFENCE_VERSION="0"', '-DRINGFENCE_LIBDIR_TO_BINDIR="."']
    compiler += ['-DRINGFENCE_SIMDJSON_LIBRARY="."']

    with tempfile.TemporaryDirectory() as directory:
        stubs = {each: f"{directory}/{n}.hpp" for n, each in enumerate(set(chosen.values()))}
        for headers, stub in stubs.items():
            Path(stub).write_text("".join(f'#include "{name}"\n' for name in sorted(headers)))
        precompile = [*compiler, "-fpch-instantiate-templates"]
        if not all_succeed([[*precompile, stub, "-o", f"{stub}.pch"] for stub in stubs.values()]):
            return 1
        starts = {file: ["-include-pch", f"{stubs[each]}.pch"] for file, each in chosen.items()}
        check = [*compiler, "-fsyntax-only", "-x", "c++"]
        return 0 if all_succeed([[*check, *starts.get(file, []), file] for file in files]) else 1


if __name__ == "__main__":
    sys.exit(main())
