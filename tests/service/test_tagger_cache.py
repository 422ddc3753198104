"""The taggers that a process keeps, and lets go."""

import gc
import weakref

import pytest

from geiton_server.storage.store import Store


@pytest.fixture
def names(service, sample_model):
    names = [service.create() for _ in range(3)]
    for name in names:
        service.install(name, sample_model)
    return names


def test_the_cache_stays_within_its_bytes_and_warming_evicts_nothing(service, names):
    size = service.store.taggers.serving(names[0]).tagger.nbytes
    taggers = Store(service.url, cached_model_bytes=int(2.5 * size)).taggers
    served = [taggers.serving(name) for name in names]
    kept = [s.refit_id in taggers.cache for s in served]
    assert (sum(kept), kept[-1], taggers.cache.nbytes) == (2, True, pytest.approx(2 * size, 0.01))
    for name in names:
        taggers.preload_live(name)
    assert [s.refit_id in taggers.cache for s in served] == kept


def test_a_model_larger_than_the_cache_is_still_loaded_only_once(service, names):
    taggers = Store(service.url, cached_model_bytes=1).taggers
    assert taggers.serving(names[0]).tagger is taggers.serving(names[0]).tagger


def test_a_deleted_model_leaves_memory(service, names):
    taggers = Store(service.url).taggers
    deleted, kept = (weakref.ref(taggers.serving(name).tagger) for name in names[:2])
    service.delete(f"/v1/models/{names[0]}")
    taggers.cache.tidy()
    gc.collect()
    assert (deleted() is None, kept() is None) == (True, False)
