"""Teach the fast engine with the pretrained one (knowledge distillation; Hinton et al., 2015).

The teacher learns the labels and tags the raw text, part by part. The student then learns from the
labels and those guesses. `teach` does it all; a server shares the steps among its workers.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton import bases, modelfile, training
from geiton.bases import BaseLike, Source
from geiton.document import LEMMAS, Sentence
from geiton.errors import InvalidInputError
from geiton.kernels import offsets_of
from geiton.layers import in_main_layer, with_named_tags
from geiton.memory import Keys, is_among, keys_of
from geiton.modelfile import digest
from geiton.progress import Progress, silent, stage
from geiton.results import Prediction
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.text.lexicon import Lexicon
from geiton.vocabulary import Words, batches
from geiton.voting import EngineVoter, uncertainty

KEPT = 4
"""The likeliest tags that are kept for each word. The rest have next to no probability."""


def pack(
    sentences: Words,
    found: Prediction,
    seen: Keys = frozenset(),
    others: Mapping[str, Prediction] = MappingProxyType({}),
) -> bytes:
    """Store a teacher's guesses in its main layer, and in `others`."""
    contents = {
        "sentences": sentences,
        "seen": sorted(seen),
        "layers": list(others),
        **_kept(found),
    }
    for layer, own in others.items():
        contents |= modelfile.nest(f"layers/{layer}", _kept(own))
    return modelfile.pack(contents)


def _kept(found: Prediction) -> modelfile.Contents:
    probabilities = found.probabilities[:, :KEPT].astype(np.float16)
    candidates = found.candidates[:, :KEPT]
    return {"tags": found.tags, "candidates": candidates, "probabilities": probabilities}


class StoredGuesses:
    """A teacher that answers from packed parts, and has no guess for any other sentence."""

    def __init__(self, parts: Iterable[bytes]) -> None:
        self._numbers: dict[str, int] = {}
        self._seen: set[str] = set()
        self._guesses: dict[tuple[str, ...], tuple[NDArray[np.int32], NDArray[np.float16]]] = {}
        self._others: dict[str, StoredGuesses] = {}
        for data in parts:
            part = modelfile.unpack(data, "a part of the teacher's guesses")
            sentences = part.json("sentences", list[tuple[str, ...]])
            self._seen.update(part.json("seen", list[str]) if "seen" in part else ())
            self._add(sentences, part)
            for layer in part.json("layers", list[str]) if "layers" in part else ():
                other = self._others.setdefault(layer, StoredGuesses([]))
                other._seen = self._seen
                other._add(sentences, part.under(f"layers/{layer}"))

    def _add(self, sentences: list[tuple[str, ...]], part: modelfile.Parts) -> None:
        tags, offsets = part.json("tags", list[str]), offsets_of(sentences).tolist()
        shape = (offsets[-1], KEPT)
        numbers = [self._numbers.setdefault(tag, len(self._numbers)) for tag in tags]
        candidates = part.array("candidates", np.int32, shape, within=(-1, len(tags)))
        candidates = np.array([*numbers, -1], np.int32)[candidates]
        probabilities = part.array("probabilities", np.float16, shape, within=(0, 1.01))
        for forms, (first, end) in zip(sentences, pairwise(offsets), strict=True):
            self._guesses[forms] = candidates[first:end], probabilities[first:end]

    def teacher_of(self, layer: str) -> "StoredGuesses | None":
        """Give the guesses in a layer other than the main one."""
        return self._others.get(layer)

    @property
    def sentences(self) -> list[tuple[str, ...]]:
        return list(self._guesses)

    def seen_keys(self) -> Keys:
        return self._seen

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
class Distillation:
    """The steps of teaching, on what teacher and student both learn from (see `Tagger.fit`).

    Every layer is taught but the lemmas, and an XPOS that follows from the morphology.
    """

    sentences: Sequence[Sentence]
    settings: Settings
    dev: Sequence[Sentence] = ()
    base: Sequence[BaseLike] = ()
    lexicon: Lexicon | None = None
    test: Sequence[Sentence] = ()

    @cached_property
    def _held_out(self) -> Keys:
        return keys_of([*self.dev, *self.test])

    @cached_property
    def _main(self) -> tuple[list[Sentence], Settings]:
        sentences, settings = in_main_layer(self.sentences, self.settings)
        return [each for each in sentences if not is_among(each, self._held_out)], settings

    @cached_property
    def _taught(self) -> list[str]:
        """The main layer, and the others that the sentences have labels in."""
        sentences, settings = self._main
        present = {name for each in sentences for name in each.layers} - {LEMMAS, settings.task}
        others = (layer.name for layer in self.settings.learned_layers if layer.name in present)
        return [settings.task, *others]

    def _has_gaps(self, sentence: Sentence) -> bool:
        return any(None in sentence.labels(layer) for layer in self._taught)

    def check(self, teacher: Tagger | None = None) -> None:
        """Refuse now what would otherwise fail after the slow part."""
        sentences, settings = self._main
        if teacher and teacher.settings.task != settings.task:
            raise InvalidInputError(
                f"The teacher's task is {teacher.settings.task}, not {settings.task}. "
                "Choose another teacher or task."
            )
        if not any(map(self._has_gaps, sentences)):
            raise InvalidInputError(
                "There is no unlabelled word for the teacher to tag. Add raw text: the more, the "
                "better the fast model learns."
            )
        if not (self.base or any(sentence.labelled for sentence in sentences)):
            raise InvalidInputError(
                "There is no labelled word to learn from. Add labels or a base."
            )

    def fingerprint(self) -> str:
        """Name what the teacher depends on, but for the raw text, which hardly changes it."""
        sentences, settings = self._main
        labelled = [
            [(s.forms, s.labels(layer)) for s in part if layer in s.layers]
            for part in (sentences, with_named_tags(self.dev, settings))
            for layer in self._taught
        ]
        borrowed = [bases.prepare(base, settings.task) for base in self._bases_of_main()]
        records = [base.records for base in borrowed if base]
        lexicon = self.lexicon and self.lexicon.to_bytes()
        return digest(settings, labelled, records, lexicon, sorted(self._held_out))

    def _bases_of_main(self) -> list[bases.Base]:
        settings = self._main[1]
        return [base for base in bases.named(self.base, settings) if settings.task in base.layers]

    def fit_teacher(self, progress: Progress = silent) -> Tagger:
        sentences, settings = self._main
        own = (layer for layer in self.settings.layers if not isinstance(layer, str))
        layers = (*self._taught, *(layer for layer in own if layer.name in self._taught))
        return Tagger.fit(
            sentences,
            structs.replace(settings, engine="pretrained", layers=layers),
            dev=self.dev,
            test=self.test,
            progress=progress,
            base=self._bases_of_main(),
            lexicon=self.lexicon,
        )

    def parts(self, teacher: Tagger, identity: str, words: int) -> dict[str, Words]:
        """Choose the sentences to tag: the partly labelled ones, and a sample of the raw text.

        A part's name follows from its text and the teacher's `identity`, so whoever has kept the
        guesses of that name need not make them again.
        """
        sentences = self._main[0]
        partly = [s.forms for s in sentences if s.labelled and self._has_gaps(s)]
        pool = {s.forms: s for s in sentences if not s.labelled}
        chosen = training.up_to(list(pool.values()), words, self.settings.seed)
        raw = training.as_the_corpus_splits(chosen, teacher.tokenizer.words_of)
        parts = batches(list(dict.fromkeys([*partly, *raw])), PART_WORDS)
        return {f"guesses-{digest(identity, part)}": part for part in parts}

    def fit_student(
        self, parts: Iterable[bytes], sources: Sequence[Source], progress: Progress = silent
    ) -> Tagger:
        """Learn from the labels, and from the text of the `parts` that `guess` gave."""
        stored = StoredGuesses(parts)
        own = [s for s in self.sentences if s.layers]
        known = {sentence.forms for sentence in own}
        raw = [Sentence.of(forms) for forms in stored.sentences if forms not in known]
        return Tagger.fit(
            [*own, *raw],
            structs.replace(self.settings, engine="learned"),
            dev=self.dev,
            test=self.test,
            progress=progress,
            teacher=stored,
            base=self.base,
            lexicon=self.lexicon,
            sources=sources,
        )


def guess(teacher: Tagger, part: Words) -> bytes:
    layers = [name for name, own in teacher.predictors.items() if isinstance(own, EngineVoter)]
    main, sentences = teacher.settings.task, list(map(Sentence.of, part))
    found = teacher.analyse(sentences, [main, *layers], split_tokens=False).layers
    seen = set[str]().union(*map(teacher.seen_keys, found))
    return pack(part, found.pop(main), seen, found)


def sources_of(teacher: Tagger) -> list[Source]:
    """A student owes something to all that its teacher was made from."""
    settings = teacher.settings
    name = settings.pretrained.encoder if settings.engine == "pretrained" else "teacher"
    return [Source(name, "teacher"), *teacher.sources]


def teach(
    sentences: Sequence[Sentence],
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    *,
    dev: Sequence[Sentence] = (),
    test: Sequence[Sentence] = (),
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
    inputs = Distillation(sentences, settings, dev, base, lexicon, test)
    inputs.check(teacher)
    steps = _Steps(Path(folder) if folder else None)
    if teacher:
        packed = teacher.to_bytes()
    else:
        told = stage(progress, 0, 0.15, "training the teacher")
        name = f"teacher-{inputs.fingerprint()}"
        packed = steps.once(name, lambda: inputs.fit_teacher(told).to_bytes())
        teacher = Tagger.from_bytes(packed)
    parts, done = inputs.parts(teacher, digest(packed), words), []
    for number, (name, part) in enumerate(parts.items()):
        progress(0.15 + 0.7 * number / len(parts), "tagging the raw text")
        done.append(steps.once(name, partial(guess, teacher, part)))
    told = stage(progress, 0.85, 1, "training the fast model")
    return inputs.fit_student(done, sources_of(teacher), told)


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
