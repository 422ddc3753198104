"""Fills a model's queue with the requests that would teach it most."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec import Struct

from geiton.active.selection import Unit, select, usual_unit
from geiton.active.words import Places
from geiton.results import TaggedWord
from geiton.runtime.progress import portion
from geiton.server.annotation import asking
from geiton.server.ledger.changes import Change, Move
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.requests import Request
from geiton.tagger import Tagger
from geiton_worker.runs import Run

DEV_REASON = "Drawn at random for the dev set, which measures how good the model is."


class Selected(Struct):
    queued: int
    unit: Unit
    strategy: str


def select_requests(
    run: Run,
    count: int | None = None,
    unit: Unit | None = None,
    strategy: str | None = None,
    role: str = "train",
    replace: bool = True,
) -> None:
    store, model = run.store, run.model
    count = count or model.loop.queue_size
    if role == "dev":
        run.finish(partial(_ask_for_dev, run, count))
        return
    state, live = store.models.state(model), store.taggers.live(model)
    refit = live.version.refit if live else 0
    clock, waiting = store.requests.clock(), list(store.requests.queue(model))
    if run.job.background:
        unit, strategy = state.selection.get("unit"), state.selection.get("strategy")
        untouched = sum(request.is_replaceable(clock) for request in waiting)
        replace = refit != state.selected_with
        count = max(count, untouched) if replace else max(count - untouched, 0)
    asked_for = {"unit": unit, "strategy": strategy}
    unit = unit or model.loop.unit or usual_unit(model.settings)
    strategy = strategy or model.loop.strategy
    with store.corpora.open(model) as ledger:
        revision, entries = ledger.revision, ledger.in_role("train")
        answered = _partly_answered(ledger, entries, background=run.job.background)
    staying = [r for r in waiting if not (replace and r.is_replaceable(clock))]
    questions = select(
        live.tagger if live else None,
        [entry.sentence for entry in entries],
        count=count,
        unit=unit,
        strategy=strategy,
        seed=model.settings.seed,
        settings=model.settings,
        exclude=_places(entries, staying, answered),
        progress=portion(run.report, 0, 0.95),
    )
    tagger = live.tagger if live else None
    requests = [
        asking.question(
            model,
            unit,
            entries[question.sentence].id,
            question.targets,
            question.reason,
            suggestion=_fixed_suggestion(run, tagger, entries[question.sentence], question.targets),
        )
        for question in questions
    ]

    def queue(transaction: Transaction) -> Selected:
        with store.corpora.open(model) as ledger:
            queued = asking.enqueue(store, transaction, model, ledger, requests, replace=replace)
        exhausted = revision if count and not questions else -1
        store.models.note(transaction, model, exhausted_revision=exhausted, selected_with=refit)
        if not run.job.background:
            store.models.note(transaction, model, selection=asked_for)
        return Selected(queued, unit, strategy)

    run.finish(queue)


def _partly_answered(ledger: Ledger, entries: Sequence[Entry], *, background: bool) -> Places:
    """Find the words of which people have said what they could. Only a `select` job that finds no
    unlabelled word left asks for the rest."""
    partial = ledger.sizes["train", "partial"]
    if not partial or not (background or asking.pool_size(ledger) > partial):
        return {}
    return {p: ledger.labelled_by_people(e) for p, e in enumerate(entries) if e.history}


def _places(entries: Sequence[Entry], requests: Iterable[Request], others: Places) -> Places:
    positions = {entry.id: position for position, entry in enumerate(entries)}
    places: defaultdict[int, set[int]] = defaultdict(set)
    for position, words in others.items():
        places[position].update(words)
    for request in requests:
        if request.entry in positions:
            places[positions[request.entry]].update(request.targets)
    return places


def _fixed_suggestion(
    run: Run, tagger: Tagger | None, entry: Entry, targets: Iterable[int]
) -> list[TaggedWord]:
    """Fix the suggestion where several people answer, or the second would see the first's tag."""
    if run.model.loop.answers_per_request == 1:
        return []
    forms = entry.sentence.forms
    words = tagger.tag([forms], alternatives=4)[0] if tagger else list(map(asking.blank, forms))
    return [words[target] for target in targets]


def _ask_for_dev(run: Run, count: int, transaction: Transaction) -> Selected:
    """Ask about unlabelled dev sentences, and move a random sample there to make up the number."""
    store, model = run.store, run.model
    clock, waiting = store.requests.clock(), store.requests.queue(model, transaction)
    asked = {request.entry for request in waiting if not request.is_replaceable(clock)}
    with store.corpora.open(model, transaction) as ledger:
        chosen = [e for e in ledger.in_role("dev") if None in e.sentence.tags and e.id not in asked]
        pool = [e for e in ledger.in_role("train") if not e.history and e.id not in asked]
        rng = random.Random(f"{model.settings.seed} {ledger.revision}")
        moving = rng.sample(pool, min(max(count - len(chosen), 0), len(pool)))
        if moving:
            steps = tuple(Move(entry.id, "dev") for entry in moving)
            store.corpora.append(transaction, model, Change(steps=steps, source="select"))
        requests = [
            asking.question(
                model,
                "sentence",
                entry.id,
                (word for word, tag in enumerate(entry.sentence.tags) if tag is None),
                DEV_REASON,
                for_dev=True,
            )
            for entry in (chosen + moving)[:count]
        ]
        queued = asking.enqueue(store, transaction, model, ledger, requests)
    return Selected(queued, "sentence", "random")
