"""Any table of the schema, read into a dict and written from one.

A list of numbers is a tuple, a list of bytes is a view of the file, and an absent reference is None.
"""

import mmap
import struct
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import flatbuffers
import numpy as np

from engine.base.errors import InputError
from engine.base.limits import MAX_BUFFERS, MAX_NODES, MAX_TEXT_FILE_BYTES, require_at_most
from engine.formats.tflite.schema import SchemaField, defaults, fields, members

Fields = dict[str, Any]

NEWER = "newer_fields"  # the key under which a table keeps the fields that the schema does not list
DATA_ALIGNMENT = 16
_MOST = {"Tensor": MAX_BUFFERS, "Operator": MAX_NODES}
_VTABLE_HEADER = 2  # 16-bit words before the first slot: the vtable's size and the table's


class NewerField(NamedTuple):
    slot: int
    content: bytes
    may_be_reference: bool


class TableReader:
    """Walks a flatbuffer, knowing its place for the sake of messages. A bad offset raises struct.error."""

    def __init__(self, content: bytes | mmap.mmap) -> None:
        self.content = memoryview(content)
        self.path: list[tuple[str, int | str]] = []
        # Tables may share lists and strings, so a small damaged file can describe an enormous model.
        self.allowance = min(16 * len(content), MAX_TEXT_FILE_BYTES)
        self.counts: Counter[str] = Counter()
        self.shared: dict[tuple[str, int], Fields] = {}

    @property
    def place(self) -> str:
        return ", ".join(f"{name} {index}" for name, index in self.path) or "the model's root table"

    def follow(self, position: int) -> int:
        return position + struct.unpack_from("<I", self.content, position)[0]

    def slots(self, position: int) -> tuple[int, tuple[int, ...]]:
        """A table's size, and how far into it each field lies; 0 for a field that is absent."""
        vtable = position - struct.unpack_from("<i", self.content, position)[0]
        if vtable < 0:
            raise struct.error("vtable before the start")
        length, size = struct.unpack_from("<2H", self.content, vtable)
        self.spend(length)
        return size, struct.unpack_from(f"<{length // 2}H", self.content, vtable)[_VTABLE_HEADER:]

    def table(self, name: str, position: int) -> Fields:
        size, places = self.slots(position)
        values, known = dict(defaults(name)), _by_slot(name)
        for slot, place in enumerate(places):
            if not place:
                continue
            if slot not in known:
                end = min((other for other in places if other > place), default=size)
                self.spend(len(places))
                values[NEWER] = (*values.get(NEWER, ()), self.newer_field(slot, position + place, end - place))
                continue
            key, field = known[slot]
            if field.kind == "scalar":
                values[key] = struct.unpack_from(f"<{field.type}", self.content, position + place)[0]
            else:
                values[key] = self.referent(key, field, self.follow(position + place), values)
        return values

    def referent(self, key: str, field: SchemaField, position: int, siblings: Fields) -> Any:
        if field.kind in ("table", "union"):
            name = table_name(key, field, siblings)
            if (name, position) not in self.shared:
                self.shared[name, position] = self.table(name, position)
            return self.shared[name, position]
        (length,) = struct.unpack_from("<I", self.content, position)
        start = position + 4
        if field.kind == "tables":
            return self.tables(field.type, start, length)
        if field.type == "B":
            return self.view(start, length)
        if field.kind == "string":
            self.spend(length)
            return str(self.view(start, length), "utf-8", "backslashreplace")
        size = length * struct.calcsize(field.type)
        numbers = self.view(start, size)
        self.spend(size)
        return struct.unpack(f"<{length}{field.type}", numbers)

    def tables(self, name: str, start: int, length: int) -> list[Fields]:
        label = "operator code" if name == "OperatorCode" else name.lower()
        self.spend(len(self.view(start, 4 * length)))
        self.counts[name] += length
        require_at_most(self.counts[name], _MOST.get(name, 2 * MAX_BUFFERS), f"{label}s")
        found = []
        for index in range(length):
            self.path.append((label, index))
            found.append(self.table(name, self.follow(start + 4 * index)))
            self.path.pop()
        return found

    def newer_field(self, slot: int, position: int, room: int) -> NewerField:
        """The file gives no field's type, but its place and the room after it give its width."""
        width = next(width for width in (8, 4, 2, 1) if width == 1 or (width <= room and position % width == 0))
        content = bytes(self.view(position, width))
        distance = int.from_bytes(content[:4], "little")
        return NewerField(
            slot, content, width == 4 and distance % 4 == 0 and 0 < distance < len(self.content) - position
        )

    def view(self, start: int, length: int) -> memoryview:
        if start + length > len(self.content):
            raise struct.error("data past the end")
        return self.content[start : start + length]

    def spend(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise InputError("describes far more than a file of this size can hold; the file is damaged")


class TableWriter:
    """Equal options and equal quantisation are written once. Shapes are not shared, as some kernels write to them."""

    def __init__(self, size: int) -> None:
        self.builder = flatbuffers.Builder(size)
        self.shared: dict[tuple[str, tuple[Any, ...]], int] = {}

    def table(self, name: str, values: Mapping[str, Any]) -> int:
        layout, builder = fields(name), self.builder
        entries: list[tuple[int, bytes | int]] = []  # a slot, with a scalar's bytes or the position of a referent
        for key, value in values.items():
            if key == NEWER:
                entries += [(field.slot, _movable(name, field)) for field in value]
            elif value is not None and (field := layout[key]).kind != "scalar":
                entries.append((field.slot, self.referent(key, field, value, values)))
            elif value is not None and value != field.default:
                entries.append((field.slot, struct.pack(f"<{field.type}", value)))
        builder.StartObject(max((slot + 1 for slot, _ in entries), default=0))
        for slot, entry in sorted(entries, key=lambda entry: -len(entry[1]) if isinstance(entry[1], bytes) else -4):
            if isinstance(entry, bytes):
                getattr(builder, f"PrependUint{8 * len(entry)}")(int.from_bytes(entry, "little"))
            else:
                builder.PrependUOffsetTRelative(entry)
            builder.Slot(slot)
        return builder.EndObject()

    def referent(self, key: str, field: SchemaField, value: Any, siblings: Mapping[str, Any]) -> int:
        builder = self.builder
        if field.kind == "string":
            return builder.CreateString(value)
        if field.kind == "tables":
            return self.vector([self.table(field.type, each) for each in value])
        if field.kind != "numbers":
            return self.shared_table(table_name(key, field, siblings), value)
        if field.type != "B":
            return builder.CreateNumpyVector(np.array(value, f"<{field.type}"))
        builder.Prep(DATA_ALIGNMENT, len(value))
        return builder.CreateByteVector(bytes(value))

    def shared_table(self, name: str, values: Mapping[str, Any]) -> int:
        if any(isinstance(value, list | dict | np.ndarray) for value in values.values()):
            return self.table(name, values)
        key = (name, tuple(values.items()))
        if key not in self.shared:
            self.shared[key] = self.table(name, values)
        return self.shared[key]

    def vector(self, tables: list[int]) -> int:
        self.builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self.builder.PrependUOffsetTRelative(table)
        return self.builder.EndVector()


def table_name(key: str, field: SchemaField, siblings: Mapping[str, Any]) -> str:
    """A union's member is named by the field before it."""
    if field.kind != "union":
        return field.type
    number = siblings[f"{key}_type"]
    return members(field.type).get(number, f"{field.type} {number}")


@cache
def _by_slot(table: str) -> dict[int, tuple[str, SchemaField]]:
    return {field.slot: (name, field) for name, field in fields(table).items()}


def _movable(table: str, field: NewerField) -> bytes:
    if field.may_be_reference:
        raise InputError(f"its table {table} has field {field.slot} of a newer schema, which cannot be moved")
    return field.content
