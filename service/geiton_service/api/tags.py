from typing import Any

from marshmallow import fields, validate
from msgspec import Struct

from geiton import labels
from geiton.runtime.limits import MAX_TAGS
from geiton.server.annotation.labelling import Recorded, record, tag_set
from geiton.server.ledger.changes import Declare
from geiton.server.ledger.importing import check_tag_count
from geiton.server.ledger.tagset import plan_rename
from geiton.server.storage.connection import Transaction
from geiton_service.api import fields as common
from geiton_service.api.corpus import AuthorSchema, author
from geiton_service.api.sentences import EDIT
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

blueprint = Blueprint(
    "tags", __name__, url_prefix="/v1", description="The tags that annotators may use."
)


class DeclarationSchema(AuthorSchema):
    tags = fields.List(common.tag(), required=True, validate=validate.Length(0, MAX_TAGS))


class RenamingSchema(AuthorSchema):
    old = common.tag(required=True)
    new = common.tag(required=True)
    part = common.choice(
        ["tag", "head", "feature"],
        "A whole tag; a part of speech or entity type; or a feature, as `Case` or `Case=Dat`.",
        load_default="tag",
    )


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
@returns(TagList)
def list_tags(name: str) -> TagList:
    """List the tag set"""
    model = store().models.get(name)
    with store().corpora.open(model) as ledger:
        allowed = tag_set(store(), model, ledger)
        declared = set(allowed.declared)
        uses = [TagUse(tag, ledger.tag_counts[tag], tag in declared) for tag in allowed.tags]
    return TagList(sorted(uses, key=lambda use: (-use.count, use.tag)), allowed.all_of_ud)


@blueprint.put("/models/<name>/tags")
@needs("admin")
@blueprint.arguments(DeclarationSchema, example={"tags": ["O", "B-PER", "I-PER"]})
@writes(Recorded)
def declare_tags(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Declare the tag set

    Replaces the last declaration. Tags that labels already use stay allowed.
    """
    model = store().models.get(name)
    tags = tuple(dict.fromkeys(map(labels.canonical, body["tags"])))
    with store().corpora.open(model, transaction) as ledger:
        check_tag_count({*tags, *ledger.tag_counts})
        steps = [] if tags == ledger.declared_tags() else [Declare(tags)]
        by = author(body)
        return Recorded(record(store(), transaction, model, ledger, steps, source=EDIT, by=by))


@blueprint.post("/models/<name>/tags/rename")
@needs("admin")
@blueprint.arguments(RenamingSchema, example={"old": "CONJ", "new": "CCONJ"})
@writes(Recorded)
def rename_tag(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Rename a tag throughout the corpus; naming it as another merges the two"""
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        steps = [plan_rename(ledger, body["old"], body["new"], body["part"])]
        by = author(body)
        return Recorded(record(store(), transaction, model, ledger, steps, source=EDIT, by=by))
