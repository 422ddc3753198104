"""`geiton train`, `teach`, `evaluate` and `inspect`: making a model file and scoring it."""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
from msgspec import structs

import geiton
from geiton import evaluation, read_base, teaching
from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, Sentence
from geiton.errors import InvalidInputError, counted
from geiton.evaluation import Evaluation, SpanScore
from geiton.formats.reading import REGISTRY
from geiton.layers import in_main_layer
from geiton.patterns import Patterns
from geiton.results import field_of
from geiton.ruler import layer_of_patterns
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.training import MOST_WORDS
from geiton.voting import EngineVoter
from geiton_service.cli.options import (
    FILE,
    FILE_OR_FOLDER,
    MODEL,
    STANDARD_INPUT,
    Command,
    Reader,
    echo_json,
    files_in,
    input_options,
    layer_option,
    output_option,
    patterns_in,
    progress_bar,
    reading_options,
    settings_options,
)

# An evaluation as a person reads it.


def echo_evaluation(result: Evaluation) -> None:
    layers = result.layers or {result.layer: result}
    _echo_table(["", "accuracy", "words"], _accuracies(result))
    _echo_table(
        ["sentences seen in training", "seen", "of", "without"],
        [
            [field_of(name), f"{layer.seen:,}", f"{layer.sentences:,}", _headline(layer.unseen)]
            for name, layer in layers.items()
            if layer.seen
        ],
    )
    for name, layer in layers.items():
        if layer.spans is not None:
            scores = [("all", layer.spans), *layer.spans_by_label.items()]
            _echo_table([name, "precision", "recall", "F1", "gold"], map(_span_row, scores))
    _echo_table(
        ["feature", "accuracy", "words"],
        [
            [name, _percent(share.accuracy), f"{share.words:,}"]
            for name, share in result.attributes.items()
        ],
    )
    figures = {"AUROC": result.auroc, "calibration error": result.calibration_error}
    _echo_table(
        ["confidence", ""],
        [[name, f"{value:.3f}"] for name, value in figures.items() if value is not None],
    )
    if result.confusions:
        click.secho("commonest errors (gold -> predicted)", bold=True)
    for confusion in result.confusions[:10]:
        examples = ", ".join(confusion.examples)
        click.echo(f"{confusion.count:5,}  {confusion.gold} -> {confusion.predicted}  ({examples})")


def _headline(result: Evaluation | None) -> str:
    if result and result.spans:
        return f"F1 {_percent(result.spans.f1)}"
    if result and result.las is not None:
        return f"LAS {_percent(result.las)}"
    return _percent(result.accuracy if result else None)


def _accuracies(result: Evaluation) -> Iterator[list[str]]:
    yield from _layer_rows(result, "lemma" if result.layer == LEMMAS else "whole tag")
    for name, share in (("  known words", result.known), ("  unknown words", result.unknown)):
        if share is not None:
            yield [name, _percent(share.accuracy), f"{share.words:,}"]
    if result.attributes:
        yield ["UPOS", _percent(result.upos), ""]
        yield ["all features", _percent(result.features), ""]
        yield ["universal features (UFeats)", _percent(result.universal_features), ""]
    for name, layer in result.layers.items():
        if name != result.layer and layer.spans is None:
            yield from _layer_rows(layer, field_of(name))
            if layer.unknown is not None:
                yield [
                    "  unknown words",
                    _percent(layer.unknown.accuracy),
                    f"{layer.unknown.words:,}",
                ]


def _layer_rows(layer: Evaluation, title: str) -> Iterator[list[str]]:
    if layer.uas is not None:
        yield ["head (UAS)", _percent(layer.uas), f"{layer.words:,}"]
        title = "head and relation (LAS)"
    yield [title, _percent(layer.accuracy), f"{layer.words:,}"]


def _span_row(named: tuple[str, SpanScore]) -> list[str]:
    label, score = named
    return [label, *map(_percent, (score.precision, score.recall, score.f1)), f"{score.gold:,}"]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _echo_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    body = list(rows)
    if not body:
        return
    for index, (name, *figures) in enumerate([header, *body]):
        line = f"{name:<28}" + "".join(f" {figure:>9}" for figure in figures)
        click.secho(line.rstrip(), bold=index == 0)
    click.echo()


# `geiton train` and `evaluate`: making a model file and scoring it, with no server.


_INPUT_OPTIONS = (
    *("files", "out", "dev", "teacher", "base"),
    *("lexicon", "lexicon_encoding", "settings", "reader", "suggestions"),
    *("patterns", "patterns_layer", "patterns_label", "patterns_encoding", "follow_lemmas"),
)


@dataclass(frozen=True)
class TrainingInputs:
    """All that the options of a command that trains a model have named, read and checked."""

    out: Path
    sentences: list[Sentence]
    settings: Settings
    dev: list[Sentence]
    test: list[Sentence]
    teacher: Tagger | None
    base: list[geiton.Base]
    lexicon: geiton.Lexicon | None
    patterns: dict[str, Patterns]


def training_options(command: Command) -> Command:
    """Add the arguments and options that make up the command's argument `inputs`."""

    @click.argument("files", metavar="FILE...", nargs=-1, type=FILE_OR_FOLDER)
    @click.option(
        "--out",
        required=True,
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="MODEL",
        help="The model file to write.",
    )
    @click.option(
        "--dev",
        multiple=True,
        type=FILE,
        help="Labelled sentences to calibrate on, not to learn from.",
    )
    @click.option(
        "--teacher",
        type=MODEL,
        metavar="MODEL",
        help="A stronger model, whose guesses on the unlabelled words help to train this one.",
    )
    @click.option(
        "--base",
        multiple=True,
        metavar="MODEL_OR_CORPUS",
        help="A model or corpus to learn from too; your conventions win. May be repeated.",
    )
    @click.option(
        "--lexicon",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A list of the language's forms, one a line, or a Hunspell .dic file.",
    )
    @click.option("--lexicon-encoding", metavar="NAME", help="[default: its .aff file's, or utf-8]")
    @click.option(
        "--suggestions",
        multiple=True,
        type=FILE,
        help="Another tool's guesses, which train the encoder and are no labels. May be repeated.",
    )
    @click.option(
        "--patterns",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Phrases and expressions to tag with: Prodigy's or spaCy's file, or two columns.",
    )
    @click.option("--patterns-layer", metavar="LAYER", help="[default: the main one, or entities]")
    @click.option("--patterns-label", metavar="LABEL", help="For a plain list of phrases.")
    @click.option("--patterns-encoding", metavar="NAME", help="[default: utf-8]")
    @click.option("--follow-lemmas", is_flag=True, help="Match other forms of the phrases' words.")
    @settings_options
    @input_options
    @functools.wraps(command)
    def with_inputs(**options: Any) -> Any:
        given = {name: options.pop(name) for name in _INPUT_OPTIONS}
        return command(inputs=_read_inputs(**given), **options)

    return with_inputs


@click.command()
@training_options
def train(inputs: TrainingInputs) -> None:
    """Learn a model from labelled files or folders. Unlabelled files are raw text to learn from.

    Each layer is learned from the files that have it, so a treebank and a file of entities give
    one model with morphology, lemmas, XPOS and entities.
    """
    with progress_bar() as progress:
        tagger = Tagger.fit(
            inputs.sentences,
            inputs.settings,
            dev=inputs.dev,
            test=inputs.test,
            progress=progress,
            teacher=inputs.teacher,
            base=inputs.base,
            lexicon=inputs.lexicon,
            patterns=inputs.patterns,
        )
    save_and_report(tagger, inputs)


def save_and_report(tagger: Tagger, inputs: TrainingInputs) -> None:
    for name, patterns in inputs.patterns.items():  # A student has none yet.
        tagger = tagger.with_patterns(patterns, name)
    tagger.save(inputs.out)
    learned = [name for name, predictor in tagger.predictors.items() if predictor.examples]
    borrowed = f" and {tagger.base_examples:,} from the base" if inputs.base else ""
    size = f"{tagger.examples:,} labelled words{borrowed}, {len(tagger.tags):,} tags"
    has_tags = tagger.tags and tagger.settings.task in learned
    alone = f"{' and '.join(learned) or 'patterns'} alone"
    click.echo(f"Wrote {inputs.out}: {size if has_tags else alone}.")
    where = "the dev sentences" if inputs.dev else "held-out sentences"
    if tagger.held_out_accuracy is not None:
        click.echo(f"Accuracy on {where}: {tagger.held_out_accuracy:.2%}.")
    if tagger.held_out_f1 is not None:
        click.echo(f"F1 of whole entities there: {tagger.held_out_f1:.2%}.")
    for name in (name for name in learned if name != tagger.settings.task):
        predictor = tagger.predictors[name]
        notes = [f"{predictor.examples:,} labelled words"]
        fitted = predictor.fitted if isinstance(predictor, EngineVoter) else None
        if fitted and fitted.held_out_f1 is not None:
            notes.append(f"held-out F1 {fitted.held_out_f1:.2%}")
        elif fitted and fitted.held_out_accuracy is not None:
            measure = "LAS" if name == SYNTAX else "accuracy"
            notes.append(f"held-out {measure} {fitted.held_out_accuracy:.2%}")
        click.echo(f"Layer {name}: {', '.join(notes)}.")
    for name, patterns in inputs.patterns.items():
        doubted = sum(not score.trusted for score in tagger.pattern_scores(name))
        note = f", of which the labels overrule {doubted:,}" if doubted else ""
        click.echo(f"Layer {name}: {counted(len(patterns), 'pattern')}{note}.")
    suggested = {name for sentence in inputs.sentences for name in sentence.suggestions}
    if unused := sorted(suggested.difference(learned)):
        warning = (
            f"The suggestions for {', '.join(unused)} were not used, for want of labels there."
        )
        click.echo(f"Warning: {warning}", err=True)


def _read_inputs(
    *,
    files: Sequence[Path],
    out: Path,
    dev: Sequence[Path],
    teacher: Path | None,
    base: Sequence[str],
    lexicon: Path | None,
    lexicon_encoding: str | None,
    settings: Settings,
    reader: Reader,
    suggestions: Sequence[Path],
    patterns: Path | None,
    patterns_layer: str | None,
    patterns_label: str | None,
    patterns_encoding: str | None,
    follow_lemmas: bool,
) -> TrainingInputs:
    if not patterns and (patterns_layer or patterns_label or patterns_encoding or follow_lemmas):
        raise click.UsageError("Name the file of patterns with --patterns.")
    if not (files or base or patterns):
        raise click.UsageError("Name a FILE to learn from.")
    files = files_in(files)
    _check_target(
        out, [*files, *dev, *suggestions, *map(Path, base), *filter(None, [lexicon, patterns])]
    )
    listed = patterns_in(patterns, patterns_encoding, patterns_label, follow_lemmas=follow_lemmas)
    gold = replace(reader.for_gold(), verbose=True)
    bases = [read_base(name, settings, functools.partial(_read_base_corpus, gold)) for name in base]
    settings = _inherited(settings, bases)
    sentences = reader.for_training(files, settings, needs_labels=not (bases or listed))
    labelled = [sentence for sentence in sentences if sentence.labelled]
    if (settings.column or "").isdecimal() and labelled and all(s.extras for s in labelled):
        raise InvalidInputError("CoNLL-U's columns go by name, as in --column XPOS.")
    sentences += _read_suggestions(suggestions, settings, reader)
    tags = {tag for each in sentences for tag in each.layers.get(settings.task, ()) if tag}
    layer = settings.layer(patterns_layer or layer_of_patterns(listed, settings, tags)).name
    by_layer = {layer: listed} if listed else {}
    sentences = _in_listed_layers(sentences, settings, bases, by_layer)
    corpora = [s for one in bases if isinstance(one.content, list) for s in one.content]
    settings = _with_evident_task(settings, [*sentences, *corpora], bases)
    marked_dev, test = ([s for s in sentences if s.role == role] for role in ("dev", "test"))
    if marked_dev or test:
        held_out = f"{len(marked_dev):,} dev and {len(test):,} test sentences"
        click.echo(f"The files mark {held_out}, which are not learned.", err=True)
    return TrainingInputs(
        out,
        sentences,
        settings,
        marked_dev + (gold.labelled(dev, settings, in_any_layer=True) if dev else []),
        test,
        geiton.load(teacher) if teacher else None,
        bases,
        geiton.read_lexicon(lexicon, lexicon_encoding) if lexicon else None,
        by_layer,
    )


def _read_suggestions(paths: Sequence[Path], settings: Settings, reader: Reader) -> list[Sentence]:
    """--format and the like describe the user's own files, and these are another tool's."""
    own, sentences = Reader(as_="suggestions", skip_bad=reader.skip_bad, verbose=True), []
    for path in paths:
        found = own.read(path, settings)
        if not any(sentence.suggestions for sentence in found):
            raise InvalidInputError(f"{path} has no annotations to take for suggestions.")
        sentences += found
    return sentences


def _read_base_corpus(reader: Reader, path: Path, settings: Settings) -> list[Sentence]:
    """--format describes the user's own files, and a base is seldom of their kind."""
    return Reader(as_=reader.as_, verbose=True).labelled([path], settings, in_any_layer=True)


def _inherited(settings: Settings, bases: Sequence[geiton.Base]) -> Settings:
    """Take the language and the task from a base that is a model, where none is given."""
    models = (base.content.settings for base in bases if isinstance(base.content, Tagger))
    first = next(models, settings)
    options = click.get_current_context().params
    is_task_given = options["task"] or options["layers"] or settings.task != MORPHOLOGY
    return structs.replace(
        settings,
        language=settings.language or first.language,
        task=settings.task if is_task_given else first.task,
        layers=settings.layers if options["layers"] else settings.with_layers_of(first),
    )


def _in_listed_layers(
    sentences: list[Sentence],
    settings: Settings,
    bases: Sequence[geiton.Base],
    patterned: Collection[str],
) -> list[Sentence]:
    """Refuse a layer that --layers names and nothing has. For lemmas alone, drop the others."""
    listed = [name for name in settings.layers if isinstance(name, str)]
    present = {name for each in sentences for name in each.layers}.union(*(b.layers for b in bases))
    for name in listed:
        if name not in present and name not in patterned:
            raise InvalidInputError(
                f"No file has labels for the layer {name}. They have: {', '.join(sorted(present))}."
            )
    if listed != [LEMMAS] or click.get_current_context().params["task"]:
        return sentences
    return [each.unlabelled().with_lemmas(each.lemmas) for each in sentences]


def _check_target(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse now what would otherwise fail, or destroy a corpus, after the training."""
    if not out.parent.is_dir():
        raise InvalidInputError(f"There is no folder {out.parent} to write the model in.")
    if out.exists() and any(
        path != STANDARD_INPUT and path.exists() and out.samefile(path) for path in inputs
    ):
        raise InvalidInputError(f"--out would overwrite the input {out}. Choose another name.")


def _with_evident_task(
    settings: Settings, sentences: Sequence[Sentence], bases: Sequence[geiton.Base]
) -> Settings:
    task = in_main_layer(sentences, settings)[1].task
    if task == settings.task or any(settings.task in base.layers for base in bases):
        return settings
    click.echo(f"These are not UPOS tags, so the task is {task}.", err=True)
    return structs.replace(settings, task=task)


@click.command()
@click.argument("model", type=MODEL)
@click.argument("file", type=FILE)
@output_option("text", "json")
@click.option("--column", metavar="NAME", help="The gold labels' column, if not the model's own.")
@layer_option()
@input_options
def evaluate(model: Path, file: Path, output: str, column: str | None, reader: Reader) -> None:
    """Score a model against the labels of FILE, on the file's own words."""
    tagger = geiton.load(model)
    settings = structs.replace(tagger.settings, column=column or tagger.settings.column)
    gold = reader.labelled([file], settings, in_any_layer=True)
    with progress_bar() as progress:
        result = evaluation.evaluate(tagger, gold, progress=progress)
    if output == "json":
        echo_json(result)
    else:
        echo_evaluation(result)


# `geiton teach`: a fast model that has learned from the pretrained engine.


@click.command()
@training_options
@click.option(
    "--words",
    type=click.IntRange(1_000, MOST_WORDS),
    default=teaching.WORDS,
    show_default=True,
    help="The most raw text that the teacher tags.",
)
def teach(inputs: TrainingInputs, words: int) -> None:
    """Learn a fast model from labelled files, raw text and a slower, more accurate teacher.

    The pretrained engine learns the labels (unless --teacher names a model) and tags the raw text,
    at 300 to 900 words a second. Run the same command again to go on after an interruption.
    """
    if inputs.settings.engine == "classic":
        raise click.UsageError("The classic engine cannot be taught. Leave out --engine.")
    folder = inputs.out.with_name(f"{inputs.out.name}.teaching")
    try:
        with progress_bar() as progress:
            student = teaching.teach(
                inputs.sentences,
                inputs.settings,
                dev=inputs.dev,
                test=inputs.test,
                base=inputs.base,
                lexicon=inputs.lexicon,
                teacher=inputs.teacher,
                words=words,
                folder=folder,
                progress=progress,
            )
    except KeyboardInterrupt:
        click.echo(f"\nThe work so far is in {folder}. Run the same command to go on.", err=True)
        raise
    save_and_report(student, inputs)
    teaching.clear(folder)


# `geiton inspect`: how a file will be read, before anything depends on it.


@click.command()
@click.argument("file", type=FILE)
@output_option("text", "json")
@reading_options
@layer_option()
@input_options
def inspect(file: Path, output: str, settings: Settings, reader: Reader) -> None:
    """Show how FILE is read: its format, its task, its size and its first sentences."""
    with reader.open(file, settings) as reading:
        found = reading.skim()
    if output == "json":
        echo_json(found)
        return
    counts = ["documents", "sentences", "words", "labelled", "lemmatised"]
    click.echo(f"{'format':<12}{found.format} ({REGISTRY[found.format].title})")
    click.echo(f"{'task':<12}{found.task}")
    for name in [*counts, "skipped"] if found.skipped else counts:
        click.echo(f"{name:<12}{getattr(found, name):,}")
    for name, words in found.layers.items():
        if name not in (found.task, LEMMAS):
            click.echo(f"{name:<11} {words:,}")
    for name, words in found.suggestions.items():
        click.echo(f"suggestions {words:,} of {name}")
    click.echo()
    for sentence in found.sample:
        click.echo(sentence.shown())
    for warning in found.warnings:
        click.echo(f"Warning: {warning}", err=True)
