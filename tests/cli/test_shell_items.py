"""In seeded lines that real shells run, an item acts as a quoted variable would, or is refused."""

import json
import os
import random
import subprocess

import pytest
from harness import need_programs, parse_lines

SEED = os.environ.get("RINGFENCE_SEED", "1")
CASES = 5 * int(os.environ.get("RINGFENCE_CASES", 12))

# B, D and S stand for the item: bare, in double quotes and in single quotes.
WORDS = ["B", '"D"', "'S'", "a/B.c", '"<D>"', "'<S>'B", '"$v"B', '"${v%/*}D"', "\\#B", "--k=B"]
WORDS += ['"${v#B}"', '"${u:-D}"', '"${v%%D*}"', '"$(printf %s B)"', "\"$(printf %s 'S')\""]
WORDS += ['"`printf %s B`"', '"$(case 1 in 1) printf %s B;; esac)"', "'[[:alpha:]]'", '"it\'s"']
COMMANDS = [
    "printf '<%s>' W W",
    "v=W; printf '<%s>' \"$v\"",
    "(printf '<%s>' W) | cat",
    ": # it's W",
]
COMMANDS += ["for v in W W; do printf '<%s>' \"$v\"; done", "case W in W) echo same;; esac"]
COMMANDS += ["f() { printf '<%s>' \"$1\"; }; f W", "[ W = W ] && echo equal", "printf %s W 2>&1"]
# In bash, each of these runs a command that stands in a subscript.
TRAPS = ["[[ W -gt 0 ]]", "v=W; : $((v))", "v=W; : ${PATH:v}", "v=W; a[v]=1", "let W", "RANDOM=W"]
TRAPS += ["v=W; : ${!v}", "test -v W", "printf -v W x", "declare W=1", "a=(1); unset W", ": >& W"]
TRAPS += ["v=W; : ${a[v]}", "v=W; : $[v]", "v=W; ((v))", "v=W; : ${v@P}", ': "$(let W)"', "read W"]
TRAPS += ['trap ": D" exit', 'v="$(echo "a b"; [[ W -gt 0 ]])"', "read a_W", 'echo "${v/B/x}"']
TRAPS += [">&2 let W", "x=1 let W", "command let W", "function f { let W; }; f", ": && time let W"]
TRAPS += ["set 1; for x do let W; done", "x=${y:-a;b c} let W"]
ITEMS = [
    "a",
    "x [1]",
    "*",
    "a[$(touch pwned)]",
    "';touch pwned;'",
    '"`touch pwned`"',
    "a\ntouch pwned",
]
ITEMS += ["a/a", "-3", "", "\\", "$v", "é,1", "a  b"]


def make_line(dice):
    def fill(command):
        first, *rest = command.replace("RANDOM", "random").split("W")
        return first + "".join(dice.choice(WORDS) + each for each in rest)

    commands = dice.sample(COMMANDS, dice.randint(1, 3))
    commands += [dice.choice(TRAPS)] * (dice.random() < 0.4)
    return "\n".join(["v='x [1]/a*'", *map(fill, commands), ": B"])


def spelt(line, bare, double, single):
    marks = {ord("B"): bare, ord("D"): double, ord("S"): single}
    return line.translate(marks).replace("random", "RANDOM")


def run(rf, shell, line, item=""):
    env = {"PATH": os.environ["PATH"], "item": item}
    return subprocess.run(
        [shell, "-c", line], cwd=rf.dir, env=env, input=b"", capture_output=True
    ).stdout


@pytest.mark.unsanitized
@pytest.mark.parametrize("option", [[], ["--shell", "bash"]], ids=["sh", "bash"])
def test_an_item_is_data_in_dash_and_in_bash(rf, option):
    shells = need_programs("bash", *["dash"] * (not option))
    tally = {"shell lines": CASES, "items taken": 0, "items refused": 0}
    for case in range(CASES):
        dice = random.Random(f"{SEED} {option} {case}")
        line, items = make_line(dice), ["a", *dice.sample(ITEMS, 4)]
        words = ["--dry-run", "--json", "-0", "--id", "{#}", *option, "--shell-line"]
        done = rf("batch", *words, spelt(line, "{}", "{}", "{}"), input="\0".join(items) + "\0")
        rf.started.clear()
        jobs = parse_lines(done.stdout)
        assert jobs and jobs[0]["id"] == "1", (line, done.stderr)
        tally["items taken"] += len(jobs)
        tally["items refused"] += len(items) - len(jobs)
        for job in jobs:
            item = items[int(job["id"]) - 1]
            for shell in shells:
                ours = run(rf, shell, job.get("shell") or job["argv"][-1])
                assert not (rf.dir / "pwned").exists(), (shell, line, item)
                theirs = run(rf, shell, spelt(line, '"$item"', "${item}", "'\"$item\"'"), item)
                assert ours == theirs, (shell, line, item)
    assert 0 < tally["items refused"] < tally["items taken"] * 2
    print("tally", json.dumps(tally))


@pytest.mark.parametrize(
    "line, item",
    [
        ('f={}/a; echo "${f#{}/}"', "x [1]"),
        ("[[ {} -gt 0 ]]", "a[$(id)]"),
        ("f={}; : $((f))", "a b"),
    ],
)
def test_a_refusal_names_the_item_and_the_cure(rf, line, item):
    done = rf("batch", "--shell-line", line, ":::", item)
    assert done.returncode == 125 and item in done.stderr and "script" in done.stderr


def test_an_item_that_was_meant_as_a_command_gets_a_hint(rf):
    assert (
        "leave out --shell-line" in rf("batch", "--shell-line", "{}", input="echo a; echo b").stderr
    )
    assert rf("batch", input="echo a; echo b").stdout == "a\nb\n"


@pytest.mark.parametrize("line", ["echo local {}", "cd . && echo local {}"])
def test_a_builtins_name_may_be_an_argument(rf, line):
    assert rf("batch", "--shell-line", line, ":::", "a b").stdout == "local a b\n"
