"""Named entities as written, in lower case and in capitals, and beside addresses.

    python -m benchmarks.entities [--data elner uner] [--split test] [--seeds 3]
    python -m benchmarks.entities --recut --models learned pretrained taught [--words 50000]

`pretrained` and `taught` encode elNER once, which takes 12 CPU minutes in 8 bits; the vector cache
keeps it for later runs. The teacher's raw text is GDT's, whatever `--words` leaves of the training
file, and with `--split test` most of the dev file too, all without their labels.
"""

import os
from collections.abc import Callable
from itertools import cycle
from statistics import mean

from msgspec import structs

from benchmarks import learning
from benchmarks.corpora import SOURCES, count_words, parser
from benchmarks.learning import CALIBRATION_SENTENCES, ENTITIES, first
from benchmarks.measuring import Table, percent, timed
from geiton import Sentence, Tagger, evaluate, read_lexicon, teaching
from geiton.entities import OUTSIDE, spans
from geiton.layers import realigned
from geiton.text.spelling import without_accents
from geiton.text.tokenizer import Tokenizer

CASES: dict[str, Callable[[str], str]] = {
    "written": str,
    "lower": str.lower,
    "upper": str.upper,
    "capitals": lambda form: without_accents(form).upper(),
}
ADDRESSES = ("https://t.co/Xk3Fq9LmZa", "Maria.K@example.org", "www.Example.org", "@MariaK", "😍")


def elner(given):
    """Give the settings, and sentences to learn from, calibrate on, leave unlabelled and score."""
    train, dev, test = (learning.elner(given, part) for part in ("train", "dev", given.split))
    gdt = SOURCES["gdt"].read(given.corpora)
    if given.recut:
        tokenizer = Tokenizer.learn(gdt.train + gdt.test, "el")
        train, dev, test = (
            [realigned(each, tokenizer.recut(each), ENTITIES) for each in part]
            for part in (train, dev, test)
        )
    kept = len(first(train, given.words) if given.words else train)
    pool = train[kept:] + (dev[CALIBRATION_SENTENCES:] if given.split == "test" else [])
    pool = [Sentence.of(sentence.forms) for sentence in pool + gdt.train + gdt.test]
    return ENTITIES, train[:kept], dev[:CALIBRATION_SENTENCES], pool, test


def uner(given):
    settings, train, test = SOURCES["uner"].read(given.corpora, given.split)
    return settings, train, [], [], test


def models(given, settings, train, dev, pool):
    """Give each model that was asked for, with its name and its CPU seconds."""
    options = {"dev": dev, "lexicon": read_lexicon(given.lexicon) if given.lexicon else None}
    if "learned" in given.models:
        yield "learned", *timed(Tagger.fit, train, settings, **options)
    if {"pretrained", "taught"} & set(given.models):
        pretrained = structs.replace(settings, engine="pretrained")
        teacher, seconds = timed(Tagger.fit, train, pretrained, **options)
        teacher = teacher.for_corpus()
        yield "pretrained", teacher, seconds
    if "taught" in given.models:
        yield "taught", *timed(teaching.teach, train + pool, settings, teacher=teacher, **options)


def scores(tagger, test, case):
    """Give precision, recall, span F1, and the confidence's AUROC and calibration error."""
    recased = [Sentence.of(list(map(CASES[case], s.forms)), entities=s.tags) for s in test]
    found = evaluate(tagger, recased)
    own = found.spans
    return own.precision, own.recall, own.f1, found.auroc, found.calibration_error


def swallowed(tagger, test):
    """Put an address after each sentence's first name. Count those that join an entity."""
    addresses = cycle(ADDRESSES)
    places = [(s.forms, found[0][1]) for s in test if (found := spans(s.tags))]
    texts = [[*forms[:end], next(addresses), *forms[end:]] for forms, end in places]
    tags = [[*own, OUTSIDE] for own in tagger.predict(texts).chosen()]
    joined = sum(
        any(tag.startswith("I-") for tag in own[end : end + 2])
        for own, (_, end) in zip(tags, places, strict=True)
    )
    return f"{joined} of {len(texts):,}"


def measure(given, name, table):
    settings, train, dev, pool, test = {"elner": elner, "uner": uner}[name](given)
    runs = [
        list(models(given, structs.replace(settings, seed=seed), train, dev, pool))
        for seed in range(given.seeds)
    ]
    for fits in zip(*runs, strict=True):
        (model, *_), taggers, times = zip(*fits, strict=True)
        # The pretrained engine would have to encode each text anew, which takes minutes.
        is_slow = model == "pretrained" and not given.cases
        for case in given.cases or (["written"] if is_slow else CASES):
            figures = zip(*(scores(tagger, test, case) for tagger in taggers), strict=True)
            *shares, auroc, error = map(mean, figures)
            cells = [name, f"{count_words(train):,}", model, case, *map(percent, shares)]
            cells += f"{auroc:.3f}", f"{error:.3f}"
            if case == "written":
                cells.append(f"{mean(times):.0f}")
                cells += [swallowed(taggers[0], test)] if not is_slow else []
            table.add(*cells)


def main():
    options = parser(__doc__, ["elner"], choices=["elner", "uner"])
    kinds = ["learned", "pretrained", "taught"]
    options.add_argument("--models", nargs="+", choices=kinds, default=["learned"])
    options.add_argument(
        "--cases", nargs="+", choices=CASES, help="default: all, or written for pretrained"
    )
    options.add_argument("--seeds", type=int, default=1)
    options.add_argument("--words", type=int, help="label only the first so many of elNER's")
    options.add_argument("--recut", action="store_true", help="cut elNER into words as GDT is")
    options.add_argument("--lexicon", help="a word list, such as Hunspell's el_GR.dic")
    given = options.parse_args()
    table = Table(
        *("Data", "Labelled words", "Model", "Text", "Precision", "Recall", "Span F1", "AUROC"),
        *("Calibration error", "Training, s", "Addresses swallowed"),
    )
    for name in given.data:
        measure(given, name, table)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch reads it when the engine is first used.
    main()
