"""What a refit learns from: the corpus, bases and a word list; and when one is due."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec import structs

from geiton import catalog
from geiton.bases import Base
from geiton.document import Sentence
from geiton.errors import ConflictError, InvalidInputError, LimitError, NotFoundError
from geiton.modelfile import digest
from geiton.progress import Progress, silent
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.text.lexicon import Lexicon
from geiton_server.corpus.changes import Renaming
from geiton_server.corpus.ledger import Ledger
from geiton_server.questions import standing_renames
from geiton_server.queue import sample_pool
from geiton_server.storage.blobs import Blob
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import (
    MAX_BASES,
    BaseKind,
    FittedBase,
    Model,
    StoredBase,
    StoredLexicon,
)
from geiton_server.storage.store import Store
from geiton_server.storage.versions import Refit

# A model's bases and word list: what it learns from beside its own corpus.
#
# Each is copied into the model's own storage, so that nothing done to its source breaks a refit.


MAX_BASE_WORDS = 2_000_000


def stage_tagger(
    store: Store, name: str, data: bytes, tagger: Tagger, kind: BaseKind
) -> StoredBase:
    """Write a model file aside as a base, for `set_bases` to keep."""
    words = tagger.examples + tagger.base_examples
    return StoredBase(
        name=name,
        kind=kind,
        content="tagger",
        task=tagger.settings.task,
        words=words,
        blob=store.blobs.stage(data),
    )


def stage_sentences(
    store: Store, name: str, sentences: Sequence[Sentence], task: str, kind: BaseKind
) -> StoredBase:
    labelled = [sentence.bare() for sentence in sentences if sentence.layers]
    words = sum(sentence.labelled for sentence in labelled)
    if not words:
        raise InvalidInputError(
            f"{name} has no labelled word, so it cannot be a base. Add raw text to the corpus."
        )
    if words > MAX_BASE_WORDS:
        raise LimitError(f"The number of labels in {name}", words, MAX_BASE_WORDS, "Send a part.")
    blob = store.blobs.stage(pack_sentences(labelled))
    return StoredBase(name=name, kind=kind, content="sentences", task=task, words=words, blob=blob)


def pack_sentences(sentences: Sequence[Sentence]) -> bytes:
    return zlib.compress(msgspec.json.encode(sentences), 3)


def stage_model(store: Store, name: str) -> StoredBase:
    """Copy a model's live version, or else its labels; or a ready model that has been built."""
    if not store.models.exists(name):
        if (path := catalog.cached(name)) is None:
            raise NotFoundError(
                f"There is no model {name[:80]!r} to take as a base. Name one on this server, "
                "download a ready model first, or send a file as the base."
            )
        data = path.read_bytes()
        return stage_tagger(store, name, data, Tagger.from_bytes(data, name), "model")
    source = store.models.get(name)
    if live := store.taggers.live(source):
        data = store.taggers.file(source, live.version)
        staged = stage_tagger(store, name, data, live.tagger, "model")
        ready = (base.blob for base in source.base if base.kind == "model" and not base.private)
        if any(blob.size == len(data) and store.blobs.read(blob) == data for blob in ready):
            return staged  # It is a ready model, as anyone may download it.
        nested = [each.name for each in live.tagger.sources if each.role == "base"]
    else:
        with store.corpora.open(source) as ledger:
            sentences, nested = ledger.taught("train"), []
        staged = stage_sentences(store, name, sentences, source.settings.task, "model")
    return structs.replace(staged, private=(name, *nested))


def set_bases(
    store: Store,
    transaction: Transaction,
    model: Model,
    bases: Sequence[StoredBase],
    *,
    refit: bool = True,
) -> Model:
    """Make these the model's bases, and have it refitted with them."""
    if len(bases) > MAX_BASES:
        raise LimitError("The number of bases", len(bases), MAX_BASES, "Remove some.")
    for base in bases:
        if base.task != model.settings.task:
            raise ConflictError(
                f"The task of the base {base.name} is {base.task!r}, and that of {model.name!r} "
                f"is {model.settings.task!r}. Choose a base with the same task."
            )
    if tuple(bases) == model.base:
        return model
    _swap_blobs(store, transaction, model, [b.blob for b in model.base], [b.blob for b in bases])
    if fitted := store.models.state(model, transaction).fitted_base:
        _swap_blobs(store, transaction, model, [fitted.blob], [])
        store.models.note(transaction, model, fitted_base=None)
    private = {*model.private_sources, *(name for base in bases for name in base.private)}
    model = structs.replace(model, base=tuple(bases), private_sources=tuple(sorted(private)))
    store.models.save(transaction, model)
    with store.corpora.open(model) as ledger:
        if refit and (bases or ledger.training_labels):
            store.jobs.ensure(transaction, "base", model)
    return model


def set_lexicon(
    store: Store, transaction: Transaction, model: Model, lexicon: StoredLexicon | None
) -> Model:
    old, new = ([item.blob] if item else [] for item in (model.lexicon, lexicon))
    _swap_blobs(store, transaction, model, old, new)
    model = structs.replace(model, lexicon=lexicon)
    store.models.save(transaction, model)
    return model


def lexicon_of(store: Store, model: Model) -> Lexicon | None:
    return Lexicon.from_bytes(store.blobs.read(model.lexicon.blob)) if model.lexicon else None


def for_fit(
    store: Store,
    model: Model,
    raw: Sequence[Sentence],
    lexicon: Lexicon | None,
    renamings: Sequence[Renaming],
    progress: Progress,
) -> list[Base | Tagger]:
    """Give a model's bases as a fit takes them, under the names that the user has given to tags."""

    def renamed(tagger: Tagger) -> Tagger:
        for rename in renamings:
            tagger = tagger.renamed(rename.names, rename.layer)
        return tagger

    if all(base.content == "tagger" for base in model.base):
        return [Base(base.name, renamed(load_tagger(store, base.blob))) for base in model.base]
    # Training on a corpus takes far longer than going on from the result, so that is done once.
    recipe = digest(model.base, model.lexicon, model.settings)
    fitted = store.models.state(model).fitted_base
    if fitted and fitted.digest == recipe:
        return [renamed(load_tagger(store, fitted.blob))]
    bases = [Base(base.name, _content(store, base)) for base in model.base]
    tagger = Tagger.fit(raw, model.settings, base=bases, lexicon=lexicon, progress=progress)
    _keep_fitted(store, model, FittedBase(recipe, store.blobs.stage(tagger.to_bytes())))
    return [renamed(tagger)]


def load_tagger(store: Store, blob: Blob) -> Tagger:
    return Tagger.from_bytes(store.blobs.read(blob), "the base")


def _content(store: Store, base: StoredBase) -> Tagger | list[Sentence]:
    if base.content == "tagger":
        return load_tagger(store, base.blob)
    return msgspec.json.decode(zlib.decompress(store.blobs.read(base.blob)), type=list[Sentence])


def _keep_fitted(store: Store, model: Model, fitted: FittedBase) -> None:
    def keep(transaction: Transaction) -> None:
        if store.models.hold(transaction, model).base == model.base:
            old = store.models.state(model, transaction).fitted_base
            _swap_blobs(store, transaction, model, [old.blob] if old else [], [fitted.blob])
            store.models.note(transaction, model, fitted_base=fitted)

    store.transact(keep)


def _swap_blobs(
    store: Store, transaction: Transaction, model: Model, old: Sequence[Blob], new: Sequence[Blob]
) -> None:
    for blob in set(old) - set(new):
        store.models.drop_blob(transaction, model, blob)
    for blob in set(new) - set(old):
        store.blobs.keep(transaction, blob)
        store.models.adopt(transaction, model, blob)


# When a refit is due, and what it learns from.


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
    digests: dict[str, str | None]
    """For each layer, a hash of its labels and of all else but the raw text that it depends on."""


def labels_until_refit(store: Store, model: Model, ledger: Ledger) -> int | None:
    """Count the user's labels still needed to start a refit; None if refits are off or paused."""
    state, live = store.models.state(model), store.versions.live_refit(model)
    if state.paused or model.loop.refit_after == 0:
        return None
    behind = 0
    # An uploaded version learned from sentences that are not here, and a refit would forget them.
    if live and live.origin == "upload" and not model.base:
        behind = live.main.examples - ledger.labelled_words().total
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
        renamings = ledger.tag_history.standing_renames()
    raw = [sentence for sentence in pool if not sentence.layers]
    lexicon = lexicon_of(store, model)
    base = for_fit(store, model, raw, lexicon, renamings, progress)
    digests: dict[str, str | None] = {
        layer.name: digest(
            *(model.settings, model.base, model.lexicon),
            [rename.names for rename in renamings if rename.layer == layer.name],
            [
                [(s.forms, own) for s in part if (own := s.layers.get(layer.name))]
                for part in (labelled, dev)
            ],
        )
        for layer in model.settings.learned_layers
    }
    sentences = labelled + raw
    return FitInputs(
        model.settings, revision, renames, sentences, dev, test, base, lexicon, digests
    )


def layers_to_keep(live: Refit, inputs: FitInputs, *, is_automatic: bool) -> list[str]:
    """Name the layers that a refit takes over from the live version, without training them.

    An automatic refit keeps those whose labels are the same. Any refit keeps a layer that was
    trained elsewhere, unless it has a base or labels to learn that from.
    """
    kept = []
    for name in (name for name in live.layers if name in inputs.digests):
        fitted, labels = live.layers[name], sum(each.count(name) for each in inputs.sentences)
        if fitted.digest is None:
            is_kept = not inputs.base and (labels < fitted.examples if is_automatic else not labels)
        else:
            is_kept = is_automatic and fitted.has_encoder and fitted.digest == inputs.digests[name]
        if is_kept:
            kept.append(name)
    return kept
