"""Entities from few answers, with a list of names or with another tagger's suggestions.

    python -m benchmarks.head_start patterns [--split test] [--seeds 3] [--strategy random]
    python -m benchmarks.head_start suggestions [--source geiton|crfsuite] [--budgets 100 300]

The pool is sentences 8,000 to 11,400 of elNER's training file: 99,000 words. `simulate` answers the
sentences that selection asks for. The list is the 200 commonest names of sentences 4,000 to 8,000.
The source of suggestions learns from sentence 12,000 on, enough for a span F1 of about 77 on dev.
"""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import mean

from msgspec import structs

from benchmarks.corpora import count_words, parser
from benchmarks.learning import ENTITIES, elner
from benchmarks.measuring import Table, percent
from benchmarks.peers import CRFsuite
from geiton import Patterns, Tagger, evaluate
from geiton.active.simulation import simulate
from geiton.active.strategies import STRATEGIES
from geiton.entities import spans
from geiton.evaluation import score

POOL, LISTED = slice(8_000, 11_400), slice(4_000, 8_000)
NAMES = 200
SOURCE_SENTENCES = {"geiton": slice(12_000, 13_700), "crfsuite": slice(12_000, 14_000)}
BUDGETS = {"patterns": [3, 10, 30, 100], "suggestions": [100, 300]}


def commonest_names(sentences):
    """Give each of the commonest names its commonest type."""
    counts = Counter(
        (" ".join(sentence.forms[start:end]), label)
        for sentence in sentences
        for start, end, label in spans(sentence.tags)
    )
    names = {}
    for (name, label), _ in counts.most_common():
        if len(names) < NAMES:
            names.setdefault(name, label)
    return Patterns.of(names)


def source_of(name, train):
    """Give a function from sentences to their tags."""
    own = train[SOURCE_SENTENCES[name]]
    if name == "geiton":
        tagger = Tagger.fit(own, ENTITIES)
        return lambda sentences: tagger.predict(sentences).chosen()
    with tempfile.TemporaryDirectory() as folder:
        peer = CRFsuite(own, Path(folder))
    return lambda sentences: peer.tag([sentence.forms for sentence in sentences])


def add_curve(table, given, name, pool, test, **options):
    options |= {"strategy": given.strategy, "budgets": given.budgets or BUDGETS[given.start]}
    runs = [
        simulate(
            *(pool, test, structs.replace(ENTITIES, seed=seed)),
            budget_unit="sentences",
            seed=seed,
            **options,
        ).points
        for seed in range(given.seeds)
    ]
    for points in zip(*runs, strict=True):
        scores = [point.span_f1 for point in points]
        words = f"{mean(point.labelled for point in points):,.0f}"
        each = " ".join(map(percent, scores))
        table.add(name, str(points[0].sentences), words, percent(mean(scores)), each)


def main():
    options = parser(__doc__, ["elner"], choices=["elner"])
    options.add_argument("start", choices=BUDGETS)
    options.add_argument("--source", choices=SOURCE_SENTENCES, default="geiton")
    options.add_argument("--strategy", choices=STRATEGIES, default="default")
    options.add_argument("--budgets", type=int, nargs="+", help="numbers of answered sentences")
    options.add_argument("--seeds", type=int, default=1)
    options.add_argument("--without", action="store_true", help="also run with the answers alone")
    given = options.parse_args()
    train, test = elner(given, "train"), elner(given, given.split)
    table = Table("Start", "Answered sentences", "Their words", "Span F1", "By seed")
    pool = train[POOL]
    if given.start == "patterns":
        names = commonest_names(train[LISTED])
        alone = evaluate(Tagger.fit([], ENTITIES, patterns=names), test)
        table.add("the list alone", "0", "0", percent(alone.spans.f1))
        add_curve(table, given, "the list", pool, test, patterns=names)
    else:
        tag = source_of(given.source, train)
        words = count_words(train[SOURCE_SENTENCES[given.source]])
        alone = score(test, tag(test), ENTITIES.layer())
        table.add(f"{given.source} alone, from {words:,} words", "0", "0", percent(alone.spans.f1))
        suggested = [
            replace(sentence, suggestions={ENTITIES.task: tuple(tags)})
            for sentence, tags in zip(pool, tag(pool), strict=True)
        ]
        add_curve(table, given, "its suggestions", suggested, test)
    if given.without:
        add_curve(table, given, "nothing", pool, test)


if __name__ == "__main__":
    main()
