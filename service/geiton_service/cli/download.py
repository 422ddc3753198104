"""`geiton download`."""

import os
import shlex
from pathlib import Path

import click

from geiton import catalog
from geiton.catalog import building, recipes
from geiton.catalog.licences import allows_commercial_use
from geiton.catalog.treebanks import Treebank
from geiton_service.cli.display import progress_bar
from geiton_service.cli.pull import licence_text


@click.command()
@click.argument("name")
@click.option("--commercial", is_flag=True, help="Use only what may be used commercially.")
@click.option(
    "--from",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="GEITON_TREEBANKS",
    show_envvar=True,
    help="Download nothing: take the treebanks from the UD_* folders in this folder.",
)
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
    name: str, commercial: bool, folder: Path | None, out: Path | None, dictionary: bool
) -> None:
    """Build the ready model NAME from public treebanks, and keep it in the cache.

    NAME is el for Greek, another language's code or name, or a treebank such as UD_Turkish-IMST.
    Afterwards NAME stands for the model, as in `geiton tag el`.
    """
    if out and not os.access(out.parent, os.W_OK):
        raise click.BadParameter(f"cannot write in the folder {out.parent}.", param_hint="--out")
    with progress_bar() as progress:
        built = building.build(
            name,
            commercial=commercial,
            folder=folder,
            dictionary=dictionary,
            progress=progress,
            announce=_announce,
        )
    if out:
        built.tagger.save(out)
    click.echo(f"{'Built' if built.is_new else 'Already built:'} {built.path}")
    for source in built.sources:
        terms = source.licence or (source.credit if source.url is None else "licence unknown")
        click.echo(f"  {source.name}: {source.words:,} words, {terms}")
        if source.url and source.words >= recipes.MAX_TRAINING_WORDS:
            click.echo("  That is its first part only. `geiton train` can learn from all of it.")
    is_greek = built.path.stem in (catalog.GREEK, catalog.GREEK_COMMERCIAL)
    if is_greek and dictionary and not recipes.greek_dictionary():
        click.echo(
            "It would be more accurate with Hunspell's Greek dictionary. Install that (hunspell-el "
            "on Debian and Fedora) and run this again.",
            err=True,
        )
    public = [source for source in built.sources if source.url]
    if not all(allows_commercial_use(source.licence) for source in public):
        way_out = " `geiton download el --commercial` builds one that is." if is_greek else ""
        click.echo(f"This model is not free for commercial use.{way_out}")
    click.echo(
        f"\nTo use it:\n  geiton tag {shlex.quote(str(out or built.path.stem))} FILE", err=True
    )


def _announce(treebank: Treebank) -> None:
    click.echo(f"{treebank.name}\n{licence_text(treebank, lines=4)}\n")
    if (split := recipes.training_split(treebank)) != "train":
        click.echo(f"It has no training file, so the model learns from its {split} file.\n")
