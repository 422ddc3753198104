"""Outputs change only on purpose."""

import re

import pytest

from tests.golden.record import OUTPUTS, outputs

FRACTION = re.compile(r"\d\.\d+(?:e-\d+)?|\de-\d+")


def test_every_way_of_tagging_and_exporting_gives_the_recorded_output(service):
    found = outputs(service)
    assert sorted(found) == sorted(path.name for path in OUTPUTS.iterdir())
    for name, text in found.items():
        recorded = (OUTPUTS / name).read_text("utf-8")
        # The last digits of a confidence depend on the processor.
        assert FRACTION.sub("0.0", text) == FRACTION.sub("0.0", recorded), name
        now, then = (list(map(float, FRACTION.findall(each))) for each in (text, recorded))
        assert now == pytest.approx(then, abs=0.005), name
