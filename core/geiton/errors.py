"""The kinds of error that a user can cause or mend. Each message names the cause and a way out.

A message is worded for anyone, whether they meet it in the web page, a terminal or a program. What
only a command or a program can do goes into a hint: an indented line, which the page leaves out.
"""

import textwrap
from collections.abc import Callable

_HINT = "\n  "


class GeitonError(Exception):
    """An error whose message is meant for the user. It can be pickled and copied."""

    def __reduce__(self) -> tuple[Callable[..., BaseException], tuple[object, ...], object]:
        # The default calls the class with the finished message, which is not what most take.
        return _restored, (type(self), self.args), vars(self)


def _restored(kind: type[GeitonError], args: tuple[object, ...]) -> GeitonError:
    return kind.__new__(kind, *args)


class InvalidInputError(GeitonError):
    """A value, setting or file that cannot be used as it is."""


class FormatError(InvalidInputError):
    """A file that cannot be read, with the place where reading stopped."""

    def __init__(self, source: str, line: int | None, cause: str) -> None:
        super().__init__(f"{source}, line {line}: {cause}" if line else f"{source}: {cause}")


class LimitError(InvalidInputError):
    """Input past one of the stated limits."""

    def __init__(self, subject: str, found: int | None, limit: int, way_out: str) -> None:
        size = "is over" if found is None else f"is {found:,}, over"
        super().__init__(f"{subject} {size} the limit of {limit:,}. {way_out}")


class NotFoundError(GeitonError):
    """A name or number that refers to nothing."""


class ConflictError(GeitonError):
    """A sound request that the present state does not allow."""


class NeedsConfirmationError(ConflictError):
    """A change that loses or risks something. It goes ahead when sent again with `confirm`."""


class StaleWriteError(ConflictError):
    """A write that rests on something which has changed since. The message says what."""


class UnavailableError(GeitonError):
    """Something that Geiton relies on does not answer; trying later may work."""


class DownloadError(UnavailableError):
    """Another site has not given a file. Unlike an outage of our own, it ends a job."""


class MissingExtraError(GeitonError):
    """A feature whose optional dependencies are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            hinted(
                f"{feature} needs the {extra!r} extra, which is not installed.",
                f"In Geiton's folder, run `uv sync --extra {extra}` or "
                f'`pip install ".[{extra}]"`.',
            )
        )


def hinted(message: str, *hints: str) -> str:
    """Add to a message how to go on with an option, a command or a route."""
    return _HINT.join((message, *hints))


def option(name: str, *values: str) -> str:
    """Word the hint that names an option, with its possible values unless it is a flag."""
    flag = f"--{name.replace('_', '-')}"
    flags = " or ".join(f"{flag} {value}" for value in values) or flag
    keywords = " or ".join(f"{name}={value}" for value in values) or name
    where = "Over HTTP, and as as_ in Python" if name == "as" else "In Python or over HTTP"
    return f"On the command line: {flags}. {where}: {keywords}."


def appended(message: str, more: str) -> str:
    """Join two messages, with the hints of both at the end."""
    (first, *hints), (second, *later) = message.split(_HINT), more.split(_HINT)
    return hinted(f"{first} {second}", *hints, *later)


def quoted(value: str) -> str:
    """Show a value in a message, however long it is."""
    return repr(value if len(value) <= 40 else value[:40] + "…")


def cited(text: str, width: int = 60) -> str:
    """Show a word or a sentence of a corpus in a message, cut short between words."""
    short = textwrap.shorten(text, width, placeholder="…")
    return f"“{short if len(short) > 1 or len(text) < 2 else text[:width]}”"


def counted(count: int, noun: str) -> str:
    """Give a number with its noun, as in `1 word` or `1,200 words`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
