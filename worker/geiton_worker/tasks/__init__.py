"""What each kind of job does. Importing these modules fills `TASKS`."""

from geiton_worker.runs import TASKS
from geiton_worker.tasks import importing, reports, selecting, tagging, training

__all__ = ["TASKS", "importing", "reports", "selecting", "tagging", "training"]
