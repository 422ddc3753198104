"""The pretrained engine, in 32 and in 8 bits, beside the default one.

python -m benchmarks.pretrained [--words 3000] [--encoder NAME]

It trains on the whole training file, and then on its first words. Training is timed with the
encoder's vectors in the cache, as a refit would be.
"""

import os

from msgspec import structs

from benchmarks.corpora import chosen, count_words, first_words, parser
from benchmarks.measuring import Table, percent, timed
from geiton.evaluation import evaluate
from geiton.settings import PretrainedOptions
from geiton.tagger import Tagger


def speed(tagger, test):
    """Give words per CPU second, on first sight. Tagging never uses the cache of vectors."""
    slow = tagger.settings.engine == "pretrained"
    sample = first_words(test, 2_000) if slow else test
    fresh = [Tagger.from_bytes(tagger.to_bytes()) for _ in range(1 if slow else 5)]
    words = [sentence.forms for sentence in sample]
    return count_words(sample) / min(timed(copy.tag, words)[1] for copy in fresh)


def compare(corpus, encoder, sizes):
    default, train, test = corpus
    engines = {"`learned`": default}
    for bits in (32, 8):
        options = PretrainedOptions(encoder=encoder, quantised=bits == 8)
        settings = structs.replace(default, engine="pretrained", pretrained=options)
        engines[f"`pretrained`, {bits} bits"] = settings
        Tagger.fit(train[:5], settings).for_corpus().predict([s.forms for s in train + test])
    table = Table("Labelled words", "Engine", "UPOS", "Whole tag", "Training, s", "Words/s")
    for number, sentences in enumerate([train, *(first_words(train, size) for size in sizes)]):
        for name, settings in engines.items():
            tagger, seconds = timed(Tagger.fit, sentences, settings)
            scores = evaluate(tagger.for_corpus(), test)
            figures = percent(scores.upos), percent(scores.accuracy), f"{seconds:.0f}"
            rate = "" if number else f"{round(speed(tagger, test), -1):,.0f}"
            table.add(f"{tagger.examples:,}", name, *figures, rate)


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("--words", type=int, nargs="*", default=[3_000])
    options.add_argument("--encoder", default=PretrainedOptions().encoder)
    given = options.parse_args()
    for _, corpus in chosen(given):
        compare(corpus, given.encoder, given.words)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch reads it when the engine is first used.
    main()
