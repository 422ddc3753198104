"""Metrics of live traffic by model."""

import pytest
from more_itertools import chunked
from prometheus_client.parser import text_string_to_metric_families

from geiton.formats import output
from geiton_service.http.drift import DOUBTFUL

TEXT = "Το ζουρμπίνι πήγε στην πόλη. The quick brown fox jumps over the lazy dog. Ναι."


def traffic_of(api, model, layer="morphology"):
    return {
        sample.name.removeprefix("geiton_traffic_").removesuffix("_total"): sample.value
        for family in text_string_to_metric_families(api.get("/metrics").text)
        for sample in family.samples
        if sample.labels == {"model": model, "layer": layer} and sample.name.endswith("_total")
    }


def counted(*replies):
    """Work the metrics out from what the callers were told."""
    sentences = [sentence for reply in replies for sentence in reply["sentences"]]
    words = [word for sentence in sentences for word in sentence["words"]]
    counts = {
        "words": len(words),
        "confidence": sum(word["confidence"] for word in words),
        "doubtful_words": sum(word["confidence"] < DOUBTFUL for word in words),
        "unknown_words": sum(not word["known"] for word in words),
        "sentences": len(sentences),
        "foreign_sentences": sum(sentence.get("foreign", False) for sentence in sentences),
    }
    return pytest.approx(counts, rel=1e-4)


@pytest.fixture
def model(service, sample_model):
    service.install(name := service.create(), sample_model)
    return name


def test_the_metrics_agree_with_the_replies(service, model, monkeypatch):
    reply = service.post(f"/v1/models/{model}/tag", {"text": TEXT})
    assert traffic_of(service, model) == counted(reply)
    assert all(traffic_of(service, model).values())
    documents = [{"id": number, "text": TEXT} for number in range(5)]
    monkeypatch.setattr(output, "batches", lambda given: chunked(given, 2))
    many = service.post(f"/v1/models/{model}/tag", {"documents": documents})
    service.post(f"/v1/models/{model}/tag", {"text": ""})
    assert traffic_of(service, model) == counted(reply, *many["documents"])


def test_udpipe_counts_and_an_annotation_tool_or_a_probe_does_not(service, model):
    service.post(f"/integrations/doccano/{model}", {"text": TEXT})
    service.post(f"/v1/models/{model}/tag", {"text": TEXT, "traffic": False})
    assert traffic_of(service, model) == {}
    service.post(
        "/integrations/udpipe/process",
        data={"model": model, "tokenizer": "", "tagger": "", "data": TEXT},
    )
    assert traffic_of(service, model)["sentences"] == 3


def test_another_layer_is_counted_apart(service, model):
    reply = service.post(f"/v1/models/{model}/tag", {"text": TEXT, "layers": ["lemmas"]})
    total = sum(word["lemma_confidence"] for s in reply["sentences"] for word in s["words"])
    assert traffic_of(service, model, "lemmas")["confidence"] == pytest.approx(total, rel=1e-4)
    assert traffic_of(service, model) == {}
