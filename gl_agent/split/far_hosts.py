"""The hosts of a distributed run and their trainers, as the network's process sees them."""

import time
from collections.abc import Callable, Iterator
from typing import Any, Literal

from bridge.clock import Crew
from bridge.errors import InputError, RunError
from gl_agent.backlog import PATIENCE_S
from gl_agent.host import RoundLog
from gl_agent.hosts import Outfit
from gl_agent.split import messages as m
from gl_agent.split.far_crew import FarCrew
from gl_agent.split.roster import Member, Roster
from gl_agent.trainer import Facts, Kept, Learnt, Shelf, Trainers


class FarHosts:
    """Implements `Hosts`."""

    def __init__(self, roster: Roster, members: list[Member], hang_timeout_s: float) -> None:
        self._roster, self._members, self._hang_timeout_s = roster, members, hang_timeout_s
        self.trainers: Trainers | None = FarTrainers(roster, members)
        first, *others = outfits = [member.outfit for member in members if member.outfit]
        for member, outfit in zip(members[1:], others, strict=True):
            if outfit.workload != first.workload:
                raise InputError(f"{member} has another data set or model than {members[0]}")
        self.outfit = Outfit(
            first.workload,
            _each_once([outfit.device for outfit in outfits]),
            _each_once([outfit.why_not_batched for outfit in outfits]) or None,
            {name: _each_once([one.versions[name] for one in outfits]) for name in first.versions},
        )

    def crew(self, on_round: Callable[[RoundLog], None], on_pause: Callable[[], None]) -> Crew:
        return FarCrew(self._roster, self._members, self._hang_timeout_s, on_round, on_pause)


def _each_once(texts: list[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, texts)))


class FarTrainers:
    """Implements `Trainers`. All hosts do a batch together, so their states agree between two."""

    def __init__(self, roster: Roster, members: list[Member]) -> None:
        self._roster, self._members = roster, members
        self._is_cancelled = self._is_mid_batch = False

    @property
    def steps(self) -> int:
        return self._roster.tensors_passed + sum(member.steps for member in self._members)

    @property
    def name(self) -> str:
        busy = [str(member) for member in self._members if member.is_learning]
        return f"the learner of {' or of '.join(busy)}"

    def cancel(self) -> None:
        self._is_cancelled = True

    def learn(self) -> list[Learnt]:
        self._is_mid_batch = True
        replies = self._ask_all(m.Learn(), m.Learned)
        self._is_mid_batch = False
        return [reply.learnt for reply in replies]

    def skip(self, awaited: list[Facts]) -> None:
        self._ask_all(m.Skip(awaited), m.Done)

    def restore(self, shelf: Shelf) -> None:
        for member in self._members:
            for kept in shelf(self._ask(member, m.Restore(), m.Wanted).keys):
                self._ask(member, m.Shelved(kept), m.More)
            self._ask(member, m.Done(), m.Done)

    def kept(self) -> Iterator[Kept]:
        return (item.kept for item in self._stream("kept", m.Shelved))

    def model_files(self) -> Iterator[tuple[int, bytes]]:
        return ((item.uav, item.content) for item in self._stream("models", m.Model))

    def _stream(self, what: Literal["kept", "models"], kind: Any) -> Iterator[Any]:
        if self._is_cancelled:
            self._settle()
        for member in self._members:
            order: m.LearnerOrder = m.Give(what)
            while isinstance(item := self._ask(member, order, kind | m.Done), kind):
                yield item
                order = m.More()

    def _settle(self) -> None:
        """Brings every host back to the last round that all have finished."""
        give_up_at = time.monotonic() + PATIENCE_S
        for member in self._members:
            self._order(member, m.Abandon(self._is_mid_batch))
        for member in self._members:
            lane = member.for_learners
            while not isinstance(self._roster.expect(member, lane, m.LearnerReply), m.Abandoned):
                if time.monotonic() > give_up_at:
                    raise RunError(f"the learner of {member} does not stop")
        self._is_cancelled = False

    def _ask_all(self, order: m.LearnerOrder, kind: Any) -> list[Any]:
        for member in self._members:
            self._order(member, order)
        return [self._await(member, kind) for member in self._members]

    def _ask(self, member: Member, order: m.LearnerOrder, kind: Any) -> Any:
        self._order(member, order)
        return self._await(member, kind)

    def _order(self, member: Member, order: m.LearnerOrder) -> None:
        member.is_learning = True
        self._roster.send(member, order)

    def _await(self, member: Member, kind: Any) -> Any:
        while not self._is_cancelled:
            if reply := self._roster.expect(member, member.for_learners, kind):
                return reply
        raise RunError("Training was cancelled.")
