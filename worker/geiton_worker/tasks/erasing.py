"""Makes a corpus's removals final, and deletes their text from all that the model keeps.

Every step can be repeated. The corpus's own copies go after the things that are recognised by
them, so an attempt that follows a lost one finds all that is left.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import TypeVar

import msgspec
from more_itertools import chunked
from msgspec import Struct, structs

from geiton.document import Sentence
from geiton.errors import ConflictError, InvalidInputError, LimitError, NotFoundError
from geiton_server import promotion, refits
from geiton_server.corpus.erasing import Survey, removals, seal
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage import erasing
from geiton_server.storage.blobs import Blob
from geiton_server.storage.connection import Transaction
from geiton_server.storage.erasing import Eraser
from geiton_server.storage.jobs import Job, Output
from geiton_server.storage.versions import LIVE, Version, within
from geiton_worker.runs import Run, task
from geiton_worker.tasks import training

T = TypeVar("T")
BATCH = 200
"""A batch is one transaction, which must fit between the answers of a busy team."""
LARGE_BATCH = 10
"""For things that may each hold a batch of sentences."""


class Erasure(Struct, kw_only=True):
    """What an `erase` job has done."""

    sentences: int
    documents: int
    uploads: int
    """The removed sentences and documents, and the taken-back uploads, that it erased."""
    versions: list[int] = []
    aliases: list[str] = []
    """The versions that it deleted, and the aliases that went with them."""
    live: int | None = None
    copied_by: list[str] = []
    """The models that have had this one as a base. They keep their copies."""
    warnings: list[str] = []


@task("erase")
def erase(run: Run, through: int) -> None:
    """Erase what the changes up to the number `through` removed."""
    run.report(0, "finding what was removed")
    with run.store.corpora.open(run.model) as ledger:
        numbers = removals(ledger.tables, through)
    _in_batches(run, numbers, lambda t, some: erasing.sweep(run.store, run.model, t, seal, some))
    _Erasing(run).carry_out()


def _in_batches(
    run: Run,
    items: Iterable[T],
    work: Callable[[Transaction, Sequence[T]], object],
    size: int = BATCH,
) -> None:
    def step(batch: Sequence[T], transaction: Transaction, _: Job) -> None:
        run.store.models.hold(transaction, run.model)
        work(transaction, batch)

    for batch in chunked(items, size):
        run.commit(partial(step, batch))


class _Refit(Run):
    """A refit as one step of a job, which goes on after it."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.store, run.job)
        self._run = run

    def report(self, done: float, step: str) -> None:
        self._run.report(0.1 + 0.6 * done, step)

    def finish(self, work: Callable[[Transaction], object], output: Output | None = None) -> None:
        self.commit(lambda transaction, _: work(transaction))


class _Erasing:
    def __init__(self, run: Run) -> None:
        self._run, self._store, self._model = run, run.store, run.model
        self._survey = Survey(self._ledger(), self._ledger)
        self._eraser = Eraser(run.store, run.model, self._survey)
        self._held: dict[Blob, list[Sentence]] = {}

    def carry_out(self) -> None:
        run, store, model, eraser = self._run, self._store, self._model, self._eraser
        if run.job.result is None:  # A later attempt finds less.
            run.commit(partial(self._begin, self._first_report()))
        if self._survey.found_any:
            self._replace_refits()
            run.report(0.7, "clearing jobs and requests")
            _in_batches(run, eraser.ended_jobs(), eraser.blank_jobs, LARGE_BATCH)
            _in_batches(run, eraser.receipts(before=run.job), eraser.blank_receipts)
            _in_batches(run, eraser.request_ids(), eraser.scrub_requests)
            _in_batches(run, eraser.texts_of_tools(), eraser.drop_texts_of_tools)
        run.report(0.75, "erasing")
        for work, names in self._survey.sweeps():
            _in_batches(run, names, partial(eraser.sweep, work))
        _in_batches(run, eraser.journal_positions(), eraser.scrub_journal, LARGE_BATCH)
        # Amendments are made from the journal, so only now can no more of them come.
        for number in store.versions.refit_numbers(model):
            self._until_done(partial(self._drop_amendments, number))
        run.report(0.95, "rewriting Redis's files")
        eraser.drop_snapshots()
        is_rewritten = erasing.rewrite_files(store)
        run.finish(partial(self._end, is_rewritten))

    def _ledger(self) -> Ledger:
        with self._store.corpora.open(self._model) as ledger:
            return ledger

    def _until_done(self, step: Callable[[Transaction, Job], bool]) -> None:
        run = self._run
        while not run.patiently(lambda: run.store.leases.under(run.job, step)):
            pass

    # The report, which is kept in the job's record as it grows

    def _first_report(self) -> Erasure:
        report = Erasure(**self._survey.counts)  # type: ignore[arg-type]
        if not self._survey.found_any:
            return report
        for name in self._store.models.names():
            with suppress(NotFoundError):
                if self._model.name in self._store.models.get(name).private_sources:
                    report.copied_by.append(name)
        if report.copied_by:
            report.warnings.append(
                f"These models have had {self._model.name} as a base, and may still hold the text: "
                f"{', '.join(report.copied_by)}. Set their bases again, then delete their earlier "
                "versions."
            )
        for base in self._model.base:
            content = refits.content_of(self._store, base)
            if (
                any(self._survey.is_erased(sentence.forms) for sentence in content)
                if isinstance(content, list)
                else self._held_by(base.blob)
            ):
                report.warnings.append(
                    f"The base {base.name} has some of the same text, and keeps it. Replace or "
                    "remove that base, then delete the earlier versions."
                )
        return report

    def _begin(self, report: Erasure, transaction: Transaction, job: Job) -> None:
        self._store.jobs.save(transaction, structs.replace(job, result=msgspec.to_builtins(report)))

    def _note(self, transaction: Transaction, job: Job, **additions: Sequence[int | str]) -> None:
        result = dict(job.result or {})
        result |= {name: sorted({*result[name], *more}) for name, more in additions.items()}
        self._store.jobs.save(transaction, structs.replace(job, result=result))

    def _end(self, is_rewritten: bool, _: Transaction) -> Erasure:
        report = msgspec.convert(self._store.jobs.get(self._run.job.id).result, Erasure)
        report.live = self._store.versions.alias(self._model, LIVE)
        if not is_rewritten:
            report.warnings.append(
                "Redis did not rewrite its files, so they may still hold the text. Have its "
                "operator run BGREWRITEAOF, and BGSAVE if it takes snapshots."
            )
        return report

    # Versions

    def _replace_refits(self) -> None:
        """Delete the refits that hold the text. The live one serves until it has a successor."""
        run, store, model = self._run, self._store, self._model
        # These lend their encoders to later refits.
        inherits = training.TAUGHT in store.versions.aliases(model) or any(
            base.content == "sentences" for base in model.base
        )
        earlier = store.versions.refit_numbers(model)
        doomed = {n for n in earlier if self._has_read(n, inherits) or self._holds(n)}
        if self._survey.periods:
            run.commit(self._drop_fitted_base)
        named = {store.versions.get(model, n).refit for n in store.versions.aliases(model).values()}
        for number in sorted(doomed - named):  # That makes room for the refit.
            self._until_done(partial(self._drop_refit, number))
        for use_upload in (True, False):
            if (live := store.versions.live(model)) is None or live.refit not in doomed:
                break
            last = refits.head_refit(store, model)
            if use_upload and last and last.upload:
                _in_batches(run, self._held_by(last.upload), self._eraser.withdraw)
            try:
                training.refit(_Refit(run), "train", "always", fresh=True, use_upload=use_upload)
            except LimitError:
                raise  # With more room it would succeed, so the live version stays until then.
            except (ConflictError, InvalidInputError) as error:
                if not use_upload:
                    run.commit(partial(self._note, warnings=[f"There is no refit. {error}"]))
            later = set(store.versions.refit_numbers(model)).difference(earlier)
            doomed.update(filter(self._holds, later))
        for number in sorted(doomed):
            self._until_done(partial(self._drop_refit, number))

    def _drop_fitted_base(self, transaction: Transaction, _: Job) -> None:
        """It has read the pool as well as the bases. The next refit makes another."""
        models = self._store.models
        if fitted := models.state(self._model, transaction).fitted_base:
            models.drop_blob(transaction, self._model, fitted.blob)
            models.note(transaction, self._model, fitted_base=None)

    def _has_read(self, number: int, inherits: bool) -> bool:
        """Tell whether a refit took in words that are now gone, if only as unlabelled text."""
        with suppress(NotFoundError):
            refit = self._store.versions.refit(self._model, number)
            # An automatic refit goes on with the encoders and the tokenizer of an earlier one.
            inherits = inherits or refit.origin == "automatic"
            return refit.origin != "upload" and any(
                refit.revision in period or (inherits and refit.revision >= period.start)
                for period in self._survey.periods
            )
        return False

    def _holds(self, number: int) -> bool:
        """Tell whether a refit's files, or its own version, have an erased sentence."""
        versions, model = self._store.versions, self._model
        with suppress(NotFoundError):  # It may be pruned as we read.
            refit = versions.refit(model, number)
            return bool(
                _has_any(versions.get(model, number), self._eraser.erased_amendments(number))
                or (refit.upload and self._held_by(refit.upload))
                or self._held_by(refit.blob, is_foreign=refit.origin == "upload")
            )
        return False

    def _held_by(self, file: Blob, *, is_foreign: bool = True) -> list[Sentence]:
        """Give the erased sentences in a model file. One trained here has none of the pool."""
        if file not in self._held:
            tagger, found = refits.load_tagger(self._store, file), dict[str, Sentence]()
            erased = self._survey.erased_sentences(self._ledger(), with_pool=is_foreign)
            for some in chunked(erased, BATCH):
                found |= {s.key: Sentence.of(s.forms) for s in compress(some, tagger.holds(some))}
            self._held[file] = list(found.values())
        return self._held[file]

    def _drop_refit(self, number: int, transaction: Transaction, job: Job) -> bool:
        store, model = self._store, self._model
        store.versions.hold(transaction, model)
        if not store.versions.has_refit((model.id, number)):
            return True
        named = store.versions.aliases(model).items()
        aliases = [a for a, at in named if store.versions.get(model, at).refit == number]
        for alias in aliases:
            if alias == LIVE:
                promotion.drop_live(store, transaction, model)
            else:
                store.versions.drop_alias(transaction, model, alias)
        removed = [] if aliases else store.versions.remove(transaction, model, number)
        self._note(transaction, job, versions=removed, aliases=aliases)
        return not aliases

    def _drop_amendments(self, refit: int, transaction: Transaction, job: Job) -> bool:
        """Move one alias to a version that lacks only the erased sentences, or delete the rest."""
        store = self._store
        if not (erased := self._eraser.erased_amendments(refit)):
            return True
        store.versions.hold(transaction, self._model)
        model = store.models.hold(transaction, self._model)
        doomed = {
            version.version: version
            for version in store.versions.after(model, refit - 1, -1)
            if version.refit == refit and _has_any(version, erased)
        }
        aliases, head = store.versions.aliases(model), store.models.state(model).head
        if old := next((doomed[n] for n in (*aliases.values(), head) if n in doomed), None):
            skipped = (*old.skipped, *((at, at + 1) for at in erased if at < old.amendments))
            new = store.versions.add_corrections(
                transaction,
                model,
                structs.replace(old, skipped=skipped),
                [],
                old.revision,
                old.left_out,
            )
            for alias in (alias for alias, at in aliases.items() if at == old.version):
                store.versions.point(transaction, model, alias, new)
            if head == old.version:
                store.models.note(transaction, model, head=new.version)
            return False
        if doomed or store.versions.has_refit((model.id, refit)):
            self._eraser.blank_amendments(transaction, refit, erased, list(doomed))
            self._note(transaction, job, versions=list(doomed))
        return True


def _has_any(version: Version, amendments: Iterable[int]) -> bool:
    return any(at < version.amendments and not within(at, version.skipped) for at in amendments)
