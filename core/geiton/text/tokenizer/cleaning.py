"""Taking out of a text what is none of its words: leftover HTML, and line breaks inside words.

Words are cut from the cleaned text, and their offsets are then mapped back to the text as sent.
"""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from geiton.document import Span
from geiton.text.spelling import DIRECTION_MARKS, GREEK, GREEK_VOWELS
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.unspaced import Cut

Hyphenation = Callable[[str, str], str | None]
"""Gives what joins the halves of a word at a line's end: a hyphen, nothing, or None for neither."""

_INLINE = (
    "a|abbr|b|big|cite|code|del|em|font|i|ins|mark|nobr|o:p|q|s|small|span|strike|strong|tt|u|wbr"
)
_APART = "img|input|link|meta|sub|sup"
_BLOCK = (
    "article|aside|blockquote|body|br|button|caption|center|dd|div|dl|dt|figcaption|figure|footer"
    "|form|h[1-6]|head|header|hr|html|iframe|li|main|nav|ol|p|pre|script|section|style|table|tbody"
    "|td|tfoot|th|thead|title|tr|ul"
)
# A pattern that opens with a plain set of characters is searched for several times faster.
_NOISE = re.compile(
    rf"""(?x) [&<\-\u2010\u00ad] (?i:
        (?<=&) (?: amp; (?= (?:amp|apos|quot|lt|gt|nbsp|\#x?[\da-f]{{1,7}}); ) ){{0,3}}
        (?P<entity> [a-z][a-z\d]{{1,30}} | \#\d{{1,7}} | \#x[\da-f]{{1,6}} );
      | (?<=<) (?<!`<) (?:
            /? (?: (?P<block>{_BLOCK}) | (?P<apart>{_APART}) | {_INLINE} )
            (?: \s++ [\w:-]++ \s*+ = [^<>]*+ | \s*+ /? ) >
          | !-- [^<>]*+ (?<=--) > | !doctype [^<>]*+ >
        )
      | (?<= [\w\u0300-\u036f] [-\u2010\u00ad] ) [ \t]*+ (?: \r\n | [\n\r\x85\u2028] ) [ \t]*+
        (?= (?P<rest> [^\W_] [\w\u0300-\u036f]{{0,40}} ) )
    )"""
)
_LONGEST_HALF = 60
_LAST_WORD = re.compile(r"(?<![\w\u0300-\u036f])[\w\u0300-\u036f]++$")
_ADDRESS = re.compile(r"://|www\.|\w@")
_SHORTEST_HALF = 3
_ACCENTED = re.compile("[άέήίόύώΐΰ]")
# An enclitic gives a word a second accent, two syllables after its own: το αυτοκίνητό μου.
_BEFORE_ENCLITIC = re.compile(
    f"{_ACCENTED.pattern}[^{GREEK_VOWELS}]*[{GREEK_VOWELS}]+[^{GREEK_VOWELS}]*[αεο]?[άέήίό][ςν]?$"
)
_INVISIBLE = re.compile(f"[{DIRECTION_MARKS}\u200b]" * 2 + "*")


class CleanedText(NamedTuple):
    """A text in which some stretches were each replaced by one character, or by none."""

    text: str
    starts: Sequence[int] = ()
    """Where each replacement starts in `text`."""
    ends: Sequence[int] = ()
    shifts: Sequence[int] = (0,)
    """The number of characters lost before each replacement, and after the last."""
    breaks: Sequence[int] = ()
    """Where a tag such as `<br>` or `</p>` stood."""

    def passages(self) -> Iterator[Span]:
        return pairwise([0, *self.breaks, len(self.text)])

    def original(self, spans: Sequence[Span]) -> Sequence[Span]:
        """Give the spans of the original that cover these, without the tags at their edges."""
        _, starts, ends, shifts, _ = self
        if not starts:
            return spans
        return [
            (start + shifts[bisect_right(ends, start)], end + shifts[bisect_left(starts, end)])
            for start, end in spans
        ]


def clean(text: str, hyphenation: Hyphenation, *, keeps_html: bool = False) -> CleanedText:
    """Decode character references, drop HTML's tags, and join words across lines.

    clean("Ψωμί &amp; <b>τυ-\\nρί</b>", lambda left, right: "").text  # 'Ψωμί & τυρί'
    """
    if not _NOISE.search(text):
        return CleanedText(text)
    pieces: list[str] = []
    starts, ends, shifts, breaks, done = [], [], [0], [], 0
    for found in _NOISE.finditer(text):
        is_kept = keeps_html and not found["rest"]
        if is_kept or (new := _replacement(found, hyphenation)) is None:
            continue
        pieces += text[done : found.start()], new
        starts.append(found.start() - shifts[-1])
        ends.append(starts[-1] + len(new))
        shifts.append(found.end() - ends[-1])
        if found["block"]:
            breaks.append(starts[-1])
        done = found.end()
    return CleanedText("".join([*pieces, text[done:]]), starts, ends, shifts, breaks)


def _replacement(found: re.Match[str], hyphenation: Hyphenation) -> str | None:
    if found["entity"]:
        decoded = html.unescape(f"&{found['entity']};")
        if len(decoded) != 1:
            return None
        return " " if decoded.isspace() else decoded
    if found["rest"]:
        if found[0][0] == "\u00ad":
            return ""
        before = found.string[max(found.start() - _LONGEST_HALF, 0) : found.start()]
        joint = hyphenation(before.split()[-1], found["rest"])
        return joint and found[0][0]
    return " " if found["block"] or found["apart"] else ""


def by_known_words(language: Language, is_word: Callable[[str], bool]) -> Hyphenation:
    """Tell a hyphen that only breaks a word (καθυ-στέρηση) from a compound's own (κράτη-μέλη)."""

    def joint(before: str, right: str) -> str | None:
        last = _LAST_WORD.search(before)
        left = last[0] if last else before
        if _ADDRESS.search(before) or left[-1].isdigit() or right[0].isdigit():
            return "-"
        if _are_two_greek_words(language.speller.lower(left + right), left):
            return "-"
        if is_word(left + right):
            return ""
        if language.fold(right) in language.coordinators:
            return None
        is_compound = (
            right[0].isupper() != (left.isupper() and right.isupper())
            or before.removesuffix(left).endswith("-")
            or is_word(f"{left}-{right}")
            or all(len(half) >= _SHORTEST_HALF and is_word(half) for half in (left, right))
        )
        return "-" if is_compound else ""

    return joint


def _are_two_greek_words(joined: str, left: str) -> bool:
    if not GREEK.match(left):
        return False
    has_two_accents = len(_ACCENTED.findall(joined)) > 1 and not _BEFORE_ENCLITIC.search(joined)
    return has_two_accents or left[-1] == "ς"


def as_in_words(forms: Sequence[str]) -> Hyphenation:
    """Join the halves of a word as they were joined when its text was cut into `forms`."""
    spelled = "".join(forms)

    def joint(before: str, right: str) -> str | None:
        last = _LAST_WORD.search(before)
        return "" if last and last[0] + right in spelled else "-"

    return joint


def surface(text: str, forms: Sequence[str] = ()) -> str:
    """Give the text of a token whose words are `forms`, or of a gap, as the tokenizer saw it."""
    return text if text.isalpha() else clean(text, as_in_words(forms)).text


def with_invisible(text: str, start: int, end: int, cut: Cut) -> Cut:
    """Put each direction mark and zero-width space into the token that it touches, or its own.

    They are no spaces to UD's tools, which want every other character in some form.
    """
    if not _INVISIBLE.search(text, start, end):
        return cut
    runs = [found.span() for found in _INVISIBLE.finditer(text, start, end)]
    old_forms, old_spans = cut
    token_starts, token_ends = map(set, zip(*old_spans, strict=True)) if old_spans else ((), ())
    after = {first: last for first, last in runs if first in token_ends}
    before = {last: first for first, last in runs if last in token_starts and first not in after}
    words = [((a, b), text[a:b]) for a, b in runs if a not in after and b not in before]
    for index, (form, span) in enumerate(zip(old_forms, old_spans, strict=True)):
        first, last = before.get(span[0], span[0]), after.get(span[1], span[1])
        if not index or old_spans[index - 1] != span:
            form = text[first : span[0]] + form
        if old_spans[index + 1 : index + 2] != [span]:
            form += text[span[1] : last]
        words.append(((first, last), form))
    words.sort(key=lambda word: word[0])
    return [form for _, form in words], [span for span, _ in words]
