"""The name under which the docs import `Method`. It lives with the other settings."""

from geiton.settings.classic import ClassicOptions, Method, ValueDistance

__all__ = ["ClassicOptions", "Method", "ValueDistance"]
