"""The instructions of compiled models against CMSIS-NN's, with their RAM, their flash and the estimates of both."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import engine
from benchmarks.cmsis_counts import Recorded, recorded
from benchmarks.harness import Detail, MissingInputError, Row
from engine.deploy.compiled import board
from engine.deploy.compiled.executable import runtime_of
from engine.deploy.compiled.inputs import seeded_runs
from engine.deploy.compiled.references import Reference
from engine.runtimes.compiled.kernel_sets import HELIUM, KERNEL_SETS

MLPERF = ("kws_ref_model", "vww_96_int8", "pretrainedResnet_quant")
# The RAM that the project promises, with 2 KiB for the scratch of fast kernels.
MOST_RAM = {
    name: limit + 2048
    for name, limit in (
        ("kws_ref_model", 9_500),
        ("pretrainedResnet_quant", 21_000),
        ("person_detect", 17_000),
        ("vww_96_int8", 30_500),
        ("mobilenet_v2_quantized", 305_000),
    )
}
MOST_RAM_BY_ROWS = {"vww_96_int8": 17_000 + 2048}


class Measured(NamedTuple):
    ratio: float  # CMSIS-NN's instructions over the code's
    ram: int
    flash_beyond_file: int
    error: float  # of the estimated instructions
    flash_error: float
    drops_channels: bool


class Speeds(NamedTuple):
    usual: Measured
    with_all_channels: Measured


def measured(path: Path, peer: Recorded, kernels: str, *, keep_channels: bool = False) -> Measured:
    """Outputs that are not the interpreter's are an error."""
    from tests.codegen.board.emulator import run_on_board

    code = engine.compile(engine.load(path), engine.Options(kernels=kernels, keep_channels=keep_channels), verify=False)
    plan, reference = code.plan, Reference(code.plan)
    network, interpreter = runtime_of(plan).networks[0], reference.interpreters[0]
    runs = seeded_runs(network.inputs, [1], 0)
    (run,) = run_on_board(plan, runs, code=(code.name, code.source, code.header))
    (due,) = reference.results(interpreter, runs)
    for output, found in zip(network.outputs, run.trace.outputs, strict=True):
        if found.tobytes() != due[output.name].tobytes():
            raise AssertionError(f"{path.name}, {kernels}: the output {output.name!r} is not {interpreter.title}'s")
    print(f"{peer.name}, {kernels}: {run.instructions:,} instructions, {run.flash:,} B", file=sys.stderr, flush=True)
    return Measured(
        (peer.cortex_m55 if kernels == HELIUM.name else peer.cortex_m4) / run.instructions,
        plan.ram.total,
        run.flash - path.stat().st_size,
        code.instructions / run.instructions - 1,
        code.flash.total / run.flash - 1,
        bool(code.dropped.kept),
    )


def _speeds(path: Path, peer: Recorded, kernels: str) -> Speeds:
    usual = measured(path, peer, kernels)
    return Speeds(usual, measured(path, peer, kernels, keep_channels=True) if usual.drops_channels else usual)


def _ratios(usual: float, with_all_channels: float) -> str:
    first, second = f"{usual:.2f}", f"{with_all_channels:.2f}"
    return first if first == second else f"{first} ({second})"


def _costs_row(path: Path, name: str, speeds: Mapping[str, Speeds]) -> Row:
    """The worst of the sets of kernels."""
    usual = [each.usual for each in speeds.values()]
    ram, beyond = max(each.ram for each in usual), max(each.flash_beyond_file for each in usual)
    is_within = ram <= MOST_RAM.get(name, ram)
    if name in MOST_RAM_BY_ROWS:
        by_rows = (engine.Options(runtime="compiled", kernels=each, input_by_rows=True) for each in speeds)
        is_within &= all(engine.plan(engine.load(path), each).ram.total <= MOST_RAM_BY_ROWS[name] for each in by_rows)
    return {
        "Model": name,
        "RAM": f"{ram:,}" if is_within else f"{ram:,} (TOO MUCH)",
        "KiB of flash beyond the file": f"{beyond / 1024:+,.0f}"
        if beyond <= 2**16
        else f"{beyond / 1024:+,.0f} (TOO MUCH)",
        "Errors of instructions/flash": "/".join(
            f"{max(errors, key=abs):+.0%}" for errors in ([e.error for e in usual], [e.flash_error for e in usual])
        ),
    }


def _mean_row(title: str, models: Sequence[Mapping[str, Speeds]]) -> Row:
    def mean(kernels: str, which: int) -> float:
        return geometric_mean(each[kernels][which].ratio for each in models)

    return {"Model": title} | {kernels: _ratios(mean(kernels, 0), mean(kernels, 1)) for kernels in KERNEL_SETS}


def _table(folder: Path, title: str, averaged: Sequence[str] = ()) -> Iterator[Row]:
    """Of the models whose counts are recorded. The mean is of those named, or else of all."""
    if missing := board.missing_programs():
        raise MissingInputError(f"it needs {' and '.join(missing)}")
    models, costs = {}, []
    for path in sorted(folder.glob("*.tflite")):
        if peer := recorded(path.read_bytes()):
            models[peer.name] = {kernels: _speeds(path, peer, kernels) for kernels in KERNEL_SETS}
            costs.append(Detail(_costs_row(path, peer.name, models[peer.name])))
            yield _mean_row(peer.name, [models[peer.name]])
    if not models or set(averaged) - models.keys():
        raise MissingInputError(f"{folder} lacks the models that benchmarks/cmsis_counts.py names")
    yield _mean_row(f"**{title}**", [models[name] for name in averaged or models])
    yield from costs


def shared_models(data: Path) -> Iterator[Row]:
    return _table(data / "tflite", "kws/vww/ResNet", MLPERF)


def further_models(data: Path) -> Iterator[Row]:
    """Those in the folder itself."""
    return _table(data, "All")


PARTS = {"compiled-speed": shared_models, "compiled-speed-further": further_models}
