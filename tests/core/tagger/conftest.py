import pytest

from geiton import Sentence, Settings, Tagger, demo

GREEK = Settings(language="el")


def labelled(text):
    """Read `word/TAG word/TAG word`; a word without a slash is unlabelled."""
    pairs = [word.partition("/") for word in text.split()]
    return Sentence.of([form for form, _, _ in pairs], [tag or None for _, _, tag in pairs])


def tags_of(tagger, text):
    return [word.tag for word in tagger.tag([text.split()])[0]]


def words_of(sentences):
    return [sentence.forms for sentence in sentences]


@pytest.fixture(scope="session")
def unseen():
    return demo.sentences()[::8]


@pytest.fixture(scope="session")
def seen(unseen):
    return [sentence for sentence in demo.sentences() if sentence not in unseen]


@pytest.fixture(scope="session")
def greek(seen):
    return Tagger.fit(seen, GREEK)


@pytest.fixture(scope="session")
def tiny(seen):
    return Tagger.fit(seen[:12], GREEK, quick=True)
