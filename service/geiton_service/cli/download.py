"""`geiton download` and `pull`: ready models and public treebanks."""

import os
import shlex
from pathlib import Path

import click

from geiton import catalog
from geiton.catalog import building, treebanks
from geiton.catalog.treebanks import Treebank
from geiton_service.cli.options import progress_bar

LICENCE_LINES = 12


@click.command()
@click.argument("name")
@click.option("--commercial", is_flag=True, help="Use only what may be used commercially.")
@click.option(
    "--from",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="GEITON_TREEBANKS",
    show_envvar=True,
    help="Download nothing: take the corpora from the folders UD_* and elNER4 in this one.",
)
@click.option("--release", help=f"The UD release, such as 2.18.  [default: {treebanks.RELEASE}]")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write the model here too."
)
@click.option(
    "--dictionary/--no-dictionary",
    default=True,
    show_default=True,
    help="For Greek, learn from the system's spelling dictionary (el_GR.dic), if it has one.",
)
def download(
    name: str,
    commercial: bool,
    folder: Path | None,
    release: str | None,
    out: Path | None,
    dictionary: bool,
) -> None:
    """Build the ready model NAME from public treebanks, and keep it in the cache.

    NAME is el for Greek, another language's code or name, or a treebank such as UD_Turkish-IMST.
    The model has every layer that its treebank has, and el has entities too.
    Afterwards NAME stands for the model, as in `geiton tag el`.
    """
    if out and not os.access(out.parent, os.W_OK):
        raise click.BadParameter(f"cannot write in the folder {out.parent}.", param_hint="--out")
    with progress_bar() as progress:
        built = building.build(
            name,
            commercial=commercial,
            folder=folder,
            release=release,
            dictionary=dictionary,
            progress=progress,
            announce=_announce,
        )
    if out:
        built.tagger.save(out)
    click.echo(f"{'Built' if built.is_new else 'Already built:'} {built.path}")
    click.echo(f"Layers: {', '.join(built.tagger.layers)}")
    for source in built.tagger.sources:
        terms = source.licence or (source.credit if source.url is None else "licence unknown")
        click.echo(f"  {source.name}: {source.words:,} words, {terms}")
        if source.name.startswith("UD_") and source.words >= building.MAX_TRAINING_WORDS:
            click.echo("  That is its first part only. `geiton train` can learn from all of it.")
    if note := building.left_out(built.path.stem, built.tagger.sources):
        click.echo(note)
    is_greek = built.path.stem in (catalog.GREEK, catalog.GREEK_COMMERCIAL)
    if is_greek and dictionary and not building.greek_dictionary():
        click.echo(
            "It would be more accurate with Hunspell's Greek dictionary. Install that (hunspell-el "
            "on Debian and Fedora) and run this again.",
            err=True,
        )
    if not building.is_commercial(built.tagger.sources):
        way_out = " `geiton download el --commercial` builds one that is." if is_greek else ""
        click.echo(f"This model is not free for commercial use.{way_out}")
    click.echo(
        f"\nTo use it:\n  geiton tag {shlex.quote(str(out or built.path.stem))} FILE", err=True
    )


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
    click.echo(f"\n{_licence_text(treebank)}")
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


def _announce(treebank: Treebank) -> None:
    click.echo(f"{treebank.name}\n{_licence_text(treebank, lines=4)}\n")
    if (split := building.training_split(treebank)) != "train":
        click.echo(f"It has no training file, so the model learns from its {split} file.\n")


def _licence_text(treebank: Treebank, lines: int = LICENCE_LINES) -> str:
    heading = f"Licence: {treebank.licence_name or ''}".strip()
    if treebank.licence_file is None:
        return f"{heading} (no licence file came with it; look up its terms before you use it)"
    terms = treebank.licence_file.read_text(encoding="utf-8", errors="replace").splitlines()
    if treebank.licence_file.name in treebanks.README_FILES:
        terms = []
    if treebank.restriction:
        terms = [f"Not free for commercial use: “{treebank.restriction}”", *terms]
    shown = ["".join(filter(str.isprintable, line)) for line in terms if line.strip()]
    excerpt = "".join(f"  {line}\n" for line in shown[:lines])
    credit = f"\nContributors: {treebank.contributors}" if treebank.contributors else ""
    return f"{heading}\n{excerpt}The full terms are in {treebank.licence_file}.{credit}"
