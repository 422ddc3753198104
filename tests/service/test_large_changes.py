"""Changes that take several transactions, with batches made small enough for a test."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from geiton.errors import UnavailableError
from geiton_server.corpus import edits, writing
from geiton_server.corpus import indexes as indexing
from geiton_server.corpus import search as searching
from geiton_server.corpus.changes import Change
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage import corpora
from geiton_server.storage.corpora import Corpora
from geiton_worker.runner import run_next
from geiton_worker.tasks import importing as spooling
from tests.fixtures import Service, as_conllu
from tests.service.test_documents import CORPUS, DOCUMENTS, MODEL, documents, exported, found, undo


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(spooling, "BATCH_SENTENCES", 7)
    monkeypatch.setattr(writing, "BATCH", 7)
    monkeypatch.setattr(indexing, "MAX_LISTED_DUPLICATES", 3)


@pytest.fixture
def model(service):
    return service.create("el")


def before_batch(monkeypatch, number, action):
    """Do something just before an import stores its batch of this number, counted from 1."""
    append_batch, calls = Corpora.append_batch, []

    def spied(*arguments):
        calls.append(None)
        if len(calls) == number:
            action()
        return append_batch(*arguments)

    monkeypatch.setattr(Corpora, "append_batch", spied)


def corpus_keys(service):
    keys = service.store.connection.client.keys("*:corpus:*")
    return {key.decode().rpartition(":")[2] for key in keys}


def test_an_upload_shows_nothing_until_it_is_whole(service, model, sample, monkeypatch):
    seen = []

    def look():
        sizes = service.get(MODEL)["corpus"]["train"]
        seen.append((exported(service), documents(service), found(service), sizes["words"]))

    before_batch(monkeypatch, 3, look)
    data = as_conllu(sample[:30])
    report = service.upload(model, data)
    assert seen == [("", {}, [], 0)]
    assert (report["added"], report["documents"], exported(service)) == (30, 1, data.decode())
    assert [c["sentences"] for c in service.get(f"{CORPUS}/changes")["changes"]] == [30]


def test_no_batch_stays_in_memory(service, model, sample, monkeypatch):
    def ledgers():
        gc.collect()
        return sum(type(item) is Ledger for item in gc.get_objects())

    before, held = ledgers(), []
    before_batch(monkeypatch, 10, lambda: held.append(ledgers() - before))
    service.upload(model, as_conllu(sample[:80]))
    assert 1 <= held[0] <= 3


def test_an_interrupted_upload_goes_on_where_it_was(service, model, sample, monkeypatch):
    def die():
        raise SystemExit

    before_batch(monkeypatch, 3, die)
    data = as_conllu(sample[:30])
    job = service.send(model, data)
    with pytest.raises(SystemExit):
        run_next(service.worker_store, "short")
    service.store.connection.client.delete(f"geiton:job:{job['id']}:lease")
    assert service.result(job)["added"] == 30
    assert exported(service) == data.decode()


def test_a_cancelled_upload_leaves_nothing(service, model, monkeypatch):
    data = "\n".join(f"Πόλη{letter}\tB-LOC\n.\tO\n" for letter in "αβγδεζηθικλμνξοπρστυφχψω")
    job = service.send(model, data, "a.tsv")
    before_batch(monkeypatch, 3, lambda: service.delete(f"/v1/jobs/{job['id']}"))
    assert service.ended(job)["state"] == "cancelled"
    details = service.get(MODEL)
    assert (details["task"], details["corpus"]["train"]["words"]) == ("morphology", 0)
    assert not corpus_keys(service) & {"entries", "documents", "order", "duplicates", "imports"}
    assert service.upload(model, data, "a.tsv")["added"] == 24


@pytest.mark.parametrize(
    "limit", [{"max_corpus_words": 300}, {"max_labelled_words": 300}, {"max_corpus_bytes": 80_000}]
)
def test_an_upload_past_a_limit_is_refused_whole(redis_url, sample, limit):
    service = Service(redis_url, **limit)
    service.upload(service.create("el"), as_conllu(sample[:20]))
    before = exported(service), service.get(MODEL)["corpus"]
    job = service.ended(service.send("el", as_conllu(sample[20:50]), "more.conllu"))
    assert f"GEITON_{next(iter(limit)).upper()}" in job["error"]
    assert (exported(service), service.get(MODEL)["corpus"]) == before


@pytest.mark.parametrize("prompt_seconds", [10, 0])
def test_backfills_are_finished_by_the_writer_or_else_by_a_job(
    service, model, sample, monkeypatch, prompt_seconds
):
    monkeypatch.setattr(corpora, "PROMPT_SECONDS", prompt_seconds)
    data = as_conllu(sample[:30]).decode()
    upload = service.upload(model, data)["upload"]

    def settled(reply):
        """Check that an export shows all of a change, both before its job and after."""
        assert bool(reply["job"]) == (not prompt_seconds)
        before = exported(service)
        if reply["job"]:
            service.result({"id": reply["job"]})
        assert exported(service) == before
        return reply["change"]

    names, status = {"old": "ADP", "new": "SCONJ"}, 200 if prompt_seconds else 202
    renamed = settled(service.post(f"{MODEL}/tags/rename", names, status=status))
    assert exported(service) == data.replace("\tADP\t", "\tSCONJ\t")
    removed = settled(service.delete(f"{DOCUMENTS}/el_demo"))
    assert (exported(service), service.get(MODEL)["corpus"]["train"]["words"]) == ("", 0)
    for change in (renamed, removed):
        settled(undo(service, change))
    assert exported(service) == data
    settled(undo(service, upload))
    assert not corpus_keys(service) & {"entries", "documents", "order", "labelled", "progress"}


def test_one_label_reaches_every_repeat_however_many(service, model):
    service.upload(model, "Ναι. " * 20, "yes.txt")
    body = {"labels": [{"word": 0, "tag": "INTJ"}]}
    change = service.post(f"{CORPUS}/sentences/{found(service)[9]['id']}/labels", body)["change"]
    assert len(found(service, tag="INTJ")) == 20
    with service.store.corpora.open(service.store.models.get(model)) as ledger:
        assert (len(ledger.taught()), ledger.labels_since(0)) == (1, 1)
    undo(service, change)
    assert found(service, tag="INTJ") == []
    before = exported(service)
    assert service.upload(model, before)["duplicates"] == 20
    assert service.upload(model, "Ναι. " * 23, "yes.txt", existing="update")["added"] == 3
    assert exported(service).startswith(before)
    for upload in service.get(f"{CORPUS}/changes", source="upload")["changes"]:
        undo(service, upload["change"])
    assert not corpus_keys(service) & {"entries", "duplicates", "repeats", "texts"}


def test_a_search_pages_through_a_word_that_is_too_common_to_index_whole(
    service, model, sample, monkeypatch
):
    for module in (indexing, searching):
        monkeypatch.setattr(module, "MAX_POSTINGS", 2)
    monkeypatch.setattr(searching, "MAX_COUNTED_SENTENCES", 40)
    service.upload(model, as_conllu(sample[:100]))
    ids, cursor, exact = [], 0, []
    while cursor is not None:
        page = service.get(f"{CORPUS}/sentences", form="το", limit=9, cursor=cursor)
        ids, cursor = ids + [s["sent_id"] for s in page["sentences"]], page["next"]
        exact.append(page["total_is_exact"])
    assert ids == [s.sent_id for s in sample[:100] if {"το", "Το"} & set(s.forms)]
    assert (exact[0], exact[-1], page["total"]) == (False, True, len(ids))


def test_the_pool_is_sampled_and_shared_out_by_document(service, model):
    for name in "ab":
        service.upload(model, " ".join(f"Λέξη {name}{n}." for n in range(20)), f"{name}.txt")
    with service.store.corpora.open(service.store.models.get(model)) as ledger:
        everything = [entry.id for entry in ledger.pool(40)]
        samples = [[entry.id for entry in ledger.pool(10, seed)] for seed in (1, 1, 2)]
        assert samples[0] == samples[1] != samples[2]
        assert len(samples[0]) == 10
        assert samples[0] == [i for i in everything if i in samples[0]]
        assert {entry.document for entry in ledger.pool(10, documents=["b"])} == {"b"}
        assert [entry.id for part in range(3) for entry in ledger.pool_part(part, 3)] == everything


def test_writers_conflict_only_over_the_same_sentence(service, model, sample):
    service.upload(model, as_conllu(sample[:20]))
    store, ids = service.store, [sentence["id"] for sentence in found(service)]
    stored = store.models.get(model)

    def attempts(targets):
        """Have all read the corpus before any commits, and count their attempts."""
        barrier, made = threading.Barrier(len(targets), timeout=60), []

        def write(number):
            def work(transaction):
                with store.corpora.open(stored, transaction) as ledger:
                    steps = edits.label_words(
                        ledger, targets[number], {"lemmas": {number % 2: "λ"}}
                    )
                    store.corpora.append(
                        transaction, stored, Change(steps=tuple(steps), source="edit")
                    )
                made.append(number)
                if made.count(number) == 1:
                    barrier.wait()

            store.transact(work)

        with ThreadPoolExecutor(len(targets)) as pool:
            list(pool.map(write, range(len(targets))))
        return len(made)

    assert attempts(ids[1:]) == 19
    assert attempts([ids[0]] * 2) == 3
    assert [word["lemma"] for word in found(service)[0]["words"][:2]] == ["λ", "λ"]


def test_a_label_costs_the_same_reads_however_large_the_corpus(service, model, sample, monkeypatch):
    def replies_read():
        entry = found(service, limit=1, cursor=len(sizes))[0]["id"]
        read, total = redis.connection.AbstractConnection.read_response, []

        def counted(*arguments, **options):
            total.append(len(repr(reply := read(*arguments, **options))))
            return reply

        with monkeypatch.context() as patch:
            patch.setattr(redis.connection.AbstractConnection, "read_response", counted)
            body = {"labels": [{"word": 0, "tag": "PUNCT"}]}
            Service(service.url).post(f"{CORPUS}/sentences/{entry}/labels", body)
        return sum(total)

    sizes = []
    service.upload(model, as_conllu(sample[:5]))
    sizes.append(replies_read())
    service.upload(model, " ".join(f"Η λέξη {n}." for n in range(300)), "pool.txt")
    assert replies_read() < 1.5 * sizes[0]


def test_an_update_shows_nothing_until_it_is_whole(service, model, sample, monkeypatch):
    data = as_conllu(sample[:30]).decode()
    service.upload(model, data, "a.conllu")
    seen = []
    before_batch(monkeypatch, 3, lambda: seen.append(exported(service)))
    changed = data.replace("\tADP\t", "\tX\t").replace("\t.\t", "\t!\t").replace(".\n", "!\n")
    assert service.upload(model, changed, "a.conllu", existing="update")["revised"] > 14
    assert (seen, exported(service)) == ([data], changed)


def test_an_update_is_refused_if_someone_splits_a_sentence_meanwhile(
    service, model, sample, monkeypatch
):
    data = as_conllu(sample[:30]).decode()
    service.upload(model, data, "a.conllu")
    last, after = found(service)[-1]["id"], []

    def split():
        service.post(f"{CORPUS}/sentences/{last}/split", {"word": 1})
        after.append(exported(service))

    before_batch(monkeypatch, 2, split)
    job = service.ended(service.send(model, data.replace("\tADP\t", "\tX\t"), "a.conllu"))
    assert "send it again" in job["error"]
    assert [exported(service)] == after


@pytest.mark.parametrize("format", ["conllu", "jsonl"])
def test_an_export_shows_the_corpus_as_it_was_when_it_began(
    service, model, sample, monkeypatch, format
):
    monkeypatch.setattr("geiton_service.api.corpus.CHARACTERS_A_WRITE", 1)
    for module in ("tables", "ledger", "export"):
        monkeypatch.setattr(f"geiton_server.corpus.{module}.PAGE", 4)
    service.upload(model, as_conllu(sample[:100]), "a.conllu")
    other = service.upload(model, as_conllu(sample[100:200]), "b.conllu")["upload"]
    before, ids = exported(service, format=format), [s["id"] for s in found(service, limit=100)]
    with service.http.stream("GET", CORPUS, params={"format": format}) as reply:
        pieces = reply.iter_text()
        first = next(pieces)
        for entry in ids[::3]:
            service.post(f"{CORPUS}/sentences/{entry}/split", {"word": 1})
        service.post(f"{CORPUS}/sentences/{ids[97]}/merge")
        service.post(f"{MODEL}/tags/rename", {"old": "ADP", "new": "SCONJ"})
        service.call("PATCH", f"{DOCUMENTS}/b", {"role": "test", "metadata": {"year": 1}})
        undo(service, other)
        assert first + "".join(pieces) == before != exported(service, format=format)
    assert not service.store.connection.client.keys("*:replaced")


def test_a_snapshot_that_has_lost_its_log_refuses_to_go_on(service, model, sample):
    service.upload(model, as_conllu(sample[:5]))
    stored = service.store.models.get(model)
    with service.store.corpora.snapshot(stored) as ledger:
        service.store.connection.client.delete(stored.keys.replaced)
        with pytest.raises(UnavailableError, match="changed while"):
            ledger.taught()


def test_a_full_redis_still_exports(service, model, sample):
    data, client = as_conllu(sample[:5]), service.store.connection.client
    service.upload(model, data)
    before = client.config_get("maxmemory")["maxmemory"]
    client.config_set("maxmemory", 1)
    try:
        assert exported(service) == data.decode()
    finally:
        client.config_set("maxmemory", before)
