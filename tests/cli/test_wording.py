"""What is said of a word that means nothing here."""

import pytest
from harness import finish

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "option, advice",
    [
        ("--joblog", "--results FILE"),
        ("--eta", "progress"),
        ("--ro-bind", "--read PATH"),
        ("--shuf", "not supported"),
        ("--frobnicate", "not supported"),
        ("--tab", "not supported"),
        ("--timout", "did you mean --timeout?"),
        ("--jbos", "did you mean --jobs?"),
        ("--mem", "did you mean --memory?"),
    ],
)
def test_an_option_is_guessed_only_for_a_near_miss(rf, option, advice):
    done = rf("batch", option)
    assert done.returncode == 125 and advice in done.stderr
    assert ("did you mean" in done.stderr) == ("did you mean" in advice)


@pytest.mark.parametrize(
    "key, advice", [("deps", "not supported"), ("outputs", "'produce'"), ("zebra", "jobs.md")]
)
def test_a_key_gets_its_equivalent_and_no_far_guess(rf, key, advice):
    said = rf("batch", rf.write("jobs", f'{{"argv":["true"],"{key}":1}}\n')).stderr
    assert advice in said and "did you mean" not in said


def test_a_command_is_guessed_only_for_a_near_miss(rf):
    assert "did you mean 'batch'" in rf("bacth").stderr
    assert "there are: run, batch" in rf("status").stderr


@pytest.mark.parametrize("word", ["{= s/a/b/ =}", "{2=$_++=}", "{..}", "{##}", "x{/..}", "{+.}"])
def test_a_placeholder_that_we_lack_gets_one_notice(rf, word):
    done = rf("batch", "--", "echo", word, "{}", ":::", "a", "b")
    assert sorted(done.stdout.splitlines()) == [f"{word} a", f"{word} b"]
    assert done.stderr.count("is not a placeholder") == 1


@pytest.mark.parametrize("line", ["echo {} | awk '{print $1}'", "echo ${##} {1..3} {}"])
def test_other_braces_get_none(rf, line):
    assert rf("batch", "--shell-line", line, ":::", "a").stderr == ""


def test_an_ending_that_is_ignored_gets_one_notice(rf):
    said = rf("batch", "--results", "out.csv", "--", "true", ":::", "a", "b").stderr
    assert said.count("ringfence report --csv") == 1
    assert "report --html" in rf("report", "-o", "r.HTML", "out.csv").stderr
    assert "report --junit" in rf("report", "--csv", "-o", "r.xml", "out.csv").stderr
    assert "report --csv" in rf.run("--result", "r.csv", "true").stderr
    assert "--export-csv" in rf("bench", "-Nr2", "--export-json", "b.csv", "true").stderr
    for fitting in (["--html", "-o", "r.html"], ["--trace", "-o", "t.json"], ["-o", "r.txt"]):
        assert rf("report", *fitting, "out.csv").stderr == ""


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "words, advice",
    [
        (["batch", "cat {} | wc", ":::", "a/b"], "--shell-line"),
        (["batch", "cat {} | wc", ":::", "a"], "--shell-line"),
        (["run", "--read", "absent", "true"], "ran without the read grant '"),
        (["run", "--memory", "256", "--", "sleep", "100"], "raise it, as in 512M"),
        (["batch", "--timeout", "{}", "--", "true", ":::", "1s"], "takes no placeholder"),
        (["batch", "--memory", "{2}", "--", "echo", ":::", "a", ":::", "9M"], "JSON"),
        (["bench", "-N", "sh -c 'exit 20'"], "--success 20"),
    ],
)
def test_a_newcomers_mistake_gets_its_cure(host, words, advice):
    assert advice in host(*words).stderr


def test_a_redirection_that_was_meant_for_the_job_gets_its_cure(rf):
    line = rf.line("run", "--produce", "out", "--", "date") + " > out"
    assert "--shell-line" in finish(rf.spawn(["sh", "-c", line])).stderr


def test_the_clients_help_names_its_server(rf):
    assert "RINGFENCE_SERVER" in finish(rf.spawn([f"{rf.path}-client", "--help"])).stdout
