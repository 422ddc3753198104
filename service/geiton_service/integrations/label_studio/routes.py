"""The ML backend and the webhook that Label Studio calls."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate
from msgspec import Struct, structs

from geiton.errors import ConflictError, InvalidInputError, NotFoundError
from geiton.results import Analysis, Word
from geiton_server import queue
from geiton_server.corpus.changes import Entry
from geiton_server.corpus.suggestions import UNTRIED, outranked, reliabilities, suggestions_for
from geiton_server.readings import agreeing
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.tools import Stamp
from geiton_service.http.access import needs
from geiton_service.http.context import config, store
from geiton_service.http.description import TEXT, documented
from geiton_service.http.fields import about
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.integrations.intake import (
    Intake,
    Item,
    Received,
    ToolTexts,
    digest,
    live_in,
    message,
    message_body,
    tag_words,
)
from geiton_service.integrations.label_studio import labelling
from geiton_service.integrations.label_studio.labelling import LabellingConfig, write_config
from geiton_service.integrations.label_studio.messages import (
    PROJECT_KEY,
    Annotation,
    Person,
    PredictCall,
    Task,
    TrainCall,
    WebhookCall,
    annotator_of,
    asked_in,
)
from geiton_service.integrations.spans import AlignedWords, Placed, Unplaced
from geiton_service.integrations.tagsets import TagParts
from geiton_worker.config import log

blueprint = Blueprint(
    "label-studio",
    __name__,
    url_prefix="/integrations/label-studio/<name>",
    description="Label Studio's ML backend. `geiton label-studio` connects a project to it.",
)
TOOL, SOURCE = "Label Studio", "label-studio"
SAVED = ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED")


class ProjectEvents:
    """Applies one project's events to a model's corpus and requests."""

    def __init__(self, model: Model, project: str, label_config: str | None = None) -> None:
        self._model, self._project, self._xml = model, project, label_config
        self._prefix = f"{SOURCE} {project}"
        self._intake = Intake(model, SOURCE)
        self._texts = ToolTexts(model)

    def apply(self, event: WebhookCall) -> Received:
        if event.action in SAVED:
            return self.record(_with_tasks(event))
        if event.action == "TASKS_CREATED":
            return self.record_tasks(event.tasks)
        if event.action == "ANNOTATIONS_DELETED":
            self._intake.delete(map(self._reference, event.annotations))
        elif event.action == "TASKS_DELETED":
            self._intake.delete(map(self._reference, event.tasks))
        return self._intake.received

    def record_tasks(self, tasks: Iterable[Task]) -> Received:
        return self.record((annotation, task) for task in tasks for annotation in task.annotations)

    def record(self, annotations: Iterable[tuple[Annotation, Task]]) -> Received:
        for annotation, task in (pair for pair in annotations if not pair[0].is_unseen):
            content = digest(annotation.was_cancelled, annotation.result, task.data)
            stamp = Stamp(digest=content, at=annotation.updated_at, owner=self._reference(task))
            read = partial(self._read, annotation, task)
            is_asked = bool(asked_in(task.data).requests)
            item = Item(self._reference(annotation), stamp, _author(annotation), read, is_asked)
            self._intake.record(item, partial(self._close_requests, annotation, task))
        self._texts.remember()
        return self._intake.received

    def held(self) -> list[int]:
        """List the annotations that have come and have not been deleted."""
        stamps = self._intake.stamps.under(f"{self._prefix} annotation")
        return sorted(int(name.split()[-1]) for name, stamp in stamps.items() if not stamp.deleted)

    def _reference(self, item: Annotation | Task) -> str:
        return f"{self._prefix} {'task' if isinstance(item, Task) else 'annotation'} {item.id}"

    @cached_property
    def _config(self) -> LabellingConfig:
        if self._xml is None:
            raise InvalidInputError("The event's `project` has no `label_config`.")
        return LabellingConfig(self._xml, TagParts.of(self._model))

    def _read(self, annotation: Annotation, task: Task) -> Placed:
        if annotation.was_cancelled:
            return Placed()
        label_config, where = self._config, f"task {task.id}, annotation {annotation.id}"
        try:
            words = self._texts.words(labelling.text_of(task, label_config))
        except InvalidInputError as error:
            return Placed(unplaced=[Unplaced(where, 0, 0, "", str(error))])
        return labelling.read(words, annotation.result or [], label_config, where)

    def _close_requests(self, annotation: Annotation, task: Task, transaction: Transaction) -> None:
        """End the task's requests. Selection asks again about whatever stayed unlabelled."""
        for request_id in dict.fromkeys(asked_in(task.data).requests):
            with suppress(NotFoundError):
                if annotation.was_cancelled:
                    annotator = annotator_of(self._project)
                    queue.skip(store(), transaction, self._model, request_id, annotator)
                else:
                    request = store().requests.get(self._model, request_id, transaction)
                    store().requests.withdraw(transaction, self._model, request)


def _author(annotation: Annotation) -> str | None:
    if not (user := annotation.completed_by):
        return None
    return f"Label Studio user {user.id if isinstance(user, Person) else user}"


def _with_tasks(event: WebhookCall) -> list[tuple[Annotation, Task]]:
    if event.annotation is None or event.task is None:
        raise InvalidInputError(
            f"{event.action} needs `annotation` and `task`. Have the webhook send its payload."
        )
    annotations = event.annotation if isinstance(event.annotation, list) else [event.annotation]
    tasks = event.task if isinstance(event.task, list) else [event.task]
    if len(tasks) != len(annotations):
        raise InvalidInputError(f"{event.action} needs one `task` for each `annotation`.")
    return list(zip(annotations, tasks, strict=True))


class ConfigOptionsSchema(Schema):
    features = fields.Bool(load_default=True, metadata=about("False offers the heads alone."))


class ProjectKeySchema(Schema):
    project = fields.Str(
        required=True,
        validate=validate.Regexp(PROJECT_KEY),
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

    results: list[labelling.TaskPrediction | list[labelling.TaskPrediction]]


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
    tagset = TagParts.of(store().models.get(name))
    return Response(write_config(tagset, **options), mimetype="application/xml")


@blueprint.post("/predict")
@needs("annotate")
@message_body(tasks=[{"data": {"text": "Πάω στην Πάτρα."}}])
@returns(TaskPredictions)
def predict(name: str) -> TaskPredictions:
    """Predict for Label Studio's tasks

    Uploaded suggestions come before the model's, as in a request. Remembers how each text was cut,
    so that its annotation is read against the same words. Tasks past the limit of words get no
    prediction, and Label Studio asks for them the next time.
    """
    call, model = message(PredictCall, TOOL), store().models.get(name)
    reply = TaskPredictions([[] for _ in call.tasks])
    served = live_in(model, model.settings.task)
    tagset, texts = TagParts.of(model), ToolTexts(model)
    label_config = LabellingConfig(call.label_config or write_config(tagset), tagset)
    version = _version_name(name, served.version.refit if served else 0)
    words_left = config().max_request_words
    for position, task in enumerate(call.tasks):
        if words_left <= 0:
            break
        try:
            words, entries = texts.words_and_entries(labelling.text_of(task, label_config))
            tagged = tag_words(served, words) if served else None
        except InvalidInputError as error:
            log.warning("task not predicted", task=task.id, reason=str(error))
            continue
        words_left -= len(words.spans)
        if tagged := _with_suggestions(model, words, entries, tagged):
            asked = asked_in(task.data)
            reply.results[position] = labelling.predict(words, tagged, label_config, asked, version)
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
    event, model = message(WebhookCall, TOOL), store().models.get(name)
    if event.action == "START_TRAINING":
        _refit(model)
    elif event.project is not None:
        return ProjectEvents(model, event.project.key, event.project.label_config).apply(event)
    elif event.action.startswith(("ANNOTATION", "TASKS")):
        raise InvalidInputError("The event has no `project`. Have the webhook send its payload.")
    return Received()


@blueprint.post("/train")
@needs("annotate")
@message_body(project="2.1798211847", label_config="<View/>", annotations=[])
@returns(Received)
def train(name: str) -> Received:
    """Take annotated tasks and start a refit, for a Label Studio that trains this older way"""
    call, model = message(TrainCall, TOOL), store().models.get(name)
    received = ProjectEvents(model, call.project, call.label_config).record_tasks(call.annotations)
    _refit(model)
    return received


@blueprint.get("/annotations")
@needs("annotate")
@blueprint.arguments(ProjectKeySchema, location="query")
@returns(HeldAnnotations)
def held_annotations(query: dict[str, Any], name: str) -> HeldAnnotations:
    """List the annotations that have come from a project, to compare with its export"""
    return HeldAnnotations(ProjectEvents(store().models.get(name), query["project"]).held())


def _with_suggestions(
    model: Model, words: AlignedWords, entries: Sequence[Entry | None], tagged: list[Word] | None
) -> list[Word] | None:
    """Put uploaded suggestions in the model's place, where a request would offer them first."""
    layer, known = model.settings.layer(), [e for e in entries if e and e.role == "train"]
    with store().corpora.open(model) as ledger:
        uploaded = suggestions_for(ledger, known)
        trust, beaten = reliabilities(ledger), outranked(ledger, chain(*uploaded.values()))
    for entry, (start, end) in zip(entries, pairwise(words.bounds), strict=True):
        own = (s for s in uploaded.get(entry.id, ()) if s.layer == layer.name) if entry else ()
        if entry and (best := next((s for s in own if (s.source, s.layer) not in beaten), None)):
            tagged = tagged or list(chain(*Analysis.blank(words.sentences).words))
            guessed, confidence = tagged[start:end], trust.get((best.source, best.layer), UNTRIED)
            column = tuple(tag or word.tag for tag, word in zip(best.labels, guessed, strict=True))
            tagged[start:end] = (
                word if tag == word.tag else structs.replace(word, tag=tag, confidence=confidence)
                for tag, word in zip(
                    agreeing(layer, entry.sentence.tags, column), guessed, strict=True
                )
            )
    return tagged


def _state(model: Model) -> BackendState:
    # Label Studio waits one second for this, so neither the tagger nor the corpus is loaded.
    live = store().versions.live(model)
    return BackendState("UP", _version_name(model.name, live.refit if live else 0))


def _version_name(name: str, refit: int) -> str:
    return f"{name}-v{refit}"


def _refit(model: Model) -> None:
    """Start the refit that answers would start in time. It respects a rollback."""

    def submit(transaction: Transaction) -> None:
        store().jobs.ensure(transaction, "train", store().models.hold(transaction, model))

    with store().corpora.open(model) as ledger:
        if not ledger.training_labels:
            raise ConflictError("The model has no labels to train on. Annotate a task first.")
    store().transact(submit)
