"""A layer's tag set: listing, declaring and renaming."""

from typing import Any

from marshmallow import Schema, fields, validate
from msgspec import Struct

from geiton.document import ENTITIES
from geiton.entities import OUTSIDE, is_iob
from geiton.errors import ConflictError
from geiton.limits import MAX_TAGS
from geiton_server.answers import Recorded, is_blank, tag_set, tags_from_elsewhere
from geiton_server.corpus.changes import Declare
from geiton_server.corpus.imports import check_tag_count
from geiton_server.corpus.tagsets import checked_tag, plan_rename, tag_layer
from geiton_server.patterns import tags_of
from geiton_server.storage.connection import Transaction
from geiton_service.api.corpus import AuthorSchema, changes_corpus, confirmation, edit
from geiton_service.http import fields as common
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns

blueprint = Blueprint(
    "tags", __name__, url_prefix="/v1", description="The tags that annotators may use."
)


class LayerSchema(Schema):
    layer = common.layer("The layer of the tags; the main one by default.")


class DeclarationSchema(AuthorSchema, LayerSchema):
    tags = fields.List(common.tag(), required=True, validate=validate.Length(0, MAX_TAGS))
    was = fields.List(
        common.tag(),
        validate=validate.Length(0, MAX_TAGS),
        metadata=common.about("The declared tags that you saw; refused if they have changed."),
    )


class RenamingSchema(AuthorSchema, LayerSchema):
    old = common.tag(required=True)
    new = common.tag(required=True)
    part = common.choice(
        ["tag", "head", "feature"],
        "A whole tag; a part of speech or entity type; or a feature, as `Case` or `Case=Dat`.",
        load_default="tag",
    )
    confirm = confirmation("Go ahead although it makes two features one.")


class TagUse(Struct):
    tag: str
    count: int
    declared: bool


class TagList(Struct):
    """The whole tag set, commonest first."""

    tags: list[TagUse]
    all_of_ud: bool
    """Whether any well-formed UD tag is allowed, as it is until tags are declared or uploaded."""


@blueprint.get("/models/<name>/tags")
@needs("tag")
@blueprint.arguments(LayerSchema, location="query")
@returns(TagList)
def list_tags(query: dict[str, Any], name: str) -> TagList:
    """List the tag set"""
    model = store().models.get(name)
    with store().corpora.open(model) as ledger:
        allowed = tag_set(
            store(), model, ledger, tag_layer(model.settings, query.get("layer")).name
        )
        declared = set(allowed.declared)
        counts = ledger.tag_counts(allowed.layer.name)
        uses = [TagUse(tag, counts[tag], tag in declared) for tag in allowed.tags]
    return TagList(sorted(uses, key=lambda use: (-use.count, use.tag)), allowed.all_of_ud)


@blueprint.put("/models/<name>/tags")
@needs("admin")
@blueprint.arguments(
    DeclarationSchema, example={"layer": "entities", "tags": ["O", "B-PER", "I-PER"]}
)
@changes_corpus
def declare_tags(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Declare the tag set

    Replaces the last declaration. Tags that labels already use stay allowed.
    """
    model = store().models.get(name)
    are_entities = "layer" not in body and is_iob(body["tags"]) and body["tags"] != [OUTSIDE]
    if are_entities and is_blank(store(), model):  # As an upload of entities would.
        model, _ = store().models.configure(transaction, name, {"task": ENTITIES})
    layer = tag_layer(model.settings, body.get("layer"))
    tags = tuple(dict.fromkeys(checked_tag(layer, tag) for tag in body["tags"]))
    with store().corpora.open(model, transaction) as ledger:
        check_tag_count({*tags, *ledger.tag_counts(layer.name)})
        declared = set(ledger.declared_tags(layer.name))
        if differing := sorted(declared ^ set(body.get("was", declared))):
            said = (
                f"{tag} was {'added' if tag in declared else 'removed'}" for tag in differing[:5]
            )
            raise ConflictError(
                f"The declared tags have changed since you saw them: {', '.join(said)}. Nothing "
                "was saved; look at them again."
            )
        steps = [] if tags == ledger.declared_tags(layer.name) else [Declare(layer.name, tags)]
        return Recorded(edit(transaction, model, ledger, steps, body))


@blueprint.post("/models/<name>/tags/rename")
@needs("admin")
@blueprint.arguments(RenamingSchema, example={"old": "CONJ", "new": "CCONJ"})
@changes_corpus
def rename_tag(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Rename a tag throughout the corpus; naming it as another merges the two"""
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        names = (body["old"], body["new"], body["part"])
        layer = body.get("layer")
        taught = [
            *tags_from_elsewhere(store(), model, ledger, layer),
            *tags_of(model, ledger, layer),
        ]
        steps = [plan_rename(ledger, *names, layer=layer, taught=taught, confirmed=body["confirm"])]
        return Recorded(edit(transaction, model, ledger, steps, body))
