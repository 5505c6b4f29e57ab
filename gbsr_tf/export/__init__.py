"""A finished run as files for other programs. `folder.export` is the way in."""
