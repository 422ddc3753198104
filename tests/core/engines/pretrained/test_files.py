"""Which encoders are taken, and that a model gets the very one that it was trained with."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from geiton.document import Sentence
from geiton.errors import InvalidInputError, UnavailableError
from geiton.settings import Settings, read_settings
from geiton.tagger import Tagger
from tests import needs
from tests.core.engines.pretrained.tiny import save_encoder, settings_for, torch, transformers

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CAT = [["Η", "γάτα", "κοιμάται"]]


@pytest.fixture
def folder(encoder, tmp_path):
    return shutil.copytree(encoder, tmp_path / "copy")


@pytest.fixture
def fit(sample):
    return lambda encoder, **options: Tagger.fit(
        sample[:5], settings_for(encoder, **options), quick=True
    )


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Put commits of `tests/tiny` where the Hub's client keeps its downloads, with no network."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub" / "models--tests--tiny"

    def commit(seed):
        snapshot = save_encoder(repository / "snapshots" / (str(seed) * 40), seed=seed)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(snapshot.name)
        return snapshot

    return commit


def configure(folder, **values):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def test_a_model_keeps_its_revision_when_the_encoder_moves_on(publish, fit):
    first = publish(1)
    old = fit("tests/tiny")
    publish(2)
    assert fit("tests/tiny").settings.pretrained.revision == "2" * 40
    loaded = Tagger.from_bytes(old.to_bytes())
    assert loaded.settings.pretrained.revision == "1" * 40
    assert loaded.tag(CAT, neighbors=1) == old.tag(CAT, neighbors=1)
    shutil.rmtree(first)
    with pytest.raises(UnavailableError, match="Cannot fetch the encoder tests/tiny"):
        Tagger.from_bytes(old.to_bytes())


def test_a_model_refuses_a_folder_that_has_changed_or_gone(folder, fit):
    data = fit(folder).to_bytes()
    save_encoder(folder, seed=1)
    with pytest.raises(InvalidInputError, match="Put the earlier files back"):
        Tagger.from_bytes(data)
    shutil.rmtree(folder)
    with pytest.raises(InvalidInputError, match=f"There is no folder {folder}"):
        Tagger.from_bytes(data)


def test_a_relative_folder_is_found_again_from_elsewhere(folder, fit, monkeypatch):
    monkeypatch.chdir(folder.parent)
    data = fit(folder.name).to_bytes()
    monkeypatch.chdir(folder)
    assert Tagger.from_bytes(data).settings.pretrained.encoder == str(folder)


def test_a_model_finds_its_folder_in_another_place(folder, fit, monkeypatch):
    tagger = fit(folder)
    data, tags = tagger.to_bytes(), tagger.tag(CAT)
    moved = folder.rename(folder.with_name("moved"))
    monkeypatch.setenv("GEITON_ENCODERS", f"tests/tiny,{moved}")
    assert Tagger.from_bytes(data).tag(CAT) == tags


def test_pickled_weights_are_refused(folder, fit):
    torch.save({}, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InvalidInputError, match="pickled weights"):
        fit(folder)


def test_settings_cannot_lead_the_loader_to_a_pickle(folder, fit):
    weights = transformers.AutoModel.from_pretrained(folder).state_dict()
    torch.save(weights, folder / "adapter_model.bin")
    configure(folder, transformers_weights="adapter_model.bin")
    with pytest.raises(InvalidInputError, match="Cannot load the encoder"):
        fit(folder)


def test_an_encoders_own_code_is_never_run(folder, fit):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    configure(folder, model_type="own", auto_map=classes)
    with pytest.raises(InvalidInputError, match="no code of its own"):
        fit(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"model_type": "gpt2"}, "is a gpt2 model, not a text encoder"),
        ({"num_hidden_layers": 12}, "lacks weights"),
        ({"num_hidden_layers": 10**9}, "layers"),
        ({"intermediate_size": 10**9}, "more weights than its files hold"),
        ({"vocab_size": 20}, "Use the tokenizer that they were trained with"),
        ({"quantization_config": {"quant_method": "gptq"}}, "is quantised"),
    ],
)
def test_an_unsuitable_encoder_is_explained(folder, fit, values, cause):
    configure(folder, **values)
    with pytest.raises(InvalidInputError, match=cause):
        fit(folder)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_or_missing_is_explained(folder, fit, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(InvalidInputError, match="It must be whole"):
        fit(folder)
    (folder / name).unlink()
    with pytest.raises(InvalidInputError, match=f"has no {name}"):
        fit(folder)


def test_a_layer_that_is_not_there_is_named(encoder, fit):
    with pytest.raises(InvalidInputError, match=r"no layer 4. Its `layers` are 0 to 3"):
        fit(encoder, layers=(2, 4))


def test_a_name_that_cannot_be_one_is_explained(publish, fit):
    with pytest.raises(InvalidInputError, match="neither a folder nor an encoder"):
        fit("XLM-R base")


@pytest.mark.parametrize(
    ("status", "code", "error", "cause"),
    [
        (404, "RepoNotFound", InvalidInputError, "neither a folder nor an encoder"),
        (404, "RevisionNotFound", InvalidInputError, "has no revision 'v2'"),
        (403, "GatedRepo", InvalidInputError, "needs HF_TOKEN"),
        (403, "", UnavailableError, "Cannot fetch the encoder tests/tiny"),
    ],
)
def test_a_refusal_by_the_hub_is_explained(publish, fit, monkeypatch, status, code, error, cause):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        # The hub's client may send a request of its own before ours.
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr(
            "huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{hub.server_port}"
        )
        with pytest.raises(error, match=cause):
            fit("tests/tiny", revision="v2")
        hub.shutdown()


@pytest.mark.parametrize("revision", ["../../main", "a/../b", "/main", ""])
def test_a_revision_is_no_path(revision):
    with pytest.raises(InvalidInputError, match="revision"):
        read_settings({"pretrained": {"revision": revision}})


def test_the_owner_of_a_machine_can_list_its_encoders(tagger, publish, fit, monkeypatch):
    publish(1)
    monkeypatch.setenv("GEITON_ENCODERS", "tests/tiny, tests/other")
    assert fit("tests/tiny").examples
    with pytest.raises(InvalidInputError, match="GEITON_ENCODERS allows tests/tiny, tests/other"):
        Tagger.from_bytes(tagger.to_bytes())


def test_a_real_encoder_by_name_knows_words_that_the_corpus_lacks():
    words = {
        "COLOUR": "red green blue yellow black pink",
        "ANIMAL": "dog cat horse sheep lion mouse",
    }
    corpus = [Sentence.of([w], [tag]) for tag, forms in words.items() for w in forms.split()]
    settings = settings_for(SMALL_ENCODER)
    try:
        tagger = Tagger.fit(corpus, Settings(engine="pretrained", pretrained=settings.pretrained))
    except UnavailableError:
        needs.missing(f"the encoder {SMALL_ENCODER}")
    new = ["purple", "brown", "grey", "white", "tiger", "goat", "cow", "rabbit"]
    tagged = Tagger.from_bytes(tagger.to_bytes()).tag([[form] for form in new])
    assert [word.tag for [word] in tagged] == ["COLOUR"] * 4 + ["ANIMAL"] * 4
    assert len(tagger.settings.pretrained.revision) == 40
