"""What a text's lines show: paragraphs, headings, lists, quotations and tables.

They end sentences, in plain text and in Markdown. Wrapping does not.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from geiton.text.spelling import DIRECTION_MARKS
from geiton.text.tokenizer.languages import Language

LINE_BREAK = re.compile(r"[\n\r\v\f\x85\u2028\u2029](?:(?<=\r)\n)?")
_WRAPPED_WIDTHS = range(60, 133)
_LONGEST_LINKING_WORD = 4
_LONGEST_HEADING = 200
LINE_CONTEXT = 4 * _WRAPPED_WIDTHS.stop
"""So many characters before a place are enough to tell what the line breaks after it mean."""

_NUMBER = r"\d{1,3}(?:\.\d{1,2}){0,5}"
# Letters count the items too: a, iv, and the Greek στ and ιβ.
_LETTERS = r"(?:[^\W\d_]|[ivx]{2,4}|[IVX]{2,4}|(?i:[ικλ]?στ|[ικλ][αβγδεζηθ]))['΄ʹ’]?"
_LONGEST_LETTERS = 6
_ITEM = re.compile(
    rf"""(?x) [*_]{{0,2}} (?:
        (?P<certain> [•▪◦‣●○■□►➢✓✔·] | \(? (?: {_NUMBER}[^\W\d_]? | {_LETTERS} ) \)
          | \[\^?\d{{1,3}}\]:? )
      | [*+–—―-] | [–—―](?=\w) | (?: {_NUMBER}[^\W\d_]? | [ivxIVX]{{2,4}} ) \.
      | (?P<letter> {_LETTERS} \. )
      | (?P<section> \d{{1,2}} (?:\.\d{{1,2}}){{1,5}} )
    ) [*_]{{0,2}} (?: \s++ | (?<=[–—―•]) )"""
)
_COUNTER = rf"(?:{_NUMBER}[^\W\d_]{{0,2}}|{_LETTERS})"
_DIVISION = re.compile(rf"([^\W\d_]{{4,12}}) {_COUNTER}\.?(?!\S)")
# A row of marks, such as `--` or `***`, parts two sections and may be a sentence.
_MARKUP = re.compile(r"(?:(?:[>*•–—―-]|#{1,6})(?:\s++|$)){0,8}(?:[*_]{1,2}(?=[^\W_]))?")
_NUMBERING = re.compile(rf"\(?{_COUNTER}[.)]|\d{{1,2}}\.{_NUMBER}|")
_ONE_SENTENCE = re.compile(r"\s*+(?:#{1,6}\s|\|)")
"""Markdown's headings and the rows of its tables."""
_BY_ITSELF = re.compile(rf"{_ONE_SENTENCE.pattern}|```|~~~|(?:[-=*_|:+]\s*+){{3,}}+$|$")
_QUOTED = re.compile(r"(?:>\s*+)*+")
_BROKEN_WORD = re.compile(r"[\w\u0300-\u036f][-\u2010\u00ad]")
_EMPHASIS = f"*_[{DIRECTION_MARKS}"


class TextBlock(NamedTuple):
    """A stretch of text that no sentence runs out of."""

    start: int
    end: int
    opens_paragraph: bool


def blocks(text: str, language: Language, *, each_line: bool) -> Iterator[TextBlock]:
    """Cut a text at the line breaks that end a sentence or, with `each_line`, at all of them."""
    lines = list(_lines(text))
    overlong = sum(end - start >= _WRAPPED_WIDTHS.stop for start, end, _ in lines)
    may_wrap = 10 * overlong < len(lines)
    start = end = 0
    first = previous = ""
    opens_paragraph, after_blank = True, False
    for line_start, line_end, is_paragraph_end in lines:
        if line := text[line_start:line_end].strip():
            if previous and (
                each_line or after_blank or _stands_apart(language, first, previous, line, may_wrap)
            ):
                yield TextBlock(start, end, opens_paragraph)
                start, opens_paragraph, first = line_start, after_blank, ""
            first, previous, end = first or line, line, line_end
        after_blank = not line or is_paragraph_end
    if previous:
        yield TextBlock(start, end, opens_paragraph)


def _lines(text: str) -> Iterator[tuple[int, int, bool]]:
    start = 0
    for found in LINE_BREAK.finditer(text):
        yield start, found.start(), found[0] in "\f\u2029"
        start = found.end()
    yield start, len(text), True


def _unquoted(line: str) -> tuple[int, str]:
    """Give how deep a line is in Markdown's or a mail's quotations, and what it says."""
    rest = _QUOTED.sub("", line, count=1) if line[0] == ">" else line
    return line.count(">", 0, len(line) - len(rest)), rest.lstrip(DIRECTION_MARKS)


def _stands_apart(
    language: Language, first: str, line: str, following: str, may_wrap: bool
) -> bool:
    """Tell a heading, list item or one-line paragraph from a line that was wrapped.

    `first` is the line that opens the block of `line`.
    """
    runs_on = (may_wrap and len(line) in _WRAPPED_WIDTHS) or following[0].islower()
    head = following[:_LONGEST_LETTERS]
    if runs_on and line[0].isalnum() and head[0].isalpha() and "." not in head and ")" not in head:
        return False  # Most lines of wrapped text, quickly.
    (depth, line), (next_depth, following) = _unquoted(line), _unquoted(following)
    if depth != next_depth or _BY_ITSELF.match(line) or _BY_ITSELF.match(following):
        return True
    item = _ITEM.match(following)
    if _BROKEN_WORD.match(line[-2:]) and following[0].isalnum() and not (item and item["certain"]):
        return False
    next_word, last_word = following.split(maxsplit=1)[0], line.rsplit(maxsplit=1)[-1]
    width = len(line) + len(next_word)
    is_wrapped = may_wrap and width >= _WRAPPED_WIDTHS.start and len(line) < _WRAPPED_WIDTHS.stop
    opening = _unquoted(first)[1]
    item_above, division = _ITEM.match(opening), _division(language, opening)
    if division and division.end() == len(line) and opening == line:
        return True
    is_item = bool(item_above or division)
    is_linking = last_word.islower() and len(last_word) <= _LONGEST_LINKING_WORD
    if is_item and is_linking:  # Few items are wrapped, so their last word must be sure to link.
        is_linking = language.fold(last_word) in language.linking_words
    if item and (not item["section"] or following[item.end() :][:1].isupper()):
        # A dash, a number or an initial may also open a line of running text.
        if item["certain"] or line[-1] in ":.;·" or (is_item and not item["letter"]):
            return True
        if item["letter"]:
            return bool(item_above and item_above["letter"]) or not (is_wrapped or is_linking)
        return not is_wrapped
    is_capital = next_word.lstrip(_EMPHASIS)[:1].isupper()
    return is_capital and len(last_word) > 1 and not (is_wrapped or is_linking or line[-1] == ",")


def _division(language: Language, line: str) -> re.Match[str] | None:
    """Match a word and a number such as `Article 5` at the start of a heading."""
    found = _DIVISION.match(line) if line[:1].isupper() else None
    return found if found and language.fold(found[1]) in language.divisions else None


def is_one_sentence(text: str, start: int, end: int) -> bool:
    """Tell a heading or a row of a table, whatever marks it holds."""
    return end - start <= _LONGEST_HEADING and bool(_ONE_SENTENCE.match(text, start, end))


def is_only_marker(language: Language, text: str) -> bool:
    """Tell whether a text only opens a heading or an item, as `### 1.2.` and `Table 3.` do."""
    rest = _MARKUP.sub("", text, count=1).rstrip()
    rest = rest.rstrip("*_") or rest
    found = _division(language, rest) or _NUMBERING.fullmatch(rest)
    return bool(found and found.end() == len(rest))
