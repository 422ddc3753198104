"""Taking out of a text what is none of its words: leftover HTML, and line breaks inside words.

Words are cut from the cleaned text, and their offsets are then mapped back to the text as sent.
"""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import filterfalse, pairwise
from typing import NamedTuple

from geiton.document import Sentence, Span
from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import DIRECTION_MARKS, GREEK, GREEK_VOWELS, SIGNS, SIGNS_AS_GREEK
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.punctuation import CHUNK
from geiton.text.tokenizer.unspaced import Cut

Hyphenation = Callable[[str, str], str | None]
"""Gives what joins the halves of a word at a line's end: a hyphen, nothing, or None for neither."""

_SOFT_HYPHENS = "\u00ad¬"  # The second is how OCR programs write it.
HYPHENS = f"-\u2010\u2011\u2212{_SOFT_HYPHENS}"
IN_WORD = rf"[\w\u0300-\u036f{SIGNS}]"
_INLINE = (
    "a|abbr|b|big|cite|code|del|em|font|i|ins|kbd|label|mark|nobr|o:p|q|s|samp|small|span|strike"
    "|strong|sub|sup|time|tt|u|var|wbr"
)
_APART = "audio|embed|img|input|link|meta|picture|source|video"
_BLOCK = (
    "article|aside|blockquote|body|br|button|caption|center|dd|details|div|dl|dt|figcaption|figure"
    "|footer|form|h[1-6]|head|header|hr|html|iframe|li|main|nav|ol|option|p|pre|script|section"
    "|select|style|summary|table|tbody|td|tfoot|th|thead|title|tr|ul"
)
_WRAP = r"[ \t]*+(?:\r\n|[\n\r\x85\u2028])[ \t]*+"
# A pattern that opens with a plain set of characters is searched for several times faster.
_NOISE = lazy_pattern(
    rf"""(?x) [{HYPHENS}&<`] (?i:
        (?<=&) (?:
            (?P<escaped_break> lt;br \ ?/? &gt; )
          | (?: amp; (?= (?:amp|apos|quot|lt|gt|nbsp|\#x?[\da-f]{{1,7}}); ) ){{0,3}}
            (?P<entity> [a-z][a-z\d]{{1,30}} | \#\d{{1,7}} | \#x[\da-f]{{1,6}} );
        )
      | (?<=<) (?:
            (?P<program> script | style ) (?:\s[^<>]*+)? > [^<]*+ </ (?P=program) >
          # A footnote's number is no part of the word or the number before it.
          | (?<! [^\W\d][.;?]< ) (?P<raised> sup> ) (?=\d)
          | /? (?: (?P<block>{_BLOCK}) | (?P<apart>{_APART}) | {_INLINE} ) (?:
                # Atomic, since Python 3.11.2 keeps a part of a possessive group's failed turn.
                (?> (?: \s++ [\w:-]++ = [^\s<>"']++ )* ) \s*+ /?
              # A bare word is an attribute only beside a quoted value: not in a<b or c>d.
              | (?= \s [^<>"']{{1,200}}? = \s? \\? ["'] ) (?: "[^"<]*+" | [^<>] )*+
            ) >
          | !-- [^<>]*+ (?<=--) > | !doctype [^<>]*+ >
        )
      | (?<=`) (?<!\w`) (?P<code> [^`\s] [^`\n]{{0,200}}+ ` )
      | (?<= {IN_WORD} [{HYPHENS}] ) {_WRAP} (?= (?P<rest> (?!_) {IN_WORD}{{1,40}} ) )
      # The same at an end of a piece of a word, which only the piece's form can decide.
      | (?P<edge> (?<= ^[{HYPHENS}] ) {_WRAP} | (?<= [{HYPHENS}] ) {_WRAP} \Z )
    )"""
)
_PLACEHOLDER = lazy_pattern(r"(?i)(?:(?<=\w)|(?<=\w )|(?<=\w> ))<(?!(?:w?br|hr|p|li)>)\w+>(?!\w)")
"""A tag that stands where a word would, as in `the <title> tag` or `List<B>`."""
_HYPHEN_IN_WORD = lazy_pattern(f"[{HYPHENS}](?<={IN_WORD}.)")
_LONGEST_HALF = 60
_LAST_WORD = lazy_pattern(f"(?<!{IN_WORD}){IN_WORD}++$")
_ADDRESS = lazy_pattern(r"://|www\.|\w@")
_SHORTEST_HALF = 3
_ACCENTED = lazy_pattern("[άέήίόύώΐΰ]")
# An enclitic gives a word a second accent, two syllables after its own: το αυτοκίνητό μου.
_BEFORE_ENCLITIC = lazy_pattern(
    f"{_ACCENTED.pattern}[^{GREEK_VOWELS}]*[{GREEK_VOWELS}]+[^{GREEK_VOWELS}]*[αεο]?[άέήίό][ςν]?$"
)
_INVISIBLE = lazy_pattern(f"[{DIRECTION_MARKS}\u200b]" * 2 + "*")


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


def has_noise(text: str) -> bool:
    has_lines = "\n" in text or "\r" in text or "\x85" in text or "\u2028" in text
    return (has_lines or "&" in text or "<" in text) and bool(_NOISE.search(text))


def clean(text: str, hyphenation: Hyphenation, *, keeps_html: bool = False) -> CleanedText:
    """Decode character references, drop HTML's tags, and join words across lines.

    clean("Ψωμί &amp; <b>τυ-\\nρί</b>", lambda left, right: "").text  # 'Ψωμί & τυρί'
    """
    if not has_noise(text):
        return CleanedText(text)
    last_closing = text.rfind("</")

    def is_text(found: re.Match[str]) -> bool:
        if keeps_html:
            return not found["rest"]
        return found.start() > last_closing and bool(_PLACEHOLDER.match(text, found.start()))

    noise = filterfalse(is_text, _NOISE.finditer(text))
    return _replaced(text, ((found, _replacement(found, hyphenation)) for found in noise))


def as_spelled(text: str, tokens: Iterable[str]) -> CleanedText:
    """Clean a text as it was cleaned when it was cut into `tokens`, by whichever tokenizer."""
    if not has_noise(text):
        return CleanedText(text)

    def replacements(spelling: str) -> Iterator[tuple[re.Match[str], str | None]]:
        done = spelled = 0
        for found in _NOISE.finditer(text):
            spelled += len(_unspaced(text[done : found.start()]))
            is_kept = spelling.startswith(own := _unspaced(found[0]), spelled)
            if found.lastgroup in ("rest", "edge"):
                new: str | None = own if is_kept else ""
            else:
                new = None if is_kept else _replacement(found)
            yield found, new
            done, spelled = found.end(), spelled + len(own if new is None else _unspaced(new))

    return _replaced(text, replacements(_unspaced("".join(tokens))))


def surface(text: str, forms: Iterable[str] = ()) -> str:
    """Give the text of a token whose words are `forms`, or of a gap, as the tokenizer saw it."""
    return text if text.isalpha() else as_spelled(text, forms).text


def surfaces(sentence: Sentence) -> Iterator[str]:
    """Give the text of each token, as the tokenizer saw it."""
    for start, end, words in sentence.tokens():
        yield surface(sentence.text[start:end], sentence.forms[words.start : words.stop])


def locate(tokens: Sequence[str], text: str) -> Sequence[Span] | None:
    """Place tokens in the text that they were cut from. None if they do not spell all of it."""
    cleaned, spans, end = as_spelled(text, tokens), [], 0
    for token in tokens:
        start = cleaned.text.find(token, end)
        if start < 0 or _unspaced(cleaned.text[end:start]):
            return None
        end = start + len(token)
        spans.append((start, end))
    return cleaned.original(spans) if end == len(cleaned.text) else None


def blanked(text: str) -> str:
    """Spell a text alike before and after any cleaning, with spaces that keep its offsets."""

    def blank(found: re.Match[str]) -> str:
        new = _replacement(found)
        return found[0] if new is None else new.ljust(len(found[0]))

    return _HYPHEN_IN_WORD.sub(" ", _NOISE.sub(blank, text))


def _unspaced(text: str) -> str:
    return "".join(CHUNK.findall(text))


def _replaced(text: str, changes: Iterable[tuple[re.Match[str], str | None]]) -> CleanedText:
    pieces: list[str] = []
    starts, ends, shifts, breaks, done = [], [], [0], [], 0
    for found, new in changes:
        if new is not None:
            pieces += text[done : found.start()], new
            starts.append(found.start() - shifts[-1])
            ends.append(starts[-1] + len(new))
            shifts.append(found.end() - ends[-1])
            if found.lastgroup in ("block", "escaped_break"):
                breaks.append(starts[-1])
            done = found.end()
    return CleanedText("".join([*pieces, text[done:]]), starts, ends, shifts, breaks)


def _replacement(found: re.Match[str], hyphenation: Hyphenation | None = None) -> str | None:
    """Give what stands for a match of `_NOISE`, or None if it stays."""
    match found.lastgroup:
        case "entity":
            decoded = html.unescape(f"&{found['entity']};")
            return None if len(decoded) != 1 else " " if decoded.isspace() else decoded
        case "rest" if hyphenation and found[0][0] not in _SOFT_HYPHENS:
            before = found.string[max(found.start() - _LONGEST_HALF, 0) : found.start()]
            return hyphenation(before.split()[-1], found["rest"]) and found[0][0]
        case "code" | "edge":
            return None
        case "rest" | None:
            return ""
    return " "


def by_known_words(language: Language, is_word: Callable[[str], bool]) -> Hyphenation:
    """Tell a hyphen that only breaks a word (καθυ-στέρηση) from a compound's own (κράτη-μέλη)."""

    def joint(before: str, right: str) -> str | None:
        before, right = before.translate(SIGNS_AS_GREEK), right.translate(SIGNS_AS_GREEK)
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


def has_invisible(text: str, start: int, end: int) -> bool:
    return not text[start:end].isprintable() and bool(_INVISIBLE.search(text, start, end))


def with_invisible(text: str, start: int, end: int, cut: Cut) -> Cut:
    """Put each direction mark and zero-width space into the token that it touches, or its own.

    They are no spaces to UD's tools, which want every other character in some form.
    """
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
