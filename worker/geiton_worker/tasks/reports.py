"""Jobs that measure a model or its corpus, and change nothing."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import structs

from geiton import evaluation, formats
from geiton.active import features, simulation
from geiton.active.selection import Unit, usual_unit
from geiton.corpus import Sentence
from geiton.errors import ConflictError
from geiton.server.ledger.changes import Role
from geiton_worker.runs import Run


def evaluate(
    run: Run,
    version: int | str | None = None,
    role: Role | None = None,
    **reading: Any,
) -> None:
    served = run.store.taggers.serving(run.model.name, version)
    tagger = served.tagger.for_corpus()
    if run.job.file is not None:
        on, data = run.file()
        gold = formats.read(data, on, tagger.settings, tokenizer=tagger.tokenizer, **reading)
    else:
        on, gold = _gold(run, [role] if role else ["test", "dev"])
    scores = msgspec.to_builtins(evaluation.evaluate(tagger, gold, progress=run.report))
    trained_on = sum(tagger.has_learned(sentence.forms) for sentence in gold if sentence.labelled)
    about = {"version": served.version.version, "on": on, "trained_on": trained_on}
    run.finish(lambda _: about | scores)


def suggest_features(run: Run) -> None:
    _, sentences = _gold(run, ["train"])
    report = features.suggest_features(sentences, run.model.settings, progress=run.report)
    run.finish(lambda _: report)


def simulate(
    run: Run,
    strategy: str = "default",
    unit: Unit | None = None,
    budgets: Sequence[int] = (),
    seed: int | None = None,
    suggest_features: bool = False,
) -> None:
    settings = run.model.settings
    settings = settings if seed is None else structs.replace(settings, seed=seed)
    _, pool = _gold(run, ["train"])
    test = _labelled(run, "test") or _labelled(run, "dev")
    if not test:
        test, pool = pool[::5], [sentence for place, sentence in enumerate(pool) if place % 5]
    labelled = sum(sentence.labelled for sentence in pool)
    result = simulation.simulate(
        pool,
        test,
        settings,
        strategy=strategy,
        unit=unit or usual_unit(settings),
        budgets=budgets or sorted({max(labelled // share, 1) for share in (16, 8, 4)}),
        seed=settings.seed,
        suggest_features=suggest_features,
        progress=run.report,
    )
    from geiton.active import plot  # Workers start sooner without matplotlib.

    picture = plot.draw({strategy: result.points}, format="png")
    run.finish(lambda _: result, run.output("simulation.png", "image/png", picture))


def compare(
    run: Run, methods: Sequence[str] | None = None, sizes: Sequence[int] | None = None
) -> None:
    from geiton.lab import comparison, plots

    _, train = _gold(run, ["train"])
    test = _labelled(run, "test") or _labelled(run, "dev") or None
    result = comparison.compare(
        train, test, run.model.settings, methods=methods, sizes=sizes, progress=run.report
    )
    picture = plots.curve_svg(result)
    run.finish(lambda _: result, run.output("comparison.svg", "image/svg+xml", picture))


def _labelled(run: Run, role: Role) -> list[Sentence]:
    with run.store.corpora.open(run.model) as ledger:
        return [sentence for sentence in ledger.taught(role) if sentence.labelled]


def _gold(run: Run, roles: Sequence[Role]) -> tuple[str, list[Sentence]]:
    """Give the labelled sentences of the first of these roles that has any."""
    for role in roles:
        if sentences := _labelled(run, role):
            return role, sentences
    raise ConflictError(
        f"Model {run.model.name!r} has no labelled {' or '.join(roles)} sentences. Upload some to "
        f"its corpus, with the role {roles[0]}."
    )
