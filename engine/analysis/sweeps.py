"""Memory against a symbolic dimension, and the largest value that fits."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.base.errors import InputError, OverLimitError, UnknownSizeError, UnusedSizeError, about
from engine.formats.in_memory import source_of
from engine.formats.table import dimensions
from engine.ir.model import Model
from engine.planning.loading import load
from engine.planning.options import DEFAULTS, Options
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan

LARGEST_VALUE = 2**31
FIRST_VALUES = 2**12  # a model that takes no power of two up to this is given up
WITHOUT_BUDGET = 64  # the curve then ends here, or at twice the model's own value
MOST_REFUSED = 64  # a model may take only multiples of some stride; this many values in a row are tried
MOST_GUESSES = 6  # after this many guesses from the curve, halving takes over


@dataclass(frozen=True)
class Sweep:
    dim: str
    points: tuple[tuple[int, int], ...]  # each value that was planned, ascending, with its peak
    largest: int | None  # the largest of them that fits; None if none does, or without a budget
    is_bounded: bool  # no larger value is possible; False if the search ended before that was known
    refused: int  # how many of the values tried the model does not take
    ram: tuple[tuple[int, Mapping[str, int]], ...] = ()  # the same values, each with the parts of its RAM
    limit: str = ""  # what ended the search, if it was not the budget
    plan: Plan | None = field(default=None, repr=False, compare=False)  # for `largest`, or else the smallest value

    @property
    def verdict(self) -> str | None:
        """On `largest`: fits, or may fit."""
        return self.plan.verdict if self.plan and self.largest else None

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "plan"} | {"verdict": self.verdict}


def sweep(
    model: Model, dim: str, options: Options = DEFAULTS, stop: threading.Event | None = None, *, most: int | None = None
) -> Sweep:
    """The search assumes that memory grows with the value. Dimensions given as arithmetic on `dim` follow it.

    It ends at the budget, at `most`, or at a limit that the graph shows, whichever comes first.
    """
    sizes = {"dims": model.formulas or model.sizes.dims, "shapes": model.sizes.shapes, "bounds": model.sizes.bounds}
    return sweep_file(model.source, sizes, dim, options, stop, most=most)


def sweep_file(
    path: Any,
    sizes: Mapping[str, Any],
    dim: str,
    options: Options,
    stop: threading.Event | None = None,
    *,
    most: int | None = None,
) -> Sweep:
    """The same for a file. `sizes` are the keywords of `load`, and need not give a value of `dim`."""
    source, dims = source_of(path), sizes.get("dims", {})
    own = dims.get(dim, 1)
    if isinstance(own, str) and not own.strip().isdecimal():
        raise InputError(f"{dim} follows from {own!r}; choose a dimension that the others follow from", option="sweep")
    if most is not None and most < 1:
        raise InputError(f"must be 1 or more, not {most}", option="most")
    with about(source.name):
        limits = [each for each in dimensions(source) if each.limit is not None]

    def model_at(value: int) -> Model:
        model = load(source, **{**sizes, "dims": {**dims, dim: value}})
        for each in limits:
            if model.sizes.dims.get(each.name, 0) > (each.limit or 0):
                raise OverLimitError(f"{each.name} can be at most {each.limit:,}, because {each.limit_cause}")
        return model

    prober = _Prober(model_at, options, stop)
    has_budget = options.has_budget or options.arena_limit is not None
    last = most or (LARGEST_VALUE if has_budget else max(WITHOUT_BUDGET, 2 * int(own)))
    too_large = prober.double(int(own), last)
    if too_large is not None and prober.fitting:
        prober.narrow(too_large)
    if not prober.peaks and prober.errors:
        raise next(iter(prober.errors.values()))
    largest = prober.fitting if has_budget else None
    limit = prober.limit or (f"{most:,} is the most that was asked for" if most and prober.fitting == most else "")
    return Sweep(
        dim=dim,
        points=tuple(sorted(prober.peaks.items())),
        largest=largest,
        is_bounded=(too_large is not None or bool(limit)) and not prober.stop.is_set(),
        refused=sum(not isinstance(error, OverLimitError) for error in prober.errors.values()),
        ram=tuple(sorted(prober.parts.items())),
        limit=limit,
        plan=prober.kept if largest else prober.first,
    )


class _Prober:
    def __init__(self, model_at: Callable[[int], Model], options: Options, stop: threading.Event | None) -> None:
        self.model_at = model_at
        self.options = options
        self.stop = stop or threading.Event()
        self.peaks: dict[int, int] = {}
        self.parts: dict[int, Mapping[str, int]] = {}
        self.excess: dict[int, int] = {}  # over the tightest budget; negative while there is room
        self.errors: dict[int, InputError] = {}
        self.fitting: int | None = None  # the largest value that fits
        self.limit = ""
        self.first: Plan | None = None
        self.kept: Plan | None = None

    def double(self, own: int, last: int) -> int | None:
        """The first value that is too large, if any is found."""
        for value in sorted({own, last, *(2**power for power in range(LARGEST_VALUE.bit_length()))}):
            if value > last or self.stop.is_set() or (value > max(FIRST_VALUES, own) and not self.peaks):
                break
            if self._fits(value) is False:
                return value
        return None

    def narrow(self, too_large: int) -> None:
        if self.fitting and too_large in self.errors and self._is_past_limit(too_large):
            too_large = self._first_past_limit(self.fitting, too_large)
            if too_large - 1 > self.fitting and self._fits(too_large - 1) is False:
                too_large -= 1
        guesses = 0
        while self.fitting is not None and too_large - self.fitting > 1 and not self.stop.is_set():
            guesses += 1
            guess = self._guess(self.fitting, too_large) if guesses <= MOST_GUESSES else None
            start = guess or (self.fitting + too_large) // 2
            for value in range(start, min(too_large, start + MOST_REFUSED)):
                fits = None if value in self.errors else self._fits(value)
                if fits is not None or self.stop.is_set():
                    break
            if not fits:
                too_large = start

    def _guess(self, low: int, high: int) -> int | None:
        """Where a straight line between two points meets the budget."""
        if high not in self.excess or low not in self.excess:
            return None
        step = -self.excess[low] * (high - low) // max(1, self.excess[high] - self.excess[low])
        return min(low + max(1, step), high - 1)

    def _first_past_limit(self, low: int, high: int) -> int:
        """A limit of the graph shows when the model is read, so finding it takes no planning."""
        return low + 1 + bisect_left(range(low + 1, high), True, key=self._is_past_limit)

    def _is_past_limit(self, value: int) -> bool:
        try:
            self.model_at(value)
        except OverLimitError as error:
            self.limit = error.args[0]
            return True
        except InputError:
            return False
        return self.stop.is_set()

    def _fits(self, value: int) -> bool | None:
        """None if the model does not take this value, or if the work was cut short."""
        try:
            result = smallest_plan(self.model_at(value), self.options, self.stop)
        except (UnknownSizeError, UnusedSizeError):
            raise
        except InputError as error:
            self.errors[value] = error
            if not isinstance(error, OverLimitError):
                return None
            self.limit = error.args[0]
            return False
        if self.stop.is_set():
            return None
        self.peaks[value], self.parts[value] = result.peak, dict(result.ram.parts)
        self.first = self.first or result
        if result.budgets:
            self.excess[value] = max(check.needed - check.budget for check in result.budgets)
        if result.judgement.passed is False:
            self.limit = ""
            return False
        self.fitting, self.kept = value, result
        return True
