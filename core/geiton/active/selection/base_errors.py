"""Where a base is likely to be wrong, however confident the tagger is.

A base's examples make the tagger sure of the base's conventions. Only the user's labels can show
that theirs differ, so uncertainty alone would never ask.
"""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.active.predictions import CorpusPredictions
from geiton.active.words import FlatCorpus, encode, joint
from geiton.tagger import Tagger

PRIOR_RATE = 0.3
"""How often a base is taken to be contradicted, until there are answers to go by."""
PRIOR_STRENGTH = 2


def base_error_probabilities(tagger: Tagger, predictions: CorpusPredictions) -> NDArray[np.float32]:
    """Estimate, for each word, the probability that the user would overrule the base.

    It is the share of forms with the same tag in the base that the user has labelled otherwise.
    It is 0 where the tagger does not follow the base, and once the form has a label of its own.
    """
    words = predictions.words
    base_tags = _tags_by_form(tagger, words)
    codes, tags = words.tags
    usual = encode(found[0] if found else None for found in base_tags)[0][words.form]
    in_base = np.array([bool(found) for found in base_tags])[words.form]
    labelled = words.tagged(bool)

    answers = np.flatnonzero(labelled & in_base)
    answers = answers[np.unique(joint(words.form, codes)[answers], return_index=True)[1]]
    contradicts = np.array(
        [
            not any(labels.agree(str(tags[codes[at]]), tag) for tag in base_tags[words.form[at]])
            for at in answers.tolist()
        ],
        float,
    )
    overall = (contradicts.sum() + PRIOR_STRENGTH * PRIOR_RATE) / (len(answers) + PRIOR_STRENGTH)
    size = int(usual.max()) + 1
    rates = (np.bincount(usual[answers], contradicts, size) + PRIOR_STRENGTH * overall) / (
        np.bincount(usual[answers], minlength=size) + PRIOR_STRENGTH
    )

    unchecked = np.flatnonzero(in_base & ~np.isin(words.form, words.form[labelled]))
    follows = [at for at in unchecked.tolist() if predictions.tag(at) in base_tags[words.form[at]]]
    probabilities = np.zeros(len(words), np.float32)
    probabilities[follows] = rates[usual[follows]]
    return probabilities


def _tags_by_form(tagger: Tagger, words: FlatCorpus) -> list[list[str]]:
    """List the bases' tags for each code of `words.form`, commonest first."""
    counts: defaultdict[int | None, Counter[str]] = defaultdict(Counter)
    pairs = Counter(
        pair
        for record in tagger.fitted.memory.fitted
        if record.source
        for pair in zip(record.forms, record.tags, strict=True)
    )
    for (form, tag), count in pairs.items():
        if tag is not None:
            counts[words.code_of(form)][tag] += count
    return [[tag for tag, _ in counts[code].most_common()] for code in range(len(words.frequency))]
