"""`geiton train` keeps dev and test sentences out, and `evaluate` says what a model has seen."""

import json
import re
from dataclasses import replace

import geiton
from geiton import Settings
from geiton.formats import conllu
from tests.service.test_tagging_commands import run


def written(path, sentences):
    path.write_text("".join(conllu.write(sentences, Settings())), encoding="utf-8")
    return path


def test_held_out_sentences_are_not_learned_and_seen_ones_are_reported(sample, tmp_path):
    own, dev, marked, model = sample[:8], sample[8:10], sample[10:12], tmp_path / "el.geiton"
    roles = [replace(marked[0], role="dev"), replace(marked[1], role="test")]
    corpus = written(tmp_path / "corpus.conllu", [*own, *dev, *roles, *marked])
    run("train", corpus, "--dev", written(tmp_path / "dev.conllu", dev), "--out", model)
    assert geiton.load(model).seen(sample[:12]) == [True] * 8 + [False] * 4

    fair, mixed = tmp_path / "dev.conllu", written(tmp_path / "mixed.conllu", [*own[:3], *dev])
    accuracy = json.loads(run("evaluate", model, fair, "--output", "json"))["accuracy"]
    report = json.loads(run("evaluate", model, mixed, "--output", "json"))
    assert (report["seen"], report["unseen"]["accuracy"]) == (3, accuracy)
    assert re.search(
        rf"seen in training.*\n\w+ +3 +5 +{accuracy:.2%}", run("evaluate", model, mixed)
    )
    assert "seen" not in run("evaluate", model, fair)
