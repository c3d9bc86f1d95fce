"""maximum_minimum.cc, pad.cc and transpose.cc. They ask for no memory."""

from engine.runtimes.tflm.kernel import OUT, KernelCall, check_16_bit_lengths, refuse_defect
from engine.runtimes.tflm.libraries.cmsis_nn.core import Core

_RESHAPE = "reshape its tensors to at most four dimensions"


def check_extremum(core: Core, call: KernelCall) -> None:
    """arm_maximum_s8 and arm_minimum_s8 advance twice for each row in an input that has one value per row."""
    rank = max(len(call[operand].shape) for operand in (0, 1, OUT))
    refuse_defect(rank > 4, f"stops the program on {rank} dimensions", _RESHAPE)
    shapes = [(1, 1, 1, *call[operand].shape)[-3:] for operand in (0, 1)]
    has_value_per_row = any(rows > 1 and columns * channels == 1 for rows, columns, channels in shapes)
    refuse_defect(
        call[OUT].dtype == "int8" and has_value_per_row and any(columns > 1 for _, columns, _ in shapes),
        "gives wrong results, because it reads past an input that has one value for each row",
        "merge the last two dimensions of its tensors, or broadcast that input first",
    )


def check_pad(core: Core, call: KernelCall) -> None:
    refuse_defect(
        call[0].dtype == "int8" and any(length > 1 for length in call[OUT].shape[:-4]),
        "gives wrong results, because it sees only the last four dimensions",
        _RESHAPE,
    )


def check_transpose(core: Core, call: KernelCall) -> None:
    if call[0].dtype != "int8":
        return
    shape, axes = call[0].shape, call.integers(1, "axes")
    refuse_defect(len(shape) > 4, f"computes nothing for {len(shape)} dimensions", _RESHAPE)
    refuse_defect(not shape, "reads axes that a scalar does not have", "remove the operator")
    if len(shape) == 2:
        check_swap(shape, axes)
    core.check_transpose(shape, axes)


def check_swap(shape: tuple[int, ...], axes: tuple[int, ...]) -> None:
    """arm_transpose_s8_nhcw swaps the last two axes, whatever it was asked for."""
    refuse_defect(
        axes[-2] < axes[-1] and min(shape[-2:]) > 1,
        "gives wrong results, because it swaps the last two axes although none should move",
        "remove the operator",
    )
    check_16_bit_lengths(*shape[-2:])
