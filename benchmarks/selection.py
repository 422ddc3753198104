"""The labels that a strategy needs to match 15,300 words of random sentences.

python benchmarks/selection.py [CORPORA] [--strategy S] [--engine E] [--seeds N] [--quick]
python benchmarks/selection.py [CORPORA] --thesis PLOT.png

The training file is the pool. `--thesis` draws the curves of passive learning, of selection, and
of selection with suggested features, for the classic engine on Greek.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from classic import TREEBANKS

from geiton import formats
from geiton.active.plot import draw
from geiton.active.selection import STRATEGIES, UNITS
from geiton.active.simulation import Point, simulate
from geiton.features.declaration import Feature
from geiton.settings import Settings

WORDS = 15_300
SHARES = {"word": (0.35, 0.45), "sentence": (0.65, 0.8)}
THESIS_BUDGETS = (1_000, 2_000, 4_000, 8_000, WORDS)
FIRST_FEATURES = (
    Feature("form"),
    Feature("ending", size=3),
    Feature("form", -1),
    Feature("form", 1),
)
"""What a person might try first. Stage 2 has little to add to the engine's default set."""


def parser(description):
    options = argparse.ArgumentParser(description=description)
    corpora = os.environ.get("GEITON_CORPORA")
    options.add_argument("corpora", nargs="?" if corpora else None, type=Path, default=corpora)
    options.add_argument("--languages", nargs="+", choices=TREEBANKS, default=list(TREEBANKS))
    options.add_argument("--split", choices=["dev", "test"], default="test")
    options.add_argument("--engine", default="learned")
    options.add_argument("--seeds", type=int, default=3)
    return options


def treebanks(given):
    for language in given.languages:
        stem = given.corpora / TREEBANKS[language]
        paths = (f"{stem}-ud-{part}.conllu" for part in ("train", given.split))
        yield language, *(formats.read_file(path, Settings(language=language)) for path in paths)


def mean_curve(train, test, seeds, settings, **options):
    runs = [
        simulate(train, test, Settings(seed=seed, **settings), seed=seed, **options).points
        for seed in range(seeds)
    ]
    means = np.mean([[(p.labelled, p.read, p.accuracy) for p in run] for run in runs], axis=0)
    curve = [Point(round(labelled), round(read), accuracy) for labelled, read, accuracy in means]
    for point, seeded in zip(curve, zip(*runs, strict=True), strict=True):
        each = " ".join(f"{100 * p.accuracy:.2f}" for p in seeded)
        name = f"{settings['language']} {options['strategy']} by {options['unit']}"
        figures = f"{point.labelled:6} labelled {point.read:6} read {100 * point.accuracy:6.2f}"
        signal = f"  agreement {seeded[0].agreement:.3f}" if seeded[0].agreement else ""
        print(f"{name:28}{figures}  ({each}){signal}", flush=True)
    return curve


def share_needed(curve, target):
    """Interpolate between the two budgets around the target; never extrapolate."""
    reached = next((n for n, point in enumerate(curve) if point.accuracy >= target), None)
    if reached is None:
        return f"over {curve[-1].labelled / WORDS:.0%}"
    if reached == 0:
        return f"at most {curve[0].labelled / WORDS:.0%}"
    pair = curve[reached - 1 : reached + 1]
    words = np.interp(target, [p.accuracy for p in pair], [p.labelled for p in pair])
    return f"{words / WORDS:.0%}"


def compare_with_random(given):
    for language, train, test in treebanks(given):
        run = (train, test, given.seeds, {"language": language, "engine": given.engine})
        [passive] = mean_curve(
            *run, strategy="random", unit="sentence", budgets=[WORDS], quick=given.quick
        )
        for unit in given.units:
            budgets = [round(share * WORDS) for share in SHARES[unit]]
            curve = mean_curve(
                *run, strategy=given.strategy, unit=unit, budgets=budgets, quick=given.quick
            )
            print(f"{language} by {unit}: {share_needed(curve, passive.accuracy)} of the labels")


def draw_thesis(given):
    given.languages = ["el"]
    [(language, train, test)] = treebanks(given)
    settings = {"language": language, "engine": "classic", "features": FIRST_FEATURES}
    run, shared = (train, test, given.seeds, settings), {"budgets": THESIS_BUDGETS, "quick": True}
    experiments = {
        "Passive: random sentences": {"strategy": "random", "unit": "sentence"},
        "Stage 3: selected words": {"strategy": "default", "unit": "word"},
        "Stages 2 and 3": {"strategy": "default", "unit": "word", "suggest_features": True},
    }
    curves = {name: mean_curve(*run, **shared, **own) for name, own in experiments.items()}
    given.thesis.write_bytes(draw(curves, title="Greek-GDT, classic engine"))


def main():
    options = parser(__doc__)
    options.add_argument("--strategy", choices=STRATEGIES, default="default")
    options.add_argument("--units", nargs="+", choices=UNITS, default=UNITS)
    options.add_argument("--quick", action="store_true", help="score quick fits")
    options.add_argument("--thesis", type=Path, metavar="PLOT.png")
    given = options.parse_args()
    (draw_thesis if given.thesis else compare_with_random)(given)


if __name__ == "__main__":
    main()
