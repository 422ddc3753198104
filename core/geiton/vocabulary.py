"""A bounded cache of what follows from a word's form alone."""

from collections.abc import Callable, Sequence
from itertools import filterfalse
from typing import Generic, TypeVar, cast

Value = TypeVar("Value")

MAX_FORMS = 50_000
LONGEST_CACHED_FORM = 64


class FormCache(Generic[Value]):
    """Works out the forms that it lacks in one batch. Threads may share it: entries are only ever
    added, and a full cache is replaced rather than emptied."""

    def __init__(self, compute: Callable[[list[str]], Sequence[Value]]) -> None:
        self._compute = compute
        self._values: dict[str, Value] = {}

    def __len__(self) -> int:
        return len(self._values)

    def __call__(self, forms: Sequence[str]) -> list[Value]:
        values = self._values
        try:
            return list(map(values.__getitem__, forms))
        except KeyError:
            missing = list(dict.fromkeys(filterfalse(values.__contains__, forms)))
        fresh = dict(zip(missing, self._compute(missing) if missing else (), strict=True))
        found = list(map(fresh.get, forms, map(values.get, forms)))
        if len(values) + len(fresh) > MAX_FORMS:
            values = self._values = {}
        if len(fresh) > MAX_FORMS or max(map(len, missing), default=0) > LONGEST_CACHED_FORM:
            fresh = {f: fresh[f] for f in missing[:MAX_FORMS] if len(f) <= LONGEST_CACHED_FORM}
        values.update(fresh)
        return cast(list[Value], found)
