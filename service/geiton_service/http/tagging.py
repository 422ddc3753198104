"""Tagging within a request: its limits and its metrics. The API and the integrations share it."""

from collections.abc import Iterable, Sequence
from functools import partial

from geiton.document import Document, Sentence
from geiton.errors import LimitError, hinted
from geiton.formats.output import TaggedDocument
from geiton.text.tokenizer import Tokenizer
from geiton_server.storage.models import Model
from geiton_server.storage.store import Store
from geiton_server.storage.taggers import Served
from geiton_service.http import collecting, drift, monitoring
from geiton_service.http.access import withhold_private
from geiton_service.http.context import config, store

CONLLU = "text/x-conllu"
CHARACTERS_PER_WORD = 12
MAX_NEIGHBORS_PER_REPLY = 20_000
USE_A_JOB = hinted("Send less at once (GEITON_MAX_REQUEST_WORDS).", "A `tag` job takes more.")


def split_text(tokenizer: Tokenizer, text: str, *, presegmented: bool = False) -> list[Sentence]:
    """Cut a request's text, after a quick look at its size."""
    check_length(len(text))
    return tokenizer.split(text, presegmented=presegmented)


def check_length(characters: int) -> None:
    limit = CHARACTERS_PER_WORD * config().max_request_words
    if characters > limit:
        raise LimitError("The number of characters in the text", characters, limit, USE_A_JOB)


def count_words(sentences: Iterable[Sequence[str]]) -> int:
    """Count a request's words, and refuse too many."""
    words, limit = sum(map(len, sentences)), config().max_request_words
    if words > limit:
        raise LimitError("The number of words in the request", words, limit, USE_A_JOB)
    return words


def tag_documents(
    served: Served,
    documents: Sequence[Document],
    layers: Sequence[str] | None = None,
    alternatives: int = 0,
    neighbors: int = 0,
    *,
    is_traffic: bool = True,
) -> list[TaggedDocument]:
    """Tag documents that are cut into sentences: within a request's limits, and in the metrics.

    Only live traffic counts towards drift, and may be collected.
    """
    words = count_words(each.forms for document in documents for each in document.sentences)
    if words * neighbors > MAX_NEIGHBORS_PER_REPLY:
        raise LimitError(
            "The number of neighbours in the reply",
            words * neighbors,
            MAX_NEIGHBORS_PER_REPLY,
            "Send fewer words, or ask for fewer neighbours.",
        )
    monitoring.WORDS_TAGGED.labels(served.model.name).inc(words)
    pipe = served.tagger.pipe
    tagged = list(pipe(documents, layers=layers, alternatives=alternatives, neighbors=neighbors))
    if neighbors:
        withhold_private(served.model, tagged)
    if is_traffic and words:
        monitoring.afterwards(partial(_observe, store(), served.model, tagged))
    return tagged


def _observe(store: Store, model: Model, tagged: Sequence[TaggedDocument]) -> None:
    # Documents that were tagged in one batch share its analysis.
    for batch in {id(each._analysis): each._analysis for each in tagged}.values():
        analysis = batch.of_words[0] if batch.of_words else batch
        drift.observe(model.name, analysis)
        collecting.BUFFER.add(store, model, analysis)
