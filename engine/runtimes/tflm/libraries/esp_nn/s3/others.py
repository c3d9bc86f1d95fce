"""FULLY_CONNECTED, SOFTMAX, pooling and MUL. ADD takes, needs and gives what the reference kernel does."""

from math import prod

from engine.runtimes.tflm.kernel import OUT, ROUNDS_OTHERWISE, KernelCall, refuse_defect
from engine.runtimes.tflm.libraries.esp_nn.calls import is_int8_layer
from engine.runtimes.tflm.libraries.esp_nn.versions import NN_MENDED, NN_REWRITTEN, Version, note_stack, refuse_before
from engine.runtimes.tflm.libraries.history import ACTIVATION_RANGES
from engine.runtimes.tflm.records import WORD, is_constant


def fully_connected(call: KernelCall, nn: Version) -> None:
    """esp_nn_fully_connected_esp32s3.c."""
    if not is_int8_layer(call):
        return
    depth, units, rows = call[1].shape[-1], call[OUT].shape[-1], prod(call[OUT].shape[:-1])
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
    """esp_nn_softmax_s8_esp32s3.c."""
    shape = call[0].shape
    if call[0].dtype != "int8" or call[OUT].dtype != "int8" or len(shape) < 2:
        return
    depth = shape[-1]
    refuse_defect(  # it seeks the largest of 32 or more values with vector loads, which round their addresses down
        nn >= NN_REWRITTEN and depth >= 32 and depth % 16 and prod(shape[:-1]) > 1,
        f"can miss the largest value of each row after the first, since their length, {depth:,}, is no multiple of 16",
        "pad the rows to such a length, or give each row a SOFTMAX of its own",
    )


def _pools_in_assembly(call: KernelCall) -> bool:
    """esp_nn/pooling.cc."""
    return call[0].dtype == "int8" and call[0].shape[3] % 4 == 0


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
