"""Made-up sentences whose labels follow known rules.

After Amasyalı and Bilgin, "Comparison of Machine Learning Methods for the Sequence Labelling
Applications". A word is its inputs joined by slashes, such as `2/0`. A rule file is data, and is
never run as code:

    input a: 0 1 2
    if a[-1]=2 and a=0 then x
    else if a=1 then y
    otherwise x y

An `if` and the `else if`s after it are a chain, in which the first match wins. A later chain
overrides an earlier one. Where no rule fires, the label is drawn from those after `otherwise`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import resources
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.document import Sentence
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.features import Column, encode
from geiton.formats.source import decode, numbered_lines
from geiton.limits import MAX_SENTENCE_WORDS

Inputs = dict[str, NDArray[np.str_]]

BUILT_IN = ("1", "1-corrected", "2", "3", "4")
MAX_FILE_BYTES = 200_000
MAX_INPUTS = 20
MAX_WORDS = 5_000_000
MAX_WINDOW = 101
LENGTH = 20
FULL_STOP = "."
BEYOND = "?"
SEPARATOR = "/"
_NO_RULE = -1

_SYMBOL = r"[^\W_][\w-]{0,49}"
_INPUT = re.compile(rf"input ({_SYMBOL}) ?[:=] ?(.+)", re.IGNORECASE)
_RULE = re.compile(rf"(else if|elif|if) (.+) then ({_SYMBOL})", re.IGNORECASE)
_OTHERWISE = re.compile(r"otherwise(?: ?:)? (.+)", re.IGNORECASE)
_CONDITION = re.compile(rf"({_SYMBOL}) ?(?:\[ ?([+-]?[0-9]{{1,4}}) ?\])? ?==? ?({_SYMBOL})")


class Condition(NamedTuple):
    """The input `name`, `offset` places on, has `value`. Past the sentence's ends it has none."""

    name: str
    offset: int
    value: str


class Rule(NamedTuple):
    conditions: frozenset[Condition]
    label: str
    line: int


@dataclass
class RuleSet:
    """A parsed rule file. `source` is what error messages call it."""

    source: str
    inputs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    chains: list[list[Rule]] = field(default_factory=list)
    otherwise: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        given = (rule.label for chain in self.chains for rule in chain)
        return tuple(dict.fromkeys([*given, *self.otherwise]))

    def dead_rules(self) -> list[Rule]:
        """List the rules that never fire because an earlier one of their chain always does."""
        return [
            rule
            for chain in self.chains
            for place, rule in enumerate(chain)
            if any(earlier.conditions <= rule.conditions for earlier in chain[:place])
        ]


def rule_text(name: str) -> str:
    """Give the text of a built-in rule set, or else of the file at that path."""
    if name in BUILT_IN:
        return (resources.files("geiton.lab") / "rule_sets" / f"{name}.rules").read_text("utf-8")
    if not Path(name).exists():
        raise InvalidInputError(
            f"{name!r} is neither a file nor a built-in rule set ({', '.join(BUILT_IN)})."
        )
    with Path(name).open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(f"The size of {name} in bytes", None, MAX_FILE_BYTES, "Use fewer rules.")
    return decode(data, name)


def load_rules(name: str) -> RuleSet:
    """Read a built-in rule set, or else the file at that path."""
    return parse_rules(rule_text(name), f"rule set {name}" if name in BUILT_IN else name)


def parse_rules(text: str, source: str) -> RuleSet:
    """Parse a rule file's text. An error names `source` and the line."""
    rules = RuleSet(source)
    for number, line in numbered_lines(text):
        statement = " ".join(line.partition("#")[0].replace("−", "-").split())
        try:
            if statement:
                _add(rules, statement, number)
        except ValueError as error:
            raise FormatError(source, number, str(error)) from None
    if not rules.chains:
        raise FormatError(source, None, "there is no rule. Write one like `if a=0 then x`.")
    return rules


def _add(rules: RuleSet, statement: str, line: int) -> None:
    if found := _INPUT.fullmatch(statement):
        if found[1] in rules.inputs:
            raise ValueError(f"the input {found[1]!r} is declared twice.")
        if len(rules.inputs) == MAX_INPUTS:
            raise ValueError(f"there are more inputs than the limit of {MAX_INPUTS}.")
        rules.inputs[found[1]] = _symbols(found[2])
    elif found := _RULE.fullmatch(statement):
        parts = re.split(" and ", found[2], flags=re.IGNORECASE)
        rule = Rule(frozenset(_condition(rules, part) for part in parts), found[3], line)
        if found[1].lower() == "if":
            rules.chains.append([])
        elif not rules.chains:
            raise ValueError("`else if` needs an `if` before it.")
        rules.chains[-1].append(rule)
    elif found := _OTHERWISE.fullmatch(statement):
        if rules.otherwise:
            raise ValueError("there is a second `otherwise`; put all its labels on one line.")
        rules.otherwise = _symbols(found[1])
    else:
        raise ValueError(
            f"{statement[:60]!r} is not a rule. A line reads like `input a: 0 1`, "
            "`if a=0 and a[-1]=1 then x`, `else if a=1 then y` or `otherwise x y`; "
            "start a comment with #."
        )


def _symbols(listed: str) -> tuple[str, ...]:
    symbols = re.split("[ ,;]+", listed.strip(" ,;"))
    for symbol in symbols:
        if not re.fullmatch(_SYMBOL, symbol):
            raise ValueError(f"{symbol[:60]!r} is not a name of up to 50 letters and digits.")
    return tuple(dict.fromkeys(symbols))


def _condition(rules: RuleSet, text: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    if found is None:
        raise ValueError(f"{text[:60]!r} is not a condition. Write one like a=0 or a[-1]=2.")
    name, value = found[1], found[3]
    if name not in rules.inputs:
        declared = ", ".join(rules.inputs) or "none"
        raise ValueError(f"{name!r} is not among the inputs declared above ({declared}).")
    if value not in rules.inputs[name]:
        values = ", ".join(rules.inputs[name][:20])
        raise ValueError(f"the input {name!r} is never {value!r}; its values are {values}.")
    return Condition(name, int(found[2] or 0), value)


def generate(rules: RuleSet, count: int, *, length: int = LENGTH, seed: int = 0) -> list[Sentence]:
    """Draw `count` sentences of `length` words and a full stop, which is a class of its own.

    The words' inputs are drawn uniformly from `seed`, and labelled by `rules`.

        train = generate(load_rules("3"), 500)
    """
    _check_size(count, length)
    random = np.random.default_rng(seed)
    inputs = {name: random.choice(values, (count, length)) for name, values in rules.inputs.items()}
    fired = _apply(rules, inputs, (count, length))
    tags = np.array(rules.labels, dtype=object)[fired]
    if (unlabelled := fired == _NO_RULE).any():
        tags[unlabelled] = random.choice(_fallback(rules, inputs, unlabelled), unlabelled.sum())
    words = np.stack(list(inputs.values()), axis=-1)
    return [
        Sentence.of([*map(SEPARATOR.join, row.tolist()), FULL_STOP], [*map(str, labels), FULL_STOP])
        for row, labels in zip(words, tags, strict=True)
    ]


def best_accuracy(rules: RuleSet, sentences: Sequence[Sentence]) -> float:
    """Give the accuracy to expect from knowing the rules: all but the labels drawn by chance."""
    words = np.array([[form.split(SEPARATOR) for form in s.forms[:-1]] for s in sentences])
    inputs = {name: words[:, :, place] for place, name in enumerate(rules.inputs)}
    by_chance = int((_apply(rules, inputs, words.shape[:2]) == _NO_RULE).sum())
    lost = by_chance * (1 - 1 / len(rules.otherwise)) if by_chance else 0
    return 1 - lost / sum(len(sentence.forms) for sentence in sentences)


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
    holds: NDArray[np.bool_] = values.take(looked_at, axis=1, mode="clip") == condition.value
    holds &= inside
    return holds


def _fallback(rules: RuleSet, inputs: Inputs, unlabelled: NDArray[np.bool_]) -> tuple[str, ...]:
    if not rules.otherwise:
        example = " and ".join(f"{name}={values[unlabelled][0]}" for name, values in inputs.items())
        raise InvalidInputError(
            f"{rules.source} gives no label to a word with {example}. Add a rule for it, or a "
            "line like `otherwise x y` with the labels to draw from."
        )
    return rules.otherwise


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
        """Give each word's values, in the order of `places`."""
        width = len(self.rules.inputs)
        words = [[form] * width if form == FULL_STOP else form.split(SEPARATOR) for form in forms]
        edge = [BEYOND] * self.size
        tracks = [[*edge, *values, *edge] for values in zip(*words, strict=True)]
        first = self.size - self.size // 2
        for start in range(first, first + len(forms)):
            yield [value for track in tracks for value in track[start : start + self.size]]

    def columns(self, sentences: Sequence[Sequence[str]]) -> list[Column]:
        """Give one column for each of `places`, over all the sentences' words."""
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
