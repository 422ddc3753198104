"""The kernel, the caches and the quick patterns give what the rules alone would."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.kernels.tokenizer import SEPARATOR, TABLE_SIZE
from geiton.text.lazy import Memo
from geiton.text.tokenizer import Tokenizer, punctuation
from geiton.text.tokenizer.languages import Assumptions, language_of
from tests.core.text.cutting import cut, learned

SOME_WORDS = """
στο Στην ΣΤΟΥΣ σπίτι Σπίτι Το κ αριθμ Παραγρ π.χ ό,τι Yahoo YAHOO cannot don't The Table it www com
evdeydi okuldaydı IRMAKTAYDI İpek gelmiş привет Đường 北京 7 2018 2018-01-02 D p
"""
WORDS = SOME_WORDS.split()
MARKS = [*".,:;·!?«»()[]“”\"'/-%&", ".", ",", "..", "\u0301"]
CHUNKS = st.lists(st.sampled_from(WORDS) | st.sampled_from(MARKS), min_size=1, max_size=4)
SPACES = st.sampled_from([" ", " ", " ", "\n", "  ", "\t", "\u00a0", "\u200f"])
TEXTS = st.lists(st.tuples(CHUNKS.map("".join), SPACES).map("".join), max_size=20).map("".join)


def with_rules_alone(tokenizer):
    """Give a copy whose kernel knows no letter, and so passes every chunk on."""
    copy = Tokenizer.from_bytes(tokenizer.to_bytes())
    copy._cutter._tables.classes[:] &= SEPARATOR
    return copy


@pytest.fixture(scope="module")
def tokenizers():
    endings = [f"{{{stem}ydı={stem}+ydı}} geldi|." for stem in ("kapıda", "odada", "yolda")]
    headings = ["Some news", "The table is it|."] * 30
    return [
        (tokenizer, with_rules_alone(tokenizer))
        for tokenizer in (
            Tokenizer.default("el"),
            learned("en", "We use Yahoo! daily|.", "It is Yahoo! again|."),
            learned("en", "an «apple» fell|.", "a «river» ran|.", "my «horse» won|."),
            learned("en", *headings),
            learned("tr", *endings),
        )
    ]


@given(text=TEXTS)
def test_the_kernel_changes_no_cut(tokenizers, text):
    for quick, slow in tokenizers:
        assert quick.split(text) == slow.split(text)


def test_the_kernel_passes_on_what_a_rule_has_a_say_in(tokenizers):
    greek, by_word, by_shape, by_opening, by_ending = (quick for quick, _ in tokenizers)
    assert cut(greek, "ΣΤΟ Παραγρ. πέντε.") == "Σ ΤΟ Παραγρ. πέντε ."
    assert cut(by_word, "YAHOO! and Google!") == "YAHOO! and Google !"
    assert cut(by_shape, "«Google» (too)") == "«Google» ( too )"
    assert cut(by_opening, "Some news The table is it.") == "Some news // The table is it ."
    assert cut(by_ending, "IRMAKTAYDI") == "IRMAKTA YDI"


@pytest.mark.parametrize("code", ["el", "tr"])
def test_the_kernel_has_the_separators_and_the_folding_of_the_rules(code):
    classes, folded, _ = Tokenizer.default(code)._cutter._tables
    every = "".join(map(chr, range(TABLE_SIZE)))
    separators = "".join(map(chr, (classes == SEPARATOR).nonzero()[0]))
    assert separators == punctuation.CHUNK.sub("", every)
    fold = language_of(code, Assumptions()).fold
    letters = [letter for letter in every if classes[ord(letter)] and letter.isalnum()]
    assert all(letter.islower() or letter.isupper() for letter in letters)
    assert list(map(fold, letters)) == [chr(folded[ord(letter)]) for letter in letters]


@given(st.lists(CHUNKS.map("".join), min_size=1, max_size=20))
def test_usual_chunks_have_the_atoms_of_the_whole_pattern(chunks):
    def described(atoms):
        return [(atom[0], atom.lastgroup) for atom in atoms]

    for chunk in chunks:
        assert described(punctuation._atoms(chunk)) == described(punctuation._ATOM.finditer(chunk))


def test_a_memo_is_bounded_in_keys_and_in_their_length():
    memo = Memo(len, 10)
    assert [memo["α" * size] for size in range(200)] == list(range(200))
    assert 0 < len(memo) <= 10
    assert max(map(len, memo)) < 100


def test_usual_text_is_cut_without_importing_regex():
    program = (
        "import sys; from geiton.text.tokenizer import Tokenizer;"
        "Tokenizer.default('el').split('Ο κ. Νίκου πήρε «3,5%» απ’ το e-shop. Ναι;');"
        "sys.exit('regex' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
