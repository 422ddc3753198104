"""Taggers made of a classifier that sees one word at a time, through a row of features.

On real words, the row also holds the tags given on the left and the first guesses on the right,
so that these methods know as much of the context as the sequence models do.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from geiton.engines.classic.table import TableClassifier
from geiton.lab.trial import ENDINGS, FORM, SHAPE, SPELLING, Codes, Trial
from geiton.runtime.progress import Progress, portion
from geiton.settings.classic import Method

TREES = 10
MAX_WEIGHTS = 12_000_000
"""A linear model keeps a weight per value and tag. Past this, the rarest values are dropped."""
FEW_VALUES = 40
BATCH_WORDS = 10_000

Predict = Callable[[Codes], Codes]
Learn = Callable[[Trial, Codes, Progress], Predict]


def tag_with(learn: Learn, trial: Trial, progress: Progress) -> list[str]:
    """Fit a classifier, then tag the first word of every test sentence, the second, and so on."""
    known, words = len(trial.labels), trial.words
    tags = np.concatenate([trial.labels, np.zeros(len(words) - known, dtype=np.int32)])
    predict = learn(trial, _rows(trial, tags, np.arange(known)), portion(progress, 0, 0.9))
    rounds = words.position[known:] * (trial.window is None)
    for number in range(last := rounds.max() + 1):
        progress(0.9 + 0.1 * number / last, "")
        waiting = known + np.flatnonzero(rounds == number)
        for batch in np.split(waiting, range(BATCH_WORDS, len(waiting), BATCH_WORDS)):
            tags[batch] = predict(_rows(trial, tags, batch))
    return trial.named(tags[known:])


def nearest_neighbor(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    """IBk with Weka's defaults: overlap, no weights, and a vote of all the nearest examples."""
    columns = list(range(rows.shape[1])) if trial.window else _strong_columns(trial)

    def as_text(table: Codes) -> list[list[str]]:
        return [list(map(str, row)) for row in table[:, columns].tolist()]

    method = Method(metric="overlap", weights="none", k=1)
    model = TableClassifier(as_text(rows), list(map(str, trial.labels)), method)
    return lambda new: np.array(model.predict(as_text(new))).astype(np.int32)


def naive_bayes(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    from sklearn.naive_bayes import MultinomialNB

    spread = _one_hot(rows, MAX_WEIGHTS // len(trial.tags))
    model = MultinomialNB(alpha=0.01)
    for start in range(0, len(rows), BATCH_WORDS):
        batch = slice(start, start + BATCH_WORDS)
        model.partial_fit(spread(rows[batch]), trial.labels[batch], np.arange(len(trial.tags)))
    # Laid out so, the weights are not copied for each of the many rounds of tagging.
    model.feature_log_prob_ = np.asfortranarray(model.feature_log_prob_)
    return _predictor(model, spread)


def maximum_entropy(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    spread = _one_hot(rows, MAX_WEIGHTS // len(trial.tags))
    # L-BFGS would keep twenty copies of the weights. Accuracy settles long before the loss does.
    model = LogisticRegression(solver="saga", max_iter=10, random_state=trial.settings.seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(spread(rows), trial.labels)
    model.coef_ = np.asfortranarray(model.coef_)  # As for Naive Bayes.
    return _predictor(model, spread)


def decision_tree(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    prepare, table = _for_trees(trial, rows)
    return _predictor(_tree(trial).fit(table, trial.labels), prepare)


def bagging(trial: Trial, rows: Codes, progress: Progress) -> Predict:
    from sklearn.ensemble import BaggingClassifier

    prepare, table = _for_trees(trial, rows)
    model = BaggingClassifier(_tree(trial), TREES, random_state=trial.settings.seed)
    return _predictor(model.fit(table, trial.labels), prepare)


def _rows(trial: Trial, tags: Codes, chosen: NDArray[np.int64]) -> Codes:
    if trial.window:
        return trial.features[chosen]
    position = trial.words.position[chosen]
    left = [
        np.where(position >= back, tags.take(chosen - back, mode="clip"), -1) for back in (1, 2)
    ]
    around = np.column_stack([*left, trial.guesses[chosen]])
    return np.hstack([trial.features[chosen], trial.with_heads(around)])


def _strong_columns(trial: Trial) -> list[int]:
    """Where all features count alike, weak ones drown the rest. Keep those of the nearest words."""
    spelled = [SPELLING.index(feature) for feature in (FORM, FORM.at(-1), SHAPE, *ENDINGS[1:])]
    width, places = trial.features.shape[1], (-1, -2, 0, 1, 2)  # As `_rows` orders them.
    around = [width + at for at, place in enumerate(places * 2) if abs(place) < 2]
    return [*spelled, *range(len(SPELLING), width), *around]


def _predictor(model: Any, prepare: Callable[[Codes], Any]) -> Predict:
    return lambda rows: np.asarray(model.predict(prepare(rows)), dtype=np.int32)


def _one_hot(rows: Codes, most: int) -> Callable[[Codes], sparse.csr_array]:
    """Give each of the `most` commonest values a column. A row's other values are left out."""

    def keys(table: Codes) -> NDArray[np.int64]:
        return np.asarray(table.astype(np.int64) * table.shape[1] + np.arange(table.shape[1]))

    values, counts = np.unique(keys(rows), return_counts=True)
    kept = np.sort(values[np.argsort(-counts, kind="stable")[:most]])

    def spread(table: Codes) -> sparse.csr_array:
        wanted = keys(table)
        columns = np.searchsorted(kept, wanted).astype(np.int32)
        found = kept.take(columns, mode="clip") == wanted
        starts = np.concatenate([[0], found.sum(axis=1).cumsum()], dtype=np.int32)
        cells = np.ones(starts[-1], dtype=np.float32), columns[found], starts
        return sparse.csr_array(cells, shape=(len(table), len(kept)))

    return spread


def _tree(trial: Trial) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(min_samples_leaf=2, random_state=trial.settings.seed)


def _for_trees(trial: Trial, rows: Codes) -> tuple[Callable[[Codes], Codes], Codes]:
    """CART asks only whether a number is below another, so give the values an order that tells.

    A feature of many values is replaced by the tag that its value usually has.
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
