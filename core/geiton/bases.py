"""Find a base by the name that a user gives."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from geiton import catalog
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError, NotFoundError
from geiton.formats import read_file
from geiton.runtime.modelfile import MAGIC
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.tagging.bases import Base


def read_base(
    name: str | PathLike[str],
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    read: Callable[[Path, Settings], Sequence[Sentence]] = read_file,
) -> Base:
    """Open a model file, a ready model such as `el`, or a labelled file that `read` takes."""
    path = catalog.resolve(name)
    try:
        with path.open("rb") as file:
            is_model = file.read(len(MAGIC)) == MAGIC
    except FileNotFoundError as error:
        raise NotFoundError(
            f"There is no base {name}. Name a model file, a labelled file or a downloaded model."
        ) from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read the base {name}: {error.strerror}.") from error
    return Base(path.stem, Tagger.load(path) if is_model else read(path, settings))
