"""The installed programs under real systemd, in the Debian 13 guest of tools/scripts/test-hosts."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import WAIT_LIMIT, as_lines, ending, parse_lines, read_proc, until

pytestmark = pytest.mark.systemd

PROBE, EMBEDDER = "/opt/tests/probe", "/opt/tests/embedder"
JOBS = [
    {"argv": [PROBE, "touch", "200"], "memory": "32M"},
    {"shell": "for i in $(seq 50); do sleep 1000 & done; wait", "pids": 5},
    {"shell": "(while :; do :; done) & while :; do :; done", "cpu_time": "300ms"},
    {"shell": "cat /proc/self/cgroup", "memory": "64M", "pids": 9, "cpu_time": 99},
]
BATCH = "ringfence batch --json -k --kill-leftovers -j1 /opt/tests/jobs"
# The shell stays, and so shares its cgroup with ringfence.
SHARED = shlex.join(["sh", "-c", BATCH + "; exit"])
SERVICE = "systemd-run --quiet --wait --pipe --collect --unit=build"


def sh(line):
    return subprocess.run(["sh", "-c", line], capture_output=True, text=True, timeout=WAIT_LIMIT)


def logged_in(line, user="tester"):
    return f"runuser -l {user} -c {shlex.quote(line)}"


def scopes():
    return list(Path("/sys/fs/cgroup").rglob("ringfence-*.scope"))


@pytest.fixture(scope="module", autouse=True)
def guest():
    Path("/opt/tests/jobs").write_text(as_lines(JOBS))
    assert sh("loginctl enable-linger tester && systemctl start user@1000").returncode == 0


def limited_batch(line):
    """Checks the verdicts. Returns whether they were exact, the jobs' cgroup, and stderr."""
    done = sh(line)
    records = parse_lines(done.stdout)
    assert [r["limit"] for r in records] == ["memory", "pids", "cpu_time", None], done.stderr
    assert (done.returncode, ending(records[3])) == (1, ("exited", 0))
    is_exact = "exact_limits" not in records[3]["unenforced"]
    assert is_exact == ("sampling" not in done.stderr)
    until(lambda: not scopes())
    return is_exact, records[3]["stdout"].removeprefix("0::"), done.stderr


def test_the_first_batch_in_a_login_session():
    example = "/usr/local/share/doc/ringfence/examples/first-batch.jsonl"
    done = sh(logged_in(f"mkdir work; cd work; ringfence batch --json -k {example}"))
    endings = [("exited", 0), ("signaled", 11), ("timed_out", 15), ("exited", 1)]
    assert [(r["jail"], ending(r)) for r in parse_lines(done.stdout)] == [
        ("namespace", each) for each in endings
    ]


@pytest.mark.parametrize(
    "line, place",
    [
        (logged_in(SHARED), "user-1000.slice/user@1000.service/app.slice"),
        (logged_in(SHARED.replace("-j1", "-j1 --jail landlock")), "user-1000.slice/user@"),
        (logged_in(f"{SERVICE} --user {BATCH}"), "user-1000.slice/user@1000.service/app.slice"),
        (logged_in(f"{SERVICE} --user --slice=b {SHARED}"), "user-1000.slice/user@1000.service/b"),
        (logged_in(SHARED, "root"), "user-0.slice"),
    ],
    ids=["login", "landlock", "user service", "in its slice", "root"],
)
def test_limits_are_exact_in_a_scope(line, place):
    is_exact, cgroup, _ = limited_batch(line)
    assert is_exact and cgroup.startswith(f"/user.slice/{place}") and ".scope/ringfence-" in cgroup


@pytest.mark.parametrize(
    "line",
    [
        f"{SERVICE} -p MemoryMax=900M {BATCH}",
        f"{SERVICE} -p MemoryMax=900M --uid=tester {SHARED}",
        f"{SERVICE} {SHARED}",
        logged_in(f"{SERVICE} --user -p MemoryMax=900M {BATCH}"),
        logged_in(f"{SERVICE} --user -p TasksMax=200 {SHARED}"),
        logged_in(f"{SERVICE} --user -p CPUQuota=190% {SHARED}"),
    ],
    ids=["root", "user", "no limits", "user's memory", "user's tasks", "user's CPU"],
)
def test_a_service_that_has_limits_or_is_the_systems_is_not_left_or_stopped(line):
    is_exact, cgroup, said = limited_batch(line)
    assert not is_exact and "/build.service" in cgroup and "Delegate=yes in build.service" in said


@pytest.mark.parametrize("user", ["root", "tester"])
def test_the_cure_for_a_service_works(user):
    line = f"{SERVICE} -p MemoryMax=900M -p Delegate=yes --uid={user} {BATCH}"
    is_exact, cgroup, _ = limited_batch(line)
    assert is_exact and cgroup.startswith("/system.slice/build.service/")


def test_no_scope_is_asked_for_without_limits_or_from_another_pid_namespace():
    assert "/session-" in sh(logged_in("ringfence run cat /proc/self/cgroup")).stdout
    is_exact, cgroup, said = limited_batch(logged_in(f"unshare -cpf --mount-proc {SHARED}"))
    assert not is_exact and "/session-" in cgroup and "PID namespace" in said


def test_doctor_says_which_way():
    for line, way in [
        (logged_in("ringfence doctor --json; exit"), "systemd"),
        (f"{SERVICE} -p Delegate=yes ringfence doctor --json", "cgroup"),
        (f"{SERVICE} --uid=tester ringfence doctor --json", "sampling"),
    ]:
        verdict = json.loads(sh(line).stdout)
        failed = [check["name"] for check in verdict["checks"] if not check["ok"]]
        assert (verdict["limits"], failed) == (way, ["cgroups"] * (way == "sampling")), verdict


def test_the_library_asks_for_a_scope_only_if_its_options_do():
    job = json.dumps(JOBS[3])
    for asks in (False, True):
        line = shlex.join([EMBEDDER, "plain", json.dumps({"systemd_scope": asks}), job])
        said = sh(logged_in(line + "; exit")).stdout
        assert (".scope/ringfence-" in said, "systemd_scope" in said) == (asks, not asks), said


def test_a_batch_outlasts_the_logout_of_a_user_who_does_not_linger(sleeper):
    assert sh("useradd --create-home leaver").returncode == 0
    line = f"nohup ringfence run --memory 64M --result record {sleeper} > /dev/null 2>&1 & echo $!"
    supervisor = int(sh(logged_in(line, "leaver")).stdout)
    sleeper.await_count(1)
    until(lambda: "closing" in sh("loginctl show-user leaver").stdout)
    # While this session has a process, logind keeps the user's manager, and so the scope.
    assert "/session-" in read_proc(supervisor, "cgroup")
    assert ".scope/ringfence-" in read_proc(sleeper.alive()[0], "cgroup")
    assert sh("loginctl terminate-user leaver").returncode == 0
    sleeper.await_count(0)


def test_stopping_a_service_ends_its_jobs_in_their_scope(sleeper):
    start = f"systemd-run --user -u long -p KillSignal=KILL ringfence run --memory 64M {sleeper}"
    assert sh(logged_in(start)).returncode == 0
    sleeper.await_count(1)
    assert scopes() and sh(logged_in("systemctl --user stop long")).returncode == 0
    until(lambda: not sleeper.alive() and not scopes())


def with_server(line):
    return logged_in(f"export RINGFENCE_SERVER=$XDG_RUNTIME_DIR/ringfence.sock; {line}")


def served(line):
    return sh(with_server(line))


def test_the_shipped_units(sleeper):
    assert served("systemctl --user enable --now ringfence.socket").returncode == 0
    server = "systemctl --user show -P InvocationID ringfence"
    assert served("ringfence-client true").returncode == 0
    first = served(server).stdout
    assert served(f"ringfence-client --memory 32M {PROBE} touch 200").returncode == 137
    done = served("ringfence-client --memory 64M --pids 9 cat /proc/self/cgroup")
    assert "/ringfence.service/ringfence-" in done.stdout and done.stderr == ""
    assert served(server).stdout == first
    # A login session may not be joined, and a unit of the user's may.
    wrapper = "ringfence-linux-sandbox -- cat /proc/self/cgroup"
    assert "/ringfence.service" in served(wrapper).stdout
    assert "/a.scope" in served(f"systemd-run --user --scope -u a -p TasksMax=99 {wrapper}").stdout

    line = f"RINGFENCE_SERVER=/run/user/1000/ringfence.sock ringfence-client --pids 9 {sleeper}"
    with subprocess.Popen(logged_in(line), shell=True, stderr=subprocess.PIPE, text=True) as client:
        sleeper.await_count(1)
        assert served("systemctl --user stop ringfence").returncode == 0
        assert "shutting down" in client.communicate(timeout=WAIT_LIMIT)[1] and not sleeper.alive()
    assert served("ringfence-client --memory 64M echo again").stdout == "again\n"


@pytest.mark.parametrize("first_limit", ["--memory 64M", ""])
@pytest.mark.parametrize("verb", ["reload", "restart"])
def test_reload_and_restart_lose_no_job(verb, first_limit):
    def start(line):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        return subprocess.Popen(with_server(line), shell=True, text=True, **pipes)

    def show(name):
        return served(f"systemctl --user show -P {name} ringfence").stdout.strip()

    assert served("systemctl --user start ringfence.socket").returncode == 0
    assert served("systemctl --user stop ringfence").returncode == 0
    limited = "ringfence-client --memory 64M --pids 9 cat /proc/self/cgroup"
    for _ in range(2):
        running = start(f"ringfence-client {first_limit} -c 'echo; cat; echo done'")
        assert running.stdout.readline() == "\n"
        old = show("MainPID")
        change = start(f"systemctl --user {verb} ringfence")
        if verb == "restart":
            until(lambda: "draining" in served("ringfence ctl stats").stdout)
        else:
            assert change.wait(WAIT_LIMIT) == 0
        meanwhile = start(limited)
        if verb == "restart":
            until(lambda: '"connections":3' in served("ringfence ctl stats --json").stdout)
        else:
            assert meanwhile.wait(WAIT_LIMIT) == 0
        assert len(parse_lines(served("ringfence ctl ps --json").stdout)) == 1
        assert running.communicate(timeout=WAIT_LIMIT)[0] == "done\n" and running.returncode == 0
        assert change.wait(WAIT_LIMIT) == 0
        assert "/ringfence.service/ringfence-" in meanwhile.communicate(timeout=WAIT_LIMIT)[0]
        until(lambda: not read_proc(old, "cmdline"))
        assert show("ActiveState") == "active" and show("MainPID") not in (old, "0")
        assert served(f"ringfence-client --memory 32M {PROBE} touch 200").returncode == 137
    assert served("ringfence ctl drain").returncode == 0
    until(lambda: show("ActiveState") == "inactive")


def test_without_a_session_bus_limits_are_sampled():
    line = f"systemctl --user stop dbus.socket dbus.service; {SHARED}"
    try:
        is_exact, cgroup, said = limited_batch(logged_in(line))
    finally:
        sh(logged_in("systemctl --user start dbus.socket"))
    assert not is_exact and "/session-" in cgroup and "dbus-user-session" in said
