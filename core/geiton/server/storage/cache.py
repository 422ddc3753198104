"""A bounded cache that threads share."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class Slots(Generic[T]):
    """Keeps the most recently used values. A value is made empty and filled under its own lock,
    so that loading one model does not hold up the others."""

    def __init__(self, size: int, make: Callable[[], T]) -> None:
        self._values: LRUCache[Hashable, T] = LRUCache(size)
        self._make = make
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T:
        with self._lock:
            if key not in self._values:
                self._values[key] = self._make()
            return self._values[key]

    def peek(self, key: Hashable) -> T | None:
        """Look without making room, so that names that do not exist push nothing out."""
        with self._lock:
            return self._values.get(key)

    def __len__(self) -> int:
        return len(self._values)
