import contextlib
import hashlib
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geiton
from geiton import Tagger, modelfile
from geiton.errors import InvalidInputError, LimitError, NotFoundError
from tests.core.tagger.conftest import words_of


@pytest.fixture(scope="module")
def data(tiny):
    return tiny.to_bytes()


@pytest.fixture(scope="module")
def parts(data):
    return modelfile.unpack(data, "the sample").arrays


def sealed(body, version=modelfile.FORMAT, size=None):
    """Make a file whose checksum is right, whatever it holds."""
    header = struct.pack("<8sIQ", modelfile.MAGIC, version, len(body) if size is None else size)
    stream = zlib.compress(body) if version < 3 else body
    return header + hashlib.sha256(header + stream).digest() + stream


def test_a_saved_tagger_comes_back_the_same(greek, unseen, tmp_path):
    greek.save(tmp_path / "el.geiton")
    loaded = geiton.load(tmp_path / "el.geiton")
    options = {"alternatives": 2, "neighbors": 2}
    assert loaded.tag(words_of(unseen), **options) == greek.tag(words_of(unseen), **options)
    assert (loaded.settings, loaded.held_out_accuracy) == (greek.settings, greek.held_out_accuracy)
    assert loaded.to_bytes() == greek.to_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["el.geiton"]


def test_writing_over_a_file_does_not_touch_the_tagger_that_came_from_it(tiny, tmp_path):
    tiny.save(path := tmp_path / "el.geiton")
    loaded = geiton.load(path)
    path.write_bytes(b"another model")
    assert loaded.to_bytes() == tiny.to_bytes()


def test_a_mapped_file_may_be_replaced_and_is_never_written(tiny, greek, data, tmp_path):
    tiny.save(path := tmp_path / "el.geiton")
    mapped = Tagger.load(path, mapped=True)
    mapped.amend([geiton.Sentence.of(["γάτα"], ["VERB"])]).tag([["γάτα"]], neighbors=1)
    assert path.read_bytes() == data
    greek.save(path)
    assert mapped.to_bytes() == data


def test_a_tagger_has_its_files_checksum_until_it_changes(tiny, data):
    loaded = Tagger.from_bytes(data)
    assert loaded.checksum == data[20:52].hex()
    assert tiny.checksum is None
    assert loaded.amend([geiton.Sentence.of(["γάτα"], ["VERB"])]).checksum is None


def test_a_wrong_path_is_named(tiny, tmp_path):
    with pytest.raises(NotFoundError, match="nowhere"):
        geiton.load(tmp_path / "nowhere")
    with pytest.raises(InvalidInputError, match="Cannot read"):
        geiton.load(tmp_path)
    with pytest.raises(InvalidInputError, match="Cannot write"):
        tiny.save(tmp_path / "nowhere" / "el.geiton")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "not a Geiton model"),
        (b"# text = a corpus\n", "not a Geiton model"),
        (sealed(b"", version=modelfile.FORMAT + 1), "Upgrade Geiton"),
        (sealed(bytes(10**6), size=100), "size is not the one"),
        (sealed(bytes(10**6), version=2, size=100), "size is not the one"),
        (sealed(bytes(10), version=2, size=100), "size is not the one"),
        (sealed(b"short"), "table of contents"),
        (sealed(struct.pack("<Q", 32) + b'{"a":{"kind":"|O","shape":[1]}} '), "table of contents"),
        (sealed(struct.pack("<Q", 32) + b'{"a":{"kind":"<f4","shape":[9]}}'), "table of contents"),
        (modelfile.pack({}), "summary is missing"),
    ],
    ids=range(10),
)
def test_what_is_not_a_model_is_refused_with_its_cause(file, message):
    with pytest.raises(InvalidInputError, match=rf"el\.geiton.*{message}"):
        Tagger.from_bytes(file, "el.geiton")


def test_a_file_that_would_unpack_too_far_is_refused_unread():
    with pytest.raises(LimitError, match="unpacked size"):
        Tagger.from_bytes(sealed(b"", size=2**40))


@given(st.lists(st.tuples(st.sampled_from([0, 1, 63, 2**16, 200_000]), st.booleans()), max_size=4))
def test_parts_of_any_size_come_back_aligned(kinds):
    rng = np.random.default_rng(0)
    contents = {
        str(number): rng.random(size).astype(np.float16) if is_noise else np.ones(size, np.int32)
        for number, (size, is_noise) in enumerate(kinds)
    }
    found = modelfile.unpack(modelfile.pack(contents), "parts").arrays
    assert found.keys() == contents.keys()
    for name, array in found.items():
        np.testing.assert_array_equal(array, contents[name], strict=True)
        assert not array.size or array.ctypes.data % 64 == 0


@given(st.floats(0, 1, exclude_max=True))
def test_a_changed_bit_or_a_cut_is_noticed(data, share):
    at = int(share * len(data))
    for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
        with pytest.raises(InvalidInputError, match=r"checksum|not a Geiton model"):
            Tagger.from_bytes(damaged)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("engine/voters", lambda voters: voters + 10_000),
        ("engine/voters", lambda voters: -voters - 1),
        ("engine/points", lambda points: points[:-1]),
        ("engine/points", lambda points: points * np.float16("nan")),
        ("engine/features", lambda hashes: hashes[::-1]),
        ("engine/features", lambda hashes: -hashes),
        ("engine/levels", lambda levels: levels[:, :-1]),
        ("engine/directions", lambda directions: directions.astype(np.float64)),
        ("texts/lengths", lambda lengths: lengths[:-1]),
        ("sources/values", lambda _: []),
        ("forms/spelled", lambda codes: codes + 10_000),
        ("lengths", lambda lengths: lengths + 1),
        ("forms/codes", lambda codes: codes + 10_000),
        ("forms/values", lambda values: values.tobytes().replace(b'["', b'["' + b"a" * 10**5, 1)),
        ("forms/values", lambda values: values.tobytes().replace(b'["', b'["\\ud800', 1)),
        ("tags/values", lambda values: values.tobytes().replace(b'["', b'["A\\t', 1)),
        ("engine/derived/labels", lambda labels: labels[:-1]),
        ("summary", lambda _: b"[" * 100_000),
        ("tokenizer", lambda _: b"\xff"),
    ],
)
def test_wrong_contents_under_a_right_checksum_are_refused(parts, part, change):
    part = part if part in parts else f"layers/morphology/{part}"
    with pytest.raises(InvalidInputError, match="damaged"):
        Tagger.from_bytes(modelfile.pack(parts | {part: change(parts[part])}))


def test_a_missing_part_is_refused_or_derived_again(parts, data):
    for part in parts:
        try:
            tagger = Tagger.from_bytes(
                modelfile.pack({k: v for k, v in parts.items() if k != part})
            )
        except modelfile.DamagedModelError as error:
            assert "missing" in str(error), part  # noqa: PT017
        else:
            assert tagger.to_bytes() == data, part


def test_any_part_may_be_empty_or_zero_without_a_crash(parts):
    for part, value in parts.items():
        for changed in (value[:0], np.zeros_like(value)):
            with contextlib.suppress(modelfile.DamagedModelError):
                tagger = Tagger.from_bytes(modelfile.pack(parts | {part: changed}))
                assert 0 <= tagger.tag([["γάτα"]], neighbors=1)[0][0].confidence <= 1
