"""When a refit is due, and whether it may take the live version's place."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.corpus import Sentence
from geiton.server.ledger.state import Ledger
from geiton.server.storage.models import Model
from geiton.server.storage.store import Store
from geiton.server.storage.versions import Scores
from geiton.tagger import Tagger

MIN_DROP = 0.005
MIN_STANDARD_ERRORS = 2.0
MIN_HELD_OUT_DROP = 0.15
"""Two refits hold out different sentences, so without dev only a collapse is clear."""
MIN_HELD_OUT_EXAMPLES = 2_000


def labels_until_refit(store: Store, model: Model, ledger: Ledger) -> int | None:
    """Count the labels still needed to start a refit; None if refits are off or paused."""
    state, live = store.models.state(model), store.versions.live_refit(model)
    if state.paused or model.loop.refit_after == 0:
        return None
    fresh = ledger.labels_since(state.refit_revision)
    tenth = min(max((ledger.training_labels - fresh) // 10, 20), 1000)
    # An uploaded version learned from sentences that are not here; a refit would forget them.
    to_catch_up = live.examples - ledger.training_labels if live and live.origin == "upload" else 0
    return max((model.loop.refit_after or tenth) - fresh, to_catch_up, 0)


def hits(tagger: Tagger, gold: Sequence[Sentence]) -> NDArray[np.bool_]:
    """Tell for each labelled word whether the tagger agrees with its label."""
    labelled = [sentence for sentence in gold if sentence.labelled]
    if not labelled:
        return np.zeros(0, bool)
    found = tagger.predict([sentence.forms for sentence in labelled])
    pairs = zip(chain(*(s.tags for s in labelled)), found.candidates[:, 0].tolist(), strict=True)
    return np.array([labels.agree(tag, found.tags[guess]) for tag, guess in pairs if tag], bool)


def accuracy(right: NDArray[np.bool_]) -> float | None:
    return float(right.mean()) if len(right) else None


def objection_on_dev(new: NDArray[np.bool_], live: NDArray[np.bool_]) -> str | None:
    """Say why a refit is clearly worse, by McNemar's test on the same words, if it is."""
    lost, won = int((live & ~new).sum()), int((new & ~live).sum())
    if lost - won > max(MIN_DROP * len(new), MIN_STANDARD_ERRORS * math.sqrt(lost + won)):
        return f"It scores {new.mean():.1%} on dev, and the live version {live.mean():.1%}."
    return None


def objection_without_dev(new: Scores, live: Scores, live_examples: int) -> str | None:
    if new.held_out is None or live.held_out is None or live_examples < MIN_HELD_OUT_EXAMPLES:
        return None
    if live.held_out - new.held_out > MIN_HELD_OUT_DROP:
        return (
            f"It scores {new.held_out:.1%} on held-out sentences, and the live version scored "
            f"{live.held_out:.1%}. Dev sentences would compare them better."
        )
    return None
