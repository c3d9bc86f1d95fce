"""Dropping a PAD whose only reader is a convolution that can do the same padding itself.

Models converted from PyTorch have such a PAD before most convolutions, and each is a copy of a large tensor.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from engine.formats.tflite.file import FileOperator, FileTensor
from engine.formats.tflite.operators import SAME, operator_among, windowed_shape
from engine.ops.padding import windows_through
from engine.runtimes.tflm.records import byte_count
from engine.transforms.tflite.costs import KernelCosts
from engine.transforms.tflite.windows import ROWS


def without_pads(
    operators: Mapping[str, FileOperator], tensors: Sequence[FileTensor], kept: Collection[int], costs: KernelCosts
) -> dict[str, FileOperator]:
    """`operators` are by name, in running order. The tensors in `kept` must stay."""
    reads = Counter(tensor for operator in operators.values() for tensor in operator.inputs)
    pads = {
        operator.outputs[0]: name
        for name, operator in operators.items()
        if operator.op == "PAD" and not operator.is_custom and len(operator.inputs) == 2
        if reads[operator.outputs[0]] == 1 and operator.outputs[0] not in kept
    }
    result = dict(operators)
    for name, reader in operators.items():
        if reader.inputs and reader.inputs[0] in pads:
            pad = operators[pads[reader.inputs[0]]]
            folded = reader._replace(
                inputs=(pad.inputs[0], *reader.inputs[1:]), options={**reader.options, "padding": SAME}
            )
            if _is_the_same(pad, reader, folded, tensors) and _is_no_larger(reader, folded, tensors, costs):
                result[name] = folded
                del result[pads[reader.inputs[0]]]
    return result


def _is_the_same(pad: FileOperator, reader: FileOperator, folded: FileOperator, tensors: Sequence[FileTensor]) -> bool:
    wanted = windows_through(operator_among(pad, tensors), operator_among(reader, tensors))
    if not wanted or reader.options["padding"] == SAME:
        return False
    source, own = tensors[pad.inputs[0]].shape, operator_among(folded, tensors).windows
    # With the same start and as many results, whatever the window reaches after the image is padding both times.
    is_aligned = [each.before for each in own] == [each.before for each in wanted]
    # CMSIS-NN's kernel for one row fails on some paddings.
    return is_aligned and windowed_shape(source, own) == windowed_shape(source, wanted) and source[ROWS] > 1


def _is_no_larger(
    reader: FileOperator, folded: FileOperator, tensors: Sequence[FileTensor], costs: KernelCosts
) -> bool:
    """ESP-NN pads into scratch, while the input is still alive."""
    source, padded, output = (
        byte_count(tensors[each]) for each in (folded.inputs[0], reader.inputs[0], *reader.outputs)
    )
    before = padded + max(source, output + costs.alone(reader, tensors).scratch)
    return source + output + costs.alone(folded, tensors).scratch <= before
