"""How much of the library's speed survives HTTP and the workers, and what answers cost.

    python -m benchmarks.serving MODEL TEST.conllu [--only latency|http|workers|answers]
    python -m benchmarks.serving MODEL TEST.conllu --only latency --release FOLDER

MODEL is a file from `geiton train`. FOLDER is a checkout of an earlier release, whose server is
timed in turn with ours. Run it on an idle machine: most figures are wall-clock ratios.
"""

import http.client
import json
import os
import re
import secrets
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from operator import truediv
from pathlib import Path
from typing import Any, NamedTuple

import click
import httpx

import geiton
from benchmarks.cluster import Cluster, wait_for
from geiton import formats
from geiton.document import Sentence
from geiton.formats import conllu
from geiton_service.client import Client
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.launcher.supervisor import Child

TAG = "/v1/models/m/tag"
ROUNDS = 7
JOB_WORDS = 1_500_000
ANSWERS = 1000
CLIENTS = 8
OURS = Path(__file__).parent.parent


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


class Side(NamedTuple):
    """A checkout, the model file that it serves, and the options of each request."""

    checkout: Path
    model: Path
    options: dict[str, Any]


class Server(NamedTuple):
    port: int
    headers: dict[str, str]
    bodies: list[bytes]
    pids: tuple[int, int]
    """Those of `geiton api` and of its Redis."""

    def latencies(self, _client: int = 0) -> list[float]:
        """Send each body on one kept-alive connection, as soon as the last has its reply."""
        taken = []
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            for body in self.bodies:
                started = time.perf_counter()
                connection.request("POST", TAG, body, self.headers)
                reply = connection.getresponse()
                assert reply.read() and reply.status == 200  # noqa: PT018
                taken.append(time.perf_counter() - started)
        return taken

    def under_load(self) -> list[float]:
        with ThreadPoolExecutor(CLIENTS) as clients:
            return [each for own in clients.map(self.latencies, range(CLIENTS)) for each in own]


def _cpu_seconds(pid: int) -> float:
    """Give the processor time of a process and its descendants. It needs Linux."""
    # The clock that `clock_getcpuclockid` gives. /proc counts only in hundredths of a second.
    own = time.clock_gettime(~pid << 3 | 2)
    listings = Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return own + sum(_cpu_seconds(int(child)) for child in listings.split())


@contextmanager
def _serving(side: Side, texts: list[str], *, with_token: bool) -> Iterator[Server]:
    """Run a checkout's `geiton api` with its default settings, on a Redis of its own."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        redis, admin = cleanup.enter_context(RedisServer(folder)), secrets.token_hex(24)
        paths = [str(side.checkout.resolve() / part) for part in ("core", "worker", "service")]
        environment = {name: value for name, value in os.environ.items() if "GEITON_" not in name}
        environment |= {"GEITON_REDIS_URL": redis.url, "PYTHONPATH": os.pathsep.join(paths)}
        environment |= {"GEITON_ADMIN_TOKEN": admin} if with_token else {}
        command = [sys.executable, "-P", "-c", "from geiton_service.cli import main; main()"]
        with (folder / "api.log").open("wb") as log:
            api = Child([*command, "api", "--port", "0"], env=environment, stdout=log, stderr=log)
        cleanup.callback(api.kill)

        def announced() -> re.Match[str] | None:
            said = (folder / "api.log").read_text()
            assert api.running, said
            return re.search(r"ready at (http://\S+:(\d+))", said)

        address, headers = wait_for(announced, "the API"), {"Content-Type": "application/json"}
        assert address is not None
        with Client(address[1], token=admin if with_token else None) as client:
            client.request("PUT", "/v1/models/m", json={})
            client.request("POST", "/v1/models/m/versions", file=side.model)
            if with_token:
                made = client.request("POST", "/v1/tokens", json={"name": "t", "scope": "tag"})
                headers["Authorization"] = f"Bearer {made['token']}"
        bodies = [json.dumps({"text": t, **side.options}, ensure_ascii=False) for t in texts]
        pids = api.process.pid, redis.process.pid
        yield Server(int(address[2]), headers, list(map(str.encode, bodies)), pids)


def latency(sides: Mapping[str, Side], texts: list[str], *, with_token: bool) -> dict[str, Any]:
    """Time one sentence a request on each side in turn: from one client, and from several."""
    rounds: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in sides}
    with ExitStack() as cleanup:
        servers = {
            name: cleanup.enter_context(_serving(side, texts, with_token=with_token))
            for name, side in sides.items()
        }
        for server in servers.values():
            server.under_load()  # Every process loads the model, and meets the words.
        for _ in range(ROUNDS):
            for name, server in servers.items():
                own, before = rounds[name], sum(map(_cpu_seconds, server.pids))
                own["ms"].append(1000 * statistics.fmean(server.latencies()))
                used = sum(map(_cpu_seconds, server.pids)) - before
                own["server_cpu_ms"].append(1000 * used / len(texts))
                if not with_token:  # Its limit on requests a minute would cut in.
                    started, taken = time.perf_counter(), server.under_load()
                    own["loaded_per_second"].append(len(taken) / (time.perf_counter() - started))
                    percentiles = statistics.quantiles(taken, n=100)
                    own["loaded_p50_ms"].append(1000 * percentiles[49])
                    own["loaded_p99_ms"].append(1000 * percentiles[98])
    figures = {
        name: {figure: round(statistics.median(values), 2) for figure, values in own.items()}
        for name, own in rounds.items()
    }
    if "release" in figures:
        figures["ours_over_release"] = {
            figure: round(statistics.median(map(truediv, ours, rounds["release"][figure])), 2)
            for figure, ours in rounds["ours"].items()
        }
    return figures


def _sides(model: Path, release: Path | None, release_model: Path | None) -> dict[str, Side]:
    tagger = geiton.load(model)
    wanted = [name for name in tagger.layers if name in (tagger.settings.task, "lemmas")]
    ours = Side(OURS, model, {"layers": wanted} if len(wanted) < len(tagger.layers) else {})
    earlier = {"release": Side(release, release_model or model, {})} if release else {}
    return {"ours": ours} | earlier


def over_http(url: str, model: Path, sentences: list[Sentence]) -> dict[str, float]:
    """Time requests on one kept-alive connection, in turn with what they are compared to."""
    address = httpx.URL(url)
    connection = http.client.HTTPConnection(address.host, address.port)

    def send(method: str, path: str, body: bytes | None = None) -> None:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        assert reply.read() and reply.status == 200  # noqa: PT018

    tagger, forms = geiton.load(model), [sentence.forms for sentence in sentences]
    bulk = json.dumps({"sentences": forms}, ensure_ascii=False).encode()
    singles = [json.dumps({"text": s.text}, ensure_ascii=False).encode() for s in sentences]
    trials: dict[str, Callable[[], object]] = {
        "library": lambda: tagger.tag(forms),
        "bulk": lambda: send("POST", TAG, bulk),
        "health": lambda: [send("GET", "/health") for _ in singles],
        "single": lambda: [send("POST", TAG, body) for body in singles],
    }
    rounds = [{name: seconds(trial) for name, trial in trials.items()} for _ in range(ROUNDS)]
    took = {name: statistics.median(times[name] for times in rounds) for name in trials}
    return {
        "bulk_words_per_second": round(sum(map(len, forms)) / took["bulk"]),
        "bulk_share_of_library": round(took["library"] / took["bulk"], 2),
        "one_sentence_requests_per_second": round(len(singles) / took["single"]),
        "one_sentence_share_of_health": round(took["health"] / took["single"], 2),
    }


def over_workers(cluster: Cluster, client: Client, sentences: list[Sentence]) -> dict[str, float]:
    """Time one large `tag` job with one worker, and then with two."""
    copies = JOB_WORDS // sum(len(sentence.forms) for sentence in sentences)
    path = cluster.folder / "large.txt"
    path.write_text("\n".join([sentence.text for sentence in sentences] * copies), "utf-8")
    file = client.request("POST", "/v1/files", file=path)["id"]

    def run_job() -> None:
        job = client.request("POST", "/v1/jobs", json={"kind": "tag", "model": "m", "file": file})
        wait_for(lambda: not cluster.store.jobs.get(job["id"]).is_open, "the job")
        client.follow(job["id"])

    run_job()  # The first job also loads the model.
    one = min(seconds(run_job) for _ in range(2))
    second = cluster.add_worker("short")
    while "job done" not in second.log.read_text():
        run_job()
    two = min(seconds(run_job) for _ in range(2))
    return {
        "job_words_per_second": round(JOB_WORDS / one),
        "two_workers_speed_up": round(one / two, 2),
    }


def answering(
    cluster: Cluster, client: Client, model: Path, sentences: list[Sentence]
) -> dict[str, Any]:
    """Answer one request at a time, and wait for each to show in tagging."""
    pool = cluster.folder / "pool.conllu"
    unlabelled = [sentence.unlabelled() for sentence in sentences]
    pool.write_text("".join(conllu.write(unlabelled, geiton.Settings())), "utf-8")
    client.follow(client.request("POST", "/v1/models/m/corpus", file=pool)["id"])
    before, delays = _stored_bytes(cluster), []

    def claim() -> list[dict[str, Any]]:
        return client.request("POST", "/v1/models/m/requests/claim", json={"annotator": "a"})[
            "requests"
        ]

    def answer(request: dict[str, Any]) -> None:
        target, words = request["targets"][0], request["words"]
        tag = "ADP" if words[target]["tag"] == "ADV" else "ADV"
        client.request(
            "POST", f"/v1/requests/{request['id']}/answer", json={"annotator": "a", "tags": [tag]}
        )
        body = {"sentences": [[word["form"] for word in words]]}
        wait_for(
            lambda: (
                client.request("POST", TAG, json=body)["sentences"][0]["words"][target]["tag"]
                == tag
            ),
            "the answer to take effect",
        )

    for _ in range(ANSWERS):
        (request,) = wait_for(claim, "a request")
        delays.append(seconds(lambda: answer(request)))  # noqa: B023
    return {
        "answer_to_effect_seconds": {
            "median": round(statistics.median(delays), 3),
            "longest": round(max(delays), 3),
        },
        "space_of_1000_answers_in_models": round(
            (_stored_bytes(cluster) - before) / model.stat().st_size, 2
        ),
    }


def _stored_bytes(cluster: Cluster) -> int:
    client = cluster.store.connection.client
    return sum(client.memory_usage(key, samples=0) or 0 for key in client.scan_iter("geiton:*"))


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("test", type=click.Path(exists=True, path_type=Path))
@click.option("--only", type=click.Choice(["latency", "http", "workers", "answers"]))
@click.option("--release", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--release-model",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The release's own model of the same corpus, if it cannot open MODEL.",
)
def main(
    model: Path, test: Path, only: str | None, release: Path | None, release_model: Path | None
) -> None:
    sentences, figures = formats.read_file(test, geiton.Settings()), {}
    if only in (None, "latency"):
        sides, texts = _sides(model, release, release_model), [s.text for s in sentences]
        figures["one_sentence"] = latency(sides, texts, with_token=False)
        figures["one_sentence_with_token"] = latency(sides, texts, with_token=True)
    if only != "latency":
        figures |= _in_a_cluster(model, sentences, only)
    click.echo(json.dumps(figures, indent=2))


def _in_a_cluster(model: Path, sentences: list[Sentence], only: str | None) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        url = cluster.add_api()
        for queue in ("answers", "short", "long"):
            cluster.add_worker(queue)
        cluster.wait_until_ready()
        with Client(url) as client:
            client.request("PUT", "/v1/models/m", json={})
            client.request("POST", "/v1/models/m/versions", file=model)
            if only in (None, "http"):
                figures |= over_http(url, model, sentences)
            if only in (None, "workers"):
                figures |= over_workers(cluster, client, sentences)
            if only in (None, "answers"):
                figures |= answering(cluster, client, model, sentences)
    return figures


if __name__ == "__main__":
    main()
