"""A client that openapi-python-client generates from openapi.yaml, against the real API."""

import importlib
import io
import subprocess

import pytest

from geiton_service.app import openapi_yaml
from tests import needs
from tests.service.integrations.loopback import listening
from tests.test_docs import blocks


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    needs.package("attrs")  # The generated code imports it.
    folder = tmp_path_factory.mktemp("client")
    (folder / "openapi.yaml").write_text(openapi_yaml(), "utf-8")
    (folder / "config.yaml").write_text("post_hooks: []\n")
    options = "generate --path openapi.yaml --config config.yaml --meta none --output-path made"
    command = [needs.program("openapi-python-client"), *options.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    # It cannot send a plain-text body, and says so. No route or schema may be left out.
    assert "will not be generated" not in done.stdout + done.stderr
    assert "Unable to" not in done.stdout + done.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda name="": importlib.import_module(f"made.{name}".rstrip("."))


def test_every_route_has_an_operation_id_of_its_own(service):
    paths = service.get("/openapi.json")["paths"].values()
    names = [op["operationId"] for path in paths for op in path.values() if isinstance(op, dict)]
    assert len(set(names)) == len(names) > 60


@pytest.mark.usefixtures("generated", "el")
def test_the_readmes_example_runs(service, capsys):
    (example,) = blocks("README.md", "py")
    with listening(service.app) as address:
        exec(example.replace("http://127.0.0.1:8000", address), {})
    assert capsys.readouterr().out == "γάτα\n"


def test_a_generated_client_uploads_tags_and_answers(generated, service, el):
    models = generated("models")
    with listening(service.app) as address:
        client = generated().Client(address, httpx_args={"trust_env": False})

        def call(operation, *path, **options):
            module = generated(f"api.{operation.partition('_')[0]}.{operation}")
            return module.sync(*path, client=client, **options)

        reply = call("tagging_tag", el, body=models.TagRequest(text="Η γάτα τρώει.", neighbors=2))
        word = reply.sentences[0].words[1]
        assert (word.upos, word.lemma, word.neighbors[0].vote > 0) == ("NOUN", "γάτα", True)

        file = generated("types").File(io.BytesIO("Το πλοίο άργησε.".encode()), "pool.txt")
        job = call("corpus_upload", el, body=models.CorpusUploadBody(file=file), encoding="utf-8")
        service.work()
        assert call("jobs_get_job", job.id).state == "succeeded"
        call("jobs_submit", body=models.SelectJob.from_dict({"kind": "select", "model": el}))
        service.work()
        (request,) = call("requests_claim", el, body=models.Claim(annotator="a", count=1)).requests
        answer = models.Answer(annotator="a", tags=["ADV"] * len(request.targets))
        call("requests_answer", request.id, body=answer)
        assert call("documents_list_documents", el).documents[0].labelled == len(request.targets)
        assert "no model" in call("models_get_model", "absent").detail
