import hashlib
from types import SimpleNamespace

import pytest

from geiton import demo
from geiton.catalog import downloads, elner
from tests import trees
from tests.core.catalog.mirror import ELNER, archive, iob2, serving


@pytest.fixture
def pauses(monkeypatch):
    """The seconds for which downloads would have slept."""
    asked = []
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=asked.append))
    return asked


@pytest.fixture
def small_samples(monkeypatch, tmp_path_factory):
    dictionaries = tmp_path_factory.mktemp("hunspell")
    (dictionaries / "el_GR.dic").write_text("2\nσούπα\nσούπες\n", encoding="utf-8")
    monkeypatch.setenv("DICPATH", str(dictionaries))
    small, everyday = demo.sentences()[:5], demo.everyday()[:5]
    monkeypatch.setattr(demo, "sentences", lambda: small)
    monkeypatch.setattr(demo, "everyday", lambda: everyday)


@pytest.fixture
def news(mirror, monkeypatch):
    """Put a small stand-in for elNER's archive on the mirror, and give its sentences by split."""
    sentences = trees.treebank(30, seed=1)
    splits = {"train": sentences[:20], "dev": sentences[20:25], "test": sentences[25:]}
    files = {f"IOB2/{split}_elNER4.iob2": iob2(own) for split, own in splits.items()}
    mirror.files[ELNER] = archive({"../../outside": b"", **files})
    monkeypatch.setattr(elner, "SHA256", hashlib.sha256(mirror.files[ELNER]).hexdigest())
    return splits


@pytest.fixture
def mirror(monkeypatch, tmp_path_factory):
    """Stand in for UD's repositories, with an empty cache of models."""
    with serving() as server:
        monkeypatch.setenv("GEITON_TREEBANK_SOURCE", server.url)
        monkeypatch.setenv("GEITON_MODELS", str(tmp_path_factory.mktemp("models")))
        monkeypatch.delenv("GEITON_TREEBANKS", raising=False)
        server.publish("UD_Greek-GDT", "el_gdt", "train dev test", "CC BY-NC-SA 3.0")
        server.publish("UD_Greek-GUD", "el_gud", "train test")
        yield server
