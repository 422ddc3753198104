"""Fit the weights that score a new form's candidate lemmas, on dev data with predicted tags.

    python -m benchmarks.lemma_weights --data gdt imst ewt

It prints `WEIGHTS` for `geiton.lemmas`. Every language shares them.
"""

import numpy as np
from scipy.optimize import minimize

from benchmarks.corpora import chosen, parser
from geiton.kernels.lemmas import CANDIDATE_FEATURES, MAX_CANDIDATES
from geiton.lemmas import WEIGHTS
from geiton.tagger import Tagger

NONE_OF_THESE = np.eye(CANDIDATE_FEATURES + 1)[-1]


def choices(lemmas, query, gold):
    """Give the features of a new form's candidates and the right one's row, or None if known."""
    features = np.full((MAX_CANDIDATES + 1, CANDIDATE_FEATURES), np.nan)
    lemmas.lemmatize([query], features=features)
    features = features[:-1][~np.isnan(features[:-1, 0])]
    rows = np.vstack([np.pad(features, ((0, 0), (0, 1))), NONE_OF_THESE])
    # The search gives only its winner, so find weights under which each candidate wins in turn.
    for steering in np.linalg.pinv(features - features.mean(axis=0)).T if len(features) else ():
        WEIGHTS[:-1] = np.clip(5 * steering, -30, 30)
        if lemmas.lemmatize([query])[0][0] == gold:
            return rows, (features @ WEIGHTS[:-1]).argmax()
    return (rows, len(features)) if len(features) else None


def fit(cases):
    """Fit a conditional logit, with a unit Gaussian prior."""
    features = np.concatenate([rows for rows, _ in cases])
    sizes = [len(rows) for rows, _ in cases]
    starts = np.cumsum(sizes) - sizes
    right = features[starts + [answer for _, answer in cases]].sum(axis=0)

    def loss(weights):
        odds = np.exp(features @ weights)
        totals = np.add.reduceat(odds, starts)
        gradient = (odds / np.repeat(totals, sizes)) @ features - right + weights
        return np.log(totals).sum() - right @ weights + weights @ weights / 2, gradient

    return minimize(loss, np.zeros(len(right)), jac=True, method="L-BFGS-B").x


def main():
    cases = []
    for _, corpus in chosen(parser(__doc__, ("gdt", "imst", "ewt")).parse_args()):
        tagger = Tagger.fit(corpus.train, corpus.settings)
        tagged = tagger.tag([sentence.forms for sentence in corpus.test])
        pairs = {
            ((word.form, word.tag), lemma)
            for sentence, words in zip(corpus.test, tagged, strict=True)
            for word, lemma in zip(words, sentence.labels("lemmas"), strict=True)
            if lemma
        }
        for query, lemma in sorted(pairs):
            if case := choices(tagger.predictors["lemmas"]._table, query, lemma):
                cases.append(case)
    print(fit(cases).round(2).tolist())


if __name__ == "__main__":
    main()
