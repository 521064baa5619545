from pathlib import Path

import ringfence

tests = sorted(Path("tests").glob("*.in"))
with ringfence.Supervisor(cpu_time="1s", timeout="20s", memory="256M") as supervisor:
    for solution in sorted(Path("solutions").glob("*.py")):
        records = supervisor.map(
            [{"stdin_file": test, "expect_file": test.with_suffix(".out")} for test in tests],
            argv=["/usr/bin/python3", "main.py"],
            files={"main.py": solution.read_bytes()},
        )
        print(f"{solution.stem}: {sum(record.succeeded for record in records)} of {len(tests)}")
