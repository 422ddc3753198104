"""What each kind of job does. A task takes the run, and the job's parameters as keywords."""

from collections.abc import Callable

from geiton_worker.tasks import importing, reports, selecting, tagging, training

TASKS: dict[str, Callable[..., None]] = {
    "learn": training.learn,
    "train": training.train,
    "base": training.train_on_base,
    "download": training.download,
    "teach": training.teach,
    "teach-part": training.teach_part,
    "import": importing.import_file,
    "settle": importing.settle,
    "tag": tagging.tag,
    "tag-part": tagging.tag_part,
    "select": selecting.select_requests,
    "select-part": selecting.select_part,
    "audit": reports.audit_labels,
    "evaluate": reports.evaluate,
    "suggest-features": reports.suggest_features,
    "simulate": reports.simulate,
    "compare": reports.compare,
}
