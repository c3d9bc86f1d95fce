"""What searches have found beside a request's first plan: aimed at some budget, or before they were cut short."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine import Plan
from engine.facade import Budgets
from workbench.dashboard.session.cache import Cache
from workbench.dashboard.session.current_plan import CurrentPlan

MAX_FOUND_BYTES = 64 * 2**20


class BestPlans:
    """They are filed without their budgets, so each serves every later one."""

    def __init__(self, on_full: Callable[[], None] = lambda: None) -> None:
        self._found: Cache[tuple[CurrentPlan, ...]] = Cache(MAX_FOUND_BYTES, on_full)
        self._lock = threading.Lock()

    def add(self, key: Hashable, found: CurrentPlan) -> None:
        if found.plan.options != (options := found.plan.options.without(Budgets)):
            found = replace(found, plan=replace(found.plan, options=options))
        with self._lock:
            known = self._found.get(key) or ()
            if not any(_is_as_good(each.plan, found.plan) for each in known):
                self._found.put(key, (*(each for each in known if not _is_as_good(found.plan, each.plan)), found))

    def best(self, key: Hashable, own: Sequence[CurrentPlan], budgets: Mapping[str, Any]) -> CurrentPlan:
        """Of `own`, which are judged already and win a tie, and all that was found under any budget."""
        candidates = [*own, *(each.judged_by(budgets) for each in self._found.get(key) or ())]
        return min(candidates, key=lambda each: _rank(each.plan)) if len(candidates) > 1 else own[0]


def _rank(plan: Plan) -> tuple[int, ...]:
    """Compiled code and pools pay for a smaller plan with speed, so there only a budget decides."""
    if plan.runtime.makes_schedule or plan.options.pools:
        return (plan.overflow,)
    return plan.overflow, plan.ram.total, plan.peak, -plan.proved_bound


def _is_as_good(plan: Plan, other: Plan) -> bool:
    """Under every budget."""
    if plan.spaces.keys() != other.spaces.keys() or plan.ram.total > other.ram.total:
        return False
    pairs = ((space, other.spaces[name]) for name, space in plan.spaces.items())
    return all(own.peak <= theirs.peak and own.lower_bound >= theirs.lower_bound for own, theirs in pairs)
