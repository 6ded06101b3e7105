"""How much of the time a Wi-Fi sender transmits, for which transfers, and who receives."""

import math

from bridge.messages import CHUNK_BYTES
from bridge.units import SECOND_NS
from ns3_scenarios.flow.airtime import Airtime
from ns3_scenarios.flow.links import WifiRates
from ns3_scenarios.flow.meters import Meters
from ns3_scenarios.flow.transfers import WifiSender


class Duties:
    def __init__(self, meters: Meters, airtime: Airtime, rates: WifiRates, blind: float) -> None:
        """`blind` is the share of its air in which an unacknowledged sender transmits."""
        self._meters, self._airtime, self._blind = meters, airtime, blind
        self._duty, self._blindness, self._full = rates.fit.duty, rates.fit.blindness, rates.full
        self._passing = rates.passing
        self._lone_duty, self._dead_duty = rates.lone_duty, rates.dead_duty

    def update(self, sender: WifiSender) -> None:
        uav, current, duty = sender.uav, sender.current, self._duty
        sender.duties, receiver = [], None
        sending = overheard = answering = 0.0
        if self._meters.is_live(uav):
            for transfer in sender.polled:
                if transfer is not current:
                    sender.duties.append((transfer, duty.polling))
                    sending += duty.polling
            if sender.stuck_on and sender.stuck_on.copies:
                stuck = duty.stuck if sender.stuck_on.send.reliable else self._dead_duty
                sender.duties.append((sender.stuck_on, stuck))
                sending += stuck
            overheard = sending * duty.heard
            if current:
                share = self._airtime.share[uav]
                if current.is_blind:
                    own = min(1 - sending, share * self._blind)
                    overheard += (
                        own * self._blindness.heard * math.pow(share, self._blindness.crowding)
                    )
                else:
                    own = min(1 - sending, self._acknowledged(sender, current.send.size_bytes))
                    receiver = current.send.dst
                    answering = duty.answering * sender.rate / self._full
                    overheard += own * duty.heard * math.pow(share, duty.crowding)
                sender.duties.append((current, own / len(current.copies)))
                sending += own
        self._meters.set_sending(uav, sending, overheard * self._passing)
        self._meters.set_answering(uav, receiver if answering else None, answering)

    def _acknowledged(self, sender: WifiSender, size_bytes: int) -> float:
        duty, share, failing = self._duty, sender.rate / sender.lone_rate, sender.failing
        held, lacking = self._airtime.held(sender.uav), 1 - sender.lone_rate / self._full
        succeeding = self._lone_duty + duty.sharing * (1 - held) + duty.slowed * lacking
        return (
            share * ((1 - failing) * succeeding + failing * duty.failing)
            + duty.colliding * max(0, held - share)
            + duty.transfer_s * sender.rate * SECOND_NS / (size_bytes + CHUNK_BYTES)
        )
