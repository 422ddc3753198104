"""What a base, raw text, a word list and a teacher each gain.

python -m benchmarks.learning bases|text|teaching [--split test]

`text` needs a Greek word list (--lexicon; Debian's hunspell-el by default). `teaching` encodes
elNER's text once, which takes 13 CPU minutes in 8 bits; the vector cache keeps it for later runs.
"""

import gzip
import os
import random
from itertools import accumulate
from pathlib import Path
from statistics import mean

from benchmarks.corpora import WORD_LAYERS, count_words, parser
from benchmarks.measuring import Table, percent, timed
from geiton import Base, Settings, Tagger, evaluate, formats, read_lexicon, teaching
from geiton.active.selection import select
from geiton.text.tokenizer import Tokenizer

GREEK = Settings(language="el", layers=WORD_LAYERS)
PRETRAINED = Settings(language="el", layers=WORD_LAYERS, engine="pretrained")
ENTITIES = Settings(language="el", task="entities")
CALIBRATION_SENTENCES = 200
"""From the dev file, for the long fits: they then hold nothing out, and need no second round."""


def treebank(given, name, part):
    path = given.corpora / f"UD_Greek-{name}" / f"el_{name.lower()}-ud-{part}.conllu"
    return formats.read_file(path, GREEK)


def elner(given, part):
    data = gzip.decompress((given.corpora / "elNER4" / f"{part}.iob2.gz").read_bytes())
    return formats.read(data, f"{part}.iob2", ENTITIES)


def news(given, train):
    """Give elNER's 640,000 words as raw text, cut into words as GDT's are."""
    lines = (" ".join(s.forms) for part in ("train", "dev", "test") for s in elner(given, part))
    return Tokenizer.learn(train, "el").split("\n".join(lines), presegmented=True)


def first(sentences, words):
    """Give the sentences that fit in so many words."""
    ends = accumulate(len(sentence.forms) for sentence in sentences)
    return [sentence for sentence, end in zip(sentences, ends, strict=True) if end <= words]


def rate(tagger, test):
    """Give words per CPU second on first sight: the best of three freshly loaded copies."""
    data, words = tagger.to_bytes(), [sentence.forms for sentence in test]
    seconds = min(timed(Tagger.from_bytes(data).tag, words)[1] for _ in range(3))
    return f"{round(count_words(test) / seconds, -3):,.0f}"


def megabytes(tagger):
    return f"{len(tagger.to_bytes()) / 1e6:.1f}"


def bases(given):
    """Cretan's test file is tiny, so `--split test` scores it with dev. GUD has no dev file."""
    gdt, seconds = timed(Tagger.fit, [], GREEK, base=[Base("gdt", treebank(given, "GDT", "train"))])
    print(f"Learned the base in {seconds:.0f} CPU s.\n")
    cretan, gud = (treebank(given, name, "train") for name in ("Cretan", "GUD"))
    cretan_test = treebank(given, "Cretan", "dev")
    if given.split == "test":
        cretan_test, gud_test = (
            cretan_test + treebank(given, "Cretan", "test"),
            treebank(given, "GUD", "test"),
        )
    else:
        gud, gud_test = gud[: len(gud) * 4 // 5], gud[len(gud) * 4 // 5 :]
    samples = [first(random.Random(seed).sample(cretan, len(cretan)), 1_000) for seed in range(3)]
    table = Table("Labels", "Base alone", "Labels alone", "Labels and base", "Training, s")
    for name, corpora, test in [
        ("Cretan, 1,000 words (mean of 3 samples)", samples, cretan_test),
        (f"Cretan, all {count_words(cretan):,}", [cretan], cretan_test),
        (f"GUD, {count_words(gud):,}", [gud], gud_test),
    ]:
        alone = [Tagger.fit(corpus, GREEK) for corpus in corpora]
        both = [timed(Tagger.fit, corpus, GREEK, base=[gdt]) for corpus in corpora]
        groups = [gdt], alone, [tagger for tagger, _ in both]
        scores = (percent(mean(evaluate(t, test).accuracy for t in group)) for group in groups)
        table.add(name, *scores, f"{mean(seconds for _, seconds in both):.0f}")


def text(given):
    train, test = treebank(given, "GDT", "train"), treebank(given, "GDT", given.split)
    raw = news(given, train)
    lexicon, seconds = timed(read_lexicon, given.lexicon)
    print(f"Read {len(lexicon):,} forms in {seconds:.0f} CPU s; {count_words(raw):,} raw words.\n")
    columns = "Whole tag", "Unknown words", "Their lemmas", "Training, s", "MB", "Words/s"
    table = Table("Labelled words", "With", *columns)
    choices = [("neither", [], None), ("raw text", raw, None), ("word list", [], lexicon)]
    choices.append(("both", raw, lexicon))
    for labelled, chosen in ((first(train, 3_000), choices), (train, choices[::3])):
        for name, more, forms in chosen:
            tagger, seconds = timed(Tagger.fit, labelled + more, GREEK, lexicon=forms)
            found = evaluate(tagger, test)
            shares = found.accuracy, found.unknown.accuracy, found.unknown_lemmas.accuracy
            costs = f"{seconds:.0f}", megabytes(tagger), rate(tagger, test)
            table.add(f"{tagger.examples:,}", name, *map(percent, shares), *costs)


def choose_labels(train, budget, settings):
    """Run the loop with single words, answering each from the gold labels."""
    sentences, tagger, asked = [s.unlabelled() for s in train], None, 0
    while asked < budget:
        count = min(max(asked // 3, 100), budget - asked)
        for question in select(tagger, sentences, count=count, unit="word", settings=settings):
            gold, tags = train[question.sentence].tags, list(sentences[question.sentence].tags)
            for word in question.targets:
                tags[word] = gold[word]
            sentences[question.sentence] = sentences[question.sentence].with_tags(tags)
        asked += count
        if asked < budget:
            tagger = Tagger.fit([s for s in sentences if s.labelled], settings, quick=True)
    return sentences


def taught(given):
    train, test = treebank(given, "GDT", "train"), treebank(given, "GDT", given.split)
    raw = [s for n, s in enumerate(news(given, train)) if n % 10 < given.tenths]
    dev = treebank(given, "GDT", "dev")[:CALIBRATION_SENTENCES]
    print(f"{count_words(raw):,} raw words.\n")
    columns = "UPOS", "Whole tag", "Lemmas", "Training, s", "MB", "Words/s"
    table = Table("Labelled words", "Model", *columns)

    def report(name, tagger, seconds):
        found = evaluate(tagger.for_corpus(), test)
        shares = found.upos, found.accuracy, found.lemmas and found.lemmas.accuracy
        costs = [megabytes(tagger), rate(tagger, test)] if name != "teacher" else []
        table.add(f"{tagger.examples:,}", name, *map(percent, shares), f"{seconds:.0f}", *costs)

    for budget in given.labels:
        sentences = choose_labels(train, budget, PRETRAINED) if budget else train
        teacher, seconds = timed(teaching.Distillation(sentences + raw, GREEK, dev).fit_teacher)
        report("teacher", teacher, seconds)
        cached = teacher.for_corpus()
        report("taught", *timed(teaching.teach, sentences + raw, GREEK, dev=dev, teacher=cached))


PARTS = {"bases": bases, "text": text, "teaching": taught}


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("part", choices=PARTS)
    options.add_argument("--lexicon", type=Path, default="/usr/share/hunspell/el_GR.dic")
    explanation = "for teaching: the share of the raw text to use"
    options.add_argument("--tenths", type=int, default=10, help=explanation)
    explanation = "for teaching: the labels to choose; 0 takes all of GDT's"
    options.add_argument("--labels", type=int, nargs="+", default=[0, 1_500], help=explanation)
    given = options.parse_args()
    PARTS[given.part](given)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # PyTorch reads it when the engine is first used.
    main()
