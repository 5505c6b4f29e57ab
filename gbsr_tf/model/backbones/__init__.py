"""Trained recommenders, one to a file. `settings.catalog` names them."""
