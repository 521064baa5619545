import pytest
from harness import parse_lines

pytestmark = pytest.mark.quick

CLEAN = 'tool,input file,size\nzip,"a,b;c.txt",007\ntar,"say ""é""\nagain", 1.50\n'
ROWS = [["zip", "a,b;c.txt", "007"], ["tar", 'say "é"\nagain', " 1.50"]]
NAMES = ["tool", "input file", "size"]
BODY = CLEAN.partition("\n")[2]


def parted_by(mark):
    return CLEAN.replace(",", mark).replace(f"a{mark}b", "a,b")


def jobs_of(rf, sheet, *words):
    rf.write("s", sheet)
    done = rf("batch", "--dry-run", "--json", "--header", "--sheet", "s", *words)
    assert done.returncode == 0 and ("{" not in "".join(words) or done.stderr == ""), done.stderr
    return parse_lines(done.stdout)


@pytest.mark.parametrize(
    "sheet",
    [
        CLEAN,
        parted_by(";"),
        parted_by("\t"),
        "sep=|\n" + parted_by("|"),
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("\r\nagain", "\nagain"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip(),
        "\n,,\n" + CLEAN.replace("\nzip", "\n\n , ,\nzip") + ",,\n\n",
        "Runs of March\n" + CLEAN,
        "Runs;;\n;;\n" + parted_by(";"),
        "Runs, March\n\n" + parted_by("\t"),
        "Made by,us\n\n" + CLEAN,
        "Report,,2024\n\n" + CLEAN,
        ",,Runs\n\n" + CLEAN,
        ' Tool ,\u00a0INPUT  FILE, "Size"\n' + BODY,
        "," + CLEAN.replace("\nzip", "\n0,zip").replace("\ntar", "\n1,tar"),
        "tool,input file,size,\n" + BODY.replace("007", "007,"),
    ],
)
def test_every_spelling_gives_what_the_clean_file_gives(rf, sheet):
    for command in (["{tool}", "{Input File}", "{size}"], []):
        jobs = jobs_of(rf, sheet, "--", "echo", *command)
        assert [job["argv"][1:] for job in jobs] == ROWS
        assert [job["label"] for job in jobs] == [dict(zip(NAMES, row)) for row in ROWS]


@pytest.mark.parametrize("mark", ",;\t")
def test_a_title_may_be_the_name_of_a_column(rf, mark):
    jobs = jobs_of(rf, "Tool\n\n" + parted_by(mark), "--", "echo", "{tool}")
    assert [job["argv"][1] for job in jobs] == ["zip", "tar"]


def test_the_commands_names_tell_a_header_from_a_title_of_its_width(rf):
    for sheet in ("Runs, March\na,b\n1,2\n", "Runs\na\n1\n"):
        assert rf("batch", "--sheet", "-", "--", "echo", "{a}", input=sheet).stdout == "1\n"


@pytest.mark.parametrize("above", ["3,4\n", "3,\n", "3,\n5,\n", "a,x\n3,4\n\n"])
def test_rows_above_a_named_header_that_may_be_data_get_a_notice(rf, above):
    done = rf("batch", "--sheet", "-", "--", "echo", "{a}", "{b}", input=above + "a,b\n1,2\n")
    assert done.stdout == "1 2\n" and "left out" in done.stderr


@pytest.mark.parametrize("sheet", [",size\n0,a\n1,b\n", ";size\n1;a\n2;b\n"])
def test_one_column_beside_row_numbers(rf, sheet):
    assert [job["label"] for job in jobs_of(rf, sheet, "--", "x", "{}")] == [
        {"size": "a"},
        {"size": "b"},
    ]


def test_a_header_of_numbers_is_not_blamed_on_a_separator_that_was_given(rf):
    done = rf("batch", "--header", "--colsep=,", "--sheet=-", "--", "echo", input=",0,1\n0,a,c\n")
    assert "holds numbers" in done.stderr and "--colsep" not in done.stderr


def test_cells_are_never_code(rf):
    cells = ["$(echo no)", "`echo no`", "'; echo no; '", '5" disk', "{b}", "=1+1", "*", ""]
    rf.write("s", "a\tb\n" + "".join(f"{cell}\tx\n" for cell in cells))
    done = rf("batch", "-k", "--sheet", "s", "--shell-line", "printf '<%s>' {a} \"{a}\" ${HOME:+}")
    assert done.stdout == "".join(f"<{cell}>" * 2 for cell in cells)


def test_lists_multiply_a_sheet_and_options_take_its_cells(rf):
    options = ["--label", "run={}", "--label", "n=own", "--id", "{file/.}-{1}"]
    jobs = jobs_of(rf, "file,n\nd/a.c,1\nb.c,2\n", *options, "--", "x", "{n}", ":::", "p", "q")
    assert [job["id"] for job in jobs] == ["a-p", "a-q", "b-p", "b-q"]
    assert jobs[1]["label"] == {"file": "d/a.c", "n": "own", "run": "q"}


def test_a_sheet_that_was_saved_anew_resumes(rf):
    for sheet, said in (("a,b\n1,2\n", "1\n"), ("Title\r\nB;A\r\n4;3\r\n2;1\r\n", "3\n1\n")):
        words = ["--sheet", "-", "--results", "r", "--resume", "-k", "--", "echo", "{a}"]
        assert rf("batch", *words, input=sheet).stdout == said
    assert len(rf.records("r")) == 2


@pytest.mark.parametrize(
    "sheet, cause",
    [
        ("x,y\n1,2\n", "no column 'a'; it has {x} {y}"),
        ("a,b\n1,2\n3\n", "line 3: the row ends before the column 'b'"),
        ("a,b\n1,2,5\n", "line 2: the cell '5' has no name"),
        ("a\n1,5\n", "--colsep"),
        (",a\nz,x\n", "the cell 'z' has no name"),
        ("A\na\n1\n", "lines 1 and 2 could each be the header"),
        ("A,x\n\na,b\n1,2\n", "lines 1 and 3 could each be the header"),
        ("a,A \n1,2\n", "two columns are named 'a'"),
        ('a,b\n1,"2\n3,4\n', "line 2: a quoted cell"),
        ('a;b\n"1" x;2\n"3";4\n', "line 2: a quoted cell"),
        ("a,b\n1,2\na,b\n", "line 3: this is the header again"),
        ("x,y;z\n1,2;3\n", "--colsep"),
        ("\n", "empty"),
        (b"a,b\n\xe9,2\n", "line 2: this is not UTF-8"),
    ],
)
def test_a_doubtful_sheet_gets_its_cause_and_nothing_runs(rf, sheet, cause):
    rf.write("s", sheet)
    done = rf("batch", "--sheet", "s", "--", "echo", "{a}")
    assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr


def test_colsep_settles_it_and_the_sheet_is_never_overwritten(rf):
    assert jobs_of(rf, "x,y;z\n1,2;3\n", "--colsep", ";", "--", "x", "{z}")[0]["argv"][1] == "3"
    words = ["--sheet", "s", "--colsep", ";", "--results", "s", "--overwrite", "--", "true"]
    assert rf("batch", *words).returncode == 125 and rf.read("s") == "x,y;z\n1,2;3\n"


def test_a_space_after_every_separator_stays_with_a_notice(rf):
    done = rf("batch", "--sheet", "-", "--", "echo", "<{b}>", input="a, b\n1, 2\n")
    assert done.stdout == "< 2>\n" and "starts with a space" in done.stderr


@pytest.mark.parametrize(
    "sheet, said",
    [
        ("10,20\n30,40\n", "holds numbers"),
        ("10,20,\n30,40,\n", "holds numbers"),
        (",a,b\n10,x,y\n20,x,y\n", "left out the first column"),
        ("Title\n\n,a,b\n10,x,y\n", "left out the first column"),
        ("dose\n1,5\n2,5\n", "holds numbers"),
        ("input\na.txt\nb, final.txt\n", "took line 3 as the header, and left out 2 rows"),
        ("a,b\nu,v\nw,\nx,y,z\n", "line 4: the cell 'z' has no name"),
        ('a,b\nu,"v\nw"\nx,y,z\np,q,r\n', "line 4: the cell 'z' has no name"),
        ('file,\n"a\nb",\nc,x\nd,y\n', "lines 2 and 4 could each be the header"),
        ("tool,\na,\nb,x\nc,y\n", "lines 2 and 3 could each be the header"),
        ("file,\na,x\nb,y\n", "lines 1 and 2 could each be the header"),
        ("a,b\n", "no row below"),
    ],
)
def test_a_header_that_was_guessed_drops_no_row_in_silence(rf, sheet, said):
    assert said in rf("batch", "--header", "--sheet", "-", "--", "echo", "{}", input=sheet).stderr


def test_names_may_hold_dots_and_brackets(rf):
    sheet = "Runs\nfile.name,size (mb)\na,2\n"
    assert jobs_of(rf, sheet, "--", "x", "{file.name}")[0]["argv"] == ["x", "a"]
    assert "no column" in rf("batch", "--sheet", "s", "--", "x", "{size (gb)}").stderr
    assert "one sheet" in rf("batch", "--sheet", "s", "--sheet", "t", "--", "x").stderr


def test_a_sheet_whose_columns_are_not_named_must_say_whether_it_has_a_header(rf):
    rf.write("s", "a.png,640\nb.png,800\n")
    command = ["-k", "--sheet", "s", "--", "echo", "{1}", "{2}"]
    asked = rf("batch", *command)
    assert (asked.returncode, asked.stdout) == (125, "") and "--no-header" in asked.stderr
    done = rf("batch", "--no-header", *command)
    assert (done.stdout, done.stderr) == ("a.png 640\nb.png 800\n", "")
    assert rf("batch", "--header", *command).stdout == "b.png 800\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("inside", ["\n", "\r\n", "\r"])
def test_a_line_end_in_a_quoted_cell_stays_as_typed(rf, ending, inside):
    rf.write("s", f'a,b{ending}"x{inside}y",z{ending}')
    done = rf("batch", "--sheet", "s", "--", "printf", "%s|%s", "{a}", "{b}")
    assert (done.stdout, done.stderr) == (f"x{inside}y|z", "")


def test_a_nul_is_named_and_an_empty_row_is_no_news(rf):
    words = ["batch", "--header", "--sheet", "s", "--", "echo"]
    rf.write("s", "name\nx\0y\n")
    assert "NUL" in rf(*words).stderr
    rf.write("s", "name\n\nx\n")
    assert rf(*words).stderr == ""


@pytest.mark.parametrize("sheet", ["a\nb,1\n", "a,1\nb\n"])
def test_an_uneven_sheet_without_a_header_is_not_blamed_on_one(rf, sheet):
    done = rf("batch", "--no-header", "--sheet", rf.write("s", sheet), "--", "echo", "{2}")
    assert done.returncode == 125 and "line 2" in done.stderr and "header" not in done.stderr
