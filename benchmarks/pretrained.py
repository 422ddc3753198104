"""The pretrained engine beside the default one, and the default one as its pupil.

python benchmarks/pretrained.py [CORPORA] [--split dev|test] [--words 3000,15300] [--encoder NAME]

Each size labels the first sentences of Greek-GDT's training file, and leaves the rest as the pool.
"""

import argparse
import os
import tempfile
import time
from itertools import accumulate
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from geiton import formats
from geiton.engines.corpus_work import corpus_work
from geiton.engines.pretrained.options import PretrainedOptions
from geiton.evaluation import evaluate
from geiton.settings import Settings
from geiton.tagger import Tagger

STEM = "UD_Greek-GDT/el_gdt-ud"
DEFAULT = Settings(language="el")


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def first_words(sentences, words):
    """Keep the labels of the sentences that fit in so many words."""
    ends = accumulate(len(sentence.forms) for sentence in sentences)
    return [s if end <= words else s.unlabelled() for s, end in zip(sentences, ends, strict=True)]


def speed(tagger, test):
    """Give words per CPU second. Tagging never uses the cache of vectors."""
    slow = tagger.settings.engine == "pretrained"
    sentences = [sentence.forms for sentence in (test[::4] if slow else test)]
    fresh = [Tagger.from_bytes(tagger.to_bytes()) for _ in range(1 if slow else 5)]
    return sum(map(len, sentences)) / min(timed(copy.tag, sentences)[1] for copy in fresh)


def fill_cache(sentences, settings):
    """Encode everything once, so that each fit is timed as a refit would be."""
    tagger = Tagger.fit(sentences[:5], settings)
    with corpus_work():
        _, seconds = timed(tagger.predict, [sentence.forms for sentence in sentences])
    words = sum(len(sentence.forms) for sentence in sentences)
    print(f"{tagger.settings.pretrained}\nEncoded {words:,} words in {seconds:.0f} CPU s.\n")


def report(name, corpus, settings, test, teacher=None):
    tagger, seconds = timed(Tagger.fit, corpus, settings, teacher=teacher)
    with corpus_work():
        scores = evaluate(tagger, test)
    print(
        f"| {tagger.examples:,} | {name} | {100 * scores.upos:.2f} | {100 * scores.accuracy:.2f} "
        f"| {seconds:.0f} | {speed(tagger, test):,.0f} |",
        flush=True,
    )
    return tagger


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="?", type=Path, default=os.environ.get("GEITON_CORPORA"))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--words", default="3000,15300", help="sizes besides the whole corpus")
    parser.add_argument("--encoder", default=PretrainedOptions().encoder)
    arguments = parser.parse_args()
    if arguments.corpora is None:
        parser.error("name the folder of corpora, or set GEITON_CORPORA")
    train, test = (
        formats.read_file(arguments.corpora / f"{STEM}-{split}.conllu", DEFAULT)
        for split in ("train", arguments.split)
    )
    options = PretrainedOptions(encoder=arguments.encoder)
    settings = Settings(language="el", engine="pretrained", pretrained=options)
    fill_cache(train + test, settings)

    print("| Labelled words | Engine | UPOS | Full tag | Training, CPU s | Words per CPU s |")
    print("|---:|---|---:|---:|---:|---:|")
    report("`pretrained`", train, settings, test)
    report("`learned`", train, DEFAULT, test)
    for words in map(int, filter(None, arguments.words.split(","))):
        corpus = first_words(train, words)
        teacher = report("`pretrained`", corpus, settings, test)
        report("`learned`", corpus, DEFAULT, test)
        report("`learned`, taught", corpus, DEFAULT, test, teacher)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("GEITON_VECTOR_CACHE", cache)
        main()
