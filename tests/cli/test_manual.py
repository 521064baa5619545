"""The manual says what the programs do: its examples run, and its tables and links are right."""

import os
import re
import shutil

import pytest
from harness import SOURCE, job_keys_in_help, need_programs
from transcripts import agrees, run_steps, steps_in

pytestmark = pytest.mark.unsanitized

GUIDES = sorted(SOURCE.glob("docs/guides/*.md"))
PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md")), *GUIDES]
NEEDS = {"studies.md": ["minisat", "picosat"], "builds.md": ["make", "cc"]}


def name_of(page):
    return str(page.relative_to(SOURCE))


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def names_in_table(page, heading):
    """The names in the first column of the table under that heading."""
    section = (SOURCE / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return sorted(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)", section, re.M))))


@pytest.mark.parametrize("page", [PAGES[0], *GUIDES], ids=name_of)
def test_the_commands_print_what_the_page_shows(host, page):
    need_programs(*NEEDS.get(page.name, []))
    host.write("README.md", PAGES[0].read_text())
    for directory in ("tools/examples", "tools/python"):
        shutil.copytree(SOURCE / directory, host.dir / directory)
    (host.mkdir("build") / "bin").symlink_to(host.programs)
    steps = steps_in(page.read_text())
    results = run_steps(host, steps)
    assert len(results) == len(steps) > 0
    for step, (output, status) in zip(steps, results):
        assert agrees(step.output, output), f"$ {step.command}\n{output}"
        assert status == 0 or step.output, f"$ {step.command}\nfailed in silence"


def test_no_command_of_the_readme_or_a_guide_goes_untested():
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[0].read_text(), re.S | re.M)
    (set_up,) = [text for kind, text in blocks if kind != "console"]
    # CI runs these two as its stages of the same names.
    assert re.findall(r"^\S+", set_up, re.M) == ["tools/scripts/demo", "tools/scripts/test"]
    for guide in GUIDES:
        assert set(re.findall(r"^```(.*)", guide.read_text(), re.M)[::2]) == {"console"}


def test_a_command_may_take_several_lines():
    page = "```console\n$ a \\\n  b\nout\n$ c <<'END'\n$ d\nEND\n```\ntext\n```console\n$ e\n```"
    assert steps_in(page) == [("a \\\n  b", "out\n"), ("c <<'END'\n$ d\nEND", ""), ("e", "")]


@pytest.mark.parametrize(
    "printed, actual, is_same",
    [
        ("2 jobs in 1.5 ms", "2 jobs  in 2 s", True),
        ("2 jobs in 1.5 ms", "3 jobs in 1.5 ms", False),
        ("a\n...\nd ...", "a\nb\nc\nd e", True),
        ("a\n...\nd", "a\nd\ne", False),
        ("", "an error", False),
    ],
)
def test_only_figures_and_elided_text_may_differ(printed, actual, is_same):
    assert agrees(printed, actual) == is_same


def test_the_table_of_keys_lists_each_key_once(rf):
    only_in_json = {"argv", "shell", "stdin", "files"}
    assert names_in_table("docs/jobs.md", "Keys") == sorted(job_keys_in_help(rf) | only_in_json)


def test_the_table_of_fields_lists_each_field_once(rf):
    rows = re.findall(r'field\("(\w+)"', (SOURCE / "core/record/fields.hpp").read_text())
    # A stream's row gives several keys, and the journal adds one of its own.
    fields = {*rows, *rf.job(shell=":"), "printed"}
    assert names_in_table("docs/records.md", "Fields") == sorted(fields)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.M)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in anchors, f"{path}#{anchor}"


def test_the_readme_links_to_each_page():
    linked = set(re.findall(r"\]\((docs/[^)#]*\.md)", PAGES[0].read_text()))
    assert linked == set(map(name_of, PAGES[1:]))


def test_each_page_that_the_code_names_exists():
    sources = [
        path
        for directory in ("core", "shim", "uring", "tools", "bench")
        for path in (SOURCE / directory).rglob("*.*")
        if path.suffix in (".cpp", ".hpp", ".py", ".1")
    ]
    pattern = r"docs/([a-z-]+\.md)|([a-z-]+\.md),? in (?:the manual|share)"
    named = {"".join(each) for path in sources for each in re.findall(pattern, path.read_text())}
    assert "jobs.md" in named and named <= set(os.listdir(SOURCE / "docs"))
