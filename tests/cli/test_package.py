"""From an installed copy, moved after its installation, as an embedder would have it."""

import ctypes
import errno
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, SOURCE

pytestmark = [pytest.mark.package, pytest.mark.xdist_group("package"), pytest.mark.timeout(1200)]


def run(*argv, status=0, **settings):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **settings)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libringfence.so"))


@pytest.fixture(scope="module")
def examples(prefix):
    source = prefix / "share/doc/ringfence/examples"
    run("cmake", "-S", source, "-B", source / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", source / "build")
    return source


def test_a_status_arrives_intact_through_every_way_in(prefix, library, examples, tmp_path):
    program = prefix / "bin/ringfence"
    env = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "ringfence", env=env).split()
    client = tmp_path / "client"
    run(
        "cc",
        "-std=c99",
        "-Werror",
        examples / "c_client.c",
        "-o",
        client,
        *flags,
        f"-Wl,-rpath,{library.parent}",
    )
    for line, code, signal in [("exit 137", 137, None), ("kill -KILL $$", None, 9)]:
        job = json.dumps({"shell": line})
        request = f'{{"op":"submit","job":{job}}}'
        records = [
            json.loads(run(program, "batch", "--json", input=job, status=1)),
            json.loads(run(program, "serve", input=request).splitlines()[-1])["record"],
            json.loads(run(client, job))["record"],
            json.loads(run(examples / "build/epoll_host", input=line + "\n")),
        ]
        assert {(r["exit_code"], r["signal"]) for r in records} == {(code, signal)}
        run(program, "run", "sh", "-c", line, status=137)
        run(prefix / "bin/ringfence-client", "-c", line, status=137)


def test_the_c_interface_talks_to_a_job(library):
    c = ctypes.CDLL(str(library))
    c.ringfence_create.restype = ctypes.c_void_p
    c.ringfence_next.restype = c.ringfence_stats.restype = ctypes.c_char_p
    options = b'{"concurrency":2,"resources":{"gpu":["a"]}}'
    handle = ctypes.c_void_p(c.ringfence_create(options, None))
    assert json.loads(c.ringfence_stats(handle))["free"] == {"gpu": ["a"]}
    out, into = os.pipe()
    job = {"id": "a", "shell": "read x; stty size; echo $x$RINGFENCE_GPU", "tty": True}
    job = json.dumps(job | {"needs": "gpu"}).encode()
    assert c.ringfence_submit_with_streams(handle, job, 0, -1, into, -1, None) == 0
    os.close(into)
    assert c.ringfence_signal(handle, b"a", 15) == errno.ENOTCONN
    assert c.ringfence_resize(handle, b"a", 5, 7) == 0
    assert c.ringfence_write_input(handle, b"a", b"x\n", ctypes.c_size_t(2)) == 0
    assert json.loads(c.ringfence_next(handle, -1))["record"]["exit_code"] == 0
    assert c.ringfence_close_input(handle, b"a") == errno.ESRCH
    c.ringfence_destroy(handle)
    with open(out) as shown:
        assert shown.read().split() == ["x", "5", "7", "xa"]


def test_c_lists_jobs_and_drains(library):
    c = ctypes.CDLL(str(library))
    c.ringfence_create.restype = ctypes.c_void_p
    c.ringfence_next.restype = c.ringfence_jobs.restype = ctypes.c_char_p
    handle = ctypes.c_void_p(c.ringfence_create(None, None))
    assert c.ringfence_submit(handle, b'{"id":"a","shell":":"}', 0, None) == 0
    (job,) = json.loads(c.ringfence_jobs(handle))
    assert (job["number"], job["id"], job["state"]) == (1, "a", "queued")
    c.ringfence_drain(handle)
    assert c.ringfence_submit(handle, b'{"shell":":"}', 0, None) == errno.ESHUTDOWN
    events = [json.loads(text) for text in iter(lambda: c.ringfence_next(handle, -1), None)]
    assert events[-1]["record"]["exit_code"] == 0 and c.ringfence_jobs(handle) == b"[]"
    c.ringfence_destroy(handle)


def test_the_scheduler_builds_a_project_and_stops_at_a_missing_input(examples, tmp_path):
    project = shutil.copytree(examples / "project", tmp_path / "project")
    run(examples / "build/build_scheduler", "graph.txt", cwd=project)
    assert run(project / "out/count", input="one two\nthree\n") == "2 lines, 3 words\n"
    shutil.rmtree(project / "out")
    graph = (project / "graph.txt").read_text().replace("main.c lines.h", "main.c")
    (project / "graph.txt").write_text("out/slow | | sleep 1000\n" + graph)
    shown = run(examples / "build/build_scheduler", "graph.txt", "4", cwd=project, status=1)
    assert (
        "lines.h" in shown
        and "out/slow: cancelled" in shown
        and not (project / "out/count").exists()
    )


def test_only_the_reviewed_symbols_are_exported(library):
    lines = run("nm", "-DC", "--defined-only", "--without-symbol-versions", library).splitlines()
    names = {re.sub(r"\[abi:\w+\]|\(.*", "", line.split(" ", 2)[2]) for line in lines}
    assert sorted(names) == (SOURCE / "tests/data/exported-symbols.txt").read_text().splitlines()


def test_the_public_headers_name_no_dependency(prefix):
    headers = list((prefix / "include/ringfence").iterdir())
    assert len(headers) == 5
    for header in headers:
        for name in re.findall(r'#include [<"](.*?)[>"]', header.read_text()):
            assert re.fullmatch(r"ringfence/\w+\.hpp|\w+|stddef\.h", name), header


def test_man_pages_and_completion(prefix):
    pages = sorted((prefix / "share/man/man1").iterdir())
    assert len(pages) == 15
    for page in pages:
        shown = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True)
        assert shown.stderr == "" and "SYNOPSIS" in shown.stdout
    ask = 'COMP_WORDS=(ringfence batch --resu); COMP_CWORD=2; _ringfence; echo "${COMPREPLY[@]}"'
    script = prefix / "share/bash-completion/completions/ringfence"
    assert run("bash", "-c", f". {script}; {ask}") == "--results --resume --resume-failed\n"


def test_the_systemd_units(prefix):
    units = prefix / "lib/systemd/user"
    service = (units / "ringfence.service").read_text()
    assert f"\nExecStart={prefix.parent}/first/bin/ringfence serve " in service
    assert "\nDelegate=yes\n" in service
    assert "\nListenStream=%t/ringfence.sock\n" in (units / "ringfence.socket").read_text()


@pytest.mark.parametrize("origin", ["checkout", "git"])
def test_pip_installs_the_python_package(prefix, tmp_path, origin):
    source = shutil.copytree(SOURCE / "tools/python", tmp_path / "source/tools/python")
    if origin == "git":
        git = ["git", "-C", tmp_path / "source", "-c", "user.name=a", "-c", "user.email=a@a"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "m"]):
            run(*git, *step)
        source = f"git+file://{tmp_path}/source#subdirectory=tools/python"
    site = tmp_path / "site"
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    code = "import ringfence\nwith ringfence.Supervisor() as s: print(s.run(['false']).exit_code)"
    env = {"PYTHONPATH": str(site), "PATH": f"{prefix}/bin:/usr/bin"}
    assert run(sys.executable, "-c", code, env=env) == "1\n"
    assert (site / "ringfence/py.typed").exists()
    version = run(prefix / "bin/ringfence", "--version").split()[1]
    assert (site / f"ringfence-{version}.dist-info").exists()


def test_the_apparmor_profile_says_what_it_opens(prefix):
    profile = (prefix / "share/ringfence/apparmor/ringfence").read_text()
    manual = (prefix / "share/doc/ringfence/docs/hosts.md").read_text()
    assert all("--jail none" in text and "hooks" in text for text in (profile, manual))


def test_the_debian_package(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("*.deb")
    assert "liburing" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "-x", package, tmp_path / "root")
    assert run(tmp_path / "root/usr/bin/ringfence", "batch", input="echo packaged") == "packaged\n"


@pytest.mark.slow
def test_fetch_content_needs_none_of_the_tests_dependencies(tmp_path):
    if not (SOURCE / ".git").exists():
        pytest.skip("the source is no git checkout")
    head = run("git", "-C", SOURCE, "rev-parse", "HEAD").strip()
    settings = [f"-DRINGFENCE_GIT=file://{SOURCE}", f"-DRINGFENCE_GIT_TAG={head}"]
    settings += ["-DCMAKE_UNITY_BUILD=ON", "-DRINGFENCE_PROXY=OFF"]
    settings += [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("GTest", "benchmark")]
    run("cmake", "-S", SOURCE / "tools/examples", "-B", tmp_path, "-GNinja", *settings)
    run("cmake", "--build", tmp_path, "--target", "epoll_host")
    assert json.loads(run(tmp_path / "epoll_host", input="exit 42\n"))["exit_code"] == 42
    run("cmake", "--install", tmp_path, "--prefix", tmp_path / "installed")
    for directory in tmp_path.glob("_deps/*-build"):
        shutil.rmtree(directory)
    installed = run(tmp_path / "installed/bin/epoll_host", input="exit 43\n", env={"PATH": ""})
    assert json.loads(installed)["exit_code"] == 43
    assert not list(tmp_path.glob("**/ringfence-proxy"))
    assert "OPENSSL" not in (tmp_path / "CMakeCache.txt").read_text()


def compile_itself(checkout, out, *options):
    script = checkout / "tools/examples/build_itself.py"
    run(sys.executable, script, *options, BUILD, out, "-O0", "-g1")


@pytest.mark.slow
def test_ringfence_compiles_its_sources_to_the_same_objects_from_any_checkout(tmp_path):
    other, first, second = (tmp_path / name for name in ("another checkout", "first", "second"))
    for part in ("core", "tools"):
        shutil.copytree(SOURCE / part, other / part)
    for checkout, out in (SOURCE, first), (other, second):
        compile_itself(checkout, out, "--only", "core/schedule")
    objects = list(second.rglob("*.o"))
    assert len(objects) == len(list((other / "core/schedule").glob("*.cpp")))
    assert any(b"/src" in each.read_bytes() for each in objects)
    assert all(o.read_bytes() == (first / o.relative_to(second)).read_bytes() for o in objects)


@pytest.mark.at_length
def test_ringfence_compiles_the_whole_of_itself(tmp_path):
    compile_itself(SOURCE, tmp_path)
    assert run(tmp_path / "ringfence", "run", "echo", "built", env={"PATH": "/bin"}) == "built\n"
