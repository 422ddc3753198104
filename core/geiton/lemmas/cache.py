"""The lemmas that have been worked out, by integer key."""

import threading
from collections.abc import Callable

import numpy as np

from geiton.kernels.hashing import number_keys, slots_for
from geiton.kernels.lemmas import Integers
from geiton.lemmas.guessing import Answers

_GROWTH = 4
_OBJECT_BYTES = 90


class AnswerCache:
    """Holds about `most` answers, and then starts again. Threads may share it."""

    def __init__(self, most: int, neighbors: int = 0) -> None:
        """An answer that lists so many `neighbors` counts as that many more."""
        most, self._bytes = most // (1 + neighbors), _OBJECT_BYTES * (1 + neighbors)
        self._most, self._size, self._lock = most, 0, threading.Lock()
        self._slots, self._keys = slots_for(0), np.zeros(0, np.int64)
        self._answers = Answers.blank(0)

    def __sizeof__(self) -> int:
        """Count the lemmas and neighbours, which the arrays only point to."""
        return min(self._size, len(self._keys)) * self._bytes

    def get(self, keys: Integers, compute: Callable[[Integers], Answers]) -> Answers:
        """Give each key's answer. `compute` gives the new ones, by their places in `keys`."""
        with self._lock:
            if self._size + len(keys) > len(self._keys):
                self._make_room(len(keys))
            # If `compute` fails, some keys have no answer, and the next call must start again.
            size, self._size = self._size, self._most + len(self._keys)
            numbers, new = number_keys(keys, self._slots, size)
            if len(new):
                added = slice(size, size + len(new))
                self._keys[added] = keys[new]
                self._answers.put(added, compute(new))
            self._size = size + len(new)
            return self._answers.take(numbers.astype(np.intp))

    def _make_room(self, more: int) -> None:
        kept = slice(self._size if self._size + more <= self._most else 0)
        keys, answers = self._keys[kept], self._answers.take(kept)
        room = max(more, min(_GROWTH * (len(keys) + more), self._most))
        self._size = self._most + room
        self._slots, self._keys = slots_for(room), np.empty(room, np.int64)
        self._answers = Answers.blank(room)
        self._keys[kept] = keys
        number_keys(keys, self._slots, 0)
        self._answers.put(kept, answers)
        self._size = len(keys)
