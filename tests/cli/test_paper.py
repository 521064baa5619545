"""The tables and plots that go into a paper, and the recipe that makes them."""

import datetime
import json
import platform
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from harness import SOURCE, as_lines, finish, need_programs
from pages import texts

STUDY = ["--by", "tool", "--across", "input"]
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = r"[1]* \input{x} 5% & #1 $a^b$ ~ <img src=x> | `c` -- é 中"


def compiled(rf, name):
    """The text of the PDF that a paper with these tables gives."""
    pdflatex, pdftotext = need_programs("pdflatex", "pdftotext")
    rf.write("paper.tex", r"\documentclass{article}\begin{document}\input{%s}\end{document}" % name)
    done = finish(rf.spawn([pdflatex, "-halt-on-error", "-no-shell-escape", "paper.tex"]))
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
    return subprocess.check_output([pdftotext, "-layout", rf.dir / "paper.pdf", "-"], text=True)


def write_study(rf, times, name="r", **more):
    """`times` gives each tool's CPU seconds on each input. None is a timeout, at 10 s."""
    model = rf.job(shell="echo", label={"tool": "t"}, timeout=10, measure=True) | {"sys_s": 0}
    ends = {True: {"outcome": "timed_out", "succeeded": False, "user_s": 10}, False: {}}
    records = [
        model
        | {"key": f"{tool}{n}", "labels": {"tool": tool, "input": f"i{n}"}, "user_s": seconds}
        | ends[seconds is None]
        | more
        for tool, each in times.items()
        for n, seconds in enumerate(each)
    ]
    rf.write(name, as_lines(records))


def plot(rf, name):
    return ElementTree.parse(rf.dir / name).getroot()


def words_of(svg, kind=None):
    return [text.text for text in svg.iter(SVG + "text") if kind in (None, text.get("class"))]


def test_totals_have_par_2_and_peak_memory_and_one_unit_a_column(rf):
    write_study(rf, {"a": [0.002, 3, None], "b": [1, 2, 3]}, memory_peak_bytes=5 << 20)
    totals = json.loads(rf("report", *STUDY, "--json", "r").stdout)["totals"]
    assert [total["par2_s"] for total in totals] == [23.002, 6]
    assert totals[0]["peak_memory_bytes"] == 5 << 20
    lines = rf("report", *STUDY, "--markdown", "r").stdout.splitlines()
    assert "| a | 2 of 3 | 1 | 0 | 3.002 | 23.002 | 5.0 |" in lines and "### CPU time (s)" in lines
    assert {"| i0 | 0.002 | 1.000 |", "| i2 | timeout | 3.000 |"} <= set(lines)
    write_study(rf, {"a": [1, None]}, limits={}, wall_s=4)
    total = json.loads(rf("report", *STUDY, "--json", "--metric", "wall", "r").stdout)["totals"][0]
    assert (total["par2_s"], total["solved_wall_s"]) == (None, 4)


def test_plots_have_titles_a_limit_and_counts(rf):
    write_study(rf, {"a": [1, 1, 1, None, None], "b/../<b>": [2, 2, 2, None, None]})
    assert rf("report", *STUDY, "--svg", "new/plots", "r").returncode == 0
    cactus, scatter = (plot(rf, f"new/plots/{name}.svg") for name in ("cactus", "scatter-a-b_b"))
    assert {"inputs solved", "CPU time (s)", "time limit: 10 s"} <= set(words_of(cactus))
    assert {"a: CPU time (s)", "b/../<b>: CPU time (s)"} <= set(words_of(scatter))
    assert words_of(scatter, "count") == ["3", "2"]
    (limit,) = [line for line in cactus.iter(SVG + "line") if line.get("class") == "limit"]
    (tick,) = [text for text in cactus.iter(SVG + "text") if text.text == "10"]
    assert float(limit.get("y1")) == pytest.approx(float(tick.get("y")), abs=5)


def test_a_tool_keeps_its_colour_whatever_else_is_in_the_study(rf):
    def colours(*tools):
        write_study(rf, {tool: [1, 2] for tool in tools})
        rf("report", *STUDY, "--svg", "p", "r")
        lines = plot(rf, "p/cactus.svg").iter(SVG + "polyline")
        return dict(zip(tools, (line.get("stroke") for line in lines)))

    three, two = colours("minisat", "picosat", "cadical"), colours("cadical", "minisat")
    assert len(set(three.values())) == 3 and two.items() <= three.items()


@pytest.mark.parametrize("times", [[None], [0], [1e-6, 1e6]])
def test_a_study_with_little_to_draw_gives_sound_plots(rf, times):
    write_study(rf, {"a": times, "b": times}, limits={})
    rf("report", *STUDY, "--svg", "p", "r")
    for name in ("p/cactus.svg", "p/scatter-a-b.svg"):
        assert words_of(plot(rf, name)) and not re.search(r"nan|inf\b", rf.read(name))


def test_a_large_table_is_cut_to_fit_the_page(rf):
    write_study(rf, {f"SOLVER-{n}": [1 + n] * 100 for n in range(12)})
    rf("report", *STUDY, "--latex", "-o", "t.tex", "r")
    assert compiled(rf, "t").count("12.000") == 100


@pytest.mark.parametrize("grouping", [STUDY, ["--by", "tool"], []], ids=["study", "groups", "all"])
def test_extracted_text_stays_text(rf, browser, grouping):
    rf.job("--results", "r", argv=["echo", HOSTILE], label={"tool": "a_b", "input": "*"})

    def report(form):
        return rf("report", *grouping, "--extract", "#v=.+", form, "r").stdout

    browser.get(rf.write("page.html", report("--html")).as_uri())
    assert HOSTILE in texts(browser, "td") and texts(browser, "img") == []
    escaped = r"\[1\]\* \\input{x} 5% &amp; #1 \$a^b\$ \~ &lt;img src=x&gt; \| \`c\` -- é 中"
    assert f"| {escaped} |" in report("--markdown")
    rf.write("t.tex", report("--latex"))
    text = compiled(rf, "t")
    for part in ("[1]*", r"\input{x}", "5% & #1", "b$", "<img", "src=x>", "--", "[U+4E2D]", "#v"):
        assert part in text


def test_the_page_states_its_conditions_and_lets_one_choose_a_pair(rf, browser):
    write_study(rf, {"a": [1], "b": [2], "c": [None]})
    (record, *rest) = rf.records("r")
    rf.write("r", as_lines([record | {"machine": record["machine"] | {"swapped": True}}, *rest]))
    browser.get(rf.write("page.html", rf("report", *STUDY, "--html", "r").stdout).as_uri())
    day = datetime.datetime.fromisoformat(record["started_at"][:19]).date()
    for part in (str(day), platform.node(), platform.release(), "timeout 10 s"):
        assert part in texts(browser, "p")[0]
    assert "swapped" in texts(browser, ".warn")[0]
    assert "a: CPU time (s)" in texts(browser, ".scatter:not([hidden]) text")
    browser.find_elements("css selector", "option")[2].click()
    shown = texts(browser, ".scatter:not([hidden]) text")
    assert "c: CPU time (s)" in shown and "a: CPU time (s)" not in shown


def test_bench_compares_within_each_value_and_describes_the_machine(rf):
    words = ["-N", "-r2", "-L", "n", "1,2", "--timeout", 9, "--export-json", "-"]
    done = rf("bench", *words, "--export-markdown", "m", "true {n}", "echo {n}")
    export = json.loads(done.stdout)
    ratios = [(r["command"], r["ratio"]["to"]) for r in export["results"] if "ratio" in r]
    assert [(one[-1], other[-1]) for one, other in ratios] == [("1", "1"), ("2", "2")]
    assert len(export["conclusions"]) == 2 and export["limits"]["timeout"]["max"] == 9
    assert export["machines"][0]["kernel"] == platform.release() in rf.read("m")
    assert len(json.loads(rf("bench", *words, "true {n}").stdout)["conclusions"]) == 1


@pytest.mark.unsanitized
def test_three_solvers_go_from_a_sheet_to_a_paper(rf):
    *_, picosat = need_programs("minisat", "cadical", "picosat")
    recipe = shutil.copytree(SOURCE / "tools/examples", rf.outside / "examples") / "sat-study"
    rf.env["PATH"] = f"{rf.dir}/bin:{rf.programs}:{rf.env['PATH']}"
    first = finish(rf.spawn([recipe]))
    assert first.returncode == 0 and first.stdout.count("15 of 15") == 3, first.stderr
    assert "compared on 15 inputs, and the answers differ on none" in first.stdout
    assert {record["exit_code"] for record in rf.records("study.jsonl")} == {10, 20}

    lie = 'case "$*" in *200-1*) echo c 7 conflicts; echo s SATISFIABLE; exit 10; esac'
    rf.write("bin/picosat", f'#!/bin/sh\n{lie}\nexec {picosat} "$@"', 0o755)
    second = finish(rf.spawn([recipe, 2]))
    assert second.returncode == 0 and len(rf.records("study.jsonl")) == 90
    assert finish(rf.spawn([recipe, 2])).stdout == second.stdout
    names = [f"{tool} (seed={n})" for tool in ("minisat", "picosat", "cadical") for n in (1, 2)]
    assert words_of(plot(rf, "plots/cactus.svg"), "legend") == names
    conflicts = second.stdout.split("\nconflicts\n")[1].split("\n\n")[0].splitlines()[1:]
    assert len(conflicts) == 15 and all(re.search(r"( +\d+){6}$", row) for row in conflicts)
    assert [row.split()[0] for row in conflicts if "(disputed)" in row] == ["200-1"]
    (disputed,) = second.stdout.split("Disagreements\n")[1].split("\n\n")[0].splitlines()[1:]
    assert "200-1" in disputed and "'SATISFIABLE' (exit 10) from picosat (seed=2)" in disputed
    paper = compiled(rf, "tables")
    assert all(name in paper for name in names) and "Disagreements" in paper and "PAR-2" in paper
