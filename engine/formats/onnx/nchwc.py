"""Shape rules for the operators in a file that ONNX Runtime saved after it put the channels into blocks (NCHWc).

Such a tensor is declared as NCHW, with its channels rounded up to whole blocks.
"""

from functools import partial

from engine.base.units import align_up
from engine.formats.onnx.corrections import INT, INTS, Rule, pooled
from engine.formats.onnx.facts import Inputs, Outline
from engine.formats.onnx.network import Network, Op
from engine.formats.onnx.schemas import as_standard, required

DOMAIN = "com.microsoft.nchwc"
CONV, REORDER_INPUT = f"{DOMAIN}.Conv", f"{DOMAIN}.ReorderInput"
NARROW_BLOCK, WIDE_BLOCK = 8, 16  # channels; processors with AVX-512 have the wide one


def block_of(network: Network) -> int:
    """That of the processor which wrote the file. Only the padding of its weights shows it."""
    main = network.main
    reordered = {name for op in main.ops if op.type == REORDER_INPUT for name in op.outputs}
    for op in main.ops:
        weight = main.weights.get(op.input(1)) if op.type == CONV else None
        if weight and len(weight.dims) > 1:
            outputs, inputs = weight.dims[0], weight.dims[1] * op.attribute("group", INT, 1)
            reads_blocks = inputs > WIDE_BLOCK or op.inputs[0] in reordered
            if outputs % WIDE_BLOCK or (reads_blocks and inputs % WIDE_BLOCK):
                return NARROW_BLOCK
    return WIDE_BLOCK


def reorder_input(block: int, op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    batch, *rest = source.shape
    channels = rest.pop(-1 if op.attribute("channels_last", INT) else 0)
    return [Outline(source.dtype, (batch, align_up(channels, block), *rest))]


def _reorder_output(op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    (batch, _, *spatial), channels = source.shape, op.attribute("channels", INT)
    shape = (batch, *spatial, channels) if op.attribute("channels_last", INT) else (batch, channels, *spatial)
    return [Outline(source.dtype, shape)]


def _upsample(op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    lengths = zip(source.shape, op.attribute("scales", INTS), strict=True)
    return [Outline(source.dtype, tuple(length * scale for length, scale in lengths))]


def _conv(op: Op, inputs: Inputs) -> list[Outline]:
    source, weights = required(op, inputs, 0), required(op, inputs, 1)
    batch, _, *spatial = source.shape
    channels = weights.shape[1] * op.attribute("group", INT, 1)  # whichever way the input is padded
    return as_standard(op, "Conv", [(batch, channels, *spatial), weights.shape], source.dtype)


def _pool(op: Op, inputs: Inputs) -> list[Outline]:
    return pooled(op, op.proto.op_type, required(op, inputs, 0))


NCHWC_RULES: dict[str, Rule] = {
    **{f"{DOMAIN}.{name}": _pool for name in ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")},
    CONV: _conv,
    REORDER_INPUT: partial(reorder_input, WIDE_BLOCK),
    f"{DOMAIN}.ReorderOutput": _reorder_output,
    f"{DOMAIN}.Upsample": _upsample,
}
