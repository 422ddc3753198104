"""The `teach` job: shared among the workers, and going on after an interruption."""

import pytest

from geiton import teaching
from geiton_worker.runner import run_next
from tests.fixtures import as_conllu


@pytest.fixture
def pupil(service, sample, monkeypatch):
    monkeypatch.setattr(teaching, "PART_WORDS", 400)
    name = service.create(learned={"passes": 5})
    service.upload(name, as_conllu(sample[:200:10]))
    raw = "\n\n".join(s.text for number, s in enumerate(sample[:200]) if number % 10)
    service.upload(name, raw, "pool.txt")
    service.upload(name, as_conllu(sample[200:]), "test.conllu", role="test")
    return name


@pytest.fixture
def guessed(monkeypatch):
    parts, guess = [], teaching.guess
    monkeypatch.setattr(teaching, "guess", lambda t, part: parts.append(part) or guess(t, part))
    return parts


def test_a_taught_model_is_better_and_its_refits_stay_so(service, el, pupil, guessed):
    before = service.run("train", pupil)
    taught = service.run("teach", pupil, teacher=el)
    assert (taught["live"], taught["examples"]) == (True, before["examples"])
    assert len(guessed) > 2
    refit = service.run("train", pupil)
    assert min(taught["scores"]["test"], refit["scores"]["test"]) > before["scores"]["test"] + 0.05


def test_a_second_job_takes_over_the_parts_of_a_cancelled_one(service, el, pupil, guessed):
    job = service.post("/v1/jobs", {"kind": "teach", "model": pupil, "teacher": el})
    while len(guessed) < 2:
        assert run_next(service.worker_store, "long")
    assert 0 < service.get(f"/v1/jobs/{job['id']}")["progress"] < 1
    service.delete(f"/v1/jobs/{job['id']}")
    assert service.run("teach", pupil, teacher=el)["live"]
    assert service.run("teach", pupil, teacher=el)["version"] == 2
    assert len(guessed) == len({tuple(map(tuple, part)) for part in guessed}) > 2


def test_teaching_needs_a_pool_and_the_default_engine(service, el, sample):
    for settings, cause in [({}, "Add raw text"), ({"engine": "classic"}, "Set its engine")]:
        name = service.create(**settings)
        service.upload(name, as_conllu(sample[:5]))
        job = service.post("/v1/jobs", {"kind": "teach", "model": name, "teacher": el})
        assert cause in service.ended(job)["error"]
