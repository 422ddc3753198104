"""What a tagger makes of a corpus, gathered a chunk at a time so that memory stays small."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from geiton.active.words import Codes, FlatCorpus, Positions
from geiton.engines.base import Words
from geiton.runtime.progress import Progress, silent
from geiton.tagger import Tagger

CHUNK_WORDS = 20_000


class CorpusPredictions:
    """Each word's likeliest tags. Several taggers may each fill in their own sentences."""

    def __init__(self, words: FlatCorpus, width: int, tags: Sequence[str] = ()) -> None:
        self.words = words
        self.tags = list(dict.fromkeys([*tags, *filter(None, words.tags[1])]))
        """The given tags, the corpus's labels, and whatever else the taggers know."""
        self.candidates = np.full((len(words), width), -1, np.int32)
        """(words, width): indices into `tags`, the chosen tag first; -1 pads."""
        self.probabilities = np.zeros((len(words), width), np.float32)

    def fill(
        self, tagger: Tagger, sentences: NDArray[np.int64], progress: Progress = silent
    ) -> None:
        """Tag the sentences that have these indices."""
        done = 0
        for chunk, positions in self._chunks(sentences):
            progress(done / len(sentences), "Tagging")
            self._store(tagger, [self.words.sentences[index].forms for index in chunk], positions)
            done += len(chunk)

    def _store(self, tagger: Tagger, sentences: Words, positions: Positions) -> None:
        prediction = tagger.predict(sentences)
        width = min(self.candidates.shape[1], prediction.candidates.shape[1])
        numbers = self._numbers(prediction.tags)
        self.candidates[positions, :width] = numbers[prediction.candidates[:, :width]]
        self.probabilities[positions, :width] = prediction.probabilities[:, :width]

    def labels(self) -> Codes:
        """Give each word's own label as an index into `tags`, or -1."""
        codes, labels = self.words.tags
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        return np.array([numbers[label] if label else -1 for label in labels], np.int64)[codes]

    def tag(self, position: int, rank: int = 0) -> str | None:
        number = self.candidates[position, rank]
        return self.tags[number] if number >= 0 else None

    def _numbers(self, tags: Sequence[str]) -> NDArray[np.int32]:
        """Map another tag set onto ours. The last entry maps the pad -1 to itself."""
        self.tags = list(dict.fromkeys([*self.tags, *tags]))
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        return np.array([*(numbers[tag] for tag in tags), -1], np.int32)

    def _chunks(self, sentences: NDArray[np.int64]) -> Iterator[tuple[list[int], Positions]]:
        lengths = np.diff(self.words.offsets)[sentences]
        cuts = np.flatnonzero(np.diff(np.cumsum(lengths) // CHUNK_WORDS)) + 1
        for chunk in np.split(sentences, cuts):
            if len(chunk):
                yield chunk.tolist(), self.words.of_sentences(chunk)


class LemmaPredictions(CorpusPredictions):
    """Each word's chosen tag, with the probability of its lemma: 0 where there is none to give."""

    def _store(self, tagger: Tagger, sentences: Words, positions: Positions) -> None:
        tagged = [word for sentence in tagger.tag(sentences) for word in sentence]
        self.candidates[positions, 0] = self._numbers([word.tag for word in tagged])[:-1]
        self.probabilities[positions, 0] = [word.lemma_confidence or 0 for word in tagged]
