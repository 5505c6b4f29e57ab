"""Where the package finds its flagfiles and keeps its downloads and compiled kernels."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent.parent
_IN_CHECKOUT = not (PACKAGE / "flags").is_dir()  # Installing moves flags/ into the package.
FLAGS = (PACKAGE.parent if _IN_CHECKOUT else PACKAGE) / "flags"


def cache_dir() -> Path:
    return Path(os.environ.get("GBSR_CACHE_DIR") or platformdirs.user_cache_dir("gbsr-tf"))


def default_data_dir() -> Path:
    fallback = (PACKAGE.parent if _IN_CHECKOUT else cache_dir()) / "datasets"
    return Path(os.environ.get("GBSR_DATA_DIR") or fallback)
