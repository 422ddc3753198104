"""Building a ready model from public treebanks, and keeping it in the cache."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from msgspec import structs

from geiton import catalog, demo, formats
from geiton.bases import Base, Source
from geiton.catalog import elner, treebanks
from geiton.catalog.licences import allows_commercial_use
from geiton.catalog.treebanks import Treebank
from geiton.document import Sentence
from geiton.errors import GeitonError, InvalidInputError, NotFoundError, hinted
from geiton.formats.wordlists import read_lexicon
from geiton.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagger import Tagger

MAX_TRAINING_WORDS = 400_000
"""A larger treebank is cut short, so that any model is built in about ten minutes."""

_RECIPE = 3
"""Raise it when the same files would give a model that does more, so that old ones are rebuilt."""
_FETCHING_SHARE, _READ_SHARE = 0.02, 0.09
"""How far a build has come once it has its files, and once it has read them."""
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
    release: str | None = None,
    dictionary: bool = True,
    progress: Progress = silent,
    announce: Callable[[Treebank], None] = lambda treebank: None,
) -> Built:
    """Give the ready model of a language or a treebank, building it unless the cache has it.

    The model has every layer that its treebanks have, and `el` also has elNER's entities. They are
    downloaded, the treebanks from a `release` of UD, or else found in `folder`. Each treebank is
    passed to `announce` before training starts. With `dictionary`, Greek also learns from the
    system's spelling dictionary, if it has one. With `commercial`, a corpus whose licence does
    not allow that is left out of Greek, and otherwise refused.

        build("tr", release="2.18").tagger.layers
    """
    model = catalog.model_name(name, commercial=commercial)
    commercial = commercial or model == catalog.GREEK_COMMERCIAL
    if folder is None and (local := os.environ.get("GEITON_TREEBANKS")):
        folder = Path(local)
    if folder and release:
        raise InvalidInputError(
            hinted(
                f"The treebanks are taken from {folder}, so their release cannot be chosen.",
                "Leave out either the release or the folder (--from, or GEITON_TREEBANKS).",
            )
        )
    origin = folder or catalog.release_tag(release or treebanks.RELEASE)
    path = catalog.model_file(model)
    path.parent.mkdir(parents=True, exist_ok=True)
    names = {catalog.GREEK: [_GDT, _GUD], catalog.GREEK_COMMERCIAL: [_GUD]}.get(model, [model])
    step = _FETCHING_SHARE / (len(names) + 1)
    with _only_build(path, progress):
        found = [
            _treebank(wanted, origin, portion(progress, step * index, step * (index + 1)))
            for index, wanted in enumerate(names)
        ]
        for treebank in found:
            _check(treebank, commercial)
            announce(treebank)
        is_greek, entities = model not in names, None
        if model == catalog.GREEK:
            entities = _elner(folder, portion(progress, step * len(names), _FETCHING_SHARE))
        word_list = greek_dictionary() if is_greek and dictionary else None
        record, fingerprint = path.with_suffix(".inputs"), _fingerprint(found, entities, word_list)
        if (
            record.is_file()
            and record.read_bytes() == fingerprint
            and (tagger := _load_if_fit(path, commercial))
        ):
            return Built(tagger, path, is_new=False)
        progress(_FETCHING_SHARE, "reading")
        if is_greek:
            tagger = _fit_greek(found, entities, word_list, portion(progress, _READ_SHARE, 1))
        else:
            tagger = _fit_treebank(found[0], portion(progress, _READ_SHARE, 1))
        record.unlink(missing_ok=True)
        tagger.save(path)
        record.write_bytes(fingerprint)
    return Built(tagger, path, is_new=True)


def obtain(
    name: str, *, commercial: bool = False, release: str | None = None, progress: Progress = silent
) -> Path:
    """Give a ready model's file as `build` does, but from the cache even without its treebanks.

    The treebanks decide if a `release` is named, if another release of Geiton built the model, or
    if it is for commercial use and not known to allow that.
    """
    model = catalog.model_name(name, commercial=commercial)
    path = catalog.model_file(model)
    record = path.with_suffix(".inputs")
    is_ours = record.is_file() and record.read_bytes().startswith(_builder())
    if commercial or model == catalog.GREEK_COMMERCIAL:
        # The licences that another release recorded may have been read by a laxer rule.
        is_ready = is_ours and _load_if_fit(path, commercial=True) is not None
    else:
        is_ready = path.is_file() and (is_ours or not record.is_file())  # Someone put it there.
    if is_ready and not release:
        return path
    return build(name, commercial=commercial, release=release, progress=progress).path


def left_out(model: str, sources: Sequence[Source]) -> str | None:
    """Say why a Greek ready model with these sources has no entities."""
    name, licence = elner.TERMS.name, elner.TERMS.licence
    if model == catalog.GREEK_COMMERCIAL:
        return f"It has no entities: {name} is under {licence}, and was left out, as was {_GDT}."
    if model == catalog.GREEK and all(source.name != name for source in sources):
        return (
            f"It has no entities, because {name} was not where the treebanks came from. Put its "
            f"files in a folder {name} beside them, or add it to the mirror, and build it again."
        )
    return None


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


@contextmanager
def _only_build(path: Path, progress: Progress) -> Iterator[None]:
    """Wait for any other build of this model. The wait is reported, so it can be cancelled."""
    lock = FileLock(path.with_suffix(".lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress(0, f"Waiting for another build of {path.stem}")
    try:
        yield
    finally:
        lock.release()


def _treebank(name: str, origin: Path | str, progress: Progress) -> Treebank:
    """Take a treebank from a folder, or from the release with this tag."""
    if isinstance(origin, Path):
        return treebanks.find(name, origin)
    kept, source = catalog.cache_folder() / "treebanks" / origin, _mirror() or treebanks.SOURCE
    try:
        found = treebanks.find(name, kept)
    except NotFoundError:
        found = treebanks.pull(name, kept, release=origin, source=source, progress=progress)
    return replace(found, release=origin)


def _elner(folder: Path | None, progress: Progress) -> elner.Files | None:
    if folder:
        return elner.find(folder)
    return elner.pull(catalog.cache_folder() / "treebanks", _mirror() or elner.SOURCE, progress)


def _mirror() -> str | None:
    return os.environ.get("GEITON_TREEBANK_SOURCE")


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
    return f"geiton {version('geiton')}, recipe {_RECIPE}\n".encode()


def _fingerprint(
    found: Sequence[Treebank], entities: elner.Files | None, word_list: Path | None
) -> bytes:
    """Hash all that a model is made of, so that it is built again when any of that changes."""
    digest = hashlib.sha256()
    for sample in (demo.SAMPLE, demo.EVERYDAY):
        digest.update((files(demo) / sample).read_bytes())
    digest.update(word_list.read_bytes() if word_list else b"")
    for _, data in sorted((entities or {}).items()):
        digest.update(data)
    for treebank in found:
        digest.update(f"{treebank.licence_name} {treebank.release}".encode())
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


def _fit_greek(
    found: Sequence[Treebank],
    entities: elner.Files | None,
    dictionary: Path | None,
    progress: Progress,
) -> Tagger:
    """Follow GDT's conventions, which our samples share. GUD has its own, so it is a base.

    elNER's sentences have only entities, and so are raw text for the other layers.
    """
    settings = Settings(language="el")
    *own, gud = found
    sentences, sources = [], []
    for treebank in own:
        read = _read([*treebank.files["train"], *treebank.files["dev"]], settings)
        sentences += read
        sources.append(_source(treebank, read))
    sample = [*demo.sentences(), *demo.everyday()]
    sources.append(Source(_SAMPLE, words=_count(sample), credit="model-labelled, part of Geiton"))
    news = {
        split: formats.read(data, f"{elner.TERMS.name}/{split}.iob2", settings)
        for split, data in (entities or {}).items()
    }
    if news:
        sources.append(structs.replace(elner.TERMS, words=_count(news["train"])))
    borrowed = _read([*gud.files["train"], *gud.files["dev"]], settings)
    terms = _source(gud, borrowed)
    base = Base(gud.name, borrowed, terms.licence, terms.url, terms.credit)
    lexicon = read_lexicon(dictionary) if dictionary else None
    if lexicon:
        sources.append(Source(lexicon.name, "lexicon", len(lexicon), _DICTIONARY_LICENCE))
    return Tagger.fit(
        sentences + sample + news.get("train", []),
        settings,
        dev=news.get("dev", []),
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
        for sentence in formats.read_file(path, settings):
            sentences.append(sentence)
            limit -= len(sentence.forms)
            if limit <= 0:
                return sentences
    return sentences


def _source(treebank: Treebank, sentences: Sequence[Sentence]) -> Source:
    url = f"https://github.com/UniversalDependencies/{treebank.name}"
    return Source(
        treebank.name,
        words=_count(sentences),
        licence=treebank.licence_name,
        url=f"{url}/tree/{treebank.release}" if treebank.release else url,
        credit=treebank.contributors,
    )


def _count(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.forms) for sentence in sentences)
