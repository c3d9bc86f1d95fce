"""One tab asking once what to show."""

import time
from collections.abc import Callable, Hashable
from itertools import count
from typing import TypeVar

from engine import Model
from workbench.dashboard.session.jobs import Job, JobOutcome
from workbench.dashboard.session.query import Page, Query, read_record, request_in
from workbench.dashboard.session.request import PLAN_FILE
from workbench.dashboard.session.server_state import ServerState

T = TypeVar("T")

_PATIENCE = 0.5  # seconds; what is done by then appears without a spinner


class Visit:
    def __init__(self, state: ServerState, tab: str, query: Query) -> None:
        self.state, self.tab, self.query = state, tab, query
        self.request, self.page = request_in(query), read_record(Page, query)
        self.typed = self.request  # as the fields show it, with the values that `request` leaves out as refused
        self.original: Query | None = None  # the request for the open file, once `request` is that of its shrunk model
        self.refused: dict[str, str] = {}  # by key, why
        self.messages: dict[str, str] = {}  # by key, what is wrong with a field that only one page reads
        self.model: Model | None = None  # once it is read
        self.is_waiting = False  # for a job, so that the page should ask again
        self.is_plan_final = True  # False while a search may still replace it
        self._started = time.monotonic()

    def uploaded_plans(self) -> dict[str, str]:
        """Their files' names, by token. Those that share a name are numbered."""
        names: dict[str, str] = {}
        for token in dict.fromkeys(filter(None, [*self.page.plans.split(","), self.request.get(PLAN_FILE)])):
            name = self.state.files.name_of(token) or "an expired upload"
            numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
            names[token] = next(title for title in numbered if title not in names.values())
        return names

    def outcome(
        self, purpose: str, key: Hashable, work: Callable[[Job[T]], T], memory: int = 0, family: Hashable = None
    ) -> JobOutcome[T]:
        """How far the job for `key` has got. It is started if it is new.

        `memory` is about how many bytes the work takes while it runs. If that is much, it waits for the user's click.
        """
        job = self.state.jobs.run(self.tab, purpose, key, work, self.query["file"], memory, family)
        outcome = job.outcome(min(job.started, self._started) + _PATIENCE - time.monotonic())
        self.is_waiting |= not (outcome.has_ended or outcome.held_for)
        return outcome
