"""CoNLL-U rows for freshly cut text, a column at a time rather than a word at a time.

It writes what `conllu.tagged_rows` writes, which a test holds it to, several times as fast.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.corpus import Sentence
from geiton.formats.conllu import clean
from geiton.formats.places import COLUMNS, DEPS, HEAD, MISC, UPOS, Place
from geiton.labels import NOTHING, UPOS_TAGS
from geiton.runtime.limits import MAX_SENTENCE_WORDS

_END = "\0"  # Follows each sentence. No text holds it.
_NUMBERS = range(MAX_SENTENCE_WORDS + 1)
_IDS = np.array([f"{number}\t" for number in _NUMBERS], dtype=object)
_EDGES = np.array(
    [("0\troot", f"{number}\tdep", f"{number}\tpunct") for number in _NUMBERS], dtype=object
)
_GAPS = np.array(["", " ", _END], dtype=object)
_RANGE_CELLS = "\t_" * 7


def suits(place: Place) -> bool:
    """Tell whether the label leaves the lemma and the tree alone."""
    return place.name not in ("LEMMA", "HEAD", "DEPREL", "DEPS")


def write(
    sentences: Sequence[Sentence],
    tags: Sequence[str],
    chosen: NDArray[np.int32],
    lemmas: Sequence[str | None] | None,
    place: Place,
) -> list[str]:
    """Give each sentence's `# text` line and rows. `chosen` has each word's index in `tags`."""
    forms = _cleaned(list(chain.from_iterable(sentence.forms for sentence in sentences)))
    count = len(forms)
    lengths = np.array([len(sentence.forms) for sentence in sentences])
    lasts = np.cumsum(lengths) - 1
    firsts = lasts + 1 - lengths
    numbers = np.arange(1, count + 1) - np.repeat(firsts, lengths)
    spans = chain.from_iterable(chain.from_iterable(sentence.spans for sentence in sentences))
    starts, ends = np.fromiter(spans, np.int64, 2 * count).reshape(count, 2).T
    is_spaced, is_joined = np.ones(count, np.bool_), np.zeros(count, np.bool_)
    is_spaced[:-1], is_joined[:-1] = starts[1:] > ends[:-1], starts[1:] == starts[:-1]
    is_spaced[lasts], is_joined[lasts] = [sentence.space_after for sentence in sentences], False

    used, kinds = np.unique(chosen, return_inverse=True)
    cells = [_cells(tags[tag], place) for tag in used.tolist()]
    is_mark = np.array([middle.startswith("\tPUNCT\t") for middle, _ in cells])[kinds]
    roots = np.minimum.reduceat(np.where(is_mark, MAX_SENTENCE_WORDS + 1, numbers), firsts)
    roots = np.repeat(np.where(roots > MAX_SENTENCE_WORDS, 1, roots), lengths)
    ending = is_spaced.astype(np.int64)
    ids, surfaces = _IDS[numbers].tolist(), forms.copy()

    for first, last in _multiword_tokens(is_joined):
        sentence = sentences[int(np.searchsorted(lasts, first))]
        surface = clean(sentence.text[starts[first] : ends[first]])
        misc = NOTHING if is_spaced[last] else "SpaceAfter=No"
        ids[first] = (
            f"{numbers[first]}-{numbers[last]}\t{surface}{_RANGE_CELLS}\t{misc}\n{ids[first]}"
        )
        surfaces[first : last + 1] = [surface] + [""] * (last - first)
        ending[first : last + 1] = 1
    ending[lasts] += 2
    gaps = is_spaced.astype(np.int64)
    gaps[lasts] = 2

    pieces = ["\t"] * (7 * count)
    pieces[0::7], pieces[1::7] = ids, forms
    pieces[3::7] = _cleaned([lemma or NOTHING for lemma in lemmas]) if lemmas else [NOTHING] * count
    pieces[4::7] = np.array([middle for middle, _ in cells], dtype=object)[kinds].tolist()
    pieces[5::7] = _EDGES[roots, np.where(numbers == roots, 0, 1 + is_mark)].tolist()
    pieces[6::7] = np.array([tails for _, tails in cells], dtype=object)[kinds, ending].tolist()
    spelled = surfaces * 2
    spelled[0::2], spelled[1::2] = surfaces, _GAPS[gaps].tolist()
    texts, rows = ("".join(column).split(_END)[:-1] for column in (spelled, pieces))
    return [f"# text = {text}\n{lines}" for text, lines in zip(texts, rows, strict=True)]


def _cleaned(values: list[str]) -> list[str]:
    """Look at all the values at once, as nearly all text needs no cleaning."""
    joined = "/".join(values)
    if joined.isprintable() and " " not in joined and unicodedata.is_normalized("NFC", joined):
        return values
    spelled = {value: clean(value.replace(_END, " ")) for value in set(values)}
    return list(map(spelled.__getitem__, values))


def _multiword_tokens(is_joined: NDArray[np.bool_]) -> list[list[int]]:
    """Give the first and last word of each token that has several."""
    edges = np.flatnonzero(np.diff(is_joined, prepend=False))
    found: list[list[int]] = edges.reshape(-1, 2).tolist()
    return found


@lru_cache(maxsize=1 << 14)
def _cells(tag: str, place: Place) -> tuple[str, list[str]]:
    """Give a row's cells between the lemma and the head, and its four possible endings."""
    tails, head = [], labels.parse(tag).head
    for end in ("\n", "\n\n" + _END):
        for misc in ("SpaceAfter=No", NOTHING):
            cells = [NOTHING] * len(COLUMNS)
            cells[UPOS], cells[MISC] = head if head in UPOS_TAGS else "X", misc
            place.put(cells, tag)
            tails.append("\t" + "\t".join(cells[DEPS:]) + end)
    return "\t" + "\t".join(cells[UPOS:HEAD]) + "\t", tails
