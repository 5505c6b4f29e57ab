"""From a dataset and settings to a finished run folder. `pipeline.run` is the way in."""
