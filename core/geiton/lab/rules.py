"""Rules that label made-up sentences. A rule file is data, and is never run as code.

    input a: 0 1 2
    if a[-1]=2 and a=0 then x
    else if a=1 then y
    otherwise x y

An `if` and the `else if`s after it are a chain, in which the first match wins. A later chain
overrides an earlier one. Where no rule fires, the label is drawn from those after `otherwise`.
"""

import re
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.formats import decode
from geiton.formats.source import numbered_lines

BUILT_IN = ("1", "1-corrected", "2", "3", "4")
MAX_FILE_BYTES = 200_000
MAX_INPUTS = 20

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
    return parse_rules(rule_text(name), f"rule set {name}" if name in BUILT_IN else name)


def parse_rules(text: str, source: str) -> RuleSet:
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
