"""A cache with a limit in bytes, which threads can share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from workbench.dashboard.session.weights import Weight, total, weight_of

T = TypeVar("T")

MAX_ENTRIES = 256  # so that adding up stays quick


class Cache(Generic[T]):
    """Drops the entries used longest ago once they hold more than `limit` bytes. The newest always stays."""

    def __init__(self, limit: int, on_full: Callable[[], None] = lambda: None) -> None:
        self._limit, self._on_full = limit, on_full
        self._entries: OrderedDict[Hashable, tuple[T, Weight]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: T, weight: Weight | None = None) -> T:
        if self.get(key) is value:
            return value
        weight = weight or weight_of(value)
        with self._lock:
            self._entries[key] = value, weight
            self._entries.move_to_end(key)
            while len(self._entries) > 1 and self._is_overfull():
                self._entries.popitem(last=False)
                self._on_full()
        return value

    def discard(self, key: Hashable, value: T) -> None:
        """Remove the entry, unless it has been given another value."""
        with self._lock:
            if key in self._entries and self._entries[key][0] is value:
                del self._entries[key]

    def _is_overfull(self) -> bool:
        return len(self._entries) > MAX_ENTRIES or total(weight for _, weight in self._entries.values()) > self._limit
