"""Work that is put off until it is needed, and then done once."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

_Value = TypeVar("_Value")
_LONGEST_KEY = 60


class _LazyPattern:
    def __init__(self, pattern: str, module: str) -> None:
        self.pattern, self._module = pattern, module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(import_module(self._module).compile(self.pattern), name)
        setattr(self, name, value)
        return value


def lazy_pattern(pattern: str, *, unicode: bool = False) -> re.Pattern[str]:
    """Give a stand-in for a pattern, which compiles it when one of its methods is first used.

    A short command needs few of our patterns, and some take milliseconds. With `unicode`, the
    pattern is one for `regex`, which has Unicode's properties and is slow to import.
    """
    return cast(re.Pattern[str], _LazyPattern(pattern, "regex" if unicode else "re"))


class Memo(dict[str, _Value]):
    """The results of a function of short strings, at most `size` of them. Threads may share it.

    A hit is quicker than one of `lru_cache`, and long strings are not kept.
    """

    __slots__ = ("_function", "_size")

    def __init__(self, function: Callable[[str], _Value], size: int) -> None:
        self._function, self._size = function, size

    def __missing__(self, key: str) -> _Value:
        value = self._function(key)
        if len(key) <= _LONGEST_KEY:
            if len(self) >= self._size:
                self.clear()
            self[key] = value
        return value
