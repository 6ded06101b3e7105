"""What every UAV is told before take-off."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from gl_agent.learner.settings import TrainSettings
from gl_agent.settings import ComputeSettings, GossipSettings
from gl_agent.tasks import Workload

if TYPE_CHECKING:
    from gl_agent.codecs import Codec
    from gl_agent.kit import Kit


@dataclass(frozen=True)
class Mission:
    seed: int
    uavs: int
    kit: "Kit"
    train: TrainSettings
    compute: ComputeSettings
    workload: Workload
    discovery_ns: int
    range_m: float
    """How far the radio reaches, by its data sheet."""

    @cached_property
    def gossip(self) -> GossipSettings:
        return self.kit.gossip

    @cached_property
    def codec(self) -> "Codec":
        return self.kit.codec(self)

    @cached_property
    def round_ns(self) -> int:
        return self.gossip.round_ns

    @cached_property
    def end_ns(self) -> int:
        return self.gossip.rounds * self.round_ns

    @cached_property
    def nodes(self) -> int:
        return self.uavs + self.gossip.has_station

    @property
    def station(self) -> int | None:
        """The ground station's id, which follows the UAVs'."""
        return self.uavs if self.gossip.has_station else None

    @cached_property
    def values(self) -> int:
        """The numbers in a model that a merge mixes."""
        return sum(self.workload.tensor_sizes)

    @cached_property
    def message_bytes(self) -> int:
        """One model on the air. If that depends on its values, as it would be without a codec."""
        return self.bytes_on_air(self.codec.size_bytes() or 4 * self.values)

    def bytes_on_air(self, values_bytes: int) -> int:
        """Adds the buffers that are not mixed, and scales all by `payload_bytes`."""
        whole = self.workload.model_bytes
        size = values_bytes + whole - 4 * self.values
        return -(-size * self.gossip.payload_bytes // whole) if self.gossip.payload_bytes else size

    def samples(self, uav: int) -> int:
        shards = self.workload.class_counts
        return sum(map(sum, shards if self.gossip.pools_data else shards[uav : uav + 1]))

    def steps(self, uav: int) -> int:
        """Of SGD, each time that the UAV trains."""
        batch = self.train.batch_size * (self.uavs if self.gossip.pools_data else 1)
        samples = self.workload.epoch_samples(self.samples(uav), batch)
        return self.train.local_epochs * -(-samples // batch)

    def flops_per_ns(self, uav: int) -> float:
        boards = range(self.uavs) if self.gossip.pools_data else [uav]
        return sum(map(self.compute.flops_per_ns, boards))

    def training_ns(self, uav: int) -> int:
        flops = self.samples(uav) * self.train.local_epochs * self.workload.train_flops_per_sample
        return round(flops / self.flops_per_ns(uav))
