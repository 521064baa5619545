"""What the main process leaves running gets its grace, and is never cut short in silence."""

import gzip
import mmap

import pytest
from harness import PYTHON, ending

pytestmark = pytest.mark.quick


def test_their_output_is_kept(anywhere):
    record = anywhere.job(shell="(sleep 0.1; echo late) &", grace="1h")
    assert (ending(record), record["stdout"], record["leftovers"]) == (("exited", 0), "late\n", 0)


@pytest.mark.parametrize("grant", [{}, {"write": "."}])
def test_an_output_of_a_process_substitution_is_whole(rf, grant):
    line = "seq 200000 | tee >(sleep 0.1; gzip > b.gz) > /dev/null"
    record = rf.job(argv=["bash", "-c", line], produce="b.gz", grace="1h", **grant)
    assert ending(record) == ("exited", 0)
    assert gzip.decompress((rf.dir / "b.gz").read_bytes()).endswith(b"\n200000\n")


@pytest.mark.kernel
def test_they_are_then_killed_counted_and_told_of(anywhere, sleeper):
    done = anywhere.sh(f"{sleeper} & setsid {sleeper} &", "--grace", "50ms", "--result", "../r")
    assert done.returncode == 0 and "killed 2 processes" in done.stderr
    assert anywhere.records("../r")[0]["leftovers"] == 2 and not sleeper.alive()
    assert "killed 1 process " in anywhere("batch", "--grace", 0, input=f"{sleeper} &").stderr


MAPPED = """import mmap, os, sys, time
with open('d/f', 'w+') as file:
    file.truncate(9)
    libc = __import__('ctypes').CDLL(None)
    libc.mmap(None, 9, int(sys.argv[1]), mmap.MAP_SHARED, file.fileno(), 0)
os.fork() or time.sleep(1000)"""


@pytest.mark.parametrize("grant", [{}, {"write": "."}, {"read_cwd": False}])
@pytest.mark.parametrize(
    "line, outcome",
    [
        ("exec 3> d/f; sleep 1000 &", "output_failed"),
        (f'{PYTHON} -c "$CODE" {mmap.PROT_READ | mmap.PROT_WRITE}', "output_failed"),
        (f'{PYTHON} -c "$CODE" {mmap.PROT_WRITE}', "output_failed"),
        (": > d/f; exec 3< d/f; sleep 1000 &", "exited"),
    ],
)
def test_an_output_that_one_still_writes_is_not_published(anyone, grant, line, outcome):
    record = anyone.job(
        shell=f"mkdir d; {line}", produce="d", grace=0, env={"CODE": MAPPED}, **grant
    )
    assert (record["outcome"], record["leftovers"]) == (outcome, 1)
    assert (anyone.dir / "d").exists() == (outcome == "exited")


def test_a_process_that_a_terminal_hangs_up_on_is_not_cut_short_in_silence(rf):
    record = rf.job(shell="exec 3> f; sleep 1000 &", produce="f", tty=True)
    assert (record["outcome"], record["leftovers"]) == ("output_failed", 1)


def test_a_file_that_one_still_writes_is_not_collected_as_whole(jailed):
    record = jailed.job(shell="exec 3> f; sleep 1000 &", collect="f", grace=0)
    assert record["outcome"] == "output_failed" and "still writing" in record["error"]["message"]
