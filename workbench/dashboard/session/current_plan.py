"""The plan on a page. Every view, verdict and export reads this one object, so they cannot disagree."""

import secrets
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from engine import Plan
from engine.facade import PlanOrigin, Runtime, judged_as_it_is, with_budgets
from workbench.dashboard.indexes.plan_index import PlanIndex
from workbench.dashboard.indexes.remembered import remembered
from workbench.dashboard.session.files import Shrinkage
from workbench.dashboard.session.query import Query

if TYPE_CHECKING:
    from engine.facade import Ends

_MOST_VARIANTS = 32
_NO_SEARCH = threading.Event()
_NO_SEARCH.set()


@dataclass(frozen=True, eq=False)
class CurrentPlan:
    plan: Plan
    index: PlanIndex
    request: Query = field(default_factory=dict)  # what it was made for, apart from the budgets
    plan_file: str = ""  # the name of the upload that its offsets were read from
    store_file: str = ""  # the name of the variable store that it started from
    stored_faults: int = 0  # in the plan that the model's own file holds
    shrinkage: Shrinkage | None = None  # if its model is one that was shrunk here
    manifest_arena: int | None = None  # a budget that must hold the file as it is, since ESPHome embeds no plan
    is_cut_short: bool = False  # its search was cancelled, or is still running
    # What pages have worked out for this very plan, by name, for the report.
    answers: dict[str, Any] = field(default_factory=dict, init=False)
    id: str = field(default_factory=lambda: secrets.token_hex(8), init=False)
    _variants: dict[Hashable, "CurrentPlan"] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, plan: Plan, shrinkage: Shrinkage | None = None, **about: Any) -> "CurrentPlan":
        return cls(plan, PlanIndex(plan, shrinkage.shrunk.origins if shrinkage else None), shrinkage=shrinkage, **about)

    def with_plan(self, plan: Plan) -> "CurrentPlan":
        """Another plan for the same request."""
        return replace(self, plan=plan, index=PlanIndex(plan, self.index.origins))

    def judged_by(self, budgets: Mapping[str, Any]) -> "CurrentPlan":
        """The same offsets with a verdict. `budgets` are fields of `Options`."""
        if not budgets:
            return self
        return self._variant(repr(budgets), lambda: self._held_against(budgets))

    def _held_against(self, budgets: Mapping[str, Any]) -> Plan:
        held = with_budgets(self.plan, replace(self.plan.options, **budgets), _NO_SEARCH)
        is_the_manifests = self.manifest_arena is not None and held.options.ram == self.manifest_arena
        return judged_as_it_is(held) if is_the_manifests else held

    def measured_by(self, runtime: Runtime) -> "CurrentPlan":
        """The same offsets, with the figure of a runtime that has run the model."""
        plan = self.plan
        return self._variant(
            runtime, lambda: replace(plan, options=replace(plan.options, measure=True), runtime=runtime)
        )

    def _variant(self, key: Hashable, make: Callable[[], Plan]) -> "CurrentPlan":
        """It keeps its id from frame to frame."""
        if (variant := self._variants.get(key)) is None:
            variant = self._variants.setdefault(key, replace(self, plan=make()))
            for oldest in list(self._variants)[:-_MOST_VARIANTS]:
                self._variants.pop(oldest, None)
        return variant

    @property
    def ends(self) -> "Ends | None":
        """How to scale the inputs and outputs, where the user has asked for integers."""
        return self.shrinkage.shrunk.ends if self.shrinkage else self.plan.model.ends

    @property
    def whose(self) -> str:
        """What to call it at the start of a sentence."""
        return {
            PlanOrigin.MADE: f"memplan’s plan for {self.plan.model.name}",
            PlanOrigin.STORED: f"The plan stored in {self.plan.model.name}",
            PlanOrigin.SUPPLIED: f"The plan in {self.plan_file or 'the upload'}",
        }[self.plan.origin]


@remembered(4)
def indexed(plan: Plan) -> CurrentPlan:
    """For a plan that is drawn beside the current one."""
    return CurrentPlan.of(plan)
