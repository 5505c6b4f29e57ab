"""A run's `serving/` folder: all that recommending and exporting need, as plain arrays."""

import dataclasses
import functools
import json
import zlib
from pathlib import Path
from typing import Any, Self

import numpy as np

from gbsr_tf.common.atomic import Replacement
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.ranking.ranker import ACTIVITY_KNOTS, Ranker
from gbsr_tf.ranking.similar import Likeness
from gbsr_tf.runs.formats import upgrade_arrays
from gbsr_tf.runs.storage import read_arrays, reading, write_arrays

REWRITE = "Delete the run's metrics.json and repeat the training command, with its --run_dir."
_IDS, _NUMBERS = FILES = "ids.json", "arrays.npz"
_ARRAYS = ("known", "links", "confidence", "weights", "is_planted")


@dataclasses.dataclass(frozen=True)
class Serving:
    """The saved recommender.

    Attributes:
        user_ids: The id of each user.
        item_ids: The id of each item.
        ranker: The score, and every user's items and friends.
        known: [users, items] pairs that are never recommended.
        links: [2, links]: follower and friend.
        confidence: [links], between 0 and 1.
        weights: [links], what each link counts for in the graph.
        is_planted: [links], whether --fake_links invented each. None if it invented none, or:
        has_unmarked_links: Whether it invented some that a run of format 1 did not record.
        version: The checksum of what was loaded, which tells one saved recommender from another.
    """

    user_ids: list[str]
    item_ids: list[str]
    ranker: Ranker
    known: Matrix
    links: np.ndarray
    confidence: np.ndarray
    weights: np.ndarray
    is_planted: np.ndarray | None = None
    has_unmarked_links: bool = False
    version: str | None = None

    @functools.cached_property
    def user_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.user_ids)}

    @functools.cached_property
    def item_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.item_ids)}

    @functools.cached_property
    def mean_link_weight(self) -> float:
        weights = self.ranker.everyone.rows["friends"].data
        return float(weights.mean()) if len(weights) else 1.0

    @functools.cached_property
    def popular(self) -> Ranker:
        """Ranks by what is popular: lately, where the run knows times."""
        everyone = self.ranker.everyone
        term = "recent_popularity" if "recent" in everyone.rows else "popularity"
        return Ranker({}, everyone, {term: np.ones(len(ACTIVITY_KNOTS))})

    @functools.cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.ranker)

    def save(self, folder: Path, files: Replacement) -> str:
        """Adds its files to `files`, and returns the `version` that they will have."""
        folder.mkdir(exist_ok=True)
        ids = json.dumps({"users": self.user_ids, "items": self.item_ids}).encode()
        with files.open(folder / _IDS) as file:
            file.write(ids)
        arrays: dict[str, Any] = self.ranker.arrays() | {"ids_checksum": zlib.crc32(ids)}
        arrays |= {name: each for name in _ARRAYS if (each := getattr(self, name)) is not None}
        with files.open(folder / _NUMBERS) as file:
            return write_arrays(file, arrays)

    @classmethod
    def load(cls, folder: Path, cure: str = REWRITE) -> Self:
        """`RunFolder.load_result` also checks that these files belong to the run's metrics."""
        with reading(folder / _NUMBERS, cure) as path:
            arrays, version = read_arrays(path)
            ranker = Ranker.from_arrays(upgrade_arrays(arrays))
            stored = {name: arrays[name] for name in _ARRAYS if name in arrays}
            serving = cls([], [], ranker, **stored, version=version)
        with reading(folder / _IDS, cure) as path:
            text = path.read_bytes()
            if "ids_checksum" in arrays and arrays["ids_checksum"] != zlib.crc32(text):
                raise ValueError("its checksum differs")
            ids = json.loads(text)
            return dataclasses.replace(serving, user_ids=ids["users"], item_ids=ids["items"])
