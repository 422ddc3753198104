"""`geiton compare`, `generate` and `classify`: the source papers' experiments."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import click
import msgspec

from geiton.document import Sentence
from geiton.engines.classic import table as timbl
from geiton.engines.classic.table import ColumnMetric, TableClassifier, Verdict
from geiton.errors import FormatError, InvalidInputError, quoted
from geiton.formats import columns
from geiton.formats.timbl import SEPARATORS, Table, read_table
from geiton.lab import comparison, synthetic
from geiton.lab.comparison import Comparison, Estimate, Result
from geiton.lab.methods import METHODS
from geiton.lab.synthetic import BUILT_IN, RuleSet, Window, load_rules, rule_text
from geiton.settings import MAX_K, Method, Settings
from geiton_service.cli.options import (
    FILE,
    Reader,
    echo_json,
    input_options,
    output_option,
    progress_bar,
    settings_options,
)

LEAVE_ONE_OUT = "leave_one_out"
_TIMBL_FLAGS = "-f -t -o -m -w -k -d -L -F -R -a0 +v"
_TABLE = click.Path(exists=True, dir_okay=False, path_type=Path)
_RULES_HELP = f"A file of rules, or a built-in set: {', '.join(BUILT_IN)}."
_window_option = click.option(
    "--window", default=3, show_default=True, help="How many generated words a classifier sees."
)


def _items(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def _read_sizes(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> list[int] | None:
    if text is None:
        return None
    sizes = [size for size in _items(text) if size.lower() != "all"]
    if not all(re.fullmatch("[1-9][0-9]{0,11}", size) for size in sizes):
        raise click.BadParameter("give whole numbers of words, like 1000,5000, or `all`.")
    return [int(size) for size in sizes]


@click.command()
@click.argument("files", metavar="[TRAIN [TEST]]", nargs=-1, type=FILE)
@click.option("--methods", metavar="A,B", help=f"Any of {', '.join(METHODS)}.")
@click.option(
    "--sizes",
    metavar="N,M",
    callback=_read_sizes,
    help="Smaller training sets for the plot, in words; `all` for none.  [default: 1/8, 1/4, 1/2]",
)
@click.option(
    "--report",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="comparison",
    show_default=True,
    help="The folder for the plot, the confusion matrices and the figures as JSON.",
)
@output_option("text", "json")
@settings_options
@input_options
@click.option("--rules", metavar="SET", help=f"Compare on generated sentences. {_RULES_HELP}")
@click.option("--sentences", default=500, show_default=True, help="How many to generate.")
@click.option("--test-sentences", default=2500, show_default=True, help="The same for the test.")
@_window_option
def compare(
    files: tuple[Path, ...],
    methods: str | None,
    sizes: list[int] | None,
    report: Path,
    output: str,
    settings: Settings,
    reader: Reader,
    rules: str | None,
    sentences: int,
    test_sentences: int,
    window: int,
) -> None:
    """Train several methods on TRAIN, and score them on TEST or on a held-out fifth of TRAIN."""
    _check_source(files, rules)
    inputs = Window(_load(rules), window) if rules else None
    if inputs:
        train = synthetic.generate(inputs.rules, sentences, seed=settings.seed)
        test = synthetic.generate(inputs.rules, test_sentences, seed=settings.seed + 1)
    else:
        train = reader.labelled(files[:1], settings)
        test = reader.labelled(files[1:], settings) if files[1:] else []
    names = None if methods is None else _items(methods)
    with progress_bar() as progress:
        found = comparison.compare(
            train, test, settings, methods=names, sizes=sizes, window=inputs, progress=progress
        )
    if output == "json":
        echo_json(found)
    else:
        _echo_comparison(found)
    _write_report(found, report)
    click.echo(f"The plot and the confusion matrices are in {report}.", err=True)


def _check_source(files: Sequence[Path], rules: str | None) -> None:
    if bool(files) == bool(rules) or len(files) > 2:
        raise click.UsageError("Give a training file and perhaps a test file, or else --rules.")
    source = click.get_current_context().get_parameter_source
    for name in ("sentences", "test_sentences", "window"):
        if not rules and source(name) is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} goes only with --rules.")


def _write_report(found: Comparison, folder: Path) -> None:
    from geiton.lab import plots  # matplotlib is slow to import.

    folder.mkdir(parents=True, exist_ok=True)
    for name in METHODS:  # An earlier run's would pass for this one's.
        (folder / f"confusion-{name}.svg").unlink(missing_ok=True)
    (folder / "comparison.json").write_bytes(msgspec.json.format(msgspec.json.encode(found)))
    (folder / "curve.svg").write_bytes(plots.curve_svg(found))
    for result in found.results:
        (folder / f"confusion-{result.method}.svg").write_bytes(plots.confusion_svg(result))


def _echo_comparison(found: Comparison) -> None:
    held_out = " held out from the same corpus" if found.held_out else ""
    click.echo(
        f"{found.training_words:,} training words, {found.test_words:,} test words{held_out}"
    )
    if found.skipped_sentences:
        click.echo(f"Sentences left out for missing labels: {found.skipped_sentences:,}")
    measure = found.measure.replace("_f", " F")
    score = f"{measure} % (95% interval)"
    header = ["method", score, "behind the best", "UPOS", "unknown", "Lemmas, %", "CPU s"]
    _echo_table([header, *(_row(result, result is found.results[0]) for result in found.results)])
    if len(curve := found.results[0].curve) > 1:
        rows = [[r.title, *(_percent(p.score.value) for p in r.curve)] for r in found.results]
        _echo_table([["training words", *(f"{point.words:,}" for point in curve)], *rows])


def _row(result: Result, is_best: bool) -> list[str]:
    figures = result.evaluation
    return [
        result.title,
        _with_interval(result.score),
        "" if is_best else _with_interval(result.gap),
        _percent(figures.upos if figures.attributes else None),
        _percent(figures.unknown.accuracy if figures.unknown else None),
        _percent(figures.lemmas.accuracy if figures.lemmas else None),
        f"{result.cpu_seconds:.1f}",
    ]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.2f}"


def _with_interval(estimate: Estimate) -> str:
    return f"{_percent(estimate.value)} ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"


def _echo_table(rows: Sequence[Sequence[str]]) -> None:
    """Line the columns up, and leave out those that hold nothing."""
    filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in filled]
    click.echo()
    for number, (name, *figures) in enumerate(zip(*filled, strict=True)):
        cells = [name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        click.secho("   ".join(cells), bold=number == 0)


@click.command()
@click.argument("rules")
@click.option("--sentences", default=500, show_default=True, help="How many to generate.")
@click.option(
    "--length", default=synthetic.LENGTH, show_default=True, help="Words before the full stop."
)
@_window_option
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--output",
    type=click.Choice(["columns", "arff", "rules"], case_sensitive=False),
    help="`rules` gives the rules themselves.  [default: columns, or arff if --out ends so]",
)
@click.option(
    "--out",
    type=click.File("w", encoding="utf-8", lazy=True),
    default="-",
    help="Write here, in place of standard output.",
)
def generate(
    rules: str, sentences: int, length: int, window: int, seed: int, output: str, out: IO[str]
) -> None:
    """Make up sentences that are labelled by RULES: a file, or 1, 1-corrected, 2, 3 or 4."""
    inputs = Window(_load(rules), window)
    if output == "rules":
        text = rule_text(rules)  # Read first: `out` may be the very same file.
        out.write(text)
        return
    made = synthetic.generate(inputs.rules, sentences, length=length, seed=seed)
    as_arff = output == "arff" if output else out.name.lower().endswith(".arff")
    out.writelines(synthetic.write_arff(inputs, made) if as_arff else _as_columns(made))


def _as_columns(sentences: Iterable[Sentence]) -> Iterator[str]:
    return ("\n".join([*columns.rows_of(each.forms, each.tags), "\n"]) for each in sentences)


def _load(name: str) -> RuleSet:
    rules = load_rules(name)
    for rule in rules.dead_rules():
        warning = "this rule never fires, because an earlier one of its chain comes first."
        click.echo(f"Note: {rules.source}, line {rule.line}: {warning}", err=True)
    return rules


class TimblCommand(click.Command):
    """Refuses by name any flag of TiMBL's that is not one of ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            message = (
                f"Geiton lacks the flag {error.option_name}. Of TiMBL's, it has {_TIMBL_FLAGS}."
            )
            raise click.UsageError(message, ctx) from error


@click.command(cls=TimblCommand)
@click.option("-f", "train", type=_TABLE, required=True, help="The training table.")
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
    type=_TABLE,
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
    target = _target(out or _default_output(train, test, flags), train, Path(test))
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
        _echo_summary(classifier.weights if "f" in details else {}, testing, verdicts, target)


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
            if not timbl.is_number(row[column]):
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
        is_sound = len(row) == 3 and row[1] != row[2] and timbl.is_number(distance)
        if not is_sound or float(distance) < 0 or metrics.get(column) not in ("overlap", "mvdm"):
            cause = (
                "Give the number of a feature under overlap or MVDM, two different values and a "
                "distance of 0 or more, as in 2,ος,ου,0.25."
            )
            raise FormatError(str(path), line, cause)
        distances.setdefault(column, {})[row[1], row[2]] = float(distance)
    return distances


def _default_output(train: Path, test: str, flags: dict[str, Any]) -> str:
    parts = [f"{train}.LOO" if test == LEAVE_ONE_OUT else f"{test}.IB1", flags["metric"]]
    if flags["min_count"] > 1:
        parts.append(f"L{flags['min_count']}")
    parts += [timbl.weights_code(flags["weights"]), f"k{flags['k']}"]
    if flags["votes"].upper() != "Z":
        parts.append(flags["votes"])
    return ".".join([*parts, "out"])


def _target(name: str, *inputs: Path) -> str:
    if Path(name).exists() and any(path.exists() and path.samefile(name) for path in inputs):
        raise InvalidInputError(f"-o {name} would overwrite an input. Name another file.")
    return name


def _echo_summary(
    weights: dict[int, float], testing: Table, verdicts: list[Verdict], target: str
) -> None:
    """Sum up on standard output, unless the results themselves went there."""
    to_stderr = target == "-"
    for column, weight in weights.items():
        click.echo(f"Feature {column + 1}\t : {weight:.15f}", err=to_stderr)
    right = sum(v.label == label for v, label in zip(verdicts, testing.classes, strict=True))
    rows = len(verdicts)
    click.echo(f"overall accuracy:        {right / rows:.6f}  ({right}/{rows})", err=to_stderr)
    if not to_stderr:
        click.echo(f"Wrote {target}.", err=True)
