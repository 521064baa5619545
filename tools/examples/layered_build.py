#!/usr/bin/env python3
"""Usage: layered_build.py STORE TOOLCHAIN SOURCES OUT

Builds the C files in SOURCES into OUT/program, as a scheduler with a content store would. Each
action has the directory TOOLCHAIN as its root, its dependencies as layers, and its own source as a
mount. The layers are kept in STORE, named by their contents.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

Action = dict[str, object]


def stored(store: Path, base: Path, files: list[Path]) -> Path:
    """The layer that has these files at their paths from `base`."""
    names = sorted(os.fsencode(file.relative_to(base)) for file in files)
    digest = hashlib.sha256()
    for name in names:
        file = base / os.fsdecode(name)
        # A layer would hold the link, which may lead elsewhere in the action.
        if file.is_symlink():
            raise OSError(f"{file} is a symlink; put a copy of its target there")
        digest.update(name + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    layer = store / digest.hexdigest()
    if not names:
        layer.mkdir(parents=True, exist_ok=True)
    if not layer.exists():
        argv = ["ringfence", "layer", "-0", str(layer)]
        subprocess.run(argv, input=b"\0".join(names), cwd=base, check=True)
    return layer


def action(
    argv: list[str], toolchain: Path, dependencies: list[Path], own: dict[str, Path], output: Path
) -> Action:
    """An action runs in /src, and writes its output in /src/out, which starts empty."""
    output.parent.mkdir(parents=True, exist_ok=True)
    layers = [(toolchain, "/"), *((layer, "/src") for layer in dependencies)]
    mounts = {"out": output.parent, **own}
    return {
        "argv": argv,
        "cwd": "/src",
        "env": {"PATH": "/usr/bin"},
        "layer": [{"from": str(layer), "to": to} for layer, to in layers],
        "mount": [{"from": str(path), "to": f"/src/{name}"} for name, path in mounts.items()],
        "produce": str(output),
    }


def run(actions: list[Action]) -> None:
    lines = "".join(json.dumps(each) + "\n" for each in actions)
    subprocess.run(["ringfence", "batch", "--timeout", "10m"], input=lines.encode(), check=True)


def build(store: Path, toolchain: Path, sources: Path, out: Path, work: Path) -> None:
    headers = stored(store, sources, list(sources.rglob("*.h")))
    compiles: list[Action] = []
    objects: list[Path] = []
    for source in sorted(sources.rglob("*.c")):
        name = str(source.relative_to(sources))
        objects.append(work / str(len(objects)) / "a.o")
        argv = ["gcc", "-I.", "-c", f"./{name}", "-o", "out/a.o"]
        compiles.append(action(argv, toolchain, [headers], {name: source}, objects[-1]))
    if not compiles:
        raise OSError(f"there is no C file in {sources}")
    run(compiles)
    # The outputs of one step become a layer of the next.
    names = [str(each.relative_to(work)) for each in objects]
    argv = ["gcc", *names, "-o", "out/program"]
    run([action(argv, toolchain, [stored(store, work, objects)], {}, out / "program")])


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    store, toolchain, sources, out = (Path(word).resolve() for word in sys.argv[1:])
    with tempfile.TemporaryDirectory() as work:
        build(store, toolchain, sources, out, Path(work))


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"layered_build.py: {error}")
