"""What a PAD adds, and how a convolution can add it instead."""

from engine.ops.operator import Operator
from engine.ops.window import Window

Paddings = tuple[tuple[int, int], ...]  # before and after, for each axis

_READS_ITS_PADDING = ("CONV_2D", "DEPTHWISE_CONV_2D")  # a pool skips its padding, but would count a PAD's


def paddings_of(pad: Operator) -> Paddings | None:
    """None unless they are constant, not negative, and give the output's shape."""
    source, amounts = pad.input(0), pad.integers(1)
    if source is None or amounts is None or len(amounts) != 2 * len(source.shape) or min(amounts, default=0) < 0:
        return None
    paddings = tuple(zip(amounts[::2], amounts[1::2], strict=True))
    return paddings if padded_shape(source.shape, paddings) == pad.output.shape else None


def padded_shape(shape: tuple[int, ...], paddings: Paddings) -> tuple[int, ...]:
    return tuple(length + sum(added) for length, added in zip(shape, paddings, strict=True))


def windows_through(pad: Operator, reader: Operator) -> tuple[Window, ...] | None:
    """The windows with which the reader of a PAD's output gives the same results from its input; None if none do."""
    if pad.is_custom or reader.is_custom or reader.kind not in _READS_ITS_PADDING or not reader.windows:
        return None
    source, paddings = pad.input(0), paddings_of(pad) if _adds_zeros(pad) else None
    if source is None or paddings is None or source.is_variable:
        return None
    if len({each.quantization and each.quantization[:2] for each in (source, pad.output)}) > 1:
        return None
    batches, rows, columns, channels = paddings
    if any(batches + channels):
        return None
    return tuple(window.padded_more(*added) for window, added in zip(reader.windows, (rows, columns), strict=True))


def _adds_zeros(pad: Operator) -> bool:
    """In a quantised tensor, zero is the zero point."""
    if pad.kind not in ("PAD", "PADV2"):
        return False
    filler = pad.input(2)
    if filler is None:
        return True
    values = filler.values if filler.is_constant and filler.dtype == pad.output.dtype else None
    return values is not None and values.ravel().tolist() == [pad.output.zero_point]
