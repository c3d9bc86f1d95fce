"""A PAD of zeros that only convolutions read becomes part of their windows."""

from dataclasses import replace

import numpy as np

from engine.ops.operator import Network, Operand, Operator
from engine.ops.padding import paddings_of, windows_through
from engine.runtimes.compiled.layer import connected
from engine.runtimes.compiled.simplify.uses import Uses, holding, is_one_of, sound_moves


def with_padding_in_windows(network: Network) -> Network:
    """Backwards, so that a convolution takes over several PADs in a row."""
    uses, operators = Uses(network), dict(enumerate(network.operators))
    for position, pad in reversed(list(operators.items())):
        if not is_one_of(pad, "PAD", "PADV2") or pad.output.name in uses.outputs or pad.output.is_variable:
            continue
        readers = {at: _padding_itself(pad, operators[at]) for at in uses.readers[pad.output.name] if at in operators}
        if readers and all(readers.values()):
            operators |= {at: reader for at, reader in readers.items() if reader}
            uses.readers[connected(pad, 0).name] += readers
            del operators[position]
    return network._replace(operators=tuple(operators.values()))


def _padding_itself(pad: Operator, reader: Operator) -> Operator | None:
    """The reader may see the PAD's output with other axes of length 1, as a one-dimensional convolution does."""
    image, paddings = reader.input(0), paddings_of(pad) if sound_moves(pad) else None
    if not image or paddings is None or len(image.shape) != 4 or image.quantization != pad.output.quantization:
        return None
    if [each.name for each in reader.inputs if each].count(pad.output.name) != 1 or image.name != pad.output.name:
        return None
    source, lengths = connected(pad, 0), [length for length in pad.output.shape if length != 1]
    if not source.count or lengths != [length for length in image.shape if length != 1]:
        return None
    along_long_axes = (added for added, length in zip(paddings, pad.output.shape, strict=True) if length != 1)
    amounts = np.array([(0, 0) if length == 1 else next(along_long_axes) for length in image.shape])
    inner = replace(source, shape=tuple((image.shape - amounts.sum(1)).tolist()))
    as_seen = replace(
        pad, inputs=(inner, holding(Operand("", (), "int32"), amounts), *pad.inputs[2:]), outputs=(image,)
    )
    windows = windows_through(as_seen, reader)
    return replace(reader, inputs=(inner, *reader.inputs[1:]), windows=windows) if windows else None
