from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import formats, trees
from geiton.document import Sentence
from geiton.formats import replies
from geiton.results import Analysis, Prediction
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.needs import corpus_file


def phrases_of(sentences, layers=("morphology", "syntax")):
    found = {name: Prediction.of([each.labels(name) for each in sentences]) for name in layers}
    return [each.noun_phrases for each in replies.describe(Analysis(sentences, Settings(), found))]


def annotated(text):
    forms, tags, arcs = zip(*(word.split("/") for word in text.split()), strict=True)
    return Sentence.of(forms, morphology=tags, syntax=arcs)


CASES = {
    "ο μικρός σκύλος|της Μαρίας": "ο/DET/3:det μικρός/ADJ/3:amod σκύλος/NOUN/0:root "
    "της/DET/5:det Μαρίας/PROPN/3:nmod",
    "το σπίτι μου": "από/ADP/3:case το/DET/3:det σπίτι/NOUN/0:root μου/PRON/3:nmod",
    "οι πλούσιοι": "οι/DET/2:det πλούσιοι/ADJ/3:nsubj γελούν/VERB/0:root",
    "η για χρόνια κλειστή αγορά": "η/DET/5:det για/ADP/3:case χρόνια/NOUN/4:obl "
    "κλειστή/ADJ/5:amod αγορά/NOUN/0:root",
    "ο « Μέγας »": "ο/DET/3:det «/PUNCT/3:punct Μέγας/PROPN/0:root »/PUNCT/3:punct ./PUNCT/3:punct",
    "ο πρόεδρος|ΗΠΑ|Joe Biden": "ο/DET/2:det πρόεδρος/NOUN/0:root ΗΠΑ/PROPN/2:nmod "
    "Joe/PROPN/2:flat Biden/X/2:flat",
    "Ann 's very old bus stop": "Ann/PROPN/6:nmod:poss 's/PART/1:case very/ADV/4:advmod "
    "old/ADJ/6:amod bus/NOUN/6:compound stop/NOUN/0:root",
    "cats|dogs|that": "cats/NOUN/0:root and/CCONJ/3:cc dogs/NOUN/1:conj that/PRON/5:nsubj "
    "bark/VERB/3:acl:relcl",
    "she|a doctor": "she/PRON/4:nsubj is/AUX/4:cop a/DET/4:det doctor/NOUN/0:root",
    "un vin rouge et sec": "un/DET/2:det vin/NOUN/0:root rouge/ADJ/2:amod et/CCONJ/5:cc "
    "sec/ADJ/3:conj",
    "evin kapısı": "evin/NOUN/2:nmod:poss kapısı/NOUN/3:nsubj açıldı/VERB/0:root",
}


@pytest.mark.parametrize("wanted", CASES)
def test_a_base_noun_phrase_is_a_noun_with_its_close_modifiers(wanted):
    [found] = phrases_of([annotated(CASES[wanted])])
    assert [phrase.text for phrase in found] == wanted.split("|")


def test_relations_alone_find_them_where_there_are_no_parts_of_speech():
    sentence = annotated(
        "Η/X/2:det γάτα/X/3:nsubj τρώει/X/0:root ψάρι/X/3:obj ή/X/6:cc ρύζι/X/4:conj"
    )
    [found] = phrases_of([sentence], ["syntax"])
    assert [phrase.text for phrase in found] == ["Η γάτα", "ψάρι", "ρύζι"]


def test_a_phrase_takes_from_a_multiword_token_only_its_noun():
    greek = Tokenizer.default("el").split("Ναι. Πάω στην παλιά πόλη")[1]
    greek = greek.with_labels("morphology", ["VERB", "ADP", "DET", "ADJ", "NOUN"])
    greek = greek.with_labels("syntax", ["0:root", "5:case", "5:det", "5:amod", "1:obl"])
    layers = {"morphology": ["PRON", "AUX", "ADV"], "syntax": ["3:nsubj", "3:cop", "0:root"]}
    english = Sentence(("I", "'m", "in"), (), "I'm in", ((0, 3), (0, 3), (4, 6)), layers=layers)
    assert phrases_of([greek, english]) == [
        [replies.NounPhrase(14, 24, "παλιά πόλη")],
        [replies.NounPhrase(0, 1, "I")],
    ]


@st.composite
def any_tree(draw, relations=("det", "amod", "nmod", "flat", "conj", "punct", "case", "nsubj")):
    order = draw(st.permutations(range(1, draw(st.integers(1, 9)) + 1)))
    arcs = {order[0]: (0, "root")}
    for place, word in enumerate(order[1:], 1):
        arcs[word] = draw(st.sampled_from(order[:place])), draw(st.sampled_from(relations))
    return [arcs[word] for word in sorted(arcs)]


@given(any_tree(), st.data())
def test_the_phrases_of_any_tree_are_in_order_and_apart(tree, data):
    upos = [data.draw(st.sampled_from(["NOUN", "PRON", "ADJ", None])) for _ in tree]
    forms = [data.draw(st.sampled_from('α"()')) for _ in tree]
    found = trees.noun_phrases(forms, upos, *zip(*tree, strict=True))
    assert all(0 <= first <= noun < end <= len(tree) for first, noun, end in found)
    assert all(before[2] <= after[0] for before, after in pairwise(found))


@pytest.mark.parametrize(
    "name", ["UD_Greek-GDT/el_gdt", "UD_English-EWT/en_ewt", "UD_Turkish-IMST/tr_imst"]
)
def test_short_phrases_hold_nearly_all_the_nouns_of_a_treebank(name):
    blocks = corpus_file(f"{name}-ud-dev.conllu").read_bytes().split(b"\n\n")[:300]
    gold = formats.read(b"\n\n".join(blocks), "dev.conllu", Settings())
    gold = [sentence for sentence in gold if "syntax" in sentence.layers]
    held, lengths = [], []
    for sentence, found in zip(gold, phrases_of(gold), strict=True):
        spans = [(each.start - sentence.start, each.end - sentence.start) for each in found]
        assert [sentence.text[a:b] for a, b in spans] == [each.text for each in found]
        lengths += [len(each.text.split()) for each in found]
        for (start, end), tag in zip(sentence.spans, sentence.tags, strict=True):
            if tag.startswith(("NOUN", "PROPN")):
                held.append(any(a < end and start < b for a, b in spans))
    assert sum(held) > 0.97 * len(held)
    assert sum(length > 6 for length in lengths) < 0.02 * len(lengths)
