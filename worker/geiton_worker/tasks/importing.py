"""Adds a file to a corpus, all of it or none."""

import hashlib
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from geiton import formats
from geiton.corpus import Sentence
from geiton.errors import FormatError
from geiton.formats.detection import evident_task
from geiton.formats.source import LINE_BREAK
from geiton.server.annotation import asking
from geiton.server.annotation.labelling import tokenizer_of
from geiton.server.ledger.changes import UPLOAD, Change, Role
from geiton.server.ledger.importing import Conflict, ImportPlan, ImportReport, plan_import
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.corpora import Staged
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request
from geiton.settings import Task
from geiton_worker.runs import Run


class _OutdatedPlanError(Exception):
    """The corpus changed in a way that the plan did not foresee."""


@dataclass(frozen=True)
class _Prepared:
    plan: ImportPlan
    revision: int
    staged: Staged | None
    keys: set[str]


def import_file(
    run: Run,
    role: Role | None = None,
    format: str | None = None,
    encoding: str | None = None,
    by: str | None = None,
) -> None:
    run.report(0.05, "reading")
    settings, (name, data) = run.model.settings, run.file()
    sentences = run.sentences(settings, tokenizer_of(run.store, run.model), format, encoding)
    if not sentences:
        raise FormatError(name, None, "The file holds no words.")
    text = LINE_BREAK.sub("\n", formats.decode(data, name, encoding)).strip()
    digest = hashlib.sha256(f"{role or 'train'} {format} {text}".encode()).hexdigest()
    change = Change(steps=(), source=UPLOAD, by=by, name=name, reference=f"{UPLOAD} {digest}")
    while True:
        run.report(0.6, "comparing with the corpus")
        # A large file takes seconds to plan, so that is done outside the transaction.
        prepared = _prepare(run, sentences, role, change)
        try:
            return run.finish(partial(_append, run, prepared, evident_task(settings, sentences)))
        except _OutdatedPlanError:
            if prepared.staged and prepared.staged.blob:
                run.store.blobs.discard(prepared.staged.blob)


def _prepare(run: Run, sentences: list[Sentence], role: Role | None, change: Change) -> _Prepared:
    with run.store.corpora.open(run.model) as ledger:
        plan = plan_import(ledger, sentences, role)
        if change.reference in ledger.references:
            repeat = structs.replace(
                plan.report, added=0, joined=0, conflicts=0, duplicates=len(sentences)
            )
            plan = ImportPlan(report=repeat)
        change = structs.replace(change, steps=tuple(plan.steps))
        staged = run.store.corpora.stage(change) if plan.steps else None
        return _Prepared(plan, ledger.revision, staged, {s.key for s in sentences})


def _append(run: Run, prepared: _Prepared, task: Task, transaction: Transaction) -> ImportReport:
    store, model, plan = run.store, run.model, prepared.plan
    if prepared.staged is None:
        return plan.report
    with store.corpora.open(model, transaction) as ledger:
        if _is_outdated(ledger, prepared):
            raise _OutdatedPlanError
        store.corpora.append(transaction, model, prepared.staged)
        if task != model.settings.task and not ledger.tag_counts:
            store.models.configure(transaction, model.name, {"task": task})
        if plan.conflicts:
            reviews = (_review(model, conflict) for conflict in plan.conflicts[: asking.MAX_BATCH])
            asking.enqueue(store, transaction, model, ledger, reviews)
        if plan.report.labelled < plan.report.words:
            store.jobs.ensure(transaction, "select", model)
        return structs.replace(plan.report, upload=ledger.revision + 1)


def _is_outdated(ledger: Ledger, prepared: _Prepared) -> bool:
    """Labels on other sentences leave a plan valid; anything else may not."""
    return ledger.revision < prepared.revision or any(
        not set(record.actions) <= {"label", "add"}
        or any(
            i not in ledger.entries or ledger.entries[i].key in prepared.keys
            for i in record.entries
        )
        for record in ledger.records[prepared.revision :]
    )


def _review(model: Model, conflict: Conflict) -> Request:
    reason = f"The corpus had {conflict.held}, and an upload says {conflict.arrived}."
    offer = asking.offered(conflict.form, conflict.current, [conflict.held, conflict.arrived], 0.5)
    return asking.review(model, conflict.entry, conflict.word, conflict.current, reason, offer)
