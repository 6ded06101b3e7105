"""Transfers on Wi-Fi, which progress at rates that change only at events."""

import math
from collections.abc import Callable
from operator import itemgetter

from bridge.messages import CHUNK_BYTES, Outcome, Send, TransferEnded
from bridge.units import NEVER_NS, to_ns
from ns3_scenarios.broadcasts import start_ns
from ns3_scenarios.flow.agenda import Agenda
from ns3_scenarios.flow.airtime import Airtime
from ns3_scenarios.flow.duties import Duties
from ns3_scenarios.flow.links import WifiRates
from ns3_scenarios.flow.meters import Meters
from ns3_scenarios.flow.queues import Queues
from ns3_scenarios.flow.reception import Reception
from ns3_scenarios.flow.transfers import Copy, Transfer, WifiSender
from ns3_scenarios.flow.wifi_medium import WifiMedium

PATIENCE_NS = to_ns(0.11)
"""What the ns-3 application spends on a dead link before it turns to the next transfer."""
JAM_REVIEW = 0.1
"""A jam is looked at again after this share of a transfer's time alone, if that is longer."""
STARVED = 0.3
"""A sender with a smaller share looks for a jam."""
SETTLE_NS = to_ns(0.01)
"""Shares lag by up to this: a sender keeps its share from one short transfer to the next."""
CROWD = 12
"""Among more rivals than this, shares cost more to compute and queues last longer, both by the
square of their number. So the lag grows likewise, up to `MAX_LAG` of the time to the deadline."""
MAX_LAG = 0.03


Choice = tuple[Transfer | None, float, float, float]
"""The transfer to serve, with its link's rate, turn and share of failures."""
NOTHING: Choice = (None, 0.0, 0.0, 0.0)


class WifiSenders(Queues[WifiSender]):
    def __init__(
        self,
        agenda: Agenda,
        medium: WifiMedium,
        rates: WifiRates,
        report: Callable[[TransferEnded], None],
    ) -> None:
        plan = medium.world.plan
        super().__init__(agenda, medium, [*map(WifiSender, range(plan.uavs))], report)
        self._medium, self._rates = medium, rates
        self._reception = Reception(medium, rates.fit.blindness)
        beacons_heard = rates.beacons_heard * rates.passing
        self.meters = Meters(agenda, medium.neighbours, rates.beacons, beacons_heard)
        self._airtime = Airtime(
            medium.neighbours,
            rates.contention,
            plan.seed,
            receivers_clash=rates.receivers_clash,
            blindness=rates.fit.blindness,
        )
        self._duties = Duties(self.meters, self._airtime, rates, self._reception.duty)
        self._blind: set[int] = set()
        """Those that are sending blindly."""
        self._weak_rate = rates.contention.weak_share * rates.full
        self._settle_ns, self._settled_ns = NEVER_NS, 0
        self._lag_ns = self._max_lag_ns = SETTLE_NS
        self.activity: dict[int, float] = {}
        """For each UAV that is serving a transfer, or about to: its share of the airtime."""

    def add(self, sends: list[Send], *, is_broadcast: bool) -> None:
        send, now_ns = sends[0], self._agenda.now_ns
        sender = self._senders[send.uav]
        begins_ns = start_ns(self._medium.world.plan, send, now_ns, is_broadcast=is_broadcast)
        left_bytes = send.size_bytes + (0 if is_broadcast else self._rates.overhead_bytes)
        if send.deadline_ns not in self._due_at:
            self._max_lag_ns = int((send.deadline_ns - now_ns) * MAX_LAG)
        if sender.current is None and begins_ns == now_ns:
            self.activity[send.uav] = STARVED
        copies = [*map(Copy, sends)]
        self._enqueue(sender, Transfer(send, copies, is_broadcast, begins_ns, left_bytes))

    def last_traffic_ns(self, uav: int, peer: int) -> int | None:
        """While either is busy, there are data, polls or probes."""
        is_busy = self._senders[uav].queue or self._senders[peer].queue
        return self._agenda.now_ns if is_busy else None

    def surroundings_changed(self, uav: int) -> None:
        self._airtime.neighbours_changed(uav)
        self.reconsider(uav)
        self._settle_by(self._agenda.now_ns + self._lag_ns)

    def _pick(self, sender: WifiSender) -> Choice:
        now_ns, uav, contention = self._agenda.now_ns, sender.uav, self._rates.contention
        if now_ns < sender.stuck_until_ns and sender.queue:
            self._review_by(sender, sender.stuck_until_ns)
            return NOTHING
        sender.stuck_on, sender.polled = None, []
        jammed: list[Choice] = []
        for transfer in sender.queue:
            if now_ns < transfer.start_ns:
                self._review_by(sender, transfer.start_ns)
                continue
            if transfer.is_blind:
                link = self._reception.link(uav, transfer, now_ns)
                self._review_by(sender, link.until_ns)
                return transfer, link.rate, link.turn_ns, 0
            link = self._medium.link(uav, transfer.send.dst, now_ns, self.activity)
            self._review_by(sender, link.until_ns)
            if link.is_disturbed:
                self._review_soon(sender)
            if link.rate and (
                len(sender.queue) == 1
                or not (
                    link.rate < self._weak_rate or self._airtime.is_jammed(uav, transfer.send.dst)
                )
            ):
                transfer.set_aside = False
                retrying = contention.retry_cost * len(jammed)
                retrying += contention.poll_cost * (len(sender.polled) - len(jammed))
                return transfer, link.rate / (1 + retrying), link.turn_ns, link.failing
            if link.rate:
                if not (transfer.send.reliable or transfer.set_aside):
                    self._lose(transfer, self._rates.fit.drops.passed_over)
                transfer.set_aside = not transfer.send.reliable
                jammed.append((transfer, link.rate, link.turn_ns, link.failing))
                self._review_soon(sender)
            elif not (transfer.set_aside and transfer.send.reliable):
                self._get_stuck(sender, transfer)
                return NOTHING
            sender.polled.append(transfer)
        return max(jammed, key=itemgetter(1), default=NOTHING)

    def _get_stuck(self, sender: WifiSender, transfer: Transfer) -> None:
        """Best effort loses chunks meanwhile, and then waits its turn again."""
        if not transfer.send.reliable:
            self._lose(transfer, 1)
            sender.queue.remove(transfer)
            sender.queue.append(transfer)
        transfer.set_aside, sender.stuck_on = True, transfer
        sender.stuck_until_ns = self._agenda.now_ns + PATIENCE_NS
        self._review_by(sender, sender.stuck_until_ns)

    def _lose(self, transfer: Transfer, share: float) -> None:
        """This share of what a sender's patience with a dead link costs."""
        together, dead = self._rates.fit.drops.together, self._rates.dead
        if runs := self._random.poisson(share * dead * PATIENCE_NS / CHUNK_BYTES / together):
            transfer.lose(round(runs * together))

    def _review_soon(self, sender: WifiSender) -> None:
        alone_ns = sender.queue[0].send.size_bytes / self._rates.full
        wait_ns = max(PATIENCE_NS, int(alone_ns * JAM_REVIEW), self._lag_ns)
        self._review_by(sender, self._agenda.now_ns + wait_ns)

    def _choose(self, sender: WifiSender) -> None:
        now_ns, uav, before = self._agenda.now_ns, sender.uav, (sender.current, sender.lone_rate)
        self._account(sender)
        spent = sender.stuck_on
        if spent and spent.copies and spent.left_bytes <= 0 and now_ns >= sender.stuck_until_ns:
            self._end_all_sent(sender, spent)
        current, sender.lone_rate, turn_ns, sender.failing = self._pick(sender)
        sender.current = current
        if current is None:
            self.activity.pop(uav, None)
        is_blind = current is not None and current.is_blind
        if (current, sender.lone_rate) != before:
            self._take_the_air(sender, turn_ns)
            if is_blind or uav in self._blind:  # Hidden broadcasts spoil just what they overlap.
                self._settle_by(now_ns + self._lag_ns - SETTLE_NS)
            elif current and not before[1]:  # It has no share to go on with.
                self._settle_by(max(now_ns, self._settled_ns + self._lag_ns - SETTLE_NS))
            else:
                self._settle_by(now_ns + self._lag_ns)
            (self._blind.add if is_blind else self._blind.discard)(uav)
        elif current and not is_blind and not (sender.polled or len(sender.duties) > 1):
            return
        if is_blind:
            self._set_chances(sender)
        self._set_rate(sender)

    def _take_the_air(self, sender: WifiSender, turn_ns: float) -> None:
        if sender.current is None:
            self._airtime.stop(sender.uav)
        else:
            receiver = sender.uav if sender.current.is_blind else sender.current.send.dst
            self._airtime.start(sender.uav, receiver, turn_ns)

    def _settle_by(self, time_ns: int) -> None:
        if time_ns < self._settle_ns and self._airtime.unsettled:
            self._settle_ns = time_ns
            self._agenda.add(time_ns, self._settle, time_ns)

    def _settle(self, time_ns: int) -> None:
        if time_ns != self._settle_ns:
            return
        self._settle_ns, self._settled_ns = NEVER_NS, time_ns
        share, touched = self._airtime.share, self._airtime.settle()
        crowding = self._airtime.mean_rivals(touched) / CROWD
        self._lag_ns = max(SETTLE_NS, min(int(SETTLE_NS * crowding**2), self._max_lag_ns))
        for uav in sorted(touched):
            sender = self._senders[uav]
            if sender.current:
                self.activity[uav] = share[uav]
            if share[uav] < STARVED and len(sender.queue) > 1:
                self._review_soon(sender)
            if share[uav] != sender.share:
                self._account(sender)
                self._set_rate(sender)
        if self._blind:
            self._review_chances(touched)

    def _review_chances(self, touched: set[int]) -> None:
        now_ns, around = self._agenda.now_ns, self._reception.disturbed_by
        disturbed = touched.union(*[around(uav, now_ns) for uav in touched])
        nearby = self._blind
        if len(nearby) > len(disturbed):
            nearby = nearby & disturbed.union(*[around(uav, now_ns) for uav in disturbed])
        for uav in nearby:
            sender = self._senders[uav]
            if sender.current and any(one.send.dst in disturbed for one in sender.current.copies):
                self._account(sender)
                self._set_chances(sender)

    def _set_chances(self, sender: WifiSender) -> None:
        transfer, now_ns = sender.current, self._agenda.now_ns
        assert transfer
        chances = self._reception.chances(transfer, now_ns, self.activity)
        for copy, chance in zip(transfer.copies, chances, strict=True):
            transfer.set_chance(copy, chance)

    def _account(self, sender: WifiSender) -> None:
        if passed_ns := self._agenda.now_ns - sender.updated_ns:
            sender.updated_ns += passed_ns
            if sender.current:
                sender.current.left_bytes -= sender.spending * passed_ns
            for transfer, duty in sender.duties:
                transfer.airtime_ns += duty * passed_ns

    def _set_rate(self, sender: WifiSender) -> None:
        current, share = sender.current, self._airtime.share[sender.uav]
        sender.share = share
        if sender.failing:
            share **= 1 - self._rates.contention.faint_relief * sender.failing
        sender.spending = sender.rate = sender.lone_rate * share
        if current and not (current.send.reliable or current.is_blind):
            sender.spending = sender.rate = sender.lone_rate * share ** (
                1 - self._rates.fit.drops.relief
            )
            rivals = self._airtime.hidden_and_heard[sender.uav]
            sender.spending += self._rates.dropping(sender.lone_rate, share, *rivals)
            if sender.spending:
                current.set_chance(current.copies[0], sender.rate / sender.spending)
        self._duties.update(sender)
        sender.finish_ns = NEVER_NS
        if current and sender.spending:
            needs_ns = max(1, math.ceil(current.left_bytes / sender.spending))
            sender.finish_ns = sender.updated_ns + needs_ns
            if sender.finish_ns <= current.send.deadline_ns:
                self._agenda.add(sender.finish_ns, self._finish, sender)

    def _finish(self, sender: WifiSender) -> None:
        if sender.current and sender.finish_ns == self._agenda.now_ns:
            self._end_all_sent(sender, sender.current)
            self._choose(sender)

    def _unreliable_end(
        self, transfer: Transfer, copy: Copy, cause: Outcome, all_sent: bool
    ) -> TransferEnded:
        together = 1 if transfer.is_blind else self._rates.fit.drops.together
        arrived = transfer.draw_arrivals(copy, self._random, together, all_sent=all_sent)
        return transfer.end_with(arrived, copy, self._agenda.now_ns, cause)
