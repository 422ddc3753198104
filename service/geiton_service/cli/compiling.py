"""`geiton compile`."""

import click

from geiton.precompile import compile_kernels
from geiton_service.cli.options import progress_bar


@click.command("compile")
@click.option(
    "--portable",
    is_flag=True,
    help="Compile for other processors of this architecture too, as for an image.",
)
def compile_command(portable: bool) -> None:
    """Compile all the numeric code now, so that nothing waits for it later.

    Run as the user who installed Geiton, it serves every user of that installation.
    """
    with progress_bar() as progress:
        count = compile_kernels(portable=portable, progress=progress)
    click.echo(f"{count} kernels are compiled.", err=True)
