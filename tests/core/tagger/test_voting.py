"""The neighbours that a word lists are those that decided it."""

from collections import Counter

import pytest

from geiton import Sentence, Settings, Tagger
from geiton.errors import InvalidInputError
from geiton.settings import read_settings
from tests.core.tagger.conftest import labelled, words_of

SETTINGS = {
    "learned": {},
    "majority": {"learned": {"k": 4, "votes": "majority", "search": "exact"}},
    "classic": {"engine": "classic"},
    "classic, tied": {"engine": "classic", "classic": {"k": 2, "votes": "majority"}},
    "classic, many": {"engine": "classic", "classic": {"k": 200, "metric": "overlap"}},
}


def sums(word):
    totals = Counter()
    for neighbor in word.neighbors:
        totals[neighbor.tag] += neighbor.vote
    return totals


def flat(tagger, sentences, neighbors=32):
    return [
        word for words in tagger.tag(words_of(sentences), neighbors=neighbors) for word in words
    ]


def partly(sentence):
    """Keep only the part of speech of every other word."""
    tags = enumerate(sentence.tags)
    return sentence.with_tags(f"{tag.split('|')[0]}|*" if at % 2 else tag for at, tag in tags)


@pytest.fixture(scope="module", params=SETTINGS)
def tagger(request, seen):
    settings = read_settings({"language": "el", **SETTINGS[request.param]})
    return Tagger.fit([*seen[:100], *map(partly, seen[100:130])], settings, quick=True)


@pytest.mark.slow
def test_the_tag_with_the_largest_sum_of_listed_votes_is_the_words(tagger, seen, unseen):
    changes = [*seen[130:150], *map(partly, seen[150:170]), *(s.unlabelled() for s in seen[:20])]
    for each in (tagger, tagger.amend(changes)):
        for word in flat(each, [*unseen[:60], *seen[120:160]]):
            totals = sums(word)
            if len({n.label or n.tag for n in word.neighbors}) < 32:  # Else some found no place.
                assert sum(totals.values()) == pytest.approx(1, abs=1e-4)
            assert totals.pop(word.tag) > max(totals.values(), default=0)


def test_asking_for_neighbours_changes_no_tag_and_fewer_are_the_first_of_more(tagger, unseen):
    plain, few, voters, more = (flat(tagger, unseen[:8], count) for count in (0, 2, 32, 40))
    assert [(w.tag, w.confidence) for w in plain] == [(w.tag, w.confidence) for w in voters]
    assert [word.neighbors for word in few] == [word.neighbors[:2] for word in voters]
    for word, longer in zip(voters, more, strict=True):
        assert longer.neighbors[: len(word.neighbors)] == word.neighbors
        assert len({(n.words, n.index) for n in longer.neighbors}) == 40
        assert sums(longer) == sums(word)


def test_a_partly_labelled_neighbour_shows_its_label_and_the_tag_that_it_voted_for(tagger, unseen):
    partial = [n for word in flat(tagger, unseen) for n in word.neighbors if n.label]
    assert partial
    assert all(n.label == f"{n.tag.split('|')[0]}|*" and n.tag in tagger.tags for n in partial)


def test_a_label_on_the_very_word_has_the_whole_vote_and_says_so(tagger):
    sentence = labelled("Η/INTJ γάτα τρέχει")
    first, second, _ = flat(tagger.amend([sentence]), [sentence])
    assert (first.decided_by, second.decided_by) == ("label", None)
    assert (first.neighbors[0].words, first.neighbors[0].vote) == (sentence.forms, 1)
    assert {neighbor.vote for neighbor in first.neighbors[1:]} == {0}


@pytest.mark.parametrize("engine", ["learned", "classic"])
def test_the_voters_of_a_common_word_stand_for_all_its_examples(engine):
    corpus = [labelled(f"λέξη{number}/NOUN και/CCONJ") for number in range(90)]
    settings = read_settings({"engine": engine, "learned": {"k": 32}})
    _, word = flat(Tagger.fit(corpus, settings, quick=True), [Sentence.of(["άλλη", "και"])])
    assert sum(n.stands_for for n in word.neighbors if n.tag == "CCONJ") == 90


def test_a_correction_of_a_rare_form_carries_by_the_vote_of_its_own_examples(greek):
    amended = greek.amend([labelled("Είδα τον Ζορμπά/HERO χθες .")])
    word = flat(amended, [labelled("Το σπίτι του Ζορμπά .")])[3]
    assert (word.tag, word.decided_by) == ("HERO", "correction")
    assert [(n.form, n.vote) for n in word.neighbors if n.vote] == [("Ζορμπά", 1)]


def test_a_valid_sequence_that_overrules_the_vote_says_so():
    corpus = [labelled(f"Ann/B-PER Lee/I-PER lives/O in/O town{n}/O") for n in range(9)]
    tagger = Tagger.fit(corpus, Settings(task="entities"))
    sentence = labelled("in Lee/I-PER")
    word = flat(tagger.amend([sentence]), [sentence])[0]
    assert (word.tag, word.decided_by, sums(word).most_common(1)[0][0]) == (
        "B-PER",
        "sequence",
        "O",
    )
    assert {word.decided_by for word in flat(tagger, [labelled("Ann Lee lives")])} == {None}


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 33}, {"votes": "linear"}, {"decay": 0}])
def test_a_vote_that_cannot_be_held_or_listed_is_refused(options):
    with pytest.raises(InvalidInputError, match=f"learned.{next(iter(options))}"):
        read_settings({"learned": options})


def test_several_answers_overrule_a_bases_habit_and_one_slip_does_not(greek, seen, unseen):
    based = Tagger.fit([], greek.settings, base=[greek])

    def share_retagged(form, count):
        having = [sentence for sentence in seen if form in sentence.forms][:count]
        answers = [s.with_tags("X" if f == form else None for f in s.forms) for s in having]
        tags = [w.tag for w in flat(based.amend(answers), unseen) if w.form == form]
        return tags.count("X") / len(tags)

    assert share_retagged("και", 11) == 1
    assert share_retagged("το", 1) < 0.3
