"""Building a ready model from public treebanks, and keeping it in the cache."""

import hashlib
import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from geiton import catalog, demo
from geiton.bases import Base, Source
from geiton.catalog import treebanks
from geiton.catalog.licences import allows_commercial_use
from geiton.catalog.treebanks import Treebank
from geiton.document import LEMMAS, MORPHOLOGY, Sentence
from geiton.errors import GeitonError, InvalidInputError, NotFoundError
from geiton.formats import read_file
from geiton.formats.wordlists import read_lexicon
from geiton.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagger import Tagger

MAX_TRAINING_WORDS = 400_000
"""A larger treebank is cut short, so that any model is built in a few minutes."""

_GDT, _GUD = "UD_Greek-GDT", "UD_Greek-GUD"
_SAMPLE = "Geiton's Greek samples"
_DICTIONARY = "el_GR.dic"
_DICTIONARY_LICENCE = "MPL 1.1, GPL 2 or LGPL 2.1"
_DICTIONARY_FOLDERS = (
    "/usr/share/hunspell",
    "/usr/share/myspell",
    "/usr/local/share/hunspell",
    "~/Library/Spelling",
    "/Library/Spelling",
)


class Built(NamedTuple):
    tagger: Tagger
    path: Path
    is_new: bool
    """False if the cache already had the model of these very files."""


def build(
    name: str,
    *,
    commercial: bool = False,
    folder: Path | None = None,
    dictionary: bool = True,
    progress: Progress = silent,
    announce: Callable[[Treebank], None] = lambda treebank: None,
) -> Built:
    """Give the ready model of a language or a treebank, building it unless the cache has it.

    Treebanks are downloaded, or else found among the `UD_*` folders in `folder`. Each is passed
    to `announce` before training starts. With `dictionary`, Greek also learns from the
    system's spelling dictionary, if it has one. With `commercial`, a treebank whose licence does
    not allow that is left out of Greek, and otherwise refused.

        build("el", folder=Path("treebanks")).tagger.layers  # ('morphology', 'lemmas')
    """
    model = catalog.model_name(name, commercial=commercial)
    commercial = commercial or model == catalog.GREEK_COMMERCIAL
    if folder is None and (local := os.environ.get("GEITON_TREEBANKS")):
        folder = Path(local)
    path = catalog.model_file(model)
    path.parent.mkdir(parents=True, exist_ok=True)
    names = {catalog.GREEK: [_GDT, _GUD], catalog.GREEK_COMMERCIAL: [_GUD]}.get(model, [model])
    with FileLock(path.with_suffix(".lock")):
        found = [
            _treebank(wanted, folder, portion(progress, 0.05 * index, 0.05 * (index + 1)))
            for index, wanted in enumerate(names)
        ]
        for treebank in found:
            _check(treebank, commercial)
            announce(treebank)
        is_greek = model not in names
        word_list = greek_dictionary() if is_greek and dictionary else None
        record, fingerprint = path.with_suffix(".inputs"), _fingerprint(found, word_list)
        if (
            record.is_file()
            and record.read_bytes() == fingerprint
            and (tagger := _load_if_fit(path, commercial))
        ):
            return Built(tagger, path, is_new=False)
        if is_greek:
            tagger = _fit_greek(found, word_list, portion(progress, 0.1, 1))
        else:
            tagger = _fit_treebank(found[0], portion(progress, 0.1, 1))
        record.unlink(missing_ok=True)
        tagger.save(path)
        record.write_bytes(fingerprint)
    return Built(tagger, path, is_new=True)


def obtain(name: str, *, commercial: bool = False, progress: Progress = silent) -> Path:
    """Give a ready model's file as `build` does, but from the cache even without its treebanks.

    For commercial use, that model must be known to allow it. Otherwise its treebanks decide.
    """
    model = catalog.model_name(name, commercial=commercial)
    path = catalog.model_file(model)
    if commercial or model == catalog.GREEK_COMMERCIAL:
        record = path.with_suffix(".inputs")
        # The licences that another release recorded may have been read by a laxer rule.
        is_ours = record.is_file() and record.read_bytes().startswith(_builder())
        is_ready = is_ours and _load_if_fit(path, commercial=True) is not None
    else:
        is_ready = path.is_file()
    return path if is_ready else build(name, commercial=commercial, progress=progress).path


def is_commercial(sources: Sequence[Source]) -> bool:
    """Tell whether all that a model was made from is known to be free for commercial use."""
    return bool(sources) and all(
        source.name == _SAMPLE or allows_commercial_use(source.licence) for source in sources
    )


def greek_dictionary() -> Path | None:
    """Find the system's Greek spelling dictionary, in the folders where Hunspell looks."""
    folders = [*filter(None, os.environ.get("DICPATH", "").split(os.pathsep)), *_DICTIONARY_FOLDERS]
    paths = (Path(os.path.expanduser(folder), _DICTIONARY) for folder in folders)  # noqa: PTH111
    return next(filter(os.path.isfile, paths), None)


def training_split(treebank: Treebank) -> str:
    """Name the split that a model learns from: the first of train, dev and test that has files."""
    return next(split for split, paths in treebank.files.items() if paths)


def _treebank(name: str, folder: Path | None, progress: Progress) -> Treebank:
    if folder is not None:
        return treebanks.find(name, folder)
    downloads = catalog.cache_folder() / "treebanks" / treebanks.RELEASE
    source = os.environ.get("GEITON_TREEBANK_SOURCE") or treebanks.SOURCE
    try:
        return treebanks.find(name, downloads)
    except NotFoundError:
        return treebanks.pull(name, downloads, source=source, progress=progress)


def _check(treebank: Treebank, commercial: bool) -> None:
    if not treebank.has_words:
        raise InvalidInputError(
            f"{treebank.name} has `_` in place of its words, whose text is licensed apart, so no "
            "model can be built from it. Choose another treebank of the language."
        )
    if commercial and not allows_commercial_use(treebank.licence_name):
        terms = (
            f"is under {treebank.licence_name}" if treebank.licence_name else "has no known licence"
        )
        passage = f" Its papers say: “{treebank.restriction}”" if treebank.restriction else ""
        raise InvalidInputError(
            f"{treebank.name} {terms}, so it is not free for commercial use.{passage} Choose "
            "another treebank of the language; https://universaldependencies.org lists their terms."
        )


def _builder() -> bytes:
    return f"geiton {version('geiton')}\n".encode()


def _fingerprint(found: Sequence[Treebank], word_list: Path | None) -> bytes:
    """Hash all that a model is made of, so that it is built again when any of that changes."""
    digest = hashlib.sha256()
    for sample in (demo.SAMPLE, demo.EVERYDAY):
        digest.update((files(demo) / sample).read_bytes())
    digest.update(word_list.read_bytes() if word_list else b"")
    for treebank in found:
        digest.update(f"{treebank.licence_name}".encode())
        for path in (path for paths in treebank.files.values() for path in paths):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return _builder() + digest.hexdigest().encode()


def _load_if_fit(path: Path, commercial: bool) -> Tagger | None:
    try:
        tagger = Tagger.load(path)
    except GeitonError:
        return None
    return None if commercial and not is_commercial(tagger.sources) else tagger


def _fit_greek(found: Sequence[Treebank], dictionary: Path | None, progress: Progress) -> Tagger:
    """Follow GDT's conventions, which our samples share. GUD has its own, so it is a base."""
    settings = Settings(language="el", layers=(MORPHOLOGY, LEMMAS))  # GDT's XPOS repeats UPOS.
    *own, gud = found
    sentences, sources = [], []
    for treebank in own:
        read = _read([*treebank.files["train"], *treebank.files["dev"]], settings)
        sentences += read
        sources.append(_source(treebank, read))
    sample = [*demo.sentences(), *demo.everyday()]
    sources.append(Source(_SAMPLE, words=_count(sample), credit="model-labelled, part of Geiton"))
    borrowed = _read([*gud.files["train"], *gud.files["dev"]], settings)
    terms = _source(gud, borrowed)
    base = Base(gud.name, borrowed, terms.licence, terms.url, terms.credit)
    lexicon = read_lexicon(dictionary) if dictionary else None
    if lexicon:
        sources.append(Source(lexicon.name, "lexicon", len(lexicon), _DICTIONARY_LICENCE))
    return Tagger.fit(
        sentences + sample,
        settings,
        base=[base],
        lexicon=lexicon,
        sources=sources,
        progress=progress,
    )


def _fit_treebank(treebank: Treebank, progress: Progress) -> Tagger:
    """Learn from the training files. A small treebank has none, and gives its dev or test file."""
    settings = Settings(language=treebank.language)
    split = training_split(treebank)
    sentences = _read(treebank.files[split], settings)
    dev_files = treebank.files["dev"] if split == "train" else []
    dev = _read(dev_files, settings, MAX_TRAINING_WORDS // 10)
    sources = [_source(treebank, sentences)]
    return Tagger.fit(sentences, settings, dev=dev, sources=sources, progress=progress)


def _read(
    paths: Sequence[Path], settings: Settings, limit: int = MAX_TRAINING_WORDS
) -> list[Sentence]:
    sentences = []
    for path in paths:
        for sentence in read_file(path, settings):
            sentences.append(sentence)
            limit -= len(sentence.forms)
            if limit <= 0:
                return sentences
    return sentences


def _source(treebank: Treebank, sentences: Sequence[Sentence]) -> Source:
    return Source(
        treebank.name,
        words=_count(sentences),
        licence=treebank.licence_name,
        url=f"https://github.com/UniversalDependencies/{treebank.name}",
        credit=treebank.contributors,
    )


def _count(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.forms) for sentence in sentences)
