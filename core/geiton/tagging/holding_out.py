"""Labelled sentences that a fit sets aside, to calibrate its confidence and score itself."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from geiton import evaluation
from geiton.corpus import Sentence, sentence_key
from geiton.engines.base import WIDTH, Engine, Examples, Matches, batches
from geiton.labels import agree
from geiton.labels.entities import is_iob
from geiton.tagging.bases import Fitted
from geiton.tagging.confidence import Calibration
from geiton.tagging.memory import Memory, StoredSentence
from geiton.tagging.voting import Voter

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT_WORDS = 6_000
FEWEST_HELD_OUT_WORDS = 20


def calibrated(fitted: Fitted, held_out: Sequence[StoredSentence]) -> Fitted:
    """Give the fit with its calibration and its scores."""
    engine, memory = fitted.engine.for_corpus(), fitted.memory
    calibration = calibrate(engine, memory, memory.respeller.examples(held_out))
    found = Voter(engine, memory, calibration).predict([record.forms for record in held_out])
    accuracy = float(evaluation.hits(held_out, found).mean())
    f1 = None
    if is_iob(memory.labels):
        tags = [found.tags[tag] for tag in found.candidates[:, 0].tolist()]
        predicted = [tags[first:end] for first, end in pairwise(found.offsets.tolist())]
        spans = evaluation.score([Sentence.of(r.forms, r.tags) for r in held_out], predicted).spans
        f1 = spans.f1 if spans and spans.gold else None
    return fitted._replace(calibration=calibration, held_out_accuracy=accuracy, held_out_f1=f1)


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
