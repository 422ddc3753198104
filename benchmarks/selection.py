"""The labels, and the reading, that a strategy needs to match 15,300 words of random sentences.

python -m benchmarks.selection [--runs default:partial ...] [--engine E] [--seeds N] [--quick]
python -m benchmarks.selection --runs default:word --sample-words 10000
python -m benchmarks.selection --base
python -m benchmarks.selection --thesis PLOT.png

The training file is the pool, and a run is a strategy and a unit. `--sample-words` lets each batch
see only so much of the pool. `--base` labels Cretan with GDT as the base; `--split test` scores its
dev and test files together. `--thesis` draws the curves of passive learning, of selection, and of
selection with suggested features, for the classic engine on Greek.
"""

from pathlib import Path

import numpy as np
from msgspec import structs

from benchmarks.corpora import SOURCES, Corpus, chosen, parser
from benchmarks.measuring import Table, percent
from geiton.active.simulation import SimulationPoint, simulate
from geiton.active.strategies import SAMPLE_WORDS, STRATEGIES, TAG_UNITS
from geiton.formats import read_file
from geiton.lab.plots import draw
from geiton.settings.features import Feature
from geiton.tagger import Tagger

WORDS = 15_300
RUNS = ("random:word", "default:word", "default:sentence", "default:partial")
SHARES = {"word": (0.3, 0.45), "sentence": (0.7, 0.9), "partial": (0.35, 0.5)}
RANDOM_SHARES = (0.8, 1.0)
BASE_BUDGETS = (300, 1_000)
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


def needed(curve, target):
    """Give the labels and the words read at the target, as shares of `WORDS`.

    They are interpolated between the two budgets around it, and never extrapolated.
    """
    reached = next((n for n, point in enumerate(curve) if point.accuracy >= target), None)
    if reached is None:
        return [f"over {words / WORDS:.0%}" for words in (curve[-1].labelled, curve[-1].read)]
    if reached == 0:
        return [f"at most {words / WORDS:.0%}" for words in (curve[0].labelled, curve[0].read)]
    pair = curve[reached - 1 : reached + 1]
    return [
        f"{np.interp(target, [p.accuracy for p in pair], words) / WORDS:.0%}"
        for words in ([p.labelled for p in pair], [p.read for p in pair])
    ]


def compare_with_random(table, given):
    for name, corpus in chosen(given):
        corpus = corpus._replace(settings=structs.replace(corpus.settings, engine=given.engine))

        def curve(strategy, unit, shares, name=name, corpus=corpus):
            return mean_curve(
                table,
                f"{name}, {strategy} by {unit}",
                corpus,
                given.seeds,
                strategy=strategy,
                unit=unit,
                budgets=[round(share * WORDS) for share in shares],
                quick=given.quick,
                sample_words=given.sample_words,
            )

        [passive] = curve("random", "sentence", [1])
        for strategy, unit in (run.split(":") for run in given.runs):
            points = curve(strategy, unit, RANDOM_SHARES if strategy == "random" else SHARES[unit])
            table.add(f"{name}, {strategy} by {unit} needs", *needed(points, passive.accuracy))


def adapt_to_cretan(table, given):
    settings, gdt, _ = SOURCES["gdt"].read(given.corpora, "dev")
    settings = structs.replace(settings, engine=given.engine)
    train, dev, test = (
        read_file(given.corpora / f"UD_Greek-Cretan/el_cretan-ud-{part}.conllu", settings)
        for part in ("train", "dev", "test")
    )
    corpus = Corpus(settings, train, dev + test if given.split == "test" else dev)
    base = [Tagger.fit([], settings, base=[gdt])]
    runs = {
        "Cretan alone, default by word": {"unit": "word"},
        "On GDT, random by sentence": {"strategy": "random", "unit": "sentence", "base": base},
        "On GDT, default by word": {"unit": "word", "base": base},
        "On GDT, default by partial": {"unit": "partial", "base": base},
    }
    for name, options in runs.items():
        mean_curve(table, name, corpus, given.seeds, budgets=BASE_BUDGETS, **options)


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
    runs = [f"{strategy}:{unit}" for strategy in STRATEGIES for unit in TAG_UNITS]
    options.add_argument("--runs", nargs="+", choices=runs, default=RUNS, metavar="STRATEGY:UNIT")
    options.add_argument("--sample-words", type=int, default=SAMPLE_WORDS)
    options.add_argument("--base", action="store_true", help="label Cretan, starting from GDT")
    options.add_argument("--engine", default="learned")
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--quick", action="store_true", help="score quick fits")
    options.add_argument("--thesis", type=Path, metavar="PLOT.png")
    given = options.parse_args()
    table = Table("Run", "Labelled", "Read", "Accuracy", "Of each seed")
    if given.thesis:
        draw_thesis(table, given)
    else:
        (adapt_to_cretan if given.base else compare_with_random)(table, given)


if __name__ == "__main__":
    main()
