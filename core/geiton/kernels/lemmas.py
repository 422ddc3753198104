"""The lemma search: `look_up` for forms that have been labelled, and `guess_lemmas` for new ones.

A text is the range from `start` to `end` of an array of code points. Beside each such array of
`letters` lies a `plain` one, which has the same letters without acute accents.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters, Texts
from geiton.kernels.compiler import inlined, kernel
from geiton.kernels.hashing import common_prefix

VOWELS = "aeiouyαεηιουωϊϋ"
ACUTE_VOWELS = "áéíóúýάέήίόύώΐΰ"
DIGRAPH_STARTS, DIGRAPH_ENDS = "αεο", "ιυίύ"
"""A Greek digraph such as αι is one vowel, and its second letter takes the accent."""


Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Records = NDArray[Any]


def _record(integers: str, floats: str = "") -> np.dtype[np.void]:
    return np.dtype([(n, "i8") for n in integers.split()] + [(n, "f8") for n in floats.split()])


ROW = _record("start end lemma rule tag head priority count shape")
"""A labelled form. Rows are sorted by their plain letters."""
LEMMA = _record("hash head start end")
"""Sorted by the hash of their plain letters, and then the commonest first."""
RULE = _record("start_cut start_added end_cut end_added end accent")
"""Where each of an edit rule's four texts starts, and where the last one ends."""
ENDING = _record("key row")
"""Sorted by key within each group of rows: those of a tag, of a head, and all of them."""
WORD = _record("start end shape tag head tag_first tag_end head_first head_end all_first all_end")
"""A word to lemmatize, with the bounds of its three groups of endings."""
CANDIDATE = _record("lemma start end identity", "probability")
"""A known lemma by its number, or else (-1) a new one by its text."""
VOTER = _record("row kind choice", "vote")
"""A row that voted, the feature that its vote adds to, and the candidate that it chose."""

ENDING_LETTERS = 9
LETTER_BITS = 7
"""An ending's key holds so many letters, each hashed to so many bits."""
if ENDING_LETTERS < 4 or ENDING_LETTERS * LETTER_BITS > 63:
    raise ValueError(
        f"ENDING_LETTERS is {ENDING_LETTERS}, and must be from 4 to {63 // LETTER_BITS}: "
        "endings of four letters are counted, and a key has 63 bits."
    )
ENDING_CELLS = 1 << 17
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
ENDING_NEIGHBORS = 32
"""The forms that vote in each of three groups: of the word's tag, of its head, and of any tag."""
STEM_NEIGHBORS = 5
"""The forms on each side of a word in alphabetical order that may propose their own lemmas."""
MAX_LEMMA_VOTERS = 1 + 2 * STEM_NEIGHBORS + 3 * ENDING_NEIGHBORS
MAX_CANDIDATES = 24
LONGEST_CHANGE = 40
"""A rule that adds more letters than this is not applied to other forms."""

# A candidate's features. A vote adds to one of the first six.
TAG_VOTE, HEAD_VOTE, ANY_VOTE, UNCHANGED, STEM_SAME_HEAD, STEM_OTHER_HEAD = range(6)
HAS_STEM, KNOWN, KNOWN_SAME_HEAD, KNOWN_LENGTH, KNOWN_AND_VOTED, NEW_LETTERS = range(6, 12)
SHORT_ENDING, LONG_ENDING, CANDIDATE_FEATURES = range(12, 15)


def records(kind: np.dtype[np.void], *columns: Sequence[int] | Integers) -> Records:
    """Make records of integers from their columns."""
    return np.ascontiguousarray(np.array(columns, np.int64).T).view(kind)[:, 0]


def as_letters(texts: Sequence[str]) -> tuple[Letters, Letters, Integers]:
    """Lay texts end to end. Give their letters, their plain letters, and where each text starts."""
    letters, offsets = Texts.of(texts)
    mapped = LETTER_TABLE[PLAIN].take(letters, mode="clip")
    plain = np.where(letters < LETTER_TABLE.shape[1], mapped, letters)
    # A read-only array is another type to numba, which would compile the helpers twice.
    return letters.copy(), plain, offsets


def hashes_and_endings(letters: Letters, offsets: Integers) -> Integers:
    """Give (2, texts): each text's hash, and the key of its ending."""
    found = np.empty((2, len(offsets) - 1), np.int64)
    _hash_texts(letters, offsets, found[0], found[1])
    return found


@kernel
def _text_hash(letters: Letters, start: int, end: int) -> int:
    value = 0
    for at in range(start, end):
        value = (value * 1_000_003 + int(letters[at])) & 0x7FFFFFFFFFF
        value ^= value >> 21
    return value


@kernel
def _ending_key(letters: Letters, start: int, end: int) -> int:
    """Pack a word's last letters, last first, so that sorting brings like endings together."""
    key = 0
    for back in range(1, ENDING_LETTERS + 1):
        key <<= LETTER_BITS
        if end - back >= start:
            key |= int(letters[end - back]) % ((1 << LETTER_BITS) - 1) + 1
    return key


@kernel
def _ending_cell(key: int, head: int, letters: int) -> int:
    """Hash a head and the last letters of an ending's key to a cell of a small table."""
    ending = key >> (ENDING_LETTERS - letters) * LETTER_BITS
    return ((ending * 64 + head) * 40_503 >> 7) % ENDING_CELLS


@kernel
def count_endings(keys: Integers, heads: Integers, counts: NDArray[np.float32]) -> None:
    """Count the lemmas' endings of two and of four letters, by head, in a hashed table."""
    for lemma in range(len(keys)):
        for letters in (2, 4):
            counts[_ending_cell(keys[lemma], heads[lemma], letters)] += 1


@kernel
def _hash_texts(letters: Letters, offsets: Integers, hashes: Integers, endings: Integers) -> None:
    for text in range(len(hashes)):
        hashes[text] = _text_hash(letters, offsets[text], offsets[text + 1])
        endings[text] = _ending_key(letters, offsets[text], offsets[text + 1])


@kernel
def look_up(
    words: Records,
    word_letters: Letters,
    word_plain: Letters,
    rows: Records,
    letters: Letters,
    plain: Letters,
    places: Integers,
    best: Records,
    voters: Records,
) -> None:
    """Give each labelled form the lemma that its rows with the word's head weigh most for.

    `places` gets every word's place among the sorted rows. `best` is (words, any) candidates; the
    first one's lemma is -1 for a word that is not found. `voters` is (words, any), or (words, 0) to
    list none.
    """
    ranks, weights = np.empty(len(rows), np.int64), np.empty(len(rows))
    for number in range(len(words)):
        word, chosen = words[number], best[number, 0]
        start, size = word["start"], word["end"] - word["start"]
        first = places[number] = _bisect_rows(word_plain, start, size, rows, plain)
        top, end, chosen["lemma"] = -1, first, -1
        while end < len(rows) and rows[end]["end"] - rows[end]["start"] == size:
            row, alike, exact, unaccented = rows[end], True, True, True
            for k in range(size):
                alike &= plain[row["start"] + k] == word_plain[start + k]
                exact &= letters[row["start"] + k] == word_letters[start + k]
                unaccented &= word_plain[start + k] == word_letters[start + k]
            if not alike:
                break
            # Rows in the word's exact spelling leave no say to the others.
            ranks[end] = exact if row["head"] == word["head"] and (exact or unaccented) else -1
            top, end = max(top, ranks[end]), end + 1
        if top < 0:
            continue
        nearest = 0.0
        for one in range(first, end):
            weight = 1.0 if ranks[one] == top else 0.0
            weight *= 1.0 if rows[one]["tag"] == word["tag"] else _OTHER_TAG
            weight *= 1.0 if rows[one]["shape"] == word["shape"] else _OTHER_SHAPE
            weights[one], nearest = weight * rows[one]["count"], max(nearest, weight)
        _favour_newer(rows[first:end], weights[first:end])
        chosen["lemma"], most, _ = _heaviest(rows[first:end], weights[first:end], 0, CORRECTED)
        total, listed = _UNSEEN_LEMMA * nearest, 0
        for one in range(first, end):
            total += weights[one]
            if weights[one] and listed < voters.shape[1]:
                voters[number, listed]["row"] = one
                voters[number, listed]["vote"] = weights[one]
                listed += 1
        chosen["probability"] = most / total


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
        older, old_weight, examples = _heaviest(rows, weights, 0, tier - 1)
        if answers and examples and newer != older:
            odds = examples / (_ANSWER_WEIGHT * float(answers) ** 4)
            scale = new_weight if tier == FROM_CORPUS else answers
            for one in range(len(rows)):
                if rows[one]["priority"] < tier:
                    weights[one] *= odds * scale / old_weight


@kernel
def _bisect_rows(word: Letters, start: int, size: int, rows: Records, plain: Letters) -> int:
    """Find the first row that does not come before the word in alphabetical order."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        at, length = rows[middle]["start"], rows[middle]["end"] - rows[middle]["start"]
        same = common_prefix(plain, at, word, start, min(size, length))
        if same < size and (same == length or plain[at + same] < word[start + same]):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def guess_lemmas(
    words: Records,
    word_letters: Letters,
    word_plain: Letters,
    rows: Records,
    letters: Letters,
    plain: Letters,
    places: Integers,
    best: Records,
    listed: Records,
    lemmas: Records,
    rules: Records,
    endings: Records,
    lemma_endings: NDArray[np.float32],
    table: Letters,
    weights: Floats,
    spelled: Letters,
    candidates: Records,
    voters: Records,
    features: Floats,
) -> None:
    """Fill in the `best` candidates of the words that `look_up` did not find.

    Labelled forms that end like the word vote for what their edit rules make of it, and forms that
    begin like it vote for their own lemmas. A log-linear model then weighs the votes, and favours
    lemmas that are known. The last of its `weights` scores "none of these".

    New lemmas are written to `spelled`, and the voters to `listed` unless that is (words, 0).
    The last three arrays are working space.
    """
    width = LONGEST_CHANGE
    for one in words:  # With an array's max(), loading this kernel would import SciPy.
        width = max(width, LONGEST_CHANGE + one["end"] - one["start"])
    texts = np.empty((MAX_CANDIDATES + 2) * width, np.uint32)
    bare = texts[-width:]
    # A proposal is a rule, a lemma or the word itself. Each is worked out once for a word.
    last_word = np.full(len(rules) + len(lemmas) + 1, -1, np.int32)
    choice_of, written = np.empty(len(last_word), np.int32), 0
    for number in range(len(words)):
        if best[number, 0]["lemma"] >= 0:
            continue
        word, found = words[number], 0
        start, size = word["start"], word["end"] - word["start"]
        count = _list_voters(
            word, word_letters, word_plain, places[number], rows, plain, endings, voters
        )
        for index in range(count):
            voter, row = voters[index], rows[voters[index]["row"]]
            kind = voter["kind"]
            proposal = row["rule"] if kind < UNCHANGED else len(rules) + row["lemma"]
            proposal = len(last_word) - 1 if kind == UNCHANGED else proposal
            if last_word[proposal] != number:
                at = found * width
                if kind < UNCHANGED:
                    length = _apply_rule(
                        rules[proposal], letters, word_letters, start, size, table, texts, at
                    )
                elif kind == UNCHANGED:
                    length = _copy(word_letters, start, start + size, texts, at, width)
                else:
                    lemma = lemmas[row["lemma"]]
                    length = _copy(letters, lemma["start"], lemma["end"], texts, at, width)
                for k in range(length):
                    letter = texts[at + k]
                    bare[k] = table[PLAIN, letter] if letter < table.shape[1] else letter
                shared = common_prefix(bare, 0, word_plain, start, min(length, size))
                choice = -1
                if length:
                    known = _find_lemma(_text_hash(bare, 0, length), word["head"], lemmas)
                    new = candidates[found]
                    new["start"], new["end"] = at, at + length
                    new["lemma"] = (
                        known if known >= 0 and lemmas[known]["head"] == word["head"] else -1
                    )
                    new["identity"] = (
                        ~known if new["lemma"] >= 0 else _text_hash(texts, at, at + length)
                    )
                    choice = 0
                    while candidates[choice]["identity"] != new["identity"]:
                        choice += 1
                    if choice == found < MAX_CANDIDATES:
                        for feature in range(CANDIDATE_FEATURES):
                            features[choice, feature] = 0
                        features[choice, KNOWN] = known >= 0
                        features[choice, NEW_LETTERS] = min(length - shared, 5) / 5
                        key = _ending_key(texts, at, at + length)
                        for feature, last in ((SHORT_ENDING, 2), (LONG_ENDING, 4)):
                            features[choice, feature] = lemma_endings[
                                _ending_cell(key, word["head"], last)
                            ]
                        found += 1
                last_word[proposal], choice_of[proposal] = number, choice if choice < found else -1
            voter["choice"] = choice_of[proposal]
            if kind < UNCHANGED and rules[proposal]["start_cut"] < rules[proposal]["start_added"]:
                voter["vote"] *= 4  # If its rule applies, it begins like the word too.
        _score(voters, count, candidates, found, weights, features)
        for rank in range(min(found, best.shape[1])):
            top = 0
            for other in range(found):
                if candidates[other]["probability"] > candidates[top]["probability"]:
                    top = other
            kept, chosen = best[number, rank], candidates[top]
            kept["lemma"], kept["probability"] = chosen["lemma"], chosen["probability"]
            kept["identity"], kept["start"], chosen["probability"] = top, written, -1
            if chosen["lemma"] < 0:
                written += _copy(texts, chosen["start"], chosen["end"], spelled, written, width)
            kept["end"] = written
        if listed.shape[1]:
            for index in range(1, count):
                listed[number, index] = voters[index]


@kernel
def _list_voters(
    word: Any,
    word_letters: Letters,
    word_plain: Letters,
    place: int,
    rows: Records,
    plain: Letters,
    endings: Records,
    voters: Records,
) -> int:
    """List the word's voters and give their number. The first stands for the word unchanged."""
    count, start, size = 1, word["start"], word["end"] - word["start"]
    voters[0]["row"], voters[0]["kind"], voters[0]["vote"] = 0, UNCHANGED, 1
    for number in range(max(place - STEM_NEIGHBORS, 0), min(place + STEM_NEIGHBORS, len(rows))):
        at, length = rows[number]["start"], rows[number]["end"] - rows[number]["start"]
        same = common_prefix(plain, at, word_plain, start, min(size, length))
        if same >= 3 or same == size == length:
            voter, same_head = voters[count], rows[number]["head"] == word["head"]
            voter["kind"] = STEM_SAME_HEAD if same_head else STEM_OTHER_HEAD
            voter["row"], voter["vote"], count = number, same / max(size, length), count + 1
    key = _ending_key(word_letters, start, start + size)
    count = _add_voters_by_ending(
        key, endings, word["tag_first"], word["tag_end"], TAG_VOTE, voters, count
    )
    count = _add_voters_by_ending(
        key, endings, word["head_first"], word["head_end"], HEAD_VOTE, voters, count
    )
    return _add_voters_by_ending(
        key, endings, word["all_first"], word["all_end"], ANY_VOTE, voters, count
    )


@kernel
def _add_voters_by_ending(
    key: int, endings: Records, first: int, end: int, kind: int, voters: Records, count: int
) -> int:
    """Add the forms with the longest shared ending. Each shared letter doubles a form's vote."""
    right, high = first, end
    while right < high:
        middle = (right + high) // 2
        right, high = (middle + 1, high) if endings[middle]["key"] < key else (right, middle)
    left, wanted, shared = right - 1, count + min(ENDING_NEIGHBORS, end - first), ENDING_LETTERS
    while count < wanted:
        shift = (ENDING_LETTERS - shared) * LETTER_BITS
        on_right = right < end and (endings[right]["key"] ^ key) >> shift == 0
        on_left = left >= first and (endings[left]["key"] ^ key) >> shift == 0
        if on_right and (count % 2 or not on_left):
            taken, right = right, right + 1
        elif on_left:
            taken, left = left, left - 1
        else:
            shared -= 1
            continue
        voter, count = voters[count], count + 1
        voter["row"], voter["kind"], voter["vote"] = endings[taken]["row"], kind, 1 << shared
    return count


@kernel
def _score(
    voters: Records,
    count: int,
    candidates: Records,
    found: int,
    weights: Floats,
    features: Floats,
) -> None:
    """Turn votes into shares and features, and those into each candidate's probability."""
    for kind in range(UNCHANGED):
        features[MAX_CANDIDATES, kind] = 1  # The totals, with one vote for "none of these".
    for index in range(count):
        if voters[index]["choice"] >= 0 and voters[index]["kind"] < UNCHANGED:
            features[MAX_CANDIDATES, voters[index]["kind"]] += voters[index]["vote"]
    for index in range(count):
        voter = voters[index]
        choice, kind = voter["choice"], voter["kind"]
        if choice >= 0 and kind < UNCHANGED:
            voter["vote"] /= features[MAX_CANDIDATES, kind]
            features[choice, kind] += voter["vote"]
        elif choice >= 0:
            features[choice, kind] = max(features[choice, kind], voter["vote"])
    total = math.exp(weights[CANDIDATE_FEATURES])
    for choice in range(found):
        candidate, known = candidates[choice], candidates[choice]["lemma"] >= 0
        voted = features[choice, TAG_VOTE] + features[choice, HEAD_VOTE] > 0
        features[choice, HAS_STEM] = features[choice, STEM_SAME_HEAD] > 0
        features[choice, KNOWN_SAME_HEAD] = known
        features[choice, KNOWN_AND_VOTED] = known and voted
        length = min(candidate["end"] - candidate["start"], 7) if known else 0
        features[choice, KNOWN_LENGTH] = length / 7
        score = 0.0
        for feature in range(CANDIDATE_FEATURES):
            score += weights[feature] * features[choice, feature]
        candidate["probability"] = math.exp(score)
        total += candidate["probability"]
    for choice in range(found):
        candidates[choice]["probability"] /= total


@kernel
def _copy(source: Letters, start: int, end: int, target: Letters, at: int, room: int) -> int:
    """Copy a text and give its length, or 0 if it has no room."""
    length = end - start if end - start <= room else 0
    for k in range(length):
        target[at + k] = source[start + k]
    return length


@kernel
def _apply_rule(
    rule: Any,
    letters: Letters,
    word_letters: Letters,
    start: int,
    size: int,
    table: Letters,
    texts: Letters,
    at: int,
) -> int:
    """Write what a rule makes of a word at `texts[at:]`. Give its length, or 0 if it cannot."""
    front, back = rule["start_added"] - rule["start_cut"], rule["end_added"] - rule["end_cut"]
    added = rule["end_cut"] - rule["start_added"] + rule["end"] - rule["end_added"]
    if (
        front + back >= size
        or added > LONGEST_CHANGE
        or common_prefix(word_letters, start, letters, rule["start_cut"], front) < front
        or common_prefix(word_letters, start + size - back, letters, rule["end_cut"], back) < back
    ):
        return 0
    end = at
    for k in range(rule["start_added"], rule["end_cut"]):
        texts[end], end = letters[k], end + 1
    for k in range(start + front, start + size - back):
        texts[end], end = word_letters[k], end + 1
    for k in range(rule["end_added"], rule["end"]):
        texts[end], end = letters[k], end + 1
    if rule["accent"]:
        _place_accent(texts, at, end, rule["accent"], table)
    return end - at


@inlined
def _place_accent(text: Letters, start: int, end: int, syllable: int, table: Letters) -> None:
    """Leave one acute accent: on this vowel from the end, or on the first if there are too few."""
    vowels, chosen, after = 0, -1, 0
    for k in range(end - 1, start - 1, -1):
        letter = text[k] if text[k] < table.shape[1] else 0
        if table[ACUTE, letter]:
            text[k] = table[PLAIN, letter]
            if not (table[DIGRAPH, text[k]] == 1 and after == 2):
                vowels += 1
                chosen = k if vowels <= syllable else chosen
        after = table[DIGRAPH, letter]
    if chosen >= 0:
        text[chosen] = table[ACUTE, text[chosen]]


@kernel
def _find_lemma(wanted: int, head: int, lemmas: Records) -> int:
    """Find the commonest lemma with this hash, under this head if there is one there; else -1."""
    low, high = 0, len(lemmas)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if lemmas[middle]["hash"] < wanted else (low, middle)
    while high < len(lemmas) and lemmas[high]["hash"] == wanted:
        if lemmas[high]["head"] == head:
            return high
        high += 1
    return low if high > low else -1
