import unicodedata

import pytest

from geiton.active.selection import STRATEGIES, UNITS, select
from geiton.corpus import Sentence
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


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("strategy", STRATEGIES)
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
        assert len(question.targets) == (whole if unit == "sentence" else 1)


@pytest.mark.parametrize("engine", ["learned", "classic"])
@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "random"])
def test_a_strategy_finds_more_errors_than_chance(gold, corpus, tagger, strategy, engine):
    if engine == "classic":
        tagger = Tagger.fit(corpus, CLASSIC, quick=True)
    chosen = select(tagger, corpus, count=60, strategy=strategy)
    drawn = select(tagger, corpus, count=600, strategy="random")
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
    varied = select(None, pool, count=100, settings=GREEK)
    drawn = select(None, pool, count=100, strategy="random")
    assert {"το", "και", "."} <= {form.lower() for form in forms(varied, pool)[:30]}
    assert len({gold[s].tags[i] for s, i in places(varied)}) > len(
        {gold[s].tags[i] for s, i in places(drawn)}
    )


def test_a_common_unknown_word_comes_before_a_rare_one(tagger):
    starts = ["Είδα", "Βρήκαμε", "Θέλει", "Πήρε", "Ζητούν", "Έφερε"]
    pool = unlabelled("Είδα κουκουβάγιες .", *(f"{start} καρακάξες ." for start in starts))
    asked = forms(select(tagger, pool, count=20), pool)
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
    first = select(tagger, corpus, count=30)
    exclude = {}
    for sentence, index in places(first):
        exclude.setdefault(sentence, set()).add(index)
    second = select(tagger, corpus, count=30, exclude=exclude)
    at_once = select(tagger, corpus, count=60)
    assert not set(places(first)) & set(places(second))
    assert len(set(places(second)) & set(places(at_once))) >= 25


def test_a_sentence_question_covers_what_is_not_yet_wholly_known(tagger):
    sentence = Sentence.of(["Η", "γάτα", "τρώει", "."], [None, "NOUN|*", None, "PUNCT"])
    [question] = select(tagger, [sentence], count=5, unit="sentence", exclude={0: [2]})
    assert question.targets == (0, 1)


def test_a_reason_names_the_word_and_the_rival_tags(tagger, corpus):
    [question] = select(tagger, corpus, count=1, strategy="margin")
    [form] = forms([question], corpus)
    assert question.reason.startswith(f"“{form}” could be ")


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("tags", [["X", "X"], ["DET", "NOUN"], ["NOUN|*", None], [None, None]])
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
        ({"count": -1}, r"count \(-1\)"),
        ({"exclude": {0: [99]}}, "no word 99 in sentence 0"),
    ],
)
def test_a_bad_option_is_named(corpus, options, message):
    with pytest.raises(InvalidInputError, match=message):
        select(None, corpus, **{"count": 1} | options)
