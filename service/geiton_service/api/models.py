from datetime import datetime
from typing import Any, get_args

from marshmallow import Schema, fields, validate
from msgspec import Struct, structs

from geiton.active.selection import check_choices
from geiton.errors import ConflictError, NotFoundError
from geiton.server.annotation import asking
from geiton.server.ledger.changes import ROLES
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import LoopSettings, Model
from geiton.server.storage.versions import LIVE
from geiton.settings import EngineName, Settings, Task
from geiton.settings.classic import ClassicOptions
from geiton.settings.features import Feature
from geiton.settings.learned import LearnedOptions
from geiton.settings.pretrained import PretrainedOptions
from geiton_service.http.access import may, needs
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, Shaped, about, choice, page_of, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, returns, writes

blueprint = Blueprint(
    "models", __name__, url_prefix="/v1", description="A name, its settings, a corpus and versions."
)


class ModelChangesSchema(Schema):
    """Settings to change; those left out stay. They take effect at the next `train`."""

    language = fields.Str(allow_none=True, metadata=about("For tokenising and spelling.", "el"))
    task = choice(get_args(Task), "The label: UPOS with features, UPOS, XPOS or entities.")
    column = fields.Str(allow_none=True, metadata=about("Takes the label from this column."))
    engine = choice(get_args(EngineName), "What makes two words near.")
    seed = whole(0, 2**32 - 1, "The same corpus and seed give the same version.")
    features = Shaped(Feature, "Replaces the classic engine's own.", many=True, allow_none=True)
    extra_features = Shaped(Feature, "Features that any engine uses beside its own.", many=True)
    word_lists = fields.Dict(
        fields.Str(validate=validate.Length(1, 100)),
        fields.List(fields.Str()),
        metadata=about("Named lists of words; being on one is a feature."),
    )
    learned = Shaped(LearnedOptions, "Options of the learned engine.")
    classic = Shaped(ClassicOptions, "Options of the classic engine.")
    pretrained = Shaped(PretrainedOptions, "Options of the pretrained engine.")
    loop = Shaped(LoopSettings, "How the model asks for labels, and when it refits.")


class CorpusSize(Struct):
    sentences: int
    words: int
    labelled: int
    partial: int


class ModelDetails(Settings, frozen=True, kw_only=True):
    """A model's settings and state."""

    name: str
    created: datetime
    loop: LoopSettings
    live: int | None
    aliases: dict[str, int]
    revision: int
    corpus: dict[str, CorpusSize]
    open_requests: int
    refits_paused: bool


class ModelSummary(Struct):
    name: str
    language: str | None
    task: Task
    engine: EngineName
    live: int | None


class ModelList(Struct):
    models: list[ModelSummary]
    next: int | None


@blueprint.get("/models")
@needs("tag", checks_model=True)
@blueprint.arguments(PageSchema, location="query")
@returns(ModelList)
def list_models(query: dict[str, Any]) -> ModelList:
    """List the models that your token may use"""
    names, cursor = page_of((n for n in store().models.names() if may("tag", n)), query)
    summaries = []
    for name in names:
        try:
            summaries.append(_summary(store().models.get(name)))
        except NotFoundError:
            continue  # It was deleted as we read.
    return ModelList(summaries, cursor)


@blueprint.get("/models/<name>")
@needs("tag")
@returns(ModelDetails)
def get_model(name: str) -> ModelDetails:
    """Show a model's settings and state"""
    return details(store().models.get(name))


@blueprint.put("/models/<name>")
@needs("admin")
@blueprint.arguments(ModelChangesSchema, required=False, example={"language": "el"})
@writes(ModelDetails, 200, 201)
def put_model(transaction: Transaction, changes: dict[str, Any], name: str) -> Reply:
    """Create a model, or change its settings"""
    model, is_new = store().models.configure(transaction, name, changes)
    check_choices(model.loop.strategy, model.loop.unit or "word")
    if not is_new:
        before = store().models.get(name)
        _check_same_labels(transaction, before, model)
        asking.follow_settings(store(), transaction, before, model)
    return Reply(details(model), 201 if is_new else 200)


@blueprint.delete("/models/<name>")
@needs("admin")
@writes(ModelSummary)
def delete_model(transaction: Transaction, name: str) -> ModelSummary:
    """Delete a model with its corpus, history and versions, for good"""
    model = store().models.get(name)
    store().jobs.cancel_all(transaction, model)
    store().models.delete(transaction, model)
    return _summary(model)


def details(model: Model) -> ModelDetails:
    with store().corpora.open(model) as ledger:
        revision = ledger.revision
        sizes: dict[str, CorpusSize] = {
            role: CorpusSize(*(ledger.sizes[role, count] for count in CorpusSize.__struct_fields__))
            for role in ROLES
        }
    aliases = store().versions.aliases(model)
    return ModelDetails(
        **structs.asdict(model.settings),
        name=model.name,
        created=model.created,
        loop=model.loop,
        live=aliases.get(LIVE),
        aliases=aliases,
        revision=revision,
        corpus=sizes,
        open_requests=store().requests.count_open(model),
        refits_paused=store().models.state(model).paused,
    )


def _summary(model: Model) -> ModelSummary:
    settings, live = model.settings, store().versions.alias(model, LIVE)
    return ModelSummary(model.name, settings.language, settings.task, settings.engine, live)


def _check_same_labels(transaction: Transaction, before: Model, after: Model) -> None:
    old, new = before.settings, after.settings
    if (old.task, old.column) != (new.task, new.column):
        with store().corpora.open(before, transaction) as ledger:
            if ledger.tag_counts:
                raise ConflictError(
                    f"The corpus of {before.name!r} holds labels for its present task and column. "
                    "Create another model for other labels, or take the uploads back first."
                )
