"""What a browser tab shows. All of it stands in the URL's query, so reload and Back work and tabs stay apart.

Every key that none of the records below names belongs to the request for a plan (request.py).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, TypeVar

Query = Mapping[str, str]
Changes = dict[str, str | None]  # to a query; None removes a key


@dataclass(frozen=True)
class Page:
    """Which page is open, and the choices that only one page has."""

    page: str = "explore"
    sample_ram: str = ""  # a budget that came with a sample, and is not the user's own
    table: str = ""
    filter: str = ""  # text that the table's rows must contain
    spaces: str = ""  # set if the table shows every space
    find: str = ""
    matches: str = ""  # how many matches are listed
    left: str = ""
    right: str = ""
    plans: str = ""  # the tokens of uploaded plans, joined by commas
    plans_aside: str = ""  # the same for each way to run that is not chosen, as a query
    priorities: str = ""  # typed ones, one on each line
    other_plan: str = ""  # set once a strategy is chosen for a model that can run only with its stored plan
    advise: str = ""
    shrunk: str = ""  # set if the pages are about the shrunk model
    pick: str = ""  # the chosen trade-off for that
    aside: str = ""  # the options of the runtime that is not chosen, as a query
    weigh: str = ""  # set once the user has asked to shrink and compile a long model
    others: str = ""  # the tokens of other models, joined by commas
    together: str = ""  # set if they share the arena
    other_dims: str = ""
    sweep: str = ""
    callers: str = ""  # the buffers to patch tasks with
    base: str = ""
    run: str = ""  # the batch label of that run
    ask: str = ""  # the kind of thing to look up
    about: str = ""

    @property
    def is_shared(self) -> bool:
        """Whether other models take turns in the open one's arena."""
        return bool(self.others and self.together)


@dataclass(frozen=True)
class View:
    """Which buffers are drawn, and how."""

    space: str = ""
    batch: str = ""
    subgraph: str = ""
    colour: str = ""
    rows: str = ""  # the order of the lifetime chart
    theme: str = "light"
    window: str = ""  # its width in pixels; this and the theme come from the browser, not from the URL


@dataclass(frozen=True)
class Focus:
    """The selection that all views share."""

    buffer: str = ""
    step: str = ""


@dataclass(frozen=True)
class Zoom:
    """The ranges in view, each as `low~high`."""

    steps: str = ""
    bytes: str = ""


VIEW_KEYS = {field.name for record in (Page, View, Focus, Zoom) for field in fields(record)}

Record = TypeVar("Record", Page, View, Focus, Zoom)


def read_record(record: type[Record], query: Query) -> Record:
    return record(**{field.name: query[field.name] for field in fields(record) if query.get(field.name)})


def request_in(query: Query) -> Query:
    return {key: text for key, text in query.items() if text and key not in VIEW_KEYS}


class Span(NamedTuple):
    low: float
    high: float

    @property
    def length(self) -> float:
        return self.high - self.low

    def widened(self, factor: float) -> "Span":
        margin = self.length * (factor - 1) / 2
        return Span(self.low - margin, self.high + margin)

    def moved(self, distance: float) -> "Span":
        return Span(self.low + distance, self.high + distance)

    def within(self, whole: "Span") -> "Span":
        """This span, slid inside `whole` and cut if it is longer."""
        length = min(max(self.length, 1), whole.length)
        low = min(max(self.low, whole.low), whole.high - length)
        return Span(low, low + length)

    def text(self, whole: "Span") -> str:
        """The form that the URL takes; empty for all of `whole`."""
        inside = self.within(whole)
        return "" if inside == whole else f"{inside.low:.1f}~{inside.high:.1f}"


def read_span(text: str, whole: Span) -> Span:
    """The part of `whole` that a URL names. People edit URLs, so anything unreadable means all of it."""
    try:
        low, high = map(float, text.split("~"))
    except ValueError:
        return whole
    return Span(low, high).within(whole) if math.isfinite(high - low) and low < high else whole
