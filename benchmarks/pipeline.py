"""The whole `geiton tag` command, from raw text to CoNLL-U with lemmas, against MBT.

    python -m benchmarks.pipeline [--release FOLDER] [--peers] [--copies 18]

The model learns from GDT's training file, and the text is elNER's, which it has never seen. MBT
gets the words ready cut, and writes no lemmas. It slows down on a long input, so it gets every
tenth sentence, and its time is scaled up. Rates count the wall-clock time of a new process, so the
machine must be idle, and have two cores for the row with two jobs.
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

TEXT = "elNER4/train.iob2.gz"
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


def compare_cold_starts(given, folder):
    sentence = folder / "sentence.txt"
    sentence.write_text("Η γάτα κοιμάται στον καναπέ.\n", encoding="utf-8")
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
    options.add_argument("--turns", type=int, default=3)
    given = options.parse_args()
    corpus = corpora.SOURCES["gdt"].read(given.corpora)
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
