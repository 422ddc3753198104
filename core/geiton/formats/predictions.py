"""The marks in MISC that tell a model's predictions from people's labels.

`Predicted=LEMMA,UPOS,FEATS` lists what the model filled in: columns, single features, or a key of
MISC. `PredictedSum` is a checksum of the tag and of the lemma as they were written. By it, a
prediction that someone has since corrected in another tool is known to be a label.
"""

from binascii import crc_hqx

from geiton import labels
from geiton.formats.places import (
    COLUMNS,
    FEATS,
    LEMMA,
    MISC,
    UPOS,
    Morphology,
    Place,
    get_misc,
    put_misc,
)
from geiton.labels import NOTHING
from geiton.results import TaggedWord

MARK, CHECKSUM = "Predicted", "PredictedSum"


def fill(cells: list[str], tag: str | None, guess: TaggedWord, place: Place) -> None:
    """Fill in what a row, which has the label `tag`, lacks, and mark that."""
    filled = []
    if cells[LEMMA] == NOTHING and guess.lemma:
        cells[LEMMA] = " ".join(guess.lemma.split()) or NOTHING
        filled.append("LEMMA")
    if isinstance(place, Morphology):
        filled += _fill_morphology(cells, tag, guess.tag)
    elif tag is None:
        place.put(cells, guess.tag)
        filled.append(place.name)
    _mark(cells, filled)


def fill_part_of_speech(cells: list[str]) -> None:
    """Give a word that has no UPOS the one that means "other", as UD's validator wants one."""
    if cells[UPOS] == NOTHING:
        cells[UPOS] = "X"
        _mark(cells, [*filter(None, (get_misc(cells, MARK) or "").split(",")), "UPOS"])


def _mark(cells: list[str], filled: list[str]) -> None:
    if filled:
        put_misc(cells, MARK, ",".join(filled))
        put_misc(cells, CHECKSUM, _checksum(cells, filled))


def remove(cells: list[str]) -> None:
    """Take a row's predictions out again, but for those that have been corrected since."""
    filled, then = (get_misc(cells, MARK) or "").split(","), get_misc(cells, CHECKSUM)
    if then is not None:
        put_misc(cells, CHECKSUM, None)
    if filled == [""] or (then is None and set(filled).isdisjoint(COLUMNS)):
        return  # Someone has accepted it, or the key is another tool's.
    now = _checksum(cells, filled)
    then = then or now
    put_misc(cells, MARK, None)
    if "LEMMA" in filled and now[4:] == then[4:]:
        cells[LEMMA] = NOTHING
    tagged = [name for name in filled if name != "LEMMA"]
    if now[:4] == then[:4]:
        for name in tagged:
            _clear(cells, name)
    elif tagged:
        put_misc(cells, "Unknown", None)
        put_misc(cells, "Lacks", None)
        if cells[UPOS] == "X" and "UPOS" in tagged and "FEATS" not in tagged:
            cells[UPOS] = NOTHING


def _fill_morphology(cells: list[str], tag: str | None, guess: str) -> list[str]:
    given, guessed = labels.parse(tag or f"{NOTHING}|*"), labels.parse(guess)
    filled = []
    if given.head is None:
        cells[UPOS] = guessed.head or "X"
        filled.append("UPOS")
    if given.open and cells[UPOS] == guessed.head and (given.features or cells[FEATS] == NOTHING):
        known = dict(given.features)
        added = {name: value for name, value in guessed.features if name not in known}
        cells[FEATS] = labels.compose("X", known | added)[2:] or NOTHING
        filled += added if known else ["FEATS"]
    return filled


def _clear(cells: list[str], name: str) -> None:
    if name in COLUMNS[LEMMA:MISC]:
        cells[COLUMNS.index(name)] = NOTHING
    elif get_misc(cells, name) is not None:
        put_misc(cells, name, NOTHING)
    else:
        kept = [pair for pair in cells[FEATS].split("|") if pair.partition("=")[0] != name]
        cells[FEATS] = "|".join(kept) or NOTHING


def _checksum(cells: list[str], filled: list[str]) -> str:
    has_morphology = "FEATS" in filled or not set(filled) <= {"LEMMA", "UPOS"}
    values = [
        cells[COLUMNS.index(name)] if name in COLUMNS else get_misc(cells, name) or ""
        for name in filled
        if name != "LEMMA"
    ]
    tag = "\t".join([*values, cells[FEATS] if has_morphology else ""])
    return "".join(f"{crc_hqx(value.encode(), 0):04x}" for value in (tag, cells[LEMMA]))
