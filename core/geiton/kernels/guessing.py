"""The lemma of a form that has not been labelled, and `lemmatize`, which answers for any form.

Labelled forms that end like a word vote for what their edit rules make of it, and forms that begin
like it for their own lemmas. A log-linear model then weighs those candidates.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters
from geiton.kernels.compiler import borrowed, inlined, kernel
from geiton.kernels.hashing import common_prefix
from geiton.kernels.lemmas import (
    ACUTE,
    ALTERNATES,
    AS_FORM,
    BEFORE_CHANGE,
    CAPITALISED,
    CAPITALS,
    DIGRAPH,
    ENDING_LETTERS,
    FIRST_CAPITAL,
    HAS_GENDER,
    IN_SUFFIX,
    IS_ENDING,
    IS_LEMMA,
    LETTER_BITS,
    LETTER_TABLE,
    LOWER,
    NO_CAPITAL,
    PLAIN,
    VOTER,
    Floats,
    Integers,
    Records,
    TableArrays,
    accent_of,
    adds_suffixes,
    bisect_rows,
    ending_key,
    look_up,
    pair_hash,
    recall,
    record,
    text_hash,
    trigram_hash,
    without_accent,
)
from geiton.kernels.lexicon import (
    ENDINGS,
    PARADIGM_WORDS,
    Paradigms,
    WordList,
    find_paradigm,
    fold,
    has,
    has_folded,
)

WEIGHTS = {
    "tag vote": 2.9,
    "no tag vote": -0.15,
    "unsure": 0.54,
    "unsure tag vote": -1.88,
    "unsure head": -2.2,
    "unsure known": 1.11,
    "unsure any vote": 1.22,
    "head vote": -0.99,
    "root of head vote": 0.69,
    "root of any vote": 1.4,
    "unchanged": 0.42,
    "unchanged name": 0.67,
    "stem": 3.33,
    "stem of the head": -1.27,
    "stem of another head": -2.5,
    "alternations": 0.33,
    "suffixes": 1.23,
    "known": 0.86,
    "known with the head": 3.22,
    "known length": -2.0,
    "inner": -2.42,
    "inner and attested": 2.06,
    "inner unlike its voters": -1.29,
    "lacks its voters' change": -2.86,
    "mean ending": 1.11,
    "offered": 0.3,
    "ending": 0.95,
    "accent": 0.21,
    "listed": 0.49,
    "listed name": 1.35,
    "unlisted": -2.34,
    "paradigm": 1.46,
    "paradigm size": -0.61,
    "none of these": 2.76,
}
"""Of a candidate's features. `python -m benchmarks.lemma_weights` fits them on dev data of three
languages together, and they serve every language."""
WRONG_WORD_COST = 0.3
"""How much worse another word is than the form left as it is, where the right lemma is worth 1."""
DOUBTFUL = 0.7
"""Where a lemma is less likely than this, changes to the stem's last letter are tried too."""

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
LONGEST_ADDITION = 40
"""A rule that adds more letters than this is not applied to other forms."""
CONTEXT = 4
"""The letters before a change to the stem that are compared. A word starts with a space."""
LONGEST_ENDING = 8
"""A stem's last letter is looked for so far from the end, and no change adds more letters."""
LONGEST_CANDIDATE = LONGEST_GUESSED + LONGEST_ENDING + max(LONGEST_ADDITION, LONGEST_ENDING)

if LEMMA_NEIGHBORS >= ENDING_NEIGHBORS:
    raise ValueError(f"LEMMA_NEIGHBORS is {LEMMA_NEIGHBORS}, and must be below ENDING_NEIGHBORS.")

_SPELLINGS = 4
"""A form is tried as it is, and with each of its likeliest changes before the stem."""
_LATEST_CHANGE = 10
_SHORTEST_REST = 3
_SAME_ACCENT = 4
"""The factor on the vote of a form that is accented on the same vowel as the word."""
_ABSTENTION = 0.25
"""The share of its vote that a form whose rule does not apply gives to none of the candidates."""
_SPARE_VOTE = 0.75
_RAREST_SUFFIX = 20_000
"""Suffixes are credible if each three letters of them are one in so many of the inflections."""
_ACCENTED_VOWELS = 5
"""An accent is looked for on so many of a word's last vowel letters."""
_COMPLETE = 0.9
"""A word list that has this share of the corpus's lemmas is a dictionary of the language."""
_ASCII = 0x7F
"""Few languages in Latin letters accent every word, so a word in them is a loan, and not bare."""
_SPACE, _ALPHA_ACUTE, _ALPHA, _OMEGA, _IOTA, _UPSILON = map(ord, " άαωιυ")
_IOTA_DIAERESIS, _UPSILON_DIAERESIS = map(ord, "ϊϋ")
_WEIGHTS = np.array([*WEIGHTS.values()])
_ODDS_OF_NONE = math.exp(WEIGHTS["none of these"])
_BY_TAG, _BY_HEAD, _BY_ANY, _UNLIKE = range(4)

FEATURES = np.dtype([(name, "f8") for name in WEIGHTS], align=True)
CANDIDATE = record(
    "size hash alike lemma known bare inner offered_by stem alternations suffixes "
    "in_lower_case with_capital is_allowed",
    "by_tag by_head by_any mismatch same_head other_head odds",
    size="i8",
)
"""A new form's possible lemma, and the evidence for it. The first is the form itself.

`lemma` is its number if the corpus has it with the word's head, or else -1, `known` is its number
under any head, and `alike` that in any accent too. A `bare` one may lack its accent. `by_tag`,
`by_head` and `by_any` are its shares of the three votes by ending. `inner` says that it needs a
change before the stem, and `mismatch` is the share of its head's voters that differ in that. One
that a row has offered had no vote. The forms that begin like the word give the letters that they
share, as a number and as a share, how often the corpus has the alternation of their endings, and
the length of the suffixes that it adds to their lemma. The word list may have it `in_lower_case`,
or `with_capital` where the form has one too.
"""
CHOICE = record("lemma style start end candidate candidates", "probability")
"""A word's answer: a known lemma, or else -1 and a text with the style of its letter case. For a
new form, also which of how many candidates that is."""
_TRIAL = record("hash votes change at", size="i8")
"""A change before the stem, at one place in a form."""


class Workspace(NamedTuple):
    """The arrays that one call works in. They are left as the last new form had them."""

    candidates: Records
    features: Records
    texts: Letters
    """(candidates + 1, any). The last is for a text that is not kept."""
    plain_texts: Letters
    spellings: Letters
    """(_SPELLINGS, any)"""
    plain_spellings: Letters
    sizes: Integers
    """Of the spellings."""
    trials: Records
    votes: Integers
    """(candidates + 1, 4). The last is for the voters that have no candidate."""
    nearest: Integers
    """(any, 2): a place among some keys, and the letters that it shares with the key wanted."""
    voters: Records
    chosen: Integers
    """(rules, 2): the spelling that each was last applied to, and the candidate that it gave."""
    weights: Floats
    paradigm: Paradigms
    probes: NDArray[np.uint64]

    @classmethod
    def of(cls, table: TableArrays) -> "Workspace":
        texts = np.empty((2, MAX_CANDIDATES + 1, LONGEST_CANDIDATE), np.uint32)
        spellings = np.empty((2, _SPELLINGS, LONGEST_CANDIDATE), np.uint32)
        return cls(
            candidates=np.empty(MAX_CANDIDATES, CANDIDATE),
            features=np.zeros(MAX_CANDIDATES, FEATURES),
            texts=texts[0],
            plain_texts=texts[1],
            spellings=spellings[0],
            plain_spellings=spellings[1],
            sizes=np.empty(_SPELLINGS, np.int64),
            trials=np.empty(len(table.changes) * _LATEST_CHANGE, _TRIAL),
            votes=np.zeros((MAX_CANDIDATES + 1, 4), np.int64),
            nearest=np.empty((ENDING_NEIGHBORS, 2), np.int64),
            voters=np.empty(_SPELLINGS * MAX_LEMMA_VOTERS, VOTER),
            chosen=np.zeros((len(table.rules), 2), np.int64),
            weights=np.empty(len(table.rows)),
            paradigm=np.empty(PARADIGM_WORDS, np.uint32),
            probes=np.empty((3, ENDINGS), np.uint64),
        )

    def text(self, candidate: int) -> str:
        return "".join(map(chr, self.texts[candidate, : self.candidates[candidate]["size"]]))


@kernel
def lemmatize(
    words: Records,
    order: Integers,
    letters: Letters,
    plain: Letters,
    table: TableArrays,
    listed: WordList,
    doubtful: float,
    work: Workspace,
    choices: Records,
    texts: Letters,
    voters: Records,
) -> int:
    """Answer for each word that has been labelled, or that may be guessed, in this `order`.

    `plain` is room for as many `letters`. `choices` and `voters`, which is (words, any), are zeros.
    `texts` has room for a candidate for each word, and the length that is used comes back.
    """
    letters, plain, table, listed, work = borrowed((letters, plain, table, listed, work))
    (texts, voters), candidates, written = borrowed((texts, voters)), work.candidates, 0
    for k in range(len(letters)):
        plain[k] = without_accent(letters[k])
    for number in order:
        word, chosen, shown = words[number], choices[number], voters[number]
        form, plain_form = letters[word["start"] : word["end"]], plain[word["start"] : word["end"]]
        place = bisect_rows(plain_form, table.rows, table.plain)
        lemma, probability = look_up(word, form, plain_form, place, table, work.weights, shown)
        chosen["lemma"], chosen["probability"] = lemma, probability
        if lemma >= 0 or not (word["may_guess"] and 0 < len(form) <= LONGEST_GUESSED):
            continue
        group = table.groups[word["group"]]
        spellings = _spell(form, group, table, work)
        found = cast = int(np.int64(0))  # For a literal, numba would compile the callees twice.
        for spelling in range(spellings):
            stamp = 1 + number * _SPELLINGS + spelling
            found, cast = _vote(spelling, stamp, place, group, table, work, found, cast)
        weighed, best, style = 0, 0, AS_FORM
        while weighed < found:
            for candidate in range(weighed, found):
                _examine(candidate, word, group, table, listed, work)
            style = _style(word, group, candidates[0], table.coverage)
            is_name = word["shape"] > LOWER and style != NO_CAPITAL
            best, probability = _weigh(found, word, is_name, table, work)
            lemma, is_first_round, weighed = candidates[best]["lemma"], not weighed, found
            # A name keeps its stem, and a noun's gender leaves few endings that no voter has.
            has_capital = table.lemmas[lemma]["has_capital"] > 0 if lemma >= 0 else is_name
            if is_first_round and probability < doubtful and not (has_capital or word["gender"]):
                for spelling in range(spellings):
                    found = _offer(spelling, group, table, listed, work, found)
        is_changed_name = best > 0 and word["shape"] == CAPITALS and style != NO_CAPITAL
        chosen["lemma"], chosen["probability"] = lemma, probability
        chosen["style"] = FIRST_CAPITAL if is_changed_name else style
        chosen["candidate"], chosen["candidates"], chosen["start"] = best, found, written
        if lemma < 0:
            written = _copy(work.texts[best], 0, candidates[best]["size"], texts, written)
        chosen["end"] = written
        if len(shown):
            _show(best, candidates[best]["offered_by"], work.voters[:cast], shown)
    return written


@inlined
def _show(candidate: int, offered_by: int, voters: Records, shown: Records) -> None:
    shown[0]["row"], shown[0]["vote"], count = offered_by, offered_by >= 0, 0
    for voter in voters:
        if voter["choice"] == candidate and count < len(shown):
            shown[count]["row"], shown[count]["vote"] = voter["row"], voter["vote"]
            count += 1


@inlined
def _spell(form: Letters, group: Any, table: TableArrays, work: Workspace) -> int:
    """Write the form, and then its spellings with a change before the stem. Give their number."""
    size, spelled, plain = len(form), work.spellings[0], work.plain_spellings[0]
    work.sizes[0] = size
    for k in range(size):
        spelled[k], plain[k] = form[k], without_accent(form[k])
    if table.is_accented:
        # A Greek word takes a second accent before an enclitic: ο άνθρωπός μου.
        last = _before_plain_greek(spelled, size)
        first = _before_plain_greek(spelled, max(last, 0))
        if 0 <= first < last - 1 and plain[first] != spelled[first] >= _ALPHA_ACUTE:
            spelled[last] = plain[last]
    trials = work.trials[: _try_changes(group, table, work)]
    for spelling in range(1, min(1 + len(trials), _SPELLINGS)):
        best = 0
        for trial in range(len(trials)):
            best = trial if trials[trial]["votes"] > trials[best]["votes"] else best
        change, at = table.changes[trials[best]["change"]], trials[best]["at"]
        trials[best]["votes"] = 0
        work.sizes[spelling] = _changed(spelled[:size], at, change, table, work.spellings[spelling])
        for k in range(work.sizes[spelling]):
            work.plain_spellings[spelling, k] = without_accent(work.spellings[spelling, k])
    return min(1 + len(trials), _SPELLINGS)


@inlined
def _before_plain_greek(word: Letters, end: int) -> int:
    while end > 0 and _ALPHA <= word[end - 1] <= _OMEGA:
        end -= 1
    return end - 1


@inlined
def _try_changes(group: Any, table: TableArrays, work: Workspace) -> int:
    """List the changes before the stem that may be undone, as in κατέκτησε. Give their number.

    A labelled form votes for its change at each place where the new form has the same letters.
    Each letter that the two also share before that place doubles the vote.
    """
    size, count, trials = work.sizes[0], 0, work.trials
    form, plain = work.spellings[0, :size], work.plain_spellings[0]
    spaced, made = work.plain_texts[-1], work.texts[-1]
    spaced[0] = _SPACE
    for k in range(min(size, _LATEST_CHANGE)):
        spaced[k + 1] = plain[k]
    for number in range(group["inner_first"], group["inner_end"]):
        change = table.changes[number]
        cut = change["added"] - change["cut"]
        if change["end"] - change["added"] > LONGEST_ENDING:
            continue
        for at in range(min(_LATEST_CHANGE, size + 1 - _SHORTEST_REST - cut)):
            if common_prefix(plain, at, table.plain, change["cut"], cut) < cut:
                continue
            # An accent on these letters is some evidence, even after a prefix that is new.
            is_accented, votes = common_prefix(form, at, plain, at, cut) < cut, 0
            for shared in range(0 if is_accented else 1 if cut else 2, min(at + 1, CONTEXT) + 1):
                context = text_hash(spaced, at + 1 - shared, at + 1)
                voters = recall(table.facts, BEFORE_CHANGE, context, number)
                if not voters:
                    break
                votes += voters << shared
            if votes:
                hashed, place = text_hash(made, 0, _changed(form, at, change, table, made)), 0
                trial = trials[count]
                trial["hash"], trial["votes"], trial["change"], trial["at"] = hashed, 0, number, at
                while trials[place]["hash"] != hashed:
                    place += 1
                trials[place]["votes"] += votes
                count += place == count
    return count


@inlined
def _changed(form: Letters, at: int, change: Any, table: TableArrays, made: Letters) -> int:
    """Write a form with a change made at this place, and give its length."""
    size = _copy(form, 0, at, made, 0)
    size = _copy(table.plain, change["added"], change["end"], made, size)
    return _copy(form, at + change["added"] - change["cut"], len(form), made, size)


@inlined
def _copy(source: Letters, start: int, end: int, target: Letters, at: int) -> int:
    """Copy a text to `target[at:]`, and give where it ends there."""
    for k in range(end - start):
        target[np.uint64(at + k)] = source[np.uint64(start + k)]
    return at + end - start


@inlined
def _vote(
    spelling: int,
    stamp: int,
    place: int,
    group: Any,
    table: TableArrays,
    work: Workspace,
    found: int,
    cast: int,
) -> tuple[int, int]:
    """Add a spelling's candidates and voters to so many, and give their new numbers."""
    size, inner, own, votes = work.sizes[spelling], spelling > 0, found, work.votes
    word, plain = work.spellings[spelling, :size], work.plain_spellings[spelling, :size]
    accent, key = accent_of(word, 0, size), ending_key(plain, 0, size)
    bare = table.is_accented and not accent and word[0] > _ASCII
    if not inner:
        _copy(word, 0, size, work.texts[0], 0)
        found += _add(size, bare, inner, group["head"], table, work, own, found) == found
    seen, compared = (plain, table.plain) if bare else (word, table.letters)
    turn = 1
    for kind in range(3):
        first, end = _voters_of(group, kind)
        count = _find_nearest(key, table.ending_keys, first, end, turn, work.nearest)
        turn, total = turn + count, 0
        for index in range(count):
            ending = table.endings[np.uint64(work.nearest[index, 0])]
            number = ending["rule"]
            if ending["whole"] != number and not inner:
                whole = table.rules[ending["whole"]]
                number = ending["whole"] if _ends_with(word, whole, table.letters) else number
            rule, memo = table.rules[np.uint64(number)], work.chosen[np.uint64(number)]
            if memo[0] != stamp:
                memo[0], memo[1] = stamp, -1
                if _ends_with(seen, rule, compared):
                    lemma = table.lemmas[table.rows[ending["row"]]["lemma"]]
                    made = _apply(rule, seen, bare, lemma, table.letters, work.texts[found])
                    memo[1] = _add(made, bare, inner, group["head"], table, work, own, found)
                    found += memo[1] == found
            choice, vote = memo[1], 1 << work.nearest[index, 1]
            vote *= _SAME_ACCENT if (ending["accent"] == accent) & (not bare) else 1
            votes[choice, kind] += vote
            if kind == _BY_HEAD:
                votes[choice, _UNLIKE] += vote * (rule["inner"] != inner)
            voter, total = work.voters[np.uint64(cast + index)], total + vote
            voter["row"], voter["choice"], voter["vote"] = ending["row"], choice, vote
        # One more vote is for none of the candidates.
        scale = 1 / (1 + total - (1 - _ABSTENTION) * votes[-1, kind])
        for voter in work.voters[cast : cast + count]:
            voter["vote"] *= scale
        for choice in range(own, found):
            candidate, share = work.candidates[choice], votes[choice, kind] * scale
            if kind == _BY_TAG:
                candidate["by_tag"] = share
            elif kind == _BY_HEAD:
                candidate["by_head"], candidate["mismatch"] = share, votes[choice, _UNLIKE] * scale
            else:
                candidate["by_any"] = share
            votes[choice, kind] = votes[choice, _UNLIKE] = 0
        votes[-1, kind] = votes[-1, _UNLIKE] = 0
        cast += count

    place = bisect_rows(plain, table.rows, table.plain) if inner else place
    last_lemma = choice = -1
    for near in range(max(place - STEM_NEIGHBORS, 0), min(place + STEM_NEIGHBORS, len(table.rows))):
        row = table.rows[near]
        stem, pairs, added = _kinship(plain, row, table)
        longer, lemma = max(size, row["end"] - row["start"]), table.lemmas[row["lemma"]]
        if not (pairs or added or stem == longer):
            continue
        if row["lemma"] != last_lemma:
            is_short = lemma["end"] - lemma["start"] <= LONGEST_GUESSED + LONGEST_ADDITION
            end = lemma["end"] if is_short else lemma["start"]
            made = _copy(table.letters, lemma["start"], end, work.texts[found], 0)
            choice = _add(made, bare, inner, group["head"], table, work, own, found)
            found, last_lemma = found + (choice == found), row["lemma"]
        if choice >= 0:
            voter, candidate, cast = work.voters[cast], work.candidates[choice], cast + 1
            voter["row"], voter["choice"], voter["vote"] = near, choice, stem / longer
            candidate["stem"] = max(candidate["stem"], stem)
            candidate["alternations"] = max(candidate["alternations"], pairs)
            candidate["suffixes"] = max(candidate["suffixes"], added)
            if row["head"] == group["head"]:
                candidate["same_head"] = max(candidate["same_head"], stem / longer)
            else:
                candidate["other_head"] = max(candidate["other_head"], stem / longer)
    return found, cast


@inlined
def _voters_of(group: Any, kind: int) -> tuple[int, int]:
    if kind == _BY_TAG:
        return group["tag_first"], group["tag_end"]
    if kind == _BY_HEAD:
        return group["head_first"], group["head_end"]
    return group["all_first"], group["all_end"]


@inlined
def _find_nearest(
    key: int, keys: Integers, first: int, end: int, turn: int, nearest: Integers
) -> int:
    """Fill `nearest` with those of `keys[first:end]` that end most like a key. Give their number.

    Where the two sides are level they take turns, and an odd `turn` gives the right side the first.
    """
    right, rest = first, end - first
    while rest > 1:  # It has no branch to mispredict.
        half = rest >> 1
        right += half if keys[np.uint64(right + half - 1)] < key else 0
        rest -= half
    right += rest > 0 and keys[right] < key
    left, count, wanted, shared = right - 1, 0, min(len(nearest), end - first), ENDING_LETTERS
    while count < wanted:
        shift = (ENDING_LETTERS - shared) * LETTER_BITS
        on_right = right < end and (keys[np.uint64(right)] ^ key) >> shift == 0
        on_left = left >= first and (keys[np.uint64(left)] ^ key) >> shift == 0
        if on_right and ((turn + count) & 1 or not on_left):
            taken, right = right, right + 1
        elif on_left:
            taken, left = left, left - 1
        else:
            shared -= 1
            continue
        nearest[np.uint64(count), 0], nearest[np.uint64(count), 1] = taken, shared
        count += 1
    return count


@inlined
def _ends_with(word: Letters, rule: Any, letters: Letters) -> bool:
    """Tell whether a word has the ending that a rule cuts, and something before it."""
    cut: int = rule["added"] - rule["cut"]
    return (
        cut < len(word) and common_prefix(word, len(word) - cut, letters, rule["cut"], cut) == cut
    )


@inlined
def _apply(
    rule: Any, word: Letters, bare: bool, lemma: Any, letters: Letters, made: Letters
) -> int:
    """Write a word with a rule's new ending, and give its length, or 0 if that is too long.

    A bare word is accented as the `lemma` of the rule's voter is.
    """
    if rule["end"] - rule["added"] > LONGEST_ADDITION:
        return 0
    kept = _copy(word, 0, len(word) - (rule["added"] - rule["cut"]), made, 0)
    size = _copy(letters, rule["added"], rule["end"], made, kept)
    if bare or rule["accent"]:
        _place_accent(made[:size], lemma["accent"] if bare else rule["accent"])
    return size


@inlined
def _place_accent(text: Letters, syllable: int) -> None:
    """Leave one acute accent: on this vowel from the end, or on the first if there are too few."""
    vowels, chosen, after = 0, -1, 0
    for k in range(len(text) - 1, -1, -1):
        letter = text[k] if text[k] < LETTER_TABLE.shape[1] else 0
        if LETTER_TABLE[ACUTE, letter]:
            text[k] = LETTER_TABLE[PLAIN, letter]
            if not (LETTER_TABLE[DIGRAPH, text[k]] == 1 and after == 2):
                vowels += 1
                chosen = k if vowels <= syllable else chosen
        after = LETTER_TABLE[DIGRAPH, letter]
    if chosen >= 0:
        text[chosen] = LETTER_TABLE[ACUTE, text[chosen]]
        # The accent now keeps two vowels apart, as the diaeresis did: Μαΐου, Μάιος.
        if chosen + 1 < len(text) and _IOTA_DIAERESIS <= text[chosen + 1] <= _UPSILON_DIAERESIS:
            text[chosen + 1] = _IOTA if text[chosen + 1] == _IOTA_DIAERESIS else _UPSILON


@inlined
def _add(
    size: int,
    bare: bool,
    inner: bool,
    head: int,
    table: TableArrays,
    work: Workspace,
    own: int,
    found: int,
) -> int:
    """Make a candidate of `work.texts[found]`, unless it is one already, and give its number.

    That is -1 if there is no room, or if a spelling before the one that began at `own` gave it.
    """
    if not size:
        return -1
    text, plain, lemmas = work.texts[found], work.plain_texts[found], table.lemmas
    for k in range(size):
        plain[k] = without_accent(text[k])
    hashed = text_hash(plain, 0, size)
    alike, lemma, known = recall(table.facts, IS_LEMMA, hashed, 0) - 1, -1, -1
    for number in range(alike, len(lemmas) if alike >= 0 else alike):
        other = lemmas[number]
        if other["alike"] != alike:
            break
        if other["end"] - other["start"] == size and (
            bare or common_prefix(table.letters, other["start"], text, 0, size) == size
        ):
            known = number if known < 0 else known
            if other["head"] == head:
                lemma = known = number
                break
    for number in range(found):
        old = work.candidates[number]
        if old["hash"] != hashed or old["size"] != size:
            continue
        if lemma >= 0 and old["lemma"] >= 0:
            is_same = lemma == old["lemma"]
        else:  # That of a bare word may have any accent.
            is_same = bare or old["bare"] > 0
            is_same |= common_prefix(work.texts[number], 0, text, 0, size) == size
        if is_same:
            return number if number >= own else -1
    if found == MAX_CANDIDATES:
        return -1
    new = work.candidates[found]
    new["size"], new["hash"], new["bare"], new["inner"] = size, hashed, bare, inner
    new["alike"], new["lemma"], new["known"], new["offered_by"] = alike, lemma, known, -1
    new["stem"] = new["alternations"] = new["suffixes"] = 0
    new["by_tag"] = new["by_head"] = new["by_any"] = 0
    new["mismatch"] = new["same_head"] = new["other_head"] = 0
    if lemma >= 0 and bare:
        _copy(table.letters, lemmas[lemma]["start"], lemmas[lemma]["end"], text, 0)
    return found


@inlined
def _kinship(word: Letters, row: Any, table: TableArrays) -> tuple[int, int, int]:
    """Weigh whether a plain word may be a form of a row's lemma. To begin like it is not enough.

    Gives the letters that the two share, how often the corpus alternates what follows them, and the
    length of the credible suffixes that the word adds to the lemma, or 0.
    """
    plain, size, at, last = table.plain, len(word), row["start"], row["end"]
    stem = common_prefix(plain, at, word, 0, min(size, last - at))
    if stem < 3:
        return stem, 0, 0
    pair = pair_hash(word[stem:], plain[at + stem : last])
    pairs = recall(table.facts, ALTERNATES, pair, row["head"])
    at, last = table.lemmas[row["lemma"]]["start"], table.lemmas[row["lemma"]]["end"]
    same = common_prefix(plain, at, word, 0, min(size, last - at))
    if not adds_suffixes(same, last - at, size):
        return stem, pairs, 0
    for k in range(size - same):
        times = recall(table.facts, IN_SUFFIX, trigram_hash(word[same:], k), row["head"])
        if times * _RAREST_SUFFIX <= table.inflections:
            return stem, pairs, 0
    return stem, pairs, size - same


@inlined
def _offer(
    spelling: int, group: Any, table: TableArrays, listed: WordList, work: Workspace, found: int
) -> int:
    """Try each change of a stem's last letter, whatever ending follows it: τρεχω for τρεξε.

    Most give no word, so only those that the corpus or the word list has become candidates.
    """
    size, plain, head = work.sizes[spelling], work.plain_spellings[spelling], group["head"]
    for at in range(max(2, size - LONGEST_ENDING), size - 1):
        if not (
            recall(table.facts, IS_ENDING, text_hash(plain, at, size), head)
            or recall(table.facts, IS_ENDING, text_hash(plain, at + 1, size), head)
        ):
            continue
        for change in table.changes[group["final_first"] : group["final_end"]]:
            is_short = change["end"] - change["added"] <= LONGEST_ENDING
            if not (is_short and common_prefix(table.plain, change["cut"], plain, at, 1)):
                continue
            text = work.texts[found]
            made = _copy(plain, 0, at, text, 0)
            made = _copy(table.plain, change["added"], change["end"], text, made)
            is_word = recall(table.facts, IS_LEMMA, text_hash(text, 0, made), 0) > 0
            if listed.used and not is_word:
                folded = work.plain_texts[-1]
                is_word = has_folded(listed, folded[: fold(listed, text[:made], folded)])
            if is_word and _add(made, is_word, spelling > 0, head, table, work, found, found) >= 0:
                work.candidates[found]["offered_by"], found = change["row"], found + 1
    return found


@inlined
def _restore_accent(number: int, has_capital: bool, listed: WordList, work: Workspace) -> None:
    """Give a bare candidate an accent that it has on the list: the voters' own, or else the last.

    One that is not there keeps the voters' accent only if it needs one: its form has one.
    """
    size = work.candidates[number]["size"]
    text, plain = work.texts[number, :size], work.plain_texts[number, :size]
    if listed.used:
        if _is_listed(listed, text, has_capital):
            return
        tried, vowels = work.texts[-1, :size], 0
        _copy(plain, 0, size, tried, 0)
        for k in range(size - 1, -1, -1):
            acute = LETTER_TABLE[ACUTE, plain[k]] if plain[k] < LETTER_TABLE.shape[1] else 0
            if acute and vowels < _ACCENTED_VOWELS:
                tried[k], vowels = acute, vowels + 1
                if _is_listed(listed, tried, has_capital):
                    _copy(tried, 0, size, text, 0)
                    return
                tried[k] = plain[k]
    if not accent_of(work.spellings[0], 0, work.sizes[0]):
        _copy(plain, 0, size, text, 0)


@inlined
def _is_listed(listed: WordList, word: Letters, has_capital: bool) -> bool:
    return has(listed, word, False) or (has_capital and has(listed, word, True))


@inlined
def _examine(
    number: int, word: Any, group: Any, table: TableArrays, listed: WordList, work: Workspace
) -> None:
    """Look a candidate up on the word list, and compare it with the lemmas that end like it."""
    candidate, features, paradigm = work.candidates[number], work.features[number], work.paradigm
    size = candidate["size"]
    text = work.texts[number, :size]
    if candidate["bare"] and candidate["lemma"] < 0:
        _restore_accent(number, word["shape"] > LOWER, listed, work)
    candidate["in_lower_case"] = listed.used > 0 and has(listed, text, False)
    candidate["with_capital"] = (
        listed.used > 0 and word["shape"] > LOWER and has(listed, text, True)
    )
    endings = 0
    if candidate["in_lower_case"] or candidate["with_capital"]:
        for k in range(PARADIGM_WORDS):
            paradigm[k] = table.paradigms[candidate["known"], k] if candidate["known"] >= 0 else 0
        if candidate["known"] < 0:
            folded = work.texts[-1, : fold(listed, text, work.texts[-1])]
            find_paradigm(listed, folded, work.probes, paradigm)
        for k in range(PARADIGM_WORDS):
            endings += _count_bits(paradigm[k])
    key, accent = ending_key(work.plain_texts[number], 0, size), accent_of(text, 0, size)
    first, end = group["lemmas_first"], group["lemmas_end"]
    nearest = work.nearest[: LEMMA_NEIGHBORS + 1]
    longest, alike, total, best = 0, 0, 0, 0.0
    for index in range(_find_nearest(key, table.lemma_keys, first, end, 0, nearest)):
        other, shared = (
            np.uint64(table.lemma_order[np.uint64(nearest[index, 0])]),
            nearest[index, 1],
        )
        lemma = table.lemmas[other]
        if lemma["alike"] == candidate["alike"]:
            continue
        longest, total = max(longest, shared), total + (1 << shared)
        alike += int(lemma["accent"] == accent) << shared
        if endings:  # The Jaccard index.
            both, either = 0, 1
            for k in range(PARADIGM_WORDS):
                both += _count_bits(paradigm[k] & table.paradigms[other, k])
                either += _count_bits(paradigm[k] | table.paradigms[other, k])
            best = max(best, both / either)
    typical = min(max(total / LEMMA_NEIGHBORS, 1), 16)
    features["ending"], features["mean ending"] = min(longest, 5) / 5, math.log2(typical) / 4
    features["accent"] = math.log((alike / total if total else 1) + 0.05)
    features["paradigm"], features["paradigm size"] = best, _log1p(endings) / 4
    features["alternations"] = _log1p(candidate["alternations"]) / 3


@inlined
def _log1p(count: int) -> float:
    return math.log(count + 1) if count > 0 else 0.0


@inlined
def _count_bits(bits: Any) -> int:
    count, rest = 0, np.uint64(bits)
    while rest:
        rest, count = rest & (rest - np.uint64(1)), count + 1
    return count


@inlined
def _style(word: Any, group: Any, form: Any, coverage: float) -> int:
    """Give the letter case that the head's lemmas have in the corpus.

    But a name is easily taken for another word. So a form also keeps its capital if the word list
    has it only so, or a dictionary lacks it. At the start of a sentence, the head must be one that
    has names at times.
    """
    shape, stands_out = word["shape"], word["stands_out"] > 0
    if form["in_lower_case"]:
        shape = CAPITALISED if shape == CAPITALS else shape
    elif shape > LOWER and (
        (stands_out and form["with_capital"] > 0)
        or (coverage > _COMPLETE and (stands_out or group["has_names"] > 0))
        or (stands_out and shape == CAPITALS and form["known"] < 0)
    ):
        return AS_FORM
    return int(group["styles"] >> 2 * shape & 3)


@inlined
def _may_be_name(candidate: Any, form: Any, word: Any, table: TableArrays) -> bool:
    """A name changes only as others with its tag do, and never into one of another gender."""
    lemma, gender = candidate["lemma"], word["gender"]
    if candidate["offered_by"] >= 0 or not (candidate["by_tag"] or candidate["same_head"]):
        return False
    if lemma >= 0:
        is_open = not (gender and table.lemmas[lemma]["has_gender"])
        return is_open or recall(table.facts, HAS_GENDER, lemma, gender) > 0
    may_be_acronym = word["shape"] == CAPITALS and not form["in_lower_case"]
    is_attested = candidate["with_capital"] > 0 and form["with_capital"] > 0
    return is_attested or not (may_be_acronym or candidate["inner"])


@inlined
def _weigh(
    found: int, word: Any, is_name: bool, table: TableArrays, work: Workspace
) -> tuple[int, float]:
    """Give the candidate that is worth most, and its probability."""
    candidates, coverage, is_unsure = work.candidates, table.coverage, word["is_unsure"] > 0
    form, wasted, may_change, total = candidates[0], 0.0, False, _ODDS_OF_NONE
    has_form = form["in_lower_case"] + form["with_capital"] > 0
    # Voters whose rule gives no word leave most of their vote to the others.
    for number in range(1, found):
        each = candidates[number]
        is_unknown = each["known"] < 0 and not each["in_lower_case"] + each["with_capital"]
        wasted += each["by_tag"] if has_form and is_unknown and not each["inner"] else 0
        may_change |= each["inner"] > 0
    # The more complete the list, the more it says that it has a form but not this lemma.
    surprise = -math.log(1 - coverage) / 3 if has_form else 0.0
    values = work.features.view(np.float64)
    for number in range(found):
        each, features, is_form = candidates[number], work.features[number], number == 0
        is_known, has_head, inner = each["known"] >= 0, each["lemma"] >= 0, each["inner"]
        is_new = not (is_known or is_form)
        is_listed = is_new and each["in_lower_case"] + each["with_capital"] > 0
        is_ruled_out = has_form and is_new and not is_listed
        spare = 0.0 if is_ruled_out else _SPARE_VOTE * coverage * wasted
        by_tag, by_any = min(each["by_tag"] / (1 - spare), 1), math.sqrt(each["by_any"])
        mismatch = each["mismatch"] / (each["by_head"] + 1e-9)
        features["tag vote"] = by_tag
        features["no tag vote"] = not (each["by_tag"] or each["stem"])
        features["unsure"] = is_unsure
        features["unsure tag vote"] = is_unsure * by_tag
        features["unsure head"] = is_unsure & has_head
        features["unsure known"] = is_unsure & is_known
        features["unsure any vote"] = is_unsure * by_any
        features["head vote"] = each["by_head"]
        features["root of head vote"] = math.sqrt(each["by_head"])
        features["root of any vote"] = by_any
        features["unchanged"] = is_form
        features["unchanged name"] = is_form & is_name
        features["stem"] = min(each["stem"], 8) / 8
        features["stem of the head"] = each["same_head"]
        features["stem of another head"] = each["other_head"]
        features["suffixes"] = min(each["suffixes"], 8) / 8
        features["known"] = is_known
        features["known with the head"] = has_head
        features["known length"] = has_head * min(each["size"], 7) / 7
        features["inner"] = inner
        features["inner and attested"] = inner * (has_head + is_listed / 2)
        features["inner unlike its voters"] = mismatch * inner
        features["lacks its voters' change"] = mismatch * (1 - inner) * may_change
        features["offered"] = each["offered_by"] >= 0
        features["listed"] = is_listed
        features["listed name"] = is_new & is_name & (each["with_capital"] > 0)
        features["unlisted"] = is_ruled_out * surprise
        each["is_allowed"] = is_form or not (
            (has_head and table.lemmas[each["lemma"]]["is_acronym"] > 0)
            or (is_name and not _may_be_name(each, form, word, table))
        )
        score = 0.0
        for k in range(len(_WEIGHTS)):
            score += values[np.uint64(number * len(_WEIGHTS) + k)] * _WEIGHTS[k]
        each["odds"] = math.exp(score) if each["is_allowed"] else 0.0
        total += each["odds"]
    best, most = 0, form["odds"] / total
    for number in range(1, found):
        share = candidates[number]["odds"] / total
        gain = share - WRONG_WORD_COST * (1 - share)
        if gain > most:
            best, most = number, gain
    return best, candidates[best]["odds"] / total
