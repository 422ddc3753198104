"""What each kind of job does. A task takes the run, and the job's parameters as keywords."""

from collections.abc import Callable

from geiton_worker.tasks import (
    downloading,
    importing,
    reports,
    reviewing,
    selecting,
    tagging,
    teaching,
    training,
)

TASKS: dict[str, Callable[..., None]] = {
    "learn": training.learn,
    "train": training.train,
    "base": training.train_on_base,
    "download": downloading.download,
    "teach": teaching.teach,
    "teach-part": teaching.teach_part,
    "import": importing.import_file,
    "settle": importing.settle,
    "tag": tagging.tag,
    "tag-part": tagging.tag_part,
    "select": selecting.select_requests,
    "select-part": selecting.select_part,
    "audit": reviewing.audit_labels,
    "evaluate": reports.evaluate,
    "suggest-features": reports.suggest_features,
    "simulate": reports.simulate,
    "compare": reports.compare,
}
