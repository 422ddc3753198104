"""`geiton simulate`: what a strategy would have saved on a corpus that is already labelled."""

import re
from pathlib import Path

import click

from geiton.active import simulation
from geiton.active.selection import STRATEGIES, TAG_UNITS, Unit
from geiton.active.simulation import Simulation
from geiton.bases import read_base
from geiton.settings import Settings
from geiton_service.cli.display import echo_json, progress_bar
from geiton_service.cli.options import FILE, Reader, input_options, output_option, settings_options

_PLOT_ENDINGS = (".png", ".svg", ".pdf")


def _read_budgets(context: click.Context, parameter: click.Parameter, text: str) -> list[int]:
    budgets = re.findall(r"[^\s,;]+", text)
    if not budgets or not all(re.fullmatch("[1-9][0-9]{0,11}", budget) for budget in budgets):
        raise click.BadParameter(f"{text!r} is not a list of numbers of words, like 1000,2000.")
    return [int(budget) for budget in budgets]


def _check_plot(
    context: click.Context, parameter: click.Parameter, path: Path | None
) -> Path | None:
    """Refuse now what would otherwise fail after minutes of work."""
    if path and path.suffix.lower() not in _PLOT_ENDINGS:
        raise click.BadParameter(f"{path} must end in one of: {', '.join(_PLOT_ENDINGS)}.")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}.")
    return path


@click.command()
@click.argument("pool", type=FILE)
@click.argument("test", type=FILE)
@click.option(
    "--strategy",
    type=click.Choice(list(STRATEGIES), case_sensitive=False),
    default="default",
    show_default=True,
    help="How questions are chosen.",
)
@click.option(
    "--unit",
    type=click.Choice(TAG_UNITS, case_sensitive=False),
    help="What a question is about.  [default: partial, or sentence for entities]",
)
@click.option(
    "--budgets",
    metavar="N,M",
    default="1000,2000,4000",
    show_default=True,
    callback=_read_budgets,
    help="The numbers of labelled words at which to measure.",
)
@click.option(
    "--base",
    "bases",
    metavar="MODEL_OR_CORPUS",
    multiple=True,
    help="Start from this model or labelled file, as `geiton train --base` does.",
)
@click.option("--suggest-features", is_flag=True, help="Accept suggested features at each budget.")
@click.option("--quick", is_flag=True, help="Score quick fits, which are a little less accurate.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_check_plot,
    help="Draw the curve in this PNG, SVG or PDF file.",
)
@output_option("text", "json")
@input_options
@settings_options
def simulate(
    pool: Path,
    test: Path,
    strategy: str,
    unit: Unit | None,
    budgets: list[int],
    bases: tuple[str, ...],
    suggest_features: bool,
    quick: bool,
    plot: Path | None,
    output: str,
    reader: Reader,
    settings: Settings,
) -> None:
    """Replay the labelling loop, with POOL's labels as the answers, and score it on TEST."""
    gold, held_out = reader.labelled([pool], settings), reader.labelled([test], settings)
    base = [read_base(name, settings, reader.read) for name in bases]
    with progress_bar() as progress:
        result = simulation.simulate(
            gold,
            held_out,
            settings,
            strategy=strategy,
            unit=unit,
            budgets=budgets,
            seed=settings.seed,
            suggest_features=suggest_features,
            quick=quick,
            base=base,
            progress=progress,
        )
    (echo_json if output == "json" else _echo_curve)(result)
    if plot:
        from geiton.active.plot import draw  # matplotlib is slow to import.

        curves = {f"{result.strategy}, by {result.unit}": result.points}
        plot.write_bytes(draw(curves, title=pool.name, format=plot.suffix[1:].lower()))
        click.echo(f"Wrote {plot}.", err=True)


def _echo_curve(result: Simulation) -> None:
    has_spans = any(point.span_f1 is not None for point in result.points)
    click.secho("labelled      read  accuracy" + "   span F1" * has_spans, bold=True)
    for point in result.points:
        spans = f"{point.span_f1 or 0:10.2%}" if has_spans else ""
        click.echo(f"{point.labelled:8,}{point.read:10,}{point.accuracy:10.2%}{spans}")
    if added := result.points[-1].features:
        click.echo(f"\nFeatures added: {'; '.join(added)}")
