"""Several models that take turns in one arena."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from engine.base.errors import InputError
from engine.base.names import wildcard
from engine.ir.model import Model
from engine.planning.budgets import ram_check
from engine.planning.judgement import BudgetCheck, Judgement, beside_the_peak, judge
from engine.planning.manifests import sharing_an_arena
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.runtimes.runtime import Footprint

# These describe one model, by its names or by a figure of its own.
_FOR_ONE_MODEL = ("keep", "pins", "store", "measured_ram")


@dataclass(frozen=True, eq=False)
class SharedPlan:
    """A plan for each model. They use the same bytes for their tensors, so a run destroys the others' results."""

    plans: tuple[Plan, ...]
    options: Options

    @cached_property
    def ram(self) -> Footprint:
        return _footprint(self.plans)

    @cached_property
    def adds(self) -> tuple[int, ...]:
        """For each model, how much less RAM the others would need without it."""
        others = (self.plans[:index] + self.plans[index + 1 :] for index in range(len(self.plans)))
        return tuple(self.ram.total - (_footprint(rest).total if rest else 0) for rest in others)

    @property
    def peak(self) -> int:
        return max(plan.peak for plan in self.plans)

    @property
    def lower_bound(self) -> int:
        return max(plan.lower_bound for plan in self.plans)

    @property
    def budgets(self) -> tuple[BudgetCheck, ...]:
        """The RAM of all together, and for each other budget the model that needs most of it."""
        checks = sorted((check for plan in self.plans for check in plan.budgets), key=lambda check: check.needed)
        worst = tuple({(check.option, check.space): check for check in checks}.values())
        if self.options.ram is None:
            return worst
        least = self.ram.total - max(plan.ram.total - plan.least_ram for plan in self.plans)
        return ram_check(self.options.ram, self.ram, least), *worst

    @cached_property
    def judgement(self) -> Judgement:
        faults = [fault for plan in self.plans for fault in plan.faults]
        flaw = next((f"{plan.model.name} {plan.file_flaw}" for plan in self.plans if plan.file_flaw), "")
        failures = " ".join(f"In {plan.model.name}: {plan.ram.failure}" for plan in self.plans if plan.ram.failure)
        ram = replace(self.ram, failure=failures) if self.ram.failure and failures else self.ram
        judgement = judge(
            self.plans[0].runtime,
            ram,
            self.budgets,
            faults,
            flaw,
            max(self.plans, key=lambda plan: plan.peak).is_smallest_schedule,
        )
        return beside_the_peak(judgement, ram, self.peak)

    @property
    def verdict(self) -> str | None:
        return self.judgement.verdict

    @property
    def fits(self) -> bool | None:
        return self.judgement.fits

    def summary(self) -> dict[str, Any]:
        """The figures as JSON data, as the command prints them."""
        models: list[dict[str, Any]] = [
            plan.summary() | {"adds": adds} for plan, adds in zip(self.plans, self.adds, strict=True)
        ]
        spaces: dict[str, dict[str, int]] = {}
        for model in models:
            for name, space in model["spaces"].items():
                largest = spaces.setdefault(name, {"peak": 0, "lower_bound": 0})
                largest |= {key: max(most, space[key]) for key, most in largest.items()}
        return {
            "strategy": self.plans[0].strategy,
            "peak": self.peak,
            "lower_bound": self.lower_bound,
            "optimal": any(plan.optimal and plan.peak == self.peak for plan in self.plans),
            "capacity": self.options.capacity,
            **self.judgement.summary(),
            "buffers": sum(model["buffers"] for model in models),
            "seconds": sum(plan.seconds for plan in self.plans),
            "spaces": spaces,
            "not_counted": list(dict.fromkeys(sentence for plan in self.plans for sentence in plan.not_counted)),
            "ram": self.ram.summary() | {"budget": self.options.ram},
            "models": models,
        }


def plan_together(models: Sequence[Model], options: Options, plan: Callable[[Model, Options], Plan]) -> SharedPlan:
    """`plan` plans one model. The time limit is shared out evenly."""
    if not isinstance(models, list | tuple) or not models or not all(isinstance(each, Model) for each in models):
        raise InputError("a plan needs a model as `load` returns it, or a list of such models")
    for option in _FOR_ONE_MODEL:
        if len(models) > 1 and getattr(options, option):
            raise InputError("applies to one model, not to several", option=option)
    models, options = sharing_an_arena(models, options)
    own = replace(options, ram=None, time_limit=options.time_limit and options.time_limit / len(models))
    states = _own_states(models, options.state)
    plans = tuple(plan(model, replace(own, state=state)) for model, state in zip(models, states, strict=True))
    for other in plans:
        if type(other.runtime) is not type(plans[0].runtime):
            raise InputError(
                f"{plans[0].model.name} and {other.model.name} run on different runtimes, which cannot share an arena"
            )
    return SharedPlan(plans, options)


def _own_states(models: Sequence[Model], state: Mapping[str, str]) -> list[dict[str, str]]:
    """Each model takes the pairs whose output it has. One that no model has goes to all, which then refuse it."""

    def has(model: Model, pattern: str) -> bool:
        return any(map(wildcard(pattern).fullmatch, getattr(model.content, "outputs", ())))

    unknown = {output for output in state if not any(has(model, output) for model in models)}
    return [{out: name for out, name in state.items() if out in unknown or has(model, out)} for model in models]


def _footprint(plans: Sequence[Plan]) -> Footprint:
    shared = plans[0].runtime.shared_footprint([(plan.runtime, plan.placed) for plan in plans])
    shared = shared.with_model_array(sum(plan.model.source.bytes_in_ram for plan in plans))
    if not any(plan.model.given for plan in plans):
        return shared
    from engine.planning.integer_io import beside_given_files

    return beside_given_files(shared, [plan.model for plan in plans], plans[0].options.setup)
