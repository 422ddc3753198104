"""What a model's work costs as its pool grows.

python -m benchmarks.pool [--words 200000,2000000,20000000] [--skip refit,export]

The model has the treebank's training file as its labels. Its pool is raw text made by joining
halves of that file's sentences at random, with a rare new word now and then. Each piece of work
runs in a new process, as after a restart. Its CPU seconds include those of Redis.
"""

import random
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import httpx

from benchmarks.cluster import Cluster
from benchmarks.corpora import chosen, parser
from benchmarks.measuring import Table, timed
from geiton.formats import conllu
from geiton.tagger import Tagger
from geiton_server.storage.store import Store
from geiton_service.app import create_app
from geiton_worker.config import Config, configure_logs
from geiton_worker.runner import run_next

MODEL = "/v1/models/pool"
FILE_WORDS = 6_000_000
QUESTIONS = 25
NEEDLE = "σπανιότατο"


def pool_text(sentences, words, rng):
    texts, lines = [sentence.text.split() for sentence in sentences], [f"Ένα {NEEDLE} εύρημα."]
    while words > 0:
        first, second = rng.choice(texts), rng.choice(texts)
        tokens = first[: len(first) // 2] + second[len(second) // 2 :]
        # Real text keeps bringing new words, which an index has to hold.
        if rng.random() < 0.3:
            tokens.insert(1, "".join(rng.choices("αβγδεικλμνοπρτυ", k=8)))
        lines.append(" ".join(tokens))
        words -= 1.13 * len(tokens)  # Punctuation and contractions become words of their own.
    return "\n\n".join(lines).encode()


def client_of(url):
    app = create_app(Config(redis_url=url), Store(url))
    return httpx.Client(transport=httpx.WSGITransport(app=app), base_url="http://127.0.0.1:8000")


def work_off(store, queue):
    assert run_next(store, queue)


def run_job(url, queue):
    return {"": measured(url, work_off, Store(url), queue)}


def top_up(url):
    """The second selection of a worker, when it has the model and its compiled code loaded."""
    http, store = client_of(url), Store(url)
    for _ in range(2):
        http.post("/v1/jobs", json={"kind": "select", "model": "pool", "count": QUESTIONS})
        seconds = measured(url, work_off, store, "short")
    return {"": seconds}


def serve(url):
    http = client_of(url)

    def ask(method, path, **options):
        return http.request(method, MODEL + path, **options).raise_for_status()

    claim = {"annotator": "first", "count": 1, "resume": True}
    figures = {"First claim": measured(url, ask, "POST", "/requests/claim", json=claim)}
    for kind, form in (("rare", NEEDLE), ("middling", "Τουρκία"), ("common", "και")):
        search = {"params": {"form": form}}
        figures[f"Search, {kind} form"] = measured(url, ask, "GET", "/corpus/sentences", **search)
    return figures


def export(url):
    def download(http):
        with http.stream("GET", f"{MODEL}/corpus") as reply:
            assert sum(map(len, reply.iter_raw()))

    return {"": measured(url, download, client_of(url))}


def measured(url, work, *arguments, **options):
    def redis_seconds():
        used = Store(url).connection.client.info("cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    before = redis_seconds()
    return timed(work, *arguments, **options)[1] + redis_seconds() - before


def with_peak(step, *arguments):
    configure_logs(Config(log_level="warning"))
    figures = step(*arguments)
    # A new process inherits `ru_maxrss` from its parent, but not this.
    peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return figures, int(peak[1]) / 1000


def main():
    options = parser(__doc__, ["gdt"])
    options.add_argument("--words", default="200000,2000000")
    options.add_argument("--skip", default="", help="refit, export or both")
    given, rng = options.parse_args(), random.Random(0)
    configure_logs(Config(log_level="warning"))
    ((_, (settings, train, _)),) = chosen(given)
    # Compile now, or the smallest pool would be charged for it.
    warm = Tagger.fit([*train[:60], *(s.unlabelled() for s in train[60:120])], settings)
    warm.amend(train[:1]).tag([sentence.forms for sentence in train[120:200]], neighbors=3)
    table = Table("Pool, words", "Work", "CPU s", "Process, MB")
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        url, redis, size = cluster.redis.url, cluster.store.connection.client, 0

        def step(name, *call):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures, peak = process.submit(with_peak, *call).result()
            for own, seconds in figures.items():
                table.add(f"{size:,}", own or name, f"{seconds:.3g}", f"{peak:.0f}")

        with closing(client_of(url)) as http:

            def upload(name, data):
                http.post(f"{MODEL}/corpus", files={"file": (name, data)}).raise_for_status()

            def cancel_waiting():
                for ticket in cluster.store.jobs.open_tickets():
                    cluster.store.transact(lambda t, id=ticket.id: cluster.store.jobs.cancel(t, id))

            model = {"language": settings.language, "layers": settings.layers}
            http.put(MODEL, json=model | {"loop": {"refit_after": 0}})
            upload("train.conllu", "".join(conllu.write(train, settings)).encode())
            work_off(cluster.store, "short")
            for wanted in map(int, given.words.split(",")):
                is_first = not size
                while (more := min(wanted - size, FILE_WORDS)) > 0:
                    cancel_waiting()
                    size += more
                    upload(f"pool-{size}.txt", pool_text(train, more, rng))
                    step(f"Import of {more:,} words", run_job, url, "short")
                cancel_waiting()
                table.add(f"{size:,}", "Redis", "", f"{redis.info()['used_memory'] / 1e6:.0f}")
                if is_first or "refit" not in given.skip:
                    http.post("/v1/jobs", json={"kind": "train", "model": "pool"})
                    step("Refit", run_job, url, "long")
                    cancel_waiting()
                step(f"Topping up {QUESTIONS} questions", top_up, url)
                step("", serve, url)
                if "export" not in given.skip:
                    step("Export", export, url)


if __name__ == "__main__":
    main()
