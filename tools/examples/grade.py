#!/usr/bin/env python3
"""Grades Python solutions. Each reads INPUT on its stdin, and must print ANSWER."""

import argparse
import sys
from pathlib import Path
from typing import Any

import ringfence

LIMITS: dict[str, Any] = {
    "memory": "256M", "pids": 32, "timeout": "10s", "cpu_time": "1s", "output_max": "1M"
}


def verdict(record: ringfence.Record) -> str:
    if record.error:
        sys.exit(f"grade.py: {record.error['message']}")
    if record.succeeded:
        return "accepted"
    if record.outcome != "exited":
        return record.limit or record.outcome
    return "wrong answer" if record.exit_code == 0 else "failed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preload", help="the modules that most solutions import, as in re,numpy")
    parser.add_argument("--results", help="keep the records in this file, and go on from them")
    parser.add_argument("input", metavar="INPUT", type=Path)
    parser.add_argument("answer", metavar="ANSWER", type=Path)
    parser.add_argument("solutions", metavar="SOLUTION", type=Path, nargs="+")
    given = parser.parse_args()

    jobs = (
        {"files": {"main.py": path.read_bytes()}, "label": {"solution": path}}
        for path in given.solutions
    )
    shared = {"stdin_file": given.input, "expect_file": given.answer, "preload": given.preload}
    warm = 0
    with ringfence.Supervisor(**LIMITS) as supervisor:
        records = supervisor.map(
            jobs,
            results=given.results,
            resume=bool(given.results),
            argv=["/usr/bin/python3", "main.py"],
            **shared,
        )
        for path, record in zip(given.solutions, records):
            print(f"{path}: {verdict(record)}", flush=True)
            warm += record.preloaded
    print(f"{warm} of {len(given.solutions)} started warm", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ringfence.Error) as error:
        sys.exit(f"grade.py: {error}")
