"""The `download` job with `commercial`."""

import pytest

from geiton import catalog
from tests.core.catalog.conftest import mirror  # noqa: F401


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
