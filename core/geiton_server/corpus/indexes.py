"""Stores sentences, and keeps every index and count in step with them."""

import hashlib
from collections import Counter, defaultdict
from functools import lru_cache

from geiton import entities, labels
from geiton.document import LEMMAS, Labels, Sentence, normalised_key
from geiton.layers import kind_of
from geiton.settings import Layer
from geiton.text.spelling import Speller
from geiton.text.tokenizer.cleaning import surfaces
from geiton_server.corpus.changes import Duplicate, Duplicates, Entry
from geiton_server.corpus.tables import LAST, CorpusTables

PREFIX_DIGITS = 6
SERIAL_DIGITS = 7
BLOCK_DIGITS = PREFIX_DIGITS + SERIAL_DIGITS - 1
"""Sort keys that share so many hexadecimal digits are a block: sixteen sentences of a document."""
BLOCK_BYTES = BLOCK_DIGITS // 2
MAX_POSTINGS = 256
"""A term lists the first blocks that hold it. Past so many it is common enough to scan for."""
MAX_LISTED_DUPLICATES = 32
DOCUMENT_COUNTS = ("sentences", "words", "dev", "test")
"""What is counted for each document beside its labels. The last two count sentences by role."""

_NEUTRAL = Speller()
_SAME_LETTER = str.maketrans("\u0131ς", "iσ")


@lru_cache(maxsize=1 << 15)
def search_term(form: str) -> str:
    """Give the name under which a form is indexed, whatever the model's language."""
    return _NEUTRAL.bare(form).translate(_SAME_LETTER)


def text_key(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=9).hexdigest()


def member(entry: Entry) -> str:
    return f"{entry.sort_key} {entry.id}"


def blocks_of(postings: bytes) -> list[str]:
    return postings.hex(" ", BLOCK_BYTES).split()


def is_finished(sentence: Sentence, layer: str | None = None) -> bool:
    """Tell whether every word has a whole tag in a layer, by default the main one."""
    return all(tag and labels.is_whole(tag) for tag in sentence.labels(layer or sentence.main))


def whole(layer: str) -> str:
    """Name the count of the words that have a whole label in a layer."""
    return f"whole:{layer}"


def partly(layer: str) -> str:
    """Name the count of the words that have a partial label in a layer."""
    return f"partial:{layer}"


def verdicts(layer: Layer, suggested: Labels, held: Labels) -> Counter[str]:
    """Count a sentence's suggestions that its labels have `checked`, and those that are `right`.

    In a layer of spans they are entities, and one that is only among the labels is `missed`.
    """
    if not any(held):
        return Counter()
    if layer.kind != "span":
        pairs = zip(suggested, held, strict=True)
        agreed = [kind_of(layer).agree(guess, label) for guess, label in pairs if guess and label]
        return Counter(checked=len(agreed), right=sum(agreed))
    counts, labelled = Counter[str](), entities.spans(held)
    for span in entities.spans(suggested):
        own = slice(*span[:2])
        pairs = zip(suggested[own], held[own], strict=True)
        if None not in held[own] or any(label not in (None, guess) for guess, label in pairs):
            counts.update(checked=1, right=int(span in labelled))
    counts["missed"] = sum(set(suggested[a:b]) == {entities.OUTSIDE} for a, b, _ in labelled)
    return counts


class Indexer:
    """Call `finish` after the last `replace`."""

    def __init__(self, tables: CorpusTables) -> None:
        self._tables = tables
        self._blocks: defaultdict[str, set[str]] = defaultdict(set)
        self._forgotten: defaultdict[str, set[str]] = defaultdict(set)

    def replace(self, before: Entry | None, after: Entry | None) -> None:
        """Store a sentence's new state, or with None for `after`, forget it."""
        tables, either = self._tables, before or after
        assert either is not None
        tables.entries.put(either.id, after)
        listed = _memberships(after)
        for index, name in _memberships(before) ^ listed:
            tables.indexes[index].set(name, present=(index, name) in listed)
        old, new = (None if entry is None or entry.removed else entry for entry in (before, after))
        if not (old and new and (old.role, old.sort_key) == (new.role, new.sort_key)) and (
            old or new
        ):
            self._list_among_duplicates(either.key, old, new)
        if new and (
            not old or (old.sort_key, old.sentence.text) != (new.sort_key, new.sentence.text)
        ):
            self._index_words(new)
        for entry, sign in ((old, -1), (new, 1)):
            if entry is not None:
                self._count(entry, sign)

    def forget(self, entry: Entry) -> None:
        """Take a sentence out with its search terms, which `replace` leaves for an erasure."""
        self.replace(entry, None)
        self._forgotten[entry.sort_key[:BLOCK_DIGITS]].update(_spellings(entry.sentence))

    def finish(self) -> None:
        self._unlist_forgotten()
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

    def _unlist_forgotten(self) -> None:
        tables = self._tables
        by_term: defaultdict[str, set[str]] = defaultdict(set)
        for block, forms in self._forgotten.items():
            indexes = (tables.indexes[name] for name in ("order", "removed"))
            members = [name for index in indexes for name in index.between(block, block + LAST)]
            others = filter(None, tables.entries.peek([m.partition(" ")[2] for m in members]))
            staying = {search_term(form) for each in others for form in _spellings(each.sentence)}
            for term in set(map(search_term, forms)) - staying:
                by_term[term].add(block)
        tables.postings.load(by_term)
        for term, gone in by_term.items():
            blocks = blocks_of(tables.postings.get(term) or b"")
            if len(blocks) < MAX_POSTINGS:  # A full list also says that later blocks are unlisted.
                kept = "".join(block for block in blocks if block not in gone)
                tables.postings.put(term, bytes.fromhex(kept) or None)
        self._forgotten.clear()

    def _list_among_duplicates(self, key: str, old: Entry | None, new: Entry | None) -> None:
        tables = self._tables
        duplicates = tables.duplicates.get(key) or Duplicates()
        position = len(duplicates.listed)
        if old and _duplicate(old) in duplicates.listed:
            position = duplicates.listed.index(_duplicate(old))
            del duplicates.listed[position]
        elif old:
            self._count_repeat(duplicates, old, -1)
        if new and len(duplicates.listed) < MAX_LISTED_DUPLICATES:
            duplicates.listed.insert(position, _duplicate(new))
        elif new:
            self._count_repeat(duplicates, new, 1)
        is_empty = not (duplicates.listed or any(duplicates.more.values()))
        tables.duplicates.put(key, None if is_empty else duplicates)
        if is_empty and old:
            tables.texts.put(text_key(old.sentence.text), None)

    def _count_repeat(self, duplicates: Duplicates, entry: Entry, sign: int) -> None:
        name = f"{entry.key} {entry.role} {entry.document}\t{member(entry)}"
        self._tables.repeats.set(name, present=sign > 0)
        duplicates.more[entry.role] = duplicates.more.get(entry.role, 0) + sign

    def _index_words(self, entry: Entry) -> None:
        self._tables.texts.put(text_key(entry.sentence.text), entry.key)
        self._blocks[entry.sort_key[:BLOCK_DIGITS]].update(_spellings(entry.sentence))

    def _count(self, entry: Entry, sign: int) -> None:
        for name, count in (("sentences", 1), ("words", len(entry.sentence.forms))):
            self._add(entry, name, sign * count)
        if entry.role != "train":
            self._tables.progress.added[f"{entry.role} {entry.document}"] += sign
        self.count_labels(entry, sign)
        self._count_suggestions(entry, sign)

    def _count_suggestions(self, entry: Entry, sign: int) -> None:
        tables = self._tables
        for each in entry.suggestions:
            layer = tables.settings.layer(each.layer)
            given = Counter(filter(None, each.labels))
            for label, count in given.items():
                if tag := kind_of(layer).tag_in(label):
                    tables.suggested_tags.added[f"{layer.name} {tag}"] += sign * count
            counts = verdicts(layer, each.labels, entry.sentence.labels(layer.name))
            for measure, count in (+counts + Counter(words=given.total())).items():
                name = f"{entry.role} {measure} {layer.name} {each.source}"
                tables.suggestions.added[name] += sign * count

    def count_labels(self, entry: Entry, sign: int) -> None:
        """Count a sentence's labels and whether it is held out or, with the sign -1, uncount."""
        tables, sentence = self._tables, entry.sentence
        if entry.role != "train":
            tables.held_out.added[normalised_key(sentence.forms)] += sign
        for name, column in sentence.layers.items():
            partial, kind = 0, kind_of(tables.settings.layer(name))
            for label, count in Counter(filter(None, column)).items() if name != LEMMAS else ():
                if tag := kind.tag_in(label):
                    tables.tags.added[f"{name} {tag}"] += sign * count
                partial += 0 if kind.is_whole(label) else count
            self._add(entry, whole(name), sign * (sentence.count(name) - partial))
            if partial:
                tables.sizes.added[f"{entry.role} {partly(name)}"] += sign * partial

    def _add(self, entry: Entry, name: str, amount: int) -> None:
        if amount:
            self._tables.sizes.added[f"{entry.role} {name}"] += amount
            self._tables.progress.added[f"{name} {entry.document}"] += amount


def _spellings(sentence: Sentence) -> tuple[str, ...]:
    """Give the forms by which a sentence is found: its words, and its multiword tokens."""
    has_tokens = len(set(sentence.spans)) < len(sentence.spans)
    return (*sentence.forms, *surfaces(sentence)) if has_tokens else sentence.forms


def _duplicate(entry: Entry) -> Duplicate:
    return Duplicate(entry.id, entry.role, entry.document)


def _memberships(entry: Entry | None) -> set[tuple[str, str]]:
    """Give the indexes that list a sentence, each with its member there."""
    if entry is None:
        return set()
    if entry.removed:
        names = ["removed"]
    elif entry.role != "train":
        names = ["order", entry.role]
    else:
        names = ["order", "labelled" if entry.sentence.layers else "pool"]
        names += ["suggested"] if entry.suggestions else []
    return {(name, member(entry)) for name in names}
