"""A toy Greek treebank, drawn from a small grammar, so that a test can train a parser at once.

Its sentences have morphology, lemmas, syntax and entities. Subjects and objects come in either
order, so only their case tells them apart.
"""

import random

from geiton import Sentence

_ARTICLES = {"Masc": ("ο", "τον", "του"), "Fem": ("η", "την", "της")}
_CASES = ("Nom", "Acc", "Gen")
_NOUNS = [
    *(("Masc", f"{stem}ος", f"{stem}ο", f"{stem}ου") for stem in ("σκύλ", "φίλ", "θεί", "λύκ")),
    *(("Fem", form, form, f"{form}ς") for form in ("γάτα", "δασκάλα", "μητέρα", "κόρη")),
]
_NAMES = [
    *(("Masc", f"{stem}ος", f"{stem}ο", f"{stem}ου") for stem in ("Νίκ", "Πέτρ", "Παύλ")),
    *(("Fem", form, form, f"{form}ς") for form in ("Μαρία", "Άννα", "Ελένη")),
]
_PLACES = ("Αθήνα", "Πάτρα", "Κρήτη")
_ADJECTIVES = ("καλ", "μικρ", "ψηλ")
_ENDINGS = {"Masc": ("ός", "ό", "ού"), "Fem": ("ή", "ή", "ής")}
_VERBS = ("βλέπ", "ακού", "περιμέν", "φέρν", "ψάχν")


def _word(form, tag, lemma, relation, head, entity="O"):
    return {"form": form, "tag": tag, "lemma": lemma, "arc": (head, relation), "entity": entity}


def _noun_phrase(rng, case, relation, head):
    is_name = rng.random() < 0.4
    gender, *forms = rng.choice(_NAMES if is_name else _NOUNS)
    features = f"Case={_CASES[case]}|Gender={gender}|Number=Sing"
    upos, entity = ("PROPN", "B-PERSON") if is_name else ("NOUN", "O")
    noun = _word(forms[case], f"{upos}|{features}", forms[0], relation, head, entity)
    words = [_word(_ARTICLES[gender][case], f"DET|{features}", "ο", "det", noun), noun]
    if not is_name and rng.random() < 0.4:
        stem = rng.choice(_ADJECTIVES)
        form = stem + _ENDINGS[gender][case]
        words.insert(1, _word(form, f"ADJ|{features}", f"{stem}ός", "amod", noun))
    if not is_name and case < 2 and rng.random() < 0.3:
        words += _noun_phrase(rng, 2, "nmod", noun)
    return words


def _sentence(rng):
    stem = rng.choice(_VERBS)
    verb = _word(f"{stem}ει", "VERB|Number=Sing|Person=3", f"{stem}ω", "root", None)
    first, last = _noun_phrase(rng, 0, "nsubj", verb), _noun_phrase(rng, 1, "obj", verb)
    words = [*first, verb, *last] if rng.random() < 0.7 else [*last, verb, *first]
    if rng.random() < 0.4:
        name, features = rng.choice(_PLACES), "Case=Acc|Gender=Fem|Number=Sing"
        place = _word(name, f"PROPN|{features}", name, "obl", verb, "B-LOC")
        words += [_word("από", "ADP", "από", "case", place)]
        words += [_word("την", f"DET|{features}", "ο", "det", place), place]
    words.append(_word(".", "PUNCT", ".", "punct", verb))
    words[0]["form"] = words[0]["form"].capitalize()
    numbers = {id(word): number for number, word in enumerate([None, *words])}
    return Sentence.of(
        [word["form"] for word in words],
        [word["tag"] for word in words],
        [word["lemma"] for word in words],
        syntax=[f"{numbers[id(head)]}:{relation}" for head, relation in (w["arc"] for w in words)],
        entities=[word["entity"] for word in words],
    ).named("morphology")


def treebank(count=120, seed=0):
    """Give so many distinct sentences, such as `Η Μαρία βλέπει τον σκύλο από την Πάτρα .`"""
    rng, found = random.Random(seed), {}
    while len(found) < count:
        sentence = _sentence(rng)
        found[sentence.forms] = sentence
    return list(found.values())
