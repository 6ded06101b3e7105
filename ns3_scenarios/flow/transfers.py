"""Messages on their way, their senders, and what a receiver has when a transfer ends."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bridge.messages import CHUNK_BYTES, Outcome, Send, TransferEnded
from bridge.units import NEVER_NS
from ns3_scenarios.chunks import count_chunks, ended_with


@dataclass(slots=True, eq=False)
class Copy:
    """One receiver's part in a transfer."""

    send: Send
    chances: list[tuple[int, float]] = field(default_factory=list)
    """If unreliable: from which chunk on, and how likely each is to arrive."""


@dataclass(slots=True, eq=False)
class Transfer:
    send: Send
    """The first copy's."""
    copies: list[Copy]
    """Those that have not ended."""
    is_blind: bool
    """Nothing is acknowledged, so it goes on whether or not it is heard."""
    start_ns: int
    left_bytes: float
    """Wi-Fi's overhead is paid first, so there this begins above the size."""
    airtime_ns: float = 0.0
    """Each copy's."""
    set_aside: bool = False

    @property
    def chunks_sent(self) -> int:
        """The last one leaves only as the transfer finishes."""
        size = self.send.size_bytes
        return max(0, min(int(size - self.left_bytes), size - 1)) // CHUNK_BYTES

    def set_chance(self, copy: Copy, chance: float) -> None:
        chances = copy.chances
        if not chances or (chances[-1][1] != chance and self.left_bytes > 0):
            chances.append((self.chunks_sent, chance))

    def lose(self, chunks: int) -> None:
        first = self.chunks_sent
        self.copies[0].chances += (first, 0), (first + chunks, 1)
        self.left_bytes = self.send.size_bytes - (first + chunks) * CHUNK_BYTES

    def end_without_gaps(
        self, copy: Copy, now_ns: int, cause: Outcome, all_sent: bool
    ) -> TransferEnded:
        send = copy.send
        size = send.size_bytes if all_sent else self.chunks_sent * CHUNK_BYTES
        return TransferEnded(
            now_ns, send.transfer, send.dst, size, cause, b"", int(self.airtime_ns)
        )

    def end_with(
        self, arrived: NDArray[np.bool_], copy: Copy, now_ns: int, cause: Outcome
    ) -> TransferEnded:
        return ended_with(arrived, copy.send, now_ns, cause, int(self.airtime_ns))

    def draw_arrivals(
        self, copy: Copy, random: np.random.Generator, lost_together: float, *, all_sent: bool
    ) -> NDArray[np.bool_]:
        """By chunk."""
        arrived = np.zeros(count_chunks(copy.send.size_bytes), bool)
        end = len(arrived) if all_sent else self.chunks_sent
        chances = np.zeros(end)
        for first, chance in reversed(copy.chances):
            chances[first:end], end = chance, min(first, end)
        phase = lost_together * random.random() * (not self.is_blind)  # Slots begin with it.
        runs = ((np.arange(len(chances)) + phase) / lost_together).astype(int)
        if len(runs):
            arrived[: len(runs)] = random.random(runs[-1] + 1)[runs] < chances
        return arrived


@dataclass(slots=True, eq=False)
class Sender:
    uav: int
    queue: list[Transfer] = field(default_factory=list)
    current: Transfer | None = None
    review_ns: int = NEVER_NS


@dataclass(slots=True, eq=False)
class WifiSender(Sender):
    lone_rate: float = 0.0
    failing: float = 0.0
    share: float = 0.0
    rate: float = 0.0
    spending: float = 0.0
    """The rate, with what best effort loses."""
    updated_ns: int = 0
    finish_ns: int = NEVER_NS
    stuck_until_ns: int = 0
    stuck_on: Transfer | None = None
    polled: list[Transfer] = field(default_factory=list)
    duties: list[tuple[Transfer, float]] = field(default_factory=list)
    """The share of time in which it transmits for each copy of these."""
