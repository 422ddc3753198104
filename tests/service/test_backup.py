import io
import json
import zipfile

import pytest
from click.testing import CliRunner

from geiton.errors import ConflictError, FormatError
from geiton_server import migrations
from geiton_server.backup import back_up, restore
from geiton_server.storage import keys
from geiton_server.storage.store import Store
from geiton_service.cli import geiton
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.launcher.supervisor import Child
from tests.fixtures import Service, as_conllu, eventually
from tests.needs import program

TRANSIENT = (":job:", ":jobs", ":receipt:", ":requests:")  # The last are brief marks of claims.


@pytest.fixture
def backup(service, el, sample):
    """The backup of a model that has some of everything."""
    service.put(
        "/v1/models/el",
        {"loop": {"answers_per_request": 2, "refit_after": 0, "unit": "word"}, "engine": "classic"},
    )
    service.upload(el, as_conllu(sample[:150]))
    service.run("train", el, promote="never")
    service.upload(el, as_conllu(s.unlabelled() for s in sample[200:]), "pool.conllu")
    for annotator in ("eleni", "nikos"):
        service.answer(service.claim(el, annotator)[0], annotator, ["PUNCT"])
    service.work()
    service.put("/v1/models/el/aliases/first", {"version": 1})
    service.post("/v1/tokens", {"name": "eleni", "scope": "annotate"})
    file = io.BytesIO()
    assert back_up(service.store, file) == [el]
    return file


def picture(service, sample):
    paths = ("", "/corpus?format=jsonl", "/versions?all=true", "/learning", "/requests")
    text = {"text": " ".join(sentence.text for sentence in sample[200:])}
    return [
        *(service.http.get(f"/v1/models/el{path}").text for path in paths),
        service.get("/v1/tokens"),
        service.post("/v1/models/el/tag", text),
    ]


def lasting_keys(store):
    found = (key.decode() for key in store.connection.client.keys(f"{keys.PREFIX}*"))
    return {key for key in found if not any(part in key for part in TRANSIENT)} - {keys.FORMAT}


def test_a_backup_carries_everything(service, backup, sample, tmp_path):
    with RedisServer(tmp_path) as other:
        restored = Service(other.url)
        restore(restored.store, backup, "backup")
        assert picture(restored, sample) == picture(service, sample)
        assert lasting_keys(restored.store) == lasting_keys(service.store)
        client = restored.store.connection.client
        assert {client.ttl(key) for key in lasting_keys(restored.store)} == {-1}


def test_a_backup_goes_into_valkey(service, backup, sample, tmp_path):
    socket = tmp_path / "s"
    command = [program("valkey-server"), "--port", "0", "--unixsocket", "s", "--logfile", "log"]
    valkey = Child(command, cwd=tmp_path)
    try:
        eventually(socket.exists)
        restored = Service(f"unix://{socket}")
        restore(restored.store, backup, "backup")
        assert picture(restored, sample) == picture(service, sample)
    finally:
        valkey.kill()


def test_a_backup_is_not_restored_over_data(service, backup):
    with pytest.raises(ConflictError, match="already holds"):
        restore(service.store, backup, "backup")


def test_a_backup_replaces_the_untouched_demo_that_it_came_from(service, sample, sample_model):
    service.upload(service.create("demo"), as_conllu(sample[:3]))
    service.install("demo", sample_model)
    service.store.connection.client.set(keys.DEMO_MADE, 1)
    file = io.BytesIO()
    back_up(service.store, file)
    restore(service.store, file, "backup")
    assert service.http.get("/v1/models/demo/versions/1/file").content == sample_model


def test_a_damaged_or_newer_backup_changes_nothing(store, backup):
    store.connection.client.flushall()
    damaged = bytearray(backup.getvalue())
    damaged[len(damaged) // 2] ^= 1
    newer = io.BytesIO()
    with zipfile.ZipFile(newer, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": migrations.FORMAT + 1}))
    for file, cause in ((io.BytesIO(damaged), "not a whole"), (newer, "Upgrade Geiton")):
        with pytest.raises(FormatError, match=cause):
            restore(store, file, "backup")
    assert store.models.names() == []


def test_the_commands_move_data_into_a_new_data_folder(service, el, tmp_path):
    file, data = str(tmp_path / "backup.zip"), tmp_path / "data"
    saved = CliRunner().invoke(geiton, ["backup", file], env={"GEITON_REDIS_URL": service.url})
    assert saved.exit_code == 0, saved.output
    restored = CliRunner().invoke(geiton, ["restore", file, "--data", str(data)])
    assert restored.exit_code == 0, restored.output
    with RedisServer(data / "redis") as redis:
        assert Store(redis.url).taggers.serving(el).version.version == 1


def test_a_data_folder_that_cannot_be_written_is_rescued(tmp_path):
    folder, file = tmp_path / "data" / "redis", tmp_path / "backup.zip"
    with RedisServer(folder) as redis:
        Service(redis.url).create("el")
    # Permissions do not bind root, but nobody can open a link that leads nowhere.
    (folder / "lock").unlink()
    (folder / "lock").symlink_to(tmp_path / "missing" / "lock")
    folder.chmod(0o500)
    saved = CliRunner().invoke(geiton, ["backup", str(file), "--data", str(folder.parent)])
    folder.chmod(0o700)
    assert "Saved 1 model(s)" in saved.output
