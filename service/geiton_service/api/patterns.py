"""A model's patterns: setting them, listing how each has fared, and taking them away."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from flask import Response, g
from marshmallow import Schema, fields, validate
from more_itertools import chunked
from msgspec import Struct, structs

from geiton.errors import InvalidInputError, NotFoundError, StaleWriteError, hinted, option, quoted
from geiton.formats.patterns import parse_patterns
from geiton.labels import parse
from geiton.patterns import Pattern, Patterns
from geiton.ruler import PatternScore, Ruler, checked_layer, layer_of_patterns
from geiton.settings import Layer
from geiton.text.spelling import without_accents
from geiton_server import patterns as lists
from geiton_server import promotion, refits
from geiton_server.answers import is_blank, tags_from_elsewhere
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tagsets import AllowedTags
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model, StoredPatterns, blobs_of
from geiton_service.http import fields as common
from geiton_service.http import parsing
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.description import BINARY, FILE_BODY, documented
from geiton_service.http.fields import PageSchema, about, page_of
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import download, returns, writes

blueprint = Blueprint(
    "patterns",
    __name__,
    url_prefix="/v1/models/<name>/patterns",
    description="Phrases and regular expressions that a model tags with, even before any answer.",
)
SAMPLE = 10
_NO_REVISION = "none"
_READING = ("encoding", "sheet", "label", "follow_lemmas")
_JSON_LINES = "application/x-ndjson"


class PatternLayerSchema(Schema):
    layer = common.layer(
        "By default the one that has patterns. A listing takes the first of several."
    )


class PatternQuerySchema(PatternLayerSchema, PageSchema):
    q = fields.Str(
        load_default="",
        validate=validate.Length(0, 500),
        metadata=about("Part of a pattern, in any case and with any accents, or a label."),
    )


class PatternRevisionSchema(Schema):
    expected = fields.Str(
        validate=validate.Length(1, 100),
        metadata=about("The `revision` that you last read. No pattern of a later one is dropped."),
    )


class PatternRemovalSchema(PatternLayerSchema, PatternRevisionSchema):
    pass


class PatternUploadSchema(PatternRevisionSchema):
    layer = common.layer(
        "The main one by default, or `entities` if the labels are not its parts of speech."
    )
    encoding = fields.Str(validate=validate.Length(1, 40), metadata=about("UTF-8 by default."))
    sheet = fields.Str(validate=validate.Length(1, 100), metadata=about("Of a workbook."))
    label = fields.Str(
        validate=validate.Length(1, 100), metadata=about("For the phrases that have none.", "LOC")
    )
    follow_lemmas = fields.Bool(metadata=about("Phrases also match other forms of their words."))
    add = fields.Bool(load_default=False, metadata=about("Keep the layer's other patterns."))
    dry_run = fields.Bool(load_default=False, metadata=about("Only say how the file reads."))


class PatternText(Struct, kw_only=True):
    label: str
    text: str
    is_regex: bool


class ScoredPattern(PatternText, kw_only=True):
    """A pattern, and how many of its matches people's labels have agreed with or not."""

    right: int
    wrong: int
    trusted: bool
    """If not, it changes no tag."""


class PatternChange(Struct, kw_only=True):
    """A layer's patterns as they now are."""

    layer: str
    count: int
    labels: dict[str, int]
    replaced: int
    """How many of its earlier patterns are gone."""
    version: int | None
    """The version that has the change. It is live unless promotion is manual."""
    revision: str = _NO_REVISION
    """Names the layer's list as it is stored, which a dry run leaves as it was."""
    sample: list[PatternText] = []
    warnings: list[str] = []


class PatternList(Struct, kw_only=True):
    layer: str | None = None
    file: str | None = None
    revision: str = _NO_REVISION
    """Changes whenever the list does."""
    total: int = 0
    """How many fit the search."""
    next: int | None = None
    labels: dict[str, int] = {}
    live: bool = False
    """Whether the live version has these patterns. After a rollback, it may not."""
    patterns: list[ScoredPattern] = []


@blueprint.put("")
@needs("admin")
@blueprint.doc(requestBody=FILE_BODY)
@blueprint.arguments(PatternUploadSchema, location="query")
@writes(PatternChange)
def put_patterns(transaction: Transaction, options: dict[str, Any], name: str) -> PatternChange:
    """Set a layer's patterns, and make a version that has them

    Send a pattern file of Prodigy's or spaCy's, or two columns: phrases and their labels.
    """
    file, data = parsing.upload()
    if "patterns" not in g:  # Before anything is watched, since a long list takes a second.
        reading = {k: v for k, v in options.items() if k in _READING}
        g.patterns = parse_patterns(data, file, **reading)
    patterns, warnings = g.patterns
    model = store().models.hold(transaction, store().models.get(name))
    with store().corpora.open(model) as ledger:
        layer = _layer_for(model, ledger, patterns, options.get("layer"))
        warnings = [*warnings, *_new_labels(model, ledger, Ruler(layer, patterns))]
        old = lists.in_present_names(ledger, model.patterns).get(layer.name)
        since = lists.last_rename(ledger)
    earlier = store().taggers.patterns(old) if old else Patterns()
    sample = [PatternText(**_shown(pattern)) for pattern in patterns[:SAMPLE]]
    if options["add"] and old:
        given = {(pattern.text, pattern.is_regex) for pattern in patterns}
        patterns = Patterns([*(p for p in earlier if (p.text, p.is_regex) not in given), *patterns])
        file = old.file
    change = PatternChange(
        layer=layer.name,
        count=len(patterns),
        labels=dict(patterns.labels),
        replaced=len(set(earlier).difference(patterns)) if earlier else 0,
        version=None,
        revision=old.blob.id if old else _NO_REVISION,
        sample=sample,
        warnings=warnings,
    )
    if old and change.replaced:
        _check_revision(old, options)
    if options["dry_run"]:
        return change
    if is_blank(store(), model):  # As a first upload of labels would.
        model, _ = store().models.configure(transaction, name, {"task": layer.name})
    is_same = old and (old.file, earlier) == (file, patterns)
    new = (
        model.patterns[layer.name]
        if is_same
        else lists.stage(store(), file, patterns, layer, since)
    )
    version = promotion.set_patterns(store(), transaction, model, layer.name, new)
    return structs.replace(change, version=version and version.version, revision=new.blob.id)


@blueprint.get("")
@needs("annotate")
@blueprint.arguments(PatternQuerySchema, location="query")
@returns(PatternList)
def list_patterns(query: dict[str, Any], name: str) -> PatternList:
    """List a layer's patterns, first those that labels have contradicted most"""
    model = store().models.get(name)
    layer = query.get("layer") or next(iter(model.patterns), None)
    if layer not in model.patterns:
        return PatternList(layer=layer and model.settings.layer(layer).name)
    stored, wanted = _stored(model, layer), without_accents(query["q"].strip()).casefold()
    scores = [
        score
        for score in _scores(model, stored)
        if not wanted
        or wanted == score.pattern.label.casefold()
        or wanted in without_accents(score.pattern.text).casefold()
    ]
    page, cursor = page_of(sorted(scores, key=lambda score: (-score.wrong, -score.right)), query)
    live = store().versions.live(model)
    return PatternList(
        layer=layer,
        file=stored.file,
        revision=stored.blob.id,
        total=len(scores),
        next=cursor,
        labels=stored.present_labels,
        live=bool(live and stored.blob in blobs_of(live.patterns)),
        patterns=[
            ScoredPattern(**_shown(s.pattern), right=s.right, wrong=s.wrong, trusted=s.trusted)
            for s in page
        ],
    )


@blueprint.get("/file")
@needs("annotate")
@blueprint.arguments(PatternLayerSchema, location="query")
@documented({_JSON_LINES: BINARY})
def download_patterns(query: dict[str, Any], name: str) -> Response:
    """Download a layer's patterns as JSON Lines, which can be edited and sent again"""
    stored = _stored(store().models.get(name), query.get("layer"))
    lines = _lines(store().taggers.patterns(stored))
    return download(lines, f"{name}-{stored.layer.name}-patterns.jsonl", _JSON_LINES)


@blueprint.delete("")
@needs("admin")
@blueprint.arguments(PatternRemovalSchema, location="query")
@writes(PatternChange)
def remove_patterns(transaction: Transaction, query: dict[str, Any], name: str) -> PatternChange:
    """Remove a layer's patterns, and make a version that lacks them"""
    model = store().models.hold(transaction, store().models.get(name))
    old = _stored(model, query.get("layer"))
    _check_revision(old, query)
    version = promotion.set_patterns(store(), transaction, model, old.layer.name, None)
    number = version.version if version else None
    return PatternChange(
        layer=old.layer.name, count=0, labels={}, replaced=old.count, version=number
    )


def _check_revision(stored: StoredPatterns, options: dict[str, Any]) -> None:
    if options.get("expected", stored.blob.id) != stored.blob.id:
        raise StaleWriteError(
            f"The patterns of the layer {stored.layer.name} have changed since you saw them: the "
            f"list {quoted(stored.file)} now has {stored.count:,}. Nothing was saved. Look at "
            "them again."
        )


def _layer_for(model: Model, ledger: Ledger, patterns: Patterns, name: str | None) -> Layer:
    settings = model.settings
    tags = {
        *ledger.declared_tags(),
        *ledger.tag_counts(),
        *tags_from_elsewhere(store(), model, ledger),
    }
    return checked_layer(settings, name or layer_of_patterns(patterns, settings, tags))


def _new_labels(model: Model, ledger: Ledger, ruler: Ruler) -> Iterator[str]:
    """Warn of `PER` in a list for a model that says `PERSON`."""
    name = ruler.layer.name
    allowed = AllowedTags(ledger, name, tags_from_elsewhere(store(), model, ledger, name))

    def heads(tags: Sequence[str] | set[str]) -> set[str]:
        is_span = ruler.layer.kind == "span"
        return {tag[2:] if is_span else str(parse(tag).head) for tag in tags} - {""}

    if (known := heads(allowed.tags)) and (new := heads(ruler.tags) - known):
        ours, theirs = (", ".join(map(quoted, sorted(own)[:20])) for own in (new, known))
        yield f"These labels are new to the layer {name}: {ours}. It has {theirs}."


def _stored(model: Model, layer: str | None) -> StoredPatterns:
    """Give the list of the layer that is named, or else the model's only one."""
    if layer is None and len(model.patterns) > 1:
        message = f"These layers have patterns: {', '.join(model.patterns)}. Name one."
        raise InvalidInputError(hinted(message, option("layer", *model.patterns)))
    with store().corpora.open(model) as ledger:
        present = lists.in_present_names(ledger, model.patterns)
    if (name := layer or next(iter(present), None)) not in present:
        where = f" in the layer {quoted(layer)}" if layer else ""
        raise NotFoundError(f"Model {model.name!r} has no patterns{where}.")
    return present[str(name)]


def _scores(model: Model, stored: StoredPatterns) -> list[PatternScore]:
    layer, head = stored.layer.name, refits.head(store(), model)
    if head and head.patterns.get(layer) == stored:
        return store().taggers.load(model, head).pattern_scores(layer)
    return [PatternScore(pattern, 0, 0, True) for pattern in store().taggers.patterns(stored)]


def _shown(pattern: Pattern) -> dict[str, Any]:
    return {"label": pattern.label, "text": str(pattern), "is_regex": pattern.is_regex}


def _lines(patterns: Patterns) -> Iterator[bytes]:
    encoder = msgspec.json.Encoder()
    return (encoder.encode_lines(map(Pattern.as_dict, some)) for some in chunked(patterns, 1000))
