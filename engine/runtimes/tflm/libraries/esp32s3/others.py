"""FULLY_CONNECTED, SOFTMAX, pooling and MUL. ADD takes, needs and gives what the reference kernel does."""

from math import prod

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import OUT, ROUNDS_OTHERWISE, KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.esp32s3.versions import (
    KERNELS_MENDED,
    NN_MENDED,
    NN_REWRITTEN,
    Version,
    dotted,
    note_stack,
    refuse_before,
)
from engine.runtimes.tflm.libraries.history import ACTIVATION_RANGES
from engine.runtimes.tflm.libraries.reference.weights import check_wide_multipliers, sums_in_64_bits
from engine.runtimes.tflm.records import ALIGNMENT, WORD, is_constant, scale_count


def fully_connected(call: KernelCall, nn: Version, *, takes_per_channel: bool) -> None:
    """esp_nn/fully_connected.cc, and esp_nn_fully_connected_esp32s3.c."""
    is_per_channel, bias = scale_count(call[1]) > 1, call.optional(2)
    one_scale = "convert the model with _experimental_disable_per_channel_quantization_for_dense_layers"
    effect = "ignores that its weights have a scale for each channel, and gives wrong results"
    if call[0].dtype == "int16":
        refuse_defect(is_per_channel, effect, one_scale)
        refuse_defect(bias and bias.dtype == "int32", "reads its int32 bias as int64", "give it an int64 bias")
        refuse_defect(not sums_in_64_bits(call), "adds up in 64 bits, not the 32 asked for", "give it an int64 bias")
        check_wide_multipliers(call)
    if call[0].dtype != "int8" or call[1].dtype != "int8" or not call[1].shape or not call[OUT].shape:
        return
    update = f"update esp-tflite-micro to {dotted(KERNELS_MENDED)} or later"
    refuse_defect(is_per_channel and not takes_per_channel, effect, f"{update}, or {one_scale}")
    depth, units, rows = call[1].shape[-1], call[OUT].shape[-1], prod(call[OUT].shape[:-1])
    check_16_bit_lengths(depth, units)
    refuse_defect(  # its loads of 8 bytes round their addresses down
        rows > 1 and depth > 8 and depth % 8,
        f"gives wrong results after the first of its {rows:,} rows, since their length, {depth:,}, is no multiple of 8",
        "pad the rows and the weights to such a length, or use a 1x1 CONV_2D",
    )
    if nn >= NN_REWRITTEN and depth >= 16:
        vectors = depth // 16
        refuse_before(NN_MENDED, nn, vectors > 1 and vectors % 2, "leaves 16 values of each row out of its sums")
        note_stack(call, WORD * units)


def softmax(call: KernelCall, nn: Version) -> None:
    """esp_nn/softmax.cc sizes the scratch by the second dimension, and the kernel fills it along the last."""
    shape = call[0].shape
    if call[0].dtype != "int8" or call[OUT].dtype != "int8":
        return
    if len(shape) < 2:
        call.doubt = "has one dimension, and this library sizes its scratch by whatever follows that in the file"
        return
    asked, depth = WORD * shape[1], shape[-1]
    call.scratch.append(asked)
    refuse_defect(
        WORD * depth > align_up(asked, ALIGNMENT),
        f"writes {WORD * depth:,} bytes into a scratch buffer of {asked:,}, which it sizes by its second dimension",
        "reshape its input to two dimensions",
    )
    refuse_defect(  # it seeks the largest of 32 or more values with vector loads, which round their addresses down
        nn >= NN_REWRITTEN and depth >= 32 and depth % 16 and prod(shape[:-1]) > 1,
        f"can miss the largest value of each row after the first, since their length, {depth:,}, is no multiple of 16",
        "pad the rows to such a length, or give each row a SOFTMAX of its own",
    )


def _pools_in_assembly(call: KernelCall) -> bool:
    """esp_nn/pooling.cc."""
    if call[0].dtype != "int8":
        return False
    check_16_bit_lengths(*call.shape(0, 4)[1:])
    return call[0].shape[3] % 4 == 0


def average_pooling(call: KernelCall) -> None:
    """esp_nn_avg_pool_s8_esp32s3.S steps from one row of the output to the next by its height, not its width."""
    if _pools_in_assembly(call):
        _, height, width, _ = call.shape(OUT, 4)
        refuse_defect(
            height not in (1, width),
            f"misplaces the rows of an output that is not square ({height:,} by {width:,}), and gives wrong results",
            "use a DEPTHWISE_CONV_2D with equal weights, or a number of channels that is no multiple of 4",
        )


def max_pooling(call: KernelCall) -> None:
    """esp_nn_max_pool_s8_esp32s3.S, where it takes four channels at a time, overwrites the activation's lower limit."""
    limits = ACTIVATION_RANGES.get(call.option("fused_activation_function"))
    if _pools_in_assembly(call) and call[0].shape[3] % 8 and limits:
        scale, zero_point = call.scaling(OUT)
        refuse_defect(
            scale > 0 and zero_point + limits[0] / scale > -127.5,
            "loses the lower limit of its activation, and gives wrong results",
            "make the activation an operator of its own, or use a multiple of 8 channels",
        )


def multiplication(call: KernelCall) -> None:
    """esp_nn_mul_s8_esp32s3.S has a loop of its own for what is left of its vectors, and for a constant out of line."""
    count = prod(call[OUT].shape)
    is_elementwise = call[0].dtype == "int8" and prod(call[0].shape) == prod(call[1].shape) == count
    if is_elementwise and (count % 8 or is_constant(call[0]) or is_constant(call[1])):
        call.caveats.append(ROUNDS_OTHERWISE)
