import pytest

from geiton import demo
from geiton.settings import Settings
from geiton.tagger import Tagger

GREEK = Settings(language="el")
CLASSIC = Settings(language="el", engine="classic")


@pytest.fixture(scope="session")
def gold():
    return demo.sentences()


@pytest.fixture(scope="session")
def corpus(gold):
    """The first 60 sentences have labels; the rest are the pool."""
    return [*gold[:60], *(sentence.unlabelled() for sentence in gold[60:])]


@pytest.fixture(scope="session")
def tagger(gold):
    return Tagger.fit(gold[:60], GREEK, quick=True)
