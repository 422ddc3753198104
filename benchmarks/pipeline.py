"""The whole `geiton tag` command, from raw text to CoNLL-U with tags and lemmas.

    python -m benchmarks.pipeline [--release FOLDER [--ready OURS THEIRS]] [--peers] [--copies 18]
    python -m benchmarks.pipeline --all-layers el [--keep FOLDER]

In the first, every system learns from GDT's training file. That one model is scored on GDT's dev or
test file, and timed on elNER's text, which it has never seen. Each run is a new process, timed by
the wall clock, so the machine must be idle, and have two cores for the row with two jobs.

The second times a ready model with syntax and entities too, beside a spaCy pipeline that has the
same layers and writes the same columns. The text is elNER's dev and test files, which neither has
learned. Rates count the CPU time of a new process, with its start.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from more_itertools import split_into

import geiton
from benchmarks import corpora, peers
from benchmarks.measuring import Table, percent
from geiton import catalog
from geiton.evaluation import score

TEXT = "elNER4/train.iob2.gz"
NEW_TEXT = ("elNER4/dev.iob2.gz", "elNER4/test.iob2.gz")
ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
SENTENCE = "Η γάτα κοιμάται στον καναπέ.\n"
GEITON = (sys.executable, "-c", "from geiton_service.cli import main; main()")
# The first sentence counts, since work can be put off until then. The first turn loads the code.
LOADING = """
import statistics, sys, time, geiton
def turn():
    start = time.perf_counter()
    geiton.load(sys.argv[1]).annotate(sys.argv[2]).words
    return time.perf_counter() - start
print(statistics.median([turn() for _ in range(4)][1:]))
"""
UDPIPE = """
import sys
from ufal.udpipe import Model, Pipeline
model = Model.load(sys.argv[1])
pipeline = Pipeline(model, "tokenize", Pipeline.DEFAULT, Pipeline.NONE, "conllu")
sys.stdout.write(pipeline.process(open(sys.argv[2], encoding="utf-8").read()))
"""
SPACY = r"""
import os, sys
sys.modules["torch"] = None  # spaCy would import it if it were there, and has no use for it.
import spacy
lines = open(sys.argv[2], encoding="utf-8").read().splitlines()
nlp = spacy.load(sys.argv[1])
if "parser" not in nlp.pipe_names:
    nlp.add_pipe("sentencizer", first=True)
for doc in nlp.pipe(lines, batch_size=64):  # Quicker than the default.
    for sentence in doc.sents:
        rows, before = [f"# text = {sentence.text}"], sentence.start - 1
        for w in sentence:
            head = 0 if w.head.i == w.i else w.head.i - before
            rows.append(
                f"{w.i - before}\t{w.text}\t{w.lemma_}\t{w.pos_}\t{w.tag_}\t{w.morph}\t{head}\t"
                f"{w.dep_}\t_\tNER={w.ent_iob_}-{w.ent_type_}"
            )
        sys.stdout.write("\n".join(rows) + "\n\n")
sys.stdout.flush()
os._exit(0)  # As `geiton tag` does.
"""
# A process starts with its parent's peak of memory, so the command needs a small parent.
PEAK = """
import pathlib, resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    first_output: float


def run(*command, **options):
    """Run a program to its end, and throw its output away."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **options) as child:
        child.stdout.read(1)
        first = time.perf_counter() - start
        while os.read(child.stdout.fileno(), 1 << 20):
            pass
        _, status, used = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return Usage(time.perf_counter() - start, used.ru_utime + used.ru_stime, first)


def medians(turns, **programs):
    """Let the programs take turns, so that a change in the machine's speed reaches them all."""
    found = [[program() for program in programs.values()] for _ in range(turns)]
    columns = zip(*found, strict=True)
    usual = (Usage(*map(median, zip(*runs, strict=True))) for runs in columns)
    return dict(zip(programs, usual, strict=True))


def raw_text(sentences):
    """Put the words together as a writer would, a sentence to a line."""
    text = "\n".join(" ".join(forms) for forms in sentences) + "\n"
    return re.sub(r" (?=[.,;:!?»)%])|(?<=[«(]) ", "", text)


def with_code_of(release):
    """Give the environment in which Python imports another checkout of Geiton."""
    folders = (str(release / part) for part in ("core", "worker", "service"))
    return ONE_THREAD | {"PYTHONPATH": os.pathsep.join(folders)}


def accuracies(corpus, tags, lemmas):
    result = score(corpus.test, tags, corpus.settings.layer())
    gold = [sentence.view("lemmas") for sentence in corpus.test]
    lemmas = score(gold, lemmas, corpus.settings.layer("lemmas"))
    return list(map(percent, (result.upos, result.accuracy, lemmas.accuracy)))


def compare_rates(given, corpus, words, folder):
    text, short, ours = folder / "text.txt", folder / "sentence.txt", folder / "el.geiton"
    tag, forms = partial(run, *GEITON, "tag", ours), [s.forms for s in corpus.test]
    programs = {
        "Geiton": tag,
        "Geiton, `--jobs 2`": partial(tag, "--jobs", 2),
        "Geiton, `--output jsonl`": partial(tag, "--output", "jsonl"),
    }
    tagged = geiton.load(ours).tag(forms)
    columns = ([[getattr(w, name) for w in s] for s in tagged] for name in ("tag", "lemma"))
    scores = {"Geiton": accuracies(corpus, *columns)}
    if given.release:
        older = partial(run, *GEITON, "tag", env=with_code_of(given.release))
        programs["the release"] = partial(older, folder / "older.geiton")
    with corpora.peer_folder(given, "gdt") as kept:
        others = (
            ("UDPipe 1", "udpipe-pipeline", UDPIPE, "model"),
            ("spaCy", "spacy", SPACY, "model-last"),
        )
        for title, name, script, file in others if given.peers else ():
            peer, _ = peers.trained(name, corpus, kept)
            lemmas = list(split_into(peer.lemmatize(forms), map(len, forms)))
            scores[title] = accuracies(corpus, peer.tag(forms), lemmas)
            command = sys.executable, "-c", script, kept / name / file
            programs[title] = partial(run, *command, env=ONE_THREAD)

        def times(path, turns):
            return medians(turns, **{name: partial(own, path) for name, own in programs.items()})

        times(folder / "sample.txt", 1)  # The first use compiles.
        starts, found = times(short, 3 * given.turns), times(text, given.turns)
    times = "Seconds", "CPU s", "Words/s", "Against Geiton", "After start-up", "One sentence, s"
    table = Table(f"{words:,} words", *times, "Against Geiton", "UPOS", "Whole tag", "Lemmas")
    whole, start = found["Geiton"].seconds, starts["Geiton"].seconds
    for name, (seconds, cpu_seconds, _) in found.items():
        first = starts[name].seconds
        table.add(
            *(name, f"{seconds:.2f}", f"{cpu_seconds:.2f}", f"{round(words / seconds, -2):,.0f}"),
            *(f"{whole / seconds:.2f}×", f"{(whole - start) / (seconds - first):.2f}×"),
            *(f"{first:.2f}", f"{start / first:.2f}×", *scores.get(name, ())),
        )


def compare_all_layers(given, corpus, folder):
    settings = geiton.Settings(language="el", task="entities")
    names, *new = (geiton.read_file(given.corpora / name, settings) for name in (TEXT, *NEW_TEXT))
    sentences = [sentence.forms for part in new for sentence in part]
    words, text, short = sum(map(len, sentences)), folder / "text.txt", folder / "sentence.txt"
    text.write_text(raw_text(sentences), encoding="utf-8")
    short.write_text(SENTENCE, encoding="utf-8")
    with corpora.peer_folder(given, "gdt") as kept:
        parser, _ = peers.trained("spacy-parser", corpus, kept)
        news = corpora.Corpus(settings, names[:2_000], [])
        peers.trained("spacy-brief-entities", news, kept)[0].add_to(parser, folder / "spacy")
    model = catalog.resolve(given.all_layers)
    commands = {
        "spaCy": (sys.executable, "-c", SPACY, folder / "spacy"),
        "`geiton tag`": (*GEITON, "tag", model),
    }

    def times(path, turns):
        return medians(
            turns, **{n: partial(run, *c, path, env=ONE_THREAD) for n, c in commands.items()}
        )

    times(short, 1)  # The first use compiles.
    starts, found = times(short, given.turns), times(text, given.turns)
    print("Layers:", ", ".join(geiton.load(model).layers), end="\n\n")
    columns = "CPU s", "Words/s", "Against spaCy", "One sentence, CPU s", "Against spaCy, less that"
    table, base = Table(f"{words:,} words", *columns), found["spaCy"].cpu_seconds
    for name, used in found.items():
        seconds, start = used.cpu_seconds, starts[name].cpu_seconds
        figures = f"{seconds:.2f}", f"{words / seconds:,.0f}", f"{base / seconds:.2f}×"
        running = (base - starts["spaCy"].cpu_seconds) / (seconds - start)
        table.add(name, *figures, f"{start:.2f}", f"{running:.2f}×")


def compare_starts(given, folder):
    """Time loading a model, and a whole command for one sentence, beside the release."""
    pairs = {"GDT": (folder / "el.geiton", folder / "older.geiton")}
    if given.ready:
        ours, theirs = given.ready
        geiton.load(ours).only("morphology", "lemmas").save(folder / "ready.geiton")
        pairs["`el`, tags and lemmas"] = folder / "ready.geiton", theirs
        pairs["`el`, with its other layers too"] = ours, theirs
    environments = ONE_THREAD, with_code_of(given.release)

    def loading(model, environment):
        command = [sys.executable, "-c", LOADING, model, SENTENCE]
        return Usage(float(subprocess.check_output(command, env=environment)), 0, 0)

    def cold(model, environment):
        return run(*GEITON, "tag", model, folder / "sentence.txt", env=environment)

    columns = "Loading, s", "The release", "Share", "One sentence, s", "The release", "Share"
    table = Table("Model", *columns)
    for name, models in pairs.items():
        cells = []
        for way, turns in ((loading, given.turns), (cold, 3 * given.turns)):
            new, old = (partial(way, *each) for each in zip(models, environments, strict=True))
            new, old = (used.seconds for used in medians(turns, new=new, old=old).values())
            cells += f"{new:.3f}", f"{old:.3f}", f"{new / old:.2f}"
        table.add(name, *cells)


def measure_streaming(given, folder):
    large = folder / "large.txt"
    large.write_bytes((folder / "text.txt").read_bytes() * given.copies)
    record = folder / "peak"
    used = run(sys.executable, "-c", PEAK, record, *GEITON, "tag", folder / "el.geiton", large)
    peak = int(record.read_text()) / (1e6 if sys.platform == "darwin" else 1e3)
    table = Table("Text, MB", "First output, s", "Seconds", "Peak memory, MB")
    figures = (large.stat().st_size / 1e6, used.first_output, used.seconds, peak)
    table.add(*(f"{figure:.1f}" for figure in figures))


def main():
    options = corpora.parser(__doc__, ["gdt"])
    options.add_argument("--release", type=Path, help="an earlier checkout to compare with")
    explanation = "the files of `el`, as this checkout and the release build it"
    options.add_argument("--ready", type=Path, nargs=2, metavar="FILE", help=explanation)
    options.add_argument("--peers", action="store_true", help="also time UDPipe and spaCy")
    options.add_argument("--copies", type=int, default=0, help="stream so many copies of the text")
    options.add_argument("--all-layers", metavar="MODEL", help="time this model beside spaCy")
    options.add_argument("--turns", type=int, default=3)
    given = options.parse_args()
    corpus = corpora.SOURCES["gdt"].read(given.corpora, given.split)
    if given.all_layers:
        with tempfile.TemporaryDirectory() as scratch:
            compare_all_layers(given, corpus, Path(scratch))
        return
    sentences = [
        s.forms for s in geiton.read_file(given.corpora / TEXT, geiton.Settings(), labels=False)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "text.txt").write_text(raw_text(sentences), encoding="utf-8")
        (folder / "sample.txt").write_text(raw_text(sentences[:500]), encoding="utf-8")
        (folder / "sentence.txt").write_text(SENTENCE, encoding="utf-8")
        geiton.Tagger.fit(corpus.train, corpus.settings).only("morphology", "lemmas").save(
            folder / "el.geiton"
        )
        if given.release:
            train = given.corpora / corpora.SOURCES["gdt"].files.format("train")
            options = "--language", "el", "--out", folder / "older.geiton"
            run(*GEITON, "train", train, *options, env=with_code_of(given.release))
        compare_rates(given, corpus, sum(map(len, sentences)), folder)
        if given.release:
            print()
            compare_starts(given, folder)
        if given.copies:
            print()
            measure_streaming(given, folder)


if __name__ == "__main__":
    main()
