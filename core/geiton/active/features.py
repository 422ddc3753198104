"""Stage 2: where the features fail, and which others would help.

This is wrapper feature selection (Kohavi and John, 1997): greedy steps, each cross-validated. It
uses the classic engine, which is quick to refit and whose features have names. A cheap screen
chooses which candidates to try. What helps is then confirmed with the model's own engine.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from geiton.document import Sentence
from geiton.engines.base import Examples
from geiton.engines.classic import (
    DEFAULT_FEATURES,
    Fold,
    Folds,
    features_of,
    first_words,
    shuffled_runs,
)
from geiton.engines.classic.distances import Scale
from geiton.engines.classic.model import (
    AMBITAG,
    InstanceBase,
    Side,
    SideQueries,
    Training,
    features_for,
    given_tags,
    labels_by_word,
    read,
)
from geiton.errors import InvalidInputError, LimitError, NotFoundError
from geiton.evaluation import hits
from geiton.features import EncodedWords, Extractor, added_features
from geiton.kernels.classic import NeighborLists, expected_right, neighbor_value_distances
from geiton.labels import agree, parse
from geiton.layers import in_main_layer
from geiton.limits import check_size
from geiton.progress import Progress, portion, silent, stage
from geiton.settings import MAX_FEATURES, EngineName, Settings
from geiton.settings.features import FLAGS, HEAD, MAX_NAME_CHARACTERS, Feature
from geiton.tagger import Tagger

MAX_WORDS = 50_000
"""Of a corpus with more labelled words, a random sample is studied."""
MIN_WORDS_TO_DROP_DEFAULTS = 2_000
"""A small corpus shows no use for features that a larger one will need."""
MAX_LISTED = 10
MAX_EXAMPLES = 3
MAX_TRIALS = 24
MAX_MISSES = 5
MAX_REMOVAL_TRIALS = 24
MAX_CONFIRMATIONS = 4
"""Each costs a fit for every fold."""
CONFIRMATION_DEVIATIONS = 2
"""Two fits of a neural encoder differ by chance, so it takes more to show a gain."""
_FOLDS = 5
_PRUNING = 0.5
_MAX_ATTRIBUTES = 4

_SCREENED_WORDS = 4_000
_SCREEN_NEIGHBORS = 40
_SCREEN_NEIGHBORS_WITHOUT_FEATURES = 300
"""With no feature yet, the neighbours are any examples at all, so it takes more of them."""
_SEARCH_AGAIN_AFTER = (1, 2, 4, 7, 11)
"""Numbers of added features. The first few change the neighbours the most."""
_INVERSE_TEMPERATURE = 6.0
_NOISE_WEIGHT = 1e-4


class WordInContext(Struct, frozen=True):
    """A labelled word: the one at `index`, counted from 0, of the sentence `words`."""

    form: str
    tag: str
    words: tuple[str, ...]
    index: int
    sent_id: str | None
    predicted: str | None = None
    """The wrong tag that it gets, where that is the point."""
    text: str = ""
    """The sentence as it was written."""

    @classmethod
    def at(
        cls,
        sentences: Sequence[Sentence],
        words: EncodedWords,
        place: int,
        predicted: str | None = None,
    ) -> Self:
        sentence, index = sentences[words.sentence[place]], int(words.position[place])
        tag = sentence.tags[index] or ""
        form = sentence.forms[index]
        return cls(form, tag, sentence.forms, index, sentence.sent_id, predicted, sentence.text)


class ConfusedPair(Struct, frozen=True):
    """Words labelled `tag` were tagged `predicted`, `count` times."""

    tag: str
    predicted: str
    count: int
    examples: tuple[WordInContext, ...]


class Indistinguishable(Struct, frozen=True):
    """Words that have the same value for every feature, but different labels."""

    tags: dict[str, int]
    """How many have each label, commonest first."""
    examples: tuple[WordInContext, ...]
    """One for each of the commonest labels."""


class FeatureChange(Struct, frozen=True):
    """What adding or removing a feature does to the cross-validated tags."""

    feature: Feature
    name: str
    gain: float
    accuracy: float
    """With this change and those listed before it."""
    fixed: int
    broken: int
    examples: tuple[WordInContext, ...]
    """Some of the words that it fixes, with the tag that they had."""
    engine: EngineName = "classic"
    """The engine that these figures were measured with."""
    classic_gain: float | None = None
    """The classic engine's gain, where `engine` is another."""


class FeatureReport(Struct, frozen=True):
    """Accuracies are cross-validated, of the whole tag, and run from 0 to 1."""

    words: int
    """The labelled words that were scored. A single sentence cannot be cross-validated."""
    accuracy: float | None
    """Of the classic engine, with the current features."""
    features: tuple[Feature, ...]
    """The current features."""
    confusions: tuple[ConfusedPair, ...]
    indistinguishable: tuple[Indistinguishable, ...]
    suggestions: tuple[FeatureChange, ...]
    """Features that help the model's engine. Each one's gain comes on top of those before it."""
    removable: tuple[FeatureChange, ...]
    """The current features that can all go at no loss."""
    word_lists: tuple[FeatureChange, ...]
    """What each of the settings' word lists is worth now."""
    engine: EngineName = "classic"
    """The model's engine."""
    unconfirmed: tuple[FeatureChange, ...] = ()
    """Features that help the classic engine, but were not shown to help the model's."""


def suggest_features(
    sentences: Sequence[Sentence], settings: Settings, *, progress: Progress = silent
) -> FeatureReport:
    """Report where the features of `settings` fail on `sentences`, and which to add or remove.

    It studies the layer that `settings.task` names, which may be only partly labelled.

        for change in suggest_features(corpus, settings).suggestions:
            settings = accept_feature(settings, change.feature)
    """
    sentences, settings = in_main_layer(sentences, settings)
    sample = _sample(sentences, settings.seed)
    features = features_of(settings)
    progress(0, "cross-validating today's features")
    alike = _indistinguishable(sample, settings, features)
    pruned = structs.replace(settings.classic, pruning=max(settings.classic.pruning, _PRUNING))
    trials = CrossValidation(Folds(sample, structs.replace(settings, classic=pruned), _FOLDS))
    if not trials.words:
        return FeatureReport(0, None, features, (), alike, (), (), (), settings.engine)
    current = trials.run(features)
    lists = (Feature("word_list", word_list=name) for name in settings.word_lists)
    searching = progress if settings.engine == "classic" else portion(progress, 0, 0.4)
    suggestions = _forward_selection(trials, current, portion(searching, 0.1, 0.75))
    is_large = trials.words >= MIN_WORDS_TO_DROP_DEFAULTS
    optional = _removable(settings) if is_large else _declared(settings)
    removable = _backward_elimination(trials, current, optional, portion(searching, 0.75, 1))
    unconfirmed: tuple[FeatureChange, ...] = ()
    if settings.engine != "classic":
        suggestions, unconfirmed = _confirm(
            suggestions, trials, sample, settings, portion(progress, 0.4, 1)
        )
    return FeatureReport(
        trials.words,
        current.accuracy,
        features,
        _confusions(trials.folds, current.predicted),
        alike,
        suggestions,
        removable,
        tuple(trials.change(f, trials.run(_without(features, f)), current) for f in lists),
        settings.engine,
        unconfirmed,
    )


def accept_feature(settings: Settings, feature: Feature) -> Settings:
    """Give `settings` under which every engine uses `feature`. Accepting twice changes nothing.

    For example, to add the shape of the next word:

        settings = accept_feature(settings, Feature("shape", 1))
    """
    if feature in (*(settings.features or ()), *added_features(settings)):
        return settings
    if (count := len(settings.extra_features) + 1) > MAX_FEATURES:
        raise LimitError("The number of extra features", count, MAX_FEATURES, "Remove one first.")
    return structs.replace(settings, extra_features=(*settings.extra_features, feature))


def remove_feature(settings: Settings, feature: Feature) -> Settings:
    """Give `settings` without `feature`, or raise `NotFoundError` if they lack it.

    A word list goes with the feature that it stands for.

        settings = remove_feature(settings, Feature("word_list", word_list="cities"))
    """
    if feature not in _removable(settings):
        names = "; ".join(f.name for f in _removable(settings)) or "none"
        raise NotFoundError(f"The settings have no feature “{feature.name}”. They have: {names}.")
    own = settings.features
    if own is None and settings.engine == "classic" and feature in DEFAULT_FEATURES:
        own = DEFAULT_FEATURES
    changed = structs.replace(
        settings,
        features=None if own is None else _without(own, feature),
        extra_features=_without(settings.extra_features, feature),
    )
    if feature not in added_features(changed):
        return changed
    others = _without(features_of(changed), feature)
    if users := [other for other in others if other.word_list == feature.word_list]:
        raise InvalidInputError(
            f"The word list {feature.word_list!r} would go with this feature, but "
            f"“{users[0].name}” uses it too. Remove that first."
        )
    kept = {name: words for name, words in changed.word_lists.items() if name != feature.word_list}
    return structs.replace(changed, word_lists=kept)


def _removable(settings: Settings) -> tuple[Feature, ...]:
    """Other engines have no use for the classic one's defaults, so cannot lose them."""
    return features_of(settings) if settings.engine == "classic" else _declared(settings)


def _declared(settings: Settings) -> tuple[Feature, ...]:
    return tuple(dict.fromkeys([*(settings.features or ()), *added_features(settings)]))


def _without(features: Sequence[Feature], unwanted: Feature) -> tuple[Feature, ...]:
    return tuple(feature for feature in features if feature != unwanted)


def _sample(sentences: Sequence[Sentence], seed: int) -> Sequence[Sentence]:
    labelled = [sentence for sentence in sentences if sentence.labelled]
    if not labelled:
        raise InvalidInputError(
            "There is no labelled word to study. Label some words, or check that `task` and "
            "`column` name the column that holds the labels."
        )
    for sentence in labelled:
        check_size(sentence.forms)
    if sum(sentence.labelled for sentence in labelled) <= MAX_WORDS:
        return labelled
    return first_words([s for run in shuffled_runs(labelled, seed) for s in run], MAX_WORDS)


def _confusions(folds: Folds, predicted: NDArray[np.int32]) -> tuple[ConfusedPair, ...]:
    wrong = ~folds.right(predicted)
    pairs = Counter(zip(folds.gold[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    return tuple(
        ConfusedPair(
            folds.names[gold],
            folds.names[guess],
            count,
            _examples_of(folds, (folds.gold == gold) & (predicted == guess), predicted),
        )
        for (gold, guess), count in pairs.most_common(MAX_LISTED)
    )


def _indistinguishable(
    sentences: Sequence[Sentence], settings: Settings, features: Sequence[Feature]
) -> tuple[Indistinguishable, ...]:
    """List the groups that must cost the most errors. Every sentence has some label."""
    data = Training.of(Examples.of(sentences), Extractor(settings))
    # Ambitags are as tagging sees them: leaving a word's own label out would give it away.
    columns = [
        read(data.words, f, data.lexicon(f), data.tags) for f in features_for(features, True)
    ]
    groups: dict[tuple[int, ...], dict[int, list[int]]] = {}
    rows = np.array([data.label, *(codes for _, codes in columns)])[:, data.labelled].T.tolist()
    for place, (label, *values) in zip(data.labelled.tolist(), rows, strict=True):
        groups.setdefault(tuple(values), {}).setdefault(label, []).append(place)
    mixed = [
        sorted(group.values(), key=len, reverse=True)
        for group in groups.values()
        if not all(agree(data.names[a], data.names[b]) for a, b in combinations(group, 2))
    ]
    mixed.sort(key=lambda group: -sum(map(len, group[1:])))
    return tuple(
        Indistinguishable(
            {data.names[data.label[places[0]]]: len(places) for places in group[:MAX_LISTED]},
            tuple(
                WordInContext.at(sentences, data.words, places[0])
                for places in group[:MAX_EXAMPLES]
            ),
        )
        for group in mixed[:MAX_LISTED]
    )


def _examples_of(
    folds: Folds, chosen: NDArray[np.bool_], predicted: NDArray[np.int32]
) -> tuple[WordInContext, ...]:
    """Show a few of the scored words, with different forms as far as possible."""
    found: dict[str, WordInContext] = {}
    first = 0
    for fold in folds.folds:
        for word in np.flatnonzero(chosen[first : first + len(fold.held_out)]):
            place, tag = fold.held_out.position[word], folds.names[predicted[first + word]]
            example = WordInContext.at(fold.held_out.sentences, fold.words, place, tag)
            found.setdefault(example.form, example)
            if len(found) == MAX_EXAMPLES:
                return tuple(found.values())
        first += len(fold.held_out)
    return tuple(found.values())


class FeatureTrial(NamedTuple):
    """A set of features, and how it tags the scored words."""

    features: tuple[Feature, ...]
    predicted: NDArray[np.int32]
    right: NDArray[np.bool_]
    accuracy: float


class CrossValidation:
    """Runs and compares feature sets on the same folds."""

    def __init__(self, folds: Folds) -> None:
        self.folds = folds
        self.words = len(folds.gold)
        forms = [form for fold in folds.folds for form in fold.held_out.forms]
        self._gold = Sentence.of(forms, [folds.names[label] for label in folds.gold.tolist()])

    def run(self, features: Sequence[Feature]) -> FeatureTrial:
        """Cross-validate the classic engine with these features."""
        return self.score(features, self.folds.predict(features, self.folds.settings.classic))

    def score(self, features: Sequence[Feature], predicted: NDArray[np.int32]) -> FeatureTrial:
        tags = list(map(self.folds.names.__getitem__, predicted.tolist()))
        accuracy = round(float(hits([self._gold], [tags], self.folds.settings.layer()).mean()), 6)
        return FeatureTrial(tuple(features), predicted, self.folds.right(predicted), accuracy)

    def change(self, feature: Feature, before: FeatureTrial, after: FeatureTrial) -> FeatureChange:
        fixes = after.right & ~before.right
        fixed, broken = int(fixes.sum()), int((before.right & ~after.right).sum())
        gain = round(after.accuracy - before.accuracy, 6)
        examples = _examples_of(self.folds, fixes, before.predicted)
        return FeatureChange(feature, feature.name, gain, after.accuracy, fixed, broken, examples)


def _forward_selection(
    trials: CrossValidation, best: FeatureTrial, progress: Progress
) -> tuple[FeatureChange, ...]:
    """Add the most promising features, keeping those that prove to help, until several do not."""
    found: list[FeatureChange] = []
    ranker, misses = CandidateRanker(trials.folds, best.features), 0
    for done in range(MAX_TRIALS):
        progress(done / MAX_TRIALS, "trying new features")
        if misses == MAX_MISSES or (feature := ranker.most_promising()) is None:
            break
        trial = trials.run([*best.features, feature])
        change = trials.change(feature, best, trial)
        misses += 1
        if _is_gain(change):
            found.append(change)
            ranker.add(feature)
            best, misses = trial, 0
    return tuple(found)


def _backward_elimination(
    trials: CrossValidation, best: FeatureTrial, optional: Sequence[Feature], progress: Progress
) -> tuple[FeatureChange, ...]:
    """Drop features one after another, the latest first, as long as nothing is lost."""
    found = []
    queue = optional[::-1][:MAX_REMOVAL_TRIALS]
    for done, feature in enumerate(queue):
        progress(done / len(queue), "trying without each feature")
        rest = [other for other in best.features if other != feature]
        if not rest or (feature.word_list and _stands_for_needed_list(feature, rest)):
            continue
        trial = trials.run(rest)
        if trial.right.sum() >= best.right.sum():
            found.append(trials.change(feature, best, trial))
            best = trial
    return tuple(found)


def _stands_for_needed_list(feature: Feature, rest: Sequence[Feature]) -> bool:
    return feature == feature.at(0) and any(other.word_list == feature.word_list for other in rest)


def _is_gain(change: FeatureChange, deviations: float = 1) -> bool:
    """Ask for so many standard deviations of McNemar's test, and for at least two words."""
    needed = max(2, deviations * sqrt(change.fixed + change.broken))
    return change.gain > 0 and change.fixed - change.broken >= needed


def _confirm(
    suggestions: Sequence[FeatureChange],
    trials: CrossValidation,
    sentences: Sequence[Sentence],
    settings: Settings,
    progress: Progress,
) -> tuple[tuple[FeatureChange, ...], tuple[FeatureChange, ...]]:
    """Sort suggestions into those that help the settings' engine, and the rest.

    Those that are tried get that engine's figures, on the same folds.
    """
    tried, untried = suggestions[:MAX_CONFIRMATIONS], suggestions[MAX_CONFIRMATIONS:]
    if not tried:
        return (), ()

    def run(candidate: Settings, number: int) -> FeatureTrial:
        name = f"checking gains with the {settings.engine} engine"
        part = stage(progress, number / (len(tried) + 1), (number + 1) / (len(tried) + 1), name)
        return _cross_validate(trials, sentences, candidate, part)

    best, confirmed, unconfirmed = run(settings, 0), [], []
    for number, suggestion in enumerate(tried, start=1):
        candidate = accept_feature(settings, suggestion.feature)
        trial = run(candidate, number)
        change = structs.replace(
            trials.change(suggestion.feature, best, trial),
            engine=settings.engine,
            classic_gain=suggestion.gain,
        )
        if _is_gain(change, CONFIRMATION_DEVIATIONS):
            confirmed.append(change)
            best, settings = trial, candidate
        else:
            unconfirmed.append(change)
    return tuple(confirmed), (*unconfirmed, *untried)


def _cross_validate(
    trials: CrossValidation, sentences: Sequence[Sentence], settings: Settings, progress: Progress
) -> FeatureTrial:
    folds = trials.folds.folds
    predicted = []
    for number, fold in enumerate(folds):
        held_out = set(fold.held_out.words)
        tagger = Tagger.fit(
            [sentence for sentence in sentences if sentence.forms not in held_out],
            settings,
            progress=portion(progress, number / len(folds), (number + 1) / len(folds)),
            quick=True,
        )
        found = tagger.for_corpus().predict(fold.held_out.words)
        numbers = np.array([_label_number(tag, trials.folds) for tag in found.tags], np.int32)
        predicted.append(numbers[found.candidates[fold.held_out.position, 0]])
    return trials.score(settings.extra_features, np.concatenate(predicted))


def _label_number(tag: str, folds: Folds) -> int:
    """Find a tag among the labels, or else the partial label that it was made from."""
    if not any(agree(label, tag) for label in folds.names):
        folds.names = (*folds.names, tag)  # A tagger can give SYM, though no word has that label.
    if tag in folds.names:
        return folds.names.index(tag)
    return next(number for number, label in enumerate(folds.names) if agree(label, tag))


class FeatureScreen:
    """Lets a feature reorder each word's present neighbours, and scores their vote.

    That is far cheaper than tagging again, and good enough to choose what to try.
    """

    def __init__(self, folds: Folds, fold: Fold, features: Sequence[Feature]) -> None:
        self._folds, self._fold, self._options = folds, fold, folds.settings.classic
        model = folds.model(fold, features, self._options)
        tags = model.tag(fold.words).classes[:, 0]
        self._tags = given_tags(fold.words, folds.names, tags, fold.training.counted(AMBITAG))
        known, unknown = model.describe(fold.words, tags)
        self._lists = {True: self._nearest(known, True), False: self._nearest(unknown, False)}
        self._decay = _INVERSE_TEMPERATURE / (
            fold.training.scale(AMBITAG, True, self._options).weight or 1
        )

    def score(self, known: bool, feature: Feature | None = None) -> float:
        """Estimate how many known words, or unknown words, would be right with one more feature."""
        lists = self._lists[known] if feature is None else self._with(feature, known)
        return expected_right(lists, self._fold.training.label, self._decay)

    def add(self, feature: Feature, known: bool) -> None:
        self._lists[known] = self._with(feature, known)

    def _with(self, feature: Feature, known: bool) -> NeighborLists:
        data, lists = self._fold.training, self._lists[known]
        scale = data.scale(feature, known, self._options)
        held_out = read(self._fold.words, feature, data.lexicon(feature), self._tags)
        asked, stored = (scale.encode(c.values)[c.codes] for c in (held_out, data.column(feature)))
        apart = neighbor_value_distances(lists, scale.metric, asked, stored)
        return lists._replace(distances=lists.distances + scale.weight / scale.spread * apart)

    def _nearest(self, queries: SideQueries, known: bool) -> NeighborLists:
        gold = labels_by_word(self._fold.held_out, self._fold.words)[queries.places]
        rows = queries.rows[gold >= 0]
        rng = np.random.default_rng(self._folds.settings.seed)
        memory = self._memory_with_noise(queries.side, known, rng)
        length = _SCREEN_NEIGHBORS if queries.side.features else _SCREEN_NEIGHBORS_WITHOUT_FEATURES
        found = memory.nearest(np.column_stack([rows, rng.random(len(rows))]), length)
        return NeighborLists(queries.places[gold >= 0], gold[gold >= 0], *found)

    def _memory_with_noise(self, side: Side, known: bool, rng: np.random.Generator) -> InstanceBase:
        """Add a random feature of a tiny weight, to break ties.

        With few features thousands of examples are equally near, and a word's list must be a fair
        sample of them.
        """
        data, scales = self._fold.training, side.memory.scales
        places = data.labelled[data.examples(known, self._options)]
        rows = np.column_stack([data.rows(side.features, scales, places), rng.random(len(places))])
        noise = Scale.of_numbers(_NOISE_WEIGHT, 1, self._options)
        return InstanceBase.of([*scales, noise], rows, data.label[places], places, self._options)


class CandidateRanker:
    """Names each candidate at most once, the likeliest to help first."""

    def __init__(self, folds: Folds, features: Sequence[Feature]) -> None:
        self._folds, self._features, self._added = folds, list(features), 0
        self._candidates = list(_candidate_features(folds.settings, folds.names))
        self._named: set[Feature] = set()
        self._screens = list(self._new_screens())
        self._estimates = self._estimate_gains()

    def most_promising(self) -> Feature | None:
        fresh = (f for f, gain in self._estimates.items() if gain > 0 and f not in self._named)
        best = max(fresh, key=self._estimates.__getitem__, default=None)
        if best:
            self._named.add(best)
        return best

    def add(self, feature: Feature) -> None:
        """Go on from a set that has this feature too."""
        memories = self._memories_lacking(feature)
        self._features.append(feature)
        self._added += 1
        if self._added in _SEARCH_AGAIN_AFTER:
            self._screens = list(self._new_screens())
        else:
            for screen, known in product(self._screens, memories):
                screen.add(feature.unrestricted, known)
        self._estimates = self._estimate_gains()

    def _estimate_gains(self) -> dict[Feature, float]:
        """Estimate each candidate's gain, restricted to known or unknown words if that is more."""
        now = {known: self._score(known, None) for known in (True, False)}
        estimates = {}
        for feature in self._candidates:
            memories = self._memories_lacking(feature)
            gains = {known: self._score(known, feature) - now[known] for known in memories}
            if all(gain >= 0 for gain in gains.values()):
                estimates[feature] = sum(gains.values())
            else:
                known = max(gains, key=gains.__getitem__)
                restricted = structs.replace(feature, only="known" if known else "unknown")
                estimates[restricted] = gains[known]
        return estimates

    def _score(self, known: bool, feature: Feature | None) -> float:
        return sum(screen.score(known, feature) for screen in self._screens)

    def _memories_lacking(self, feature: Feature) -> list[bool]:
        """List the memories that a feature would be new to: True for known words, else False."""
        return [
            known
            for known in (True, False)
            if features_for([*self._features, feature], known)
            != features_for(self._features, known)
        ]

    def _new_screens(self) -> Iterator[FeatureScreen]:
        words = 0
        for fold in self._folds.folds:
            if words < _SCREENED_WORDS:
                yield FeatureScreen(self._folds, fold, self._features)
                words += len(fold.held_out)


def _candidate_features(settings: Settings, tags: Sequence[str]) -> Iterator[Feature]:
    yield from (Feature("form", offset) for offset in (0, -1, 1, -2, 2))
    yield from (Feature("ambitag", offset) for offset in (0, -1, 1, 2))
    yield from (Feature("tag", offset) for offset in (-1, -2, -3))
    yield from (Feature("ending", size=size) for size in (1, 2, 3, 4))
    yield from (Feature("ambitag", size=size) for size in (1, 2, 3, 4, 5, 6))
    yield from (Feature("letter", size=size) for size in (2, 3, 4))
    yield from (Feature("beginning", size=size) for size in (1, 2, 3))
    yield from (Feature("stem", size=size) for size in (1, 2))
    yield from (Feature(kind) for kind in ("bare", "shape", "length", *FLAGS))
    for offset in (-1, 1):
        yield from (Feature("ending", offset, size) for size in (1, 2, 3))
        yield from (Feature("ambitag", offset, 3), Feature("shape", offset))
    for offset in (-1, 1):
        yield from (Feature("word_list", offset, word_list=name) for name in settings.word_lists)
    for attribute in _attributes(tags):
        yield Feature("tag", -1, attribute=attribute)
        yield Feature("ambitag", 1, attribute=attribute)


def _attributes(tags: Sequence[str]) -> list[str]:
    """Name the head and the commonest attributes of tags, if they have any attributes."""
    counts = Counter(name for tag in tags for name, _ in parse(tag).features)
    common = [
        name for name, _ in counts.most_common(_MAX_ATTRIBUTES) if len(name) <= MAX_NAME_CHARACTERS
    ]
    return [HEAD, *common] if counts else []
