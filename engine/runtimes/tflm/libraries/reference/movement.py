"""Operators that copy, join or rearrange elements."""

from functools import partial
from math import prod

from engine.ops.shapes import broadcasts_to
from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, refuse_defect, require
from engine.runtimes.tflm.libraries.reference.arithmetic import (
    BINARY,
    COMMON,
    FLOAT_INT8,
    NUMBERS,
    OWN_ACTIVATION,
)
from engine.runtimes.tflm.records import WORD, scale_count

_MOST_JOINED = 10


def _reshape(call: KernelCall) -> None:
    if -1 in call.stored_shape:
        call.copy_output_shape()
    require(prod(call[0].shape) == prod(call[OUT].shape), "has other numbers of elements in its input and its output")


def _squeeze(call: KernelCall) -> None:
    call.require_rank(0, 0, 8)
    shape = call[0].shape
    is_sound = all(-len(shape) <= axis < len(shape) and shape[axis] == 1 for axis in call.option("squeeze_dims") or ())
    require(is_sound, f"names an axis whose length in {list(shape)} is not 1")


def _pack(call: KernelCall) -> None:
    count = len(call.operator.inputs)
    require(call.option("values_count") == count, f"needs a values_count of {count}, the number of its inputs")
    require(-len(call[0].shape) - 1 <= call.option("axis") <= len(call[0].shape), "has an axis out of range")
    for operand in range(1, count):
        call.require_type(operand, call[0].dtype)
        call.require_shape(operand, call[0].shape)


def _concatenation(call: KernelCall) -> None:
    call.open_inputs()
    count, dtype, scaling = len(call.operator.inputs), call[0].dtype, call.scaling(OUT)
    require(
        count <= _MOST_JOINED, f"has {count} inputs, where the kernel takes at most {_MOST_JOINED}; join them in steps"
    )
    require(not call.option("fused_activation_function"), f"takes no fused activation; {OWN_ACTIVATION}")
    shape, axis = call[0].shape, call.option("axis")
    require(-len(shape) <= axis < len(shape), "has an axis out of range")
    axis %= len(shape)
    call.require_symmetric(*range(count), OUT)
    for operand in range(count):
        call.require_type(operand, dtype)
        require(len(call[operand].shape) == len(shape), "needs the same number of axes in all its inputs")
        call.require_shape(operand, (*shape[:axis], *call[operand].shape[axis : axis + 1], *shape[axis + 1 :]))
        require(dtype != "int8" or call.scaling(operand) == scaling, "needs inputs and output quantized alike")


def _pad(call: KernelCall) -> None:
    call.require_rank(0, 0, 5)
    shape, margins = call[0].shape, call.integers(1, "paddings")
    require(len(margins) == 2 * len(shape), "needs two paddings for each dimension")
    require(min(margins, default=0) >= 0, "takes no negative paddings; cut with SLICE")
    call.require_output_shape(tuple(map(sum, zip(shape, margins[::2], margins[1::2], strict=True))))
    require(scale_count(call[0]) or not call.scaling(OUT)[1], "needs its input quantized like its output")
    if call.optional(2):
        call.require_type(2, call[0].dtype)
        require(prod(call[2].shape) == 1, "needs a single padding value")
        is_alike = call[0].dtype != "int8" or call.scaling(2) == call.scaling(OUT)
        require(is_alike, "needs its padding value quantized like its output")


def _mirror_pad(call: KernelCall) -> None:
    call.scratch += [WORD * len(call[0].shape)] * 2
    call.require_type(1, "int32 int64")
    call.require_shape(1, (len(call[0].shape), 2))


def transpose(call: KernelCall) -> None:
    call.require_rank(0, 1, 5)
    axes, rank = call.integers(1, "axes"), len(call[0].shape)
    require(sorted(axes) == list(range(rank)), f"needs {rank} axes, none of them negative")
    call.require_shape(1, (rank,))


def _reverse(call: KernelCall) -> None:
    call.require_type(1, "int32")
    rank, (count,) = len(call[0].shape), call.shape(1, 1)
    require(count <= rank, "has more axes than dimensions")
    if axes := call.values(1):
        require(all(-rank <= axis < rank for axis in axes), "has an axis out of range")
        ordered = sorted(axis % rank for axis in axes)
        is_run = ordered == list(range(ordered[0], ordered[0] + count))
        require(is_run, "takes only axes that lie side by side; reverse the others in a second step")


def _expand_dims(call: KernelCall) -> None:
    shape, axes = call[0].shape, call.integers(1, "axes")
    call.require_rank(1, 0, 1)
    require(axes and -len(shape) - 1 <= axes[0] <= len(shape), "has an axis out of range")
    axis = axes[0] % (len(shape) + 1)
    call.require_output_shape((*shape[:axis], 1, *shape[axis:]))


def _fill(call: KernelCall) -> None:
    call.require_constant(0, "dimensions")
    require(not call[1].shape, "needs a scalar value")
    call.require_type(0, "int32 int64 int16 int8")
    call.require_rank(0, 1, 1)
    call.require_output_shape(call.values(0) or ())


def _zeros_like(call: KernelCall) -> None:
    refuse_defect(
        call[OUT].dtype == "int8" and call.scaling(OUT)[1],
        "gives wrong results, because it ignores the zero point of its output",
        "use a constant",
    )


def _broadcast_to(call: KernelCall) -> None:
    call.require_rank(OUT, 0, 5)
    call.require_constant(1, "dimensions")
    call.require_type(1, "int32 int64")
    call.require_rank(1, 1, 1)
    call.require_output_shape(call.values(1) or ())
    source, result = call[0].shape, call[OUT].shape
    require(
        broadcasts_to(source, result) and len(source) <= len(result),
        f"cannot broadcast {list(source)} to {list(result)}",
    )


def _broadcast_args(call: KernelCall) -> None:
    call.require_output_shape(max(call.shape(0, 1), call.shape(1, 1)))


def _resize(call: KernelCall) -> None:
    call.shape(0, 4)
    sizes = call.integers(1, "sizes")
    call.require_shape(1, (2,))
    require(len(sizes) == 2 and min(sizes) > 0, "needs two positive sizes")


def _resize_bilinear(call: KernelCall) -> None:
    _resize(call)
    is_both = call.option("align_corners") and call.option("half_pixel_centers")
    require(not is_both, "cannot both align corners and centre pixels")
    refuse_defect(
        call[0].dtype == "int8" and any(map(partial(_steps_past_end, call), call[0].shape[1:3], call.values(1) or ())),
        "reads past its input, because it rounds its step to 1/1024 of a pixel",
        "enlarge in two steps, or by a power of two",
    )


def _steps_past_end(call: KernelCall, source: int, result: int) -> bool:
    """ResizeBilinearInteger limits only the upper of two neighbours to the input."""
    shorter = bool(call.option("align_corners") and result > 1)
    step = (1024 * (source - shorter) + (result - shorter) // 2) // (result - shorter)
    start = step // 2 - 512 if call.option("half_pixel_centers") else 0
    return start + (result - 1) * step >= 1024 * source


def _batch_space(call: KernelCall) -> None:
    call.require_rank(0, 3, 4)
    axes = len(call[0].shape) - 2
    for operand, count, meaning in ((1, axes, "blocks"), (2, 2 * axes, "margins")):
        call.require_type(operand, "int32")
        require(prod(call[operand].shape) == count, f"needs {meaning} for all axes but the first and the last")
    require(min(call.values(1) or (1,)) > 0, "needs positive blocks")


def _space_to_batch(call: KernelCall) -> None:
    """It pads with a field of its state that nothing sets."""
    _batch_space(call)
    if any(call.values(2) or (1,)):
        refuse_defect(
            call[OUT].dtype == "int8" and call.scaling(OUT)[1],
            "gives wrong results, because it pads with 0 and not with the zero point",
            "pad with PAD first, or convert the model with a fixed batch size, which folds it into a convolution",
        )
        call.caveats.append("pads with a byte of the arena that it never sets, so the arena must start as zeros")


def _depth_to_space(call: KernelCall) -> None:
    channels, block = call.shape(0, 4)[3], call.option("block_size")
    require(block > 0 and channels % block**2 == 0, "needs a block size whose square divides the channels")
    call.copy_output_shape(rank=4)


def _space_to_depth(call: KernelCall) -> None:
    (_, height, width, _), block = call.shape(0, 4), call.option("block_size")
    require(block > 0 and height % block == width % block == 0, "needs a block size that divides height and width")
    call.copy_output_shape(rank=4)


def _shape(call: KernelCall) -> None:
    call.require_type(OUT, "int32")
    call.require_output_shape((len(call[0].shape),))


_PAD = Kernel("pad_common.cc: PadPrepare", NUMBERS, opens=(0, 1, 2, OUT), state=56, prepare=_pad)

KERNELS = {
    "RESHAPE": Kernel("reshape_common.cc: PrepareReshapeReference", prepare=_reshape, takes_any_rank=True),
    "SQUEEZE": Kernel("squeeze.cc: SqueezePrepare", prepare=_squeeze, takes_any_rank=True),
    "EXPAND_DIMS": Kernel("expand_dims.cc: ExpandDimsPrepare", COMMON, opens=BINARY, prepare=_expand_dims),
    "CONCATENATION": Kernel(
        "concatenation.cc: ConcatenationPrepare", f"{NUMBERS} int64 bool", state=24, prepare=_concatenation
    ),
    "PACK": Kernel("pack.cc: PackEval", f"{NUMBERS} int64", opens=(), prepare=_pack, takes_any_rank=True),
    "PAD": _PAD,
    "PADV2": _PAD,
    "MIRROR_PAD": Kernel(
        "mirror_pad.cc: MirrorPadPrepare", FLOAT_INT8, opens=BINARY, state=20, prepare=_mirror_pad, takes_any_rank=True
    ),
    "TRANSPOSE": Kernel("transpose_common.cc: TransposePrepare", COMMON, opens=BINARY, prepare=transpose),
    "REVERSE_V2": Kernel("reverse.cc: ReverseV2Prepare", f"{NUMBERS} uint8 int64 bool", opens=BINARY, prepare=_reverse),
    "BROADCAST_TO": Kernel("broadcast_to.cc: BroadcastToPrepare", opens=BINARY, prepare=_broadcast_to),
    "BROADCAST_ARGS": Kernel(
        "broadcast_args.cc: BroadcastArgsPrepare", "int32 int64", BINARY, BINARY, prepare=_broadcast_args
    ),
    "FILL": Kernel("fill.cc: FillPrepare", "float32 int8 int32", (1, OUT), BINARY, prepare=_fill),
    "ZEROS_LIKE": Kernel("zeros_like.cc: ZerosLikePrepare", "float32 int8 int32 int64", prepare=_zeros_like),
    "SHAPE": Kernel("shape.cc: ShapePrepare", typed=(), opens=(), prepare=_shape, takes_any_rank=True),
    "RESIZE_BILINEAR": Kernel(
        "resize_bilinear.cc: ResizeBilinearPrepare", FLOAT_INT8, opens=BINARY, prepare=_resize_bilinear
    ),
    "RESIZE_NEAREST_NEIGHBOR": Kernel(
        "resize_nearest_neighbor.cc: ResizeNearestNeighborPrepare", COMMON, opens=BINARY, prepare=_resize
    ),
    "BATCH_TO_SPACE_ND": Kernel("batch_to_space_nd.cc: BatchToSpaceNDPrepare", FLOAT_INT8, prepare=_batch_space),
    "SPACE_TO_BATCH_ND": Kernel(
        "space_to_batch_nd.cc: SpaceToBatchNDPrepare", FLOAT_INT8, state=4, prepare=_space_to_batch
    ),
    "DEPTH_TO_SPACE": Kernel("depth_to_space.cc: DepthToSpacePrepare", FLOAT_INT8, prepare=_depth_to_space),
    "SPACE_TO_DEPTH": Kernel("space_to_depth.cc: Prepare", FLOAT_INT8, prepare=_space_to_depth),
}
