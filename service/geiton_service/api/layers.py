"""A model's layers, described for people."""

from msgspec import Struct

from geiton.document import ENTITIES, LEMMAS, MORPHOLOGY, SYNTAX, UPOS, XPOS
from geiton.settings import BUILT_IN_LAYERS, KindName, Layer
from geiton_server.corpus.changes import ROLES
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.models import Model
from geiton_service.http.context import store

LAYER_TITLES = {
    MORPHOLOGY: "Part of speech and features",
    UPOS: "Part of speech alone",
    ENTITIES: "Named entities",
    XPOS: "Tags of your own (XPOS)",
    LEMMAS: "Lemmas",
    SYNTAX: "Syntax",
}


class LayerDetails(Struct, kw_only=True):
    """A layer that the model's corpus can hold."""

    name: str
    kind: KindName
    title: str
    main: bool
    own: bool
    """Whether the user has declared it, as opposed to a built-in one."""
    in_use: bool
    """False for a built-in layer that nothing has named, labelled, suggested or taught yet."""
    labelled: int
    """Its labelled words, in sentences of any role."""
    learnable: bool
    """Whether the settings let a refit learn it."""
    learned: bool
    """Whether the live version has it."""


def layer_details(model: Model, ledger: Ledger) -> list[LayerDetails]:
    """Describe every layer that a model can hold, the main one first."""
    settings, refit = model.settings, store().versions.live_refit(model)

    def describe(layer: Layer) -> LayerDetails:
        name = layer.name
        labelled = sum(ledger.labelled_words(name, role).total for role in ROLES)
        main, own = name == settings.task, name not in BUILT_IN_LAYERS
        learned = refit is not None and name in refit.layers
        is_named = main or own or name in settings.layers or ledger.declared_tags(name)
        has_hints = name in model.patterns or ledger.suggested_words(name)
        return LayerDetails(
            name=name,
            kind=layer.kind,
            title=LAYER_TITLES.get(name, name),
            main=main,
            own=own,
            in_use=bool(is_named or labelled or learned or has_hints),
            labelled=labelled,
            learnable=layer in settings.learned_layers,
            learned=learned,
        )

    return [describe(layer) for layer in settings.stored_layers]
