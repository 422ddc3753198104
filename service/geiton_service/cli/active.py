"""`geiton audit`, `suggest-features` and `simulate`: active learning on files."""

import re
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import get_args

import click
import msgspec
from msgspec import structs

from geiton import read_base
from geiton.active import audit as auditing
from geiton.active import features, simulation
from geiton.active.audit import Suspect
from geiton.active.features import FeatureChange, FeatureReport, WordInContext
from geiton.active.reasons import arc_name
from geiton.active.simulation import BudgetUnit, Simulation
from geiton.active.strategies import STRATEGIES, TAG_UNITS, Unit
from geiton.document import SYNTAX, Sentence
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING
from geiton.layers import in_main_layer
from geiton.results import ArcNeighbor, Neighbor
from geiton.settings import Settings
from geiton_service.cli.options import (
    FILE,
    Reader,
    echo_json,
    input_options,
    layer_option,
    output_option,
    patterns_in,
    progress_bar,
    settings_options,
)

# `geiton audit`: the labels that are likeliest to be wrong.


_CONTEXT = 5


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--limit", type=click.IntRange(min=0), help="List only this many labels.")
@click.option(
    "--lemmas/--no-lemmas",
    default=True,
    show_default=True,
    help="Also list forms that have conflicting lemmas.",
)
@output_option("text", "json")
@layer_option("The one layer to audit.  [default: the main one, and the lemmas]")
@input_options
@settings_options
def audit(
    files: tuple[Path, ...],
    limit: int | None,
    lemmas: bool,
    output: str,
    reader: Reader,
    settings: Settings,
) -> None:
    """List the labels in FILES that may be wrong, the likeliest error first.

    A score estimates the probability that the label is wrong. A sentence without a sent_id goes by
    its number, counted from 1.
    """
    sentences = reader.labelled(files, settings, in_any_layer=bool(reader.layer))
    with progress_bar() as progress:
        suspects = auditing.audit(
            sentences, settings, layer=reader.layer, lemmas=lemmas, limit=limit, progress=progress
        )
    if output == "json":
        echo_json([_describe(suspect, sentences[suspect.sentence]) for suspect in suspects])
        return
    for suspect in suspects:
        _echo_suspect(suspect, sentences[suspect.sentence], is_arc=reader.layer == SYNTAX)
    likely = sum(suspect.score >= 0.5 for suspect in suspects)
    click.echo(
        f"Labels listed: {len(suspects):,}. More likely wrong than right: {likely:,}.", err=True
    )


def _sent_id(suspect: Suspect, sentence: Sentence) -> str:
    return sentence.sent_id or str(suspect.sentence + 1)


def _describe(suspect: Suspect, sentence: Sentence) -> dict[str, object]:
    place = {"sent_id": _sent_id(suspect, sentence), "word": suspect.word + 1}
    findings = {
        name: value
        for name, value in structs.asdict(suspect).items()
        if name not in ("sentence", "word")
    }
    span = [structs.replace(word, word=word.word + 1) for word in suspect.span]
    return {**place, "form": sentence.forms[suspect.word], **findings, "span": span}


def _change(suspect: Suspect) -> str:
    if suspect.kind == "lemma":
        return f"lemma {suspect.lemma} -> {suspect.lemma_suggestion}"
    if not suspect.span:
        return f"{suspect.tag} -> {suspect.suggestion}"
    given = " ".join(word.tag or NOTHING for word in suspect.span)
    return f"{given} -> {' '.join(word.suggestion for word in suspect.span)}"


def _arc_change(suspect: Suspect, sentence: Sentence) -> str:
    others = (
        f"; and word {each.word + 1}, {sentence.forms[each.word]}: {each.tag} -> {each.suggestion}"
        for each in suspect.span
        if each.word != suspect.word
    )
    return f"{suspect.tag} -> {suspect.suggestion}{''.join(others)}"


def _example(like: Neighbor) -> str:
    label = like.tag
    if isinstance(like, ArcNeighbor):
        label = arc_name(like.words, f"{like.head}:{label}")
    return f"{_in_context(like.words, like.index)}  {label}"


def _echo_suspect(suspect: Suspect, sentence: Sentence, *, is_arc: bool) -> None:
    marked = [word.word for word in suspect.span if not is_arc] or [suspect.word]
    lines = [
        f"{suspect.score:.2f}  {_sent_id(suspect, sentence)}, word {suspect.word + 1}: "
        + _in_context(sentence.forms, marked[0], len(marked)),
        f"      {_arc_change(suspect, sentence) if is_arc else _change(suspect)}",
        f"      {suspect.reason}",
        *(f"      like: {_example(like)}" for like in suspect.neighbors[:2]),
    ]
    for line in lines:  # A corpus must not be able to send the terminal commands.
        click.echo("".join(letter if letter.isprintable() else " " for letter in line))
    click.echo()


def _in_context(forms: Sequence[str], start: int, length: int = 1) -> str:
    end = start + length
    before, after = forms[max(start - _CONTEXT, 0) : start], forms[end : end + _CONTEXT]
    return " ".join([*before, f"[{' '.join(forms[start:end])}]", *after])


# `geiton suggest-features`: where the features fail, and which others would help.


_ERROR_CONTEXT = 3
_MOST_FAULTS = 5


@click.command("suggest-features")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--accept",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write settings with every suggestion to this file, for `geiton train --settings`.",
)
@output_option("text", "json")
@input_options
@settings_options
def suggest_features(
    files: tuple[Path, ...], accept: Path | None, output: str, reader: Reader, settings: Settings
) -> None:
    """Show where the features fail on labelled FILES, and find better ones."""
    if accept and accept.exists() and any(f.exists() and f.samefile(accept) for f in files):
        raise click.BadParameter(
            f"{accept} is the corpus. Name another file.", param_hint="--accept"
        )
    sentences = reader.labelled(files, settings)
    with progress_bar() as progress:
        report = features.suggest_features(sentences, settings, progress=progress)
    if output == "json":
        echo_json(report)
    else:
        _echo_report(report)
    if accept:
        better = reduce(features.accept_feature, (s.feature for s in report.suggestions), settings)
        accept.write_bytes(msgspec.json.format(msgspec.json.encode(better), indent=2) + b"\n")
        click.echo(f"Wrote {accept}.", err=True)


def _echo_report(report: FeatureReport) -> None:
    if report.accuracy is None:
        click.echo("Cross-validation needs labels in at least two different sentences.")
    else:
        click.echo(
            f"With today's features the classic engine tags {report.accuracy:.2%} of "
            f"{report.words:,} held-out words right."
        )
    _heading("Most confused (label -> predicted)", report.confusions)
    for confusion in report.confusions[:_MOST_FAULTS]:
        click.echo(f"{confusion.count:7,}  {confusion.tag} -> {confusion.predicted}")
        click.echo(f"         {_error_in_context(confusion.examples[0])}")
    _heading("Alike in every feature, but labelled differently", report.indistinguishable)
    for group in report.indistinguishable[:_MOST_FAULTS]:
        for example in group.examples:
            click.echo(f"{group.tags[example.tag]:7,}  {example.tag}: {_error_in_context(example)}")
        click.echo()
    _echo_changes(
        f"Features to add (gains of the {report.engine} engine in points, each on top of the last)",
        report.suggestions,
    )
    if report.words and not report.suggestions:
        click.echo(f"\nNo other feature helps the {report.engine} engine more than chance would.")
    _heading("Features that helped only the classic engine", report.unconfirmed)
    for change in report.unconfirmed:
        if change.classic_gain is None:
            click.echo(f"{100 * change.gain:+7.2f}  {change.name} ({report.engine}: not tried)")
        else:
            own = f"{report.engine}: {100 * change.gain:+.2f}, within chance or worse"
            click.echo(f"{100 * change.classic_gain:+7.2f}  {change.name} ({own})")
    _echo_changes("Features that the classic engine can spare", report.removable, examples=False)
    _echo_changes("What the word lists are worth to the classic engine", report.word_lists)


def _heading(title: str, contents: Sequence[object]) -> None:
    if contents:
        click.secho(f"\n{title}", bold=True)


def _echo_changes(title: str, changes: Sequence[FeatureChange], *, examples: bool = True) -> None:
    _heading(title, changes)
    for change in changes:
        declaration = msgspec.json.encode(change.feature).decode()
        click.echo(f"{100 * change.gain:+7.2f}  {change.name}  {declaration}")
        for example in change.examples[:2] if examples else ():
            click.echo(
                f"         {_error_in_context(example)}: {example.tag}, not {example.predicted}"
            )


def _error_in_context(example: WordInContext) -> str:
    before = example.words[max(example.index - _ERROR_CONTEXT, 0) : example.index]
    after = example.words[example.index + 1 : example.index + 1 + _ERROR_CONTEXT]
    text = " ".join([*before, f"[{example.form}]", *after])
    return "".join(letter if letter.isprintable() else " " for letter in text)


# `geiton simulate`: what a strategy would have saved on a corpus that is already labelled.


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
    help="The numbers of labelled words, or sentences, at which to measure.",
)
@click.option(
    "--budget-unit",
    type=click.Choice(get_args(BudgetUnit), case_sensitive=False),
    default="words",
    show_default=True,
    help="What the budgets count.",
)
@click.option(
    "--suggestions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Another tagger's guesses for POOL's sentences, and for any others.",
)
@click.option(
    "--patterns",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Phrases and expressions that tag from the start, as for `geiton train`.",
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
    budget_unit: BudgetUnit,
    suggestions: Path | None,
    patterns: Path | None,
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
    listed = patterns_in(patterns)
    if suggestions:
        # Each text stands for one of the pool's sentences, wherever a tokenizer would end it.
        own = Reader(as_="suggestions", layer=reader.layer, presegmented=True)
        guesses = own.read(suggestions, settings)
        layer = in_main_layer(gold, settings)[1].task
        if not any(layer in sentence.suggestions for sentence in guesses):
            raise InvalidInputError(f"{suggestions.name} has no annotations in the layer {layer}.")
        gold = simulation.attach_suggestions(gold, guesses, settings)
    with progress_bar() as progress:
        result = simulation.simulate(
            gold,
            held_out,
            settings,
            strategy=strategy,
            unit=unit,
            budgets=budgets,
            budget_unit=budget_unit,
            patterns=listed,
            seed=settings.seed,
            suggest_features=suggest_features,
            quick=quick,
            base=base,
            progress=progress,
        )
    (echo_json if output == "json" else _echo_curve)(result)
    if plot:
        from geiton.lab.plots import draw  # matplotlib is slow to import.

        curves = {f"{result.strategy}, by {result.unit}": result.points}
        plot.write_bytes(draw(curves, title=pool.name, format=plot.suffix[1:].lower()))
        click.echo(f"Wrote {plot}.", err=True)


def _echo_curve(result: Simulation) -> None:
    has_spans = any(point.span_f1 is not None for point in result.points)
    click.secho(
        f"labelled      read  sentences  accuracy{'   span F1' if has_spans else ''}", bold=True
    )
    for point in result.points:
        spans = f"{point.span_f1 or 0:10.2%}" if has_spans else ""
        click.echo(
            f"{point.labelled:8,}{point.read:10,}{point.sentences:11,}{point.accuracy:10.2%}{spans}"
        )
    if own := result.suggested:
        spans = "" if own.span_f1 is None else f", span F1 {own.span_f1:.2%}"
        click.echo(f"\nThe suggestions, on {own.words:,} words: accuracy {own.accuracy:.2%}{spans}")
    if added := result.points[-1].features:
        click.echo(f"\nFeatures added: {'; '.join(added)}")
