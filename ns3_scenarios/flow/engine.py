"""Joins the flow engine's parts."""

from functools import partial
from operator import itemgetter

from bridge.messages import (
    Broadcast,
    Contact,
    Event,
    Looked,
    Meter,
    Metered,
    Send,
    Switch,
    TransferEnded,
)
from ns3_scenarios.causes import Causes
from ns3_scenarios.engine import Engine
from ns3_scenarios.flow.agenda import Agenda
from ns3_scenarios.flow.calibration import Calibration
from ns3_scenarios.flow.contacts import Contacts
from ns3_scenarios.flow.links import WifiRates, link_rates
from ns3_scenarios.flow.medium import Medium
from ns3_scenarios.flow.slot_senders import SlotSenders
from ns3_scenarios.flow.wifi_medium import WifiMedium
from ns3_scenarios.flow.wifi_senders import WifiSenders
from ns3_scenarios.sightings import looked
from ns3_scenarios.world import Crossing, World, update_neighbours

INSTANTS_AT_ONCE = 1000


class FlowEngine(Engine):
    def __init__(self, world: World, calibration: Calibration | None = None) -> None:
        super().__init__()
        agenda, rates = Agenda(), link_rates(world.plan.network, calibration)
        self._world, self._agenda, self._causes = world, agenda, Causes(world)
        self._events: list[Event] = []
        senders: WifiSenders | SlotSenders
        medium: Medium
        if isinstance(rates, WifiRates):
            medium = WifiMedium(world, self._causes, rates)
            senders = WifiSenders(agenda, medium, rates, self._events.append)
        else:
            medium = Medium(world, self._causes)
            senders = SlotSenders(agenda, medium, rates, self._events.append)
        self._medium, self._senders, self._meters = medium, senders, senders.meters
        agenda.follow(world.crossings(medium.sensing_m), itemgetter(0), self._cross)
        agenda.follow(world.radio_changes(), itemgetter(0), lambda one: self._set_live(one[1]))
        self._contacts = Contacts(agenda, medium, senders.last_traffic_ns, self._contact_changed)

    def send(self, command: Send) -> None:
        if self._is_accepted(command):
            self._senders.add([command], is_broadcast=False)

    def broadcast(self, command: Broadcast) -> None:
        if copies := [copy for copy in command.copies if self._is_accepted(copy)]:
            self._senders.add(copies, is_broadcast=True)

    def switch(self, command: Switch) -> None:
        uav, was_off = command.uav, self._causes.is_off(command.uav)
        self._causes.switch(command, self.now_ns)
        if was_off == self._causes.is_off(uav):
            return
        self._medium.has_spells = True
        (self._contacts.switch_on if was_off else self._contacts.switch_off)(uav)
        self._set_live(uav)
        for hearer in sorted(self._contacts.up.hearers_of[uav]):
            self._senders.reconsider(hearer)

    def look(self, uav: int) -> Looked:
        return looked(self._world, uav, self.now_ns, self._contacts.heard_by(uav))

    def meter(self, request: Meter) -> Metered:
        return self._meters.read(request.uavs)

    def run_toward(self, until_ns: int) -> list[Event]:
        until_ns = self.now_ns if self._events else until_ns  # Commands may have woken a listener.
        self._agenda.run(until_ns, 1 if self.listeners else INSTANTS_AT_ONCE)
        self.now_ns = self._agenda.now_ns
        events = self._events.copy()
        self._events.clear()
        return events

    def _is_accepted(self, send: Send) -> bool:
        if (send.uav, send.dst) in self._contacts.up:
            return True
        cause = self._causes.of_silence(send.uav, send.dst, self.now_ns)
        self._events.append(TransferEnded(self.now_ns, send.transfer, send.dst, 0, cause))
        return False

    def _cross(self, crossing: Crossing) -> None:
        _, uav, peer, within = crossing
        update_neighbours(self._medium.neighbours, crossing)
        self._meters.cross(uav, peer, within)
        self._senders.surroundings_changed(uav)
        self._senders.surroundings_changed(peer)

    def _set_live(self, uav: int) -> None:
        self._meters.set_live(uav, not self._causes.is_silent(uav, self._agenda.now_ns))
        self._senders.reconsider(uav)

    def _contact_changed(self, contact: Contact) -> None:
        self._events.append(contact)
        if not contact.up:
            cause = partial(self._causes.of_silence, contact.uav, contact.peer, contact.time_ns)
            self._senders.give_up(contact.uav, contact.peer, cause)
