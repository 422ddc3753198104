"""The simulated annotator."""

from collections import defaultdict
from collections.abc import Sequence

from geiton.active.selection import Question
from geiton.corpus import Sentence


class Oracle:
    """Keeps the gold labels to itself, and gives out only those that it is asked for."""

    def __init__(self, gold: Sequence[Sentence]) -> None:
        self._gold = [sentence.tags for sentence in gold]
        # Rows, lemmas and comments may repeat the labels, or hint at them.
        self.sentences = [Sentence(s.forms, (None,) * len(s.forms), s.text, s.spans) for s in gold]
        self.asked: defaultdict[int, set[int]] = defaultdict(set)
        self.labelled = 0

    @property
    def read(self) -> int:
        return sum(len(self._gold[sentence]) for sentence in self.asked)

    def answer(self, question: Question) -> None:
        """Label the targets. A word that the gold corpus leaves unlabelled is skipped."""
        sentence, gold = self.sentences[question.sentence], self._gold[question.sentence]
        asked = self.asked[question.sentence]
        asked.update(question.targets)
        answered = sentence.with_tags(tag if i in asked else None for i, tag in enumerate(gold))
        self.labelled += answered.labelled - sentence.labelled
        self.sentences[question.sentence] = answered
