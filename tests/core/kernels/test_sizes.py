"""A size that a hand-unrolled loop depends on cannot be changed without notice."""

import importlib.util
import re
import runpy
from pathlib import Path

import pytest


def run_with(module, name, value, folder):
    """Run a copy of a module in which one constant has another value."""
    source = Path(importlib.util.find_spec(f"geiton.{module}").origin).read_text("utf-8")
    changed, count = re.subn(rf"(?m)^{name} = .*$", f"{name} = {value}", source)
    assert count == 1
    (folder / "copy.py").write_text(changed, "utf-8")
    return runpy.run_path(str(folder / "copy.py"))


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        ("kernels.simd", "LANES", 12),
        ("kernels.encoder", "WIDTH", 100),
        ("kernels.encoder", "WIDTH", 112),
        ("kernels.search", "EMBEDDING_SIZE", 48),
        ("kernels.search", "EMBEDDING_SIZE", 128),
        ("kernels.search", "SHORTLIST", 0),
        ("kernels.search", "SHORTLIST", 17),
        ("kernels.search", "PROBES", 33),
        ("kernels.lemmas", "ENDING_LETTERS", 3),
        ("kernels.lemmas", "ENDING_LETTERS", 10),
    ],
)
def test_a_size_that_the_loops_cannot_handle_fails_at_import(module, name, value, tmp_path):
    with pytest.raises(ValueError, match=f"{name} is {value}, and must be"):
        run_with(module, name, value, tmp_path)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        ("kernels.encoder", "WIDTH", 128),
        ("kernels.search", "SHORTLIST", 16),
        ("kernels.search", "PROBES", 32),
        ("kernels.lemmas", "ENDING_LETTERS", 4),
    ],
)
def test_other_sizes_are_accepted(module, name, value, tmp_path):
    assert run_with(module, name, value, tmp_path)[name] == value


def test_vectors_too_wide_for_the_sums_of_products_fail_at_import(monkeypatch, tmp_path):
    importlib.import_module("geiton.kernels.search")  # So that only the copy sees the change.
    monkeypatch.setattr("geiton.kernels.simd.LANES", 64)
    with pytest.raises(ValueError, match="LANES is 64, and must be 16"):
        run_with("kernels.search", "EMBEDDING_SIZE", 256, tmp_path)


def test_more_voters_than_the_search_can_select_fail_at_import(monkeypatch):
    search = importlib.import_module("geiton.engines.learned.search")
    monkeypatch.setattr("geiton.settings.MAX_VOTERS", 33)
    with pytest.raises(ValueError, match="MAX_VOTERS is 33"):
        runpy.run_path(search.__file__)
