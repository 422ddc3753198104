"""No route unpacks a small file into a huge one."""

import gzip

import pytest

MIB = gzip.compress("Ναι.\n".encode() * (1024**2 // 8))
M = "/v1/models/el"


@pytest.mark.usefixtures("el")
def test_a_compressed_file_of_512_mib_is_refused_by_every_route(service):
    files = {"file": ("a.txt.gz", MIB * 512)}
    stored = service.post("/v1/files", files=files)["id"]
    for job in (
        service.post(f"{M}/corpus", files=files),
        service.post("/v1/jobs", {"kind": "tag", "model": "el", "file": stored}),
        service.post("/v1/jobs", {"kind": "evaluate", "model": "el", "file": stored}),
    ):
        assert "unpacked size" in service.ended(job)["error"]
    for method, path in (
        ("POST", f"{M}/base"),
        ("PUT", f"{M}/lexicon"),
        ("POST", "/integrations/doccano/el/corpus"),
    ):
        assert "unpacked size" in service.http.request(method, path, files=files).json()["detail"]
    assert service.get(f"{M}/documents")["documents"] == []


@pytest.mark.usefixtures("el")
def test_a_compressed_body_may_unpack_to_no_more_than_a_plain_one_may_be(service):
    replies = [
        service.http.post(f"{M}/tag", content=MIB * 9, headers={"Content-Type": kind})
        for kind in ("text/plain", "text/x-conllu")
    ]
    replies.append(service.http.post("/integrations/udpipe/process", files={"data": MIB * 9}))
    for reply in replies:
        assert reply.is_client_error
        assert "unpacked size of" in reply.text
