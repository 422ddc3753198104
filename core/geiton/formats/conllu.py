"""CoNLL-U. A sentence that came with rows keeps them, and only its labels change."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from geiton.corpus import Sentence
from geiton.formats import comments, predictions, trees
from geiton.formats.comments import DECLARED_COLUMNS, SENT_ID, TEXT
from geiton.formats.conllu_reader import read
from geiton.formats.places import (
    DEPS,
    ENTITIES,
    HEAD,
    ID,
    LEMMA,
    MISC,
    UPOS,
    MiscKey,
    Morphology,
    Place,
    place_of,
    put_misc,
)
from geiton.labels import NOTHING, entities
from geiton.results import TaggedWord
from geiton.settings import Settings

__all__ = ["read", "write"]

_REMEMBERED_NAMES = 500_000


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
        yield from (labelled_block(sentence, place, names, flat=True) for sentence in sentences)
        return
    for sentence, words in zip(sentences, tagged, strict=True):
        rows = tagged_rows(sentence, words, place, confidence, replace_lemmas)
        before, after = around_name(sentence, names.give(sentence.sent_id))
        yield before + after + rows


class SentenceNames:
    """Gives each sentence of one file a `sent_id` of its own, keeping those that it can.

    Its memory is bounded: it forgets the names of a very long file's earlier sentences.
    """

    def __init__(self, sentences: Iterable[Sentence] = ()) -> None:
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
        if len(self._given) >= _REMEMBERED_NAMES:
            self._given, self._last_number = set(), Counter(s=self._last_number["s"])
        self._given.add(name)
        return name


def labelled_block(
    sentence: Sentence,
    place: Place,
    names: SentenceNames,
    guesses: Sequence[TaggedWord] = (),
    *,
    release: bool = False,
    flat: bool = False,
) -> str:
    """Write a sentence with its own labels, and with `guesses`, marked, in their gaps.

    A `flat` placeholder tree hangs every word from the first, whatever its part of speech.
    """
    rows = _rows(sentence)
    words = _word_rows(rows)
    is_replanted = not sentence.rows or (release and trees.is_placeholder(words))
    for cells, tag in zip(words, sentence.tags, strict=True):
        if (tag is None and isinstance(place, MiscKey)) or place.get(cells) != tag:
            place.put(cells, tag)
    for cells, tag, guess in zip(words, sentence.tags, guesses, strict=False):
        predictions.fill(cells, tag, guess, place)
    if release:
        for cells in words:
            predictions.fill_part_of_speech(cells)
    has_gaps = any(cells[HEAD] == NOTHING for cells in words)
    if place.name in ("HEAD", "DEPREL"):
        pass  # The tree is the label.
    elif is_replanted:
        trees.plant(words, flat=flat)
    elif release and has_gaps:
        trees.complete(words)
        rows = [cells for cells in rows if "." not in cells[ID] or cells[DEPS] != NOTHING]
    block = "".join(around_name(sentence, names.give(sentence.sent_id))) + _joined(rows)
    return unicodedata.normalize("NFC", block) if release else block


def tagged_rows(
    sentence: Sentence,
    tagged: Sequence[TaggedWord],
    place: Place,
    confidence: bool = False,
    replace_lemmas: bool = False,
) -> str:
    """Write the rows of a sentence with a tagger's labels, and the empty line after them."""
    rows = _rows(sentence)
    words = _word_rows(rows)
    if isinstance(place, Morphology) and entities.is_iob(word.tag for word in tagged):
        place = ENTITIES  # The model was given entities without being told its task.
    if not sentence.rows:
        for cells, word in zip(words, tagged, strict=True):
            cells[UPOS] = word.upos or "X"  # The validator wants one, whatever the task.
        trees.plant(words)
    for cells, word in zip(words, tagged, strict=True):
        if word.lemma and (replace_lemmas or cells[LEMMA] == NOTHING):
            cells[LEMMA] = clean(word.lemma)
        place.put(cells, word.tag)
        if confidence:
            put_misc(cells, "Confidence", f"{word.confidence:.3f}")
    return _joined(rows)


def around_name(sentence: Sentence, name: str | None) -> tuple[str, str]:
    """Give the comments up to the `sent_id` and those after it. A `name` is put in the first."""
    lines = [line for line in sentence.comments if not DECLARED_COLUMNS.match(line)]
    stated = next((index for index, line in enumerate(lines) if SENT_ID.match(line)), len(lines))
    before, after = lines[:stated], lines[stated + 1 :]
    if name is not None:
        is_kept = comments.value_of(lines[stated:], SENT_ID) == name
        before.append(lines[stated] if is_kept else f"# sent_id = {name}")
    if not any(map(TEXT.match, lines)):
        text = "".join(surface + " " * space for surface, _, space in _surfaces(sentence))
        after.append(f"# text = {text.rstrip()}")
    return "".join(line + "\n" for line in before), "".join(line + "\n" for line in after)


def clean(form: str) -> str:
    return unicodedata.normalize("NFC", " ".join(form.split())) or NOTHING


def _joined(rows: list[list[str]]) -> str:
    return "\n".join([*map("\t".join, rows), "", ""])


def _word_rows(rows: list[list[str]]) -> list[list[str]]:
    return [cells for cells in rows if cells[ID].isdigit()]


def _rows(sentence: Sentence) -> list[list[str]]:
    rows = [row.split("\t") for row in sentence.rows] or _new_rows(sentence)
    if sentence.lemmas:
        for cells, lemma in zip(_word_rows(rows), sentence.lemmas, strict=True):
            if lemma and lemma != cells[LEMMA]:
                cells[LEMMA] = clean(lemma)
    return rows


def _new_rows(sentence: Sentence) -> list[list[str]]:
    rows, blank = [], [NOTHING] * (MISC - LEMMA)
    for surface, words, space_after in _surfaces(sentence):
        misc = NOTHING if space_after else "SpaceAfter=No"
        if len(words) > 1:
            rows.append([f"{words.start + 1}-{words.stop}", surface, *blank, misc])
            rows += [[str(n + 1), clean(sentence.forms[n]), *blank, NOTHING] for n in words]
        else:
            rows.append([str(words.stop), surface, *blank, misc])
    return rows


def _surfaces(sentence: Sentence) -> Iterator[tuple[str, range, bool]]:
    """Give each token as it is written, its words, and whether a space follows."""
    spans = sentence.spans
    for start, end, words in sentence.tokens():
        is_last = words.stop == len(spans)
        space_after = sentence.space_after if is_last else spans[words.stop][0] > end
        surface = sentence.text[start:end] if len(words) > 1 else sentence.forms[words.start]
        yield clean(surface), words, space_after
