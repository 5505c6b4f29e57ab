"""Recommending from a finished run, and exporting it."""
