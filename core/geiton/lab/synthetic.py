"""Made-up sentences whose labels follow known rules.

After Amasyalı and Bilgin, "Comparison of Machine Learning Methods for the Sequence Labelling
Applications". A word is its inputs joined by slashes, such as `2/0`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from geiton.corpus import Sentence
from geiton.errors import InvalidInputError, LimitError
from geiton.features.extraction import Column, encode
from geiton.lab.rules import Condition, RuleSet
from geiton.runtime.limits import MAX_SENTENCE_WORDS

LENGTH = 20
FULL_STOP = "."
BEYOND = "?"
SEPARATOR = "/"
MAX_WORDS = 5_000_000
MAX_WINDOW = 101

_NO_RULE = -1
Inputs = dict[str, NDArray[np.str_]]


def generate(rules: RuleSet, count: int, *, length: int = LENGTH, seed: int = 0) -> list[Sentence]:
    """Draw `count` sentences of `length` words and a full stop, which is a class of its own."""
    _check_size(count, length)
    random = np.random.default_rng(seed)
    inputs = {name: random.choice(values, (count, length)) for name, values in rules.inputs.items()}
    fired = _apply(rules, inputs, (count, length))
    tags = np.array(rules.labels, dtype=object)[fired]
    if (open_places := fired == _NO_RULE).any():
        tags[open_places] = random.choice(_fallback(rules, inputs, open_places), open_places.sum())
    words = np.stack(list(inputs.values()), axis=-1)
    return [
        Sentence.of([*map(SEPARATOR.join, row.tolist()), FULL_STOP], [*map(str, labels), FULL_STOP])
        for row, labels in zip(words, tags, strict=True)
    ]


def best_accuracy(rules: RuleSet, sentences: Sequence[Sentence]) -> float:
    """The accuracy to expect from knowing the rules: all but the labels drawn by chance."""
    words = np.array([[form.split(SEPARATOR) for form in s.forms[:-1]] for s in sentences])
    inputs = {name: words[:, :, place] for place, name in enumerate(rules.inputs)}
    by_chance = int((_apply(rules, inputs, words.shape[:2]) == _NO_RULE).sum())
    lost = by_chance * (1 - 1 / len(rules.otherwise)) if by_chance else 0
    return 1 - lost / sum(len(sentence.forms) for sentence in sentences)


@dataclass(frozen=True)
class Window:
    """What a classifier sees of generated words: each input at `size` places around the word."""

    rules: RuleSet
    size: int = 3

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_WINDOW:
            raise InvalidInputError(f"A window has 1 to {MAX_WINDOW} places, not {self.size}.")

    @property
    def places(self) -> list[tuple[str, int]]:
        """Each column's input and offset. An even window reaches further left than right."""
        offsets = range(-(self.size // 2), (self.size + 1) // 2)
        return [(name, offset) for name in self.rules.inputs for offset in offsets]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.places)), 2))

    def rows(self, forms: Sequence[str]) -> Iterator[list[str]]:
        width = len(self.rules.inputs)
        words = [[form] * width if form == FULL_STOP else form.split(SEPARATOR) for form in forms]
        edge = [BEYOND] * self.size
        tracks = [[*edge, *values, *edge] for values in zip(*words, strict=True)]
        first = self.size - self.size // 2
        for start in range(first, first + len(forms)):
            yield [value for track in tracks for value in track[start : start + self.size]]

    def columns(self, sentences: Sequence[Sequence[str]]) -> list[Column]:
        rows = [row for forms in sentences for row in self.rows(forms)]
        return [encode(values) for values in zip(*rows, strict=True)]


def write_arff(window: Window, sentences: Sequence[Sentence]) -> Iterator[str]:
    """Write a row per word for Weka. Every file of one rule set and window has the same header."""
    yield "@relation geiton\n\n"
    for name, offset in window.places:
        values = ",".join([*window.rules.inputs[name], FULL_STOP])
        yield f"@attribute '{name}[{offset:+d}]' {{{values}}}\n"
    yield f"@attribute label {{{','.join([*window.rules.labels, FULL_STOP])}}}\n\n@data\n"
    for sentence in sentences:
        for row, tag in zip(window.rows(sentence.forms), sentence.tags, strict=True):
            yield f"{','.join(row)},{tag}\n"


def _check_size(count: int, length: int) -> None:
    if count < 1 or length < 1:
        raise InvalidInputError("The number and the length of sentences must be at least 1.")
    if length >= MAX_SENTENCE_WORDS:
        raise LimitError("The length of a sentence", length + 1, MAX_SENTENCE_WORDS, "Shorten it.")
    if count * length > MAX_WORDS:
        raise LimitError("The number of words", count * length, MAX_WORDS, "Ask for fewer.")


def _apply(rules: RuleSet, inputs: Inputs, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Give each place the number of its label, or _NO_RULE."""
    numbers = {label: number for number, label in enumerate(rules.labels)}
    fired = np.full(shape, _NO_RULE)
    for chain in rules.chains:
        for rule in reversed(chain):  # So that the first match is written last.
            holds = [_holds(condition, inputs) for condition in rule.conditions]
            fired[np.logical_and.reduce(holds)] = numbers[rule.label]
    return fired


def _holds(condition: Condition, inputs: Inputs) -> NDArray[np.bool_]:
    values = inputs[condition.name]
    looked_at = np.arange(values.shape[1]) + condition.offset
    inside = (looked_at >= 0) & (looked_at < values.shape[1])
    holds: NDArray[np.bool_] = inside & (values[:, looked_at * inside] == condition.value)
    return holds


def _fallback(rules: RuleSet, inputs: Inputs, open_places: NDArray[np.bool_]) -> tuple[str, ...]:
    if not rules.otherwise:
        example = " and ".join(
            f"{name}={values[open_places][0]}" for name, values in inputs.items()
        )
        raise InvalidInputError(
            f"{rules.source} gives no label to a word with {example}. Add a rule for it, or a "
            "line like `otherwise x y` with the labels to draw from."
        )
    return rules.otherwise
