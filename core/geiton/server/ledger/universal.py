"""The features that Universal Dependencies defines for all languages, for catching typing slips.

A language may add its own (https://universaldependencies.org/u/feat/), so this refuses only what
is nearly one of these.
"""

import difflib

from geiton.labels import NOTHING

_LISTED = {
    "Abbr": "Yes",
    "Animacy": "Anim Hum Inan Nhum",
    "Aspect": "Hab Imp Iter Perf Prog Prosp",
    "Case": "Abe Abl Abs Acc Add Ade All Ben Cau Cmp Cns Com Dat Del Dis Ela Equ Erg Ess Gen Ill "
    "Ine Ins Lat Loc Nom Par Per Sbe Sbl Spl Sub Sup Tem Ter Tra Voc",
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
            alike = [v for v in FEATURES[name] if v[0] == part[0]]
            near = difflib.get_close_matches(part, alike, 1, cutoff=0)
            if near and abs(len(near[0]) - len(part)) < 2:
                return f"{name}={near[0]}"
    return None
