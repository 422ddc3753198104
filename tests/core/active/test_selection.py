import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import entities
from geiton.active.reasons import explain, percent
from geiton.active.selection import select
from geiton.active.strategies import (
    STRATEGIES,
    TAG_UNITS,
    Ranking,
    StaticScore,
    Strategy,
    span_targets,
)
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.settings import Settings
from geiton.tagger import Tagger
from tests.core.active.conftest import CLASSIC, GREEK


def places(questions):
    return [(question.sentence, index) for question in questions for index in question.targets]


def forms(questions, sentences):
    return [sentences[sentence].forms[index] for sentence, index in places(questions)]


def unlabelled(*texts):
    return [Sentence.of(text.split()) for text in texts]


def error_rate(tagger, questions, gold):
    tagged = tagger.tag([sentence.forms for sentence in gold])
    wrong = [tagged[s][i].tag != gold[s].tags[i] for s, i in places(questions)]
    return sum(wrong) / len(wrong)


@pytest.mark.parametrize("unit", TAG_UNITS)
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.slow
def test_questions_are_distinct_unlabelled_explained_and_best_first(tagger, corpus, strategy, unit):
    questions = select(tagger, corpus, count=12, unit=unit, strategy=strategy, settings=CLASSIC)
    assert len(questions) == 12
    assert len(set(places(questions))) == len(places(questions))
    assert all(corpus[sentence].tags[index] is None for sentence, index in places(questions))
    assert all(question.reason.endswith(".") for question in questions)
    scores = [question.score for question in questions]
    assert scores == sorted(scores, reverse=True)
    for question in questions:
        whole = len(corpus[question.sentence].forms)
        sizes = {"word": [1], "sentence": [whole], "partial": range(1, whole)}
        assert len(question.targets) in sizes[unit]


@pytest.mark.parametrize("engine", ["learned", "classic"])
@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "random"])
@pytest.mark.slow
def test_a_strategy_finds_more_errors_than_chance(gold, corpus, tagger, strategy, engine):
    if engine == "classic":
        tagger = Tagger.fit(corpus, CLASSIC, quick=True)
    chosen = select(tagger, corpus, unit="word", count=60, strategy=strategy)
    drawn = select(tagger, corpus, unit="word", count=600, strategy="random")
    assert error_rate(tagger, chosen, gold) > error_rate(tagger, drawn, gold) + 0.15


def test_the_seed_alone_decides_a_random_batch(corpus):
    first, again, other = (
        select(None, corpus, count=10, strategy="random", seed=seed) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_random_sentences_are_of_every_length():
    sentences = [
        Sentence.of(f"{'α' * (number % 20)}{'β' * (number // 20)}{'γ' * i}δ" for i in range(size))
        for number, size in enumerate([1, 9] * 200)
    ]
    questions = select(None, sentences, count=100, unit="sentence", strategy="random")
    assert 35 <= sum(len(question.targets) == 9 for question in questions) <= 65


def test_a_first_batch_is_common_and_varied(gold):
    pool = [sentence.unlabelled() for sentence in gold]
    varied = select(None, pool, unit="word", count=100, settings=GREEK)
    drawn = select(None, pool, unit="word", count=100, strategy="random")
    assert {"το", "και", "."} <= {form.lower() for form in forms(varied, pool)[:30]}
    assert len({gold[s].tags[i] for s, i in places(varied)}) > len(
        {gold[s].tags[i] for s, i in places(drawn)}
    )


def test_a_common_unknown_word_comes_before_a_rare_one(tagger):
    starts = ["Είδα", "Βρήκαμε", "Θέλει", "Πήρε", "Ζητούν", "Έφερε"]
    pool = unlabelled("Είδα κουκουβάγιες .", *(f"{start} καρακάξες ." for start in starts))
    asked = forms(select(tagger, pool, unit="word", count=20), pool)
    assert asked.index("καρακάξες") < asked.index("κουκουβάγιες")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_batch_holds_no_near_duplicates(tagger, strategy):
    text = "Το τρένο των 8 φεύγει σήμερα από την Πάτρα ."
    copies = [text, text.replace("8", "11"), text.lower(), unicodedata.normalize("NFD", text)]
    pool = unlabelled(*copies, text.replace("Πάτρα", "Άρτα"), "Βρέχει πολύ .")
    by_sentence = select(tagger, pool, count=9, unit="sentence", strategy=strategy)
    assert sorted(question.sentence == 5 for question in by_sentence) == [False, True]
    by_word = select(tagger, pool, count=99, unit="word", strategy=strategy)
    assert [index for _, index in places(by_word)].count(4) == 1


def test_words_that_were_asked_about_are_not_asked_again(tagger, corpus):
    first = select(tagger, corpus, unit="word", count=30)
    exclude = {}
    for sentence, index in places(first):
        exclude.setdefault(sentence, set()).add(index)
    second = select(tagger, corpus, unit="word", count=30, exclude=exclude)
    at_once = select(tagger, corpus, unit="word", count=60)
    assert not set(places(first)) & set(places(second))
    assert len(set(places(second)) & set(places(at_once))) >= 25


def test_a_sentence_question_covers_what_is_not_yet_wholly_known(tagger):
    sentence = Sentence.of(["Η", "γάτα", "τρώει", "."], [None, "NOUN|*", None, "PUNCT"])
    [question] = select(tagger, [sentence], count=5, unit="sentence", exclude={0: [2]})
    assert question.targets == (0, 1)


def test_a_reason_names_the_word_and_the_rival_tags(tagger, corpus):
    [question] = select(tagger, corpus, unit="word", count=1, strategy="margin")
    [form] = forms([question], corpus)
    assert question.reason.startswith(f"“{form}” could be ")


@pytest.mark.parametrize("unit", TAG_UNITS)
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("tags", [["X", "X"], ["DET", "NOUN"], ["NOUN|*", None], [None, None]])
@pytest.mark.slow
def test_a_model_with_next_to_no_labels_still_asks(tags, strategy, unit):
    corpus = [Sentence.of(["η", "γάτα"], tags), *unlabelled("ο σκύλος", "", "βρέχει")]
    tagger = Tagger.fit(corpus, CLASSIC, quick=True) if any(tags) else None
    assert len(select(tagger, corpus, count=2, unit=unit, strategy=strategy)) == 2


def test_with_nothing_left_to_label_there_are_no_questions(tagger, gold, corpus):
    assert select(tagger, gold, count=5) == select(None, [], count=5) == []
    assert select(tagger, corpus, count=0) == []


def test_entities_are_asked_by_sentence_and_never_in_part():
    tags = ["O", "O", "B-LOC", "I-LOC"]
    known = [Sentence.of([verb, "στη", "Νέα", "Υόρκη"], tags) for verb in ("Ζει", "Πήγε", "Μένω")]
    tagger = Tagger.fit(known, Settings(task="entities", engine="classic"), quick=True)
    pool = unlabelled("Ζούμε στη Νέα Υόρκη")
    assert [question.targets for question in select(tagger, pool, count=9)] == [(0, 1, 2, 3)]
    by_word = select(tagger, pool, count=9, unit="word")
    assert sorted(question.targets for question in by_word) == [(0,), (1,), (2, 3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "best"}, "no strategy 'best'. Use one of: default, random"),
        ({"unit": "page"}, "no unit 'page'. Use one of: word, sentence"),
        ({"within": [999]}, "`within` must index the 265 sentences"),
        ({"sample_words": 0}, "at least one word"),
        ({"count": -1}, r"count \(-1\)"),
        ({"exclude": {0: [99]}}, "no word 99 in sentence 0"),
    ],
)
def test_a_bad_option_is_named(corpus, options, message):
    with pytest.raises(InvalidInputError, match=message):
        select(None, corpus, **{"count": 1} | options)


def test_the_usual_unit_asks_a_sentence_once_about_its_likeliest_errors(tagger, corpus, gold):
    questions = select(tagger, corpus, count=40)
    assert len({question.sentence for question in questions}) == 40
    tagged = tagger.tag([sentence.forms for sentence in gold])
    assert all(tagged[s][i].confidence < 0.95 for s, i in places(questions))
    left = [
        tagged[q.sentence][i].tag != tag
        for q in questions
        for i, tag in enumerate(gold[q.sentence].tags)
        if i not in q.targets
    ]
    assert error_rate(tagger, questions, gold) > sum(left) / len(left) + 0.2


@pytest.mark.parametrize("unit", TAG_UNITS)
@pytest.mark.parametrize("strategy", ["default", "random"])
def test_a_repeated_sentence_is_asked_about_once(tagger, strategy, unit):
    text = "Βρέχει στην Άρτα"
    pool = unlabelled(text, unicodedata.normalize("NFD", text), text)
    exclude, asked = {}, []
    while questions := select(tagger, pool, count=1, unit=unit, strategy=strategy, exclude=exclude):
        exclude.setdefault(questions[0].sentence, set()).update(questions[0].targets)
        asked += places(questions)
    assert sorted(asked) == [(0, 0), (0, 1), (0, 2)]
    answered = [*pool[:2], pool[2].with_tags(["VERB", "ADP", None])]
    assert places(select(tagger, answered, count=9, unit=unit, strategy=strategy)) == [(0, 2)]


def test_questions_can_be_limited_to_some_sentences(tagger, corpus):
    questions = select(tagger, corpus, count=99, unit="sentence", within=[3, 70, 71])
    assert sorted(question.sentence for question in questions) == [70, 71]


def test_of_a_large_pool_only_a_sample_is_tagged_and_each_batch_has_a_new_one(
    tagger, corpus, monkeypatch
):
    real_predict, tagged = Tagger.predict, []

    def watched(self, sentences):
        tagged.append(sum(map(len, sentences)))
        return real_predict(self, sentences)

    monkeypatch.setattr(Tagger, "predict", watched)
    first = select(tagger, corpus, count=99, unit="sentence", sample_words=200)
    assert 200 <= tagged[0] < 230
    assert all(corpus[q.sentence].labelled == 0 for q in first)
    assert all(len(q.targets) == len(corpus[q.sentence].forms) for q in first)
    exclude = {first[0].sentence: first[0].targets}
    second = select(tagger, corpus, count=99, unit="sentence", sample_words=200, exclude=exclude)
    assert len({q.sentence for q in first} & {q.sentence for q in second}) < len(first) / 2


def test_a_reason_follows_the_tagger_that_is_shown(tagger, corpus, gold):
    later = Tagger.fit(gold[:90], GREEK, quick=True)
    for question in select(tagger, corpus, unit="word", count=20, within=range(90, len(corpus))):
        for shown in (tagger, later):
            [words] = shown.tag([corpus[question.sentence].forms], alternatives=4)
            reason = explain(words, question.targets, question.note)
            assert percent(words[question.targets[0]].confidence) in reason
            assert shown is later or reason == question.reason


def test_a_question_leaves_out_the_labelled_part_of_an_entity_and_avoids_an_asked_one():
    tags = ["O", "O", "B-LOC", "I-LOC"]
    known = [Sentence.of([verb, "στη", "Νέα", "Υόρκη"], tags) for verb in ("Ζει", "Πήγε", "Μένω")]
    tagger = Tagger.fit(known, Settings(task="entities", engine="classic"), quick=True)
    half = Sentence.of(["Ζούμε", "στη", "Νέα", "Υόρκη"], ["O", "O", "B-LOC", None])
    for unit in TAG_UNITS:
        for strategy in ("default", "random"):
            options = {"count": 9, "unit": unit, "strategy": strategy}
            assert [q.targets for q in select(tagger, [half], **options)] == [(3,)]
            questions = select(tagger, [half.unlabelled()], exclude={0: [2]}, **options)
            assert {index for _, index in places(questions)} <= {0, 1}


columns = st.lists(st.sampled_from(["O", "B-LOC", "I-LOC", "I-PER", None]), min_size=8, max_size=8)


@given(columns, st.sets(st.integers(0, 7)))
def test_widened_targets_cut_no_entity(tags, targets):
    widened = set(span_targets([None] * 8, [tags], targets))
    spans = [set(range(start, end)) for start, end, _ in entities.spans(tags)]
    assert widened == targets.union(*(span for span in spans if span & targets))


@given(columns, st.lists(columns, max_size=3), st.sets(st.integers(0, 7)))
def test_widened_targets_end_only_at_a_label_or_at_every_guess_s_edge(held, guesses, targets):
    widened = set(span_targets(held, guesses, targets))
    assert widened >= {word for word in targets if not held[word]}
    assert not any(held[word] for word in widened)
    for start, end, _ in (span for guess in guesses for span in entities.spans(guess)):
        for word in range(start + 1, end):
            assert held[word] or held[word - 1] or (word in widened) == (word - 1 in widened)


def test_with_a_base_a_common_word_is_checked_however_sure_the_base_is(gold):
    sentences = [sentence.unlabelled() for sentence in gold[150:]]
    based = Tagger.fit([], CLASSIC, base=[gold[:150]])
    questions = select(based, sentences, unit="word", count=15)
    full_stop = questions[forms(questions, sentences).index(".")]
    assert "The base's tag for “.” may not be yours." in full_stop.reason
    own = Tagger.fit(gold[:150], CLASSIC)
    assert "." not in forms(select(own, sentences, unit="word", count=15), sentences)


def test_a_base_is_doubted_most_in_the_tags_that_answers_have_contradicted():
    def pairs(tag, *words):
        return [Sentence.of([word, "."], [tag, "PUNCT"]) for word in words]

    base = (pairs("PART", "δεν", "μην", "όχι") + pairs("ADP", "από", "για", "με")) * 9
    answers = pairs("ADV", "δεν", "μην") + pairs("ADP", "από", "για")
    pool = [Sentence.of(["με", "."], [None, "PUNCT"]), Sentence.of(["όχι", "."], [None, "PUNCT"])]
    tagger = Tagger.fit(answers, CLASSIC, base=[base], quick=True)
    first, second = select(tagger, pool + answers, unit="word", count=2)
    assert first.sentence == 1
    assert first.score > 1.5 * second.score


def test_partial_asks_about_a_base_s_sure_word_once_an_answer_has_contradicted_its_tag():
    forms = ["από", "όχι", "για", "."]
    base = [
        *(Sentence.of([word, "."], ["PART", "PUNCT"]) for word in ("δεν", "όχι")),
        *(Sentence.of([word, "."], ["ADP", "PUNCT"]) for word in ("από", "για")),
    ]
    answers = [Sentence.of(["δεν", "."], ["ADV", "PUNCT"]), *base[2:]]
    tagger = Tagger.fit(answers, CLASSIC, base=[base * 9], quick=True)
    [question] = select(tagger, [Sentence.of(forms), *answers], count=1, unit="partial")
    assert 1 in question.targets
    assert "The base's tag for “όχι” may not be yours." in question.reason


def test_lemma_questions_are_about_wrong_lemmas_and_take_each_form_once(gold):
    tagger = Tagger.fit(gold[:100], CLASSIC, quick=True)
    sentences = [*gold[:100], *(sentence.with_lemmas(()) for sentence in gold[100:])]
    tagged = tagger.tag([sentence.forms for sentence in gold])

    def wrong(questions):
        found = [tagged[s][i].lemma != gold[s].lemmas[i] for s, i in places(questions)]
        return sum(found) / len(found)

    questions = select(tagger, sentences, count=50, unit="lemma")
    drawn = select(tagger, sentences, count=400, unit="lemma", strategy="random")
    assert wrong(questions) > wrong(drawn) + 0.15
    assert all(s >= 100 for s, _ in places(questions))
    assert len({(gold[s].forms[i].lower(), gold[s].tags[i]) for s, i in places(drawn)}) == 400
    [(sentence, index)] = places(questions[:1])
    assert f"is “{tagged[sentence][index].lemma}”." in questions[0].reason


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("with_tagger", [True, False])
def test_lemmas_can_be_asked_for_before_any_is_known(strategy, with_tagger):
    corpus = [Sentence.of([form, "γάτα"], ["DET", "NOUN"]) for form in ("η", "μια")]
    tagger = Tagger.fit(corpus, CLASSIC, quick=True) if with_tagger else None
    options = {"count": 9, "unit": "lemma", "strategy": strategy}
    assert sorted(forms(select(tagger, corpus, **options), corpus)) == ["γάτα", "η", "μια"]
    assert "γάτα" not in forms(select(tagger, corpus, exclude={0: [1]}, **options), corpus)


def test_a_new_strategy_needs_only_an_entry_in_the_registry(tagger, corpus, monkeypatch):
    longest_first = Strategy(
        "Longest",
        "the longest words",
        lambda pool: Ranking(
            StaticScore(np.array([len(f) for s in pool.words.sentences for f in s.forms], "f"))
        ),
    )
    monkeypatch.setitem(STRATEGIES, "longest", longest_first)
    [form] = forms(select(tagger, corpus, unit="word", count=1, strategy="longest"), corpus)
    assert len(form) == max(len(form) for sentence in corpus[60:] for form in sentence.forms)
