"""Runs the `console` blocks of a page as a reader would: in order, in one shell, on a terminal."""

import contextlib
import os
import re
import termios
from typing import NamedTuple

MARK = "\x1e"
# A measured time, size or ratio, which differs from run to run.
FIGURE = re.compile(r"\b\d[\d.,]* ?(µs|ms|s|KiB|MiB)\b|\b\d+\.\d+(?!\.)\b")
# A host without a cgroup adds this notice, as the guides say.
SAMPLING = re.compile(r"^ringfence: sampling .* instead of using a cgroup.*\n", re.M)


class Step(NamedTuple):
    command: str
    output: str


def steps_in(page):
    """A command follows `$ `, and goes on after a backslash or through a here-document."""
    text = "".join(re.findall(r"^```console\n(.*?)^```", page, re.S | re.M))
    pattern = r"^\$ (.*<<'END'\n(?s:.*?)^END|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)"
    return [Step(*step) for step in re.findall(pattern, text, re.M)]


def as_shown(raw):
    """What stays on the screen, once progress bars are erased."""
    text = re.sub(r"^.*\r\x1b\[K", "", raw.replace("\r\n", "\n"), flags=re.M)
    return SAMPLING.sub("", text)


def run_steps(rf, steps):
    """The output and the exit status of each step."""
    script = "trap 'jobs -p | xargs -r kill 2> /dev/null' EXIT\n" + "".join(
        f"{step.command}\nstatus=$?; printf '{MARK}%d{MARK}' $status; (exit $status)\n"
        for step in steps
    )
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    raw = b""
    with open(ours, "rb", buffering=0) as screen:
        with open(theirs, "wb") as terminal:
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
            rf.spawn(["bash", "-c", script], env={"NO_COLOR": "1", "LANG": "C.UTF-8"}, **streams)
        with contextlib.suppress(OSError):  # A terminal ends with EIO.
            while piece := screen.read(65536):
                raw += piece
    parts = raw.decode().split(MARK)
    return [(as_shown(output), int(status)) for output, status in zip(parts[::2], parts[1::2])]


def without_figures(text):
    lines = (" ".join(FIGURE.sub("#", line).split()) for line in text.splitlines())
    return [line for line in lines if line]


def agrees(printed, actual):
    """Figures and spacing may differ. On the page, `...` stands for any lines or part of one."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in without_figures(printed)
    )
    return bool(re.fullmatch(pattern, "".join(line + "\n" for line in without_figures(actual))))
