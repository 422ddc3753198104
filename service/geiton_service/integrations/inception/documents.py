"""INCEpTION's documents, which are UIMA XMI, through dkpro-cassis. It converts UTF-16 offsets."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from geiton.document import Sentence, Span
from geiton.errors import GeitonError, InvalidInputError, MissingExtraError
from geiton.formats.offsets import Offsets
from geiton.limits import check_size
from geiton.text.tokenizer import Tokenizer
from geiton_service.integrations import safe_xml
from geiton_service.integrations.spans import AlignedWords

DKPRO = "de.tudarmstadt.ukp.dkpro.core.api"
SENTENCE = f"{DKPRO}.segmentation.type.Sentence"
TOKEN = f"{DKPRO}.segmentation.type.Token"
PREDICTED = "inception_internal_predicted"
_CAS, _ID = "http:///uima/cas.ecore", "{http://www.omg.org/XMI}id"


class CasAnnotation(NamedTuple):
    start: int
    end: int
    value: str


class Suggestion(NamedTuple):
    start: int
    end: int
    value: str
    score: float
    explanation: str | None = None


def import_cassis() -> ModuleType:
    try:
        import cassis
    except ImportError as error:
        raise MissingExtraError("The INCEpTION recommender", "inception") from error
    module: ModuleType = cassis
    return module


class CasReader:
    """Reads the documents of one call: their type system, and one feature of one layer."""

    def __init__(self, type_system: str, layer: str, feature: str, tokenizer: Tokenizer) -> None:
        cassis = import_cassis()
        with _explained("The type system"):
            self.types = cassis.load_typesystem(safe_xml.vetted(type_system, "The type system"))
            for name in (SENTENCE, TOKEN):
                self.types.get_type(name)
            self.layer = self.types.get_type(layer)
        self.declared = {declared.name: declared for declared in self.layer.all_features}
        self.feature = {"type": "type_", "self": "self_"}.get(feature, feature)  # As cassis does.
        found = self.declared.get(self.feature)
        is_text = found and self.types.is_instance_of(found.rangeType.name, "uima.cas.String")
        if not (is_text and "begin" in self.declared):
            raise InvalidInputError(
                f"The layer {layer!r:.200} has no string feature {feature!r:.60} on spans. Give "
                "the recommender a span layer and one of its string features."
            )
        self.words_of = cache(lambda token: _words_of(token, tokenizer))

    def read(self, xmi: str, name: str) -> "CasDocument":
        with _explained(name):
            cas = import_cassis().load_cas_from_xmi(
                safe_xml.vetted(xmi, name), typesystem=self.types
            )
            return CasDocument(self, cas, xmi)


class CasDocument:
    """A document's words, and the annotations that people have made in the reader's feature."""

    def __init__(self, reader: CasReader, cas: Any, xmi: str) -> None:
        self._reader, self._cas, self._xmi = reader, cas, xmi
        text = cas.sofa_string or ""
        tokens = list(_disjoint(text, self._spans(TOKEN)))
        starts = [start for start, _ in tokens]
        groups = (
            tokens[bisect_left(starts, start) : bisect_left(starts, end)]
            for start, end in _disjoint(text, self._spans(SENTENCE))
        )
        self.words = AlignedWords(text, [_sentence(text, g, reader.words_of) for g in groups if g])
        self.annotations = [
            CasAnnotation(int(found.begin), int(found.end), found.get(reader.feature) or "")
            for found in cas.select(reader.layer)
            if not (PREDICTED in reader.declared and found.get(PREDICTED))
        ]

    def with_suggestions(self, suggestions: Sequence[Suggestion]) -> str:
        """Give the document's XMI with suggestions added, in such features as are declared."""
        from lxml import etree  # It comes with cassis, whose own writer takes ten times as long.

        feature, declared = self._reader.feature.removesuffix("_"), self._reader.declared
        optional = PREDICTED, f"{feature}_score", f"{feature}_score_explanation"
        package, _, layer = self._reader.layer.name.rpartition(".")
        namespace = f"http:///{(package or 'uima.noNamespace').replace('.', '/')}.ecore"
        offsets = Offsets(self.words.text, "utf-16")
        with _explained("The document"):
            parser = etree.XMLParser(huge_tree=True, resolve_entities=False)
            root = etree.parse(safe_xml.vetted(self._xmi, "The document"), parser).getroot()
            sofa = str(self._cas.get_sofa().xmiID)
            view = root.find(f"{{{_CAS}}}View[@sofa='{sofa}']")
            if view is None:
                view = etree.SubElement(root, f"{{{_CAS}}}View", sofa=sofa)
            first = 1 + max(int(element.get(_ID, 0)) for element in root.iterfind("*"))
            for number, (start, end, value, score, reason) in enumerate(suggestions, first):
                values = {_ID: str(number), "sofa": sofa, feature: value}
                values |= {"begin": str(offsets.to_tool(start)), "end": str(offsets.to_tool(end))}
                given = zip(optional, ("true", str(round(score, 4)), reason), strict=True)
                values |= {name: text for name, text in given if text and name in declared}
                view.addprevious(etree.Element(f"{{{namespace}}}{layer}", values))
            added = map(str, range(first, first + len(suggestions)))
            view.set("members", " ".join([*view.get("members", "").split(), *added]))
            prefixes = {} if namespace in root.nsmap.values() else {"suggested": namespace}
            etree.cleanup_namespaces(root, top_nsmap=prefixes)
            return str(etree.tostring(root, encoding="UTF-8", xml_declaration=True).decode())

    def _spans(self, type_name: str) -> list[Span]:
        return sorted((int(found.begin), int(found.end)) for found in self._cas.select(type_name))


def _disjoint(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """Keep the spans that hold some text and do not overlap the one before."""
    position = 0
    for start, end in spans:
        if position <= start and end <= len(text) and text[start:end].strip():
            yield start, end
            position = end


def _words_of(token: str, tokenizer: Tokenizer) -> tuple[str, ...]:
    """Keep INCEpTION's token whole, unless the model knows it as a multiword token."""
    check_size([token])
    parts = tokenizer.split(token)
    if len(parts) == 1 and (token.isalpha() or set(parts[0].spans) == {(0, len(token))}):
        return parts[0].forms
    return (" ".join(token.split()),)


def _sentence(
    text: str, tokens: Sequence[Span], words_of: Callable[[str], Sequence[str]]
) -> Sentence:
    offset = tokens[0][0]
    forms: list[str] = []
    spans: list[Span] = []
    for start, end in tokens:
        words = words_of(text[start:end])
        forms += words
        spans += [(start - offset, end - offset)] * len(words)
    check_size(forms)
    surface = text[offset : tokens[-1][1]]
    return Sentence(tuple(forms), text=surface, spans=tuple(spans), start=offset)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except GeitonError:
        raise
    except Exception as error:  # cassis fails on bad input with whatever error comes first.
        cause = f"{type(error).__name__}: {error!s:.200}"
        raise InvalidInputError(
            f"{name} is not UIMA's XML as INCEpTION sends it ({cause})."
        ) from error
