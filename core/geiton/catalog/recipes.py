"""What each ready model learns from."""

import os
from collections.abc import Sequence
from pathlib import Path

from geiton import demo
from geiton.catalog.treebanks import Treebank
from geiton.corpus import Sentence
from geiton.formats import read_file
from geiton.formats.wordlists import read_lexicon
from geiton.runtime.progress import Progress
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.tagging.bases import Base, Source

MAX_TRAINING_WORDS = 400_000
"""A larger treebank is cut short, so that any model is built in a few minutes."""

_SAMPLE = "Geiton's Greek samples"
_DICTIONARY = "el_GR.dic"
_DICTIONARY_LICENCE = "MPL 1.1, GPL 2 or LGPL 2.1"
_DICTIONARY_FOLDERS = (
    "/usr/share/hunspell",
    "/usr/share/myspell",
    "/usr/local/share/hunspell",
    "~/Library/Spelling",
    "/Library/Spelling",
)


def greek_dictionary() -> Path | None:
    """Find the system's Greek spelling dictionary, in the folders where Hunspell looks."""
    folders = [*filter(None, os.environ.get("DICPATH", "").split(os.pathsep)), *_DICTIONARY_FOLDERS]
    paths = (Path(os.path.expanduser(folder), _DICTIONARY) for folder in folders)  # noqa: PTH111
    return next(filter(os.path.isfile, paths), None)


def fit_greek(found: Sequence[Treebank], dictionary: Path | None, progress: Progress) -> Tagger:
    """Follow GDT's conventions, which our samples share. GUD has its own, so it is a base."""
    settings = Settings(language="el")
    *own, gud = found
    sentences, sources = [], []
    for treebank in own:
        read = _read([*treebank.files["train"], *treebank.files["dev"]], settings)
        sentences += read
        sources.append(_source(treebank, read))
    sample = [*demo.sentences(), *demo.everyday()]
    sources.append(Source(_SAMPLE, words=_count(sample), credit="model-labelled, part of Geiton"))
    borrowed = _read([*gud.files["train"], *gud.files["dev"]], settings)
    terms = _source(gud, borrowed)
    base = Base(gud.name, borrowed, terms.licence, terms.url, terms.credit)
    lexicon = read_lexicon(dictionary) if dictionary else None
    if lexicon:
        sources.append(Source(lexicon.name, "lexicon", len(lexicon), _DICTIONARY_LICENCE))
    return Tagger.fit(
        sentences + sample,
        settings,
        base=[base],
        lexicon=lexicon,
        sources=sources,
        progress=progress,
    )


def fit_treebank(treebank: Treebank, progress: Progress) -> Tagger:
    """Learn from the training files. A small treebank has none, and gives its dev or test file."""
    settings = Settings(language=treebank.language)
    split = training_split(treebank)
    sentences = _read(treebank.files[split], settings)
    dev = (
        _read(treebank.files["dev"], settings, MAX_TRAINING_WORDS // 10) if split == "train" else []
    )
    sources = [_source(treebank, sentences)]
    return Tagger.fit(sentences, settings, dev=dev, sources=sources, progress=progress)


def training_split(treebank: Treebank) -> str:
    return next(split for split, paths in treebank.files.items() if paths)


def _read(
    paths: Sequence[Path], settings: Settings, limit: int = MAX_TRAINING_WORDS
) -> list[Sentence]:
    sentences = []
    for path in paths:
        for sentence in read_file(path, settings):
            sentences.append(sentence)
            limit -= len(sentence.forms)
            if limit <= 0:
                return sentences
    return sentences


def _source(treebank: Treebank, sentences: Sequence[Sentence]) -> Source:
    return Source(
        treebank.name,
        words=_count(sentences),
        licence=treebank.licence_name,
        url=f"https://github.com/UniversalDependencies/{treebank.name}",
        credit=treebank.contributors,
    )


def _count(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.forms) for sentence in sentences)
