"""Everything that the server holds for its pages: files, models, plans and jobs. Each part has a limit in bytes."""

import gc
import threading
from collections.abc import Hashable
from dataclasses import asdict, replace
from pathlib import Path
from weakref import WeakValueDictionary

import engine
from engine import Model, Options
from engine.facade import (
    Manifest,
    Source,
    about,
    as_esphome_runs_it,
    manifest_in,
    read_model_file,
)
from workbench.dashboard.indexes.remembered import forget_all
from workbench.dashboard.session.best_plans import BestPlans
from workbench.dashboard.session.cache import Cache
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import ExpiredError, ModelNeededError
from workbench.dashboard.session.files import Files
from workbench.dashboard.session.jobs import Jobs
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import MODEL_FILE, read_options, read_sizes, sizes_in

MAX_MODEL_BYTES = 64 * 2**20
MAX_RECENT_BYTES = 128 * 2**20
MAX_LESSON_BYTES = 2**20


class ServerState:
    def __init__(self, upload_folder: Path) -> None:
        self.files = Files(upload_folder)
        self.jobs = Jobs(self._note_garbage)
        self.best_plans = BestPlans(self._note_garbage)
        self.lessons: Cache[dict[str, str]] = Cache(MAX_LESSON_BYTES)  # which values were refused, and which served
        self._models: Cache[Model] = Cache(MAX_MODEL_BYTES, self._note_garbage)
        self._recent: Cache[CurrentPlan] = Cache(MAX_RECENT_BYTES, self._note_garbage)
        # A plan can be asked for while it is recent, or the result of a job that is still held.
        self._by_id: WeakValueDictionary[str, CurrentPlan] = WeakValueDictionary()
        self._sources: WeakValueDictionary[tuple[Hashable, str], Source] = WeakValueDictionary()
        self._reading = threading.Lock()
        self._has_garbage = False

    def version(self, token: str) -> Hashable:
        """Changes when the file does."""
        path = self.files.find(token).path
        return token, path.exists() and path.stat().st_mtime_ns

    def source(self, token: str) -> Source:
        """All models of one file share its bytes, whatever their sizes or their names."""
        file = self.files.find(token)
        content = file.path, file.path.exists() and file.path.stat().st_mtime_ns
        with self._reading:
            if source := self._sources.get((content, file.name)):
                return source
            if twin := next((each for key, each in self._sources.items() if key[0] == content), None):
                source = replace(twin, name=file.name)
            else:
                source = read_model_file(file.path, file.name, is_private=file.is_upload)
            self._sources[content, file.name] = source
            return source

    def manifest(self, token: str) -> Manifest | None:
        """What an uploaded manifest says. Any other finds its model beside it."""
        return manifest_in(self.source(token)) if self.files.find(token).is_upload else None

    def model(self, request: Query) -> Model:
        """Without what a manifest says about the options, which the request holds."""
        return as_esphome_runs_it(self.opened(request), request.get("runtime"))

    def model_key(self, request: Query) -> Hashable:
        files = tuple(self.version(request[key]) for key in ("file", MODEL_FILE) if key in request)
        return files, frozenset(sizes_in(request).items())

    def opened(self, request: Query) -> Model:
        key = self.model_key(request)
        return self._models.get(key) or self._models.put(key, self._load(request))

    def _load(self, request: Query) -> Model:
        source, sizes = self.source(request["file"]), read_sizes(request)
        with about(source.name):
            if manifest := self.manifest(request["file"]):
                if MODEL_FILE not in request:
                    raise ModelNeededError(source.name, manifest)
                source = manifest.with_model(source, self.source(request[MODEL_FILE]))
        return engine.load(source, **asdict(sizes))

    def options(self, request: Query) -> Options:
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
        if self._has_garbage:  # plans form cycles, and Python's collector is paused while any search runs
            self._has_garbage = False
            forget_all()
            gc.collect()

    def _note_garbage(self) -> None:
        self._has_garbage = True
