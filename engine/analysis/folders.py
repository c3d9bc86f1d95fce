"""The strategies over many models, since one model says little about a heuristic."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from engine.analysis.alternatives import best_of, common_bound
from engine.analysis.saving import savings_among
from engine.base.errors import InputError, about
from engine.formats.table import SUFFIXES
from engine.packing.table import Choice
from engine.planning.comparing import compare
from engine.planning.loading import Dims, Shapes, Texts, load_each
from engine.planning.option_parts import ALL_KERNELS
from engine.planning.options import DEFAULTS, Options
from engine.planning.result import Plan, PlanOrigin

MAX_FILES = 10_000


class Result(NamedTuple):
    """One strategy on one model. A plan with a fault has no figures."""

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


class Standing(NamedTuple):
    """One strategy on all models. The overheads are over those on which it did not fail."""

    strategy: str
    models: int
    mean_overhead: float | None
    worst_overhead: float | None
    worst_model: str | None
    mean_saving: float | None  # on the models that store a plan
    wins: int
    seconds: float
    failures: int
    fits: int | None  # on so many models; None without a budget


def results_of(plans: Sequence[Plan]) -> list[Result]:
    """For the plans that `compare` gives."""
    bound = common_bound(plans)
    faults = [
        str(plan.faults[0])
        if plan.faults
        else "its overlaps cannot be verified"
        if plan.has_unverified_overlaps
        else ""
        for plan in plans
    ]
    least = min(plan.peak for plan, fault in zip(plans, faults, strict=True) if not fault)
    return [
        Result(
            model=plan.model.name,
            strategy=plan.strategy,
            peak=None if fault else plan.peak,
            lower_bound=bound,
            overhead=None if fault else plan.peak / bound - 1 if bound else 0.0,
            saving=saving.fraction if saving and not fault else None,
            won=not fault and plan.peak == least,
            seconds=plan.seconds,
            fits=plan.fits,
            fault=fault,
        )
        for plan, fault, saving in zip(plans, faults, savings_among(plans), strict=True)
    ]


@dataclass(frozen=True)
class Standings:
    results: tuple[Result, ...]
    left_out: tuple[InputError, ...]  # why each of these files could not be compared
    passed: bool | None  # whether each model has a plan that passes; None if that is not known
    has_budget: bool
    not_reached: int = 0  # files, because the work was stopped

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
    own = list(strategies) if isinstance(strategies, Iterable) and not isinstance(strategies, str) else [strategies]
    load = load_each(dims=dims, shapes=shapes, bounds=bounds)
    with about(os.fspath(folder)):
        paths = models_in(Path(folder))
    results: list[Result] = []
    left_out, judgements = [], []
    for done, path in enumerate(paths):
        name = path.relative_to(folder).as_posix()
        on_model(done, len(paths), name)
        try:
            with about(name):
                plans = compare(load(path, name), options, strategies=own, stop=stop)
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
    return Standings(tuple(results), tuple(left_out), passed, options.has_budget, not_reached)
