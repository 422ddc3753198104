"""Selecting from a million words, beside tagging them: CPU seconds and the process's peak memory.

python -m benchmarks.pool [--engine E] [--words N]

The pool joins halves of the treebank's sentences at random, so that its sentences differ.
"""

import random

from msgspec import structs

from benchmarks.corpora import chosen, parser
from benchmarks.measuring import Table, peak_megabytes, timed
from geiton.active.selection import UNITS, select
from geiton.corpus import Sentence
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


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("--words", type=int, default=1_000_000)
    options.add_argument("--engine", default="learned")
    given = options.parse_args()
    table = Table("Data", "Work", "CPU s", "Against tagging", "Peak so far, MB")
    for name, (settings, train, _) in chosen(given):
        labelled, pool = train[:LABELLED_SENTENCES], make_pool(train, given.words)
        tagger = Tagger.fit(labelled, structs.replace(settings, engine=given.engine), quick=True)
        tag_all(tagger, train)  # Compiles, and fills the caches for both.
        tagging = timed(tag_all, tagger, pool)[1]
        table.add(name, "tagging", f"{tagging:.1f}", "1", f"{peak_megabytes():.0f}")
        for model, work in ((tagger, "selecting"), (None, "first batch")):
            for unit in UNITS:
                seconds = timed(select, model, labelled + pool, count=QUESTIONS, unit=unit)[1]
                figures = f"{seconds:.1f}", f"{seconds / tagging:.2f}", f"{peak_megabytes():.0f}"
                table.add(name, f"{work} by {unit}", *figures)


if __name__ == "__main__":
    main()
