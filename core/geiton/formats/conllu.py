"""CoNLL-U. A sentence that came with rows keeps them, and only its labels change."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from geiton.corpus import Sentence
from geiton.formats.conllu_reader import read
from geiton.formats.places import (
    ENTITIES,
    ID,
    LEMMA,
    UPOS,
    MiscKey,
    Morphology,
    Place,
    place_of,
    put_misc,
)
from geiton.formats.source import DECLARED_COLUMNS, SENT_ID, TEXT
from geiton.labels import NOTHING, entities
from geiton.results import TaggedWord
from geiton.settings import Settings

__all__ = ["read", "write"]


def write(
    sentences: Iterable[Sentence],
    settings: Settings,
    *,
    tagged: Iterable[Sequence[TaggedWord]] | None = None,
    confidence: bool = False,
    replace_lemmas: bool = False,
) -> Iterator[str]:
    """Give each sentence as CoNLL-U, with its own tags or else those of `tagged`.

    Both may be lazy. With `confidence`, each tagged word's MISC says how sure the tagger was.
    The tagger's lemmas fill the empty ones, and with `replace_lemmas` take the others' place.
    """
    place = place_of(settings)
    names = SentenceNames(sentences if isinstance(sentences, Sequence) else ())
    if tagged is None:
        for sentence in sentences:
            yield _block(sentence, _labelled_rows(sentence, place), names)
    else:
        for sentence, words in zip(sentences, tagged, strict=True):
            rows = _tagged_rows(sentence, words, place, confidence, replace_lemmas)
            yield _block(sentence, rows, names)


class SentenceNames:
    """Gives each sentence of one file a `sent_id` of its own, keeping those that it can."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self._reserved = {sentence.sent_id for sentence in sentences}
        self._given: set[str] = set()
        self._last_number: Counter[str] = Counter()

    def give(self, sent_id: str | None) -> str:
        name = " ".join((sent_id or "").split())
        if not name or name in self._given:
            stem = f"{name}-" if name else "s"
            number = self._last_number[stem] + 1 if not name else self._last_number[stem] or 2
            while (name := f"{stem}{number}") in self._given or name in self._reserved:
                number += 1
            self._last_number[stem] = number
        self._given.add(name)
        return name


def _labelled_rows(sentence: Sentence, place: Place) -> list[list[str]]:
    rows = _rows(sentence)
    for cells, tag in zip(_word_rows(rows), sentence.tags, strict=True):
        if (tag is None and isinstance(place, MiscKey)) or place.get(cells) != tag:
            place.put(cells, tag)
    return rows


def _tagged_rows(
    sentence: Sentence,
    words: Sequence[TaggedWord],
    place: Place,
    confidence: bool,
    replace_lemmas: bool,
) -> list[list[str]]:
    rows = _rows(sentence)
    if isinstance(place, Morphology) and entities.is_iob(word.tag for word in words):
        place = ENTITIES  # The model was given entities without being told its task.
    for cells, word in zip(_word_rows(rows), words, strict=True):
        if not sentence.rows:
            cells[UPOS] = word.upos or "X"  # The validator wants one, whatever the task.
        if word.lemma and (replace_lemmas or cells[LEMMA] == NOTHING):
            cells[LEMMA] = _clean(word.lemma)
        place.put(cells, word.tag)
        if confidence:
            put_misc(cells, "Confidence", f"{word.confidence:.3f}")
    return rows


def _word_rows(rows: list[list[str]]) -> list[list[str]]:
    return [cells for cells in rows if cells[ID].isdigit()]


def _rows(sentence: Sentence) -> list[list[str]]:
    rows = _source_rows(sentence)
    if sentence.lemmas:
        for cells, lemma in zip(_word_rows(rows), sentence.lemmas, strict=True):
            if lemma and lemma != cells[LEMMA]:
                cells[LEMMA] = _clean(lemma)
    return rows


def _source_rows(sentence: Sentence) -> list[list[str]]:
    if sentence.rows:
        return [row.split("\t") for row in sentence.rows]
    rows = []
    for surface, words, space_after in _surfaces(sentence):
        misc = NOTHING if space_after else "SpaceAfter=No"
        if len(words) > 1:
            rows.append([f"{words.start + 1}-{words.stop}", surface, *[NOTHING] * 7, misc])
            rows += [_new_row(index, _clean(sentence.forms[index]), NOTHING) for index in words]
        else:
            rows.append(_new_row(words.start, surface, misc))
    return rows


def _new_row(index: int, form: str, misc: str) -> list[str]:
    # UD's validator and scorer refuse a sentence without a tree, so words hang from the first.
    head, relation = ("1", "dep") if index else ("0", "root")
    return [str(index + 1), form, "_", "_", "_", "_", head, relation, "_", misc]


def _surfaces(sentence: Sentence) -> Iterator[tuple[str, range, bool]]:
    """Give each token as it is written, its words, and whether a space follows."""
    spans = sentence.spans
    for start, end, words in sentence.tokens():
        is_last = words.stop == len(spans)
        space_after = sentence.space_after if is_last else spans[words.stop][0] > end
        surface = sentence.text[start:end] if len(words) > 1 else sentence.forms[words.start]
        yield _clean(surface), words, space_after


def _clean(form: str) -> str:
    return unicodedata.normalize("NFC", " ".join(form.split())) or NOTHING


def _block(sentence: Sentence, rows: list[list[str]], names: SentenceNames) -> str:
    comments = [line for line in sentence.comments if not DECLARED_COLUMNS.match(line)]
    name = names.give(sentence.sent_id)
    stated = [index for index, line in enumerate(comments) if SENT_ID.match(line)]
    if not stated:
        comments.append(f"# sent_id = {name}")
    elif comments[stated[0]].partition("=")[2].strip() != name:
        comments[stated[0]] = f"# sent_id = {name}"
    if not any(map(TEXT.match, comments)):
        text = "".join(surface + " " * space for surface, _, space in _surfaces(sentence))
        comments.append(f"# text = {text.rstrip()}")
    return "\n".join([*comments, *map("\t".join, rows), "", ""])
