#!/usr/bin/env python3
"""Grades Python solutions. Each reads INPUT on its stdin, and must print ANSWER."""

import argparse
import sys
from pathlib import Path

import ringfence

LIMITS = {"memory": "256M", "pids": 32, "timeout": "10s", "cpu_time": "1s", "output_max": "1M"}


def verdict(record: ringfence.Record, answer: bytes) -> str:
    if record.error:
        sys.exit(f"grade.py: {record.error['message']}")
    if record.outcome != "exited":
        return record.limit or record.outcome
    if record.exit_code != 0:
        return "failed"
    return "accepted" if record.stdout_data.split() == answer.split() else "wrong answer"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preload", help="the modules that most solutions import, as in re,numpy")
    parser.add_argument("input", metavar="INPUT", type=Path)
    parser.add_argument("answer", metavar="ANSWER", type=Path)
    parser.add_argument("solutions", metavar="SOLUTION", type=Path, nargs="+")
    given = parser.parse_args()
    answer = given.answer.read_bytes()

    jobs = ({"files": {"main.py": path.read_bytes()}} for path in given.solutions)
    shared = {"argv": ["/usr/bin/python3", "main.py"], "stdin_file": given.input, **LIMITS}
    warm = 0
    with ringfence.Supervisor() as supervisor:
        records = supervisor.map(jobs, preload=given.preload, **shared)
        for path, record in zip(given.solutions, records):
            print(f"{path}: {verdict(record, answer)}")
            warm += record.preloaded
    print(f"{warm} of {len(given.solutions)} started warm", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ringfence.Error) as error:
        sys.exit(f"grade.py: {error}")
