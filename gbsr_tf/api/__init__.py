"""The Python API: the command line's code, with data frames in and out."""
