"""Fills a model's queue with the requests that would teach it most."""

import math
import random
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

from more_itertools import constrained_batches
from msgspec import Struct

from geiton.active.corpus import Places
from geiton.active.selection import Question, select
from geiton.active.strategies import SAMPLE_WORDS, Unit
from geiton.document import LEMMAS
from geiton.progress import Progress, portion, silent
from geiton.tagger import Tagger
from geiton_server import questions, queue
from geiton_server.corpus.changes import Change, Entry, Move
from geiton_server.corpus.history import standing, words_labelled_by_people
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.suggestions import sample_suggested, with_suggestions
from geiton_server.job_kinds import part_of
from geiton_server.queue import existing, sample_pool
from geiton_server.storage.connection import Transaction
from geiton_server.storage.requests import Request
from geiton_worker.runs import Part, Run, task

DEV_REASON = "Drawn at random for the dev set, which measures how good the model is."


def ask_for_dev(
    run: Run, count: int, layer: str, documents: Sequence[str], transaction: Transaction
) -> int:
    """Ask about unlabelled dev sentences, and move a random sample there to make up the number."""
    store, model = run.store, run.model
    clock, waiting = store.requests.clock(), store.requests.queue(model)
    asked = {request.entry for request in waiting if not request.is_replaceable(clock)}
    with store.corpora.open(model) as ledger:
        unfinished = (e for e in ledger.in_role("dev") if None in e.sentence.labels(layer))
        by_key = {entry.key: entry for entry in unfinished}
        busy = {entry.key for entry in ledger.fetch(list(asked)).values()}
        chosen = [entry for key, entry in by_key.items() if key not in busy][:count]
        lacking = count - len(chosen)
        rng = random.Random(f"{model.settings.seed} {ledger.revision}")
        limit = 2 * lacking + len(ledger.labelled()) + len(busy)
        drawn = ledger.pool(limit, rng.getrandbits(32), documents or None) if lacking else []
        pool = [e for e in drawn if not standing(e) and e.key not in busy and e.key not in by_key]
        # Half the pool at least is left to learn from.
        moving = rng.sample(pool, min(lacking, len(pool) // 2))
    with store.corpora.open(model, transaction) as ledger:
        repeats = [
            duplicate for entry in moving for duplicate in ledger.duplicate_ids(entry.key, "train")
        ]
        if repeats:
            steps = tuple(Move(entry.id, "dev") for entry in repeats)
            store.corpora.append(transaction, model, Change(steps=steps, source="select"))
        requests = [
            questions.new_request(
                model,
                "lemma" if layer == LEMMAS else "sentence",
                entry,
                layer,
                (word for word, label in enumerate(entry.sentence.labels(layer)) if label is None),
                DEV_REASON,
                renames=questions.standing_renames(ledger),
                for_dev=True,
            )
            for entry in chosen + moving
        ]
        return queue.enqueue(store, transaction, model, ledger, requests)


MOST_PARTS = 64
_ASKED_FOR = ("layer", "unit", "strategy", "documents")


class Selected(Struct, omit_defaults=True):
    queued: int
    layer: str
    unit: Unit
    strategy: str
    documents: Sequence[str] = ()
    skipped: int = 0
    """How many waiting requests someone has skipped."""


@dataclass(frozen=True)
class _Order:
    """What to select."""

    count: int
    layer: str
    unit: Unit
    strategy: str
    documents: Sequence[str]

    def outcome(self, queued: int, skipped: int = 0) -> Selected:
        return Selected(queued, self.layer, self.unit, self.strategy, self.documents, skipped)


@task("select")
def select_requests(
    run: Run,
    count: int | None = None,
    layer: str | None = None,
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
        name = layer or model.settings.task
        ask = partial(ask_for_dev, run, count, name, limited)
        run.finish(lambda t: Selected(ask(t), name, "sentence", "random", limited))
        return
    state, live = store.models.state(model), store.taggers.live(model)
    tagger, refit = (live.tagger, live.version.refit) if live else (None, 0)
    clock, waiting = store.requests.clock(), list(store.requests.queue(model))
    if run.job.background:
        layer, unit, strategy, documents = map(state.selection.get, _ASKED_FOR)
        untouched = sum(request.is_replaceable(clock) for request in waiting)
        replace = refit != state.selected_with
        count = max(count, untouched) if replace else max(count - untouched, 0)
    asked_for = dict(zip(_ASKED_FOR, (layer, unit, strategy, documents), strict=True))
    order = _Order(
        count,
        *queue.subject(model, layer, unit),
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
        collected = store.collections.get(model).document
        entries = _candidates(ledger, order, kept, collected, seed) if count else []
        excluded = _excluded(ledger, entries, order, staying, background=run.job.background)
    chosen = _select(
        run, tagger, order, entries, _within(entries, order), excluded, portion(run.report, 0, 0.95)
    )
    requests = [
        questions.new_request(
            model,
            order.unit,
            entries[question.sentence],
            order.layer,
            question.targets,
            question.reason,
            renames=renames,
            note=question.note,
            suggestion=questions.fixed_suggestion(
                model, tagger, entries[question.sentence], order.layer, question.targets
            ),
        )
        for question in chosen
    ]

    def enqueue(transaction: Transaction) -> Selected:
        if queue.way_of_asking(store.models.by_id(model.id)) != queue.way_of_asking(model):
            store.jobs.ensure(transaction, "select", model)
            return order.outcome(0)
        with store.corpora.open(model) as ledger:
            queued = queue.enqueue(store, transaction, model, ledger, requests, replace=replace)
        exhausted = revision if count and not chosen else -1
        store.models.note(transaction, model, exhausted_revision=exhausted, selected_with=refit)
        if not run.job.background:
            store.models.note(transaction, model, selection=asked_for)
        return order.outcome(queued, sum(bool(request.skipped_by) for request in staying))

    run.finish(enqueue)


@task(part_of("select"))
def select_part(run: Run, part: int, parts: int, **given: Any) -> None:
    """Shortlist the best sentences of one stretch of the pool."""
    order, live = _Order(**given), run.store.taggers.live(run.model)
    best: list[tuple[str, float]] = []
    with run.store.corpora.open(run.model) as ledger:
        labelled = ledger.labelled()
        stretch = ledger.pool_part(part, parts, order.documents or None)
        for chunk in _in_batches((e for e in stretch if not standing(e)), SAMPLE_WORDS):
            run.report(0.5, "Tagging the pool")
            entries = labelled + chunk
            # The labelled sentences are candidates in the last round anyway.
            within = range(len(labelled), len(entries))
            chosen = _select(run, live.tagger if live else None, order, entries, within, {})
            best += [(entries[question.sentence].id, question.score) for question in chosen]
            best = sorted(best, key=itemgetter(1), reverse=True)[: order.count]
    run.finish(lambda _: {"best": best})


def _share_out(run: Run, order: _Order) -> bool:
    """Have the workers go through the whole pool, unless one sample would hold it all."""
    with run.store.corpora.open(run.model) as ledger:
        parts = min(math.ceil(queue.pool_size(ledger, order.layer) / SAMPLE_WORDS), MOST_PARTS)
    if parts < 2:
        return False

    run.share_out([Part({**vars(order), "part": part, "parts": parts}) for part in range(parts)])
    return True


def _shortlisted(run: Run) -> list[str]:
    """Give the ids of the sentences that this job's parts found best."""
    found = [pair for part in run.finished_parts() for pair in (part.result or {})["best"]]
    return [entry_id for entry_id, _ in sorted(found, key=itemgetter(1), reverse=True)]


def _candidates(
    ledger: Ledger, order: _Order, kept: Sequence[str], collected: str, seed: int
) -> list[Entry]:
    """Give the labelled sentences, the `kept` ones, and a sample of the rest of the pool."""
    found = ledger.fetch(list(dict.fromkeys(kept))[: SAMPLE_WORDS // 10])
    training = (found[i] for i in dict.fromkeys(kept) if i in found and found[i].role == "train")
    best = next(_in_batches(training, SAMPLE_WORDS // 2), [])
    room = SAMPLE_WORDS - sum(len(entry.sentence.forms) for entry in best)
    documents = existing(ledger, order.documents)
    is_empty = order.documents and not documents
    sample = [] if is_empty else sample_pool(ledger, room, seed, documents)
    if not is_empty and ledger.suggested_words(order.layer):
        # They may be too small a part of a large pool for its sample to have any.
        sample += sample_suggested(ledger, room // 2, seed, documents)
    if existing(ledger, [collected]) and (collected in documents or not order.documents):
        sample += sample_pool(ledger, room // 2, seed, [collected])  # So may these.
    entries = {entry.id: entry for entry in chain(ledger.labelled(), sample, best)}
    return ledger.learnable(list(entries.values()))


def _in_batches(entries: Iterable[Entry], words: int) -> Iterator[list[Entry]]:
    batches = constrained_batches(
        entries, words, get_len=lambda e: len(e.sentence.forms), strict=False
    )
    return map(list, batches)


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
    asked: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    of_requests = ledger.fetch([request.entry for request in waiting])
    for request in waiting:
        if request.layer == order.layer and (entry := of_requests.get(request.entry)):
            asked[entry.key, entry.role].update(request.targets)
    # People have said what they could of a partly labelled word. Only a `select` job that finds no
    # unlabelled word left asks for the rest.
    partial = ledger.labelled_words(order.layer).partial
    spares_partial = partial and (background or queue.pool_size(ledger, order.layer) > partial)
    places: dict[int, set[int]] = {}
    for place, entry in enumerate(entries):
        words = set(asked.get((entry.key, entry.role), ()))
        if spares_partial and entry.history:
            words.update(words_labelled_by_people(entry, order.layer))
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
    settings = run.model.settings
    layer = settings.task if order.layer == LEMMAS else order.layer
    with run.store.corpora.open(run.model) as ledger:
        sentences = with_suggestions(ledger, entries)
    return select(
        tagger,
        [sentence.view(layer) for sentence in sentences],
        count=order.count,
        unit=order.unit,
        strategy=order.strategy,
        seed=settings.seed,
        settings=settings.for_layer(layer),
        exclude=excluded,
        within=within,
        progress=progress,
    )
