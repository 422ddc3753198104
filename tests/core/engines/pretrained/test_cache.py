import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from tests.core.engines.pretrained import tiny  # noqa: F401

# isort: split
# Without PyTorch, the import above skips these tests before this one can fail.
from geiton.engines.pretrained.transformer import VectorCache

LIMIT = 400_000


def entry(number):
    return f"key {number}".encode(), bytes([number]) * 50_000


def test_values_outlive_the_cache_object(cache_folder):
    VectorCache(cache_folder, LIMIT).put(dict([entry(1)]))
    assert VectorCache(cache_folder, LIMIT).get([entry(1)[0], b"other"]) == dict([entry(1)])


def test_the_file_keeps_to_its_limit_by_dropping_what_is_not_used(cache_folder):
    cache = VectorCache(cache_folder, LIMIT)
    for number in range(20):
        cache.put(dict([entry(number)]))
        assert cache.get([entry(0)[0]])
        assert cache.path.stat().st_size <= LIMIT
    assert cache.get([entry(1)[0], entry(19)[0]]) == dict([entry(19)])


def test_a_limit_of_nothing_writes_nothing(cache_folder):
    cache = VectorCache(cache_folder, 0)
    cache.put(dict([entry(1)]))
    assert cache.get([entry(1)[0]]) == {}
    assert not cache_folder.exists()


def test_a_damaged_file_is_replaced(cache_folder):
    cache = VectorCache(cache_folder, LIMIT)
    cache.put(dict([entry(1)]))
    cache.path.write_bytes(b"not a database" * 1_000)
    assert cache.get([entry(1)[0]]) == {}
    cache.put(dict([entry(2)]))
    assert cache.get([entry(2)[0]]) == dict([entry(2)])


def test_a_folder_that_cannot_be_made_costs_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache = VectorCache(tmp_path / "file" / "cache", LIMIT)
    cache.put(dict([entry(1)]))
    assert cache.get([entry(1)[0]]) == {}
    assert caplog.text.count("Cannot use the vector cache") == 1


def write_and_read(folder, first):
    cache = VectorCache(folder, 100 * LIMIT)
    for number in range(first, first + 10):
        cache.put(dict([entry(number)]))
        assert cache.get([entry(number)[0]]) == dict([entry(number)])


def test_processes_share_one_cache(cache_folder):
    with ProcessPoolExecutor(3, multiprocessing.get_context("fork")) as pool:
        list(pool.map(write_and_read, [cache_folder] * 3, [0, 5, 10]))
    every = dict(map(entry, range(20)))
    assert VectorCache(cache_folder, 100 * LIMIT).get(every) == every
