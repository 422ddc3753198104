"""Versions and aliases."""

import hashlib
import threading
from datetime import datetime
from typing import Any, Literal

import msgspec
from cachetools import LRUCache, cached
from flask import Response, g
from marshmallow import Schema, fields, validate
from msgspec import Struct, structs

from geiton.errors import ConflictError, NotFoundError
from geiton.ruler import checked_layer
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_server import patterns, promotion, refits
from geiton_server.comparison import ReportedScores, reported_scores, scored_upload
from geiton_server.promotion import Direction
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.versions import LIVE, Origin, Refit, Version
from geiton_service.http import parsing
from geiton_service.http.access import needs, require_sources
from geiton_service.http.context import store
from geiton_service.http.description import BINARY, FILE_BODY, documented
from geiton_service.http.fields import LARGEST, NUMBER, PageSchema, about, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, download, returns, writes

blueprint = Blueprint(
    "versions",
    __name__,
    url_prefix="/v1/models/<name>",
    description="Immutable, numbered versions, and the aliases that name them.",
)
VERSION = f"/versions/<{NUMBER}:number>"


class OneVersionSchema(Schema):
    sha256 = fields.Bool(
        load_default=True, metadata=about("With false, no file is built to find its checksum.")
    )


class VersionQuerySchema(PageSchema, OneVersionSchema):
    all = fields.Bool(
        load_default=False, metadata=about("Also list those made by answers or patterns.")
    )


class VersionUploadSchema(Schema):
    live = fields.Bool(
        load_default=False,
        metadata=about("The first goes live anyway, unless promotion is manual."),
    )


class PruningSchema(Schema):
    keep = fields.Int(
        required=True,
        validate=validate.Range(0, LARGEST),
        metadata=about("How many of the newest refits stay."),
    )


class AliasTargetSchema(Schema):
    version = whole(1, LARGEST, "The version's number.", required=True)


class VersionDetails(Struct, kw_only=True):
    """A version: the encoder and memory of `refit`, and so many `amendments` from answers."""

    version: int
    kind: Literal["refit", "answers", "patterns"]
    refit: int
    origin: Origin
    aliases: list[str]
    move: Direction
    """What pointing `live` at it would be; `live` if that is where it points."""
    created: datetime
    revision: int
    """The corpus revision up to which it holds people's labels."""
    amendments: int
    examples: int
    """The labelled words that the refit learned from, those of its bases aside."""
    tags: int
    layers: list[str]
    """The layers that the refit has learned."""
    patterns: dict[str, int]
    """How many patterns it has in each layer that has any."""
    sha256: str | None
    """Of the file that downloading it gives. Where answers or patterns add to the refit, that file
    is built on demand: by `GET …/versions/{number}`, and for a refit by the list. Otherwise this
    is null."""
    refit_sha256: str
    """Of the refit's stored file, which for an upload is the file as it was sent."""
    size: int
    scores: ReportedScores
    settings: Settings


class VersionList(Struct):
    versions: list[VersionDetails]
    aliases: dict[str, int]
    next: int | None


class AliasList(Struct):
    aliases: dict[str, int]


class Removed(Struct):
    removed: list[int]


@blueprint.get("/versions")
@needs("tag")
@blueprint.arguments(VersionQuerySchema, location="query")
@returns(VersionList)
def list_versions(query: dict[str, Any], name: str) -> VersionList:
    """List the refits, and the versions left by rollbacks or awaiting promotion, oldest first"""
    model, versions, limit = store().models.get(name), store().versions, query["limit"]
    if query["all"]:
        numbers = [version.version for version in versions.after(model, query["cursor"], limit + 1)]
    else:
        shown = {*versions.refit_numbers(model), *store().models.state(model).left}
        if model.promotion == "manual" and (head := refits.head(store(), model)):
            shown.add(head.version)
        numbers = sorted(number for number in shown if number > query["cursor"])
    aliases, live, listed = versions.aliases(model), versions.live(model), []
    for number in numbers[:limit]:
        try:
            version = versions.get(model, number)
            details = _describe(model, version, aliases, live)
            # There are few refits, and there may be a version for each answer.
            if query["sha256"] and details.kind == "refit" and not details.sha256:
                details.sha256 = _built_checksum(model, version)
            listed.append(details)
        except NotFoundError:
            continue  # It was removed as we read.
    return VersionList(listed, aliases, numbers[limit - 1] if len(numbers) > limit else None)


@blueprint.post("/versions")
@needs("admin")
@blueprint.doc(requestBody=FILE_BODY)
@blueprint.arguments(VersionUploadSchema, location="query")
@writes(VersionDetails, 201, 200)
def upload_version(transaction: Transaction, query: dict[str, Any], name: str) -> Reply:
    """Add a model file, from `geiton train` or from a download, as a version

    If a version has that file already, the reply is 200 and describes it. `live` then makes it
    live, unless the live version is that one with later answers.
    """
    model, versions = store().models.hold(transaction, store().models.get(name)), store().versions
    checksum = hashlib.sha256(parsing.upload().data).hexdigest()
    if not versions.with_file(model, checksum):
        _uploaded_refit(model)  # It is slow, so it comes before the watch.
    versions.hold(transaction, model)
    earlier = versions.with_file(model, checksum)
    refit = versions.refit(model, earlier.refit) if earlier else _uploaded_refit(model)
    aliases = versions.aliases(model)
    with store().corpora.open(model) as ledger:
        is_blank = not (aliases or ledger.has_tags)
        model = _match_task(transaction, model, refit.settings, is_blank=is_blank)
    for layer in refit.patterns:
        checked_layer(model.settings, layer)
    version, is_live = promotion.add_upload(
        store(), transaction, model, refit, live=query["live"], earlier=earlier
    )
    aliases |= {LIVE: version.version} if is_live else {}
    live = version if is_live else versions.live(model)
    return Reply(_describe(model, version, aliases, live, refit), 200 if earlier else 201)


@blueprint.delete("/versions")
@needs("admin")
@blueprint.arguments(PruningSchema, location="query")
@writes(Removed)
def prune(transaction: Transaction, query: dict[str, Any], name: str) -> Removed:
    """Remove old refits and the versions built on them, except those with an alias"""
    return Removed(store().versions.prune(transaction, store().models.get(name), query["keep"]))


@blueprint.get(VERSION)
@needs("tag")
@blueprint.arguments(OneVersionSchema, location="query")
@returns(VersionDetails)
def get_version(query: dict[str, Any], name: str, number: int) -> VersionDetails:
    """Show a version"""
    model, versions = store().models.get(name), store().versions
    version = versions.get(model, number)
    details = _describe(model, version, versions.aliases(model), versions.live(model))
    if query["sha256"] and not details.sha256:
        details.sha256 = _built_checksum(model, version)
    return details


@blueprint.get(f"{VERSION}/file")
@needs("admin")
@documented({"application/octet-stream": BINARY})
def download_version(name: str, number: int) -> Response:
    """Download a version as a model file, which holds its training sentences"""
    model = store().models.get(name)
    version = store().versions.get(model, number)
    require_sources(model, version)
    data = store().taggers.file(model, version)
    return download([data], f"{name}-{number}.geiton", "application/octet-stream", len(data))


@blueprint.delete(VERSION)
@needs("admin")
@writes(Removed)
def remove_version(transaction: Transaction, name: str, number: int) -> Removed:
    """Remove a version that no alias needs; a refit goes with the versions built on it"""
    return Removed(store().versions.remove(transaction, store().models.get(name), number))


@blueprint.get("/aliases")
@needs("tag")
@returns(AliasList, example={"aliases": {"live": 3}})
def list_aliases(name: str) -> AliasList:
    """List the aliases"""
    return AliasList(store().versions.aliases(store().models.get(name)))


@blueprint.put("/aliases/<alias>")
@needs("admin")
@blueprint.arguments(AliasTargetSchema, example={"version": 3})
@writes(VersionDetails)
def move_alias(
    transaction: Transaction, target: dict[str, Any], name: str, alias: str
) -> VersionDetails:
    """Promote or roll back

    Pointing `live` at an older version pauses automatic refits, and keeps out the answers and
    patterns that it goes back past, until the next `train`. If tags have been renamed since that
    version, a copy with the new names goes live, and the reply describes that.
    """
    model, versions = store().models.hold(transaction, store().models.get(name)), store().versions
    versions.hold(transaction, model)
    version, aliases = versions.get(model, target["version"]), versions.aliases(model)
    if alias == LIVE:
        version = promotion.make_live(store(), transaction, model, version)
    else:
        versions.point(transaction, model, alias, version)
    live = version if alias == LIVE else versions.live(model)
    return _describe(model, version, aliases | {alias: version.version}, live)


@blueprint.delete("/aliases/<alias>")
@needs("admin")
@writes(AliasList)
def drop_alias(transaction: Transaction, name: str, alias: str) -> AliasList:
    """Remove an alias"""
    model = store().models.get(name)
    store().versions.drop_alias(transaction, model, alias)
    return AliasList({a: n for a, n in store().versions.aliases(model).items() if a != alias})


def _match_task(
    transaction: Transaction, model: Model, settings: Settings, *, is_blank: bool
) -> Model:
    """Give a blank model the file's task, and its language if it has none.

    Any model takes over the declarations of the file's own layers, so that they can be corrected.
    """
    taken: dict[str, Any] = {}
    if is_blank:
        language = model.settings.language or settings.language
        taken = {"task": settings.task, "column": settings.column, "language": language}
    elif settings.task != model.settings.task:
        raise ConflictError(
            f"The file's task is {settings.task!r}, and that of {model.name!r} is "
            f"{model.settings.task!r}. Upload it to a model with the same task."
        )
    if (layers := model.settings.with_layers_of(settings)) != model.settings.layers:
        taken["layers"] = msgspec.to_builtins(layers)
    return store().models.configure(transaction, model.name, taken)[0] if taken else model


def _uploaded_refit(model: Model) -> Refit:
    if "refit" not in g:
        tagger = Tagger.from_bytes(parsing.upload().data, parsing.upload().name)
        layers = scored_upload(store(), model, tagger)
        staged = store().versions.stage(tagger, "upload", 0, layers, parsing.upload().data)
        lists = {
            name: patterns.stage(store(), parsing.upload().name, own, tagger.settings.layer(name))
            for name, own in tagger.patterns.items()
        }
        # Patterns alone are nothing for a refit to build on.
        g.refit = structs.replace(staged, upload=staged.blob if layers else None, patterns=lists)
    refit: Refit = g.refit
    return refit


# Only the process keeps these: another release may build other bytes for the same version.
@cached(LRUCache(1000), lambda model, version: (model.id, version.version), threading.Lock())
def _built_checksum(model: Model, version: Version) -> str:
    return hashlib.sha256(store().taggers.file(model, version)).hexdigest()


def _describe(
    model: Model,
    version: Version,
    aliases: dict[str, int],
    live: Version | None,
    refit: Refit | None = None,
) -> VersionDetails:
    refit = refit or store().versions.refit(model, version.refit)
    cause: Literal["answers", "patterns"] = "patterns" if version.changes_patterns else "answers"
    return VersionDetails(
        version=version.version,
        refit=version.refit,
        created=version.created,
        revision=version.revision,
        amendments=version.amendments - sum(end - start for start, end in version.skipped),
        kind="refit" if version.refit == version.version else cause,
        origin=refit.origin,
        aliases=[alias for alias, number in aliases.items() if number == version.version],
        move=promotion.direction_of(version, live),
        examples=refit.examples,
        tags=len(refit.main.tags),
        layers=list(refit.layers),
        patterns={layer: stored.count for layer, stored in version.patterns.items()},
        sha256=refit.checksum if version.is_stored(refit) else None,
        refit_sha256=refit.checksum,
        size=refit.blob.size,
        scores=reported_scores(refit),
        settings=refit.settings,
    )
