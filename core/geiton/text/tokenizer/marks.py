"""Cutting a stretch of text without spaces into tokens.

The stretch is a row of atoms: runs of letters or digits, addresses, and marks. A mark holds on
to the word on its left, on its right, both or neither. What the corpus shows for that very word
decides first, then what it shows for words of the same shape, and last the rules below.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

import regex
from msgspec import Struct

from geiton.corpus import Sentence, Span
from geiton.text.spelling import APOSTROPHES, GREEK
from geiton.text.tokenizer.evidence import outvotes
from geiton.text.tokenizer.languages import Language

NEITHER, LEFT, RIGHT, BOTH = range(4)
SHORT_WORD = 4
CHUNK = re.compile(r"[^\s\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]+")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED_RUN = regex.compile(rf"(?V1)[[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]+")
_ATOM = regex.compile(
    rf"""(?V1x)
    (?P<word>
        (?i:https?://|ftp://|www\.) [^<>"«»“”]* [^<>"«»“”.,;:!?)\]'’…·\u037e\u0387]
      | \w [\w.+\-]{{0,63}} @ \w [\w\-]{{0,63}} (?:\.\w[\w\-]{{0,63}}){{0,8}}
      | [[\p{{L}}\p{{N}}]--[\u02bc{_UNSPACED}]]
        [[\p{{L}}\p{{N}}\p{{M}}_\u00ad\u200c\u200d\u2060]--[\u02bc{_UNSPACED}]]*
    )
    | (?P<unspaced> [[{_UNSPACED}]&&\p{{L}}] [[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]* )
    | ^[:;=]-?[()DPp]$ | [:;]-[()] | \.{{2,200}} | [!?]{{2,200}}
    | (?P<repeated>[\-=*_~+<>$\#/\\;—]) (?P=repeated){{1,199}}
    | \p{{RI}}{{2}} | . [\p{{M}}\p{{EMod}}\U000e0020-\U000e007f]*
      (?: \u200d \p{{So}} [\p{{M}}\p{{EMod}}]* ){{0,8}}
    """
)
_DIGIT = re.compile(r"\d")
_NEXT_VISIBLE = re.compile(r"\s{1,4}(\S)")
_SAME_MARK = dict.fromkeys(APOSTROPHES + "\u0384\u00b4", "'") | dict.fromkeys("\u2010\u2011", "-")
_LONGEST_CONTEXT = 24
_LONGEST_EXAMPLE = 200
_WORD_TYPES_FOR_A_HABIT = 3


class MarkHabits(Struct, frozen=True):
    """Where the corpus departs from the rules. Stored models hold these fields."""

    by_shape: dict[str, int] = {}
    by_right: dict[str, int] = {}
    by_left: dict[str, int] = {}
    short_words: frozenset[str] = frozenset()
    """Short words seen without a dot, which are therefore no abbreviations."""


class _Site(NamedTuple):
    """A mark and the words that touch it."""

    left: str
    mark: str
    right: str
    upcoming: str
    """For a dot: a comma that follows it, or else the class of the character after its space."""


def upcoming_class(text: str, position: int) -> str:
    """Class the first character after the spaces at `position`."""
    found = _NEXT_VISIBLE.match(text, position)
    return _character_class(found[1]) if found else ""


def _character_class(character: str) -> str:
    if character.isdigit():
        return "0"
    if character.isalpha():
        return "A" if character.isupper() else "a"
    return ""


class Marks:
    def __init__(self, language: Language, habits: MarkHabits) -> None:
        self._language = language
        self.habits = habits

    def cut(self, chunk: str, upcoming: str) -> list[Span]:
        """Find the tokens of a stretch without spaces."""
        atoms = list(_ATOM.finditer(chunk))
        starts: list[int] = []
        held = False
        for index, atom in enumerate(atoms):
            hold = NEITHER
            if not (atom["word"] or atom["unspaced"]):
                site = _site(atoms, index, starts[-1] if starts else 0, upcoming)
                hold = self._hold(site) & _possible(site)
            if not (held or hold & LEFT):
                starts.append(atom.start())
            held = bool(hold & RIGHT)
        return list(zip(starts, [*starts[1:], len(chunk)], strict=True))

    def _hold(self, site: _Site) -> int:
        if not (site.left or site.right):
            return NEITHER
        hold = self.habits.by_left.get(self._left_key(site))
        if hold is None:
            hold = self.habits.by_right.get(self._right_key(site))
        if hold is None and not self._is_listed(site):
            hold = self.habits.by_shape.get(self._shape_key(site))
        return self._by_rule(site) if hold is None else hold

    def _is_listed(self, site: _Site) -> bool:
        return site.mark == "." and self._language.fold(site.left) in self._language.abbreviations

    def _by_rule(self, site: _Site) -> int:
        left, mark, right, _ = site
        between_digits = left[-1:].isdigit() and right[:1].isdigit()
        if mark == ".":
            return BOTH if between_digits else self._dot_by_rule(site)
        if mark == "'":
            return self._apostrophe_by_rule(left, right)
        if mark in ",:/–" and between_digits:
            return BOTH
        if mark in "#@" and not left and right[0].isalpha():
            return RIGHT
        if mark == "," and left.lower() in ("ό", "ο") and right.lower() in ("τι", "τιδήποτε"):
            return BOTH
        return BOTH if mark in "-&" and left and right else NEITHER

    def _dot_by_rule(self, site: _Site) -> int:
        left, _, right, upcoming = site
        if not left:
            return RIGHT if right[0].isdigit() else NEITHER
        shape = self._left_shape(site)
        abbreviated = shape in ("initial", "dotted") or self._is_listed(site)
        if not right:
            is_brief = shape == "small" or len(left) == 1
            goes_on = upcoming == "," or (is_brief and upcoming == "a")
            return LEFT if abbreviated or goes_on else NEITHER
        last = left.rpartition(".")[2]
        if last.isalpha() and right.isalpha() and len(last) <= 2 and len(right) <= 2:
            return BOTH
        if abbreviated and not (shape == "dotted" and right.islower()):
            return LEFT
        is_ending = (right[0].islower() and len(right) <= 4) or right.lower() in ("com", "org")
        is_address = is_ending and (left + right).isascii()
        return BOTH if is_address else NEITHER

    def _apostrophe_by_rule(self, left: str, right: str) -> int:
        if GREEK.match(left[-1:]):
            # An elided word ends in a consonant; after a vowel or ς, this closes a quotation.
            bare = self._language.speller.bare(left)
            is_elided = bare[-1] not in "αεηιουως" or bare in ("γι", "δι", "κι") or len(left) == 1
            return LEFT if is_elided or right else NEITHER
        if not left:
            is_clipped = self._language.fold(right) in ("ναι", "χω", "χει", "χα", "χε", "ρθει")
            return RIGHT if is_clipped or (right.isdigit() and len(right) == 2) else NEITHER
        if not right:
            return NEITHER
        return LEFT if self._language.elides and len(left) <= 6 else BOTH

    def _left_shape(self, site: _Site) -> str:
        left = site.left
        if not left:
            return ""
        if left[-1].isdigit() and not (site.mark == "-" and site.right.isalpha()):
            return "small" if len(left) <= 2 else "number"
        if site.mark != ".":
            return "greek" if site.mark == "'" and GREEK.match(left[-1]) else "word"
        if len(left) == 1 and left.isupper():
            return "initial"
        parts = left.split(".")
        if len(parts) > 1 and all(part.isalpha() and len(part) <= 2 for part in parts):
            return "dotted"
        is_new = self._language.fold(left) not in self.habits.short_words
        return "short" if len(left) <= SHORT_WORD and left.isalpha() and is_new else "word"

    def _shape_key(self, site: _Site) -> str:
        right = _character_class(site.right[:1])
        if site.mark != ".":
            right = right.lower()
        elif 0 < len(site.right) <= 2:
            right += "."
        return f"{self._left_shape(site)} {site.mark} {right} {site.upcoming}"

    def _left_key(self, site: _Site) -> str:
        left = self._language.fold(_DIGIT.sub("0", site.left))
        right = _character_class(site.right[:1]).lower()
        if not left:
            return f" {site.mark} {self._language.fold(_DIGIT.sub('0', site.right))}"
        return f"{left} {site.mark} {right} {site.upcoming if left[-1] == '0' else ''}"

    def _right_key(self, site: _Site) -> str:
        if not (site.left and site.right.isalpha()):
            return ""
        return f"{site.mark} {self._language.fold(site.right)}"

    @classmethod
    def learn(
        cls, language: Language, sentences: Sequence[Sentence], real: Sequence[bool]
    ) -> "Marks":
        """Learn from general to particular, each table holding what those before it get wrong."""
        habits = MarkHabits({}, {}, {}, _short_words(language, sentences))
        marks = cls(language, habits)
        written: Counter[tuple[_Site, int]] = Counter()
        bare: Counter[tuple[_Site, int]] = Counter()
        for sentence, is_real in zip(sentences, real, strict=True):
            (written if is_real else bare).update(_examples(sentence))
        types = Counter(example for example in written if not marks._is_listed(example[0]))
        habits.by_shape.update(marks._departures(types, marks._shape_key, _WORD_TYPES_FOR_A_HABIT))
        habits.by_right.update(marks._departures(types, marks._right_key, 2))
        habits.by_left.update(marks._departures(written + bare, marks._left_key, 1))
        return marks

    def _departures(
        self, examples: Counter[tuple[_Site, int]], key_of: Callable[[_Site], str], margin: int
    ) -> dict[str, int]:
        """Find the keys under which one answer would be right `margin` times more than now."""
        votes: defaultdict[str, Counter[int]] = defaultdict(Counter)
        as_now = -1
        for (site, hold), count in examples.items():
            if key := key_of(site):
                votes[key][hold] += count
                if self._hold(site) & _possible(site) == hold:
                    votes[key][as_now] += count
        winners = {key: outvotes(counts, as_now, margin) for key, counts in votes.items()}
        return {key: hold for key, hold in winners.items() if hold is not None}


def _possible(site: _Site) -> int:
    return LEFT * bool(site.left) + RIGHT * bool(site.right)


def _site(atoms: Sequence[regex.Match[str]], index: int, token_start: int, upcoming: str) -> _Site:
    atom = atoms[index]
    left = right = ""
    if index and atoms[index - 1]["word"]:
        left = atom.string[max(token_start, atom.start() - _LONGEST_CONTEXT) : atom.start()]
    is_last = index + 1 == len(atoms)
    if not is_last and atoms[index + 1]["word"]:
        right = atoms[index + 1][0][:_LONGEST_CONTEXT]
    mark = _SAME_MARK.get(atom[0], atom[0])
    if mark == "'" and not right and atom.string[0] in "'‘":
        mark = '"'  # It closes the quotation that this stretch opened.
    if not is_last:
        upcoming = "," if atoms[index + 1][0] == "," else ""
    left, right = normalize("NFC", left), normalize("NFC", right)
    return _Site(left, mark, right, upcoming if mark == "." else "")


def _examples(sentence: Sentence) -> Iterator[tuple[_Site, int]]:
    """Give each mark of a sentence with the hold that the sentence's tokens show."""
    text = sentence.text
    cuts = {position for span in sentence.spans for position in span}
    for chunk in CHUNK.finditer(text):
        if chunk[0].isalpha() or len(chunk[0]) > _LONGEST_EXAMPLE:
            continue
        atoms = list(_ATOM.finditer(chunk[0]))
        is_last = chunk.end() == len(text)
        upcoming = "A" if is_last else upcoming_class(text, chunk.end())
        token_start = 0
        for index, atom in enumerate(atoms):
            start, end = chunk.start() + atom.start(), chunk.start() + atom.end()
            if not (atom["word"] or atom["unspaced"]):
                site = _site(atoms, index, token_start, upcoming)
                hold = (LEFT * (start not in cuts) + RIGHT * (end not in cuts)) & _possible(site)
                # A dot that ends the sentence too, or numbers it, says little about other dots.
                is_at_edge = end == len(text) or (site.left.isdigit() and start == len(site.left))
                if _possible(site) and not (site.mark == "." and hold and is_at_edge):
                    yield site, hold
            if start in cuts and (
                index == 0 or atoms[index - 1]["word"] is None or not atom["word"]
            ):
                token_start = atom.start()


def _short_words(language: Language, sentences: Sequence[Sentence]) -> frozenset[str]:
    words = {
        form
        for sentence in sentences
        for form, following in pairwise(sentence.forms)
        if len(form) <= SHORT_WORD and following != "." and form.isalpha()
    }
    return frozenset(map(language.fold, words))
