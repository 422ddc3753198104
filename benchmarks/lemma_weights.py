"""Fit the weights that score a new form's candidate lemmas, on dev data.

    python -m benchmarks.lemma_weights [--dictionaries FOLDER]

It prints `WEIGHTS` for `geiton.lemmas.guessing`. Every language shares them, with a word list and
without, so each corpus is tried in several ways. The tags are the gold ones: a tagger's doubt is
weighed afterwards, by its runners-up.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.corpora import SOURCES, parser
from benchmarks.learning import news
from geiton import read_lexicon
from geiton.lemmas import Lemmatizer
from geiton.lemmas.guessing import WEIGHTS
from geiton.lemmas.table import Query
from geiton.text.spelling import Speller
from geiton.training import lexicon_of

NONE_OF_THESE = np.eye(len(WEIGHTS))[-1]
TRIALS = [
    # The corpus, whether it has raw text, its dictionary, and its weight.
    ("gdt", False, None, 1),
    ("gdt", True, None, 0.5),
    ("gdt", True, "el_GR.dic", 1),
    ("gdt-15300", False, "el_GR.dic", 0.5),
    ("imst", False, None, 2),
    ("ewt", False, None, 2),
    ("ewt", False, "en_US.dic", 2),
]


def no_tags(sentences):
    return [["_"] * len(forms) for forms in sentences]


def cases(given, name, has_text, dictionary):
    """Give the features of each new form's candidates and of none of them, and the right row."""
    settings, train, dev = SOURCES[name].read(given.corpora, "dev")
    if SOURCES[name].words:  # What a cut corpus leaves out is larger than its dev file.
        dev = SOURCES[name]._replace(words=None).read(given.corpora, "dev").train[len(train) :]
    text = [sentence.forms for sentence in news(given, train)] if has_text else []
    lexicon = lexicon_of(text, [dictionary and read_lexicon(given.dictionaries / dictionary)])
    speller = Speller(settings.language)
    guesser = Lemmatizer.fit(train, (), "morphology", no_tags, speller, lexicon)._guesser
    pairs = {
        (Query(form, tag, place > 0 and form[0].isupper()), speller.lower(lemma))
        for each in dev
        for place, (form, tag, lemma) in enumerate(
            zip(each.forms, each.tags, each.labels("lemmas"), strict=True)
        )
        if tag and lemma and form.isalpha()
    }
    for query, lemma in sorted(pairs):
        if guesser.table.look_up([query]) == [None]:
            found = guesser.propose([query], widely=True)
            casing = guesser.names.casing(found)
            allowed = np.flatnonzero(casing.is_allowed)
            texts = [found.texts[number] for number in allowed]
            right = texts.index(lemma) if lemma in texts else len(texts)
            features = guesser.features(found, casing.is_name)[allowed]
            yield np.vstack([features, NONE_OF_THESE]), right


def fit(weighted):
    """Fit a conditional logit, with a unit Gaussian prior."""
    blocks, answers, shares = zip(*weighted, strict=True)
    features, sizes = np.concatenate(blocks), list(map(len, blocks))
    starts, shares = np.cumsum(sizes) - sizes, np.array(shares)
    right = shares @ features[starts + answers]

    def loss(weights):
        odds = np.exp(features @ weights)
        totals = np.add.reduceat(odds, starts)
        gradient = (odds * np.repeat(shares / totals, sizes)) @ features - right + weights
        return shares @ np.log(totals) - right @ weights + weights @ weights / 2, gradient

    return minimize(loss, np.zeros(len(right)), jac=True, method="L-BFGS-B").x


def main():
    options = parser(__doc__)
    options.add_argument("--dictionaries", type=Path, default=Path("/usr/share/hunspell"))
    given = options.parse_args()
    weighted = [(*case, weight) for *how, weight in TRIALS for case in cases(given, *how)]
    print(dict(zip(WEIGHTS, fit(weighted).round(2).tolist(), strict=True)))


if __name__ == "__main__":
    main()
