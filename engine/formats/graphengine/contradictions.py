"""An `.om` file has no checksum, so damage that leaves it readable shows only where it contradicts itself."""

from collections.abc import Iterable, Iterator

from engine.formats.graphengine.container import damaged
from engine.formats.graphengine.dump import (
    CLEAN_TYPES,
    DTYPES,
    OUTPUT_TYPE,
    SOURCE_TYPES,
    Descriptor,
    Dump,
    DumpGraph,
    DumpOp,
)
from engine.ir.sizes import raw_size
from engine.ir.target import TARGETS

_SLICE_MARKS = ("_output_offset_for_buffer_fusion", "_output_memory_type")


def oddities(dump: Dump) -> Iterator[str]:
    """What no known release leaves in a built model. A later one might, so these are no reason to refuse it."""
    if not any(op.type == OUTPUT_TYPE for op in dump.graph[0].op):
        yield f"it has no {OUTPUT_TYPE}"
    for op in (op for graph in dump.graph for op in graph.op):
        if op.workspace and not op.workspace_bytes and op.type not in CLEAN_TYPES:
            yield f"op {op.name!r} has the offset of a workspace, but no size"
        if op.edges == [""] and op.type not in SOURCE_TYPES and (op.has("index") or op.has("value")):
            yield f"op {op.name!r} looks like an input or a constant, but has the type {op.type!r}"


def require_sizes_to_agree(graphs: Iterable[DumpGraph]) -> None:
    """A size is stated as bytes, as a shape, and at each reader. The one that is planned must not be outvoted."""
    for graph in graphs:
        outputs = {f"{op.name}:{index}": (op, each) for op in graph.op for index, each in enumerate(op.output_desc)}
        for op in graph.op:
            for edge, read in zip(op.edges, op.input_desc, strict=False):
                if edge in outputs and _is_outvoted(*outputs[edge], read):
                    raise damaged(
                        f"the size and the shape of {edge!r} disagree, and op {op.name!r} reads {read.size:,} bytes"
                    )


def _is_outvoted(producer: DumpOp, made: Descriptor, read: Descriptor) -> bool:
    """A size above its shape's is left alone, since an operator library may ask for more."""
    if (made.size, made.shape, made.dtype) == (read.size, read.shape, read.dtype):
        return False
    padded = TARGETS["ascend"].stored_size
    raw, raw_read = _raw_size(made), _raw_size(read)
    if raw is None or raw_read is None or padded(raw_read) != read.size:
        return False
    if producer.type == "Const":  # it is planned by its shape
        return made.size == read.size != padded(raw)
    return raw == raw_read and 0 < made.size < raw and not any(map(producer.has, _SLICE_MARKS))


def _raw_size(descriptor: Descriptor) -> int | None:
    shape, dtype = descriptor.shape.dim if descriptor.shape else [], DTYPES.get(descriptor.dtype)
    return raw_size(shape, dtype) if dtype and min(shape, default=0) >= 0 else None
