"""The pretrained engine beside the default one, and the default one as its pupil.

python -m benchmarks.pretrained [--words 3000 15300] [--encoder NAME]

Each size labels the first sentences of the training file, and leaves the rest as the pool.
"""

import os
import tempfile
from itertools import accumulate

from msgspec import structs

from benchmarks.corpora import chosen, count_words, parser
from benchmarks.measuring import Table, percent, timed
from geiton.engines.corpus_work import corpus_work
from geiton.evaluation import evaluate
from geiton.settings.pretrained import PretrainedOptions
from geiton.tagger import Tagger


def labelled_up_to(sentences, words):
    """Keep the labels of the sentences that fit in so many words."""
    ends = accumulate(len(sentence.forms) for sentence in sentences)
    return [s if end <= words else s.unlabelled() for s, end in zip(sentences, ends, strict=True)]


def speed(tagger, test):
    """Give words per CPU second, on first sight. Tagging never uses the cache of vectors."""
    slow = tagger.settings.engine == "pretrained"
    sentences = [sentence.forms for sentence in (test[::4] if slow else test)]
    fresh = [Tagger.from_bytes(tagger.to_bytes()) for _ in range(1 if slow else 5)]
    return sum(map(len, sentences)) / min(timed(copy.tag, sentences)[1] for copy in fresh)


def fill_cache(sentences, settings):
    """Encode everything once, so that each fit is timed as a refit would be."""
    tagger = Tagger.fit(sentences[:5], settings)
    with corpus_work():
        seconds = timed(tagger.predict, [sentence.forms for sentence in sentences])[1]
    print(tagger.settings.pretrained)
    print(f"Encoded {count_words(sentences):,} words in {seconds:.0f} CPU s.\n")


def compare(corpus, encoder, sizes):
    default, train, test = corpus
    options = PretrainedOptions(encoder=encoder)
    settings = structs.replace(default, engine="pretrained", pretrained=options)
    fill_cache(train + test, settings)
    table = Table("Labelled words", "Engine", "UPOS", "Whole tag", "Training, s", "Words/s")

    def report(name, sentences, own_settings, teacher=None):
        tagger, seconds = timed(Tagger.fit, sentences, own_settings, teacher=teacher)
        with corpus_work():
            scores = evaluate(tagger, test)
        figures = percent(scores.upos), percent(scores.accuracy), f"{seconds:.0f}"
        table.add(f"{tagger.examples:,}", name, *figures, f"{round(speed(tagger, test), -1):,.0f}")
        return tagger

    report("`pretrained`", train, settings)
    report("`learned`", train, default)
    for words in sizes:
        sentences = labelled_up_to(train, words)
        teacher = report("`pretrained`", sentences, settings)
        report("`learned`", sentences, default)
        report("`learned`, taught", sentences, default, teacher)


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("--words", type=int, nargs="*", default=[15_300, 3_000])
    options.add_argument("--encoder", default=PretrainedOptions().encoder)
    given = options.parse_args()
    for _, corpus in chosen(given):
        compare(corpus, given.encoder, given.words)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch reads it when the engine is first used.
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("GEITON_VECTOR_CACHE", cache)
        main()
