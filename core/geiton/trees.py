"""Dependency trees. An arc is a word's head, counted from 1, and its relation, as in `3:nsubj`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count

Arc = tuple[int, str]
ROOT = 0
ROOT_RELATION, UNSPECIFIED = "root", "dep"


def spelled(arc: Arc) -> str:
    return f"{arc[0]}:{arc[1]}"


def parse_arc(label: str) -> Arc:
    head, _, relation = label.partition(":")
    return int(head), relation


@lru_cache(maxsize=1 << 10)
def universal(relation: str) -> str:
    """Drop a relation's subtype: `nsubj:pass` gives `nsubj`."""
    return relation.partition(":")[0]


def topmost(heads: Sequence[int], words: range) -> int:
    """Find the first of some words, counted from 0, that is nearest the root."""

    def depth(word: int) -> int:
        steps = 0
        while heads[word] != ROOT and steps < len(heads):
            word, steps = heads[word] - 1, steps + 1
        return steps

    is_among_siblings = len({heads[word] for word in words}) == 1
    return words[0] if is_among_siblings else min(words, key=depth)


def completed(given: Sequence[Arc | None], predicted: Sequence[Arc]) -> list[Arc]:
    """Fill the gaps among some arcs from a predicted tree, with no cycle and no second root.

    Where a word's predicted head is already below it, it takes that head's place in the tree. A
    relation `_` is a gap too.

        completed([None, (1, "flat")], [(2, "nmod"), (0, "root")])  # [(0, 'root'), (1, 'flat')]
    """
    arcs = dict(enumerate(given, 1))
    root = next((word for word, arc in arcs.items() if arc and arc[0] == ROOT), None)
    above = {word: arc[0] for word, arc in arcs.items() if arc}

    def top(word: int) -> int:
        path: list[int] = []
        while word in above and len(path) <= len(given):  # The given arcs may have a cycle.
            path.append(word)
            word = above[word]
        above.update(dict.fromkeys(path, word))
        return word

    tree = []
    for word, arc in arcs.items():
        if arc is None:
            arc = predicted[word - 1]
            while top(arc[0]) == word:
                arc = predicted[arc[0] - 1]
            if arc[0] == ROOT:
                arc, root = (root, "dep") if root else arc, root or word
            above[word] = arc[0]
        elif arc[1] == "_":
            is_agreed = arc[0] == predicted[word - 1][0]
            arc = predicted[word - 1] if is_agreed else (arc[0], "dep" if arc[0] else "root")
        tree.append(arc)
    return tree


# Base noun phrases, from the universal relations and parts of speech alone.

_NOUNS = frozenset(["NOUN", "PROPN", "PRON"])
_OF_NOMINALS = frozenset(["nsubj", "obj", "iobj", "obl", "nmod", "appos", "vocative", "dislocated"])
_MODIFIERS = frozenset(["det", "amod", "nummod", "clf", "compound", "flat", "fixed", "goeswith"])
_OF_CLAUSES = frozenset(["nsubj", "csubj", "cop", "aux", "mark", "case", "parataxis"])
"""These depend on a noun from outside its phrase."""
_OF_HEAVY_NOUNS = frozenset(["acl", "conj", "appos", "nsubj", "obj", "obl"])
"""A possessor that has one of these is a phrase of its own."""
_PAIRS = dict(zip("([\"'«“‘「《", ")]\"'»”’」》", strict=True))


def noun_phrases(
    forms: Sequence[str], upos: Sequence[str | None], heads: Sequence[int], relations: Sequence[str]
) -> list[tuple[int, int, int]]:
    """Give each base noun phrase's first word, its noun, and the word after its last, from 0.

    A phrase is a noun, name or pronoun with its determiners, adjectives, numerals and compounds,
    and with a possessor that comes first or is a lone pronoun. A preposition, a clause and any
    other noun that follows stay outside. Phrases do not overlap.

        noun_phrases(["με", "τρένο"], ["ADP", "NOUN"], [2, 0], ["case", "root"])  # [(1, 1, 2)]
    """
    parents, kinds = [head - 1 for head in heads], list(map(universal, relations))
    nominal = _nominals(parents, kinds, upos)
    owners = _owners(parents, relations, upos, nominal)
    firsts = dict(zip(reversed(owners), reversed(range(len(owners))), strict=True))
    found: list[tuple[int, int, int]] = []
    for noun in compress(count(), nominal):
        owner, first, last = owners[noun], noun, noun
        # A name that another phrase parts from its title is a phrase of its own.
        if owner > noun or not nominal[owner] or (found and noun < found[-1][2]):
            continue
        for word in range(noun + 1, len(owners)):
            if owners[word] == owner:
                last = word
            elif kinds[word] not in ("punct", "cc") or owners[parents[word]] != owner:
                break
        # Whatever stands between a noun and its article is part of the phrase.
        for word in reversed(range(firsts.get(noun, noun), noun)):
            is_outside = parents[word] == noun and kinds[word] in _OF_CLAUSES
            if is_outside or not firsts[noun] <= parents[word] <= last:
                break
            if owners[word] == noun:
                first = word
        if "punct" in kinds[first:last]:
            first, last = _with_closed_quotes(first, last, forms)
        while found and found[-1][1] >= first:
            found.pop()
        found.append((max(first, found[-1][2]) if found else first, noun, last + 1))
    return found


def _nominals(parents: list[int], kinds: list[str], upos: Sequence[str | None]) -> list[bool]:
    """Beside nouns, take a word in a noun's role with an article, a name or no part of speech."""
    nominal = list(map(_NOUNS.__contains__, upos))
    marked = {
        parent
        for parent, kind, is_noun in zip(parents, kinds, nominal, strict=True)
        if kind == "det" or (is_noun and kind in ("flat", "compound"))
    }
    for word, tag in enumerate(upos):
        if not nominal[word] and (tag in (None, "X") or word in marked):
            is_conjunct = kinds[word] == "conj" and nominal[parents[word]]
            nominal[word] = is_conjunct or kinds[word] in _OF_NOMINALS
    return nominal


def _owners(
    parents: list[int], relations: Sequence[str], upos: Sequence[str | None], nominal: list[bool]
) -> list[int]:
    """Give the word that each word modifies, through any other modifiers, or else the word."""
    owners, kinds = list(range(len(parents))), list(map(universal, relations))
    heavy = set(compress(parents, map(_OF_HEAVY_NOUNS.__contains__, kinds)))
    for word, parent, kind in zip(count(), parents, kinds):
        if kind in _MODIFIERS:
            is_part = True
        elif kind == "nmod" and nominal[parent]:
            is_next = word == parent - 1 or (word == parent + 1 and upos[word] == "PRON")
            is_possessor = relations[word] == "nmod:poss" and word < parent and word not in heavy
            is_part = is_possessor or (is_next and word not in parents)
        else:  # As in "very old" and "old and wise".
            is_part = kind in ("advmod", "conj") and kinds[parent] in ("amod", "nummod", "compound")
        if is_part and parent >= 0:
            owners[word] = parent
    for _ in range(len(owners).bit_length()):
        if owners == (owners := list(map(owners.__getitem__, owners))):
            break
    return owners


def _with_closed_quotes(first: int, last: int, forms: Sequence[str]) -> tuple[int, int]:
    """Add a quotation mark or bracket at either end, whose partner is in the phrase."""
    for opening, closing in _PAIRS.items():
        inside = forms[first : last + 1]
        if (inside.count(opening) + inside.count(closing) * (opening != closing)) % 2:
            if closing in forms[last + 1 : last + 2]:
                last += 1
            elif first and forms[first - 1] == opening:
                first -= 1
    return first, last
