"""Real workers on a Redis with TLS or an ACL, through a failover, and on a full or damaged disk."""

import logging
import os
import re
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest
import redis
from click.testing import CliRunner

from benchmarks.cluster import Cluster
from geiton.errors import InvalidInputError, LimitError, UnavailableError
from geiton_server.migrations import check_format
from geiton_server.storage.store import Store
from geiton_service.app import create_app
from geiton_service.cli import geiton
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.startup import prepare
from geiton_worker.broker import make_celery, open_store
from geiton_worker.config import Config
from tests import needs
from tests.fixtures import Api, Service
from tests.service.launcher.running import processes, running

URL = "GEITON_REDIS_URL"
SPAWN = """
from billiard import context
context._default_context._default_context = context._concrete_contexts["spawn"]
"""


class Client(Service):
    """The API in this process, calling real workers through Celery."""

    def __init__(self, url):
        super().__init__(url)
        self.http._transport.app = create_app(self.config, open_store(self.config))

    ended = Api.ended


def worker(folder, url, **variables):
    return running(
        folder / "worker.log", "worker", "--queue", "short", GEITON_REDIS_URL=url, **variables
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost -addext"
    openssl = [needs.program("openssl"), *make.split(), "subjectAltName=DNS:localhost"]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-cert-file cert --tls-key-file key"
    command = [needs.program("valkey-server"), *options.split(), "--tls-auth-clients", "no"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        assert any(b"Ready to accept" in line for line in server.stdout)
        yield port, folder / "cert"
        server.kill()


@pytest.mark.parametrize("url", ["localhost:{0}", "127.0.0.1:{0}?ssl_ca_certs={1}"])
def test_an_unknown_authority_or_another_host_is_refused_by_store_and_broker(tls_redis, url):
    url = f"rediss://{url.format(*tls_redis)}"
    with pytest.raises(UnavailableError, match="ssl_ca_certs"):
        check_format(Store(url))
    broker = make_celery(Config(redis_url=url)).connection_for_write()
    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        broker.ensure_connection(max_retries=0)


def test_a_job_runs_over_tls_with_options_in_a_pool_that_is_spawned(tls_redis, tmp_path):
    port, cert = tls_redis
    url = f"rediss://localhost:{port}?db=1&health_check_interval=30&ssl_ca_certs={cert}"
    (tmp_path / "sitecustomize.py").write_text(SPAWN)  # As on macOS.
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with worker(tmp_path, url, PYTHONPATH=path) as process:
        client = Client(url)
        assert client.upload(client.create(), "Ναι.", "a.txt")["added"] == 1
        assert client.store.leases.staffed_queues() == {"short"}
        commands = [args for pid, (_, args) in processes().items() if pid in process.descendants()]
        assert any("spawn_main" in command for command in commands)
    assert list(client.store.connection.client.info("keyspace")) == ["db1"]


@pytest.mark.parametrize("query", ["", "?protocol=2"])
def test_peek_reads_what_hget_does(redis_url, query):
    own = Store(redis_url + query).connection
    for value in (b"", b"7", b"a\r\n$1\r\n", bytes(4090), bytes(100_000), b"8"):
        own.client.hset("key", "φ", value)
        assert (own.peek("key", "absent"), own.peek("key", "φ")) == (None, value)
        own.client.client_kill_filter(_type="normal", skipme=True)
    own.peek("key", "absent")
    with pytest.raises(ZeroDivisionError):
        own.peek("key", "φ", lambda: 1 / 0)
    assert own.peek("key", "absent") is None
    own.client.set("key", "no hash")
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        own.peek("key", "φ")


def test_an_unknown_option_is_named():
    with pytest.raises(InvalidInputError, match="'timout'"):
        Store("redis://127.0.0.1/0?timout=3")


def restricted(url, *rules):
    """Give the URL of a user who may not run dangerous commands, such as INFO."""
    allowed = ["on", ">secret", "~geiton:*", "~geiton-broker:*", "+@all", "-@dangerous", *rules]
    redis.Redis.from_url(url).execute_command("ACL", "SETUSER", "geiton", "reset", *allowed)
    return f"redis://geiton:secret@{url.rpartition('@')[2]}"


def test_all_works_for_a_user_who_is_denied_dangerous_commands(tmp_path, capsys):
    with RedisServer(tmp_path / "redis") as server:
        url, admin = restricted(server.url), redis.Redis.from_url(server.url)
        prepare(Config(redis_url=url), "127.0.0.1", demo=False)
        assert "denies INFO" in capsys.readouterr().err
        with worker(tmp_path, url):
            client = Client(url)
            assert client.upload(client.create("kept"), "Ναι.", "a.txt")["added"] == 1
        for command in ("backup", "restore"):
            arguments = [command, str(tmp_path / "backup.zip")]
            assert "kept" in CliRunner().invoke(geiton, arguments, env={URL: url}).output
            assert client.get("/v1/models/kept/storage")["corpus"] > 0
            admin.flushall()
        assert {entry["object"] for entry in admin.acl_log()} == {"info"}


def test_without_info_the_stated_memory_keeps_room_for_labels(redis_url):
    url = restricted(redis_url)
    used = redis.Redis.from_url(redis_url).info("memory")["used_memory"]
    assert open_store(Config(redis_url=url)).quota.check_memory(100 * used, 0.9) == 0
    quota = open_store(Config(redis_url=url, redis_max_bytes=10 * used)).quota
    assert quota.check_memory(7 * used, 0.9) == 10 * used
    with pytest.raises(LimitError, match="kept for labels"):
        quota.check_memory(int(8.5 * used), 0.9)


@pytest.mark.parametrize("query", ["", "?protocol=2"])
def test_a_user_who_may_not_run_scripts_is_told_so_at_the_start(redis_url, query):
    config = Config(redis_url=restricted(redis_url, "-@scripting") + query)
    with pytest.raises(UnavailableError, match=r"refused a command.*'eval'"):
        prepare(config, "127.0.0.1", demo=False)


@pytest.mark.parametrize("command", ["api --port 0", "worker", f"restore {os.devnull}"])
def test_an_old_redis_is_refused_before_anything_is_written(redis_url, monkeypatch, command):
    """A Redis 6 fails to compile the script, and a refusal stands in for that."""
    url = restricted(redis_url, "-eval")
    monkeypatch.setattr("geiton_server.storage.connection.OLDEST_REDIS", 99)
    output = CliRunner().invoke(geiton, command.split(), env={URL: url}).output
    assert re.search(r"is version \d+\.\d+\.\d+, and Geiton needs Redis 99.0 or later", output)
    assert redis.Redis.from_url(redis_url).keys() == []


def test_writes_and_jobs_go_on_after_a_failover(tmp_path):
    with Cluster(tmp_path, behind_a_name=True) as cluster:
        cluster.add_worker("short")
        client = Client(cluster.url)
        model = client.create()
        client.upload(model, "Ναι.", "a.txt")
        with cluster.failover():
            refused = client.http.put("/v1/models/other", json={})
            assert (refused.status_code, "failover" in refused.text) == (503, True)
            client.upload(model, "Όχι.", "b.txt")
        documents = client.get(f"/v1/models/{model}/documents")["documents"]
        assert [document["id"] for document in documents] == ["a", "b"]


@pytest.mark.parametrize("rule", ["+info", "-info"])
def test_once_a_connection_has_found_the_new_primary_none_reads_from_the_old(tmp_path, rule):
    with Cluster(tmp_path, behind_a_name=True) as cluster:
        client = Store(restricted(cluster.url, rule)).connection.client
        client.ping()
        with cluster.failover():
            restricted(cluster.url, rule)  # Users are not replicated.
            pool = client.connection_pool
            old, new = pool.get_connection(), pool.get_connection()
            for connection in (new, old):
                pool.release(connection)
            assert client.execute_command("HELLO")[b"role"] == b"master"


@contextmanager
def small_disk(folder):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        needs.missing("the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def backed_up(data, file):
    arguments = ["backup", str(file), "--data", str(data)]
    return CliRunner().invoke(geiton, arguments, env={"GEITON_REDIS_URL": None}).output


def test_a_full_disk_is_named_and_a_backup_rescues_it_even_read_only(tmp_path):
    with small_disk(tmp_path / "data") as data:
        with RedisServer(data / "redis") as server:
            service = Service(server.url, redis_folder=str(server.folder))
            service.create("kept")
            with suppress(OSError):
                (data / "filler").write_bytes(bytes(8 << 20))
            reply = service.http.post("/v1/models/kept/corpus", content=os.urandom(9000).hex())
            assert (reply.status_code, "is full" in reply.text) == (503, True)
            with pytest.raises(UnavailableError, match="is full"):
                server.start()
        assert "kept" in backed_up(data, tmp_path / "full.zip")
        (data / "filler").unlink()
        subprocess.run(["mount", "-o", "remount,ro", data], check=True)
        assert "kept" in backed_up(data, tmp_path / "read-only.zip")


@pytest.mark.parametrize("cut", [5, len(b"*3\r\n$3\r\nSET\r\n$1\r\nb\r\n$1\r\n2\r\n")])
@pytest.mark.parametrize("was_stopped", [True, False])
def test_a_shortened_append_only_file_is_reported(tmp_path, caplog, cut, was_stopped):
    server = RedisServer(tmp_path)
    with server:
        for pair in ("a1", "b2"):
            redis.Redis.from_url(server.url).set(*pair)
        if not was_stopped:
            server.child.kill()
    (file,) = tmp_path.glob("appendonlydir/*.incr.aof")
    os.truncate(file, file.stat().st_size - cut)
    for is_first_start in (True, False):
        caplog.clear()
        with caplog.at_level(logging.WARNING), server:
            assert redis.Redis.from_url(server.url).keys() == [b"a"]
        # After a crash, a file cut exactly between two commands looks like one that ended there.
        assert ("labels are lost" in caplog.text) == (is_first_start and (was_stopped or cut == 5))
