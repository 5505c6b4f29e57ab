"""A user's own files and tables."""
