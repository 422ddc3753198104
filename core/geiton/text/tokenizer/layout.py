"""What a text's lines show: paragraphs, headings, lists, quotations and tables.

They end sentences, in plain text and in Markdown. Wrapping does not.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import DIRECTION_MARKS
from geiton.text.tokenizer.cleaning import HYPHENS, IN_WORD
from geiton.text.tokenizer.languages import Language

_WRAPPED_WIDTHS = range(60, 133)
_LONGEST_LINKING_WORD = 4
_LONGEST_HEADING = 200
_NARROWEST_COLUMN = 30
LINE_CONTEXT = 4 * _WRAPPED_WIDTHS.stop
"""So many characters before a place are enough to tell what the line breaks after it mean."""

_NUMBER = r"\d{1,3}(?:\.\d{1,2}){0,5}"
_ROMAN = "[ivx]{2,5}|[IVXΙΧ]{2,5}"
# Letters count the items too: a, iv, and the Greek στ and ιβ.
_LETTERS = rf"(?:[^\W\d_]|{_ROMAN}|(?i:[ικλ]?στ|[ικλ][αβγδεζηθ]))['΄ʹ’]?"
_FIGURES = rf"(?:[A-ZΑ-Ω]\.)?{_NUMBER}(?:\.?[^\W\d_])?"
_FIRST = frozenset("1aiαAIΑ")
_LONGEST_LETTERS = 6
_ITEM = lazy_pattern(
    rf"""(?x) [*_«“]{{0,2}} (?:
        (?P<bullet> [•▪◦‣●○■□►➢✓✔·] )
      | (?P<bracketed> \(? (?: {_FIGURES} | {_LETTERS} | [a-zα-ω]{{2}} ) \) | \[\^?\d{{1,3}}\]:? )
      | [*+–—―-] | (?: §\ ? )? (?: {_FIGURES} | {_ROMAN} ) \.
      | (?P<letter> {_LETTERS} ) \.
      | (?P<section> (?: \d{{1,2}} | [A-ZΑ-Ω] ) (?:\.\d{{1,2}}){{1,5}} )
    ) [*_]{{0,2}} (?: \s++ | (?<=•) ) | (?P<glued> [–—―-] ) (?=[^\W\d])"""
)
_COUNTER = rf"(?:{_FIGURES}[^\W\d_]?|{_LETTERS})"
_DIVISION = lazy_pattern(rf"([^\W\d_]{{4,12}}) (?:{_COUNTER}|\d{{4}})\.?(?!\S)")
# A row of marks, such as `--` or `***`, parts two sections and may be a sentence.
_MARKUP = lazy_pattern(r"(?:(?:[>*•–—―-]|#{1,6})(?:\s++|$)){0,8}(?:(?:[*_«“]{1,2}|§ ?)(?=[^\W_]))?")
_NUMBERING = lazy_pattern(rf"\(?{_COUNTER}[.)]|(?:\d{{1,2}}|[A-ZΑ-Ω])\.{_NUMBER}|\[[\d:]{{1,8}}\]|")
_ONE_SENTENCE = re.compile(r"\s*+(?:#{1,6}\s|={2,6} ?\w|\|)")
"""The headings of Markdown and of wikis, and the rows of tables."""
_BY_ITSELF = lazy_pattern(rf"{_ONE_SENTENCE.pattern}|```|~~~|(?:[-=*_|:+]\s*+){{3,}}+$|$")
_QUOTED = lazy_pattern(r"(?:>\s*+)*+")
_IN_WORD = lazy_pattern(IN_WORD)
_EMPHASIS = f"*_[{DIRECTION_MARKS}"


class TextBlock(NamedTuple):
    """A stretch of text that no sentence runs out of."""

    start: int
    end: int
    opens_paragraph: bool


def blocks(text: str, language: Language, *, each_line: bool) -> Iterator[TextBlock]:
    """Cut a text at the line breaks that end a sentence or, with `each_line`, at all of them."""
    lines = text.splitlines(keepends=True)
    overlong = sum(len(line) > _WRAPPED_WIDTHS.stop for line in lines)
    may_wrap = 10 * overlong < len(lines)
    start = end = position = 0
    first = previous = ""
    opens_paragraph, after_blank = True, False
    for whole in lines:
        if line := whole.strip():
            if previous and (
                each_line or after_blank or _stands_apart(language, first, previous, line, may_wrap)
            ):
                yield TextBlock(start, end, opens_paragraph)
                start, opens_paragraph, first = position, after_blank, ""
            first, previous, end = first or line, line, position + len(whole.rstrip())
        after_blank = not line or whole[-1] in "\f\u2029"
        position += len(whole)
    if previous:
        yield TextBlock(start, end, opens_paragraph)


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
    opening = first
    if not (first[0].isalnum() and line[0].isalnum() and head[0].isalnum()):
        (depth, line), (next_depth, following) = _unquoted(line), _unquoted(following)
        if depth != next_depth or _BY_ITSELF.match(line) or _BY_ITSELF.match(following):
            return True
        opening = _unquoted(first)[1]
    item = _item(following)
    item = None if item and _is_running_text(language, opening, line, item) else item
    is_sure = item and (item["bullet"] or item["bracketed"])
    is_broken = line[-1] in HYPHENS and _IN_WORD.match(line[-2:-1])
    if is_broken and _IN_WORD.match(following) and not is_sure:
        return False
    next_word, last_word = following.split(maxsplit=1)[0], line.rsplit(maxsplit=1)[-1]
    width = len(line) + len(next_word)
    is_wrapped = may_wrap and width >= _WRAPPED_WIDTHS.start and len(line) < _WRAPPED_WIDTHS.stop
    is_linking = last_word.islower() and len(last_word) <= _LONGEST_LINKING_WORD
    is_capital = next_word.lstrip(_EMPHASIS)[:1].isupper()
    stands_apart = is_capital and len(last_word) > 1 and not (is_wrapped or line[-1] == ",")
    if stands_apart and not (item or is_linking):
        return True  # Most texts with a sentence or a paragraph on each line, quickly.
    item_above, division = _item(opening), _division(language, opening)
    if division and division.end() == len(line) and opening == line:
        return True
    is_item = bool(item_above or division)
    if is_item and is_linking:  # Few items are wrapped, so their last word must be sure to link.
        is_linking = language.fold(last_word) in language.linking_words
    if item:
        # A dash, a number or an initial may also open a line of running text.
        if is_sure or line[-1] in ":.;·" or (is_item and not item["letter"]):
            return True
        if item["letter"]:
            return bool(item_above and item_above["letter"]) or not (is_wrapped or is_linking)
        return not is_wrapped
    return stands_apart and not is_linking


def _item(line: str) -> re.Match[str] | None:
    head = line[: _LONGEST_LETTERS + 1]
    return None if head[:1].isalpha() and "." not in head and ")" not in head else _ITEM.match(line)


def _is_running_text(language: Language, opening: str, line: str, item: re.Match[str]) -> bool:
    """Tell what only looks like an item, after a `line` of a block that starts with `opening`."""
    mark, after = item.string[0], item.string[item.end() :][:1]
    counter, above = _counter(item), _counter(_item(opening))
    if item["section"]:  # 3.5 million
        return not after.isupper()
    if item["glued"]:  # —he said—
        return after.islower() and line[-1].isalpha() and mark not in (opening[0], line[0])
    if _is_next(counter, above):
        return False
    if item["letter"]:  # p. 12, κ. Νίκου
        return counter not in _FIRST and (after.isdigit() or counter in language.abbreviations)
    if item["bracketed"] and mark not in "([":  # (see Table / 3)
        return line.rfind("(") > line.rfind(")")
    if item["bracketed"] and line[-1].isalpha() and len(line) >= _NARROWEST_COLUMN:
        # within thirty / (30) days, or one / (1) day
        return counter not in _FIRST or len(line.split()[-1]) <= _LONGEST_LINKING_WORD
    return False


def _counter(item: re.Match[str] | None) -> str:
    return "".join(filter(str.isalnum, item[0])) if item else ""


def _is_next(counter: str, above: str) -> bool:
    """Tell whether an item may follow another in one list: 4 after 3, c after b, iv after iii."""
    if counter.isdecimal() and above.isdecimal():
        return int(counter) == int(above) + 1
    if len(counter) == len(above) == 1:
        return ord(counter) == ord(above) + 1
    return counter.isalpha() and above.isalpha() and counter.islower() == above.islower()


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
