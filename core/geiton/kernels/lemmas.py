"""The lemmatizer's table of labelled forms, and the vote on a form that is among them.

A text is the range from `start` to `end` of an array of code points. Beside each such array of
`letters` lies a `plain` one, which has the same letters without acute accents.

Stored models depend on these records and hashes: changing them needs a new model format.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters, Texts
from geiton.kernels.compiler import borrowed, inlined, kernel
from geiton.kernels.hashing import common_prefix
from geiton.kernels.lexicon import Paradigms

VOWELS = "aeiouyαεηιουωϊϋ"
ACUTE_VOWELS = "áéíóúýάέήίόύώΐΰ"
DIGRAPH_STARTS, DIGRAPH_ENDS = "αεο", "ιυίύ"
"""A Greek digraph such as αι is one vowel, and its second letter takes the accent."""
LOWER, CAPITALISED, CAPITALS, MIXED, SHAPES = range(5)
"""The shapes of a form: γάτα, Γάτα, ΓΑΤΑ and ΕΑΜικός."""
AS_FORM, FIRST_CAPITAL, NO_CAPITAL, STYLES = range(4)
"""The styles of a lemma's letter case."""

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Records = NDArray[Any]


def record(integers: str, floats: str = "", size: str = "i4") -> np.dtype[np.void]:
    fields = [(n, size) for n in integers.split()] + [(n, "f8") for n in floats.split()]
    return np.dtype(fields, align=True)


TEXT = record("start end hash key accent", size="i8")
"""Where a text lies, the hash of its plain letters, the key of their ending, and which vowel from
the end has an acute accent, or 0."""
ROW = record("start end lemma tag head priority count shape")
"""A labelled form. Rows are sorted by their plain letters."""
LEMMA = record("start end head accent alike has_capital is_acronym has_gender")
"""Those with the same plain letters are together, the commonest first, and `alike` is that first
one. One `has_gender` if it is a name, and all its forms have a gender."""
RULE = record("cut added end accent inner")
"""Where an edit rule's two endings start and end, and whether it also changes what is before."""
ENDING = record("row rule whole accent")
"""A row as a voter. The `whole` rule takes a change before the stem as part of the ending, which
suits a compound of this very form."""
CHANGE = record("cut added end row")
"""Where the plain letters that a change to a stem takes out and puts in start and end, and a row
that has it."""
GROUP = record(
    "tag head tag_first tag_end head_first head_end all_first all_end lemmas_first lemmas_end "
    "inner_first inner_end final_first final_end styles has_names"
)
"""What the table has for a tag: the bounds of three groups of `endings`, of its head's `lemma_keys`
and of two kinds of `changes`. `styles` has two bits for each shape. A tag or head that is new has
the number after the last."""
WORD = record("start end shape group gender stands_out is_unsure may_guess")
"""A form in lower case, to be lemmatized. A `gender` of 0 is none."""
VOTER = record("row choice", "vote")
"""A row that voted, and the candidate that it chose."""


class FactIndex(NamedTuple):
    """A hash table of positive numbers, under keys that `index_key` makes."""

    keys: Integers
    values: NDArray[np.int32]
    buckets: NDArray[np.int32]
    """(buckets + 1,): where each one's keys start."""

    @classmethod
    def of(cls, keys: Integers, values: Integers) -> "FactIndex":
        buckets = bucket_of(keys, len(keys) + 1)
        order = np.lexsort((keys, buckets))
        starts = np.searchsorted(buckets[order], np.arange(len(keys) + 2, dtype=np.uint64))
        return cls(keys[order], values[order].astype(np.int32), starts.astype(np.int32))


class TableArrays(NamedTuple):
    """All that the kernels know of the labelled forms."""

    letters: Letters
    plain: Letters
    rows: Records
    lemmas: Records
    rules: Records
    changes: Records
    groups: Records
    """One for each tag, one for a new tag of each head, and one for a new head."""
    endings: Records
    """Sorted by their keys within each group: those of a tag, of a head, and all of them."""
    ending_keys: Integers
    lemma_order: NDArray[np.int32]
    """The lemmas by head, and then by their keys."""
    lemma_keys: Integers
    paradigms: Paradigms
    """By lemma. Without a word list there are none."""
    facts: FactIndex
    inflections: int
    """How many alternations and suffixes the corpus has."""
    coverage: float
    """How often the word list has the lemma of an inflected form that it has."""
    is_accented: bool
    """Whether words have an accent as a rule, so that one without is bare."""


IS_LEMMA, ALTERNATES, IN_SUFFIX, BEFORE_CHANGE, IS_ENDING, HAS_GENDER = range(6)
"""The kinds of fact, with what their keys are made of and what their values are:

    IS_LEMMA       a text's hash                  the first such lemma, plus 1
    ALTERNATES     two endings, and a head        how often a lemma's forms have both
    IN_SUFFIX      three letters, and a head      how often what a form adds to its lemma has them
    BEFORE_CHANGE  a text's hash, and a change    how many forms have that text before the change
    IS_ENDING      a text's hash, and a head      1, if a rule cuts it off
    HAS_GENDER     a lemma, and a gender          1, if the name has a form of that gender
"""

ENDING_LETTERS = 9
LETTER_BITS = 7
"""An ending's key holds so many letters, each hashed to so many bits."""
if ENDING_LETTERS < 4 or ENDING_LETTERS * LETTER_BITS > 63:
    raise ValueError(
        f"ENDING_LETTERS is {ENDING_LETTERS}, and must be from 4 to {63 // LETTER_BITS}: "
        "endings of four letters are compared, and a key has 63 bits."
    )
PLAIN, ACUTE, DIGRAPH = range(3)
LETTER_TABLE = np.zeros((3, 0x400), np.uint32)
"""By code point: the letter without an acute; a vowel with one; 1 or 2 in a digraph."""
LETTER_TABLE[PLAIN] = np.arange(LETTER_TABLE.shape[1])
for _plain, _acute in zip(map(ord, VOWELS), map(ord, ACUTE_VOWELS), strict=True):
    LETTER_TABLE[:DIGRAPH, [_plain, _acute]] = [[_plain], [_acute]]
LETTER_TABLE[DIGRAPH, list(map(ord, DIGRAPH_STARTS))] = 1
LETTER_TABLE[DIGRAPH, list(map(ord, DIGRAPH_ENDS))] = 2

FROM_BASE, FROM_CORPUS, CORRECTED = range(3)
"""The tiers of a row's priority. Each correction since the fit has a higher one than the last."""
_ANSWER_WEIGHT = 3.5
"""The older examples that one answer against them is worth."""
_OTHER_TAG, _OTHER_SHAPE = 0.01, 0.1
"""The weight of a row with another tag than the word's, and of one in another letter case."""
_UNSEEN_LEMMA = 0.04
"""The pseudo-count of a lemma that a labelled form has not had yet."""
_PAIRED_FORMS = 8
"""Each form is paired with so many of its lemma's others, to find which endings alternate."""
_LONGEST_SUFFIXES = 20
_HASH_BITS = 0x7FFFFFFFFFF
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def records(kind: np.dtype[np.void], *columns: Any) -> Records:
    """Make records of 32-bit integers from their columns. Any but the first may be one number."""
    made = np.empty((len(columns[0]), len(columns)), np.int32)
    for place, column in enumerate(columns):
        made[:, place] = column
    return made.view(kind)[:, 0]


def index_key(kind: int, hashed: Any, number: Any) -> Any:
    """Give the key of a fact, or of many."""
    return (hashed << 20) + (number << 3) + kind


def bucket_of(key: Any, buckets: int) -> Any:
    return ((np.uint64(key) * _MULTIPLIER) >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)


_key, _bucket = inlined(index_key), inlined(bucket_of)


@inlined
def recall(facts: FactIndex, kind: int, hashed: int, number: int) -> int:
    """Give the value of a fact, or 0."""
    key, value = _key(kind, hashed, number), 0
    bucket = np.int64(_bucket(key, len(facts.buckets) - 1))
    for place in range(facts.buckets[bucket], facts.buckets[bucket + 1]):
        value = facts.values[place] if facts.keys[place] == key else value
    return value


def plain_letters(letters: Letters) -> Letters:
    is_covered = letters < LETTER_TABLE.shape[1]
    return np.where(is_covered, LETTER_TABLE[PLAIN].take(letters, mode="clip"), letters)


class Spelled(NamedTuple):
    """Texts laid end to end."""

    letters: Letters
    plain: Letters
    about: Records
    """(texts,) of `TEXT`."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Spelled":
        letters, offsets = Texts.of(texts)
        # A read-only array is another type to numba, which would compile the helpers twice.
        spelled = cls(letters.copy(), plain_letters(letters), np.empty(len(texts), TEXT))
        _describe(*spelled, offsets)
        return spelled


@kernel
def _describe(letters: Letters, plain: Letters, about: Records, offsets: Integers) -> None:
    letters, plain = borrowed((letters, plain))
    for number in range(len(about)):
        text, start, end = about[number], offsets[number], offsets[number + 1]
        text["start"], text["end"], text["accent"] = start, end, accent_of(letters, start, end)
        text["hash"], text["key"] = text_hash(plain, start, end), ending_key(plain, start, end)


@inlined
def without_accent(letter: int) -> int:
    return int(LETTER_TABLE[PLAIN, letter] if letter < LETTER_TABLE.shape[1] else letter)


@inlined
def accent_of(letters: Letters, start: int, end: int) -> int:
    """Tell which vowel from the end has an acute accent, or 0. Of two, the earlier counts."""
    accent, vowels, after = 0, 0, 0
    for back in range(1, end - start + 1):
        letter = letters[np.uint64(end - back)]
        letter = letter if letter < LETTER_TABLE.shape[1] else np.uint32(0)
        acute, part = LETTER_TABLE[ACUTE, letter], LETTER_TABLE[DIGRAPH, letter]
        is_vowel = (acute > 0) & ((part != 1) | (after != 2))
        vowels, after = vowels + is_vowel, part
        accent = vowels if is_vowel & (acute == letter) else accent
    return accent


@inlined
def text_hash(letters: Letters, start: int, end: int) -> int:
    value = 0
    for at in range(start, end):
        value = (value * 1_000_003 + int(letters[np.uint64(at)])) & _HASH_BITS
        value ^= value >> 21
    return value


@inlined
def ending_key(letters: Letters, start: int, end: int) -> int:
    """Pack a word's last letters, last first, so that sorting brings like endings together."""
    key = 0
    for back in range(1, min(ENDING_LETTERS, end - start) + 1):
        letter = int(letters[np.uint64(end - back)] % np.uint32((1 << LETTER_BITS) - 1)) + 1
        key |= letter << (ENDING_LETTERS - back) * LETTER_BITS
    return key


@inlined
def bisect_rows(word: Letters, rows: Records, plain: Letters) -> int:
    """Find the first row that does not come before a plain word in alphabetical order."""
    low, high, size = 0, len(rows), len(word)
    while low < high:
        middle = (low + high) >> 1
        at, length = rows[middle]["start"], rows[middle]["end"] - rows[middle]["start"]
        same = common_prefix(plain, at, word, 0, min(size, length))
        if same < size and (same == length or plain[at + same] < word[same]):
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def look_up(
    word: Any,
    spelled: Letters,
    plain: Letters,
    first: int,
    table: TableArrays,
    weights: Floats,
    voters: Records,
) -> tuple[int, float]:
    """Give the lemma that a form's rows with its head weigh most for, or -1, and its probability.

    `first` is the form's place among the rows, `weights` is room for a number for each row, and
    `voters` gets as many as it has room for.
    """
    rows, group, size = table.rows, table.groups[word["group"]], len(plain)
    top, end = 0, first
    while end < len(rows) and rows[end]["end"] - rows[end]["start"] == size:
        row = rows[end]
        if common_prefix(table.plain, row["start"], plain, 0, size) < size:
            break
        # Rows in the word's exact spelling leave no say to the others.
        is_exact = common_prefix(table.letters, row["start"], spelled, 0, size) == size
        is_unaccented = common_prefix(plain, 0, spelled, 0, size) == size
        rank = 0 if row["head"] != group["head"] else 2 if is_exact else int(is_unaccented)
        weights[end - first], top, end = rank, max(top, rank), end + 1
    if not top:
        return -1, 0.0
    rows, weights, nearest = rows[first:end], weights[: end - first], 0.0
    for one in range(len(rows)):
        weight = 1.0 if weights[one] == top else 0.0
        weight *= 1.0 if rows[one]["tag"] == group["tag"] else _OTHER_TAG
        weight *= 1.0 if rows[one]["shape"] == word["shape"] else _OTHER_SHAPE
        weights[one], nearest = weight * rows[one]["count"], max(nearest, weight)
    _favour_newer(rows, weights)
    lemma, most, _ = _heaviest(rows, weights, FROM_BASE, CORRECTED)
    total, listed = _UNSEEN_LEMMA * nearest, 0
    for one in range(len(rows)):
        total += weights[one]
        if weights[one] and listed < len(voters):
            voters[listed]["row"], voters[listed]["vote"] = first + one, weights[one]
            listed += 1
    return lemma, most / total


@kernel
def _heaviest(rows: Records, weights: Floats, lowest: int, highest: int) -> tuple[int, float, int]:
    """Give the lemma that the rows of some tiers weigh most for, its weight and its examples.

    The lemma is -1 if they have no weight. Of two that are level, the later correction's wins.
    """
    lemma, most, examples, latest = -1, 0.0, 0, -1
    for one in range(len(rows)):
        if not weights[one] or rows[one]["lemma"] == lemma:
            continue
        weight, count, priority = 0.0, 0, -1
        for other in range(len(rows)):
            row = rows[other]
            is_counted = weights[other] and lowest <= min(row["priority"], CORRECTED) <= highest
            if is_counted and row["lemma"] == rows[one]["lemma"]:
                weight, count = weight + weights[other], count + row["count"]
                priority = max(priority, row["priority"])
        if weight > most or (weight and weight == most and priority > latest):
            lemma, most, examples, latest = rows[one]["lemma"], weight, count, priority
    return lemma, most, examples


@kernel
def _favour_newer(rows: Records, weights: Floats) -> None:
    """Discount a base's rows where the user's differ, and both where corrections do.

    One answer may be a slip, and outweighs only a few examples. Slips seldom agree, so the weight
    of answers that do grows with the fourth power of their number.
    """
    for tier in range(FROM_CORPUS, CORRECTED + 1):
        newer, new_weight, answers = _heaviest(rows, weights, tier, tier)
        older, old_weight, examples = _heaviest(rows, weights, FROM_BASE, tier - 1)
        if answers and examples and newer != older:
            odds = examples / (_ANSWER_WEIGHT * float(answers) ** 4)
            scale = new_weight if tier == FROM_CORPUS else answers
            for one in range(len(rows)):
                if rows[one]["priority"] < tier:
                    weights[one] *= odds * scale / old_weight


def inflections(rows: Records, hashes: Integers, lemmas: Records, plain: Letters) -> Integers:
    """Give the keys of the `ALTERNATES` and `IN_SUFFIX` facts, each as often as it is found."""
    by_lemma = np.argsort(rows["lemma"], kind="stable")
    distinct = np.diff([rows["lemma"][by_lemma], hashes[by_lemma]], prepend=-1).any(axis=0)
    found = np.empty(len(rows) * (1 + _PAIRED_FORMS + _LONGEST_SUFFIXES), np.int64)
    return found[: _list_inflections(rows[by_lemma[distinct]], lemmas, plain, found)]


@kernel
def _list_inflections(rows: Records, lemmas: Records, plain: Letters, found: Integers) -> int:
    count, plain = 0, borrowed(plain)
    for number in range(len(rows)):
        row = rows[number]
        start, end, lemma = row["start"], row["end"], lemmas[row["lemma"]]
        for other in range(number, min(number + 1 + _PAIRED_FORMS, len(rows))):
            if rows[other]["lemma"] != row["lemma"]:
                break
            at, last = rows[other]["start"], rows[other]["end"]
            if other == number:
                at, last = lemma["start"], lemma["end"]
            same = common_prefix(plain, start, plain, at, min(end - start, last - at))
            if same >= 2:
                pair = pair_hash(plain[start + same : end], plain[at + same : last])
                found[count], count = _key(ALTERNATES, pair, row["head"]), count + 1
            if other == number and adds_suffixes(same, last - at, end - start):
                for k in range(end - start - same):
                    trigram = trigram_hash(plain[start + same : end], k)
                    found[count], count = _key(IN_SUFFIX, trigram, row["head"]), count + 1
    return count


@inlined
def adds_suffixes(same: int, lemma_size: int, form_size: int) -> bool:
    """Tell whether a form is its lemma, but for the last letter, and then some more."""
    return same >= max(2, lemma_size - 1) and 0 < form_size - same <= _LONGEST_SUFFIXES


@inlined
def pair_hash(one: Letters, other: Letters) -> int:
    first, second = text_hash(one, 0, len(one)), text_hash(other, 0, len(other))
    return (min(first, second) * 8_191 + max(first, second)) & _HASH_BITS


@inlined
def trigram_hash(text: Letters, middle: int) -> int:
    before = int(text[middle - 1]) if middle else 0
    after = int(text[middle + 1]) if middle + 1 < len(text) else 0
    return ((before * 65_599 + int(text[middle])) * 65_599 + after) & _HASH_BITS
