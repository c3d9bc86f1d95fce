"""Several plans of one model, held against each other."""

from collections.abc import Iterable, Sequence

from engine.ir.program import is_arena
from engine.planning.judgement import Judgement
from engine.planning.result import Plan


def common_bound(plans: Sequence[Plan]) -> int:
    """A lower bound that holds for all these plans of one model. Under levers, each has one of its own too."""
    own = [each for each in plans if not each.is_from_elsewhere] or plans
    if own[0].options.pools and (proved := max(each.proved_bound for each in own)):
        return proved
    if any(each.bound_over_choices is not None for each in own):
        return min(each.lower_bound for each in own)
    return max(each.lower_bound for each in own)


def other_spaces(plan: Plan) -> list[str]:
    """Those beside the arena and the pools in which a strategy has something to place."""
    packed = (name for name, each in plan.spaces.items() if each.peak and each.space.laid_out is None)
    return [name for name in packed if not is_arena(name) and name not in plan.options.pools]


def best_of(judgements: Iterable[Judgement]) -> Judgement:
    """For alternatives, of which one is enough."""
    return min(judgements, key=lambda each: (True, None, False).index(each.passed))
