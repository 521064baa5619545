"""The `layer` key: directories that are merged, read-only, at one place."""

import os
import socket
import stat

import pytest
from harness import PYTHON, Server, ending, in_own_mounts

LIST = "find . -type f | sort | xargs grep -H ."


def layers(rf, to="/src", **contents):
    for layer, files in contents.items():
        rf.mkdir(layer)
        for name in files.split():
            rf.write(f"{layer}/{name}", f"{layer}\n")
    return [f"{layer}:{to}" for layer in contents]


def image(rf, name="base"):
    """A layer that needs only the host's /usr to be a system."""
    for link in filter(os.path.islink, ("/bin", "/lib", "/lib64")):
        (rf.mkdir(name) / link[1:]).symlink_to(os.readlink(link))
    return f"{name}:/"


def failure(record):
    assert record["outcome"] == "start_failed", record
    return record["error"]["message"]


def white_out(rf, name):
    rf.mkdir(os.path.dirname(name))
    os.mknod(rf.dir / name, stat.S_IFCHR, 0)


@pytest.mark.quick
def test_layers_are_merged_with_later_ones_on_top(anyone):
    both = layers(anyone, a="only-a shared d/x", b="shared d/y")
    done = anyone.sh(LIST, *(f"--layer={each}" for each in both), "--cwd", "/src")
    assert done.stdout.split() == ["./d/x:a", "./d/y:b", "./only-a:a", "./shared:b"], done.stderr
    assert anyone.job(shell="cat /src/shared", layer=both[::-1])["stdout"] == "a\n"


def test_one_layer_a_repeated_one_and_several_places(host):
    a, b = layers(host, a="f", b="f")
    host.write("c:d/f", "colon\n")
    jobs = [
        {"shell": "cat /src/f", "layer": a},
        {"shell": "cat /src/f", "layer": [a, b, "./a/:/src/"]},
        {"shell": "cat /src/f /src/in/f /tmp/t/f", "layer": ["b:/src/in", a, "b:/tmp/t"]},
        {"shell": "cat /x/f", "layer": {"from": "c:d", "to": "/x"}},
        {"shell": "ls /src /x /tmp/t"},
    ]
    seen = [record["stdout"].split() for record in host.batch(jobs, "-j1")]
    assert seen == [["a"], ["a"], ["a", "b", "b"], ["colon"], []]


@pytest.mark.parametrize("to", ["/src", "/tmp/src", "out/src"])
def test_nothing_in_a_layer_can_be_changed(host, to):
    to = os.path.join(host.mkdir("out").parent, to)
    job = {"layer": layers(host, to, a="f d/g"), "cwd": to, "write": "out"}
    acts = ["echo x > f", "touch new", "rm f", "chmod 0 f", "mv d e", "touch d/new", "mkdir n"]
    for record in host.batch([{"shell": act, **job} for act in acts]):
        assert "Read-only" in record["stderr"], record
    assert (host.read("a/f"), os.listdir(host.dir / "out")) == ("a\n", [])


def test_the_program_and_its_symlinks_are_found_in_the_layers(host):
    host.write("a/libexec/tool", "#!/bin/sh\necho $0", 0o755)
    (host.mkdir("b/bin") / "tool").symlink_to("/kit/libexec/tool")
    job = {"layer": ["a:/kit", "b:/kit"], "env": {"PATH": "/kit/bin"}}
    assert host.job(argv=["tool"], **job)["stdout"] == "/kit/bin/tool\n"
    assert host.job(argv=["./tool"], cwd="/kit/bin", **job)["stdout"] == "./tool\n"


def test_mounts_files_and_outputs_lie_beneath_layers(anyone):
    anyone.write("own.c", "own\n")
    anyone.mkdir("out")
    record = anyone.job(
        shell="cat d/x d/own.c d/given new/deep/given f > gen/o/a.o; touch scratch/t; ls d",
        cwd="/src",
        layer=layers(anyone, a="d/x f", b="d/y"),
        mount=["own.c:/src/d/own.c", "out:/src/gen/o", "/src/scratch:scratch"],
        files={"d/given": "given\n", "new/deep/given": "deep\n", "f": "mine\n"},
        produce="out/a.o",
        collect=["d/y", "scratch/t"],
    )
    assert (ending(record), record["stdout"]) == (("exited", 0), "given\nown.c\nx\ny\n")
    assert anyone.read("out/a.o").split() == ["a", "own", "given", "deep", "mine"]
    assert [file["text"] for file in record["files"].values()] == ["b\n", ""]
    assert sorted(path.name for path in (anyone.dir / "a").rglob("*")) == ["d", "f", "x"]


@pytest.mark.parametrize("others", [[], ["beside"]])
def test_an_output_mount_shows_its_other_files_and_not_the_old_output(host, others):
    for name in ["a.o", *others]:
        host.write(f"out/{name}", "old")
    job = {"layer": layers(host, a="f"), "mount": "out:/src/out", "produce": "out/a.o"}
    record = host.job(shell="cd /src/out; ls; stat -fc %T .; echo new | tee a.o > junk", **job)
    *listed, file_system = record["stdout"].split()
    assert (listed, record["discarded"], host.read("out/a.o")) == (others, ["junk"], "new\n")
    assert others or file_system != "overlayfs"


def test_a_mount_point_adds_no_mount_for_its_neighbours(host):
    many = layers(host, a=" ".join(f"d/{n}" for n in range(300)))
    line = "grep -c ' /src' /proc/self/mountinfo; ls /src/d | wc -l"
    assert host.job(shell=line, layer=many, files={"/src/d/new": ""})["stdout"] == "1\n301\n"


def test_a_directory_that_leads_to_a_mount_point_keeps_its_mode_and_time(host):
    both = layers(host, a="d/x", b="e/y")
    for name in ("a/d", "b"):
        (host.dir / name).chmod(0o750)
        os.utime(host.dir / name, (0, 1234))
    record = host.job(shell="stat -c '%a %Y' /src /src/d", layer=both, files={"/src/d/f": ""})
    assert record["stdout"] == "750 1234\n" * 2


def test_whiteouts_and_opaque_directories_hide_what_is_below(host):
    both = layers(host, a="gone kept bin/true d/old e/old", b="d/new e")
    white_out(host, "b/gone")
    white_out(host, "b/bin/true")
    (host.dir / "a/bin/true").chmod(0o755)
    os.setxattr(host.dir / "b/d", "user.overlay.opaque", b"y")
    job = {"layer": both, "cwd": "/src", "env": {"PATH": "/src/bin:/usr/bin"}}
    assert host.job(shell=LIST, **job)["stdout"].split() == ["./d/new:b", "./e:b", "./kept:a"]
    assert ending(host.job(argv=["true"], **job)) == ("exited", 0)
    points = {"gone/f": "1", "d/old/f": "2"}
    assert host.job(shell="cat gone/f d/old/f", files=points, **job)["stdout"] == "12"


def test_layers_at_the_top_are_the_root(anyone):
    stack = [image(anyone), *layers(anyone, "/", a="etc/x etc/y top tmp/t var/lib/v", b="etc/y")]
    white_out(anyone, "b/etc/x")
    line = "ls -A /etc /tmp; cat /etc/y /top /var/lib/v /etc/given > /var/tmp/f; cat /var/tmp/f"
    record = anyone.job(
        shell=line, layer=stack, read="/usr", read_cwd=False, files={"/etc/given": "given"}
    )
    assert record["stdout"].split() == ["/etc:", "given", "y", "/tmp:", "b", "a", "a", "given"]
    assert "the root lacks it" in failure(anyone.job(argv=["sh"], layer=stack))


def test_layers_at_the_top_lie_over_a_root(host):
    image(host)
    host.write("base/etc/x", "base\n")
    job = {"root": "base", "layer": layers(host, "/", a="etc/y"), "read": "/usr"}
    assert host.job(shell="cat /etc/x /etc/y", **job)["stdout"] == "base\na\n"


def test_each_job_sees_the_layer_as_the_host_has_it_now(host):
    job = {"layer": layers(host, a="f", b="g"), "cwd": "/src"}
    server = Server(host, "-j1")

    def seen():
        return server.run(f"test -e new; {LIST}", **job)["stdout"].split()

    assert seen() == ["./f:a", "./g:b"]
    init = server.init()
    host.write("a/new", "added\n")
    host.write("draft", "renamed\n").rename(host.dir / "b/g")
    assert seen() == ["./f:a", "./g:renamed", "./new:added"]
    (host.dir / "a").rename(host.dir / "old")
    host.write("a/h", "replaced\n")
    assert (seen(), server.init()) == (["./g:renamed", "./h:replaced"], init)


@pytest.mark.parametrize("to", ["/src", "/"])
@pytest.mark.parametrize("name", ["a/d/secret", "a/d", "{to}/d/secret", "{to}/d"])
def test_hide_reaches_into_layers(host, name, to):
    stack = [image(host), *layers(host, to, a="d/secret open", b="d/other")]
    line = f"cat {to}/open {to}/d/secret"
    record = host.job(shell=line, layer=stack, read="/usr", hide=name.format(to=to))
    assert (record["stdout"], "denied" in record["stderr"]) == ("a\n", True), record


def test_a_hidden_file_that_a_higher_layer_replaces_needs_no_mask(host):
    both = layers(host, a="conf", b="conf")
    assert host.job(shell="cat /src/conf", layer=both, hide="a/conf")["stdout"] == "b\n"


def test_a_part_of_the_root_that_cannot_be_masked_is_refused(host):
    stack = [image(host), *layers(host, "/", a="var/lib/secret")]
    assert "hidden by" in failure(host.job(shell=":", layer=stack, read="/usr", hide="a/var"))


def test_the_results_are_withheld_from_a_layer(host):
    jobs = [{"shell": "cat /src/r.jsonl", "layer": "a:/src"}] * 2
    host.mkdir("a")
    for record in host.batch(jobs, "-j1", "--results", "a/r.jsonl"):
        assert "denied" in record["stderr"]


def test_sockets_and_pipes_in_a_layer_do_not_lead_to_the_host(host):
    host.mkdir("a")
    reader = os.open(host.fifo("a/pipe"), os.O_RDONLY | os.O_NONBLOCK)
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('/tmp/a/s')"
    write = "import os; os.open('/tmp/a/pipe', os.O_WRONLY | os.O_NONBLOCK)"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(host.dir / "a/s"))
        host.own(host.dir / "a/s")
        server.listen()
        jobs = [{"argv": [PYTHON, "-c", code], "layer": "a:/tmp/a"} for code in (connect, write)]
        assert [record["exit_code"] for record in host.batch(jobs)] == [1, 1]
    os.close(reader)


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"layer": "absent:/src"}, "absent' as a layer: No such file"),
        ({"layer": "a/f:/src"}, "not a directory"),
        ({"layer": "/:/src"}, "host's own root"),
        ({"layer": "/proc/sys:/src"}, "a /proc of its own"),
        ({"layer": "a:/dev"}, "every job has its own"),
        ({"layer": "a:/etc/passwd"}, "has a file at"),
        ({"layer": ["a:/src", "a/d:/src"]}, "which holds it"),
        ({"layer": "a:/src", "mount": "a:/src"}, "cannot be both"),
        ({"layer": ["a:/usr/lib", "a/d:/lib"]}, "cannot be both"),
        ({"layer": "a:/src", "hide": "a"}, "hidden by"),
        ({"layer": "a:/src", "produce": "/src/o"}, "mount a directory for outputs"),
        ({"layer": "a/d:/src", "produce": "a", "replace_dirs": True}, "a layer"),
        ({"layer": "a:/src", "produce": "a/d/g"}, "would see the old one"),
        ({"layer": "a:/", "produce": "a/o"}, "lies in the root"),
        ({"layer": "a:/src", "stdout_file": "a/f", "cwd": "/src"}, "would be emptied"),
        ({"layer": "a:src"}, "TO that starts with /"),
        ({"layer": ":/src"}, "needs a DIR"),
        ({"layer": "a"}, "is not DIR:TO"),
        ({"layer": "a:/src:write"}, "has no access"),
        ({"layer": {"from": "a"}}, "expected"),
    ],
)
def test_a_bad_layer_is_a_failure_to_start(rf, keys, cause):
    layers(rf, a="f d/g")
    assert cause in failure(rf.job(argv=["/bin/cat", "f"], **keys))
    assert rf.read("a/f") == "a\n"


def test_499_layers_are_merged_and_more_are_refused(host):
    stack = layers(host, **{f"l{n}": f"{n} top" for n in range(500)})
    assert host.job(shell="ls /src | wc -l; cat /src/top", layer=stack[:499])["stdout"] == (
        "500\nl498\n"
    )
    assert "takes 499" in failure(host.job(shell=":", layer=stack))


@pytest.mark.parametrize("jail", ["landlock", "none"])
def test_other_jails_refuse_layers(rf, jail):
    record = rf.use_jail(jail).job(shell=":", layer=layers(rf, a="f"))
    assert "layer cannot be enforced" in failure(record)


def test_a_layer_with_a_mount_inside_is_refused_and_the_next_job_runs(host):
    layers(host, a="m/beneath", b="f")
    in_own_mounts(host, f"mount -t tmpfs none {host.dir}/a/m")
    jobs = [{"shell": "ls /src/*", "layer": f"{name}:/src"} for name in "ab"]
    refused, next_job = host.batch(jobs, "-j1")
    assert "has a mount inside" in failure(refused) and next_job["stdout"] == "/src/f\n"


def test_a_symlink_that_a_job_could_have_made_is_no_layer(host):
    host.write("../outside/secret")
    plant = {"shell": f"ln -s {host.outside} w/l", "mkdir": "w"}
    _, record = host.batch([plant, {"shell": "ls /src", "layer": "w/l:/src"}], "-j1")
    assert "a job may have made" in failure(record)


def test_explain_names_a_write_to_a_layer(host):
    record = host.job(shell="echo x > /src/f", layer=layers(host, a="f", b="g"), explain=True)
    assert [(each["access"], each["cure"]) for each in record["denied"]] == [("write", None)]


def test_an_item_may_name_a_layer_and_a_changed_layer_runs_again(rf):
    layers(rf, a="f", b="f")

    def resume(*items):
        words = ["--results", "r.jsonl", "--resume", "-k", "--layer", "{}:/src"]
        return rf("batch", *words, "--", "sh", "-c", "cat /src/f", ":::", *items).stdout

    assert resume("a", "b") == "a\nb\n"
    job = {"shell": "cat /src/f", "id": "same"}
    for name in "ab":
        rf.batch([{**job, "layer": f"{name}:/src"}], "--results", "j.jsonl", "--resume")
    assert [record["stdout"] for record in rf.records("j.jsonl")] == ["a\n", "b\n"]


def test_each_item_of_a_bundle_is_a_layer(host):
    layers(host, a="f", b="g")
    done = host("batch", *"-n2 --layer {}:/s --no-append -- ls /s ::: a b".split())
    assert done.stdout == "f\ng\n", done.stderr
