"""Greek samples: a small one, so that the first request needs no download, and larger ones.

The sentences were written and labelled by a language model in the style of Universal
Dependencies, with the conventions of the Greek Dependency Treebank. They are no gold standard.
"""

from importlib.resources import files

from geiton import formats
from geiton.document import Sentence
from geiton.settings import Settings

SAMPLE = "el_demo.conllu"
POOL = "el_pool.txt"
EVERYDAY = "el_everyday.conllu"
EVERYDAY_TEST = "el_everyday_test.conllu"
GENRES_TEST = "el_genres_test.conllu"


def sentences() -> list[Sentence]:
    """Read the sample, labelled with UPOS, features and lemmas."""
    return _read(SAMPLE)


def pool() -> list[Sentence]:
    """Read a few more sentences that have no labels, so that there is something to ask about."""
    return _read(POOL)


def everyday() -> list[Sentence]:
    """Read the larger sample: questions, commands, dialogue and chat, which treebanks lack."""
    return _read(EVERYDAY)


def everyday_test() -> list[Sentence]:
    """Read the sentences of that kind that no model is trained on, for measuring."""
    return _read(EVERYDAY_TEST)


def genres_test() -> dict[str, list[Sentence]]:
    """Read `reviews`, `tweets`, `laws` and `polytonic` prose. Never train or tune on them."""
    data = (files(__name__) / GENRES_TEST).read_bytes()
    documents = formats.read_documents(data, GENRES_TEST, Settings(language="el"))
    return {document.id: list(document.sentences) for document in documents}


def _read(name: str) -> list[Sentence]:
    return formats.read((files(__name__) / name).read_bytes(), name, Settings(language="el"))
