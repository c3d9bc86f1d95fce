"""Everything that the server holds for its pages: files, models, plans and running jobs."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import engine
from engine.errors import InputError
from engine.model import Model
from engine.options import Options
from engine.result import Plan
from engine.strategies.table import STRATEGIES
from workbench.cache import Cache
from workbench.errors import ExpiredError
from workbench.files import Files
from workbench.jobs import Jobs
from workbench.request import read_options, read_sizes
from workbench.shown import Shown
from workbench.state import Query

MAX_CACHED_MODELS = 4
MAX_CACHED_BUFFERS = 1_000_000
_LEAST_WEIGHT = 10_000  # of a plan in the cache, so that small ones are capped too


def key_of(query: Query, *without: str) -> Hashable:
    return frozenset(item for item in {"strategy": Options().strategy, **query}.items() if item[0] not in without)


def own_request(query: Query) -> Query:
    """The same request for a plan of our own, if it asks for one from elsewhere."""
    return {key: text for key, text in query.items() if key != "strategy" or text in STRATEGIES}


class Desk:
    def __init__(self, upload_folder: Path) -> None:
        self.files = Files(upload_folder)
        self.jobs = Jobs()
        self._models: Cache[Model] = Cache(MAX_CACHED_MODELS)
        self._plans: Cache[Shown] = Cache(MAX_CACHED_BUFFERS, lambda shown: max(shown.buffer_count, _LEAST_WEIGHT))
        self._by_id: WeakValueDictionary[str, Shown] = WeakValueDictionary()  # held by the cache or by a job

    def model(self, query: Query) -> Model:
        file, sizes = self.files.find(query.get("file", "")), read_sizes(query)
        key = (file, repr(sizes))
        return self._models.get(key) or self._models.put(
            key, engine.load(file.path, dims=sizes.dims, shapes=sizes.shapes, bounds=sizes.bounds, name=file.name)
        )

    def options(self, query: Query) -> Options:
        store = self.files.find(query["store"]).path if query.get("store") else None
        return replace(read_options(query), store=store)

    def plan(self, query: Query, stop: threading.Event, **listeners: Any) -> Shown:
        """The plan that a query asks for; `listeners` go to the planner. A plan cut short is given to no one else."""
        model, options = self.model(query), self.options(query)

        def cached(key: Hashable, make: Callable[[], Plan]) -> Shown:
            if known := self._plans.get(key):
                return known
            shown = self.show(make(), query)
            return shown if stop.is_set() else self._plans.put(key, shown)

        if options.strategy in ("stored", "given"):
            return cached(key_of(query), lambda: self._verify(model, options, query))

        # The planner stops at the first plan that fits a budget. Here a budget should never make the plan worse, so it
        # reaches the planner only when the plan made without it is too large.
        def within_budget() -> Plan:
            plan = replace(unbounded.plan, options=options)
            if plan.verdict != "not found" or stop.is_set():
                return plan
            return min(plan, engine.plan(model, options, stop=stop), key=lambda candidate: candidate.peak)

        unbounded = cached(
            key_of(query, "capacity", "given"),
            lambda: engine.plan(model, replace(options, capacity=None), stop=stop, **listeners),
        )
        return unbounded if options.capacity is None else cached(key_of(query, "given"), within_budget)

    def _verify(self, model: Model, options: Options, query: Query) -> Plan:
        if options.strategy == "stored":
            return engine.verify(model, None, replace(options, strategy="best"))
        if not query.get("given"):
            raise InputError("Upload a plan to check first.")
        file = self.files.find(query["given"])
        try:
            return engine.verify(model, file.path, replace(options, strategy="best"))
        except InputError as error:
            error.file = file.name if error.file in (file.path.name, str(file.path)) else error.file
            raise

    def show(self, plan: Plan, query: Query) -> Shown:
        """Give a plan an id by which a page can ask for it."""
        shown = Shown(plan, query)
        self._by_id[shown.id] = shown
        self._plans.put(shown.id, shown)
        return shown

    def shown(self, shown_id: str) -> Shown:
        self._plans.get(shown_id)  # counts as a use
        if shown := self._by_id.get(shown_id):
            return shown
        raise ExpiredError("The server no longer holds this plan. Reload the page to make it again.")

    def rivals(self, shown: Shown) -> list[Shown]:
        """The plans that other strategies have already made for the same request."""
        queries = ({**shown.query, "strategy": name} for name in (*STRATEGIES, "stored") if name != shown.plan.strategy)
        return [rival for query in queries if (rival := self._plans.get(key_of(query, "given")))]

    def tidy(self) -> None:
        self.files.tidy()
        self.jobs.tidy()
