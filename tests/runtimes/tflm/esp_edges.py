"""Small models at the edges of ESP-NN's methods, and what the board said of them.

`python -m tests.runtimes.tflm.esp_edges SHARED KERNELS RELEASE` records the answers of the board in MEMPLAN_BOARD,
whose programs for these kernels must be of that release, with four-byte enums and the chip's own code.
"""

import json
import sys
from functools import cache
from math import prod, sqrt
from pathlib import Path

import numpy as np

from engine.formats.tflite.editor import write_file
from tests.board import Board
from tests.runtimes.tflm.draft import SCALE, Draft

RECORD = Path(__file__).with_name("esp_answers.json")
SAME, VALID, RELU, INT32 = 0, 1, 1, 2
GENERATED = 150


def _noise(draft, shape, dtype, **scaling):
    values = np.random.RandomState(prod(shape)).randint(-127, 128, shape)
    return draft.tensor(shape, dtype, data=values.astype(dtype).tobytes(), **scaling)


def _moved(image, window, strides, padding, dilation=1):
    """The batch, height and width of the output."""
    spans = [1 if padding == SAME else (length - 1) * dilation + 1 for length in window]
    return image[0], *((n - span) // stride + 1 for n, span, stride in zip(image[1:3], spans, strides, strict=True))


def _layer(op, image, weights, result, terms, zero=-9, dtype="int8", bias="int32", scales=1, **options):
    """With scales that keep the outputs inside their range, where a wrong sum shows."""
    draft, scale = Draft(), 1 / (128 * 2 ** round(np.log2(sqrt(terms))))
    axis = 3 if op == "DEPTHWISE_CONV_2D" else 0
    inputs = [
        draft.input(image, dtype, zero=zero),
        _noise(draft, weights, "int8", scale=scale, scales=scales, axis=axis),
    ]
    if bias:
        inputs.append(_noise(draft, result[-1:], bias, scale=SCALE * scale, scales=scales))
    draft.result(op, inputs, result, dtype, **options)
    return draft.file()


def _sliding(strides, padding, dilation):
    steps = {"stride_h": strides[0], "stride_w": strides[1], "padding": padding}
    return {**steps, "dilation_h_factor": dilation, "dilation_w_factor": dilation}


def conv(image, window, strides=(1, 1), padding=SAME, filters=4, groups=1, dilation=1, **more):
    weights = (filters, *window, image[3] // groups)
    result = (*_moved(image, window, strides, padding, dilation), filters)
    return _layer("CONV_2D", image, weights, result, prod(weights[1:]), **_sliding(strides, padding, dilation), **more)


def depthwise(image, window, strides=(1, 1), padding=SAME, multiplier=1, dilation=1, **more):
    channels = image[3] * multiplier
    result = (*_moved(image, window, strides, padding, dilation), channels)
    options = {"depth_multiplier": multiplier, **_sliding(strides, padding, dilation), **more}
    return _layer("DEPTHWISE_CONV_2D", image, (1, *window, channels), result, prod(window), **options)


def dense(rows, depth, units=4, **more):
    return _layer("FULLY_CONNECTED", (rows, depth), (units, depth), (rows, units), depth, **more)


def softmax(*shape):
    draft = Draft()
    draft.result("SOFTMAX", [draft.input(shape, "int8", scale=1 / 8)], shape, "int8", 1 / 256, -128, beta=1.0)
    return draft.file()


def pool(kind, image, window=(2, 2), strides=(2, 2), padding=VALID, activation=0, zero=60):
    draft, result = Draft(), (*_moved(image, window, strides, padding), image[3])
    options = {"stride_h": strides[0], "stride_w": strides[1], "filter_height": window[0], "filter_width": window[1]}
    options |= {"padding": padding, "fused_activation_function": activation}
    draft.result(f"{kind}_POOL_2D", [draft.input(image, "int8", zero=zero)], result, "int8", zero=zero, **options)
    return draft.file()


def classifier(layers):
    """The number of layers moves the first one's record against the alignment, and the last one's options lie next."""
    draft = Draft()
    value = draft.input((1, 4, 4, 4), "int8")
    for _ in range(layers):
        weights, bias = _noise(draft, (4, 1, 1, 4), "int8", scale=1 / 128), _noise(draft, (4,), "int32", scale=1 / 4096)
        value = draft.result("CONV_2D", [value, weights, bias], (1, 4, 4, 4), "int8", **_sliding((1, 1), SAME, 1))
    for _ in range(layers % 2 + layers // 2):
        value = draft.result("RELU", [value], (1, 4, 4, 4), "int8")
    draft.result("SOFTMAX", [value], (1, 4, 4, 4), "int8", 1 / 256, -128, beta=1.0)
    return draft.file()


INT16 = {"dtype": "int16", "zero": 0}
# Each with words of the newest release's refusal on the S3. Its neighbours, without any, lie just on the other side.
EXAMPLES = {
    "uneven padding": (conv((1, 6, 7, 8), (3, 3), (2, 2)), "uneven SAME padding"),
    "padding only after": (conv((1, 6, 6, 8), (3, 3), (2, 2)), ""),
    "even padding": (conv((1, 7, 7, 8), (3, 3), (2, 2)), ""),
    "uneven padding, gathered": (conv((1, 6, 7, 3), (3, 3), (2, 2)), ""),
    "a column short, the next row's padding": (conv((1, 6, 6, 8), (1, 4), (2, 1)), ""),
    "narrower than the filter": (conv((1, 7, 2, 4), (3, 3), (2, 2)), "smaller than its filter"),
    "groups": (conv((1, 5, 5, 8), (3, 3), groups=2), "has groups"),
    "dilated groups": (conv((1, 5, 5, 8), (3, 3), groups=2, dilation=2), ""),
    "no bias": (conv((1, 5, 5, 8), (3, 3), bias=None), "has no bias"),
    "1x1, out of line": (conv((1, 3, 3, 5), (1, 1)), ""),
    "1x1, in line": (conv((1, 2, 5, 5), (1, 1)), ""),
    "65,536 columns": (conv((1, 2, 65_536, 1), (1, 1), (1, 4096), filters=1), "in 16 bits"),
    "61,440 columns": (conv((1, 2, 61_440, 1), (1, 1), (1, 4096), filters=1), ""),
    "3x3, large": (depthwise((1, 52, 52, 16), (3, 3), (2, 2)), "room for three rows"),
    "3x3, just below": (depthwise((1, 48, 48, 16), (3, 3), (2, 2)), ""),
    "3x3, large and padded": (depthwise((1, 53, 53, 16), (3, 3), (2, 2)), ""),
    "3x3, large and not copied": (depthwise((1, 52, 52, 16), (3, 3), padding=VALID), ""),
    "3x3, one axis padded": (depthwise((1, 6, 7, 16), (3, 3), (2, 2)), "only one axis"),
    "3x3, one axis padded, 24 channels": (depthwise((1, 6, 7, 24), (3, 3), (2, 2)), ""),
    "3x3, one axis padded, dilated": (depthwise((1, 6, 7, 16), (3, 3), (2, 2), dilation=2), ""),
    "5x5 in strips": (depthwise((1, 40, 40, 16), (5, 5), (4, 4)), "the wrong value"),
    "5x5 in strips, zero point 0": (depthwise((1, 40, 40, 16), (5, 5), (4, 4), zero=0), ""),
    "5x5 in strips, no padding": (depthwise((1, 40, 40, 16), (5, 5), (4, 4), VALID), ""),
    "batch out of line": (depthwise((2, 3, 3, 8), (3, 3)), "first of a batch"),
    "batch in line": (depthwise((2, 3, 4, 8), (3, 3)), ""),
    "multiplier 8": (depthwise((1, 6, 8, 1), (2, 2), multiplier=8), ""),
    "beyond column 32,767": (depthwise((1, 1, 32_800, 1), (1, 3), (1, 16)), "beyond row or column"),
    "up to column 32,767": (depthwise((1, 1, 32_768, 1), (1, 3), (1, 16)), ""),
    "rows out of line": (dense(2, 12), "no multiple of 8"),
    "rows in line": (dense(2, 24), ""),
    "short rows": (dense(3, 7), ""),
    "three vectors": (dense(1, 50), ""),
    "a row of 65,552": (dense(1, 65_552, 1), "in 16 bits"),
    "per channel": (dense(1, 32, scales=4), ""),
    "int16 per channel": (dense(1, 32, scales=4, bias="int64", **INT16), "a scale for each channel"),
    "int16, int32 bias": (dense(1, 32, bias="int32", **INT16), "as int64"),
    "int16, no bias": (dense(1, 32, 4000, bias=None, **INT16), ""),
    "int16, 32-bit sums": (dense(1, 32, 4000, bias=None, quantized_bias_type=INT32, **INT16), "in 64 bits"),
    "int16 convolution, no bias": (conv((1, 24, 24, 1), (1, 1), filters=16, bias=None, **INT16), "32 bits"),
    "int16": (dense(1, 32, bias="int64", **INT16), ""),
    "softmax past its scratch": (softmax(1, 4, 5), "second dimension"),
    "softmax in the padding of its scratch": (softmax(1, 1, 4), ""),
    "softmax rows out of line": (softmax(40, 40), "largest value"),
    "softmax rows in line": (softmax(40, 48), ""),
    "softmax short rows": (softmax(40, 31), ""),
    "softmax on one row": (softmax(1, 40), ""),
    "average, oblong": (pool("AVERAGE", (1, 4, 6, 8)), "not square"),
    "average, one column": (pool("AVERAGE", (1, 6, 2, 4)), "not square"),
    "average, one row": (pool("AVERAGE", (1, 2, 6, 8)), ""),
    "average, 6 channels": (pool("AVERAGE", (1, 4, 6, 6)), ""),
    "max with RELU": (pool("MAX", (1, 4, 6, 12), activation=RELU), "lower limit"),
    "max with an idle RELU": (pool("MAX", (1, 4, 6, 12), activation=RELU, zero=-128), ""),
    "max with RELU, 8 channels": (pool("MAX", (1, 4, 6, 8), activation=RELU), ""),
    **{f"{layers} layers": (classifier(layers), "") for layers in range(1, 7)},
}

# The same for the P4.
P4_EXAMPLES = {
    "grey image": (conv((1, 12, 12, 1), (3, 3)), "widens each pixel"),
    "grey image, not padded": (conv((1, 12, 12, 1), (3, 3), padding=VALID), ""),
    "grey image, padded only after": (conv((1, 12, 12, 1), (3, 3), (2, 2)), ""),
    "a window of 16": (conv((1, 12, 12, 1), (4, 4)), ""),
    "grey image, as large as a tile": (conv((1, 178, 179, 1), (3, 3), (3, 3), filters=1), ""),
    "grey image in tiles": (conv((1, 181, 181, 1), (3, 3), (3, 3), filters=1), ""),
    "tiles, uneven padding": (conv((1, 110, 111, 3), (4, 1), filters=2), ""),
    "one row, wider than the cache": (conv((1, 1, 33_000, 1), (1, 3), (1, 1), filters=1), ""),
    "rows wider than the cache": (conv((1, 8, 4200, 1), (3, 3), filters=1), "widens each pixel"),
    "2x2, bottom padding": (conv((1, 5, 4, 8), (2, 2)), "three rows high"),
    "2x2, only right padding": (conv((1, 4, 5, 8), (2, 2), (2, 2)), ""),
    "2x2, gathered": (conv((1, 5, 4, 4), (2, 2)), ""),
    "4x4, bottom padding": (conv((1, 7, 8, 4), (4, 4), (4, 4)), "three rows high"),
    "1x1, 15 channels": (conv((1, 5, 5, 15), (1, 1)), ""),
    "1x1, 17 channels": (conv((1, 5, 5, 17), (1, 1)), ""),
    "depthwise, 256 channels": (depthwise((1, 3, 3, 256), (3, 3)), ""),
    "depthwise, 257 channels": (depthwise((1, 3, 3, 257), (3, 3)), "above 256 channels"),
    "depthwise, 257 channels, zero point 0": (depthwise((1, 3, 3, 257), (3, 3), zero=0), "above 256 channels"),
    "depthwise, 257 channels twice": (depthwise((1, 3, 3, 257), (3, 3), multiplier=2), ""),
    "depthwise beyond row 32,767": (depthwise((1, 32_800, 1, 8), (3, 1), (16, 1)), "beyond row or column"),
}


def generated(seed):
    draft = Draft(seed)
    pick, between = draft.pick, draft.between
    window = pick((1, 1), (3, 3), (3, 3), (between(1, 5), between(1, 5)))
    strides, padding = pick((1, 1), (2, 2), (between(1, 3), between(1, 3))), pick(SAME, SAME, VALID)
    height, width = (between(length if padding == VALID else 1, 9) for length in window)
    image = pick(1, 1, 2), height, width, pick(1, 3, 4, 5, 8, 12, 16, 16, 24)
    return pick(
        *[lambda: conv(image, window, strides, padding, between(3, 9), dilation=1 + (seed % 9 == padding == SAME))] * 4,
        *[lambda: depthwise(image, window, strides, padding, pick(1, 1, 1, 2, 4, 8), zero=pick(0, -9))] * 4,
        lambda: dense(pick(1, 1, 3), between(1, 90), scales=pick(1, 4)),
        lambda: pool(pick("AVERAGE", "MAX"), image, window, strides, padding),
    )()


@cache
def models():
    examples = {name: file for name, (file, _) in (EXAMPLES | P4_EXAMPLES).items()}
    return examples | {str(seed): generated(seed) for seed in range(GENERATED)}


def answers(board, kernels, files):
    """For each model the arena's bytes in use, or 0 if it fails, leaves its buffers or differs from the reference."""
    contents = [write_file(file) for file in files]
    ours, theirs = (board.run_each(each, contents, runs=3) for each in (kernels, "reference"))
    return [
        own["used"] if own["status"] == "ran" and not own["flaw"] and own["outputs"] == reference["outputs"] else 0
        for own, reference in zip(ours, theirs, strict=True)
    ]


if __name__ == "__main__":
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    record[" ".join(sys.argv[2:])] = answers(Board(sys.argv[1]), sys.argv[2], models().values())
    RECORD.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(row)}' for name, row in record.items()) + "\n}\n")
