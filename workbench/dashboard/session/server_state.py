"""Everything that the server holds for its pages: files, models, plans and jobs."""

from collections.abc import Hashable
from dataclasses import asdict, replace
from pathlib import Path
from weakref import WeakValueDictionary

import engine
from engine import Model, Options
from engine.facade import runtime_class, without_manifest
from workbench.dashboard.session.cache import Cache
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import ExpiredError
from workbench.dashboard.session.files import Files
from workbench.dashboard.session.jobs import Jobs
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import read_options, read_sizes

MAX_CACHED_MODELS = 6
MAX_RECENT_BUFFERS = 250_000


class ServerState:
    def __init__(self, upload_folder: Path) -> None:
        self.files = Files(upload_folder)
        self.jobs = Jobs()
        self._models: Cache[Model] = Cache(MAX_CACHED_MODELS)
        self._recent: Cache[CurrentPlan] = Cache(
            MAX_RECENT_BUFFERS, lambda current: max(current.index.buffer_count, 5000)
        )
        # A plan can be asked for while it is recent, or the result of a job that is still held.
        self._by_id: WeakValueDictionary[str, CurrentPlan] = WeakValueDictionary()

    def version(self, token: str) -> Hashable:
        """Changes when the file does."""
        path = self.files.find(token).path
        return token, path.exists() and path.stat().st_mtime_ns

    def model(self, request: Query) -> Model:
        """What a manifest sets, it sets once, in the page's first request."""
        return without_manifest(self.opened(request))

    def opened(self, request: Query) -> Model:
        token, sizes = request.get("file", ""), read_sizes(request)
        file, key = self.files.find(token), (self.version(token), repr(sizes))
        return self._models.get(key) or self._models.put(key, engine.load(file.path, **asdict(sizes), name=file.name))

    def options(self, request: Query) -> Options:
        """The kernel library outlasts the model that it was chosen for, and is ignored where there is no choice."""
        if not runtime_class(self.model(request).format, request.get("runtime")).libraries:
            request = {**request, "kernels": "", "release": ""}
        store = self.files.find(request["store"]).path if request.get("store") else None
        return replace(read_options(request), store=store)

    def publish(self, current: CurrentPlan) -> CurrentPlan:
        """Let pages ask for this plan by its id."""
        self._by_id[current.id] = current
        return self._recent.put(current.id, current)

    def plan(self, plan_id: str) -> CurrentPlan:
        if current := self._recent.get(plan_id) or self._by_id.get(plan_id):
            return current
        raise ExpiredError("The server no longer holds this plan. Reload the page to make it again.")

    def tidy(self) -> None:
        self.files.tidy()
        self.jobs.tidy()
