"""Phrases, regular expressions and spaCy's token patterns, each with a label.

patterns = Patterns.of({"Μαρία Κάλλας": "PERSON"})
patterns.find([Sentence.of(["Η", "ΜΑΡΙΑ", "ΚΑΛΛΑΣ"])])  # [Match(0, 1, 3, 0)]
"""

import hashlib
import heapq
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple, Self, overload
from weakref import WeakValueDictionary

import msgspec
from msgspec import structs

from geiton import labels
from geiton.document import Sentence
from geiton.errors import InvalidInputError, LimitError, counted, quoted
from geiton.patterns import expressions, tokens, words
from geiton.patterns.phrases import Phrase, PhraseIndex, symbols

MAX_PATTERNS = 500_000
MAX_EXPRESSIONS = 10_000
MAX_PHRASE_CHARACTERS = 500
MAX_PHRASE_UNITS = 100
MAX_LABELS = 1_000
_SHAPE = (
    'Write one like {"label": "LOC", "pattern": "Αθήνα"} or {"label": "ID", "regex": "Α\\\\d+"}.'
)
_OPTIONS = ("lemmas", "exact")
_KINDS = ("phrase", "regex", "tokens", *_OPTIONS)
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENED = WeakValueDictionary[bytes, "Patterns"]()
_SURELY_SHORT = MAX_PHRASE_UNITS // 2


class Pattern(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A label, and what gets it."""

    label: str
    text: str
    """A phrase, an expression, or the JSON of a list of tokens."""
    kind: str = "phrase"
    """`phrase`, `regex` or `tokens`. A phrase may be `exact` instead, or follow `lemmas`."""
    id: str | None = None

    def __str__(self) -> str:
        return self.text

    @property
    def is_regex(self) -> bool:
        return self.kind == "regex"

    @classmethod
    def of(cls, item: Any, *, follow_lemmas: bool = False) -> "Pattern":
        """Check a dict as in a pattern file, or a phrase and its label."""
        match item:
            case Pattern():
                return item
            case [phrase, label]:
                return cls.of({"label": label, "pattern": phrase}, follow_lemmas=follow_lemmas)
            case Mapping():
                fields = {str(key).lower(): own for key, own in item.items() if own is not None}
            case _:
                raise InvalidInputError(f"{quoted(str(item))} is not a pattern. {_SHAPE}")
        label, given = fields.get("label"), fields.get("pattern", fields.get("regex"))
        if not isinstance(label, str) or not label.strip():
            raise InvalidInputError(f"The pattern has no label. {_SHAPE}")
        if ("pattern" in fields) == ("regex" in fields):
            raise InvalidInputError(f'Give one of "pattern" and "regex". {_SHAPE}')
        if not all(isinstance(fields.get(option, False), bool) for option in _OPTIONS):
            raise InvalidInputError('"lemmas" and "exact" are true or false.')
        if "regex" in fields:
            if not isinstance(given, str):
                raise InvalidInputError(f'"regex" takes a text. {_SHAPE}')
            text, kind = given, "regex"
        elif isinstance(given, str):
            follows = fields.get("lemmas", follow_lemmas)
            text, kind = (
                given,
                "exact" if fields.get("exact") else "lemmas" if follows else "phrase",
            )
        else:
            text, kind = _from_tokens(given, follow_lemmas=fields.get("lemmas", follow_lemmas))
        text = text if kind in ("regex", "tokens") else " ".join(text.split())
        pattern = cls(_label(label), text, kind, str(fields["id"]) if "id" in fields else None)
        return pattern.checked()

    def checked(self) -> Self:
        """Give it back, or refuse it as faulty or past a limit."""
        if _label(self.label) != self.label or self.kind not in _KINDS:
            raise InvalidInputError(f"The pattern {quoted(self.text)} is damaged.")
        if _SURROGATE.search(self.text + (self.id or "")):
            raise InvalidInputError("The pattern holds half of a surrogate pair.")
        if not self.text.strip():
            raise InvalidInputError("The pattern is empty.")
        if self.kind in ("regex", "tokens"):
            _instructions(self)
        elif (length := len(self.text)) > MAX_PHRASE_CHARACTERS:
            raise LimitError("The length of a phrase", length, MAX_PHRASE_CHARACTERS, "Shorten it.")
        elif (
            length > _SURELY_SHORT and (size := len(symbols(self.text.split()))) > MAX_PHRASE_UNITS
        ):
            subject = "The number of words and marks in a phrase"
            raise LimitError(subject, size, MAX_PHRASE_UNITS, "Shorten it.")
        return self

    def as_dict(self) -> dict[str, Any]:
        """Give it as a line of a pattern file has it."""
        text = json.loads(self.text) if self.kind == "tokens" else self.text
        line = {"label": self.label, "regex" if self.is_regex else "pattern": text}
        line |= {self.kind: True} if self.kind in _OPTIONS else {}
        return line if self.id is None else line | {"id": self.id}


@lru_cache(maxsize=MAX_LABELS)
def _label(label: str) -> str:
    return labels.canonical(label)


def _from_tokens(given: object, *, follow_lemmas: bool) -> tuple[str, str]:
    """Give the text and kind of a list of tokens. Most lists only spell out a phrase."""
    phrase = tokens.as_phrase(tokens.steps_of(given))
    if phrase is None:
        return json.dumps(given, ensure_ascii=False), "tokens"
    loose = "lemmas" if follow_lemmas else "phrase"
    return phrase[0], {tokens.ORTH: "exact", tokens.LEMMA: "lemmas"}.get(phrase[1], loose)


def _steps(pattern: Pattern) -> list[tokens.Step]:
    try:
        return tokens.steps_of(json.loads(pattern.text))
    except (ValueError, RecursionError):
        raise InvalidInputError(f"The pattern {quoted(pattern.text)} is damaged.") from None


def _instructions(pattern: Pattern) -> dict[str, int]:
    """Check a pattern's expressions, and give the size of each one's program."""
    if pattern.is_regex:
        return {pattern.text: expressions.instructions(pattern.text)}
    tests = (test for step in _steps(pattern) for test in step.tests)
    return {t.value: expressions.instructions(t.value) for t in tests if t.operator == tokens.REGEX}


class Match(NamedTuple):
    """Words `start` to `end` (exclusive) of a sentence, and the index of their pattern."""

    sentence: int
    start: int
    end: int
    pattern: int


class _Indexes(NamedTuple):
    phrases: PhraseIndex
    stems: PhraseIndex
    tokens: tokens.TokenIndex
    expressions: list[expressions.ExpressionIndex]


class Patterns(Sequence[Pattern]):
    """An immutable list of patterns, which finds them all in one pass. `of` makes one."""

    def __init__(self, patterns: Iterable[Pattern] = ()) -> None:
        self._patterns = tuple(dict.fromkeys(_within_limits(patterns)))
        _check_total("labels", len(self.labels), MAX_LABELS)
        steps = (step for own in self._patterns if own.kind == "tokens" for step in _steps(own))
        self.follows_lemmas = any(own.kind == "lemmas" for own in self._patterns) or any(
            test.attribute == tokens.LEMMA for step in steps for test in step.tests
        )
        """Whether `find` has any use for lemmas."""

    @classmethod
    def of(cls, items: Iterable[Any] | Mapping[str, str], *, follow_lemmas: bool = False) -> Self:
        """Check dicts as in a pattern file, (phrase, label) pairs, or a {phrase: label} mapping.

        With `follow_lemmas`, phrases also match the other forms of their words.
        """
        if isinstance(items, str) or (isinstance(items, Mapping) and _is_one_pattern(items)):
            raise InvalidInputError(
                "Give a list of patterns. To read a file, call `read_patterns`."
            )
        listed = items.items() if isinstance(items, Mapping) else items
        return cls(Pattern.of(item, follow_lemmas=follow_lemmas) for item in listed)

    @overload
    def __getitem__(self, index: int) -> Pattern: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Pattern]: ...
    def __getitem__(self, index: int | slice) -> Pattern | Sequence[Pattern]:
        return self._patterns[index]

    def __len__(self) -> int:
        return len(self._patterns)

    def __iter__(self) -> Iterator[Pattern]:
        return iter(self._patterns)

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, Patterns) and self._patterns == other._patterns)

    def __hash__(self) -> int:
        return hash(self._patterns[:100])

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'pattern')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._patterns,)

    @cached_property
    def labels(self) -> Mapping[str, int]:
        """How many patterns each label has."""
        return dict(Counter(pattern.label for pattern in self._patterns))

    def relabelled(self, names: Mapping[str, str]) -> Self:
        """Give the same patterns with new names for some labels."""
        if names.keys().isdisjoint(self.labels):
            return self
        return type(self)(structs.replace(p, label=names.get(p.label, p.label)) for p in self)

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self._patterns)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Check and open what `to_bytes` gave. Models that have the same list share its indexes."""
        key = hashlib.sha256(data).digest()
        if isinstance(known := _OPENED.get(key), cls):
            return known
        try:
            patterns = msgspec.json.decode(data, type=list[Pattern])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InvalidInputError(f"The patterns are damaged ({error}).") from error
        opened = _OPENED[key] = cls(pattern.checked() for pattern in patterns)
        return opened

    def find(
        self, sentences: Sequence[Sentence], lemmas: Sequence[Sequence[str | None]] | None = None
    ) -> list[Match]:
        """Give the matches in the order of the text. `lemmas` has one, or None, for each word.

        Of matches that overlap, the longest wins; then the first; then the one whose pattern is
        spelled most like it; then the one whose pattern comes first.
        """
        return [
            Match(n, found.start, found.end, found.pattern)
            for n, sentence in enumerate(sentences)
            for found in _longest_first(self._scan(sentence, lemmas[n] if lemmas else ()))
        ]

    def _scan(self, sentence: Sentence, lemmas: Sequence[str | None]) -> Iterator[words.Nested]:
        indexes, own = self._indexes, words.words_of(sentence.forms, lemmas)
        for pieces in filter(None, (own, words.tokens_of(sentence, own))):
            yield from indexes.phrases.scan(pieces)
            yield from indexes.stems.scan(pieces)
            if indexes.tokens:
                for cut in filter(None, (pieces, words.cut_at_hyphens(pieces))):
                    yield from indexes.tokens.scan(cut)
        for index in indexes.expressions:
            yield from index.scan(sentence)

    @cached_property
    def _indexes(self) -> _Indexes:
        phrases, stems, steps, regexes = [], [], [], {}
        for n, pattern in enumerate(self._patterns):
            if pattern.kind == "tokens":
                steps.append((_steps(pattern), n))
            elif pattern.is_regex:
                regexes[n] = pattern.text
            elif pattern.kind == "lemmas":
                stems.append(Phrase(pattern.text, False, n))
            else:
                phrases.append(Phrase(pattern.text, pattern.kind == "exact", n))
        return _Indexes(
            PhraseIndex(phrases),
            PhraseIndex(stems, by_stems=True),
            tokens.TokenIndex(steps),
            expressions.ExpressionIndex.several(regexes),
        )


def _is_one_pattern(items: Mapping[Any, Any]) -> bool:
    return "label" in items and ("pattern" in items or "regex" in items)


def _within_limits(patterns: Iterable[Pattern]) -> Iterator[Pattern]:
    """Pass patterns on, and refuse as soon as they are too many. Checking each one takes time."""
    states = regexes = size = 0
    for number, pattern in enumerate(patterns, 1):
        _check_total("patterns", number, MAX_PATTERNS)
        if pattern.kind in ("regex", "tokens"):
            own = _instructions(pattern).values()
            states += 0 if pattern.is_regex else sum(step.states for step in _steps(pattern))
            regexes, size = regexes + len(own), size + sum(own)
            _check_total("tokens in token patterns", states, tokens.MAX_STEPS)
            _check_total("expressions", regexes, MAX_EXPRESSIONS)
            if size > expressions.MAX_INSTRUCTIONS:
                way_out = r"Use smaller counts in { }, and \w or a range in place of \p{L}."
                subject = "The compiled size of the expressions"
                raise LimitError(subject, None, expressions.MAX_INSTRUCTIONS, way_out)
        yield pattern


def _check_total(subject: str, found: int, limit: int) -> None:
    if found > limit:
        raise LimitError(f"The number of {subject}", None, limit, "Keep those that matter most.")


def _longest_first(starts: Iterable[words.Nested]) -> list[words.Found]:
    """Choose matches that do not overlap. One that loses makes way for a shorter at its start."""
    queue: list[tuple[words.Found, int, words.Nested]] = []
    chosen, taken, serial = [], set[int](), count()

    def offer(nested: words.Nested) -> None:
        if (found := next(nested, None)) is not None:
            heapq.heappush(queue, (found, next(serial), nested))

    for nested in starts:
        offer(nested)
    while queue:
        found, _, nested = heapq.heappop(queue)
        if found.start in taken:
            continue
        if found.end - 1 in taken:  # What was taken is no shorter, so it cannot lie inside.
            offer(nested)
        else:
            chosen.append(found)
            taken.update(range(found.start, found.end))
    return sorted(chosen, key=attrgetter("start"))
