"""What users of GNU parallel expect, beside the real program."""

import random
import shlex
import time

import pytest
from harness import Server, as_lines, finish, need_programs, parse_lines, status_number
from test_every_key import job_with_every_key

SEVEN = [f"d/{n}.c" for n in range(7)]


def theirs(rf, *words, input=b""):
    need_programs("parallel")
    return finish(rf.spawn(["parallel", "--will-cite", "-k", *words]), input)


@pytest.mark.parametrize(
    "options, command",
    [
        ("-n3", "echo a{}b"),
        ("-n2", "echo {2} {1/} {#}"),
        ("-n0", "echo same"),
        ("-X -j3", "echo x{/}y{.} {#}"),
        ("-X -j2 -n3", "echo"),
        ("-X -j1", "echo"),
        ("-I @", "echo a@b {}"),
    ],
)
@pytest.mark.parametrize("form", ["words", "line", "stdin"])
def test_several_items_in_a_job(rf, options, command, form):
    lists, items = ([], "\n".join(SEVEN)) if form == "stdin" else ([":::", *SEVEN], "")
    ours = ["--shell-line", command] if form == "line" else ["--", *command.split()]
    done = rf("batch", "-k", *options.split(), *ours, *lists, input=items)
    assert done.stdout == theirs(rf, *options.split(), command, *lists, input=items).stdout != ""


@pytest.mark.parametrize("line", ['printf "<%s>" "p{}"', "x=$(printf '<%s>' p{}); echo -n \"$x\""])
def test_x_keeps_each_item_one_word_and_no_code(rf, line):
    items = ["a b", "$(echo no)", "'", '"; echo no', ""]
    done = rf("batch", "-X", "-j1", "--shell-line", line, ":::", *items)
    assert done.stdout == "".join(f"<p{item}>" for item in items)


@pytest.mark.parametrize("command", [["--", "echo"], ["--shell-line", "echo $(echo {})"]])
def test_x_fills_no_command_beyond_what_linux_runs(rf, command):
    items = [f"{n:040}" for n in range(6000)]
    done = rf("batch", "-X", "-j1", *command, input="\n".join(items))
    assert done.stdout.split() == items and 1 < done.stdout.count("\n") < 12


def test_each_item_of_a_bundle_gets_its_own_grant(rf):
    done = rf("batch", "-n2", "--produce", "out/{}", "--shell-line", "touch out/{1} out/{2}",
              ":::", "a", "b")
    assert done.returncode == 0 and {p.name for p in (rf.dir / "out").iterdir()} == {"a", "b"}


def test_linked_lists_tell_what_they_leave_out(rf):
    assert "1 item" in rf("batch", "--", "true", ":::", "a", "b", ":::+", "1").stderr


@pytest.mark.parametrize("options", ["--block 64", "-n 7"])
def test_pipe_cuts_where_parallel_does(rf, options):
    words, text = ["--pipe", *options.split()], "".join(f"{n:07}\n" for n in range(100)) + "end"
    expected = theirs(rf, *words, "wc -c", input=text).stdout
    assert rf("batch", "-k", *words, "--", "wc", "-c", input=text).stdout == expected != ""


@pytest.mark.parametrize("block", ["1", "1K", "1M"])
def test_pipe_loses_no_byte_and_cuts_no_line(rf, block):
    generator = random.Random(5)
    data = b"\xff\xfea\0\r\n" + generator.randbytes(20_000) + b"x" * 70_000 + b"\n\nlast"
    rf.mkdir("parts")
    done = rf("batch", "--pipe", "--block", block, "--stdout-file", "parts/{#}", "--", "cat",
              input=data)
    paths = sorted((rf.dir / "parts").iterdir(), key=lambda path: int(path.name))
    parts = [path.read_bytes() for path in paths]
    assert done.returncode == 0 and b"".join(parts) == data
    assert all(part.endswith(b"\n") for part in parts[:-1])


@pytest.mark.unsanitized
def test_pipe_holds_only_a_few_blocks(rf):
    process = rf.start("batch", "--pipe", "-j2", "--", "sh", "-c", "cat > /dev/null")
    for _ in range(200):
        process.stdin.write((b"x" * 1023 + b"\n") * 1024)
    assert status_number(process.pid, "VmHWM") < 64 << 10
    assert finish(process).returncode == 0


@pytest.mark.parametrize(
    "halt, codes",
    [
        ("now,success=1", "1 2 0 0 3"),
        ("soon,success=2", "0 1 0 1 0"),
        ("soon,success=1", "1 1"),
        ("soon,fail=30%", "1 0 1 0 1 0 0 0 0 0"),
        ("soon,success=50%", "0 1 0 0"),
        ("soon,done=2", "0 0 0"),
        ("never", "1 0"),
    ],
)
def test_halt_stops_where_parallel_does(rf, halt, codes):
    words, line, items = ["-j1", "--halt", halt], "echo {}; exit {}", codes.replace(" ", "\n")
    expected = theirs(rf, *words, line, input=items)
    done = rf("batch", *words, "--shell-line", line, input=items)
    assert (done.stdout, done.returncode) == (expected.stdout, min(expected.returncode, 1))


def test_a_resumed_search_that_had_succeeded_runs_nothing(rf):
    words = ["-j1", "--halt", "now,success=1", "--results", "r", "--resume", "--shell-line"]
    for _ in range(2):
        done = rf("batch", *words, "echo {}; exit {}", ":::", 1, 0, 2)
        assert (done.returncode, done.stdout) == (0, "1\n0\n")
    assert [record["attempt"] for record in rf.records("r") if record["started_at"]] == [1, 1]


def test_delay_keeps_starts_apart(rf):
    began = time.monotonic()
    rf.batch(["true"] * 3, "-j3", "--delay", "200ms")
    assert time.monotonic() - began >= 0.4


@pytest.mark.parametrize("slots, count", [("200%", 2), ("1%", 1), ("+2", 3), ("-5", 1), ("0", 9)])
def test_slots_count_from_the_cpus(rf, slots, count):
    words = ["--dry-run", "-X", f"-j{slots}", "--", "echo", ":::", *"123456789"]
    assert rf("batch", *words, under=["taskset", "1"]).stdout.count("\n") == count


def test_j0_runs_all_at_once(rf, sleeper):
    rf.start("batch", "-j0", "--no-append", "--", *sleeper.argv, ":::", *range(40))
    sleeper.await_count(40)


def test_another_shell_runs_lines_and_words(rf):
    bash = ["batch", "--shell", "bash"]
    assert rf(*bash, input="echo {1..3}").stdout == "1 2 3\n"
    assert rf(*bash, "--", "cat", "<<<", "{}", "| cat", ":::", "$(id) x").stdout == "$(id) x\n"
    assert rf(*bash, "-IX", "--shell-line", "echo $X X", ":::", "\\';id;#").stdout == "\\';id;#\n"


def test_dry_run_prints_jobs_that_run_the_same(rf):
    job = job_with_every_key(rf, "") | {"files": {"/a": {"base64": "/w==", "executable": True}}}
    whole = rf("batch", "--dry-run", "--json", input=as_lines([job]))
    assert set(parse_lines(whole.stdout)[0]) == set(job)
    assert rf("batch", "--dry-run", "--json", input=whole.stdout).stdout == whole.stdout
    words = ["--env", "A={}", "--timeout", "1.5", "--shell-line", "echo $A {}", ":::", "'", "'"]
    jobs = rf("batch", "--dry-run", "--json", *words).stdout
    direct, again = (rf("batch", "--json", "-k", *each, input=jobs) for each in (words, []))
    for name in ("key", "stdout", "limits"):
        assert len({str([r[name] for r in parse_lines(d.stdout)]) for d in (direct, again)}) == 1
    assert Server(rf).run(**parse_lines(jobs)[0])["stdout"] == "' '\n"
    done = rf("batch", "--dry-run", "--json", "--", "echo", ":::", "\udcff")
    assert (done.returncode, done.stdout) == (1, "") and "not UTF-8" in done.stderr


@pytest.mark.parametrize(
    "words, cause",
    [
        ("-X -- echo {1} ::: a", "leave items out"),
        ("-X --shell-line 'echo $(pwd)/{}' ::: a b", "variable"),
        ("-X --shard 1/2 -- echo ::: a", "-j"),
        ("-n2 -- echo {3} ::: a", "{3}"),
        ("-n2 jobs", "template"),
        ("-n2 --shell-line 'x={}; echo $x' ::: a id", "assignment"),
        ("--shell-line 'true; A=1 x=p{} env' ::: a ::: id", "assignment"),
        ("-X -j1 --shell-line 'x=\"{}\"; echo $x' ::: a b", "assignment"),
        ("-n2 --shell-line 'echo $(echo out/){2}' ::: a b c", "too few"),
        ("-n2 --write out/{2} -- echo {} ::: a b c", "too few"),
        ("-n2 --shell-line 'echo out/{2}' ::: a b c", "too few"),
        ("-N2 -- echo", "-n N"),
        ("--lb -- echo", "--line-buffer"),
        ("-- echo :::+ a", "first"),
        ("--pipe -- cat {}", "no item"),
        ("--pipe -- cat ::: a", "--pipe"),
        ("--block 1K -- cat", "--pipe"),
        ("--shell fish -- echo ::: a", "quote"),
        ("--halt now,fail=10%", "how many"),
        ("--halt now,fail=200%", "share"),
        ("-j x", "200%"),
    ],
)
def test_what_cannot_be_meant_is_refused(rf, words, cause):
    done = rf("batch", *shlex.split(words))
    assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr


@pytest.mark.parametrize("command", ["run", "batch", "bench", "serve", "slurm"])
def test_a_long_help_opens_with_a_few_options(rf, command):
    text = rf(command, "--help").stdout
    first = text.split("\n\n")[2].splitlines()
    options = [line for line in first if line[:7].strip().startswith("-")]
    assert first[0] == "Most used:" and 3 < len(options) < 10
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    "line",
    ["(({} > 1))", "echo $[{}+1]", "echo ${s:{}}", '[[ "{}" -gt 1 ]]', "[[ 3 -ne {} ]]", "a[{}]=1"]
    + ['echo $(("{}" + 1))', '(("{}" > 1))', "echo ${s:{#}:{}}", "echo ${s:${i}:{}}", "a=([{}]=1)"]
    + ["echo ${a[@]:{}}", 'echo "${a[@]:0:{}}"', "echo ${@:{}}", "echo $[a[0]+{}]"]
    + ["[[ {}\t-gt 1 ]]", "[[ {}+a[0] -gt 1 ]]", 'echo "${#a[{}]}"']
    + ["[[ x != *[[:space:]]* && {} -gt 1 ]]", "[[ ${a[b[0]]} -lt {} ]]", "# it's\n(({} > 1))"]
    + ["[[ 1 -lt $(echo 1|cat)+{} ]]", "[[ ( {} -gt 1 ) ]]", "echo $([[ {} -gt 1 ]])"]
    + ["a[1 + {}]=1", "a=(x\n[{}]=1)", "unset a[{}]"],
)
def test_where_bash_would_evaluate_an_item_it_must_be_plain(rf, line):
    words = ["batch", "--shell", "bash", "--shell-line", line, ":::"]
    assert rf(*words, 2).returncode == 0
    done = rf(*words, "a[$(echo ran >&2)]")
    assert done.returncode == 125 and ("not an integer" in done.stderr or "for code" in done.stderr)


@pytest.mark.parametrize(
    "line",
    ["out=$(pwd)/{}", 'A="p q" x={}', "d=`echo a b` x={}", 'x="a b"{}', "\tx={}", "x+={}"]
    + ["if false; then :; elif x={}; then :; fi", "case 1 in 1) x={};; esac", "time x={}"]
    + ["< {} sort", "2>&1 x={}", "f() { x={}; }", "echo $(x={})", "x=${y:-a b}{}", "a[0]={}"]
    + ["echo a # it's\nx={}", 'echo "$(case 1 in 1) x={};; esac)"', "{fd}>/dev/null x={}"]
    + ["x=$(case 1 in 1) echo a;; esac){}", "for ((i=0;i<1;i++)) do x={}; done", "x=$[1 + 1]{}"]
    + ["if [[ 1 ]] then x={}; fi", "if ((1)) then x={}; fi", "if { :; } then x={}; fi"]
    + ["for i do x={}; done", "a[1 + 1]={}", 'x=${y:-"}" b}{}'],
)
def test_no_second_item_becomes_a_command(rf, line):
    done = rf("batch", "-n2", "--shell", "bash", "--shell-line", line, ":::", "a", "id")
    assert done.returncode == 125 and "takes one item" in done.stderr


@pytest.mark.parametrize(
    "line, said",
    [
        ('echo "?a=1&id={}"', "?a=1&id=p q"),
        ("x=$(echo {}); echo $x", "p q"),
        ("x=({}); echo ${x[1]}", "q"),
        ("echo 2>&1 $(echo) x={}", "x=p q"),
        ("echo \"job[{1}]\" 'a[{2}]'", "job[p] a[q]"),
        ("echo $'a\\t{1}\\t\\''", "a\tp\t'"),
        ("[[ $(echo {} | wc -w) -gt 1 && $(wc -c <<< {1}) -gt 1 ]] && echo yes", "yes"),
        ('echo "^[[:alpha:]_]+" -v {}', "^[[:alpha:]_]+ -v p q"),
        ("x=( $([ -n {1} ] && echo y) ); echo $x", "y"),
        ("echo a[1m; echo {}", "a[1m\np q"),
        ("x=${y:-{}}; echo $x", "p q"),
        ("echo do x={} ${y:- #} a#{1}", "do x=p q # a#p"),
    ],
)
def test_what_only_looks_like_such_a_place_takes_any_items(rf, line, said):
    done = rf("batch", "-n2", "--shell", "bash", "--shell-line", line, ":::", "p", "q")
    assert done.stdout == said + "\n", done.stderr


@pytest.mark.parametrize(
    "line",
    ["# don't\necho {}", 'true;# a " (\necho {}', "true # {} \\\necho {}", "# it's\necho"]
    + ["echo `true # it's`{}", 'echo "$(case 1 in 1) echo {};; esac)"']
    + ['echo "$(# it\'s\necho {})"', "(# it's\necho {})"],
)
def test_comments_and_patterns_do_not_upset_the_quoting(rf, line):
    item = "a  'b\nid"
    assert rf("batch", "--shell-line", line, ":::", item).stdout == item + "\n"


@pytest.mark.parametrize("target", ["{}.log", '"{}.log"', "$(echo {}).log"])
def test_a_target_that_bash_expands_twice_takes_only_plain_items(rf, target):
    words = ["batch", "--write", ".", "--shell", "bash", "--shell-line", f"echo hi >& {target}"]
    assert rf(*words, ":::", "a").returncode == 0 and rf.read("a.log") == "hi\n"
    done = rf(*words, ":::", "price$5")
    assert done.returncode == 125 and "2>&1" in done.stderr


def test_slurm_takes_no_program_for_its_file_of_jobs(rf):
    rf.write("solve", "#!/bin/sh\necho solved\n")
    (rf.dir / "solve").chmod(0o755)
    done = rf("slurm", "--shards", 1, "--dir", "run", "--", "./solve", "--input={}", input="a\n")
    assert done.returncode == 125 and ":::: -" in done.stderr


def test_other_syntax_of_bash_takes_any_item(rf):
    line = "[[ -n {} ]] && echo $'a\\'b' ${no:-{}} {}"
    assert rf("batch", "--shell", "bash", "--shell-line", line, ":::", "x").stdout == "a'b x x\n"
