"""What the default engine's vote costs, and how near it comes to a search of every example.

    python -m benchmarks.voting [--data gdt] [--model FILE]

Costs are ratios to plain tagging of the same text. The ways of tagging take turns.
"""

from collections import Counter
from functools import partial
from itertools import chain

import numpy as np

from benchmarks.corpora import chosen, first_words, parser
from benchmarks.measuring import Table, percent, timed
from geiton.document import Sentence
from geiton.tagger import Tagger

AMENDMENTS = 5_000
COMPARED_WORDS = 2_000
ROUNDS = 7


def sums_give_the_tag(word):
    totals = Counter()
    for neighbor in word.neighbors:
        totals[neighbor.tag] += neighbor.vote
    return totals.pop(word.tag, 0) > max(totals.values(), default=0)


def exact_agreement(tagger, train, sentences):
    """Give how often a plain vote of the k nearest of all examples gives the tagger's tag."""
    options = tagger.settings.learned
    stored = tagger.predict([s.forms for s in train], vectors=True).vectors
    tags = np.array([tag for sentence in train for tag in sentence.tags])
    found, same = tagger.predict([s.forms for s in sentences], vectors=True), []
    for cosines, tag in zip(found.vectors @ stored.T, found.candidates[:, 0], strict=True):
        totals = Counter()
        for example in np.argpartition(-cosines, options.k)[: options.k]:
            totals[tags[example]] += np.exp(options.decay * (cosines[example] - 1))
        same.append(totals.most_common(1)[0][0] == found.tags[tag])
    return np.mean(same)


def costs(ways):
    """Give the least time of each way, as a multiple of the first's."""
    seconds = np.min([[timed(way)[1] for way in ways] for _ in range(ROUNDS)], axis=0)
    return seconds[1:] / seconds[0]


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("--model", help="a model trained on the corpus, to spare the training")
    given = options.parse_args()
    table = Table(
        *("Data", "Votes add up to the tag", "Same tag as exact k-NN"),
        *("3 neighbours", "All voters", f"After {AMENDMENTS:,} amendments"),
    )
    for name, (settings, train, test) in chosen(given):
        tagger = Tagger.load(given.model) if given.model else Tagger.fit(train, settings)
        words = [sentence.forms for sentence in test]
        tagged = chain.from_iterable(tagger.tag(words, neighbors=32))
        adding_up = np.mean([sums_give_the_tag(w) for w in tagged if w.decided_by != "sequence"])
        agreement = exact_agreement(tagger, train, first_words(test, COMPARED_WORDS))
        answers = first_words(train, AMENDMENTS)
        amended = tagger.amend([Sentence.of((*s.forms, "!"), (*s.tags, None)) for s in answers])
        ways = [partial(tagger.tag, words, neighbors=count) for count in (0, 3, 32)]
        ratios = costs([*ways, partial(amended.tag, words)])
        table.add(name, percent(adding_up), percent(agreement), *(f"{r:.2f}×" for r in ratios))


if __name__ == "__main__":
    main()
