"""The paper's three datasets, as the authors released them."""

import collections
import itertools
import logging
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pooch

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.data.dataset import Dataset

BASE_URL = (
    "https://raw.githubusercontent.com/yimutianyang/KDD24-GBSR/"
    "881d712313f6b5536dfdb67554675b060f68a618/datasets"
)
FILES = ("traindata.npy", "testdata.npy", "user_users_d.npy")
SHA256 = {
    "douban_book": (
        "c4701fcfb90dda2cfae75c77538876851cae0fea2fa8da3d8633305596922fd7",
        "4056828d497af65a136dbfe6649b598b7eb244c9c20af4e109f90d9aade114ce",
        "60a79fb08517af072f1fd98d9a6f15c1d8662ee15fb85ee86ff90437ed18043f",
    ),
    "yelp": (
        "cf55abb8a45b2d84c47f0196fbde815f6d3e47adab48b2d28fe91ec86a9b491a",
        "0ae9386b181e3e7f4889aba6ef6af8a0808dc962a576ae960c592820ebfe6da4",
        "5530276500bfea6f232a6d63c0c4d2cf013233ae2a7820699fc5e6e3a8db2930",
    ),
    "epinions": (
        "9926f71994a4e2be59c13ec3befd9a29ff132b43a959b17a79da9ef9678ba1ff",
        "d10c79c56d56c7790dc17133245c4c14ed1cd5b96dab018c83aa5436fda1d953",
        "ca14fe504e9fc9f32d9b3ceb130c7d265f4fb1d366346698ccd7d8aecb459d17",
    ),
}

log = logging.getLogger(__name__)


def load_benchmark(name: str, data_dir: Path) -> Dataset:
    """Reads `data_dir/name`, downloading the files that it lacks."""
    folder = data_dir / name
    for file, sha256 in zip(FILES, SHA256[name], strict=True):
        _fetch(folder / file, sha256)
    train, test, social = (read_pairs(folder / file) for file in FILES)
    users = 1 + int(max(train[0].max(), test[0].max(), social.max()))
    items = 1 + int(max(train[1].max(), test[1].max()))
    return Dataset(
        name=name,
        benchmark=name,
        user_ids=[str(user) for user in range(users)],
        item_ids=[str(item) for item in range(items)],
        train=pair_matrix(train[0], train[1], (users, items)),
        test=pair_matrix(test[0], test[1], (users, items)),
        social=pair_matrix(social[0], social[1], (users, users)),
    )


def _fetch(path: Path, sha256: str) -> None:
    source = f"{BASE_URL}/{path.parent.name}"
    if path.exists():
        if pooch.file_hash(str(path)) != sha256:
            raise UserError(
                f"{path} is damaged: its checksum is not that of the authors' file. Move it "
                f"away to download it again, or replace it with {source}/{path.name}."
            )
        return
    log.info("Downloading %s to %s", path.name, path.parent)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=30)
    store = pooch.create(path.parent, source, registry={path.name: sha256}, retry_if_failed=2)
    try:
        store.fetch(path.name, downloader=downloader)
    except (OSError, ValueError) as error:
        if (response := getattr(error, "response", None)) is not None:
            cause = f"HTTP {response.status_code} {response.reason}"
        elif isinstance(error, OSError):
            cause = error.strerror or type(error).__name__
        else:
            cause = "what arrived has the wrong checksum"
        raise UserError(
            f"Could not download {path.name} ({cause}). Put {', '.join(FILES)} from {source}/ "
            f"into {path.parent}, or name a folder that holds {path.parent.name}/ with --data_dir."
        ) from error
    # It arrived as a private temporary file. Whoever may read the folder may read it.
    path.chmod(path.parent.stat().st_mode & 0o644)


class _AllowListUnpickler(pickle.Unpickler):
    """A pickle can call anything that it names, so only what these files need is found."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("collections", "defaultdict"): collections.defaultdict,
            ("builtins", "list"): list,
            ("builtins", "set"): set,
        }
        if (module, name) not in allowed:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return allowed[module, name]


def read_pairs(path: Path) -> np.ndarray:
    """Returns the [2, pairs] of an .npy file that holds a pickled dict of user -> numbers."""
    try:
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            np.lib.format.read_array_header_1_0(file)
            lists = _AllowListUnpickler(file).load().item()
    except (pickle.UnpicklingError, ValueError, EOFError) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
    users = np.repeat(list(lists), [len(each) for each in lists.values()])
    return np.stack([users, np.fromiter(itertools.chain.from_iterable(lists.values()), int)])
