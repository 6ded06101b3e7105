"""What a container must be shown of the host, each path at its own place, to read a scenario."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from gl_agent.learner.settings import BUILT_IN
from skygossip.inputs import named_files
from skygossip.scenario import Scenario

MAX_MOUNTS_FROM_ONE_FOLDER = 50


def mounts_of(scenario: Scenario, others: Iterable[Path]) -> list[Path]:
    """Single files, so that their neighbours stay hidden, unless a folder is full of them."""
    paths, train = {*named_files(scenario), *others}, scenario.train
    if train.dataset not in BUILT_IN["dataset"]:
        paths.add(Path(train.dataset))
    if train.data_dir and not any(path.is_relative_to(train.data_dir) for path in paths):
        paths.add(Path(train.data_dir))  # It must exist, even where nothing in it is read.
    while True:
        folders = Counter(path.parent for path in paths)
        shown = paths | {one for one, held in folders.items() if held > MAX_MOUNTS_FROM_ONE_FOLDER}
        on_the_way = shown.union(folders, *(folder.parents for folder in folders))
        inside = {path for path in on_the_way if not shown.isdisjoint(path.parents)}
        # Docker follows a link that is mounted, but not one inside a mounted folder.
        targets = {_target(path) for path in inside if path.is_symlink()}
        if targets <= paths:
            return sorted(shown - inside)
        paths |= targets


def _target(link: Path) -> Path:
    return Path(os.path.normpath(link.parent.resolve() / link.readlink()))
