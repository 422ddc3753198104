"""The parts of Label Studio's messages that Geiton reads. Its secrets are not among them.

The backend and the connector share them, and the connector must not load the web framework.
"""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from geiton.limits import MAX_SENTENCE_WORDS

Id = Annotated[int, Meta(ge=0, le=10**18)]
Moment = Annotated[datetime, Meta(tz=True)]
PROJECT_KEY = r"^[0-9]{1,19}\.[0-9]{1,19}$"
OWN_KEY = "geiton"
"""The key in a task's data under which the connector notes what Geiton asked."""


class Asked(Struct):
    """The requests that a task stands for, and their words' tokens as spans of its text."""

    requests: Annotated[list[str], Meta(max_length=MAX_SENTENCE_WORDS)] = []
    targets: Annotated[list[tuple[int, int]], Meta(max_length=MAX_SENTENCE_WORDS)] = []


class Person(Struct):
    id: Id


class Annotation(Struct):
    id: Id
    result: list[dict[str, Any]] | None = None
    completed_by: Id | Person | None = None
    was_cancelled: bool = False
    updated_at: Moment | None = None
    parent_prediction: object = None
    lead_time: float | None = None
    """The seconds that it was open in the editor."""

    @property
    def is_unseen(self) -> bool:
        """Whether "Create Annotations From Predictions" made it, and nobody has saved it since."""
        return self.parent_prediction is not None and self.lead_time is None


class Task(Struct):
    id: Id = 0
    data: dict[str, Any] = {}
    annotations: list[Annotation] = []


class Project(Struct):
    id: Id
    created_at: Moment | None = None
    label_config: str | None = None

    @property
    def key(self) -> str:
        """Name it as its predict calls do. The time tells apart two servers' projects."""
        return f"{self.id}.{int(self.created_at.timestamp()) if self.created_at else 0}"


class WebhookCall(Struct):
    action: str
    project: Project | None = None
    annotation: Annotation | list[Annotation] | None = None
    task: Task | list[Task] | None = None
    annotations: list[Annotation] = []
    tasks: list[Task] = []


class PredictCall(Struct):
    tasks: list[Task]
    label_config: str | None = None


class TrainCall(Struct):
    project: Annotated[str, Meta(pattern=PROJECT_KEY)]
    label_config: str
    annotations: list[Task] = []


def asked_in(data: dict[str, Any]) -> Asked:
    """Read what the connector has noted in a task's data."""
    try:
        return msgspec.convert(data.get(OWN_KEY, {}), Asked)
    except msgspec.ValidationError:
        return Asked()  # The key is someone else's.


def annotator_of(project: str) -> str:
    """Name the annotator to whom a project's requests are leased."""
    return f"Label Studio project {project}"
