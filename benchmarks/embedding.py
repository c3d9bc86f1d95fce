"""Each public model through `memplan embed`, and the written file on the emulated board."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Detail, Row
from engine.formats.tflite.file import read_file
from engine.runtimes.tflm.preparation import prepare
from tests.board import KERNELS, Board

VARIANTS = {"Embedded": (), "With --reorder --in-place": ("--reorder", "--in-place")}
RUNS = 2  # so that state carries over


def rows(data: Path) -> Iterator[Row]:
    """The manual gets the cases in which the plan saves bytes, and any that is not exact."""
    board, verdicts = Board(data.parent), []
    for path in sorted(data.glob("tflite/*.tflite")):
        for kernels in KERNELS:
            if prepare(read_file(path.read_bytes()), kernels).failure:  # it may run, but with wrong results
                continue
            if given := board.run(kernels, path.read_bytes(), runs=RUNS):
                row = _row(board, path, kernels, given["outputs"])
                verdicts.append(row["On the board"])
                is_same = all(row[column] == row["As given"] for column in VARIANTS)
                yield Detail(row) if is_same and verdicts[-1] == "exact" else row
    if verdicts:
        yield {"Model": f"All {len(verdicts)} cases", "On the board": f"{verdicts.count('exact')} exact"}


def _row(board: Board, path: Path, kernels: str, outputs: list[str]) -> Row:
    row, faults = {"Model": path.stem, "Kernels": kernels}, []
    for column, flags in VARIANTS.items():
        content, ram = _embed(path, "--kernels", kernels, *flags)
        report = board.run(kernels, content, arena=ram["total"], runs=RUNS)
        failed = {
            "does not run": not report,
            "other outputs": report and report["outputs"] != outputs,
            "runs in 16 bytes less": board.run(kernels, content, arena=ram["total"] - 16, runs=RUNS),
            "larger than as given": ram["total"] > ram["as_given"],
        }
        faults += [f"{column}: {fault}" for fault, is_so in failed.items() if is_so]
        row |= {"As given": f"{ram['as_given']:,}", column: f"{ram['total']:,}"}
    return row | {"On the board": "; ".join(faults) or "exact"}


def _embed(path: Path, *flags: str) -> tuple[bytes, dict[str, int]]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, path.name)
        command = [sys.executable, "-m", "workbench", "embed", str(path), "-o", str(output), "--json", *flags]
        summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        return output.read_bytes(), summary["ram"]


PARTS = {"embedding": rows}
