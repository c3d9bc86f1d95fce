"""Holding a plan against each budget that the user gave."""

from collections.abc import Mapping

from engine.base.errors import InputError, Remedy
from engine.ir.program import is_arena
from engine.ir.spaces import MAIN
from engine.planning.judgement import BudgetCheck
from engine.planning.option_parts import Budgets, Levers
from engine.planning.spaces import SpacePlan
from engine.runtimes.runtime import Footprint


def require_budgeted_spaces(budgets: Budgets, spaces: Mapping[str, SpacePlan]) -> None:
    """A budget for a space that holds nothing would always be met, and say nothing about the others."""
    used = [name for name, each in spaces.items() if len(each.offsets)]
    packed = [name for name in used if spaces[name].space.laid_out is None]
    missing = [name for name in budgets.space_capacities if name not in used]
    if budgets.capacity is not None and packed and not any(map(is_arena, packed)):
        missing.append(MAIN)
    if missing:
        example = f"{(packed or used or [MAIN])[0]}=SIZE"
        raise InputError(
            f"a budget is given for space {missing[0]!r}, but the model has only {', '.join(map(repr, used))}",
            remedy=Remedy("space_capacities", f"{example} gives a space its own budget, and can be repeated"),
        )


def ram_check(budget: int, ram: Footprint, least: int) -> BudgetCheck:
    if ram.errs_high:
        least = max(ram.lasting, ram.certain)
    elif not ram.follows_plan:
        least = ram.total
    return BudgetCheck("ram", "", budget, ram.total, least)


def exceeds_the_pools(levers: Levers, spaces: Mapping[str, SpacePlan], bound: int) -> bool:
    """Whether the tensors need more than all pools together, or one of them more than the largest pool."""
    sizes = [size for size in levers.pools.values() if size is not None]
    if len(sizes) < len(levers.pools):
        return False
    in_pools = (space.space.stored for name, space in spaces.items() if name in levers.pools)
    # In-place use can join tensors into one buffer that another plan would leave apart.
    largest = 0 if levers.in_place else max((int(each.max(initial=0)) for each in in_pools), default=0)
    return bound > sum(sizes) or largest > max(sizes)
