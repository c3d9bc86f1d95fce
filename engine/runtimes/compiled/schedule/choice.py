"""Choosing a schedule. A path only estimates the arena, so the promising ones are packed."""

from collections.abc import Iterator, Sequence
from threading import Event

from engine.ir.program import Program
from engine.ir.spaces import MAIN
from engine.ir.target import Target
from engine.lowering.lower import lower
from engine.packing.best import best
from engine.packing.bounds import lower_bound
from engine.packing.problem import SearchLimits
from engine.runtimes.compiled.chain import Chain
from engine.runtimes.compiled.schedule.links import Links
from engine.runtimes.compiled.schedule.paths import shortest
from engine.runtimes.compiled.schedule.programs import program_of
from engine.runtimes.compiled.schedule.regions import Candidate, candidates

_TRIAL_EFFORT = 0.02
_COMFORT = (1.0, 0.9, 0.5)  # of the allowed size; roomier regions pack more easily, and are less simple
_ALLOWANCES = (1.0, 1.02, 1.05, 1.1, 1.2)  # over the smallest estimate


def scheduled(chain: Chain, target: Target, room: int | None, stop: Event) -> Program:
    """The simplest schedule that fits an arena of `room` bytes. Without one, or if none does, the smallest."""
    links = Links(chain, target.alignment)
    smallest: tuple[int, Program] | None = None
    tried: list[list[Candidate]] = []
    for estimate, path in _paths(links, room, stop):
        if path in tried or (smallest and estimate >= smallest[0]):
            continue
        tried.append(path)
        program = program_of(links, path, target)
        peak = _packed(program, stop)
        if room is not None and peak <= room:
            return program
        if smallest is None or peak < smallest[0]:
            smallest = peak, program
        if stop.is_set():
            break
    assert smallest
    return smallest[1]


def _paths(links: Links, room: int | None, stop: Event) -> Iterator[tuple[int, list[Candidate]]]:
    """Each with the size that it was allowed."""
    alone = candidates(links, 0, stop)
    without_rings = shortest(alone, links.size).peak
    if room is not None and without_rings <= room:
        yield from ((0, path) for path in _within(alone, links, room))
    regions = candidates(links, without_rings, stop)
    least = shortest(regions, links.size).peak
    if room is not None and least <= room:
        yield from ((0, path) for path in _within(regions, links, room))
    for allowed in (int(least * factor) for factor in _ALLOWANCES):
        yield from ((allowed, path) for path in _within(regions, links, allowed))


def _within(regions: Sequence[Sequence[Candidate]], links: Links, allowed: int) -> Iterator[list[Candidate]]:
    return (shortest(regions, links.size, allowed, int(allowed * share)).regions for share in _COMFORT)


def _packed(program: Program, stop: Event) -> int:
    problem = lower(program).spaces[MAIN].problem
    return problem.peak(
        best(problem, SearchLimits(effort=_TRIAL_EFFORT, lower_bound=lower_bound(problem), stop=stop)).offsets
    )
