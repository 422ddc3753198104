"""Reporting the progress of long work."""

from collections.abc import Callable

# How long work tells its caller how far it is.


Progress = Callable[[float, str], None]
"""Takes the share done (0 to 1) and the step's name. It may raise, which cancels the work."""


def silent(done: float, step: str) -> None:
    """Report to nobody."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Give one part of a job its own 0 to 1, mapped onto `start` to `end` of the whole."""
    return lambda done, step: progress(start + (end - start) * done, step)


def about(progress: Progress, subject: str) -> Progress:
    """Name what each step works on, as in `training syntax`."""
    return lambda done, step: progress(done, f"{step} {subject}")


# Progress for work that trains many taggers, whose own steps would only be noise.


def stage(progress: Progress, start: float, end: float, name: str) -> Progress:
    """Give one part of a job its own 0 to 1, and report all of its steps under one name."""
    part = portion(progress, start, end)
    return lambda done, _: part(done, name)
