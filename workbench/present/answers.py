"""The pieces of answers that both front ends give in the same words."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine import Footprint, Judgement, Plan
from workbench.present.wording import percent

if TYPE_CHECKING:
    from engine import Advice, Difference
    from engine.facade import CutRegion, Saving

QUERY_KINDS = ("model", "graph", "node", "part", "tasks", "variable")  # what a loader can look up


def in_the_other_runtime(ram: Footprint) -> str:
    """What follows the figure `as_given`, where that is another runtime's."""
    factor = ram.as_given / max(ram.total, 1)
    if ram.failure or factor < 1.1:
        return f"in {ram.given_runtime}"
    return f"in {ram.given_runtime}, {factor:.1f} times as much"


def remedy_hint(judgement: Judgement, name_of: Callable[[str], str | None]) -> str:
    """`name_of` gives the user's name for an option, or None if the user cannot set it."""
    remedy = judgement.remedy
    return f"{name} {remedy.effect}." if remedy and (name := name_of(remedy.option)) else ""


def advice_flags(advice: "Advice") -> str:
    from workbench.present.options import flags_of

    return flags_of({name: value for name, value in advice.changes.items() if value is not None})


def no_advice(plan: Plan) -> str:
    """What to say when nothing that was tried helps."""
    from engine.facade import is_ranked_by_ram, why_unused

    if plan.model.overlaps_on_purpose:
        return "The model runs only with the plan that its compiler stored, so no lever applies."
    if (cause := why_unused(plan)) and is_ranked_by_ram(plan):
        return f"{cause}, so no lever lowers its RAM."
    if plan.judgement.misses_space_of_weights:
        return "No lever makes the weights fit. Give them more room, or make them smaller, as by quantising."
    if plan.overflow:
        return "No lever that was tried comes nearer to the budget by as much as 1% of the excess."
    return "No lever that was tried helps."


def saving_text(saving: "Saving") -> str:
    return f"{percent(abs(saving.fraction))} {'less' if saving.size > 0 else 'more'}" if saving.size else "the same"


def changed_name(old: str | None, new: str | None, short: Callable[[str], str]) -> str:
    """Of a tensor or node in the later of two models, or else in the earlier."""
    name = short(new or old or "")
    return f"{name} (added)" if old is None else f"{name} (removed)" if new is None else name


def changed_parts(difference: "Difference") -> list[tuple[str, int, int]]:
    return [(name, old, new) for name, (old, new) in difference.parts.items() if old or new]


def region_ends(region: "CutRegion", short: Callable[[str], str] = str) -> str:
    return " to ".join(map(short, dict.fromkeys((region.nodes[0], region.nodes[-1]))))
