"""Where a run's agents are. By default one host, in the run's own process, has them all."""

import importlib.metadata
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from bridge.clock import Crew
from gl_agent.host import AgentHost, Pause, Round, RoundLog
from gl_agent.mission import Mission
from gl_agent.tasks import Workload
from gl_agent.trainer import Trainer, Trainers

if TYPE_CHECKING:
    from gl_agent.learner.learner import Learner


class Outfit(NamedTuple):
    """What the hosts learn with. A run without tensors has no device."""

    workload: Workload
    device: str | None
    why_not_batched: str | None
    versions: dict[str, str]


def outfit_of(learner: "Learner") -> Outfit:
    versions = {"torch": importlib.metadata.version("torch")}
    return Outfit(learner.workload, learner.device, learner.why_not_batched, versions)


class Hosts(Protocol):
    outfit: Outfit
    trainers: Trainers | None

    def crew(self, on_round: Callable[[RoundLog], None], on_pause: Callable[[], None]) -> Crew:
        """Each is called when the trainers have one more batch. `on_pause` waits for it."""


class OwnHost:
    """Implements `Hosts`. With no learner, no tensors."""

    def __init__(self, mission: Mission, learner: "Learner | None") -> None:
        self._mission = mission
        self._trainer = Trainer(learner, mission) if learner else None
        self.trainers: Trainers | None = self._trainer
        self.outfit = outfit_of(learner) if learner else Outfit(mission.workload, None, None, {})

    def crew(self, on_round: Callable[[RoundLog], None], on_pause: Callable[[], None]) -> Crew:
        if not (trainer := self._trainer):
            return AgentHost(self._mission, on_round)

        def pass_on(batch: Round | Pause) -> None:
            trainer.batches.append(batch)
            return on_round(batch) if isinstance(batch, Round) else on_pause()

        return AgentHost(self._mission, pass_on, pass_on)
