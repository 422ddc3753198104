"""Opens a model file of any release. No other code of the library knows an older format."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from geiton import entities, modelfile
from geiton.document import ENTITIES, LEMMAS, MORPHOLOGY, UPOS, XPOS, normalised_key, sentence_key
from geiton.engines.learned.search import Prototypes, groups_of
from geiton.errors import InvalidInputError
from geiton.kernels.hashing import hash_values
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.memory import StoredSentence, examples_of, records_of, save_records
from geiton.modelfile import FORMAT, Contents, Parts, nest
from geiton.vocabulary import Vocabulary

Json = dict[str, Any]
_TEXT = "engine/profiles/text"
_MOST_BASE_LEMMAS = 20_000_000
"""More than a model file has room for the words of."""


def open_model(data: modelfile.Data, name: str) -> Parts:
    """Check a model file, and give its parts as today's format has them."""
    found = modelfile.format_of(data, name)
    if not 1 <= found <= FORMAT:
        raise InvalidInputError(
            f"Cannot use {name}: it has model format {found}, and this Geiton reads formats "
            f"1 to {FORMAT}. Upgrade Geiton."
        )
    parts = modelfile.parts_of(data, name)
    for step in _STEPS[found - 1 :]:
        parts = Parts({part: modelfile.as_array(v) for part, v in step(parts).items()}, name)
    return parts


def with_stated_task(settings: Json, tags: Iterable[str | None]) -> Json:
    """Make the task `entities` if the tags are. Format 2 told that from their spelling."""
    task = settings.get("task", MORPHOLOGY)
    if task not in (MORPHOLOGY, UPOS, XPOS) or not entities.is_iob(tags):
        return settings
    # With the default task, such tags were written where entities are, and else in its column.
    column = settings.get("column") or (None if task == MORPHOLOGY else task.upper())
    return settings | {"task": ENTITIES, "column": column}


def _add_lemmas(parts: Parts) -> Contents:
    """Format 1 had no lemmas."""
    counts = np.zeros(0, np.int64)
    empty = {"entries": [], "base-counts": counts, "sentences": {}, "amendments": {}}
    return {**parts.arrays, **nest("lemmas", empty)}


def _engine(engine: Parts, records: list[StoredSentence]) -> Contents:
    """Give an engine's changed parts. In format 1, the one best example gave a learned tag."""
    if "recipe" in engine:
        return {"recipe": {k: v for k, v in engine.json("recipe", Json).items() if k != "format"}}
    weighting = engine.json("vote", Json) if "vote" in engine else {"logit_weight": 1}
    changed = {"vote": weighting, "doubtful": np.zeros(0, np.int32)}
    if not weighting.pop("logit_weight", 0):
        return changed
    with engine.checking():
        examples = examples_of(records_of(records), Vocabulary(None))
    points = engine.array("points", np.float16, (len(examples), None), within=(-1.01, 1.01))
    engine.require(len(examples) and points.shape[1] == EMBEDDING_SIZE, "its points are wrong")
    voters, clusters = Prototypes.choose(points, groups_of(examples))
    return changed | {"voters": voters, "clusters": clusters}


def _context_vectors(text: Parts) -> Contents:
    """Format 2 spelled out the forms of the raw text."""
    if "header" not in text:
        return {}
    header = text.json("header", dict[str, list[str]])
    forms = header.pop("forms", [])
    levels = text.array("levels", np.int8, (len(forms), None))
    hashes, rows = np.unique(hash_values(forms, 0), return_index=True)
    return {"header": header, "forms": hashes, "levels": levels[rows]}


def _tokenizer(stored: Json) -> Json:
    """State which rules a tokenizer of format 1 lacked. A file of format 2 may hold one too."""
    if stored.pop("format", None) != 1:
        return stored
    words = (
        "αποφ αρθ διατ διευθ εγκ εδαφ εσωτ κιν κωδ νομ παραγρ περιπτ πρωτ στιχ στοιχ ταχ τεμ"
        " υποπαρ υποσημ φυλλ β γ δ ζ θ λ μ ν ξ π ρ σ τ φ χ ψ"
    )
    lacked = {"not_abbreviations": words.split(), "clipped_words": False, "reversed_quotes": False}
    return stored | {"assumptions": lacked}


def _lemmas(parts: Parts, records: list[StoredSentence]) -> Contents:
    """Format 2 counted the bases' lemmas together, and knew the user's sentences by one key."""
    lemmas = parts.under("lemmas")
    counts = lemmas.array("base-counts", np.int64, (None,), within=(0, 2**31))
    lemmas.require(counts.sum() <= _MOST_BASE_LEMMAS, "its lemmas are out of range")
    own = (
        r.forms for r in [*records, *parts.json("amendments", list[StoredSentence])] if not r.source
    )
    return {
        **lemmas.arrays,
        "borrowed": {"": np.repeat(np.arange(len(counts)), counts).tolist()}
        if counts.any()
        else {},
        "normalised": {sentence_key(forms): normalised_key(forms) for forms in own},
    }


def _with_single_words(settings: Json) -> Json:
    """Format 2 took each entry of a word list for one word, as a no-break space now does."""
    match settings:
        case {"word_lists": dict(lists)} if all(isinstance(own, list) for own in lists.values()):
            joined = {n: [str(e).replace(" ", "\u00a0") for e in own] for n, own in lists.items()}
            return settings | {"word_lists": joined}
    return settings


def _divide_into_layers(parts: Parts) -> Contents:
    """Format 2 had one layer of tags at the top of the file, with the lemmas beside it."""
    summary = parts.json("summary", Json)
    settings, calibration = summary.get("settings"), summary.get("calibration")
    if not (isinstance(settings, dict) and isinstance(calibration, dict)):
        raise modelfile.DamagedModelError(parts.name, "its summary is incomplete")
    records = parts.json("sentences", list[StoredSentence])
    settings = with_stated_task(settings, (tag for record in records for tag in record.tags))
    settings = _with_single_words(settings)
    main = settings.get("task", MORPHOLOGY)
    header = {
        "settings": settings,
        "calibration": {key: value for key, value in calibration.items() if key != "say"},
        "held_out_accuracy": summary.get("held_out_accuracy"),
        "held_out_f1": summary.get("held_out_f1"),
        "defers_removal": True,  # Its stored versions must go on tagging as they did.
    }
    tags: Json = {
        part: array
        for part, array in parts.arrays.items()
        if part in ("amendments", "names") or part.startswith("engine/")
    }
    with parts.checking():
        tags |= save_records(records_of(records))
    lexicon = 0 if "lexicon/header" in parts else None
    layers = [
        {"name": main, "method": "engine", "lexicon": lexicon},
        {"name": LEMMAS, "method": "lemmas", "lexicon": lexicon},
    ]
    return {
        "summary": {"settings": settings, "sources": summary.get("sources", []), "layers": layers},
        "tokenizer": _tokenizer(parts.json("tokenizer", Json)),
        **nest("lexicons/0", parts.under("lexicon").arrays),
        **nest(f"layers/{main}", {"header": header, "names": {}, **tags}),
        **nest(f"layers/{main}/engine", _engine(parts.under("engine"), records)),
        **nest(f"layers/{main}/{_TEXT}", _context_vectors(parts.under(_TEXT))),
        **nest(f"layers/{LEMMAS}", {"header": {"follows": main}, **_lemmas(parts, records)}),
    }


_STEPS: tuple[Callable[[Parts], Contents], ...] = (_add_lemmas, _divide_into_layers)
"""Each takes a file to the next format."""
