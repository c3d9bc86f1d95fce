"""The strategies over many models, since one model says little about a heuristic."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from engine.analysis.alternatives import best_of, common_bound, other_spaces
from engine.analysis.saving import Saving, savings_among
from engine.base.arithmetic import names_in
from engine.base.errors import InputError, PriorityError, StrategyError, about
from engine.formats.buffer_csv import PLAN_OF_A_GRAPH
from engine.formats.table import SUFFIXES
from engine.ir.model import Model
from engine.packing.table import Choice
from engine.planning.comparing import every_plan, listed
from engine.planning.loading import Dims, Shapes, Texts, dims_of, load_each, shapes_of
from engine.planning.option_parts import ALL_KERNELS
from engine.planning.options import DEFAULTS, Options
from engine.planning.result import Plan, PlanOrigin

MAX_FILES = 10_000


class Result(NamedTuple):
    """One strategy on one model. The peaks and bounds of all its spaces add up. A plan with a fault has no figures."""

    model: str
    strategy: str
    peak: int | None
    lower_bound: int
    overhead: float | None  # above the bound, as a fraction of it
    saving: float | None  # against the plan that the file stores, as a fraction of that
    won: bool  # no safe plan has a lower peak
    seconds: float
    fits: bool | None
    fault: str
    caveat: str  # why no saving is given, although the file stores a plan


class Standing(NamedTuple):
    """One strategy on all models. The overheads are over those on which it did not fail."""

    strategy: str
    models: int
    mean_overhead: float | None
    worst_overhead: float | None
    worst_model: str | None
    mean_saving: float | None  # on the models that store a plan, where that is like for like
    wins: int
    seconds: float
    failures: int
    fits: int | None  # on so many models; None without a budget


def results_of(plans: Sequence[Plan]) -> list[Result]:
    """For the plans that `compare` gives."""
    others = other_spaces(plans[0])
    bound = common_bound(plans) + sum(max(plan.spaces[name].lower_bound for plan in plans) for name in others)
    peaks = {plan: plan.peak + sum(plan.spaces[name].peak for name in others) for plan in plans if not _fault(plan)}
    stored = next((peak for plan, peak in peaks.items() if plan.is_stored), None)

    def result(plan: Plan, saving: Saving | None) -> Result:
        peak = peaks.get(plan)
        caveat = saving.caveat if saving and peak is not None else ""
        return Result(
            model=plan.model.name,
            strategy=plan.strategy,
            peak=peak,
            lower_bound=bound,
            overhead=None if peak is None else peak / bound - 1 if bound else 0.0,
            saving=1 - peak / stored if saving and stored and peak is not None and not caveat else None,
            won=peak == min(peaks.values()),
            seconds=plan.seconds,
            fits=plan.fits,
            fault=_fault(plan),
            caveat=caveat,
        )

    return list(map(result, plans, savings_among(plans)))


def _fault(plan: Plan) -> str:
    if plan.faults:
        return str(plan.faults[0])
    return "its overlaps cannot be verified" if plan.has_unverified_overlaps else ""


@dataclass(frozen=True)
class Standings:
    results: tuple[Result, ...]
    left_out: tuple[InputError, ...]  # why each of these files could not be compared
    passed: bool | None  # whether each model has a plan that passes; None if that is not known
    has_budget: bool
    not_reached: int  # files, because the work was stopped
    unused_sizes: tuple[str, ...]  # the names of those that no model took

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(result.model for result in self.results))

    @cached_property
    def rows(self) -> list[Standing]:
        names = sorted(dict.fromkeys(each.strategy for each in self.results), key=PlanOrigin.STORED.__eq__)
        return [self._standing(name, [each for each in self.results if each.strategy == name]) for name in names]

    def _standing(self, name: str, results: Sequence[Result]) -> Standing:
        overheads = [(each.overhead, each.model) for each in results if each.overhead is not None]
        worst, worst_model = max(overheads, key=lambda pair: pair[0], default=(None, None))
        savings = [each.saving for each in results if each.saving is not None]
        return Standing(
            strategy=name,
            models=len(results),
            mean_overhead=fmean(overhead for overhead, _ in overheads) if overheads else None,
            worst_overhead=worst,
            worst_model=worst_model if worst else None,
            mean_saving=fmean(savings) if savings else None,
            wins=sum(each.won for each in results),
            seconds=sum(each.seconds for each in results),
            failures=len(results) - len(overheads),
            fits=sum(bool(each.fits) for each in results) if self.has_budget else None,
        )

    def summary(self) -> list[dict[str, Any]]:
        """The figures as JSON data, as the command prints them."""
        return [
            row._asdict()
            | {"results": [each._asdict() for each in self.results if each.strategy == row.strategy]}
            | {"left_out": list(map(str, self.left_out)), "not_reached": self.not_reached}
            for row in self.rows
        ]


def models_in(folder: Path) -> list[Path]:
    """Those with a suffix that memplan reads, in subfolders too, and none that is hidden."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}")

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = (name for name in folders if not name.startswith("."))
        found += (Path(parent, name) for name in names if name[0] != "." and name.lower().endswith(SUFFIXES))
        if len(found) > MAX_FILES:
            raise InputError(f"it holds more than {MAX_FILES:,} models, which is the limit")
    if not found:
        raise InputError(f"it holds no file that ends in {', '.join(SUFFIXES)}")
    return sorted(found)


def compare_folder(
    folder: str | os.PathLike[str],
    options: Options = DEFAULTS,
    *,
    strategies: Iterable[Choice] = (),
    dims: Dims | Texts | None = None,
    shapes: Shapes | Texts | None = None,
    bounds: Shapes | Texts | None = None,
    stop: threading.Event | None = None,
    on_model: Callable[[int, int, str], None] = lambda done, count, name: None,
) -> Standings:
    """`compare` for each model in a folder. Each takes the sizes that it has a use for.

    Setting `stop` keeps the models that are complete. `on_model` hears of each model as it starts.
    """
    if options.kernels == ALL_KERNELS:
        raise InputError(f"{ALL_KERNELS} applies to one model, not to a folder", option="kernels")
    own = listed("strategies", strategies)
    load = load_each(dims=dims, shapes=shapes, bounds=bounds)
    unused = dict.fromkeys([*dims_of(dims), *shapes_of("shapes", shapes), *shapes_of("bounds", bounds)])
    with about(os.fspath(folder)):
        paths = models_in(Path(folder))
    results: list[Result] = []
    left_out, judgements = [], []
    for done, path in enumerate(paths):
        name = path.relative_to(folder).as_posix()
        on_model(done, len(paths), name)
        try:
            with about(name):
                model = load(path, name)
                taken = {*model.sizes.dims, *model.sizes.shapes, *model.sizes.bounds}
                taken.update(*(names_in(str(model.formulas.get(each))) or () for each in model.sizes.dims))
                unused = {each: None for each in unused if each not in taken}
                plans = _compared(model, options, own, stop)
        except InputError as error:
            error.file, plans = name, []
            left_out.append(error.with_traceback(None))
        if stop and stop.is_set():  # its searches were cut short
            break
        if plans:
            results += (result._replace(model=name) for result in results_of(plans))
            judgements.append(best_of(each.judgement for each in plans).passed)
    if not results:
        cause = f"no model in it can be compared; {left_out[0]}" if left_out else "the work was stopped"
        with about(os.fspath(folder)):
            raise InputError(cause)
    passed = min(judgements, key=(False, None, True).index)
    not_reached = len(paths) - len(judgements) - len(left_out)
    return Standings(tuple(results), tuple(left_out), passed, options.has_budget, not_reached, tuple(unused))


def _compared(model: Model, options: Options, own: Sequence[Choice], stop: threading.Event | None) -> list[Plan]:
    if PLAN_OF_A_GRAPH in model.notes:
        raise InputError("this is the plan of a graph, and no model; give it after that graph")
    plans = every_plan(model, options, (), own, stop, (StrategyError, PriorityError))
    if not plans[0].peak and not other_spaces(plans[0]):
        raise InputError("it has no buffer for a strategy to place")
    return plans
