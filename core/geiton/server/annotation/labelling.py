"""Records people's changes to a corpus, from our own routes and from annotation tools alike."""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from geiton.corpus import Sentence
from geiton.server.ledger import editing
from geiton.server.ledger.changes import ADDED, Change, Role, Step, Undo
from geiton.server.ledger.state import Ledger
from geiton.server.ledger.tagset import AllowedTags
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.store import Store
from geiton.text.tokenizer import Tokenizer


class Recorded(Struct):
    """What a write did to the corpus."""

    change: int | None
    """The number by which to undo it; null if there was nothing to change."""
    sentences: list[str] = []
    """The ids of the sentences that it labelled or made."""


def record(
    store: Store,
    transaction: Transaction,
    model: Model,
    ledger: Ledger,
    steps: Sequence[Step],
    *,
    source: str,
    by: str | None,
    reference: str | None = None,
    digest: str | None = None,
    token: str | None = None,
) -> int | None:
    """Append steps planned on a ledger opened in this transaction, and have them learned."""
    if not steps:
        return None
    store.models.hold(transaction, model)
    change = Change(
        steps=tuple(steps), source=source, by=by, token=token, reference=reference, digest=digest
    )
    store.jobs.ensure(transaction, "learn", model)
    return store.corpora.append(transaction, model, change)


def record_sentences(
    store: Store,
    transaction: Transaction,
    model: Model,
    sentences: Sequence[Sentence],
    *,
    source: str,
    by: str | None,
    reference: str | None = None,
    role: Role | None = None,
    new_tags: bool = False,
    token: str | None = None,
    document: str = ADDED,
) -> Recorded:
    """Record the labels of sentences, known or new. One transaction takes one such call.

    Under a `reference`, the same labels count once however often they come, and other labels
    replace the earlier ones.
    """
    with store.corpora.open(model, transaction) as ledger:
        allowed = tag_set(store, model, ledger)
        checked = [
            s.with_tags(tag and allowed.check(tag, new=new_tags) for tag in s.tags).with_lemmas(
                lemma and editing.check_lemma(lemma) for lemma in s.lemmas
            )
            for s in sentences
        ]
        steps, ids = editing.label_sentences(ledger, checked, role, document)
        digest = None
        if reference is not None:
            content = msgspec.json.encode([(s.key, s.tags, *s.lemmas) for s in checked])
            digest = hashlib.sha256(content).hexdigest()[:32]
            if (earlier := ledger.references.get(reference)) is not None:
                if ledger.record(earlier).digest == digest:
                    return Recorded(None, ids)
                steps.append(Undo(earlier))
        elif editing.is_repeat(ledger, steps, source, by):
            return Recorded(None, ids)
        change = record(
            store,
            transaction,
            model,
            ledger,
            steps,
            source=source,
            by=by,
            reference=reference,
            digest=digest,
            token=token,
        )
        return Recorded(change, ids)


def withdraw(
    store: Store,
    transaction: Transaction,
    model: Model,
    references: Sequence[str],
    *,
    source: str,
    by: str | None,
    token: str | None = None,
) -> int | None:
    """Undo whatever stands under these references."""
    with store.corpora.open(model, transaction) as ledger:
        numbers = sorted({ledger.references[r] for r in references if r in ledger.references})
        steps = [Undo(number) for number in numbers]
        return record(store, transaction, model, ledger, steps, source=source, by=by, token=token)


def tag_set(store: Store, model: Model, ledger: Ledger) -> AllowedTags:
    return AllowedTags(ledger, model.settings, tags_from_elsewhere(store, model, ledger))


def tags_from_elsewhere(store: Store, model: Model, ledger: Ledger) -> Sequence[str]:
    """Give the live version's tags if it learned from sentences that are not in this corpus."""
    refit = store.versions.live_refit(model)
    if refit is None or not refit.foreign_tags:
        return ()
    tags = list(refit.tags)
    for number, names, undone_by in ledger.renames:
        if undone_by is None and number not in refit.renames:
            tags = [names.get(tag, tag) for tag in tags]
    return tags


def tokenizer_of(store: Store, model: Model) -> Tokenizer:
    """Give the tokenizer that the live version has learned, or else the language's usual one."""
    live = store.taggers.live(model)
    return live.tagger.tokenizer if live else Tokenizer.default(model.settings.language)
