"""The tables that a model file holds so as to load sooner are those that it could derive."""

import numpy as np
import pytest

from geiton import Tagger, modelfile
from geiton.engines.base import Examples
from geiton.memory import Memory
from tests.core.tagger.conftest import GREEK, labelled
from tests.layered import as_names, with_xpos

TEXT = "Η ΜΑΡΙΑ ΠΗΓΕ ΣΤΗΝ ΠΑΤΡΑ. Γράψε 😀 € στο www.example.gr. This one is in English."
GROUPS = ("/derived/", "/statistics/", "/groups/")


@pytest.fixture(scope="module")
def tagger(sample):
    corpus = [*map(with_xpos, sample[:150]), *map(as_names, sample[150:180])]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("geiton.conditional.MIN_ACCURACY", 0)  # So that XPOS follows the tags.
        return Tagger.fit([*corpus, labelled("Ναι/INTJ 🙃/NOUN")], GREEK, quick=True)


@pytest.fixture(scope="module")
def parts(tagger):
    return modelfile.unpack(tagger.to_bytes(), "the sample").arrays


@pytest.mark.parametrize("is_amended", [False, True])
def test_a_model_tags_alike_with_its_tables_and_without(tagger, sample, is_amended):
    if is_amended:
        tagger = tagger.amend([with_xpos(sample[200]), labelled("Όχι/INTJ 🙂/INTJ")])
    parts = modelfile.unpack(tagger.to_bytes(), "the sample").arrays
    assert all(any(group in name for name in parts) for group in GROUPS)
    bare = {name: v for name, v in parts.items() if not any(group in name for group in GROUPS)}
    expected = tagger.annotate(TEXT, neighbors=2).words
    for each in (parts, bare):
        loaded = Tagger.from_bytes(modelfile.pack(each))
        assert loaded.annotate(TEXT, neighbors=2).words == expected
        assert loaded.to_bytes() == tagger.to_bytes()


def test_the_vote_reads_no_labelled_sentence(parts, monkeypatch):
    loaded = Tagger.from_bytes(modelfile.pack(parts))
    for name in ("forms", "records"):
        monkeypatch.setattr(Memory, name, pytest.fail)
    monkeypatch.setattr(Examples, "forms", property(pytest.fail))
    words = loaded.annotate(TEXT, layers=["morphology", "xpos", "entities"]).words
    assert next(word.tag for word in words if word.form == "😀") == "NOUN"


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("morphology/engine/derived/offsets", lambda offsets: offsets + 1),
        ("morphology/engine/derived/offsets", lambda offsets: offsets[::-1]),
        ("morphology/engine/derived/label-embeddings", lambda vectors: vectors[:-1]),
        ("morphology/engine/derived/label-embeddings", lambda vectors: vectors * np.nan),
        ("morphology/statistics/counts", lambda counts: counts[:-1]),
        ("morphology/statistics/header", lambda text: text.tobytes().replace(b"NOUN", b"NONE")),
        ("xpos/groups/keys", lambda keys: keys[::-1]),
        ("xpos/groups/labels", lambda labels: labels + 1),
        ("xpos/groups/examples", lambda examples: examples * 2),
    ],
    ids=range(9),
)
def test_a_wrong_table_is_refused(parts, part, change):
    part = f"layers/{part}"
    with pytest.raises(modelfile.DamagedModelError):
        Tagger.from_bytes(modelfile.pack(parts | {part: change(parts[part])}))
