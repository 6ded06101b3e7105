"""Everything that crosses between the agents and the network. Sizes cross it; weights don't."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

import msgspec

PROTOCOL_VERSION = 1

CHUNK_BYTES = 1472
"""What one frame carries of a message."""

Outcome = Literal[
    "delivered", "deadline", "out_of_range", "outage", "absent", "asleep", "battery", "lost"
]
Vector = tuple[float, float, float]
"""East, north, up."""


class _Record(msgspec.Struct, frozen=True, tag=True, array_like=True, gc=False):
    pass


class Send(_Record, frozen=True):
    """Hands `size_bytes` to the radio of `uav`, which gives up at `deadline_ns`."""

    uav: int
    transfer: int
    dst: int
    size_bytes: int
    deadline_ns: int
    reliable: bool = True
    """If not, each chunk is sent once, and the receiver gets those that arrive."""
    resumes: int | None = None
    """For the record: the cut transfer of which this is the rest."""


class Broadcast(_Record, frozen=True):
    """One transmission for several receivers. Its copies differ in `transfer` and `dst` alone.

    They are not reliable, and each ends on its own.
    """

    uav: int
    copies: list[Send]


class Listen(_Record, frozen=True):
    """From now on, the network stops at these of the events that this UAV can see."""

    uav: int
    to: Literal["nothing", "messages", "everything"]


class Look(_Record, frozen=True):
    """Asks what the UAV's contacts said in their beacons. `Looked` comes in the same instant."""

    uav: int


class Switch(_Record, frozen=True):
    """A radio that is off neither sends nor hears, and its meters stand still.

    Its own transfers and contacts end at once. Its neighbours find out by silence.
    """

    uav: int
    to: Literal["on", "asleep", "battery"]


Command = Send | Broadcast | Listen | Look | Switch


class Contact(_Record, frozen=True):
    """`uav` heard the first beacon of `peer`, or has heard nothing of it for the timeout."""

    time_ns: int
    uav: int
    peer: int
    up: bool


class TransferEnded(_Record, frozen=True):
    """The cause is for the record. An agent sees only what reached it: see `witness`."""

    time_ns: int
    transfer: int
    dst: int
    delivered_bytes: int
    outcome: Outcome
    chunks: bytes = b""
    """If an unreliable transfer arrived in part: a bit a chunk, as `numpy.packbits` gives."""
    airtime_ns: int = 0
    """How long the sender transmitted for it, with retries. A broadcast's copies share theirs."""


class Sighting(_Record, frozen=True):
    """A contact as of the last of its beacons that was heard."""

    peer: int
    heard_ns: int
    signal_dbm: float
    position_m: Vector
    velocity_mps: Vector


class Looked(_Record, frozen=True):
    """The UAV's own position and velocity, and each of its contacts in order of id."""

    time_ns: int
    uav: int
    position_m: Vector
    velocity_mps: Vector
    sightings: list[Sighting]


Event = Contact | TransferEnded | Looked


def event_order(event: Event) -> tuple[int, int, int, int]:
    """Events of one instant are ordered by ids, never by how an engine came upon them."""
    if isinstance(event, TransferEnded):
        return event.time_ns, 1, event.dst, event.transfer
    if isinstance(event, Contact):
        return event.time_ns, 0, event.uav, event.peer
    return event.time_ns, 2, event.uav, 0


def witness(event: Event) -> int | None:
    """The UAV that can see this event, if any."""
    if not isinstance(event, TransferEnded):
        return event.uav
    return event.dst if event.outcome == "delivered" or event.chunks else None


class Start(_Record, frozen=True):
    version: int
    world: dict[str, Any]


class Started(_Record, frozen=True):
    pass


class Advance(_Record, frozen=True):
    """Apply the commands now, then run to `until_ns`."""

    until_ns: int
    commands: list[Command]


class Advanced(_Record, frozen=True):
    """The instant `now_ns` is finished. It may be short of the limit: the clock asks again."""

    now_ns: int
    events: list[Event]


class Meter(_Record, frozen=True):
    """Reads these nodes' meters, which changes nothing."""

    uavs: list[int]


class Metered(_Record, frozen=True):
    """Each radio's whole time in these states so far, with the past part of a frame under way."""

    transmit_ns: list[int]
    receive_ns: list[int]


class Finish(_Record, frozen=True):
    pass


class Finished(_Record, frozen=True):
    versions: dict[str, str]
    counters: dict[str, int]
    cpu_s: float


class Failed(_Record, frozen=True):
    reason: str


Request = Start | Advance | Meter | Finish
Reply = Started | Advanced | Metered | Finished | Failed


class Network(Protocol):
    """An engine, in this process or behind a socket."""

    def advance(self, request: Advance) -> Advanced: ...

    def start_advance(self, request: Advance) -> Callable[[], Advanced]:
        """Gives what waits for the reply, or raises. Nothing else may be asked before that."""

    def meter(self, request: Meter) -> Metered: ...

    def finish(self) -> Finished: ...
