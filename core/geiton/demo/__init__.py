"""A small Greek sample, so that the first request works with no download.

The sentences were written and labelled by a language model in the style of Universal
Dependencies. They make a toy tagger, and are no gold standard.
"""

from importlib.resources import files

from geiton import formats
from geiton.corpus import Sentence
from geiton.settings import Settings

SAMPLE = "el_demo.conllu"
POOL = "el_pool.txt"


def sentences() -> list[Sentence]:
    """Read the sample, labelled with UPOS, features and lemmas."""
    return formats.read((files(__name__) / SAMPLE).read_bytes(), SAMPLE, Settings(language="el"))


def pool() -> list[Sentence]:
    """Read a few more sentences that have no labels, so that there is something to ask about."""
    return formats.read((files(__name__) / POOL).read_bytes(), POOL, Settings(language="el"))
