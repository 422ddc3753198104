import json
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from geiton.errors import ConflictError, InvalidInputError, UnavailableError
from geiton_service.launcher import redis_server
from geiton_service.launcher.redis_server import RedisServer, Release, find_program


def test_a_write_survives_a_kill_and_a_restart_at_the_same_url(tmp_path):
    with RedisServer(tmp_path / "δεδομένα μου") as server:
        url = server.url
        redis.Redis.from_url(url).set("λέξη", "γάτα")
        server.process.kill()
        server.start()
        assert redis.Redis.from_url(url).get("λέξη").decode() == "γάτα"
    assert server.process.poll() is not None


def test_the_server_is_durable_and_private(tmp_path):
    with RedisServer(tmp_path) as server:
        config = redis.Redis.from_url(server.url, decode_responses=True).config_get("*")
        assert (config["appendonly"], config["appendfsync"]) == ("yes", "always")
        assert (config["maxmemory-policy"], config["bind"]) == ("noeviction", "127.0.0.1")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://127.0.0.1:{server.port}").ping()
        assert config["requirepass"] not in " ".join(server.process.args)
        assert (tmp_path / "url").read_text() == server.url
        assert stat.S_IMODE((tmp_path / "url").stat().st_mode) == 0o600


def test_a_folder_in_use_is_refused_and_its_server_left_alone(tmp_path):
    with RedisServer(tmp_path) as first:
        with pytest.raises(ConflictError, match="in use by another Geiton"):
            RedisServer(tmp_path).start()
        assert redis.Redis.from_url((tmp_path / "url").read_text()).ping()
        assert first.process.poll() is None


def test_a_killed_parent_takes_its_server_along(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from geiton_service.launcher.redis_server import RedisServer\n"
        "server = RedisServer(pathlib.Path(sys.argv[1]))\n"
        "server.start()\n"
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    with RedisServer(tmp_path) as server:  # An orphan would still hold the folder's lock.
        assert redis.Redis.from_url(server.url).ping()


def test_a_taken_port_is_reported_from_the_log(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server = RedisServer(tmp_path, port=taken.getsockname()[1])
        with pytest.raises(UnavailableError, match="already in use"):
            server.start()


def test_data_of_a_newer_server_is_not_opened(tmp_path):
    with RedisServer(tmp_path):
        record = json.loads((tmp_path / "server.json").read_text())
    (tmp_path / "server.json").write_text(json.dumps(record | {"version": [99, 0, 1]}))
    with pytest.raises(UnavailableError, match=r"99\.0\.1 or later"):
        RedisServer(tmp_path).start()
    (tmp_path / "server.json").write_text("{")
    with pytest.raises(InvalidInputError, match=r"server\.json is damaged"):
        RedisServer(tmp_path).start()


def stand_in(folder: Path, banner):
    folder.mkdir(parents=True)
    program = folder / "redis-server"
    program.write_text(f"#!/bin/sh\necho '{banner} sha=00000000:0'\n")
    program.chmod(0o755)
    return program


@pytest.fixture
def fetches(tmp_path, monkeypatch):
    """An empty cache and PATH, and the list of fetches made."""
    made = []
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(
        redis_server,
        "_fetch",
        lambda prefix: made.append(stand_in(prefix / "bin", "Redis server v=8.8.0")),
    )
    return made


def test_a_copy_on_path_spares_the_fetch(tmp_path, fetches):
    on_path = stand_in(tmp_path / "path", "Valkey server v=9.1.0")
    assert find_program(None) == (on_path, Release("Valkey", (9, 1, 0)))
    assert fetches == []


def test_a_copy_too_old_for_the_data_is_passed_over_and_the_fetch_is_kept(tmp_path, fetches):
    stand_in(tmp_path / "path", "Redis server v=7.0.15")
    chosen = [find_program(Release("Redis", (8, 2, 1)))[0], find_program(None)[0]]
    assert chosen == fetches * 2
