import pytest

from geiton.document import Sentence
from geiton.settings import Layer, Settings
from geiton.tagger import Tagger
from tests.fixtures import Service
from tests.service.integrations.helpers import ADMIN

NAMES = ["Μαρία", "Ελένη", "Άννα", "Σοφία"]
PLACES = ["Αθήνα", "Πάτρα", "Λάρισα", "Κρήτη"]


@pytest.fixture
def guarded(redis_url):
    """The service with tokens on, called as its admin."""
    service = Service(redis_url, admin_token=ADMIN)
    service.http.headers["Authorization"] = f"Bearer {ADMIN}"
    return service


def entity_sentences():
    patterns = [
        ("Η {} μένει σ την {} .", "O B-PER O O O B-LOC O"),
        ("Η {} Νικολάου είδε την {} .", "O B-PER I-PER O O B-LOC O"),
    ]
    return [
        Sentence.of(forms.format(name, place).split(), entities=tags.split())
        for name in NAMES
        for place in PLACES
        for forms, tags in patterns
    ]


@pytest.fixture(scope="session")
def entity_model():
    settings = Settings(language="el", task="entities")
    return Tagger.fit(entity_sentences(), settings, quick=True).to_bytes()


@pytest.fixture(scope="session")
def layered_model(sample):
    """Morphology, lemmas, entities, XPOS such as `No` for a noun, and the user's own `shape`."""
    treebank = [
        sentence.with_labels("xpos", (tag[:2].title() for tag in sentence.tags)).with_labels(
            "shape", ("upper" if form[0].isupper() else "lower" for form in sentence.forms)
        )
        for sentence in sample[:200]
    ]
    settings = Settings(language="el", layers=(Layer("shape"),))
    return Tagger.fit(treebank + entity_sentences(), settings, quick=True).to_bytes()


@pytest.fixture
def layered(service, layered_model):
    """The name of a model with a live version of several layers, and an empty corpus."""
    service.install(service.create("all", layers=[{"name": "shape"}]), layered_model)
    return "all"


@pytest.fixture
def tagged_layers(monkeypatch):
    """The layers that any tagger has worked out since the test asked for this."""
    found, analyse = set(), Tagger.analyse

    def noting(*arguments, **options):
        analysis = analyse(*arguments, **options)
        found.update(analysis.layers)
        return analysis

    monkeypatch.setattr(Tagger, "analyse", noting)
    return found


@pytest.fixture
def ner(service, entity_model):
    """The name of an entity model with a live version and an empty corpus."""
    service.install(service.create("ner", task="entities"), entity_model)
    return "ner"
