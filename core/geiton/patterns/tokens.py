"""spaCy's token patterns, as far as spelling decides them.

All patterns share one automaton, whose states are the bits of an integer (shift-and: Baeza-Yates
and Gonnet, 1992). Each distinct word is tested once, and gives the bits of the steps that it fits.
"""

import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import groupby
from typing import Any, NamedTuple

from geiton.errors import InvalidInputError, LimitError, quoted
from geiton.patterns.expressions import WordExpressions
from geiton.patterns.words import (
    INSIDE,
    MAX_MATCH_WORDS,
    Found,
    Nested,
    Stretch,
    folded,
    plain,
    stem,
)

MAX_STEPS = 20_000
"""For the tokens of all patterns that are more than a phrase."""
ORTH, LOWER, LEMMA, REGEX = "ORTH", "LOWER", "LEMMA", "REGEX"

_CACHED_WORDS, _CACHED_VALUES = 1 << 13, 1 << 10
_NUMBER = re.compile(r"[-+±~]?[.,]*\d[\d.,]*(/[.,]*\d[\d.,]*)?")
_EMAIL = re.compile(r"[\w.+-]+@[a-zA-Z0-9-]+\.[a-zA-Z0-9.-]+")
_URL = re.compile(r"(https?://|ftp://|www\.).+|([\w-]++\.)+[a-z]{2,}(:\d+)?([/?#].*)?")
_QUOTES = frozenset("\"'`«»‘’‚‛“”„‟‹›❮❯") | {"''", "``"}
_OPENING = frozenset("([{<\"'«‘‚‛“„‟‹❮") | {"``"}
_CLOSING = frozenset(")]}>\"'»’”›❯") | {"''"}


def _shape(word: str) -> str:
    """Give spaCy's shape, which keeps up to four of a run: `Athens-2004` gives `Xxxxx-dddd`."""
    classes = (
        ("X" if c.isupper() else "x") if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return "".join("".join(run)[:4] for _, run in groupby(classes)) if len(word) < 100 else "LONG"


def _all_in(category: str) -> Callable[[str], bool]:
    return lambda word: all(unicodedata.category(c).startswith(category) for c in word)


_FLAGS: dict[str, Callable[[str], bool]] = {
    "IS_ALPHA": str.isalpha,
    "IS_ASCII": str.isascii,
    "IS_DIGIT": str.isdigit,
    "IS_LOWER": str.islower,
    "IS_UPPER": str.isupper,
    "IS_TITLE": str.istitle,
    "IS_SPACE": str.isspace,
    "IS_PUNCT": _all_in("P"),
    "IS_CURRENCY": _all_in("Sc"),
    "IS_BRACKET": frozenset("()[]{}<>").__contains__,
    "IS_QUOTE": _QUOTES.__contains__,
    "IS_LEFT_PUNCT": _OPENING.__contains__,
    "IS_RIGHT_PUNCT": _CLOSING.__contains__,
    "LIKE_NUM": lambda word: bool(_NUMBER.fullmatch(word)),
    "LIKE_EMAIL": lambda word: bool(_EMAIL.match(word)),
    "LIKE_URL": lambda word: bool(_URL.fullmatch(word)),
}
_TEXTS: dict[str, Callable[[str], str]] = {
    ORTH: plain,
    LOWER: folded,
    LEMMA: folded,
    "SHAPE": _shape,
    "PREFIX": lambda word: word[:1],
    "SUFFIX": lambda word: word[-3:],
}
_LENGTH, _FIRST = "LENGTH", "IS_SENT_START"
_ALIASES = {"TEXT": ORTH, "NORM": LOWER, "SENT_START": _FIRST}
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_REPEATS = {"1": (1, 1), "!": (1, 1), "?": (0, 1), "*": (0, None), "+": (1, None)}
_COUNTS = re.compile(r"\{(\d{1,4})\}|\{(?!,\})(\d{0,4}),(\d{0,4})\}")
_BEYOND_SPELLING = frozenset(
    ["POS", "TAG", "DEP", "MORPH", "ENT_TYPE", "ENT_IOB", "ENT_ID", "ENT_KB_ID", "IS_STOP", "_"]
) | {"SPACY"}


class BeyondSpellingError(InvalidInputError):
    """A sound pattern of spaCy's that needs more than the spelling of words."""

    def __init__(self, need: str) -> None:
        super().__init__(f"The pattern has {need}, and spelling does not decide that.")
        self.need = need


class Test(NamedTuple):
    attribute: str
    operator: str
    """`IN`, `NOT_IN`, `REGEX` or a comparison."""
    value: Any


class Step(NamedTuple):
    """One token of a pattern. It takes from `least` to `most` words, or any number for None."""

    tests: tuple[Test, ...]
    least: int
    most: int | None
    is_negated: bool

    @property
    def states(self) -> int:
        return max(self.least, 1) if self.most is None else self.most


def steps_of(tokens: object) -> list[Step]:
    """Check a pattern's list of tokens."""
    if not (isinstance(tokens, list | tuple) and all(isinstance(t, Mapping) for t in tokens)):
        raise InvalidInputError(
            'A pattern is a phrase, or a list of tokens such as [{"LOWER": "αθήνα"}].'
        )
    steps = [_step(token) for token in tokens]
    if (states := sum(step.states for step in steps)) > MAX_MATCH_WORDS:
        raise LimitError("The number of tokens in a pattern", states, MAX_MATCH_WORDS, "Split it.")
    if not states:
        raise InvalidInputError("The pattern is empty.")
    return steps


def _step(token: Mapping[Any, Any]) -> Step:
    tests, repeat = list[Test](), "1"
    for key, value in token.items():
        name = _ALIASES.get(name := str(key).upper(), name)
        if name == "OP":
            repeat = str(value)
        elif name in _BEYOND_SPELLING:
            raise BeyondSpellingError(name)
        elif name not in _TEXTS and name not in _FLAGS and name not in (_LENGTH, _FIRST):
            known = ", ".join(["TEXT", *_TEXTS, _LENGTH, "OP", "IS_DIGIT"])
            raise InvalidInputError(f"A token has no {quoted(str(key))}. Use {known} and the like.")
        else:
            given = value if isinstance(value, Mapping) else {"==": value}
            tests += [_test(name, str(how).upper(), own) for how, own in given.items()]
    if counts := _COUNTS.fullmatch(repeat):
        least, most = int(counts[1] or counts[2] or 0), counts[1] or counts[3]
        if not most or least <= int(most):
            return Step(tuple(tests), least, int(most) if most else None, is_negated=False)
    if repeat not in _REPEATS:
        raise InvalidInputError(f"{quoted(repeat)} is no OP. Use !, ?, *, + or one like {{1,3}}.")
    return Step(tuple(tests), *_REPEATS[repeat], is_negated=repeat == "!")


def _test(attribute: str, how: str, value: Any) -> Test:
    kind = str if attribute in _TEXTS else int if attribute == _LENGTH else bool
    if how in ("==", "!="):
        how, value = "IN" if how == "==" else "NOT_IN", [value]
    if how == REGEX and isinstance(value, Mapping) and _are_texts(value.get("IN")):
        value = "|".join(f"(?:{expression})" for expression in value["IN"])
    if how.startswith("FUZZY"):
        raise BeyondSpellingError("FUZZY")
    if how in ("IN", "NOT_IN") and isinstance(value, list | tuple):
        if all(isinstance(own, kind) or (kind is bool and own in (0, 1)) for own in value):
            return Test(attribute, how, tuple(value))
        value = value[0] if len(value) == 1 else value
    elif (how == REGEX and kind is str and isinstance(value, str)) or (
        how in _COMPARISONS and kind is int and isinstance(value, int | float)
    ):
        return Test(attribute, how, value)
    wanted = {
        str: "a text, or IN, NOT_IN or REGEX",
        int: "a number, or IN, NOT_IN or a comparison such as >=",
        bool: "true or false",
    }
    raise InvalidInputError(f"{attribute} takes {wanted[kind]}, not {quoted(str(value))}.")


def _are_texts(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(own, str) for own in value)


def as_phrase(steps: Sequence[Step]) -> tuple[str, str] | None:
    """Give the phrase that the steps merely spell out, and the attribute that they do it by."""
    words, attributes = [], set()
    for step in steps:
        match step:
            case Step([Test("ORTH" | "LOWER" | "LEMMA" as by, "IN", [str(word)])], 1, 1, False):
                words.append(word)
                if word.upper() != word.lower():
                    attributes.add(by)
            case _:
                return None
    return (" ".join(words), min(attributes, default=LOWER)) if len(attributes) < 2 else None


def _key(attribute: str, value: Any) -> Any:
    """Spell a pattern's value as `_values` spells a word's."""
    if attribute == LEMMA:
        return stem(folded(value))
    return _TEXTS[attribute](value) if attribute in (ORTH, LOWER) else value


def _values(attribute: str, form: str, lemma: str | None, is_first: bool) -> list[Any]:
    if attribute == LEMMA:
        return [_key(LEMMA, form), _key(LEMMA, lemma or form)]
    if attribute in (_LENGTH, _FIRST):
        return [len(form) if attribute == _LENGTH else is_first]
    return [(_TEXTS.get(attribute) or _FLAGS[attribute])(form)]


def _bits(places: Iterable[int]) -> int:
    bits = bytearray(2 * MAX_STEPS // 8 + 1)  # A pattern has one state more than it has steps.
    for place in places:
        bits[place >> 3] |= 1 << (place & 7)
    return int.from_bytes(bits, "little")


class _Tests:
    """Tests of one attribute by one operator, at most one for each state."""

    def __init__(self, attribute: str, how: str, tests: Mapping[int, Any]) -> None:
        self._attribute, self._how, self._tested = attribute, how, _bits(tests)
        self._states: dict[Any, list[int]] = {}
        for state, value in tests.items():
            for own in [_key(attribute, v) for v in value] if how.endswith("IN") else [value]:
                self._states.setdefault(own, []).append(state)
        self._distinct = list(self._states)
        self._bits_of = lru_cache(_CACHED_VALUES)(lambda value: _bits(self._states[value]))
        if how == REGEX:
            is_exact = attribute not in (LOWER, LEMMA)
            self._expressions = WordExpressions(self._distinct, is_exact=is_exact)

    def failed(self, form: str, lemma: str | None, is_first: bool) -> int:
        values = _values(self._attribute, form, lemma, is_first)
        if self._how == REGEX:
            word = {LOWER: form.lower(), LEMMA: lemma or form}.get(self._attribute, values[0])
            values = [self._distinct[n] for n in self._expressions.found_in(word)]
        elif self._how in _COMPARISONS:
            values = [n for n in self._distinct if _COMPARISONS[self._how](values[0], n)]
        met = reduce(operator.or_, map(self._bits_of, filter(self._states.__contains__, values)), 0)
        return met if self._how == "NOT_IN" else self._tested & ~met


class TokenIndex:
    """Token patterns. A state's bit is set while its step may take the next word."""

    def __init__(self, patterns: Iterable[tuple[Sequence[Step], int]]) -> None:
        """Take each pattern's steps with its index."""
        tests: dict[tuple[str, str, int], dict[int, Any]] = {}
        self._finals: dict[int, int] = {}
        firsts, optional, looping, negated, state = [], [], [], [], 0
        for steps, pattern in patterns:
            firsts.append(state)
            for step in steps:
                for n in range(step.states):
                    for attribute, how, value in step.tests:
                        repeat = 0  # A token may have both LOWER and NORM.
                        while state in tests.setdefault((attribute, how, repeat), {}):
                            repeat += 1
                        tests[attribute, how, repeat][state] = value
                    optional += [state] * (n >= step.least)
                    looping += [state] * (step.most is None and n == step.states - 1)
                    negated += [state] * step.is_negated
                    state += 1
            self._finals[state] = pattern
            state += 1
        self._tests = [_Tests(attribute, how, own) for (attribute, how, _), own in tests.items()]
        self._optional, self._looping, self._negated = map(_bits, (optional, looping, negated))
        self._final = _bits(self._finals)
        self._steps = ((1 << state) - 1) & ~self._final
        self._first = self._with_skips(_bits(firsts))
        self._fitting = lru_cache(_CACHED_WORDS)(self._states_that_fit)

    def __bool__(self) -> bool:
        return bool(self._finals)

    def _with_skips(self, states: int) -> int:
        """Add the states past optional ones. The carry of an addition runs through them all."""
        return states | (((states & self._optional) + self._optional) ^ self._optional)

    def _states_that_fit(self, form: str, lemma: str | None, is_first: bool) -> int:
        failed, form = 0, unicodedata.normalize("NFC", form)
        for tests in self._tests:
            failed |= tests.failed(form, lemma, is_first)
        return (self._steps & ~failed) ^ self._negated

    def scan(self, pieces: Sequence[Stretch]) -> Iterator[Nested]:
        fitting = [self._fitting(p.form, p.lemma, n == 0) for n, p in enumerate(pieces)]
        for first, piece in enumerate(pieces):
            if piece.start == INSIDE or not fitting[first] & self._first:
                continue
            states, found = self._first, []
            for at in range(first, min(first + MAX_MATCH_WORDS, len(pieces))):
                if not (taken := states & fitting[at]):
                    break
                states = self._with_skips(taken << 1 | taken & self._looping)
                if (ended := states & self._final) and pieces[at].end != INSIDE:
                    pattern = self._finals[(ended & -ended).bit_length() - 1]
                    found.append(Found(piece.start - pieces[at].end, piece.start, 1, pattern))
            yield reversed(found)
