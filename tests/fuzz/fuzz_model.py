"""Fuzz the model loader. It needs `pip install atheris`.

python tests/fuzz/fuzz_model.py -max_total_time=300

The checksum would stop every random change, so the input edits the parts of a real model, which is
then sealed again. It must be refused with a Geiton error, or give a tagger that works.
"""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

# An index out of range must raise. Such code is kept apart from the usual compiled code.
_compiled = tempfile.TemporaryDirectory()
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=_compiled.name)

# numba cannot compile instrumented code, so the kernels are left plain.
FOLDER = Path(__file__).parents[2] / "core" / "geiton" / "kernels"
KERNELS = [f"geiton.kernels.{path.stem}" for path in FOLDER.glob("*.py")]
with atheris.instrument_imports(include=["geiton"], exclude=KERNELS):
    from geiton import Sentence, Settings, Tagger, demo, modelfile
    from geiton.errors import GeitonError

NUMBERS = [0, 1, -1, 2, 7, 127, 1e-30, 9_999, 2**31, -(2**31), 2**62, 1e30]
VALUES = [*NUMBERS, None, True, [], {}, [[]], "", " ", "(", "|", "*", "X|*", "I-X", "Ω" * 3_000]
WORDS = ["Η", "γάτα", "ΑΓΝΩΣΤΗ", "3,5", "."]


def parts_of(engine):
    sample = demo.sentences()
    tagger = Tagger.fit(sample[:3], Settings(language="el", engine=engine)).amend(sample[3:4])
    return modelfile.unpack(tagger.to_bytes(), engine).arrays


def edited_json(value, choices):
    """Walk some way in, and put something odd there."""
    if not (value and isinstance(value, list | dict)) or choices.ConsumeIntInRange(0, 9) == 9:
        return choices.PickValueInList(VALUES)
    key = choices.PickValueInList(list(value if isinstance(value, dict) else range(len(value))))
    if choices.ConsumeIntInRange(0, 9) == 9:
        del value[key]
    else:
        value[key] = edited_json(value[key], choices)
    return value


def edited(array, choices):
    if array.dtype == np.uint8:
        with contextlib.suppress(ValueError):  # Not every part of bytes is JSON.
            value = edited_json(json.loads(array.tobytes()), choices)
            return np.frombuffer(json.dumps(value).encode(), np.uint8)
    start, end = sorted(choices.ConsumeIntInRange(0, len(array)) for _ in range(2))
    if choices.ConsumeIntInRange(0, 3) == 3:
        return array[start:end]
    array = array.copy()
    with np.errstate(all="ignore"):
        array[start : end + 1] = np.array(choices.PickValueInList(NUMBERS)).astype(array.dtype)
    return array


def run(data):
    choices = atheris.FuzzedDataProvider(data)
    parts = dict(choices.PickValueInList(MODELS))
    for _ in range(choices.ConsumeIntInRange(1, 3)):
        name = choices.PickValueInList(sorted(parts))
        parts[name] = edited(parts[name], choices)
    try:
        tagger = Tagger.from_bytes(modelfile.pack(parts))
    except GeitonError:
        return
    tagger.tokenizer.split("Ο κ. Νίκος πάει στην Πάτρα, π.χ. αύριο. Ναι;")
    for each in (tagger, tagger.amend([Sentence.of(WORDS[:2], ["DET", None])])):
        [words] = each.tag([WORDS], alternatives=2, neighbors=2)
        assert [word.form for word in words] == WORDS
        assert all(0 <= word.confidence <= 1 and word.tag in each.tags for word in words)


if __name__ == "__main__":
    MODELS = [parts_of(engine) for engine in ("learned", "classic")]
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=64"], run)
    atheris.Fuzz()
