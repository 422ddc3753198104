"""The classic engine beside tuned MBT: accuracy, and words per CPU second in the same run.

python benchmarks/classic.py [CORPORA] [--split dev|test]

It needs Debian's `mbt`. Loading is timed for neither; feature extraction is timed for both.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from geiton import formats
from geiton.evaluation import score
from geiton.settings import Settings, read_settings
from geiton.tagger import Tagger

TREEBANKS = {"el": "UD_Greek-GDT/el_gdt", "tr": "UD_Turkish-IMST/tr_imst"}
# The best of 16 settings on GDT's dev file: MVDM, k = 9 and inverse linear votes.
TUNED = ["-p", "ddfa", "-P", "dFapsssshcn", "-OK: -a0 -mM -k9 -dIL U: -a0 -mM -k9 -dIL"]


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", nargs="?", type=Path, default=os.environ.get("GEITON_CORPORA"))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    given = parser.parse_args()
    if given.corpora is None:
        parser.error("name the folder of corpora, or set GEITON_CORPORA")
    return given


def treebanks(given):
    """Give each language with its training sentences and those to score on."""
    for language, stem in TREEBANKS.items():
        paths = (given.corpora / f"{stem}-ud-{part}.conllu" for part in ("train", given.split))
        yield language, *(formats.read_file(path, Settings(language=language)) for path in paths)


def timed(work):
    """Give the result and its CPU seconds, those of child processes included."""

    def now():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = now()
    return work(), now() - start


class Mbt:
    """MBT 3.6 cuts endings by byte and knows only ASCII capitals, so it gets one-byte letters."""

    def __init__(self, train, folder):
        self.folder = Path(folder)
        self.tags = sorted({tag for sentence in train for tag in sentence.tags})
        letters = Counter(c for s in train for c in "".join(s.forms) if not c.isascii())
        self.bytes = {ord(c): 128 + n for n, (c, _) in enumerate(letters.most_common(128))}
        codes = {tag: f" T{number}\n" for number, tag in enumerate(self.tags)}
        lines = (
            "".join(
                self.spell(form) + codes[tag] for form, tag in zip(s.forms, s.tags, strict=True)
            )
            for s in train
        )
        self.run(lines, "mbtg", "-T", "input", "-s", "settings", *TUNED)

    def spell(self, form):
        marked = "A" * (form[0].isupper() and not form[0].isascii()) + form.replace(" ", "_")
        return marked.translate(self.bytes)

    def run(self, sentences, *command):
        text = "".join(f"{sentence}<utt>\n" for sentence in sentences)
        (self.folder / "input").write_text(text, "latin-1", errors="replace")
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def tag(self, sentences):
        lines = ("".join(f"{self.spell(form)} " for form in forms) for forms in sentences)
        self.run(lines, "mbt", "-s", "settings", "-t", "input", "-o", "output")
        tagged = (self.folder / "output").read_bytes().split(b"<utt>")[:-1]
        return [[self.tags[int(w.rpartition(b"/T")[2])] for w in line.split()] for line in tagged]


def with_geiton(train, language, **options):
    settings = read_settings({"engine": "classic", "language": language, "classic": options})
    tagger = Tagger.fit(train, settings)
    return lambda sentences: [[word.tag for word in words] for words in tagger.tag(sentences)]


def measure(tag, test):
    """Score at first sight of the text. One word's cost, which is loading, is taken off."""
    tag([["."]])
    overhead = timed(lambda: tag([["."]]))[1]
    predicted, seconds = timed(lambda: tag([sentence.forms for sentence in test]))
    result = score(test, predicted)
    return result, result.words / (seconds - overhead)


def main():
    print("language  tagger          UPOS   full  words/s  × MBT")
    for language, train, test in treebanks(arguments(__doc__)):
        with tempfile.TemporaryDirectory() as folder:
            rows = {"tuned MBT": measure(Mbt(train, folder).tag, test)}
        rows["classic"] = measure(with_geiton(train, language), test)
        rows["classic, exact"] = measure(
            with_geiton(train, language, pruning=0, settled=None), test
        )
        for name, (result, speed) in rows.items():
            print(
                f"{language:9} {name:14} {100 * result.upos:5.1f}  {100 * result.accuracy:5.2f}  "
                f"{speed:7,.0f}  {speed / rows['tuned MBT'][1]:5.1f}"
            )


if __name__ == "__main__":
    main()
