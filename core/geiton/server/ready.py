"""Models that serve before they have a label: ready ones such as `el`, and those with a base."""

from msgspec import structs

from geiton import catalog
from geiton.server import bases, promotion, scoring
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model, StoredBase
from geiton.server.storage.store import Store
from geiton.server.storage.versions import Refit, Version
from geiton.tagger import Tagger
from geiton.tagging.bases import Base


class StagedModel:
    """A ready model's file, written aside. It serves as it is, and as the base of later refits."""

    def __init__(self, store: Store, name: str, data: bytes) -> None:
        self._store = store
        self.tagger = tagger = Tagger.from_bytes(data, f"the ready model {name}")
        self._base: StoredBase = bases.stage_tagger(store, name, data, tagger, "model")
        refit = store.versions.stage(tagger, "upload", 0, scoring.scores_of(tagger), data)
        self._refit: Refit = structs.replace(refit, examples=0, base_examples=self._base.words)

    def install(self, transaction: Transaction, model: Model) -> Version | None:
        """Add it to a model. One with labels of its own gets its version from a refit."""
        store = self._store
        with store.corpora.open(model) as ledger:
            has_labels = bool(ledger.training_labels)
        language = model.settings.language or self.tagger.settings.language
        model = structs.replace(model, settings=structs.replace(model.settings, language=language))
        others = [base for base in model.base if base.name != self._base.name]
        needs_refit = has_labels or bool(others)
        bases.set_bases(store, transaction, model, [self._base, *others], refit=needs_refit)
        if needs_refit:
            return None
        return promotion.add_upload(store, transaction, model, self._refit, live=True)[0]


def serve_base(store: Store, transaction: Transaction, model: Model) -> Version | None:
    """Give a new model a live version now, if its base needs no training. A job does the rest."""
    if [base.content for base in model.base] != ["tagger"] or store.versions.aliases(model):
        return None
    tagger = bases.load_tagger(store, model.base[0].blob)
    if not tagger.settings.engine == model.settings.engine == "learned":
        return None
    first = Tagger.fit([], model.settings, base=[Base(model.base[0].name, tagger)], quick=True)
    refit = store.versions.stage(first, "automatic", 0, scoring.scores_of(first))
    return promotion.add_upload(store, transaction, model, refit, live=True)[0]


def provide(store: Store, name: str) -> None:
    """Make a model of this name, if a ready model so named has been built on this machine."""
    if (path := catalog.cached(name)) is None:
        return
    staged = StagedModel(store, name, path.read_bytes())

    def create(transaction: Transaction) -> None:
        if not store.models.exists(name, transaction):
            task = {"task": staged.tagger.settings.task}
            staged.install(transaction, store.models.configure(transaction, name, task)[0])

    store.transact(create)
