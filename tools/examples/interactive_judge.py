"""Runs a solver and a checker as two sandboxed jobs, each reading what the other writes.

Usage: interactive_judge.py SOLVER-LINE CHECKER-LINE
"""

import os
import sys

import ringfence


def main() -> int:
    solver_line, checker_line = sys.argv[1:]
    solver_in, checker_out = os.pipe()
    checker_in, solver_out = os.pipe()
    with ringfence.Supervisor(jobs=2, timeout="10s", read_cwd=True) as supervisor:
        solver = supervisor.submit(shell=solver_line, descriptors={0: solver_in, 1: solver_out})
        checker = supervisor.submit(shell=checker_line, descriptors={0: checker_in, 1: checker_out})
        # With these open, neither would learn of the other's end.
        for end in (solver_in, solver_out, checker_in, checker_out):
            os.close(end)
    is_accepted = solver.result().succeeded and checker.result().succeeded
    print("accepted" if is_accepted else "rejected", (checker.result().stderr or "").strip())
    return 0 if is_accepted else 1


if __name__ == "__main__":
    sys.exit(main())
