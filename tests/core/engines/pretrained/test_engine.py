import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from geiton import modelfile
from geiton.active.audit import audit
from geiton.active.selection import select
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.evaluation import evaluate
from geiton.tagger import Tagger
from tests.core.engines.pretrained.tiny import save_encoder, settings_for, torch
from tests.fixtures import GREEK, Server, as_conllu

CAT = ["Η", "γάτα", "κοιμάται", "."]


def words(sentences):
    return [sentence.forms for sentence in sentences]


def test_tags_come_from_neighbours(tagger, sample):
    assert evaluate(tagger, sample[150:200]).upos > 0.7
    [[article, *_]] = tagger.tag([CAT], neighbors=3)
    assert article.upos == "DET"
    assert article.neighbors[0].tag == article.tag


def test_another_encoder_gives_other_points(settings, sample, tmp_path):
    other = settings_for(save_encoder(tmp_path / "other", seed=1))
    taggers = [Tagger.fit(sample[:10], each, quick=True) for each in (settings, other)]
    first, second = (tagger.predict([CAT], vectors=True).vectors for tagger in taggers)
    assert not np.allclose(first, second, atol=0.01)


def test_a_refit_encodes_only_the_new_sentences(settings, sample, encoded):
    first = Tagger.fit(sample[:40], settings)
    assert len(encoded) == len(set(encoded)) == 40
    encoded.clear()
    assert Tagger.fit(sample[:40], settings).to_bytes() == first.to_bytes()
    Tagger.fit(sample[:42], settings, quick=True)
    assert sorted(encoded) == sorted(words(sample[40:42]))


def test_without_a_cache_a_fit_encodes_once_and_learns_the_same(
    settings, sample, encoded, monkeypatch
):
    cached = Tagger.fit(sample[:10], settings, quick=True)
    monkeypatch.setenv("GEITON_VECTOR_CACHE_BYTES", "0")
    assert Tagger.fit(sample[:10], settings, quick=True).to_bytes() == cached.to_bytes()
    assert len(encoded) == 20


def test_a_cache_size_in_other_units_is_explained(settings, sample, monkeypatch):
    monkeypatch.setenv("GEITON_VECTOR_CACHE_BYTES", "2GB")
    with pytest.raises(InvalidInputError, match="Give a number of bytes"):
        Tagger.fit(sample[:2], settings)


def test_tagging_encodes_once_a_call_and_leaves_no_trace(tagger, encoded, cache_folder):
    for _ in range(2):
        tagger.tag([CAT], neighbors=2)
    assert encoded == [tuple(CAT)] * 2
    assert not cache_folder.exists()


def test_a_cancelled_fit_keeps_what_it_has_encoded(settings, sample, encoded):
    def cancel(done, step):
        if step == "encoding morphology" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Tagger.fit(sample, settings, progress=cancel, quick=True)
    assert 0 < len(encoded) < len(sample)
    Tagger.fit(sample, settings, quick=True)
    assert len(encoded) == len(set(encoded))


def test_one_label_is_enough(settings):
    tagger = Tagger.fit([Sentence.of(["γάτα"], ["NOUN"]), Sentence.of(CAT)], settings)
    assert [[word.tag for word in found] for found in tagger.tag([[], CAT])] == [[], ["NOUN"] * 4]


def test_the_longest_sentence_is_tagged(tagger):
    [tagged] = tagger.tag([["και", "μετά"] * 999 + ["χα" * 1_000, "\u200b"]])
    assert len(tagged) == 2_000
    assert tagged[1_500].upos == "CCONJ"


def test_an_amendment_is_a_neighbour_and_survives_the_model_file(tagger):
    amended = tagger.amend([Sentence.of(CAT, [None, "ANIMAL", None, None])])
    loaded = Tagger.from_bytes(amended.to_bytes())
    assert loaded.tag([[*CAT[:3], "!"]])[0][1].tag == "ANIMAL"
    assert loaded.to_bytes() == amended.to_bytes()
    assert loaded.amend([Sentence.of(CAT)]).tag([CAT]) == tagger.tag([CAT])


def test_a_model_file_that_does_not_fit_its_encoder_is_refused(tagger):
    contents = dict(modelfile.unpack(tagger.to_bytes(), "it").arrays)
    for name in ("pretrained/centre", "pretrained/scale", "weights/dense"):
        part = f"layers/morphology/engine/{name}"
        with pytest.raises(modelfile.DamagedModelError):
            Tagger.from_bytes(modelfile.pack(contents | {part: contents[part][1:]}))


def test_an_audit_finds_a_wrong_label_and_encodes_the_corpus_once(settings, sample, encoded):
    corpus = list(sample[:40])
    corpus[3] = corpus[3].with_tags([*corpus[3].tags[:-1], "ADV"])
    suspects = audit(corpus, settings)
    assert (3, "ADV", "PUNCT") in [(s.sentence, s.tag, s.suggestion) for s in suspects[:5]]
    assert len(encoded) == 40


def test_rounds_of_selection_encode_the_pool_once(tagger, settings, sample, encoded):
    pool = [sentence.unlabelled() for sentence in sample[150:180]]
    for seed in (0, 1):
        assert len(select(tagger, pool, count=5, settings=settings, seed=seed)) == 5
    assert len(encoded) == len(pool)


def test_a_pupil_learns_from_its_guesses_and_needs_no_encoder(tagger, sample, encoded):
    corpus = [*sample[:25], *(sentence.unlabelled() for sentence in sample[25:150])]
    alone = Tagger.fit(corpus, GREEK, quick=True)
    pupil = Tagger.fit(corpus, GREEK, quick=True, teacher=tagger)
    encoded.clear()
    before, after = (evaluate(each, sample[150:]).accuracy for each in (alone, pupil))
    assert after > before + 0.03
    assert pupil.examples == alone.examples
    assert not encoded


def test_threads_share_a_tagger(tagger, sample):
    batches = [words(sample[first : first + 3]) for first in range(150, 198, 3)]

    def tag(batch):
        return tagger.tag(batch, neighbors=1)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tag, batches)) == list(map(tag, batches))


def test_a_forked_child_tags_after_its_parent_has_used_threads(tagger, sample):
    def tags():
        return tagger.predict(words(sample[150:200])).candidates[:, 0].tolist()

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        expected = tags()
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(tags() != expected)
        )
        child.start()
        child.join(120)
        child.kill()
    finally:
        torch.set_num_threads(threads)
    assert child.exitcode == 0


def test_a_worker_trains_and_the_api_tags_and_shows_the_revision(encoder, sample, tmp_path):
    with Server(tmp_path, "--no-demo") as server:
        model = server.create(engine="pretrained", pretrained={"encoder": str(encoder)})
        server.upload(model, as_conllu(sample[:20]))
        server.run("train", model)
        with ThreadPoolExecutor(4) as pool:
            tagged = list(pool.map(server.tags, [model] * 4, [CAT] * 4))
        [version] = server.get(f"/v1/models/{model}/versions")["versions"]
    assert [tags[-1] for tags in tagged] == ["PUNCT"] * 4
    assert version["settings"]["pretrained"]["revision"].startswith("sha256:")


WITHOUT_PYTORCH = """
import sys
sys.modules.update(torch=None, transformers=None, huggingface_hub=None)
import geiton_service.app, geiton_worker.tasks
from geiton_service.cli import main
main()
"""


def test_without_the_extra_the_rest_imports_and_the_engine_names_it(tagger, tmp_path):
    tagger.save(tmp_path / "model")
    command = [sys.executable, "-c", WITHOUT_PYTORCH, "tag", tmp_path / "model"]
    done = subprocess.run(command, input="Ναι.", capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: The pretrained engine needs the 'pretrained' extra, ")
