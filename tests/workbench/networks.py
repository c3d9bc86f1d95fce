"""A TensorFlow Lite model that is quick to shrink and to compile."""

from engine.formats.tflite.editor import write_file
from tests.codegen.drafts import RandomDraft
from tests.formats.tflite.float_ends import dequantized, quantized

_IMAGE = (1, 32, 32, 3)


def network(last_op=None, *, has_float_ends=False):
    d = RandomDraft()
    tensor = quantized(d, d.input(_IMAGE, "float32")) if has_float_ends else d.new_input(_IMAGE, "int8")
    tensor = d.conv(d.conv(tensor, 16), 2)
    if last_op:
        d.result_like(last_op, [tensor], d.shape_of(tensor))
    if has_float_ends:
        dequantized(d, tensor)
    return write_file(d.file())
