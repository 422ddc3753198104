"""Words as an encoder's pieces, and long sentences as windows that it can read."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.runtime.caches import FormCache

MAX_WORD_PIECES = 24
"""A longer word, such as an address, loses its middle."""


class PieceRange(NamedTuple):
    """A run of a sentence's pieces that is read together, and the part that it reads best."""

    read: range
    kept: range


def windows(length: int, size: int) -> Iterator[PieceRange]:
    """Cover so many pieces. Each is kept once, with context on every side that has some."""
    margin, done = size // 4, 0
    while done < length:
        start = max(min(done - margin, length - size), 0)
        end = min(start + size, length)
        kept = range(done, done := end if end == length else end - margin)
        yield PieceRange(range(start, end), kept)


class SubwordTokenizer:
    """Cuts each word by itself, so that no piece spans two. Threads may share it."""

    def __init__(self, tokenizer: Any) -> None:
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True  # "[SEP]" in a text is text.
        self.padding: int = tokenizer.pad_token_id or 0
        self._unknown: int = (
            self.padding if tokenizer.unk_token_id is None else tokenizer.unk_token_id
        )
        framed = self._backend.encode(["a"], is_pretokenized=True)
        inside = [place for place, word in enumerate(framed.word_ids) if word is not None]
        self.opening: list[int] = framed.ids[: inside[0]]
        self.closing: list[int] = framed.ids[inside[-1] + 1 :]
        self._of_forms = FormCache(lambda forms: [self._cut_word(form) for form in forms])

    def cut(self, forms: Sequence[str]) -> tuple[list[int], NDArray[np.int64]]:
        """Give a sentence's pieces, and (words, 2): the places of each word's first and last."""
        words = self._of_forms(forms)
        offsets = np.cumsum([0, *map(len, words)])
        return list(chain.from_iterable(words)), np.stack([offsets[:-1], offsets[1:] - 1], axis=1)

    def _cut_word(self, form: str) -> list[int]:
        text = form.encode(errors="replace").decode()  # The tokenizer refuses a lone surrogate.
        ids: list[int] = self._backend.encode(
            [text], is_pretokenized=True, add_special_tokens=False
        ).ids
        del ids[MAX_WORD_PIECES // 2 : -MAX_WORD_PIECES // 2]
        return ids or [self._unknown]
