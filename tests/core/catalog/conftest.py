import pytest

from tests.core.catalog.mirror import serving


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
