"""Fuzz the table reader. It needs `pip install atheris`.

python tests/fuzz/fuzz_tables.py -max_total_time=60

Any input must be refused with a Geiton error, or give a rectangle with a class in every row.
"""

import sys

import atheris

with atheris.instrument_imports(include=["geiton.formats"]):
    from geiton.errors import GeitonError
    from geiton.formats.timbl import SEPARATORS, read_table

FORMATS = [None, None, None, *SEPARATORS]
# Bytes stand for these pieces, so that short inputs already reach the formats' deeper rules.
PIECES = [
    *"\n\n\n,,,  \t\t;\r.'\"\\%{}?-1\u0301\u00a0\u2028\ufeff",
    *["ος", "NOUN", "class", "@data\n", "@relation r\n", "@attribute a string\n"],
]


def run(data):
    if not data:
        return
    text = "".join(PIECES[byte % len(PIECES)] for byte in data[1:])
    source = data[1:] if data[0] >= 224 else text.encode()
    try:
        table = read_table(source, "input", format=FORMATS[data[0] % len(FORMATS)])
    except GeitonError:
        return
    assert len(table.rows) == len(table.classes) == len(table.lines) == len(table.texts) > 0
    assert len({len(row) for row in table.rows}) == 1
    assert table.rows[0]
    assert all(table.classes)
    assert not any("\n" in text or "\r" in text for text in table.texts)


if __name__ == "__main__":
    atheris.Setup(sys.argv, run)
    atheris.Fuzz()
