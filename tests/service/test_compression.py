"""Which replies are compressed, and that they say the same."""

import gzip

import pytest

from tests.fixtures import as_conllu

TEXT = {"text": "Η γάτα τρώει ψάρι. " * 20}
TAG = "/v1/models/el/tag"


@pytest.fixture
def send(service):
    """Give a reply as it is sent: httpx would ask for gzip, and undo it."""

    def send(method, path, accepted="gzip", headers=(), **options):
        headers = {"Host": "127.0.0.1", **dict(headers)}
        headers |= {} if accepted is None else {"Accept-Encoding": accepted}
        address = {"base_url": "http://127.0.0.1", "buffered": True}
        client = service.app.test_client()
        return client.open(path, method=method, headers=headers, **address, **options)

    return send


@pytest.mark.parametrize(
    ("accepted", "encoding"),
    [
        *[(given, "gzip") for given in ("gzip", "br, GZip;q=0.1", "*", "identity;q=0.5, gzip")],
        *[(given, None) for given in (None, "", "identity", "br", "gzip;q=0", "gzip;q=0, *")],
        *[(given, None) for given in ("*;q=0", "gzip;q=0.5, identity", "gzip;q=x", ";;,")],
    ],
)
def test_a_tag_reply_is_compressed_if_the_client_prefers_that(send, el, accepted, encoding):
    plain, reply = (send("POST", TAG, each, json=TEXT) for each in (None, accepted))
    assert (reply.content_encoding, reply.headers["Vary"]) == (encoding, "Accept-Encoding")
    assert reply.content_length == len(reply.data) <= len(plain.data) / (8 if encoding else 1)
    assert (gzip.decompress(reply.data) if encoding else reply.data) == plain.data


def test_short_replies_and_model_files_go_as_they_are(send, el):
    for reply in (send("GET", "/health"), send("GET", "/v1/models/el/versions/1/file")):
        assert (reply.status_code, reply.content_encoding, list(reply.vary)) == (200, None, [])


def test_an_export_and_the_output_of_a_job_are_compressed_as_they_stream(send, service, el, sample):
    service.upload(el, as_conllu(sample[:20]))
    file = service.post("/v1/files", files={"file": ("a.txt", TEXT["text"].encode())})["id"]
    output = service.ended(service.post("/v1/jobs", {"kind": "tag", "model": el, "file": file}))
    for path in ("/v1/models/el/corpus", output["output"]):
        reply, head = send("GET", path), send("HEAD", path)
        assert (reply.content_encoding, reply.content_length) == ("gzip", None)
        assert (head.content_encoding, head.data) == ("gzip", b"")
        assert gzip.decompress(reply.data) == send("GET", path, None).data
    assert not service.store.connection.client.exists(service.store.models.get(el).keys.readers)
    old = send("GET", output["output"], environ_overrides={"SERVER_PROTOCOL": "HTTP/1.0"})
    assert (old.content_encoding, old.content_length) == (None, len(old.data))


def test_a_file_with_an_etag_keeps_its_bytes_and_its_ranges(send):
    path = "/assets/js/main.js"
    whole = send("GET", path)
    part = send("GET", path, headers={"Range": "bytes=10-2009", "If-Range": whole.headers["ETag"]})
    assert (whole.content_encoding, part.status_code) == (None, 206)
    assert part.data == whole.data[10:2010]
    assert send("GET", path, headers={"If-None-Match": whole.headers["ETag"]}).status_code == 304


def test_a_reply_with_a_secret_is_neither_compressed_nor_cached(send, monkeypatch):
    monkeypatch.setattr("geiton_service.http.compression.MIN_BYTES", 0)
    made = send("POST", "/v1/tokens", json={"name": "eleni", "scope": "tag"})
    assert (made.content_encoding, made.headers["Cache-Control"]) == (None, "no-store")
    assert send("GET", "/v1/tokens").content_encoding == "gzip"
