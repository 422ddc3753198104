"""A Greek model's tags and lemmas on reviews, tweets, laws and polytonic prose.

python -m benchmarks.genres [MODEL]

The text is `geiton.demo.genres_test()`. It is only for reporting: never train or tune on it.
Each genre is scored on its gold words, and then from raw text, where a word that the model cuts
in another way counts as wrong. Unknown forms are those that the model's lemmas were not learned
from, so they differ between models.
"""

import argparse

import geiton
from benchmarks.measuring import Table, percent
from geiton import demo
from geiton.document import LEMMAS, MORPHOLOGY
from geiton.evaluation import guess, score
from geiton.labels import NOTHING

LAYERS = [MORPHOLOGY, LEMMAS]


def from_raw_text(tagger, gold):
    """Tag the sentences as one text. Give each gold word the labels found at its offsets."""
    text, starts = "", []
    for sentence in gold:
        text += "\n\n" if sentence.opens_paragraph else " "
        starts.append(len(text))
        text += sentence.text
    found = {
        (word.start, word.end, word.form): (word.tag, word.lemma)
        for word in tagger.annotate(text, layers=LAYERS).words
    }
    pairs = [
        [
            found.get((offset + start, offset + end, form), (NOTHING, NOTHING))
            for (start, end), form in zip(sentence.spans, sentence.forms, strict=True)
        ]
        for offset, sentence in zip(starts, gold, strict=True)
    ]
    return [[[pair[layer] for pair in words] for words in pairs] for layer in range(2)]


def rows(tagger, genres):
    """Yield a row of the table for each genre and for all, from gold words and from raw text."""
    for genre, gold in (genres | {"all": [s for part in genres.values() for s in part]}).items():
        guesses = guess(tagger, gold, LAYERS)
        given = [guesses[layer].tags for layer in LAYERS]
        for source, found in (("gold words", given), ("raw text", from_raw_text(tagger, gold))):
            tags, lemmas = (
                score(
                    [sentence.view(layer) for sentence in gold],
                    labels,
                    tagger.settings.layer(layer),
                    known=guesses[layer].known,
                )
                for layer, labels in zip(LAYERS, found, strict=True)
            )
            shares = map(percent, (tags.upos, tags.accuracy, lemmas.accuracy))
            unknown = str(lemmas.unknown.words), percent(lemmas.unknown.accuracy)
            yield genre, source, str(tags.words), *shares, *unknown


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("model", nargs="?", default="el", help="a file, or a ready model's name")
    tagger = geiton.load(options.parse_args().model)
    table = Table(
        "Genre", "From", "Words", "UPOS", "Whole tags", "Lemmas", "Unknown forms", "Their lemmas"
    )
    for row in rows(tagger, demo.genres_test()):
        table.add(*row)


if __name__ == "__main__":
    main()
