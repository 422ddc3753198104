"""`geiton audit`: the labels that are likeliest to be wrong."""

from collections.abc import Sequence
from pathlib import Path

import click
from msgspec import structs

from geiton.active import audit as auditing
from geiton.active.audit import Suspect
from geiton.corpus import Sentence
from geiton.labels import NOTHING
from geiton.settings import Settings
from geiton_service.cli.display import echo_json, progress_bar
from geiton_service.cli.options import FILE, Reader, input_options, output_option, settings_options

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
    sentences = reader.labelled(files, settings)
    with progress_bar() as progress:
        suspects = auditing.audit(
            sentences, settings, lemmas=lemmas, limit=limit, progress=progress
        )
    if output == "json":
        echo_json([_describe(suspect, sentences[suspect.sentence]) for suspect in suspects])
        return
    for suspect in suspects:
        _echo_suspect(suspect, sentences[suspect.sentence])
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


def _echo_suspect(suspect: Suspect, sentence: Sentence) -> None:
    marked = [word.word for word in suspect.span] or [suspect.word]
    lines = [
        f"{suspect.score:.2f}  {_sent_id(suspect, sentence)}, word {suspect.word + 1}: "
        + _in_context(sentence.forms, marked[0], len(marked)),
        f"      {_change(suspect)}",
        f"      {suspect.reason}",
        *(
            f"      like: {_in_context(like.words, like.index)}  {like.tag}"
            for like in suspect.neighbors[:2]
        ),
    ]
    for line in lines:  # A corpus must not be able to send the terminal commands.
        click.echo("".join(letter if letter.isprintable() else " " for letter in line))
    click.echo()


def _in_context(forms: Sequence[str], start: int, length: int = 1) -> str:
    end = start + length
    before, after = forms[max(start - _CONTEXT, 0) : start], forms[end : end + _CONTEXT]
    return " ".join([*before, f"[{' '.join(forms[start:end])}]", *after])
