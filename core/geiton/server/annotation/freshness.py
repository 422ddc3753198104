"""Keeps a waiting request true to the corpus, which moves on after it is queued."""

import re
from collections.abc import Mapping

from msgspec import structs

from geiton import labels
from geiton.results import TaggedWord
from geiton.server.annotation import disputes, questions
from geiton.server.ledger.resolving import labels_of
from geiton.server.ledger.state import Ledger
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request
from geiton.server.storage.store import Store


def refresh(store: Store, model: Model, ledger: Ledger, request: Request) -> bool:
    """Bring a request up to date in place, and tell whether it still needs an answer."""
    follow_renames(ledger, request)
    entry = ledger.entries.get(request.entry)
    if entry is None:
        return False
    if request.parent is not None:
        due = disputes.reviews_of(store, model, ledger, entry)
        now = next((review for review in due if review.id == request.id), None)
        if now is not None:
            request.reason, request.suggestion = now.reason, now.suggestion
            request.doubted = now.doubted
        return now is not None
    present = labels_of(entry.sentence, request.asks)
    current = tuple(present[target] for target in request.targets)
    if request.kind == "review":
        return current == request.doubted
    if request.answers:
        return True
    if entry.role != ("dev" if request.for_dev else "train"):
        return False
    return not all(
        label and (request.asks == "lemmas" or labels.is_whole(label)) for label in current
    )


def follow_renames(ledger: Ledger, request: Request) -> None:
    """Give the tags that a request holds their present names."""
    for number, names, undone_by in reversed(ledger.renames):
        if undone_by is not None and number in request.renames:
            _rename(request, {new: old for old, new in names.items()})
    for number, names, undone_by in ledger.renames:
        if undone_by is None and number not in request.renames:
            _rename(request, names)
    request.renames = questions.standing_renames(ledger)


def present_name(ledger: Ledger, tag: str) -> str:
    for _, names, undone_by in ledger.renames:
        if undone_by is None:
            tag = names.get(tag, tag)
    return tag


def _rename(request: Request, names: Mapping[str, str]) -> None:
    if request.asks == "tags":
        request.doubted = tuple(tag and names.get(tag, tag) for tag in request.doubted)
    request.suggestion = tuple(_renamed_word(word, names) for word in request.suggestion)
    request.reason = _renamed_text(request.reason, names)
    request.answers = {
        who: structs.replace(answer, tags=tuple(names.get(tag, tag) for tag in answer.tags))
        for who, answer in request.answers.items()
    }


def _renamed_word(word: TaggedWord, names: Mapping[str, str]) -> TaggedWord:
    named = questions.offered(word.form, names.get(word.tag, word.tag), word.confidence)
    return structs.replace(
        word,
        tag=named.tag,
        upos=named.upos,
        feats=named.feats,
        alternatives=tuple(
            structs.replace(a, tag=names.get(a.tag, a.tag)) for a in word.alternatives
        ),
        neighbors=tuple(structs.replace(n, tag=names.get(n.tag, n.tag)) for n in word.neighbors),
    )


def _renamed_text(text: str, names: Mapping[str, str]) -> str:
    """A reason names whole tags, or just the parts that set two apart."""
    parts = dict(names)
    for old, new in names.items():
        before, after = old.split("|"), new.split("|")
        gone, come = [p for p in before if p not in after], [p for p in after if p not in before]
        if len(gone) == len(come) == 1:
            parts.setdefault(gone[0], come[0])
    known = "|".join(map(re.escape, sorted((p for p in parts if p in text), key=len, reverse=True)))
    if not known:
        return text
    return re.sub(rf"(?<![\w“=-])(?:{known})(?![\w”=-])", lambda found: parts[found[0]], text)
