"""The whole `geiton tag` command, from raw text to CoNLL-U, against MBT and spaCy.

    python -m benchmarks.pipeline [--release FOLDER] [--peers] [--copies 18]
    python -m benchmarks.pipeline --all-layers el [--keep FOLDER]

The first has tags and lemmas. Its model learns from GDT's training file, and the text is elNER's,
which it has never seen. MBT gets the words ready cut, and writes no lemmas. It slows down on a long
input, so it gets every tenth sentence, and its time is scaled up. Rates count the wall-clock time
of a new process, so the machine must be idle, and have two cores for the row with two jobs.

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

import msgspec

import geiton
from benchmarks import corpora, peers
from benchmarks.measuring import Table, timed
from geiton import catalog

TEXT = "elNER4/train.iob2.gz"
NEW_TEXT = ("elNER4/dev.iob2.gz", "elNER4/test.iob2.gz")
SENTENCE = "Η γάτα κοιμάται στον καναπέ.\n"
GEITON = (sys.executable, "-c", "from geiton_service.cli import main; main()")
FIRST_SIGHT = """
import json, sys, time, geiton
tagger, sentences = geiton.load(sys.argv[1]), json.load(open(sys.argv[2], encoding="utf-8"))
tagger.tag([["α"]])
start = time.process_time()
for first in range(0, len(sentences), 1000):
    tagger.tag(sentences[first : first + 1000])
print(time.process_time() - start)
"""
SPACY = r"""
import os, sys
sys.modules["torch"] = None  # spaCy would import it if it were there, and has no use for it.
import spacy
lines = open(sys.argv[2], encoding="utf-8").read().splitlines()
for doc in spacy.load(sys.argv[1]).pipe(lines, batch_size=64):  # Quicker than the default.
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


def compare_rates(given, corpus, sentences, folder):
    words, model, text = sum(map(len, sentences)), folder / "el.geiton", folder / "text.txt"
    (folder / "words.json").write_bytes(msgspec.json.encode(sentences))
    mbt, sample = peers.trained("mbt", corpus, folder)[0], sentences[::10]
    mbt.tag(sample)  # This leaves its input file.
    (folder / "mbt" / "nothing").write_text("a <utt>\n", encoding="ascii")

    def scaled_mbt():
        command = partial(run, "mbt", "-s", "settings", "-o", "output", "-t")
        whole, start = (
            command(name, cwd=folder / "mbt", stderr=subprocess.DEVNULL)
            for name in ("input", "nothing")
        )
        scale = words / sum(map(len, sample))
        return Usage(*(b + (a - b) * scale for a, b in zip(whole[:2], start[:2], strict=True)), 0)

    def library():
        command = [sys.executable, "-c", FIRST_SIGHT, model, folder / "words.json"]
        seconds = float(subprocess.check_output(command))
        return Usage(seconds, seconds, 0)

    found = medians(
        given.turns,
        **{
            "MBT, ready-cut words": scaled_mbt,
            "`geiton tag`": partial(run, *GEITON, "tag", model, text),
            "`geiton tag --jobs 2`": partial(run, *GEITON, "tag", model, text, "--jobs", 2),
            "`geiton tag --output jsonl`": partial(
                run, *GEITON, "tag", model, text, "--output", "jsonl"
            ),
            "`tagger.tag`, first sight": library,
        },
    )
    for name in ("udpipe-pipeline", "spacy") if given.peers else ():
        with corpora.peer_folder(given, "gdt") as kept:
            peer, _ = peers.trained(name, corpus, kept)
            _, seconds = timed(peer.process, text.read_text(encoding="utf-8"))
        found[f"{name}, model loaded"] = Usage(seconds, seconds, 0)
    base = found["MBT, ready-cut words"]
    table = Table(f"{words:,} words", "Seconds", "Words/s", "Against MBT", "CPU s", "By CPU")
    for name, used in found.items():
        rate = [
            f"{used.seconds:.2f}",
            f"{words / used.seconds:,.0f}",
            f"{base.seconds / used.seconds:.2f}×",
        ]
        table.add(
            name, *rate, f"{used.cpu_seconds:.2f}", f"{base.cpu_seconds / used.cpu_seconds:.2f}×"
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
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

    def times(path, turns):
        return medians(
            turns, **{n: partial(run, *c, path, env=one_thread) for n, c in commands.items()}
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


def compare_cold_starts(given, folder):
    sentence = folder / "sentence.txt"
    sentence.write_text(SENTENCE, encoding="utf-8")
    programs = {"this": partial(run, *GEITON, "tag", folder / "el.geiton", sentence)}
    if given.release:
        path = os.pathsep.join(str(given.release / part) for part in ("core", "worker", "service"))
        older = partial(run, *GEITON, env=os.environ | {"PYTHONPATH": path})
        train = given.corpora / corpora.SOURCES["gdt"].files.format("train")
        older("train", train, "--language", "el", "--out", folder / "older.geiton")
        programs["release"] = partial(older, "tag", folder / "older.geiton", sentence)
        programs["release"]()  # It compiles on first use.
    table = Table("One sentence", "CPU s")
    for name, used in medians(2 * given.turns + 1, **programs).items():
        table.add(name, f"{used.cpu_seconds:.2f}")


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
    options.add_argument("--release", type=Path, help="a checkout to compare the cold start with")
    options.add_argument("--peers", action="store_true", help="also time UDPipe and spaCy")
    options.add_argument("--copies", type=int, default=0, help="stream so many copies of the text")
    options.add_argument("--all-layers", metavar="MODEL", help="time this model beside spaCy")
    options.add_argument("--turns", type=int, default=3)
    given = options.parse_args()
    corpus = corpora.SOURCES["gdt"].read(given.corpora)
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
        tagger = geiton.Tagger.fit(corpus.train, corpus.settings)
        tagger.save(folder / "el.geiton")
        tagger.tag(sentences[:2_000])  # The first use compiles.
        compare_rates(given, corpus, sentences, folder)
        print()
        compare_cold_starts(given, folder)
        if given.copies:
            print()
            measure_streaming(given, folder)


if __name__ == "__main__":
    main()
