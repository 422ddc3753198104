"""The labels that a strategy needs to match 15,300 words of random sentences.

python -m benchmarks.selection [--strategy S] [--engine E] [--seeds N] [--quick]
python -m benchmarks.selection --thesis PLOT.png

The training file is the pool. `--thesis` draws the curves of passive learning, of selection, and
of selection with suggested features, for the classic engine on Greek.
"""

from pathlib import Path

import numpy as np
from msgspec import structs

from benchmarks.corpora import SOURCES, chosen, parser
from benchmarks.measuring import Table, percent
from geiton.active.plot import draw
from geiton.active.selection import STRATEGIES, TAG_UNITS
from geiton.active.simulation import SimulationPoint, simulate
from geiton.settings.features import Feature

WORDS = 15_300
SHARES = {"word": (0.3, 0.45, 0.6), "sentence": (0.65, 0.8, 0.95)}
THESIS_BUDGETS = (1_000, 2_000, 4_000, 8_000, WORDS)
FIRST_FEATURES = (
    Feature("form"),
    Feature("ending", size=3),
    Feature("form", -1),
    Feature("form", 1),
)
"""What a person might try first. Stage 2 has little to add to the engine's default set."""


def mean_curve(table, name, corpus, seeds, **options):
    settings, train, test = corpus
    runs = [
        simulate(train, test, structs.replace(settings, seed=seed), seed=seed, **options).points
        for seed in range(seeds)
    ]
    means = np.mean([[(p.labelled, p.read, p.accuracy) for p in run] for run in runs], axis=0)
    curve = [
        SimulationPoint(round(labelled), round(read), accuracy)
        for labelled, read, accuracy in means
    ]
    for point, seeded in zip(curve, zip(*runs, strict=True), strict=True):
        each = " ".join(percent(p.accuracy) for p in seeded)
        table.add(name, f"{point.labelled:,}", f"{point.read:,}", percent(point.accuracy), each)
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


def compare_with_random(table, given):
    for name, corpus in chosen(given):
        corpus = corpus._replace(settings=structs.replace(corpus.settings, engine=given.engine))

        def curve(strategy, unit, budgets, name=name, corpus=corpus):
            options = {"strategy": strategy, "unit": unit, "budgets": budgets, "quick": given.quick}
            return mean_curve(
                table, f"{name}, {strategy} by {unit}", corpus, given.seeds, **options
            )

        [passive] = curve("random", "sentence", [WORDS])
        for unit in given.units:
            active = curve(given.strategy, unit, [round(share * WORDS) for share in SHARES[unit]])
            table.add(f"{name}, labels needed by {unit}", share_needed(active, passive.accuracy))


def draw_thesis(table, given):
    corpus = SOURCES["gdt"].read(given.corpora, given.split)
    settings = structs.replace(corpus.settings, engine="classic", features=FIRST_FEATURES)
    corpus = corpus._replace(settings=settings)
    shared = {"unit": "sentence", "budgets": THESIS_BUDGETS, "quick": True}
    experiments = {
        "Passive: random sentences": {"strategy": "random"},
        "Stage 3: selected sentences": {"strategy": "default"},
        "Stages 2 and 3": {"strategy": "default", "suggest_features": True},
    }
    curves = {
        name: mean_curve(table, name, corpus, given.seeds, **shared, **own)
        for name, own in experiments.items()
    }
    given.thesis.write_bytes(draw(curves, title="Greek-GDT, classic engine"))


def main():
    options = parser(__doc__)
    options.add_argument("--strategy", choices=STRATEGIES, default="default")
    options.add_argument("--units", nargs="+", choices=TAG_UNITS, default=TAG_UNITS)
    options.add_argument("--engine", default="learned")
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--quick", action="store_true", help="score quick fits")
    options.add_argument("--thesis", type=Path, metavar="PLOT.png")
    given = options.parse_args()
    table = Table("Run", "Labelled", "Read", "Accuracy", "Of each seed")
    (draw_thesis if given.thesis else compare_with_random)(table, given)


if __name__ == "__main__":
    main()
