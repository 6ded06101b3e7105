"""Each UAV's queue of transfers, and the ways in which they end, on any radio."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from bridge.messages import Outcome, Send, TransferEnded
from bridge.streams import stream
from bridge.units import NEVER_NS
from ns3_scenarios.flow.agenda import Agenda
from ns3_scenarios.flow.medium import Medium
from ns3_scenarios.flow.meters import Meters
from ns3_scenarios.flow.transfers import Copy, Sender, Transfer

S = TypeVar("S", bound=Sender)


class Queues(ABC, Generic[S]):
    """Like the ns-3 application, a sender serves its oldest transfer whose link works."""

    meters: Meters

    def __init__(
        self,
        agenda: Agenda,
        medium: Medium,
        senders: list[S],
        report: Callable[[TransferEnded], None],
    ) -> None:
        self._agenda, self._causes, self._senders = agenda, medium.causes, senders
        self._report, self._random = report, stream(medium.world.plan.seed, "chunks")
        self._due_at: dict[int, list[Transfer]] = {}

    @abstractmethod
    def add(self, sends: list[Send], *, is_broadcast: bool) -> None: ...

    @abstractmethod
    def last_traffic_ns(self, uav: int, peer: int) -> int | None:
        """When the peer last had anything but a beacon for this UAV to hear."""

    @abstractmethod
    def _choose(self, sender: S) -> None:
        """Sets the transfer that it serves, and books a review for when that may change."""

    @abstractmethod
    def _account(self, sender: S) -> None:
        """Brings its transfers' bytes and airtime up to date."""

    @abstractmethod
    def _unreliable_end(
        self, transfer: Transfer, copy: Copy, cause: Outcome, all_sent: bool
    ) -> TransferEnded: ...

    def give_up(self, uav: int, peer: int, cause: Callable[[], Outcome]) -> None:
        sender = self._senders[uav]
        doomed = [
            (one, copy) for one in sender.queue for copy in one.copies if copy.send.dst == peer
        ]
        for transfer, copy in doomed:
            self._account(sender)
            self._end(sender, transfer, copy, cause())
        if doomed:
            self._choose(sender)

    def reconsider(self, uav: int) -> None:
        if self._senders[uav].queue:
            self._choose(self._senders[uav])

    def surroundings_changed(self, uav: int) -> None:
        self.reconsider(uav)

    def _enqueue(self, sender: S, transfer: Transfer) -> None:
        deadline_ns = transfer.send.deadline_ns
        sender.queue.append(transfer)
        if deadline_ns not in self._due_at:
            self._agenda.add(deadline_ns, self._expire, deadline_ns)
        self._due_at.setdefault(deadline_ns, []).append(transfer)
        if sender.current is None:  # It chooses once this instant's other commands are in.
            self._review_by(sender, transfer.start_ns)

    def _review_by(self, sender: S, time_ns: int) -> None:
        if time_ns < sender.review_ns:
            sender.review_ns = time_ns
            self._agenda.add(time_ns, self._review, sender)

    def _review(self, sender: S) -> None:
        if sender.review_ns == self._agenda.now_ns:
            sender.review_ns = NEVER_NS
            self._choose(sender)

    def _end_all_sent(self, sender: S, transfer: Transfer) -> None:
        self._account(sender)
        for copy in transfer.copies.copy():
            cause: Outcome = "delivered"
            if not copy.send.reliable:
                cause = self._causes.of_gaps(sender.uav, copy.send.dst, self._agenda.now_ns)
            self._end(sender, transfer, copy, cause, all_sent=True)

    def _expire(self, deadline_ns: int) -> None:
        late: dict[int, S] = {}
        for transfer in self._due_at.pop(deadline_ns):
            sender = self._senders[transfer.send.uav]
            for copy in transfer.copies.copy():
                if sender.uav not in late:
                    self._account(late.setdefault(sender.uav, sender))
                cause = self._causes.of_lateness(sender.uav, copy.send.dst, deadline_ns)
                self._end(sender, transfer, copy, cause)
        for sender in late.values():
            self._choose(sender)

    def _end(
        self, sender: S, transfer: Transfer, copy: Copy, cause: Outcome, all_sent: bool = False
    ) -> None:
        transfer.copies.remove(copy)
        if not transfer.copies:
            sender.queue.remove(transfer)
        if copy.send.reliable:
            self._report(transfer.end_without_gaps(copy, self._agenda.now_ns, cause, all_sent))
        else:
            self._report(self._unreliable_end(transfer, copy, cause, all_sent))
