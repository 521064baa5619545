"""No job's output or stream file destroys an input, or another job's result."""

import pytest
from harness import parse_lines
from outputs import tree

pytestmark = [pytest.mark.quick, pytest.mark.threads]


def outcomes(done):
    return [record["outcome"] for record in parse_lines(done.stdout)]


@pytest.mark.parametrize(
    "option, path",
    [("--produce", "out/{name}"), ("--produce", "out/{name}/f"), ("--mkdir", "out/{name/.}")]
    + [("--stdout-file", "out/{name}/log"), ("--hide", "{name}"), ("--mount", "out/{name}:/m")],
)
def test_an_empty_cell_in_a_path_is_an_error_for_that_job(rf, option, path):
    rf.write("out/kept")
    rf.mkdir("out/a")
    rf.write("s.csv", "name,n\n,1\na,2\n")
    done = rf("batch", "--json", "-k", "--sheet", "s.csv", option, path, "--", "true", "{n}")
    empty, named = parse_lines(done.stdout)
    assert empty["outcome"] == "start_failed" and "empty" in empty["error"]["message"]
    assert named["started_at"] and (rf.dir / "out/kept").exists()


def test_an_empty_value_beside_other_text_is_a_name(rf):
    done = rf("batch", "--produce", "out/x{}", "--", "touch", "out/x{}", ":::", "")
    assert done.returncode == 0 and tree(rf.dir) == ["out", "out/x"]


def test_an_empty_parameter_in_a_path_stops_a_benchmark(rf):
    done = rf("bench", "-L", "n", "a,", "--mkdir", "out/{n}", "--runs", 1, "true {n}")
    assert done.returncode == 125 and "empty" in done.stderr


@pytest.mark.parametrize(
    "command",
    [["sort", "in.txt"], ["sort", "link"], ["dd", "if=./in.txt"], ["sh", "-c", "sort <'in.txt'"]]
    + [["bash", "-c", "--", "cat in.txt | sort"]],
)
@pytest.mark.parametrize("stream", ["stdout_file", "stderr_file"])
def test_a_stream_file_that_the_command_names_is_not_emptied(jailed, command, stream):
    jailed.write("in.txt", "b\na\n")
    (jailed.dir / "link").symlink_to("in.txt")
    record = jailed.job(argv=command, **{stream: "in.txt"})
    assert record["outcome"] == "start_failed" and "names it too" in record["error"]["message"]
    assert jailed.read("in.txt") == "b\na\n"


@pytest.mark.parametrize(
    "keys",
    [{"shell": f"sort {start}/in.txt"} for start in ("$PWD", "~/work", "$HOME/work")]
    + [{"shell": 'sort "$F"', "env": {"F": "in.txt"}}]
    + [{"shell": "sort ./${F}.txt", "env": {"F": "in"}}]
    + [{"argv": ["./script"], "read": "link"}, {"argv": ["in.txt"], "env": {"PATH": "."}}],
)
def test_nor_is_one_that_the_job_names_in_another_way(jailed, keys):
    jailed.write("in.txt", "kept", 0o755)
    (jailed.dir / "link").symlink_to("in.txt")
    jailed.write("script", "#!/bin/sh\nsort in.txt", 0o755)
    record = jailed.job(stdout_file="in.txt", **keys)
    assert "names it too" in record["error"]["message"] and jailed.read("in.txt") == "kept"


def test_nor_is_one_whose_name_only_looks_like_a_variable(rf):
    rf.write("$PATH", "kept")
    record = rf.job(argv=["sort", "$PATH"], stdout_file="$PATH")
    assert (record["outcome"], rf.read("$PATH")) == ("start_failed", "kept")


def test_a_stream_file_may_have_the_name_of_the_program(rf):
    rf.write("uname", "old")
    assert rf.job(argv=["uname"], stdout_file="uname")["exit_code"] == 0
    assert rf.read("uname") == "Linux\n"


def test_that_holds_under_the_name_of_a_mount_too(rf):
    rf.write("in.txt", "kept")
    record = rf.job(argv=["cat", "/src/in.txt"], mount=".:/src", stdout_file="in.txt")
    assert (record["outcome"], rf.read("in.txt")) == ("start_failed", "kept")


@pytest.mark.parametrize(
    "first, second",
    [
        ({"stdout_file": "d/x"}, {"stdout_file": "./d//x"}),
        ({"stdout_file": "d/x"}, {"stderr_file": "alias/x"}),
        ({"stdout_file": "d/x"}, {"stdout_file": "link"}),
        ({"stdout_file": "d/x"}, {"produce": "d/x"}),
        ({"stdout_file": "d/x"}, {"produce": "d/", "replace_dirs": True}),
        ({"produce": "d/x", "shell": "echo first > d/x"}, {"produce": "d/x/y"}),
    ],
)
def test_the_later_of_two_jobs_that_write_one_path_fails_to_start(rf, first, second):
    (rf.dir / "alias").symlink_to(rf.mkdir("d"))
    (rf.dir / "link").symlink_to("d/x")
    records = rf.batch([{"shell": "echo first", **first}, {"shell": "echo second", **second}])
    assert [record["outcome"] for record in records] == ["exited", "start_failed"]
    assert "an earlier job" in records[1]["error"]["message"] and rf.read("d/x") == "first\n"


def test_a_template_whose_names_collide_runs_the_other_jobs(rf):
    words = ["--stdout-file", "{/.}.log", "--stderr-file", "/dev/null", "--", "echo", ":::"]
    done = rf("batch", "--json", "-k", *words, "a/x.c", "b/x.c", "y.c")
    assert outcomes(done) == ["exited", "start_failed", "exited"] and rf.read("x.log") == "a/x.c\n"


@pytest.mark.parametrize("output", ["d", "d/f"])
def test_an_output_removes_neither_the_jobs_nor_our_own_output(rf, output):
    text = f'{{"shell": ":", "produce": "{output}", "replace_dirs": true}}\n'
    path = rf.write("d/f", text)
    assert "the batch's input" in rf("batch", "d/f").stderr
    with open(path, "a") as log:
        done = rf.run("--produce", output, "--replace-dirs", "--", "true", stdout=log)
    assert done.returncode == 125 and "redirected" in done.stderr and rf.read("d/f") == text
