"""A model's patterns. The model has a list for each layer, and each version names those it uses."""

from collections.abc import Mapping

from msgspec import structs

from geiton.patterns import Pattern, Patterns
from geiton.ruler import Ruler, renamed_patterns
from geiton.settings import Layer
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model, PatternLists, StoredPatterns
from geiton_server.storage.store import Store


def stage(
    store: Store, file: str, patterns: Patterns, layer: Layer, since: int = 0
) -> StoredPatterns:
    """Write a list aside, for `save` or a version to keep."""
    blob = store.blobs.stage(patterns.to_bytes())
    labels = dict(patterns.labels)
    return StoredPatterns(file=file, layer=layer, labels=labels, since=since, blob=blob)


def last_rename(ledger: Ledger) -> int:
    return max((rename.change for rename in ledger.tag_history.renames), default=0)


def save(store: Store, transaction: Transaction, model: Model, lists: PatternLists) -> Model:
    """Make these the model's lists. An earlier one lasts for as long as a version uses it."""
    if lists == model.patterns:
        return model
    store.versions.swap_lists(transaction, model, lists)
    model = structs.replace(model, patterns=lists)
    store.models.save(transaction, model)
    return model


def in_present_names(ledger: Ledger, lists: Mapping[str, StoredPatterns]) -> PatternLists:
    """Have the labels follow the renames that were made since each list came, and still stand."""

    def renamed(stored: StoredPatterns) -> StoredPatterns:
        labels = _one_for_each(stored.labels)
        for rename in ledger.tag_history.standing_renames(stored.layer.name):
            if rename.change > stored.since:
                labels = renamed_patterns(labels, stored.layer, rename.names)
        names = {each.text: each.label for each in labels if each.text != each.label}
        return structs.replace(stored, names=names)

    return {name: renamed(stored) for name, stored in lists.items()}


def tags_of(model: Model, ledger: Ledger, layer: str | None) -> tuple[str, ...]:
    """Give the tags that the model's patterns give in a layer."""
    own = model.settings.layer(layer)
    stored = in_present_names(ledger, model.patterns).get(own.name)
    return Ruler(own, _one_for_each(stored.present_labels)).tags if stored else ()


def _one_for_each(labels: Mapping[str, int]) -> Patterns:
    """Stand in for a list that may be long, where only its labels matter."""
    return Patterns(Pattern(label, label) for label in labels)
