"""`geiton pull`."""

import shlex
from pathlib import Path

import click

from geiton.catalog import treebanks
from geiton_service.cli.display import progress_bar

LICENCE_LINES = 12


@click.command()
@click.argument("name")
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Where to make the treebank's folder.  [default: here]",
)
@click.option("--release", default=treebanks.RELEASE, show_default=True, help="The UD release.")
@click.option(
    "--source",
    envvar="GEITON_TREEBANK_SOURCE",
    show_envvar=True,
    default=treebanks.SOURCE,
    help="The address of a mirror that holds NAME/RELEASE/FILE.",
)
@click.option("--code", help="The language code in the file names, if it cannot be found out.")
def pull(name: str, folder: Path, release: str, source: str, code: str | None) -> None:
    """Download the Universal Dependencies treebank NAME, such as UD_Greek-GDT.

    A language's code or name, such as el or Turkish, stands for its usual treebank.
    """
    with progress_bar() as progress:
        treebank = treebanks.pull(
            name, folder, release=release, source=source, code=code, progress=progress
        )
    for split, files in treebank.files.items():
        for file in list(map(str, files)) or ["none in this treebank"]:
            click.echo(f"{split:<6}{file}")
    click.echo(f"\n{licence_text(treebank)}")
    if not treebank.has_words:
        click.echo(
            f"\nWarning: {treebank.name} has `_` in place of its words, whose text is licensed "
            "apart. No tagger can learn from it until you fill them in, as its README explains.",
            err=True,
        )
    elif training := treebank.files["train"]:
        language, files_given = treebank.language, shlex.join(map(str, training))
        command = f"geiton upload {language} {files_given} --language {language} --train"
        click.echo(f"\nTo train a model on a running server:\n  {command}", err=True)


def licence_text(treebank: treebanks.Treebank, lines: int = LICENCE_LINES) -> str:
    heading = f"Licence: {treebank.licence_name or ''}".strip()
    if treebank.licence_file is None:
        return f"{heading} (no licence file came with it; look up its terms before you use it)"
    terms = treebank.licence_file.read_text(encoding="utf-8", errors="replace").splitlines()
    shown = ["".join(filter(str.isprintable, line)) for line in terms if line.strip()]
    excerpt = "".join(f"  {line}\n" for line in shown[:lines])
    return f"{heading}\n{excerpt}The full terms are in {treebank.licence_file}."
