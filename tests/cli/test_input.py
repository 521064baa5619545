"""Files as people save them."""

import json

import pytest
from harness import as_lines, ending, finish, parse_lines

pytestmark = [pytest.mark.quick, pytest.mark.threads]

JOBS = [
    {"id": "größe-大", "argv": ["echo", 'é {["\\'], "env": {"A": "1"}, "timeout": 60},
    {"shell": "exit 3", "output_keep": 100},
]
CLEAN = "".join(json.dumps(job, ensure_ascii=False) + "\n" for job in JOBS)
FORMS = {
    "bom": ("\ufeff" + CLEAN).encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "comments": "# title {\n\n  \n" + CLEAN.replace("\n", "\n  # note\n\n"),
    "no last newline": CLEAN.rstrip(),
    "array": json.dumps(JOBS),
    "pretty array": json.dumps(JOBS, indent=2),
    "pretty objects": "\n".join(json.dumps(job, indent=0) for job in JOBS),
    "numbers as strings": CLEAN.replace("60", '"60"').replace("100", '"100"'),
}


def essentials(done):
    return [(r["id"], r["key"], r["exit_code"], r["stdout"]) for r in parse_lines(done.stdout)]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_what_the_clean_file_gives(rf, form):
    rf.write("clean", CLEAN)
    rf.write("saved", FORMS[form])
    expected = essentials(rf("batch", "--json", "-k", "clean"))
    assert [code for _, _, code, _ in expected] == [0, 3]
    assert essentials(rf("batch", "--json", "-k", "saved")) == expected


def test_shell_lines_as_windows_saves_them(rf):
    rf.write("jobs", "# list\r\necho ü\r\n\r\necho b".encode("utf-16"))
    assert rf("batch", "-k", "jobs").stdout == "ü\nb\n"


BAD_LINES = {
    '{"argv":["true"],"timout":1}': "did you mean 'timeout'",
    '{"argv":["true"]': "not closed",
    '{"argv":': "not closed",
    '{"shell":"true}': "closing quote",
    '{"shell":"true"}, "timeout":1}': "expected an object",
    "echo not json": "expected an object",
    '["echo","hi"]': "expected an object",
    '{"id":"a","shell":"true"}': "used twice",
    '{"shell":"true","timeout":"soon"}': "not a duration",
    '{"env":' + "[" * 100000: "nested more than 32",
}


@pytest.mark.parametrize("line", BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_bad_line_stops_a_file_and_spoils_only_itself_on_a_stream(rf, line):
    text = '{"id":"a","shell":"echo ran"}\n\n' + line + '\n{"shell":"exit 4"}\n'
    rf.write("jobs.jsonl", text)
    done = rf("batch", "--results", "r", "jobs.jsonl")
    assert (done.returncode, done.stdout) == (125, "") and not (rf.dir / "r").exists()
    assert "jobs.jsonl:3: " in done.stderr and BAD_LINES[line] in done.stderr
    done = rf("batch", "--json", "-k", input=text)
    records = parse_lines(done.stdout)
    assert [ending(r) for r in records] == [("exited", 0), ("start_failed", None), ("exited", 4)]
    assert done.returncode == 1 and "stdin:3: " in records[1]["error"]["message"]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("[ -d / ] && echo ran\n", "--format shell"),
        ('// jobs\n{"shell":"echo ran"}\n', "start a comment with #"),
        ('[{"shell":"echo ran"},\n', "not closed"),
        ("echo ran \\\n  more\n", "backslash"),
        (b'{"shell":"echo \xe9"}\n', "UTF-8"),
        (b"\x7fELF\x02\x01\x01\0\0\n", "NUL"),
        ("x" * (65 << 20), "64 MiB"),
    ],
    ids=range(7),
)
def test_what_is_ambiguous_does_not_run(rf, text, cause):
    rf.write("jobs", text)
    done = rf("batch", "jobs")
    assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr


def test_the_format_can_be_named(rf):
    assert rf("batch", "--format", "shell", input="[ -d / ] && echo ran\n").stdout == "ran\n"
    done = rf("batch", "--format", "json", input="echo ran\n")
    assert (done.returncode, done.stdout) == (1, "") and "expected an object" in done.stderr


@pytest.mark.each_backend
def test_a_stream_runs_each_job_as_it_arrives(rf):
    batch = rf.start("batch")
    for word in (b"one", b"two"):
        batch.stdin.write(b"echo " + word + b"\n")
        batch.stdin.flush()
        assert batch.stdout.readline() == word + b"\n"
    assert finish(batch).returncode == 0


def test_a_named_pipe_is_a_stream(rf):
    pipe = rf.fifo("pipe")
    batch = rf.start("batch", "pipe")
    pipe.write_text("echo through\n")
    assert finish(batch).stdout == "through\n"


def test_no_input_is_a_success(rf):
    assert rf("batch").returncode == 0


def test_repeats_have_keys_of_their_own_wherever_they_stand(rf):
    keys = [r["key"] for r in rf.batch(["echo a", "echo a", "echo b"])]
    moved = [r["key"] for r in rf.batch(["echo b", "echo a", "echo a"], "--timeout", 9)]
    assert len(set(keys)) == 3 and moved == [keys[2], keys[0], keys[1]]


def test_shards_are_even_and_keep_ids_and_keys(rf):
    rf.write("jobs", as_lines(["true"] * 10))
    whole = {(r["seq"], r["id"], r["key"]) for r in rf.batch(["true"] * 10)}
    shards = [
        parse_lines(rf("batch", "--json", "--shard", f"{i}/3", "jobs").stdout) for i in (1, 2, 3)
    ]
    assert list(map(len, shards)) == [4, 3, 3]
    assert {(r["seq"], r["id"], r["key"]) for shard in shards for r in shard} == whole
    assert rf("batch", "--shard", "0/3", "jobs").returncode == 125


@pytest.mark.parametrize("value", ["NaN", "-Infinity"])
def test_what_python_writes_for_no_number_is_named(rf, value):
    rf.write("jobs", f'{{"shell": "true", "timeout": {value}}}\n')
    assert "NaN or Infinity" in rf("batch", "jobs").stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_refused_with_its_cure(rf, encoding):
    done = rf("batch", input=CLEAN.encode(encoding))
    assert (done.returncode, done.stdout) == (125, "") and "byte-order mark" in done.stderr
