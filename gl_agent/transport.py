"""One UAV's sending: encodes a model, and hands it to the radio as the transport says."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral, Real
from types import MappingProxyType

import msgspec
import numpy as np
import simpy

from bridge.messages import Broadcast, Send, TransferEnded
from bridge.streams import stream
from gl_agent.board import Board
from gl_agent.mission import Mission
from gl_agent.outbox import Header, Message, Note, Outbox
from gl_agent.settings import Transport
from gl_agent.tasks import Encode, Trim, Version

NUMBER_BYTES = 8
NUMBERS_IN_FRAMING = 4
"""A model's header of up to so many numbers counts as framing, like its chunks' numbers."""


class Parcel(msgspec.Struct, frozen=True, gc=False):
    """What a transfer's bytes stand for."""

    model: Version | None
    header: Header
    made_ns: int
    model_bytes: int
    size_bytes: int
    transport: Transport
    start: float = 0.0
    """Where in the model its first chunk begins, so that deadlines cut no part more than others."""


class Cut(msgspec.Struct, frozen=True, gc=False):
    parcel: Parcel
    transfer: int
    left_bytes: int


def _as_sent(header: Header) -> tuple[Header, int]:
    """As it would reach another host, with the count of its numbers. Its receivers share it."""
    sent, count = dict(header), 0
    for name, value in header.items():
        if type(name) is not str:
            raise TypeError(f"a header's names are strings, not {name!r}")
        if isinstance(value, tuple):
            sent[name], count = tuple(map(_number, value)), count + len(value)
        else:
            sent[name], count = _number(value), count + 1
    return MappingProxyType(sent), count


def _number(value: object) -> float:
    if type(value) is float or type(value) is bool:
        return value
    if isinstance(value, int | Integral):
        if abs(whole := int(value)) >> 63:
            raise ValueError(f"{value} does not fit the {NUMBER_BYTES} bytes of a header's number")
        return whole
    if isinstance(value, Real):
        return float(value)
    raise TypeError(f"a header holds numbers and tuples of numbers, not {value!r}")


def arrival(
    event: TransferEnded, sender: int, parcel: Parcel, outbox: Outbox
) -> Message | Note | None:
    """What the receiver gets of a transfer."""
    model, is_whole, arrived = parcel.model, event.outcome == "delivered", parcel.size_bytes
    if model is None:
        return Note(sender, parcel.header) if is_whole else None
    if event.chunks:
        part = Version(partial=True, key=~event.transfer)
        outbox.tasks.append(Trim(part, model, arrived, event.chunks, parcel.start))
        model, arrived = part, event.delivered_bytes
    elif not is_whole:
        return None
    header, made_ns = parcel.header, parcel.made_ns
    return Message(
        event.transfer, sender, model, header, made_ns, parcel.model_bytes, arrived, is_whole
    )


class Transmitter:
    def __init__(
        self,
        uav: int,
        mission: Mission,
        env: simpy.Environment,
        outbox: Outbox,
        contacts: set[int],
        board: Board,
        keys: Iterator[int],
    ) -> None:
        self._uav, self._mission, self._env, self._outbox = uav, mission, env, outbox
        self._contacts, self._board, self._keys = contacts, board, keys
        self._sent = self._encodings = self._departures = 0
        self._on_air: dict[int, tuple[Parcel, int]] = {}
        self._cut: dict[int, Cut] = {}
        self._source: Version | None = None
        self._coded: Version | None = None

    def start_from(self, shared: Version) -> None:
        """The whole swarm has this model, so a codec may count on it."""
        self._coded = None if self._mission.codec.is_exact else shared

    def abandon(self) -> None:
        """What waits for the board will never be sent."""
        self._departures += 1
        self._source = None

    @cached_property
    def _random(self) -> np.random.Generator:
        return stream(self._mission.seed, "first chunk", self._uav)

    def send(
        self,
        peers: Sequence[int],
        what: Version | Message,
        deadline_ns: int,
        header: Header,
        transport: Transport,
    ) -> None:
        deadline_ns = self._checked(peers, deadline_ns)
        header, numbers = _as_sent(header)
        header_bytes = NUMBER_BYTES * numbers if numbers > NUMBERS_IN_FRAMING else 0
        if not peers:
            return
        model_bytes: int | None
        if isinstance(what, Message):
            model, made_ns, model_bytes = what.model, what.made_ns, what.model_bytes
        else:
            (model, model_bytes), made_ns = self._encoded(what), what.ready_ns

        departures = self._departures

        def hand_over(_: object = None) -> None:
            if departures != self._departures:
                return
            size = model_bytes or self._mission.bytes_on_air(model.size_bytes or 0)
            start = self._random.random() if transport in ("best-effort", "broadcast") else 0.0
            parcel = Parcel(model, header, made_ns, size, size + header_bytes, transport, start)
            self._hand_over(peers, parcel, deadline_ns)

        def once_ready(_: object = None) -> None:
            return hand_over() if model_bytes else self._outbox.readers.append((model, hand_over))

        if model.ready_ns >= deadline_ns:
            self._outbox.skipped_sends += 1
        elif model.ready_ns > self._env.now:
            self._env.timeout(model.ready_ns - self._env.now).callbacks.append(once_ready)
        else:
            once_ready()

    def tell(self, peers: Sequence[int], deadline_ns: int, header: Header) -> None:
        header, numbers = _as_sent(header)
        note = Parcel(None, header, 0, 0, NUMBER_BYTES * max(1, numbers), "reliable")
        self._hand_over(peers, note, self._checked(peers, deadline_ns))

    def parcel_of(self, transfer: int) -> Parcel:
        return self._on_air[transfer][0]

    def ended(self, event: TransferEnded) -> Parcel:
        parcel, left_bytes = self._on_air.pop(event.transfer)
        if parcel.transport == "resume" and event.outcome != "delivered":
            self._keep(Cut(parcel, event.transfer, left_bytes - event.delivered_bytes), event.dst)
        return parcel

    def _checked(self, peers: Sequence[int], deadline_ns: int) -> int:
        for peer in peers:
            if peer == self._uav or not 0 <= peer < self._mission.nodes:
                raise ValueError(f"UAV {self._uav} has no peer {peer}")
        if deadline_ns <= self._env.now:
            raise ValueError("the deadline has passed")
        return min(int(deadline_ns), self._mission.end_ns)

    def _encoded(self, model: Version) -> tuple[Version, int | None]:
        """With its bytes on air, unless they depend on its values."""
        mission, codec = self._mission, self._mission.codec
        if model.precise:
            return model, mission.bytes_on_air(8 * mission.values)
        if codec.is_exact:
            return model, mission.message_bytes
        if model is not self._source or self._coded is None:
            # It jumps the board's queue, so that a UAV that is training can still answer.
            takes_ns = codec.flops_per_value * mission.values / mission.flops_per_ns(self._uav)
            self._board.work(int(self._env.now), takes_ns)
            ready_ns = max(int(self._env.now), model.ready_ns) + round(takes_ns)
            coded = Version(ready_ns, partial=codec.is_sparse, key=next(self._keys))
            task = Encode(coded, self._uav, model, self._encodings, codec, self._coded)
            self._outbox.tasks.append(task)
            self._source, self._coded, self._encodings = model, coded, self._encodings + 1
        return self._coded, mission.message_bytes if codec.size_bytes() else None

    def _hand_over(self, peers: Sequence[int], parcel: Parcel, deadline_ns: int) -> None:
        commands = self._outbox.commands
        if parcel.transport == "resume":
            self._resume(deadline_ns)
        sends = [self._start(peer, parcel, parcel.size_bytes, deadline_ns) for peer in peers]
        commands += [Broadcast(self._uav, sends)] if parcel.transport == "broadcast" else sends

    def _start(
        self, peer: int, parcel: Parcel, size: int, deadline_ns: int, resumes: int | None = None
    ) -> Send:
        transfer = self._sent * self._mission.nodes + self._uav  # Unique with no word from others.
        self._sent += 1
        self._on_air[transfer] = parcel, size
        reliable = parcel.transport in ("reliable", "resume")
        return Send(self._uav, transfer, peer, size, deadline_ns, reliable, resumes)

    def _keep(self, cut: Cut, peer: int) -> None:
        """A receiver keeps the chunks of one message from each sender: that nearest completion."""
        held = self._cut.get(peer)
        if cut.left_bytes < (held.left_bytes if held else cut.parcel.size_bytes):
            self._cut[peer] = cut

    def _resume(self, deadline_ns: int) -> None:
        """A sender would ask what is missing. That poll's own airtime is left out."""
        oldest_ns = self._env.now - self._mission.gossip.max_age_rounds * self._mission.round_ns
        self._cut = {
            peer: cut for peer, cut in self._cut.items() if cut.parcel.made_ns >= oldest_ns
        }
        for _, peer in sorted(
            (self._cut[p].left_bytes, p) for p in self._cut.keys() & self._contacts
        ):
            cut = self._cut.pop(peer)
            rest = self._start(peer, cut.parcel, cut.left_bytes, deadline_ns, cut.transfer)
            self._outbox.commands.append(rest)
