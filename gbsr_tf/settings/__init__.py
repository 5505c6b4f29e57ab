"""Every setting, the presets, and the catalog of methods."""
