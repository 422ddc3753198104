import gzip
import random
from itertools import product

import pytest

from benchmarks.wordlists import Hunspell
from geiton.errors import FormatError, LimitError
from geiton.formats import hunspell, wordlists
from geiton.formats.wordlists import parse_lexicon, read_lexicon
from tests.needs import program

PLURAL = "SFX S Y 1 / SFX S 0 s ."
UN = "PFX U Y 1 / PFX U 0 un ."
DICTIONARIES = {
    "both ends": (f"{PLURAL} / {UN}", "do/SU", "do dos undo undos"),
    "one end at a time": (f"{PLURAL} / {UN.replace('Y', 'N')}", "do/SU", "do dos undo"),
    "two suffixes": (f"{PLURAL} / SFX R Y 1 / SFX R 0 er/S .", "do/R", "do doer doers"),
    "a suffix allows a prefix": (f"{UN} / SFX R Y 1 / SFX R 0 ne/U .", "do/R", "do done undone"),
    "a prefix allows a suffix": (f"{PLURAL} / PFX U Y 1 / PFX U 0 un/S .", "do/U", "do undo undos"),
    "two prefixes": (
        f"COMPLEXPREFIXES / {UN} / PFX R Y 1 / PFX R 0 re/U .",
        "do/R",
        "do redo unredo",
    ),
    "forbidden": (f"FORBIDDENWORD ! / {PLURAL}", "man/S / mans/! / bad/!S", "man"),
    "only in compounds": (
        f"ONLYINCOMPOUND c / {PLURAL} / SFX F Y 1 / SFX F 0 en/c . / PFX D Y 1 / PFX D 0 -/c .",
        "arbeit/cS / tag/DFS",
        "tag tags",
    ),
    "a stem needs an affix": (f"NEEDAFFIX n / {PLURAL}", "scissor/nS", "scissors"),
    "an affix needs another": (
        f"NEEDAFFIX n / {PLURAL} / SFX R Y 1 / SFX R 0 er/nS .",
        "do/R",
        "do doers",
    ),
    "circumfix": (
        "CIRCUMFIX x / NEEDAFFIX n / PFX G Y 1 / PFX G 0 ge/xn . / SFX T Y 1 / SFX T en t/xG en",
        "sagen/T",
        "sagen gesagt",
    ),
    "a whole stem stays": ("SFX S Y 1 / SFX S go went go", "go/S / forgo/S", "go forgo forwent"),
    "or is stripped": ("FULLSTRIP / SFX S Y 1 / SFX S go went go", "go/S", "go went"),
    "flags of one byte": (
        "AF 2 / AF \udce9 / AF \udcf6 / SFX \udce9 Y 1 / SFX \udce9 0 ak . / "
        "SFX \udcf6 Y 1 / SFX \udcf6 0 ök .",
        "ház/1\t7 / tök/2",
        "ház házak tök tökök",
    ),
    "flags of one letter": (
        "FLAG UTF-8 / SFX é Y 1 / SFX é 0 s . / SFX è Y 1 / SFX è 0 x .",
        "lit/é",
        "lit lits",
    ),
    "notes": (PLURAL, "\ta comment / cat/S po:noun / dog st:dog / a\\/c", "cat cats dog a/c"),
    "ignored letters": (f"IGNORE () / {PLURAL}", "colo(u)r/S", "colour colours"),
    "a ligature": ("ICONV 1 / ICONV ij ĳ / OCONV 1 / OCONV ĳ ij", "ĳs", "ĳs ijs"),
}


def files(rules, entries):
    texts = f"9 / {entries} / ", f"SET UTF-8 / {rules} / "
    return [text.replace(" / ", "\n").encode(errors="surrogateescape") for text in texts]


def real(folder, data, affixes):
    program("hunspell")
    (folder / "a.dic").write_bytes(data)
    (folder / "a.aff").write_bytes(affixes)
    return Hunspell(folder / "a.dic", folder / "a.aff")


@pytest.mark.parametrize(("rules", "entries", "words"), DICTIONARIES.values(), ids=DICTIONARIES)
def test_a_dictionary_gives_its_words_and_no_others(rules, entries, words):
    clean = files(rules, entries)
    for saved in (clean, [b"\xef\xbb\xbf" + raw.replace(b"\n", b"\r\n").rstrip() for raw in clean]):
        assert set(hunspell.read_forms(*saved, "a.dic")) == set(words.split())


def test_the_real_hunspell_agrees(tmp_path):
    near_misses = "mans bad bads arbeit arbeits tagen scissor doer sagt gesagen went undos litx"
    for rules, entries, words in DICTIONARIES.values():
        tried = f"{words} {near_misses}".split()
        accepted = filter(real(tmp_path, *files(rules, entries)).accepts, tried)
        assert set(accepted) == set(words.split())


def random_dictionary(rng):
    def flags(choices, most):
        return "".join(rng.sample(choices, rng.randint(0, most)))

    # Affixes that bring each other's flags would fit any stem at all, which no dictionary means.
    to_end, to_start = rng.choice([("STU", ""), ("", "PQ")])
    rules = ["NEEDAFFIX n / ONLYINCOMPOUND c / CIRCUMFIX x", *["FULLSTRIP"] * rng.randint(0, 1)]
    for kind, flag in zip(["PFX", "PFX", "SFX", "SFX", "SFX"], "PQSTU", strict=True):
        rules.append(f"{kind} {flag} {rng.choice('YYN')} 2")
        for _ in range(2):
            strip, add = rng.choice("000a"), rng.choice("abc")
            condition = "a" if strip == "a" else rng.choice([".", ".", "[^a]", "[ab]c", "b"])
            own = {"P": to_end, "Q": to_end, "U": to_start}.get(flag, f"{to_start}Uc")
            brought = flags(f"{own}nx", 2)
            rules.append(f"{kind} {flag} {strip} {add}{brought and '/'}{brought} {condition}")
    stems = rng.sample(["a", "ab", "ba", "cb", "ca"], 3)
    return files(" / ".join(rules), " / ".join(f"{s}/z{flags('PQSTn', 4)}" for s in stems))


def test_random_dictionaries_give_exactly_what_the_real_hunspell_accepts(tmp_path):
    every = ["".join(letters) for n in range(1, 6) for letters in product("abc", repeat=n)]
    for seed in range(500):
        dictionary = random_dictionary(random.Random(seed))
        accepted = set(filter(real(tmp_path, *dictionary).accepts, every))
        assert set(hunspell.read_forms(*dictionary, "a.dic")) == accepted, seed


def test_an_elided_word_is_not_part_of_the_next():
    dictionary = files("PFX L Y 1 / PFX L 0 l' .", "ami/L")
    assert hunspell.read_forms(*dictionary, "a.dic") == ["ami"]


@pytest.mark.parametrize("stems", [1, 20_000])
def test_a_dictionary_with_too_many_forms_is_refused_and_never_cut(stems, monkeypatch):
    rules = "SFX S Y 100 / " + " / ".join(f"SFX S 0 s{n}/S ." for n in range(100))
    monkeypatch.setattr(hunspell, "MAX_FORMS", 5_000 if stems == 1 else 50_000)
    data, affixes = files(rules, " / ".join(f"w{n}x/S" for n in range(stems)))
    with pytest.raises(LimitError, match=r"(?s)forms in hu.dic .* limit of 50?,000.*hunspell -d"):
        parse_lexicon(data, "hu.dic", affixes=affixes)


def test_rules_that_only_repeat_themselves_end_too(monkeypatch):
    monkeypatch.setattr(hunspell, "MAX_FORMS", 1_000)
    dictionary = files("SFX S Y 500 / " + " / ".join(["SFX S 0 s/S ."] * 500), "a/S")
    with pytest.raises(LimitError):
        hunspell.read_forms(*dictionary, "a.dic")


def test_repeats_do_not_cut_a_plain_list_short(monkeypatch):
    monkeypatch.setattr(wordlists, "MAX_FORMS", 3)
    assert "ház" in parse_lexicon(("a\n" * 9 + "ház\n").encode(), "a.txt")
    with pytest.raises(LimitError, match="limit of 3"):
        parse_lexicon(b"a\nb\nc\nd\ne\n", "a.txt")


def test_a_dictionary_in_another_encoding_than_it_states_is_refused():
    data = "1\nγάτα\n".encode("iso-8859-7")
    with pytest.raises(FormatError, match="line 2: This is not UTF-8"):
        parse_lexicon(data, "a.dic", affixes=b"SET UTF-8")
    with pytest.raises(FormatError, match="cannot be read as 'ISCII'"):
        parse_lexicon(data, "a.dic", affixes=b"SET ISCII")
    assert "γάτα" in parse_lexicon(data, "a.dic", "iso-8859-7", b"SET UTF-8")


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_a_compressed_dictionary_finds_its_affixes(ending, tmp_path):
    affixes = "SET UTF-8\nSFX A Y 1\nSFX A α ες α\n".encode()
    (tmp_path / f"el.aff{ending}").write_bytes(gzip.compress(affixes) if ending else affixes)
    (tmp_path / "el.dic.gz").write_bytes(gzip.compress("1\nγάτα/A\n".encode()))
    lexicon = read_lexicon(tmp_path / "el.dic.gz")
    assert (len(lexicon), "γάτες" in lexicon) == (2, True)
