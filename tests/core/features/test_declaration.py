import msgspec
import pytest

from geiton.engines.classic import DEFAULT_FEATURES
from geiton.errors import InvalidInputError
from geiton.settings import Settings, read_settings
from geiton.settings.features import Feature


@pytest.mark.parametrize(
    ("feature", "name"),
    [
        (Feature("ending", 1, 2), "last 2 letters of the next word"),
        (Feature("ambitag", size=1), "every tag seen with the last letter of the word"),
        (Feature("tag", -2, attribute="Case"), "Case given to the word 2 before"),
        (Feature("digit", only="unknown"), "digit in the word, for unknown words"),
        (Feature("word_list", -1, word_list="titles"), "the previous word is on the list 'titles'"),
    ],
)
def test_a_feature_has_a_name_in_plain_words(feature, name):
    assert feature.name == name


def test_features_survive_json():
    settings = Settings(features=DEFAULT_FEATURES)
    assert read_settings(msgspec.json.decode(msgspec.json.encode(settings))) == settings


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"kind": "suffix"}, "'suffix' is not a kind of feature; choose from form, bare, ending"),
        ({"kind": "ending"}, "needs `size`"),
        ({"kind": "ending", "size": 0}, "size 0 is not between 1 and 20"),
        ({"kind": "shape", "size": 2}, "takes no `size`"),
        ({"kind": "form", "offset": 11}, "offset 11 is not between -10 and 10"),
        ({"kind": "tag", "offset": 1}, "use 'ambitag' for this word and later ones"),
        ({"kind": "word_list", "word_list": ""}, "1 to 100 characters"),
        ({"kind": "form", "only": "rare"}, "'rare'"),
        ({"kind": "form", "code": "word[-2:]"}, "unknown field `code`"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_place_and_cause(declared, message):
    with pytest.raises(InvalidInputError, match=rf"{message}.*extra_features\[0\]"):
        read_settings({"extra_features": [declared]})
