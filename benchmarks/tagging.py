"""Geiton and its peers side by side: accuracy, training time and speed, on one core.

    python -m benchmarks.tagging [--data gdt,imst] [--systems geiton,mbt] [--growth]

Times are CPU seconds, those of child processes included. Speed includes feature extraction, and
excludes loading the model.
"""

import argparse
import random
import tempfile
import tracemalloc
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from time import process_time

from msgspec import structs

from benchmarks.corpora import SOURCES, add_folder_argument, count_words
from benchmarks.peers import PEERS
from geiton.corpus import Sentence
from geiton.engines.learned.options import LearnedOptions
from geiton.evaluation import evaluate, score
from geiton.tagger import Tagger

GEITON = {"geiton": LearnedOptions(), "geiton-exact": LearnedOptions(search="exact")}
TIMING_SECONDS = 2
COLUMNS = (
    *("Data", "System", "UPOS", "Whole tag", "Unknown words", "Span F1", "AUROC"),
    *("Calibration error", "Training, s", "Words/s", "On first sight", "A sentence a call"),
)


def timed(work, *arguments):
    def now():
        children = getrusage(RUSAGE_CHILDREN)
        return process_time() + children.ru_utime + children.ru_stime

    start = now()
    result = work(*arguments)
    return result, now() - start


def rate(tag, sentences):
    """Tag the text over and over. What a one-word call costs, as in starting MBT, is taken off."""
    words = [sentence.forms for sentence in sentences]
    overhead = min(timed(tag, [words[0][:1]])[1] for _ in range(3))
    copies, done, seconds = 1, 0, 0.0
    while seconds < TIMING_SECONDS:
        seconds += timed(tag, words * copies)[1] - overhead
        done += count_words(sentences) * copies
        copies = min(2 * copies, 8)
    return done / seconds


def first_sight_rate(tagger, sentences):
    """Tag the text once with empty caches: the median of five freshly loaded taggers."""
    data, words = tagger.to_bytes(), [sentence.forms for sentence in sentences]
    seconds = sorted(timed(Tagger.from_bytes(data).tag, words)[1] for _ in range(5))
    return count_words(sentences) / seconds[2]


def fit(corpus, options):
    settings = structs.replace(corpus.settings, learned=options)
    Tagger.fit(corpus.train[:30], settings).tag([["compiled"]])  # Compiling is not training.
    return timed(Tagger.fit, corpus.train, settings)


def measure_geiton(corpus, options):
    tagger, seconds = fit(corpus, options)
    one_by_one = rate(lambda batch: [tagger.tag([forms]) for forms in batch], corpus.test)
    rates = rate(tagger.tag, corpus.test), first_sight_rate(tagger, corpus.test), one_by_one
    return evaluate(tagger, corpus.test), seconds, rates


def measure_peer(corpus, make):
    seen = {form for sentence in corpus.train for form in sentence.forms}
    known = [form in seen for sentence in corpus.test for form in sentence.forms]
    with tempfile.TemporaryDirectory() as folder:
        peer, seconds = timed(make, corpus.train, Path(folder))
        tags = peer.tag([sentence.forms for sentence in corpus.test])
        return score(corpus.test, tags, known=known), seconds, (rate(peer.tag, corpus.test),)


def cells(result, seconds, rates):
    unknown = result.unknown and result.unknown.accuracy
    upos = None if result.spans else result.upos
    shares = (upos, result.accuracy, unknown, result.spans and result.spans.f1)
    yield from ("" if share is None else f"{100 * share:.2f}" for share in shares)
    yield from ("" if x is None else f"{x:.3f}" for x in (result.auroc, result.calibration_error))
    yield f"{seconds:.1f}"
    yield from (f"{round(words, -2):,.0f}" for words in rates)


def print_row(values, columns):
    values = list(values)
    print("|", " | ".join([*values, *[""] * (columns - len(values))]), "|", flush=True)


def enlarged(sentences, times):
    """Repeat a corpus. Each copy respells half of its long words, so the vocabulary grows too."""
    rng, copies = random.Random(0), list(sentences)
    long = sorted({form for sentence in sentences for form in sentence.forms if len(form) > 5})
    for _ in range(times - 1):
        new = {f: f[0] + "".join(rng.choices(f, k=2)) + f[1:] for f in long if rng.random() < 0.5}
        copies += [Sentence.of([new.get(f, f) for f in s.forms], s.tags) for s in sentences]
    return copies


def print_growth(corpus):
    columns = ("Training words", "Training, s", "Loaded model, MB", "File, MB", "Words/s")
    print_row(columns, len(columns))
    print("|---" * len(columns) + "|")
    for times in (1, 10):
        train = enlarged(corpus.train, times)
        tagger, seconds = fit(corpus._replace(train=train), LearnedOptions())
        data = tagger.to_bytes()
        tracemalloc.start()
        tagger = Tagger.from_bytes(data)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        speed = round(rate(tagger.tag, corpus.test), -2)
        figures = count_words(train), seconds, held / 1e6, len(data) / 1e6, speed
        print_row((f"{figure:,.0f}" for figure in figures), len(columns))


def names_from(choices):
    def parse(text):
        if strangers := [name for name in text.split(",") if name not in choices]:
            raise argparse.ArgumentTypeError(f"{strangers[0]!r} is not one of {', '.join(choices)}")
        return text.split(",")

    return parse


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_folder_argument(parser)
    systems = [*GEITON, *PEERS]
    parser.add_argument("--data", type=names_from(SOURCES), default=list(SOURCES))
    parser.add_argument("--systems", type=names_from(systems), default=systems)
    parser.add_argument("--growth", action="store_true", help="Geiton at ten times GDT's size")
    given = parser.parse_args()
    if given.growth:
        print_growth(SOURCES["gdt"].read(given.corpora))
        return
    print_row(COLUMNS, len(COLUMNS))
    print("|---" * len(COLUMNS) + "|")
    for data in given.data:
        corpus = SOURCES[data].read(given.corpora)
        for system in given.systems:
            measure = measure_geiton if system in GEITON else measure_peer
            figures = measure(corpus, (GEITON | PEERS)[system])
            print_row((data, system, *cells(*figures)), len(COLUMNS))


if __name__ == "__main__":
    main()
