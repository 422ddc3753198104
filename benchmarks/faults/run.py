"""One seeded run: traffic, faults, and then the service's state against the clients' ledger."""

import json
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.cluster import Cluster, wait_for
from benchmarks.faults.injection import Faults
from benchmarks.faults.traffic import COLLECTED_WORDS, MODEL, PROBE, Traffic
from geiton.tagger import Tagger
from geiton_server.corpus import collecting
from geiton_server.storage.jobs import Leases
from geiton_worker.config import Config

LEASE_SECONDS = 4
RERUN_SECONDS = 30
WITHOUT_FENCE = f"""
from {Leases.__module__} import Leases
Leases.under = lambda self, job, work: self._connection.transact(lambda t: work(t, job))
"""
"""Lets a worker commit a job that is no longer its own, to show that the run can fail."""
WITHOUT_LIMIT = f"""
import {collecting.__name__} as collecting
plan = collecting.plan_collecting
collecting.plan_collecting = lambda ledger, new, limit, **rest: plan(ledger, new, 10**6, **rest)
"""
"""Lets a worker collect past the limit, to show the same."""


def run(
    folder: Path, count: int, seed: int, *, fence: bool = True, limit: bool = True
) -> dict[str, Any]:
    rng = random.Random(seed)
    settings = {"GEITON_LEASE_SECONDS": str(LEASE_SECONDS)}
    with Cluster(folder, settings, behind_a_name=True) as cluster, cluster.supervised():
        traffic = Traffic([cluster.add_api(), cluster.add_api()], seed)
        for queue in ("answers", "short", "long", "long"):
            cluster.add_worker(queue, WITHOUT_FENCE * (not fence) + WITHOUT_LIMIT * (not limit))
        cluster.wait_until_ready()
        traffic.set_up()
        for client in traffic.clients:
            traffic.tag(client)
        faults, injected = Faults(cluster, traffic, rng), Counter[str]()
        traffic.start()
        try:
            while injected.total() < count:
                # In shuffled rounds, so that even a short run has every kind.
                for fault in rng.sample(faults.kinds, len(faults.kinds))[
                    : count - injected.total()
                ]:
                    time.sleep(rng.uniform(0.1, 0.6))
                    fault()
                    injected[fault.__name__] += 1
                    print(f"{injected.total()}/{count} {fault.__name__}", file=sys.stderr)
        finally:
            traffic.stop()
        traffic.send("PUT", MODEL, json={"collect": None})
        wait_for(lambda: not cluster.store.jobs.open_tickets(), "all jobs to end")
        collection = cluster.store.collections.get(cluster.store.models.get("el"))
        ledger = traffic.ledger
        broken = [
            *ledger.faults,
            *_jobs(cluster, traffic),
            *_documents(traffic),
            *_answers(traffic),
            *_collected(cluster, traffic),
            *_versions(traffic),
        ]
    rerun = faults.longest_rerun - LEASE_SECONDS + Config().lease_seconds
    if rerun > RERUN_SECONDS:
        broken.append(f"With the default lease, a job would have waited {rerun:.0f} seconds.")
    return {
        "faults": dict(injected),
        "answers": len(ledger.answers),
        "jobs": dict(Counter(ledger.jobs.values())),
        "tag_requests": ledger.tag_requests,
        "collected": {"added": collection.added, "replaced": collection.replaced},
        "versions_served": len(ledger.tags_by_version),
        "longest_rerun_seconds": round(faults.longest_rerun, 1),
        "broken_promises": broken,
    }


def _jobs(cluster: Cluster, traffic: Traffic) -> Iterator[str]:
    """Every accepted job ended well, and once."""
    for job_id in traffic.ledger.jobs:
        if (job := traffic.finish(job_id))["state"] != "succeeded":
            yield f"A {job['kind']} job {job['state']}: {job['error']}"
    outcomes, accepted = cluster.store.jobs.outcomes(), Counter(traffic.ledger.jobs.values())
    for kind, count in accepted.items():
        if (ended := outcomes.get((kind, "succeeded"))) != count:
            yield f"{count} {kind} jobs were accepted, and {ended} succeeded."
    model = cluster.store.models.get("el")
    if (refits := len(cluster.store.versions.refit_numbers(model))) != accepted["train"]:
        yield f"{accepted['train']} trainings made {refits} versions."


def _documents(traffic: Traffic) -> Iterator[str]:
    """Every accepted file is one whole document, and nothing else is but what was collected."""
    kept, page = {}, {"next": ""}
    while page.get("next") is not None:
        cursor = {"cursor": page["next"]} if page["next"] else {}
        page = traffic.send("GET", f"{MODEL}/documents", params=cursor).json()
        kept |= {document["id"]: document["sentences"] for document in page["documents"]}
    kept.pop(collecting.DOCUMENT, None)
    if differences := set(kept.items()) ^ set(traffic.ledger.documents.items()):
        yield f"These documents were sent or kept, but not both: {sorted(differences)}"


def _answers(traffic: Traffic) -> Iterator[str]:
    """Every acknowledged answer is in the history once, and decides its word on every API."""
    lines = traffic.send("GET", f"{MODEL}/corpus?format=jsonl").text.splitlines()
    stored = Counter(
        (sentence["id"], event["word"], event["by"], event.get("tag") or event["lemma"])
        for sentence in map(json.loads, lines)
        for event in sentence.get("history", []) + sentence.get("lemma_history", [])
        if event["source"] == "answer"
    )
    answers = traffic.ledger.answers
    acknowledged = Counter((*place, by, tag) for place, (by, tag, _) in answers.items())
    lemmas = traffic.ledger.lemmas
    acknowledged.update((*place, answers[place][0], lemma) for place, lemma in lemmas.items())
    yield from (f"An answer was lost: {answer}" for answer in acknowledged - stored)
    yield from (
        f"An answer was stored once too often: {answer}" for answer in stored - acknowledged
    )
    sentences = [forms for _, _, forms in answers.values()]
    for client in traffic.clients:
        tagged = client.post(f"{MODEL}/tag", json={"sentences": sentences}).json()["sentences"]
        for (place, (_, tag, _)), sentence in zip(answers.items(), tagged, strict=True):
            word = sentence["words"][place[1]]
            if (word["tag"], word.get("lemma")) != (tag, lemmas[place]):
                yield f"The live version lacks the answer on {sentence['text']!r}."


def _collected(cluster: Cluster, traffic: Traffic) -> Iterator[str]:
    """What was collected came from callers, once, within the limit, and has only people's labels.

    That none was dropped under an annotator is among `_answers`.
    """
    store, model = cluster.store, cluster.store.models.get("el")
    collection = store.collections.get(model)
    if not collection.added:
        yield "Nothing was collected."
        return
    with store.corpora.open(model) as ledger:
        entries = list(ledger.scan(documents=[collection.document]))
    if len(entries) != (counted := collection.added - collection.replaced):
        yield f"{counted} sentences were collected and not replaced, and {len(entries)} are kept."
    sentences = [entry.sentence for entry in entries]
    if (words := sum(len(each.forms) for each in sentences if not each.layers)) > COLLECTED_WORDS:
        yield f"{words} collected words have no label, and the limit is {COLLECTED_WORDS}."
    copies, answered = Counter(each.forms for each in sentences), traffic.ledger.answers
    for entry in entries:
        forms, text = entry.sentence.forms, entry.sentence.text
        if copies[forms] > 1:
            yield f"{text!r} was collected twice."
        if forms not in traffic.ledger.sent and text != PROBE["text"]:
            yield f"{text!r} was collected, and was not new traffic."
        if any(tag and (entry.id, w) not in answered for w, tag in enumerate(entry.sentence.tags)):
            yield f"{text!r} has a label that nobody gave."
    if failed := store.jobs.outcomes().get(("collect", "failed")):
        yield f"{failed} collect jobs failed."


def _versions(traffic: Traffic) -> Iterator[str]:
    """A version that was served is whole: its file, loaded afresh, gives the tags that we saw."""
    seen = sorted(traffic.ledger.tags_by_version.items())
    for number, tags in seen[:: max(len(seen) // 40, 1)]:
        tagger = Tagger.from_bytes(traffic.send("GET", f"{MODEL}/versions/{number}/file").content)
        forms = tagger.tokenizer.split(PROBE["text"])[0].forms
        if [word.tag for word in tagger.tag([forms])[0]] != tags:
            yield f"Version {number} was served with other tags than its file gives."
