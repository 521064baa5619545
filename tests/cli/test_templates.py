import base64
import os
import shlex
import shutil

import pytest
from harness import finish, parse_lines

PATHS = [
    "a.txt",
    "dir/b.tar.gz",
    "/abs/c",
    "x.d/noext",
    ".hidden",
    "d/.rc",
    "e/",
    "/",
    "../up.c",
    "a b.c",
    "é.ü",
    "a//b",
    "end.",
]
NASTY = [
    "$(touch pwned)",
    "`touch pwned`",
    "; touch pwned",
    "' ; touch pwned '",
    '"; touch pwned; "',
]
NASTY += ["a  b", "*", "\\", "new\nline", "{}", "-n", "#x", "", "2"]


@pytest.mark.parametrize(
    "words",
    [
        *(["echo", f"x{mark}y", ":::", *PATHS] for mark in "{} {.} {/} {//} {/.} {#} {%}".split()),
        ["echo", ":::", "a", "b"],
        ["echo", ":::", "a", "b", ":::", "1", "2", "3"],
        ["echo", "{2}-{1}", "{1/.}", "{-1}", ":::", "d/a.c", "b", ":::", "1", "2"],
        ["echo", "pre{}post", "{.}", ":::", "a.x", ":::", "b.y", "c"],
        ["echo", "{1}{2}{3}", "::::", "one", "two", ":::", "z"],
        ["echo", "{2}{1}{3}", ":::", "a", "b", "c", ":::+", "1", "2", ":::", "x", "y"],
        ["echo", "::::", "one", "::::+", "two"],
    ],
)
def test_the_commands_are_those_of_gnu_parallel(rf, words):
    if not shutil.which("parallel"):
        pytest.skip("GNU parallel is not installed")
    rf.write("one", "a\nb c\n")
    rf.write("two", "1\n2\n")
    theirs = finish(rf.spawn(["parallel", "--will-cite", "-j1", "-k", "--dry-run", *words])).stdout
    ours = rf("batch", "--dry-run", "--", *words).stdout
    assert theirs and [shlex.split(line) for line in ours.splitlines()] == [
        shlex.split(line) for line in theirs.splitlines()
    ]


def outputs(rf, *words, **settings):
    return [
        r["stdout"] for r in parse_lines(rf("batch", "--json", "-k", *words, **settings).stdout)
    ]


@pytest.mark.parametrize(
    "line",
    [
        "printf '<%s>' {}",
        "printf '<%s>'",
        'printf %s "<{}>"',
        "printf %s '<{}>'",
        "printf %s \"$(printf '<%s>' {})\"",
        "x=`printf '<%s>' {}`; printf %s \"$x\"",
        "printf '<%s>' {} # it's {}",
        "printf '<%s>' {}>out; cat out",
        'x=; printf %s "<$x{}>"',
    ],
)
def test_an_item_is_never_shell_code(rf, line):
    got = outputs(rf, "-j1", "--write", ".", "--shell-line", line, ":::", *NASTY)
    assert got == [f"<{item}>" for item in NASTY] and "pwned" not in os.listdir(rf.dir)


def test_an_item_is_always_one_argument(rf):
    expected = [f"<{item}>" for item in NASTY]
    assert outputs(rf, "--", "printf", "<%s>", ":::", *NASTY) == expected
    assert outputs(rf, "-0", "--", "printf", "<%s>", input="\0".join(NASTY) + "\0") == expected
    assert outputs(rf, "--", "echo", input="\ufeffa b\r\n\r\n#c") == ["a b\n", "#c\n"]


def test_arithmetic_takes_only_integers(rf):
    assert outputs(rf, "--shell-line", "echo $(({} + 1))", ":::", "41") == ["42\n"]
    assert rf("batch", "--shell-line", "echo $(({}))", ":::", "a[$(id)]").returncode == 125


def test_placeholders_work_in_options(rf):
    rf.write("in/a b.txt", "text")
    options = [
        "--id",
        "{/.}",
        "--mkdir",
        "out/{#}",
        "--stdin-file",
        "{}",
        "--stdout-file",
        "out/{#}/{/}",
    ]
    done = rf("batch", "--json", *options, "--shell-line", ": {}; cat", ":::", "in/a b.txt")
    assert parse_lines(done.stdout)[0]["id"] == "a b" and rf.read("out/1/a b.txt") == "text"


def test_slots_stay_within_the_concurrency_and_out_of_the_key(rf):
    def run(slots):
        done = rf("batch", "--json", "-k", "-j", slots, "--", "echo", "{%}", ":::", *range(20))
        return parse_lines(done.stdout)

    assert len(run(3)) == 20 and {r["stdout"] for r in run(3)} <= {"1\n", "2\n", "3\n"}
    assert [r["key"] for r in run(3)] == [r["key"] for r in run(1)]


@pytest.mark.parametrize(
    "words",
    [
        [":::", "a"],
        ["--", "echo", "{2}", ":::", "a"],
        ["--", "echo", "::::", "absent"],
        ["--", "echo", "::::", ":::", "a"],
    ],
)
def test_a_bad_template_is_refused(rf, words):
    assert rf("batch", *words).returncode == 125


@pytest.mark.parametrize("line", ["true;", "true &", "true |", "true && ", "true # note", "true\n"])
def test_an_item_is_not_appended_where_it_would_be_a_command(rf, line):
    done = rf("batch", "--shell-line", line, ":::", "id")
    assert (done.returncode, done.stdout) == (125, "") and "put {}" in done.stderr


def test_mistakes_that_would_run_the_wrong_jobs_are_named(rf):
    assert "use -0" in rf("batch", "--", "echo", input="1\x002\x003\x00").stderr
    assert rf("batch", "jobs.txt", "--", "echo").returncode == 125


def test_a_blank_item_keeps_its_place_among_those_that_go_together(rf):
    show = ["--", "printf", "<%s>"]
    rf.write("l1", "a\n\nc\n\nd\n\n")
    rf.write("l2", "1\n2\n\n\n4\n")
    pairs = ["<a><1>", "<><2>", "<c><>", "<d><4>"]
    assert outputs(rf, *show, "::::", "l1", "::::+", "l2") == pairs
    groups = ["<a><>", "<c><>", "<d>"]
    assert outputs(rf, "-n2", *show, "::::", "l1") == groups
    assert outputs(rf, "-n2", *show, input=rf.read("l1")) == groups


def test_items_that_are_not_utf8_are_exact_in_the_record(rf):
    items = [b"a\xfe", b"a\xff"]
    words = ["--results", "r", "--id", "{}", "--label", "k={}", "-k", "--json", "--", "true", ":::"]
    records = parse_lines(rf("batch", *words, *map(os.fsdecode, items)).stdout)
    for item, record in zip(items, records, strict=True):
        exact = [record["argv_base64"][1], record["id_base64"], record["labels_base64"]["k"]]
        assert list(map(base64.b64decode, exact)) == [item] * 3


def test_a_job_knows_its_position_and_failures_are_summed_up(rf):
    done = rf("batch", "-j1", "--shell-line", "echo $PARALLEL_SEQ; test {} = b", ":::", *"abc")
    assert (done.stdout, done.stderr) == ("1\n2\n3\n", "ringfence: 2 of 3 jobs failed: 1, 3\n")
