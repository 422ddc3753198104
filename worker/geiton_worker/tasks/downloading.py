"""Builds a ready model from its treebanks, and gives it to a model of the server."""

from geiton import catalog
from geiton.runtime.progress import portion
from geiton.server.ready import StagedModel
from geiton.server.storage.connection import Transaction
from geiton_worker.runs import Run


def download(run: Run, name: str | None = None, commercial: bool = False) -> None:
    name = name or run.model.name
    kept = catalog.model_name(name, commercial=commercial)
    path = catalog.model_file(kept)
    if not path.is_file():
        from geiton.catalog.building import build  # Workers start sooner without it.

        path = build(name, commercial=commercial, progress=portion(run.report, 0, 0.95)).path
    run.report(0.95, "saving")
    staged = run.patiently(lambda: StagedModel(run.store, kept, path.read_bytes()))

    def install(transaction: Transaction) -> dict[str, object]:
        version = staged.install(transaction, run.store.models.hold(transaction, run.model))
        return {"version": version and version.version, "sources": staged.tagger.sources}

    run.finish(install)
