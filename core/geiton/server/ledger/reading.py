"""Views of a corpus: searching it, a sentence's history, and what an export holds."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from msgspec import Struct, structs

from geiton import labels
from geiton.corpus import Sentence
from geiton.server.ledger.changes import REVIEW, UPLOAD, Role
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.importing import ROLE_COMMENTS
from geiton.server.ledger.state import Ledger
from geiton.text.spelling import Speller


class CorpusWord(Struct, kw_only=True, omit_defaults=True):
    """A word and its current label. Offsets are code points in its sentence's text."""

    form: str
    start: int
    end: int
    tag: str | None
    token: str | None = None


class LabelEvent(Struct):
    """A label that a word was given. `change` is the number by which to undo it."""

    change: int
    word: int
    tag: str | None
    source: str
    by: str | None
    at: datetime
    undone: bool


class CorpusSentence(Struct, kw_only=True, omit_defaults=True):
    """A sentence of the corpus. A search adds `matches`, the indices of the words it found."""

    id: str
    sent_id: str | None
    role: Role
    text: str
    words: list[CorpusWord]
    matches: list[int] | None = None
    history: list[LabelEvent] | None = None


def describe(entry: Entry, history: list[LabelEvent] | None = None) -> CorpusSentence:
    sentence = entry.sentence
    words = [
        CorpusWord(
            form=sentence.forms[word],
            start=start,
            end=end,
            tag=sentence.tags[word],
            token=sentence.text[start:end] if len(members) > 1 else None,
        )
        for start, end, members in sentence.tokens()
        for word in members
    ]
    return CorpusSentence(
        id=entry.id,
        sent_id=sentence.sent_id,
        role=entry.role,
        text=sentence.text,
        words=words,
        history=history,
    )


def history(ledger: Ledger, entry: Entry) -> list[LabelEvent]:
    return [
        LabelEvent(number, word, tag, record.source, record.by, record.at, record.undone)
        for number, given in entry.history
        for record in [ledger.record(number)]
        for word, tag in given.items()
    ]


def confirmed_words(ledger: Ledger, entry: Entry) -> set[int]:
    """Find the words whose label a person has reviewed, or has given a second time."""
    said: dict[int, str | None] = {}
    confirmed: set[int] = set()
    for number, given in ledger.standing(entry):
        source = ledger.record(number).source
        if source != UPLOAD:
            confirmed -= given.keys()
            confirmed |= {w for w, tag in given.items() if source == REVIEW or said.get(w) == tag}
        said.update(given)
    return confirmed


def for_export(entry: Entry, *, marked: bool) -> Sentence:
    """Give a sentence an id that lasts, and if asked, a mark if it is not for training."""
    sentence = entry.sentence
    mark = [ROLE_COMMENTS[entry.role]] if marked and entry.role != "train" else []
    return structs.replace(
        sentence, sent_id=sentence.sent_id or entry.id, comments=(*sentence.comments, *mark)
    )


def search(
    entries: Iterable[Entry],
    speller: Speller,
    *,
    form: str | None = None,
    tag: str | None = None,
    state: Literal["labelled", "unlabelled"] | None = None,
) -> Iterator[tuple[Entry, list[int]]]:
    """Find sentences with words that fit all the terms given, and those words.

    `form` ignores case and accents, and `*` in it stands for any letters. `tag` lists parts that
    a label must have, as `NOUN` or `NOUN|Case=Gen` or `Case=Gen`.
    """
    if form is None and tag is None and state is None:
        yield from ((entry, []) for entry in entries)
        return
    form_fits, tag_fits = _form_test(form, speller), _tag_test(tag, state)
    for entry in entries:
        words = enumerate(zip(entry.sentence.forms, entry.sentence.tags, strict=True))
        if found := [word for word, (f, t) in words if tag_fits(t) and form_fits(f)]:
            yield entry, found


def _form_test(form: str | None, speller: Speller) -> Callable[[str], bool]:
    if form is None:
        return lambda _: True
    # Only the star is special: a question mark or a bracket is a word that people search for.
    pattern = speller.bare(form).replace("[", "[[]").replace("?", "[?]")
    return cache(lambda found: fnmatchcase(speller.bare(found), pattern))


def _tag_test(tag: str | None, state: str | None) -> Callable[[str | None], bool]:
    wanted = set(tag.casefold().split("|")) if tag else set()

    @cache
    def fits(found: str | None) -> bool:
        labelled = found is not None and labels.is_whole(found)
        if state is not None and labelled != (state == "labelled"):
            return False
        return wanted <= set((found or "").casefold().split("|"))

    return fits
