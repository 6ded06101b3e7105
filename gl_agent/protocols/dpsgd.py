"""Decentralised parallel SGD: x ← Σ W_ij x_j over what arrived. Lost weight stays with self."""

import statistics

from gl_agent.outbox import Message
from gl_agent.protocols.base import InRounds
from gl_agent.protocols.mixing import MIXING
from gl_agent.tasks import Version
from gl_agent.uav import Process, Uav


class Dpsgd(InRounds):
    correction: Version | None = None
    """Added to the gradient at every step."""

    def __init__(self, uav: Uav) -> None:
        super().__init__(uav)
        self._weight = MIXING[uav.mission.gossip.mixing]
        self._sent_to: list[int] = []
        self._first_trained: Version | None = None
        self._loss: float | None = None
        self.trainings = 1
        """In the next call of `train`."""

    def header(self) -> dict[str, float]:
        return {"degree": len(self._sent_to)}

    def weights(self, messages: list[Message]) -> list[float]:
        # A sender that we had not heard counts too, or the weights could total more than one.
        degree = len({*self._sent_to, *[message.sender for message in messages]})
        return [self._weight(degree, message.header["degree"]) for message in messages]

    def share(self, peers: list[int], deadline_ns: int) -> None:
        self._sent_to = peers
        if self._first_trained:
            self.uav.start(self._share_with_loss(self._first_trained, peers, deadline_ns))
        else:
            self.uav.send(peers, self.uav.model, deadline_ns, self.header())

    def absorb(self, messages: list[Message]) -> None:
        weighted = zip(messages, self.weights(messages), strict=True)
        self.uav.model = self.uav.merge(self.uav.model, weighted)
        self._sent_to = []
        if self._loss is not None:
            losses = [one.header["loss"] for one in messages if "loss" in one.header]
            is_critical = losses and self._loss > statistics.fmean(losses)
            self.trainings = self.uav.mission.gossip.critical_trainings if is_critical else 1

    def train(self) -> None:
        uav, correction = self.uav, self.correction
        uav.model = uav.train(uav.model, correction)
        if uav.mission.gossip.critical_trainings > 1:
            # Only a round's first training starts from the mixed model, so only its loss compares.
            self._first_trained, self._loss = uav.model, None
        for _ in range(self.trainings - 1):
            uav.model = uav.train(uav.model, correction)
        self.trainings = 1

    def _share_with_loss(self, trained: Version, peers: list[int], deadline_ns: int) -> Process:
        self._loss = yield self.uav.loss_of(trained)
        loss = {} if self._loss is None else {"loss": self._loss}
        self.uav.send(peers, self.uav.model, deadline_ns, self.header() | loss)
