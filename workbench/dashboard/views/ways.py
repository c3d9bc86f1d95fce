"""The three ways against the budget, and the way to the one that fits."""

from dash import html
from dash.development.base_component import Component

from engine.facade import Costs, Way, format_size
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.way_choice import changes_to
from workbench.dashboard.session.ways import Prospect, Unshrunk, Ways
from workbench.dashboard.views import ram, shrink
from workbench.dashboard.views.budget import tone_of
from workbench.dashboard.views.way_control import MEANINGS
from workbench.dashboard.views.widgets import Child, action, answer, card, size, slot
from workbench.present.prices import count_text, price_of

_FURTHER = {"input_by_rows": "with input by rows", "integer_io": "with integer inputs and outputs"}
_ESTIMATES = (
    "Instructions are estimated for one run; a chip takes more cycles. "
    "An interpreter’s own code comes on top of the flash, and its size depends on your build."
)


def lead(visit: Visit, ways: Ways) -> tuple[str, Component | None]:
    """For a plan that fails: a sentence on the other ways, and the button to the one that fits."""
    best = ways.best
    if best is None or best.offer is None:
        if ways.is_running:
            return "The other ways to run it are being tried.", None
        is_complete = all(each.offer or each.hindrance for each in ways.prospects.values())
        is_alone = sum(each.offer is not None for each in ways.prospects.values()) < 2
        return "" if is_alone or not is_complete else "No other way fits either.", None
    if best is ways.prospects[ways.chosen]:
        return "", None
    offer, how = best.offer, " ".join([best.offer.way, *_further(best)])
    if offer.way is ways.chosen and not _further(best):
        how += " with another trade-off" if best.further else " with the strategy best"
    said = (
        f"{how[0].upper()}{how[1:]}, it needs {format_size(offer.ram.total)} and {offer.judgement.phrase or 'can run'}."
    )
    label = "Use that" if offer.way is ways.chosen else f"Run it {offer.way}"
    return said, action(label, changes_to(visit, offer.way, best.further), "button primary")


def _further(prospect: Prospect) -> list[str]:
    phrases = [phrase for key, phrase in _FURTHER.items() if key in prospect.further]
    return [" and ".join(phrases)] if phrases else []


def ways_card(ways: Ways, visit: Visit | None = None) -> Component:
    """Without a visit it has no controls, as in the report."""
    offers = [each.offer for each in ways.prospects.values() if each.offer]
    longest, has_costs = max(each.ram.total for each in offers), any(each.costs for each in offers)
    rows = [
        html.Div(
            _row(visit, ways, way, longest, has_costs),
            className=f"way{' chosen' if way is ways.chosen else ''}",
            id=f"way-{way.name.lower()}",
        )
        for way in Way
    ]
    body = html.Div(rows, className="ways with-costs" if has_costs else "ways")
    return card("How the model can run", body, html.P(_ESTIMATES, className="about") if has_costs else None)


def _row(visit: Visit | None, ways: Ways, way: Way, longest: int, has_costs: bool) -> list[Child]:
    prospect = ways.prospects[way]
    offer, status = prospect.offer, shrink.status(prospect) if visit else None
    title = html.Div([html.Strong(way.capitalize()), html.Small(_about(way, prospect))], className="name")
    if offer is None:
        return [title, html.Div(status or _briefly(prospect.hindrance or "Not tried."), className="instead")]
    judgement, footprint = offer.judgement, offer.ram
    if judgement.outcome == "cannot run":
        picture: Child = _briefly(f"{judgement.headline}. {judgement.reason}")
        figures = [_figure("RAM", "", "cannot run", "bad")]
    else:
        picture = ram.bar(footprint, offer.plan.options.ram, longest)
        remark = "so far" if prospect.is_running and not judgement.fits else judgement.phrase
        if judgement.is_too_large and judgement.check and judgement.check.option != "ram":
            remark += f" ({judgement.check.subject})"
        figures = [
            _figure(
                "RAM",
                [footprint.qualifier, size(footprint.total)],
                remark,
                "bad" if judgement.is_too_large else tone_of(judgement),
            )
        ]
        figures += _cost_figures(offer.costs) if has_costs and offer.costs else []
    button = None
    if visit:
        changes = None if way is ways.chosen else changes_to(visit, way, prospect.further)
        button = action("Choose" if changes else "Chosen", changes)
    return [title, html.Div(picture, className="picture"), *figures, button, html.Div(status, className="status")]


def _briefly(sentences: str) -> Component:
    """The first, and the others on demand."""
    first, _, rest = sentences.partition(". ")
    if not rest:
        return html.P(first, className="about")
    return html.Details([html.Summary(f"{first}."), rest], className="folds about")


def _about(way: Way, prospect: Prospect) -> str:
    offer = prospect.offer
    if offer is None:
        return MEANINGS[way]
    if offer.choice and offer.costs is None:
        return f"For {price_of(offer.choice)}"
    library = offer.plan.runtime.libraries.get(offer.plan.ram.kernels or "")
    needs_its_plan = way is Way.AS_IT_IS and offer.ram.total < offer.ram.as_given
    embedded = ["with its plan embedded"] if needs_its_plan else []
    return ", ".join([library, *embedded, *_further(prospect)]) if library else MEANINGS[way]


def _cost_figures(costs: Costs) -> list[Component]:
    flash = ["about " if costs.estimated_flash else "", size(costs.flash)]
    if costs.instructions is None:
        run = _figure("Instructions", "unknown", "no rates for these kernels")
    else:
        run = _figure("Instructions", f"about {count_text(costs.instructions)}", f"on {costs.core.title()}")
    return [_figure("Flash", flash, "plus the interpreter" if costs.lacks_interpreter else "code and weights"), run]


def _figure(label: str, value: Child, remark: str, tone: str = "") -> Component:
    return html.Div([html.Small(label), html.Span(value), html.Small(remark, className=tone)], className="figure")


def unshrunk(visit: Visit, state: Unshrunk) -> Component:
    """In place of the pages, which have no shrunk model to show."""
    prospect, back = state.prospect, action("Run it as it is", changes_to(visit, Way.AS_IT_IS))
    if prospect.hindrance:
        first = answer("plain", "There is no shrunk model to show", prospect.hindrance, tools=[back])
    else:
        first = answer("plain", "Looking for a smaller model with the same results…", tools=[back])
    limits = html.Div(shrink.limits(visit, state.original.plan), className="tools")
    parts = [slot("unshrunk", first), slot("unshrunk-status", shrink.status(prospect)), limits]
    return html.Div(parts, className="stack")


def remember(current: CurrentPlan, ways: Ways) -> None:
    """For the report, which leaves out what was still being worked on."""
    settled = {
        way: Prospect(None if each.is_running else each.offer, each.further, each.hindrance)
        for way, each in ways.prospects.items()
    }
    current.answers["ways"] = Ways(ways.chosen, settled, None)
