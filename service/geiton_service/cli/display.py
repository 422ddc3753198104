"""What commands show: progress on standard error, results on standard output."""

from collections.abc import Iterator
from contextlib import contextmanager

import click
import msgspec
from rich import progress as bars
from rich.console import Console

from geiton.runtime.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Draw a bar on a terminal; elsewhere, print each step's name once."""
    console = Console(stderr=True)
    if not console.is_terminal:
        shown: set[str] = set()

        def print_step(done: float, step: str) -> None:
            if step and step not in shown:
                shown.add(step)
                click.echo(f"{done:4.0%} {step}", err=True)

        yield print_step
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, step: bar.update(task, completed=done, description=step)


def echo_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))
