"""`geiton teach`: a fast model that has learned from the pretrained engine."""

import click

from geiton import teaching
from geiton.tagging.raw_text import MOST_WORDS
from geiton_service.cli.display import progress_bar
from geiton_service.cli.training import TrainingInputs, save_and_report, training_options


@click.command()
@training_options
@click.option(
    "--words",
    type=click.IntRange(1_000, MOST_WORDS),
    default=teaching.WORDS,
    show_default=True,
    help="The most raw text that the teacher tags.",
)
def teach(inputs: TrainingInputs, words: int) -> None:
    """Learn a fast model from labelled files, raw text and a slower, more accurate teacher.

    The pretrained engine learns the labels (unless --teacher names a model) and tags the raw text,
    at 300 to 900 words a second. Run the same command again to go on after an interruption.
    """
    if inputs.settings.engine == "classic":
        raise click.UsageError("The classic engine cannot be taught. Leave out --engine.")
    folder = inputs.out.with_name(f"{inputs.out.name}.teaching")
    try:
        with progress_bar() as progress:
            pupil = teaching.teach(
                inputs.sentences,
                inputs.settings,
                dev=inputs.dev,
                base=inputs.base,
                lexicon=inputs.lexicon,
                teacher=inputs.teacher,
                words=words,
                folder=folder,
                progress=progress,
            )
    except KeyboardInterrupt:
        click.echo(f"\nThe work so far is in {folder}. Run the same command to go on.", err=True)
        raise
    save_and_report(pupil, inputs)
    teaching.clear(folder)
