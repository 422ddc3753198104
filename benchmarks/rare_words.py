"""Lemmas of rare words and of names on elNER's dev text, which has no gold lemmas.

    python -m benchmarks.rare_words [MODEL] [--sample 100]

A lemma that the spelling dictionary lacks, of a new form that it has, is nearly always wrong.
Leaving forms as they are would score well too, so that share is given, and `--sample` prints some
forms to read. A person's name should keep its capital.
"""

import argparse
import os
import random
from pathlib import Path

import geiton
from benchmarks.measuring import Table, percent


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("model", nargs="?", default="el")
    folder = os.environ.get("GEITON_CORPORA")
    options.add_argument("--corpora", type=Path, default=folder, required=not folder)
    options.add_argument("--lexicon", type=Path, default="/usr/share/hunspell/el_GR.dic")
    options.add_argument("--sample", type=int, default=0)
    given = options.parse_args()
    lexicon = geiton.read_lexicon(given.lexicon)
    dev = geiton.read_file(given.corpora / "elNER4/dev.iob2.gz", geiton.Settings(language="el"))
    tagged = geiton.load(given.model).tag(dev, layers=["morphology", "lemmas"])
    words = [word for sentence in tagged for word in sentence]
    entities = [tag for sentence in dev for tag in sentence.labels("entities")]

    def is_listed(word):
        return lexicon.has([word, word.lower(), word.capitalize()]).any()

    new = [
        word for word in words if not word.known and word.form.isalpha() and is_listed(word.form)
    ]
    pairs = zip(words, entities, strict=True)
    names = [word for word, tag in pairs if tag.endswith("PERSON") and word.form.istitle()]
    table = Table("New listed forms", "Lemma unlisted", "Unchanged", "Names", "Lemma in lower case")
    table.add(
        f"{len(new):,}",
        percent(sum(not is_listed(word.lemma) for word in new) / len(new)),
        percent(sum(word.lemma.lower() == word.form.lower() for word in new) / len(new)),
        f"{len(names):,}",
        percent(sum(word.lemma.islower() for word in names) / len(names)),
    )
    for word in random.Random(0).sample(new, given.sample):
        print(word.form, word.upos, word.lemma)


if __name__ == "__main__":
    main()
