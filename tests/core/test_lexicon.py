"""Word lists: what they hold, what they say of a form, and how their files are read."""

import doctest
import inspect
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geiton import Lexicon, modelfile, read_lexicon
from geiton.errors import InvalidInputError, NotFoundError
from geiton.formats.wordlists import parse_lexicon
from geiton.kernels.lexicon import ENDINGS, LONGEST_ENDING, SHORTEST_STEM
from geiton.text.lexicon import MAX_FILTERS, fold

ROADS = ["δρόμος", "δρόμου", "δρόμοι", "νόμος", "νόμου", "γράφω", "γράφει", "Αθήνα"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text(min_size=1), min_size=1))
def test_every_listed_form_is_found_again(forms):
    assert Lexicon.from_bytes(Lexicon.of(forms).to_bytes()).has(forms).all()
    assert len(fold(forms)) == len(forms)


def test_few_other_forms_seem_to_be_listed():
    lexicon = Lexicon.of(f"λέξη{number}" for number in range(20_000))
    assert lexicon.has([f"άλλη{number}" for number in range(20_000)]).mean() < 0.002


def test_accents_and_case_count_but_the_unicode_form_does_not():
    forms = [unicodedata.normalize("NFD", "δρόμος"), "δρομός", "αθήνα"]
    assert Lexicon.of(ROADS).has(forms).tolist() == [True, False, False]


def test_paradigms_are_those_that_a_plain_set_gives():
    lexicon, listed = Lexicon.of(ROADS), set(fold(ROADS))
    forms = ["δρόμο", "ΝΟΜΟΙ", "γράφει", "το", ""]
    expected = np.zeros((len(forms), LONGEST_ENDING + 1, ENDINGS), bool)
    for row, form in zip(expected, fold(forms), strict=True):
        for cut in range(min(LONGEST_ENDING, len(form) - SHORTEST_STEM) + 1):
            stem = form[: len(form) - cut]
            if not cut or form[-cut:] in lexicon.endings:
                row[cut, : len(lexicon.endings)] = [stem + e in listed for e in lexicon.endings]
    assert expected[:3].any(axis=(1, 2)).all()
    assert (lexicon.paradigms(forms)[:, :-3] == expected.reshape(len(forms), -1)).all()


def test_lists_that_share_a_part_each_give_their_own_paradigms():
    roads, others = Lexicon.of(ROADS), Lexicon.of(["γάτα", "γάτες", "δρόμες"])
    sharing = [roads, roads | others, others | roads]
    stored = modelfile.pack(sharing[2].save(sharing[:1]))
    sharing.append(Lexicon.load(modelfile.unpack(stored, "a copy"), sharing[:1]))
    assert sharing[-1].to_bytes() == sharing[2].to_bytes()
    assert len(stored) < len(sharing[2].to_bytes())
    with pytest.raises(modelfile.DamagedModelError, match="word list is missing"):
        Lexicon.from_bytes(stored)
    for forms in (["δρόμο", "γάτα"], ["γράφει", "γάτα"]):
        for lexicon in sharing:
            alone = Lexicon.from_bytes(lexicon.to_bytes())
            assert (lexicon.paradigms(forms) == alone.paradigms(forms)).all()


def test_a_union_keeps_the_first_lists_endings_and_stays_bounded():
    union = first = Lexicon.of(ROADS)
    assert (first | Lexicon.of(ROADS)) is first
    for number in range(2 * MAX_FILTERS):
        union |= Lexicon.of([f"νέα{number}"])
    union = Lexicon.from_bytes(union.to_bytes())
    assert union.endings == first.endings
    assert union.has([*ROADS, f"νέα{number}"]).all()


@pytest.mark.parametrize(
    "text",
    [
        "γάτα\nσκύλος\n",
        "\ufeffγάτα\r\n\r\n  σκύλος  ",
        "# animals\nγάτα\t120\nσκύλος\t7\n",
        '120,"γάτα"\n7,"σκύλος"\n',
        "2\nγάτα/AB\nσκύλος/C po:noun\n",
    ],
)
def test_a_list_is_read_as_people_save_it(text):
    lexicon = parse_lexicon(text.encode(), "words.txt")
    assert (len(lexicon), lexicon.has(["γάτα", "σκύλος"]).all()) == (2, True)


@pytest.mark.parametrize(
    ("header", "flag", "entry"),
    [
        ("", "S", "S"),
        ("FLAG long", "Sa", "XxSa"),
        ("FLAG num", "12", "3,12"),
        ("AF 1\nAF S", "S", "1"),
    ],
)
def test_hunspells_rules_give_the_encoding_and_the_other_forms(tmp_path, header, flag, entry):
    rules = f"SET ISO8859-7\n{header}\nSFX {flag} Y 2\nSFX {flag} α ες [^ι]α\nSFX {flag} 0 ς/X .\n"
    (tmp_path / "el.aff").write_text(rules, "iso-8859-7")
    (tmp_path / "el.dic").write_text(f"3\nγάτα/{entry}\nκυρία\nτέλεια/{entry}\n", "iso-8859-7")
    lexicon = read_lexicon(tmp_path / "el.dic")
    forms = ["γάτα", "γάτες", "γάτας", "κυρία", "τέλεια", "τέλειας"]
    assert (len(lexicon), lexicon.has(forms).all()) == (len(forms), True)


def test_a_list_that_cannot_be_read_names_the_cause(tmp_path):
    with pytest.raises(InvalidInputError, match="encoding"):
        parse_lexicon("γάτα".encode("iso-8859-7"), "el.dic")
    with pytest.raises(InvalidInputError, match=r"no word in empty\.txt"):
        parse_lexicon(b"\n12\n", "empty.txt")
    with pytest.raises(InvalidInputError, match=r"\.dic file"):
        parse_lexicon(b"SET UTF-8", "el.aff")
    with pytest.raises(NotFoundError, match="no word list"):
        read_lexicon(tmp_path / "missing.txt")
    with pytest.raises(InvalidInputError, match="read_lexicon"):
        Lexicon.of("words.txt")


def test_the_docstrings_example_runs():
    failed, attempted = doctest.testmod(inspect.getmodule(Lexicon))
    assert failed == 0 < attempted
