#!/usr/bin/env python3
"""Compiles Ringfence's sources with a built ringfence, as a build farm would.

Each compiler sees only its own inputs, at /src, and produces only its object. So the objects are
the same wherever the checkout is. The result is OUT/ringfence.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
NOT_IN_THE_COMMAND = (
    "tools/examples/",
    "tools/client/",
    "tools/bazel/",
    "shim/main.cpp",
    "shim/proxy/",
    "shim/jail/seccomp_generator.cpp",
)
# Two generated headers come from the build directory.
INCLUDES = ["-I.", "-Icore/include", "-I/build/shim", "-I/build/tools"]

Job = dict[str, object]


def run_jobs(ringfence: Path, jobs: list[Job]) -> str:
    lines = "".join(json.dumps(job) + "\n" for job in jobs)
    argv = [str(ringfence), "batch", "--no-read-cwd", "--timeout", "10m"]
    done = subprocess.run(argv, input=lines, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout


def find_inputs(ringfence: Path, build: Path, sources: list[str]) -> dict[str, set[str]]:
    """From each source to all that it includes of the project's, and itself."""
    mounts = [{"from": str(CHECKOUT), "to": "/src"}, {"from": str(build), "to": "/build"}]
    argv = ["c++", "-std=c++20", "-MM", "-MG", "-nostdinc", *INCLUDES, *sources]
    rules = run_jobs(ringfence, [{"argv": argv, "cwd": "/src", "mount": mounts}])
    lists = [rule.split()[1:] for rule in rules.replace("\\\n", " ").splitlines()]
    # Without the system's directories, its headers are listed too, by names that lead nowhere.
    return {names[0]: {name for name in names if on_host(build, name).is_file()} for names in lists}


def on_host(build: Path, name: str) -> Path:
    return build / name.removeprefix("/build/") if name.startswith("/build/") else CHECKOUT / name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PREFIX", help="these sources; no link")
    parser.add_argument("build", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="for the compiler")
    given = parser.parse_args()
    build, out = given.build.resolve(), given.out.resolve()
    ringfence = build / "bin/ringfence"
    version = subprocess.check_output([ringfence, "--version"], text=True).split()[1]
    flags = ["-std=c++20", *(given.flags or ["-O1"]), *INCLUDES]
    flags += [f'-DRINGFENCE_VERSION="{version}"', '-DRINGFENCE_LIBDIR_TO_BINDIR="../bin"']

    parts = ("core", "shim", "uring", "tools")
    found = [
        str(path.relative_to(CHECKOUT)) for p in parts for path in CHECKOUT.glob(f"{p}/**/*.cpp")
    ]
    sources = [
        s
        for s in sorted(found)
        if s.startswith(given.only) and not s.startswith(NOT_IN_THE_COMMAND)
    ]
    objects = {source: str(out / f"{source}.o") for source in sources}
    steps: list[Job] = [
        {
            "id": source,
            "argv": ["c++", *flags, "-c", source, "-o", objects[source]],
            "cwd": "/src",
            "mount": [
                {"from": str(on_host(build, n)), "to": str("/src" / Path(n))} for n in inputs
            ],
            "produce": objects[source],
        }
        for source, inputs in find_inputs(ringfence, build, sources).items()
    ]
    run_jobs(ringfence, steps)
    if given.only:
        return
    program = str(out / "ringfence")
    link = ["c++", *objects.values(), "-o", program, "-luring", "-lsimdjson", "-lfmt", "-lcsv"]
    run_jobs(ringfence, [{"argv": link, "read": list(objects.values()), "produce": program}])
    subprocess.run([program, "run", "--", "echo", f"{program} works"], check=True)


if __name__ == "__main__":
    main()
