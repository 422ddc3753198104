"""Every GEITON_* variable that the docs name has an effect. `test_x` shows that of GEITON_X."""

import json
import re
import shutil
import socket
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from click.testing import CliRunner
from msgspec import structs

from benchmarks import corpora
from geiton import catalog
from geiton.errors import GeitonError
from geiton.tagger import Tagger
from geiton_server.storage import connection, keys
from geiton_server.storage.store import Store
from geiton_service.app import create_app
from geiton_service.cli import geiton
from geiton_service.launcher.redis_server import URL_FILE
from geiton_worker.broker import open_store
from geiton_worker.config import Config, configure_logs, log
from tests import needs
from tests.core.catalog import mirror
from tests.fixtures import Api, Server, Service, as_conllu
from tests.service.integrations.loopback import listening
from tests.service.launcher.running import environment
from tests.service.launcher.test_containers import SECRETS, compose

ROOT = Path(__file__).parents[2]
TAG, TEXT = "/v1/models/el/tag", {"text": "Η γάτα κοιμάται."}
SERVE_BYTES = 300_000_000


def test_every_documented_setting_has_a_case_and_every_setting_is_documented():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    documented = set(re.findall(r"GEITON_([A-Z_]*[A-Z])\b", "".join(map(Path.read_text, pages))))
    assert {name for name in documented if f"test_{name.lower()}" not in globals()} == set()
    assert {field.name.upper() for field in structs.fields(Config)} - documented == set()


@pytest.fixture
def vary(request, monkeypatch, redis_url):
    """Give what `observe` returns as things are, and then with the test's variable set."""
    monkeypatch.setenv("GEITON_REDIS_URL", redis_url)

    def vary(value, observe):
        before = observe()
        monkeypatch.setenv(request.node.name.upper().replace("TEST", "GEITON", 1), str(value))
        return before, observe()

    yield vary
    configure_logs(Config(log_level="warning"))


class Started(Service):
    """The API and a worker, set up from the environment as their processes are."""

    def __init__(self):
        self.app = create_app()
        self.store = self.app.extensions["geiton.store"]
        self.worker_store = open_store(Config.from_environment())
        transport = httpx.WSGITransport(app=self.app)
        Api.__init__(self, httpx.Client(transport=transport, base_url="http://127.0.0.1"))


def status(method, path, **options):
    return lambda: Started().http.request(method, path, **options).status_code


def refusal(action):
    def observe():
        try:
            action()
        except GeitonError as error:
            return str(error)
        return None

    return observe


def test_redis_url(vary, el, redis_url):
    def models():
        return len(Started().get("/v1/models")["models"])

    assert vary(redis_url.removesuffix("/0") + "/1", models) == (1, 0)


def test_redis_folder(vary, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_FULL_BYTES", 2 * shutil.disk_usage(tmp_path).total)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GEITON_REDIS_URL", f"redis://127.0.0.1:{unheard.getsockname()[1]}")
        names_disk = vary(tmp_path, lambda: "disk" in Started().http.get("/v1/models").text)
    assert names_disk == (False, True)


def test_admin_token(vary):
    assert vary("a-long-secret", status("GET", "/v1/models")) == (200, 401)


def test_allowed_hosts(vary):
    ask = status("GET", "/health", headers={"Host": "tagger.example.org"})
    assert vary("tagger.example.org", ask) == (403, 200)


def test_webhook_hosts(vary):
    add = status("POST", "/v1/webhooks", json={"url": "http://127.0.0.1/hook"})
    assert vary("127.0.0.1", add) == (422, 201)


def test_max_upload_bytes(vary):
    assert vary(10, status("POST", "/v1/files", content=b"x" * 11)) == (201, 413)


def test_max_body_bytes(vary, el):
    assert vary(10, status("POST", TAG, json=TEXT)) == (200, 413)


def test_max_request_words(vary, el):
    assert vary(3, status("POST", TAG, json=TEXT)) == (200, 413)


def import_ends(sample):
    def observe():
        service = Started()
        job = service.send(service.create(), as_conllu(sample[:20]))
        return service.ended(job)["state"]

    return observe


def test_max_corpus_words(vary, sample):
    assert vary(10, import_ends(sample)) == ("succeeded", "failed")


def test_max_labelled_words(vary, sample):
    assert vary(10, import_ends(sample)) == ("succeeded", "failed")


def test_max_corpus_bytes(vary, sample):
    assert vary(30_000, import_ends(sample)) == ("succeeded", "failed")


def test_max_queued_jobs(vary, el):
    assert vary(1, status("POST", "/v1/jobs", json={"kind": "train", "model": el})) == (202, 429)


def test_requests_per_minute(vary):
    def second_status():
        http = Started().http
        return [http.get("/v1/models").status_code for _ in range(2)][-1]

    assert vary(1, second_status) == (200, 429)


@pytest.fixture
def models_kept(service, el, sample_model):
    service.install(service.create("other"), sample_model)

    def observe():
        api = Started()
        for name in (el, "other"):
            api.post(f"/v1/models/{name}/tag", TEXT)
        ids = (api.store.models.get(name).id for name in (el, "other"))
        return sum((model_id, 1) in api.store.taggers.cache for model_id in ids)

    return observe


def test_cached_models(vary, models_kept):
    assert vary(1, models_kept) == (2, 1)


def test_cached_model_bytes(vary, models_kept):
    assert vary(1000, models_kept) == (2, 1)


def test_job_seconds(vary, el, store):
    def is_kept_long():
        service = Started()
        job = service.ended(service.post("/v1/jobs", {"kind": "tag", "model": el, **TEXT}))
        return store.connection.client.ttl(keys.job(job["id"])) > 600

    assert vary(600, is_kept_long) == (True, False)


def test_lease_seconds(vary, el, store):
    def is_held_long():
        service = Started()
        service.post("/v1/jobs", {"kind": "tag", "model": el, **TEXT})
        job = service.worker_store.leases.claim_next("short")
        return store.connection.client.ttl(keys.job_lease(job.id)) > 15

    assert vary(600, is_held_long) == (False, True)


@pytest.fixture
def logged(capsys):
    def observe():
        Started()
        log.info("a line")
        with capsys.disabled():
            configure_logs(Config(log_level="warning"))
        return capsys.readouterr().err[:1]

    return observe


def test_log_level(logged, vary):
    assert vary("ERROR", logged) == ("{", "")


def test_log_format(logged, vary):
    assert vary("text", logged) == ("{", "t")


# Those that only a whole `geiton serve` reads.


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    variables = {"GEITON_REDIS_MAX_BYTES": str(SERVE_BYTES), "GEITON_CLIENT_SECONDS": "1"}
    folder = tmp_path_factory.mktemp("serve")
    with Server(folder, "--no-demo", env=environment(**variables)) as server:
        yield server


def test_redis_max_bytes(served):
    url = (served.folder / "data" / "redis" / URL_FILE).read_text()
    assert Store(url).connection.client.info("memory")["maxmemory"] == SERVE_BYTES
    assert "123456789" in composed(GEITON_REDIS_MAX_BYTES="123456789")["redis"]["command"]


def test_client_seconds(served):
    head = b"PUT /v1/models/el HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9\r\n\r\n"
    patience = Config().client_seconds - 5
    with socket.create_connection(("127.0.0.1", urlsplit(served.url).port), patience) as client:
        client.sendall(head)
        assert client.recv(12) == b"HTTP/1.1 400"


def test_data(served, tmp_path):
    name, data = served.create(), str(served.folder / "data")
    saved = CliRunner().invoke(geiton, ["backup", f"{tmp_path}/b.zip"], env={"GEITON_DATA": data})
    assert name in saved.stdout


# Client commands


def test_url(service, el):
    with listening(service.app) as url:
        assert CliRunner().invoke(geiton, ["export", el], env={"GEITON_URL": url}).exit_code == 0


def test_token(vary, redis_url):
    with listening(Service(redis_url, admin_token="secret").app) as url:
        codes = vary(
            "secret", lambda: CliRunner().invoke(geiton, ["token", "list", "--url", url]).exit_code
        )
    assert codes == (1, 0)


# The compose file


def composed(**variables):
    return json.loads(compose(**SECRETS | variables).stdout)["services"]


def test_redis_password():
    services = composed(GEITON_REDIS_PASSWORD="another")
    assert "another" in services["redis"]["command"]
    for name in ("api", "worker"):
        assert ":another@" in services[name]["environment"]["GEITON_REDIS_URL"]


def test_the_compose_file_passes_every_setting_on():
    own = {"redis_url", "redis_folder", "redis_max_bytes", "admin_token", "allowed_hosts"}
    names = {field.name for field in structs.fields(Config)} - own
    names |= {"encoders", "encoder_device", "vector_cache_bytes", "treebank_source"}
    variables = {f"GEITON_{name.upper()}": "7" for name in names}
    for name, service in composed(**variables).items():
        assert name == "redis" or variables.items() <= service["environment"].items()


def test_publish():
    assert composed(GEITON_PUBLISH="127.0.0.1:9000")["api"]["ports"][0]["published"] == "9000"


# Ready models and corpora


def test_models(vary, tmp_path, sample_model):
    (tmp_path / catalog.model_file("el").name).write_bytes(sample_model)
    assert vary(tmp_path, status("POST", TAG, json=TEXT)) == (404, 200)


@pytest.fixture
def download_error(service, tmp_path, monkeypatch):
    """Have a worker look for a treebank, on a mirror that has none."""
    monkeypatch.setenv("GEITON_MODELS", str(tmp_path / "models"))
    job = {"kind": "download", "model": "tr", "name": "UD_Turkish-IMST"}
    with mirror.serving() as empty:
        monkeypatch.setenv("GEITON_TREEBANK_SOURCE", empty.url)
        yield lambda: service.ended(service.post("/v1/jobs", job))["error"]


def test_treebanks(vary, download_error, tmp_path):
    assert vary(tmp_path, lambda: str(tmp_path) in download_error()) == (False, True)


def test_treebank_source(vary, download_error):
    with mirror.serving() as other:
        assert vary(other.url, lambda: bool(download_error() and other.asked)) == (False, True)


def test_corpora(monkeypatch, tmp_path):
    monkeypatch.setenv("GEITON_CORPORA", str(tmp_path))
    assert corpora.parser("").parse_args([]).corpora == tmp_path


# The pretrained engine


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    needs.package("transformers")
    from tests.core.engines.pretrained.tiny import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def fit(encoder, sample, tmp_path):
    from tests.core.engines.pretrained.tiny import settings_for

    def fit():
        # A copy is an encoder that the process has not loaded yet.
        copy = shutil.copytree(encoder, tempfile.mkdtemp(dir=tmp_path), dirs_exist_ok=True)
        return Tagger.fit(sample[:3], settings_for(copy), quick=True)

    return fit


def test_encoders(vary, fit):
    before, after = vary("tests/other", refusal(fit))
    assert (before, "GEITON_ENCODERS allows tests/other" in after) == (None, True)


def test_encoder_device(vary, fit):
    before, after = vary("cuda:99", refusal(fit))
    assert (before, "cannot be 'cuda:99'" in after) == (None, True)


def test_vector_cache(vary, fit, tmp_path):
    assert vary(tmp_path / "cache", lambda: fit() and (tmp_path / "cache").exists()) == (
        False,
        True,
    )


def test_vector_cache_bytes(vary, fit, tmp_path, monkeypatch):
    def is_written():
        monkeypatch.setenv("GEITON_VECTOR_CACHE", folder := tempfile.mkdtemp(dir=tmp_path))
        return fit() and any(Path(folder).iterdir())

    assert vary(0, is_written) == (True, False)
