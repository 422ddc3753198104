"""What a refit learns from: the corpus, bases, a word list and patterns; and when one is due."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
from msgspec import structs

from geiton import catalog
from geiton.bases import Base
from geiton.document import Sentence, normalised_key
from geiton.errors import ConflictError, InvalidInputError, LimitError, NotFoundError
from geiton.modelfile import digest
from geiton.progress import Progress, silent
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.text.lexicon import Lexicon
from geiton.training import up_to
from geiton_server import patterns
from geiton_server.corpus.changes import Entry, Renaming
from geiton_server.corpus.collecting import own_document, without_collected
from geiton_server.corpus.history import as_taught, with_current_sentence
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.suggestions import suggested_sentences, with_suggestions
from geiton_server.questions import standing_renames
from geiton_server.queue import sample_pool
from geiton_server.storage.blobs import Blob
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import (
    MAX_BASES,
    BaseKind,
    FittedBase,
    Model,
    PatternLists,
    Ranges,
    StoredBase,
    StoredLexicon,
)
from geiton_server.storage.store import Store
from geiton_server.storage.taggers import Served
from geiton_server.storage.versions import (
    Amendment,
    Refit,
    TagRenaming,
    Version,
    replay,
    undone_renamings,
    within,
)

# A model's bases and word list: what it learns from beside its own corpus.
#
# Each is copied into the model's own storage, so that nothing done to its source breaks a refit.


MAX_BASE_WORDS = 2_000_000
UPLOAD_BASE = "upload"
"""The source of the neighbours that a refit has from the uploaded version that it builds on."""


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
    live = store.taggers.live(source)
    if live and store.versions.refit(source, live.version.refit).layers:
        data = store.taggers.file(source, live.version)
        staged = stage_tagger(store, name, data, live.tagger, "model")
        ready = (base.blob for base in source.base if base.kind == "model" and not base.private)
        if any(blob.size == len(data) and store.blobs.read(blob) == data for blob in ready):
            return staged  # It is a ready model, as anyone may download it.
        nested = [each.name for each in live.tagger.sources if each.role == "base"]
    else:
        with store.corpora.snapshot(source) as ledger:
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
    if refit and has_sources(store, model):
        store.jobs.ensure(transaction, "base", model)
    return model


def has_sources(store: Store, model: Model) -> bool:
    """Tell whether a refit would have any label or pattern to go by."""
    last = head_refit(store, model)
    with store.corpora.open(model) as ledger:
        return bool(
            model.base or model.patterns or ledger.training_labels or (last and last.upload)
        )


def removed_bases(model: Model, refit: Refit) -> list[str]:
    """Name the bases that a refit has learned from, and that the model no longer has."""
    return [name for name in refit.bases if all(base.name != name for base in model.base)]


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


def _stored_bases(
    store: Store,
    model: Model,
    raw: Sequence[Sentence],
    held_out: Sequence[Sentence],
    lexicon: Lexicon | None,
    progress: Progress,
) -> list[tuple[str, Tagger]]:
    """Give a model's bases as named taggers."""
    bases = [Base(base.name, content_of(store, base)) for base in model.base]
    taggers = [(base.name, base.content) for base in bases if isinstance(base.content, Tagger)]
    if len(taggers) == len(bases):
        return taggers
    # Training on a corpus takes far longer than going on from the result, so that is done once.
    corpora = (base.content for base in bases if held_out and isinstance(base.content, Sequence))
    keys = {normalised_key(sentence.forms) for corpus in corpora for sentence in corpus}
    shared = sorted(keys.intersection(normalised_key(sentence.forms) for sentence in held_out))
    recipe = digest(model.base, model.lexicon, model.settings, shared)
    fitted = store.models.state(model).fitted_base
    if fitted and fitted.digest == recipe:
        return [("base", load_tagger(store, fitted.blob))]
    tagger = Tagger.fit(
        raw, model.settings, test=held_out, base=bases, lexicon=lexicon, progress=progress
    )
    _keep_fitted(store, model, FittedBase(recipe, store.blobs.stage(tagger.to_bytes())))
    return [("base", tagger)]


def renamed(tagger: Tagger, renamings: Sequence[Renaming]) -> Tagger:
    """Give a tagger from elsewhere the names that the user has given to tags."""
    for rename in renamings:
        tagger = tagger.renamed(rename.names, rename.layer)
    return tagger


def load_tagger(store: Store, blob: Blob) -> Tagger:
    return Tagger.from_bytes(store.blobs.read(blob), "the base")


def content_of(store: Store, base: StoredBase) -> Tagger | list[Sentence]:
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


# The version that new ones build on, and the labels that they add to it.


def head(store: Store, model: Model) -> Version | None:
    """Give the version that answers and refits go on from.

    It is the live one or, where promotion is manual, the one that would otherwise be live.
    """
    if model.promotion == "manual" and (number := store.models.state(model).head):
        with suppress(NotFoundError):
            return store.versions.get(model, number)
    return store.versions.live(model)


def head_refit(store: Store, model: Model) -> Refit | None:
    with suppress(NotFoundError):  # It may be replaced and removed as we read.
        if version := head(store, model):
            return store.versions.refit(model, version.refit)
    return None


def corrections(ledger: Ledger, revision: int, left_out: Ranges) -> list[list[Sentence]]:
    """Give the sentences that have changed since a revision, but for the changes `left_out`.

    A sentence that may no longer be learned comes unlabelled, whenever it left.
    """
    groups = ledger.corrections_since(revision, renames=False)
    if not left_out:
        return groups
    items = list(ledger.journal(revision))
    renaming = {item.change for item in items if item.renamed}  # Tags keep their present names.
    later = [
        item
        for at, item in enumerate(items, revision)
        if not item.only_renames and (item.change in renaming or not within(at, left_out))
    ]
    # An answer that repeats one which is left out changes nothing in the corpus, and yet counts.
    touched = ledger.fetch(entry for item in later for entry in item.touched).values()
    keys = dict.fromkeys([*(key for i in later for key in i.retaught), *(e.key for e in touched)])
    entries = [entry for key in keys for entry in ledger.duplicates(key, "train")]
    changed: dict[str, list[Sentence]] = {}
    for sentence in _taught_without(ledger, entries, left_out):
        changed.setdefault(sentence.key, []).append(sentence)
    return [*changed.values(), *(group for group in groups if _has_left(ledger, group[0]))]


def _has_left(ledger: Ledger, sentence: Sentence) -> bool:
    return not ledger.duplicate_ids(sentence.key, "train", 1) or ledger.is_held_out(sentence)


def _taught_without(ledger: Ledger, entries: Sequence[Entry], left_out: Ranges) -> list[Sentence]:
    """Give sentences as they would be labelled, had some revisions' changes not been made."""
    first = min(start for start, _ in left_out)
    items = enumerate(ledger.journal(first), first) if entries else ()
    changes = {item.change for at, item in items if within(at, left_out)}

    def without(entry: Entry) -> Entry:
        history = tuple(item for item in entry.history if item.change not in changes)
        entry = structs.replace(entry, history=history)
        return with_current_sentence(entry, ledger.settings, ledger.tag_history)

    return as_taught(list(map(without, ledger.learnable(entries))))


def in_present_names(store: Store, served: Served) -> Tagger:
    """Give a version's tagger with the renames that it lacks, as under manual promotion it may."""
    with store.corpora.open(served.model) as ledger:
        lacking = lacking_renamings(store, served.model, ledger, served.version)
        lists = patterns.in_present_names(ledger, served.version.patterns)
    if not lacking:
        return served.tagger
    fitted = store.taggers.load(served.model, structs.replace(served.version, amendments=0))
    tagger = replay(fitted, [*store.versions.amendments(served.model, served.version, 0), *lacking])
    return store.taggers.with_patterns(tagger, lists)


def next_patterns(
    store: Store, model: Model, ledger: Ledger, *, ends_rollback: bool = False
) -> PatternLists:
    """Give a new version's patterns: the model's or, while a rollback holds, those in use."""
    is_held = not ends_rollback and store.models.state(model).paused
    last = head(store, model) if is_held else None
    return patterns.in_present_names(ledger, last.patterns if last else model.patterns)


def lacking_renamings(
    store: Store, model: Model, ledger: Ledger, version: Version
) -> list[Amendment]:
    if not (ledger.tag_history.renames and ledger.renames_since(version.revision)):
        return []
    refit = store.versions.refit(model, version.refit)
    return renamings_for(ledger, refit, store.versions.amendments(model, version, 0))


def renamings_for(ledger: Ledger, refit: Refit, applied: Sequence[Amendment]) -> list[Amendment]:
    """List the renames, and the undoings of renames, that a refit with some amendments lacks."""
    done = {each.change for each in applied if isinstance(each, TagRenaming)}
    standing, undone = set(standing_renames(ledger)), undone_renamings(applied)
    return [
        TagRenaming(number, layer, names, undone=number not in standing)
        for number, layer, names, _ in ledger.tag_history.renames
        if (number in standing and number not in done and number not in refit.renames)
        or (number not in standing and number in done - undone)
    ]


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
    """The labelled training sentences, and then a sample of the others, first those suggested."""
    dev: list[Sentence]
    test: list[Sentence]
    held_out: list[Sentence]
    """Every dev and test sentence, labelled or not."""
    base: list[Base]
    upload: Blob | None
    """The uploaded model file, if the first base is one."""
    left: list[int]
    left_out: Ranges
    """The rollbacks so far, and the revisions whose labels `sentences` lack because of them."""
    lexicon: Lexicon | None
    patterns: PatternLists
    digests: dict[str, str | None]
    """For each layer, a hash of its labels and of all else but the raw text that it depends on."""


def labels_until_refit(store: Store, model: Model, ledger: Ledger) -> int | None:
    """Count the user's labels still needed to start a refit; None if refits are off or paused."""
    state = store.models.state(model)
    if state.paused or model.loop.refit_after == 0:
        return None
    fresh = ledger.labels_since(state.refit_revision)
    tenth = (ledger.training_labels - fresh) // 10
    due = model.loop.refit_after or min(max(tenth, FEWEST_FRESH_LABELS), MOST_FRESH_LABELS)
    return max(due - fresh, 0)


def held_out_of(ledger: Ledger) -> list[Sentence]:
    return [*ledger.sentences("dev"), *ledger.sentences("test")]


def gather(
    store: Store,
    model: Model,
    *,
    raw_words: int,
    ends_rollback: bool = True,
    use_upload: bool = True,
    progress: Progress = silent,
) -> FitInputs:
    """Read what a refit needs. The first call after a change of base also fits the base.

    With `use_upload`, the uploaded model that is in use comes first among the bases.
    """
    progress(0, "reading the corpus")
    state, last = store.models.state(model), head_refit(store, model)
    left_out = () if ends_rollback else state.left_out
    upload = last.upload if last and use_upload else None
    with store.corpora.snapshot(model) as ledger:
        revision, renames = ledger.revision, standing_renames(ledger)
        entries = ledger.labelled()
        if left_out:
            labelled = [s for s in _taught_without(ledger, entries, left_out) if s.layers]
        else:
            labelled = as_taught(entries)
        dev, test, held_out = ledger.taught("dev"), ledger.taught("test"), held_out_of(ledger)
        collected = store.collections.get(model).document
        labelled, raw = _with_pool(ledger, entries, labelled, raw_words, collected)
        lists = next_patterns(
            store, store.models.by_id(model.id), ledger, ends_rollback=ends_rollback
        )
        renamings = ledger.tag_history.standing_renames()
        changed = (group[0] for group in ledger.corrections_since(0)) if upload else ()
        withdrawn = [sentence for sentence in changed if _has_left(ledger, sentence)]
    unsuggested = [each.bare() if each.suggestions else each for each in raw]
    lexicon = lexicon_of(store, model)
    taggers = _stored_bases(store, model, unsuggested, held_out, lexicon, progress)
    if upload:
        uploaded = load_tagger(store, upload)
        if any(uploaded.holds(withdrawn)):
            uploaded = uploaded.amend(withdrawn)
            is_left = any(each.examples for each in uploaded.predictors.values())
            upload = store.blobs.stage(uploaded.to_bytes()) if is_left else None
        taggers[:0] = [(UPLOAD_BASE, uploaded)] if upload else []
    digests: dict[str, str | None] = {
        layer.name: digest(
            *(model.settings, model.base, upload, model.lexicon),
            [rename.names for rename in renamings if rename.layer == layer.name],
            [
                [(s.forms, own) for s in part if (own := s.layers.get(layer.name))]
                for part in (labelled, dev)
            ],
            *_hints(layer.name, labelled + raw, lists),
        )
        for layer in model.settings.learned_layers
    }
    return FitInputs(
        settings=model.settings,
        revision=revision,
        renames=renames,
        sentences=labelled + raw,
        dev=dev,
        test=test,
        held_out=held_out,
        base=[Base(name, renamed(tagger, renamings)) for name, tagger in taggers],
        upload=upload,
        left=state.left,
        left_out=left_out,
        lexicon=lexicon,
        patterns=lists,
        digests=digests,
    )


def _with_pool(
    ledger: Ledger, entries: Sequence[Entry], labelled: list[Sentence], words: int, collected: str
) -> tuple[list[Sentence], list[Sentence]]:
    """Give the labelled sentences with their entries' suggestions, and so many words of others."""
    seed = ledger.settings.seed
    suggested = {each.key: each for each in suggested_sentences(ledger, words, seed)}
    # Sampling it too would let traffic crowd out the text that people have uploaded.
    sample = sample_pool(ledger, words, seed, besides=own_document(ledger, collected))
    pool = [entry for entry in without_collected(ledger, sample) if not entry.sentence.layers]
    if not suggested:
        return labelled, [entry.sentence for entry in pool]
    # The sample may lack these, and they show which suggestions people have overruled.
    checked = {each.key: each for each in with_suggestions(ledger, entries)}
    pairs = [(each, checked.get(each.key)) for each in labelled]
    taught = {each.key for each in labelled}
    raw = [replace(each, layers={}) for key, each in suggested.items() if key not in taught]
    room = words - sum(len(each.forms) for each in raw)
    rest = (
        up_to([e.sentence for e in pool if e.key not in suggested], room, seed) if room > 0 else []
    )
    return [replace(a, suggestions=b.suggestions) if b else a for a, b in pairs], raw + rest


def _hints(layer: str, sentences: Sequence[Sentence], lists: PatternLists) -> list[object]:
    """List what trains a layer's encoder beside its labels, if anything does."""
    suggested = [(s.forms, own) for s in sentences if (own := s.suggestions.get(layer))]
    return list(filter(None, [suggested, lists.get(layer)]))


def unchanged_layers(refit: Refit, inputs: FitInputs) -> list[str]:
    """Name the layers that training would take long over, and give much as `refit` has them."""
    layers = refit.layers.items()
    return [n for n, own in layers if own.has_encoder and own.digest == inputs.digests.get(n, "")]
