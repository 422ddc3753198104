from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate
from msgspec import Struct

from geiton.errors import ConflictError, InvalidInputError
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton_service.http.access import needs
from geiton_service.http.context import config, store
from geiton_service.http.description import TEXT, documented
from geiton_service.http.fields import about
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.http.tagging import tag_sentences
from geiton_service.integrations.intake import Received, message, message_body
from geiton_service.integrations.label_studio import messages, regions
from geiton_service.integrations.label_studio.annotations import Annotations
from geiton_service.integrations.label_studio.config import Scheme, write_config
from geiton_service.integrations.texts import ToolTexts
from geiton_service.integrations.vocabulary import TagParts
from geiton_worker.logs import log

blueprint = Blueprint(
    "label-studio",
    __name__,
    url_prefix="/integrations/label-studio/<name>",
    description="Label Studio's ML backend. `geiton label-studio` connects a project to it.",
)
TOOL = "Label Studio"


class ConfigOptionsSchema(Schema):
    features = fields.Bool(load_default=True, metadata=about("False offers the heads alone."))


class ProjectKeySchema(Schema):
    project = fields.Str(
        required=True,
        validate=validate.Regexp(messages.PROJECT_KEY),
        metadata=about("The project's id and the second in which it was made.", "2.1798211847"),
    )


class BackendState(Struct):
    status: str
    model_version: str
    """The live refit. Answers between refits do not change it."""


class BackendVersions(Struct):
    versions: list[str]


class TaskPredictions(Struct):
    """For each task, in order: its prediction, or an empty list."""

    results: list[regions.TaskPrediction | list[regions.TaskPrediction]]


class HeldAnnotations(Struct):
    annotations: list[int]


@blueprint.get("/health")
@needs("tag")
@returns(BackendState)
def health(name: str) -> BackendState:
    """Tell Label Studio that the model is there"""
    return _state(store().models.get(name))


@blueprint.post("/setup")
@needs("tag")
@returns(BackendState)
def setup(name: str) -> BackendState:
    """Tell Label Studio the model's version

    The body holds Label Studio's own token, and is never read.
    """
    return _state(store().models.get(name))


@blueprint.get("/versions")
@needs("tag")
@returns(BackendVersions)
def versions(name: str) -> BackendVersions:
    """List the model's refits for Label Studio"""
    refits = store().versions.refit_numbers(store().models.get(name))
    return BackendVersions([_version_name(name, refit) for refit in refits])


@blueprint.get("/config")
@needs("tag")
@blueprint.arguments(ConfigOptionsSchema, location="query")
@documented({"application/xml": TEXT})
def labelling_config(options: dict[str, Any], name: str) -> Response:
    """Generate a labelling config from the tag set"""
    vocabulary = TagParts.of(store().models.get(name))
    return Response(write_config(vocabulary, **options), mimetype="application/xml")


@blueprint.post("/predict")
@needs("annotate")
@message_body(tasks=[{"data": {"text": "Πάω στην Πάτρα."}}])
@returns(TaskPredictions)
def predict(name: str) -> TaskPredictions:
    """Predict for Label Studio's tasks

    Remembers how each text was cut, so that its annotation is read against the same words. Tasks
    past the limit of words get no prediction, and Label Studio asks for them the next time.
    """
    call, model = message(messages.PredictCall, TOOL), store().models.get(name)
    reply = TaskPredictions([[] for _ in call.tasks])
    if (served := store().taggers.live(model)) is None:
        return reply
    vocabulary, texts = TagParts.of(model), ToolTexts(model)
    scheme = Scheme(call.label_config or write_config(vocabulary), vocabulary)
    version, allowance = _version_name(name, served.version.refit), config().max_request_words
    for position, task in enumerate(call.tasks):
        if allowance <= 0:
            break
        try:
            words = texts.words(regions.text_of(task, scheme))
            tagged = tag_sentences(served, words.sentences)
        except InvalidInputError as error:
            log.warning("task not predicted", task=task.id, reason=str(error))
            continue
        asked = messages.asked_in(task.data)
        reply.results[position] = regions.predict(words, tagged, scheme, asked, version)
        allowance -= len(words.spans)
    texts.remember()
    return reply


@blueprint.post("/webhook")
@needs("annotate")
@message_body(action="ANNOTATIONS_DELETED", project={"id": 2}, annotations=[{"id": 7}])
@returns(Received)
def webhook(name: str) -> Received:
    """Take an event from Label Studio

    An event may come twice or late. START_TRAINING starts a refit.
    """
    event, model = message(messages.WebhookCall, TOOL), store().models.get(name)
    if event.action == "START_TRAINING":
        _refit(model)
    elif event.project is not None:
        return Annotations(model, event.project.key, event.project.label_config).apply(event)
    elif event.action.startswith(("ANNOTATION", "TASKS")):
        raise InvalidInputError("The event has no `project`. Have the webhook send its payload.")
    return Received()


@blueprint.post("/train")
@needs("annotate")
@message_body(project="2.1798211847", label_config="<View/>", annotations=[])
@returns(Received)
def train(name: str) -> Received:
    """Take annotated tasks and start a refit, for a Label Studio that trains this older way"""
    call, model = message(messages.TrainCall, TOOL), store().models.get(name)
    received = Annotations(model, call.project, call.label_config).take_tasks(call.annotations)
    _refit(model)
    return received


@blueprint.get("/annotations")
@needs("annotate")
@blueprint.arguments(ProjectKeySchema, location="query")
@returns(HeldAnnotations)
def held_annotations(query: dict[str, Any], name: str) -> HeldAnnotations:
    """List the annotations that have come from a project, to compare with its export"""
    return HeldAnnotations(Annotations(store().models.get(name), query["project"]).held())


def _state(model: Model) -> BackendState:
    # Label Studio waits one second for this, so neither the tagger nor the corpus is loaded.
    live = store().versions.live(model)
    return BackendState("UP", _version_name(model.name, live.refit if live else 0))


def _version_name(name: str, refit: int) -> str:
    return f"{name}-v{refit}"


def _refit(model: Model) -> None:
    """Start the refit that answers would start in time. It respects a rollback."""

    def queue(transaction: Transaction) -> None:
        store().jobs.ensure(transaction, "train", store().models.hold(transaction, model))

    with store().corpora.open(model) as ledger:
        if not ledger.training_labels:
            raise ConflictError("The model has no labels to train on. Annotate a task first.")
    store().transact(queue)
