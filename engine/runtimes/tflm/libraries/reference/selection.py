"""Operators that take parts of a tensor: slices, splits and look-ups."""

from itertools import cycle
from math import prod

from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, refuse_defect, require, shape_refusal
from engine.runtimes.tflm.libraries.reference.arithmetic import BINARY, FLOAT, FLOAT_INT8, NUMBERS

_TERNARY = (0, 1, 2, OUT)


def _strided_slice(call: KernelCall) -> None:
    call.require_rank(0, 0, 4)
    starts, stops, strides = (call.integers(operand, "bounds and strides") for operand in (1, 2, 3))
    in_full = "give bounds for each axis, and add axes with RESHAPE"
    refuse_defect(call.option("new_axis_mask"), "ignores its mask for new axes", in_full)
    refuse_defect(min(map(len, (starts, stops, strides))) < len(call[0].shape), "reads past its bounds", in_full)
    shape = []
    for axis, length in enumerate(call[0].shape):
        require(strides[axis], "has a stride of 0")
        start = None if call.option("begin_mask") >> axis & 1 else starts[axis]
        stop = None if call.option("end_mask") >> axis & 1 else stops[axis]
        taken = range(length)[start : stop : strides[axis]]
        is_ellipsis = call.option("ellipsis_mask") >> axis & 1
        refuse_defect(is_ellipsis and taken != range(length), "ignores its mask for an ellipsis", in_full)
        if call.option("shrink_axis_mask") >> axis & 1:
            is_sound = strides[axis] > 0 and (start or 0) < length
            require(is_sound, "needs a positive stride and a start in range for an axis that it drops")
        else:
            shape.append(len(taken))
    call.require_output_shape(tuple(shape))


def _slice(call: KernelCall) -> None:
    call.require_rank(0, 0, 5)
    call.require_type(1, "int32 int64")
    call.require_type(2, call[1].dtype)
    shape = call[0].shape
    for operand in (1, 2):
        call.require_shape(operand, (len(shape),))
    starts, sizes = call.values(1), call.values(2)
    if sizes is None or (starts is None and -1 in sizes):
        return
    axes = list(zip(shape, starts or (0,) * len(shape), sizes, strict=False))
    require(all(0 <= start <= length - max(size, 0) for length, start, size in axes), "reaches outside its input")
    result = tuple(length - start if size == -1 else size for length, start, size in axes)
    if prod(result) != prod(call[OUT].shape):
        raise shape_refusal(result, call[OUT].shape)


def _update_slice(call: KernelCall) -> None:
    shape, update = call[0].shape, call[1].shape
    call.require_type(2, "int32 int64")
    call.require_shape(2, (len(shape),))
    fits = len(update) == len(shape) and all(part <= whole for part, whole in zip(update, shape, strict=True))
    require(fits, f"cannot put an update of the shape {list(update)} into {list(shape)}")


def _around_axis(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    """The lengths before the axis, its own, and those after it."""
    require(axes and -len(shape) <= axes[0] < len(shape), "has an axis out of range")
    axis = axes[0] % len(shape)
    return shape[:axis], shape[axis], shape[axis + 1 :]


def _require_parts(call: KernelCall, shapes: list[tuple[int, ...]]) -> None:
    outputs = [call.loading.tensors[index] for index in call.operator.outputs]
    require(len(outputs) == len(shapes), f"has {len(outputs)} outputs for {len(shapes)} parts")
    for output, shape in zip(outputs, shapes, strict=True):
        require(output.dtype == call[OUT].dtype, "needs outputs of one type")
        if output.shape != shape:
            raise shape_refusal(shape, output.shape)


def _unpack(call: KernelCall) -> None:
    before, length, after = _around_axis(call[0].shape, (call.option("axis"),))
    count = len(call.operator.outputs)
    require(call.option("num") == length == count, f"needs a num and outputs for the {length} parts of its axis")
    _require_parts(call, [before + after] * count)


def _split(call: KernelCall) -> None:
    before, length, after = _around_axis(call[1].shape, call.integers(0, "axes"))
    count = len(call.operator.outputs)
    require(length % count == 0, f"cannot split a length of {length} into {count} equal parts")
    _require_parts(call, [(*before, length // count, *after)] * count)


def _split_v(call: KernelCall) -> None:
    """The kernel does not read its sizes, and goes by the shapes of its outputs."""
    before, length, after = _around_axis(call[0].shape, call.integers(2, "axes"))
    stored = [sum(call.loading.tensors[index].shape[len(before) :][:1]) for index in call.operator.outputs]
    sizes = call.values(1) or stored
    sizes = [length - sum(sizes) - 1 if size == -1 else size for size in sizes]
    require(sum(sizes) == length, f"has parts that do not add up to its length of {length}")
    _require_parts(call, [(*before, size, *after) for size in sizes])


def _gather(call: KernelCall) -> None:
    call.require_type(1, "int32")
    rank, axis, batch = len(call[0].shape), call.option("axis"), call.option("batch_dims")
    axis, batch = axis + rank if axis < 0 else axis, batch + len(call[1].shape) if batch < 0 else batch
    require(0 <= batch <= axis < rank, "has an axis or batch dimensions out of range")
    require(call[0].shape[:batch] == call[1].shape[:batch], "needs the same batch dimensions in both inputs")
    call.copy_output_shape()
    _require_positions(call, 1, call[0].shape[axis : axis + 1])


def _require_positions(call: KernelCall, operand: int, lengths: tuple[int, ...]) -> None:
    """The positions go through the axes of these lengths in turn."""
    positions = zip(call.values(operand) or (), cycle(lengths))
    require(all(0 <= position < length for position, length in positions), "takes no negative or too large indices")


def _gather_nd(call: KernelCall) -> None:
    call.require_type(1, "int32")
    positions = call[1].shape
    require(positions and positions[-1] <= min(len(call[0].shape), 5), "has indices of too many dimensions")
    call.copy_output_shape()
    _require_positions(call, 1, call[0].shape[: positions[-1]])


def _embedding_lookup(call: KernelCall) -> None:
    call.require_type(0, "int32")
    call.require_type(OUT, FLOAT if call[1].dtype == FLOAT else FLOAT_INT8)
    call.require_rank(0, 1, 1)
    require(len(call[1].shape) >= 2, "needs a table of at least two dimensions")
    result, stored = (*call[0].shape, *call[1].shape[1:]), call.stored_shape
    if len(result) > len(stored) or not prod(result) == prod(call[OUT].shape) <= prod(stored):
        raise shape_refusal(result, stored)
    call.copy_output_shape()
    call.persistent.append(8)
    _require_positions(call, 0, call[1].shape[:1])
    if call[1].dtype != call[OUT].dtype:
        call.require_one_scale(1)
        require(not call.scaling(1)[1], "needs the zero point 0 in its table")


KERNELS = {
    "UNPACK": Kernel("unpack.cc: UnpackEval", NUMBERS, opens=(), prepare=_unpack, takes_any_rank=True),
    "SPLIT": Kernel("split.cc: SplitPrepare", NUMBERS, (1, OUT), (0,), prepare=_split, takes_any_rank=True),
    "SPLIT_V": Kernel("split_v.cc: SplitVPrepare", NUMBERS, opens=(2,), prepare=_split_v, takes_any_rank=True),
    "SLICE": Kernel("slice.cc: SlicePrepare", f"{NUMBERS} bool", opens=_TERNARY, prepare=_slice),
    "STRIDED_SLICE": Kernel(
        "strided_slice_common.cc: StridedSlicePrepare", f"{NUMBERS} bool", (0, OUT), (*_TERNARY, 3), 84, _strided_slice
    ),
    "DYNAMIC_UPDATE_SLICE": Kernel("dynamic_update_slice.cc: Prepare", NUMBERS, BINARY, _TERNARY, 0, _update_slice),
    "GATHER": Kernel("gather.cc: GatherPrepare", FLOAT_INT8, opens=BINARY, prepare=_gather, takes_any_rank=True),
    "GATHER_ND": Kernel(
        "gather_nd.cc: GatherNdPrepare", FLOAT_INT8, opens=BINARY, prepare=_gather_nd, takes_any_rank=True
    ),
    "EMBEDDING_LOOKUP": Kernel(
        "embedding_lookup.cc: EmbeddingLookUpPrepare",
        FLOAT_INT8,
        (1,),
        BINARY,
        prepare=_embedding_lookup,
        takes_any_rank=True,
    ),
}
