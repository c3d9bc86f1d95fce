"""Faster forms of the layers that only move data. A routine copies one line, whose lengths it knows."""

from math import gcd
from typing import NamedTuple

import numpy as np

from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import (
    Code,
    Part,
    add,
    code,
    load,
    load_words,
    repeated,
    routine,
    store_words,
)
from engine.runtimes.compiled.fast.elements import with_routine
from engine.runtimes.compiled.fast.lanes import SHORT_UNROLLING, VECTOR_BYTES, Lanes, load_lanes, store_lanes
from engine.runtimes.compiled.kernel_sets import HELIUM, PORTABLE, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Read, Routine

_WORDS = ("r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9")
_LEAST_BYTES = 9  # of a line; C copies shorter ones in fewer instructions than a call takes
_ENDINGS = {4: "", 2: "h", 1: "b"}  # of a load or a store, by its bytes


class _Line(NamedTuple):
    """Runs of adjacent bytes. Steps are in bytes too."""

    run: int
    runs: int = 1
    to_step: int = 0
    from_step: int = 0
    filler_bytes: int = 0  # above 0, each run repeats its first element, which is so long
    is_aligned: bool = False  # every run starts at a multiple of 4, in both tensors


def tune_copy(layer: Layer, kernels: KernelSet) -> FastForm | None:
    if kernels == PORTABLE:
        return None
    return FastForm(lambda: [_call(layer, call, kernels) for call in layer.calls])


def _call(layer: Layer, call: Call, kernels: KernelSet) -> Call:
    settings, read, size = call.settings, call.arguments[0], np.dtype(layer.output.dtype).itemsize
    assert isinstance(read, Read)
    # Tensors start aligned, except for constants.
    grain = size if read.tensor.is_constant else gcd(read.tensor.size // read.rows, layer.work.row_bytes)
    if call.kernel.startswith("copy_row_"):
        return with_routine(call, _copying(_Line(settings["length"] * size, is_aligned=not grain % 4), size, kernels))
    if call.kernel.startswith("resize_nearest_"):
        run = settings["channels"] * size
        pixel = _Line(run, is_aligned=not gcd(grain, run) % 4)
        return with_routine(call, _copying(pixel, size, kernels), settings["width"], 10)
    if not call.kernel.startswith("copy_block_"):
        return call
    listed = call.arguments[1]
    loops = listed.reshape(-1, 4).tolist() if isinstance(listed, np.ndarray) else []
    over_turns, over_lines = loops[: settings["turn_loops"]], loops[settings["turn_loops"] :]
    steps = [settings["to_step"], settings["from_step"], settings["start"]["to"], settings["start"]["column"]]
    steps += [columns for *_, columns in loops] + [to for _, to, *_ in over_lines]
    line = _Line(
        settings["run"] * size,
        settings["runs"],
        settings["to_step"] * size,
        settings["from_step"] * size,
        size if settings["is_fill"] else 0,
        not gcd(grain, size * gcd(*steps)) % 4,
    )
    fast = with_routine(call, _copying(line, size, kernels), settings["lines"], 4 + 5 * len(over_lines))
    busy_turns = int(np.prod([times for times, *_ in over_turns]))
    return fast._replace(instructions=fast.instructions and 2 + fast.instructions * busy_turns // layer.rows)


def _copying(line: _Line, size: int, kernels: KernelSet) -> Routine | None:
    """`size` is that of an element."""
    if line.run * line.runs < _LEAST_BYTES or line.filler_bytes > 4:
        return None
    if kernels == HELIUM and line.run == size <= 4 and (gathered := _gathering(line)):
        return gathered
    if line.run < 4:
        return None
    lanes = Lanes(8)
    run, passed = _run_of_vectors(line, lanes) if kernels == HELIUM and line.run > 4 else _run_of_words(line)
    read = 0 if line.filler_bytes else passed
    moving_on = [add("r0", line.to_step - passed), add("r1", line.from_step - read)] if line.runs > 1 else []
    body = repeated([run, moving_on], line.runs, counter="lr", unrolled=SHORT_UNROLLING)
    verb = "Fills" if line.filler_bytes else "Copies"
    return routine("copy_line", f"{verb} {line.runs} x {line.run} bytes.", lanes.setup, body)


def _run_of_vectors(line: _Line, lanes: Lanes) -> tuple[Code, int]:
    """With the bytes that its pointers pass."""
    passed, store = align_up(line.run, VECTOR_BYTES), lanes.store("q0", "uint8")
    if line.filler_bytes:
        filling = f"ldr{_ENDINGS[line.filler_bytes]} r2, [r1]", f"vdup.{8 * line.filler_bytes} q0, r2"
        return code(filling, lanes.over(line.run, store, "r12")), passed
    return lanes.over(line.run, [lanes.load("q0", "uint8", "r1"), store], "r12"), passed


def _run_of_words(line: _Line) -> tuple[Code, int]:
    words, parts = line.run // 4, list[Part]()

    def moved(size: int) -> list[str]:
        store = f"str{_ENDINGS[size]} r2, [r0], #{size}"
        return [store] if line.filler_bytes else [f"ldr{_ENDINGS[size]} r2, [r1], #{size}", store]

    if line.filler_bytes:
        parts += [f"ldr{_ENDINGS[line.filler_bytes]} r2, [r1]"]
        parts += [f"orr r2, r2, r2, lsl #{8 * size}" for size in (1, 2) if size >= line.filler_bytes]
    if line.is_aligned and not line.filler_bytes:
        blocks, words = divmod(words, len(_WORDS))
        block, rest = ([load_words(each, "r1"), store_words(each, "r0")] for each in (_WORDS, _WORDS[:words] or _WORDS))
        parts += [repeated(block, blocks, counter="r12", unrolled=SHORT_UNROLLING // 2), rest if words else []]
    else:
        parts += [repeated(moved(4), words, counter="r12", unrolled=SHORT_UNROLLING)]
    return code(parts, [moved(size) for size in (2, 1) if line.run & size]), line.run


def _gathering(line: _Line) -> Routine | None:
    """For single elements that go side by side from far apart, or the other way, as in a transposition."""
    is_gather = line.to_step == line.run
    step = line.from_step if is_gather else line.to_step
    if line.filler_bytes or step <= 0 or line.run not in (line.to_step, line.from_step):
        return None
    lane_bits = next(bits for bits in (8, 16, 32) if bits >= 8 * line.run and step * (128 // bits - 1) < 2**bits)
    lanes, dtype = Lanes(lane_bits), {1: "uint8", 2: "int16", 4: "int32"}[line.run]
    lanes.setup += ["movs r2, #0", f"vidup.u{lane_bits} q1, r2, #1", load("r2", step), f"vmul.i{lane_bits} q1, q1, r2"]
    if is_gather:
        moves: list[Part] = [
            load_lanes("q0", dtype, "[r1, q1]", lane_bits),
            lanes.store("q0", dtype),
            add("r1", step * lanes.count),
        ]
    else:
        moves = [lanes.load("q0", dtype, "r1"), store_lanes("q0", dtype, "[r0, q1]", lane_bits)]
        moves += [add("r0", step * lanes.count)]
    return lanes.routine("copy_line", f"Copies {line.runs} elements that lie {step} bytes apart.", line.runs, moves)
