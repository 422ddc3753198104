import pytest

from geiton.catalog.licences import allows_commercial_use, read_licence

OPEN = "CC BY-SA 4.0"


@pytest.mark.parametrize(
    ("terms", "name", "is_commercial"),
    [
        (
            "a CreativeCommons Attribution-NonCommercial-ShareAlike 3.0 one",
            "CC BY-NC-SA 3.0",
            False,
        ),
        ("Attribution-ShareAlike 4.0 International", OPEN, True),
        ("See http://creativecommons.org/licenses/by/4.0/legalcode", "CC BY 4.0", True),
        ("See https://creativecommons.org/licenses/by-nc-nd/4.0/", "CC BY-NC-ND 4.0", False),
        ("Trees: CC BY 4.0.\n\nPoems: CC-BY-NC.", "CC BY-NC", False),
        ("Ask the authors. Attribution is polite.", None, False),
    ],
)
def test_a_licence_is_told_from_its_terms(terms, name, is_commercial):
    assert read_licence(None, terms).name == name
    assert allows_commercial_use(name) is is_commercial


@pytest.mark.parametrize(
    "passage",
    [
        "We release these trees as CC BY-NC-SA 3.0.",
        "All of it falls under Creative Commons Attribution-NonCommercial 4.0.",
        "The stories are Attribution Non-Commercial Share Alike.",
        "The poems are CC BY-ND 4.0.",
        "The publisher lets us share the articles for academic\nuse; our trees are open.",
        "The recordings are offered for research and educational purposes.",
        "The letters may only be used for research.",
        "Their use is restricted to teaching.",
        "Noncommercial work is welcome.",
        "The novels must not be used commercially.",
        "For commercial use, please contact the archive.",
        "We changed the licence from CC BY 4.0 to CC BY-NC 4.0.",
    ],
)
def test_the_stricter_of_two_statements_holds(passage):
    found = read_licence(OPEN, f"# About\n\nIt has fables. {passage} Enjoy it.\nLicense: {OPEN}\n")
    assert not allows_commercial_use(found.name)
    assert found.restriction == " ".join(passage.split())


@pytest.mark.parametrize(
    "passage",
    [
        'The owner agreed to lift the "NC" clause.',
        "We changed the license from CC BY-NC-SA 4.0 to CC BY-SA 4.0.",
        "It draws on an academic corpus, and a research council paid for it.",
        "Genre: news academic\nLemmas: manual native",
        "If you use it in your research, cite our paper.",
        "Commercial use is welcome. The trees are not checked.",
        "It holds radio commercials.",
        "Passing on object code with a written offer is for noncommercial copies.",
    ],
)
def test_other_talk_of_research_and_commerce_restricts_nothing(passage):
    assert read_licence(OPEN, passage) == (OPEN, None)


def test_a_laxer_statement_lifts_no_restriction():
    assert read_licence("CC BY-NC 4.0", "Attribution 4.0 International").name == "CC BY-NC 4.0"


@pytest.mark.parametrize("name", ["CC0 1.0", "PD", "GNU GPL 3.0", "LGPL-LR", "LGPLLR", "CC BY 4.0"])
def test_an_open_licence_with_more_said_is_not_known_to_be_open(name):
    assert allows_commercial_use(name)
    assert not allows_commercial_use(f"{name}, for universities")
