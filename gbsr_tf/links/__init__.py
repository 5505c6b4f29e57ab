"""Weighing links before training, and planting false ones."""
