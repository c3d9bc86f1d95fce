"""Sharing a time limit between the search, writing its result, and comparing that with the original."""

import time

GRACE_SECONDS = 2.0  # a step that is expected to be this short is taken even if it ends late
LEAST_SHARE = 0.2  # of the limit, which the search then gets


class Clock:
    """Writing a model takes about as long as it took to read and plan the original, and comparing takes longer."""

    def __init__(self, limit: float | None) -> None:
        self._limit, self._started = limit, time.monotonic()
        self._step = 0.0
        self.deadline = limit and self._started + limit

    def end_of_search(self) -> float | None:
        """To be asked once the original has been planned."""
        if not (self.deadline and self._limit):
            return None
        now = time.monotonic()
        self._step = now - self._started
        least = LEAST_SHARE * self._limit if self._step < GRACE_SECONDS else 0
        return max(self.deadline - 2 * self._step, now + least)

    def seconds_to_compare(self) -> float | None:
        """0 if it is not worth starting; None without a limit."""
        if not self.deadline:
            return None
        left = max(self.deadline - time.monotonic(), GRACE_SECONDS)
        return left if left > self._step else 0
