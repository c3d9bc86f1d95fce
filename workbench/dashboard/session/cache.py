"""A small cache that threads can share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Drops the entries used longest ago once their weights exceed `limit`. The newest always stays."""

    def __init__(self, limit: int, weigh: Callable[[T], int] = lambda value: 1) -> None:
        self._limit, self._weigh = limit, weigh
        self._entries: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._entries[key] = value
            self._entries.move_to_end(key)
            while len(self._entries) > 1 and sum(map(self._weigh, self._entries.values())) > self._limit:
                self._entries.popitem(last=False)
        return value

    def discard(self, key: Hashable, value: T) -> None:
        """Remove the entry, unless it has been given another value."""
        with self._lock:
            if self._entries.get(key) is value:
                del self._entries[key]
