"""Sets of UAVs as people write them: 0-3,7."""

import itertools
import re

from bridge.errors import InputError


def ranges_of(uavs: list[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(uavs)), lambda one: one[1] - one[0])
    ends = [(run[0][1], run[-1][1]) for run in (list(group) for _, group in runs)]
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in ends)


def parse_ranges(text: str, uavs: int) -> list[int]:
    chosen: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", part)
        if not (found and int(found[1]) <= (last := int(found[2] or found[1])) < uavs):
            raise InputError(
                f"--uavs {text}: write numbers or ranges from 0 to {uavs - 1}, as in 0-3,7"
            )
        chosen.update(range(int(found[1]), last + 1))
    return sorted(chosen)
