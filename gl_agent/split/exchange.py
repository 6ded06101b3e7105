"""A host's parcels to and from other hosts. Their tensors are fetched only once delivered."""

import weakref
from collections import defaultdict
from collections.abc import Collection
from types import MappingProxyType

from bridge.errors import RunError
from bridge.messages import Broadcast, Command, Send, TransferEnded, witness
from gl_agent.host import AgentHost
from gl_agent.split.messages import Reference, Ticket
from gl_agent.stages import BEFORE_THIS_LIST, place_of
from gl_agent.tasks import Fetch, Place, Version
from gl_agent.transport import Parcel


class Exchange:
    """Implements `Abroad`."""

    def __init__(self, host: AgentHost, nodes: Collection[int]) -> None:
        self._host, self._nodes = host, set(nodes)
        self.tickets: dict[int, Ticket] = {}
        """Of the transfers that are about to be shown."""
        self._known = weakref.WeakValueDictionary[int, Version]()
        self._delivered = defaultdict[int, dict[tuple[int, int], Version]](dict)
        self._batch = self._placed = self._batches_begun = 0
        self._places: dict[Version, Place] = {}

    def tickets_for(self, commands: list[Command]) -> dict[int, Ticket]:
        sends = [one for one in commands if isinstance(one, Send)]
        sends += [copy for one in commands if isinstance(one, Broadcast) for copy in one.copies]
        return {
            send.transfer: self._ticket(self._host.parcel_of(send))
            for send in sends
            if send.dst not in self._nodes
        }

    def release(self, event: TransferEnded, parcel: Parcel) -> None:
        if parcel.model and witness(event) is not None:
            self._delivered[self._batch][event.transfer, event.dst] = parcel.model

    def collect(self, event: TransferEnded) -> Parcel:
        reference, header, *rest = self.tickets.pop(event.transfer)
        model = reference and self._version(reference, event)
        return Parcel(model, MappingProxyType(header), *rest)  # type: ignore[arg-type]

    def delivered(self, transfer: int, uav: int) -> Version:
        for batch in self._delivered.values():
            if version := batch.get((transfer, uav)):
                return version
        raise RunError(f"UAV {uav} asked for transfer {transfer}, which has not reached it")

    def note_cut(self) -> None:
        self._batch, self._placed, self._places = self._batch + 1, 0, {}

    def note_batch_begun(self) -> None:
        """Then every host has fetched what it needed for the one before."""
        self._delivered.pop(self._batches_begun - 1, None)
        self._batches_begun += 1

    def _ticket(self, parcel: Parcel) -> Ticket:
        header, sizes = dict(parcel.header), (parcel.model_bytes, parcel.size_bytes)
        reference = self._reference(parcel.model) if parcel.model else None
        return Ticket(reference, header, parcel.made_ns, *sizes, parcel.transport, parcel.start)

    def _reference(self, model: Version) -> Reference:
        tasks = self._host.outbox.tasks
        for task in tasks[self._placed :]:
            place_of(task, self._places)
        self._placed, self._known[model.key] = len(tasks), model
        kind = model.owner, model.partial, model.precise
        place = self._places.get(model, BEFORE_THIS_LIST)
        return Reference(model.key, model.ready_ns, *kind, self._batch, place)

    def _version(self, reference: Reference, event: TransferEnded) -> Version:
        key, ready_ns, owner, partial, precise, batch, place = reference
        if version := self._known.get(key):
            return version
        self._known[key] = version = Version(ready_ns, owner, partial, precise, key)
        place = place if batch == self._batch else BEFORE_THIS_LIST
        self._host.outbox.tasks.append(Fetch(version, event.transfer, event.dst, place))
        return version
