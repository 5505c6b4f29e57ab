"""The export folder, which may be shared with the user's own files and written nightly."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from gbsr_tf.common.activity import doing
from gbsr_tf.common.atomic import Replacement
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.linalg import diagonal
from gbsr_tf.common.owned import owning
from gbsr_tf.common.row_writer import FORMATS, as_cells, write_columns, write_table
from gbsr_tf.common.runtime import prepare_tensorflow
from gbsr_tf.common.sparse import entry_rows
from gbsr_tf.ranking.terms import Votes
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.projector import projector_files
from gbsr_tf.serving.recommender import ListLength, link_columns, link_rows
from gbsr_tf.settings.fields import setting

MODEL = "model"
PARTS = ("links", "vectors", "votes", "projector", MODEL)
STAMP = "gbsr-export.json"
_VOTES = {
    "ballots": ("term", "user", "voter", "weight"),
    "votes": ("term", "voter", "item", "vote"),
}

Writers = dict[str, Callable[[IO[str]], object]]
Sides = dict[str, tuple[list[str], np.ndarray]]  # The ids and vectors of users, and of items.


@dataclasses.dataclass(frozen=True, kw_only=True)
class OutputOptions(ListLength):
    output_format: str = setting(
        "csv", "csv is safe in a spreadsheet; jsonl has each id exactly.", choices=FORMATS
    )
    exact: bool = setting(
        False, "Score every item for every user, even past 50,000 items and 20,000 users."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportOptions(OutputOptions):
    parts: tuple[str, ...] = setting(
        PARTS, "What to write. Only the model needs TensorFlow.", choices=PARTS, adds_up=True
    )


def export(serving: Serving, out: Path, options: ExportOptions) -> list[Path]:
    """Replaces the last export's files together, and adds a model version. Returns the paths."""
    if not serving.ranker.has_embeddings:
        raise UserError("--backbone=ease has no vectors and no links to export. Use `recommend`.")
    sides: Sides = {
        "user": (serving.user_ids, serving.ranker.user_vectors(serving.ranker.everyone)),
        "item": (serving.item_ids, serving.ranker.item_vectors),
    }
    by_format = {suffix: _parts(serving, sides, suffix) for suffix in FORMATS}
    asked = by_format[options.output_format]
    writers = {n: w for part in PARTS if part in options.parts for n, w in asked[part].items()}
    models = {MODEL} & set(options.parts)

    with owning(out, {*writers, *models, STAMP}) as earlier, Replacement() as files:
        # What an earlier export left of other parts or formats would be another run's.
        left = {name for name in earlier if (out / name).exists()}
        for parts in by_format.values():
            writers |= {n: w for part in parts.values() for n, w in part.items() if n in left}
        added = [_add_model(serving, out / MODEL, options, files)] if MODEL in models | left else []
        for name, write in writers.items():
            (out / name).parent.mkdir(exist_ok=True)
            with doing(f"Writing {name}"), files.open(out / name, "w") as file:
                write(file)
        files.write_json(out / STAMP, {"version": serving.version})
    return [*(out / name for name in (*writers, STAMP)), *added]


def _parts(serving: Serving, sides: Sides, suffix: str) -> dict[str, Writers]:
    """Returns the writers of each part's files, by name. The model is a folder, and has none."""
    links = partial(
        write_table, columns=link_columns(serving), rows=link_rows(serving), output_format=suffix
    )
    return {
        "links": {f"social.{suffix}": links},
        "vectors": {
            f"{kind}_vectors.{suffix}": partial(_write_vectors, kind, *side, suffix)
            for kind, side in sides.items()
        },
        "votes": {
            f"{name}.{suffix}": partial(_write_votes, serving, name, suffix) for name in _VOTES
        },
        "projector": projector_files(sides),
        MODEL: {},
    }


def _write_votes(serving: Serving, table: str, output_format: str, file: IO[str]) -> None:
    """Writes one side of each sparse term, √(Σ weight · vote), with the term's weight inside."""
    ranker = serving.ranker
    users, items = (as_cells(ids, output_format) for ids in (serving.user_ids, serving.item_ids))
    pieces = [(users[:0], users[:0], users[:0], np.empty(0))]
    for name, weights in ranker.weights_of(ranker.everyone).items():
        term = ranker.terms[name]
        if isinstance(term, Votes):
            voters = users if term.voters == "friends" else items
            matrix, rows, columns = term.table, voters, items
            if table == "ballots":
                ballots, scale = term.ballots(ranker.everyone)
                matrix, rows, columns = diagonal(scale * weights**2, 1) @ ballots, users, voters
            names = as_cells([name], output_format).repeat(matrix.nnz)
            pieces.append((names, rows[entry_rows(matrix)], columns[matrix.indices], matrix.data))
    whole = map(np.concatenate, zip(*pieces, strict=True))
    write_columns(file, dict(zip(_VOTES[table], whole, strict=True)), output_format)


def _write_vectors(
    kind: str, ids: list[str], vectors: np.ndarray, output_format: str, file: IO[str]
) -> None:
    columns = {f"v{n}": column for n, column in enumerate(vectors.T)}
    write_columns(file, {kind: as_cells(ids, output_format)} | columns, output_format)


def _add_model(
    serving: Serving, versions: Path, options: OutputOptions, files: Replacement
) -> Path:
    """A server loads a numbered folder as soon as it sees one, so it appears by a rename."""
    prepare_tensorflow()
    from gbsr_tf.serving.saved_model import save_model

    versions.mkdir(exist_ok=True)
    numbers = [int(entry.name) for entry in versions.iterdir() if entry.name.isdecimal()]
    model = versions / str(max(numbers, default=0) + 1)
    with doing("Ranking for the SavedModel"):
        save_model(serving, files.partial(model), options.k, options.exact)
    return model
