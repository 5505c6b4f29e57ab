"""The export folder, which may be shared with the user's own files and written nightly."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from gbsr_tf.common.atomic import Replacement
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.owned import owning
from gbsr_tf.common.row_writer import FORMATS, write_table
from gbsr_tf.common.runtime import prepare_tensorflow
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.projector import projector_files
from gbsr_tf.serving.recommender import ListLength, link_columns, link_rows
from gbsr_tf.settings.fields import setting

MODEL = "model"
STAMP = "gbsr-export.json"

Writers = dict[str, Callable[[IO[str]], object]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputOptions(ListLength):
    output_format: str = setting(
        "csv", "csv is safe in a spreadsheet; jsonl has each id exactly.", choices=FORMATS
    )


def export(serving: Serving, out: Path, options: OutputOptions) -> list[Path]:
    """Replaces the last export's files together, and adds a model version. Returns the paths."""
    if not serving.vectors.are_embeddings:
        raise UserError("--backbone=ease has no vectors and no links to export. Use `recommend`.")
    sides = {
        "user": (serving.user_ids, serving.vectors.users),
        "item": (serving.item_ids, serving.vectors.items),
    }
    tables = {suffix: _tables(serving, sides, suffix) for suffix in FORMATS}
    writers = tables.pop(options.output_format) | projector_files(sides)

    with owning(out, {*writers, MODEL, STAMP}) as earlier, Replacement() as files:
        # Tables that an earlier export left in another format would be another run's.
        for others in tables.values():
            writers |= {n: w for n, w in others.items() if n in earlier and (out / n).exists()}
        model = _add_model(serving, out / MODEL, options.k, files)
        for name, write in writers.items():
            (out / name).parent.mkdir(exist_ok=True)
            with files.open(out / name, "w") as file:
                write(file)
        files.write_json(out / STAMP, {"version": serving.version})
    return [*(out / name for name in (*writers, STAMP)), model]


def _tables(serving: Serving, sides: dict[str, Any], suffix: str) -> Writers:
    columns, rows = link_columns(serving), link_rows(serving)
    writers: Writers = {
        f"social.{suffix}": partial(write_table, columns=columns, rows=rows, output_format=suffix)
    }
    for kind, (ids, vectors) in sides.items():
        writers[f"{kind}_vectors.{suffix}"] = partial(_write_vectors, kind, ids, vectors, suffix)
    return writers


def _write_vectors(
    kind: str, ids: list[str], vectors: np.ndarray, output_format: str, file: IO[str]
) -> None:
    columns = [kind, *(f"v{n}" for n in range(vectors.shape[1]))]
    rows = ([name, *vector.tolist()] for name, vector in zip(ids, vectors, strict=True))
    write_table(file, columns, rows, output_format)


def _add_model(serving: Serving, versions: Path, k: int, files: Replacement) -> Path:
    """A server loads a numbered folder as soon as it sees one, so it appears by a rename."""
    prepare_tensorflow()
    from gbsr_tf.serving.saved_model import save_model

    versions.mkdir(exist_ok=True)
    numbers = [int(entry.name) for entry in versions.iterdir() if entry.name.isdecimal()]
    model = versions / str(max(numbers, default=0) + 1)
    save_model(serving, files.partial(model), k)
    return model
