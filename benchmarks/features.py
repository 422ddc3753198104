"""Stage 2 from the word form alone, against the classic engine's default features.

python -m benchmarks.features

The search sees only the training file. Every suggestion is accepted.
"""

from functools import reduce

from msgspec import structs

from benchmarks.corpora import chosen, parser
from benchmarks.measuring import Table, percent, timed
from geiton.active.features import accept_feature, suggest_features
from geiton.evaluation import evaluate
from geiton.settings.features import Feature
from geiton.tagger import Tagger


def main():
    given = parser(__doc__).parse_args()
    table = Table(
        "Data", "Form alone", "With the suggestions", "Default features", "Suggestions", "CPU s"
    )
    for name, (settings, train, test) in chosen(given):
        default = structs.replace(settings, engine="classic")
        start = structs.replace(default, features=(Feature("form"),))
        suggest_features(train[:10], start)  # Compiles.
        report, seconds = timed(suggest_features, train, start)
        found = reduce(accept_feature, (change.feature for change in report.suggestions), start)
        scores = (
            percent(evaluate(Tagger.fit(train, features, quick=True), test).accuracy)
            for features in (start, found, default)
        )
        table.add(name, *scores, str(len(report.suggestions)), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
