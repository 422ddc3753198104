import copy
import importlib
import inspect
import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

from geiton.errors import GeitonError, LimitError

ROOT = Path(__file__).parents[2]


def descendants(kind):
    return [kind, *(each for child in kind.__subclasses__() for each in descendants(child))]


def every_error():
    """Import each module that defines an error, so that a new one is tested too."""
    for folder in (ROOT / "core", ROOT / "worker", ROOT / "service"):
        for path in folder.rglob("*.py"):
            if re.search(r"^class \w+\(.*Error\b", path.read_text(encoding="utf-8"), re.MULTILINE):
                parts = path.relative_to(folder).with_suffix("").parts
                importlib.import_module(".".join(parts).removesuffix(".__init__"))
    return sorted(set(descendants(GeitonError)), key=lambda kind: kind.__name__)


def example(kind):
    if not inspect.isfunction(kind.__init__):
        return kind("λάθος")
    parameters = inspect.signature(kind).parameters.items()
    return kind(**{name: "λάθος" if p.annotation is str else 7 for name, p in parameters})


@pytest.mark.parametrize("kind", every_error(), ids=lambda kind: kind.__name__)
def test_an_error_survives_pickling_and_copying(kind):
    error = example(kind)
    error.add_note("While reading the second file.")
    protocols = range(pickle.HIGHEST_PROTOCOL + 1)
    unpickled = [pickle.loads(pickle.dumps(error, protocol)) for protocol in protocols]
    for again in (*unpickled, copy.copy(error), copy.deepcopy(error)):
        assert (type(again), str(again), vars(again)) == (kind, str(error), vars(error))


def refuse(word):
    if len(word) > 5:
        raise LimitError("The word's length", len(word), 5, "Split it.")
    return word


def test_one_bad_word_does_not_break_a_process_pool():
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        with pytest.raises(LimitError, match="is 9, over the limit of 5"):
            pool.submit(refuse, "καλησπέρα").result()
        assert pool.submit(refuse, "γεια").result() == "γεια"
