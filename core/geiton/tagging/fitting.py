"""The steps of a fit that are the same for every engine: holding out, calibrating, teaching."""

import dataclasses
import hashlib
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from geiton.corpus import Sentence, sentence_key
from geiton.engines.base import WIDTH, Engine, Examples, Matches, Words, batches, engine_class
from geiton.errors import InvalidInputError
from geiton.labels import agree, is_whole
from geiton.results import Prediction
from geiton.runtime.compiled import one_thread
from geiton.runtime.progress import Progress, portion
from geiton.settings import Settings
from geiton.tagging.confidence import Calibration
from geiton.tagging.memory import Memory, Respeller, StoredSentence, records_of
from geiton.tagging.voting import Voter

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT_WORDS = 6_000
FEWEST_HELD_OUT_WORDS = 20


class Teacher(Protocol):
    """Whatever guesses tags for unlabelled words: a tagger, or its stored guesses."""

    def predict(self, sentences: Words) -> Prediction: ...


class Fitted(NamedTuple):
    settings: Settings
    """Those given, with whatever the engine has pinned, such as a revision."""
    engine: Engine
    memory: Memory
    calibration: Calibration
    held_out_accuracy: float | None


def fit(
    sentences: Sequence[Sentence],
    settings: Settings,
    *,
    dev: Sequence[Sentence],
    progress: Progress,
    quick: bool,
    teacher: Teacher | None,
) -> Fitted:
    """Fit an engine and calibrate it. `Tagger.fit` explains the arguments."""
    records = records_of(sentences)
    if not any(record.labelled for record in records):
        raise InvalidInputError(
            "There is no labelled word to learn from. Label some words, or check that `task` "
            "and `column` name the column that holds the labels."
        )
    respeller = Respeller(settings.language)

    def prepare(chosen: Sequence[StoredSentence]) -> tuple[Examples, Memory]:
        examples = respeller.examples(chosen)
        guesses = teacher.predict([record.forms for record in chosen]) if teacher else None
        return dataclasses.replace(examples, guesses=guesses), Memory(chosen, examples, respeller)

    kept, held_out = records, [record for record in records_of(dev) if record.labelled]
    if not (held_out or quick):
        kept, held_out = hold_out(records, settings.seed)
    share = 0.75 if len(kept) < len(records) else 0.98
    calibration, accuracy = Calibration(), None
    with one_thread():
        examples, memory = prepare(kept)
        engine = engine_class(settings.engine).fit(
            examples, settings, progress=portion(progress, 0, share), quick=quick
        )
        if held_out:
            progress(share, "calibrating")
            calibration = calibrate(engine.for_corpus(), memory, respeller.examples(held_out))
            accuracy = _accuracy(Voter(engine.for_corpus(), memory, calibration), held_out)
        if len(kept) < len(records):
            examples, memory = prepare(records)
            engine = engine.refit(examples, progress=portion(progress, share, 0.98))
    return Fitted(engine.settings, engine, memory, calibration, accuracy)


def hold_out(
    records: Sequence[StoredSentence], seed: int
) -> tuple[list[StoredSentence], list[StoredSentence]]:
    """Split into sentences to learn from and sentences to calibrate on; too few give none.

    Copies of a sentence stay together. The order is a hash's, so a growing corpus keeps much the
    same sentences aside, and its learning curve is the steadier for it.
    """
    keys = [sentence_key(record.forms) for record in records]
    sizes: dict[str, int] = {}
    for key, record in zip(keys, records, strict=True):
        sizes[key] = sizes.get(key, 0) + len(record.labelled)
    room = min(HELD_OUT_SHARE * sum(sizes.values()), MOST_HELD_OUT_WORDS)
    chosen, words = set(), 0
    for key in sorted(sizes, key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest()):
        if sizes[key] and words + sizes[key] <= room:
            chosen.add(key)
            words += sizes[key]
    if words < FEWEST_HELD_OUT_WORDS:
        return list(records), []
    kept = [record for key, record in zip(keys, records, strict=True) if key not in chosen]
    return kept, [record for key, record in zip(keys, records, strict=True) if key in chosen]


def calibrate(engine: Engine, memory: Memory, held_out: Examples) -> Calibration:
    """Fit the confidence on labelled words that the engine has not seen."""
    found = [engine.match(batch, WIDTH) for batch in batches(held_out.words)]
    matches = Matches.join(found).take(held_out.position)
    pairs = np.stack(np.broadcast_arrays(held_out.label[:, None], matches.labels), axis=-1)
    distinct, inverse = np.unique(pairs.reshape(-1, 2), axis=0, return_inverse=True)
    agreed = np.array(
        [
            guess >= 0 and agree(held_out.labels[gold], memory.labels[guess])
            for gold, guess in distinct.tolist()
        ]
    )
    seen = memory.seen(held_out.words)[held_out.position]
    return Calibration.fit(matches, seen, agreed[inverse].reshape(matches.labels.shape))


def _accuracy(voter: Voter, held_out: Sequence[StoredSentence]) -> float:
    """Score the whole labels, or the partial ones when there are no others."""
    found = voter.predict([record.forms for record in held_out])
    given = chain.from_iterable(record.tags for record in held_out)
    pairs = [
        (gold, found.tags[guess])
        for gold, guess in zip(given, found.candidates[:, 0].tolist(), strict=True)
        if gold is not None
    ]
    pairs = [pair for pair in pairs if is_whole(pair[0])] or pairs
    return sum(agree(*pair) for pair in pairs) / len(pairs)
