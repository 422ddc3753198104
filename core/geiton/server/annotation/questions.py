"""Makes requests, their suggestions, and their places in the queue."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum

from msgspec import structs

from geiton import labels
from geiton.labels import entities
from geiton.results import Alternative, Neighbor, TaggedWord
from geiton.server.ledger.entries import Entry, Layer
from geiton.server.ledger.importing import Conflict
from geiton.server.ledger.resolving import labels_of
from geiton.server.ledger.state import Ledger
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request, RequestKind, new_request_id

MAX_BATCH = 10_000


class Rank(IntEnum):
    """Which requests come first. Within a rank, the older ones do."""

    REVIEW = 0
    DEV = 1
    SELECTED = 2
    SKIPPED = 3


def rank_of(request: Request) -> Rank:
    if request.kind == "review":
        return Rank.REVIEW
    return Rank.DEV if request.for_dev else Rank.SELECTED


def place(rank: Rank, clock: float, position: int = 0) -> float:
    """Give a place in the queue, as one number that a float holds exactly."""
    return rank * 1e14 + int(clock) * MAX_BATCH + min(position, MAX_BATCH - 1)


def standing_renames(ledger: Ledger) -> tuple[int, ...]:
    return tuple(number for number, _, undone_by in ledger.renames if undone_by is None)


def question(
    model: Model,
    kind: RequestKind,
    entry: Entry,
    targets: Iterable[int],
    reason: str,
    *,
    renames: tuple[int, ...],
    note: str | None = None,
    for_dev: bool = False,
    suggestion: Sequence[TaggedWord] = (),
) -> Request:
    """Make a request. `renames` are those that stood when the entry was read."""
    return Request(
        id=new_request_id(model),
        kind=kind,
        asks="lemmas" if kind == "lemma" else "tags",
        entry=entry.id,
        targets=tuple(targets),
        reason=reason,
        note=note,
        place=0,
        needed=1 if kind == "review" else model.loop.answers_per_request,
        for_dev=for_dev,
        suggestion=tuple(suggestion),
        renames=renames,
        history=len(entry.history),
    )


def review(
    model: Model,
    entry: Entry,
    targets: Sequence[int],
    reason: str,
    offers: Sequence[TaggedWord],
    *,
    renames: tuple[int, ...],
    asks: Layer = "tags",
) -> Request:
    """Make a request that doubts the labels which the entry has at `targets`."""
    request = question(model, "review", entry, targets, reason, renames=renames, suggestion=offers)
    request.asks = asks
    request.doubted = tuple(labels_of(entry.sentence, asks)[word] for word in targets)
    return request


def upload_review(model: Model, ledger: Ledger, conflict: Conflict) -> Request:
    """Make the review of a word on which an upload and the corpus differ."""
    entry, targets = ledger.entry(conflict.entry), [conflict.word]
    if model.settings.task == "entities":
        (targets,) = entity_groups(entry, [item.tags for item in ledger.standing(entry)], targets)
    where = f" at “{conflict.form}”" if len(targets) > 1 else ""
    reason = f"The corpus had {conflict.held}{where}, and an upload says {conflict.arrived}."
    sides = [Alternative(tag, 0.5) for tag in (conflict.held, conflict.arrived)]
    forms, tags = entry.sentence.forms, entry.sentence.tags
    offers = [
        offered(forms[w], tags[w] or labels.NOTHING, 0.5, sides if w == conflict.word else ())
        for w in targets
    ]
    return review(model, entry, targets, reason, offers, renames=standing_renames(ledger))


def entity_groups(
    entry: Entry, readings: Sequence[Mapping[int, str | None]], words: Sequence[int]
) -> Iterator[list[int]]:
    """Group and widen words so that no entity is cut, in the corpus or in any other reading."""
    tags = entry.sentence.tags
    views = [[reading.get(word, tag) for word, tag in enumerate(tags)] for reading in readings]
    inner = {
        word
        for view in (*views, tags)
        for first, end, _ in entities.spans(view)
        for word in range(first + 1, end)
    }
    starts = [word for word in range(len(tags)) if word not in inner]
    for first, end in zip(starts, [*starts[1:], len(tags)], strict=True):
        if any(first <= word < end for word in words):
            yield list(range(first, end))


def offered(
    form: str,
    tag: str,
    confidence: float,
    alternatives: Iterable[Alternative] = (),
    neighbors: Iterable[Neighbor] = (),
) -> TaggedWord:
    """Dress a review's suggestion as a tagged word."""
    label = labels.parse(tag)
    return TaggedWord(
        form=form,
        tag=tag,
        upos=label.head if label.head in labels.UPOS_TAGS else None,
        feats=dict(label.features),
        confidence=confidence,
        uncertainty=1 - confidence,
        known=True,
        alternatives=tuple(other for other in alternatives if other.tag != tag),
        neighbors=tuple(neighbors),
    )


def offered_lemma(entry: Entry, word: int, lemma: str, confidence: float) -> TaggedWord:
    """Dress a suggested lemma as a tagged word, whose tag is not in doubt."""
    form, tag = entry.sentence.forms[word], entry.sentence.tags[word]
    shown = offered(form, tag, 1.0) if tag else blank(form)
    return structs.replace(shown, lemma=lemma, lemma_confidence=confidence)


def blank(form: str) -> TaggedWord:
    """Stand in for a suggestion while there is no version to make one."""
    return TaggedWord(form, labels.NOTHING, None, {}, confidence=0, uncertainty=1, known=False)
