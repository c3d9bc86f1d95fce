"""Long work in threads. A result is filed under a key that says what it was computed for, and is found by no other."""

import threading
import time
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from workbench.dashboard.session.cache import Cache
from workbench.dashboard.session.errors import log_if_defect
from workbench.dashboard.session.weights import Weight, total, weight_of

T = TypeVar("T")
Slot = tuple[str, str]  # a browser tab, and a purpose

MAX_JOBS = 256
MAX_KEPT_BYTES = 128 * 2**20
MAX_UNASKED_BYTES = 512 * 2**20  # work that takes more memory waits for a click
MAX_LEFT_RUNNING = 3
UNWATCHED_SECONDS = 180  # a browser lets a tab in the background poll only once a minute
RELOAD_SECONDS = 20
SLIP_SECONDS = 5  # in which a mistyped value is refused, and the search that it replaced is wanted again
KEPT_SECONDS = 3600


@dataclass(frozen=True)
class JobOutcome(Generic[T]):
    """A job at one moment."""

    result: T | None
    error: Exception | None
    has_ended: bool
    is_cancelled: bool
    doing: str
    seconds: float
    held_for: int = 0  # the memory that the work would take, while it waits for the user's click

    def without_result(self) -> "JobOutcome[Any]":
        return replace(self, result=None)


class Job(Generic[T]):
    """Runs `work(job)` in a thread. The work should heed `stop`, and may set `result` and `doing`."""

    def __init__(self, key: Hashable, work: Callable[["Job[T]"], T], on_end: Callable[["Job[T]"], None]) -> None:
        self.key = key
        self.family: Hashable = None
        self.stop = threading.Event()
        self.result: T | None = None
        self.error: Exception | None = None
        self.doing = "Starting"
        self.weight: Weight = {}  # of the result, once the work has ended
        self.is_dropped = False
        self.started = self.watched = time.monotonic()
        self.ended = threading.Event()
        self.held_for = 0
        self._thread = threading.Thread(target=self._run, args=(work, on_end), daemon=True)

    def start(self) -> None:
        self.held_for, self.started = 0, time.monotonic()
        self._thread.start()

    def _run(self, work: Callable[["Job[T]"], T], on_end: Callable[["Job[T]"], None]) -> None:
        try:
            self.result = work(self)
            self.weight = weight_of((self.key, self.result))
            on_end(self)
        except Exception as error:
            log_if_defect(error)
            _release_frames(error)
            self.result, self.error = None, error
        finally:
            self.ended.set()

    @property
    def is_running(self) -> bool:
        return not (self.held_for or self.ended.is_set())

    def outcome(self, patience: float = 0) -> JobOutcome[T]:
        """After waiting that many seconds at most. A dropped job never counts as ended, since it was cut short."""
        self.watched = time.monotonic()
        has_ended = self.ended.wait(0 if self.held_for else max(patience, 0)) and not self.is_dropped
        error, seconds = self.error if has_ended else None, time.monotonic() - self.started
        return JobOutcome(self.result, error, has_ended, self.stop.is_set(), self.doing, seconds, self.held_for)

    def is_forgotten(self) -> bool:
        return time.monotonic() - self.watched > (KEPT_SECONDS if self.ended.is_set() else UNWATCHED_SECONDS)


def _release_frames(error: BaseException | None) -> None:
    """An error that is kept must not keep the model that it is about."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


class _Left(NamedTuple):
    """A running job that no page shows, but that one may come back to."""

    slot: Slot
    until: float


class Jobs:
    """A running job belongs to one browser tab, which has at most one for each purpose. Ended jobs serve every tab.

    A purpose can have parts, as `compare/max` is one of `compare`. Cancelling or restarting reaches them all.
    """

    def __init__(self, on_full: Callable[[], None] = lambda: None) -> None:
        self._jobs: dict[Slot, Job[Any]] = {}
        self._files: dict[Slot, str] = {}
        self._left: dict[Job[Any], _Left] = {}
        self._ended: Cache[Job[Any]] = Cache(MAX_KEPT_BYTES, on_full)
        self._lock = threading.Lock()

    def run(
        self,
        tab: str,
        purpose: str,
        key: Hashable,
        work: Callable[[Job[T]], T],
        file: str = "",
        memory: int = 0,
        family: Hashable = None,
    ) -> Job[T]:
        """The job for `key`, started now if there is none, or held if the work takes much `memory`.

        It replaces the tab's earlier job of that purpose, and all that were about another `file`. A job that is
        replaced by another of its `family` goes on for a while, since the user is only looking at an alternative.
        """
        with self._lock:
            if any(self._files[slot] != file for slot in self._slots(tab, "")):
                self._forget(tab)
            job = self._jobs.get((tab, purpose))
            if job is None or job.key != key:
                job = self._existing(tab, key) or self._new(key, work, memory)
                self._set_aside((tab, purpose), family)
                self._left.pop(job, None)
                self._jobs[tab, purpose], self._files[tab, purpose] = job, file
                job.watched, job.family = time.monotonic(), family
                self._make_room(tab)
            return job

    def ended(self, key: Hashable) -> Job[Any] | None:
        return self._ended.get(key)

    def cancel(self, tab: str, purpose: str) -> None:
        """Ask the running jobs to end. They keep what they have found."""
        with self._lock:
            for slot in self._slots(tab, purpose):
                if self._jobs[slot].is_running:
                    self._jobs[slot].stop.set()

    def restart(self, tab: str, purpose: str) -> None:
        """Start the held jobs, and discard the cancelled ones, so that they start when they are next asked for."""
        with self._lock:
            for job in {self._jobs[slot] for slot in self._slots(tab, purpose)}:
                if job.held_for:
                    job.start()
                elif job.stop.is_set():
                    self._ended.discard(job.key, job)
                    for slot in [slot for slot in self._slots(tab, "") if self._jobs[slot] is job]:
                        self._release(slot)

    def set_aside(self, tab: str, purpose: str, family: Hashable = None) -> None:
        """As if another job, of that family, took its place."""
        with self._lock:
            self._set_aside((tab, purpose), family)
            self._make_room(tab)

    def leave(self, tab: str) -> None:
        """The tab is closed or reloaded, which look the same. After a reload, the new page takes its jobs over."""
        with self._lock:
            for job, left in self._left.items():
                if left.slot[0] == tab:
                    self._left[job] = left._replace(until=min(left.until, time.monotonic() + RELOAD_SECONDS))
            for slot in sorted(self._slots(tab, ""), key=lambda slot: self._jobs[slot].watched):
                self._release(slot, RELOAD_SECONDS)
            self._make_room(tab)

    def forget(self, tab: str | None = None) -> None:
        """Drop the jobs of one tab, or of all."""
        with self._lock:
            self._forget(tab)

    def tidy(self) -> None:
        """Drop the jobs that no page asks about any more."""
        with self._lock:
            for slot in [slot for slot, job in self._jobs.items() if job.is_forgotten()]:
                self._release(slot)
            self._make_room(max(self._jobs, key=lambda slot: self._jobs[slot].watched, default=("", ""))[0])

    def _slots(self, tab: str | None, purpose: str) -> list[Slot]:
        own = (slot for slot in self._jobs if tab in (None, slot[0]))
        return [slot for slot in own if not purpose or f"{slot[1]}/".startswith(f"{purpose}/")]

    def _existing(self, tab: str, key: Hashable) -> Job[Any] | None:
        own = (self._jobs[slot] for slot in self._slots(tab, ""))
        return next((job for job in (*own, *self._left) if job.key == key), None) or self._ended.get(key)

    def _new(self, key: Hashable, work: Callable[[Job[T]], T], memory: int) -> Job[T]:
        job = Job(key, work, self._keep)
        if memory > MAX_UNASKED_BYTES:
            job.held_for = memory
        else:
            job.start()
        return job

    def _keep(self, job: Job[Any]) -> None:
        """A cancelled job never displaces another tab's result."""
        if not job.is_dropped and not (job.stop.is_set() and self._ended.get(job.key)):
            self._ended.put(job.key, job, job.weight)

    def _set_aside(self, slot: Slot, family: Hashable) -> None:
        for job, left in self._left.items():
            if left.slot == slot and job.family != family:
                self._left[job] = left._replace(until=min(left.until, time.monotonic() + SLIP_SECONDS))
        if slot in self._jobs:
            own = self._jobs[slot].family
            self._release(slot, 0 if own is None else UNWATCHED_SECONDS if own == family else SLIP_SECONDS)

    def _release(self, slot: Slot, seconds: float = 0) -> None:
        """Unless another purpose has it too, a running job ends after so many seconds."""
        job = self._jobs.pop(slot)
        del self._files[slot]
        if job in self._jobs.values():
            return
        if seconds and job.is_running:
            self._left[job] = _Left(slot, time.monotonic() + seconds)
        else:
            self._drop(job)

    def _drop(self, job: Job[Any]) -> None:
        self._left.pop(job, None)
        if not job.ended.is_set() and self._ended.get(job.key) is not job:
            job.is_dropped = True
            job.stop.set()

    def _forget(self, tab: str | None) -> None:
        for slot in self._slots(tab, ""):
            self._release(slot)
        for job in [job for job, left in self._left.items() if tab in (None, left.slot[0])]:
            self._drop(job)

    def _make_room(self, asking: str) -> None:
        """A tab that is at work keeps its results, or a page that needs many would make them again and again."""
        for job in [job for job, left in self._left.items() if left.until < time.monotonic() or not job.is_running]:
            self._drop(job)
        for job in list(self._left)[:-MAX_LEFT_RUNNING]:
            self._drop(job)
        at_work = {asking, *(tab for (tab, _), job in self._jobs.items() if job.is_running)}
        for slot, job in sorted(self._jobs.items(), key=lambda entry: entry[1].watched):
            is_crowded = len(self._jobs) > MAX_JOBS
            if not is_crowded and total(each.weight for each in self._jobs.values()) <= MAX_KEPT_BYTES:
                break
            if is_crowded or slot[0] not in at_work or time.monotonic() - job.watched > UNWATCHED_SECONDS:
                self._release(slot)
