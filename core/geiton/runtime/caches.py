"""A bounded cache of what follows from a word's form alone."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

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
            missing = [form for form in dict.fromkeys(forms) if form not in values]
        fresh = dict(zip(missing, self._compute(missing) if missing else (), strict=True))
        found = [fresh[form] if form in fresh else values[form] for form in forms]
        if len(values) + len(fresh) > MAX_FORMS:
            values = self._values = {}
        values.update((f, fresh[f]) for f in missing[:MAX_FORMS] if len(f) <= LONGEST_CACHED_FORM)
        return found
