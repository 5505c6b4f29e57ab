"""A run's `serving/` folder: all that recommending and exporting need, as plain arrays."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any, Self

import numpy as np

from gbsr_tf.common.atomic import replacing
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.ranking.top_k import Vectors
from gbsr_tf.runs.folder import reading

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


@dataclasses.dataclass(frozen=True)
class Serving:
    """The saved recommender.

    Attributes:
        user_ids: The id of each user.
        item_ids: The id of each item.
        vectors: The final vectors.
        known: [users, items] pairs that are never recommended.
        links: [2, links]: follower and friend.
        confidence: [links], between 0 and 1.
        weights: [links], what each link counts for in the graph.
    """

    user_ids: list[str]
    item_ids: list[str]
    vectors: Vectors
    known: Matrix
    links: np.ndarray
    confidence: np.ndarray
    weights: np.ndarray

    @functools.cached_property
    def user_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.user_ids)}

    @functools.cached_property
    def item_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.item_ids)}

    def save(self, folder: Path) -> None:
        """A run's ids never change, so replacing one file of arrays replaces it all at once."""
        folder.mkdir(exist_ok=True)
        with replacing(folder / "ids.json", "w") as file:
            json.dump({"users": self.user_ids, "items": self.item_ids}, file)
        arrays: dict[str, Any] = {}
        per_link = {"links": self.links, "confidence": self.confidence, "weights": self.weights}
        for name, array in (vars(self.vectors) | per_link | {"known": self.known}).items():
            if isinstance(array, np.ndarray):
                arrays[name] = array
            else:
                arrays |= {f"{name}/{part}": getattr(array, part) for part in _SPARSE_PARTS}
        with replacing(folder / "arrays.npz") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        cure = "Delete the run's metrics.json and repeat the training command to write it again."
        with reading(folder / "ids.json", cure) as path:
            ids = json.loads(path.read_bytes())
            users, items = ids["users"], ids["items"]
        with reading(folder / "arrays.npz", cure) as path, np.load(path) as arrays:

            def read(name: str) -> Any:
                if name in arrays:
                    return arrays[name]
                data, indices, indptr, shape = (arrays[f"{name}/{part}"] for part in _SPARSE_PARTS)
                return Matrix((data, indices, indptr), tuple(shape))

            vectors = Vectors(*(read(field.name) for field in dataclasses.fields(Vectors)))
            return cls(
                users, items, vectors, *map(read, ("known", "links", "confidence", "weights"))
            )
