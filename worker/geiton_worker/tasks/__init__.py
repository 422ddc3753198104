"""What each kind of job does. Importing these modules fills `TASKS`."""

from geiton_worker.runs import TASKS
from geiton_worker.tasks import erasing, importing, reports, selecting, tagging, training

__all__ = ["TASKS", "erasing", "importing", "reports", "selecting", "tagging", "training"]
