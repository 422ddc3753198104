"""Splits and joins keep CoNLL-U's other columns, and a valid tree."""

import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from geiton import formats
from geiton.errors import GeitonError
from geiton.formats import conllu
from geiton.settings import Settings
from geiton_server.corpus import edits
from geiton_server.corpus.history import words_labelled_by_people
from tests.needs import corpus_file
from tests.server.test_ledger import Corpus

PARSED = """\
# sent_id = a
# text = Ann eats figs and Bo dates
1 Ann Ann PROPN NNP _ 2 nsubj 2:nsubj _
2 eats eat VERB VBZ _ 0 root 0:root _
3 figs fig NOUN NNS _ 2 obj 2:obj Gloss=fig
4 and and CCONJ CC _ 5 cc 5.1:cc _
5 Bo Bo PROPN NNP _ 2 conj 5.1:nsubj _
5.1 eats eat VERB VBZ _ _ _ 2:conj _
6 dates date NOUN NNS _ 5 orphan 5.1:obj _

# sent_id = b
# note = overheard
# text = Don't
1-2 Don't _ _ _ _ _ _ _ _
1 Do do AUX VB _ 0 root 0:root _
2 n't not PART RB _ 1 advmod 1:advmod _
"""


@pytest.fixture
def corpus():
    lines = [line if line[:1] == "#" else line.replace(" ", "\t") for line in PARSED.splitlines()]
    corpus = Corpus()
    corpus.upload(*formats.read("\n".join(lines).encode(), "a.conllu", Settings()))
    return corpus


def rows(corpus, place, *columns):
    written = conllu.rows_of(corpus.entries[corpus.id(place)].sentence, Settings())
    cells = [row.split("\t") for row in written]
    return [" ".join(row[column] for column in columns) for row in cells]


def test_a_split_sentence_gets_two_trees_and_names_the_links_that_it_cuts(corpus):
    step = edits.split_sentence(corpus, corpus.id(0), 3)
    corpus.do(step)
    assert step.losses == ("the link conj from “eats” to “Bo”", "the enhanced link conj to “eats”")
    assert rows(corpus, 0, 2, 4, 6, 9) == ["Ann NNP 2 _", "eat VBZ 0 _", "fig NNS 2 Gloss=fig"]
    assert rows(corpus, 1, 0, 6, 7, 8) == [
        "1 2 cc 2.1:cc",
        "2 0 root 0:root",
        "2.1 _ _ 2:dep",
        "3 2 orphan 2.1:obj",
    ]


def test_taking_an_upload_back_takes_its_tree_from_a_sentence_that_was_split_since(corpus):
    corpus.label(0, {0: "NOUN"})
    corpus.do(edits.split_sentence(corpus, corpus.id(0), 3))
    corpus.undo(1)
    assert rows(corpus, 0, 3, 4, 6, 8) == ["NOUN _ _ _", "_ _ _ _", "_ _ _ _"]


def test_words_that_had_no_tree_get_none_from_a_join(corpus):
    corpus.upload("Fine then")
    corpus.do(edits.merge_with_next(corpus, corpus.id(1), across_documents=True))
    assert rows(corpus, 1, 6, 7, 8)[1:] == ["0 root 0:root", "1 advmod 1:advmod", "_ _ _", "_ _ _"]


def test_joined_sentences_keep_their_columns_tokens_and_comments(corpus):
    corpus.do(edits.merge_with_next(corpus, corpus.id(0)))
    assert rows(corpus, 0, 0, 2, 6, 7)[-3:] == ["7-8 _ _ _", "7 do 2 parataxis", "8 not 7 advmod"]
    sentence = corpus.entries[corpus.id(0)].sentence
    assert (sentence.comments, sentence.lemmas[-2:]) == (("# note = overheard",), ("do", "not"))


def test_joined_words_take_the_place_of_the_one_nearest_the_root(corpus):
    step = edits.respell_words(corpus, corpus.id(0), range(3, 5), None, multiword=False)
    corpus.do(step)
    assert "the link cc from “Bo” to “and”" in step.losses
    assert rows(corpus, 0, 0, 1, 6, 7)[3:] == [
        "4 and Bo 2 conj",
        "4.1 eats _ _",
        "5 dates 4 orphan",
    ]


def test_joining_the_pieces_of_a_split_word_loses_nothing(corpus):
    pieces = ["fi", "gs"]
    corpus.do(edits.respell_words(corpus, corpus.id(0), range(2, 3), pieces, multiword=False))
    step = edits.respell_words(corpus, corpus.id(0), range(2, 4), None, multiword=False)
    assert step.losses == ()


def correct(corpus, place, arcs):
    return corpus.label(place, arcs, layer="syntax")


def test_deps_follow_a_corrected_arc_and_its_undoing(corpus):
    before = rows(corpus, 0, 6, 7, 8)
    change = correct(corpus, 0, {2: "2:obl"})
    assert rows(corpus, 0, 6, 7, 8) == [*before[:2], "2 obl 2:obl", *before[3:]]
    corpus.undo(change)
    assert rows(corpus, 0, 6, 7, 8) == before


def test_deps_that_a_correction_cuts_off_from_the_root_become_the_plain_tree(corpus):
    correct(corpus, 0, {1: "5:conj", 4: "0:root"})
    assert rows(corpus, 0, 0, 8)[4:6] == ["5 0:root", "5.1 2:conj"]
    correct(corpus, 0, {1: "4:acl"})
    assert rows(corpus, 0, 8) == ["2:nsubj", "4:acl", "2:obj", "5:cc", "0:root", "5:orphan"]


def test_a_tree_that_lacks_an_arc_has_no_deps(corpus):
    correct(corpus, 0, {2: None})
    assert rows(corpus, 0, 6, 8) == ["2 _", "0 _", "_ _", "5 _", "2 _", "5 _"]


def test_a_correction_stays_one_persons_one_arc_through_a_split(corpus):
    change = correct(corpus, 0, {5: "5:obj"})
    corpus.do(edits.split_sentence(corpus, corpus.id(0), 3))
    assert rows(corpus, 1, 6, 7, 8)[-1] == "2 obj 2:obj"
    people = [words_labelled_by_people(entry, "syntax") for entry in corpus.scan()]
    assert people == [set(), {2}, set()]
    corpus.undo(change)
    assert rows(corpus, 1, 6, 7, 8)[-1] == "2 orphan 2:orphan"


def test_taking_an_upload_back_leaves_only_peoples_arcs_in_a_joined_sentence(corpus):
    correct(corpus, 1, {1: "1:discourse"})
    corpus.do(edits.merge_with_next(corpus, corpus.id(0)))
    corpus.undo(1)
    assert corpus.sentences("train")[0].labels("syntax") == (None,) * 7 + ("7:discourse",)


def test_a_split_makes_up_no_root_in_a_partial_tree(corpus):
    correct(corpus, 0, {4: None, 5: "2:obj"})
    step = edits.split_sentence(corpus, corpus.id(0), 3)
    corpus.do(step)
    assert rows(corpus, 1, 6, 7) == ["2 cc", "_ _", "_ _"]
    assert step.losses == ("the link obj from “eats” to “dates”",)


@pytest.mark.parametrize(
    ("language", "path"),
    [("el", "UD_Greek-GDT/el_gdt-ud-dev.conllu"), ("en", "UD_English-EWT/en_ewt-ud-dev.conllu")],
)
@pytest.mark.slow
def test_a_treebank_stays_valid_through_random_splits_joins_and_corrections(
    language, path, tmp_path
):
    sentences = formats.read_file(corpus_file(path), Settings())
    # Those with empty nodes are the hardest.
    hard = [s for s in sentences if any("." in node[0] for node in s.extras.nodes)]
    corpus, rng = Corpus(), random.Random(0)
    corpus.upload(*hard[:10], *sentences[100:125])
    original, made = corpus.sentences("train"), []
    for _ in range(120):
        entry = rng.choice(corpus.in_role("train"))
        word, head = (rng.randrange(len(entry.sentence.forms)) for _ in range(2))
        with suppress(GeitonError):
            arc = {"syntax": {word: f"{head + 1}:obl"}}
            made.append(corpus.do(*edits.label_words(corpus, entry.id, arc)))
        halves = [entry.sentence.forms[word][:1], entry.sentence.forms[word][1:].strip()]
        plans = [
            (edits.split_sentence, [word], {}),
            (edits.merge_with_next, [], {}),
            (edits.respell_words, [range(word, word + 2), None], {"multiword": False}),
            (
                edits.respell_words,
                [range(word, word + 1), halves],
                {"multiword": rng.random() < 0.5},
            ),
        ]
        plan, arguments, options = rng.choice(plans if all(halves) else plans[:3])
        with suppress(GeitonError):
            made.append(corpus.do(plan(corpus, entry.id, *arguments, **options)))
    tagged = [s.with_tags(tag or "X" for tag in s.tags) for s in corpus.sentences("train")]
    (tmp_path / "a.conllu").write_text("".join(conllu.write(tagged, Settings())), "utf-8")
    validator = Path(sys.executable).with_name("udvalidate")
    command = [validator, "--lang", language, "--level", "2", tmp_path / "a.conllu"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (len(made) > 150, done.returncode) == (True, 0), done.stderr
    for number in reversed(made):
        corpus.undo(number)
    assert corpus.sentences("train") == original
