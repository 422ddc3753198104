"""Measurements of accuracy, speed and robustness. Run each from the project's folder."""
