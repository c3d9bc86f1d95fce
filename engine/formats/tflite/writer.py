"""Edits to a model's bytes. Nothing is serialised again, so fields of a newer schema and all alignment survive."""

import struct
from collections.abc import Mapping, Sequence

from engine.base.errors import InputError
from engine.base.limits import MAX_MODEL_FILE_BYTES, require_at_most
from engine.base.units import align_up
from engine.formats.tflite.editor import plan_bytes
from engine.formats.tflite.file import PLAN_METADATA
from engine.formats.tflite.schema import IDENTIFIER, fields
from engine.formats.tflite.tables import TableReader, TableWriter

_LEAST_ALIGNMENT, _MOST_ALIGNMENT = 16, 4096


class _Table:
    """Where a table and its fields lie in the file."""

    def __init__(self, reader: TableReader, name: str, position: int) -> None:
        self.reader, self.fields, self.position = reader, fields(name), position
        self.places = {slot: position + place for slot, place in enumerate(reader.slots(position)[1]) if place}

    def place(self, key: str) -> int:
        """0 for a field that is absent."""
        return self.places.get(self.fields[key].slot, 0)

    def number(self, key: str) -> int:
        place, field = self.place(key), self.fields[key]
        return struct.unpack_from(f"<{field.type}", self.reader.content, place)[0] if place else field.default

    def elements(self, key: str, width: int = 1) -> range:
        """The places of a list's elements."""
        if not self.place(key):
            return range(0)
        start = self.reader.follow(self.place(key)) + 4
        return range(start, start + width * struct.unpack_from("<I", self.reader.content, start - 4)[0], width)

    def tables(self, key: str) -> list["_Table"]:
        return [_Table(self.reader, self.fields[key].type, self.reader.follow(at)) for at in self.elements(key, 4)]


def _root(content: bytes) -> _Table:
    reader = TableReader(content)
    return _Table(reader, "Model", reader.follow(0))


def with_plan(content: bytes, offsets: Sequence[int]) -> bytes:
    """The model with these offsets as its stored plan, in place of any that it has."""
    model = _root(content)
    plan = plan_bytes(len(model.elements("subgraphs")), offsets)
    for entry in reversed(model.tables("metadata")):
        name = entry.elements("name")
        if content[name.start : name.stop] == PLAN_METADATA.encode():
            start = model.tables("buffers")[entry.number("buffer")].elements("data").start
            return content[:start] + plan + content[start + len(plan) :]
    return _with_new_metadata(content, plan)


def with_order(content: bytes, orders: Mapping[int, Sequence[int]]) -> bytes:
    """The model with the operators of each given subgraph taken from these positions."""
    subgraphs, edited = _root(content).tables("subgraphs"), bytearray(content)
    for index, order in orders.items():
        operators = subgraphs[index].tables("operators")
        for place, former in zip(subgraphs[index].elements("operators", 4), order, strict=False):
            _point(edited, place, operators[former].position)
    return bytes(edited)


def with_outputs(content: bytes, tensors: Sequence[int]) -> bytes:
    """The model with other outputs. It must have a list of outputs already."""
    edited = bytearray(content.ljust(align_up(len(content), 4), b"\0"))
    _point(edited, _root(content).tables("subgraphs")[0].place("outputs"), len(edited))
    return bytes(edited + struct.pack(f"<I{len(tensors)}i", len(tensors), *tensors))


def _with_new_metadata(content: bytes, plan: bytes) -> bytes:
    """References in a flatbuffer only point forward, so a new root table goes in front of the whole old file."""
    model = _root(content)
    buffers, entries = model.tables("buffers"), model.tables("metadata")
    alignment = _alignment(buffers)
    padded = align_up(len(content), alignment)
    growth = len(plan) + 4 * (len(buffers) + len(entries)) + 256 + alignment
    require_at_most(padded + growth, MAX_MODEL_FILE_BYTES - 1, "bytes, with the plan,")

    # The builder works from the end, and counts positions from there. Its first vector is the old file.
    writer = TableWriter(padded + growth)
    builder = writer.builder
    builder.Prep(alignment, 0)
    builder.CreateByteVector(content.ljust(padded, b"\0"))
    root = {slot: padded - position for slot, position in _root_references(model).items()}
    old = [padded - each.position for each in buffers] or [writer.table("Buffer", {"data": b""})]  # 0 means no data
    root[model.fields["buffers"].slot] = writer.vector([*old, writer.table("Buffer", {"data": plan})])
    entry = writer.table("Metadata", {"name": PLAN_METADATA, "buffer": len(old)})
    root[model.fields["metadata"].slot] = writer.vector([*(padded - each.position for each in entries), entry])

    builder.StartObject(len(model.fields))
    builder.PrependUint32Slot(model.fields["version"].slot, model.number("version"), 0)
    for slot, reference in root.items():
        builder.PrependUOffsetTRelativeSlot(slot, reference, 0)
    builder.Finish(builder.EndObject(), IDENTIFIER)
    built = builder.Output()
    return bytes(built[:-padded]) + _with_file_offsets_moved(model, len(built) - padded)


def _root_references(model: _Table) -> dict[int, int]:
    """Where each field of the root table points. All the known ones but the version are references."""
    if unknown := [slot for slot in model.places if slot >= len(model.fields)]:
        raise InputError(f"the model's root table has field {unknown[0]} of a newer schema, which cannot be moved")
    version = model.fields["version"].slot
    references = {slot: model.reader.follow(place) for slot, place in model.places.items() if slot != version}
    if max(references.values()) >= len(model.reader.content):
        raise InputError("the model's root table reaches outside the file, which is cut off or damaged")
    return references


def _alignment(buffers: Sequence[_Table]) -> int:
    """The greatest alignment that any weights have, which the file must keep when it moves."""
    starts = [data.start if (data := each.elements("data")) else each.number("offset") for each in buffers]
    return min(max([_LEAST_ALIGNMENT, *(start & -start for start in starts)]), _MOST_ALIGNMENT)


def _with_file_offsets_moved(model: _Table, shift: int) -> bytes:
    """Large weights and options may follow the flatbuffer, and are found by their distance from the file's start."""
    edited = bytearray(model.reader.content)
    holders = [(buffer, "offset") for buffer in model.tables("buffers")]
    for subgraph in model.tables("subgraphs"):
        holders += [(operator, "large_custom_options_offset") for operator in subgraph.tables("operators")]
    for table, key in holders:
        if table.number(key) > 1:  # 0 and 1 both mean that there is none
            struct.pack_into("<Q", edited, table.place(key), table.number(key) + shift)
    return bytes(edited)


def _point(content: bytearray, place: int, target: int) -> None:
    struct.pack_into("<I", content, place, target - place)
