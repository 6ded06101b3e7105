"""What is measured of each UAV, and of the swarm, at the end of a round."""

import statistics
from typing import NamedTuple

from gl_agent.host import Round
from gl_agent.spread import Spread


class Score(NamedTuple):
    """What was not measured is None."""

    uav: int
    time_ns: int
    accessible: bool
    loss: float | None
    accuracy: float | None
    present: bool
    ready_ns: int | None = None
    """When the UAV will have finished a newer model than the one that was scored."""


class Scores(NamedTuple):
    round: int
    by_uav: list[Score]
    spread: Spread = Spread()


def accessible_in(closed: Round) -> set[int]:
    return {merge.uav for merge in closed.merges}


def score(closed: Round, *, evaluated: bool) -> list[Score]:
    merged = accessible_in(closed)
    scores = []
    for uav, model in closed.models.items():
        losses = [one.loss for one in closed.trained.get(uav, ()) if one.loss is not None]
        loss = statistics.fmean(losses) if losses else None
        accuracy = model.accuracy if evaluated else None
        present, ready_ns = uav not in closed.missing, closed.ready_ns.get(uav)
        scores.append(Score(uav, closed.end_ns, uav in merged, loss, accuracy, present, ready_ns))
    return scores
