"""Generated requests, good and bad: no 5xx, and no reply that openapi.yaml does not describe."""

import subprocess
import sys
from pathlib import Path

from tests.fixtures import Server
from tests.needs import package

OPENAPI = Path(__file__).parents[2] / "openapi.yaml"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)
# Requests go to a model that exists, so that they get past the 404, and it must stay in place.
# Generated idempotency keys repeat, which would get most writes refused unread.
SETTINGS = """
[parameters]
"header.Idempotency-Key" = ""
"path.name" = "demo"
"path.sentence_id" = "{sentence}"
"path.request_id" = "{request}"

[[operations]]
include-name = "DELETE /v1/models/{{name}}"
parameters = {{ "path.name" = "spare" }}

[[operations]]
include-name = "PUT /v1/models/{{name}}"
parameters = {{ "path.name" = "spare" }}
"""


def test_no_request_gets_a_server_error_or_an_undescribed_reply(tmp_path):
    package("schemathesis")
    with Server(tmp_path) as server:
        server.put("/v1/models/demo", {"loop": {"refit_after": 0}})
        server.run("select", "demo")
        (request,) = server.claim("demo", "eleni")
        settings = SETTINGS.format(sentence=request["sentence"], request=request["id"])
        (tmp_path / "schemathesis.toml").write_text(settings)
        command = [Path(sys.executable).with_name("schemathesis"), "run", OPENAPI]
        command += ["--url", server.url, "--checks", CHECKS, "--seed", "1", "--max-examples", "10"]
        command += ["--phases", "examples,coverage,fuzzing", "--request-timeout", "120"]
        command += ["--suppress-health-check", "all", "--generation-database", "none"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
