"""`geiton compare` and `geiton generate`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import click
import msgspec

from geiton.formats import columns
from geiton.lab import comparison, synthetic
from geiton.lab.comparison import Comparison, Result
from geiton.lab.methods import METHODS
from geiton.lab.rules import BUILT_IN, RuleSet, load_rules, rule_text
from geiton.lab.scores import Estimate
from geiton.lab.synthetic import Window
from geiton.settings import Settings
from geiton_service.cli.display import echo_json, progress_bar
from geiton_service.cli.options import FILE, Reader, input_options, output_option, settings_options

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
    view = Window(_load(rules), window) if rules else None
    if view:
        train = synthetic.generate(view.rules, sentences, seed=settings.seed)
        test = synthetic.generate(view.rules, test_sentences, seed=settings.seed + 1)
    else:
        train = reader.labelled(files[:1], settings)
        test = reader.labelled(files[1:], settings) if files[1:] else []
    names = None if methods is None else _items(methods)
    with progress_bar() as progress:
        found = comparison.compare(
            train, test, settings, methods=names, sizes=sizes, window=view, progress=progress
        )
    (echo_json if output == "json" else _echo_comparison)(found)
    _write_report(found, report)
    click.echo(f"The plot and the confusion matrices are in {report}.", err=True)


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
    view = Window(_load(rules), window)
    if output == "rules":
        text = rule_text(rules)
        out.write(text)
        return
    made = synthetic.generate(view.rules, sentences, length=length, seed=seed)
    as_arff = output == "arff" if output else out.name.lower().endswith(".arff")
    out.writelines(synthetic.write_arff(view, made) if as_arff else columns.write(made))


def _load(name: str) -> RuleSet:
    rules = load_rules(name)
    for rule in rules.dead_rules():
        warning = "this rule never fires, because an earlier one of its chain comes first."
        click.echo(f"Note: {rules.source}, line {rule.line}: {warning}", err=True)
    return rules


def _check_source(files: Sequence[Path], rules: str | None) -> None:
    if bool(files) == bool(rules) or len(files) > 2:
        raise click.UsageError("Give a training file and perhaps a test file, or else --rules.")
    source = click.get_current_context().get_parameter_source
    for name in () if rules else ("sentences", "test_sentences", "window"):
        if source(name) is not click.core.ParameterSource.DEFAULT:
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
    header = [
        "method",
        f"{measure} % (95% interval)",
        "behind the best",
        "UPOS",
        "unknown",
        "Lemmas, %",
        "CPU s",
    ]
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
