"""A plan as `embed` keeps it in the model's `metadata_props`."""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec
from onnx import ModelProto

from engine.base.errors import InputError
from engine.ir.graph import Bytes, Graph, Record, Tensor, walk
from engine.ir.model import Address, StoredPlan

KEY = "memplan.plan"
# Format 1 stores the settings as a command line. These are its words, and what messages call them.
_SETTINGS = {
    "dim": "dimension",
    "shape": "shape",
    "bound": "bound",
    "external": "external tensor",
    "state": "state",
    "target": "target",
    "align": "alignment",
}


class PlanEntry(Record, frozen=True, kw_only=True):
    version: Literal[1]
    graph: str  # the fingerprint of the order and the sizes for which the offsets hold
    options: str  # see `encode_settings`
    peak: Bytes
    offsets: dict[str, dict[str, Bytes]]  # by space, then by tensor


def encode_settings(settings: Iterable[tuple[str, object]]) -> str:
    return shlex.join(word for key, value in settings if value is not None for word in (f"--{key}", str(value)))


def settings_of(entry: PlanEntry) -> list[tuple[str, str]]:
    try:
        words = shlex.split(entry.options)
    except ValueError as error:
        raise InputError(f"the plan in metadata {KEY!r} is damaged: {error}") from error
    return [(key.lstrip("-"), value) for key, value in zip(words[::2], words[1::2], strict=False)]


def made_with(entry: PlanEntry) -> str:
    """Its settings in words, such as "dimension batch=3, alignment 16"."""
    return ", ".join(f"{_SETTINGS.get(key, key)} {value}" for key, value in settings_of(entry))


def fingerprint(order: Iterable[str], tensors: Mapping[str, Tensor]) -> str:
    sizes = sorted((name, tensor.dtype, tensor.shape) for name, tensor in tensors.items())
    return hashlib.sha256(msgspec.json.encode([list(order), sizes])).hexdigest()


def store(model: ModelProto, graph: str, options: str, peak: int, addresses: Mapping[str, Address]) -> None:
    offsets: dict[str, dict[str, int]] = defaultdict(dict)
    for tensor, (space, offset) in addresses.items():
        offsets[space][tensor] = offset
    entry = PlanEntry(version=1, graph=graph, options=options, peak=peak, offsets=dict(offsets))
    drop_plan(model)
    model.metadata_props.add(key=KEY, value=msgspec.json.encode(entry).decode())


def drop_plan(model: ModelProto) -> None:
    for index in reversed(range(len(model.metadata_props))):
        if model.metadata_props[index].key == KEY:
            del model.metadata_props[index]


def find_entry(model: ModelProto) -> PlanEntry | None:
    encoded = next((entry.value for entry in model.metadata_props if entry.key == KEY), None)
    try:
        return None if encoded is None else msgspec.json.decode(encoded, type=PlanEntry)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"the plan in metadata {KEY!r} is damaged: {error}") from error


def stored_plan(entry: PlanEntry, graph: Graph) -> StoredPlan | None:
    """None if the plan was made for other sizes or another order."""
    if entry.graph != fingerprint((node.name for node in walk(graph.nodes)), graph.tensors):
        return None
    addresses = {name: Address(space, at) for space, offsets in entry.offsets.items() for name, at in offsets.items()}
    notes = (f"The stored plan was made with {made_with(entry)}.",) if entry.options else ()
    return StoredPlan(addresses, entry.peak, notes)
