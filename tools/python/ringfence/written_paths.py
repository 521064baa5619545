"""Keeps the jobs of one `map` from overwriting one another's results."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from .records import RequestError


class WrittenPaths:
    """The outputs and stream files of the jobs so far. Relative ones start from `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._paths: set[Path] = set()
        self._above: set[Path] = set()

    def claim(self, outputs: Iterable[object], streams: Iterable[object]) -> None:
        """Adds a job's paths. Raises if one equals, contains or lies in an earlier job's path."""
        # An output replaces a symlink, while a stream follows it. Devices may be shared.
        own = [Path(os.path.realpath(each.parent), each.name) for each in self._named(outputs)]
        own += [
            Path(os.path.realpath(each))
            for each in self._named(streams)
            if os.path.isfile(each) or not os.path.exists(each)
        ]
        for path in own:
            if path in self._above or not self._paths.isdisjoint((path, *path.parents)):
                raise RequestError(
                    f"an earlier job of this map writes {str(path)!r} too, or a path above or "
                    "beneath it; give each job a name of its own"
                )
        for path in own:
            self._paths.add(path)
            self._above.update(path.parents)

    def _named(self, values: Iterable[object]) -> list[Path]:
        """Returns the values that are paths, made absolute. The server will refuse the others."""
        names = (os.fsdecode(each) for each in values if isinstance(each, (str, os.PathLike)))
        return [self._directory / name for name in names if name and "\0" not in name]
