"""Geiton labels each word by the labelled words most like it.

    tagger = geiton.load("el.geiton")
    tagger.tag([["Η", "γάτα"]])

The names here are the library's public surface. Each is imported on first use, so that a command
that needs none of them starts quickly.
"""

import importlib
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geiton.bases import Base, Source
    from geiton.document import Sentence
    from geiton.errors import GeitonError
    from geiton.evaluation import evaluate
    from geiton.formats import read_file
    from geiton.formats.output import TaggedDocument
    from geiton.formats.patterns import read_patterns
    from geiton.formats.wordlists import read_lexicon
    from geiton.patterns import Pattern, Patterns
    from geiton.results import (
        Alternative,
        ArcNeighbor,
        LemmaNeighbor,
        Neighbor,
        Prediction,
        TaggedWord,
        Word,
    )
    from geiton.settings import Layer, Settings, read_settings
    from geiton.tagger import Tagger
    from geiton.text.lexicon import Lexicon

__all__ = [
    "Alternative",
    "ArcNeighbor",
    "Base",
    "GeitonError",
    "Layer",
    "LemmaNeighbor",
    "Lexicon",
    "Neighbor",
    "Pattern",
    "Patterns",
    "Prediction",
    "Sentence",
    "Settings",
    "Source",
    "TaggedDocument",
    "TaggedWord",
    "Tagger",
    "Word",
    "evaluate",
    "load",
    "read_base",
    "read_file",
    "read_lexicon",
    "read_patterns",
    "read_settings",
]

_HOMES = {
    "Alternative": "results",
    "ArcNeighbor": "results",
    "Base": "bases",
    "GeitonError": "errors",
    "Layer": "settings",
    "LemmaNeighbor": "results",
    "Lexicon": "text.lexicon",
    "Neighbor": "results",
    "Pattern": "patterns",
    "Patterns": "patterns",
    "Prediction": "results",
    "Sentence": "document",
    "Settings": "settings",
    "Source": "bases",
    "TaggedDocument": "formats.output",
    "TaggedWord": "results",
    "Tagger": "tagger",
    "Word": "results",
    "evaluate": "evaluation",
    "read_file": "formats",
    "read_lexicon": "formats.wordlists",
    "read_patterns": "formats.patterns",
    "read_settings": "settings",
}


def load(path: str | PathLike[str]) -> "Tagger":
    """Open a model file, or by its name a ready model that `geiton download` has built."""
    from geiton import catalog
    from geiton.tagger import Tagger

    found = catalog.resolve(path)
    # Only a ready model is sure to be replaced by renaming. `cp` over a mapped file would crash us.
    return Tagger.load(found, mapped=found.parent == catalog.cache_folder())


def read_base(
    name: str | PathLike[str],
    settings: "Settings | None" = None,
    read: "Callable[[Path, Settings], Sequence[Sentence]] | None" = None,
) -> "Base":
    """Open a model file, a ready model such as `el`, or a labelled file, as a base for a fit.

    `settings` say how a labelled file is read, and `read` replaces `read_file` for that.
    """
    from geiton import bases, catalog, formats, modelfile
    from geiton import settings as defaults

    path = catalog.resolve(name)
    if modelfile.is_model_file(path):
        return bases.Base(path.stem, load(path))
    return bases.Base(path.stem, (read or formats.read_file)(path, settings or defaults.Settings()))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'geiton' has no attribute {name!r}")
    return getattr(importlib.import_module(f"geiton.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
