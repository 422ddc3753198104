import pytest

from geiton.formats.separators import TABS, Dialect, first_rows


def test_a_quoted_cell_may_run_over_lines():
    _, rows = first_rows(
        list(enumerate(['1,"Ναι,', 'είπε."', ",", "2,Όχι"], 1)), Dialect(","), False
    )
    assert rows == [(2, ["1", "Ναι,\nείπε."]), (4, ["2", "Όχι"])]


@pytest.mark.parametrize("lines", [['1\t"Ναι", είπε.', "2\tΌχι"], ['"\tPUNCT', '"\tPUNCT']])
def test_tabs_are_unquoted_where_the_quoting_makes_no_sense(lines):
    dialect, rows = first_rows(list(enumerate(lines)), Dialect("\t"), False)
    assert (dialect, [row.cells for row in rows]) == (TABS, [line.split("\t") for line in lines])


def test_a_line_is_split_at_runs_of_spaces_and_not_at_all_with_an_open_quote():
    assert Dialect(" ").split(' α  "\tX ') == ["α", '"', "X"]
    assert Dialect(",").split('",X') == []
