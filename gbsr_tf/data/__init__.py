"""Interactions and links as ids and sparse matrices. Nothing here imports TensorFlow."""
