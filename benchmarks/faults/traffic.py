"""Steady uploads, answers, training and tagging, and a ledger of what was acknowledged."""

import itertools
import random
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import httpx

from geiton import demo
from geiton.formats import conllu
from geiton.settings import Settings

MODEL = "/v1/models/el"
PROBE = {"text": "Ο δρόμος για την παλιά πόλη έκλεισε νωρίς."}
PATIENCE_SECONDS = 180
COLLECTED_WORDS = 300
"""The limit, which is small so that the run reaches it, and sentences must give way."""


@dataclass
class Ledger:
    """What the service said that it had taken on, and what it showed."""

    jobs: dict[str, str] = field(default_factory=dict)
    documents: dict[str, int] = field(default_factory=dict)
    """The sentences of each, by its id."""
    lemmas: dict[tuple[str, int], str] = field(default_factory=dict)
    answers: dict[tuple[str, int], tuple[str, str, list[str]]] = field(default_factory=dict)
    """By sentence and word: the annotator, the tag, and the sentence's words."""
    tags_by_version: dict[int, list[str]] = field(default_factory=dict)
    tag_requests: int = 0
    sent: set[tuple[str, ...]] = field(default_factory=set)
    """The words of the new sentences that were sent for tagging, whatever came of it."""
    faults: list[str] = field(default_factory=list)
    """Promises that were broken."""


class Traffic:
    def __init__(self, urls: list[str], seed: int) -> None:
        self.clients = [httpx.Client(base_url=url, timeout=60, trust_env=False) for url in urls]
        self.ledger, self.seed = Ledger(), seed
        self.excused: set[httpx.Client] = set()
        """The APIs that are being restarted, and so may fail to tag."""
        self._sample = demo.sentences()
        self._numbers = itertools.count()
        self._over = threading.Event()
        self._threads: list[threading.Thread] = []

    def send(self, method: str, path: str, *, keyed: bool = True, **body: Any) -> httpx.Response:
        """Repeat a request, on one API after the other, until it gets a definite answer."""
        headers = {"Idempotency-Key": uuid.uuid4().hex} if keyed else {}
        deadline = time.monotonic() + PATIENCE_SECONDS
        for attempt in itertools.count(next(self._numbers)):
            client = self.clients[attempt % len(self.clients)]
            try:
                reply = client.request(method, path, headers=headers, **body)
                if reply.status_code != 503:
                    return reply.raise_for_status()
            except httpx.TransportError:
                pass
            if time.monotonic() > deadline:
                break
            time.sleep(0.2)
        raise TimeoutError(f"{method} {path} got no answer.")

    def set_up(self) -> None:
        loop = {"refit_after": 0, "lease_seconds": 3600, "queue_size": 20, "unit": "word"}
        features = [{"kind": "form"}, {"kind": "ending", "size": 2}]  # So that fits are short.
        settings = {"language": "el", "engine": "classic", "features": features, "loop": loop}
        collect = {"below": 1, "limit": COLLECTED_WORDS}
        self.send("PUT", MODEL, json=settings | {"collect": collect})
        labelled = "".join(conllu.write(self._sample[:150], Settings()))
        self._upload("el_demo.conllu", labelled, 150)  # Named as its `# newdoc` line is.
        self.finish(self.submit("train"))

    def start(self) -> None:
        habits: list[tuple[Callable[[random.Random], None], float]] = [
            (self._upload_text, 3),
            (lambda rng: self._annotate(rng, "eleni"), 1),
            (lambda rng: self._annotate(rng, "nikos"), 1),
            (lambda _: self.finish(self.submit("train", promote="always")), 8),
            (lambda _: self.finish(self.submit("tag", **PROBE)), 2),
            (lambda rng: self.tag(rng.choice(self.clients)), 0.2),
            (self._tag_new_text, 0.5),
        ]
        for number, (habit, pause) in enumerate(habits):
            rng = random.Random(f"{self.seed} {number}")
            self._threads.append(threading.Thread(target=self._keep, args=[habit, pause, rng]))
            self._threads[-1].start()

    def stop(self) -> None:
        self._over.set()
        for thread in self._threads:
            thread.join()

    def submit(self, kind: str, **parameters: Any) -> str:
        job = self.send("POST", "/v1/jobs", json={"kind": kind, "model": "el", **parameters}).json()
        self.ledger.jobs[job["id"]] = kind
        return str(job["id"])

    def finish(self, job_id: str) -> dict[str, Any]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            job: dict[str, Any] = self.send("GET", f"/v1/jobs/{job_id}").json()
            if job["state"] not in ("queued", "running"):
                return job
            time.sleep(0.2)
        raise TimeoutError(f"Job {job_id} never ended.")

    def tag(self, client: httpx.Client) -> bool:
        if not (reply := self._tag(client, PROBE)):
            return False
        tags = [word["tag"] for word in reply["sentences"][0]["words"]]
        if self.ledger.tags_by_version.setdefault(reply["version"], tags) != tags:
            self.ledger.faults.append(f"Version {reply['version']} gave two different answers.")
        return True

    def _tag(self, client: httpx.Client, body: dict[str, Any]) -> dict[str, Any] | None:
        """Tag once, with no second try: an API that is up must answer, whatever else is down."""
        was_excused = client in self.excused
        try:
            reply: dict[str, Any] = client.post(f"{MODEL}/tag", json=body).raise_for_status().json()
        except httpx.HTTPError as error:
            if not (was_excused or client in self.excused):
                self.ledger.faults.append(f"A tag request failed: {error!r}")
            return None
        self.ledger.tag_requests += 1
        return reply

    def _tag_new_text(self, rng: random.Random) -> None:
        """Send both APIs the same doubtful sentences, and one that the corpus has."""
        new = self._new_sentences(rng)
        self.ledger.sent.update(map(tuple, new))
        for client in self.clients:
            self._tag(client, {"sentences": [*new, rng.choice(self._sample[:150]).forms]})

    def _new_sentences(self, rng: random.Random) -> list[list[str]]:
        """A number of its own makes each sentence new."""
        return [[str(next(self._numbers)), *s.forms] for s in rng.sample(self._sample, 3)]

    def _keep(
        self, habit: Callable[[random.Random], None], pause: float, rng: random.Random
    ) -> None:
        while not self._over.wait(rng.uniform(0, 2 * pause)):
            try:
                habit(rng)
            except (httpx.HTTPError, TimeoutError) as error:
                self.ledger.faults.append(f"A client gave up: {error!r}")

    def _upload(self, name: str, text: str, sentences: int) -> None:
        job = self.send("POST", f"{MODEL}/corpus", files={"file": (name, text.encode())}).json()
        self.ledger.jobs[job["id"]] = "import"
        self.ledger.documents[name.partition(".")[0]] = sentences

    def _upload_text(self, rng: random.Random) -> None:
        new = self._new_sentences(rng)
        self._upload(
            f"pool-{new[0][0]}.tsv",
            "".join("\t_\n".join([*forms, "\n"]) for forms in new),
            len(new),
        )

    def _annotate(self, rng: random.Random, annotator: str) -> None:
        claim = self.send("POST", f"{MODEL}/requests/claim", json={"annotator": annotator})
        for request in claim.json()["requests"]:
            tag = rng.choice(["ADV", "ADP", "CCONJ"])
            lemma = f"λήμμα{next(self._numbers)}"
            answer = {"annotator": annotator, "tags": [tag], "lemmas": [lemma]}
            for _ in range(rng.choice([1, 2])):  # With no key, and sometimes twice.
                self.send("POST", f"/v1/requests/{request['id']}/answer", keyed=False, json=answer)
            forms = [word["form"] for word in request["words"]]
            place = (request["sentence"], request["targets"][0])
            self.ledger.lemmas[place] = lemma
            if self.ledger.answers.setdefault(place, (annotator, tag, forms))[:2] != (
                annotator,
                tag,
            ):
                self.ledger.faults.append(f"The word {place} was asked about twice.")
