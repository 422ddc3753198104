"""The methods that can be compared, listed in `METHODS`, and the `Trial` that each is given.

Several are classifiers that see one word at a time, through a row of features. On real words the
row also holds the tags given on the left and the first guesses on the right, so that they know as
much of the context as the sequence models do.
"""

import importlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from more_itertools import sliced
from msgspec import structs
from numpy.typing import NDArray
from scipy import sparse

from geiton.document import Sentence
from geiton.engines.classic.table import TableClassifier
from geiton.errors import InvalidInputError, MissingExtraError
from geiton.features import EncodedWords, Extractor, encode, spelled_features
from geiton.lab.synthetic import Window
from geiton.labels import parse
from geiton.progress import Progress, portion
from geiton.settings import EngineName, Method, Settings
from geiton.settings.features import Feature

Codes = NDArray[np.int32]

FOLDS = 10
TREES = 10
MAX_WEIGHTS = 12_000_000
"""A linear model keeps a weight per value and tag. Past this, the rarest values are dropped."""
FEW_VALUES = 40
BATCH_WORDS = 10_000

FORM, SHAPE = Feature("form"), Feature("shape")
ENDINGS = tuple(Feature("ending", size=size) for size in (5, 4, 3, 2, 1))
SPELLING = (
    FORM,
    SHAPE,
    *ENDINGS,
    *(Feature("beginning", size=size) for size in (1, 2, 3)),
    *(FORM.at(offset) for offset in (-2, -1, 1, 2)),
    *(Feature("ending", offset, size) for offset in (-1, 1) for size in (2, 3)),
    *(SHAPE.at(offset) for offset in (-1, 1)),
)
PAIRED = (
    *((FORM, FORM.at(offset)) for offset in (-1, 1)),
    *((ENDINGS[3], other) for other in (FORM.at(-1), ENDINGS[3].at(-1), ENDINGS[3].at(1))),
)


@dataclass(frozen=True)
class Trial:
    """One training set and one test set, in the shapes that the methods need.

    Arrays hold the training words first, then the test words. It has no test label.
    """

    train: Sequence[Sentence]
    """Every word has a whole label."""
    test: Sequence[Sequence[str]]
    settings: Settings
    window: Window | None = None
    """For generated sentences: the features, in place of those of real words."""

    @cached_property
    def tags(self) -> list[str]:
        """In alphabetical order, which keeps the tags of one part of speech together."""
        return sorted({tag for sentence in self.train for tag in sentence.tags if tag})

    @cached_property
    def labels(self) -> Codes:
        """(training words,): indices into `tags`."""
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        return np.array([numbers[t] for s in self.train for t in s.tags if t], dtype=np.int32)

    @cached_property
    def heads(self) -> Codes:
        """(tags,): the number of each tag's part of speech."""
        return encode(parse(tag).head or "" for tag in self.tags).codes

    @cached_property
    def words(self) -> EncodedWords:
        return Extractor(self.settings).words(self._forms)

    @property
    def spans(self) -> tuple[list[slice], list[slice]]:
        """Where each training sentence, and each test sentence, lies in the arrays."""
        spans = [slice(*ends) for ends in pairwise(self.words.offsets.tolist())]
        return spans[: len(self.train)], spans[len(self.train) :]

    @cached_property
    def features(self) -> Codes:
        """(words, features): what follows from spelling, or the window's inputs."""
        if self.window:
            columns = self.window.columns(self._forms)
        else:
            chosen = dict.fromkeys([*SPELLING, *spelled_features(self.settings)])
            columns = [self.words.column(feature) for feature in chosen]
        return np.column_stack([column.codes for column in columns])

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The columns of `features` that are worth reading together."""
        if self.window:
            return self.window.pairs
        return [(SPELLING.index(one), SPELLING.index(other)) for one, other in PAIRED]

    @cached_property
    def first_guess(self) -> Codes:
        """(words,): the commonest tag of the form, else of the longest known ending or the shape.

        Endings stand in for unknown words, so they count each form once, and capitals apart.
        """
        capital = self.words.column(Feature("capital")).codes
        cased = encode(self.words.spellings.normal).codes[self.words.forms]
        guess = np.full(len(self.words), np.bincount(self.labels).argmax(), dtype=np.int32)
        endings = [2 * self.words.column(ending).codes + capital for ending in reversed(ENDINGS)]
        for codes in (self.words.column(SHAPE).codes, *endings):
            guess = _where_known(guess, self.usual_tag(codes, self._inverse_form_counts))
        for codes in (self.words.column(FORM).codes, cased):
            guess = _where_known(guess, self.usual_tag(codes))
        return guess

    @cached_property
    def guesses(self) -> Codes:
        """(words, 3): the first guesses for the word and the next two, or -1 past the end."""
        return np.column_stack([self.words.shift(self.first_guess, step, -1) for step in range(3)])

    def with_heads(self, tags: Codes) -> Codes:
        """Make features of columns of tags: their parts of speech, then the tags. 0 is no word."""
        return np.hstack([np.where(tags < 0, -1, self.heads[tags]), tags], dtype=np.int32) + 1

    def named(self, labels: Codes) -> list[str]:
        """Turn indices into `tags` into the tags themselves."""
        return [self.tags[label] for label in labels]

    def usual_tag(self, codes: Codes, weights: NDArray[np.float64] | None = None) -> Codes:
        """Give each word the commonest tag of its code in training, or -1 for a new code.

        A training word is judged by the other folds, or its own label would give it away.
        """
        known = len(self.labels)
        weights = np.ones(known) if weights is None else weights
        folds = self.words.sentence % FOLDS
        folds[known:] = FOLDS
        usual = np.empty_like(codes)
        for fold in range(FOLDS + 1):
            others = np.flatnonzero(folds[:known] != fold)
            # Column 0 stays empty, so it wins only for a code that the others lack.
            cells = (weights[others], (codes[others], self.labels[others] + 1))
            counts = sparse.csr_array(cells, shape=(codes.max() + 1, len(self.tags) + 1))
            usual[folds == fold] = _largest_in_rows(counts)[codes[folds == fold]] - 1
        return usual

    @property
    def _forms(self) -> list[Sequence[str]]:
        return [*(sentence.forms for sentence in self.train), *self.test]

    @cached_property
    def _inverse_form_counts(self) -> NDArray[np.float64]:
        forms = self.words.forms[: len(self.labels)]
        return 1 / np.bincount(forms)[forms]


def _where_known(earlier: Codes, later: Codes) -> Codes:
    return np.where(later < 0, earlier, later)


def _largest_in_rows(counts: sparse.csr_array) -> Codes:
    # scipy's own argmax loops over the rows in Python.
    cells = counts.tocoo()
    order = np.argsort(cells.data, kind="stable")
    rows, last = np.unique(cells.row[order][::-1], return_index=True)
    largest = np.zeros(counts.shape[0], dtype=np.int32)
    largest[rows] = cells.col[order][::-1][last]
    return largest


Predict = Callable[[Codes], Codes]
Learn = Callable[[Trial, Codes, Progress], Predict]
Run = Callable[[Trial, Progress], list[str]]
"""Learns from a trial's training set, and returns the tags of its test words, end to end."""


def tag_with(learn: Learn, trial: Trial, progress: Progress) -> list[str]:
    """Fit a classifier, then tag the first word of every test sentence, the second, and so on."""
    known, words = len(trial.labels), trial.words
    tags = np.concatenate([trial.labels, np.zeros(len(words) - known, dtype=np.int32)])
    predict = learn(trial, _rows(trial, tags, np.arange(known)), portion(progress, 0, 0.9))
    rounds = words.position[known:]
    if trial.window:  # No feature reads an earlier tag, so one round will do.
        rounds = np.zeros_like(rounds)
    for number in range(last := rounds.max() + 1):
        progress(0.9 + 0.1 * number / last, "")
        waiting = known + np.flatnonzero(rounds == number)
        for batch in sliced(waiting, BATCH_WORDS):
            tags[batch] = predict(_rows(trial, tags, batch))
    return trial.named(tags[known:])


def _rows(trial: Trial, tags: Codes, chosen: NDArray[np.int64]) -> Codes:
    if trial.window:
        return trial.features[chosen]
    position = trial.words.position[chosen]
    left = [
        np.where(position >= back, tags.take(chosen - back, mode="clip"), -1) for back in (1, 2)
    ]
    around = np.column_stack([*left, trial.guesses[chosen]])
    return np.hstack([trial.features[chosen], trial.with_heads(around)])


def nearest_neighbor(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    """IBk with Weka's defaults: overlap, no weights, and a vote of all the nearest examples."""
    columns = list(range(rows.shape[1])) if trial.window else _strong_columns(trial)

    def as_text(table: Codes) -> list[list[str]]:
        return [list(map(str, row)) for row in table[:, columns].tolist()]

    method = Method(metric="overlap", weights="none", k=1)
    model = TableClassifier(as_text(rows), list(map(str, trial.labels)), method)
    return lambda new: np.array(model.predict(as_text(new))).astype(np.int32)


def _strong_columns(trial: Trial) -> list[int]:
    """Where all features count alike, weak ones drown the rest. Keep those of the nearest words."""
    spelled = [SPELLING.index(feature) for feature in (FORM, FORM.at(-1), SHAPE, *ENDINGS[1:])]
    width, places = trial.features.shape[1], (-1, -2, 0, 1, 2)  # As `_rows` orders them.
    around = [width + at for at, place in enumerate(places * 2) if abs(place) < 2]
    return [*spelled, *range(len(SPELLING), width), *around]


def naive_bayes(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    """Multinomial Naive Bayes over one-hot values."""
    from sklearn.naive_bayes import MultinomialNB

    one_hot = _one_hot(trial, rows)
    model = MultinomialNB(alpha=0.01)
    for batch in sliced(np.arange(len(rows)), BATCH_WORDS):
        model.partial_fit(one_hot(rows[batch]), trial.labels[batch], np.arange(len(trial.tags)))
    # Laid out so, the weights are not copied for each of the many rounds of tagging.
    model.feature_log_prob_ = np.asfortranarray(model.feature_log_prob_)
    return _predictor(model, one_hot)


def maximum_entropy(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    """Multinomial logistic regression over one-hot values."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    one_hot = _one_hot(trial, rows)
    # L-BFGS would keep twenty copies of the weights. Accuracy converges long before the loss does.
    model = LogisticRegression(solver="saga", max_iter=10, random_state=trial.settings.seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(one_hot(rows), trial.labels)
    model.coef_ = np.asfortranarray(model.coef_)  # As for Naive Bayes.
    return _predictor(model, one_hot)


def _one_hot(trial: Trial, rows: Codes) -> Callable[[Codes], sparse.csr_array]:
    """Give each of the commonest values a column. A row's other values are left out."""

    def keys(table: Codes) -> NDArray[np.int64]:
        return np.asarray(table.astype(np.int64) * table.shape[1] + np.arange(table.shape[1]))

    values, counts = np.unique(keys(rows), return_counts=True)
    kept = np.sort(values[np.argsort(-counts, kind="stable")[: MAX_WEIGHTS // len(trial.tags)]])

    def one_hot(table: Codes) -> sparse.csr_array:
        wanted = keys(table)
        columns = np.searchsorted(kept, wanted).astype(np.int32)
        found = kept.take(columns, mode="clip") == wanted
        starts = np.concatenate([[0], found.sum(axis=1).cumsum()], dtype=np.int32)
        cells = np.ones(starts[-1], dtype=np.float32), columns[found], starts
        return sparse.csr_array(cells, shape=(len(table), len(kept)))

    return one_hot


def decision_tree(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    """One CART tree."""
    prepare, table = _for_trees(trial, rows)
    return _predictor(_tree(trial).fit(table, trial.labels), prepare)


def bagging(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    """A vote of CART trees, each grown on a bootstrap sample."""
    from sklearn.ensemble import BaggingClassifier

    prepare, table = _for_trees(trial, rows)
    model = BaggingClassifier(_tree(trial), TREES, random_state=trial.settings.seed)
    return _predictor(model.fit(table, trial.labels), prepare)


def _tree(trial: Trial) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(min_samples_leaf=2, random_state=trial.settings.seed)


def _for_trees(trial: Trial, rows: Codes) -> tuple[Callable[[Codes], Codes], Codes]:
    """Recode rows for CART, which asks only whether one number is below another.

    A feature of many values is replaced by the tag that its value usually has. Returns the function
    that recodes test rows, and the recoded training rows.
    """
    features = trial.features
    many = [c for c in range(features.shape[1]) if features[:, c].max() >= FEW_VALUES]
    table, usual_of = rows.copy(), {}
    for column in many:
        usual = trial.usual_tag(features[:, column])
        table[:, column] = usual[: len(rows)]
        usual_of[column] = np.full(features[:, column].max() + 1, -1, dtype=np.int32)
        usual_of[column][features[len(rows) :, column]] = usual[len(rows) :]

    def prepare(new: Codes) -> Codes:
        new = new.copy()
        for column, usual in usual_of.items():
            new[:, column] = usual[new[:, column]]
        return new

    return prepare, table


def _predictor(model: Any, prepare: Callable[[Codes], Any]) -> Predict:
    return lambda rows: np.asarray(model.predict(prepare(rows)), dtype=np.int32)


def _engine(engine: EngineName, trial: Trial, progress: Progress) -> list[str]:
    from geiton.tagger import Tagger  # Listing the methods needs none of it.

    settings = structs.replace(trial.settings, engine=engine)
    tagger = Tagger.fit(trial.train, settings, progress=portion(progress, 0, 0.95))
    return [word.tag for sentence in tagger.tag(trial.test) for word in sentence]


def _most_frequent(trial: Trial, progress: Progress) -> list[str]:
    return trial.named(trial.first_guess[len(trial.labels) :])


def _baseline(function: str, **options: bool) -> Run:
    """Refer to a function of `baselines`, which is imported late: it needs optional packages."""

    def run(trial: Trial, progress: Progress) -> list[str]:
        found = getattr(importlib.import_module("geiton.lab.baselines"), function)
        return list(found(trial, progress, **options))

    return run


class ComparedMethod(NamedTuple):
    title: str
    run: Run
    package: str | None = None
    """The optional package that it needs."""


METHODS = {
    "learned": ComparedMethod("Geiton, learned", partial(_engine, "learned")),
    "classic": ComparedMethod("Geiton, classic", partial(_engine, "classic")),
    "pretrained": ComparedMethod(
        "Geiton, pretrained", partial(_engine, "pretrained"), "transformers"
    ),
    "most-frequent": ComparedMethod("Most frequent tag", _most_frequent),
    "brill": ComparedMethod("Brill's rules", _baseline("brill_rules"), "nltk"),
    "hmm": ComparedMethod("Second-order HMM", _baseline("hidden_markov_model"), "nltk"),
    "maxent": ComparedMethod("Maximum entropy", partial(tag_with, maximum_entropy), "sklearn"),
    "crf": ComparedMethod("CRF", _baseline("conditional_random_field"), "pycrfsuite"),
    "crf-pairs": ComparedMethod(
        "CRF, paired features", _baseline("conditional_random_field", paired=True), "pycrfsuite"
    ),
    "naive-bayes": ComparedMethod("Naive Bayes", partial(tag_with, naive_bayes), "sklearn"),
    "ibk": ComparedMethod("IBk", partial(tag_with, nearest_neighbor)),
    "tree": ComparedMethod("Decision tree (CART)", partial(tag_with, decision_tree), "sklearn"),
    "bagging": ComparedMethod("Bagged trees", partial(tag_with, bagging), "sklearn"),
}
FOR_TEXT = tuple(name for name in METHODS if name not in ("pretrained", "crf-pairs"))
FOR_GENERATED = ("crf", "naive-bayes", "ibk", "bagging", "tree", "crf-pairs")


def check_methods(names: Sequence[str]) -> list[str]:
    """Normalise the methods' names, and drop repeats. Refuse any that could not run.

    A method cannot run if it is not in `METHODS`, or its optional package is missing.

        check_methods(["IBk", "most_frequent", "ibk"])  # ['ibk', 'most-frequent']
    """
    chosen = list(dict.fromkeys(name.strip().lower().replace("_", "-") for name in names))
    if not chosen:
        raise InvalidInputError(f"Choose at least one method from {', '.join(METHODS)}.")
    for name in chosen:
        if name not in METHODS:
            raise InvalidInputError(
                f"{name[:40]!r} is no method. Choose from {', '.join(METHODS)}."
            )
        package = METHODS[name].package
        if package and find_spec(package) is None:
            extra = "pretrained" if name == "pretrained" else "compare"
            raise MissingExtraError(f"The method {name!r}", extra)
    return chosen
