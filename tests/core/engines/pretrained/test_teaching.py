"""The pretrained engine as a teacher, with a base, and in 8 bits."""

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec import structs

import geiton
from geiton import Source, Tagger, modelfile, teaching
from geiton_service.cli import geiton as command
from tests.core.engines.pretrained.tiny import settings_for, torch
from tests.fixtures import as_conllu

# isort: split
# Without PyTorch, importing `tiny` skips these tests before this one can fail.
from geiton.engines.pretrained import transformer


def test_one_command_teaches_and_goes_on_after_ctrl_c(encoder, sample, tmp_path, monkeypatch):
    (tmp_path / "labels.conllu").write_bytes(as_conllu(sample[:8]))
    (tmp_path / "raw.txt").write_text("\n\n".join(s.text for s in sample[8:40]), "utf-8")
    monkeypatch.chdir(tmp_path)
    arguments = f"teach labels.conllu raw.txt --language el --out el.geiton --encoder {encoder}"

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(teaching.Distillation, "fit_student", interrupt)
        assert "Run the same command" in CliRunner().invoke(command, arguments).stderr
    monkeypatch.setattr(teaching.Distillation, "fit_teacher", interrupt)
    monkeypatch.setattr(teaching, "guess", interrupt)
    assert "Wrote el.geiton" in CliRunner().invoke(command, arguments).stdout
    student = geiton.load("el.geiton")
    assert student.settings.engine == "learned"
    assert Source(str(encoder), "teacher") in student.sources
    assert not (tmp_path / "el.geiton.teaching").exists()


def test_a_pretrained_model_is_a_base_for_another(tagger, settings, sample):
    tuned = Tagger.fit(sample[150:155], settings, base=[tagger], quick=True)
    assert tuned.base_examples == tagger.examples
    assert geiton.evaluate(Tagger.from_bytes(tuned.to_bytes()), sample[160:200]).upos > 0.7


def test_a_quantised_layer_survives_one_huge_channel():
    torch.manual_seed(0)
    model, inputs = torch.nn.Sequential(torch.nn.Linear(64, 32)), torch.randn(2, 20, 64)
    inputs[..., 3] *= 200
    with torch.no_grad():
        model[0].weight[:, 3] /= 200
        exact = model(inputs)
        transformer.quantise(model, lambda: model(inputs[0]))
        assert isinstance(model[0], transformer.QuantisedLinear)
        assert (model(inputs) - exact).std() < 0.03 * exact.std()


def test_8_bits_give_nearly_the_same_vectors(encoder, sample):
    if not transformer.is_fast():
        pytest.skip("This processor has no VNNI instructions.")
    options = (settings_for(encoder, quantised=choice).pretrained for choice in (True, False))
    quick, exact = (
        transformer.load_transformer(transformer.pin(each))
        .encode([s.forms for s in sample[:9]])
        .astype(float)
        for each in options
    )
    assert 0 < np.abs(quick - exact).mean() < 0.05 * exact.std()


def test_a_model_from_before_the_choice_keeps_32_bits(tagger, monkeypatch):
    pack, part = modelfile.pack, "layers/morphology/engine/pretrained/options"
    older = structs.replace(tagger.settings.pretrained, quantised=None)
    monkeypatch.setattr(modelfile, "pack", lambda parts: pack({**parts, part: older}))
    assert Tagger.from_bytes(tagger.to_bytes()).engine.settings.pretrained.quantised is False
