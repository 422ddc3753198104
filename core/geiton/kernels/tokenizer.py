"""Cuts text at spaces, and takes the usual marks off plain words.

That settles nine chunks in ten. The others come back whole, for the tokenizer's rules to cut.
"""

import numpy as np
from numpy.typing import NDArray

from geiton.kernels import Letters, Offsets
from geiton.kernels.compiler import borrowed, inlined, kernel

Bits = NDArray[np.uint8]
Folding = NDArray[np.uint16]
TABLE_SIZE = 1 << 16

# The classes of a character, as bits.
SEPARATOR, OPENER, CLOSER, STOP, CAPITAL = 1, 2, 4, 8, 16
SCRIPTS = (32, 64, 128)
_LETTER = sum(SCRIPTS)

# Why a rule lists a word, as bits. They are kept by the word's hash, so a few others have them too.
NOTED, NOTED_IF_CAPITAL, NOTED_ENDING, NOTED_BEGINNING, HOLDS_MARKS = 1, 2, 4, 8, 16

# What is left to do for a token. A noted one may be several words, or show where a sentence ends.
DONE, TO_EXAMINE, TO_CUT = 0, 1, 2

_LONGEST_WORD = 24
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _DOT = ord(" "), ord(".")


@inlined
def _extend_hash(value: np.uint64, letter: int) -> np.uint64:
    return (value + np.uint64(letter)) * _MULTIPLIER


@inlined
def _slot(value: np.uint64) -> np.uint64:
    return value >> np.uint64(48)


@kernel
def list_words(letters: Letters, offsets: Offsets, reasons: Bits, listed: Bits) -> None:
    """Add each folded word's reason to `listed`, (TABLE_SIZE,). Spell beginnings backwards."""
    for word in range(len(reasons)):
        value = np.uint64(0)
        for place in range(offsets[word + 1] - 1, offsets[word] - 1, -1):
            value = _extend_hash(value, letters[place])
        listed[_slot(value)] |= reasons[word]


@inlined
def _reasons(letters: Letters, start: int, end: int, folded: Folding, listed: Bits) -> int:
    """Give the reasons for which a word is listed, or one of its endings or beginnings."""
    backward, forward, affixes = np.uint64(0), np.uint64(0), 0
    for n in range(end - start):
        backward = _extend_hash(backward, folded[letters[np.uint64(end - 1 - n)]])
        affixes |= listed[_slot(backward)] & NOTED_ENDING
        forward = _extend_hash(forward, folded[letters[np.uint64(start + n)]])
        affixes |= listed[_slot(forward)] & NOTED_BEGINNING
    return int(affixes | listed[_slot(backward)])


@inlined
def _skip(kinds: Bits, place: int, wanted: int) -> int:
    while kinds[np.uint64(place)] & wanted:
        place += 1
    return place


@kernel
def cut_passages(
    letters: Letters,
    offsets: Offsets,
    origins: Offsets,
    classes: Bits,
    folded: Folding,
    listed: Bits,
    short_word: int,
    kinds: Bits,
    spelled: Letters,
    spans: Offsets,
    states: Bits,
    firsts: Offsets,
) -> int:
    """Cut passages into tokens, and give the number of characters in `spelled`.

    Each passage must end in a space. `classes` and `folded` are (TABLE_SIZE,), by character. A dot
    after at most `short_word` letters is for the rules. `spelled` gets each token and a space, and
    `spans` its start and end, counted from its passage's origin: both need room for twice the
    `letters`. `states` gets what is left to do for each token, and `firsts`, (passages + 1,), each
    passage's first token. `kinds` is room for the class of each of the `letters`.
    """
    letters, folded, listed, kinds = borrowed((letters, folded, listed, kinds))
    for place, letter in enumerate(letters):
        kinds[place] = classes[letter] if letter < TABLE_SIZE else 0
    tokens = written = 0
    for passage in range(len(offsets) - 1):
        firsts[passage], start = tokens, offsets[passage]
        shift = origins[passage] - start
        while start < offsets[passage + 1]:
            if kinds[start] == SEPARATOR:
                start += 1
                continue
            word = _skip(kinds, start, OPENER)
            after = _skip(kinds, word, kinds[word] & _LETTER)
            stop = _skip(kinds, after, CLOSER)
            stop = _skip(kinds, stop + (kinds[stop] == STOP), CLOSER)
            is_plain = 0 < after - word <= _LONGEST_WORD and kinds[stop] == SEPARATOR
            reasons = _reasons(letters, word, after, folded, listed) if is_plain else 0
            if start < word or after < stop:
                is_brief = letters[after] == _DOT and after - word <= short_word
                is_plain = is_plain and not (is_brief or reasons & HOLDS_MARKS)
            while kinds[stop] != SEPARATOR:
                stop += 1

            while start < stop:
                if not is_plain:
                    last, state = stop, TO_CUT
                elif start == word:
                    noted = NOTED | NOTED_ENDING | NOTED_BEGINNING
                    noted |= NOTED_IF_CAPITAL if kinds[word] & CAPITAL else 0
                    last, state = after, TO_EXAMINE if reasons & noted else DONE
                else:
                    last = start + 1
                    is_noted = _reasons(letters, start, last, folded, listed) & NOTED
                    state = TO_EXAMINE if is_noted else DONE
                spans[2 * tokens], spans[2 * tokens + 1] = start + shift, last + shift
                states[tokens] = state
                for place in range(start, last):
                    spelled[np.uint64(written + place - start)] = letters[np.uint64(place)]
                written += last - start + 1
                spelled[written - 1] = _SPACE
                tokens, start = tokens + 1, last
    firsts[-1] = tokens
    return written
