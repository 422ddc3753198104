"""The quick way through a text: each stretch without spaces is cut once, and then looked up."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from operator import itemgetter
from typing import cast

from geiton.text.tokenizer.atoms import CHUNK, SEPARATORS
from geiton.text.tokenizer.marks import upcoming_class
from geiton.text.tokenizer.multiword import Piece
from geiton.text.tokenizer.segmentation import Cut

_SPACED_CHUNK = re.compile(f"[{SEPARATORS}]*+[^{SEPARATORS}]++|[{SEPARATORS}]++")
_PLAIN = re.compile(r"(\s*+)([0-9A-Za-zΆΈ-ΊΌΎ-ΡΣ-ώ]++)(,?)")
_LONGEST_WITH_CONTEXT = 40
_LONGEST_CACHED = 48
_CACHED_CHUNKS = 1 << 16

_Entry = tuple[tuple[str, ...], tuple[int, ...]]
"""A chunk's pieces, and the steps from the last chunk's end to each one's start and end."""


class ChunkCache(dict[str, _Entry | None]):
    """Keyed by a chunk with the spaces before it. Threads may share it.

    A final dot may belong to its word or not, depending on what follows. Such a chunk has None,
    and is kept again with a space and the class of the next character behind it.
    """

    def __init__(self, cut: Callable[[str, str], Sequence[Piece]], longest_to_cut: int) -> None:
        self._cut = cut
        self._longest_to_cut = longest_to_cut

    def __missing__(self, key: str) -> _Entry | None:
        plain = _PLAIN.fullmatch(key)
        entry: _Entry | None
        if plain and len(word := plain[2]) > self._longest_to_cut:
            steps = plain.end(1), len(word)
            entry = ((word, ","), (*steps, 0, 1)) if plain[3] else ((word,), steps)
        else:
            entry = None if key[-1] == "." else self._entry(key)
        if len(key) <= _LONGEST_CACHED:
            if len(self) >= _CACHED_CHUNKS:
                self.clear()
            self[key] = entry
        return entry

    def _entry(self, key: str) -> _Entry:
        found = CHUNK.search(key)
        if found is None:
            return (), ()
        chunk = found[0]
        upcoming = key[found.end() + 1 :] if len(chunk) <= _LONGEST_WITH_CONTEXT else ""
        pieces = self._cut(chunk, upcoming)
        steps, position = [], -found.start()
        for _, start, end in pieces:
            steps += [start - position, end - start]
            position = end
        return tuple([form for form, _, _ in pieces]), tuple(steps)

    def cut(self, text: str, start: int, end: int) -> Cut:
        keys = _SPACED_CHUNK.findall(text, start, end)
        entries = list(map(self.__getitem__, keys))
        index, position = 0, start
        for _ in range(entries.count(None)):
            dotted = entries.index(None, index) + 1
            position += sum(map(len, keys[index:dotted]))
            index = dotted
            entries[index - 1] = self[f"{keys[index - 1]} {upcoming_class(text, position) or 'A'}"]
        settled = cast(list[_Entry], entries)
        forms = list(chain.from_iterable(map(itemgetter(0), settled)))
        bounds = accumulate(chain.from_iterable(map(itemgetter(1), settled)), initial=start)
        next(bounds)
        return forms, list(zip(bounds, bounds, strict=True))
