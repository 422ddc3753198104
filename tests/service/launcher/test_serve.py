"""`geiton serve` and the client commands, run as a user runs them."""

import json
import os
import re
import signal
import socket
import subprocess
from importlib.resources import files

import httpx
import pytest
from click.testing import CliRunner

from geiton_service.cli import geiton
from tests import needs
from tests.fixtures import Server, eventually
from tests.service.launcher.running import GEITON, Running, environment, processes, running

DEMO = files("geiton.demo") / "el_demo.conllu"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def client_command(server):
    variables = {"GEITON_URL": server.url, "GEITON_TOKEN": None}
    return lambda *arguments: CliRunner().invoke(geiton, list(map(str, arguments)), env=variables)


def refusal(*arguments, **variables):
    command = [GEITON, *map(str, arguments)]
    ended = subprocess.run(
        command, env=environment(**variables), capture_output=True, text=True, timeout=120
    )
    assert ended.returncode == 1
    (line,) = [line for line in ended.stderr.splitlines() if not line.startswith("Starting")]
    return line


def test_the_printed_curl_line_works(server):
    needs.program("curl")
    line = re.search(r"^curl .*", server.log.read_text("utf-8"), re.MULTILINE)[0]
    reply = json.loads(subprocess.check_output(line, shell=True))
    assert [word["upos"] for word in reply["sentences"][0]["words"][:2]] == ["DET", "NOUN"]


def test_a_file_is_uploaded_learned_and_used_to_tag(client_command, tmp_path):
    corpus, text, out = tmp_path / "σώμα.txt", tmp_path / "κείμενο.txt", tmp_path / "out.conllu"
    corpus.write_text("Η\tDET\nγάτα\tNOUN\nτρώει\tVERB\n\n", encoding="windows-1253")
    text.write_text("Η γάτα τρώει", encoding="utf-8")
    options = "--language", "el", "--format", "columns", "--encoding", "windows-1253", "--train"
    uploaded = client_command("upload", "cats", corpus, *options)
    assert uploaded.exit_code == 0, uploaded.output

    job = client_command("submit", "tag", "cats", "--file", text, "--no-wait").stdout.strip()
    assert client_command("follow", job, "--out", out).exit_code == 0
    assert re.findall(r"\t(DET|NOUN|VERB)\t", out.read_text("utf-8")) == ["DET", "NOUN", "VERB"]

    exported = client_command("export", "cats", "--format", "columns")
    assert exported.stdout == corpus.read_text("windows-1253")


def test_a_jobs_result_is_printed_as_json(client_command):
    result = client_command("submit", "evaluate", "demo", "--file", DEMO)
    assert json.loads(result.stdout)["accuracy"] > 0.95


def test_a_bad_file_fails_the_upload_with_its_line(client_command, tmp_path):
    (tmp_path / "bad.conllu").write_text("# sent_id = 1\n1\tγάτα\tNOUN\n", encoding="utf-8")
    result = client_command("upload", "bad", tmp_path / "bad.conllu")
    assert result.exit_code == 1
    assert "bad.conllu, line 2" in result.stderr


def test_a_taken_port_and_a_folder_in_use_get_one_line(server, tmp_path):
    port = httpx.URL(server.url).port
    assert f"Port {port} on 127.0.0.1 is taken" in refusal(
        "serve", "--port", port, "--data", tmp_path
    )
    assert "in use by another Geiton" in refusal(
        "serve", "--port", 0, "--data", server.folder / "data"
    )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", [["serve", "--port", 0], ["api", "--port", 0], ["worker"]])
def test_an_unreachable_redis_gets_one_line_without_its_password(command):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unheard.getsockname()[1]}"
        line = refusal(*command, GEITON_REDIS_URL=f"redis://:μυστικό@{place}/0")
    assert f"Redis at {place} does not answer" in line
    assert "μυστικό" not in line


def test_no_command_line_shows_the_redis_password(server):
    password = httpx.URL((server.folder / "data" / "redis" / "url").read_text()).password
    table = processes()
    lines = [
        table[pid][1]
        for pid in Running(server.child.process, server.log).descendants() & table.keys()
    ]
    assert any("redis-server" in line for line in lines)
    assert password not in "".join(lines) + server.log.read_text("utf-8")


def test_routine_lines_go_to_the_log_file_and_not_to_the_terminal(server):
    server.get("/v1/models")
    eventually(lambda: "/v1/models" in (server.folder / "data" / "geiton.log").read_text("utf-8"))
    assert '"level": "info"' not in server.log.read_text("utf-8")


def test_tokens_are_created_listed_and_revoked(client_command, server):
    secret = client_command("token", "create", "eleni", "--scope", "tag", "--model", "demo").stdout
    headers = {"Authorization": f"Bearer {secret.strip()}"}
    assert server.call("GET", "/v1/caller", headers=headers)["name"] == "eleni"
    assert re.search(r"eleni +tag +demo", client_command("token", "list").stdout)
    assert client_command("token", "revoke", "eleni").exit_code == 0
    assert "eleni" not in client_command("token", "list").stdout


def test_dead_parts_come_back_and_a_killed_serve_leaves_nothing_but_its_data(tmp_path):
    (tmp_path / "redis.py").write_text("raise SystemExit('This file hid the library.')")
    options = "--data", "data", "--no-demo"
    with running(tmp_path / "first", "serve", "--port", 0, *options, cwd=tmp_path) as first:
        url, family = first.url(), first.descendants()
        httpx.put(f"{url}/v1/models/el", json={"language": "el"}).raise_for_status()
        killed = {word: first.child(word) for word in ("redis-server", "gunicorn", "worker long")}
        for pid in killed.values():
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: all(first.child(word) not in (None, killed[word]) for word in killed))
        eventually(lambda: httpx.get(f"{url}/v1/models/el", timeout=120).is_success)
        assert "The long worker got signal 9; starting it again." in first.output
        family |= first.descendants()
        first.process.kill()

    port = httpx.URL(url).port
    with running(tmp_path / "second", "serve", "--port", port, *options, cwd=tmp_path) as second:
        assert httpx.get(f"{second.url()}/v1/models/el").status_code == 200
        family |= second.descendants()
        second.process.send_signal(signal.SIGINT)
        assert second.process.wait(60) == 0
    eventually(lambda: not family & processes().keys(), 10)
    assert "Traceback" not in second.output
