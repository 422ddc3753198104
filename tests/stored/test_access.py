"""What an earlier release stored gives a token for one model no more than today's data does."""

import io
import json
from functools import partial

import pytest

from geiton_server import backup, migrations
from geiton_server.storage import keys
from geiton_server.storage.access import AccessToken
from geiton_server.storage.webhooks import Webhook
from tests.stored.test_migration import as_the_release_left_it

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_restored", [False, True])
def test_tokens_and_webhooks_stay_only_if_their_model_is_there(service, is_restored):
    store, file = service.store, io.BytesIO()
    as_the_release_left_it(store, "format-2")
    for name in ("deleted", "learned", None):
        token = AccessToken(name=f"for-{name}", scope="admin", model=name)
        hook = Webhook(id=str(name), url="http://127.0.0.1/", events=(), model=name, secret="")
        store.transact(partial(store.tokens.create, token=token))
        store.transact(partial(store.webhooks.add, webhook=hook))
    if is_restored:
        backup.back_up(store, file)
        store.connection.client.flushall()
        backup.restore(store, file, "backup.zip")
    migrations.migrate(store)
    assert [token.name for token in store.tokens.all()] == ["for-None", "for-learned", "kept"]
    assert [hook.model for hook in store.webhooks.all()] == ["learned", None]


@pytest.mark.parametrize(("kind", "private"), [("file", ()), ("model", ("old",)), (None, ("old",))])
def test_a_base_that_may_be_another_models_is_private(service, kind, private):
    as_the_release_left_it(service.store, "format-2-annotated")
    client = service.store.connection.client
    key = keys.ModelKeys(client.hget(keys.MODEL_IDS, "names").decode()).record
    record = json.loads(client.get(key))
    record["base"] = [base | {"kind": kind} for base in record["base"] if kind]  # Or removed.
    client.set(key, json.dumps(record))
    migrations.migrate(service.store)
    assert service.store.models.get("names").private_sources == private


@pytest.mark.parametrize("teacher", ["learned", "deleted"])
def test_a_teacher_is_known_by_its_id_from_then_on(service, teacher):
    as_the_release_left_it(service.store, "format-2")
    client = service.store.connection.client
    ids = {name.decode(): i.decode() for name, i in client.hgetall(keys.MODEL_IDS).items()}
    client.hset(keys.ModelKeys(ids["classic"]).state, "teacher", json.dumps(teacher))
    migrations.migrate(service.store)
    models = service.store.models
    assert models.state(models.get("classic")).teacher == ids.get(teacher)
