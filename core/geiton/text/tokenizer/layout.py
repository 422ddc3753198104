"""What line breaks say about a text: paragraphs and headings end sentences, wrapping does not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
_LIST_ITEM = re.compile(r"[•▪◦‣*–—-]\s|\d{1,2}[.)]\s")
_WRAPPED_WIDTHS = range(60, 133)
_LONGEST_LINKING_WORD = 4
LINE_CONTEXT = 4 * _WRAPPED_WIDTHS.stop
"""So many characters before a place are enough to tell what the line breaks after it mean."""


class Block(NamedTuple):
    """A stretch of text that no sentence runs out of."""

    start: int
    end: int
    opens_paragraph: bool


def blocks(text: str, *, each_line: bool) -> Iterator[Block]:
    lines = list(_lines(text))
    overlong = sum(end - start >= _WRAPPED_WIDTHS.stop for start, end, _ in lines)
    may_wrap = 10 * overlong < len(lines)
    start = end = 0
    previous, opens_paragraph, after_blank = "", True, False
    for line_start, line_end, is_paragraph_end in lines:
        line = text[line_start:line_end].strip()
        if line:
            if previous and (each_line or after_blank or _stands_apart(previous, line, may_wrap)):
                yield Block(start, end, opens_paragraph)
                start, opens_paragraph = line_start, after_blank
            previous, end = line, line_end
        after_blank = not line or is_paragraph_end
    if previous:
        yield Block(start, end, opens_paragraph)


def _lines(text: str) -> Iterator[tuple[int, int, bool]]:
    start = 0
    for found in _BREAK.finditer(text):
        yield start, found.start(), found[0] in "\f\u2029"
        start = found.end()
    yield start, len(text), True


def _stands_apart(line: str, following: str, may_wrap: bool) -> bool:
    """Tell a heading, list item or one-line paragraph from a line that was wrapped."""
    next_word = following.split(maxsplit=1)[0]
    is_full = len(line) + len(next_word) >= _WRAPPED_WIDTHS.start
    if may_wrap and is_full and len(line) < _WRAPPED_WIDTHS.stop:
        return False
    if _LIST_ITEM.match(following):
        return True
    last_word = line.rsplit(maxsplit=1)[-1]
    is_linking = last_word.islower() and len(last_word) <= _LONGEST_LINKING_WORD
    return next_word[0].isupper() and len(last_word) > 1 and not is_linking and line[-1] != ","
