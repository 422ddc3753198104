"""The service as the team and the number of models grow.

python -m benchmarks.loop [team] [cache]

team   answers a second from one annotator and from twenty, their first claims, and tagging
cache  nine models asked in turn, and the memory that deleting them gives back

Memory is read from /proc, so this runs on Linux.
"""

import multiprocessing
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.cluster import Cluster, wait_for
from benchmarks.corpora import chosen, parser
from benchmarks.measuring import Table, timed
from benchmarks.pool import pool_text
from geiton.formats import conllu
from geiton.tagger import Tagger
from geiton_server.job_kinds import QUEUES
from geiton_server.storage.store import Store
from geiton_service.app import create_app
from geiton_worker.config import Config, configure_logs
from geiton_worker.runner import run_next

M = "/v1/models/m"
POOL_WORDS = 200_000
TEAM, TEAM_SECONDS = 20, 15
MODELS, ROUNDS = 9, 20


class Local:
    """The API and the workers' code in this process."""

    def __init__(self, url):
        configure_logs(Config(log_level="warning"))
        self.store = Store(url)
        transport = httpx.WSGITransport(app=create_app(Config(redis_url=url), self.store))
        self.http = httpx.Client(transport=transport, base_url="http://127.0.0.1")

    def call(self, method, path, **options):
        return self.http.request(method, path, **options).raise_for_status().json()

    def upload(self, name, text):
        self.call("POST", f"{M}/corpus", files={"file": (name, text.encode())})
        self.work()

    def work(self):
        while any(run_next(self.store, queue) for queue in QUEUES):
            pass

    def redis_commands(self):
        return self.store.connection.client.info("stats")["total_commands_processed"]


def megabytes(measure):
    """Read this process's own memory. `getrusage` would count that of the one that started it."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[measure].split()[0]) / 1e3


def in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def annotate(url, name, until):
    """Claim and answer as fast as the server allows. Count the answers' statuses."""
    statuses = Counter()
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while time.monotonic() < until:
            reply = http.post(f"{M}/requests/claim", json={"annotator": name})
            statuses[reply.status_code if reply.is_error else "claims"] += 1
            for request in reply.json().get("requests", []):
                tags = [request["words"][target]["tag"] for target in request["targets"]]
                body = {"annotator": name, "tags": tags}
                reply = http.post(f"/v1/requests/{request['id']}/answer", json=body)
                statuses[reply.status_code if reply.is_error else "answers"] += 1
    return statuses


def tagging_delays(url, over):
    delays = []
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while not over.wait(0.1):
            reply = http.post(f"{M}/tag", json={"text": "Η γάτα κοιμάται στην αυλή."})
            delays.append(reply.raise_for_status().elapsed.total_seconds())
    return delays


def measure_team(cluster, local):
    urls = [cluster.add_api() for _ in range(2)]
    for queue in QUEUES:
        cluster.add_worker(queue)
    cluster.wait_until_ready()
    columns = "Answers a second", "Ratio", "Redis commands an answer", "Errors"
    table = Table("Annotators", *columns, "Tagging ms: median; worst")
    rates = []
    for team in (1, TEAM):
        job = {"kind": "select", "model": "m", "count": 5000, "strategy": "random", "unit": "word"}
        local.call("POST", "/v1/jobs", json=job)
        wait_for(lambda: not local.store.jobs.open_tickets(), "the queue to fill")
        for url in urls:
            annotate(url, "warming", time.monotonic() + 1)
        over, start, commands = threading.Event(), time.monotonic(), local.redis_commands()
        with ThreadPoolExecutor(team + 1) as threads:
            tagging = threads.submit(tagging_delays, urls[0], over)
            work = [(urls[n % 2], f"a{n}", start + TEAM_SECONDS) for n in range(team)]
            statuses = sum(threads.map(annotate, *zip(*work, strict=True)), Counter())
            rates.append(statuses["answers"] / (time.monotonic() - start))
            over.set()
        errors = {status: n for status, n in statuses.items() if isinstance(status, int)}
        delays = (
            f"{1000 * statistics.median(tagging.result()):.0f}; {1000 * max(tagging.result()):.0f}"
        )
        ratio = f"{rates[-1] / rates[0]:.2f}"
        each = f"{(local.redis_commands() - commands) / statuses['answers']:.0f}"
        table.add(str(team), f"{rates[-1]:.0f}", ratio, each, str(errors or "none"), delays)


def measure_first_claims(cluster):
    """Let the whole team claim at once from an API that has just started."""
    url, over = cluster.add_api(), threading.Event()
    cluster.wait_until_ready()

    def claim(number):
        body = {"annotator": f"new{number}"}
        reply = httpx.post(f"{url}{M}/requests/claim", json=body, timeout=60, trust_env=False)
        return reply.raise_for_status().elapsed.total_seconds()

    with ThreadPoolExecutor(TEAM + 1) as threads:
        tagging = threads.submit(tagging_delays, url, over)
        slowest = max(threads.map(claim, range(TEAM)))
        over.set()
    table = Table("First claims at once", "Slowest, s", "Slowest tag request meanwhile, s")
    table.add(str(TEAM), f"{slowest:.1f}", f"{max(tagging.result(), default=0):.1f}")


def measure_cache(url, data, forms):
    local, names = Local(url), [f"c{n}" for n in range(MODELS)]
    for name in names:
        local.call("PUT", f"/v1/models/{name}", json={})
        local.call("POST", f"/v1/models/{name}/versions", files={"file": ("m.geiton", data)})

    def ask(models, sentences):
        for name in models:
            local.call("POST", f"/v1/models/{name}/tag", json={"sentences": sentences})

    table = Table("Models in turn", "CPU ms a request", "Resident MB", "Counted MB")
    for models in (names[:1], names):
        ask(models, forms[:500])
        seconds = timed(ask, models * ROUNDS, forms[:1])[1] / (ROUNDS * len(models))
        local.store.taggers.cache.tidy()
        memory = f"{megabytes('VmRSS'):.0f}", f"{local.store.taggers.cache.nbytes / 1e6:.0f}"
        table.add(str(len(models)), f"{1000 * seconds:.1f}", *memory)
    for name in names:
        local.call("DELETE", f"/v1/models/{name}")
    local.store.taggers.cache.tidy()
    table.add("all deleted", "", f"{megabytes('VmRSS'):.0f}", "0")


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("parts", nargs="*", help="team or cache; both by default")
    options.add_argument("--pool", type=int, default=POOL_WORDS, help="its words, for team")
    given = options.parse_args()
    parts = given.parts or ["team", "cache"]
    for name, (settings, train, _) in chosen(given):
        forms = [sentence.forms for sentence in train]
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
            file = (given.keep or Path(folder)) / f"{name}-loop.geiton"
            if not file.exists():
                Tagger.fit(train, settings).save(file)
            url, data = cluster.redis.url, file.read_bytes()
            local = Local(url)
            model = {"language": settings.language, "layers": settings.layers}
            local.call("PUT", M, json=model | {"loop": {"refit_after": 0}})
            local.call("POST", f"{M}/versions", files={"file": ("m.geiton", data)})
            local.upload("train.conllu", "".join(conllu.write(train, settings)))
            if "cache" in parts:
                in_new_process(measure_cache, url, data, forms)
            if "team" in parts:
                local.upload("pool.txt", pool_text(train, given.pool, random.Random(0)).decode())
                measure_team(cluster, local)
                measure_first_claims(cluster)


if __name__ == "__main__":
    main()
