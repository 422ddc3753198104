"""The features that the classic engine uses unless told otherwise, for any language."""

from geiton.features.extraction import added_features
from geiton.settings import Settings
from geiton.settings.features import Feature

DEFAULT_FEATURES = (
    Feature("ambitag"),
    Feature("tag", -1),
    Feature("tag", -2),
    Feature("ambitag", 1),
    Feature("ambitag", 2, only="known"),
    Feature("ending", size=2, only="known"),
    Feature("ending", 1, size=2, only="known"),
    Feature("capital", only="known"),
    *(Feature("ambitag", size=size, only="unknown") for size in (1, 3, 4, 6)),
    Feature("beginning", size=1, only="unknown"),
    Feature("shape", only="unknown"),
)


def features_of(settings: Settings) -> tuple[Feature, ...]:
    """List all the features that the classic engine uses under these settings."""
    own = DEFAULT_FEATURES if settings.features is None else settings.features
    return tuple(dict.fromkeys([*own, *added_features(settings)]))
