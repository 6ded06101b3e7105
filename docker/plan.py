"""`skygossip compose` for run.sh, in a container that sees only the host's paths in SEEN.

While the scenario leads elsewhere, it prints those paths instead, and exits with 3.
"""

import contextlib
import glob
import os
import sys
from pathlib import Path

from bridge.errors import InputError
from skygossip import cli, schema
from skygossip.inputs import CODE_KEYS, DATA_KEYS, with_paths
from skygossip.loading import find, parse_override, read_scenario
from skygossip.presets import PRESET_ROOT, PRESETS

# What is read beside or under a named path, and so may be a link to elsewhere.
NEARBY = {"train.dataset": "**", "train.data_dir": "*"} | dict.fromkeys(CODE_KEYS, "../*.py")


def named(source, changes):
    """Each key's paths and patterns, from wherever they start."""
    file = find(source, PRESETS)
    scenario = read_scenario(file, changes)
    starts = [PRESET_ROOT if source.lower() in PRESETS else file.parent]
    starts += [Path.cwd()] if changes else []
    for key in (*DATA_KEYS, *CODE_KEYS):
        paths = []
        with_paths({key: schema.value_at(scenario, key)}, paths.append)
        yield from ((key, start, path) for start in starts for path in paths)


def leads_to(source, changes):
    for key, start, path in named(source, changes):
        real = Path(os.path.realpath(start / path))
        yield real
        patterns = [path, *path.parents]
        if key in NEARBY:
            patterns = [os.path.normpath(Path(glob.escape(str(real)), NEARBY[key]))]
        for pattern in patterns:
            for match in glob.iglob(str(pattern), root_dir=start, recursive=True):  # noqa: PTH207
                if (start / match).is_symlink():
                    yield Path(os.path.realpath(start / match)).parent


def unseen(source, *options):
    seen = set(map(Path, os.environ["SEEN"].split("\n")))
    changes = [one.removeprefix("--set=") for one in options if one.startswith("--set=")]
    paths = [] if source.lower() in PRESETS else [Path(os.path.realpath(source))]
    with contextlib.suppress(InputError, ValueError):  # The command says what is wrong.
        paths += leads_to(source, dict(map(parse_override, changes)))
    return {one for one in paths if seen.isdisjoint((one, *one.parents)) and "\n" not in str(one)}


if wanted := unseen(*sys.argv[2:]):
    print(*wanted, sep="\n")
    sys.exit(3)
cli.main()
