"""Seeded jobs do what they do with no sandbox, or fail, or have records that name the difference.

RINGFENCE_SEED and RINGFENCE_CASES choose the cases.
"""

import collections
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import as_lines, finish, in_own_mounts
from outputs import kill_supervisor_and_shims

SEED = os.environ.get("RINGFENCE_SEED", "1")
CASES = int(os.environ.get("RINGFENCE_CASES", 12))

# Each job has names of its own, which end in -N, so that the order of the jobs does not matter.
STEPS = [
    "echo new > new-N",
    "echo more >> edit-N",
    "sed -i s/text/edited/ edit-N",
    "mv move-N sub/moved-N",
    "rm gone-N",
    "mkdir -p ~/archive; mv only-N ~/archive/",
    "ls static; cat static/*",
    "ls > $TMPDIR/.list-N; grep -c static $TMPDIR/.list-N; rm $TMPDIR/.list-N",
    "seq 3000 | sort | tail -n 1",
    "(sleep 0.01; echo late > late-N) &",
    "seq 3000 | (sleep 0.01; cat > sub/piped-N) &",
]
OUTPUTS = {
    "out-N": "seq 100 > tmp-N; mv tmp-N out-N",
    "sub/out-N": "(sleep 0.01; seq 2000) > sub/out-N &",
    "sub/tree-N": "mkdir -p sub/tree-N/d; echo leaf > sub/tree-N/d/leaf-N",
}
ADD_ONE = "n=$(cat count); echo $((n + 1)) > count"
COUNTS = [
    ": >> count; until mkdir lock 2> /dev/null; do test -w .; test -z $GIVES_UP; done; "
    f"{ADD_ONE}; rmdir lock",
    f"flock count sh -ec '{ADD_ONE}'",
]


def make_job(dice, number, count):
    """A step in the background cannot make its job fail, so it follows one that would."""
    outputs = dice.sample(sorted(OUTPUTS), dice.choice([0, 0, 1, 2]))
    steps = dice.sample(STEPS, dice.randint(0, 3)) + [OUTPUTS[each] for each in outputs]
    steps = [
        f"test -w {'sub' if 'sub/' in each else '.'}; {each}" if each.endswith("&") else each
        for each in steps
    ]
    dice.shuffle(steps)
    line = "\n".join(["set -e", *steps, *[count] * (dice.random() < 0.5)])
    job = {"shell": line, "produce": outputs, "grace": "1m"}
    if dice.random() < 0.3:
        job["stdout_file"] = "log-N"
    job["write"] = dice.choice([["."], ["."], [".", "HOME/archive"], ["sub"], []])
    return json.loads(json.dumps(job).replace("-N", f"-{number}"))


def make_tree(rf, home, start, jobs):
    shutil.rmtree(home, ignore_errors=True)
    rf.mkdir(home / "archive")
    for name, text in {"static/a": "a", "static/b": "b", "sub/kept": "", "count": "0\n"}.items():
        rf.write(home / start / name, text)
    for number in range(jobs):
        for stem in ("edit", "move", "gone", "only", "out"):
            rf.write(home / start / f"{stem}-{number}", f"text of {stem}-{number}\n")


def files_in(directory):
    return {
        str(path.relative_to(directory)): path.read_text()
        for path in directory.rglob("*")
        if path.is_file()
    }


def run_outside(rf, home, start, jobs):
    lines = [
        (f"exec 3>&1 > {job['stdout_file']}\n" if "stdout_file" in job else "") + job["shell"]
        for job in jobs
    ]
    started = [
        rf.spawn(["sh", "-c", line], {"HOME": str(home)}, cwd=home / start) for line in lines
    ]
    done = [finish(each) for each in started]
    assert [each.returncode for each in done] == [0] * len(jobs), done
    return [each.stdout for each in done]


def check_set(rf, dice, tally):
    outside, inside = rf.dir / "outside", rf.dir / "inside"
    start = dice.choice(["project", "project", "project", "."])
    count = dice.choice(COUNTS)
    jobs = [make_job(dice, number, count) for number in range(dice.randint(1, 4))]
    for home in (outside, inside):
        make_tree(rf, home, start, len(jobs))
    before = files_in(inside)
    printed = run_outside(rf, outside, start, jobs)
    for job in jobs:
        job["write"] = [each.replace("HOME", str(inside)) for each in job["write"]]
        # Beside staged outputs, a job goes on seeing a lock that another has since removed.
        job["env"] = {} if "." in job["write"] else {"GIVES_UP": "1"}
    records = rf.batch(jobs, "-j4", cwd=inside / start, env={"HOME": str(inside)})
    wanted, got = files_in(outside), files_in(inside)
    counted = 0
    for number, (job, record) in enumerate(zip(jobs, records)):

        def whole(name):
            return os.path.relpath(Path(inside, start, name), inside)

        directory = os.path.dirname(job["produce"][0]) if job["produce"] else ""
        staged = {os.path.dirname(each) for each in job["produce"]} - set(job["write"])
        dropped = [
            whole(Path(directory if len(staged) < 2 and directory in staged else "", each))
            for each in record["discarded"]
        ]
        rescued = [
            files_in(rf.outside / Path(each).relative_to("/var/tmp")) for each in record["rescued"]
        ]
        only = whole(f"only-{number}")
        copies = [
            got.get(only),
            got.get(f"archive/only-{number}"),
            *(each.get(f"only-{number}") for each in rescued),
        ]
        assert before[only] in copies, (job, record)
        if record["outcome"] != "exited" or record["exit_code"] != 0:
            assert record["outcome"] in ("exited", "output_failed"), record
            if f"out-{number}" in job["produce"]:
                assert got[whole(f"out-{number}")] == before[whole(f"out-{number}")]
            tally["failed"] += 1
            continue
        assert (record["stdout"] or "", record["leftovers"]) == (printed[number], 0), (job, record)
        own = {name for name in wanted | got if name.endswith(f"-{number}")}
        differing = {name for name in own if wanted.get(name) != got.get(name)}
        if rescued or only in dropped:
            differing.discard(f"archive/only-{number}")
        assert differing <= set(dropped), (job, record)
        counted += count in job["shell"] and whole("count") not in dropped
        tally["named a difference" if dropped or rescued else "the same"] += 1
    if all(record["outcome"] == "exited" for record in records):
        assert got[whole("count")] == f"{counted}\n", (jobs, records)


def test_jobs_do_inside_what_they_do_outside(host):
    in_own_mounts(host, f"mount --bind {host.outside} /var/tmp")
    tally = collections.Counter()
    for case in range(CASES):
        print("case", case)
        check_set(host, random.Random(f"{SEED} {host.uid} {case}"), tally)
        host.started.clear()
        tally["sets of jobs"] += 1
    assert tally["the same"] > 0
    print("tally", json.dumps(tally))


def make_resumable(dice, number):
    job = {"shell": f"cat /data/f; echo {number}", "mount": f"v{dice.randint(1, 2)}:/data"}
    kind = dice.choice(["stdout", "stdout", "stream", "staged", "in place", "failure", "limited"])
    if kind == "stream":
        job["stdout_file"] = f"out/{number}"
    elif kind == "failure":
        job["shell"] += "; exit 3"
    elif kind == "limited":
        job["output_max"] = dice.choice([1, 100])
    elif kind != "stdout":
        job |= {"shell": f"({job['shell']}) > out/{number}", "produce": f"out/{number}"}
        job["write"] = ["out"] * (kind == "in place")
    return job


def edit(rf, dice, jobs):
    number = dice.randrange(8)
    act = dice.choice(["job", "mount", "limit", "remove", "shuffle", "delete", "empty"])
    if act == "job" or number not in jobs:
        jobs[number] = make_resumable(dice, number)
    elif act == "mount":
        jobs[number]["mount"] = f"v{dice.randint(1, 2)}:/data"
    elif act == "limit" and "output_max" in jobs[number]:
        jobs[number]["output_max"] = dice.choice([1, 100])
    elif act == "remove" and len(jobs) > 1:
        del jobs[number]
    elif act == "shuffle":
        jobs[number] = jobs.pop(number)
    elif act == "delete":
        (rf.dir / f"resumed/out/{number}").unlink(missing_ok=True)
    elif act == "empty":
        rf.write(f"resumed/out/{number}")


def check_history(rf, dice, tally):
    for name in ("resumed", "fresh"):
        shutil.rmtree(rf.dir / name, ignore_errors=True)
        rf.mkdir(f"{name}/out")
        for version in ("v1", "v2"):
            rf.write(f"{name}/{version}/f", version)
    jobs = {number: make_resumable(dice, number) for number in range(5)}
    words = ["batch", "-k", "-j3", "--results", "results", "--resume", "../jobs"]
    for _ in range(dice.randint(1, 3)):
        rf.write("jobs", as_lines(jobs.values()))
        batch = rf.start(*words, cwd=rf.dir / "resumed")
        batch.stdout.read(dice.randint(0, 8))
        if batch.poll() is None:
            dice.choice(
                [kill_supervisor_and_shims, subprocess.Popen.kill, subprocess.Popen.terminate, id]
            )(batch)
        finish(batch)
        for _ in range(dice.randint(0, 3)):
            edit(rf, dice, jobs)
        tally["runs before the last"] += 1
    rf.write("jobs", as_lines(jobs.values()))
    ends = []
    for name in ("resumed", "fresh"):
        done = rf(*words, cwd=rf.dir / name)
        files = [rf.read(f"{name}/out/{n}") for n, job in jobs.items() if "out/" in str(job)]
        ends.append((done.returncode, done.stdout, files))
    assert ends[0] == ends[1], jobs


@pytest.mark.one_user
def test_a_batch_that_is_edited_killed_and_resumed_ends_as_a_fresh_run(host):
    tally = collections.Counter()
    for case in range(CASES):
        print("case", case)
        check_history(host, random.Random(f"{SEED} {case}"), tally)
        host.started.clear()
        tally["resumed batches"] += 1
    print("tally", json.dumps(tally))
