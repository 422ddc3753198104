"""The lemmatizer's stored table, and its cache of answers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import modelfile
from geiton.kernels import lemmas as kernels
from geiton.lemmas import Lemmatizer
from geiton.lemmas.cache import AnswerCache
from geiton.lemmas.guessing import Answers
from geiton.vocabulary import Vocabulary
from tests.core.tagger.test_lemmas import (
    NOUNS,
    VERBS,
    answers,
    labelled,
    lemma,
    lemmatizer,
    listed_with,
)

CORPUS = f"{NOUNS}\n{VERBS}"
WORDS = ["πόρτες", "ΜΕΛΙΤΖΑΝΕΣ", "κατέστρεψε", "έβρεξαν", "γάτες-πόρτες", "Κότες"]
TAGS = ["N", "N", "V", "V", "N", "new"]


@pytest.fixture(
    scope="module",
    params=["", listed_with(CORPUS, "μελιτζάνα καταστρέφω βρέχω")],
    ids=["plain", "listed"],
)
def fitted(request):
    return lemmatizer(CORPUS, listed=request.param)


def parts_of(known):
    return modelfile.unpack(modelfile.pack(known.save()), "the sample").arrays


def loaded(parts, like):
    stored = modelfile.unpack(modelfile.pack(parts), "the sample")
    return Lemmatizer.load(stored, Vocabulary(None), like.lexicon, lambda _: [])


@pytest.mark.parametrize("corrections", ["", "ω/N/ω γάτες/N/γατί\nα/N/α γάτες/V/γατί πόρτες/N/x"])
def test_the_stored_table_is_the_one_that_would_be_derived(fitted, corrections):
    known = fitted.amend(labelled(corrections), lambda _: [])
    parts = parts_of(known)
    without_table = {name: part for name, part in parts.items() if not name.startswith("table/")}
    assert len(without_table) < len(parts)
    for again in (loaded(parts, known), loaded(without_table, known)):
        assert answers(again, [WORDS], TAGS, 5) == answers(known, [WORDS], TAGS, 5)
        assert modelfile.pack(again.save()) == modelfile.pack(parts)


def test_only_a_correction_or_a_fitted_sentence_reads_the_entries(fitted):
    broken = loaded(parts_of(fitted) | {"entries": b"[1]"}, fitted)
    assert answers(broken, [WORDS], TAGS, 5) == answers(fitted, [WORDS], TAGS, 5)
    own = labelled(NOUNS)[0]
    with pytest.raises(modelfile.DamagedModelError, match="entries"):
        answers(broken, [own.forms], own.tags)
    with pytest.raises(modelfile.DamagedModelError, match="entries"):
        broken.amend(labelled("γάτες/N/γατί"), lambda _: [])


INDICES = {
    "rows": (kernels.ROW, "start end lemma tag"),
    "lemmas": (kernels.LEMMA, "start end"),
    "rules": (kernels.RULE, "cut added end"),
    "changes": (kernels.CHANGE, "cut added end row"),
    "endings": (kernels.ENDING, "row rule whole"),
    "groups": (kernels.GROUP, " ".join(kernels.GROUP.names[2:-2])),
}


@pytest.mark.parametrize("value", [-1, 100_000])
def test_an_index_out_of_range_is_refused(fitted, value):
    parts = parts_of(fitted)
    cells = [
        (part, (-1, kind.names.index(name)))
        for part, (kind, names) in INDICES.items()
        for name in names.split()
    ]
    for part, cell in [*cells, ("lemma_order", 0), ("buckets", 0)]:
        wrong = parts[f"table/{part}"].copy()
        wrong[cell] = value
        with pytest.raises(modelfile.DamagedModelError, match=part):
            loaded(parts | {f"table/{part}": wrong}, fitted)


def test_a_table_with_a_part_cut_short_is_refused(fitted):
    parts = parts_of(fitted)
    for name, part in parts.items():
        if name.startswith("table/") and len(part):
            with pytest.raises(modelfile.DamagedModelError):
                loaded(parts | {name: part[: len(part) // 2]}, fitted)


def test_the_word_list_is_asked_with_a_capital_in_any_script():
    corpus = "Двери/N/дверь Кошки/N/кошка"
    for listed, expected in [("Моника дверь", "Моника"), ("моника дверь", "моника")]:
        found = answers(lemmatizer(corpus, listed=listed), [["это", "Моника"]], ["N", "N"])
        assert found[1][0] == expected


@pytest.mark.parametrize("form", ["", "\n", "Α\nΒ", "\ud800α"], ids=range(4))
def test_an_odd_form_does_not_shift_the_others(fitted, form):
    found = answers(fitted, [[form, "ΠΟΡΤΕΣ"]], ["N", "N"])
    assert found[1][0] == lemma(fitted, "ΠΟΡΤΕΣ", "N") == "πόρτα"


def ask(cache, keys, computed):
    def compute(places):
        computed.extend(keys[place] for place in places)
        found = Answers.blank(len(places))
        found.lemmas[:] = [str(keys[place]) for place in places]
        return found

    return cache.get(np.array(keys, np.int64), compute).lemmas.tolist()


KEYS = st.lists(st.integers(0, 30) | st.integers(0, 2**62), min_size=1, max_size=20)


@given(st.lists(KEYS, max_size=12), st.sampled_from([1, 25, 1_000]))
def test_the_cache_gives_each_key_its_own_answer_and_works_it_out_once_while_there_is_room(
    batches, most
):
    cache, computed = AnswerCache(most), []
    for keys in batches:
        assert ask(cache, keys, computed) == list(map(str, keys))
        assert len(cache._keys) <= max(most, 20)
    assert most < 1_000 or len(computed) == len(set(computed))


def test_the_cache_recovers_from_an_interrupted_call():
    cache = AnswerCache(100)
    ask(cache, [1, 2], [])
    with pytest.raises(ZeroDivisionError):
        cache.get(np.array([2, 3, 4]), lambda _: 1 / 0)
    assert ask(cache, [4, 3, 2, 1], []) == ["4", "3", "2", "1"]


def test_threads_may_share_the_cache():
    cache, batches = AnswerCache(200), np.random.default_rng(0).integers(0, 500, (200, 30)).tolist()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda keys: ask(cache, keys, []), batches))
    assert found == [list(map(str, keys)) for keys in batches]
