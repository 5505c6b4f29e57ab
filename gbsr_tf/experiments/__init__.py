"""Sweeps over many runs, their tables, and reports."""
