"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the share done (0 to 1) and the step's name. It may raise, which cancels the work."""


def silent(done: float, step: str) -> None:
    """Report to nobody."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Give one part of a job its own 0 to 1, mapped onto `start` to `end` of the whole."""
    return lambda done, step: progress(start + (end - start) * done, step)
