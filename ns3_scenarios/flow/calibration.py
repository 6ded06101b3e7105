"""The constants measured in ns-3 by benchmarks/calibrate_flow.py, and their file."""

from pathlib import Path

import msgspec

from ns3_scenarios.radios import uses_rts_cts
from ns3_scenarios.settings import NetworkSettings

FILE = Path(__file__).with_name("calibration.json")


class Contention(msgspec.Struct, frozen=True, omit_defaults=True):
    """How rivals affect a link. Each of the first five is an exponent of 1 + their count."""

    heard_cost: float
    """Goodput lost to rivals whose sender ours hears: collisions, less the backoff they share."""
    hidden_cost: float
    """Goodput lost to senders that our receiver hears and our sender does not."""
    receiver_cost: float
    """Goodput lost to links of which only the receiver is heard, and only by our receiver."""
    rival_handicap: float
    """A link waits until all its rivals are silent, so one with many is starved."""
    jammer_handicap: float
    """A hidden sender that we can't disturb in turn makes ours fail and back off."""
    jam_share: float
    """When such senders hold more of the air than this, ours turns to another transfer."""
    loss_handicap: float = 2
    """A link in a burst fails and backs off: its weight is its share of the rate to this power."""
    interference_db: float = 0
    """With fading: the margin lost for each e-fold of 1 + the busy UAVs around the receiver."""
    frailty: float = 0
    """With fading: how much more a link suffers from its missed frames when it must contend."""
    useless_share: float = 0
    """With fading: below this share of the full rate, a link is only polled, and takes no air."""
    weak_share: float = 0
    """With fading: below this share of the full rate, a sender prefers its other transfers."""
    retry_cost: float = 0
    """With fading: the time spent trying each such transfer again, as a share of useful time."""
    poll_cost: float = 0
    """With fading: the same for each transfer that is only polled."""
    faint_handicap: float = 0
    """With fading: a link whose attempts all fail has e to this power less weight."""
    faint_relief: float = 0
    """With fading: such a link mostly waits, and needs its share only to 1 - this power."""
    sensing: float = 1
    """With fading: how far UAVs disturb one another, as a multiple of the mean signal's reach."""


class Drops(msgspec.Struct, frozen=True):
    """What best effort loses on a link that works, as shares of what it would on a dead one."""

    faint: float = 0.5
    """With no goodput left; it falls by e for each `faint_scale` of the full rate."""
    faint_scale: float = 0.05
    hidden: float = 0.2
    """With a hidden sender and no share of the air; it falls by e for each `hidden_scale`."""
    hidden_scale: float = 0.4
    passed_over: float = 0.3
    """Once, when the sender turns from a jammed or weak link to another."""
    together: float = 3
    """How many chunks in a row are lost."""
    relief: float = 0
    """With no polls or repairs, it needs its share only to 1 - this power."""


class Blindness(msgspec.Struct, frozen=True):
    """What other senders do to a broadcast."""

    gain: float = 0.1
    """Senders that hear each other share their backoff: an exponent of 1 + their count."""
    handicap: float = 2
    """As `rival_handicap`."""
    clash: float = 0.1
    """How often each of those starts in the same slot."""
    overlap: float = 5
    """A hidden sender meets 1 - exp(-overlap × its share) of the frames."""
    hidden_beacons: float = 1
    """Chunks lost to a beacon that only the receiver hears."""
    heard_beacons: float = 0.1
    lock: float = 0.5
    """With fading: how often the receiver has locked on to the other frame first."""
    din: float = 1
    """With fading: how much of the other frame's power counts as noise."""
    heard: float = 0.9
    crowding: float = 0.2
    """These two are as in `Duty`."""


class Duty(msgspec.Struct, frozen=True):
    """A sender transmits for `lone_duty` of its share of the air, as far as its attempts succeed.

    The first eight are the weights of further terms.
    """

    sharing: float = 0
    """That share, times the air that rivals hold: they fill its backoff too."""
    slowed: float = 0
    """That share, times the part of the full rate that its link lacks."""
    failing: float = 0
    """Its share, times the part that fail."""
    colliding: float = 0
    """The air that it holds beyond its share."""
    stuck: float = 0
    """While it first tries a reliable transfer's dead link."""
    polling: float = 0
    """Each transfer that it has set aside."""
    transfer_s: float = 0
    """Transfers a second."""
    answering: float = 0
    """The receiver's, for the rate as a share of the full one."""
    heard: float = 0.9
    """How much of the sum each neighbour receives."""
    crowding: float = 0
    """Less in a crowd, where frames overlap: an exponent of the sender's share."""


class Fit(msgspec.Struct, frozen=True):
    contention: Contention
    drops: Drops = Drops()
    blindness: Blindness = Blindness()
    duty: Duty = Duty()


class RadioCalibration(msgspec.Struct, frozen=True):
    disc_mbps: float
    lossy_mbps: list[float]
    """By `frame_losses`."""
    fading_mbps: list[list[float]]
    """By `nakagami_m`, then by `margins_db`."""
    lone_duty: float
    """The share of time in which a lone sender transmits."""
    chunk_s: float
    dead_chunks_per_s: float
    """How fast a best-effort transfer is used up on a dead link."""
    dead_duty: float
    """The share of time in which its sender transmits meanwhile."""
    fits: dict[str, Fit]
    """By propagation."""


class Calibration(msgspec.Struct, frozen=True):
    margins_db: list[float]
    nakagami_m: list[float]
    frame_losses: list[float]
    radios: dict[str, RadioCalibration]

    @classmethod
    def load(cls) -> "Calibration":
        return msgspec.json.decode(FILE.read_bytes(), type=cls)


def radio_key(network: NetworkSettings) -> str:
    return network.radio + (" RTS/CTS" if uses_rts_cts(network) else "")
