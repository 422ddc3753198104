"""Cuts a tool's texts into words, the same way on the way out and on the way back."""

from functools import cached_property

from msgspec import structs

from geiton.corpus import Sentence
from geiton.server.annotation.labelling import tokenizer_of
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.tools import Cuts
from geiton.text.tokenizer import Tokenizer
from geiton_service.http.context import store
from geiton_service.http.tagging import split_text
from geiton_service.integrations.spans import AlignedWords


class ToolTexts:
    """Cuts texts for one request.

    The corpus's words come first, since a person may have mended them. Then comes the cut that a
    tool was once given, since a refit may have changed the tokenizer while someone annotated.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._cuts = Cuts(store().connection, model)
        self._new: dict[str, list[Sentence]] = {}

    def words(self, text: str) -> AlignedWords:
        """Cut a text. Sentences that the corpus holds come with their labels."""
        if whole := self._known([text.strip()]).get(text.strip()):
            return AlignedWords(
                text, [structs.replace(whole, start=len(text) - len(text.lstrip()))]
            )
        sentences = self._cuts.get(text)
        if sentences is None:
            sentences = self._new[text] = split_text(self._tokenizer, text)
        known = self._known([sentence.text for sentence in sentences])
        return AlignedWords(
            text, [structs.replace(known.get(s.text, s), start=s.start) for s in sentences]
        )

    def remember(self) -> None:
        """Have the texts that were new be cut this way from now on."""

        def keep(transaction: Transaction) -> None:
            store().models.hold(transaction, self._model)
            self._cuts.keep(transaction, self._new)

        if self._new:
            store().transact(keep)

    def _known(self, texts: list[str]) -> dict[str, Sentence]:
        with store().corpora.open(self._model) as ledger:
            return {text: entry.sentence for text, entry in ledger.with_text(texts).items()}

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return tokenizer_of(store(), self._model)
