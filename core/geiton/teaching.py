"""Teach the fast engine with the pretrained one (knowledge distillation; Hinton et al., 2015).

The teacher learns the labels and tags the raw text, part by part. The pupil then learns from the
labels and those guesses. `teach` does it all; a server shares the steps among its workers.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton import bases, modelfile, training
from geiton.bases import BaseLike, Source
from geiton.document import Sentence
from geiton.engines.base import Words, batches
from geiton.errors import InvalidInputError
from geiton.progress import Progress, portion, silent
from geiton.results import Prediction
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.text.lexicon import Lexicon
from geiton.voting import uncertainty

# A teacher's guesses, kept so that the slow work is done once, in parts, by any process.


KEPT = 4
"""The likeliest tags that are kept for each word. The rest have next to no probability."""


def pack(sentences: Words, found: Prediction) -> bytes:
    return modelfile.pack(
        {
            "sentences": sentences,
            "tags": found.tags,
            "candidates": found.candidates[:, :KEPT],
            "probabilities": found.probabilities[:, :KEPT].astype(np.float16),
        }
    )


class StoredGuesses:
    """A teacher that answers from packed parts, and has no guess for any other sentence."""

    def __init__(self, parts: Iterable[bytes]) -> None:
        self._numbers: dict[str, int] = {}
        self._guesses: dict[tuple[str, ...], tuple[NDArray[np.int32], NDArray[np.float16]]] = {}
        for data in parts:
            self._add(modelfile.unpack(data, "a part of the teacher's guesses"))

    def _add(self, part: modelfile.Parts) -> None:
        sentences, tags = (
            part.json("sentences", list[tuple[str, ...]]),
            part.json("tags", list[str]),
        )
        offsets = np.cumsum([0, *map(len, sentences)]).tolist()
        shape = (offsets[-1], KEPT)
        numbers = [self._numbers.setdefault(tag, len(self._numbers)) for tag in tags]
        candidates = part.array("candidates", np.int32, shape, within=(-1, len(tags)))
        candidates = np.array([*numbers, -1], np.int32)[candidates]
        probabilities = part.array("probabilities", np.float16, shape, within=(0, 1.01))
        for forms, (first, end) in zip(sentences, pairwise(offsets), strict=True):
            self._guesses[forms] = candidates[first:end], probabilities[first:end]

    @property
    def sentences(self) -> list[tuple[str, ...]]:
        return list(self._guesses)

    def predict(self, sentences: Words) -> Prediction:
        offsets = np.cumsum([0, *map(len, sentences)])
        candidates = np.full((offsets[-1], KEPT), -1, np.int32)
        probabilities = np.zeros(candidates.shape, np.float32)
        for forms, (first, end) in zip(sentences, pairwise(offsets.tolist()), strict=True):
            if guesses := self._guesses.get(tuple(forms)):
                candidates[first:end], probabilities[first:end] = guesses
        known, doubt = np.zeros(len(candidates), np.bool_), uncertainty(probabilities)
        return Prediction(tuple(self._numbers), offsets, candidates, probabilities, doubt, known)


WORDS = 1_000_000
"""The raw text that the teacher tags, unless told otherwise."""
PART_WORDS = 10_000
"""An interruption loses no more than this."""
_STEP_FILE = re.compile(r"(teacher|guesses)-[0-9a-f]{32}")


@dataclass(frozen=True)
class Course:
    """What the teacher and the pupil both learn from: the arguments of `Tagger.fit`."""

    sentences: Sequence[Sentence]
    settings: Settings
    dev: Sequence[Sentence] = ()
    base: Sequence[BaseLike] = ()
    lexicon: Lexicon | None = None

    def check(self, teacher: Tagger | None = None) -> None:
        """Refuse now what would otherwise fail after the slow part."""
        if all(None not in sentence.tags for sentence in self.sentences):
            raise InvalidInputError(
                "There is no unlabelled word for the teacher to tag. Add raw text: the more, the "
                "better the fast model learns."
            )
        if not (self.base or any(sentence.labelled for sentence in self.sentences)):
            raise InvalidInputError(
                "There is no labelled word to learn from. Add labels or a base."
            )
        if teacher and teacher.settings.task != self.settings.task:
            raise InvalidInputError(
                f"The teacher's task is {teacher.settings.task}, not {self.settings.task}. "
                "Choose another teacher or task."
            )

    def fingerprint(self) -> str:
        """Name what the teacher depends on, but for the raw text, which hardly changes it."""
        labelled = [
            [(s.forms, s.tags) for s in part if s.labelled] for part in (self.sentences, self.dev)
        ]
        borrowed = [bases.footing(base, self.settings).records for base in bases.named(self.base)]
        return _digest(self.settings, labelled, borrowed, self.lexicon and self.lexicon.to_bytes())

    def fit_teacher(self, progress: Progress = silent) -> Tagger:
        return self._fit(self.sentences, "pretrained", None, (), progress)

    def parts(self, teacher: Tagger, words: int) -> list[Words]:
        """Choose the sentences to tag: the partly labelled ones, and a sample of the raw text."""
        partly = [s.forms for s in self.sentences if s.labelled and None in s.tags]
        pool = {s.forms: s for s in self.sentences if not s.labelled}
        chosen = training.up_to(list(pool.values()), words, self.settings.seed)
        raw = training.as_the_corpus_splits(chosen, teacher.tokenizer.words_of)
        return list(batches(list(dict.fromkeys([*partly, *raw])), PART_WORDS))

    def fit_pupil(
        self, parts: Iterable[bytes], sources: Sequence[Source], progress: Progress = silent
    ) -> Tagger:
        """Learn from the labels, and from the text of the `parts` that `guess` gave."""
        stored = StoredGuesses(parts)
        own = [s for s in self.sentences if s.labelled or s.lemmas]
        known = {sentence.forms for sentence in own}
        raw = [Sentence.of(forms) for forms in stored.sentences if forms not in known]
        return self._fit([*own, *raw], "learned", stored, sources, progress)

    def _fit(
        self,
        sentences: Sequence[Sentence],
        engine: str,
        teacher: StoredGuesses | None,
        sources: Sequence[Source],
        progress: Progress,
    ) -> Tagger:
        return Tagger.fit(
            sentences,
            structs.replace(self.settings, engine=engine),
            dev=self.dev,
            progress=progress,
            teacher=teacher,
            base=self.base,
            lexicon=self.lexicon,
            sources=sources,
        )


def guess(teacher: Tagger, part: Words) -> bytes:
    return pack(part, teacher.predict(part))


def sources_of(teacher: Tagger) -> list[Source]:
    """A pupil owes something to all that its teacher was made from."""
    settings = teacher.settings
    name = settings.pretrained.encoder if settings.engine == "pretrained" else "teacher"
    return [Source(name, "teacher"), *teacher.sources]


def teach(
    sentences: Sequence[Sentence],
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    *,
    dev: Sequence[Sentence] = (),
    base: Sequence[BaseLike] = (),
    lexicon: Lexicon | None = None,
    teacher: Tagger | None = None,
    words: int = WORDS,
    folder: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Tagger:
    """Give a fast tagger that has learned from a teacher's guesses on the unlabelled words.

    Without a `teacher`, one is trained with the pretrained engine. It tags at most so many `words`
    of raw text. Finished steps are kept in `folder`, and a second call goes on from them.
    """
    course = Course(sentences, settings, dev, base, lexicon)
    course.check(teacher)
    steps = _Steps(Path(folder) if folder else None)
    if teacher:
        packed = teacher.to_bytes()
    else:
        told = _told(portion(progress, 0, 0.15), "training the teacher")
        name = f"teacher-{course.fingerprint()}"
        packed = steps.once(name, lambda: course.fit_teacher(told).to_bytes())
        teacher = Tagger.from_bytes(packed)
    identity, parts, done = _digest(packed), course.parts(teacher, words), []
    for number, part in enumerate(parts):
        progress(0.15 + 0.7 * number / len(parts), "tagging the raw text")
        done.append(steps.once(f"guesses-{_digest(identity, part)}", partial(guess, teacher, part)))
    told = _told(portion(progress, 0.85, 1), "training the fast model")
    return course.fit_pupil(done, sources_of(teacher), told)


def clear(folder: str | os.PathLike[str]) -> None:
    """Remove the steps that `teach` kept, and their folder if it holds nothing else."""
    with suppress(OSError):
        for path in Path(folder).iterdir():
            if _STEP_FILE.fullmatch(path.name):
                path.unlink()
        Path(folder).rmdir()


class _Steps:
    """Results on disk, by name. One that was cut short fails its checksum, and is made again."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInputError(
                f"Cannot make the folder {folder}: {error.strerror}."
            ) from error

    def once(self, name: str, make: Callable[[], bytes]) -> bytes:
        if self._folder is None:
            return make()
        path = self._folder / name
        with suppress(OSError, InvalidInputError):
            modelfile.unpack(data := path.read_bytes(), name)
            return data
        data = make()
        try:
            path.write_bytes(data)
        except OSError as error:
            raise InvalidInputError(f"Cannot write {path}: {error.strerror}.") from error
        return data


def _digest(*values: object) -> str:
    encoded = msgspec.msgpack.encode(values, order="deterministic")
    return hashlib.blake2b(encoded, digest_size=16).hexdigest()


def _told(progress: Progress, step: str) -> Progress:
    return lambda done, _: progress(done, step)
