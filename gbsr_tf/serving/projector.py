"""The files of TensorBoard's embedding projector."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import IO

import numpy as np

from gbsr_tf.common.row_writer import spreadsheet_safe

_EMBEDDING = """embeddings {{
  tensor_name: "{kind}s"
  tensor_path: "{kind}s.tsv"
  metadata_path: "{kind}_ids.tsv"
}}"""


def projector_files(
    sides: dict[str, tuple[list[str], np.ndarray]],
) -> dict[str, Callable[[IO[str]], object]]:
    """Returns a writer for each file's name, from the ids and vectors of users and of items."""
    config = [_EMBEDDING.format(kind=kind) for kind in sides]
    files: dict[str, Callable[[IO[str]], object]] = {}
    for kind, (ids, vectors) in sides.items():
        # The format has no quoting, so a tab or a line break in an id would shift the labels.
        labels = (spreadsheet_safe(" ".join(name.split())) for name in ids)
        files[f"projector/{kind}_ids.tsv"] = partial(_write_lines, labels)
        # Three digits are more than a picture shows.
        line = "\t".join(["%.3g"] * vectors.shape[1])
        lines = map(line.__mod__, (tuple(vector.tolist()) for vector in vectors))
        files[f"projector/{kind}s.tsv"] = partial(_write_lines, lines)
    return files | {"projector/projector_config.pbtxt": partial(_write_lines, config)}


def _write_lines(lines: Iterable[str], file: IO[str]) -> None:
    file.writelines(f"{line}\n" for line in lines)
