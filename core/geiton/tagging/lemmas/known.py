"""The lemma of a form that has been labelled before."""

import numpy as np

from geiton.runtime.compiled import kernel
from geiton.tagging.lemmas.records import Integers, Letters, Records

_UNSEEN_LEMMA = 0.04
"""The count kept for a lemma that a form has not had yet."""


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
    """Give each labelled form the commonest lemma that it has had with its tag, or else its head.

    Every word gets its place among the rows. `best` is (words, any) candidates, and a word with
    no lemma yet gets -1 in the first. `voters` is (words, any), or (words, 0) to list none.
    """
    ranks = np.empty(len(rows), np.int64)
    for number in range(len(words)):
        word, chosen = words[number], best[number, 0]
        start, size = word["start"], word["end"] - word["start"]
        first = places[number] = _place(word_plain, start, size, rows, plain)
        top, end, chosen["lemma"] = -1, first, -1
        while end < len(rows) and rows[end]["end"] - rows[end]["start"] == size:
            row, alike, exact, unaccented = rows[end], True, True, True
            for k in range(size):
                alike &= plain[row["start"] + k] == word_plain[start + k]
                exact &= letters[row["start"] + k] == word_letters[start + k]
                unaccented &= word_plain[start + k] == word_letters[start + k]
            if not alike:
                break
            ranks[end] = -1
            if row["head"] == word["head"] and (exact or unaccented):
                # The spelling, the user's own before a base's, the tag, a correction, the shape.
                rank = 4 * exact + 2 * (row["priority"] > 0) + (row["tag"] == word["tag"])
                ranks[end] = ((rank << 32) + row["priority"]) * 2 + (row["shape"] == word["shape"])
            top, end = max(top, ranks[end]), end + 1
        if top < 0:
            continue
        most = total = listed = 0
        for one in range(first, end):
            count = 0
            for other in range(one, end if ranks[one] == top else one):
                if ranks[other] == top and rows[other]["lemma"] == rows[one]["lemma"]:
                    count += rows[other]["count"]
            total += rows[one]["count"] if count else 0
            if count > most:
                most, chosen["lemma"] = count, rows[one]["lemma"]
        chosen["probability"] = most / (total + _UNSEEN_LEMMA)
        for one in range(first, end):
            if ranks[one] == top and listed < voters.shape[1]:
                voters[number, listed]["row"] = one
                voters[number, listed]["vote"] = rows[one]["count"]
                listed += 1


@kernel
def _place(word: Letters, start: int, size: int, rows: Records, plain: Letters) -> int:
    """Find the first row that does not come before the word in alphabetical order."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        at, length, same = rows[middle]["start"], rows[middle]["end"] - rows[middle]["start"], 0
        while same < min(size, length) and plain[at + same] == word[start + same]:
            same += 1
        if same < size and (same == length or plain[at + same] < word[start + same]):
            low = middle + 1
        else:
            high = middle
    return low
