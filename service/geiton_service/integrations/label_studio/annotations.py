"""Applies one project's events to a model's corpus and requests."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial

from geiton.errors import InvalidInputError, NotFoundError
from geiton.server.annotation import claiming
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.tools import Stamp
from geiton_service.http.context import store
from geiton_service.integrations.intake import Intake, Item, Received, digest
from geiton_service.integrations.label_studio import regions
from geiton_service.integrations.label_studio.config import Scheme
from geiton_service.integrations.label_studio.messages import (
    SOURCE,
    Annotation,
    Person,
    Task,
    WebhookCall,
    annotator_of,
    asked_in,
)
from geiton_service.integrations.spans import Placed, Unplaced
from geiton_service.integrations.texts import ToolTexts
from geiton_service.integrations.vocabulary import TagParts

SAVED = ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED")


class Annotations:
    def __init__(self, model: Model, project: str, label_config: str | None = None) -> None:
        self._model, self._project, self._config = model, project, label_config
        self._prefix = f"{SOURCE} {project}"
        self._intake = Intake(model, SOURCE)
        self._texts = ToolTexts(model)

    def apply(self, event: WebhookCall) -> Received:
        if event.action in SAVED:
            return self.take(_with_tasks(event))
        if event.action == "TASKS_CREATED":
            return self.take_tasks(event.tasks)
        if event.action == "ANNOTATIONS_DELETED":
            self._intake.delete(map(self._name, event.annotations))
        elif event.action == "TASKS_DELETED":
            self._intake.delete(map(self._name, event.tasks))
        return self._intake.received

    def take_tasks(self, tasks: Iterable[Task]) -> Received:
        return self.take((annotation, task) for task in tasks for annotation in task.annotations)

    def take(self, annotations: Iterable[tuple[Annotation, Task]]) -> Received:
        for annotation, task in annotations:
            content = digest(annotation.was_cancelled, annotation.result, task.data)
            stamp = Stamp(digest=content, at=annotation.updated_at, owner=self._name(task))
            who = annotation.completed_by
            by = who and f"Label Studio user {who.id if isinstance(who, Person) else who}"
            read = partial(self._read, annotation, task)
            item = Item(self._name(annotation), stamp, by or None, read)
            self._intake.take(item, partial(self._close_requests, annotation, task))
        self._texts.remember()
        return self._intake.received

    def held(self) -> list[int]:
        """List the annotations that have come and have not been deleted."""
        stamps = self._intake.stamps.under(f"{self._prefix} annotation")
        return sorted(int(name.split()[-1]) for name, stamp in stamps.items() if not stamp.deleted)

    def _name(self, item: Annotation | Task) -> str:
        return f"{self._prefix} {'task' if isinstance(item, Task) else 'annotation'} {item.id}"

    @cached_property
    def _scheme(self) -> Scheme:
        if self._config is None:
            raise InvalidInputError("The event's `project` has no `label_config`.")
        return Scheme(self._config, TagParts.of(self._model))

    def _read(self, annotation: Annotation, task: Task) -> Placed:
        if annotation.was_cancelled:
            return Placed()
        scheme, where = self._scheme, f"task {task.id}, annotation {annotation.id}"
        try:
            words = self._texts.words(regions.text_of(task, scheme))
        except InvalidInputError as error:
            return Placed(unplaced=[Unplaced(where, 0, 0, "", str(error))])
        return regions.read(words, annotation.result or [], scheme, where)

    def _close_requests(self, annotation: Annotation, task: Task, transaction: Transaction) -> None:
        """End the task's requests. Selection asks again about whatever stayed unlabelled."""
        for request_id in dict.fromkeys(asked_in(task.data).requests):
            with suppress(NotFoundError):
                if annotation.was_cancelled:
                    annotator = annotator_of(self._project)
                    claiming.skip(store(), transaction, self._model, request_id, annotator)
                else:
                    request = store().requests.get(self._model, request_id, transaction)
                    store().requests.withdraw(transaction, self._model, request)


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
