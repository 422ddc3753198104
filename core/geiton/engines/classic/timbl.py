"""TiMBL's way of spelling a method, and of writing a result."""

import re
from typing import Any

from geiton.engines.classic.table import ColumnMetric, Verdict
from geiton.errors import InvalidInputError
from geiton.settings.classic import Weights

_METRICS: dict[str, ColumnMetric] = {"O": "overlap", "M": "mvdm", "N": "numeric", "I": "ignore"}
_WEIGHTS: dict[str, Weights] = {"nw": "none", "gr": "gain_ratio", "ig": "information_gain"}
_VOTES = {"Z": "majority", "ID": "inverse", "IL": "linear"}
_LACKED = {
    "-m": {
        "J": "Jeffrey divergence",
        "S": "Jensen-Shannon divergence",
        "L": "Levenshtein distance",
        "DC": "Dice coefficient",
        "C": "cosine distance",
        "D": "dot product",
        "E": "Euclidean distance",
    },
    "-w": {
        **dict.fromkeys(["3", "X2"], "chi-square"),
        **dict.fromkeys(["4", "SV"], "shared variance"),
        **dict.fromkeys(["5", "SD"], "standard deviation"),
    },
    "-a": {
        **dict.fromkeys(["1", "IG", "IGTREE"], "IGTree"),
        **dict.fromkeys(["2", "TRIBL"], "TRIBL"),
        **dict.fromkeys(["3", "IB2"], "IB2"),
        **dict.fromkeys(["4", "TRIBL2"], "TRIBL2"),
    },
}
_RANGE = r"[0-9]{1,6}(?:-[0-9]{1,6})?"
_EXCEPTION = re.compile(rf"([A-Z]+)({_RANGE}(?:,{_RANGE})*)")
_NUMBER = r"([0-9]{1,3}(?:\.[0-9]*)?|\.[0-9]+)"
_DECAY = re.compile(rf"ED(?::?{_NUMBER}(?::{_NUMBER})?)?")


def metrics(flag: str, features: int) -> dict[int, ColumnMetric]:
    """Read `-m`, such as `O:M3:I2,5-7`, into a metric for every column, counted from 0."""
    general, *exceptions = flag.upper().split(":")
    valid = "O, M or N, then any exceptions, which may also be I, as in -mO:M3:I2,5-7"
    if general not in ("O", "M", "N"):
        raise _refusal("-m", general, valid)
    chosen: dict[int, ColumnMetric] = {}
    for exception in exceptions:
        found = _EXCEPTION.fullmatch(exception)
        if not found or found[1] not in _METRICS:
            raise _refusal("-m", found[1] if found else exception, valid)
        for column in _columns(found[2], features):
            if chosen.setdefault(column, _METRICS[found[1]]) != _METRICS[found[1]]:
                raise InvalidInputError(f"-m gives feature {column + 1} two metrics. Drop one.")
    return {column: chosen.get(column, _METRICS[general]) for column in range(features)}


def weights(flag: str) -> Weights:
    return _WEIGHTS[weights_code(flag)]


def weights_code(flag: str) -> str:
    code = {"0": "nw", "1": "gr", "2": "ig"}.get(flag, flag.lower())
    if code not in _WEIGHTS:
        raise _refusal(
            "-w", flag, "0 or nw (none), 1 or gr (gain ratio), 2 or ig (information gain)"
        )
    return code


def votes(flag: str) -> dict[str, Any]:
    """Read `-d` into fields of a `Method`."""
    if flag.upper() in _VOTES:
        return {"votes": _VOTES[flag.upper()]}
    if not (found := _DECAY.fullmatch(flag.upper())):
        raise _refusal("-d", flag, "Z, ID, IL, ED:a or ED:a:b")
    return {"votes": "exponential", "decay": float(found[1] or 1), "power": float(found[2] or 1)}


def check_algorithm(flag: str) -> None:
    if flag.upper() not in ("0", "IB1"):
        raise _refusal("-a", flag, "0 (IB1)")


def details(flags: tuple[str, ...]) -> set[str]:
    """Read `+v` flags, such as `db+di`."""
    wanted = {level for flag in flags for level in flag.lower().split("+")}
    if lacked := sorted(wanted - {"db", "di", "f", "s"}):
        raise _refusal("+v", lacked[0], "db (votes), di (distance), f (weights) or s (silence)")
    return wanted


def result_line(example: str, separator: str, verdict: Verdict, wanted: set[str]) -> str:
    line = f"{example}{separator}{verdict.label}"
    if "db" in wanted:
        cast = ", ".join(f"{label} {vote:#.6g}" for label, vote in verdict.votes.items() if vote)
        line += f" {{ {cast} }}"
    if "di" in wanted:
        line += f"        {verdict.distance:#.14g}"
    return line + "\n"


def _columns(ranges: str, features: int) -> list[int]:
    columns: list[int] = []
    for stretch in ranges.split(","):
        first, _, last = stretch.partition("-")
        if not 1 <= int(first) <= int(last or first) <= features:
            raise InvalidInputError(
                f"-m names feature {stretch}, but the features run from 1 to {features}."
            )
        columns += range(int(first) - 1, int(last or first))
    return columns


def _refusal(flag: str, value: str, valid: str) -> InvalidInputError:
    if name := _LACKED.get(flag, {}).get(value.upper()):
        return InvalidInputError(f"Geiton lacks TiMBL's {flag}{value} ({name}). Use {valid}.")
    return InvalidInputError(f"Geiton does not support {flag} {value[:40]!r}. Use {valid}.")
