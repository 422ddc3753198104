"""Compare the forms that Geiton reads from Hunspell dictionaries with what Hunspell accepts.

    python -m benchmarks.wordlists /usr/share/hunspell/{el_GR,en_US,de_DE}.dic

Precision is the share of a sample of our forms that Hunspell accepts. For recall, stems get random
affixes whatever their flags and conditions, and Hunspell, with compounds turned off, picks out the
words. Elisions are not tried, and neither are stems with a hyphen or a full stop.
"""

import ctypes
import ctypes.util
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from geiton.errors import LimitError
from geiton.formats.hunspell import read_forms

SAMPLE, TRIES = 20_000, 600_000
_COMPOUNDING = re.compile(rb"^(COMPOUND(FLAG|BEGIN|MIDDLE|END|LAST|RULE)|BREAK)\b.*", re.MULTILINE)


class Hunspell:
    """The real library, since its command cuts what it reads into words."""

    def __init__(self, dictionary: Path, affixes: Path) -> None:
        library = self._library = ctypes.CDLL(ctypes.util.find_library("hunspell-1.7"))
        library.Hunspell_create.restype = ctypes.c_void_p
        library.Hunspell_get_dic_encoding.restype = ctypes.c_char_p
        self._handle = ctypes.c_void_p(library.Hunspell_create(bytes(affixes), bytes(dictionary)))
        self.encoding: str = library.Hunspell_get_dic_encoding(self._handle).decode()

    def accepts(self, word: str) -> bool:
        return bool(self._library.Hunspell_spell(self._handle, word.encode(self.encoding)))

    def __del__(self) -> None:
        self._library.Hunspell_destroy(self._handle)


def guesses(dictionary: str, affixes: str, rng: random.Random) -> Iterator[str]:
    stems = re.findall(r"^\w+(?=[/\s])", dictionary, re.MULTILINE)
    rules = re.findall(r"^([PS])FX\s+\S+\s+(\w+)\s+(\w+)(?:/\S*)?[ \t]+\S", affixes, re.MULTILINE)
    changes: dict[tuple[str, str], list[str]] = {}
    for kind, strip, add in rules:
        changes.setdefault((kind, strip.strip("0")), []).append(add.strip("0"))
    for _ in range(TRIES):
        word = rng.choice(stems)
        for kind in rng.choices(["", "S", "P", "SS", "SP", "SSP"], [1, 20, 5, 20, 20, 10])[0]:
            edges = [word[:n] if kind == "P" else word[len(word) - n :] for n in range(6)]
            if strips := [edge for edge in edges if (kind, edge) in changes]:
                add = rng.choice(changes[kind, strip := rng.choice(strips)])
                word = add + word[len(strip) :] if kind == "P" else word.removesuffix(strip) + add
        yield word


def measure(path: Path) -> str:
    data, affixes, rng = path.read_bytes(), path.with_suffix(".aff").read_bytes(), random.Random(0)
    start = time.process_time()
    try:
        forms = set(read_forms(data, affixes, path.name))
    except LimitError:
        return f"| {path.stem} | refused | | | | {time.process_time() - start:.1f} |"
    seconds = time.process_time() - start
    real = Hunspell(path, path.with_suffix(".aff"))
    sample = rng.sample(sorted(forms), min(SAMPLE, len(forms)))
    precision = sum(map(real.accepts, sample)) / len(sample)
    with tempfile.TemporaryDirectory() as folder:
        (simpler := Path(folder, "simple.aff")).write_bytes(_COMPOUNDING.sub(b"", affixes))
        real = Hunspell(path, simpler)
    tried = set(guesses(*(raw.decode(real.encoding, "replace") for raw in (data, affixes)), rng))
    words = [word for word in tried if word.isalpha() and real.accepts(word)]
    # Hunspell takes a listed word with capitals too.
    recall = sum(not forms.isdisjoint([w, w.lower(), w.capitalize()]) for w in words) / len(words)
    cells = f"{len(forms):,} | {100 * precision:.2f} | {100 * recall:.2f} | {len(words):,}"
    return f"| {path.stem} | {cells} | {seconds:.1f} |"


if __name__ == "__main__":
    print("| Dictionary | Forms | Precision | Recall | Words for recall | Expanding, CPU s |")
    print("|---|---|---|---|---|---|")
    for name in sys.argv[1:]:
        print(measure(Path(name)), flush=True)
