"""The public corpora that benchmarks read. They are no part of the project."""

import argparse
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from geiton.document import Sentence
from geiton.formats import read_file
from geiton.settings import Settings

WORD_LAYERS = ("morphology", "lemmas", "xpos")
"""What a treebank's settings learn. Syntax costs several times as much, so it is asked for."""


class Corpus(NamedTuple):
    settings: Settings
    train: list[Sentence]
    test: list[Sentence]


class Source(NamedTuple):
    files: str
    settings: Settings
    train: str = "train"
    words: int | None = None

    def read(self, folder: Path, split: str = "dev") -> Corpus:
        """Where the dev file is the training file, its last fifth stands in for dev data."""
        if split == self.train:
            sentences = read_file(folder / self.files.format(split), self.settings)
            cut = len(sentences) * 4 // 5
            return Corpus(self.settings, sentences[:cut], sentences[cut:])
        train, test = (
            read_file(folder / self.files.format(part), self.settings)
            for part in (self.train, split)
        )
        return Corpus(self.settings, first_words(train, self.words) if self.words else train, test)


def _treebank(stem: str, language: str, train: str = "train") -> Source:
    return Source(stem + "-ud-{}.conllu", Settings(language=language, layers=WORD_LAYERS), train)


_GDT = _treebank("UD_Greek-GDT/el_gdt", "el")
SOURCES = {
    "gdt": _GDT,
    "gdt-15300": _GDT._replace(words=15_300),
    "imst": _treebank("UD_Turkish-IMST/tr_imst", "tr"),
    "ewt": _treebank("UD_English-EWT/en_ewt", "en", train="dev"),
    "uner": Source(
        "UNER_English-EWT/en_ewt-ud-{}.iob2", Settings(language="en", task="entities"), train="dev"
    ),
}


def parser(
    description: str, data: Iterable[str] = ("gdt", "imst"), choices: Iterable[str] = SOURCES
) -> argparse.ArgumentParser:
    """Start a benchmark's options with those that choose its corpora."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    folder = os.environ.get("GEITON_CORPORA")
    explanation = "the folder of corpora (default: GEITON_CORPORA)"
    options.add_argument(
        "--corpora", type=Path, default=folder, required=not folder, help=explanation
    )
    options.add_argument("--data", nargs="+", choices=list(choices), default=list(data))
    options.add_argument("--split", choices=["dev", "test"], default="dev")
    explanation = "a folder that keeps trained peers for the next run"
    options.add_argument("--keep", type=Path, help=explanation)
    return options


def chosen(given: argparse.Namespace) -> Iterator[tuple[str, Corpus]]:
    for name in given.data:
        yield name, SOURCES[name].read(given.corpora, given.split)


@contextmanager
def peer_folder(given: argparse.Namespace, name: str) -> Iterator[Path]:
    """Give the folder for one corpus's peers: under `--keep`, or else a temporary one."""
    with tempfile.TemporaryDirectory() as scratch:
        is_cut = SOURCES[name].train == given.split
        yield (given.keep or Path(scratch)) / (f"{name}-cut" if is_cut else name)


def first_words(sentences: list[Sentence], limit: int) -> list[Sentence]:
    """Give exactly the first `limit` words, cutting the last sentence short."""
    kept = []
    for sentence in sentences:
        if limit <= 0:
            break
        cut = Sentence.of(sentence.forms[:limit], sentence.tags[:limit], sentence.lemmas[:limit])
        kept.append(sentence if len(sentence.forms) <= limit else cut)
        limit -= len(sentence.forms)
    return kept


def count_words(sentences: list[Sentence]) -> int:
    return sum(len(sentence.forms) for sentence in sentences)
