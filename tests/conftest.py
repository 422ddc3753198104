import atexit
import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

# The tests, and the processes that they start, must not see or change what the user has
# downloaded, nor reach the user's own server.
_CACHE = tempfile.mkdtemp(prefix="geiton-tests-")
atexit.register(shutil.rmtree, _CACHE, ignore_errors=True)
for name in list(os.environ):
    if name.startswith("GEITON_") and name not in ("GEITON_CORPORA", "GEITON_TEST_EVERYTHING"):
        del os.environ[name]
os.environ["GEITON_MODELS"] = f"{_CACHE}/models"
os.environ["GEITON_VECTOR_CACHE"] = f"{_CACHE}/vectors"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(20_000)  # At the usual 700, the collector takes a fifth of the imports' time.

from hypothesis import HealthCheck, settings  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

pytest_plugins = ["tests.fixtures"]

SLOW_FOLDERS = [
    Path(__file__).parent / name
    for name in ("e2e", "service", "worker", "core/lab", "core/engines/pretrained")
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.path.is_relative_to, SLOW_FOLDERS)):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="module")
def _frozen_heap():
    """Keep the collector off the libraries: with PyTorch among them, each pass takes a second."""
    gc.collect()
    gc.freeze()
