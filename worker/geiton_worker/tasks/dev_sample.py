"""Sets a random sample of the pool aside as dev sentences, and asks for their labels."""

import random
from collections.abc import Sequence

from geiton.server.annotation import asking, questions
from geiton.server.ledger.changes import Change, Move
from geiton.server.storage.connection import Transaction
from geiton_worker.runs import Run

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
            questions.question(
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
        return asking.enqueue(store, transaction, model, ledger, requests)
