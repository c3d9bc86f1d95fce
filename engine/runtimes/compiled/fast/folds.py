"""Faster forms of pools and reductions. A routine goes across all windows of a row, with a channel in each lane."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from engine.ops.quantization import high_product
from engine.runtimes.compiled.fast.assembly import Code, Part, add, code, load, repeated, rolled, routine
from engine.runtimes.compiled.fast.lanes import Lanes, bits_of, load_lanes, predicated, store_lanes
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine
from engine.runtimes.compiled.layers.folds import Operation

_MOST_ROWS = 32  # FOLD_ROWS
_MOST_CODE = 8192  # bytes for one layer; a large window with padding has very many kinds of edge
_REACH = 127  # elements, by which an instruction can add to its pointer
_PER_TURN, _PER_ROW = 30, 7  # instructions of the C around the routines
# r0 is where results go, r1 lists the rows and r2 has the totals.
_PIXEL, _COLUMN, _ROW = "r3", "r4", "r5"  # a pointer, its distance from the start of a row, and a pointer into the list


class _Fold(NamedTuple):
    """A pool, or a reduction taken as one."""

    dtype: str
    is_sum: bool
    channels: int
    turns: int
    down: Mapping[str, int]  # a `struct window`
    across: Mapping[str, int]
    limits: Mapping[str, Any]
    scaling: Mapping[str, Any] | None = None  # a `struct total_scaling`; without one a sum becomes an average
    block: int = 4  # vectors or words whose totals are kept at once
    unrolled: int = 32  # instructions


class _Stage(NamedTuple):
    """What one routine does."""

    rows: int  # that it takes in
    resumes: bool = False  # from the totals
    height: int = 0  # of the window, if it finishes; otherwise it stores the totals


def tune_pool(layer: Layer, kernels: KernelSet) -> FastForm | None:
    pool = layer.calls[0].settings
    is_sum, turns = pool["fold"]["operation"] == Operation.SUM, pool["fold"]["turns"]
    return _form(
        layer, _Fold(layer.output.dtype, is_sum, pool["channels"], turns, pool["down"], pool["across"], pool), kernels
    )


def tune_reduction(layer: Layer, kernels: KernelSet) -> FastForm | None:
    settings, dtype = layer.calls[0].settings, layer.output.dtype
    axes, is_sum = settings["axes"], settings["fold"]["operation"] == Operation.SUM
    if axes["far"] > 1 or dtype not in ("int8", "int16"):
        return None
    down, across = _tiling(axes["rows"], layer.rows), _tiling(axes["near"], axes["outer"] * axes["middle"])
    limits = {"lowest": int(np.iinfo(dtype).min), "highest": int(np.iinfo(dtype).max)}
    fold = _Fold(dtype, is_sum, axes["inner"], layer.turns_per_row, down, across, limits, settings["scaling"])
    return _form(layer, fold, kernels)


def _tiling(taps: int, made: int) -> dict[str, int]:
    own = {"length": taps * made, "made": made, "taps": taps, "stride": taps}
    return {**own, "dilation": 1, "before": 0, "is_transposed": 0}


def _form(layer: Layer, fold: _Fold, kernels: KernelSet) -> FastForm | None:
    if fold.dtype not in ("int8", "int16") or (fold.turns == 1 and fold.down["taps"] > _MOST_ROWS):
        return None
    if kernels == HELIUM and fold.channels > 1:
        return FastForm(partial(_calls, layer, fold, _with_helium))
    if kernels == DSP and not fold.is_sum and fold.turns == 1 and fold.channels * bits_of(fold.dtype) >= 32:
        return FastForm(partial(_calls, layer, fold, _greatest_with_dsp))
    return None


def _windows(axis: Mapping[str, int]) -> list[tuple[int, int]]:
    """Where each starts on the input, and how many of its taps fall on it."""
    starts = (index * axis["stride"] - axis["before"] for index in range(axis["made"]))
    return [(max(start, 0), min(start + axis["taps"], axis["length"]) - max(start, 0)) for start in starts]


def _calls(layer: Layer, fold: _Fold, make: Callable[[_Fold, _Stage], Routine]) -> tuple[Call, ...]:
    """One for each height that its windows have."""
    heights = [count for _, count in _windows(fold.down)]
    heights = heights if fold.is_sum else [max(heights)] * len(heights)
    widths = {count for _, count in _windows(fold.across)}
    is_average = fold.is_sum and not fold.scaling
    if is_average and not all(_reciprocal(height * width, fold.dtype) for height in set(heights) for width in widths):
        return layer.calls
    (read, gathered), calls, routines = layer.calls[0].arguments, [], set()
    for height in sorted(set(heights)):
        if gathered is None:
            finish = make(fold, _Stage(height, height=height))
            loops, instructions = [None, None, finish], finish.instructions + height * _PER_ROW
        else:
            begin, take, finish = (make(fold, each) for each in (_Stage(1), _Stage(1, True), _Stage(0, True, height)))
            loops = [begin, take, finish]
            instructions = begin.instructions + (height - 1) * take.instructions + finish.instructions
        routines |= {each for each in loops if each}
        if sum(each.size for each in routines) > _MOST_CODE:
            return layer.calls if fold.block == 1 else _calls(layer, fold._replace(block=1, unrolled=8), make)
        settings = {"down": fold.down, "turns": fold.turns, "height": height, "repeats_rows": not fold.is_sum}
        instructions = _PER_TURN + instructions * heights.count(height) // len(heights) // fold.turns
        calls.append(Call(f"fold_by_routines_i{bits_of(fold.dtype)}", settings, (read, gathered, *loops), instructions))
    return tuple(calls)


@cache
def _reciprocal(count: int, dtype: str) -> int | None:
    """A multiplier with which `high_product` is `average_of`. Both only rise, so it is tried beside each step."""
    multiplier = min(2**31 // count + 1, 2**31 - 1)  # a little too much, so that halves go away from zero
    sizes = np.arange(2 ** (bits_of(dtype) - 1))
    firsts = (sizes + 1) * count - count // 2  # the least totals whose average is above each size
    totals, due = np.concatenate([firsts - 1, firsts]), np.concatenate([sizes, sizes + 1])
    is_exact = all((high_product(sign * totals, multiplier) == sign * due).all() for sign in (1, -1))
    return multiplier if is_exact and count << bits_of(dtype) <= 2**31 else None


def _across(fold: _Fold, stage: _Stage, lanes: int, block: Callable[[int, int], Part], counter: str) -> Code:
    """`block` makes so many channels, up to `fold.block` times `lanes`, of a window with so many columns."""
    size, windows = bits_of(fold.dtype) // 8, _windows(fold.across)
    counts = [min(fold.block * lanes, fold.channels - first) for first in range(0, fold.channels, fold.block * lanes)]

    def passing(count: int, onward: int) -> Part:
        moves = add("r0", count * (size if stage.height else 4)), add("r2", 4 * count if stage.resumes else 0)
        return [moves, add(_COLUMN, onward * size)]

    def pixel(width: int, onward: int) -> Code:
        *whole, last = counts
        blocks = repeated(
            [block(counts[0], width), passing(counts[0], counts[0])], len(whole), spare=_PIXEL, unrolled=1
        )
        return code(blocks if whole else [], block(last, width), passing(last, onward * fold.channels - sum(whole)))

    starts = [start for start, _ in windows]
    onwards = np.diff([*starts, starts[-1] + fold.across["stride"]]).tolist()
    kinds = [(width, onward) for (_, width), onward in zip(windows, onwards, strict=True)]
    pixels = {kind: pixel(*kind) for kind in set(kinds)}
    return code(load(_COLUMN, 0), rolled([pixels[kind] for kind in kinds], counter=counter, unrolled=fold.unrolled))


def _window(fold: _Fold, rows: int, width: int, count: int, tap: Callable[[int], Part], counters: list[str]) -> Part:
    """`tap` takes in `count` channels of the pixel that lies so many bytes after the pointer."""
    step = fold.channels * bits_of(fold.dtype) // 8
    if (width - 1) * fold.channels + count <= _REACH and width * code(tap(0)).length <= fold.unrolled:
        taps: Part = [tap(column * step) for column in range(width)]
    else:
        taps = repeated([tap(0), add(_PIXEL, step)], width, counter=counters[0], unrolled=fold.unrolled)
    if rows * code(taps).length <= fold.unrolled or rows < 2:
        return [[f"ldr {_PIXEL}, [r1, #{4 * row}]", f"add {_PIXEL}, {_COLUMN}", taps] for row in range(rows)]
    row = f"ldr {_PIXEL}, [{_ROW}], #4", f"add {_PIXEL}, {_COLUMN}", taps
    return [f"mov {_ROW}, r1", repeated(row, rows, counter=counters[1], unrolled=fold.unrolled)]


def _with_helium(fold: _Fold, stage: _Stage) -> Routine:
    dtype, size = fold.dtype, bits_of(fold.dtype) // 8
    lanes = Lanes(32 if fold.is_sum or fold.turns > 1 else 8 * size, pointers=6)
    bits, vectors = lanes.lane_bits, min(fold.block, -(-fold.channels // lanes.count))
    spare, *totals = (lanes.vector() for _ in range(1 + vectors))
    counters = [lanes.register() for _ in range(3)]
    if fold.channels % lanes.count:
        lanes.setup.append(lanes.choice(fold.channels % lanes.count, _PIXEL))

    def block(count: int, width: int) -> Part:
        def each(line: Callable[[str, int], Part]) -> list[Part]:
            """`line` gets a vector of totals, and its first channel."""
            parts = [(line(totals[at // lanes.count], at), count - at) for at in range(0, count, lanes.count)]
            return [part if rest >= lanes.count else predicated(part) for part, rest in parts]

        def tap(offset: int) -> Part:
            folding = "vadd.i32" if fold.is_sum else f"vmax.s{bits}"
            return each(
                lambda total, at: [
                    load_lanes(spare, dtype, f"[{_PIXEL}, #{offset + at * size}]", bits),
                    f"{folding} {total}, {total}, {spare}",
                ]
            )

        if stage.resumes:
            parts = each(lambda total, at: load_lanes(total, "int32", f"[r2, #{4 * at}]"))
        else:
            start = lanes.scalar(0 if fold.is_sum else fold.limits["lowest"])
            parts = each(lambda total, _: f"vdup.{bits} {total}, {start}")
        parts.append(_window(fold, stage.rows, width, count, tap, counters))
        if not stage.height:
            return [parts, each(lambda total, at: store_lanes(total, "int32", f"[r0, #{4 * at}]"))]
        if fold.is_sum and not fold.scaling:
            parts.append(load(_PIXEL, _reciprocal(stage.height * width, dtype) or 0))
        parts += each(lambda total, _: _finished(fold, lanes, total, spare))
        return [parts, each(lambda total, at: store_lanes(total, dtype, f"[r0, #{at * size}]", bits))]

    body = _across(fold, stage, lanes.count, block, counters[2])
    return routine("fold_row", f"Folds {stage.rows} rows of {fold.channels} channels.", lanes.setup, body)


def _finished(fold: _Fold, lanes: Lanes, total: str, spare: str) -> Part:
    """For an average, the pointer to the pixel holds the reciprocal."""
    if fold.is_sum and fold.scaling:
        to = {**fold.scaling, "zero_point": fold.scaling["zero"]}
        return [lanes.plus(total, to["offset"]), lanes.narrowed(total, spare, to, fold.dtype)]
    whole, lowest, highest = np.iinfo(fold.dtype), fold.limits["lowest"], fold.limits["highest"]
    lines = [f"vqrdmulh.s32 {total}, {total}, {_PIXEL}"] if fold.is_sum else []
    bounds = ("vmax", lowest, fold.is_sum and lowest > whole.min), ("vmin", highest, highest < whole.max)
    return lines + [
        f"{name}.s{lanes.lane_bits} {total}, {total}, {lanes.filled(at)}" for name, at, due in bounds if due
    ]


def _greatest_with_dsp(fold: _Fold, stage: _Stage) -> Routine:
    """A word holds several channels. The last word of a pixel may overlap the one before it."""
    bits, totals, value = bits_of(fold.dtype), ("r6", "r7", "r8", "r9"), "r10"
    size, highest = bits // 8, fold.limits["highest"]

    def in_each_lane(number: int) -> int:
        return int(np.full(4 // size, number, fold.dtype).view(np.uint32)[0])

    def keeping(total: str, first: str, second: str) -> Part:
        """In each lane, it takes the value where `first` is at least `second`."""
        return [f"ssub{bits} r2, {first}, {second}", f"sel {total}, {value}, {total}"]

    def block(count: int, width: int) -> Part:
        words = list(zip(totals, (min(at, count * size - 4) for at in range(0, count * size, 4)), strict=False))

        def tap(offset: int) -> Part:
            return [[f"ldr {value}, [{_PIXEL}, #{offset + at}]", keeping(total, value, total)] for total, at in words]

        parts: list[Part] = [load(totals[0], in_each_lane(fold.limits["lowest"]))]
        parts += [f"mov {total}, {totals[0]}" for total, _ in words[1:]]
        parts.append(_window(fold, stage.rows, width, count, tap, ["r11", "r12"]))
        if highest < np.iinfo(fold.dtype).max:
            parts += [load(value, in_each_lane(highest)), [keeping(total, total, value) for total, _ in words]]
        return [parts, [f"str {total}, [r0, #{at}]" for total, at in words]]

    body = _across(fold, stage, 4 // size, block, "lr")
    return routine("fold_row", f"Finds the greatest of {stage.rows} rows of {fold.channels} channels.", body)
