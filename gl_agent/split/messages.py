"""What passes between the network's process and a host of agents: data, never code or a path."""

from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from bridge.errors import InputError
from bridge.messages import Command, Event
from gl_agent.host import RoundLog
from gl_agent.hosts import Outfit
from gl_agent.settings import Transport
from gl_agent.tasks import Place
from gl_agent.trainer import Facts, Kept, Learnt

Number = bool | int | float


class Reference(NamedTuple):
    """A version, without its tensors."""

    key: int
    ready_ns: int
    owner: int | None
    partial: bool
    precise: bool
    batch: int
    place: Place
    """In that batch, which was open when it was sent."""


class Ticket(NamedTuple):
    """A parcel for another host. The network holds it back unless its bytes arrive."""

    model: Reference | None
    header: dict[str, Number | tuple[Number, ...]]
    made_ns: int
    model_bytes: int
    size_bytes: int
    transport: Transport
    start: float


class _Message(msgspec.Struct, tag=True):
    pass


# The handshake and the end


class Greeting(msgspec.Struct):
    """The part of `Hello` that every version can read."""

    version: str


class Hello(_Message):
    version: str
    name: str
    uavs: list[int]
    fingerprint: dict[str, str]


class Welcome(_Message):
    pass


class Ready(_Message):
    outfit: Outfit


class Beat(_Message):
    steps: int


class Ending(_Message):
    """From either side. With no reason, the run is complete."""

    reason: str | None
    is_bad_input: bool = False


def ending_by(error: BaseException) -> Ending:
    reason = "was interrupted" if isinstance(error, KeyboardInterrupt) else f"stopped: {error}"
    return Ending(reason, isinstance(error, InputError))


# The clock


class Step(_Message):
    now_ns: int
    events: list[Event] = []
    tickets: dict[int, Ticket] = {}
    presences: list[tuple[int, bool]] = []


class Cut(_Message):
    """Some host's agents wait for a value, so every host cuts a batch."""


class Proceed(_Message):
    pass


class Stepped(_Message):
    commands: list[Command]
    wake_ns: int
    tickets: dict[int, Ticket]
    closed: RoundLog | None
    is_paused: bool


class AskWorked(_Message):
    uavs: list[int]
    now_ns: int


class Worked(_Message):
    durations_ns: list[int]


class AskCharge(_Message):
    uav: int


class Charge(_Message):
    share: float


# The learners


class Learn(_Message):
    pass


class Learned(_Message):
    learnt: Learnt


class Skip(_Message):
    awaited: list[Facts]


class Restore(_Message):
    pass


class Wanted(_Message):
    keys: list[int]


class Give(_Message):
    what: Literal["kept", "models"]


class Shelved(_Message):
    """This and `Model` come one at a time, each answered by `More`, until `Done`."""

    kept: Kept


class Model(_Message):
    uav: int
    content: bytes


class More(_Message):
    pass


class Done(_Message):
    pass


class Abandon(_Message):
    """Ends whatever the learner is doing, so that its last finished round can be saved."""

    is_mid_batch: bool
    """Then that batch does not count, even where it was finished."""


class Abandoned(_Message):
    pass


# From host to host, through the network's process


class AskTensors(_Message):
    transfer: int
    uav: int


class Tensors(_Message):
    transfer: int
    uav: int
    packed: bytes | None
    """None if a checkpoint left them out."""


LearnerOrder = Learn | Skip | Restore | Abandon | Give | Shelved | More | Done
ToHost = (
    Welcome | Ending | Step | Cut | Proceed | AskWorked | Charge | AskTensors | Tensors
) | LearnerOrder
ClockReply = Stepped | Worked | AskCharge
LearnerReply = Learned | Abandoned | Wanted | Shelved | Model | More | Done
ToNetwork = Hello | Ready | Beat | Ending | AskTensors | Tensors | ClockReply | LearnerReply


def _plain(value: Any) -> Any:
    return (
        np.ascontiguousarray(value, "<f4").data if isinstance(value, np.ndarray) else value.item()
    )


def _row(_: type, packed: bytes) -> Any:
    return np.frombuffer(packed, "<f4")


def encode(message: ToHost | ToNetwork) -> bytes:
    return msgspec.msgpack.encode(message, enc_hook=_plain)


decode_on_host = msgspec.msgpack.Decoder[ToHost](ToHost, dec_hook=_row).decode
decode_on_network = msgspec.msgpack.Decoder[ToNetwork](ToNetwork, dec_hook=_row).decode
