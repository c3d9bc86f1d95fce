"""A value that is refused stays in its field, with the reason beside it."""

from collections.abc import Mapping

from dash import html
from dash.development.base_component import Component

from workbench.dashboard.session.refusals import bars_verdict
from workbench.dashboard.session.request import BUDGETS, SIZE_PREFIXES, origin_in
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.widgets import Child, action, banner
from workbench.present.options import OPTIONS


def mark_fields(root: Component, messages: Mapping[str, str], typed: Mapping[str, str]) -> set[str]:
    """Put each message under every control of its key. Gives the keys whose messages are in plain sight."""
    in_sight: set[str] = set()

    def marked(part: Child, is_folded: bool) -> Child:
        if isinstance(part, list | tuple):
            return [marked(child, is_folded) for child in part]
        control: Child = part.children[1] if isinstance(part, html.Label) else part
        if (key := getattr(control, "name", "")) in messages:
            if key in typed and hasattr(control, "value"):
                control.value = typed[key]
            in_sight.update([] if is_folded else [key])
            message = messages[key].removeprefix(f"{_name_of(key)}: ")
            return html.Div([part, html.Small(message, className="mistake", role="alert")], className="refused")
        if isinstance(part, Component) and getattr(part, "children", None):
            part.children = marked(part.children, is_folded or isinstance(part, html.Details))
        return part

    if messages:
        marked(root, is_folded=False)
    return in_sight


def _name_of(key: str) -> str:
    return OPTIONS[key].label if key in OPTIONS else key.partition(".")[2]


def consequence(visit: Visit, in_sight: set[str]) -> Component | None:
    """What the page shows instead, and the messages that a menu or another page hides."""
    if not visit.refused:
        return None
    sizes = {key: visit.request.get(key) for key in visit.refused if key.startswith(SIZE_PREFIXES)}
    labels = " and ".join(f"“{_name_of(key)}”" for key in visit.refused)
    hidden = dict.fromkeys(f"{why.rstrip('.')}." for key, why in visit.refused.items() if key not in in_sight)
    used = f"the last usable value of {labels}" if sizes.keys() == visit.refused.keys() else ""
    outcome = f"This plan is made with {used}" if used else f"This plan is made without {labels}"
    if visit.refused.keys() <= set(BUDGETS):
        outcome = f"There is no verdict until {labels} can be used"
    elif bars_verdict(visit.refused) and origin_in(visit.typed) is not origin_in(visit.request):
        outcome += ". It is memplan’s own: the one that you chose is not checked, and no budget is judged"
    elif bars_verdict(visit.refused):
        outcome += ", and is held against no budget"
    undo = action("Take it back", dict.fromkeys(visit.refused) | sizes)
    return banner("bad", " ".join([*hidden, f"{outcome}."]), undo)
