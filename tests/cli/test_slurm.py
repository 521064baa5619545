"""On a real cluster of two nodes; see tools/scripts/with-slurm."""

import os
import re
import signal
import subprocess

import pytest
from harness import all_pids, as_lines, finish, parse_lines, read_proc, until

pytestmark = pytest.mark.slurm


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def cluster(rf):
    rf.env["SLURM_CONF"] = os.environ["SLURM_CONF"]
    yield rf
    slurm("scancel", "--name=ringfence")


def submit(rf, *words):
    process = rf.start("slurm", *words, stdout=subprocess.DEVNULL)
    line = process.stderr.readline().decode()
    return process, re.search(r"job array (\d+)", line)[1]


def running_shards(array):
    lines = slurm("squeue", "-h", "-r", "-t", "R", "-j", array, "-o", "%K %N").splitlines()
    return dict(line.split() for line in lines)


def kill_node(name):
    """All that runs in this PID namespace is the test cluster's."""
    doomed = [
        pid
        for pid in all_pids()
        if f"\0SLURMD_NODENAME={name}\0" in "\0" + read_proc(pid, "environ")
    ]
    assert doomed
    for pid in doomed:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


def test_ten_thousand_jobs_survive_a_requeue_and_a_killed_node(cluster):
    gate = cluster.dir / "gate"
    # Each shard waits midway, so that the faults surely find it at work.
    wait = f"until [ -e {gate} ]; do sleep 0.1; done"
    cluster.write(
        "jobs", as_lines(wait if 5000 <= n < 5008 else {"argv": ["true"]} for n in range(10000))
    )
    words = ["--shards", 8, "--dir", "run", "jobs"]
    process, array = submit(cluster, *words)

    def midway():
        files = [cluster.dir / f"run/shard-{shard}.jsonl" for shard in running_shards(array)]
        return len(files) == 4 and all(
            f.exists() and f.read_text().count("\n") == 625 for f in files
        )

    until(midway)
    shards = running_shards(array)
    requeued = next(shard for shard, node in shards.items() if node == "n1")
    slurm("scontrol", "requeue", f"{array}_{requeued}")
    kill_node("n2")
    until(lambda: "cancelled" in cluster.read(f"run/shard-{requeued}.jsonl"))
    gate.touch()
    # Slurm would make it wait two minutes.
    until(lambda: "PENDING" in slurm("squeue", "-h", "-j", f"{array}_{requeued}", "-o", "%T"))
    slurm("scontrol", "update", f"JobId={array}_{requeued}", "StartTime=now")
    first = finish(process)
    assert first.returncode == 1 and f"shard {requeued} was requeued" in first.stderr
    killed = sorted(shard for shard, node in shards.items() if node == "n2")
    assert re.findall(r"shard (\d) left 625 jobs unfinished", first.stderr) == killed

    second = cluster("slurm", *words)
    assert second.returncode == 0 and "submitted 2 shards" in second.stderr
    records = cluster.records("run/results.jsonl")
    assert [(r["seq"], r["final"], r["exit_code"]) for r in records] == [
        (n, True, 0) for n in range(1, 10001)
    ]
    assert all(r["host"] for r in records)


def test_paths_and_options_stay_text_and_it_attaches_again(cluster):
    text = "a b'\"$(touch pwned)%j`touch pwned`\n#SBATCH --hold"
    cluster.write("jobs", 'printf %s "$X"\nexit 3\n')
    words = [
        "--shards",
        2,
        "--dir",
        text,
        "--env",
        f"X={text}",
        "--detach",
        "jobs",
        "--",
        "--comment",
        "a b",
    ]
    assert cluster("slurm", *words).returncode == 0
    (cluster.dir / "jobs").unlink()
    done = cluster("slurm", "--dir", cluster.dir / text, cwd="/")
    assert (done.returncode, done.stdout) == (1, text) and not list(cluster.dir.rglob("pwned"))
    assert (cluster.dir / text / "shard-1.log").exists()
    again = cluster("slurm", "--dir", text, "--json")
    assert "submitted" not in again.stderr and len(parse_lines(again.stdout)) == 2


def test_jobs_start_where_they_were_submitted(cluster):
    cluster.write("input", "text")
    cluster.write("jobs", "cat input\n")
    done = cluster("slurm", "--shards", 1, "--dir", "run", "jobs")
    assert (done.returncode, done.stdout) == (0, "text"), done.stderr


def test_ctrl_c_cancels_the_array_and_the_records_are_saved(cluster, sleeper):
    cluster.write("jobs", f"{sleeper}\n" * 4)
    process, array = submit(cluster, "--shards", 1, "--dir", "run", "jobs", "--", "-c", 2)
    sleeper.await_count(2)  # One job for each CPU of the allocation.
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert done.returncode == -signal.SIGINT and "shard 1 left 4 jobs unfinished" in done.stderr
    assert "CANCELLED" in done.stderr and not running_shards(array) and not sleeper.alive()
    assert len(cluster.records("run/shard-1.jsonl")) >= 4


def test_slurms_own_errors_are_shown(cluster):
    cluster.write("jobs", "true\n" * 2000)
    done = cluster("slurm", "--shards", 2, "--dir", "run", "jobs", "--", "-p", "absent")
    assert done.returncode == 125 and "sbatch: error: invalid partition" in done.stderr
    done = cluster("slurm", "--shards", 1001, "--dir", "run", "jobs")
    assert done.returncode == 125 and "MaxArraySize" in done.stderr
    cluster.write("jobs", "{broken\n")
    assert "ringfence: jobs:1: " in cluster("slurm", "--shards", 2, "--dir", "run", "jobs").stderr


def test_an_array_that_slurm_has_forgotten_is_resumed(cluster):
    cluster.write("jobs", "echo a\necho b\n")
    assert cluster("slurm", "--shards", 2, "--dir", "run", "jobs").stdout == "a\nb\n"
    cluster.write(
        "run/state.json",
        re.sub(r'"array":"\d+"', '"array":"999999"', cluster.read("run/state.json")),
    )
    (cluster.dir / "run/shard-2.jsonl").unlink()
    done = cluster("slurm", "--dir", "run")
    assert done.stdout == "a\nb\n" and "submitted 1 shard " in done.stderr
    cluster.write("jobs", "echo other\n")
    assert "other jobs" in cluster("slurm", "--dir", "run", "jobs").stderr


def test_a_job_whose_output_is_gone_runs_again(cluster):
    cluster.write(
        "jobs", as_lines({"shell": f"date +%N > out/{n}", "produce": f"out/{n}"} for n in "ab")
    )
    assert cluster("slurm", "--shards", 2, "--dir", "run", "jobs").returncode == 0
    kept = cluster.read("out/a")
    (cluster.dir / "out/b").unlink()
    assert "submitted 1 shard " in cluster("slurm", "--dir", "run").stderr
    assert cluster.read("out/a") == kept and cluster.read("out/b")


def test_the_users_filters_do_not_hide_our_array(cluster, sleeper):
    cluster.env |= dict.fromkeys(("SQUEUE_PARTITION", "SQUEUE_ACCOUNT", "SCANCEL_PARTITION"), "no")
    cluster.write("jobs", f"{sleeper}\n")
    process, array = submit(cluster, "--shards", 1, "--dir", "run", "jobs")
    sleeper.await_count(1)
    assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert "CANCELLED" in finish(process).stderr and not running_shards(array)


def test_an_array_is_found_though_sbatch_timed_out(cluster):
    controller = int(open(os.environ["RINGFENCE_CLUSTER"] + "/controller.pid").read())
    cluster.write("log")
    cluster.write("jobs", "echo once >> log; sleep 5\n")
    os.kill(controller, signal.SIGSTOP)
    try:
        process = cluster.start("slurm", "--shards", 1, "--dir", "run", "--write", "log", "jobs")
        assert b"timed out" in process.stderr.readline()
    finally:
        os.kill(controller, signal.SIGCONT)
    assert finish(process).returncode == 0 and cluster.read("log") == "once\n"


def test_an_array_whose_id_was_never_saved_is_not_submitted_again(cluster, sleeper):
    cluster.write("jobs", f"{sleeper}\n")
    words = ["--shards", 1, "--dir", "run", "--detach", "jobs"]
    cluster("slurm", *words)
    saved = cluster.read("run/state.json")
    cluster.write("run/state.json", re.sub(r'"array":"\d+"', '"array":""', saved))
    assert "submitted" not in cluster("slurm", *words).stderr
    assert cluster.read("run/state.json") == saved


def test_a_held_shard_is_told_of(cluster, sleeper):
    cluster.write("jobs", f"{sleeper}\n")
    process, array = submit(cluster, "--shards", 1, "--dir", "run", "jobs")
    sleeper.await_count(1)
    slurm("scontrol", "requeuehold", "State=SpecialExit", f"{array}_1")
    assert b"is held" in next(line for line in process.stderr if b"SPECIAL_EXIT" in line)


def test_a_sheet_and_a_template_run_and_resume_as_they_were_submitted(cluster):
    rf = cluster
    rf.write("s.csv", "Name;N\n$(id) a;1\nb;2\n")
    words = ["--shards", 2, "--dir", "run", "--mkdir", "out", "--stdout-file", "out/{n}{}"]
    line = "echo {name} {%}; test {} = p -o -e out/go"
    words += ["-j1", "--sheet", "s.csv", "--shell-line", line, ":::", "p", "\udcff"]
    done = rf("slurm", *words)
    assert done.returncode == 1 and rf.read("out/1\udcff") == "$(id) a 1\n", done.stderr
    (rf.dir / "s.csv").unlink()
    rf.write("out/go")
    assert rf("slurm", "--dir", "run", "--resume-failed").returncode == 0
    assert [record["labels"]["n"] for record in rf.records("run/results.jsonl")] == list("1122")
    done = rf("slurm", "--shards", 2, "--dir", "more", "-X", "--", "echo", "{}", input="a\nb\nc\n")
    assert (done.returncode, done.stdout) == (0, "a b\nc\n")


def test_braces_in_an_option_of_sbatch_make_no_template(cluster):
    cluster.write("jobs", "echo ran\n")
    words = ["slurm", "--shards", 1, "--dir", "run"]
    assert cluster(*words, "--", "jobs", "--comment={}").stdout == "ran\n"
    assert "success=" in cluster(*words, "--halt", "now,success=1", "jobs").stderr
