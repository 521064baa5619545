"""Checks that includes run one way, and that no two types share a name.

Usage: check_structure.py [SOURCE-DIRECTORY]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "core/include"
OS = "core/os/"
PROXY = "shim/proxy/"
# Within each part, a directory may include itself and the directories before it.
ORDER = {
    "core": "include support os egress record job wire schedule view policy".split(),
    "uring": ["io", "sandboxes", "jobs", "api"],
    "shim": [
        *"host outputs mounts limits jail explain spawn preload".split(),
        *"init launcher standalone proxy".split(),
        "",
    ],
    "tools": [
        *"io pipeline cli advice run client doctor input results".split(),
        *"batch serve ctl report slurm measure layer bazel".split(),
        "",
    ],
}
UTILITIES = (PUBLIC, "core/support/", OS)
# What each may include from other parts. The first entry that fits counts.
OUTSIDE = {
    "core/": (),
    "shim/": ("core/",),
    "uring/": ("core/", "shim/entry.hpp"),
    "tools/examples/": (PUBLIC,),
    "tools/": UTILITIES,
}
INCLUDE = re.compile(r'^#include (?:"(.+/.+)"|<(ringfence/.+)>)', re.MULTILINE)
TYPE = re.compile(r"^( *)(?:struct|class|enum class|using) (\w+)(?: final)? [:{=]", re.MULTILINE)


def place_of(path: str) -> tuple[str, int | None]:
    """The part that holds a file, and its directory's rank there."""
    part, *rest = path.split("/")
    directory = rest[0] if len(rest) > 1 else ""
    order = ORDER.get(part, [])
    return part, order.index(directory) if directory in order else None


def may_include(source: str, header: str) -> bool:
    (part, rank), (header_part, header_rank) = place_of(source), place_of(header)
    if part == "core" and header.startswith(OS):
        return source.startswith(OS)  # The rest of core makes no system call.
    if source.startswith(PROXY):
        return header.startswith((PROXY, "core/"))  # It is a program of its own, and optional.
    if part == header_part and rank is not None:
        return header_rank is not None and header_rank <= rank
    allowed = next(prefixes for start, prefixes in OUTSIDE.items() if source.startswith(start))
    return header.startswith(allowed)


def include_faults(sources: dict[str, str]) -> Iterator[str]:
    for path, text in sources.items():
        if place_of(path)[1] is None and not path.startswith("tools/examples/"):
            yield f"{path}: its directory has no place in ORDER"
            continue
        for match in INCLUDE.finditer(text):
            name = match[1] or match[2]
            header = f"{PUBLIC}/{name}" if name.startswith("ringfence/") else name
            if not may_include(path, header):
                yield f"{path}: it may not include {name}"


def name_faults(sources: dict[str, str]) -> Iterator[str]:
    """Two classes may each have a type of one name, but none may hide a name of the namespace."""
    declared: dict[str, list[tuple[str, bool]]] = {}
    for path, text in sources.items():
        for match in TYPE.finditer(text):
            if not path.startswith("tools/examples/"):
                declared.setdefault(match[2], []).append((path, match[1] == ""))
    for name, places in declared.items():
        if len(places) > 1 and any(is_outermost for _, is_outermost in places):
            yield f"{name} names several types, in " + ", ".join(path for path, _ in places)


def main() -> int:
    top = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2]
    files = sorted(file for part in ORDER for file in (top / part).rglob("*.[ch]pp"))
    sources = {str(file.relative_to(top)): file.read_text() for file in files}
    faults = [*include_faults(sources), *name_faults(sources)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
