"""Compiles every kernel ahead of time.

A kernel is compiled for the types that it is called with, and only running Geiton shows those. So
`exercise` does a little of everything with the Greek sample, and must reach every new kernel.
"""

import importlib
import os
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import get_args

from msgspec import structs

from geiton import demo, kernels
from geiton.active.audit import audit
from geiton.active.features import suggest_features
from geiton.active.selection import select
from geiton.active.strategies import Unit
from geiton.document import ENTITIES, MORPHOLOGY, SYNTAX, XPOS, Sentence
from geiton.engines.classic.table import TableClassifier
from geiton.errors import UnavailableError
from geiton.evaluation import evaluate
from geiton.kernels.dispatch import PORTABLE_CPUS, Kernel, Signature
from geiton.progress import Progress, portion, silent
from geiton.settings import LearnedOptions, Settings
from geiton.tagger import Tagger

_TEXT = "Ο κ. Ζέρβας (1821-1907) ξαναπήγε στην Πάτρα.\n\n«Ποιος;» ρώτησε, with a smile."


def compile_kernels(*, portable: bool = False, progress: Progress = silent) -> int:
    """Fill the cache for this processor, and give the number of kernels that it then has.

    With `portable`, fill it for every other processor of this architecture too.
    """
    exercise(portion(progress, 0, 0.4) if portable else progress)
    called = [
        (module, name, signature)
        for module, name, kernel in all_kernels()
        for signature in kernel.entry_points
    ]
    _compile(called)
    if portable:
        progress(0.4, "other processors")
        with ThreadPoolExecutor() as threads:
            list(threads.map(partial(_compile_in_child, pickle.dumps(called)), PORTABLE_CPUS))
    progress(1, "done")
    return len(called)


def all_kernels() -> Iterator[tuple[str, str, Kernel]]:
    """Give each kernel, after its module and its name there."""
    for found in pkgutil.iter_modules(kernels.__path__, f"{kernels.__name__}."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if isinstance(value, Kernel) and value.py_func.__module__ == found.name:
                yield found.name, name, value


def _compile(called: list[tuple[str, str, Signature]]) -> None:
    for module, name, signature in called:
        kernel: Kernel = getattr(importlib.import_module(module), name)
        kernel.prepare(signature)
        if not kernel.is_cached(signature):
            raise UnavailableError(
                "The compiled code cannot be kept. Run this as the user who installed Geiton, or "
                "set NUMBA_CACHE_DIR to a folder that only you can write."
            )


def _compile_in_child(called: bytes, cpu: str) -> None:
    """numba fixes its target when it starts. The child runs no kernel, so any target will do."""
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-P", "-m", __name__]
    if subprocess.run(command, input=called, env=os.environ | target).returncode:
        raise UnavailableError(f"Compiling for {cpu} failed. Its error is above.")


def exercise(progress: Progress = silent) -> None:
    """Train, tag, correct, select and audit, with every engine and layer.

    The pretrained engine is the learned one as far as kernels go.
    """
    corpus = [_with_every_layer(sentence) for sentence in demo.sentences()[:60]]
    train, held_out, pool = corpus[:50], corpus[50:], demo.pool()
    partly = pool[0].with_labels(MORPHOLOGY, ["VERB|*", *[None] * (len(pool[0].forms) - 1)])
    forms = {form for sentence in corpus for form in sentence.forms}
    learned = Settings(language="el", learned=LearnedOptions(passes=1))
    exact = structs.replace(learned, learned=LearnedOptions(passes=1, search="exact"))
    classic = structs.replace(learned, engine="classic")

    for step, settings in enumerate((learned, exact, classic)):
        progress(step / 4, f"the {settings.engine} engine")
        fitted = Tagger.fit([*train, *pool], settings, lexicon=forms)
        taught = Tagger.fit(
            [*held_out, partly, *pool[1:]], settings, base=[fitted], teacher=fitted, quick=True
        )
        for tagger in (fitted, taught, Tagger.from_bytes(fitted.to_bytes())):
            _use(tagger, held_out)
            _use(tagger.amend([*held_out, partly, train[0].unlabelled()]), held_out)
        for unit in get_args(Unit):
            select(fitted, [*train, *pool], count=3, unit=unit)

    progress(3 / 4, "audits")
    for settings, layer in (learned, MORPHOLOGY), (learned, SYNTAX), (classic, MORPHOLOGY):
        audit(train, settings, layer=layer)
    suggest_features(train, classic)
    table = TableClassifier([["ο", "ος"], ["η", "α"], ["θα", "ει"]], ["NOUN", "NOUN", "VERB"])
    table.predict([["να", "ει"]])
    table.leave_one_out()


def _use(tagger: Tagger, gold: Sequence[Sentence]) -> None:
    for neighbors in (0, 2):
        for text in (_TEXT, "Ναι"):
            document = tagger.annotate(text, alternatives=neighbors, neighbors=neighbors)
            document.to_dict()
            document.to_conllu()
    tagger.annotate("Ναι. " * 100).to_conllu()  # Only a large batch is written as a whole.
    tagger.predict(gold, vectors=True, lemmas=True)
    if tagger.has_lemmas:
        tagger.lemmatize(gold, [[tag or "" for tag in sentence.tags] for sentence in gold])
    evaluate(tagger, gold)


def _with_every_layer(sentence: Sentence) -> Sentence:
    """Make up the layers that the sample lacks. They need only have the right form."""
    heads = [str(tag).partition("|")[0] for tag in sentence.tags]
    names = ("B-NAME" if head == "NOUN" else "O" for head in heads)
    arcs = (f"{word}:{head.lower() if word else 'root'}" for word, head in enumerate(heads))
    xpos = ("MARK" if head == "PUNCT" else None for head in heads)  # The tags must predict it.
    return sentence.with_labels(XPOS, xpos).with_labels(ENTITIES, names).with_labels(SYNTAX, arcs)


if __name__ == "__main__":
    _compile(pickle.load(sys.stdin.buffer))
