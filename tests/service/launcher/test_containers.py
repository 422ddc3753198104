"""No container engine is needed: the files are checked, and their commands run as they stand."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from geiton_service.launcher.redis_server import RedisServer
from tests import needs
from tests.fixtures import eventually
from tests.service.launcher.running import environment, running

ROOT = Path(__file__).parents[3]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SECRETS = {"GEITON_ADMIN_TOKEN": "a1" * 24, "GEITON_REDIS_PASSWORD": "b2" * 24}


def compose(**variables):
    command = [
        needs.program("docker-compose"),
        "--env-file",
        "/dev/null",
        "config",
        "--format=json",
    ]
    return subprocess.run(
        command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    checked = compose(**SECRETS, GEITON_ALLOWED_HOSTS="tagger.example.org")
    assert checked.returncode == 0, checked.stderr
    return json.loads(checked.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    checked = compose(**{name: value for name, value in SECRETS.items() if name != missing})
    assert checked.returncode != 0
    assert missing in checked.stderr


def test_redis_is_durable_and_unpublished(services):
    redis = services["redis"]
    assert "--appendonly yes --appendfsync always" in " ".join(redis["command"])
    assert "--maxmemory 2147483648 --maxmemory-policy noeviction" in " ".join(redis["command"])
    assert [volume["target"] for volume in redis["volumes"]] == ["/data"]
    assert "ports" not in redis


@pytest.mark.parametrize("name", ["api", "worker"])
def test_a_service_can_write_only_the_images_volumes(services, name):
    service = services[name]
    assert service["read_only"]
    mounted = [volume["target"] for volume in service["volumes"]]
    mounted += [mount.partition(":")[0] for mount in service["tmpfs"]]
    assert mounted == json.loads(re.search(r"^VOLUME (.+)", DOCKERFILE, re.MULTILINE)[1])


def test_the_image_leaves_out_only_what_a_plain_install_has():
    removed = re.search(r"pip uninstall --yes (.+)", DOCKERFILE)[1].split()
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(removed) <= {re.match(r"[\w-]+", requirement)[0] for requirement in required}


def test_the_image_copies_what_exists_and_is_not_ignored_and_drops_root():
    lines = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)
    copied = set(" ".join(lines).split())
    assert copied == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [name for name in copied if not (ROOT / name).exists()] == []
    assert re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE) == ["1000"]


def test_the_services_commands_work_outside_a_container(services, tmp_path):
    here = {"0.0.0.0": "127.0.0.1", "8000": "0"}
    (tmp_path / "rattler.py").write_text("raise ModuleNotFoundError")
    paths = [str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])]
    as_in_the_image = {"PYTHONPATH": os.pathsep.join(paths), "HOME": os.devnull}

    def start(name):
        command = [here.get(word, word) for word in services[name]["command"]]
        given = {key: value for key, value in services[name]["environment"].items() if value}
        variables = given | as_in_the_image | {"GEITON_REDIS_URL": redis.url}
        return running(tmp_path / f"{name}.log", *command, **variables)

    with RedisServer(tmp_path / "redis") as redis, start("api") as api, start("worker") as worker:
        url = api.url()
        eventually(lambda: httpx.get(f"{url}/ready").is_success)
        check = json.loads(re.search(r"^ +CMD (.+)", DOCKERFILE, re.MULTILINE)[1])[-1]
        subprocess.run(
            [sys.executable, "-c", check.replace("http://127.0.0.1:8000", url)], check=True
        )

        token = {"Authorization": f"Bearer {SECRETS['GEITON_ADMIN_TOKEN']}"}
        assert httpx.get(f"{url}/v1/models").status_code == 401
        for host in ("api:8000", "tagger.example.org"):
            assert httpx.get(f"{url}/v1/models", headers=token | {"Host": host}).status_code == 200
        for part in (api, worker):
            part.process.terminate()
        assert [part.process.wait(60) for part in (api, worker)] == [0, 0]
