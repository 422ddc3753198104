"""The default engine on a corpus, and on one ten times its size.

    python -m benchmarks.growth

Each fit has a process of its own, so that its peak memory is its own.
"""

import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks.corpora import chosen, count_words, parser
from benchmarks.measuring import Table, peak_megabytes
from benchmarks.tagging import Entrant, fit, race, rate
from geiton.document import Sentence
from geiton.evaluation import evaluate
from geiton.tagger import Tagger

SIZES = (1, 10)


def enlarged(sentences, times):
    """Repeat a corpus. Each copy respells half of its long words, so the vocabulary grows too."""
    rng, copies = random.Random(0), list(sentences)
    long = sorted({form for sentence in sentences for form in sentence.forms if len(form) > 5})
    for _ in range(times - 1):
        new = {f: f[0] + "".join(rng.choices(f, k=2)) + f[1:] for f in long if rng.random() < 0.5}
        copies += [Sentence.of([new.get(f, f) for f in s.forms], s.tags) for s in sentences]
    return copies


def train(corpus, times):
    tagger, seconds = fit(enlarged(corpus.train, times), corpus.settings)
    return tagger.to_bytes(), seconds, peak_megabytes()


def main():
    given = parser(__doc__, ["gdt"]).parse_args()
    table = Table("Training words", "Training, s", "Peak memory, MB", "File, MB", "Words/s")
    for _, corpus in chosen(given):
        rows = {}
        for times in SIZES:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                data, seconds, peak = process.submit(train, corpus, times).result()
            tagger = Tagger.from_bytes(data)
            speed = partial(rate, tagger.tag, corpus.test)
            entrant = Entrant(evaluate(tagger, corpus.test), seconds, speed)
            rows[times] = (
                entrant,
                (times * count_words(corpus.train), seconds, peak, len(data) / 1e6),
            )
        rates = race([entrant for entrant, _ in rows.values()])
        for entrant, figures in rows.values():
            table.add(*(f"{figure:,.0f}" for figure in (*figures, round(rates[entrant.rate], -2))))


if __name__ == "__main__":
    main()
