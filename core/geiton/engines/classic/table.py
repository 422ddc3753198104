"""The classic method on any table of values, as in TiMBL: IB1, with or without weights and MVDM.

`TableClassifier` does the work. The functions after it read TiMBL's flags and write its output.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from geiton.engines.classic import distances
from geiton.engines.classic.distances import Kind, Scale, ValueDistances
from geiton.engines.classic.model import InstanceBase, Places, Rows, vote_rule
from geiton.errors import InvalidInputError
from geiton.features import encode
from geiton.kernels.classic import Outcome
from geiton.settings import Method, Weights

ColumnMetric = Kind | Literal["ignore"]
Table = Sequence[Sequence[str]]

_DEFAULT_METHOD = Method()
_CHUNK_ROWS = 500

_METRICS: dict[str, ColumnMetric] = {"O": "overlap", "M": "mvdm", "N": "numeric", "I": "ignore"}
_WEIGHTS: dict[str, Weights] = {"nw": "none", "gr": "gain_ratio", "ig": "information_gain"}
_VOTES = {"Z": "majority", "ID": "inverse", "IL": "linear"}
_UNSUPPORTED = {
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


class Verdict(NamedTuple):
    """One row's class, and the distance to its nearest example."""

    label: str
    distance: float
    votes: dict[str, float]
    """When asked for: the neighbours' classes, in the order in which training first had them."""


class TableClassifier:
    """Classifies rows of text values by the nearest training rows.

    `rows` are the training rows, all of one length, and `classes` has one class for each. `method`
    sets the metric, the weights, k and the vote; its defaults are TiMBL's.

    `metrics` gives single columns, counted from 0, another metric than the method's, and
    `value_distances` gives them distances of the user's own. `seed` is for breaking ties. With
    `identical_first`, training rows that have exactly a row's values vote alone, without others
    that are at distance 0.

    >>> rows = [["ο", "ος"], ["η", "α"], ["θα", "ει"]]
    >>> table = TableClassifier(rows, ["NOUN", "NOUN", "VERB"], Method(metric="mvdm"))
    >>> table.predict([["να", "ει"], ["ο", "α"]])
    ['VERB', 'NOUN']
    """

    def __init__(
        self,
        rows: Table,
        classes: Sequence[str],
        method: Method = _DEFAULT_METHOD,
        *,
        metrics: Mapping[int, ColumnMetric] | None = None,
        value_distances: Mapping[int, ValueDistances] | None = None,
        seed: int = 0,
        identical_first: bool = False,
    ) -> None:
        if not rows or len(rows) != len(classes):
            raise InvalidInputError(
                f"There are {len(rows)} rows and {len(classes)} classes. "
                "Give at least one row, and one class for each."
            )
        self._method, self._width = method, len(rows[0])
        self._rule = vote_rule(method, seed)._replace(identical_first=identical_first)
        self._names, self._classes = encode(classes)
        self._kinds = self._column_kinds(metrics or {})
        self._check(rows)
        self._scales = [
            Scale.learn(
                encode(row[column] for row in rows),
                self._classes,
                kind,
                method,
                (value_distances or {}).get(column, {}),
            )
            for column, kind in self._kinds.items()
        ]
        self._rows = self._encode(rows)
        self._memory = self._instance_base([scale.tabulated() for scale in self._scales])

    @property
    def weights(self) -> dict[int, float]:
        """The weight of each column that is not ignored."""
        return {column: s.weight for column, s in zip(self._kinds, self._scales, strict=True)}

    def predict(self, rows: Table) -> list[str]:
        """Give each row's class."""
        return [verdict.label for verdict in self.classify(rows)]

    def classify(self, rows: Table, *, votes: bool = False) -> list[Verdict]:
        """Give each row's class and nearest distance and, with `votes`, each class's votes."""
        self._check(rows)
        encoded = self._encode(rows)
        return self._in_chunks(
            len(rows), votes, lambda at, width: self._memory.vote(encoded[at], self._rule, width)
        )

    def leave_one_out(self, *, votes: bool = False) -> list[Verdict]:
        """Classify each training row by the others, with weights and MVDM learned without it."""
        if len(self._rows) < 2:
            raise InvalidInputError("Leaving one out needs at least two rows. Add some.")
        own_weights = np.empty_like(self._rows)
        for column, scale in enumerate(self._scales):
            own_weights[:, column] = self._weights_without_each(self._rows[:, column], scale)
        memory = self._instance_base(
            self._scales
        )  # MVDM worked out in advance would include the row.

        def vote(at: Places, width: int) -> Outcome:
            return memory.vote_without_each(at, self._rows[at], own_weights[at], self._rule, width)

        return self._in_chunks(len(self._rows), votes, vote)

    def _in_chunks(
        self, rows: int, with_votes: bool, vote: Callable[[Places, int], Outcome]
    ) -> list[Verdict]:
        """Keep the votes' arrays small, and let Ctrl-C through between calls to compiled code."""
        width = len(self._names) if with_votes else 1
        outcomes = (vote(at, width) for at in sliced(np.arange(rows), _CHUNK_ROWS))
        return [verdict for outcome in outcomes for verdict in self._verdicts(outcome, with_votes)]

    def _column_kinds(self, metrics: Mapping[int, ColumnMetric]) -> dict[int, Kind]:
        if outside := [column for column in metrics if not 0 <= column < self._width]:
            raise InvalidInputError(
                f"A metric is set for feature {outside[0] + 1}, but rows have {self._width}."
            )
        kinds = {column: metrics.get(column, self._method.metric) for column in range(self._width)}
        return {column: kind for column, kind in kinds.items() if kind != "ignore"}

    def _check(self, rows: Table) -> None:
        numeric = [column for column, kind in self._kinds.items() if kind == "numeric"]
        for number, row in enumerate(rows, 1):
            if len(row) != self._width:
                raise InvalidInputError(
                    f"Row {number} has {len(row)} features, and training began with {self._width}."
                )
            for column in numeric:
                if not is_number(row[column]):
                    raise InvalidInputError(
                        f"Feature {column + 1} is numeric, but row {number} has {row[column]!r}. "
                        "Write numbers like -2.5, or give the feature another metric."
                    )

    def _encode(self, rows: Table) -> Rows:
        encoded = np.empty((len(rows), len(self._scales)))
        for at, (column, scale) in enumerate(zip(self._kinds, self._scales, strict=True)):
            encoded[:, at] = scale.encode([row[column] for row in rows])
        return encoded

    def _instance_base(self, scales: list[Scale]) -> InstanceBase:
        numbers = np.arange(len(self._rows))
        return InstanceBase.of(scales, self._rows, self._classes, numbers, self._method)

    def _weights_without_each(
        self, values: NDArray[np.float64], scale: Scale
    ) -> NDArray[np.float64]:
        scheme = self._method.weights
        if not scale.numeric:
            return distances.weights_without_each(values.astype(np.int64), self._classes, scheme)
        ascending = np.sort(values)
        lowest = np.where(values == ascending[0], ascending[1], ascending[0])
        spread = np.where(values == ascending[-1], ascending[-2], ascending[-1]) - lowest
        binned = distances.binned_weights_without_each(values, self._classes, scheme)
        return binned / np.where(spread > 0, spread, 1.0)

    def _verdicts(self, outcome: Outcome, with_votes: bool) -> list[Verdict]:
        verdicts = []
        for classes, votes, distance in zip(*outcome, strict=True):
            cast = sorted(zip(classes[classes >= 0], votes, strict=False)) if with_votes else []
            named = {self._names[label]: float(vote) for label, vote in cast}
            verdicts.append(Verdict(self._names[classes[0]], float(distance), named))
        return verdicts


def is_number(text: str) -> bool:
    """Accept finite numbers that are small enough to subtract and add up."""
    try:
        return abs(float(text)) < 1e150
    except ValueError:
        return False


def metrics(flag: str, features: int) -> dict[int, ColumnMetric]:
    """Read `-m`, such as `O:M3:I2,5-7`, into a metric for every column, counted from 0."""
    general, *exceptions = flag.upper().split(":")
    valid = "O, M or N, then any exceptions, which may also be I, as in -mO:M3:I2,5-7"
    if general not in ("O", "M", "N"):
        raise _unsupported("-m", general, valid)
    chosen: dict[int, ColumnMetric] = {}
    for exception in exceptions:
        found = _EXCEPTION.fullmatch(exception)
        if not found or found[1] not in _METRICS:
            raise _unsupported("-m", found[1] if found else exception, valid)
        for column in _columns(found[2], features):
            if chosen.setdefault(column, _METRICS[found[1]]) != _METRICS[found[1]]:
                raise InvalidInputError(f"-m gives feature {column + 1} two metrics. Drop one.")
    return {column: chosen.get(column, _METRICS[general]) for column in range(features)}


def weights(flag: str) -> Weights:
    """Read `-w` into a `Method`'s `weights`."""
    return _WEIGHTS[weights_code(flag)]


def weights_code(flag: str) -> str:
    """Read `-w` into TiMBL's short name for it: nw, gr or ig."""
    code = {"0": "nw", "1": "gr", "2": "ig"}.get(flag, flag.lower())
    if code not in _WEIGHTS:
        raise _unsupported(
            "-w", flag, "0 or nw (none), 1 or gr (gain ratio), 2 or ig (information gain)"
        )
    return code


def votes(flag: str) -> dict[str, Any]:
    """Read `-d` into fields of a `Method`."""
    if flag.upper() in _VOTES:
        return {"votes": _VOTES[flag.upper()]}
    if not (found := _DECAY.fullmatch(flag.upper())):
        raise _unsupported("-d", flag, "Z, ID, IL, ED:a or ED:a:b")
    return {"votes": "exponential", "decay": float(found[1] or 1), "power": float(found[2] or 1)}


def check_algorithm(flag: str) -> None:
    """Refuse any `-a` but IB1."""
    if flag.upper() not in ("0", "IB1"):
        raise _unsupported("-a", flag, "0 (IB1)")


def details(flags: tuple[str, ...]) -> set[str]:
    """Read `+v` flags, such as `db+di`."""
    wanted = {level for flag in flags for level in flag.lower().split("+")}
    if unsupported := sorted(wanted - {"db", "di", "f", "s"}):
        raise _unsupported(
            "+v", unsupported[0], "db (votes), di (distance), f (weights) or s (silence)"
        )
    return wanted


def result_line(example: str, separator: str, verdict: Verdict, wanted: set[str]) -> str:
    """Write a line of TiMBL's output, with the `details` that are wanted."""
    line = f"{example}{separator}{verdict.label}"
    if "db" in wanted:
        cast = ", ".join(f"{label} {vote:#.6g}" for label, vote in verdict.votes.items() if vote)
        line += f" {{ {cast} }}"
    if "di" in wanted:
        line += f"        {verdict.distance:#.14g}"
    return line + "\n"


def _columns(ranges: str, features: int) -> list[int]:
    columns: list[int] = []
    for span in ranges.split(","):
        first, _, last = span.partition("-")
        if not 1 <= int(first) <= int(last or first) <= features:
            raise InvalidInputError(
                f"-m names feature {span}, but the features run from 1 to {features}."
            )
        columns += range(int(first) - 1, int(last or first))
    return columns


def _unsupported(flag: str, value: str, valid: str) -> InvalidInputError:
    if name := _UNSUPPORTED.get(flag, {}).get(value.upper()):
        return InvalidInputError(f"Geiton lacks TiMBL's {flag}{value} ({name}). Use {valid}.")
    return InvalidInputError(f"Geiton does not support {flag} {value[:40]!r}. Use {valid}.")
