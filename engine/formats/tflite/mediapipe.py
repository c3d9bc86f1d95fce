"""The custom operator of MediaPipe's segmenters, which a built-in one can stand for."""

import struct
from collections.abc import Sequence

from engine.formats.tflite.editor import new_operator
from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor
from engine.formats.tflite.operators import SAME, VALID

TRANSPOSED_CONVOLUTION = "Convolution2DTransposeBias"
_OPTIONS = struct.Struct("<3i")  # the padding, and the strides across and down
_PADDINGS = {1: SAME, 2: VALID}


def as_built_in(operator: FileOperator, tensors: Sequence[FileTensor]) -> FileOperator:
    """Any other operator, and any form that MediaPipe does not run, stays as it is."""
    options = operator.custom_options or b""
    is_known = operator.is_custom and operator.op == TRANSPOSED_CONVOLUTION and len(options) == _OPTIONS.size
    if not is_known or len(operator.inputs) != 3 or ABSENT in operator.inputs:
        return operator
    (image, weights, bias), (padding, across, down) = operator.inputs, _OPTIONS.unpack(options)
    if padding not in _PADDINGS or tensors[image].dtype != "float32":
        return operator
    window = {"padding": _PADDINGS[padding], "stride_w": across, "stride_h": down}
    return new_operator("TRANSPOSE_CONV", (ABSENT, weights, image, bias), operator.outputs, 1, **window)
