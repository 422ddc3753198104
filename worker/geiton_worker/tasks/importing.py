"""Adds files to a corpus, all of them or none, in bounded memory.

The files are read to their end first, so that a fault in one changes nothing. Then their sentences
are stored in batches, which readers are not shown until the last is in.
"""

import tempfile
from functools import partial

import msgspec
from msgspec import Struct, structs

from geiton.server.annotation import asking, questions
from geiton.server.ledger.changes import UPLOAD, Change, Role
from geiton.server.ledger.import_report import ImportReport
from geiton.server.ledger.importing import (
    DocumentPart,
    ImportPlan,
    ImportPosition,
    plan_batch,
)
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.jobs import Job
from geiton.server.storage.models import Model
from geiton_worker.runs import Run
from geiton_worker.tasks.spooling import READING_SHARE, Spool


class _Progress(Struct):
    """How far an import has come. It is stored with each batch."""

    cut: str
    """Names the batches, which a newer tokenizer could cut otherwise on a second attempt."""
    report: ImportReport
    batches: int = 0
    position: ImportPosition = msgspec.field(default_factory=ImportPosition)


def import_file(
    run: Run,
    role: Role | None = None,
    format: str | None = None,
    encoding: str | None = None,
    by: str | None = None,
    token: str | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    skip_bad: bool = False,
    dry_run: bool = False,
    files: list[tuple[str, int]] | None = None,
) -> None:
    """`files` gives the name and size of each file, where the job's holds several end to end."""
    with tempfile.TemporaryFile() as scratch:
        spool = Spool(scratch)
        spool.fill(
            run,
            files,
            format=format,
            encoding=encoding,
            text_field=text_field,
            id_field=id_field,
            skip_bad=skip_bad,
        )
        run.store.corpora.limits.check(spool.words, spool.labelled)
        reference = f"{UPLOAD} {role or 'train'} {spool.digest}"
        change = Change(
            steps=(), source=UPLOAD, by=by, token=token, name=spool.name, reference=reference
        )
        _Import(run, spool, change, role).carry_out(dry_run=dry_run)


def settle(run: Run) -> None:
    """Finish what large changes have left, and take out an upload that was cancelled or failed."""
    _clear_up(run)
    run.finish(lambda _: {})


def _clear_up(run: Run, keeping: str | None = None) -> None:
    """Imports run one at a time, so an upload still arriving has lost its job, or is ours."""
    corpora, model = run.store.corpora, run.model

    def step(transaction: Transaction, _: Job) -> bool:
        with corpora.open(model, transaction) as ledger:
            arrival = ledger.arrival
            is_standing = arrival is not None and not ledger.record(arrival.change).undone
        if arrival and is_standing and (arrival.job, _stored_cut(ledger)) != (run.job.id, keeping):
            corpora.abandon_upload(transaction, model)
            return True
        return corpora.settle(transaction, model)

    while run.patiently(lambda: run.store.leases.under(run.job, step)):
        run.report(0, "finishing earlier changes")


def _stored_progress(ledger: Ledger) -> _Progress | None:
    return msgspec.msgpack.decode(ledger.arrival.state, type=_Progress) if ledger.arrival else None


def _stored_cut(ledger: Ledger) -> str | None:
    stored = _stored_progress(ledger)
    return stored.cut if stored else None


class _Import:
    def __init__(self, run: Run, spool: Spool, change: Change, role: Role | None) -> None:
        self._run, self._spool, self._change, self._role = run, spool, change, role

    def carry_out(self, *, dry_run: bool) -> None:
        run, spool = self._run, self._spool
        _clear_up(run, keeping=spool.cut)
        with run.store.corpora.open(run.model) as ledger:
            # What was sent before is news again if something has been removed since.
            earlier = ledger.references.get(str(self._change.reference), 0)
            is_repeat = earlier > (ledger.tables.serials.get("removal") or 0)
        if dry_run or is_repeat:
            report = self._foresee(is_repeat=is_repeat)
            run.finish(lambda _: structs.replace(report, dry_run=dry_run))
            return
        for number, parts in enumerate(spool.batches()):
            run.report(READING_SHARE + (1 - READING_SHARE) * number / spool.count, "storing")
            store = partial(self._store, number, parts)
            if number + 1 < spool.count:
                run.commit(store)
            else:
                run.finish(store)

    def _foresee(self, *, is_repeat: bool) -> ImportReport:
        run, report, position = self._run, self._spool.report(), ImportPosition()
        for number, parts in enumerate(self._spool.batches()):
            run.report(
                READING_SHARE + (1 - READING_SHARE) * number / self._spool.count, "comparing"
            )
            with run.store.corpora.open(run.model) as ledger:
                report.task_set = self._sets_task(ledger, run.model)
                plan = ImportPlan(report=report, position=position)
                position = plan_batch(ledger, parts, self._role, plan, is_trial=True).position
        if is_repeat:
            nothing = ("added", "repeats", "joined", "enriched", "revised", "conflicts")
            return structs.replace(report, duplicates=report.sentences, **dict.fromkeys(nothing, 0))
        return self._with_warnings(report)

    def _sets_task(self, ledger: Ledger, model: Model) -> bool:
        return self._spool.task != model.settings.task and not ledger.tag_counts

    def _store(
        self, number: int, parts: list[DocumentPart], transaction: Transaction, _: Job | None = None
    ) -> ImportReport:
        store, change = self._run.store, self._change
        model = store.models.hold(transaction, self._run.model)
        with store.corpora.open(model, transaction) as ledger:
            progress = _stored_progress(ledger) or _Progress(self._spool.cut, self._spool.report())
            report = progress.report
            if progress.batches > number:
                return report  # An earlier attempt stored it.
            if number == 0 and self._sets_task(ledger, model):
                store.models.configure(transaction, model.name, {"task": self._spool.task})
                change = structs.replace(change, task_before=model.settings.task)
                report.task_set = True
            report.upload = ledger.arrival.change if ledger.arrival else None
            plan = ImportPlan(report=report, position=progress.position)
            plan_batch(ledger, parts, self._role, plan)
            is_last = number + 1 == self._spool.count
            progress = _Progress(progress.cut, report, number + 1, plan.position)
            state = None if is_last else msgspec.msgpack.encode(progress)
            change = structs.replace(change, steps=tuple(plan.steps))
            if change.steps or number or not is_last:
                job = self._run.job.id
                report.upload = store.corpora.append_batch(transaction, model, change, job, state)
            if 0 < len(plan.conflicts) > report.conflicts - questions.MAX_BATCH:
                reviews = (
                    questions.upload_review(model, ledger, conflict) for conflict in plan.conflicts
                )
                asking.enqueue(store, transaction, model, ledger, reviews)
            if is_last and report.labelled < report.words:
                store.jobs.ensure(transaction, "select", model)
        return self._with_warnings(report)

    def _with_warnings(self, report: ImportReport) -> ImportReport:
        notes = {
            f"This upload sets the model's task to {report.task}.": report.task_set,
            f"{report.lemma_conflicts:,} lemma(s) differ from those that people gave, which stay. "
            "The file's are in the history.": report.lemma_conflicts,
            f"{report.revised:,} sentence(s) came cut into other words, and replace the corpus's. "
            "Taking the upload back restores those.": report.revised,
        }
        warnings = [note for note, applies in notes.items() if applies]
        return structs.replace(report, warnings=[*warnings, *report.warnings])
