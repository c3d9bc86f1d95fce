"""What memplan says of models for TFLite Micro, against the stock runtime on an emulated board."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import litert
from benchmarks.harness import Row
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import ModelFile, read_file
from engine.runtimes.tflm.arena import arena_for
from engine.runtimes.tflm.preparation import prepare
from tests.board import KERNELS, Board
from tests.runtimes.tflm import answers, edges, recorded
from tests.runtimes.tflm.draft import Draft

FRESH_SEEDS = range(70_000, 71_000)  # no test has them, and no rule was written with them at hand


def _milliseconds(file: ModelFile, kernels: str) -> float:
    started = time.process_time()
    arena_for(prepare(file, kernels), file.offsets)
    return 1000 * (time.process_time() - started)


def public_models(data: Path) -> Iterator[Row]:
    board = Board(data.parent)
    for path in sorted(data.glob("tflite/*.tflite")):
        content = path.read_bytes()
        file, row = read_file(content), {"Model": path.stem}
        for kernels in KERNELS:
            arena = arena_for(prepare(file, kernels), file.offsets)
            if arena.failure or arena.unknown:
                row[kernels] = "cannot run" if arena.failure else f"at least {arena.total:,}"
            else:
                report, in_less = (board.run(kernels, content, arena=arena.total - less) for less in (0, answers.STEP))
                is_exact = report and report["tail"] == arena.tail and not in_less
                row[kernels] = f"{arena.total:,}" if is_exact else f"{arena.total:,} (not exact)"
        yield row


def _is_wrong(file: ModelFile, outputs: bytes) -> bool:
    """Only single operators are judged, since a later one may magnify a difference in rounding."""
    operators = [each for part in file.subgraphs for each in part.operators]
    if any(each.op != "RESHAPE" for each in operators[1:]):
        return False
    # TensorFlow Lite's own SVDF takes any integer state for int16 without a zero point.
    states = (file.tensors[each.inputs[4]] for each in operators if each.op == "SVDF")
    if any(state.dtype == "int8" or (state.quantization and any(state.quantization.zero_point)) for state in states):
        return False
    return litert.agrees(write_file(file), outputs) is False


def _judged(name: str, files: list[ModelFile], kernels: str, answer: answers.Answer) -> str:
    verdict = answers.verdict(files, kernels, answer)
    if verdict in (answers.MISSED, answers.TOO_LOW, answers.RAN_ANYWAY):
        said = answers.stated_arena(files, kernels).failure or answer.outcome
        print(f"{name}, {kernels}: {verdict}: {said}", file=sys.stderr)
    return verdict


def _counted(verdicts: Sequence[str]) -> Row:
    counts = Counter(verdicts)
    return {"Cases": f"{len(verdicts):,}"} | {each.capitalize(): f"{counts[each]:,}" for each in answers.VERDICTS}


def record(data: Path) -> Iterator[Row]:
    """Ask the board about the tests' models that have no recorded answer yet, and forget those that are gone."""
    families = {title: make() for title, make in recorded.FAMILIES.items()}
    cases = {recorded.digest(files): files for family in families.values() for files in family.values()}
    known = recorded.read() if recorded.PATH.exists() else {}
    if new := [key for key in cases if key not in known]:
        found = answers.ask(Board(data.parent), [cases[key] for key in new], _is_wrong)
        known = known | dict(zip(new, found, strict=True))
    recorded.write({key: known[key] for key in cases})
    for title, family in families.items():
        verdicts = [
            _judged(f"{title}, {name}", files, kernels, answer)
            for name, files in family.items()
            for kernels, answer in zip(KERNELS, known[recorded.digest(files)], strict=True)
        ]
        yield {"Models": title} | _counted(verdicts)


def fresh_models(data: Path) -> Iterator[Row]:
    board, cases = Board(data.parent), [[edges.mixture(seed)] for seed in FRESH_SEEDS]
    if not all(map(board.has_guards, KERNELS)):
        raise SystemExit("this part needs the board's guarded programs")
    found = answers.ask(board, cases, _is_wrong)
    for column, kernels in enumerate(KERNELS):
        rows = zip(FRESH_SEEDS, cases, found, strict=True)
        verdicts = [_judged(f"seed {seed}", files, kernels, row[column]) for seed, files, row in rows]
        yield {"Kernels": kernels} | _counted(verdicts)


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


PARTS = {"tflm": public_models, "tflm-record": record, "tflm-verdicts": fresh_models, "tflm-growth": growth}
