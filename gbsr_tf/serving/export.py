"""The export folder, which may be shared with the user's own files and written nightly."""

import dataclasses
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from gbsr_tf.common.atomic import replacing
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.owned import owning
from gbsr_tf.common.row_writer import FORMATS, write_table
from gbsr_tf.common.runtime import prepare_tensorflow
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.projector import projector_files
from gbsr_tf.serving.recommender import LINK_COLUMNS, ListLength, link_rows
from gbsr_tf.settings.fields import setting

MODEL = "model"


@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputOptions(ListLength):
    output_format: str = setting(
        "csv", "csv is safe in a spreadsheet; jsonl has each id exactly.", choices=FORMATS
    )


def export(serving: Serving, out: Path, options: OutputOptions) -> list[Path]:
    """Writes each file atomically, then the next model version. Returns their paths."""
    if not serving.vectors.are_embeddings:
        raise UserError("--backbone=ease has no vectors and no links to export. Use `recommend`.")
    suffix = options.output_format
    write_links = partial(write_table, columns=LINK_COLUMNS, output_format=suffix)
    writers: dict[str, Callable[[IO[str]], object]] = {
        f"social.{suffix}": partial(write_links, rows=link_rows(serving))
    }
    sides = {
        "user": (serving.user_ids, serving.vectors.users),
        "item": (serving.item_ids, serving.vectors.items),
    }
    for kind, side in sides.items():
        writers[f"{kind}_vectors.{suffix}"] = partial(_write_vectors, kind, *side, suffix)
    writers |= projector_files(sides)

    with owning(out, {*writers, MODEL}):
        for name, write in writers.items():
            (out / name).parent.mkdir(exist_ok=True)
            with replacing(out / name, "w") as file:
                write(file)
        return [*(out / name for name in writers), _add_model(serving, out / MODEL, options.k)]


def _write_vectors(
    kind: str, ids: list[str], vectors: np.ndarray, output_format: str, file: IO[str]
) -> None:
    columns = [kind, *(f"v{n}" for n in range(vectors.shape[1]))]
    rows = ([name, *vector.tolist()] for name, vector in zip(ids, vectors, strict=True))
    write_table(file, columns, rows, output_format)


def _add_model(serving: Serving, versions: Path, k: int) -> Path:
    """A server loads a numbered folder as soon as it sees one, so it appears by a rename."""
    prepare_tensorflow()
    from gbsr_tf.serving.saved_model import save_model

    versions.mkdir(exist_ok=True)
    numbers = [int(entry.name) for entry in versions.iterdir() if entry.name.isdecimal()]
    unfinished = versions / ".partial"
    shutil.rmtree(unfinished, ignore_errors=True)
    save_model(serving, unfinished, k)
    return unfinished.rename(versions / str(max(numbers, default=0) + 1))
