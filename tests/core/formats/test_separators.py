import pytest

from geiton.formats.separators import Dialect, sniff

DIALECTS = [Dialect(separator) for separator in "\t,;"]


@pytest.mark.parametrize(
    ("lines", "separator", "width", "fitting"),
    [
        (["Τιμές", "ψωμί;1,5;NOUN", "γάλα;2;NOUN"], ";", 3, 2),
        (['"α;β",X', '"γ;δ",Y'], ",", 2, 2),
        (["α,β;X"], ",", 2, 1),
        (["α", "β"], "\t", 1, 0),
    ],
)
def test_the_separator_that_splits_most_lines_evenly_comes_first(lines, separator, width, fitting):
    best = sniff(lines, DIALECTS)[0]
    assert (best.dialect.separator, best.width, best.fitting) == (separator, width, fitting)


def test_a_quoted_cell_may_run_over_lines():
    best = sniff(['1,"Ναι,', 'είπε."', "2,Όχι"], DIALECTS, multiline=True)[0]
    assert best.rows == [["1", "Ναι,\nείπε."], ["2", "Όχι"]]


def test_tabs_are_unquoted_where_the_quoting_makes_no_sense():
    best = sniff(['1\t"Ναι", είπε.', "2\tΌχι"], DIALECTS, multiline=True)[0]
    assert (best.dialect.is_quoted, best.rows[0]) == (False, ["1", '"Ναι", είπε.'])


def test_a_line_is_split_at_runs_of_spaces_and_not_at_all_with_an_open_quote():
    assert Dialect(" ").split(' α  "\tX ') == ["α", '"', "X"]
    assert Dialect(",").split('",X') == []
