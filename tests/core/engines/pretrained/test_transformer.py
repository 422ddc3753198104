import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.errors import InvalidInputError
from tests.core.engines.pretrained.tiny import (
    POSITIONS,
    save_encoder,
    settings_for,
    torch,
    transformers,
)

# isort: split
# Without PyTorch, the import above skips these tests before this one can fail.
from geiton.engines.pretrained.transformer import choose_device, load_transformer, pin, windows

CAT = ["Η", "γάτα", "κοιμάται", "."]


def load(encoder, **options):
    return load_transformer(pin(settings_for(encoder, **options).pretrained))


def plain_vectors(encoder, forms, layers):
    """What transformers itself gives, with all the layers and no batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    pieces = tokenizer(forms, is_split_into_words=True, return_tensors="pt")
    with torch.no_grad():
        model = transformers.AutoModel.from_pretrained(encoder)
        model = model.encoder if model.config.is_encoder_decoder else model
        states = model(pieces.input_ids, output_hidden_states=True).hidden_states
    mean = sum(states[layer][0] for layer in layers).numpy() / len(layers)
    spans = [pieces.word_to_tokens(word) for word in range(len(forms))]
    return np.array([[*mean[first], *mean[end - 1]] for first, end in spans])


@pytest.mark.parametrize("kind", ["Bert", "XLMRoberta", "DistilBert", "ModernBert", "T5"])
def test_a_word_is_its_first_and_last_piece_whatever_shares_its_batch(tmp_path, kind):
    encoder = save_encoder(tmp_path, kind=kind)
    found = load(encoder, layers=(1, 2), quantised=False).encode([["Ναι"], CAT, CAT * 3])
    np.testing.assert_allclose(found[1:5], plain_vectors(encoder, CAT, (1, 2)), atol=0.005)


def test_layers_above_those_used_are_not_run(encoder):
    transformer, ran = load(encoder, layers=(1,)), []
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda module, *_: ran.append(type(module).__name__)
    )
    with hook:
        transformer.encode([CAT])
    assert ran.count("BertLayer") == 1


@given(st.integers(0, 300), st.integers(1, 70))
def test_windows_keep_every_piece_once_with_context(length, size):
    found = list(windows(length, size))
    assert [piece for window in found for piece in window.kept] == list(range(length))
    for read, kept in found:
        assert len(read) == min(size, length)
        assert read.start <= max(kept.start - size // 4, 0)
        assert read.stop >= min(kept.stop + size // 4, length)


def test_a_sentence_longer_than_the_window_is_read_to_its_end(encoder):
    forms = ["το"] * 5 * POSITIONS + CAT
    transformer = load(encoder)
    found = transformer.encode([forms])
    # The last window has room for the 14 pieces of the last words and 46 more.
    np.testing.assert_allclose(found[-4:], transformer.encode([forms[-50:]])[-4:], atol=0.005)
    assert np.abs(found).sum(axis=1).min() > 1


@pytest.mark.parametrize("odd", ["\u200b", "\u00ad", " ", "", "\x00", "😀"])
def test_a_word_without_pieces_is_unknown_and_shifts_no_other(encoder, odd):
    found, unknown = (load(encoder).encode([["Η", word, "γάτα"]]) for word in (odd, "猫"))
    np.testing.assert_array_equal(found, unknown)


@given(st.lists(st.text(st.characters(), max_size=200), min_size=1, max_size=8))
def test_any_words_get_a_vector_each(encoder, forms):
    found = load(encoder).encode([[*forms, "\ud83d", "10 000", "[SEP]"]])
    assert found.shape == (len(forms) + 3, 32)
    assert np.isfinite(found).all()


def test_a_gpu_is_chosen_when_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device() == "cuda"
    monkeypatch.setenv("GEITON_ENCODER_DEVICE", "CPU")
    assert choose_device() == "cpu"


def test_a_device_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setenv("GEITON_ENCODER_DEVICE", "gpu")
    with pytest.raises(InvalidInputError, match=r"cannot be 'gpu'. PyTorch finds cpu"):
        choose_device()
