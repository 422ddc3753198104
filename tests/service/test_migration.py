"""Redis data of format 1 becomes format 2, whole, however often that is interrupted."""

import signal
import subprocess
import sys
import zlib

import msgspec
import pytest
from msgspec import structs

from geiton_server.migrations import migrate
from geiton_server.storage import keys
from tests.fixtures import as_conllu
from tests.service.test_documents import CORPUS, documents, exported, found, undo

KILLED_AFTER = """
import os, signal, sys
from geiton_server import migrations as replay
from geiton_server.migrations import migrate
from geiton_server.storage.store import Store

replay.STEPS_AT_ONCE, steps = 9, replay.steps

def until_killed(*arguments):
    for count, done in enumerate(steps(*arguments), 1):
        if count == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        yield done

replay.steps = until_killed
migrate(Store(sys.argv[1]), lambda line: print(line, flush=True))
"""


@pytest.fixture
def old(service, sample):
    """Store, as format 1 did, an upload with lemmas in its rows, a label and an undone one."""
    store, client = service.store, service.store.connection.client
    model = store.models.get(service.create("el"))
    adds = [
        {
            "type": "add",
            "id": f"{n:016x}",
            "role": "train",
            "sentence": structs.replace(s, lemmas=()),
        }
        for n, s in enumerate(sample[:40])
    ]
    at = "2026-01-05T10:00:00Z"
    upload = {"steps": adds, "source": "upload", "at": at, "name": "gold.conllu"}
    blob = store.blobs.stage(zlib.compress(msgspec.json.encode(upload)))
    store.transact(lambda transaction: store.blobs.keep(transaction, blob))
    client.sadd(model.keys.blobs, blob.id)
    steps = [
        {"type": "label", "id": adds[0]["id"], "tags": {"0": "PRON"}},
        {"type": "label", "id": adds[39]["id"], "tags": {"0": "X"}},
        {"type": "undo", "change": 3},
    ]
    changes = [{"steps": [step], "source": "edit", "by": "eleni", "at": at} for step in steps]
    client.rpush(
        model.keys.changes, b"@" + msgspec.json.encode(blob), *map(msgspec.json.encode, changes)
    )
    client.set(keys.FORMAT, 1)
    return blob


def check_whole(service, sample):
    expected = [sample[0].with_tags(["PRON", *sample[0].tags[1:]]), *sample[1:40]]
    assert exported(service) == as_conllu(expected).decode()
    assert [w.get("lemma") for w in found(service)[39]["words"]] == list(sample[39].lemmas)
    assert documents(service)["el_demo"]["words"] == sum(len(s.forms) for s in expected)
    changes = service.get(f"{CORPUS}/changes")["changes"]
    assert [(c["change"], c["undone"]) for c in changes] == [
        (4, False),
        (3, True),
        (2, False),
        (1, False),
    ]
    assert service.get("/v1/models/el")["revision"] == 4
    assert undo(service, 2)["change"] == 5
    assert exported(service) == as_conllu(sample[:40]).decode()


def test_a_migration_that_is_killed_goes_on_and_says_so(service, sample, old):
    said = []
    for _ in range(2):
        command = [sys.executable, "-c", KILLED_AFTER, service.url]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == -signal.SIGKILL, done.stderr
        said += done.stdout.splitlines()
    client = service.store.connection.client
    assert client.get(keys.FORMAT) == b"2", "the earlier release must refuse half-migrated data"
    migrate(service.store, said.append)
    assert said[:2] == [
        "Upgrading the corpus of 'el' to format 2 (4 changes)...",
        "Resuming the upgrade of the corpus of 'el' to format 2 (4 changes)...",
    ]
    assert said[-1] == "Upgraded 'el'."
    check_whole(service, sample)
    assert not client.exists(keys.blob(old.id))
    migrate(service.store, pytest.fail)


def test_a_corpus_that_was_not_migrated_at_the_start_is_when_first_read(service, sample, old):
    check_whole(service, sample)
