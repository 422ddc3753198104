"""The ready Greek models, built as `geiton download` builds them, beside GDT alone.

python -m benchmarks.ready

`el` learns from GDT's dev file too, so every figure here is on files that are only for reporting:
GDT's test file, and the part of the everyday sample that is kept out of training.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.corpora import SOURCES
from benchmarks.measuring import Table, percent, timed
from geiton import Tagger, demo, evaluate
from geiton.catalog.building import build
from geiton.evaluation import hits

MODELS = ["gdt", "el", "el-plain", "el-commercial"]


def model(name, corpora, gdt):
    """`el-plain` is `el` on a system that has no Greek spelling dictionary."""
    if name == "gdt":
        return Tagger.fit(gdt.train, gdt.settings)
    plain = name.endswith("-plain")
    return build(name.removesuffix("-plain"), folder=corpora, dictionary=not plain).tagger


def verb_accuracy(tagger, gold):
    right = hits(gold, tagger.predict(gold).chosen(), tagger.settings.layer())
    return right[[tag.startswith("VERB") for sentence in gold for tag in sentence.tags]].mean()


def main():
    options = argparse.ArgumentParser(description=__doc__)
    folder = os.environ.get("GEITON_CORPORA")
    options.add_argument("--corpora", type=Path, default=folder, required=not folder)
    options.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    given = options.parse_args()
    gdt, everyday = SOURCES["gdt"].read(given.corpora, "test"), demo.everyday_test()
    table = Table("Model", "GDT tags", "Lemmas", "Everyday tags", "Verbs", "Lemmas", "CPU s")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GEITON_MODELS"] = cache
        for name in given.models:
            tagger, seconds = timed(model, name, given.corpora, gdt)
            news, talk = evaluate(tagger, gdt.test), evaluate(tagger, everyday)
            shares = [news.accuracy, news.lemmas.accuracy, talk.accuracy]
            shares += [verb_accuracy(tagger, everyday), talk.lemmas.accuracy]
            table.add(name, *map(percent, shares), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
