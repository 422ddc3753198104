"""A Redis that an earlier release has used becomes today's, however often that is interrupted."""

import io
import json
import signal
import subprocess
import sys
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from geiton.formats import conllu
from geiton_server import backup, migrations
from geiton_server.storage import keys
from geiton_server.storage.store import Store
from geiton_server.storage.tools import Cuts
from tests.fixtures import GREEK, as_conllu
from tests.service.test_documents import CORPUS, documents, exported, found, undo
from tests.stored.test_formats import FOLDER, check

pytestmark = pytest.mark.slow

KILLED_AFTER = """
import itertools, os, signal, sys
from geiton_server import migrations
from geiton_server.storage.store import Store

migrations.BATCH, store, count = 5, Store(sys.argv[1]), itertools.count(1)

def until_killed(work):
    result = store.connection.transact(work)
    if next(count) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return result

store.transact = until_killed
migrations.migrate(store, lambda line: print(line, flush=True))
"""


def as_the_release_left_it(store, name):
    """Fill a Redis with a fixture's keys, without migrating them."""
    client = store.connection.client
    with zipfile.ZipFile(FOLDER / name / "backup.zip") as archive:
        manifest = json.loads(archive.read("manifest.json"))
        prefixes = {f"models/{i}": keys.ModelKeys(i).record for i in manifest["models"].values()}
        for member, prefix in (prefixes | {"shared": keys.PREFIX}).items():
            values = msgspec.msgpack.decode(archive.read(member), type=backup.Keys)
            backup._write(client, values, prefix)
        for member in (each for each in archive.namelist() if each.startswith("blobs/")):
            blob = store.blobs.stage(archive.read(member), member.removeprefix("blobs/"))
            client.persist(keys.blob(blob.id))
    client.hset(keys.MODEL_IDS, mapping=manifest["models"])
    client.set(keys.FORMAT, manifest["format"])


@pytest.mark.parametrize("name", ["format-1", "format-2-annotated"])
def test_a_migration_that_is_killed_goes_on_and_says_so(service, name):
    as_the_release_left_it(service.store, name)
    said = []
    for transactions in (2, 3, 5):
        command = [sys.executable, "-c", KILLED_AFTER, service.url, str(transactions)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == -signal.SIGKILL, done.stderr
        said += done.stdout.splitlines()
    client = service.store.connection.client
    assert client.get(keys.FORMAT) == b"3", "an earlier release must refuse half-migrated data"
    migrations.migrate(service.store, said.append)
    assert [line.split()[0] for line in said[:2]] == ["Upgrading", "Resuming"]
    assert said[-1].startswith("Upgraded")
    assert not client.keys("*:old")
    check(service, name)
    migrations.migrate(service.store, pytest.fail)


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-annotated"])
def test_several_processes_may_migrate_at_once(service, name, monkeypatch):
    as_the_release_left_it(service.store, name)
    monkeypatch.setattr(migrations, "BATCH", 3)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(migrations.migrate, [Store(service.url) for _ in range(3)]))
    check(service, name)


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_backup_before_the_upgrade_leaves_the_data_as_it_is(service, name):
    as_the_release_left_it(service.store, name)
    client, file = service.store.connection.client, io.BytesIO()
    backup.back_up(service.store, file)
    assert client.get(keys.FORMAT).decode() == name[-1]
    client.flushall()
    backup.restore(service.store, file, "backup.zip")
    check(service, name)


def test_the_words_that_a_tool_was_shown_are_kept(service):
    as_the_release_left_it(service.store, "format-2")
    cuts, text = Cuts(service.store.connection, service.store.models.get("classic")), "Πάω στην"
    old = {"forms": ["Πάω", "στην"], "tags": [None, None], "text": text, "spans": [[0, 3], [4, 8]]}
    service.store.transact(lambda t: cuts.keep(t, {text: [old | {"comments": ["# newpar"]}]}))
    migrations.migrate(service.store)
    assert [(each.forms, each.opens_paragraph) for each in cuts.get(text)] == [
        (("Πάω", "στην"), True)
    ]


def test_a_job_that_was_shared_out_before_the_upgrade_starts_again(service, el, monkeypatch):
    store = service.store
    job = service.post("/v1/jobs", {"kind": "tag", "model": el, "text": "Ναι."})

    def share_out(transaction):
        model, parameters = store.models.get(el), {"place": "of another format"}
        part = store.jobs.submit(transaction, "tag-part", model, parameters, parent=job["id"])
        store.leases.share_out(transaction, store.jobs.get(job["id"]), [part])

    store.transact(share_out)
    store.connection.client.set(keys.FORMAT, 2)
    monkeypatch.setattr(migrations, "enlist", lambda *_: None)  # The model itself is today's.
    ids = store.connection.client.hgetall(keys.MODEL_IDS)
    migrations.migrate(store)
    store.connection.client.hset(keys.MODEL_IDS, mapping=ids)
    assert service.result(job)["words"] == 2


def test_a_large_upload_of_format_1_keeps_the_lemmas_in_its_rows(service, sample, monkeypatch):
    store, client = service.store, service.store.connection.client
    model, at = store.models.get(service.create("el")), "2026-01-05T10:00:00Z"
    fields = "forms", "tags", "text", "spans", "sent_id", "comments"
    adds = [
        {
            "type": "add",
            "id": f"{number:016x}",
            "sentence": {name: getattr(sentence, name) for name in fields}
            | {"rows": conllu.rows_of(sentence, GREEK)},
        }
        for number, sentence in enumerate(sample[:40])
    ]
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
    items = b"@" + msgspec.json.encode(blob), *map(msgspec.json.encode, changes)
    client.rpush(f"{model.keys.record}:changes", *items)
    client.set(keys.FORMAT, 1)
    monkeypatch.setattr(migrations, "BATCH", 9)
    migrations.migrate(store)

    expected = [sample[0].with_tags(["PRON", *sample[0].tags[1:]]), *sample[1:40]]
    assert exported(service) == as_conllu(expected).decode()
    assert [w.get("lemma") for w in found(service)[39]["words"]] == list(sample[39].lemmas)
    assert documents(service)["el_demo"]["words"] == sum(len(s.forms) for s in expected)
    listed = service.get(f"{CORPUS}/changes")["changes"]
    assert [(c["change"], c["undone"]) for c in listed] == [
        (4, False),
        (3, True),
        (2, False),
        (1, False),
    ]
    assert service.get("/v1/models/el")["revision"] == 4
    assert undo(service, 2)["change"] == 5
    assert exported(service) == as_conllu(sample[:40]).decode()
    assert not client.exists(keys.blob(blob.id))
