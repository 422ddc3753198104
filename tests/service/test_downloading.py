"""The `download` job."""

import httpx
import pytest

from geiton import catalog
from geiton.catalog import downloads
from tests.core.catalog.conftest import mirror, news, small_samples  # noqa: F401


@pytest.fixture(autouse=True)
def _restricted(mirror):  # noqa: F811
    mirror.publish("UD_Breton-KEB", "br_keb", "train", "CC BY-NC-SA 3.0")


def download(service, model, **parameters):
    return service.ended(
        service.post("/v1/jobs", {"kind": "download", "model": model, **parameters})
    )


def test_a_cached_model_is_checked_too(service):
    assert download(service, "free", name="UD_Breton-KEB")["error"] is None
    assert catalog.cached("UD_Breton-KEB")
    refused = download(service, "shop", name="UD_Breton-KEB", commercial=True)
    assert "CC BY-NC-SA 3.0" in refused["error"]
    assert service.get("/v1/models/shop")["live"] is None


def test_a_model_that_builds_on_a_restricted_one_does_not_become_commercial(service):
    download(service, "shop", name="UD_Breton-KEB")
    refused = download(service, "shop", name="UD_Greek-GUD", commercial=True)
    assert "UD_Breton-KEB is under CC BY-NC-SA 3.0" in refused["error"]
    assert download(service, "new", name="UD_Greek-GUD", commercial=True)["state"] == "succeeded"


@pytest.mark.usefixtures("news", "small_samples")
def test_greek_comes_with_entities_unless_it_is_for_commercial_use(service):
    result = download(service, "el")["result"]
    assert ("entities" in result["layers"], result["left_out"]) == (True, None)
    [sentence] = service.post("/v1/models/el/tag", {"text": "Η Άννα βλέπει τη γάτα."})["sentences"]
    assert [span["text"] for span in sentence["spans"]] == ["Άννα"]
    result = download(service, "shop", name="el", commercial=True)["result"]
    assert "entities" not in result["layers"]
    assert "elNER4 is under CC BY-NC-SA 4.0" in result["left_out"]


def test_a_release_that_is_named_wins_over_the_cache(service, mirror):  # noqa: F811
    mirror.publish("UD_Breton-KEB", "br_keb", "train", release="r2.18")
    download(service, "br")
    [source] = download(service, "br", release="2.18")["result"]["sources"]
    assert source["url"].endswith("/r2.18")
    job = {"kind": "download", "model": "br", "release": "newest"}
    assert "is not a release" in service.post("/v1/jobs", job, status=422)["detail"]


def test_a_source_that_refuses_fails_the_job_at_once_with_its_cause(service, monkeypatch):
    def refuse(*_):
        raise httpx.HTTPError("the server answered 403")

    monkeypatch.setattr(downloads, "download", refuse)
    job = download(service, "br", name="UD_Breton-KEB")
    assert (job["state"], job["attempt"]) == ("failed", 1)
    assert "403" in job["error"]


def start_tentatively(service, model):
    return service.post("/v1/jobs", {"kind": "download", "model": model, "tentative": True})


def cancel(service, job):
    assert service.delete(f"/v1/jobs/{job['id']}")["state"] == "cancelled"
    return [model["name"] for model in service.get("/v1/models")["models"]]


def test_a_tentative_download_takes_away_only_the_model_that_it_made(service):
    service.create("el")
    assert cancel(service, start_tentatively(service, "el")) == ["el"]
    assert cancel(service, start_tentatively(service, "br")) == ["el"]
    [greek] = (
        one for one in service.get("/v1/capabilities")["ready_models"] if one["name"] == "el"
    )
    assert not greek["on_server"]


@pytest.mark.parametrize(
    "use",
    [
        lambda service: service.put("/v1/models/el", {"language": "el"}),
        lambda service: service.put("/v1/models/el/tags", {"tags": ["NOUN"]}),
        lambda service: service.post("/v1/jobs", {"kind": "train", "model": "el"}),
    ],
    ids=["settings", "corpus", "job"],
)
def test_a_model_that_someone_has_used_outlives_its_download(service, use):
    job = start_tentatively(service, "el")
    use(service)
    assert cancel(service, job) == ["el"]
