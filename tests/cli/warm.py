"""What the tests of `preload` share."""

import os
from pathlib import Path

import pytest
from harness import PYTHON, Server, children, inits

# tools/scripts/test-hosts names further interpreters here, each with NumPy.
PYTHONS = [PYTHON, *os.environ.get("RINGFENCE_PYTHONS", "").splitlines()]
each_python = pytest.mark.parametrize("python", PYTHONS)
# A module whose TOKEN tells one import from another.
ONCE = "import os\nTOKEN = os.urandom(8).hex()\n"
SHOW_TOKEN = "import once; print(once.TOKEN)"


def grants_for(python):
    return ["--read", Path(python).parents[1]]


def need_numpy(rf, python):
    if rf.job(*grants_for(python), argv=[python, "-c", "import numpy"])["exit_code"] != 0:
        assert "programs" not in os.environ.get("RINGFENCE_REQUIRE", "").split()
        pytest.skip(f"{python} has no NumPy")


class WarmServer(Server):
    """Runs one job at a time, with once.py preloaded unless the job says otherwise."""

    def __init__(self, rf, *options, **settings):
        rf.write("once.py", ONCE)
        self.notices = []
        super().__init__(rf, "-j1", *options, **settings)

    def start(self, code=SHOW_TOKEN, **job):
        self.submit(**{"argv": [PYTHON, "-c", code], "preload": "once", **job})

    def record(self):
        while (event := self.event("result", "notice"))["event"] == "notice":
            self.notices.append(event["message"])
        return event["record"]

    def run(self, code=SHOW_TOKEN, **job):
        self.start(code, **job)
        return self.record()

    def output(self, code=SHOW_TOKEN, **job):
        """Of a job that must be forked, and must succeed."""
        record = self.run(code, **job)
        why = f"{self.notices} {record['error']} {record['stderr']}"
        assert (record["exit_code"], record["preloaded"]) == (0, True), why
        return record["stdout"]

    def keeper(self):
        (keeper,) = filter(children, inits(self.pid))
        return keeper

    def init(self):
        return children(self.keeper())[0]

    def template(self):
        return children(self.keeper())[1]
