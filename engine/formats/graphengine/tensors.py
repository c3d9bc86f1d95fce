"""From descriptors, and the attributes of the ops around them, to tensors."""

from collections.abc import Container, Iterator, Mapping, Sequence

from msgspec.structs import replace

from engine.base.errors import InputError, UnusedSizeError, suggestion
from engine.formats.graphengine.dump import (
    CALLER_CONSTANT,
    CONSTANT_TYPES,
    DTYPES,
    OUTPUT_TYPE,
    VARIABLE_TYPES,
    Descriptor,
    DumpOp,
)
from engine.formats.graphengine.links import LinkedOp
from engine.ir.graph import VARIABLES, Tensor
from engine.ir.sizes import LAYOUTS, raw_size, stored_shape
from engine.ir.target import TARGETS
from engine.program.values import has_unknown_size

ASCEND = TARGETS["ascend"]
L1 = "l1"
_SPACES = {0: None, 2: None, 17: "p2p", 65536: L1}  # 0 is the runtime's default, 2 is HBM
_LOOP_CARRIERS = ("Enter", "RefEnter", "NextIteration", "RefNextIteration")


def spaces(op: DumpOp, key: str, count: int) -> list[str | None]:
    """The space of each of `count` buffers, from a list of memory types; None is the arena."""
    codes = op.numbers(key)
    if codes and count and len(codes) != count:
        raise InputError(f"op {op.name!r}: {key} has {len(codes)} entries for {count} buffers")
    return [_space(code) for code in codes[:count]] or [None] * count


def input_spaces(linked: LinkedOp) -> list[str | None]:
    """GraphEngine lists a memory type for each connected input. A list that covers the others too is taken as well."""
    if len(linked.op.numbers("_input_memory_type")) == len(linked.inputs):
        return spaces(linked.op, "_input_memory_type", len(linked.inputs))
    connected = iter(spaces(linked.op, "_input_memory_type", sum(map(bool, linked.inputs))))
    return [next(connected) if name else None for name in linked.inputs]


def tensors_of(ops: Sequence[LinkedOp], planned: Container[LinkedOp]) -> dict[str, Tensor]:
    read = {tensor for linked in ops for tensor in linked.inputs}
    tensors = {name: tensor for linked in ops for name, tensor in _outputs(linked, read, linked in planned)}
    offsets = output_offsets(ops)
    for linked in ops:
        for name, space in zip(linked.inputs, input_spaces(linked), strict=True):
            if name and space == "p2p" and tensors[name].kind == "activation" and not tensors[name].space:
                tensors[name] = replace(tensors[name], space=space)
        slices = _slices(linked.op)
        for name in linked.inputs if linked.op.type == OUTPUT_TYPE else linked.outputs:
            if offsets.get(name) in slices:
                tensors[name] = replace(tensors[name], slices=tuple(slices[offsets[name]]))
    return tensors


def with_bounds(tensors: dict[str, Tensor], bounds: Mapping[str, tuple[int, ...]]) -> dict[str, Tensor]:
    """GraphEngine allocates a tensor of unknown shape while running, so its bound is reported and not planned."""
    bounded = dict(tensors)
    for name, shape in bounds.items():
        if name not in tensors:
            raise UnusedSizeError(
                f"{name}: the dump has no such tensor{suggestion(name, tensors)}", option="bounds", name=name
            )
        if not has_unknown_size(tensors[name]):
            raise InputError(f"{name}: its shape is known already", option="bounds")
        largest = stored_size(replace(tensors[name], shape=shape))
        bounded[name] = replace(tensors[name], max_size=largest)
    return bounded


def stored_size(tensor: Tensor) -> int:
    if tensor.size is not None or tensor.shape is None or tensor.dtype is None:
        return tensor.size or 0
    shape = stored_shape([int(length) for length in tensor.shape], tensor.dtype, tensor.layout)
    return ASCEND.stored_size(raw_size(shape, tensor.dtype))


def output_offsets(ops: Sequence[LinkedOp]) -> dict[str, int]:
    pairs = (pair for linked in ops for pair in zip(linked.outputs, linked.op.output_i, strict=False))
    return {tensor: offset for tensor, offset in pairs if tensor and offset >= 0}


def _space(code: int) -> str | None:
    return _SPACES.get(code, f"type_{code}")


def _outputs(linked: LinkedOp, read: set[str], is_planned: bool) -> Iterator[tuple[str, Tensor]]:
    op = linked.op
    output_spaces = spaces(op, "_output_memory_type", len(linked.outputs))
    for index, (name, descriptor) in enumerate(zip(linked.outputs, op.output_desc, strict=False)):
        if not name:
            continue
        tensor = _sized(descriptor, name, is_read=name in read, is_weight=op.type == "Const", is_planned=is_planned)
        if op.type in CONSTANT_TYPES:
            yield name, replace(tensor, kind="constant", space=None if op.type == "Const" else VARIABLES)
        elif op.type == CALLER_CONSTANT:
            yield name, replace(tensor, external=True)
        elif op.type in VARIABLE_TYPES:
            yield name, replace(tensor, kind="variable", source=op.text("_src_var_name"))
        else:
            space = output_spaces[index] or _space(descriptor.number("_tensor_memory_type") or 0)
            if space == L1 and min(op.output_i[index : index + 1], default=-1) < 0:
                raise InputError(f"tensor {name!r} lies in L1, but has no preset offset in output_i")
            variable = descriptor.text("ref_var_src_var_name") or (None if index else op.text("_assign_var_name"))
            offset = op.output_i[index] if space == L1 else None
            yield name, replace(tensor, space=space, offset=offset, variable=variable, hold=op.type in _LOOP_CARRIERS)


def _sized(descriptor: Descriptor, name: str, *, is_read: bool, is_weight: bool, is_planned: bool) -> Tensor:
    shape, dtype = tuple(descriptor.shape.dim if descriptor.shape else ()), DTYPES.get(descriptor.dtype)
    # The shape is already the stored one, so a layout that sizing does not know changes nothing.
    layout = descriptor.layout if descriptor.layout in LAYOUTS else None
    is_known = min(shape, default=0) >= 0
    if is_planned and not is_known and descriptor.size > 0:  # it got room for its largest shape
        return Tensor(size=descriptor.size)
    size = max(descriptor.size, 0) if is_known else 0  # beside an unknown shape, a size is left from an earlier stage
    if dtype and (is_weight or not size):  # weights lie back to back, without the padding that `size` includes
        return Tensor(shape=shape, dtype=dtype, layout=layout)
    if dtype and size >= raw_size(stored_shape(shape, dtype, layout), dtype):  # a fused slice may be less
        return Tensor(size=size, shape=shape, dtype=dtype, layout=layout)
    if size or descriptor.weight_size > 0:
        return Tensor(size=size or descriptor.weight_size)
    if not is_known:
        return Tensor(shape=(-2,), dtype="uint8")  # bytes, of which nobody knows how many
    if descriptor.dtype == "DT_UNDEFINED" and not is_read:  # an optional output that the op does not make
        return Tensor(size=0)
    raise InputError(f"tensor {name!r} has no size, and its type, {descriptor.dtype}, gives none; dump after the build")


def _slices(op: DumpOp) -> dict[int, list[int]]:
    """For each planned offset, the offsets inside that tensor which fused kernels address."""
    basic, relative = op.numbers("_zero_copy_basic_offset"), op.byte_counts("_zero_copy_relative_offset", op.name)
    if len(basic) != len(relative):
        raise InputError(f"op {op.name!r}: _zero_copy_basic_offset and _zero_copy_relative_offset differ in length")
    slices: dict[int, list[int]] = {}
    for offset, inside in zip(basic, relative, strict=True):
        slices.setdefault(offset, []).append(inside)
    return slices
