"""The doccano page, followed against a real doccano 1.8.4.

It needs the program `doccano`, from an environment of its own. With RECORD_DOCCANO=1 it also renews
the exports that `test_doccano.py` replays.
"""

import io
import json
import os
import re
import subprocess
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest

from tests import needs
from tests.fixtures import eventually
from tests.service.integrations import doccano_project as project
from tests.service.integrations.loopback import listening
from tests.service.integrations.test_doccano import PAGE, export

# `doccano webserver` listens on every interface, and on no port that it could choose itself.
SERVE = """
import sys, django, waitress
from backend import cli
django.setup()
cli.command_db_init(None)
from django.contrib.auth.models import User
for name in sys.argv[1:]:
    User.objects.create_user(name, password=name, is_staff=name == "admin")
from config.wsgi import application
server = waitress.create_server(application, host="127.0.0.1", port=0)
print("port", server.effective_port, flush=True)
server.run()
"""


@pytest.fixture
def members(tmp_path):
    """A client for each member, logged in to a new doccano."""
    program = Path(needs.program("doccano")).resolve()
    environment = {"DOCCANO_HOME": str(tmp_path), "HOME": str(tmp_path), "PATH": os.defpath}
    with ExitStack() as stack:

        def start(*command, **options):
            process = subprocess.Popen(command, env=environment, cwd=tmp_path, **options)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        python = program.with_name("python")
        server = start(python, "-c", SERVE, *project.MEMBERS, stdout=subprocess.PIPE, text=True)
        port = next(line.split()[1] for line in server.stdout if line.startswith("port "))
        start(program, "task", "--concurrency", "1")
        clients = {}
        for name in project.MEMBERS:
            http = httpx.Client(
                base_url=f"http://127.0.0.1:{port}/v1/", timeout=60, trust_env=False
            )
            key = call(http, "auth/login/", {"username": name, "password": name})["key"]
            http.cookies.clear()
            http.headers["Authorization"] = f"Token {key}"
            clients[name] = stack.enter_context(closing(http))
        yield clients


def call(http, path, body=None):
    reply = http.get(path) if body is None else http.post(path, json=body)
    assert reply.is_success, reply.text
    return reply.json()


def finished(http, task):
    eventually(lambda: call(http, f"tasks/status/{task['task_id']}")["ready"])
    return call(http, f"tasks/status/{task['task_id']}")["result"]


def set_up(members, tasks, backend):
    """Make a project with the members, the tasks, and the page's auto-labelling."""
    admin = members["admin"]
    kind = {"project_type": "SequenceLabeling", "resourcetype": "SequenceLabelingProject"}
    base = f"projects/{call(admin, 'projects', {'name': 'a', 'description': 'a', **kind})['id']}"
    role = next(role["id"] for role in call(admin, "roles") if role["name"] == "annotator")
    for name in project.MEMBERS[1:]:
        call(admin, f"{base}/members", {"user": call(members[name], "me")["id"], "role": role})
    sent = admin.post("fp/process/", files={"filepond": ("tasks.jsonl", tasks.encode())})
    options = {"uploadIds": [sent.text], "format": "JSONL", "task": "SequenceLabeling"}
    assert finished(admin, call(admin, f"{base}/upload", options)) == {"error": []}
    (template,) = re.findall(r"```jinja\n(.*?)```", PAGE.read_text(), re.DOTALL)
    request = {"url": backend, "method": "POST", "params": {}, "headers": {}}
    config = {"model_name": "Custom REST Request", "task_type": "Span", "template": template}
    config |= {"model_attrs": request | {"body": {"text": "{{ text }}"}}, "label_mapping": {}}
    call(admin, f"{base}/auto-labeling/configs", config)
    return base


def annotate(http, base):
    """Do through doccano's API what its editor does."""
    examples = {e["text"]: e["id"] for e in call(http, f"{base}/examples?limit=50")["results"]}
    person = next(kind["id"] for kind in call(http, f"{base}/span-types") if kind["text"] == "PER")
    for text in (project.OPENED, project.ACCEPTED):
        call(http, f"{base}/auto-labeling?example={examples[text]}", {})
        assert len(call(http, f"{base}/examples/{examples[text]}/spans")) == 2
    for text, start, end in ((project.TYPED, 5, 11), ("Ο Κώστας ήρθε .", 2, 8)):
        span = {"label": person, "start_offset": start, "end_offset": end}
        call(http, f"{base}/examples/{examples[text]}/spans", span)
    for text in (project.ACCEPTED, project.TYPED, project.EMPTY):
        call(http, f"{base}/examples/{examples[text]}/states", {})


def exported(admin, base, *, approved):
    task = call(admin, f"{base}/download", {"format": "JSONL", "exportApproved": approved})
    finished(admin, task)
    packed = admin.get(f"{base}/download", params={"taskId": task["task_id"]}).content
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        return {Path(name).stem: archive.read(name) for name in archive.namelist()}


def test_only_what_people_did_in_doccano_comes_back_as_labels(members, service, ner):
    project.prepare(service, ner)
    tasks = export(service, ner)
    with listening(service.app) as address:
        base = set_up(members, tasks, f"{address}/integrations/doccano/{ner}")
        annotate(members["eleni"], base)
    full, approved = (exported(members["admin"], base, approved=so) for so in (False, True))
    notes = [
        [json.loads(n)["geiton"] for n in text.splitlines()] for text in (tasks, full["nikos"])
    ]
    assert notes[0] == notes[1]
    project.check_exports(service, ner, full, approved)
    if os.environ.get("RECORD_DOCCANO"):
        for kind, files in (("full", full), ("approved", approved)):
            for name, content in files.items():
                (project.RECORDED / f"{kind}-{name}.jsonl").write_bytes(content)
