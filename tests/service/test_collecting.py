"""Doubtful sentences of live traffic join the pool, within a limit, and at no cost to tagging."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from geiton import formats
from geiton.tagger import Tagger
from geiton_server import backup, refits
from geiton_server.corpus.erasing import Survey, removals, seal
from geiton_server.storage import collections
from geiton_server.storage.store import Store
from geiton_service.http import collecting
from tests.fixtures import GREEK, Service, eventually

M = "/v1/models/el"
ALL = 1.0
"""No confidence of a word that the model has never seen is as high."""


def fresh(number):
    """Give a Greek sentence of six words, two of which no other sentence has."""
    letters = "".join("αβγδεκλμνπ"[int(digit)] for digit in str(number))
    return f"Το ζουρμπ{letters}ίνι είναι γκλ{letters}ικό σπίτι."


def texts(numbers):
    return [fresh(number) for number in numbers]


class Traffic:
    def __init__(self, service):
        self.service = service

    def collect(self, limit=1000, below=ALL):
        return self.service.put(M, {"collect": {"below": below, "limit": limit}})

    def tag(self, *sentences, **options):
        body = {"text": "\n".join(sentences), "presegmented": True, **options}
        return self.service.post(f"{M}/tag", body)

    def settle(self):
        collecting.BUFFER.flush()
        self.service.work()

    def send(self, *sentences):
        self.tag(*sentences)
        self.settle()

    def sentences(self):
        if not (home := self.service.get(M)["collected"]):
            return []
        found = self.service.get(f"{M}/corpus/sentences", document=home["document"], limit=200)
        return found["sentences"]

    def kept(self):
        return {sentence["text"] for sentence in self.sentences()}

    def counts(self):
        families = text_string_to_metric_families(self.service.get("/metrics").text)
        names = ("geiton_doubtful_sentences_total", "geiton_collected_sentences_total")
        return {
            sample.labels["outcome"]: sample.value
            for family in families
            for sample in family.samples
            if sample.name in names and sample.labels["model"] == "el" and sample.value
        }

    def stored(self):
        """Give all that Redis holds of the model, but for its versions."""
        client, model = self.service.store.connection.client, self.service.store.models.get("el")
        return {key: client.dump(key) for key in client.scan_iter(f"{model.keys.record}*")}

    def withdraw_requests(self):
        """Leave only the requests that have been handed out, as a new selection may."""
        store, model = self.service.store, self.service.store.models.get("el")
        for request in list(store.requests.queue(model)):
            store.transact(lambda t, r=request: store.requests.withdraw(t, model, r))


@pytest.fixture
def traffic(service, el, monkeypatch):
    """The buffer is emptied only when a test says so."""
    monkeypatch.setattr(collecting.TrafficBuffer, "_flush_forever", lambda _: None)
    monkeypatch.setattr(collecting, "BUFFER", collecting.TrafficBuffer())
    collecting.DOUBTFUL_SENTENCES.clear()
    service.put(M, {"loop": {"refit_after": 0, "unit": "word", "queue_size": 2}})
    return Traffic(service)


def test_nothing_is_stored_by_default(traffic, service):
    before = traffic.stored()
    traffic.send(fresh(1))
    assert traffic.stored() == before
    assert [service.get(M)[name] for name in ("collect", "collected")] == [None, None]
    assert traffic.counts() == {}


def test_the_thread_collects_without_being_told(service, el, monkeypatch):
    monkeypatch.setattr(collecting, "BUFFER", collecting.TrafficBuffer())
    traffic = Traffic(service)
    traffic.collect()
    traffic.tag(fresh(1))
    assert eventually(lambda: service.work() or traffic.kept()) == {fresh(1)}


def test_doubtful_sentences_join_the_pool_unlabelled_and_are_asked_about(traffic, service, sample):
    candidates = [sentence.text for sentence in sample[:5]] + texts(range(5))
    tagged = traffic.tag(*candidates)["sentences"]
    least = {s["text"]: min(word["confidence"] for word in s["words"]) for s in tagged}
    below = sum(sorted(least.values())[4:6]) / 2
    traffic.collect(below=below)
    traffic.send(*candidates)
    assert traffic.kept() == {text for text, confidence in least.items() if confidence < below}
    model = service.get(M)
    assert model["collected"]["sentences"] == 5
    assert (model["corpus"]["train"]["layers"], model["suggestions"]) == ({}, [])
    assert model["live"] == 1
    assert [request["document"] for request in service.claim("el", "eleni")] == ["collected"]
    assert traffic.counts() == {"queued": 5, "added": 5}


def test_only_traffic_while_it_is_on_is_collected(traffic, service):
    traffic.tag(fresh(1))
    traffic.collect()
    traffic.send(fresh(2))
    traffic.tag(fresh(3))
    collecting.BUFFER.flush()  # It now waits in Redis, and the next one in the process.
    traffic.tag(fresh(4))
    service.put(M, {"collect": None})
    assert service.store.collections.count_waiting(service.store.models.get("el")) == 0
    traffic.collect()
    traffic.settle()
    assert traffic.kept() == {fresh(2)}


def test_a_deleted_model_leaves_nothing_to_its_namesake(traffic, service, sample_model):
    traffic.collect()
    traffic.tag(fresh(1))
    collecting.BUFFER.flush()
    traffic.tag(fresh(2))
    old = service.get(M)["id"]
    service.delete(M)
    service.install(service.create("el", collect={"below": ALL, "limit": 100}), sample_model)
    traffic.settle()
    assert traffic.kept() == set()
    assert service.store.connection.client.keys(f"*{old}*") == []


def test_the_setting_is_checked_and_leaves_the_others_alone(traffic, service):
    before = service.get(M)
    assert traffic.collect(50, 0.5) == before | {"collect": {"below": 0.5, "limit": 50}}
    assert service.put(M, {"promotion": "manual"})["collect"] == {"below": 0.5, "limit": 50}
    for wrong in (
        *({"below": below, "limit": 5} for below in (0, 1.5, "0.5", None, True)),
        *({"below": 0.5, "limit": limit} for limit in (0, 2.5, 10**20)),
        *({"below": 0.5}, {"below": 0.5, "limit": 5, "more": 1}, True, []),
    ):
        service.put(M, {"collect": wrong}, status=422)
    service.put(M, {"collect": None, "expected": {"collect": None}}, status=409)
    assert service.get(M)["collect"] == {"below": 0.5, "limit": 50}


def test_repeats_and_what_the_corpus_has_or_holds_out_are_left_out(traffic, service):
    service.upload("el", fresh(1), "pool.txt")
    service.upload("el", fresh(2), "dev.txt", role="dev")
    service.upload("el", fresh(3), "test.txt", role="test")
    traffic.collect()
    alike = fresh(3).replace("Το", "το").replace(".", "!")
    traffic.send(*texts([1, 2, 3, 4, 4, 5, 6]), alike)
    assert traffic.counts() == {"known": 5, "queued": 3, "added": 3}
    ids = {sentence["text"]: sentence["id"] for sentence in traffic.sentences()}
    service.delete(f"{M}/corpus/sentences/{ids[fresh(5)]}")
    service.post(
        f"{M}/corpus/sentences/{ids[fresh(6)]}/split-word", {"word": 0, "forms": ["Τ", "ο"]}
    )
    traffic.send(*texts([4, 5, 6]))
    assert sorted(s["text"] for s in traffic.sentences()) == sorted(texts([4, 6]))


def test_foreign_sentences_and_junk_are_left_out(traffic):
    traffic.collect()
    long = " ".join([fresh(1)[:-1]] * 21)
    junk = [f"{fresh(2)} 1 2 3 4 5 6 7 8 9", long]
    traffic.tag("The quick brown fox jumps over the lazy dog.", *junk)
    traffic.service.post(f"{M}/tag", {"sentences": [[*fresh(3).split(), "α\x1bβ"]]})
    traffic.settle()
    assert traffic.counts() == {"foreign": 1, "unsuitable": 3}


def test_a_short_line_of_dialogue_is_no_junk(traffic):
    traffic.collect()
    traffic.send("«Είναι ζουρμπίνι;»", "«12, 13;»", "…")
    assert traffic.kept() == {"«Είναι ζουρμπίνι;»"}


def test_only_words_and_text_are_kept_of_what_a_caller_sends(traffic, service):
    traffic.collect()
    service.post(f"{M}/tag", {"documents": [{"id": "SECRET", "text": fresh(1), "by": "SECRET"}]})
    rows = [
        f"{n}\t{w}\tSECRET\tX\t_\t_\t_\t_\t_\tA=SECRET\n" for n, w in enumerate(fresh(2).split(), 1)
    ]
    body = f"# sent_id = SECRET\n# author = SECRET\n{''.join(rows)}\n"
    service.post(f"{M}/tag", content=body, headers={"Content-Type": "text/x-conllu"})
    traffic.settle()
    assert traffic.kept() == set(texts([1, 2]))
    assert "SECRET" not in service.get(f"{M}/corpus", format="jsonl").text
    assert "SECRET" not in service.get(f"{M}/corpus").text
    (change,) = service.get(f"{M}/corpus/changes")["changes"]
    assert change["summary"] == "Collected 2 sentences from live traffic."
    assert (change["source"], change.get("by"), change.get("token")) == ("collect", None, None)


def test_udpipe_is_live_traffic_unlike_tools_jobs_and_callers_who_opt_out(traffic, service):
    traffic.collect()
    form = {"model": "el", "tokenizer": "", "tagger": "", "data": fresh(1)}
    service.post("/integrations/udpipe/process", data=form)
    service.post("/integrations/doccano/el", {"text": fresh(2)})
    service.run("tag", "el", text=fresh(3))
    traffic.tag(fresh(4), traffic=False)
    plain = {"Content-Type": "text/plain"}
    service.post(f"{M}/tag?traffic=false", content=fresh(5), headers=plain)
    traffic.settle()
    assert traffic.kept() == {fresh(1)}


def test_a_token_that_came_whole_is_collected_as_its_words(traffic, service):
    traffic.collect()
    service.post(f"{M}/tag", {"sentences": [["Πάω", "στην", "ζουρμπίνα", "."]]})
    traffic.settle()
    (sentence,) = traffic.sentences()
    assert [word["form"] for word in sentence["words"]] == ["Πάω", "σ", "την", "ζουρμπίνα", "."]


def test_a_full_document_costs_redis_no_write_until_someone_answers(traffic, service):
    traffic.collect(limit=20)
    traffic.send(*texts(range(5)))
    first, before = traffic.kept(), traffic.stored()
    assert len(first) == 3
    traffic.send(*texts(range(5, 10)))
    assert traffic.stored() == before
    assert traffic.counts() == {"queued": 5, "added": 3, "declined": 2, "full": 5}
    (request,) = service.claim("el", "eleni")
    service.answer(request, "eleni", ["NOUN|*"])
    traffic.send(*texts(range(10, 15)))
    assert len(traffic.kept() - first) == 1
    assert traffic.kept() > first
    changes = service.get(f"{M}/corpus/changes")["changes"]
    assert [change["source"] for change in changes] == ["answer", "collect"]


def test_after_a_refit_new_sentences_replace_those_that_nobody_has_touched(
    traffic, service, sample_model, sample
):
    traffic.collect(limit=6 * 6)
    traffic.send(*texts(range(6)))
    service.run("select", "el", count=3, unit="sentence")
    answered, undone, held = service.claim("el", "eleni", 3)
    for request in (answered, undone):
        service.answer(request, "eleni", ["NOUN|*"] * len(request["targets"]))
    service.post(f"/v1/requests/{undone['id']}/undo", {"annotator": "eleni"})
    service.work()
    traffic.withdraw_requests()
    touched = {request["text"] for request in (answered, undone, held)}
    service.install("el", Tagger.from_bytes(sample_model).amend(sample[200:201]).to_bytes())
    traffic.send(*texts(range(10, 20)))
    assert traffic.kept() & set(texts(range(6))) == touched
    assert len(traffic.kept()) == 6 + 1
    assert traffic.counts()["replaced"] == 3
    service.answer(held, "eleni", ["NOUN|*"] * len(held["targets"]))


def test_a_sentence_that_selection_asks_about_meanwhile_stays(traffic, service, monkeypatch):
    traffic.collect(limit=6)
    traffic.send(fresh(1))
    traffic.withdraw_requests()
    traffic.collect(limit=7)
    requests, held = service.worker_store.requests, []

    def overtaken(*arguments, asked=requests.sentences_asked):
        found = asked(*arguments)
        if not held:
            service.run("select", "el", count=1)
            held.extend(service.claim("el", "eleni"))
        return found

    monkeypatch.setattr(requests, "sentences_asked", overtaken)
    traffic.send(fresh(2))
    assert traffic.kept() == {held[0]["text"]} == {fresh(1)}


def test_replaced_sentences_leave_nothing_behind(traffic, service):
    client, own = service.store.connection.client, service.store.models.get("el").keys

    def sizes():
        parts = {name: kind for name, kind in own.lasting().items() if ":corpus:" in name}
        size = {"hashes": client.hlen, "sorted_sets": client.zcard}
        return {name.rpartition(":")[2]: size[kind](name) for name, kind in parts.items()}

    seen = []
    for number in range(4):
        traffic.collect(limit=120 + number)
        traffic.send(*texts(range(20 * number, 20 * number + 20)))
        traffic.withdraw_requests()
        seen.append(sizes())
    assert traffic.kept() == set(texts(range(60, 80)))
    assert {name for name, size in seen[-1].items() if size != seen[0][name]} == {"records", "log"}
    assert service.get(f"{M}/corpus/sentences", form="σπίτι")["total"] == 20
    assert service.get(f"{M}/corpus/sentences", form=fresh(70).split()[1])["total"] == 1


def test_a_lower_limit_holds_from_the_next_sentence(traffic):
    traffic.collect(limit=60)
    traffic.send(*texts(range(10)))
    traffic.withdraw_requests()
    traffic.collect(limit=18)
    traffic.send(fresh(10))
    assert len(traffic.kept()) == 3
    assert fresh(10) in traffic.kept()


def test_several_processes_and_workers_at_once_stay_within_the_limit(
    traffic, service, sample_model
):
    traffic.collect(limit=100)
    tagger, model = Tagger.from_bytes(sample_model), service.store.models.get("el")

    def serve(number):
        own, buffer = Service(service.url, service.app), collecting.TrafficBuffer()
        for start in range(0, 12, 3):
            sentences = tagger.tokenizer.split(" ".join(texts(range(start, start + 3 + number))))
            buffer.add(own.store, model, tagger.analyse(sentences))
            buffer.flush()
            own.work("short")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(0, 8, 2)))
    service.work()
    assert len(traffic.sentences()) == len(traffic.kept()) == 100 // 6


def test_without_workers_a_bounded_number_wait_for_a_time(traffic, service, monkeypatch):
    for module in (collections, collecting):
        monkeypatch.setattr(module, "MAX_WAITING", 4)
    traffic.collect()
    for start in (0, 3, 6):
        traffic.tag(*texts(range(start, start + 3)))
        collecting.BUFFER.flush()
    key, client = service.store.models.get("el").keys.collecting, service.store.connection.client
    assert (client.zcard(key), client.ttl(key) > 0) == (4, True)
    assert service.store.jobs.depths()["short"] == 1
    assert traffic.counts() == {"queued": 4, "full": 5}


def test_tagging_goes_on_while_redis_is_full_or_stalls(traffic, service, monkeypatch):
    traffic.collect()
    traffic.send(fresh(0))
    client = service.store.connection.client
    client.config_set("maxmemory", 1)
    try:
        traffic.tag(fresh(1))
        collecting.BUFFER.flush()
    finally:
        client.config_set("maxmemory", 0)
    assert traffic.counts()["lost"] == 1

    stalled, over = threading.Event(), threading.Event()
    clock = service.store.requests.clock
    monkeypatch.setattr(
        service.store.requests, "clock", lambda: (stalled.set(), over.wait(), clock())[2]
    )
    monkeypatch.setattr(collecting, "MAX_BUFFERED_CHARACTERS", 2 * collecting.REQUEST_CHARACTERS)
    traffic.tag(fresh(2))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(collecting.BUFFER.flush)
        assert stalled.wait(60)
        try:
            for number in (3, 4, 5):
                traffic.tag(fresh(number))
        finally:
            over.set()
    traffic.settle()
    assert traffic.kept() == set(texts([0, 2, 3]))
    assert traffic.counts()["lost"] == 3


def test_the_corpus_limits_hold_and_no_job_fails(redis_url, traffic):
    traffic.service = Service(redis_url, max_corpus_words=10)
    traffic.collect()
    traffic.send(fresh(1))
    traffic.send(fresh(2))
    assert traffic.kept() == {fresh(1)}
    assert traffic.counts()["declined"] == 1
    assert ("collect", "failed") not in traffic.service.store.jobs.outcomes()


def test_traffic_takes_no_place_in_a_refits_sample_of_the_pool(traffic, service):
    service.upload("el", "\n".join(texts([1, 2])), "before.txt")
    traffic.collect()
    traffic.send(*texts(range(10, 110)))
    service.upload("el", "\n".join(texts([3, 4])), "after.txt")
    inputs = refits.gather(service.store, service.store.models.get("el"), raw_words=100)
    assert {each.text for each in inputs.sentences if not each.layers} == set(texts([1, 2, 3, 4]))


def test_a_refit_reads_a_collected_sentence_only_once_it_has_a_label(traffic, service):
    service.upload("el", fresh(0), "pool.txt")
    traffic.collect()
    traffic.send(*texts([1, 2]))
    labelled = traffic.sentences()[0]
    body = {"labels": [{"word": 1, "tag": "NOUN|*"}]}
    service.post(f"{M}/corpus/sentences/{labelled['id']}/labels", body)
    inputs = refits.gather(service.store, service.store.models.get("el"), raw_words=1000)
    assert [sentence.text for sentence in inputs.sentences] == [labelled["text"], fresh(0)]


def test_selection_finds_them_beside_a_pool_that_it_only_samples(traffic, service, monkeypatch):
    monkeypatch.setattr("geiton_worker.tasks.selecting.SAMPLE_WORDS", 24)
    service.upload("el", " ".join(texts(range(100, 400))), "pool.txt")
    traffic.collect()
    traffic.send(fresh(1))
    service.run("select", "el", count=20, unit="sentence")
    assert fresh(1) in [request["text"] for request in service.claim("el", "eleni", 20)]


def test_erasing_takes_the_text_out_and_collecting_goes_on(traffic, service):
    service.upload("el", fresh(0), "collected.txt")
    traffic.collect()
    traffic.send(fresh(1))
    assert service.get(M)["collected"]["document"] == "collected-2"
    service.delete(f"{M}/documents/collected-2")
    traffic.send(fresh(2))
    erased = service.result(service.post(f"{M}/corpus/erase"))
    assert (erased["sentences"], erased["versions"]) == (1, [])
    with service.store.corpora.open(service.store.models.get("el")) as ledger:
        assert [e.sentence.text for _, e in ledger.tables.entries.values()].count(fresh(1)) == 0
        assert len([term for term, _ in ledger.tables.postings.values("ζουρμπ*")]) == 2
    assert traffic.kept() == {fresh(2)}


@pytest.mark.parametrize("is_answered", [True, False])
def test_erasing_reaches_the_refits_of_a_round_if_they_could_read_the_sentence(
    traffic, service, is_answered
):
    traffic.collect()
    traffic.send(fresh(1))
    (request,) = service.claim("el", "eleni")
    if is_answered:
        service.answer(request, "eleni", ["NOUN|*"])
    revision = service.get(M)["revision"]
    traffic.send(fresh(2))
    service.delete(f"{M}/corpus/sentences/{request['sentence']}")
    with service.store.corpora.open(service.store.models.get("el")) as ledger:
        seal(ledger.tables, removals(ledger.tables, through=10**6))
        periods = Survey(ledger, lambda: ledger).periods
    assert any(revision in period for period in periods) == is_answered


@pytest.mark.parametrize("work", [None, "labels", "split-word"])
def test_erasing_a_round_that_was_taken_back_spares_refits_unless_people_had_worked_on_it(
    traffic, service, work
):
    traffic.collect()
    traffic.send(*texts([1, 2]))
    bodies = {
        "labels": {"labels": [{"word": 1, "tag": "NOUN|*"}]},
        "split-word": {"word": 0, "forms": ["Τ", "ο"]},
    }
    if work:
        service.post(f"{M}/corpus/sentences/{traffic.sentences()[0]['id']}/{work}", bodies[work])
    revision = service.get(M)["revision"]
    for change in service.get(f"{M}/corpus/changes")["changes"]:
        if change["source"] != "upload":
            service.post(f"{M}/corpus/changes/{change['change']}/undo")
    assert not traffic.kept()
    with service.store.corpora.open(service.store.models.get("el")) as ledger:
        periods = Survey(ledger, lambda: ledger).periods
    assert any(revision in period for period in periods) == bool(work)


def test_undoing_a_round_takes_back_all_but_the_labelled(traffic, service):
    traffic.collect()
    traffic.send(*texts([1, 2]))
    (request,) = service.claim("el", "eleni")
    service.answer(request, "eleni", ["NOUN|*"])
    traffic.send(fresh(3))
    (change,) = service.get(f"{M}/corpus/changes", source="collect")["changes"]
    service.post(f"{M}/corpus/changes/{change['change']}/undo")
    assert traffic.kept() == {request["text"]}
    traffic.send(fresh(4))
    assert traffic.kept() == {request["text"], fresh(4)}


def test_a_role_given_to_the_document_does_not_reach_later_sentences(traffic, service):
    traffic.collect()
    traffic.send(fresh(1))
    service.call("PATCH", f"{M}/documents/collected", {"role": "test"})
    traffic.send(fresh(2))
    assert {s["text"]: s["role"] for s in traffic.sentences()} == {
        fresh(1): "test",
        fresh(2): "train",
    }


def test_who_may_turn_it_on_read_it_and_take_it_back(redis_url, traffic):
    traffic.service = admin = Service(redis_url, admin_token="a" * 24)
    admin.http.headers["Authorization"] = f"Bearer {'a' * 24}"
    tagger, annotator = (
        {"Authorization": f"Bearer {admin.post('/v1/tokens', {'name': s, 'scope': s})['token']}"}
        for s in ("tag", "annotate")
    )
    admin.put(M, {"collect": {"below": ALL, "limit": 9}}, headers=annotator, status=403)
    traffic.collect()
    admin.post(f"{M}/tag", {"text": fresh(1)}, headers=tagger)
    traffic.settle()
    admin.call("GET", f"{M}/corpus", headers=tagger, status=403)
    assert fresh(1) in admin.call("GET", f"{M}/corpus", headers=annotator).text
    (change,) = admin.get(f"{M}/corpus/changes")["changes"]
    admin.post(f"{M}/corpus/changes/{change['change']}/undo", headers=annotator, status=403)


def test_a_backup_carries_the_setting_and_the_limit_still_holds(traffic, service):
    traffic.collect(limit=12)
    traffic.send(fresh(1))
    backup.back_up(service.store, file := io.BytesIO())
    service.store.connection.client.flushall()
    backup.restore(Store(service.url), file, "backup.zip")
    traffic.send(*texts([2, 3]))
    assert len(traffic.kept()) == 2
    assert fresh(1) in traffic.kept()


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.text("αβ.# _=|-1\u200c\xa0\u2028\x85\x0b\x00", min_size=1, max_size=4), max_size=3)
)
def test_whatever_is_collected_can_be_exported_and_read_again(traffic, service, odd):
    traffic.collect()
    words = [*fresh(1).split(), *odd]
    service.http.post(f"{M}/tag", json={"sentences": [words]})
    service.http.post(f"{M}/tag", json={"text": " ".join(words)})
    collecting.BUFFER.flush()
    service.work("short")
    exported = formats.read(service.get(f"{M}/corpus").content, "x.conllu", GREEK)
    with service.store.corpora.open(service.store.models.get("el")) as ledger:
        assert [s.forms for s in exported] == [e.sentence.forms for e in ledger.scan()] != []
