"""Each defect of CMSIS-NN beside a neighbour that is right, and what the board did with them.

`python -m tests.runtimes.tflm.cmsis_examples SHARED_FOLDER` records the board's answers anew.
"""

import json
import sys
from pathlib import Path

from engine.formats.tflite.editor import write_file
from tests.board import Board
from tests.runtimes.tflm.cmsis_edges import (
    INT32,
    RELU,
    VALID,
    Edges,
    binary,
    conv,
    dense,
    depthwise,
    edge,
    lstm,
    matmul,
    pad,
    softmax,
    svdf,
    transpose,
    transposed,
)

LIBRARIES = ("cmsis-nn", "cmsis-nn-mve")
RECORD = Path(__file__).with_name("cmsis_answers.json")
SEEDS = range(60)
# What the board did. It cannot tell where the reference kernels do not run the model.
SAME, DIFFERS, STRAYS, STOPS, UNTOLD = "=dwx?"

_IMAGE = (1, 5, 5, 4)
_RIGHT = ("", "")


def _both(reason):
    return reason, reason


def _row(width, taps, stride, channels=4, **more):
    return conv((1, 1, width, channels), (1, taps), 8, (1, stride), **more)


# Each with a part of the reason why it cannot run with DSP, and with Helium.
EXAMPLES = {
    "groups": (conv(_IMAGE, (3, 3), 4, groups=2), _RIGHT),
    "groups, int16": (conv(_IMAGE, (3, 3), 4, groups=2, dtype="int16"), _both("knows of groups")),
    "groups, int4": (conv(_IMAGE, (3, 3), 4, groups=2, kind="int4"), _both("knows of groups")),
    "groups, no bias": (conv(_IMAGE, (3, 3), 4, groups=2, bias=False), _both("missing bias")),
    "int16, int32 bias": (conv(_IMAGE, (3, 3), 4, dtype="int16", bias="int32"), _RIGHT),
    "int16, no bias": (conv(_IMAGE, (3, 3), 4, dtype="int16", bias=False), _both("rounds otherwise")),
    "int16, long filter": (conv((1, 2, 3, 519), (1, 1), 1, dtype="int16"), ("reads past a filter of 519", "")),
    "int16, long filters in pairs": (conv((1, 2, 3, 519), (1, 1), 2, dtype="int16"), _RIGHT),
    "65,535 rows": (conv((1, 65_535, 1, 1), (3, 1), 1, (64, 1)), _RIGHT),
    "65,536 rows": (conv((1, 65_536, 1, 1), (3, 1), 1, (64, 1)), _both("65,536 in 16 bits")),
    "row, no stride": (_row(21, 4, 1), _RIGHT),
    "row, one column of padding": (_row(20, 3, 2), _RIGHT),
    "row, read past": (_row(21, 5, 2), ("", "misreads this width")),
    "row, one column unused": (_row(20, 3, 2, padding=VALID), ("", "misreads this width")),
    "row, two columns unused": (_row(20, 3, 3, padding=VALID), ("", "refuses this width")),
    "row, int4": (_row(13, 3, 4, channels=3, kind="int4"), ("", "misreads int4 weights")),
    "depthwise, multiplier 0": (depthwise(_IMAGE, (3, 3), depth_multiplier=0), _both("depth multiplier of 0")),
    "depthwise, 32,768 rows": (depthwise((1, 32_768, 1, 1), (3, 1), stride=(64, 1)), _RIGHT),
    "depthwise, 40,000 rows": (depthwise((1, 40_000, 1, 1), (3, 1), stride=(64, 1)), ("position", "")),
    "depthwise, int4": (depthwise(_IMAGE, (3, 3), kind="int4"), ("", "GCC 12")),
    "depthwise, int4, odd": (depthwise((2, 5, 5, 3), (3, 3), kind="int4"), _both("loses its place")),
    "depthwise, int4, odd, no padding": (depthwise((2, 5, 5, 3), (3, 3), kind="int4", padding=VALID), _RIGHT),
    "depthwise, row of one channel": (depthwise((1, 1, 20, 1), (1, 8), 8, (1, 4)), ("", "unset stride")),
    "transposed": (transposed(_IMAGE, (3, 3)), _RIGHT),
    "transposed, 4x4": (transposed(_IMAGE, (4, 4)), _both("not a multiple of its stride")),
    "transposed, 4x4, 17 channels": (transposed((1, 5, 5, 17), (4, 4)), _RIGHT),
    "transposed, tall filter": (transposed(_IMAGE, (15, 3), stride=(1, 1)), _both("too few rows")),
    "transposed, wide stride": (transposed(_IMAGE, (1, 1), stride=(1, 2)), _both("past the scratch")),
    "transposed, odd height": (transposed(_IMAGE, (2, 2), extra=(-1, 0)), _both("past its output")),
    "transposed, extra row": (transposed(_IMAGE, (3, 3), padding=VALID, extra=(1, 0)), _both("larger than")),
    "transposed, RELU": (transposed(_IMAGE, (3, 3), fused_activation_function=RELU), _both("fused activation")),
    "transposed, RELU by scale": (transposed(_IMAGE, (3, 3), fused_activation_function=RELU, zero=-128), _RIGHT),
    "transposed, int16, no bias": (transposed(_IMAGE, (3, 3), dtype="int16", bias=False), _both("null pointer")),
    "dense, int16": (dense((3, 8), 5, dtype="int16"), _RIGHT),
    "dense, int16, int32 bias": (dense((3, 8), 5, dtype="int16", bias="int32"), _both("as int64")),
    "dense, int16, per channel": (dense((3, 8), 5, dtype="int16", per_channel=True), _both("only one scale")),
    "dense, int16, 32-bit sums": (
        dense((9, 8), 33, dtype="int16", bias=False, quantized_bias_type=INT32),
        _both("rounds otherwise"),
    ),
    "product, broadcast": (matmul((2, 1), (1, 3), (3, 7, 5), adj_x=True), _RIGHT),
    "product, 5 dimensions": (matmul((2, 1, 2), (), (3, 7, 5)), _both("5 dimensions")),
    "maximum, 5 dimensions": (binary("MAXIMUM", (2, 1, 2, 3, 4), (4,), "float32"), _both("on 5 dimensions")),
    "minimum, value per row": (binary("MINIMUM", _IMAGE, (1, 5, 1, 1)), _both("one value for each row")),
    "pad, 5 dimensions": (pad((2, *_IMAGE), [(0, 0)] * 4 + [(1, 1)], op="PADV2"), _both("last four dimensions")),
    "pad, 5 dimensions, first 1": (pad((1, *_IMAGE), [(0, 0)] * 4 + [(1, 1)]), _RIGHT),
    "transpose, 5 dimensions": (transpose((2, *_IMAGE), (4, 3, 2, 1, 0)), _both("computes nothing")),
    "transpose, unmoved matrix": (transpose((3, 4), (0, 1)), _both("none should move")),
    "transpose, unmoved image": (transpose(_IMAGE, (0, 1, 2, 3)), ("", "none should move")),
    "transpose, 9,362 columns": (transpose((8, 9362), (1, 0)), _RIGHT),
    "transpose, 9,363 columns": (transpose((8, 9363), (1, 0)), ("", "9,363 elements")),
    "softmax, int16, one value": (softmax((4, 1), "int16", "int16"), _both("row of one value")),
    "svdf, int8 state": (svdf(2, 16, 9, 2, 5, "int8", headroom=20), _RIGHT),
    "svdf, int8 state, tight": (svdf(2, 16, 9, 2, 5, "int8", headroom=0.5), _both("wraps around")),
    "svdf, zero point": (svdf(2, 16, 9, 2, 5, "int8", headroom=20, zero=-50), _both("zero point of its state")),
    "lstm, one step": (lstm((1, 1, 8), 8), _both("forgets its state")),
}


def edges(kind):
    return [build(**arguments) for build, arguments in (edge(kind, seed) for seed in SEEDS)]


def _outcome(expected, report):
    if expected["status"] != "ran":
        return UNTOLD
    if report["status"] != "ran":
        return STOPS
    if "writes" in report["flaw"]:
        return STRAYS
    return SAME if report["outputs"] == expected["outputs"] and not report["flaw"] else DIFFERS


def outcomes(board, files, runs=3):
    """For each library, a letter for each file."""
    contents = [write_file(file) for file in files]
    expected = board.run_each("reference", contents, runs=runs, guards=False)
    reports = (board.run_each(kernels, contents, runs=runs, patience=300) for kernels in LIBRARIES)
    return ["".join(map(_outcome, expected, each)) for each in reports]


def on_examples(board):
    letters = outcomes(board, [file for file, _ in EXAMPLES.values()])
    return {name: dsp + helium for name, dsp, helium in zip(EXAMPLES, *letters, strict=True)}


def on_edges(board, kind):
    return outcomes(board, edges(kind), runs=1 if kind == "lstm" else 3)  # its second run always differs


if __name__ == "__main__":
    live = Board(sys.argv[1])
    answers = {"examples": on_examples(live), "edges": {kind: on_edges(live, kind) for kind in Edges.KINDS}}
    RECORD.write_text(json.dumps(answers, indent=1) + "\n")
