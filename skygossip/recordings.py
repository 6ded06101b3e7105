"""A run's tables, read back as what its network did."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.clock import EventDigest
from bridge.errors import InputError
from bridge.messages import Contact, Finished, Looked, Send, Sighting, Switch, TransferEnded
from bridge.units import SECOND_NS
from gl_agent.tasks import Workload
from ns3_scenarios.recorded import UNICAST, RecordedEngine, Recording
from ns3_scenarios.world import World
from skygossip.result import Result
from skygossip.scenario import Scenario
from skygossip.simulation import mission_of, play, supply_of
from skygossip.tables import NODES

if TYPE_CHECKING:
    import pandas as pd


METERED = ["time_s", "uav", "transmit_s", "receive_s"]


def _columns(table: "pd.DataFrame", *names: str) -> list[list[Any]]:
    """As Python values, with times back in nanoseconds."""
    return [
        np.rint(table[name] * SECOND_NS).astype(np.int64).tolist()
        if name.endswith("_s")
        else table[name].tolist()
        for name in names
    ]


def recording_of(run: Result) -> Recording:
    spells, rows, summary = _numbered(run, "contacts"), _numbered(run, "transfers"), run.summary
    meters = [_numbered(run, name)[METERED] for name in ("energy", "meters")]
    switches = _numbered(run, "switches")
    if any(
        table.isna().any(axis=None)
        for table in (spells, rows.drop(columns="resumes"), switches, *meters)
    ):
        raise InputError(f"{run.folder}: its tables were edited, and have empty cells")
    ended = spells[spells.censored == 0]
    contacts = [
        *map(partial(Contact, up=True), *_columns(spells, "up_s", "uav", "peer")),
        *map(partial(Contact, up=False), *_columns(ended, "down_s", "uav", "peer")),
    ]
    sends = map(
        Send,
        *_columns(rows, "src", "transfer", "dst", "bytes", "deadline_s"),
        (rows.transport == "reliable").tolist(),
        [None if cut < 0 else cut for cut in rows.resumes.fillna(-1).tolist()],
    )
    try:
        chunks = {row[0]: bytes.fromhex(row[1][1:]) for row in run.chunks.to_numpy().tolist()}
        views = _views(_numbered(run, "sightings"))
    except (ValueError, TypeError, IndexError):
        raise InputError(f"{run.folder}: its chunks or sightings were edited") from None
    ends = map(
        TransferEnded,
        *_columns(rows, "end_s", "transfer", "dst", "delivered_bytes", "outcome"),
        [chunks.get(transfer, b"") for transfer in rows.transfer.tolist()],
        *_columns(rows, "airtime_s"),
    )
    broadcast_in = rows.transmission.where(rows.transport == "broadcast", UNICAST).tolist()
    asked = zip(*_columns(rows, "start_s"), sends, broadcast_in, strict=True)
    transfers = dict(zip(asked, ends, strict=True))
    versions = {name: version for name, version in summary["versions"].items() if name == "ns3"}
    counters = {name: count for name, count in summary.items() if name == "link_resets"}
    times_ns, *switched = _columns(switches, "time_s", "uav", "to")
    return Recording(
        contacts,
        transfers,
        views,
        switches=list(zip(times_ns, map(Switch, *switched), strict=True)),
        meters={
            (time_ns, uav): (transmit_ns, receive_ns)
            for table in meters
            for time_ns, uav, transmit_ns, receive_ns in zip(
                *_columns(table, *METERED), strict=True
            )
        },
        ending=Finished(versions, counters, cpu_s=0.0),
    )


def _numbered(run: Result, name: str) -> "pd.DataFrame":
    """A table with each UAV's number in place of its name."""
    table: pd.DataFrame = getattr(run, name)
    if (names := run.summary["names"]) is None:
        return table
    numbers = {one: number for number, one in enumerate(names)}
    named = table.columns.intersection(list(NODES))
    return table.assign(**{column: table[column].astype(str).map(numbers) for column in named})


def _views(table: "pd.DataFrame") -> list[Looked]:
    views: list[Looked] = []
    for time_ns, uav, peer, heard_ns, signal_dbm, x, y, z, east, north, up in zip(
        *_columns(table, *table.columns), strict=True
    ):
        if peer == uav:
            views.append(Looked(time_ns, uav, (x, y, z), (east, north, up), []))
        else:
            views[-1].sightings.append(
                Sighting(peer, heard_ns, signal_dbm, (x, y, z), (east, north, up))
            )
    return views


def rehearsed(
    original: Result, scenario: Scenario, world: World, workload: Workload
) -> RecordedEngine:
    """A model's size or training time can alter the traffic too, so the agents are tried first."""
    recording, digest = recording_of(original), EventDigest()
    network = RecordedEngine(recording)
    supply = supply_of(scenario, world, network)
    mission = mission_of(scenario, workload)  # With plug-ins of its own, as they may keep state.
    try:
        for tick in play(mission, network, supply):
            supply.entries.clear()
            digest.add(tick.events)
        network.finish()
    except InputError as difference:
        raise InputError(f"{original.folder}: {difference}. Use `skygossip run`.") from None
    if digest.hexdigest() != original.summary["events_digest"]:
        raise InputError(f"{original.folder}: its contacts or transfers were edited after the run")
    return RecordedEngine(recording)
