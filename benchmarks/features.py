"""Stage 2 from the word form alone, against the classic engine's default features.

python benchmarks/features.py [CORPORA] [--split dev|test]

The search sees only the training file. Every suggestion is accepted.
"""

from functools import partial, reduce

from classic import arguments, timed, treebanks

from geiton.active.features import accept_feature, suggest_features
from geiton.evaluation import evaluate
from geiton.features.declaration import Feature
from geiton.settings import Settings
from geiton.tagger import Tagger


def main():
    print("language  form alone  suggested  default  features  CPU s")
    for language, train, test in treebanks(arguments(__doc__)):
        default = Settings(engine="classic", language=language)
        start = Settings(engine="classic", language=language, features=(Feature("form"),))
        suggest_features(train[:10], start)  # Compiles.
        report, seconds = timed(partial(suggest_features, train, start))
        found = reduce(accept_feature, (change.feature for change in report.suggestions), start)
        alone, suggested, usual = (
            100 * evaluate(Tagger.fit(train, settings, quick=True), test).accuracy
            for settings in (start, found, default)
        )
        print(
            f"{language:9} {alone:10.2f} {suggested:10.2f} {usual:8.2f} "
            f"{len(report.suggestions):9} {seconds:6.0f}"
        )


if __name__ == "__main__":
    main()
