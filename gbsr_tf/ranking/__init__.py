"""The score, top-k and metrics, and the systems that need no training."""
