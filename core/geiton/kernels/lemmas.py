"""The lemma search: `look_up` for forms that have been labelled, and `propose` for new ones.

A text is the range from `start` to `end` of an array of code points. Beside each such array of
`letters` lies a `plain` one, which has the same letters without acute accents.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters, Texts
from geiton.kernels.compiler import inlined, kernel
from geiton.kernels.hashing import common_prefix

VOWELS = "aeiouyαεηιουωϊϋ"
ACUTE_VOWELS = "áéíóúýάέήίόύώΐΰ"
DIGRAPH_STARTS, DIGRAPH_ENDS = "αεο", "ιυίύ"
"""A Greek digraph such as αι is one vowel, and its second letter takes the accent."""
_WITH_DIAERESIS, _PLAIN_IOTA, _PLAIN_UPSILON = (ord("ϊ"), ord("ϋ")), ord("ι"), ord("υ")


Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Records = NDArray[Any]


def _record(integers: str, floats: str = "") -> np.dtype[np.void]:
    return np.dtype([(n, "i8") for n in integers.split()] + [(n, "f8") for n in floats.split()])


_TEXT = "start end hash key accent"
TEXT = _record(_TEXT)
"""Where a text lies, the hash of its plain letters, the key of their ending, and which vowel from
the end has an acute accent, or 0."""
ROW = _record(f"{_TEXT} lemma rule whole tag head priority count shape")
"""A labelled form. Rows are sorted by their plain letters. The `whole` rule takes a change before
the stem as part of the ending, which suits a compound of this very form."""
LEMMA = _record(f"{_TEXT} head")
"""Sorted by hash, and then the commonest first."""
RULE = _record("cut added end accent inner")
"""Where an edit rule's two endings start and end, and whether it also changes what is before."""
ENDING = _record("key row")
"""Sorted by key within each group of rows: those of a tag, of a head, and all of them."""
WORD = _record(f"{_TEXT} shape tag head tag_first tag_end head_first head_end all_first all_end")
"""A word to lemmatize, with the bounds of its three groups of endings."""
ROLE = _record("form bare inner offered_by")
"""What a word stands for. A form's first word is the form itself. Another may be the form with an
`inner` change made, or a lemma that a row offers. A `bare` one lacks an accent that it should have.
"""
CHOICE = _record("lemma", "probability")
CANDIDATE = _record(
    "word start end hash plain_hash lemma known bare inner offered stem alternations suffixes",
    "by_tag by_head by_any mismatch same_head other_head",
)
"""A new form's possible lemma, and the evidence for it.

`lemma` is its number if the corpus has it with the word's head, or else -1, and `known` is its
number under any head. `by_tag`, `by_head` and `by_any` are its shares of the three votes by ending.
`inner` says that it needs a change before the stem, and `mismatch` is the share of its head's
voters that differ in that. One that is `offered` had no vote. The rest comes from the forms that
begin like the word: the letters that they share, as a number and as a share, how often the corpus
has the alternation of their endings, and the length of the suffixes that it adds to their lemma.
"""
VOTER = _record("row kind choice inner", "vote")
"""A row that voted, the kind of its vote, the candidate that it chose, and its rule's `inner`."""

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
ENDING_NEIGHBORS = 32
"""The forms that vote in each of three groups: of the word's tag, of its head, and of any tag."""
STEM_NEIGHBORS = 5
"""The forms on each side of a word in alphabetical order that may propose their own lemmas."""
LEMMA_NEIGHBORS = 16
"""The known lemmas, by ending, that a candidate is compared with."""
MAX_LEMMA_VOTERS = 2 * STEM_NEIGHBORS + 3 * ENDING_NEIGHBORS
MAX_CANDIDATES = 40
LONGEST_GUESSED = 60
"""A new form with more letters than this is its own lemma."""
LONGEST_CHANGE = 40
"""A rule that adds more letters than this is not applied to other forms."""
_SAME_ACCENT = 4
"""The factor on the vote of a form that is accented on the same vowel as the word."""
_ABSTENTION = 0.25
"""The share of its vote that a form whose rule does not apply gives to none of the candidates."""
_PAIRED_FORMS = 8
"""Each form is paired with so many of its lemma's others, to find which endings alternate."""
_LONGEST_SUFFIXES = 20
_RAREST_SUFFIX = 20_000
"""Suffixes are credible if each three letters of them are one in so many of `inflections`."""
TAG_VOTE, HEAD_VOTE, ANY_VOTE, STEM_VOTE = range(4)


def records(kind: np.dtype[np.void], *columns: Sequence[int] | NDArray[Any]) -> Records:
    """Make records of integers from their columns. The first may be `TEXT` records."""
    first = np.asarray(columns[0])
    leading = [first[name] for name in first.dtype.names] if first.dtype.names else [first]
    return np.ascontiguousarray(np.array([*leading, *columns[1:]], np.int64).T).view(kind)[:, 0]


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
        spelled = cls(letters.copy(), np.empty_like(letters), np.empty(len(texts), TEXT))
        _describe(*spelled, offsets, LETTER_TABLE)
        return spelled


@kernel
def _describe(
    letters: Letters, plain: Letters, about: Records, offsets: Integers, table: Letters
) -> None:
    _strip_accents(letters, 0, len(letters), table, plain)
    for number in range(len(about)):
        text, start, end = about[number], offsets[number], offsets[number + 1]
        text["start"], text["end"], text["accent"] = start, end, 0
        text["hash"], text["key"] = _text_hash(plain, start, end), _ending_key(plain, start, end)
        vowels, after = 0, 0
        for k in range(end - 1, start - 1, -1):
            letter = letters[k] if letters[k] < table.shape[1] else 0
            if table[ACUTE, letter] and not (table[DIGRAPH, letter] == 1 and after == 2):
                vowels += 1
                if letters[k] != plain[k]:
                    text["accent"] = vowels
            after = table[DIGRAPH, letter]


@inlined
def _strip_accents(letters: Letters, start: int, end: int, table: Letters, plain: Letters) -> None:
    for k in range(start, end):
        plain[k] = table[PLAIN, letters[k]] if letters[k] < table.shape[1] else letters[k]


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
def look_up(
    words: Records,
    word_letters: Letters,
    word_plain: Letters,
    rows: Records,
    letters: Letters,
    plain: Letters,
    choices: Records,
    voters: Records,
) -> None:
    """Give each labelled form the lemma that its rows with the word's head weigh most for.

    The lemma of a word that is not found is -1. `voters` is (words, any), or (words, 0) for none.
    """
    ranks, weights = np.empty(len(rows), np.int64), np.empty(len(rows))
    for number in range(len(words)):
        word, chosen = words[number], choices[number]
        start, size = word["start"], word["end"] - word["start"]
        first = _bisect_rows(word_plain, start, size, rows, plain)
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


def inflections(rows: Records, lemmas: Records, plain: Letters) -> Integers:
    """Hash, by head, each pair of endings that a lemma's forms alternate, and their suffixes.

    A suffix is hashed three letters at a time. The hashes are sorted, and come as often as found.
    """
    by_lemma = np.argsort(rows["lemma"], kind="stable")
    distinct = np.diff([rows["lemma"][by_lemma], rows["hash"][by_lemma]], prepend=-1).any(axis=0)
    found = np.empty(len(rows) * (1 + _PAIRED_FORMS + _LONGEST_SUFFIXES), np.int64)
    return np.sort(found[: _hash_inflections(rows[by_lemma[distinct]], lemmas, plain, found)])


@kernel
def _hash_inflections(rows: Records, lemmas: Records, plain: Letters, found: Integers) -> int:
    count = 0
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
                first, second = (
                    _text_hash(plain, start + same, end),
                    _text_hash(plain, at + same, last),
                )
                found[count], count = _pair_hash(first, second, row["head"]), count + 1
            if other == number and _adds_suffixes(same, last - at, end - start):
                for k in range(start + same, end):
                    found[count] = _trigram_hash(plain, k, start + same, end, row["head"])
                    count += 1
    return count


@inlined
def _adds_suffixes(same: int, lemma_size: int, form_size: int) -> bool:
    """Tell whether a form is its lemma, but for the last letter, and then some more."""
    return same >= max(2, lemma_size - 1) and 0 < form_size - same <= _LONGEST_SUFFIXES


@inlined
def _pair_hash(first: int, second: int, head: int) -> int:
    return (min(first, second) * 8_191 + max(first, second)) * 64 + head


@inlined
def _trigram_hash(text: Letters, middle: int, start: int, end: int, head: int) -> int:
    before = int(text[middle - 1]) if middle > start else 0
    after = int(text[middle + 1]) if middle + 1 < end else 0
    return ~(((before * 65_599 + int(text[middle])) * 65_599 + after) * 64 + head)


@kernel
def _occurrences(hashes: Integers, wanted: int) -> int:
    return _bisect(hashes, wanted + 1) - _bisect(hashes, wanted)


@inlined
def _bisect(values: Integers, wanted: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return low


@kernel
def propose(
    words: Records,
    word_letters: Letters,
    word_plain: Letters,
    roles: Records,
    rows: Records,
    letters: Letters,
    plain: Letters,
    lemmas: Records,
    rules: Records,
    endings: Records,
    inflected: Integers,
    table: Letters,
    candidates: Records,
    texts: Letters,
    texts_plain: Letters,
    listed: Records,
) -> int:
    """List the candidate lemmas of new forms, with their votes, and give their number.

    Labelled forms that end like a word vote for what their edit rules make of it, and forms that
    begin like it for their own lemmas. A form's first candidate is the form itself.

    Each form has one or more `words`, with their `roles`. `candidates` are zeros, with room for one
    more than the forms can have, and `texts` has room for their letters.
    `listed` gets the voters, unless it is (words, 0).
    """
    voters = np.empty(MAX_LEMMA_VOTERS + 1, listed.dtype)
    # A proposal is a rule, a lemma or the word itself. Each is worked out once for a word.
    last_word = np.full(len(rules) + len(lemmas) + 1, -1, np.int32)
    choice_of, first, found, written = np.empty(len(last_word), np.int32), 0, 0, 0
    for number in range(len(words)):
        word, role = words[number], roles[number]
        bare, inner, offered = role["bare"] > 0, role["inner"] > 0, role["offered_by"] >= 0
        start, end, own = word["start"], word["end"], found
        first = first if inner or offered else found
        voters[0]["kind"], voters[0]["row"], voters[0]["vote"] = -1, role["offered_by"], 1
        count = 1
        if not offered:
            count = _list_voters(word, word_plain, rows, plain, lemmas, endings, inflected, voters)
        for index in range(1 if inner and not offered else 0, count):
            voter = voters[index]
            kind, row = voter["kind"], rows[voter["row"] if index else 0]
            rule = row["rule"] if inner else _nearest_rule(row, rules, letters, word, word_letters)
            proposal = len(rules) + row["lemma"] if kind == STEM_VOTE else rule
            voter["inner"] = rules[rule]["inner"]
            proposal = proposal if index else len(last_word) - 1
            if last_word[proposal] != number:
                lemma = lemmas[row["lemma"]]
                if not index:
                    length = _copy(word_letters, start, end, texts, written)
                elif kind == STEM_VOTE:
                    length = _copy(letters, lemma["start"], lemma["end"], texts, written)
                else:
                    edit, seen = rules[proposal], word_plain if bare else word_letters
                    length = _change_ending(
                        edit, plain if bare else letters, letters, seen, start, end, texts, written
                    )
                    if length and (bare or edit["accent"]):
                        accent = lemma["accent"] if bare else edit["accent"]
                        _place_accent(texts, written, written + length, accent, table)
                choice = -1
                if length:
                    new = candidates[found]
                    new["word"], new["bare"] = role["form"], bare
                    new["inner"], new["offered"] = inner, offered
                    new["start"], new["end"] = written, written + length
                    _strip_accents(texts, written, written + length, table, texts_plain)
                    _identify(new, texts, texts_plain, bare, word["head"], lemmas, letters)
                    choice = first
                    while not _is_same(candidates[choice], new):
                        choice += 1
                    if choice == found < first + MAX_CANDIDATES:
                        found, written = found + 1, written + length
                    elif choice < own:  # The form has it already, without this change.
                        choice = -1
                last_word[proposal], choice_of[proposal] = number, choice if choice < found else -1
            voter["choice"] = choice_of[proposal]
            if index and kind < STEM_VOTE and not bare and row["accent"] == word["accent"]:
                voter["vote"] *= _SAME_ACCENT
        _count_votes(voters[1:count], word, inner, rows, candidates)
        for index in range(1, count):
            voter = voters[index]
            if voter["kind"] == STEM_VOTE and voter["choice"] >= 0:
                row, chosen = rows[voter["row"]], candidates[voter["choice"]]
                stem, pairs, added = _kinship(word, word_plain, row, plain, lemmas, inflected)
                chosen["stem"] = max(chosen["stem"], stem)
                chosen["alternations"] = max(chosen["alternations"], pairs)
                chosen["suffixes"] = max(chosen["suffixes"], added)
            if listed.shape[1]:
                listed[number, index - 1] = voter
        if offered and listed.shape[1]:
            listed[number, 0] = voters[0]
    return found


@inlined
def _nearest_rule(row: Any, rules: Records, letters: Letters, word: Any, spelled: Letters) -> int:
    """Give a row's `whole` rule if the word has that ending, and else its usual one."""
    if row["whole"] == row["rule"]:
        return int(row["rule"])
    start = rules[row["whole"]]["cut"]
    cut = rules[row["whole"]]["added"] - start
    fits = (
        cut < word["end"] - word["start"]
        and common_prefix(spelled, word["end"] - cut, letters, start, cut) == cut
    )
    return int(row["whole"] if fits else row["rule"])


@inlined
def _is_same(one: Any, other: Any) -> bool:
    """Tell whether two candidates are one. That of a bare word may have any accent."""
    if one["lemma"] >= 0 and other["lemma"] >= 0:
        return bool(one["lemma"] == other["lemma"])
    if one["bare"] or other["bare"]:
        return bool(one["plain_hash"] == other["plain_hash"])
    return bool(one["hash"] == other["hash"])


@kernel
def _list_voters(
    word: Any,
    word_plain: Letters,
    rows: Records,
    plain: Letters,
    lemmas: Records,
    endings: Records,
    inflected: Integers,
    voters: Records,
) -> int:
    """List a word's voters from the second place on, and give where they end."""
    key, count, start, size = word["key"], 1, word["start"], word["end"] - word["start"]
    for kind, first, end in (
        (TAG_VOTE, word["tag_first"], word["tag_end"]),
        (HEAD_VOTE, word["head_first"], word["head_end"]),
        (ANY_VOTE, word["all_first"], word["all_end"]),
    ):
        count = _add_voters(key, endings[first:end], ENDING_NEIGHBORS, kind, voters, count)
    place = _bisect_rows(word_plain, start, size, rows, plain)
    for number in range(max(place - STEM_NEIGHBORS, 0), min(place + STEM_NEIGHBORS, len(rows))):
        row, voter = rows[number], voters[count]
        stem, pairs, added = _kinship(word, word_plain, row, plain, lemmas, inflected)
        longer = max(size, row["end"] - row["start"])
        if pairs or added or stem == longer:
            voter["row"], voter["kind"], voter["vote"] = number, STEM_VOTE, stem / longer
            count += 1
    return count


@kernel
def _kinship(
    word: Any, word_plain: Letters, row: Any, plain: Letters, lemmas: Records, inflected: Integers
) -> tuple[int, int, int]:
    """Weigh whether a word may be a form of a row's lemma. To begin like it is not enough.

    Gives the letters that the two share, how often the corpus alternates what follows them, and the
    length of the credible suffixes that the word adds to the lemma, or 0.
    """
    start, end, at, last = word["start"], word["end"], row["start"], row["end"]
    stem = common_prefix(plain, at, word_plain, start, min(end - start, last - at))
    if stem < 3:
        return stem, 0, 0
    own, other = _text_hash(word_plain, start + stem, end), _text_hash(plain, at + stem, last)
    pairs = _occurrences(inflected, _pair_hash(own, other, row["head"]))
    at, last = lemmas[row["lemma"]]["start"], lemmas[row["lemma"]]["end"]
    same = common_prefix(plain, at, word_plain, start, min(end - start, last - at))
    if not _adds_suffixes(same, last - at, end - start):
        return stem, pairs, 0
    for k in range(start + same, end):
        trigram = _trigram_hash(word_plain, k, start + same, end, row["head"])
        if _occurrences(inflected, trigram) * _RAREST_SUFFIX < len(inflected) + 1:
            return stem, pairs, 0
    return stem, pairs, end - start - same


@kernel
def _add_voters(
    key: int, endings: Records, most: int, kind: int, voters: Records, count: int
) -> int:
    """Add those with the longest shared ending. Each shared letter doubles a vote."""
    right, high = 0, len(endings)
    while right < high:
        middle = (right + high) // 2
        right, high = (middle + 1, high) if endings[middle]["key"] < key else (right, middle)
    left, wanted, shared = right - 1, count + min(most, len(endings)), ENDING_LETTERS
    while count < wanted:
        shift = (ENDING_LETTERS - shared) * LETTER_BITS
        on_right = right < len(endings) and (endings[right]["key"] ^ key) >> shift == 0
        on_left = left >= 0 and (endings[left]["key"] ^ key) >> shift == 0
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
def _count_votes(
    voters: Records,
    word: Any,
    inner: bool,
    rows: Records,
    candidates: Records,
) -> None:
    """Turn each vote by ending into a share, and add it to its candidate's."""
    for kind in range(STEM_VOTE):
        total = 1.0  # One vote for none of the candidates.
        for voter in voters:
            if voter["kind"] == kind:
                total += voter["vote"] * (1 if voter["choice"] >= 0 else _ABSTENTION)
        for voter in voters:
            voter["vote"] /= total if voter["kind"] == kind else 1
    for voter in voters:
        if voter["choice"] < 0:
            continue
        chosen, row, vote = candidates[voter["choice"]], rows[voter["row"]], voter["vote"]
        if voter["kind"] == TAG_VOTE:
            chosen["by_tag"] += vote
        elif voter["kind"] == HEAD_VOTE:
            chosen["by_head"] += vote
            chosen["mismatch"] += vote if voter["inner"] != inner else 0
        elif voter["kind"] == ANY_VOTE:
            chosen["by_any"] += vote
        elif row["head"] == word["head"]:
            chosen["same_head"] = max(chosen["same_head"], vote)
        else:
            chosen["other_head"] = max(chosen["other_head"], vote)


@kernel
def _copy(source: Letters, start: int, end: int, target: Letters, at: int) -> int:
    """Copy a text and give its length, or 0 if it is too long to be a candidate."""
    length = end - start if end - start <= LONGEST_GUESSED + LONGEST_CHANGE else 0
    for k in range(length):
        target[at + k] = source[start + k]
    return length


@kernel
def _change_ending(
    rule: Any,
    compared: Letters,
    letters: Letters,
    word: Letters,
    start: int,
    end: int,
    texts: Letters,
    at: int,
) -> int:
    """Write a word with a rule's new ending at `texts[at:]`. Give its length, or 0 if it cannot."""
    cut, added = rule["added"] - rule["cut"], rule["end"] - rule["added"]
    if (
        cut >= end - start
        or added > LONGEST_CHANGE
        or common_prefix(word, end - cut, compared, rule["cut"], cut) < cut
    ):
        return 0
    kept = _copy(word, start, end - cut, texts, at)
    return kept + _copy(letters, rule["added"], rule["end"], texts, at + kept)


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
        # The accent now keeps two vowels apart, as the diaeresis did: Μαΐου, Μάιος.
        if chosen + 1 < end and text[chosen + 1] in _WITH_DIAERESIS:
            text[chosen + 1] = (
                _PLAIN_IOTA if text[chosen + 1] == _WITH_DIAERESIS[0] else _PLAIN_UPSILON
            )


@kernel
def _identify(
    candidate: Any,
    texts: Letters,
    texts_plain: Letters,
    is_bare: bool,
    head: int,
    lemmas: Records,
    letters: Letters,
) -> None:
    """Hash a candidate, and find the commonest lemma like it: in any accent, if it is bare."""
    start, size = candidate["start"], candidate["end"] - candidate["start"]
    wanted = _text_hash(texts_plain, start, start + size)
    candidate["hash"], candidate["plain_hash"] = _text_hash(texts, start, start + size), wanted
    candidate["lemma"], candidate["known"] = -1, -1
    low, high = 0, len(lemmas)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if lemmas[middle]["hash"] < wanted else (low, middle)
    while low < len(lemmas) and lemmas[low]["hash"] == wanted:
        lemma = lemmas[low]
        if lemma["end"] - lemma["start"] == size and (
            is_bare or common_prefix(letters, lemma["start"], texts, start, size) == size
        ):
            candidate["known"] = low if candidate["known"] < 0 else candidate["known"]
            if lemma["head"] == head:
                candidate["lemma"], candidate["known"] = low, low
                return
        low += 1


@kernel
def compare(
    texts: Records,
    bounds: Integers,
    paradigms: NDArray[np.uint64],
    endings: Records,
    lemmas: Records,
    lemma_paradigms: NDArray[np.uint64],
    voters: Records,
    likeness: Floats,
) -> None:
    """Compare candidates with the other lemmas that end most like them, of `endings[bounds]`.

    `likeness` gets four columns: the longest ending shared, a typical one, the share of the vote
    that is accented alike, and the best Jaccard index of two paradigms, which are bits. `voters`
    is working space.
    """
    for number in range(len(texts)):
        text, nearest = texts[number], endings[bounds[number, 0] : bounds[number, 1]]
        longest, alike, total, best = 1.0, 0.0, 0.0, 0.0
        for voter in voters[: _add_voters(text["key"], nearest, len(voters), 0, voters, 0)]:
            lemma, both, either = lemmas[voter["row"]], 0, 1
            if lemma["hash"] == text["hash"]:
                continue
            longest, total = max(longest, voter["vote"]), total + voter["vote"]
            alike += voter["vote"] if lemma["accent"] == text["accent"] else 0
            for k in range(paradigms.shape[1]):
                own, other = paradigms[number, k], lemma_paradigms[voter["row"], k]
                both, either = both + _count_bits(own & other), either + _count_bits(own | other)
            best = max(best, both / either)
        row = likeness[number]
        row[0], row[1] = math.log2(longest), math.log2(max(total / LEMMA_NEIGHBORS, 1))
        row[2], row[3] = alike / total if total else 1, best


@inlined
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - np.uint64(1)), count + 1
    return count
