"""Two taggers from NLTK. Each returns the tags of the test words, laid end to end."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from typing import Any, NamedTuple

from nltk import tbl
from nltk.tag import BrillTaggerTrainer, TnT, brill

from geiton.features.extraction import Column
from geiton.lab.trial import ENDINGS, FORM, Trial
from geiton.labels import parse
from geiton.runtime.progress import Progress

MAX_RULES = 1_000
BEAM = 100


def hidden_markov_model(trial: Trial, progress: Progress) -> list[str]:
    """TnT (Brants 2000): second order, with unknown words guessed from their endings."""
    spellings, (train, test) = trial.words.spellings, trial.spans
    cased = _spelled(Column(spellings.normal, trial.words.forms))
    known = set(cased[: len(trial.labels)])
    # TnT looks words up as they stand, and would miss a known one that opens a sentence.
    forms = [
        lower if form not in known and lower in known else form
        for form, lower in zip(cased, _spelled(trial.words.column(FORM)), strict=True)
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
    """Brill (1995): rules, learned one at a time, that mend a first guess."""
    columns = [_spelled(trial.words.column(feature)) for feature in (FORM, ENDINGS[3])]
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


def _spelled(column: Column) -> list[str]:
    return [column.values[code] for code in column.codes]
