"""Fills a model's queue with the requests that would teach it most."""

import math
import random
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import itemgetter

from msgspec import Struct

from geiton.active.corpus import Places
from geiton.active.selection import Question, select
from geiton.active.strategies import SAMPLE_WORDS, Unit
from geiton.errors import GeitonError
from geiton.progress import Progress, portion, silent
from geiton.results import TaggedWord
from geiton.tagger import Tagger
from geiton_server import questions, queue
from geiton_server.corpus.changes import Change, Entry, Move
from geiton_server.corpus.ledger import Ledger
from geiton_server.queue import existing, in_chunks, sample_pool
from geiton_server.storage.connection import Transaction
from geiton_server.storage.jobs import Job
from geiton_server.storage.requests import Request
from geiton_worker.runs import Run

# Sets a random sample of the pool aside as dev sentences, and asks for their labels.


DEV_REASON = "Drawn at random for the dev set, which measures how good the model is."


def ask_for_dev(run: Run, count: int, documents: Sequence[str], transaction: Transaction) -> int:
    """Ask about unlabelled dev sentences, and move a random sample there to make up the number."""
    store, model = run.store, run.model
    clock, waiting = store.requests.clock(), store.requests.queue(model)
    asked = {request.entry for request in waiting if not request.is_replaceable(clock)}
    with store.corpora.open(model) as ledger:
        unfinished = (e for e in ledger.in_role("dev") if None in e.sentence.tags)
        by_key = {entry.key: entry for entry in unfinished}
        busy = {entry.key for entry in ledger.fetch(list(asked)).values()}
        chosen = [entry for key, entry in by_key.items() if key not in busy][:count]
        lacking, rng = (
            count - len(chosen),
            random.Random(f"{model.settings.seed} {ledger.revision}"),
        )
        limit = 2 * lacking + len(ledger.labelled()) + len(busy)
        drawn = ledger.pool(limit, rng.getrandbits(32), documents or None) if lacking else []
        pool = [e for e in drawn if not e.history and e.key not in busy and e.key not in by_key]
        # Half the pool at least is left to learn from.
        moving = rng.sample(pool, min(lacking, len(pool) // 2))
    with store.corpora.open(model, transaction) as ledger:
        repeats = [twin for entry in moving for twin in ledger.twin_ids(entry.key, "train")]
        if repeats:
            steps = tuple(Move(entry.id, "dev") for entry in repeats)
            store.corpora.append(transaction, model, Change(steps=steps, source="select"))
        requests = [
            questions.new_request(
                model,
                "sentence",
                entry,
                (word for word, tag in enumerate(entry.sentence.tags) if tag is None),
                DEV_REASON,
                renames=questions.standing_renames(ledger),
                for_dev=True,
            )
            for entry in chosen + moving
        ]
        return queue.enqueue(store, transaction, model, ledger, requests)


MOST_PARTS = 64


class Selected(Struct, omit_defaults=True):
    queued: int
    unit: Unit
    strategy: str
    documents: Sequence[str] = ()
    skipped: int = 0
    """How many waiting requests someone has skipped."""


@dataclass(frozen=True)
class _Order:
    """What to select."""

    count: int
    unit: Unit
    strategy: str
    documents: Sequence[str]


def select_requests(
    run: Run,
    count: int | None = None,
    unit: Unit | None = None,
    strategy: str | None = None,
    documents: Sequence[str] | None = None,
    role: str = "train",
    replace: bool = True,
    whole_pool: bool = False,
) -> None:
    store, model = run.store, run.model
    count = count or model.loop.queue_size
    if role == "dev":
        limited = model.loop.documents if documents is None else documents
        ask = partial(ask_for_dev, run, count, limited)
        run.finish(lambda t: Selected(ask(t), "sentence", "random", limited))
        return
    state, live = store.models.state(model), store.taggers.live(model)
    tagger, refit = (live.tagger, live.version.refit) if live else (None, 0)
    clock, waiting = store.requests.clock(), list(store.requests.queue(model))
    if run.job.background:
        unit, strategy, documents = map(state.selection.get, ("unit", "strategy", "documents"))
        untouched = sum(request.is_replaceable(clock) for request in waiting)
        replace = refit != state.selected_with
        count = max(count, untouched) if replace else max(count - untouched, 0)
    asked_for = {"unit": unit, "strategy": strategy, "documents": documents}
    order = _Order(
        count,
        unit or model.default_unit,
        strategy or model.loop.strategy,
        model.loop.documents if documents is None else documents,
    )
    if whole_pool and not run.job.parts and _share_out(run, order):
        return
    leaving = [r for r in waiting if replace and r.is_replaceable(clock)]
    staying = [r for r in waiting if not (replace and r.is_replaceable(clock))]
    with store.corpora.open(model) as ledger:
        revision, renames = ledger.revision, questions.standing_renames(ledger)
        # The sentences that were best so far compete with a fresh sample.
        kept = [*(r.entry for r in (*leaving, *staying) if not r.for_dev), *_shortlisted(run)]
        seed = zlib.crc32(f"{model.settings.seed} {revision} {len(staying)}".encode())
        entries = _candidates(ledger, order, kept, seed) if count else []
        excluded = _excluded(ledger, entries, order, staying, background=run.job.background)
    chosen = _select(
        run, tagger, order, entries, _within(entries, order), excluded, portion(run.report, 0, 0.95)
    )
    requests = [
        questions.new_request(
            model,
            order.unit,
            entries[question.sentence],
            question.targets,
            question.reason,
            renames=renames,
            note=question.note,
            suggestion=_fixed_suggestion(run, tagger, entries[question.sentence], question.targets),
        )
        for question in chosen
    ]

    def enqueue(transaction: Transaction) -> Selected:
        if queue.way_of_asking(store.models.by_id(model.id)) != queue.way_of_asking(model):
            store.jobs.ensure(transaction, "select", model)
            return Selected(0, order.unit, order.strategy, order.documents)
        with store.corpora.open(model) as ledger:
            queued = queue.enqueue(store, transaction, model, ledger, requests, replace=replace)
        exhausted = revision if count and not chosen else -1
        store.models.note(transaction, model, exhausted_revision=exhausted, selected_with=refit)
        if not run.job.background:
            store.models.note(transaction, model, selection=asked_for)
        skipped = sum(bool(request.skipped_by) for request in staying)
        return Selected(queued, order.unit, order.strategy, order.documents, skipped)

    run.finish(enqueue)


def select_part(
    run: Run, part: int, parts: int, count: int, unit: Unit, strategy: str, documents: list[str]
) -> None:
    """Shortlist the best sentences of one stretch of the pool."""
    order, live = _Order(count, unit, strategy, documents), run.store.taggers.live(run.model)
    best: list[tuple[str, float]] = []
    with run.store.corpora.open(run.model) as ledger:
        labelled = ledger.labelled()
        stretch = ledger.pool_part(part, parts, documents or None)
        for chunk in in_chunks((e for e in stretch if not e.history), SAMPLE_WORDS):
            run.report(0.5, "Tagging the pool")
            entries = labelled + chunk
            # The labelled sentences are candidates in the last round anyway.
            within = range(len(labelled), len(entries))
            chosen = _select(run, live.tagger if live else None, order, entries, within, {})
            best += [(entries[question.sentence].id, question.score) for question in chosen]
            best = sorted(best, key=itemgetter(1), reverse=True)[:count]
    run.finish(lambda _: {"best": best})


def _share_out(run: Run, order: _Order) -> bool:
    """Have the workers go through the whole pool, unless one sample would hold it all."""
    with run.store.corpora.open(run.model) as ledger:
        parts = min(math.ceil(queue.pool_size(ledger) / SAMPLE_WORDS), MOST_PARTS)
    if parts < 2:
        return False

    def share_out(transaction: Transaction, job: Job) -> None:
        submit = partial(run.store.jobs.submit, background=True, parent=job.id)
        given = [{**vars(order), "part": part, "parts": parts} for part in range(parts)]
        jobs = [submit(transaction, "select-part", run.model, parameters) for parameters in given]
        run.store.leases.share_out(transaction, job, jobs)

    run.commit(share_out)
    return True


def _shortlisted(run: Run) -> list[str]:
    """Give the ids of the sentences that this job's parts found best."""
    found = []
    for part in map(run.store.jobs.get, run.job.parts):
        if part.result is None:
            raise GeitonError(part.error or "A part of the job was cancelled.")
        found += part.result["best"]
    return [entry_id for entry_id, _ in sorted(found, key=itemgetter(1), reverse=True)]


def _candidates(ledger: Ledger, order: _Order, kept: Sequence[str], seed: int) -> list[Entry]:
    """Give the labelled sentences, the `kept` ones, and a sample of the rest of the pool."""
    found = ledger.fetch(list(dict.fromkeys(kept))[: SAMPLE_WORDS // 10])
    training = (found[i] for i in dict.fromkeys(kept) if i in found and found[i].role == "train")
    best = next(in_chunks(training, SAMPLE_WORDS // 2), [])
    room = SAMPLE_WORDS - sum(len(entry.sentence.forms) for entry in best)
    documents = existing(ledger, order.documents)
    is_empty = order.documents and not documents
    sample = [] if is_empty else sample_pool(ledger, room, seed, documents)
    return list({entry.id: entry for entry in chain(ledger.labelled(), sample, best)}.values())


def _within(entries: Sequence[Entry], order: _Order) -> list[int] | None:
    chosen = set(order.documents)
    return [n for n, entry in enumerate(entries) if entry.document in chosen] if chosen else None


def _excluded(
    ledger: Ledger,
    entries: Sequence[Entry],
    order: _Order,
    waiting: Sequence[Request],
    *,
    background: bool,
) -> Places:
    """Find the words not to ask about, as they are being asked or have been."""
    asks = "lemmas" if order.unit == "lemma" else "tags"
    asked: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    of_requests = ledger.fetch([request.entry for request in waiting])
    for request in waiting:
        if request.asks == asks and (entry := of_requests.get(request.entry)):
            asked[entry.key, entry.role].update(request.targets)
    # People have said what they could of a partly labelled word. Only a `select` job that finds no
    # unlabelled word left asks for the rest.
    partial = ledger.sizes["train", "partial"] if asks == "tags" else 0
    spares_partial = partial and (background or queue.pool_size(ledger) > partial)
    places: dict[int, set[int]] = {}
    for place, entry in enumerate(entries):
        words = set(asked.get((entry.key, entry.role), ()))
        if spares_partial and entry.history:
            words.update(ledger.labelled_by_people(entry))
        if words:
            places[place] = words
    return places


def _select(
    run: Run,
    tagger: Tagger | None,
    order: _Order,
    entries: Sequence[Entry],
    within: Sequence[int] | None,
    excluded: Places,
    progress: Progress = silent,
) -> list[Question]:
    return select(
        tagger,
        [entry.sentence for entry in entries],
        count=order.count,
        unit=order.unit,
        strategy=order.strategy,
        seed=run.model.settings.seed,
        settings=run.model.settings,
        exclude=excluded,
        within=within,
        progress=progress,
    )


def _fixed_suggestion(
    run: Run, tagger: Tagger | None, entry: Entry, targets: Iterable[int]
) -> list[TaggedWord]:
    """Fix the suggestion where several people answer, or the second would see the first's tag."""
    if run.model.loop.answers_per_request == 1:
        return []
    forms = entry.sentence.forms
    words = (
        tagger.tag([forms], alternatives=4)[0] if tagger else list(map(questions.blank_word, forms))
    )
    return [words[target] for target in targets]
