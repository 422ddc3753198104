import pytest

from geiton.document import Sentence
from geiton.settings import Settings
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


@pytest.fixture(scope="session")
def entity_model():
    sentences = [
        Sentence.of(forms.split(), tags.split())
        for name in NAMES
        for place in PLACES
        for forms, tags in [
            (f"Η {name} μένει σ την {place} .", "O B-PER O O O B-LOC O"),
            (f"Η {name} Νικολάου είδε την {place} .", "O B-PER I-PER O O B-LOC O"),
        ]
    ]
    return Tagger.fit(sentences, Settings(language="el", task="entities"), quick=True).to_bytes()


@pytest.fixture
def ner(service, entity_model):
    """The name of an entity model with a live version and an empty corpus."""
    service.install(service.create("ner", task="entities"), entity_model)
    return "ner"
