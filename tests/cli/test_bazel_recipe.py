"""The blocks of docs/bazel.md, exactly as they are printed, with each release of Bazel."""

import re
import signal

import pytest
from bazels import DEBIANS, FROM_CONDA, prepare_for_debians, prepare_for_modules
from harness import SOURCE, finish, need_programs, until

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

BLOCKS = re.findall(r"```sh\n(.*?)```", (SOURCE / "docs/bazel.md").read_text(), re.S)
SERVER, SCRIPT, INSTALL = BLOCKS[:3]
FILES = {
    "rule.bzl": """
def _impl(ctx):
    ctx.actions.write(ctx.outputs.executable, "#!/bin/sh\\n" + ctx.attr.line, is_executable = True)
    return [DefaultInfo(runfiles = ctx.runfiles(ctx.files.data))]

line_test = rule(_impl, test = True, attrs = {"line": attr.string(), "data": attr.label_list()})
""",
    "BUILD": """
load(":rule.bzl", "line_test")
genrule(name = "made", srcs = ["word"], outs = ["loud"],
        cmd = "test -d /ringfence-home && tr a-z A-Z < $< > $@")
line_test(name = "passes", data = [":made"], line = "grep HELLO loud && test -d /ringfence-home")
line_test(name = "offline", tags = ["block-network"], line = "test $(ls /sys/class/net) = lo")
line_test(name = "fails", line = "exit 3")
line_test(name = "peeks", line = "cat /etc/os-release")
line_test(name = "hangs", timeout = "short", line = "sleep 1000")
""",
    "word": "hello\n",
}
VERDICTS = dict(passes="PASSED", offline="PASSED", fails="FAILED", peeks="FAILED", hangs="TIMEOUT")


class Shell:
    """A user's bash, in a workspace, with one release of Bazel on its PATH."""

    def __init__(self, net, prefix):
        self.rf = rf = net.rf
        self.home = rf.mkdir("../a home")
        rf.env.update(HOME=str(self.home), PATH=f"{rf.outside}:{rf.programs}:/usr/bin:/bin")
        rf.env["RINGFENCE_OPTIONS"] = "--hide '/etc/os-release' --label 'a=b c'"
        for name, text in FILES.items():
            rf.write(name, text)
        self.use(prefix)

    def use(self, prefix):
        rf = self.rf
        startup = ["--max_idle_secs=60", "--host_jvm_args=-XX:TieredStopAtLevel=1"]
        startup += [f"--output_user_root={rf.outside}/output"]
        if prefix:
            options = prepare_for_modules(rf, prefix / "base")
            startup += [f"--install_base={prefix}/base"]
            line = f"JAVA_HOME={prefix}/lib/jvm exec {prefix}/bin/bazel-real --nosystem_rc"
        else:
            options = prepare_for_debians(rf)
            line = f"exec {need_programs('bazel', 'java')[0]}"
        lines = [f"startup {each}" for each in startup] + [f"common {each}" for each in options]
        rf.write(".bazelrc", "\n".join([*lines, "test --test_timeout=2,300,300,300"]))
        rf.write("../outside/bazel", f'#!/bin/sh\n{line} "$@"', 0o755)

    def __call__(self, lines):
        return finish(self.rf.spawn(["bash", "-ec", lines]))

    def paste(self, block):
        done = self(block)
        assert done.returncode == 0, done.stderr

    def start_server(self):
        # The shell stays, so that the server is a child of a process that the test started.
        line = SERVER + 'echo "$RINGFENCE_SERVER"; trap "kill $!; wait" TERM; wait'
        self.server = self.rf.spawn(["setpriv", "--pdeathsig", "TERM", "bash", "-c", line])
        self.rf.env["RINGFENCE_SERVER"] = self.server.stdout.readline().decode().strip()
        until((self.home / "ringfence.sock").exists)

    def stop_server(self):
        self.server.send_signal(signal.SIGTERM)
        finish(self.server)

    def assert_verdicts(self):
        done = self("bazel test //...")
        said = dict(re.findall(r"^//:(\w+) +(?:\(cached\) )?([A-Z]+)", done.stdout, re.M))
        assert (done.returncode, said) == (3, VERDICTS), done.stderr


@pytest.fixture(params=[None, *FROM_CONDA], ids=lambda prefix: (prefix or DEBIANS).name)
def shell(request, net):
    made = Shell(net, request.param)
    yield made
    made("bazel shutdown")


def test_with_a_server_and_once_that_is_gone(shell):
    shell.start_server()
    try:
        shell.paste(SCRIPT + INSTALL)
        shell.assert_verdicts()
    finally:
        shell.stop_server()
    report = shell("ringfence report --csv ~/actions.jsonl").stdout
    assert all(f"//:{name}" in report for name in VERDICTS)
    shell.rf.write("word", "another\n")
    done = shell("bazel build //:made")
    assert done.returncode == 1 and "cannot reach the server" in done.stderr
    done = shell("bazel shutdown; bazel build //:made")
    assert done.returncode == 2 and "no strategy with that identifier" in done.stderr
    assert "start ringfence serve" in shell("~/farm-sandbox -- /bin/true").stderr


@pytest.mark.skipif(not FROM_CONDA, reason="it needs Bazel 7 and 9: tools/scripts/test-hosts bazel")
def test_without_a_server(shell):
    shell.paste(SCRIPT + INSTALL)
    shell.assert_verdicts()


@pytest.mark.skipif(not FROM_CONDA, reason="it needs Bazel 7 and 9: tools/scripts/test-hosts bazel")
@pytest.mark.parametrize("shell", FROM_CONDA[:1], indirect=True)
def test_after_an_upgrade_nothing_is_built_until_the_block_is_run_again(shell):
    shell.paste(SCRIPT + INSTALL + "bazel info")
    shell.use(FROM_CONDA[-1])
    # With --batch, since conda's `daemonize` cannot run as it is unpacked.
    for _ in range(2):
        done = shell("bazel --batch build //:made")
        assert done.returncode != 0 and "ringfence-is-installed" in done.stdout + done.stderr
    shell.paste(INSTALL)
    shell.assert_verdicts()
