"""Progress for work that trains many taggers, whose own steps would only be noise."""

from geiton.runtime.progress import Progress, portion


def stage(progress: Progress, start: float, end: float, name: str) -> Progress:
    """Give one part of a job its own 0 to 1, and report all of its steps under one name."""
    part = portion(progress, start, end)
    return lambda done, _: part(done, name)
