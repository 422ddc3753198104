"""How much of the library's speed survives HTTP and the workers, and what answers cost.

    python -m benchmarks.serving MODEL TEST.conllu [--only http|workers|answers]

MODEL is a file from `geiton train`. Run it on an idle machine: most figures are wall-clock ratios.
"""

import http.client
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import httpx

import geiton
from benchmarks.cluster import Cluster, wait_for
from geiton import formats
from geiton.document import Sentence
from geiton.formats import conllu
from geiton_service.client import Client

TAG = "/v1/models/m/tag"
ROUNDS = 7
JOB_WORDS = 1_500_000
ANSWERS = 1000


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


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
@click.option("--only", type=click.Choice(["http", "workers", "answers"]))
def main(model: Path, test: Path, only: str | None) -> None:
    sentences, figures = formats.read_file(test, geiton.Settings()), {}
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
    click.echo(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
