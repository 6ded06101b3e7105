"""Steps ns-3 for the clock, and turns the application's reports into events."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bridge.messages import (
    CHUNK_BYTES,
    Broadcast,
    Contact,
    Event,
    Finished,
    Listen,
    Looked,
    Meter,
    Metered,
    Send,
    Switch,
    TransferEnded,
)
from bridge.units import to_ns
from ns3_scenarios.broadcasts import start_ns
from ns3_scenarios.causes import Causes
from ns3_scenarios.engine import Engine
from ns3_scenarios.ns3_engine import bindings, toolchain
from ns3_scenarios.ns3_engine.hook import Ns3Setup, run_hook
from ns3_scenarios.ns3_engine.nodes import BURST_STREAM, Nodes
from ns3_scenarios.ns3_engine.slots import install_schedule
from ns3_scenarios.ns3_engine.wifi import WifiScenario
from ns3_scenarios.sightings import looked
from ns3_scenarios.world import NO_CROSSING, World

# Kind in native/log.h
CONTACT_UP, CONTACT_DOWN, DELIVERED, DEADLINE, PEER_SILENT, ALL_SENT = range(6)

BUSY_SLICE_NS, IDLE_SLICE_NS = to_ns(0.05), to_ns(1.0)
REPORTS_AT_ONCE = 1024


class Ns3Engine(Engine):
    """ns-3's simulator is global, so a process can hold one of these."""

    def __init__(self, world: World) -> None:
        super().__init__()
        plan, network = world.plan, world.plan.network
        self._world, self._cpp = world, bindings.load()
        self._swarm = self._cpp.skygossip.Swarm(
            CHUNK_BYTES, to_ns(network.beacon_s), to_ns(network.contact_timeout_s)
        )
        nodes = Nodes(self._cpp, world)
        self._wifi = wifi = WifiScenario(nodes) if network.is_wifi else None
        if wifi:
            wifi.add_uavs_to(self._swarm)
            if network.ns3_hook:
                run_hook(network.ns3_hook, Ns3Setup(self._cpp, wifi))
            wifi.add_air_to(self._swarm)
        else:
            install_schedule(nodes, self._swarm)
        for uav, silences in enumerate(world.silences):
            if silences:
                self._swarm.SetSilences(uav, *_as_array(silences))
        self._swarm.SetBurstLoss(network.loss.bad_probability if network.loss else 0, BURST_STREAM)
        self._crossings = world.crossings(wifi.audible_m if wifi else world.reach_m)
        self._next_crossing = next(self._crossings, NO_CROSSING)
        self._reports = np.zeros((REPORTS_AT_ONCE, 8), np.int64)
        self._beacons = np.zeros((plan.uavs, 3))
        self._causes = Causes(world)
        self._cause_by_kind = {
            DEADLINE: self._causes.of_lateness,
            PEER_SILENT: self._causes.of_silence,
            ALL_SENT: self._causes.of_gaps,
        }
        self._judged: list[Event] = []
        self._capture_pending = network.pcap

    def send(self, command: Send) -> None:
        self._swarm.Send(
            command.uav,
            command.transfer,
            command.dst,
            command.size_bytes,
            start_ns(self._world.plan, command, self.now_ns, is_broadcast=False),
            command.deadline_ns,
            command.reliable,
        )

    def broadcast(self, command: Broadcast) -> None:
        if command.copies:
            first = command.copies[0]
            self._swarm.Broadcast(
                command.uav,
                np.array([(copy.transfer, copy.dst) for copy in command.copies], np.int64).ravel(),
                len(command.copies),
                first.size_bytes,
                start_ns(self._world.plan, first, self.now_ns, is_broadcast=True),
                first.deadline_ns,
            )

    def switch(self, command: Switch) -> None:
        self._judged += self._take_events()  # Before the causes change.
        self._causes.switch(command, self.now_ns)
        self._swarm.Switch(command.uav, command.to == "on")
        self._judged += self._take_events()

    def meter(self, request: Meter) -> Metered:
        rows = np.zeros((len(request.uavs) + 1, 2), np.int64)
        self._swarm.Read(*_as_array(request.uavs), rows.ravel())
        return Metered(*rows[:-1].T.tolist())

    def listen(self, command: Listen) -> None:
        super().listen(command)
        self._swarm.Listen(command.uav, command.to != "nothing", command.to == "everything")

    def look(self, uav: int) -> Looked:
        rows = self._beacons[: self._swarm.Look(uav, self._beacons.ravel())].tolist()
        measured = self._wifi is not None and self._wifi.has_signal_levels
        heard = [(int(peer), int(time_ns), dbm if measured else 0) for peer, time_ns, dbm in rows]
        return looked(self._world, uav, self.now_ns, heard, measured=measured)

    def run_toward(self, until_ns: int) -> list[Event]:
        # Not sooner: the run folder is made while we start.
        if self._wifi and self._capture_pending:
            self._capture_pending = False
            self._wifi.capture(Path(self._world.plan.pcap_folder))
        self._follow_crossings()
        until_ns = self.now_ns if self._judged else min(until_ns, self._next_crossing[0])
        self.now_ns = self._swarm.Run(until_ns, BUSY_SLICE_NS, IDLE_SLICE_NS)
        events, self._judged = self._judged, []
        return events + self._take_events()

    def finish(self) -> Finished:
        counters = {"link_resets": int(self._swarm.CountLinkResets())}
        if self._world.plan.network.pcap:
            self._cpp.ns3.Simulator.Destroy()  # Closes the files.
        return Finished({"ns3": toolchain.ns3_version()}, counters, super().finish().cpu_s)

    def _follow_crossings(self) -> None:
        while self._next_crossing[0] <= self.now_ns:
            _, uav, peer, within = self._next_crossing
            self._swarm.Connect(uav, peer, within)
            if self._world.plan.network.loss:
                bursts = self._world.bursts(uav, peer) if within else []
                self._swarm.SetBursts(uav, peer, *_as_array(bursts))
            self._next_crossing = next(self._crossings, NO_CROSSING)

    def _take_events(self) -> list[Event]:
        events: list[Event] = []
        count = REPORTS_AT_ONCE
        while count == REPORTS_AT_ONCE:
            count = self._swarm.TakeReports(self._reports.ravel(), REPORTS_AT_ONCE)
            events += map(self._event, self._reports[:count].tolist())
        return events

    def _event(self, report: list[int]) -> Event:
        kind, time_ns, uav, peer, transfer, delivered, bitmap_bytes, airtime_ns = report
        if kind in (CONTACT_UP, CONTACT_DOWN):
            return Contact(time_ns, uav, peer, kind == CONTACT_UP)
        if kind == DELIVERED:
            return TransferEnded(time_ns, transfer, uav, delivered, "delivered", b"", airtime_ns)
        bitmap = np.empty(bitmap_bytes, np.uint8)
        if bitmap_bytes:
            self._swarm.TakeBitmap(bitmap, bitmap_bytes)
        cause = self._cause_by_kind[kind](peer, uav, time_ns)
        return TransferEnded(time_ns, transfer, uav, delivered, cause, bitmap.tobytes(), airtime_ns)


def _as_array(numbers: Sequence[int]) -> tuple[np.ndarray, int]:
    return np.array(numbers or [0], np.int64), len(numbers)  # cppyy refuses an empty buffer.
