import pytest

from geiton.tagger import Tagger


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from tests.core.engines.pretrained.tiny import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def settings(encoder):
    from tests.core.engines.pretrained.tiny import settings_for

    return settings_for(encoder)


@pytest.fixture(scope="session")
def tagger(settings, sample):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEITON_VECTOR_CACHE_BYTES", "0")
        return Tagger.fit(sample[:150], settings, quick=True)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GEITON_VECTOR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def encoded(monkeypatch):
    """The sentences that have gone through a transformer."""
    from geiton.engines.pretrained.transformer import Transformer

    seen, encode = [], Transformer.encode

    def record(self, sentences):
        seen.extend(map(tuple, sentences))
        return encode(self, sentences)

    monkeypatch.setattr(Transformer, "encode", record)
    return seen
