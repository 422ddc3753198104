"""The ready Greek models, built as `geiton download` builds them, beside GDT alone.

python -m benchmarks.ready [--models el ...] [--keep FOLDER]

`el` learns from GDT's dev file too, so every figure here is on files that are only for reporting:
the test files of GDT and elNER, and the part of the everyday sample that is kept out of training.
The last column is the widest gap between the progress bar and the share of the CPU time gone.
"""

import argparse
import os
import tempfile
from pathlib import Path
from time import process_time

from benchmarks.corpora import SOURCES
from benchmarks.measuring import Table, percent
from geiton import Settings, Tagger, demo, evaluate, read_file
from geiton.catalog.building import build
from geiton.evaluation import hits

MODELS = ["gdt", "el", "el-plain", "el-commercial"]
GREEK = Settings(language="el")


def model(name, corpora, gdt, progress):
    """`el-plain` is `el` on a system that has no Greek spelling dictionary."""
    if name == "gdt":
        return Tagger.fit(gdt.train, GREEK, progress=progress)
    name, plain = name.removesuffix("-plain"), name.endswith("-plain")
    return build(name, folder=corpora, dictionary=not plain, progress=progress).tagger


def watched(work, *arguments):
    """Give the result, its CPU seconds, and how far its progress strayed from them."""
    start, reports = process_time(), [(0, 0)]
    result = work(*arguments, lambda done, _: reports.append((process_time() - start, done)))
    seconds = process_time() - start
    times, shares = zip(*reports, strict=True)
    # The bar stands still until the next report.
    ends = [*reports, *zip([*times[1:], seconds], shares, strict=True)]
    return result, seconds, max(abs(at / seconds - done) for at, done in ends)


def verb_accuracy(tagger, gold):
    right = hits(gold, tagger.predict(gold).chosen(), tagger.settings.layer())
    return right[[tag.startswith("VERB") for sentence in gold for tag in sentence.tags]].mean()


def main():
    options = argparse.ArgumentParser(description=__doc__)
    folder = os.environ.get("GEITON_CORPORA")
    options.add_argument("--corpora", type=Path, default=folder, required=not folder)
    options.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options.add_argument("--keep", type=Path, help="a folder to leave the models in")
    given = options.parse_args()
    gdt, everyday = SOURCES["gdt"].read(given.corpora, "test"), demo.everyday_test()
    names = read_file(given.corpora / "elNER4/test.iob2.gz", GREEK)
    table = Table(
        *("Model", "GDT tags", "Lemmas", "UAS", "LAS", "elNER F1"),
        *("Everyday tags", "Verbs", "Lemmas", "CPU s", "Bar's error"),
    )
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GEITON_MODELS"] = cache
        for name in given.models:
            tagger, seconds, strayed = watched(model, name, given.corpora, gdt)
            if given.keep:
                tagger.save(given.keep / f"{name}.geiton")
            news, talk = evaluate(tagger, gdt.test), evaluate(tagger, everyday)
            trees = news.layers["syntax"]
            f1 = evaluate(tagger, names).spans.f1 if "entities" in tagger.layers else None
            shares = [news.accuracy, news.lemmas.accuracy, trees.uas, trees.las, f1, talk.accuracy]
            shares += [verb_accuracy(tagger, everyday), talk.lemmas.accuracy]
            table.add(name, *map(percent, shares), f"{seconds:.0f}", f"{strayed:.0%}")


if __name__ == "__main__":
    main()
