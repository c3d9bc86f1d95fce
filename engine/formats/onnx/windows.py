"""The windows of an ONNX convolution or pool."""

from collections.abc import Sequence

from onnx import AttributeProto

from engine.formats.onnx.network import Op
from engine.ops.window import Window


def windows_of(op: Op, lengths: Sequence[int], taps: Sequence[int]) -> tuple[Window, ...]:
    """One for each spatial axis. `lengths` are those of the image along them."""
    rank, mode = len(taps), op.attribute("auto_pad", AttributeProto.STRING, b"NOTSET")
    strides, dilations = (op.attribute(name, AttributeProto.INTS, [1] * rank) for name in ("strides", "dilations"))
    pads = (mode != b"VALID" and op.attribute("pads", AttributeProto.INTS)) or [0] * 2 * rank
    windows = [Window(*fields) for fields in zip(taps, strides, dilations, pads[:rank], pads[rank:], strict=True)]
    if mode.startswith(b"SAME"):
        windows = [window.padded_same(length) for window, length in zip(windows, lengths, strict=True)]
    if mode == b"SAME_LOWER":
        windows = [window._replace(before=window.after, after=window.before) for window in windows]
    return tuple(windows)


def pads_of(windows: Sequence[Window]) -> tuple[int, ...]:
    """The attribute `pads` that gives these windows."""
    return (*(window.before for window in windows), *(window.after for window in windows))
