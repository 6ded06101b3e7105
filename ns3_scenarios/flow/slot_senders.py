"""Transfers on a scheduled radio, which progress while their senders hold its slots."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from bridge.messages import CHUNK_BYTES, Outcome, Send, TransferEnded
from ns3_scenarios.chunks import count_chunks
from ns3_scenarios.flow.agenda import Agenda
from ns3_scenarios.flow.links import ScheduledRates
from ns3_scenarios.flow.medium import Medium
from ns3_scenarios.flow.queues import Queues
from ns3_scenarios.flow.schedule import Schedule
from ns3_scenarios.flow.slot_meters import SlotMeters
from ns3_scenarios.flow.transfers import Copy, Sender, Transfer

TURNS_A_MESSAGE, TURNS_TO_A_DEADLINE = 32, 1024
"""A turn is short enough for both, or one slot."""
ROUNDING = 1e-6


@dataclass(slots=True, eq=False)
class SlotSender(Sender):
    spending: float = 0.0
    """In bytes for each nanosecond on air."""
    accounted_ns: int = 0
    """Of its time on air."""
    is_live: bool = True
    heard_ns: dict[int, int] = field(default_factory=dict)
    """Until when each contact had slots or acknowledgements for it, as last accounted."""


class SlotSenders(Queues[SlotSender]):
    meters: SlotMeters

    def __init__(
        self,
        agenda: Agenda,
        medium: Medium,
        rates: ScheduledRates,
        report: Callable[[TransferEnded], None],
    ) -> None:
        plan, neighbours = medium.world.plan, medium.neighbours
        super().__init__(agenda, medium, [*map(SlotSender, range(plan.uavs))], report)
        self._medium, self._rates, self._slot_ns = medium, rates, rates.slot_ns
        self._schedule = Schedule(agenda, neighbours, rates.slot_ns, plan.seed, self._finish)
        self.meters = SlotMeters(
            agenda, neighbours, rates.beacons, rates.beacons * rates.passing, self._schedule.held_ns
        )

    def add(self, sends: list[Send], *, is_broadcast: bool) -> None:
        send, start_ns = sends[0], self._agenda.now_ns + self._rates.delay_ns
        transfer = Transfer(send, [*map(Copy, sends)], not send.reliable, start_ns, send.size_bytes)
        self._enqueue(self._senders[send.uav], transfer)

    def last_traffic_ns(self, uav: int, peer: int) -> int | None:
        """There are no polls or probes, so a transfer that waits keeps no contact up."""
        own, other = self._senders[uav].current, self._senders[peer].current
        if (own and own.send.reliable and own.send.dst == peer) or (
            other and any(copy.send.dst == uav for copy in other.copies)
        ):
            return self._agenda.now_ns
        return self._senders[uav].heard_ns.get(peer)

    def give_up(self, uav: int, peer: int, cause: Callable[[], Outcome]) -> None:
        super().give_up(uav, peer, cause)
        self._senders[uav].heard_ns.pop(peer, None)

    def _choose(self, sender: SlotSender) -> None:
        now_ns, uav = self._agenda.now_ns, sender.uav
        self._account(sender)
        sender.is_live = self.meters.is_live(uav)
        for transfer in sender.queue:
            if now_ns < transfer.start_ns:
                self._review_by(sender, transfer.start_ns)
                break
            self._review_by(sender, self._medium.steady_until(uav, transfer, now_ns))
            passing = {one.send.dst: self._passing(uav, one.send.dst) for one in transfer.copies}
            if transfer.is_blind or passing[transfer.send.dst]:
                self._serve(sender, transfer, passing)
                return
        sender.current = None
        self._schedule.withdraw(uav)
        self.meters.set_use(uav, None)

    def _serve(self, sender: SlotSender, transfer: Transfer, passing: dict[int, float]) -> None:
        """`passing` has each receiver's chance to get a slot."""
        uav, send, slot_ns = sender.uav, transfer.send, self._slot_ns
        rate = min([self._rate(uav, peer) for peer in passing])
        needs_ns = max(0, math.ceil(transfer.left_bytes / rate - ROUNDING))
        slots = max(1, math.ceil(send.size_bytes / (rate * slot_ns) - ROUNDING))
        if transfer.is_blind:
            spanned = 1 + (slots - 1) / count_chunks(send.size_bytes)  # A chunk needs them all.
            for copy in transfer.copies:
                transfer.set_chance(copy, passing[copy.send.dst] ** spanned)
        elif needs_ns and passing[send.dst] < 1:
            lost = self._random.negative_binomial(-(-needs_ns // slot_ns), passing[send.dst])
            needs_ns += lost * slot_ns
            rate = transfer.left_bytes / needs_ns
        sender.current, sender.spending = transfer, rate
        window = (send.deadline_ns - transfer.start_ns) // slot_ns
        turn = max(1, min(round(slots / TURNS_A_MESSAGE), window // TURNS_TO_A_DEADLINE))
        self._schedule.request((uav, *passing), needs_ns, turn)
        self.meters.set_use(uav, passing if sender.is_live else None)

    def _passing(self, uav: int, peer: int) -> float:
        medium = self._medium
        return (peer in medium.neighbours[uav]) * medium.passing(uav, peer, self._agenda.now_ns)

    def _rate(self, uav: int, peer: int) -> float:
        return self._rates.at(self._medium.distance_m(uav, peer, self._agenda.now_ns))

    def _account(self, sender: SlotSender) -> None:
        passed_ns = self._schedule.held_ns(sender.uav) - sender.accounted_ns
        if passed_ns and (transfer := sender.current):
            sender.accounted_ns += passed_ns
            transfer.left_bytes -= sender.spending * passed_ns
            transfer.airtime_ns += sender.is_live * passed_ns / len(transfer.copies)
            last_ns = self._agenda.now_ns - 1
            for copy in transfer.copies:
                self._senders[copy.send.dst].heard_ns[sender.uav] = last_ns
            if transfer.send.reliable:
                sender.heard_ns[transfer.send.dst] = last_ns

    def _finish(self, uav: int) -> None:
        sender = self._senders[uav]
        assert sender.current
        self._end_all_sent(sender, sender.current)
        self._choose(sender)

    def _unreliable_end(
        self, transfer: Transfer, copy: Copy, cause: Outcome, all_sent: bool
    ) -> TransferEnded:
        """A slot's chunks are lost together."""
        now_ns = self._agenda.now_ns
        if not copy.chances:
            return transfer.end_without_gaps(copy, now_ns, cause, all_sent=False)
        if all_sent and copy.chances == [(0, 1)]:
            return transfer.end_without_gaps(copy, now_ns, "delivered", all_sent=True)
        together = max(1, self._rate(copy.send.uav, copy.send.dst) * self._slot_ns / CHUNK_BYTES)
        arrived = transfer.draw_arrivals(copy, self._random, together, all_sent=all_sent)
        return transfer.end_with(arrived, copy, now_ns, cause)
