"""Compiled code is kept, shared and renewed; and where it cannot be kept, it still runs."""

import ast
import os
import platform
import shutil
import subprocess
import sys
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from geiton.kernels import cache, dispatch
from geiton.kernels.compiler import exact, kernel

KERNELS = Path(cache.__file__).parent
NAME = cache.file_name("module", "source", "function", "variant")
CALLEE = """
from geiton.kernels.compiler import kernel

@kernel
def inner(x):
    return x + 1
"""
CALLER = """
from geiton.kernels.callee import inner
from geiton.kernels.compiler import kernel

@kernel
def outer(x):
    return 10 * inner(x)
"""
PROGRAM = """
import logging
logging.basicConfig(level=logging.INFO)
from geiton.caller import outer
print(outer(1))
"""


@pytest.fixture
def folders(tmp_path, monkeypatch):
    both = [tmp_path / "first", tmp_path / "second"]
    monkeypatch.setattr(cache, "folders", lambda: both)
    return both


@pytest.fixture
def installed(tmp_path):
    """A small copy of Geiton, with a kernel that calls one from another file."""
    package = tmp_path / "site" / "geiton"
    shutil.copytree(KERNELS, package / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "kernels" / "callee.py").write_text(CALLEE)
    (package / "caller.py").write_text(CALLER)
    return package


def run(package, **variables):
    """Give the program's result and its log, for a user who has no home."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))
    }
    own = {"HOME": os.devnull, "PYTHONPATH": str(package.parent)}
    done = subprocess.run(
        [sys.executable, "-B", "-c", PROGRAM],
        env=kept | own | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr


@pytest.mark.slow
def test_an_upgrade_never_runs_an_old_callee(installed):
    result, log = run(installed)
    assert (result, "Compiling the kernel geiton.caller.outer" in log) == (20, True)
    assert run(installed) == (20, "")
    (installed / "kernels" / "callee.py").write_text(CALLEE.replace("x + 1", "x + 2"))
    assert run(installed)[0] == 30


@pytest.mark.slow
def test_kernels_run_with_nowhere_to_keep_them(installed):
    (installed / "kernels" / "__pycache__").touch()  # Not even root can make a folder here now.
    result, log = run(installed, NUMBA_CACHE_DIR=os.devnull)
    assert result == 20
    assert log.count("cannot keep its compiled code") == 1


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="It names x86's families.")
def test_code_for_a_family_of_processors_serves_its_members_only(installed):
    run(installed, NUMBA_CPU_NAME="x86-64-v2", NUMBA_CPU_FEATURES="")
    assert run(installed) == (20, "")
    assert "Compiling" in run(installed, NUMBA_CPU_FEATURES="+sse2,-sse4.2")[1]


@pytest.mark.parametrize("name", ["kernels/compiler.py", "kernels/__init__.py", "caller.py"])
def test_a_kernels_source_is_all_that_its_file_imports(installed, monkeypatch, name):
    monkeypatch.setattr(cache, "_PACKAGES", installed.parent)
    monkeypatch.setattr(cache, "_read_source", cache._read_source.__wrapped__)

    def hash_after_editing(edited):
        with (installed / edited).open("a") as file:
            file.write("\n# An edit.\n")
        return cache.source_hash.__wrapped__(str(installed / "caller.py"))

    before = hash_after_editing("kernels/trees.py")
    assert hash_after_editing("kernels/trees.py") == before
    assert hash_after_editing(name) != before


@pytest.mark.parametrize("file", sorted(KERNELS.glob("*.py")), ids=lambda file: file.name)
def test_every_import_of_the_kernels_is_followed(file):
    modules = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "A relative import is not followed."
            modules |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    stems = [KERNELS.parents[1].joinpath(*name.split(".")) for name in modules]
    files = [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")]
    assert set(cache._read_source(file)[1]) >= {file for file in files if file.is_file()}


def test_a_later_folder_serves_when_the_first_cannot_be_written(folders):
    folders[0].touch()
    assert cache.write(NAME, b"code")
    assert [file.name for file in folders[1].iterdir()] == [NAME]
    assert cache.read(["absent", NAME]) == b"code"


@pytest.mark.parametrize("mode", [0o775, 0o757])
@pytest.mark.parametrize("part", [".", NAME], ids=["folder", "file"])
def test_code_that_others_can_write_is_not_read(folders, part, mode):
    cache.write(NAME, b"code")
    (folders[0] / part).chmod(mode)
    assert cache.read([NAME]) is None
    assert cache.write(NAME, b"new")
    assert cache.read([NAME]) == b"new"


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
@pytest.mark.parametrize("part", [".", NAME], ids=["folder", "file"])
def test_another_users_code_is_not_read(folders, part):
    cache.write(NAME, b"code")
    os.chown(folders[0] / part, 54321, -1)
    assert cache.read([NAME]) is None


def test_a_generous_umask_does_not_spoil_the_cache(folders):
    usual = os.umask(0)
    try:
        cache.write(NAME, b"code")
    finally:
        os.umask(usual)
    assert cache.read([NAME]) == b"code"


@pytest.mark.parametrize("kept", [0, 4, 7])
def test_a_file_that_was_cut_short_is_not_read(folders, kept):
    cache.write(NAME, b"code")
    os.truncate(folders[0] / NAME, kept)
    assert cache.read([NAME]) is None


def test_only_old_files_of_outdated_source_are_removed(folders):
    outdated, recent, other_module, same_source = names = [
        cache.file_name("module", "earlier", "function", "variant"),
        cache.file_name("module", "elsewhere", "function", "variant"),
        cache.file_name("other", "earlier", "function", "variant"),
        cache.file_name("module", "source", "function", "another variant"),
    ]
    for name in names:
        cache.write(name, b"code")
    last_week = time.time() - 7 * 24 * 60 * 60
    for name in (outdated, other_module, same_source):
        os.utime(folders[0] / name, (last_week, last_week))
    cache.write(NAME, b"code")
    assert {file.name for file in folders[0].iterdir()} == {NAME, recent, other_module, same_source}


def spread(pair, size=3):
    if size < 0:
        raise ValueError("negative")
    return np.full(size, pair.high - pair.low), pair.low


def test_loaded_code_behaves_as_compiled_code_does(folders, monkeypatch):
    low_first, high_first = namedtuple("Pair", "low high"), namedtuple("Pair", "high low")
    compiled = kernel(spread)
    for pair in (low_first(1, 5), high_first(1, 5)):
        compiled(pair)
    compiled(low_first(1, 5), 2)

    monkeypatch.setattr(dispatch.Kernel, "_compile", None)
    loaded = kernel(spread)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(loaded, [low_first(1, 5), high_first(1, 5)] * 4))
    assert [(gaps.tolist(), low) for gaps, low in results] == [([4] * 3, 1), ([-4] * 3, 5)] * 4
    with pytest.raises(ValueError, match="negative"):
        loaded(low_first(1, 5), size=-1)


def test_one_function_under_two_decorators_is_two_kernels():
    assert kernel(spread)._file_names(()) != exact(spread)._file_names(())
