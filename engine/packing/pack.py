"""`pack`: lives and sizes in, checked offsets out. It is for compilers that work out the lives themselves."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from engine.base.errors import UnsafePlanError
from engine.packing.sequences.arguments import BufferLists, buffer_lists, positive_number, whole_number
from engine.packing.sequences.overlap import first_fault
from engine.packing.sequences.short import ShortList, is_short

CLOSE_ENOUGH = 0.01  # above the bound, as a fraction of it
SLIGHT_PADDING = 0.001  # likewise


class Packed(NamedTuple):
    offsets: list[int]  # one per buffer, in the order given
    peak: int  # the bytes needed: the highest offset + size
    lower_bound: int  # no offsets can give a lower peak

    @property
    def optimal(self) -> bool:
        """True only when it is proved that no peak is lower."""
        return self.peak == self.lower_bound


def pack(
    lower: Iterable[int],
    upper: Iterable[int],
    size: Iterable[int],
    alignment: int | Iterable[int] = 1,
    *,
    capacity: int | None = None,
    time_limit: float | None = None,
    effort: float | None = None,
    seed: int = 0,
) -> Packed:
    """Offsets at which buffers that are alive together share no byte. A buffer lives for `lower <= step < upper`.

    `alignment` is that of the offsets: one number, or one per buffer. By default the search ends once the peak is
    within 1% of the lower bound, or gains stall. With `effort` (1 is that of `plan`) or a `time_limit` in seconds, it
    aims for the bound itself. With a `capacity`, it ends at the first peak that fits; compare `peak` with it.
    Without a time limit, the same arguments give the same offsets.
    """
    started = time.monotonic()
    buffers = buffer_lists(lower, upper, size, alignment)
    asked = _Limits(
        capacity=None if capacity is None else whole_number("capacity", capacity, 0),
        deadline=None if time_limit is None else started + positive_number("time_limit", time_limit),
        effort=1 if effort is None else positive_number("effort", effort),
        seed=whole_number("seed", seed, 0),
        tolerance=CLOSE_ENOUGH if capacity is None and time_limit is None and effort is None else 0,
    )
    packed = _solve(buffers, asked)
    if fault := first_fault(buffers, packed.offsets):
        raise UnsafePlanError(f"pack made offsets that fail the check: {fault}")
    if packed.lower_bound > packed.peak:
        raise UnsafePlanError("pack worked out a bound that is above its own peak")
    return packed


class _Limits(NamedTuple):
    """The fields of `SearchLimits`, whose module imports numpy."""

    capacity: int | None
    deadline: float | None
    effort: float
    seed: int
    tolerance: float


def _solve(buffers: BufferLists, asked: _Limits) -> Packed:
    if not is_short(buffers):
        return _search(buffers, asked)
    short = ShortList(buffers)
    offsets = short.best_offsets(CLOSE_ENOUGH, asked.seed)
    quick = Packed(offsets, buffers.peak(offsets), short.bound)
    if quick.peak - quick.lower_bound <= asked.tolerance * quick.lower_bound:
        return quick
    searched = _search(buffers, asked)
    better = min(quick, searched, key=lambda packed: packed.peak)
    return better._replace(lower_bound=max(quick.lower_bound, searched.lower_bound))


def _search(buffers: BufferLists, asked: _Limits) -> Packed:
    """The default strategy of `plan`."""
    from dataclasses import replace

    import numpy as np

    from engine.packing.best import best
    from engine.packing.bounds import lower_bound
    from engine.packing.problem import SearchLimits, plain_problem
    from engine.packing.quick.greedy import greedy

    problem = plain_problem(buffers.lower, buffers.upper, buffers.size)
    problem = replace(problem, alignment=np.array(buffers.alignment, dtype=np.int64))
    limits = SearchLimits(lower_bound=lower_bound(problem), **asked._asdict())
    alignments = set(buffers.alignment)
    if asked.tolerance and len(alignments) == 1 and 1 < max(alignments) < SLIGHT_PADDING * limits.lower_bound:
        # Sizes rounded up to the one alignment need no other care, which makes the search many times quicker.
        # That costs only the padding of the topmost buffer.
        padded = replace(problem, size=problem.size + -problem.size % problem.alignment)
        solution = best(padded, replace(limits, tolerance=asked.tolerance - SLIGHT_PADDING))
        offsets = min(solution.offsets, greedy(problem, limits).offsets, key=problem.peak)
        bound = solution.lower_bound - max(alignments) + 1
    else:
        solution = best(problem, limits)
        offsets, bound = solution.offsets, solution.lower_bound
    return Packed(offsets.tolist(), problem.peak(offsets), max(limits.lower_bound, bound))
