"""Selecting from a million words, beside tagging them: CPU seconds and the process's peak memory.

python benchmarks/pool.py [CORPORA] [--engine E] [--words N] [--languages el]

The pool joins halves of the treebank's sentences at random, so that its sentences differ.
"""

import random
import resource
import sys
from functools import partial

from classic import timed
from selection import parser, treebanks

from geiton.active.selection import UNITS, select
from geiton.corpus import Sentence
from geiton.settings import Settings
from geiton.tagger import Tagger

LABELLED_SENTENCES = 300
QUESTIONS = 200


def make_pool(sentences, words):
    chance, pool = random.Random(0), []
    while words > 0:
        first, second = (chance.choice(sentences).forms for _ in range(2))
        forms = first[: len(first) // 2] + second[len(second) // 2 :]
        # Splitting gives every word a string of its own, as reading a file would.
        pool.append(Sentence.of("\t".join(forms).split("\t")))
        words -= len(forms)
    return pool


def tag_all(tagger, pool):
    for first in range(0, len(pool), 1_000):
        tagger.tag([sentence.forms for sentence in pool[first : first + 1_000]])


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    options = parser(__doc__)
    options.add_argument("--words", type=int, default=1_000_000)
    options.set_defaults(languages=["el"])
    given = options.parse_args()
    for language, train, _ in treebanks(given):
        labelled, pool = train[:LABELLED_SENTENCES], make_pool(train, given.words)
        tagger = Tagger.fit(labelled, Settings(language=language, engine=given.engine), quick=True)
        tag_all(tagger, train)  # Compiles, and fills the caches for both.
        _, tagging = timed(partial(tag_all, tagger, pool))
        print(f"{language} tagging {tagging:22.1f} CPU s {'':12} peak {peak_megabytes():.0f} MB")
        for model, name in ((tagger, "selecting"), (None, "first batch")):
            for unit in UNITS:
                work = partial(select, model, labelled + pool, count=QUESTIONS, unit=unit)
                seconds = timed(work)[1]
                print(
                    f"{language} {f'{name} by {unit}':24}{seconds:6.1f} CPU s "
                    f"{seconds / tagging:5.2f} times  peak {peak_megabytes():.0f} MB"
                )


if __name__ == "__main__":
    main()
