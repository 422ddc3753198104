"""`geiton classify`: the classic method on tables, with TiMBL's flags and output."""

import re
from pathlib import Path
from typing import Any

import click

from geiton.engines.classic import timbl
from geiton.engines.classic.table import ColumnMetric, TableClassifier, Verdict, is_number
from geiton.errors import FormatError, InvalidInputError
from geiton.formats.source import quoted
from geiton.formats.tables import SEPARATORS, Table, read_table
from geiton.settings.classic import MAX_K, Method

LEAVE_ONE_OUT = "leave_one_out"
_FLAGS = "-f -t -o -m -w -k -d -L -F -R -a0 +v"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class TimblCommand(click.Command):
    """Refuses by name any flag of TiMBL's that is not one of ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            message = f"Geiton lacks the flag {error.option_name}. Of TiMBL's, it has {_FLAGS}."
            raise click.UsageError(message, ctx) from error


@click.command(cls=TimblCommand)
@click.option("-f", "train", type=_FILE, required=True, help="The training table.")
@click.option("-t", "test", metavar="FILE", required=True, help="The test table, or leave_one_out.")
@click.option("-o", "out", metavar="FILE", help="The output; - prints it.  [default: as TiMBL's]")
@click.option(
    "-m",
    "metric",
    default="O",
    metavar="METRICS",
    help="O overlap, M MVDM, N numeric, I ignore; as in -mO:M3:I2,5-7.",
)
@click.option(
    "-w",
    "weights",
    default="1",
    metavar="N",
    help="0 none, 1 gain ratio (the default), 2 information gain.",
)
@click.option(
    "-k",
    "k",
    type=click.IntRange(1, MAX_K),
    default=1,
    metavar="N",
    help="How many distinct distances vote.  [default: 1]",
)
@click.option(
    "-d",
    "votes",
    default="Z",
    metavar="VOTES",
    help="Z equal (the default), ID inverse, IL inverse linear, ED:a[:b] exponential.",
)
@click.option(
    "-L",
    "min_count",
    type=click.IntRange(1, 10**6),
    default=1,
    metavar="N",
    help="Under MVDM, rarer values are at distance 1.  [default: 1]",
)
@click.option(
    "-F", "format", metavar="FORMAT", help=f"{', '.join(SEPARATORS)}.  [default: guessed]"
)
@click.option(
    "-R",
    "seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="SEED",
    help="Settle the last ties by chance.",
)
@click.option("-a", "algorithm", default="0", metavar="0", help="IB1, the only algorithm.")
@click.option(
    "+v",
    "details",
    multiple=True,
    metavar="LEVELS",
    help="db adds votes, di distance, f weights; s is silent. As in +vdb+di.",
)
@click.option("--neighbors", is_flag=True, help="Let k count neighbours, not distinct distances.")
@click.option("--proportional", is_flag=True, help="Settle ties by chance, by class frequency.")
@click.option(
    "--distances",
    type=_FILE,
    help="Your own value distances: lines of feature number, value, value, distance.",
)
@click.option("--encoding", metavar="NAME", help="Such as windows-1253.  [default: utf-8]")
def classify(train: Path, test: str, out: str | None, **flags: Any) -> None:
    """Classify a table's rows by their nearest neighbours, as TiMBL does.

    Each line is an example with its class last. The output repeats each test line, followed by
    the predicted class.
    """
    method, details = _method(flags), timbl.details(flags["details"])
    training = _read(train, flags["format"], flags["encoding"])
    testing = training if test == LEAVE_ONE_OUT else _read_test(test, training, flags)
    metrics = timbl.metrics(flags["metric"], len(training.rows[0]))
    for table, name in ((training, str(train)), (testing, test)):
        _check_numbers(table, name, metrics)
    target = _target(out or _usual_name(train, test, flags), train, Path(test))
    classifier = TableClassifier(
        training.rows,
        training.classes,
        method,
        metrics=metrics,
        value_distances=_value_distances(flags["distances"], metrics, flags["encoding"]),
        seed=flags["seed"] or 0,
        identical_first=method.k == 1,  # TiMBL's shortcut, which MVDM can make a difference to.
    )
    if test == LEAVE_ONE_OUT:
        verdicts = classifier.leave_one_out(votes="db" in details)
    else:
        verdicts = classifier.classify(testing.rows, votes="db" in details)
    with click.open_file(target, "w", encoding="utf-8") as output:
        for text, verdict in zip(testing.texts, verdicts, strict=True):
            output.write(timbl.result_line(text, SEPARATORS[testing.format], verdict, details))
    if "s" not in details:
        _report(classifier if "f" in details else None, testing, verdicts, target)


def _method(flags: dict[str, Any]) -> Method:
    timbl.check_algorithm(flags["algorithm"])
    by_chance = flags["seed"] is not None
    return Method(
        min_count=flags["min_count"],
        weights=timbl.weights(flags["weights"]),
        k=flags["k"],
        k_counts="neighbors" if flags["neighbors"] else "distances",
        ties="proportional" if flags["proportional"] else "frequency" if by_chance else "order",
        **timbl.votes(flags["votes"]),
    )


def _read(path: Path, format: str | None, encoding: str | None) -> Table:
    return read_table(path.read_bytes(), str(path), format=format, encoding=encoding)


def _read_test(test: str, training: Table, flags: dict[str, Any]) -> Table:
    if (test == "cross_validate" or test.startswith("@")) and not Path(test).exists():
        raise InvalidInputError(f"Geiton lacks TiMBL's -t {test}. Name a file, or {LEAVE_ONE_OUT}.")
    features = len(training.rows[0])
    table = _read(Path(test), flags["format"], flags["encoding"])
    if len(table.rows[0]) != features and table.format != training.format != "ARFF":
        table = _read(Path(test), training.format, flags["encoding"])
    if len(table.rows[0]) != features:
        raise FormatError(
            test,
            table.lines[0],
            f"This has {len(table.rows[0]) + 1} values, and the training examples have "
            f"{features + 1}. Give the same features, and then the class or ?.",
        )
    return table


def _check_numbers(table: Table, name: str, metrics: dict[int, ColumnMetric]) -> None:
    numeric = [column for column, metric in metrics.items() if metric == "numeric"]
    for line, row in zip(table.lines, table.rows, strict=True):
        for column in numeric:
            if not is_number(row[column]):
                cause = (
                    f"Feature {column + 1} is numeric, but here it is {quoted(row[column])}. "
                    "Write numbers like -2.5, or change -m."
                )
                raise FormatError(name, line, cause)


def _value_distances(
    path: Path | None, metrics: dict[int, ColumnMetric], encoding: str | None
) -> dict[int, dict[tuple[str, str], float]]:
    distances: dict[int, dict[tuple[str, str], float]] = {}
    if path is None:
        return distances
    table = _read(path, None, encoding)
    for line, row, distance in zip(table.lines, table.rows, table.classes, strict=True):
        column = int(row[0]) - 1 if re.fullmatch("[0-9]{1,6}", row[0]) else -1
        is_sound = len(row) == 3 and row[1] != row[2] and is_number(distance)
        if not is_sound or float(distance) < 0 or metrics.get(column) not in ("overlap", "mvdm"):
            cause = (
                "Give the number of a feature under overlap or MVDM, two different values and a "
                "distance of 0 or more, as in 2,ος,ου,0.25."
            )
            raise FormatError(str(path), line, cause)
        distances.setdefault(column, {})[row[1], row[2]] = float(distance)
    return distances


def _usual_name(train: Path, test: str, flags: dict[str, Any]) -> str:
    parts = [f"{train}.LOO" if test == LEAVE_ONE_OUT else f"{test}.IB1", flags["metric"]]
    parts += [f"L{flags['min_count']}"] * (flags["min_count"] > 1)
    parts += [timbl.weights_code(flags["weights"]), f"k{flags['k']}"]
    parts += [flags["votes"]] * (flags["votes"].upper() != "Z")
    return ".".join([*parts, "out"])


def _target(name: str, *inputs: Path) -> str:
    if Path(name).exists() and any(path.exists() and path.samefile(name) for path in inputs):
        raise InvalidInputError(f"-o {name} would overwrite an input. Name another file.")
    return name


def _report(
    weighed: TableClassifier | None, testing: Table, verdicts: list[Verdict], target: str
) -> None:
    """Sum up on standard output, unless the results themselves went there."""
    aside = target == "-"
    for column, weight in weighed.weights.items() if weighed else ():
        click.echo(f"Feature {column + 1}\t : {weight:.15f}", err=aside)
    right = sum(v.label == label for v, label in zip(verdicts, testing.classes, strict=True))
    rows = len(verdicts)
    click.echo(f"overall accuracy:        {right / rows:.6f}  ({right}/{rows})", err=aside)
    if not aside:
        click.echo(f"Wrote {target}.", err=True)
