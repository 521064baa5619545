#!/usr/bin/env python3
"""Usage: judge.py INPUT ANSWER PROGRAM...

Each program gets INPUT as input.txt, and must write ANSWER to output.txt. It sees no directory of
the host's, and none is made for it.
"""

import base64
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

LIMITS = ["--timeout", "5s", "--address-space", "512M", "--stack", "8M", "--output-max", "1M"]


def given(path: str, executable: bool = False) -> dict[str, object]:
    return {"base64": base64.b64encode(Path(path).read_bytes()).decode(), "executable": executable}


def verdict(record: dict[str, Any], answer: str) -> str:
    if record["outcome"] != "exited":
        return str(record["outcome"]).replace("_", " ")
    if record["exit_code"] != 0:
        return "failed"
    # A symlink or a pipe of that name comes back as null.
    output = record["files"]["output.txt"]
    if output is None:
        return "no output"
    is_right = not output["truncated"] and output.get("text", "").split() == answer.split()
    return "accepted" if is_right and "text" in output else "wrong answer"


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    question, answer, programs = given(sys.argv[1]), Path(sys.argv[2]).read_text(), sys.argv[3:]
    jobs = [
        {"argv": ["./program"], "files": {"program": given(path, True), "input.txt": question}}
        for path in programs
    ]
    argv = ["ringfence", "batch", "--json", "--keep-order", "--collect", "output.txt", *LIMITS]
    lines = "".join(json.dumps(job) + "\n" for job in jobs)
    done = subprocess.run(argv, input=lines.encode(), stdout=subprocess.PIPE, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    for path, line in zip(programs, done.stdout.splitlines(), strict=True):
        print(f"{path}: {verdict(json.loads(line), answer)}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"judge.py: {error}")
