"""Long work in threads. A result is filed under a key that says what it was computed for, and is found by no other."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from workbench.dashboard.session.cache import Cache
from workbench.dashboard.session.errors import log_if_defect

T = TypeVar("T")

MAX_JOBS = 256
MAX_KEPT_WEIGHT = 256 * 2**20
MAX_UNASKED_BYTES = 512 * 2**20  # work that takes more memory waits for a click
LEAST_WEIGHT = 2**20  # so that the number of small results is capped too
BYTES_PER_BUFFER = 250
UNWATCHED_SECONDS = 180  # a browser lets a tab in the background poll only once a minute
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


class Job(Generic[T]):
    """Runs `work(job)` in a thread. The work should heed `stop`, and may set `result`, `doing` and `weight`."""

    def __init__(self, key: Hashable, work: Callable[["Job[T]"], T], on_end: Callable[["Job[T]"], None]) -> None:
        self.key = key
        self.stop = threading.Event()
        self.result: T | None = None
        self.error: Exception | None = None
        self.doing = "Starting"
        self.weight = LEAST_WEIGHT  # about how many bytes the result holds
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
            on_end(self)
        except Exception as error:
            log_if_defect(error)
            self.result, self.error = None, error
        finally:
            self.ended.set()

    def outcome(self, patience: float = 0) -> JobOutcome[T]:
        """After waiting that many seconds at most. A dropped job never counts as ended, since it was cut short."""
        self.watched = time.monotonic()
        has_ended = self.ended.wait(0 if self.held_for else max(patience, 0)) and not self.is_dropped
        error, seconds = self.error if has_ended else None, time.monotonic() - self.started
        return JobOutcome(self.result, error, has_ended, self.stop.is_set(), self.doing, seconds, self.held_for)

    def is_forgotten(self) -> bool:
        return time.monotonic() - self.watched > (KEPT_SECONDS if self.ended.is_set() else UNWATCHED_SECONDS)


class Jobs:
    """A running job belongs to one browser tab, which has at most one for each purpose. Ended jobs serve every tab.

    A purpose can have parts, as `compare/max` is one of `compare`. Cancelling or restarting reaches them all.
    """

    def __init__(self) -> None:
        self._jobs: dict[tuple[str, str], Job[Any]] = {}
        self._files: dict[tuple[str, str], str] = {}
        self._ended: Cache[Job[Any]] = Cache(MAX_KEPT_WEIGHT, lambda job: max(job.weight, LEAST_WEIGHT))
        self._lock = threading.Lock()

    def run(
        self, tab: str, purpose: str, key: Hashable, work: Callable[[Job[T]], T], file: str = "", memory: int = 0
    ) -> Job[T]:
        """The job for `key`, started now if there is none.

        It replaces the tab's earlier job of that purpose, and all that were about another `file`.
        """
        with self._lock:
            for slot in self._slots(tab, ""):
                if self._files[slot] != file:
                    self._drop(slot)
            job = self._jobs.get((tab, purpose))
            if job is None or job.key != key:
                self._drop((tab, purpose))
                job = self._jobs[tab, purpose] = self._ended.get(key) or self._new(key, work, memory)
                job.watched, self._files[tab, purpose] = time.monotonic(), file
            if len(self._jobs) > MAX_JOBS:
                self._drop(min(self._jobs, key=lambda slot: self._jobs[slot].watched))
            return job

    def _new(self, key: Hashable, work: Callable[[Job[T]], T], memory: int) -> Job[T]:
        job = Job(key, work, self._keep)
        if memory > MAX_UNASKED_BYTES:
            job.held_for = memory
        else:
            job.start()
        return job

    def ended(self, key: Hashable) -> Job[Any] | None:
        return self._ended.get(key)

    def cancel(self, tab: str, purpose: str) -> None:
        """Ask the running jobs to end. They keep what they have found."""
        with self._lock:
            for slot in self._slots(tab, purpose):
                if not (self._jobs[slot].ended.is_set() or self._jobs[slot].held_for):
                    self._jobs[slot].stop.set()

    def restart(self, tab: str, purpose: str) -> None:
        """Start the held jobs, and discard the cancelled ones, so that they start when they are next asked for."""
        with self._lock:
            for slot in self._slots(tab, purpose):
                if self._jobs[slot].held_for:
                    self._jobs[slot].start()
                elif self._jobs[slot].stop.is_set():
                    self._ended.discard(self._jobs[slot].key, self._jobs[slot])
                    self._drop(slot)

    def forget(self, tab: str | None = None, purpose: str = "") -> None:
        """Drop the jobs of one tab, or of all."""
        with self._lock:
            for slot in self._slots(tab, purpose):
                self._drop(slot)

    def tidy(self) -> None:
        """Drop the jobs that no page asks about any more."""
        with self._lock:
            for slot in [slot for slot, job in self._jobs.items() if job.is_forgotten()]:
                self._drop(slot)

    def _slots(self, tab: str | None, purpose: str) -> list[tuple[str, str]]:
        own = (slot for slot in self._jobs if tab in (None, slot[0]))
        return [slot for slot in own if not purpose or f"{slot[1]}/".startswith(f"{purpose}/")]

    def _keep(self, job: Job[Any]) -> None:
        """A cancelled job never displaces another tab's result."""
        if not job.is_dropped and not (job.stop.is_set() and self._ended.get(job.key)):
            self._ended.put(job.key, job)

    def _drop(self, slot: tuple[str, str]) -> None:
        job = self._jobs.pop(slot, None)
        self._files.pop(slot, None)
        if job and not job.ended.is_set() and self._ended.get(job.key) is not job:
            job.is_dropped = True
            job.stop.set()
