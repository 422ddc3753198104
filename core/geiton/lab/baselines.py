"""Taggers from NLTK and CRFsuite. Each returns the tags of a trial's test words, laid end to end.

A CRF is trained in a process of its own, as `python -m geiton.lab.baselines FOLDER`. CRFsuite holds
the interpreter lock for a whole pass, and would otherwise keep a worker from renewing its lease or
hearing of a cancelled job.
"""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pycrfsuite
from nltk import tbl
from nltk.tag import BrillTaggerTrainer, TnT, brill
from numpy.typing import NDArray

from geiton.errors import GeitonError
from geiton.features import Column
from geiton.lab.methods import ENDINGS, FORM, Trial
from geiton.labels import parse
from geiton.progress import Progress

FEW_TAGS = 30
"""A pass costs the square of the number of tags. With more, likelihood would take hours."""
LIKELIHOOD = "lbfgs", {"c2": 0.1, "max_iterations": 100}
PASSIVE_AGGRESSIVE = "pa", {"max_iterations": 6}
MAX_RULES = 1_000
BEAM = 100


def conditional_random_field(
    trial: Trial, progress: Progress, *, paired: bool = False
) -> list[str]:
    """A first-order linear-chain CRF. With `paired`, it also reads conjunctions of features."""
    table = trial.features.astype(np.int64)
    if paired:
        base = table.max() + 1
        table = np.column_stack(
            [table, *(table[:, a] * base + table[:, b] for a, b in trial.pairs)]
        )
    if trial.window is None:
        table = np.hstack([table, trial.with_heads(trial.guesses)])
    known = len(trial.labels)
    with tempfile.TemporaryDirectory(prefix="geiton-crf-") as name:
        folder = Path(name)
        offsets = trial.words.offsets[: len(trial.train) + 1]
        np.savez(folder / "train.npz", table=table[:known], labels=trial.labels, offsets=offsets)
        _train_crf_in_subprocess(folder, progress)
        model = pycrfsuite.Tagger()
        with model.open(str(folder / "model")):
            labels = [label for span in trial.spans[1] for label in model.tag(_items(table[span]))]
    return [trial.tags[int(label)] for label in labels]


def _items(rows: NDArray[np.int64]) -> list[list[str]]:
    return [["bias", *(f"{at}={code}" for at, code in enumerate(row))] for row in rows.tolist()]


def _train_crf_in_subprocess(folder: Path, progress: Progress) -> None:
    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as child:
        try:
            for line in child.stdout or ():
                progress(float(line), "")
        except BaseException:
            child.kill()
            raise
    if child.returncode:
        raise GeitonError(
            f"CRFsuite stopped with status {child.returncode}, perhaps for lack of memory. "
            "Compare on fewer sentences, or without the CRF."
        )


def _train_crf(folder: Path) -> None:
    data = np.load(folder / "train.npz")
    table, labels = data["table"], data["labels"]
    algorithm, parameters = LIKELIHOOD if labels.max() < FEW_TAGS else PASSIVE_AGGRESSIVE

    class Trainer(pycrfsuite.BaseTrainer):  # type: ignore[misc]
        passes = 0

        def message(self, message: str) -> None:
            if message.startswith("***** Iteration"):
                self.passes += 1
                try:
                    print(self.passes / parameters["max_iterations"], flush=True)
                except BrokenPipeError:
                    os._exit(1)  # The parent is gone, and CRFsuite would swallow an exception.

    trainer = Trainer(algorithm, parameters)
    for start, end in pairwise(data["offsets"]):
        trainer.append(_items(table[start:end]), labels[start:end].astype(str).tolist())
    trainer.train(str(folder / "model"))


def hidden_markov_model(trial: Trial, progress: Progress) -> list[str]:
    """TnT (Brants 2000): second order, with unknown words guessed from their endings."""
    spellings, (train, test) = trial.words.spellings, trial.spans
    cased = _values(Column(spellings.normal, trial.words.forms))
    known = set(cased[: len(trial.labels)])
    # TnT looks words up as they stand, and would miss a known one that opens a sentence.
    forms = [
        lower if form not in known and lower in known else form
        for form, lower in zip(cased, _values(trial.words.column(FORM)), strict=True)
    ]
    tags = trial.named(trial.labels)
    model = TnT(N=BEAM)
    model.train([list(zip(forms[span], tags[span], strict=True)) for span in train])
    predicted = []
    for done, span in enumerate(test):
        progress(done / len(test), "")
        predicted += [tag for _, tag in model.tag(forms[span])]
    return predicted


def brill_rules(trial: Trial, progress: Progress) -> list[str]:
    """Brill (1995): transformation rules, learned one at a time, that correct a first guess."""
    columns = [_values(trial.words.column(feature)) for feature in (FORM, ENDINGS[3])]
    words = list(map(_Word, *columns, trial.named(trial.first_guess)))
    tags, (train, test) = trial.named(trial.labels), trial.spans

    class Trainer(BrillTaggerTrainer):  # type: ignore[misc]
        learned = 0

        def _apply_rule(self, *arguments: Any) -> None:
            self.learned += 1
            progress(self.learned / MAX_RULES, "")
            super()._apply_rule(*arguments)

    sentences = [list(zip(words[span], tags[span], strict=True)) for span in train]
    with redirect_stdout(io.StringIO()) as printed:
        model = Trainer(_FirstGuess, _templates(), deterministic=True).train(sentences, MAX_RULES)
    if printed.getvalue():  # NLTK swallows Ctrl-C, says so, and returns half a tagger.
        raise KeyboardInterrupt
    return [tag for span in test for _, tag in model.tag(words[span])]


class _Word(NamedTuple):
    form: str
    ending: str
    guess: str


_Tagged = Sequence[tuple[_Word, str]]


class _FirstGuess:
    @staticmethod
    def tag(words: Sequence[_Word]) -> _Tagged:
        return [(word, word.guess) for word in words]


class _Form(tbl.Feature):  # type: ignore[misc]
    @staticmethod
    def extract_property(words: _Tagged, index: int) -> str:
        return words[index][0].form


class _Ending(tbl.Feature):  # type: ignore[misc]
    @staticmethod
    def extract_property(words: _Tagged, index: int) -> str:
        return words[index][0].ending


class _Head(tbl.Feature):  # type: ignore[misc]
    @staticmethod
    def extract_property(words: _Tagged, index: int) -> str | None:
        return parse(words[index][1]).head


@cache  # NLTK keeps every template that is ever made.
def _templates() -> list[tbl.Template]:
    """Brill's kinds of template, and some for rich tag sets: endings, and parts of speech."""
    near = ([-1], [1], [-2], [2], [-2, -1], [1, 2])
    return [
        *(tbl.Template(kind(places)) for kind in (brill.Pos, _Form) for places in near),
        *(tbl.Template(kind([step])) for kind in (_Ending, _Head) for step in (-1, 1)),
        tbl.Template(_Form([0])),
        tbl.Template(_Ending([0])),
        tbl.Template(brill.Pos([-1]), brill.Pos([1])),
        tbl.Template(_Head([-1]), _Head([1])),
        *(tbl.Template(_Form([0]), kind([step])) for kind in (_Form, _Head) for step in (-1, 1)),
    ]


def _values(column: Column) -> list[str]:
    return [column.values[code] for code in column.codes]


if __name__ == "__main__":
    _train_crf(Path(sys.argv[1]))
