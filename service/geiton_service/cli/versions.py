"""`geiton versions`: listing, pushing, promoting and comparing a model's versions on a server."""

from collections.abc import Sequence
from pathlib import Path

import click

from geiton.errors import ConflictError, counted
from geiton_service.cli.options import echo_json, output_option
from geiton_service.cli.remote import READABLE_FILE, ROLE, fields_option, server_option, wait_for
from geiton_service.client import Client, Json, route

_METRICS = {"accuracy": "accuracy", "f1": "span F1", "las": "LAS"}
_QUOTED_CHARACTERS = 35
_output_option = output_option("text", "json")


@click.group()
def versions() -> None:
    """List, push, promote and compare the versions of a model on a server."""


@versions.command("list")
@click.argument("model")
@click.option("--all", "every", is_flag=True, help="Also those that answers or patterns made.")
@_output_option
@server_option
def list_versions(model: str, every: bool, output: str, client: Client) -> None:
    """Show the refits and pushed files of MODEL, and any other version that has an alias."""
    found = client.model(model).versions(all=every)
    if output == "json":
        echo_json({"versions": found})
    elif found:
        headings = "version", "created", "made by", "labels", "dev", "test", "sha256", "aliases"
        _echo_table(headings, list(map(_version_row, found)))
    else:
        click.echo(f"{model} has no version yet. Train it, or push a model file.")


def _version_row(version: Json) -> list[str]:
    is_refit = version["kind"] == "refit"
    # The others were never scored, and their refit's figures are not theirs.
    scores = [_percent(version["scores"][role] if is_refit else None) for role in ("dev", "test")]
    return [
        str(version["version"]),
        version["created"][:16].replace("T", " "),
        version["origin"] if is_refit else f"{version['kind']} on {version['refit']}",
        f"{version['examples']:,}" if is_refit else "-",
        *scores,
        (version["sha256"] or "-")[:12],
        ", ".join(version["aliases"]),
    ]


@versions.command()
@click.argument("model")
@click.argument("file", type=READABLE_FILE)
@click.option("--live", is_flag=True, help="Serve it at once.  [default: only if it is the first]")
@_output_option
@server_option
def push(model: str, file: Path, live: bool, output: str, client: Client) -> None:
    """Add a model FILE as a version of MODEL, creating the model if it is new.

    A file that is a version already is not added again.
    """
    remote = client.model(model)
    version = remote.push(file, live=live)
    if output == "json":
        echo_json(version)
        return
    number = version["version"]
    click.echo(f"{file.name} is version {number} of {model} (sha256 {version['refit_sha256']}).")
    serving = remote.version("live", sha256=False) if "live" in remote.aliases() else None
    if serving and serving["refit"] == number:
        later = "" if serving["version"] == number else f", as version {serving['version']}"
        click.echo(f"It is live{later}.")
        return
    click.echo(f"Version {serving['version']} stays live." if serving else "No version is live.")
    if serving:
        click.echo(f"To compare them: geiton versions diff {model} live {number}")
    click.echo(f"To serve it: geiton versions promote {model} {number}")


@versions.command()
@click.argument("model")
@click.argument("version")
@_output_option
@server_option
def promote(model: str, version: str, output: str, client: Client) -> None:
    """Make VERSION, a number or an alias, the one that serves. An older one is a rollback."""
    remote = client.model(model)
    before = remote.aliases().get("live")
    wanted = remote.version(version, sha256=False)
    now = remote.promote(wanted["version"])
    if output == "json":
        echo_json(now)
        return
    number = now["version"]
    if wanted["move"] == "live":
        click.echo(f"Version {number} of {model} is live already.")
        return
    done = "Rolled back to" if wanted["move"] == "rollback" else "Promoted"
    click.echo(f"{done} version {wanted['version']} of {model}.")
    if number != wanted["version"]:
        click.echo(f"Tags have been renamed since, so it serves as version {number}.")
    if wanted["move"] == "rollback":
        click.echo("Automatic refits are paused, and the labels given since then are left out.")
    if before:
        click.echo(f"To go back: geiton versions promote {model} {before}")


@versions.command()
@click.argument("model")
@click.argument("wanted", metavar="[[OLD] NEW]", nargs=-1)
@click.option("--role", type=ROLE, help="Score on these.  [default: dev, or test, or train]")
@click.option("--file", type=READABLE_FILE, help="Compare them on this, in place of the corpus.")
@click.option(
    "--limit",
    type=click.IntRange(0, 1000),
    help="The changed words to list in each layer.  [default: 10, or 100 in JSON]",
)
@fields_option("How to read the file, such as format=text. May be repeated.")
@_output_option
@server_option
def diff(
    model: str,
    wanted: Sequence[str],
    role: str | None,
    file: Path | None,
    limit: int | None,
    fields: Json,
    output: str,
    client: Client,
) -> None:
    """Score two versions on the same sentences, and show the words that changed.

    Each is a number or an alias, and OLD is `live` by default. With neither, it shows what
    promoting the newest refit would change or, if that is live, what it has changed.
    """
    if len(wanted) > 2:
        raise click.UsageError("Give at most two versions.")
    pair = ["live", *wanted][-2:] if wanted else _latest_pair(client, model)
    limit = 10 if limit is None and output == "text" else limit
    given = {"role": role, "limit": limit}
    if file:
        given["file"] = client.request("POST", route("files"), file=file)["id"]
    body = fields | {name: value for name, value in given.items() if value is not None}
    body |= {"kind": "diff", "model": model, "versions": pair}
    job = wait_for(client, client.request("POST", route("jobs"), json=body), subject=model)
    if output == "json":
        echo_json(job["result"])
    else:
        _echo_diff(job["result"])


def _latest_pair(client: Client, model: str) -> list[int | str]:
    # Answers give `live` a higher number than a refit that waits, so go by refits.
    found = client.model(model).versions(sha256=False)
    refits = sorted({each["refit"] for each in found})
    if len(refits) < 2:
        raise ConflictError(
            f"{model} has fewer than two refits or pushed files. Name two versions to compare: "
            f"`geiton versions list {model} --all` shows them."
        )
    live = next((each["refit"] for each in found if "live" in each["aliases"]), None)
    if live is None:
        return refits[-2:]
    return [refits[-2], "live"] if live == refits[-1] else ["live", refits[-1]]


def _echo_diff(result: Json) -> None:
    names = [f"version {number}" for number in result["versions"]]
    headings = "layer", "metric", *names, "gap", "verdict", "scored on"
    if rows := [_score_row(name, own) for name, own in result["layers"].items() if own["on"]]:
        _echo_table(headings, rows)
    else:
        click.secho(f"From {names[0]} to {names[1]}, without scores.", bold=True)
    for note in result["notes"]:
        click.echo(f"Note: {note}")
    for name, layer in result["layers"].items():
        if layer["compared"]:
            _echo_changes(name, layer)
    if (cuts := result["tokenization"])["changed"]:
        share = f"{cuts['changed']:,} of {counted(cuts['sentences'], 'sentence')}"
        click.secho(f"\nThey cut {share} into different words.", bold=True)
        for change in cuts["changes"]:
            click.echo("  " + _printable("  ->  ".join(map(" | ".join, change["words"]))))


def _score_row(name: str, layer: Json) -> list[str]:
    gap, verdict = "-", "-"
    if layer["gap"] is not None:
        gap = f"{100 * layer['gap']:+.2f} ± {100 * layer['standard_error']:.2f}"
        direction = "better" if layer["gap"] > 0 else "worse"
        verdict = direction if layer["beyond_noise"] else "within noise"
    on = counted(layer["words"], f"{layer['on']} word")
    return [name, _METRICS[layer["metric"]], *map(_percent, layer["scores"]), gap, verdict, on]


def _echo_changes(name: str, layer: Json) -> None:
    words = counted(sum(layer["compared"].values()), "word")
    said = f"\n{name}: {layer['changed']:,} of {words} changed ({', '.join(layer['compared'])})"
    if layer["fixed"] or layer["broken"]:
        said += f"; {layer['fixed']:,} fixed, {layer['broken']:,} broken"
    click.secho(f"{said}.", bold=True)
    for change in layer["changes"]:
        before, after = change["before"][-_QUOTED_CHARACTERS:], change["after"][:_QUOTED_CHARACTERS]
        before = before if before == change["before"] else f"…{before}"
        after = after if after == change["after"] else f"{after}…"
        heads = change["heads"] or (None, None)
        pairs = zip(change["values"], heads, strict=True)
        line = " -> ".join(f"{value} ({head})" if head else value for value, head in pairs)
        line += f"; the label is {change['label']}" if change["outcome"] == "wrong" else ""
        line += "".join(f"; learned by version {number}" for number in change["seen_by"])
        click.echo(_printable(f"  {change['outcome'] or '':<7}{before}[{change['word']}]{after}"))
        click.echo(_printable(f"{'':<11}{change['form']}: {line}"))
    if more := layer["changed"] - len(layer["changes"]):
        click.echo(f"  {more:,} more. --limit shows up to 1,000.")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _printable(text: str) -> str:
    """Keep a text from the corpus on one line, and from sending codes to the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _echo_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row in (headings, *rows):
        click.secho("  ".join(map(str.ljust, row, widths)).rstrip(), bold=row is headings)
