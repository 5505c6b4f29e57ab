"""The export folder, which may be shared with the user's own files and written nightly."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from gbsr_tf.common.atomic import Replacement
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.linalg import diagonal
from gbsr_tf.common.owned import owning
from gbsr_tf.common.row_writer import FORMATS, write_table
from gbsr_tf.common.runtime import prepare_tensorflow
from gbsr_tf.common.sparse import entry_rows
from gbsr_tf.ranking.terms import Votes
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
    if not serving.ranker.has_embeddings:
        raise UserError("--backbone=ease has no vectors and no links to export. Use `recommend`.")
    sides = {
        "user": (serving.user_ids, serving.ranker.user_vectors(serving.ranker.everyone)),
        "item": (serving.item_ids, serving.ranker.item_vectors),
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
    tables = {
        "social": (link_columns(serving), link_rows(serving)),
        "ballots": (("term", "user", "voter", "weight"), _vote_rows(serving, of_users=True)),
        "votes": (("term", "voter", "item", "vote"), _vote_rows(serving, of_users=False)),
    }
    writers: Writers = {
        f"{name}.{suffix}": partial(write_table, columns=columns, rows=rows, output_format=suffix)
        for name, (columns, rows) in tables.items()
    }
    for kind, (ids, vectors) in sides.items():
        writers[f"{kind}_vectors.{suffix}"] = partial(_write_vectors, kind, ids, vectors, suffix)
    return writers


def _vote_rows(serving: Serving, of_users: bool) -> Iterator[tuple[str, str, str, float]]:
    """Yields one side of each sparse term, √(Σ weight · vote), with the term's weight inside."""
    ranker = serving.ranker
    for name, weights in ranker.weights_of(ranker.everyone).items():
        term = ranker.terms[name]
        if isinstance(term, Votes):
            voters = serving.user_ids if term.voters == "friends" else serving.item_ids
            matrix, rows, columns = term.table, voters, serving.item_ids
            if of_users:
                ballots, scale = term.ballots(ranker.everyone)
                matrix = diagonal(scale * weights**2, 1) @ ballots
                rows, columns = serving.user_ids, voters
            yield from zip(
                itertools.repeat(name),
                map(rows.__getitem__, entry_rows(matrix)),
                map(columns.__getitem__, matrix.indices),
                map(float, matrix.data),
            )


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
