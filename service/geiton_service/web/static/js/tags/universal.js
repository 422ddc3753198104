// Universal Dependencies' parts of speech and universal features, for a model with no tag set yet.

/** @param {Record<string, string>} table */
const split = (table) =>
  new Map(Object.entries(table).map(([name, values]) => [name, values.split(" ")]));

export const PARTS_OF_SPEECH = new Map(
  Object.entries({
    ADJ: "adjective",
    ADP: "adposition",
    ADV: "adverb",
    AUX: "auxiliary",
    CCONJ: "coordinator",
    DET: "determiner",
    INTJ: "interjection",
    NOUN: "noun",
    NUM: "numeral",
    PART: "particle",
    PRON: "pronoun",
    PROPN: "proper noun",
    PUNCT: "punctuation",
    SCONJ: "subordinator",
    SYM: "symbol",
    VERB: "verb",
    X: "other",
  }),
);

/** In display order: features that determine which others apply first, and common values first. */
export const FEATURES = split({
  VerbForm: "Fin Inf Part Conv Ger Gdv Sup Vnoun",
  PronType: "Art Prs Dem Rel Int Ind Neg Tot Rcp Emp Exc",
  NumType: "Card Ord Mult Frac Sets Dist Range",
  Mood: "Ind Imp Sub Cnd Opt Pot Jus Prp Qot Des Nec Irr Adm Int",
  Tense: "Pres Past Fut Imp Pqp",
  Aspect: "Imp Perf Prog Hab Iter Prosp",
  Voice: "Act Pass Mid Cau Rcp Antip Dir Inv Bfoc Lfoc",
  Person: "1 2 3 4 0",
  Case:
    "Nom Gen Acc Voc Dat Loc Ins Abl Erg Abs Par Dis Ess Tra Com Abe Cau Ben Cns Cmp Equ " +
    "Lat Ter Ine Ill Ela Add Ade All Sup Spl Del Sub Sbl Sbe Per Tem",
  Gender: "Masc Fem Neut Com",
  Number: "Sing Plur Dual Tri Pauc Grpa Grpl Inv Count Ptan Coll",
  Definite: "Def Ind Spec Cons Com",
  Degree: "Pos Cmp Sup Abs Equ Dim Aug",
  Polarity: "Pos Neg",
  Animacy: "Anim Inan Hum Nhum",
  Evident: "Fh Nfh",
  Polite: "Infm Form Elev Humb",
  Clusivity: "In Ex",
  Poss: "Yes",
  Reflex: "Yes",
  Foreign: "Yes",
  Abbr: "Yes",
  Typo: "Yes",
});

const NOMINAL = "Case Gender Number";
const VERBAL = "VerbForm Mood Tense Aspect Voice Person Number";

/** The features that most languages mark on each part of speech. The picker shows these first. */
export const USUAL_FEATURES = split({
  ADJ: `${NOMINAL} Degree`,
  ADV: "Degree",
  AUX: VERBAL,
  DET: `PronType ${NOMINAL} Definite`,
  NOUN: NOMINAL,
  NUM: `NumType ${NOMINAL}`,
  PART: "Polarity",
  PRON: `PronType Person ${NOMINAL} Poss`,
  PROPN: NOMINAL,
  VERB: VERBAL,
  X: "Foreign",
});
