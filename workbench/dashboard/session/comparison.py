"""The plans that are compared: memplan's strategies, the user's own, and those made elsewhere.

Each is the very plan that all pages show once it is chosen.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from engine import InputError, Plan
from engine.facade import (
    BEST,
    STRATEGIES,
    PlanOrigin,
    has_stored_plan,
    is_priority,
    priority_text,
    strategy_names,
    strategy_summary,
)
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import ExpiredError, message_for
from workbench.dashboard.session.jobs import JobOutcome
from workbench.dashboard.session.plans import Recipe, ended_plan, key_of, planned
from workbench.dashboard.session.query import Changes, Query
from workbench.dashboard.session.request import PLAN_FILE, lines, origin_in
from workbench.dashboard.session.visit import Visit

MAX_PRIORITIES = 24
PURPOSE = "compare"
Kind = Literal["stored", "built in", "installed", "priority", "upload"]

_UPLOAD = "plan:"  # before an upload's token, in its key


class Entry(NamedTuple):
    key: str  # in a link, as the value of `left` or `right`
    title: str
    summary: str
    kind: Kind
    asks: Query  # what it sets in the request

    @property
    def is_added(self) -> bool:
        """By the user, on the page."""
        return self.kind in ("priority", "upload")


class Row(NamedTuple):
    entry: Entry
    current: CurrentPlan | None = None  # the best so far
    refusal: str = ""
    is_cut_short: bool = False  # it is still searching, was cancelled, or waits for its turn
    is_shown: bool = False  # on all pages
    unfinished: JobOutcome[Recipe] | None = None


def key_in(request: Query) -> str:
    """Of the entry that a request asks for."""
    if origin_in(request) is PlanOrigin.SUPPLIED:
        return _UPLOAD + request.get(PLAN_FILE, "")
    return request.get("strategy", "").strip() or BEST


def typed_priorities(visit: Visit) -> tuple[list[str], dict[str, str]]:
    """Those that are taken, and for each other one why it is not. The strategy in view counts if it is a priority."""
    taken: list[str] = []
    refused: dict[str, str] = {}
    for text in dict.fromkeys(lines(visit.page.priorities)):
        try:
            priority_text(text)
        except InputError as error:
            refused[text] = str(error) if str(error).startswith(("'", '"')) else f"That priority {error}"
        else:
            if len(taken) < MAX_PRIORITIES:
                taken.append(text)
            else:
                refused[text] = f"Up to {MAX_PRIORITIES} priorities are compared. Remove one first."
    shown = key_in(visit.request)
    return [*taken, shown] if is_priority(shown) and shown not in taken else taken, refused


def uploads(visit: Visit) -> list[Entry]:
    return [
        Entry(_UPLOAD + token, name, "Uploaded", "upload", {"strategy": PlanOrigin.SUPPLIED, PLAN_FILE: token})
        for token, name in visit.uploaded_plans().items()
    ]


def strategy_entry(name: str) -> Entry:
    if name == PlanOrigin.STORED:
        return Entry(name, name, "The plan that the file holds", "stored", {"strategy": name})
    kind: Kind = "built in" if name in STRATEGIES else "priority" if is_priority(name) else "installed"
    return Entry(name, name, strategy_summary(name), kind, {"strategy": name})


def has_stored_row(visit: Visit, current: CurrentPlan) -> bool:
    """A buffer list is planned without its offsets, so only the file can tell."""
    plan = current.plan
    as_read = visit.model if visit.model and not current.shrinkage else plan.model
    is_stored = plan.is_stored or has_stored_plan(plan.model) or has_stored_plan(as_read)
    return is_stored and not plan.runtime.makes_schedule


def entries(visit: Visit, current: CurrentPlan) -> list[Entry]:
    stored = [PlanOrigin.STORED.value] if has_stored_row(visit, current) else []
    names = [*stored, *strategy_names(), *typed_priorities(visit)[0]]
    return [*map(strategy_entry, names), *uploads(visit)]


def compared(visit: Visit, current: CurrentPlan, built_in: Collection[str] = STRATEGIES) -> list[Row]:
    """Starts the plans that are missing, but of memplan's own only those in `built_in`.

    Each kind makes one plan at a time, so that a priority never waits for a search. Each frame starts the next.
    """
    listed, rows, busy = entries(visit, current), {}, set[str]()
    for entry in sorted(listed, key=lambda each: each.kind == "built in"):
        # An installed strategy may never end, so no other waits for it.
        queue = entry.key if entry.kind == "installed" else entry.kind
        if entry.key == key_in(visit.request):
            rows[entry.key] = Row(entry, current, is_cut_short=not visit.is_plan_final, is_shown=True)
        elif entry.kind == "built in" and entry.key not in built_in and not _has_ended(visit, entry):
            continue
        elif queue in busy and not _has_ended(visit, entry):
            rows[entry.key] = Row(entry, is_cut_short=True)
        else:
            rows[entry.key] = _row(visit, entry)
            if rows[entry.key].unfinished:
                busy.add(queue)
    return [rows[entry.key] for entry in listed if entry.key in rows]


def _has_ended(visit: Visit, entry: Entry) -> bool:
    try:
        return visit.state.jobs.ended(key_of(visit.state, {**visit.request, **entry.asks})) is not None
    except ExpiredError:
        return True


def _row(visit: Visit, entry: Entry) -> Row:
    try:
        made = planned(visit, {**visit.request, **entry.asks}, f"{PURPOSE}/{entry.key}")
    except ExpiredError as error:
        return Row(entry, refusal=message_for(error))
    outcome = made.outcome
    if outcome.error:
        return Row(entry, made.current, message_for(outcome.error))
    if outcome.is_cancelled or not (outcome.has_ended or outcome.held_for):
        return Row(entry, made.current, is_cut_short=True, unfinished=outcome)
    return Row(entry, made.current)


def finished(visit: Visit, current: CurrentPlan) -> list[Row]:
    """The rows whose plans are there already, for the report. Of the visit, only the user's lists count."""
    rows = []
    with suppress(ExpiredError):
        visit.model = visit.state.model(current.request)
    for entry in entries(visit, current):
        if entry.key == key_in(current.request):
            rows.append(Row(entry, current, is_shown=True))
            continue
        with suppress(ExpiredError):
            if rival := ended_plan(visit.state, {**current.request, **entry.asks}, current):
                rows.append(Row(entry, rival))
    return rows


def stored_plan(visit: Visit, current: CurrentPlan) -> Plan | None:
    """The one in the table's first row, once it has been checked."""
    if not has_stored_row(visit, current):
        return None
    stored = planned(visit, {**visit.request, "strategy": PlanOrigin.STORED}, "stored").current
    return stored.plan if stored else None


def with_plans(rows: Collection[Row]) -> Iterator[tuple[Row, CurrentPlan]]:
    return ((row, row.current) for row in rows if row.current)


def shown_in(rows: Collection[Row]) -> tuple[Row, Plan]:
    return next((row, current.plan) for row, current in with_plans(rows) if row.is_shown)


def showing(visit: Visit, entry: Entry) -> Changes:
    """Makes it the plan of all pages. The one that it replaces stays in the list."""
    return {**_lists(visit), **entry.asks}


def removing(visit: Visit, entry: Entry) -> Changes:
    changes = _lists(visit, without=entry.key)
    sides: Mapping[str, str] = {"left": visit.page.left, "right": visit.page.right}
    changes |= {side: None for side, key in sides.items() if key == entry.key}
    if entry.kind == "upload" and visit.request.get(PLAN_FILE) == entry.asks[PLAN_FILE]:
        changes[PLAN_FILE] = None
    return changes | {"strategy": None} if key_in(visit.request) == entry.key else changes


def _lists(visit: Visit, without: str = "") -> Changes:
    priorities = [text for text in typed_priorities(visit)[0] if text != without]
    tokens = [entry.asks[PLAN_FILE] for entry in uploads(visit) if entry.key != without]
    return {"priorities": "\n".join(priorities), "plans": ",".join(tokens)}
