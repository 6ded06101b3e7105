"""Free, instant links, as in the papers: by range or on a fixed graph."""

import heapq
from collections.abc import Iterator
from operator import itemgetter

from bridge.messages import Contact, Event, Looked, Outcome, Send, Switch, TransferEnded
from bridge.streams import stream
from ns3_scenarios.causes import Causes
from ns3_scenarios.chunks import count_chunks, ended_with
from ns3_scenarios.engine import Engine
from ns3_scenarios.sightings import looked
from ns3_scenarios.world import ITSELF, NO_CROSSING, Crossing, World, holds, update_neighbours


class IdealEngine(Engine):
    """A contact is up exactly while a link exists and both radios work."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world, self._causes = world, Causes(world)
        self._changes = heapq.merge(self._link_changes(), world.radio_changes(), key=itemgetter(0))
        self._next_change = next(self._changes, NO_CROSSING)
        self._linked: list[set[int]] = [set() for _ in range(world.plan.uavs)]
        self._silent: set[int] = set()
        self._touched: set[tuple[int, int]] = set()
        self._contacts: set[tuple[int, int]] = set()
        self._ended: list[Event] = []

    def send(self, command: Send) -> None:
        self._ended.append(self._carry(command))

    def switch(self, command: Switch) -> None:
        self._causes.switch(command, self.now_ns)
        self._radio_changed(command.uav)

    def look(self, uav: int) -> Looked:
        peers = () if uav in self._silent else self._linked[uav] - self._silent
        return looked(self._world, uav, self.now_ns, [(peer, self.now_ns, 0) for peer in peers])

    def run_toward(self, until_ns: int) -> list[Event]:
        events, self._ended = self._ended, []
        if not (events or self._touched):
            self.now_ns = min(until_ns, self._next_change[0])
        while self._next_change[0] == self.now_ns:
            self._apply(self._next_change)
            self._next_change = next(self._changes, NO_CROSSING)
        touched, self._touched = self._touched, set()
        for pair in touched:
            uav, peer = pair
            up = peer in self._linked[uav] and self._silent.isdisjoint(pair)
            if up != (pair in self._contacts):
                self._contacts ^= {pair}
                events += Contact(self.now_ns, uav, peer, up), Contact(self.now_ns, peer, uav, up)
        return events

    def _apply(self, change: Crossing) -> None:
        _, uav, peer, _ = change
        if peer == ITSELF:
            self._radio_changed(uav)
        else:
            update_neighbours(self._linked, change)
            self._touched.add((uav, peer))

    def _radio_changed(self, uav: int) -> None:
        is_silent = self._causes.is_silent(uav, self.now_ns)
        (self._silent.add if is_silent else self._silent.discard)(uav)
        self._touched.update((min(uav, other), max(uav, other)) for other in self._linked[uav])

    def _carry(self, send: Send) -> TransferEnded:
        plan, uav, dst, now_ns = self._world.plan, send.uav, send.dst, self.now_ns
        outcome: Outcome = "delivered"
        if uav in self._silent or dst in self._silent:
            outcome = self._causes.of_deafness(uav, dst, now_ns) or "outage"
        elif dst not in self._linked[uav]:
            outcome = "out_of_range"
        elif (loss := plan.network.loss) and holds(self._world.bursts(uav, dst), now_ns):
            luck = stream(plan.seed, "loss", send.transfer)
            if not send.reliable:
                arrived = luck.random(count_chunks(send.size_bytes)) >= loss.bad_probability
                return ended_with(arrived, send, now_ns, "lost")
            if luck.random() < loss.bad_probability:
                outcome = "lost"
        delivered = send.size_bytes if outcome == "delivered" else 0
        return TransferEnded(now_ns, send.transfer, dst, delivered, outcome)

    def _link_changes(self) -> Iterator[Crossing]:
        plan = self._world.plan
        if plan.network.graph is None:
            return self._world.crossings(self._world.reach_m)
        from ns3_scenarios.graphs import fixed_links

        return ((0, uav, peer, True) for uav, peer in fixed_links(plan))
