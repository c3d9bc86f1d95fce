"""Several plans of one model, held against each other."""

from collections.abc import Iterable, Sequence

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


def best_of(judgements: Iterable[Judgement]) -> Judgement:
    """For alternatives, of which one is enough."""
    return min(judgements, key=lambda each: (True, None, False).index(each.passed))
