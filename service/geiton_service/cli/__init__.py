"""The `geiton` command."""

import errno
import importlib
import os
import sys
from typing import Any

import click

from geiton.errors import GeitonError

# A command's module is imported when it is used, so that `geiton tag` loads no web framework.
COMMANDS = {
    "serve": "servers:serve",
    "api": "servers:api",
    "worker": "servers:worker",
    "train": "training:train",
    "teach": "training:teach",
    "tag": "tagging:tag",
    "evaluate": "training:evaluate",
    "inspect": "training:inspect",
    "pull": "download:pull",
    "download": "download:download",
    "upload": "remote:upload",
    "patterns": "patterns:patterns",
    "suggestions": "remote:suggestions",
    "submit": "remote:submit",
    "follow": "remote:follow",
    "export": "remote:export",
    "documents": "remote:documents",
    "undo": "remote:undo",
    "versions": "versions:versions",
    "erase": "erasing:erase",
    "token": "remote:token",
    "backup": "servers:backup",
    "restore": "servers:restore",
    "label-studio": "label_studio:label_studio",
    "audit": "active:audit",
    "suggest-features": "active:suggest_features",
    "simulate": "active:simulate",
    "classify": "lab:classify",
    "compare": "lab:compare",
    "generate": "lab:generate",
    "compile": "compiling:compile_command",
    "openapi": "servers:openapi",
}


class Commands(click.Group):
    """Loads commands lazily, and turns an error meant for the user into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GeitonError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT) and error.filename is None:
                raise click.ClickException(f"Cannot write: {error.strerror}.") from error
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["--help"]})
@click.version_option(package_name="geiton")
def geiton() -> None:
    """Tag words by their nearest labelled neighbours, and learn from few labels."""


def main() -> None:
    # Our matrices are small, and every process would otherwise take a thread per core.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    if sys.argv[1:2] == ["tag"]:
        _tag_and_exit()
    geiton()


def _tag_and_exit() -> None:
    """Run the one command that scripts start again and again, with no needless work."""
    from geiton_service.cli import quick_start

    quick_start.collect_rarely()
    quick_start.keep_freed_memory()
    try:
        geiton()
    except SystemExit as ending:
        if ending.code == 0:
            quick_start.leave()
        raise
