import base64
import logging
import re

import httpx
import pytest

from geiton.errors import InvalidInputError
from geiton_service.http.access import need_of
from geiton_service.startup import prepare
from geiton_worker.config import Config, configure_logs
from tests.fixtures import Service

ADMIN = "an-admin-token-for-tests"
TAG = "/v1/models/el/tag"
TEXT = {"text": "Η γάτα"}
PUBLIC = re.compile(r"/(health|ready|ready/tagging|openapi\.json|docs/.*|assets/.*)?")
"""Every route that needs no token. Nothing here shows anything of a model."""
TAG_SCOPE = {
    "GET": r"/metrics|/v1/(caller|capabilities|jobs|jobs/<job_id>(/output)?|models)"
    r"|/v1/models/<name>(/tags|/aliases|/versions(/<[^>]*>)?)?"
    r"|/integrations/(udpipe/\w+|label-studio/<name>/(health|versions|config))",
    "POST": r"/v1/(files|jobs|models/<name>/tag)"
    r"|/integrations/(udpipe/\w+|doccano/<name>|[\w-]+/<name>/(predict|setup))",
    "DELETE": r"/v1/(jobs/<job_id>(/output)?|files/<file_id>)",
}
"""Every route that a token which may only tag can call."""


@pytest.fixture
def service(redis_url):
    guarded = Service(redis_url, admin_token=ADMIN, allowed_hosts="geiton.example.org")
    guarded.http.headers["Authorization"] = f"Bearer {ADMIN}"
    return guarded


def bearer(service, scope, model=None):
    body = {"name": f"{scope}-{model}", "scope": scope, "model": model}
    return {"Authorization": f"Bearer {service.post('/v1/tokens', body)['token']}"}


def routes(service):
    for rule in service.app.url_map.iter_rules():
        path = re.sub(r"<int[^>]*>", "1", rule.rule).replace("<name>", "el")
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            yield method, rule.rule, re.sub(r"<[^>]*>", "0a-0b", path)


def status(service, method, path, headers):
    return service.http.request(method, path, headers=headers).status_code


def test_no_route_is_open_by_mistake(service):
    walked = list(routes(service))
    assert len(walked) > 50
    for headers in ({"Authorization": ""}, {"Authorization": "Bearer wrong"}):
        opened = {
            rule for method, rule, path in walked if status(service, method, path, headers) != 401
        }
        assert {rule for rule in opened if not PUBLIC.fullmatch(rule)} == set()


def test_a_token_that_may_only_tag_reaches_nothing_else(service, el):
    token = bearer(service, "tag")
    reached = {
        (method, rule)
        for method, rule, path in routes(service)
        if status(service, method, path, token) != 403
        and not (PUBLIC.fullmatch(rule) or re.fullmatch(TAG_SCOPE.get(method, ""), rule))
    }
    assert reached == set()


def test_a_token_for_one_model_reaches_no_other(service, el):
    token = bearer(service, "admin", service.create("other"))
    for method, rule, path in routes(service):
        if "<name>" in rule or rule.startswith(("/v1/tokens", "/v1/webhooks", "/metrics")):
            assert status(service, method, path, token) == 403, (method, rule)
    job = service.ended(service.send(el, "Η γάτα κοιμάται.", "a.txt"))
    (request,) = service.claim(el, "eleni")
    service.call("GET", f"/v1/jobs/{job['id']}", headers=token, status=403)
    service.call("GET", "/v1/jobs?model=el", headers=token, status=403)
    service.post("/v1/jobs", {"kind": "train", "model": el}, headers=token, status=403)
    service.post(
        "/v1/jobs", {"kind": "train", "model": "other", "teacher": el}, headers=token, status=403
    )
    for action in ("skip", "release", "undo"):
        service.post(
            f"/v1/requests/{request['id']}/{action}", {"annotator": "a"}, headers=token, status=403
        )
    assert service.call("GET", "/v1/jobs", headers=token)["jobs"] == []
    assert [m["name"] for m in service.call("GET", "/v1/models", headers=token)["models"]] == [
        "other"
    ]


def test_a_view_that_declares_nothing_is_for_admins():
    assert need_of(lambda: None).scope == "admin"


def test_training_sentences_need_more_than_the_tag_scope(service, el):
    tagger, annotator = bearer(service, "tag"), bearer(service, "annotate")
    service.post(TAG, TEXT, headers=tagger)
    service.post(TAG, TEXT | {"neighbors": 1}, headers=tagger, status=403)
    service.post(TAG, TEXT | {"neighbors": 1}, headers=annotator)
    audit = service.post("/v1/jobs", {"kind": "audit", "model": el}, headers=annotator)
    service.call("GET", f"/v1/jobs/{audit['id']}", headers=tagger, status=403)
    service.post("/v1/jobs", {"kind": "train", "model": el}, headers=annotator, status=403)


def test_an_annotator_cannot_undo_an_upload(service, el):
    service.upload(el, "Η γάτα.", "a.txt")
    service.post(
        "/v1/models/el/corpus/changes/1/undo", headers=bearer(service, "annotate"), status=403
    )


def test_a_token_works_in_the_path_or_as_a_password_until_it_is_revoked(service, el):
    secret = bearer(service, "tag")["Authorization"].split()[1]
    basic = {"Authorization": "Basic " + base64.b64encode(f"anyone:{secret}".encode()).decode()}
    service.post(TAG, TEXT, headers=basic)
    service.post(f"/t/{secret}{TAG}", TEXT, headers={"Authorization": ""})
    service.delete("/v1/tokens/tag-None")
    service.post(TAG, TEXT, headers=basic, status=401)


def test_no_secret_is_stored(service):
    body, key = {"name": "eleni", "scope": "tag"}, {"Idempotency-Key": "k"}
    secret = service.post("/v1/tokens", body, headers=key)["token"]
    assert service.post("/v1/tokens", body, headers=key)["token"] is None
    client = service.store.connection.client
    stored = [client.get(key) for key in client.keys("geiton:receipt:*")]
    assert secret not in repr([stored, client.hgetall("geiton:tokens"), service.get("/v1/tokens")])


def test_no_secret_reaches_a_log(service, el, capsys):
    secret = bearer(service, "tag")["Authorization"].split()[1]
    configure_logs(Config(admin_token=ADMIN, log_level="debug"))
    try:
        service.post(f"/t/{secret}{TAG}", TEXT, headers={"X-Request-Id": "mine-1"})
        logging.getLogger("library").error("%s %s redis://:hunter2@db/0 /t/other/v1", secret, ADMIN)
        written = capsys.readouterr().err
    finally:
        with capsys.disabled():
            configure_logs(Config(log_level="warning"))
    assert '"request_id": "mine-1"' in written
    assert not [word for word in (secret, ADMIN, "hunter2", "other") if word in written]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "rebound.example:8000"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_on_loopback_only_other_websites_are_refused(redis_url, headers, expected):
    assert status(Service(redis_url), "GET", "/v1/models", headers) == expected


def test_a_proxys_host_name_is_admitted_by_the_setting(service):
    proxy = {"Host": "geiton.example.org", "Origin": "https://geiton.example.org"}
    assert status(service, "GET", "/v1/models", proxy) == 200
    assert status(service, "GET", "/v1/models", {"Host": "other.example.org"}) == 403


@pytest.mark.parametrize("environ", [{"SERVER_NAME": "0.0.0.0"}, {"REMOTE_ADDR": "192.0.2.7"}])
def test_away_from_loopback_a_token_is_needed_even_if_none_was_set(redis_url, environ):
    client = Service(redis_url).app.test_client()
    assert client.get("/v1/models", environ_overrides=environ).status_code == 401


def test_the_service_refuses_to_start_in_the_open(redis_url):
    with pytest.raises(InvalidInputError, match="GEITON_ADMIN_TOKEN"):
        prepare(Config(redis_url=redis_url), "0.0.0.0", demo=False)


def test_behind_a_proxy_a_token_is_needed_on_loopback_too(redis_url):
    proxied = Service(redis_url, allowed_hosts="geiton.example.org:8443")
    for host in ("geiton.example.org:8443", "127.0.0.1"):
        assert status(proxied, "GET", "/v1/models", {"Host": host}) == 401
    with pytest.raises(InvalidInputError, match=r"geiton\.example\.org needs tokens"):
        prepare(proxied.config, "127.0.0.1", demo=False)
    local = Service(redis_url, allowed_hosts="host.docker.internal, localhost:3000")
    assert status(local, "GET", "/v1/models", {"Host": "host.docker.internal:8000"}) == 200


def test_too_many_requests_are_refused_with_the_limit(redis_url):
    service = Service(redis_url, requests_per_minute=2)
    replies = [service.http.get("/v1/models") for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, httpx.codes.TOO_MANY_REQUESTS]
    assert "2 requests a minute" in replies[-1].json()["detail"]
    assert int(replies[-1].headers["Retry-After"]) <= 60
    service.get("/health")
