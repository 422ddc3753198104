"""When a refit is due, and what it learns from."""

from dataclasses import dataclass

from geiton.corpus import Sentence
from geiton.runtime.progress import Progress, silent
from geiton.server import bases
from geiton.server.annotation.questions import standing_renames
from geiton.server.annotation.sampling import sample_pool
from geiton.server.ledger.state import Ledger
from geiton.server.storage.models import Model
from geiton.server.storage.store import Store
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.tagging.bases import Base
from geiton.text.lexicon import Lexicon

RAW_WORDS = 300_000
"""A refit reads this much of the pool as raw text, so its cost does not grow with the pool."""
FEWEST_FRESH_LABELS, MOST_FRESH_LABELS = 20, 1000


@dataclass(frozen=True)
class FitInputs:
    """A corpus at one revision, and all else that a fit takes."""

    settings: Settings
    revision: int
    renames: tuple[int, ...]
    sentences: list[Sentence]
    """The labelled training sentences, and then a sample of the unlabelled ones."""
    dev: list[Sentence]
    test: list[Sentence]
    base: list[Base | Tagger]
    lexicon: Lexicon | None


def labels_until_refit(store: Store, model: Model, ledger: Ledger) -> int | None:
    """Count the user's labels still needed to start a refit; None if refits are off or paused."""
    state, live = store.models.state(model), store.versions.live_refit(model)
    if state.paused or model.loop.refit_after == 0:
        return None
    # An uploaded version learned from sentences that are not here, and a refit would forget them.
    is_foreign = live is not None and live.origin == "upload" and not model.base
    behind = (
        live.examples + live.base_examples - ledger.training_labels if live and is_foreign else 0
    )
    if behind >= (model.loop.refit_after or MOST_FRESH_LABELS):
        return behind  # That spares each answer a count of all the answers before it.
    fresh = ledger.labels_since(state.refit_revision)
    tenth = (ledger.training_labels - fresh) // 10
    due = model.loop.refit_after or min(max(tenth, FEWEST_FRESH_LABELS), MOST_FRESH_LABELS)
    return max(due - fresh, behind, 0)


def gather(store: Store, model: Model, *, raw_words: int, progress: Progress = silent) -> FitInputs:
    """Read what a refit needs. The first call after a change of base also fits the base."""
    progress(0, "reading the corpus")
    with store.corpora.open(model) as ledger:
        # Whatever changes as we read is applied again to the new version, which does no harm.
        revision, renames = ledger.revision, standing_renames(ledger)
        labelled, dev, test = ledger.taught("train"), ledger.taught("dev"), ledger.taught("test")
        pool = [entry.sentence for entry in sample_pool(ledger, raw_words, model.settings.seed)]
        renamings = [names for number, names, _ in ledger.renames if number in renames]
    raw = [sentence for sentence in pool if not (sentence.labelled or sentence.lemmas)]
    lexicon = bases.lexicon_of(store, model)
    base = bases.for_fit(store, model, raw, lexicon, renamings, progress)
    return FitInputs(model.settings, revision, renames, labelled + raw, dev, test, base, lexicon)
