"""The plan of the way that is chosen, and what the other ways would give."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from engine import InputError
from engine.facade import (
    Offer,
    Way,
    is_long_work,
    may_shrink_to_fit,
    memory_to_compile,
    obstacle,
    preferred_code,
    recommended,
)
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import message_for
from workbench.dashboard.session.jobs import Job, JobOutcome
from workbench.dashboard.session.plans import Planned, key_of, planned
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.refusals import said_at_field
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.shown_plan import shown_plan
from workbench.dashboard.session.shrinking import ShrinkState, request_of_shrunk, shrink_state
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.way_choice import OF_ONE_PLAN, chosen_way, request_for
from workbench.present.options import GROUPS

SHRINKING_KEYS = tuple(GROUPS["shrinking"])
_ASKED_OF_FIRMWARE = ("input_by_rows", "integer_io")


class Prospect(NamedTuple):
    """What is known of one way."""

    offer: Offer | None = None
    further: Mapping[str, str] = {}  # the options that the offer has beside the user's
    hindrance: str = ""  # why there is no offer, and will be none
    purpose: str = ""  # of the job that it waits for
    outcome: JobOutcome[Any] | None = None
    is_unasked: bool = False  # it would take long, so it waits for the key `weigh`

    @property
    def is_running(self) -> bool:
        return self.outcome is not None and not (self.outcome.has_ended or self.outcome.held_for)


class Ways(NamedTuple):
    chosen: Way
    prospects: Mapping[Way, Prospect]
    best: Prospect | None  # the one to take; it may be the chosen way with other options

    @property
    def is_running(self) -> bool:
        return any(each.is_running for each in self.prospects.values())

    @property
    def has_better_plan(self) -> bool:
        """Whether the chosen way fits, though not with the plan shown."""
        offer = self.best and self.best.offer
        return offer is not None and offer.way is self.chosen and self.best is not self.prospects[self.chosen]


class Unshrunk(NamedTuple):
    """Shrinking is chosen, but there is no shrunk model to show."""

    original: CurrentPlan
    prospect: Prospect


def chosen_plan(visit: Visit) -> Planned | Unshrunk:
    """For a shrunk model, `visit.request` becomes its own, so that every page is about it."""
    if chosen_way(visit) is not Way.SHRUNK:
        return shown_plan(visit)
    query = visit.query
    picked = {key: query[key] for key in OF_ONE_PLAN if query.get(key)}
    visit.query = {key: text for key, text in query.items() if key not in picked}
    try:
        made = shown_plan(visit)
    finally:
        visit.query = query
    if made.current is None:
        return made
    original = _original(visit)
    prospect, state = _shrunk(visit, original)
    if not (state and state.built and state.built.shrinkage):
        return Unshrunk(made.current, prospect)
    visit.typed = {**visit.typed, **picked}
    visit.original = request_for(visit, Way.SHRUNK)
    visit.request = request_of_shrunk(visit.state, state.built.shrinkage, visit.original) | picked
    return planned(visit, visit.request, "plan/shrunk")


def ways_of(visit: Visit, current: CurrentPlan) -> Ways:
    """It starts what is not known yet."""
    chosen, original = chosen_way(visit), _original(visit)
    prospects = {Way.AS_IT_IS: _as_it_is(original), Way.SHRUNK: _shrunk(visit, original)[0]}
    is_needless = chosen is Way.COMPILED and not current.plan.judgement.is_too_large
    prospects[Way.COMPILED] = Prospect() if is_needless else _compiled(visit, original)
    on_its_own, undecided = prospects[chosen], [way for way, each in prospects.items() if _may_pass(each)]
    if original.current and not may_shrink_to_fit(original.current.plan):
        undecided = [way for way in undecided if way is not Way.SHRUNK]
    prospects[chosen] = Prospect(_offer_shown(current))
    by_offer = {each.offer: each for each in (*prospects.values(), on_its_own) if each.offer}
    best = recommended(by_offer, undecided)
    return Ways(chosen, prospects, by_offer[best] if best else None)


def _may_pass(prospect: Prospect) -> bool:
    """Whether it does not fit yet, but is still being worked on."""
    return prospect.is_running and not (prospect.offer and prospect.offer.judgement.passed)


def _offer_shown(current: CurrentPlan) -> Offer:
    if "offer" not in current.answers:
        choice = current.shrinkage.shrunk.choice if current.shrinkage else None
        current.answers["offer"] = Offer(current.plan, choice)
    offer: Offer = current.answers["offer"]
    return offer


def _original(visit: Visit) -> Planned:
    """The model as it is, under the default strategy."""
    return planned(visit, request_for(visit, Way.AS_IT_IS), "original")


def _as_it_is(original: Planned) -> Prospect:
    if original.outcome.error:
        return Prospect(hindrance=message_for(original.outcome.error))
    return Prospect(
        _offer_shown(original.current) if original.current else None, purpose="original", outcome=original.outcome
    )


def _is_unasked(visit: Visit, way: Way, original: CurrentPlan) -> bool:
    return is_long_work(way, original.plan) and not visit.page.weigh and chosen_way(visit) is not way


def shrinking(visit: Visit) -> tuple[Prospect, ShrinkState | None, CurrentPlan | None]:
    """With the search, if it has started, and the plan that it started from."""
    original = _original(visit)
    return *_shrunk(visit, original), original.current


def _shrunk(visit: Visit, original: Planned) -> tuple[Prospect, ShrinkState | None]:
    if visit.model and (cause := obstacle(Way.SHRUNK, visit.model)):
        return Prospect(hindrance=cause), None
    if original.current is None or not original.outcome.has_ended:
        return _as_it_is(original)._replace(offer=None), None
    if (ram := original.current.plan.ram).failure:
        return Prospect(hindrance=f"{ram.runtime} could not run that either."), None
    if refused := [key for key in SHRINKING_KEYS if key in visit.refused]:
        return Prospect(hindrance=visit.refused[refused[0]]), None
    if _is_unasked(visit, Way.SHRUNK, original.current):
        return Prospect(is_unasked=True), None
    state = shrink_state(visit, request_for(visit, Way.SHRUNK), original.current)
    outcome = state.build or state.search
    if isinstance(error := outcome.error, InputError) and error.option in SHRINKING_KEYS:
        visit.messages[error.option] = said_at_field(error)
    if error:
        return Prospect(hindrance=message_for(error)), state
    if state.picked is None and outcome.has_ended and not outcome.is_cancelled:
        return Prospect(hindrance=f"No smaller model was found. {state.reason}".rstrip()), state
    shown = state.search if outcome.has_ended else outcome  # which tells whether it was cancelled
    choice, further = state.picked, {}
    if choice and choice.fits is False and (fitting := [each for each in state.gaining.values() if each.fits]):
        choice, further = min(fitting, key=lambda each: each.price), {"pick": ""}
    return Prospect(Offer(choice.plan, choice) if choice else None, further, purpose="shrink", outcome=shown), state


def _compiled(visit: Visit, original: Planned) -> Prospect:
    if visit.model and (cause := obstacle(Way.COMPILED, visit.model)):
        return Prospect(hindrance=cause)
    if original.current is None and not original.outcome.error:
        return _as_it_is(original)
    if original.current and _is_unasked(visit, Way.COMPILED, original.current):
        return Prospect(is_unasked=True)
    request = request_for(visit, Way.COMPILED)
    memory = memory_to_compile(visit.model) if visit.model else 0
    key = "compile", key_of(visit.state, request), frozenset(request.items())
    outcome = visit.outcome("compile", key, partial(_compile, visit.state, request), memory)
    if outcome.error:
        return Prospect(hindrance=message_for(outcome.error))
    if outcome.result is None or outcome.is_cancelled:
        return Prospect(purpose="compile", outcome=outcome)
    plan = outcome.result.plan
    if plan.ram.failure:
        return Prospect(hindrance=f"It cannot be compiled. {plan.ram.failure}")
    further = {key: "on" for key in _ASKED_OF_FIRMWARE if getattr(plan.options, key) and key not in request}
    return Prospect(outcome.result, further)


def _compile(state: ServerState, request: Query, job: Job[Offer]) -> Offer:
    job.doing = "Scheduling the rows"
    with state.files.called_by_name():
        offer = Offer(preferred_code(state.model(request), state.options(request), job.stop))
    _ = offer.costs  # now, so that no frame waits for them
    return offer
