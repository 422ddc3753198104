"""What users stored with any release opens, whole, in this one.

A backup holds Redis's values and model files as they were stored, so it stands for all three.
"""

import json
from pathlib import Path

import pytest

from geiton_server.backup import restore
from geiton_server.storage.keys import FORMAT_VERSION
from tests.stored import annotated
from tests.stored.record import confidences, shown, since_format_2


@pytest.mark.parametrize("number", range(1, FORMAT_VERSION + 1))
def test_stored_data_opens_and_can_be_worked_on(service, number):
    folder = Path(__file__).parent / f"format-{number}"
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    with (folder / "backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    for model, recorded in expected.items():
        assert confidences(service, model) == pytest.approx(recorded.pop("confidences"), abs=0.005)
        if number >= 2:
            assert since_format_2(service, model) == recorded.pop("format_2")
    assert {model: shown(service, model) for model in expected} == expected
    assert [token["name"] for token in service.get("/v1/tokens")["tokens"]] == ["kept"]
    for model in expected:
        service.post(f"/v1/models/{model}/corpus/sentences", {"words": ["Ε"], "tags": ["INTJ"]})
        service.work("answers")
        assert service.tags(model, ["Ε"]) == ["INTJ"]


def test_a_treebanks_columns_and_entities_open_with_their_history(service):
    folder = Path(__file__).parent / "format-2-annotated"
    with (folder / "backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    for model, recorded in json.loads((folder / "expected.json").read_text("utf-8")).items():
        states = recorded.pop("undone")
        assert annotated.shown(service, model) == recorded
        assert annotated.undone(service, model) == states
