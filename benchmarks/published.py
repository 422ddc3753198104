"""Repeat the two tables of Amasyalı and Bilgin, and print them beside the published figures.

    python -m benchmarks.published [--weka] [--seed N]

With --weka, Weka's own J48 is also run, on the ARFF that Geiton exports.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from geiton.lab.comparison import compare
from geiton.lab.methods import FOR_GENERATED, METHODS
from geiton.lab.synthetic import Window, best_accuracy, generate, load_rules, write_arff
from geiton.settings import Settings

# Accuracies of CRF, Naive Bayes, IBk, bagging and J48: the order of FOR_GENERATED.
BY_SIZE = {
    50: (68.56, 64.37, 80.93, 79.79, 78.68),
    100: (70.74, 67.11, 82.29, 81.35, 80.21),
    500: (74.07, 66.63, 82.55, 82.56, 82.68),
    2500: (75.28, 66.72, 82.78, 82.78, 82.83),
    5000: (75.17, 66.69, 82.87, 82.90, 82.84),
}
BY_SET = {"2": (100,) * 5, "3": (52, 52, 100, 100, 100), "4": (100,) * 5}


def measure(name, sentences, test_sentences, options):
    """Give each method's accuracy, J48's if asked for, and what the rules themselves score."""
    window = Window(load_rules(name))
    train = generate(window.rules, sentences, seed=options.seed)
    test = generate(window.rules, test_sentences, seed=options.seed + 1)
    found = compare(train, test, Settings(seed=options.seed), sizes=[], window=window)
    scores = {result.method: result.score.value for result in found.results}
    return [
        *(scores[method] for method in FOR_GENERATED),
        *([j48(window, train, test)] if options.weka else []),
        best_accuracy(window.rules, test),
    ]


def j48(window, train, test):
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "train.arff"), Path(folder, "test.arff")
        for file, sentences in zip(files, (train, test), strict=True):
            file.write_text("".join(write_arff(window, sentences)), encoding="utf-8")
        command = ["weka", "-m", "1g", "-c", "weka.classifiers.trees.J48", "--", "-v", "-o"]
        command += ["-t", files[0], "-T", files[1]]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.search(r"Correctly Classified Instances +\d+ +([\d.]+)", report)[1]) / 100


def print_header(first, options):
    titles = [METHODS[method].title for method in FOR_GENERATED]
    columns = [first, *titles, *(["Weka's J48"] if options.weka else []), "The rules, expected"]
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def print_row(label, scores, published):
    cells = [f"{100 * score:.2f}" for score in scores]
    for column, figure in enumerate(published):
        cells[column] += f" ({figure:g})"
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--weka", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("Accuracy in percent, with the published figure in brackets (for the tree: J48's).")
    print("As printed, the fourth rule of set 1 repeats the first one's condition and never fires.")
    for name in ("1-corrected", "1"):
        print_header(f"Set {name}: sentences", options)
        for sentences, published in BY_SIZE.items():
            print_row(f"{sentences:,}", measure(name, sentences, 2500, options), published)
    print_header("Set", options)
    for name, published in BY_SET.items():
        print_row(name, measure(name, 455, 750, options), published)


if __name__ == "__main__":
    main()
