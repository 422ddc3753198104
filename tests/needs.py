"""What some tests need beyond the project. Without it they skip; where `.ci/run` has installed
everything, they fail."""

import importlib
import os
import shutil
from pathlib import Path

import pytest

CORPORA = Path(os.environ.get("GEITON_CORPORA", Path(__file__).parents[2] / "shared" / "data"))


def missing(what):
    if os.environ.get("GEITON_TEST_EVERYTHING"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"needs {what}", allow_module_level=True)


def corpus_file(relative):
    path = CORPORA / relative
    if not path.exists():
        missing(f"{relative} in the folder that GEITON_CORPORA names")
    return path


def program(name):
    return shutil.which(name) or missing(f"the program {name}")


def package(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return missing(f"the package {name}")
