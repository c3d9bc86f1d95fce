"""The arena that memplan states for TFLite Micro, against the stock runtime on an emulated board."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.harness import Row
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import ModelFile, read_file
from engine.runtimes.tflm.arena import arena_for, shared_arena
from engine.runtimes.tflm.libraries.reference import REFERENCE
from engine.runtimes.tflm.preparation import prepare
from tests.board import KERNELS, Board
from tests.runtimes.tflm import generate, simple_recipes
from tests.runtimes.tflm.draft import Draft

Case = tuple[str, list[ModelFile]]  # a library, and the models that share the arena
LAYER_TYPES = ("int8", "int8", "int8", "int8", "int16", "float32")


def _milliseconds(file: ModelFile, kernels: str) -> float:
    started = time.process_time()
    arena_for(prepare(file, kernels), file.offsets)
    return 1000 * (time.process_time() - started)


def public_models(data: Path) -> Iterator[Row]:
    board = Board(data.parent)
    for path in sorted(data.glob("tflite/*.tflite")):
        file = read_file(path.read_bytes())
        row = {"Model": path.stem}
        for kernels in KERNELS:
            arena = arena_for(prepare(file, kernels), file.offsets)
            if arena.failure or arena.unknown:
                row[kernels] = "does not load" if arena.failure else f"at least {arena.total:,}"
            else:
                verdict = generate.verdict(board, kernels, file)
                row[kernels] = f"{arena.total:,}" + ("" if verdict == generate.EXACT else f" ({verdict})")
        yield row | {"ms": f"{max(_milliseconds(file, kernels) for kernels in KERNELS):.1f}"}


def _in_turn(files: Iterable[list[ModelFile]]) -> Iterator[Case]:
    return zip(cycle(KERNELS), files)


def _layers() -> Iterator[Case]:
    for number, kernels in enumerate(KERNELS):
        for op in generate.LAYERS:
            count = 24 if op.endswith("CONV_2D") else 12 if op in ("FULLY_CONNECTED", "TRANSPOSE_CONV") else 3
            for seed, dtype in zip(range(count), cycle(LAYER_TYPES)):
                yield kernels, [generate.single(op, dtype, 100 * number + seed)]


def _unsupported() -> Iterator[list[ModelFile]]:
    for op in sorted(simple_recipes.RECIPES):
        lacking = [dtype for dtype in ("int8", "int16", "int32") if dtype not in generate.types_of(op)]
        if lacking and REFERENCE.kernels[op].types:
            yield [generate.single(op, lacking[0], 1)]


def _excess(board: Board, kernels: str, files: list[ModelFile]) -> int:
    """By how many bytes the stated arena can shrink before the board first fails."""
    total = shared_arena([(prepare(file, kernels), file.offsets) for file in files]).total
    contents = [write_file(file) for file in files]
    return next(less for less in range(0, total, 16) if not board.run(kernels, *contents, arena=total - less - 16))


def _families() -> dict[str, Iterator[Case]]:
    typed = ((op, dtype) for op in generate.RECIPES for dtype in generate.types_of(op))
    networks, flows, planned = generate.network, generate.control_flow, generate.with_offsets
    return {
        "One layer, at many shapes": _layers(),
        "Each operator in each type": _in_turn([generate.single(op, dtype, 1)] for op, dtype in typed),
        "In a type that the kernel lacks": _in_turn(_unsupported()),
        "2 to 12 operators": _in_turn([networks(seed)] for seed in range(100, 140)),
        "The same kind, with stored offsets": _in_turn([planned(networks(seed), seed)] for seed in range(200, 240)),
        "Control flow and variables": _in_turn([flows(seed)] for seed in range(100, 120)),
        "Control flow, with stored offsets": _in_turn([planned(flows(seed), seed)] for seed in range(200, 220)),
        "Three models in one arena": _in_turn([networks(n), flows(n), networks(-n - 50)] for n in range(300, 312)),
    }


def generated_models(data: Path) -> Iterator[Row]:
    board = Board(data.parent)
    for family, cases in _families().items():
        counts: Counter[str] = Counter()
        excess = 0
        for number, (kernels, files) in enumerate(cases):
            verdict = generate.verdict(board, kernels, *files)
            counts[verdict] += 1
            if verdict == generate.TOO_HIGH:
                excess = max(excess, _excess(board, kernels, files))
            if verdict not in (generate.EXACT, generate.REFUSED):
                print(f"{family}, case {number}, {kernels}: {verdict}", file=sys.stderr)
        columns = {verdict.capitalize(): str(counts[verdict]) for verdict in generate.VERDICTS}
        yield {"Models": family, "Cases": str(counts.total()), **columns, "Most bytes too high": str(excess)}


def _long_network(length: int) -> ModelFile:
    """Each operator also reads a result from up to 50 steps before, and every other one asks for scratch."""
    d = Draft(length)
    values, axis = [d.input((8, 32), "int8")], d.ints([1])
    for _ in range(length // 2):
        mean = d.result("MEAN", [d.pick(*values[-25:]), axis], (8, 1), "int8", keep_dims=True)
        values.append(d.result("ADD", [values[-1], mean], (8, 32), "int8"))
    return d.file()


def growth(_: Path) -> Iterator[Row]:
    for length in (100, 1000, 10_000, 100_000):
        spent = _milliseconds(_long_network(length), "reference")
        yield {"Operators": f"{length:,}", "ms": f"{spent:,.0f}", "µs for each": f"{1000 * spent / length:.0f}"}


PARTS = {"tflm": public_models, "tflm-generated": generated_models, "tflm-growth": growth}
