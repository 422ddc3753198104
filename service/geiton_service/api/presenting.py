"""A request as an annotator sees it, with the live version's suggestion."""

from datetime import UTC, datetime

from msgspec import Struct, structs

from geiton.active.reasons import explain
from geiton.formats import replies
from geiton.server.annotation import questions
from geiton.server.ledger.entries import Entry, Layer
from geiton.server.storage.requests import Request, RequestKind
from geiton.server.storage.taggers import Served

ALTERNATIVES = 5


class LabelRequest(Struct, kw_only=True):
    """A question about the words at `targets`, counted from 0.

    `words` are as in a tag reply, so they carry the suggestion; while the model has no version,
    their tag is `_`. `labels` and `lemmas` are what the corpus has for the words now.
    """

    id: str
    kind: RequestKind
    asks: Layer
    document: str
    sentence: str
    sent_id: str | None
    text: str
    words: list[replies.Word]
    labels: list[str | None]
    lemmas: list[str | None]
    targets: tuple[int, ...]
    reason: str
    expires: datetime | None
    """When the last lease on it ends."""


def present(requests: list[tuple[Request, Entry]], live: Served | None) -> list[LabelRequest]:
    sentences = [structs.replace(entry.sentence, start=0) for _, entry in requests]
    forms = [sentence.forms for sentence in sentences]
    if live:
        tagged = live.tagger.tag(forms, alternatives=ALTERNATIVES)
    else:
        tagged = [list(map(questions.blank, words)) for words in forms]
    shown = []
    for (request, entry), sentence, words in zip(requests, sentences, tagged, strict=True):
        labels, lemmas = list(sentence.tags), list(sentence.word_lemmas)
        for target, word in zip(request.targets, request.suggestion, strict=False):
            words[target] = word
        for target in request.targets if request.needed > 1 else ():
            # Each annotator answers without seeing the others.
            lemmas[target] = None
            labels[target] = None if request.asks == "tags" else labels[target]
        reason = request.reason
        if request.note is not None and request.kind != "review":
            reason = explain(words, request.targets, request.note, unit=request.kind)
        until = max(request.claims.values(), default=0)
        shown.append(
            LabelRequest(
                id=request.id,
                kind=request.kind,
                asks=request.asks,
                document=entry.document,
                sentence=entry.id,
                sent_id=sentence.sent_id,
                text=sentence.text,
                words=replies.describe([sentence], [words])[0].words,
                labels=labels,
                lemmas=lemmas,
                targets=request.targets,
                reason=reason,
                expires=datetime.fromtimestamp(until, UTC) if until else None,
            )
        )
    return shown
