"""The RAM of compiled models against TFLite Micro's arena, and the time that compiling takes."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import engine
from benchmarks.harness import MissingInputError, Row
from engine.base.errors import InputError
from engine.formats.tflite.editor import write_file
from engine.transforms.shrinking import Shrinker
from tests.codegen.drafts import RELU6, RandomDraft

QUICK_SECONDS, REPEATS = 1.0, 3
BLOCKS, SIDE = 10, 50  # of the network that grows; a side of 158 has ten times the pixels


def _seconds(work: Callable[[], object]) -> float:
    """Processor time. Quick work is repeated and its best counts, which leaves out imports."""
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < REPEATS * QUICK_SECONDS:
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def _compiling(source: Path | bytes) -> float:
    return _seconds(lambda: engine.compile(engine.load(source), verify=False))


def _shrinking(path: Path) -> float:
    return _seconds(lambda: Shrinker(engine.load(path), engine.Options()).explore().build())


def _compared(path: Path, **options: bool) -> tuple[int, str]:
    """The RAM, and that figure with a mark unless the code is identical to TFLite Micro."""
    compiled = engine.compile(engine.load(path), engine.Options(**options))
    print(f"{path.stem}: {compiled.verification}", file=sys.stderr, flush=True)
    total, is_identical = compiled.plan.ram.total, "TFLite Micro: identical" in compiled.verification
    return total, f"{total:,}{'' if is_identical else '†' if compiled.verified else ' (NOT COMPARED)'}"


def _models(folder: Path) -> Iterator[tuple[Path, Row]]:
    """A model that neither runtime takes has no row."""
    if not (paths := sorted(folder.glob("*.tflite"))):
        raise MissingInputError(f"{folder} has no .tflite file")
    for path in paths:
        micro = engine.plan(engine.load(path), engine.Options(strategy="greedy")).ram
        is_loaded = not (micro.failure or micro.has_unknown_part)
        row = {"Model": path.stem, "Micro": f"{micro.as_given:,}" if is_loaded else "fails"}
        try:
            total, row["Compiled"] = _compared(path)
        except InputError as error:
            print(error, file=sys.stderr)
            if is_loaded:
                yield path, row | {"Compiled": "REFUSED"}
            continue
        yield path, row | {"Ratio": f"{micro.as_given / total:.1f}" if is_loaded else ""}


def shared_models(data: Path) -> Iterator[Row]:
    for path, row in _models(data / "tflite"):
        if "Ratio" in row:
            with suppress(InputError):  # its input is no image
                row["Rows"] = _compared(path, input_by_rows=True)[1]
        if row.get("Ratio"):
            row["Seconds"] = f"{_compiling(path):.2f}/{_shrinking(path):.2f}"
        yield {name: row.get(name, "") for name in ("Model", "Micro", "Compiled", "Ratio", "Rows", "Seconds")}


def further_models(data: Path) -> Iterator[Row]:
    """Those in the folder itself."""
    return (row for _, row in _models(data))


def _bottlenecks(blocks: int, side: int) -> bytes:
    d = RandomDraft()
    x = d.conv(d.new_input((1, side, side, 3), "int8"), 8)
    for _ in range(blocks):
        wide = d.depthwise(d.conv(x, 32, (1, 1), activation=RELU6), activation=RELU6)
        x = d.new_result("ADD", [x, d.conv(wide, 8, (1, 1))], d.shape_of(x), "int8")
    return write_file(d.file())


def growth(_: Path) -> Iterator[Row]:
    """Each step is tenfold."""
    sizes = {
        "Operators": [(BLOCKS * 10**step, SIDE) for step in range(3)],
        "Pixels": [(BLOCKS, round(SIDE * 10 ** (step / 2))) for step in range(3)],
    }
    for title, steps in sizes.items():
        yield {"Seconds": title} | {
            f"{10**n}x": f"{_compiling(_bottlenecks(*each)):.2f}" for n, each in enumerate(steps)
        }


PARTS = {"compiled-models": shared_models, "compiled-further": further_models, "compiled-growth": growth}
