import pytest

from tests.fixtures import as_conllu


@pytest.fixture
def pool(service, el, sample):
    """The model `el` with unlabelled sentences to ask about, and automatic refits off."""
    service.put("/v1/models/el", {"loop": {"refit_after": 0, "unit": "word"}})
    service.upload(el, as_conllu(s.unlabelled() for s in sample[200:]))
    return el
