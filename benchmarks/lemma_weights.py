"""Fit the weights that score a new form's candidate lemmas, on dev data.

    python -m benchmarks.lemma_weights [--dictionaries FOLDER] [--keep FOLDER]

It prints `WEIGHTS` for `geiton.kernels.guessing`. Every language shares them, with a word list and
without, so each corpus is tried in several ways. A form is tried with the tagger's tag, and with
the gold one.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.corpora import SOURCES, first_words, parser
from benchmarks.learning import news
from geiton import Tagger, read_lexicon
from geiton.kernels.guessing import WEIGHTS, Workspace
from geiton.lemmas import queries_of
from geiton.lemmas.guessing import LemmaQueries, traits_of
from geiton.text.spelling import Speller
from geiton.vocabulary import Vocabulary

NONE_OF_THESE = np.eye(len(WEIGHTS))[-1]
TRIALS = [
    # The corpus, the words that it is cut to, whether it has raw text, its dictionary, its weight.
    ("gdt", None, False, None, 1),
    ("gdt", None, True, None, 0.5),
    ("gdt", None, True, "el_GR.dic", 1),
    ("gdt", 15_300, False, "el_GR.dic", 0.5),
    ("gdt", 1_000, False, None, 0.2),
    ("imst", None, False, None, 2),
    ("imst", 3_000, False, None, 0.5),
    ("ewt", None, False, None, 2),
    ("ewt", None, False, "en_US.dic", 2),
]


def trial(given, name, words, has_text, dictionary):
    """Give a tagger, and its dev sentences."""
    settings, train, dev = SOURCES[name].read(given.corpora, "dev")
    path = given.keep and given.keep / f"{name}-{words}-{has_text}-{dictionary}.geiton"
    if path and path.is_file():
        return Tagger.load(path), dev
    corpus = [
        *(first_words(train, words) if words else train),
        *(news(given, train) if has_text else ()),
    ]
    lexicon = dictionary and read_lexicon(given.dictionaries / dictionary)
    tagger = Tagger.fit(corpus, settings, lexicon=lexicon)
    if path:
        tagger.save(path)
    return tagger, dev


def queries(tagger, dev):
    """Give the queries of the dev file's words, each with its lemma."""
    tagged = tagger.predict(dev)
    words = (
        (place, *word)
        for each in dev
        for place, word in enumerate(zip(each.forms, each.tags, each.labels("lemmas"), strict=True))
    )
    batch = Vocabulary(tagger.settings.language).look_up([each.forms for each in dev])
    listed = queries_of(batch, batch.column(traits_of, traits_of), tagged)[0]
    guesses = zip(tagged.flat, listed["is_unsure"].tolist(), strict=False)
    for (place, form, gold, lemma), (tag, is_unsure) in zip(words, guesses, strict=True):
        if gold and lemma and form.isalpha():
            stands_out = place > 0 and form[0].isupper()
            yield (form, tag, stands_out, is_unsure), lemma
            yield (form, gold, stands_out, False), lemma


def cases(tagger, dev):
    """Give the features of each new form's candidates and of none of them, and the right row."""
    guesser, speller = tagger.predictors["lemmas"]._guesser, Speller(tagger.settings.language)
    for query, lemma in sorted(set(queries(tagger, dev))):
        asked, work = LemmaQueries.of([query], speller), Workspace.of(guesser.table.arrays)
        [chosen], *_ = guesser.choose(asked, [speller.lower(query[0])], work, doubtful=1.0)
        if found := chosen["candidates"]:
            allowed, wanted = (
                np.flatnonzero(work.candidates["is_allowed"][:found]),
                speller.lower(lemma),
            )
            texts = list(map(work.text, allowed))
            features = work.features[allowed].view(np.float64).reshape(len(allowed), -1)
            right = texts.index(wanted) if wanted in texts else len(texts)
            yield np.vstack([features, NONE_OF_THESE]), right


def fit(weighted):
    """Fit a conditional logit, with a unit Gaussian prior."""
    blocks, answers, shares = zip(*weighted, strict=True)
    features, sizes = np.concatenate(blocks), list(map(len, blocks))
    starts, shares = np.cumsum(sizes) - sizes, np.array(shares)
    right = shares @ features[starts + answers]

    def loss(weights):
        scores = features @ weights
        totals = np.logaddexp.reduceat(scores, starts)
        chances = np.exp(scores - np.repeat(totals, sizes))
        gradient = (chances * np.repeat(shares, sizes)) @ features - right + weights
        return shares @ totals - right @ weights + weights @ weights / 2, gradient

    return minimize(loss, np.zeros(len(right)), jac=True, method="L-BFGS-B").x


def main():
    options = parser(__doc__)
    options.add_argument("--dictionaries", type=Path, default=Path("/usr/share/hunspell"))
    given = options.parse_args()
    weighted = [(*case, weight) for *how, weight in TRIALS for case in cases(*trial(given, *how))]
    print(dict(zip(WEIGHTS, fit(weighted).round(2).tolist(), strict=True)))


if __name__ == "__main__":
    main()
