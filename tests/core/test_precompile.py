"""`geiton compile` leaves nothing to be compiled later."""

import pickle
import subprocess
import sys

import numba
import pytest

from geiton import precompile
from geiton.errors import UnavailableError
from geiton.kernels import cache
from geiton.kernels.dispatch import PORTABLE_CPUS
from geiton.kernels.hashing import common_prefix

pytestmark = pytest.mark.slow

UNREACHED = """
from geiton.precompile import all_kernels, exercise

exercise()
kernels = list(all_kernels())
callees = {name for *_, kernel in kernels for name in kernel.py_func.__code__.co_names}
print(len(kernels), *(name for _, name, k in kernels if not (k.entry_points or name in callees)))
"""
LETTERS = numba.uint32[::1]
SIGNATURE = (LETTERS, numba.int8, LETTERS, numba.int8, numba.int8)
CALLED = [(common_prefix.__module__, common_prefix.__name__, SIGNATURE)]


def test_the_exercise_reaches_every_kernel():
    # In a process of its own, since other tests call kernels too.
    count, *unreached = subprocess.check_output(
        [sys.executable, "-c", UNREACHED], text=True
    ).split()
    assert int(count) > 0
    assert unreached == [], "Make precompile.exercise use these, or remove them."


def test_code_compiled_for_a_family_of_processors_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "folders", lambda: [tmp_path / "geiton"])
    assert not common_prefix.is_cached(SIGNATURE)
    precompile._compile_in_child(pickle.dumps(CALLED), [*PORTABLE_CPUS][-1])
    assert common_prefix.is_cached(SIGNATURE)


def test_compiling_in_vain_is_an_error(monkeypatch):
    monkeypatch.setattr(cache, "folders", list)
    with pytest.raises(UnavailableError, match="cannot be kept"):
        precompile._compile(CALLED)
