"""Offsets into a text, in the units that other programs count in."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

import regex

Unit = Literal["utf-16", "code-points", "graphemes"]
"""What a tool's offsets count."""
_GRAPHEME = regex.compile(r"\X")
_ASTRAL = regex.compile(r"[\U00010000-\U0010ffff]")


class Offsets:
    """Converts one text's offsets between code points and a tool's unit."""

    def __init__(self, text: str, unit: Unit) -> None:
        self._ours: Sequence[int] = range(len(text) + 1)
        self._theirs: Sequence[int] = self._ours
        if unit == "graphemes":
            self._ours = [0, *(found.end() for found in _GRAPHEME.finditer(text))]
            self._theirs = range(len(self._ours))
        elif unit == "utf-16" and _ASTRAL.search(text):
            self._theirs = list(accumulate((2 if c > "\uffff" else 1 for c in text), initial=0))

    def to_tool(self, offset: int) -> int:
        return self._theirs[bisect_left(self._ours, offset)]

    def from_tool(self, offset: int) -> int | None:
        """Give None for an offset outside the text, or between the halves of a character."""
        place = bisect_left(self._theirs, offset)
        return self._ours[place] if offset in self._theirs[place : place + 1] else None
