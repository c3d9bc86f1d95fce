"""How long the search for an order may go on."""

import threading
import time
from dataclasses import dataclass


@dataclass
class OrderLimits:
    """A unit of work is one node tried after one set of nodes."""

    work: float
    deadline: float | None
    stop: threading.Event

    def is_spent(self) -> bool:
        return self.work <= 0 or self.must_stop()

    def must_stop(self) -> bool:
        return self.stop.is_set() or (self.deadline is not None and time.monotonic() > self.deadline)
