"""The frame of a compiled model (`.om`): a header, and for each ModelDef a table of partitions and then those.

A static model has one ModelDef. A dynamic one has the whole graph first, and then one for each part.
"""

import os
from struct import Struct
from typing import BinaryIO, NamedTuple, overload

from engine.base.errors import InputError
from engine.base.limits import MAX_MODEL_FILE_BYTES, require_at_most
from engine.formats.encoded import DELIMITED, Content, EncodingError, delimited, fields, require_shallow
from engine.formats.graphengine import MAGIC
from engine.formats.graphengine.schema import BY_NUMBER


class _Header(NamedTuple):
    magic: bytes
    size: int
    version: int
    short_length: int  # of all that follows the header, where the tables have 32 bits
    is_encrypted: int
    kind: int
    model_count: int  # only from version 2
    long_length: int  # where they have 64 bits; else 0


_HEADER = Struct("<4sII64xIBxB73xI24xQ64x")
_VERSION_1, _VERSION_2 = 0x1000_0000, 0x2000_0000
# A table's count, and each entry's type and size. Partitions follow one another, so GraphEngine reads no offset either.
_SHORT_TABLE = Struct("<I"), Struct("<I4xI")
_LONG_TABLE = Struct("<I4x"), Struct("<I12xQ")
_MODEL_DEF = 0
_MOST_PARTITIONS = 64  # GraphEngine takes 8 today
_GRAPH_KINDS = (0, 1)
_OTHER_KINDS = {
    2: "this is a tiny model, a kind of .om file that memplan does not read",
    3: "this is a DataFlow model, whose submodels run apart from each other; plan the .om file of each",
    4: "this is a model for Ascend Nano or for a phone, a kind of .om file that memplan does not read",
    5: "this is a bundle of separate models; plan the .om file of each",
}
_LARGE_BYTES = 2**14  # a field up to this size is copied without a look at what it holds


def damaged(cause: str) -> InputError:
    return InputError(f"a damaged .om file: {cause}")


def model_defs(content: Content) -> list[range]:
    """Where each ModelDef lies."""
    header = _header(content)
    count = max(header.model_count, 1) if header.version >= _VERSION_2 else 1
    found, position = [], _HEADER.size
    for _ in range(count):
        model_def, position = _partitions(content, position, is_long=bool(header.long_length))
        found.append(model_def)
    if position != len(content):
        raise damaged(f"its partitions end at byte {position:,}, but the file has {len(content):,} bytes")
    return found


def _header(content: Content) -> _Header:
    if content[:4] != MAGIC:
        raise InputError(f"not an Ascend model, or one encrypted as a whole: it does not start with {MAGIC.decode()}")
    if len(content) < _HEADER.size:
        raise damaged(f"it is cut off at byte {len(content):,}, within its header")
    header = _Header(*_HEADER.unpack(content[: _HEADER.size]))
    if header.size != _HEADER.size or header.version < _VERSION_1 or header.is_encrypted > 1:
        raise damaged("its header is not one that GraphEngine writes")
    if header.is_encrypted:
        raise InputError("this model is encrypted, so its graph cannot be read; use the .om file from before that")
    if header.kind not in _GRAPH_KINDS:
        raise InputError(_OTHER_KINDS.get(header.kind, f"an .om file of the unknown kind {header.kind}, or damaged"))
    declared = _HEADER.size + (header.long_length or header.short_length)
    if declared != len(content):
        state = "it may be cut off: " if declared > len(content) else ""
        raise damaged(f"{state}its header says {declared:,} bytes, but the file has {len(content):,}")
    return header


def _partitions(content: Content, table: int, *, is_long: bool) -> tuple[range, int]:
    """The ModelDef among the partitions of one table, and where the last of them ends."""
    head, entry = _LONG_TABLE if is_long else _SHORT_TABLE
    place, entries = f"the table of partitions at byte {table:,}", table + head.size
    if entries > len(content):
        raise damaged(f"it ends before {place}")
    (count,) = head.unpack(content[table:entries])
    position = entries + count * entry.size
    if count > _MOST_PARTITIONS or position > len(content):
        raise damaged(f"{place} cannot have {count:,} entries")
    found = []
    for kind, size in entry.iter_unpack(content[entries:position]):
        if position + size > len(content):
            raise damaged(f"{place} has one of {size:,} bytes, which runs past the end")
        if kind == _MODEL_DEF:
            require_at_most(size, MAX_MODEL_FILE_BYTES, "bytes in its graph")
            found.append(range(position, position + size))
        position += size
    if len(found) != 1:
        raise damaged(f"{place} lists {len(found)} graphs instead of one")
    return found[0], position


def without_weights(file: BinaryIO) -> bytes:
    """An .om file with the same graphs. The weights and kernels of this one are not read, whatever their size."""
    content = _OnDisk(file)
    try:
        graphs = [_structure(content, each.start, each.stop, "Dump", 0) for each in model_defs(content)]
    except EncodingError as error:
        raise damaged(str(error)) from None
    head, entry = _LONG_TABLE
    parts = [part for graph in graphs for part in (head.pack(1), entry.pack(_MODEL_DEF, len(graph)), graph)]
    header = _Header(MAGIC, _HEADER.size, _VERSION_2, 0, False, _GRAPH_KINDS[0], len(graphs), sum(map(len, parts)))
    return b"".join([_HEADER.pack(*header), *parts])


def _structure(content: Content, start: int, stop: int, message: str, depth: int) -> bytes:
    """The message less its large fields that are not in the schema. Some constants keep their values in such."""
    require_shallow(depth, start)
    parts, copied = [], start
    for number, encoding, begin, end, length in fields(content, start, stop):
        field = BY_NUMBER[message].get(number)
        if encoding == DELIMITED and length > _LARGE_BYTES and (field is None or field.kind in BY_NUMBER):
            parts.append(content[copied:begin])
            if field:
                parts.append(delimited(number, _structure(content, end - length, end, field.kind, depth + 1)))
            copied = end
    return b"".join([*parts, content[copied:stop]])


class _OnDisk:
    """A map would do, but it ends the process if the file is shortened meanwhile."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, file.seek(0, os.SEEK_END)

    def __len__(self) -> int:
        return self.size

    @overload
    def __getitem__(self, place: int, /) -> int: ...
    @overload
    def __getitem__(self, place: slice, /) -> bytes: ...
    def __getitem__(self, place: int | slice, /) -> int | bytes:
        start, stop = (place, place + 1) if isinstance(place, int) else place.indices(self.size)[:2]
        self.file.seek(start)
        piece = self.file.read(stop - start)
        if len(piece) < stop - start:
            raise InputError("the file was changed while it was being read")
        return piece[0] if isinstance(place, int) else piece
