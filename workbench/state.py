"""What a browser tab shows. All of it stands in the URL's query, so reload and Back work and tabs stay apart.

The page splits the query into one store per record below, so that a callback hears only of what it needs. Every key
that no record names belongs to the request for a plan (`workbench.request`).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, TypeVar

from dash import Input

Query = Mapping[str, str]

REQUEST = Input("request", "data")
SHOWN = Input("shown", "data")  # the id of the plan on the page
PAGE = Input("page", "data")
VIEW = Input("view", "data")
FOCUS = Input("focus", "data")
ZOOM = Input("zoom", "data")
TAB_ID = "tab"  # a store with the browser tab's own random name


@dataclass(frozen=True)
class Page:
    """Which page is open, and the choices that only one page has."""

    page: str = "explore"
    table: str = ""
    left: str = ""
    right: str = ""
    advise: str = ""
    sweep: str = ""
    callers: str = ""  # the buffers to patch tasks with
    base: str = ""
    run: str = ""  # the batch label of that run
    ask: str = ""  # the kind of thing to look up
    about: str = ""


@dataclass(frozen=True)
class View:
    """Which buffers are drawn, and how."""

    space: str = ""
    batch: str = ""
    subgraph: str = ""
    colour: str = ""
    rows: str = ""  # the order of the lifetime chart
    theme: str = "light"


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


KEYS_BY_STORE = {
    record.__name__.lower(): [field.name for field in fields(record)] for record in (Page, View, Focus, Zoom)
}

Record = TypeVar("Record", Page, View, Focus, Zoom)


def read_record(record: type[Record], query: Query) -> Record:
    return record(**{field.name: query[field.name] for field in fields(record) if query.get(field.name)})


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
