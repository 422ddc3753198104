"""A first-order linear-chain CRF, from CRFsuite.

Training runs as `python -m geiton.lab.crf FOLDER`. CRFsuite holds the interpreter lock for a whole
pass, and would otherwise keep a worker from renewing its lease or hearing of a cancelled job.
"""

import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pycrfsuite
from numpy.typing import NDArray

from geiton.errors import GeitonError
from geiton.runtime.progress import Progress

if TYPE_CHECKING:
    from geiton.lab.trial import Trial

FEW_TAGS = 30
"""A pass costs the square of the number of tags. With more, likelihood would take hours."""
LIKELIHOOD = "lbfgs", {"c2": 0.1, "max_iterations": 100}
PASSIVE_AGGRESSIVE = "pa", {"max_iterations": 6}


def conditional_random_field(
    trial: "Trial", progress: Progress, *, paired: bool = False
) -> list[str]:
    table = trial.features.astype(np.int64)
    if paired:
        base = table.max() + 1
        table = np.column_stack(
            [table, *(table[:, a] * base + table[:, b] for a, b in trial.pairs)]
        )
    if trial.window is None:
        table = np.hstack([table, trial.with_heads(trial.guesses)])
    known = len(trial.labels)
    with tempfile.TemporaryDirectory(prefix="geiton-crf-") as name:
        folder = Path(name)
        offsets = trial.words.offsets[: len(trial.train) + 1]
        np.savez(folder / "train.npz", table=table[:known], labels=trial.labels, offsets=offsets)
        _train_apart(folder, progress)
        model = pycrfsuite.Tagger()
        with model.open(str(folder / "model")):
            labels = [label for span in trial.spans[1] for label in model.tag(_items(table[span]))]
    return [trial.tags[int(label)] for label in labels]


def _items(rows: NDArray[np.int64]) -> list[list[str]]:
    return [["bias", *(f"{at}={code}" for at, code in enumerate(row))] for row in rows.tolist()]


def _train_apart(folder: Path, progress: Progress) -> None:
    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as child:
        try:
            for line in child.stdout or ():
                progress(float(line), "")
        except BaseException:
            child.kill()
            raise
    if child.returncode:
        raise GeitonError(
            f"CRFsuite stopped with status {child.returncode}, perhaps for lack of memory. "
            "Compare on fewer sentences, or without the CRF."
        )


def _train(folder: Path) -> None:
    data = np.load(folder / "train.npz")
    table, labels = data["table"], data["labels"]
    algorithm, parameters = LIKELIHOOD if labels.max() < FEW_TAGS else PASSIVE_AGGRESSIVE

    class Trainer(pycrfsuite.BaseTrainer):  # type: ignore[misc]
        passes = 0

        def message(self, message: str) -> None:
            if message.startswith("***** Iteration"):
                self.passes += 1
                try:
                    print(self.passes / parameters["max_iterations"], flush=True)
                except BrokenPipeError:
                    os._exit(1)  # The parent is gone, and CRFsuite would swallow an exception.

    trainer = Trainer(algorithm, parameters)
    for start, end in pairwise(data["offsets"]):
        trainer.append(_items(table[start:end]), labels[start:end].astype(str).tolist())
    trainer.train(str(folder / "model"))


if __name__ == "__main__":
    _train(Path(sys.argv[1]))
