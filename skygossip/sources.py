"""The files behind one run: those that its settings name, and those that the user's code reads."""

import contextlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from bridge.cache import cache_folder
from gl_agent.learner.cost import files_opened
from skygossip import inputs
from skygossip.scenario import Scenario

OF_THE_SYSTEM = ("/dev", "/etc", "/proc", "/sys")
OF_PYTHON = re.compile(r"\.(dist-info|egg-info|pyc)($|[/\\])")


class Sources:
    def __init__(
        self, scenario: Scenario, results: list[Path], contents: Mapping[str, str] | None = None
    ) -> None:
        """What is read in the folders `results` is no source. `contents` spares hashing again."""
        self._scenario, self._results = scenario, list(map(os.path.abspath, results))
        self.contents = dict(inputs.contents_of(scenario) if contents is None else contents)
        self.data_read: dict[str, str] = {}
        """The digests of further files that the user's code has read, as they were then."""
        self._opened: set[str] = set()
        self._judged: set[str] = set()

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """The block loads and runs the user's code."""
        if not inputs.user_code(self._scenario):
            yield
            return
        with files_opened() as self._opened:
            yield

    def catch_up(self) -> bool:
        """Whether `data_read` has grown. It holds no code, or a caller's script would count."""
        if len(self._opened) == len(self._judged):
            return False
        new, known = self._opened.copy() - self._judged, len(self.data_read)
        self._judged |= new
        for path in self._further(new):
            if not path.endswith(".py") and path not in self.data_read:
                self.data_read[path] = inputs.digest_of(Path(path))
        return len(self.data_read) > known

    def used(self) -> list[str]:
        """Every further file that this process has read or imported."""
        if not inputs.user_code(self._scenario):
            return []
        modules = (getattr(one, "__dict__", {}) for one in list(sys.modules.values()))
        imported = (file for one in modules if isinstance(file := one.get("__file__"), str))
        return self._further([*self._opened, *self.data_read, *imported])

    def _further(self, files: Iterable[str]) -> list[str]:
        """Those that are the user's, and that no setting names. As text: there can be a million."""
        others = (*OF_THE_SYSTEM, *_libraries(), cache_folder(""), *inputs.PACKAGES, *self._results)
        starts = tuple(f"{folder}{os.sep}" for folder in others)
        return sorted(
            path
            for path in set(map(os.path.abspath, files)) - self._named
            if not path.startswith(starts) and not OF_PYTHON.search(path) and Path(path).is_file()
        )

    @cached_property
    def _named(self) -> set[str]:
        return set(map(str, inputs.named_files(self._scenario)))


def _libraries() -> tuple[str, ...]:
    return sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


def edited(data_read: Mapping[str, str]) -> str | None:
    """One of those files that now differs. One that is gone may have moved with its code."""
    for path, was in data_read.items():
        if inputs.digest_of(Path(path)) not in (was, ""):
            return f"{path}, which its code read, is not the same"
    return None
