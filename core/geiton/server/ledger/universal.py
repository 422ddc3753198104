"""The features that Universal Dependencies defines for all languages, for catching typing slips.

A language may add its own (https://universaldependencies.org/u/feat/), so this refuses only what
is nearly one of these.
"""

import difflib
from functools import partial

from geiton.labels import NOTHING

_LISTED = {
    "Abbr": "Yes",
    "Animacy": "Anim Hum Inan Nhum",
    "Aspect": "Hab Imp Iter Perf Prog Prosp",
    "Case": "Nom Gen Acc Dat Voc Loc Ins Abl Erg Abs Abe Add Ade All Ben Cau Cmp Cns Com Del Dis "
    "Ela Equ Ess Ill Ine Lat Par Per Sbe Sbl Spl Sub Sup Tem Ter Tra",
    "Clusivity": "Ex In",
    "Definite": "Com Cons Def Ind Spec",
    "Degree": "Abs Aug Cmp Dim Equ Pos Sup",
    "Evident": "Fh Nfh",
    "Foreign": "Yes",
    "Gender": "Com Fem Masc Neut",
    "Mood": "Adm Cnd Des Imp Ind Int Irr Jus Nec Opt Pot Prp Qot Sub",
    "NumType": "Card Dist Frac Mult Ord Range Sets",
    "Number": "Coll Count Dual Grpa Grpl Inv Pauc Plur Ptan Sing Tri",
    "Person": "0 1 2 3 4",
    "Polarity": "Neg Pos",
    "Polite": "Elev Form Humb Infm",
    "Poss": "Yes",
    "PronType": "Art Dem Emp Exc Ind Int Neg Prs Rcp Rel Tot",
    "Reflex": "Yes",
    "Tense": "Fut Imp Past Pqp Pres",
    "Typo": "Yes",
    "VerbForm": "Conv Fin Gdv Ger Inf Part Sup Vnoun",
    "Voice": "Act Antip Bfoc Cau Dir Inv Lfoc Mid Pass Rcp",
}
FEATURES = {name: values.split() for name, values in _LISTED.items()}
MIN_NAME_SIMILARITY = 0.8


def misspelt_feature(name: str, value: str) -> str | None:
    """Give the universal feature that this one is a letter or two away from, if it is not one."""
    if name not in FEATURES:
        plain = name.partition("[")[0]
        near = difflib.get_close_matches(plain, FEATURES, 1, MIN_NAME_SIMILARITY)
        is_slip = near and plain not in FEATURES and abs(len(near[0]) - len(plain)) < 2
        return f"{near[0]}={value}" if is_slip and value in FEATURES[near[0]] else None
    for part in value.split(","):
        if part != NOTHING and part not in FEATURES[name]:
            alike = [v for v in FEATURES[name] if v[0] == part[0] and abs(len(v) - len(part)) < 2]
            if alike:  # Of equally near ones, the first listed is the commonest.
                return f"{name}={max(alike, key=partial(_similarity, part))}"
    return None


def _similarity(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()
