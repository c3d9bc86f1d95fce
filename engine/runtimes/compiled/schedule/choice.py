"""Choosing a schedule. A path only estimates the arena, so the promising ones are packed."""

import math
from collections.abc import Sequence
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
from engine.runtimes.compiled.schedule.regions import MOST_LAYERS, Candidate, candidates

_LENGTHS = (1, 8, MOST_LAYERS)  # of the regions in each round
_TRIAL_EFFORT = 0.02
_COMFORT = (1.0, 0.9, 0.5)  # of the allowed size; roomier regions pack more easily, and are less simple
_ALLOWANCES = (1.0, 1.02, 1.05, 1.1, 1.2)  # over the smallest estimate


def scheduled(chain: Chain, target: Target, room: int | None, stop: Event) -> Program:
    """The simplest schedule that fits an arena of `room` bytes. Without one, or if none does, the smallest."""
    choice = _Choice(Links(chain, target.alignment), target, stop)
    least = None
    for most_layers in _LENGTHS:
        # Shorter regions are quick to try, and show how large a longer one can be.
        most = max(room or 0, int(least * _ALLOWANCES[-1])) if least else 0
        regions = candidates(choice.links, most_layers, range(choice.links.least_peak, most + 1), stop)
        least = shortest(regions, choice.links.size).peak
        if room is not None and least <= room and choice.reaches(regions, room):
            return choice.smallest
    assert least is not None
    for factor in _ALLOWANCES:
        if choice.reaches(regions, int(least * factor)):
            break
    return choice.smallest


class _Choice:
    """The smallest of the schedules that have been packed."""

    smallest: Program

    def __init__(self, links: Links, target: Target, stop: Event) -> None:
        self.links, self._target, self._stop = links, target, stop
        self._peak = math.inf
        self._tried: list[list[Candidate]] = []

    def reaches(self, regions: Sequence[Sequence[Candidate]], allowed: int) -> bool:
        """Whether some schedule packs into that many bytes. The simplest is tried first."""
        for share in _COMFORT:
            if self._peak <= allowed or (self._tried and self._stop.is_set()):
                break
            path = shortest(regions, self.links.size, allowed, int(allowed * share)).regions
            if path not in self._tried:
                self._tried.append(path)
                program = program_of(self.links, path, self._target)
                if (peak := _packed(program, self._stop)) < self._peak:
                    self._peak, self.smallest = peak, program
        return self._peak <= allowed


def _packed(program: Program, stop: Event) -> int:
    problem = lower(program).spaces[MAIN].problem
    return problem.peak(
        best(problem, SearchLimits(effort=_TRIAL_EFFORT, lower_bound=lower_bound(problem), stop=stop)).offsets
    )
