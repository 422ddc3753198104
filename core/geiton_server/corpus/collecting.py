"""Which sentences of live traffic a corpus takes in, and which give way to them.

Traffic alone can only fill the room that the limit leaves. More room comes from people: from their
labels, and from a refit or a new setting, either of which begins a new round. A round is one change
that grows, and its sentences may take the place of earlier rounds'.
"""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.limits import check_sentence
from geiton_server.corpus.changes import COLLECT, Add, Drop, Entry, Step, new_id
from geiton_server.corpus.documents import unused_id
from geiton_server.corpus.ledger import Ledger

DOCUMENT = "collected"
MAX_WORDS, MAX_CHARACTERS = 100, 1000
"""A longer sentence is most likely a list, or text without punctuation."""
_CONTROL = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_LETTER = re.compile(r"[^\W\d_]")


def is_suitable(sentence: Sentence) -> bool:
    """Tell whether a sentence is fit to label: it is short, and half its words have letters."""
    forms, text = sentence.forms, sentence.text
    if len(forms) > MAX_WORDS or len(text) > MAX_CHARACTERS or _CONTROL.search(text):
        return False
    try:
        check_sentence(forms)
    except InvalidInputError:
        return False
    # Punctuation is left aside, or a short line of dialogue would not do.
    words = [form for form in forms if not _is_punctuation(form)]
    return 2 * sum(bool(_LETTER.search(word)) for word in words) >= len(words) > 0


def _is_punctuation(form: str) -> bool:
    return all(unicodedata.category(character)[0] == "P" for character in form)


def unknown(ledger: Ledger, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Leave out repeats, the corpus's own sentences, and those like a dev or test sentence."""
    by_key = {sentence.key: sentence for sentence in sentences}
    held = ledger.tables.duplicates.peek(list(by_key))
    new = [each for each, copies in zip(by_key.values(), held, strict=True) if not copies]
    # Someone may have cut the same text into other words.
    same_text = ledger.with_text(each.text for each in new)
    held_out = ledger.are_held_out(each.forms for each in new)
    pairs = zip(new, held_out, strict=True)
    return [each for each, is_out in pairs if not (is_out or each.text in same_text)]


def is_only_collected(ledger: Ledger, entry: Entry) -> bool:
    """Tell whether a sentence came from traffic, and has been neither labelled nor uploaded."""
    records = map(ledger.tables.records.get, map(str, entry.holders))
    return not entry.history and all(each and each.source == COLLECT for each in records)


def without_collected(ledger: Ledger, entries: Sequence[Entry]) -> list[Entry]:
    """Leave out what is only collected, so that whoever may tag has no say in what is learned."""
    ledger.tables.records.load(str(number) for entry in entries for number in entry.holders)
    return [entry for entry in entries if not is_only_collected(ledger, entry)]


def own_document(ledger: Ledger, document_id: str) -> str | None:
    """Give back the id of the document that was collected into, unless that has been removed."""
    document = ledger.tables.documents.get(document_id)
    if document and not document.removed and ledger.record(document.added_by).source == COLLECT:
        return document_id
    return None


def may_continue(ledger: Ledger, document_id: str, change: int) -> bool:
    """Tell whether a round can take more: a later edit of its document would reach them too."""
    return not ledger.record(change).undone and ledger.document(document_id).revision <= change


class CollectPlan(NamedTuple):
    document: str
    steps: list[Step]
    room: int | None
    """The most words that a further sentence may have; None if all that came have fitted."""


def plan_collecting(
    ledger: Ledger,
    sentences: Sequence[Sentence],
    limit: int,
    *,
    document: str | None,
    change: int | None,
    asked: Callable[[], Container[str]],
) -> CollectPlan:
    """Add those that fit within `limit` unlabelled words, to the round `change` or a new one.

    `asked` names the sentences that requests are about. It is called only if some must give way.
    """
    room = limit
    earlier: Iterator[Entry] = iter(())
    removed: set[str] = set()
    if document:
        room -= ledger.tables.progress.some([f"words {document}"])[0]
        if room < sum(len(sentence.forms) for sentence in sentences):
            room += _words(ledger.read(ledger.members(["labelled", "dev", "test"], [document])))
        earlier = _replaceable(ledger, document, change, asked)
        ids = [member.partition(" ")[2] for member in ledger.members(["removed"], [document])]
        removed = {entry.key for entry in ledger.tables.entries.peek(ids) if entry}
    else:
        document = unused_id(DOCUMENT, lambda name: not ledger.tables.documents.get(name))
    steps: list[Step] = []
    leaving: list[Step] = []
    is_full = False
    for sentence in (each for each in unknown(ledger, sentences) if each.key not in removed):
        words = len(sentence.forms)
        while room < words <= limit and (old := next(earlier, None)):
            leaving.append(Drop(old.id))
            room += len(old.sentence.forms)
        if words <= room:
            steps += [*leaving, Add(new_id(), sentence, document=document)]
            room, leaving = room - words, []
        elif words <= limit:
            is_full = True
    return CollectPlan(document, steps, room if is_full else None)


def _replaceable(
    ledger: Ledger, document: str, change: int | None, asked: Callable[[], Container[str]]
) -> Iterator[Entry]:
    """Go through the sentences of earlier rounds that nobody has touched, oldest first."""
    kept = None
    for seen in ledger.read(ledger.members(["pool"], [document])):
        if seen.added_by == change:
            return
        # Reading it again makes the transaction depend on it.
        entry = ledger.entries.get(seen.id)
        if (
            entry
            and is_only_collected(ledger, entry)
            and not (entry.amendments or entry.reshaped_by)
        ):
            kept = asked() if kept is None else kept
            if entry.role == "train" and entry.id not in kept:
                yield entry


def _words(entries: Iterable[Entry]) -> int:
    return sum(len(entry.sentence.forms) for entry in entries)
