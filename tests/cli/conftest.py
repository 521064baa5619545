import functools
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, NO_JAIL, Ringfence, Sleeper, until
from inherited import shed_inherited_state
from network import Network, make_certificates
from pages import open_browser
from probes import CONTROLLERS, lack_of, own_cgroup

# Each variant of a test carries a marker, by which the scripts select it.
BACKENDS = ["io_uring", pytest.param("epoll", marks=pytest.mark.epoll)]
USERS = ["own", pytest.param("nobody", marks=pytest.mark.nobody)]
UID_1000 = pytest.param("ordinary", marks=pytest.mark.ordinary)
JAILS = ["namespace", "landlock"]


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if marked("each_backend"):
        metafunc.parametrize("backend", BACKENDS)
    if "host" in metafunc.fixturenames and not marked("one_user"):
        metafunc.parametrize("account", USERS)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """RINGFENCE_VARIANTS keeps that many variants of each test, spread evenly over them all."""
    most = int(os.environ.get("RINGFENCE_VARIANTS", 0))
    if most < 2:
        return
    kept = []
    for _, group in itertools.groupby(items, lambda item: item.function):
        variants = list(group)
        places = {step * (len(variants) - 1) // (most - 1) for step in range(most)}
        runs_nowhere_else = variants[0].get_closest_marker("guest")
        kept += variants if runs_nowhere_else else [variants[place] for place in sorted(places)]
    items[:] = kept


def pytest_runtest_setup(item):
    if item.get_closest_marker("guest") and not os.environ.get("RINGFENCE_GUEST"):
        pytest.skip("it runs in the QEMU guest: tools/scripts/test-in-guest")
    if item.get_closest_marker("systemd") and not os.environ.get("RINGFENCE_SYSTEMD"):
        pytest.skip("it runs under systemd: tools/scripts/test-hosts debian-13")
    if item.get_closest_marker("slurm") and not os.environ.get("RINGFENCE_CLUSTER"):
        pytest.skip("it runs on the test cluster: tools/scripts/with-slurm")
    if item.get_closest_marker("at_length") and not os.environ.get("RINGFENCE_AT_LENGTH"):
        pytest.skip("it takes many minutes: tools/scripts/test-at-length")


@pytest.fixture(scope="session", autouse=True)
def clean_start():
    shed_inherited_state()


@pytest.fixture(scope="session")
def programs():
    """Copies, since an ordinary user may not be able to reach the build."""
    with tempfile.TemporaryDirectory(prefix="rf-programs-") as name:
        os.chmod(name, 0o755)
        for program in (*BUILD.glob("bin/ringfence*"), "tests/probe", "tests/restrict"):
            shutil.copy(BUILD / program, name)
        yield Path(name)


def need(rf, *names):
    for name in names:
        if lack := rf.lack_of(name):
            assert name not in os.environ.get("RINGFENCE_REQUIRE", "").split(), lack
            pytest.skip(f"{name}: {lack}")


@pytest.fixture
def backend():
    """The marker `each_backend` replaces this."""
    return "auto"


@pytest.fixture
def account():
    """Whom `host` runs as in a test that is marked `one_user`."""
    return "own"


@pytest.fixture
def make_ringfence(programs, backend):
    made = []
    directory = Path(tempfile.mkdtemp(prefix="rf-test-")).resolve()
    directory.chmod(0o755)

    def make(backend=backend, as_nobody=False, **user):
        if as_nobody and os.geteuid() != 0:
            pytest.skip("only root can become another user")
        rf = Ringfence(programs, directory, backend, as_nobody, **user)
        user = tuple(rf.as_user)
        rf.lack_of = lambda name: lack_of(name, rf.probe, *user)
        rf.need = functools.partial(need, rf)
        rf.need("namespace", *[backend] * (backend != "auto"))
        made.append(rf)
        return rf

    yield make
    for process in (process for rf in made for process in rf.started):
        process.kill()
        process.wait()
    subprocess.run(["rm", "-rf", directory], check=False)


@pytest.fixture
def rf(make_ringfence):
    return make_ringfence()


@pytest.fixture
def host(make_ringfence, account):
    """As the user who runs the tests, and as nobody."""
    return make_ringfence(as_nobody=account == "nobody")


@pytest.fixture(params=[*USERS, UID_1000])
def anyone(request, make_ringfence):
    """An ordinary uid too: unmapped owners show as nobody, which can hide a fault."""
    user = {"uid": 1000} if request.param == "ordinary" else {}
    return make_ringfence(as_nobody=request.param != "own", **user)


def with_jail(rf, jail):
    if jail != "none":
        rf.need(jail)
    return rf.use_jail(jail)


@pytest.fixture(params=JAILS)
def jailed(request, host):
    return with_jail(host, request.param)


@pytest.fixture(params=[*JAILS, NO_JAIL])
def anywhere(request, host):
    return with_jail(host, request.param)


@pytest.fixture(params=[*JAILS, NO_JAIL])
def anyone_anywhere(request, anyone):
    return with_jail(anyone, request.param)


@pytest.fixture(params=JAILS)
def anyone_jailed(request, anyone):
    return with_jail(anyone, request.param)


@pytest.fixture
def new_cgroup(rf):
    """Makes a cgroup beneath our own, in the hierarchy that has the controller of this limit."""
    made = []

    def make(limit):
        rf.need(limit)
        made.append(own_cgroup(CONTROLLERS[limit])[0] / f"rf-{os.getpid()}-{len(made)}")
        made[-1].mkdir()
        return made[-1]

    yield make
    for group in made:
        until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


@pytest.fixture
def sleeper():
    return Sleeper()


@pytest.fixture(scope="session")
def certificates():
    with tempfile.TemporaryDirectory(prefix="rf-certificates-") as name:
        make_certificates(name)
        yield Path(name)


@pytest.fixture
def make_network(certificates):
    made = []
    yield lambda rf: made.append(Network(rf, certificates)) or made[-1]
    for network in made:
        network.close()


@pytest.fixture
def net(make_network, rf):
    return make_network(rf)


@pytest.fixture
def browser():
    yield from open_browser()
