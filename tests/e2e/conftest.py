import shutil

import pytest

from tests import needs
from tests.fixtures import Server, as_conllu


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def server(shared_server):
    """A test's models go with it. Keeping them warm, and their jobs, would slow the later ones."""
    yield shared_server
    for model in shared_server.get("/v1/models")["models"]:
        if model["name"] != "demo":
            shared_server.delete(f"/v1/models/{model['name']}")


@pytest.fixture(scope="package")
def browser():
    # The shell is the same engine, without the browser's own windows to draw for each test.
    chromium = shutil.which("chromium-headless-shell") or needs.program("chromium")
    with needs.package("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def person(browser, server):
    from tests.e2e.browsing import visiting  # Importing it skips without Playwright.

    with visiting(browser, server.url) as visitor:
        yield visitor


@pytest.fixture
def pooled(request, server, sample, sample_model):
    """A model that can tag, with unlabelled sentences to ask about. Its parameter is the unit."""
    name = server.create(loop={"refit_after": 0, "unit": getattr(request, "param", "word")})
    server.post(f"/v1/models/{name}/versions", files={"file": ("model.geiton", sample_model)})
    server.upload(
        name, as_conllu(sentence.unlabelled() for sentence in sample[200:230]), "corpus.conllu"
    )
    return name
