"""The generated models whose answers on the board are recorded. `python -m benchmarks tflm-record` records them."""

import hashlib
from functools import cache
from itertools import cycle
from pathlib import Path

from tests.board import KERNELS
from tests.runtimes.tflm import edges, examples, generate, limits
from tests.runtimes.tflm.answers import SOUND, Answer

PATH = Path(__file__).with_name("recorded.txt")
HEADER = f"# a digest of the model, then the outcome or the smallest arena and its tail with {', '.join(KERNELS)}\n"
LAYER_TYPES = ("int8", "int8", "int8", "int8", "int16", "float32")


def _examples():
    files = examples.MODELS | {name: file for name, (file, _) in examples.REFUSED.items()}
    return {name: [file] for name, file in files.items()}


def _limits():
    sides = ((words, side, file) for words, *files in limits.LIMITS for side, file in enumerate(files))
    return {f"{words}, {('within', 'beyond')[side]}": [file] for words, side, file in sides}


def _each_type():
    typed = ((op, dtype) for op in generate.RECIPES for dtype in generate.types_of(op))
    return {f"{op} {dtype}": [generate.single(op, dtype, 1)] for op, dtype in typed}


def _layers():
    cases = {}
    for op in generate.LAYERS:
        count = 48 if op.endswith("CONV_2D") else 24 if op in ("FULLY_CONNECTED", "TRANSPOSE_CONV") else 6
        for seed, dtype in zip(range(100, 100 + count), cycle(LAYER_TYPES)):
            cases[f"{op} {dtype} {seed}"] = [generate.single(op, dtype, seed)]
    return cases


def _edges():
    return {f"{op} {seed}": [edges.edge(op, seed)] for op in generate.RECIPES for seed in range(6)}


def _seeded(make, count):
    return lambda: {f"seed {seed}": make(seed) for seed in range(count)}


def _planned(seed):
    return [generate.with_offsets((generate.network, generate.control_flow)[seed % 2](100 + seed), seed)]


def _sharing(seed):
    return [generate.control_flow(200 + seed), generate.single("CONV_2D", "int8", seed), generate.control_flow(-seed)]


# By title, a function that gives the cases by name. A case is a list of the files that share an arena.
FAMILIES = {
    "Chosen examples": _examples,
    "Either side of a limit": _limits,
    "Each operator in each type": _each_type,
    "One layer, at many shapes": _layers,
    "Each operator at its edges": _edges,
    "2 to 12 operators": _seeded(lambda seed: [generate.network(seed)], 40),
    "Control flow and variables": _seeded(lambda seed: [generate.control_flow(seed)], 20),
    "With stored offsets": _seeded(_planned, 40),
    "Three models in one arena": _seeded(_sharing, 4),
}


def digest(files):
    """Of what the models mean, so that it does not depend on how they are written."""

    described = [
        (
            list(map(_described_tensor, file.tensors)),
            [(each.inputs, each.outputs, list(map(_described_operator, each.operators))) for each in file.subgraphs],
            file.offsets,
        )
        for file in files
    ]
    return hashlib.sha256(repr(described).encode()).hexdigest()[:10]


def _described_tensor(tensor):
    return tensor.shape, tensor.dtype, tensor.data, (tensor.quantization or ())[:3], tensor.is_variable


def _described_operator(operator):
    options = sorted((name, value) for name, value in operator.options.items() if value)
    return operator.op, operator.inputs, operator.outputs, options, operator.custom_options


@cache
def read():
    """By digest, an answer for each library."""
    rows = (line.split() for line in PATH.read_text("utf-8").splitlines()[1:])
    return {key: tuple(map(_parsed, cells)) for key, *cells in rows}


def write(answers):
    rows = (" ".join([key, *map(_cell, row)]) + "\n" for key, row in answers.items())
    PATH.write_text(HEADER + "".join(rows), "utf-8")
    read.cache_clear()


def _cell(answer):
    """Such as `aborted`, `1792/400` or `drifts/1792/400`."""
    words = [] if answer.outcome == SOUND else [answer.outcome]
    return "/".join(words + list(map(str, answer[1:] if answer.arena else ())))


def _parsed(cell):
    parts = cell.split("/")
    outcome = SOUND if parts[0].isdigit() else parts.pop(0)
    return Answer(outcome, *map(int, parts))
