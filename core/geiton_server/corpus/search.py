"""Searching a corpus by form, phrase, tag and lemma."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain, compress, count
from typing import Literal, NamedTuple

from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, Role, Sentence
from geiton.layers import kind_of
from geiton.settings import BUILT_IN_LAYERS
from geiton.text.spelling import Speller
from geiton.text.tokenizer.cleaning import surfaces
from geiton_server.corpus.changes import Entry
from geiton_server.corpus.indexes import BLOCK_BYTES, MAX_POSTINGS, blocks_of, search_term
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tables import LAST

MAX_COUNTED_SENTENCES = 20_000
"""A search that has more sentences than this to look through stops once its page is full."""
BLOCK_SENTENCES = 16
Test = Callable[[str | None], bool]
Hit = tuple[Entry, list[int]]


@dataclass(frozen=True)
class SearchQuery:
    """Words must fit all the terms given.

    `form` and `lemma` ignore case and accents, and `*` stands for any letters. A `form` is also a
    multiword token or, with spaces, a phrase. `tag` lists parts that a label must have, as `NOUN`,
    `NOUN|Case=Gen` or `Case=Gen`; with `exact`, it is the whole label. In syntax it is a
    relation, which without `exact` takes in its subtypes.
    """

    form: str | None = None
    tag: str | None = None
    layer: str | None = None
    """The layer that `tag` and `state` are about; by default the main one."""
    has_spans: bool = False
    """Whether that is a layer of spans, where `tag` may be just a type."""
    exact: bool = False
    lemma: str | None = None
    state: Literal["labelled", "unlabelled"] | None = None
    role: Role | None = None
    documents: Sequence[str] | None = None

    @property
    def is_about_words(self) -> bool:
        return any((self.form, self.tag, self.lemma, self.state))


class SearchPage(NamedTuple):
    hits: list[Hit]
    total: int
    """The sentences that fit, or unless `is_exact`, those that were found before stopping."""
    matches: int
    """The words that fit in those."""
    offset: int
    """How many of them come before the page."""
    next_start: str | None
    """The sort key of the first after the page."""
    is_exact: bool = True


def search(
    ledger: Ledger, query: SearchQuery, speller: Speller, skip: int, limit: int, start: str = ""
) -> SearchPage:
    """Give a page of the sentences that have words which fit, and those words.

    It begins after `skip` of them, and not before the sort key `start`.
    """
    if not (query.is_about_words or query.role == "train" or ledger.import_in_progress):
        return _listed(ledger, query, skip, limit, start)
    members, size = _candidates(ledger, query)
    hits: list[Hit] = []
    total, matches, offset, following = 0, 0, 0, None
    for total, (entry, words) in enumerate(matching(ledger.read(members), query, speller), 1):
        matches += len(words)
        if total <= skip or entry.sort_key < start:
            offset += 1
        elif len(hits) < limit:
            hits.append((entry, words))
        elif following is None:
            following = entry.sort_key
            if size > MAX_COUNTED_SENTENCES:
                return SearchPage(hits, total, matches, offset, following, is_exact=False)
    return SearchPage(hits, total, matches, offset, following)


def matching(entries: Iterable[Entry], query: SearchQuery, speller: Speller) -> Iterator[Hit]:
    phrase = [_spelling_test(part, speller) for part in (query.form or "").split()]
    whole = _spelling_test(query.form, speller) if len(phrase) > 1 else None
    tag_fits = _tag_test(query)
    lemma_fits = _spelling_test(query.lemma, speller) if query.lemma else None
    for entry in entries:
        if query.role not in (None, entry.role):
            continue
        sentence = entry.sentence
        tags, lemmas = sentence.labels(query.layer or sentence.main), sentence.labels(LEMMAS)
        words: Iterable[int] = range(len(sentence.forms)) if query.is_about_words else ()
        if phrase:
            words = _phrase_words(sentence, phrase, whole)
        found = [
            word
            for word in words
            if tag_fits(tags[word]) and (lemma_fits is None or lemma_fits(lemmas[word]))
        ]
        if found or not query.is_about_words:
            yield entry, found


def _listed(ledger: Ledger, query: SearchQuery, skip: int, limit: int, start: str) -> SearchPage:
    """Page through sentences by their position in the index, reading only those of the page."""
    index, bounds = ledger.tables.indexes[query.role or "order"], ledger.bounds(query.documents)
    before = (index.ranks(low, min(high, start)) for low, high in bounds if low < start)
    skip = max(skip, sum(map(len, before)))
    ranks: list[int] = []
    total = 0
    for stretch in (index.ranks(*each) for each in bounds):
        ranks += stretch[max(skip - total, 0) : max(skip + limit + 1 - total, 0)]
        total += len(stretch)
    members = index.at(ranks)
    hits: list[Hit] = [(entry, []) for entry in ledger.read(members[:limit])]
    following = members[limit].partition(" ")[0] if members[limit:] else None
    return SearchPage(hits, total, 0, min(skip, total), following)


def _candidates(ledger: Ledger, query: SearchQuery) -> tuple[Iterator[str], int]:
    """Choose the fewest sentences that hold all hits. Also gives about how many those are."""
    names = ["order"]
    if query.role in ("dev", "test"):
        names = [query.role]
    elif query.tag or query.lemma or query.state == "labelled":
        names = ["labelled", "dev", "test"]
    indexes, bounds = ledger.tables.indexes, ledger.bounds(query.documents)
    size = sum(len(indexes[name].ranks(*each)) for name in names for each in bounds)
    if not (query.form and query.form.split()):
        return ledger.members(names, query.documents), size
    blocks, rest = _blocks(ledger, query.form)
    blocks = [block for block in blocks if any(low <= block < high for low, high in bounds)]
    if 0 < size <= len(blocks) * BLOCK_SENTENCES:
        return ledger.members(names, query.documents), size
    listed = chain.from_iterable(indexes["order"].between(block, block + LAST) for block in blocks)
    if rest is None:
        return listed, len(blocks) * BLOCK_SENTENCES
    return chain(listed, ledger.members(names, query.documents, start=rest)), size


def _blocks(ledger: Ledger, form: str) -> tuple[list[str], str | None]:
    """Give the blocks that may hold a form or phrase, and the sort key from which all may."""
    parts = [_postings(ledger, part) for part in form.split()]
    ends = [end for _, end in parts]
    blocks, rest = min(parts, key=lambda part: len(part[0]))
    if None not in ends:
        blocks, rest = max(parts, key=lambda part: str(part[1]))
    elif rest is not None:
        blocks, rest = parts[ends.index(None)]
    if len(parts) > 1:  # One word may hold a space.
        blocks = blocks | _postings(ledger, " ".join(form.split()))[0]
    return sorted(block for block in blocks if rest is None or block < rest), rest


def _postings(ledger: Ledger, form: str) -> tuple[set[str], str | None]:
    table, term = ledger.tables.postings, search_term(form)
    if "*" not in term:
        lists = [table.get(term) or b""]
    elif len(term.replace("*", "")) < 2:
        return set(), ""  # It fits so many words that their lists would cost more than a scan.
    else:
        pattern = re.sub(r"([?\[\]\\])", r"\\\1", term)
        lists = [postings for _, postings in table.values(pattern)]
    cut = [p[-BLOCK_BYTES:].hex() + LAST for p in lists if len(p) >= MAX_POSTINGS * BLOCK_BYTES]
    return {block for postings in lists for block in blocks_of(postings)}, min(cut, default=None)


def _phrase_words(sentence: Sentence, phrase: Sequence[Test], whole: Test | None) -> list[int]:
    """Find the words of each place where the phrase stands, read as words or as tokens."""
    forms, length = sentence.forms, len(phrase)
    found = set(compress(count(), map(whole, forms))) if whole else set()
    found.update(word for start in _starts(forms, phrase) for word in range(start, start + length))
    if len(set(sentence.spans)) < len(sentence.spans):
        spans = list(dict.fromkeys(sentence.spans))
        for start in _starts(list(surfaces(sentence)), phrase):
            stretch = spans[start : start + length]
            found.update(word for word, span in enumerate(sentence.spans) if span in stretch)
    return sorted(found)


def _starts(forms: Sequence[str], phrase: Sequence[Test]) -> list[int]:
    starts = list(compress(range(len(forms) - len(phrase) + 1), map(phrase[0], forms)))
    for offset, fits in enumerate(phrase[1:], 1):
        starts = [start for start in starts if fits(forms[start + offset])]
    return starts


def _spelling_test(wanted: str | None, speller: Speller) -> Test:
    def plain(form: str) -> str:
        return speller.bare(form).replace("ς", "σ")

    # Only the star is special: a question mark or a bracket is a word that people search for.
    pattern = plain(" ".join((wanted or "").split())).replace("[", "[[]").replace("?", "[?]")
    return cache(lambda found: found is not None and fnmatchcase(plain(found), pattern))


def _tag_test(query: SearchQuery) -> Test:
    wanted = set(query.tag.casefold().split("|")) if query.tag else set()
    kind = kind_of(BUILT_IN_LAYERS[SYNTAX if query.layer == SYNTAX else MORPHOLOGY])

    @cache
    def fits(found: str | None) -> bool:
        labelled = found is not None and kind.is_whole(found)
        if query.state is not None and labelled != (query.state == "labelled"):
            return False
        if query.layer == SYNTAX and wanted:
            relation = (found or "").casefold().partition(":")[2]
            return wanted <= {relation, relation if query.exact else relation.partition(":")[0]}
        parts = set((found or "").casefold().split("|"))
        if query.exact and wanted:
            return wanted == parts
        return wanted <= parts or (query.has_spans and wanted == {part[2:] for part in parts})

    return fits
