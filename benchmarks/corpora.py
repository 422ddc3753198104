"""The public corpora that benchmarks read. They are no part of the project."""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

from geiton.corpus import Sentence
from geiton.formats import read_file
from geiton.settings import Settings


class Corpus(NamedTuple):
    settings: Settings
    train: list[Sentence]
    test: list[Sentence]


class Source(NamedTuple):
    files: str
    settings: Settings
    train: str = "train"
    words: int | None = None

    def read(self, folder: Path, split: str = "test") -> Corpus:
        train, test = (
            read_file(folder / self.files.format(part), self.settings)
            for part in (self.train, split)
        )
        return Corpus(self.settings, first_words(train, self.words) if self.words else train, test)


_GDT = Source("UD_Greek-GDT/el_gdt-ud-{}.conllu", Settings(language="el"))
SOURCES = {
    "gdt": _GDT,
    "gdt-15300": _GDT._replace(words=15_300),
    "imst": Source("UD_Turkish-IMST/tr_imst-ud-{}.conllu", Settings(language="tr")),
    "ewt": Source("UD_English-EWT/en_ewt-ud-{}.conllu", Settings(language="en"), train="dev"),
    "uner": Source(
        "UNER_English-EWT/en_ewt-ud-{}.iob2", Settings(language="en", task="entities"), train="dev"
    ),
}


def add_folder_argument(parser: argparse.ArgumentParser) -> None:
    default = os.environ.get("GEITON_CORPORA")
    explanation = "the folder of corpora (default: GEITON_CORPORA)"
    parser.add_argument(
        "--corpora", type=Path, default=default, required=not default, help=explanation
    )


def first_words(sentences: list[Sentence], limit: int) -> list[Sentence]:
    """Give exactly the first `limit` words, cutting the last sentence short."""
    kept = []
    for sentence in sentences:
        if limit <= 0:
            break
        kept.append(Sentence.of(sentence.forms[:limit], sentence.tags[:limit]))
        limit -= len(sentence.forms)
    return kept


def count_words(sentences: list[Sentence]) -> int:
    return sum(len(sentence.forms) for sentence in sentences)
