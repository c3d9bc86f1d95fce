"""One model on either side of each limit of the reference kernels that generated models seldom meet."""

from engine.formats.tflite.file import Quantization
from engine.formats.tflite.schema import defaults
from tests.runtimes.tflm import generate
from tests.runtimes.tflm.draft import SCALE, Draft
from tests.runtimes.tflm.examples import conv, dense, depthwise, one, without_bias


def changed(file, index, **fields):
    tensors = list(file.tensors)
    tensors[index] = tensors[index]._replace(**fields)
    return file._replace(tensors=tuple(tensors))


def scaled(file, index, scale=SCALE, zero_point=0):
    return changed(file, index, quantization=Quantization((scale,), (zero_point,)))


def with_options(file, **options):
    (main,) = file.subgraphs
    (operator,) = main.operators
    return file._replace(subgraphs=(main._replace(operators=(operator._replace(options=operator.options | options),)),))


def pair(op, dtype, shape=(2, 3), scale=SCALE, **options):
    d = Draft()
    d.result(op, [d.input(shape, dtype), d.input(shape, dtype)], shape, dtype, scale, **options)
    return d.file()


def variable(read_shape, is_assigned=True):
    d = Draft()
    handle = d.result("VAR_HANDLE", [], (), "resource", shared_name="v", container="")
    d.result("READ_VARIABLE", [handle], read_shape, "int8")
    if is_assigned:
        d.add("ASSIGN_VARIABLE", [handle, d.input((8,), "int8")], [])
    return d.file()


def quotient(scale):
    d = Draft()
    d.result("DIV", [d.input((900,), "int8"), d.tensor((1,), "int8", data=bytes([100]))], (900,), "int8", scale)
    return d.file()


def enlarged(length):
    return one("RESIZE_BILINEAR", (1, 1, 1, 2), constants=[[1, length]], result=(1, 1, length, 2))


def softmax(length):
    return one("SOFTMAX", (1, length), scale=1 / 256, zero=-128, beta=1.0)


def mean(axes):
    return one("MEAN", (2,) * 5, "float32", [range(axes)], (1,) * axes + (2,) * (5 - axes), keep_dims=True)


def spread(shape):
    """A TRANSPOSE_CONV whose shape the model computes, as it does with an open batch."""
    d = Draft()
    inputs = [d.input((4,), "int32"), d.constant((2, 3, 3, 1), "float32"), d.input((1, 4, 4, 1), "float32")]
    d.result("TRANSPOSE_CONV", inputs, shape, "float32", stride_h=2, stride_w=2)
    return d.file()


CONV, DEPTHWISE, DENSE = conv((1, 4, 4, 4), (3, 3)), depthwise((1, 4, 4, 4), (3, 3)), dense((1, 8), 4)
WIDE = conv((1, 4, 4, 4), (1, 1), dtype="int16")
DEQUANTIZE = changed(one("DEQUANTIZE", (2, 3)), 1, dtype="float32", quantization=None)
DETECTION = generate.single("TFLite_Detection_PostProcess", "float32", 0)
LSTM = generate.single("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32", 0)
PADDED = one("SPACE_TO_BATCH_ND", (1, 3, 2), constants=[[2], [[0, 1]]], result=(2, 2, 2))

# Words of the refusal, a model that runs, and one that does not.
LIMITS = [
    ("128 times", one("HARD_SWISH", scale=SCALE / 127), one("HARD_SWISH", scale=SCALE / 128)),
    ("16,384 times", pair("ADD", "int16", scale=SCALE / 16_000), pair("ADD", "int16", scale=SCALE / 2**14)),
    ("does not rescale", one("RELU6"), one("RELU6", scale=SCALE / 2)),
    ("scale 1/128", one("TANH", scale=1 / 128), one("TANH")),
    ("more than 31 bits", quotient(1 / 32), quotient(1 / 16)),
    ("overflows", softmax(1900), softmax(4200)),
    ("once too often", pair("ADD_N", "int8"), scaled(scaled(pair("ADD_N", "int8"), 0, SCALE, 3), 1, SCALE, 3)),
    ("for int32", pair("ADD", "int32"), pair("ADD", "int32", fused_activation_function=1)),
    ("fused TANH", with_options(CONV, fused_activation_function=3), with_options(CONV, fused_activation_function=4)),
    ("0 to 4", pair("PRELU", "int8", (2,) * 5), pair("PRELU", "float32", (2,) * 5)),
    ("0 to 6", one("RELU", (2,) * 6), one("RELU", (2,) * 7)),
    ("4 axes", mean(4), mean(5)),
    ("rounds its step", enlarged(64), enlarged(65)),
    ("pads with 0", PADDED, scaled(scaled(PADDED, 0, SCALE, 5), 3, SCALE, 5)),
    ("depth multiplier of 2", DEPTHWISE, with_options(DEPTHWISE, depth_multiplier=2)),
    ("no bias", without_bias(CONV), without_bias(DEPTHWISE)),
    ("do not divide", changed(CONV, 0, shape=(1, 4, 4, 8)), changed(CONV, 0, shape=(1, 4, 4, 12))),
    ("takes int32", changed(WIDE, 2, dtype="int32"), changed(CONV, 2, dtype="int64")),
    ("128 times its output", scaled(WIDE, 3, 2**-17), scaled(WIDE, 3, 2**-18)),
    ("zero point other than 0", DENSE, scaled(DENSE, 1, 1 / 64, 3)),
    (
        "sparse input 1",
        DENSE,
        changed(DENSE, 1, rest={"sparsity": {**defaults("SparsityParameters"), "traversal_order": (0, 1)}}),
    ),
    ("only the first of", DEQUANTIZE, changed(DEQUANTIZE, 0, quantization=Quantization((1.0, 2.0), (0, 0)))),
    ("float16 quantization", DEQUANTIZE, changed(DEQUANTIZE, 0, dtype="float16")),
    ("any activation but TANH", LSTM, with_options(LSTM, fused_activation_function=1)),
    ("does not set their shapes", DETECTION, changed(DETECTION, -4, shape=())),
    ("nothing assigns", variable((8,)), variable((8,), is_assigned=False)),
    ("8 bytes", variable((2, 4)), variable((1,))),
    ("fixed shapes", spread((1, 8, 8, 2)), spread((1, 1, 1, 2))),
]
