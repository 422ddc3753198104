"""An evaluation as a person reads it."""

from collections.abc import Iterable, Iterator, Sequence

import click

from geiton.evaluation import Evaluation, SpanScore


def echo_evaluation(result: Evaluation) -> None:
    _echo_table(["", "accuracy", "words"], _accuracies(result))
    if result.spans is not None:
        scores = [("all", result.spans), *result.spans_by_label.items()]
        _echo_table(["entities", "precision", "recall", "F1", "gold"], map(_span_row, scores))
    _echo_table(
        ["feature", "accuracy", "words"],
        [
            [name, _percent(share.accuracy), f"{share.words:,}"]
            for name, share in result.attributes.items()
        ],
    )
    figures = {"AUROC": result.auroc, "calibration error": result.calibration_error}
    _echo_table(
        ["confidence", ""],
        [[name, f"{value:.3f}"] for name, value in figures.items() if value is not None],
    )
    if result.confusions:
        click.secho("commonest errors (gold -> predicted)", bold=True)
    for confusion in result.confusions[:10]:
        examples = ", ".join(confusion.examples)
        click.echo(f"{confusion.count:5,}  {confusion.gold} -> {confusion.predicted}  ({examples})")


def _accuracies(result: Evaluation) -> Iterator[list[str]]:
    yield ["whole tag", _percent(result.accuracy), f"{result.words:,}"]
    for name, share in (("  known words", result.known), ("  unknown words", result.unknown)):
        if share is not None:
            yield [name, _percent(share.accuracy), f"{share.words:,}"]
    if result.attributes:
        yield ["UPOS", _percent(result.upos), ""]
        yield ["all features", _percent(result.features), ""]
        yield ["universal features (UFeats)", _percent(result.universal_features), ""]
    for name, share in (("lemma", result.lemmas), ("  unknown words", result.unknown_lemmas)):
        if share is not None:
            yield [name, _percent(share.accuracy), f"{share.words:,}"]


def _span_row(named: tuple[str, SpanScore]) -> list[str]:
    label, score = named
    return [label, *map(_percent, (score.precision, score.recall, score.f1)), f"{score.gold:,}"]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _echo_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    body = list(rows)
    if not body:
        return
    for index, (name, *figures) in enumerate([header, *body]):
        line = f"{name:<28}" + "".join(f"{figure:>10}" for figure in figures)
        click.secho(line.rstrip(), bold=index == 0)
    click.echo()
