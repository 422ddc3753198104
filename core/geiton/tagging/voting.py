"""From an engine's neighbours to each word's tags and evidence."""

import copy
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import WIDTH, Engine, Voters, Words, batches
from geiton.labels.tagset import TagSet
from geiton.results import DECIDED_BY, Prediction
from geiton.runtime.compiled import one_thread
from geiton.settings.learned import MAX_VOTERS
from geiton.tagging import evidence, foreign, symbols
from geiton.tagging.confidence import Calibration, uncertainty
from geiton.tagging.decoding import EntityDecoder
from geiton.tagging.memory import Memory, StoredSentence

_Tags = NDArray[np.int32]
_Shares = NDArray[np.float32]
_STAND_IN_SHAPE = (4096, 32)
_LABEL, _SEQUENCE = DECIDED_BY.index("label"), DECIDED_BY.index("sequence")
_CORRECTION, _SPELLING = DECIDED_BY.index("correction"), DECIDED_BY.index("spelling")


class _Choice(NamedTuple):
    """The tags of one batch of words, and how they came about."""

    tags: _Tags
    shares: _Shares
    decided_by: NDArray[np.int8]
    voters: Voters
    voted: _Tags
    """(words, voters): the tag that each voted for."""
    winners: _Tags
    """(words,): the vote's own tag, before any other rule."""


class Voter:
    """An engine, the memory that it searches, and the rules that make tags of what it finds."""

    def __init__(self, engine: Engine, memory: Memory, calibration: Calibration) -> None:
        self.engine, self.memory, self._calibration = engine, memory, calibration
        self._list_tags()
        self._study_forms()

    def _list_tags(self) -> None:
        labels, counts = self.memory.labels, self.memory.counts
        live = list(compress(labels, counts.tolist()))
        self._symbol = None if self._calibration.say else symbols.default_tag(live)
        self.tagset = TagSet(labels, counts, self._symbol)
        self._decoder = EntityDecoder.of(self.tagset.tags)

    def _take(self, memory: Memory) -> None:
        same = memory.labels == self.memory.labels
        same = same and np.array_equal(memory.counts > 0, self.memory.counts > 0)
        self.memory = memory
        if not same:
            self._list_tags()
        self._study_forms()

    def _study_forms(self) -> None:
        self._symbols = symbols.SymbolRule(self.memory, self._symbol)
        self._is_foreign = foreign.ForeignTest(self.memory)

    def for_corpus(self) -> Self:
        new = copy.copy(self)
        new.engine = self.engine.for_corpus()
        return new

    def amend(self, records: Sequence[StoredSentence]) -> Self:
        new = copy.copy(self)
        memory, added, removed = self.memory.amend(records)
        with one_thread():
            new.engine = self.engine.amend(added, removed)
        new._take(memory)
        return new

    def renamed(self, names: Mapping[str, str]) -> Self:
        new = copy.copy(self)
        new._take(self.memory.renamed(names))
        return new

    def predict(self, sentences: Words, *, vectors: bool = False, neighbors: int = 0) -> Prediction:
        offsets = _offsets(sentences)
        words = int(offsets[-1])
        tags, shares = np.empty((words, WIDTH), np.int32), np.empty((words, WIDTH), np.float32)
        (known, unlike), decided_by = np.empty((2, words), np.bool_), np.empty(words, np.int8)
        embeddings, end = None, 0
        listed: list[evidence.Neighbors] = []
        with one_thread():
            for batch in batches([forms for forms in sentences if len(forms)]):
                spelled = self.memory.respeller.words(batch)
                seen = self.memory.seen(spelled)
                here = slice(end, end := end + len(seen))
                choice = self._choose(batch, spelled, seen)
                tags[here], shares[here], decided_by[here] = choice[:3]
                known[here] = seen > 0
                unlike[here] = self._is_foreign(spelled, known[here])
                if neighbors:
                    listed += self._neighbors(batch, spelled, choice, neighbors)
                if vectors:
                    found = self._vectors(spelled, tags[here], shares[here])
                    if embeddings is None:
                        embeddings = np.empty((words, found.shape[1]), np.float32)
                    embeddings[here] = found
        if vectors and embeddings is None:
            embeddings = np.empty((0, 0), np.float32)
        if unlike.any() and not self._calibration.say:
            shares[unlike & ~known & (decided_by != _SPELLING)] *= foreign.CONFIDENCE
        return Prediction(
            *(self.tagset.tags, offsets, tags, shares, uncertainty(shares), known, embeddings),
            decided_by=decided_by,
            foreign=unlike,
            neighbors=listed if neighbors else None,
        )

    def _choose(self, sentences: Words, spelled: Words, seen: _Shares) -> _Choice:
        matches = self.engine.match(spelled, WIDTH)
        voters, shares = matches.voters, self._calibration.probabilities(matches, seen)
        tags, shares = self.tagset.share_out(matches.labels, shares)
        np.maximum(tags[:, 0], 0, out=tags[:, 0])  # With every example gone, any tag will do.
        voted = self.tagset.tally(voters.labels, voters.votes, tags, shares, self._calibration.say)
        winners, decided_by = tags[:, 0].copy(), voters.corrected * np.int8(_CORRECTION)
        for word, tag, share in self._by_spelling(spelled, seen):
            if tag != tags[word, 0]:
                decided_by[word] = _SPELLING
                _put_first(tag, share, tags[word], shares[word])
        for word, label in self._own_labels(sentences):
            decided_by[word] = _LABEL
            self._obey(label, tags[word], shares[word])
        if self._decoder:
            free, before = decided_by != _LABEL, tags[:, 0]
            tags, shares = self._decoder.decode(tags, shares, _offsets(sentences), ~free)
            decided_by[tags[:, 0] != before] = _SEQUENCE
        return _Choice(tags, shares, decided_by, voters, voted, winners)

    def _neighbors(
        self, sentences: Words, spelled: Words, choice: _Choice, count: int
    ) -> list[evidence.Neighbors]:
        """List each word's voters. Its own label in this very sentence is the nearest of all."""
        memory, tags = self.memory, self.tagset.tags
        listed = evidence.list_voters(
            memory, choice.voters, choice.voted, tags, choice.winners, count
        )
        if count > MAX_VOTERS:
            listed = evidence.add_nearest(
                memory, listed, self.engine.nearest(spelled, count), count
            )
        if (choice.decided_by == _LABEL).any():
            chosen = choice.tags[:, 0].tolist()
            for first, forms in zip(_offsets(sentences).tolist(), sentences, strict=False):
                for index, example in memory.own_examples(forms).items():
                    word, own = first + index, memory.neighbor(example, 0.0)
                    listed[word] = evidence.led_by(own, tags[chosen[word]], listed[word], count)
        return listed

    def _by_spelling(self, spelled: Words, seen: _Shares) -> Iterator[tuple[int, int, float]]:
        if not self._calibration.say:
            unknown = seen == 0
            forms = list(compress(chain.from_iterable(spelled), unknown.tolist()))
            words = np.flatnonzero(unknown)
            for place, tag, share in self._symbols.tags(forms):
                yield int(words[place]), self.tagset.numbers[tag], share

    def _own_labels(self, sentences: Words) -> Iterator[tuple[int, str]]:
        first = 0
        for forms in sentences:
            for index, label in self.memory.labels_of(forms).items():
                yield first + index, label
            first += len(forms)

    def _obey(self, label: str, tags: _Tags, shares: _Shares) -> None:
        """Make one word's candidates agree with the label that it has in this very sentence."""
        if label in self.tagset.rows:
            fits = self.tagset.fitting[self.tagset.rows[label], tags] & (tags >= 0)
            kept = tags[fits] if fits.any() else [self.tagset.plainest(label)]
            open_question = self.tagset.fitting[self.tagset.rows[label]].sum() > len(kept)
            elsewhere = max(1 - shares.sum(), 1e-6) if open_question else 0
            odds = shares[fits] + 1e-9 if fits.any() else np.array([elsewhere / 2 or 1])
            tags[:], shares[:] = -1, 0
            tags[: len(kept)], shares[: len(kept)] = kept, odds / (odds.sum() + elsewhere)
        else:
            tags[:], shares[:] = -1, 0
            tags[0], shares[0] = self.tagset.numbers[label], 1

    def _vectors(self, spelled: Words, tags: _Tags, shares: _Shares) -> NDArray[np.float32]:
        """Give the engine's vectors, or else ones that are alike for like tags and spelling."""
        vectors = self.engine.vectors(spelled)
        if vectors is not None:
            return vectors
        forms = [form.lower() for form in chain.from_iterable(spelled)]
        mixed = np.einsum("wk,wkd->wd", np.sqrt(shares), _random_vectors(self.tagset.tags)[tags])
        mixed += 0.4 * (
            _random_vectors(forms) + _random_vectors([f"-{form[-2:]}" for form in forms])
        )
        unit: NDArray[np.float32] = mixed / np.linalg.norm(mixed, axis=1, keepdims=True)
        return unit


def _put_first(tag: int, share: float, tags: _Tags, shares: _Shares) -> None:
    """Give one word a tag with this probability. Its other candidates share what is left."""
    others = np.flatnonzero(tags != tag)[: len(tags) - 1]
    tags[1:], shares[1:] = tags[others], shares[others] * min(share, 1 - share)
    tags[0], shares[0] = tag, share


def _offsets(sentences: Words) -> NDArray[np.int64]:
    return np.array([0, *accumulate(map(len, sentences))], np.int64)


def _random_vectors(names: Sequence[str]) -> NDArray[np.float32]:
    """Give each name a random vector of its own."""
    codes = [zlib.crc32(name.encode(errors="surrogatepass")) for name in names]
    return _random_table().take([code % _STAND_IN_SHAPE[0] for code in codes], axis=0)


@cache
def _random_table() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(_STAND_IN_SHAPE, np.float32)
