"""Errors, safe files, logging, and sparse and dense helpers."""
