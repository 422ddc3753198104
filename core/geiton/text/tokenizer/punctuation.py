"""Cutting a chunk, or a stretch of text without spaces, into tokens at its punctuation.

A chunk is a row of atoms, which no rule cuts: runs of letters or digits, addresses, emoji and
marks. A mark attaches to the word on its left, on its right, both or neither. What the corpus shows
for that very word decides first, then what it shows for words of the same shape, and last the
rules below.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from msgspec import Struct

from geiton.document import Sentence, Span
from geiton.text.lazy import Memo, lazy_pattern
from geiton.text.spelling import (
    APOSTROPHES,
    BREATHINGS,
    DIRECTION_MARKS,
    GREEK,
    GREEK_VOWELS,
    SIGNS,
    SIGNS_AS_GREEK,
)
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.learning import clear_winner
from geiton.text.tokenizer.unspaced import UNSPACED

NEITHER, LEFT, RIGHT, BOTH = range(4)
"""The words that a mark attaches to, as bits."""
SHORT_WORD = 4
SEPARATORS = rf"\s\x00-\x1f\x7f-\x9f\u200b\ufeff{DIRECTION_MARKS}"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
CHUNK = lazy_pattern(f"[^{SEPARATORS}]+")
"""A stretch of text without spaces."""

_LETTER = rf"[[\p{{L}}\p{{N}}]--[\u02bc{SUPERSCRIPTS}{UNSPACED}]]"
_IN_WORD = rf"[{_LETTER}\p{{M}}\u00ad\u200c\u200d\u2060]"
_SIGN = rf"(?: (?<=\p{{Greek}}) [{SIGNS}] | [{SIGNS}] (?=[\p{{Greek}}{SIGNS}.]) | (?<=\.) \u2206 )"
_ATOM = lazy_pattern(
    rf"""(?V1x)
    (?P<word>
        # An address may hold brackets in pairs, and does not end with a mark.
        (?: (?i:https?://|ftp://|www\.) | (?:[a-z0-9\-]{{1,63}}+\.){{1,8}} [a-z]{{2,6}}/ )
        (?: [^<>"«»“”()\[\]`] | \([^()]{{0,99}}+\) | \[[\w\-]{{0,30}}+\] (?!$) )*
        (?<! [.,;:!?'’…·\u037e\u0387*_|] | :// )
      | \w [\w.+\-]{{0,63}} @ \w [\w\-]{{0,63}} (?:\.\w[\w\-]{{0,63}}){{0,8}}
      | \# [\d_]{{0,20}}+ (?=\p{{L}}) {_LETTER} [{_IN_WORD}_]*
      | (?<!{_IN_WORD}) @ [\d_]{{0,20}}+ (?=\p{{L}}) {_LETTER} [{_IN_WORD}_]*
        (?: [.@] [a-z\d_]++ ){{0,8}}
      | (?: {_LETTER} | {_SIGN} | (?<!\w) [{BREATHINGS}\u0384\u00b4] [{GREEK_VOWELS.upper()}Ρ] )
        (?: {_IN_WORD}++ | _{{1,20}}+ {_LETTER} | {_SIGN} )*+
        # A superscript is a power after a unit or a number, and else a footnote's mark.
        (?: (?<= (?<!\w) \w{{1,2}} | \d ) [{SUPERSCRIPTS}]++ )?
    )
    | [{SUPERSCRIPTS}]++ | ^!\[
    | (?P<unspaced> [[{UNSPACED}]&&\p{{L}}] [[{UNSPACED}]&&[\p{{L}}\p{{M}}]]* )
    | ^[:;=]-?[()DPp]$ | [:;]-[()] | \.{{2,200}} | [!?]{{2,200}}
    | (?P<repeated>[\-=*_~+<>$\#/\\;—]) (?P=repeated){{1,199}}
    | \p{{RI}}{{2}} | . [\p{{M}}\p{{EMod}}\U000e0020-\U000e007f]*
      (?: \u200d \p{{So}} [\p{{M}}\p{{EMod}}]* ){{0,8}}
    """,
    unicode=True,
)
_PLAIN_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏΆΈ-ΊΌΎ-ΡΣ-ώЀ-ѵḀ-ỹ"
_UNUSUAL = lazy_pattern(
    rf"""[^{_PLAIN_LETTERS}0-9«»()“”"'’\[\],.:;·!?%€&/–-]"""
    r"|\.\.|--|//|[!?][!?\[]|[:;][;-]|^[:;]|[a-z]/|[Ww]{3}\."
)
"""A chunk without any of these has only plain words and single marks for atoms."""
_USUAL_ATOM = lazy_pattern(r"(?P<word>\w+)|.")
_NOT_IN_WORDS = frozenset("¹²³\u02bc")
_WORDS = ("word", "unspaced")
_AS_ZERO = str.maketrans("123456789", "0" * 9)
_CACHED_SHAPES = 1 << 12
_NEXT_VISIBLE = lazy_pattern(r"\s{1,4}(\S)")
_DIGIT = lazy_pattern(r"\d")
_SAME_MARK = dict.fromkeys(APOSTROPHES + "\u0384\u00b4", "'") | dict.fromkeys("\u2010\u2011", "-")
_LONGEST_CONTEXT = 24
_LONGEST_EXAMPLE = 200
_MIN_WORD_TYPES = 3


class MarkContext(NamedTuple):
    """A mark and the words that touch it."""

    left: str
    mark: str
    right: str
    upcoming: str
    """For a dot: a comma that follows it, or else the class of the character after its space."""


class PunctuationRules(Struct, frozen=True):
    """Where the corpus departs from the rules. Stored models hold these fields."""

    by_shape: dict[str, int] = {}
    by_right: dict[str, int] = {}
    by_left: dict[str, int] = {}
    short_words: frozenset[str] = frozenset()
    """Short words seen without a dot, which are therefore no abbreviations."""


class PunctuationSplitter:
    def __init__(self, language: Language, rules: PunctuationRules) -> None:
        self._language = language
        self.rules = rules
        self._shapes = Memo(self._cut_shape, _CACHED_SHAPES)

    def cut(self, chunk: str, upcoming: str) -> list[Span]:
        """Find the tokens of a chunk. `upcoming` is the `upcoming_class` of what follows it."""
        word = chunk.removesuffix(",")
        if word.isalnum() and max(word) < "\u0e00" and _NOT_IN_WORDS.isdisjoint(word):
            return [(0, len(word)), (len(word), len(chunk))] if word != chunk else [(0, len(word))]
        return self._shapes[f"{chunk.translate(_AS_ZERO)} {upcoming}"]  # All digits are cut alike.

    def named_words(self) -> frozenset[str]:
        """Give the folded words that may hold a mark which otherwise `stands_free`."""
        return self._language.abbreviations.union(*map(str.split, self.rules.by_left))

    def stands_free(self, mark: str) -> bool:
        """Tell whether no rule for words in general attaches a mark at the edge of a chunk."""
        word = "x" * (SHORT_WORD + 1)
        contexts = [MarkContext(word, mark, "", upcoming) for upcoming in ("", "0", "A", "a")]
        contexts.append(MarkContext("", mark, word, ""))
        return not any(self.rules.by_shape.get(self._shape_key(context)) for context in contexts)

    def _cut_shape(self, key: str) -> list[Span]:
        chunk, _, upcoming = key.rpartition(" ")
        atoms = _atoms(chunk)
        starts: list[int] = []
        attached = False
        for index, atom in enumerate(atoms):
            attachment = NEITHER
            if atom.lastgroup not in _WORDS:
                context = _mark_context(atoms, index, starts[-1] if starts else 0, upcoming)
                if self._is_clipped(context) and not _is_quoted(atoms, index):
                    attachment = RIGHT
                else:
                    attachment = self._attachment(context) & _possible_attachments(context)
            if not (attached or attachment & LEFT):
                starts.append(atom.start())
            attached = bool(attachment & RIGHT)
        return list(pairwise([*starts, len(chunk)]))

    def _attachment(self, context: MarkContext) -> int:
        if not (context.left or context.right):
            return NEITHER
        attachment = self.rules.by_left.get(self._left_key(context)) if self.rules.by_left else None
        if attachment is None:
            attachment = self.rules.by_right.get(self._right_key(context))
        if attachment is None and not self._is_listed(context):
            attachment = self.rules.by_shape.get(self._shape_key(context))
        return self._by_rule(context) if attachment is None else attachment

    def _is_listed(self, context: MarkContext) -> bool:
        language, left = self._language, context.left
        return context.mark == "." and (
            left in language.abbreviated_letters or language.fold(left) in language.abbreviations
        )

    def _is_clipped(self, context: MarkContext) -> bool:
        """Tell an apostrophe that opens a word, as in `να 'ρθω` or `U.S.'s`."""
        left, mark, right, _ = context
        if mark not in "'‘" or not right or (left and left[-1] not in "αουύάό"):
            return False
        return self._language.is_clipped(right) and (
            self.rules.by_left.get(self._left_key(context), RIGHT) == RIGHT
        )

    def _by_rule(self, context: MarkContext) -> int:
        left, mark, right, _ = context
        between_digits = left[-1:].isdigit() and right[:1].isdigit()
        if mark == ".":
            return BOTH if between_digits else self._dot_by_rule(context)
        if mark == "'":
            return self._apostrophe_by_rule(left, right)
        if mark in ",:/–" and between_digits:
            return BOTH
        if mark == "," and self._language.fold(f"{left},{right}") in self._language.unbroken:
            return BOTH
        return BOTH if mark in "-&" and left and right else NEITHER

    def _dot_by_rule(self, context: MarkContext) -> int:
        left, _, right, upcoming = context
        if not left:
            return RIGHT if right[0].isdigit() else NEITHER
        shape = self._left_shape(context)
        abbreviated = shape in ("initial", "dotted") or self._is_listed(context)
        if not right:
            is_brief = shape == "small" or len(left) == 1
            continues = upcoming == "," or (is_brief and upcoming == "a")
            return LEFT if abbreviated or continues else NEITHER
        last = left.rpartition(".")[2]
        if last.isalpha() and right.isalpha() and len(last) <= 2 and len(right) <= 2:
            return BOTH
        if abbreviated and not (shape == "dotted" and right.islower()):
            return LEFT
        is_short = right[0].islower() and len(right) <= 4
        is_domain = is_short or right.lower() in self._language.domains
        return BOTH if is_domain and (left + right).isascii() else NEITHER

    def _apostrophe_by_rule(self, left: str, right: str) -> int:
        language = self._language
        if GREEK.match(left[-1:]):
            # An elided word ends in a consonant; after a vowel or ς, this closes a quotation.
            key = language.fold(left)
            is_whole = key[-1] in GREEK_VOWELS or left[-1] in "ςΣ"
            is_elided = not is_whole or key in language.elided_words or len(left) == 1
            return LEFT if is_elided or right else NEITHER
        if not left:
            is_clipped = language.fold(right) in language.clipped_words
            return RIGHT if is_clipped or (right.isdigit() and len(right) == 2) else NEITHER
        if not right:
            return NEITHER
        return LEFT if language.data.elides and len(left) <= 6 else BOTH

    def _left_shape(self, context: MarkContext) -> str:
        left = context.left
        if not left:
            return ""
        if left[-1].isdigit() and not (context.mark == "-" and context.right.isalpha()):
            return "small" if len(left) <= 2 else "number"
        if context.mark != ".":
            return "greek" if context.mark == "'" and GREEK.match(left[-1]) else "word"
        if len(left) == 1 and left.isupper():
            return "initial"
        parts = left.split(".")
        if len(parts) > 1 and all(part.isalpha() and len(part) <= 2 for part in parts):
            return "dotted"
        is_new = self._language.fold(left) not in self.rules.short_words
        return "short" if len(left) <= SHORT_WORD and left.isalpha() and is_new else "word"

    def _shape_key(self, context: MarkContext) -> str:
        right = _character_class(context.right[:1])
        if context.mark != ".":
            right = right.lower()
        elif 0 < len(context.right) <= 2:
            right += "."
        return f"{self._left_shape(context)} {context.mark} {right} {context.upcoming}"

    def _left_key(self, context: MarkContext) -> str:
        left = self._language.fold(_DIGIT.sub("0", context.left))
        right = _character_class(context.right[:1]).lower()
        if not left:
            return f" {context.mark} {self._language.fold(_DIGIT.sub('0', context.right))}"
        return f"{left} {context.mark} {right} {context.upcoming if left[-1] == '0' else ''}"

    def _right_key(self, context: MarkContext) -> str:
        if not (context.left and context.right.isalpha()):
            return ""
        return f"{context.mark} {self._language.fold(context.right)}"

    @classmethod
    def learn(
        cls,
        language: Language,
        sentences: Sequence[Sentence],
        real: Sequence[bool],
        base: PunctuationRules,
    ) -> PunctuationRules:
        """Learn from general to particular, each table holding what those before it get wrong."""
        short_words = base.short_words | _short_words(language, sentences)
        rules = PunctuationRules(
            {**base.by_shape}, {**base.by_right}, {**base.by_left}, short_words
        )
        splitter = cls(language, rules)
        written: Counter[tuple[MarkContext, int]] = Counter()
        bare: Counter[tuple[MarkContext, int]] = Counter()
        for sentence, is_real in zip(sentences, real, strict=True):
            (written if is_real else bare).update(_attachments_in(sentence))
        types = Counter(example for example in written if not splitter._is_listed(example[0]))
        rules.by_shape.update(splitter._exceptions(types, splitter._shape_key, _MIN_WORD_TYPES))
        rules.by_right.update(splitter._exceptions(types, splitter._right_key, 2))
        rules.by_left.update(splitter._exceptions(written + bare, splitter._left_key, 1))
        return rules

    def _exceptions(
        self,
        examples: Counter[tuple[MarkContext, int]],
        key_of: Callable[[MarkContext], str],
        margin: int,
    ) -> dict[str, int]:
        """Find the keys under which one answer would be right `margin` times more than now."""
        votes: defaultdict[str, Counter[int]] = defaultdict(Counter)
        already_right = -1
        for (context, attachment), count in examples.items():
            if key := key_of(context):
                votes[key][attachment] += count
                if self._attachment(context) & _possible_attachments(context) == attachment:
                    votes[key][already_right] += count
        winners = {
            key: clear_winner(counts, already_right, margin) for key, counts in votes.items()
        }
        return {key: attachment for key, attachment in winners.items() if attachment is not None}


def upcoming_class(text: str, position: int) -> str:
    """Class the first character after the spaces at `position`."""
    found = _NEXT_VISIBLE.match(text, position)
    return _character_class(found[1]) if found else ""


def _atoms(chunk: str) -> list[re.Match[str]]:
    return list((_ATOM if _UNUSUAL.search(chunk) else _USUAL_ATOM).finditer(chunk))


def _character_class(character: str) -> str:
    if character.isdigit():
        return "0"
    if character.isalpha():
        return "A" if character.isupper() else "a"
    return ""


def _possible_attachments(context: MarkContext) -> int:
    return (LEFT if context.left else NEITHER) | (RIGHT if context.right else NEITHER)


def _is_quoted(atoms: Sequence[re.Match[str]], index: int) -> bool:
    """Tell whether the word after the mark at `index` is closed by an apostrophe."""
    return index + 2 < len(atoms) and atoms[index + 2][0] in APOSTROPHES


def _mark_context(
    atoms: Sequence[re.Match[str]], index: int, token_start: int, upcoming: str
) -> MarkContext:
    atom = atoms[index]
    left = right = ""
    if index and atoms[index - 1]["word"]:
        left = atom.string[max(token_start, atom.start() - _LONGEST_CONTEXT) : atom.start()]
    is_last = index + 1 == len(atoms)
    if not is_last and atoms[index + 1]["word"]:
        right = atoms[index + 1][0][:_LONGEST_CONTEXT]
    mark = _SAME_MARK.get(atom[0], atom[0])
    if mark == "'" and not right and atom.string[0] in "'‘":
        mark = '"'  # It closes the quotation that this chunk opened.
    if not is_last:
        upcoming = "," if atoms[index + 1][0] == "," else ""
    left, right = normalize("NFC", left), normalize("NFC", right)
    if "\u2206" in atom.string:
        left, right = left.translate(SIGNS_AS_GREEK), right.translate(SIGNS_AS_GREEK)
    return MarkContext(left, mark, right, upcoming if mark == "." else "")


def _attachments_in(sentence: Sentence) -> Iterator[tuple[MarkContext, int]]:
    """Give each mark of a sentence with the attachment that the sentence's tokens show."""
    text = sentence.text
    cuts = {position for span in sentence.spans for position in span}
    for chunk in CHUNK.finditer(text):
        if chunk[0].isalpha() or len(chunk[0]) > _LONGEST_EXAMPLE:
            continue
        atoms = _atoms(chunk[0])
        is_last = chunk.end() == len(text)
        upcoming = "A" if is_last else upcoming_class(text, chunk.end())
        token_start = 0
        for index, atom in enumerate(atoms):
            start, end = chunk.start() + atom.start(), chunk.start() + atom.end()
            if atom.lastgroup not in _WORDS:
                context = _mark_context(atoms, index, token_start, upcoming)
                attachment = possible = _possible_attachments(context)
                if start in cuts:
                    attachment &= ~LEFT
                if end in cuts:
                    attachment &= ~RIGHT
                # A dot that ends the sentence too, or numbers it, says little about other dots.
                is_numbering = context.left.isdigit() and start == len(context.left)
                is_at_edge = end == len(text) or is_numbering
                if possible and not (context.mark == "." and attachment and is_at_edge):
                    yield context, attachment
            if start in cuts and not (index and atoms[index - 1]["word"] and atom["word"]):
                token_start = atom.start()


def _short_words(language: Language, sentences: Sequence[Sentence]) -> frozenset[str]:
    words = {
        form
        for sentence in sentences
        for form, following in pairwise(sentence.forms)
        if len(form) <= SHORT_WORD and following != "." and form.isalpha()
    }
    return frozenset(map(language.fold, words))
