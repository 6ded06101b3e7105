"""Turns the names in `[gossip]` into classes, and refuses combinations that have no meaning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

from pydantic import ValidationError

from bridge.errors import InputError
from bridge.plugins import explain, load_plugin
from gl_agent.codecs import CODECS, Codec
from gl_agent.learner.settings import TrainSettings
from gl_agent.protocols import PROTOCOLS
from gl_agent.protocols.base import Asynchronous, InRounds, Protocol
from gl_agent.protocols.dpsgd import Dpsgd
from gl_agent.selection import SELECTIONS, Selection
from gl_agent.settings import ENTRY_POINTS, GossipSettings

T = TypeVar("T")


@dataclass(frozen=True)
class Kit:
    gossip: GossipSettings
    """With the protocol's choice for whatever was not set."""
    protocol: type[Protocol]
    selection: type[Selection]
    codec: type[Codec]

    @classmethod
    def load(cls, gossip: GossipSettings, train: TrainSettings) -> Self:
        """Runs the files of any plug-ins."""
        protocol = _find(Protocol, PROTOCOLS, "protocol", gossip.protocol)
        chosen = gossip.model_dump(exclude_none=True)
        defaults = {**Protocol.defaults, **protocol.defaults}
        if (defaults | chosen)["transport"] == "broadcast":
            defaults["peers"] = "all"
        try:
            gossip = GossipSettings.model_validate(defaults | chosen)
        except ValidationError as invalid:
            raise InputError(
                f"gossip: with {gossip.protocol}: {invalid.errors()[0]['msg']}"
            ) from None
        selection = _find(Selection, SELECTIONS, "peers", str(gossip.peers))
        codec = _find(Codec, CODECS, "codec", gossip.codec)
        try:
            objection = protocol.objection(gossip, train) or _objection(gossip, protocol)
        except Exception as error:
            raise InputError(f"gossip.protocol: {explain(error)}") from error
        if objection:
            raise InputError(f"gossip: {objection}")
        return cls(gossip, protocol, selection, codec)


def _objection(gossip: GossipSettings, protocol: type[Protocol]) -> str | None:
    if gossip.radio_sleep and not issubclass(protocol, InRounds):
        return f"{gossip.protocol} has no exchange window, outside which radio_sleep could sleep"
    if gossip.conserve_below and not issubclass(protocol, InRounds | Asynchronous):
        return f"{gossip.protocol} has a timetable of its own, which conserve_below can't change"
    if gossip.critical_trainings > 1 and not issubclass(protocol, Dpsgd):
        return f"critical_trainings is for dpsgd and its variants, which {gossip.protocol} is not"
    if gossip.is_control:
        return None
    if gossip.transport == "broadcast" and gossip.peers != "all":
        return f'a broadcast reaches all neighbours, so peers = "{gossip.peers}" can\'t choose'
    if gossip.fanout > 1 and gossip.peers == "all":
        return 'fanout needs a rule to choose by, such as peers = "random"'
    return None


def _find(base: type[T], built_in: Mapping[str, type[T]], key: str, name: str) -> type[T]:
    found = built_in.get(name) or load_plugin(name, f"gossip.{key}", ENTRY_POINTS[key])
    if not (isinstance(found, type) and issubclass(found, base)):
        wanted = f"skygossip.plugins.{base.__name__}"
        raise InputError(f"gossip.{key}: {name} must be a subclass of {wanted}")
    return found
