"""Which trade-offs are worth offering, and which of them a budget asks for."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from engine.planning.result import Plan
from engine.transforms.result import ShrinkChoice
from engine.transforms.search import Proposal

MOST_CHOICES = 5
CHOICE_STEP = 1.03  # a trade-off is listed if it needs this much more than the next smaller one

T = TypeVar("T")


def staircase(entries: Iterable[T], figures: Callable[[T], tuple[float, int, int]]) -> list[T]:
    """From cheap to dear, those that need less than all before. `figures` gives the work, the copies and the RAM."""
    steps: list[T] = []
    for entry in sorted(entries, key=figures):
        if not steps or figures(entry)[-1] < figures(steps[-1])[-1]:
            steps.append(entry)
    return steps


def well_apart(frontier: list[Proposal], most: int) -> list[Proposal]:
    """A few that show the whole range: the smallest without extra work, and others that lie well apart."""
    apart = frontier[-1:]
    for proposal in reversed(frontier):
        if proposal.estimate > apart[-1].estimate * CHOICE_STEP or 2 * proposal.added.work < apart[-1].added.work:
            apart.append(proposal)
    free = [each for each in frontier if not each.added.work]
    step = max(1, -(-len(apart[1:]) // most))
    return free[-1:] + apart[1 + step // 2 :: step]


def cost_and_ram(choice: ShrinkChoice) -> tuple[float, int, int]:
    return choice.price, choice.copied, choice.ram


def worth_offering(rewrites: Iterable[ShrinkChoice]) -> list[ShrinkChoice]:
    """Each needs less RAM than all the cheaper ones, or is the cheapest that is sure to fit."""
    ordered = sorted(rewrites, key=cost_and_ram)
    steps = staircase(ordered, cost_and_ram)
    sure = next((each for each in ordered if each.fits), None)
    if sure is None or sure in steps:
        return steps
    return sorted([sure, *(each for each in steps if each.ram != sure.ram)], key=cost_and_ram)


def preferred(choices: Sequence[ShrinkChoice], beats: Callable[[ShrinkChoice, ShrinkChoice], bool]) -> ShrinkChoice:
    """Of choices from cheap to dear: the first that fits the budgets, else the first that may, else the nearest.

    Without a budget, a dearer one is taken whenever it `beats` the one before.
    """
    if choices[0].plan.budgets:
        return min(choices, key=lambda each: standing(each.plan))
    best = choices[0]
    for choice in choices[1:]:
        if beats(choice, best):
            best = choice
    return best


def standing(plan: Plan) -> tuple[int, bool]:
    """How it stands with its budgets; less is better."""
    return plan.overflow, not plan.fits
