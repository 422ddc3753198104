"""What each kind of job does. Importing these modules fills `TASKS`."""

from geiton_worker.runs import TASKS
from geiton_worker.tasks import (
    collecting,
    erasing,
    importing,
    reports,
    selecting,
    tagging,
    training,
)

__all__ = [
    "TASKS",
    "collecting",
    "erasing",
    "importing",
    "reports",
    "selecting",
    "tagging",
    "training",
]
