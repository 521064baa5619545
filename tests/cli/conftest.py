import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, Ringfence, Sleeper
from network import Network, make_certificates
from pages import open_browser
from probes import lack_of

HOSTS = {
    "io_uring-own": ("io_uring", False),
    "epoll-own": ("epoll", False),
    "io_uring-nobody": ("io_uring", True),
    "epoll-nobody": ("epoll", True),
}


def pytest_runtest_setup(item):
    if item.get_closest_marker("guest") and not os.environ.get("RINGFENCE_GUEST"):
        pytest.skip("it runs in the QEMU guest: tools/scripts/test-in-guest")
    if item.get_closest_marker("slurm") and not os.environ.get("RINGFENCE_CLUSTER"):
        pytest.skip("it runs on the test cluster: tools/scripts/with-slurm")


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
def make_ringfence(programs):
    made = []
    folder = Path(tempfile.mkdtemp(prefix="rf-test-")).resolve()
    folder.chmod(0o755)

    def make(backend="auto", as_nobody=False, **user):
        if as_nobody and os.geteuid() != 0:
            pytest.skip("only root can become another user")
        rf = Ringfence(programs, folder, backend, as_nobody, **user)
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
    subprocess.run(["rm", "-rf", folder], check=False)


@pytest.fixture
def rf(make_ringfence):
    return make_ringfence()


@pytest.fixture(params=HOSTS)
def host(request, make_ringfence):
    """Each back end, as the user who runs the tests and as nobody."""
    return make_ringfence(*HOSTS[request.param])


@pytest.fixture(params=["own", "nobody", "ordinary"])
def anyone(request, make_ringfence):
    """An ordinary uid too: unmapped owners show as nobody, which can hide a fault."""
    user = {"uid": 1000} if request.param == "ordinary" else {}
    return make_ringfence(as_nobody=request.param != "own", **user)


def with_jail(rf, jail):
    if jail != "none":
        rf.need(jail)
    return rf.use_jail(jail)


@pytest.fixture(params=["namespace", "landlock"])
def jailed(request, host):
    return with_jail(host, request.param)


@pytest.fixture(params=["namespace", "landlock", "none"])
def anywhere(request, host):
    return with_jail(host, request.param)


@pytest.fixture(params=["namespace", "landlock", "none"])
def anyone_anywhere(request, anyone):
    return with_jail(anyone, request.param)


@pytest.fixture(params=["namespace", "landlock"])
def anyone_jailed(request, anyone):
    return with_jail(anyone, request.param)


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
