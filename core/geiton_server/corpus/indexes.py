"""Stores sentences, and keeps every index and count in step with them."""

import hashlib
from collections import Counter, defaultdict
from functools import lru_cache

from geiton import labels
from geiton.document import Sentence
from geiton.text.spelling import Speller
from geiton_server.corpus.changes import Entry, Twin, Twins
from geiton_server.corpus.tables import CorpusTables

PREFIX_DIGITS = 6
SERIAL_DIGITS = 7
BLOCK_DIGITS = PREFIX_DIGITS + SERIAL_DIGITS - 1
"""Places that agree in so many hexadecimal digits are a block: sixteen sentences of a document."""
BLOCK_BYTES = BLOCK_DIGITS // 2
MAX_POSTINGS = 256
"""A term lists the first blocks that hold it. Past so many it is common enough to scan for."""
MAX_LISTED_TWINS = 32
COUNTS = ("sentences", "words", "labelled", "partial", "lemmas")
PROGRESS = ("sentences", "words", "labelled", "lemmas", "dev", "test")
"""What is counted for each document; the last two are its sentences of those roles."""

_NEUTRAL = Speller()
_SAME_LETTER = str.maketrans("\u0131ς", "iσ")


@lru_cache(maxsize=1 << 15)
def search_term(form: str) -> str:
    """Give the name under which a form is indexed, whatever the model's language."""
    return _NEUTRAL.bare(form).translate(_SAME_LETTER)


def text_key(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=9).hexdigest()


def member(entry: Entry) -> str:
    return f"{entry.place} {entry.id}"


def blocks_of(postings: bytes) -> list[str]:
    return postings.hex(" ", BLOCK_BYTES).split()


def is_finished(sentence: Sentence) -> bool:
    """Tell whether every word has a whole tag."""
    return all(tag and labels.is_whole(tag) for tag in sentence.tags)


class Indexer:
    """Call `finish` after the last `replace`."""

    def __init__(self, tables: CorpusTables) -> None:
        self._tables = tables
        self._blocks: defaultdict[str, set[str]] = defaultdict(set)

    def replace(self, before: Entry | None, after: Entry | None) -> None:
        """Store a sentence's new state, or with None for `after`, forget it."""
        tables, either = self._tables, before or after
        assert either is not None
        tables.entries.put(either.id, after)
        old_places, new_places = _shelved(before), _shelved(after)
        for shelf, name in old_places ^ new_places:
            tables.shelves[shelf].set(name, present=(shelf, name) in new_places)
        old, new = (None if entry is None or entry.removed else entry for entry in (before, after))
        if not (old and new and (old.role, old.place) == (new.role, new.place)) and (old or new):
            self._list_among_twins(either.key, old, new)
        if new and (not old or (old.place, old.sentence.text) != (new.place, new.sentence.text)):
            self._index_words(new)
        for entry, sign in ((old, -1), (new, 1)):
            if entry is not None:
                self._count(entry, sign)

    def finish(self) -> None:
        postings = self._tables.postings
        by_term: defaultdict[str, set[str]] = defaultdict(set)
        for block, forms in self._blocks.items():
            for form in forms:
                by_term[search_term(form)].add(block)
        postings.load(by_term)
        for term, blocks in by_term.items():
            stored = postings.get(term) or b""
            last, first = stored[-BLOCK_BYTES:].hex(), min(blocks)
            if first <= last:
                merged = bytes.fromhex("".join(sorted(blocks.union(blocks_of(stored)))))
            else:
                merged = stored + bytes.fromhex("".join(sorted(blocks)))
            if (kept := merged[: MAX_POSTINGS * BLOCK_BYTES]) != stored:
                postings.put(term, kept)
        self._blocks.clear()

    def _list_among_twins(self, key: str, old: Entry | None, new: Entry | None) -> None:
        tables = self._tables
        twins = tables.twins.get(key) or Twins()
        position = len(twins.listed)
        if old and _twin(old) in twins.listed:
            position = twins.listed.index(_twin(old))
            del twins.listed[position]
        elif old:
            self._count_repeat(twins, old, -1)
        if new and len(twins.listed) < MAX_LISTED_TWINS:
            twins.listed.insert(position, _twin(new))
        elif new:
            self._count_repeat(twins, new, 1)
        is_empty = not (twins.listed or any(twins.more.values()))
        tables.twins.put(key, None if is_empty else twins)
        if is_empty and old:
            tables.texts.put(text_key(old.sentence.text), None)

    def _count_repeat(self, twins: Twins, entry: Entry, sign: int) -> None:
        name = f"{entry.key} {entry.role} {entry.document}\t{member(entry)}"
        self._tables.repeats.set(name, present=sign > 0)
        twins.more[entry.role] = twins.more.get(entry.role, 0) + sign

    def _index_words(self, entry: Entry) -> None:
        sentence = entry.sentence
        self._tables.texts.put(text_key(sentence.text), entry.key)
        forms = self._blocks[entry.place[:BLOCK_DIGITS]]
        forms.update(sentence.forms)
        if len(set(sentence.spans)) < len(sentence.spans):
            forms.update(sentence.text[start:end] for start, end in sentence.spans)

    def _count(self, entry: Entry, sign: int) -> None:
        tables, sentence = self._tables, entry.sentence
        tags = Counter(filter(None, sentence.tags)) if sentence.labelled else {}
        whole = sum(count for tag, count in tags.items() if labels.is_whole(tag))
        counts = {
            "sentences": 1,
            "words": len(sentence.forms),
            "labelled": whole,
            "partial": sentence.labelled - whole,
            "lemmas": len(sentence.lemmas) - sentence.lemmas.count(None),
            entry.role: 1,
        }
        for tag, count in tags.items():
            tables.tags.added[tag] += sign * count
        for name, count in counts.items():
            if count and name in COUNTS:
                tables.sizes.added[f"{entry.role} {name}"] += sign * count
            if count and name in PROGRESS:
                tables.progress.added[f"{name} {entry.document}"] += sign * count


def _twin(entry: Entry) -> Twin:
    return Twin(entry.id, entry.role, entry.document)


def _shelved(entry: Entry | None) -> set[tuple[str, str]]:
    if entry is None:
        return set()
    sentence = entry.sentence
    if entry.removed:
        shelves = ["removed"]
    elif entry.role != "train":
        shelves = ["order", entry.role]
    else:
        shelves = ["order"]
        shelves += ["labelled"] if sentence.labelled or sentence.lemmas else []
        shelves += [] if is_finished(sentence) else ["pool"]
    return {(shelf, member(entry)) for shelf in shelves}
