"""Turns a user's own files or tables into a `Dataset`."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gbsr_tf.data.adjacency import read_adjacency
from gbsr_tf.data.columns import Schema, interaction_schema, social_schema
from gbsr_tf.data.dataset import Dataset, Matrix, pair_matrix
from gbsr_tf.data.frames import read_frame, read_parquet
from gbsr_tf.data.options import InputOptions
from gbsr_tf.data.pairs import Pairs, TextColumn
from gbsr_tf.data.report import counted
from gbsr_tf.data.splits import split_per_user
from gbsr_tf.data.tables import read_table
from gbsr_tf.data.text import check_text
from gbsr_tf.errors import UserError

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray | Iterable[Sequence[Any]]

_PARQUET = {".parquet", ".parq", ".pq"}
_COMPRESSED = {".gz", ".bz2", ".xz", ".zip", ".zst"}
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".json", ".jsonl", ".npy", ".npz", ".pkl", ".mat"}
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]\d+E\+\d\d")


def load_own_data(
    interactions: Source,
    social: Source | None = None,
    valid: Source | None = None,
    test: Source | None = None,
    *,
    options: InputOptions,
) -> Dataset:
    """Reads the sources, drops repeats, and splits the interactions unless `test` is given.

    Ids are sorted as text, so the result does not depend on the order of rows. Those that only
    `test` names come last.
    """
    schema = interaction_schema(options)
    main = _read(interactions, "interactions", schema, options)
    if options.min_rating is not None and main.values is None:
        raise UserError(
            f"--min_rating needs ratings, and {main.label} has no column that is clearly them. "
            "Name it with --rating_column, or leave out --min_rating."
        )
    known = frozenset(main.users.texts)
    links = (
        None if social is None else _read(social, "social", social_schema(options), options, known)
    )
    validation = None if valid is None else _read(valid, "valid", schema, options, known)
    testing = None if test is None else _read(test, "test", schema, options, known)
    sources = [source for source in (main, links, validation, testing) if source]
    for source in sources[1:]:
        _check_shares_users(source, main, is_social=source is links)

    index = _Index([main, *filter(None, [validation])], links, testing)
    notes = [f"Read {source.name}: {source.reading}." for source in sources]
    train, disliked = _rated_pairs(main, index, options.min_rating, notes)
    if not train.nnz:
        raise UserError(f"No rating of {main.label} reaches --min_rating={options.min_rating}.")
    seen, valid_pairs = train + disliked, None
    if validation:
        liked, low = _rated_pairs(validation, index, options.min_rating, notes)
        valid_pairs = _unseen(liked, seen, validation.name, notes)
        disliked = disliked + _without(low, seen)
        seen = train + disliked + valid_pairs
    if testing:
        # Its low ratings are not kept: nothing of the test file may reach training.
        liked, _ = _rated_pairs(testing, index, options.min_rating, notes)
        test_pairs = _unseen(liked, seen, testing.name, notes)
    else:
        rng = np.random.default_rng([options.split_seed, 0])
        train, test_pairs = split_per_user(train, options.test_fraction, rng)
    nobody = pair_matrix([], [], (len(index.users), len(index.users)))
    graph = _social_graph(links, index, options.directed, notes) if links else nobody
    if rounded := next(
        filter(_ROUNDED_BY_A_SPREADSHEET.fullmatch, [*index.users, *index.items]), None
    ):
        notes.append(f"The id {rounded} looks rounded by a spreadsheet, which merges long ids.")
    return Dataset(
        name=_stem(Path(interactions)) if isinstance(interactions, str | os.PathLike) else "data",
        user_ids=list(index.users),
        item_ids=list(index.items),
        train=train,
        test=test_pairs,
        social=graph,
        valid=valid_pairs,
        disliked=disliked if disliked.nnz else None,
        test_is_given=testing is not None,
        test_only_users=index.test_only_users,
        test_only_items=index.test_only_items,
        notes=tuple(notes),
    )


def _stem(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).stem


def _read(
    source: Source,
    name: str,
    schema: Schema,
    options: InputOptions,
    known_users: Collection[str] = (),
) -> Pairs:
    if isinstance(source, str | os.PathLike):
        pairs = _read_file(Path(source).expanduser(), name, schema, options, known_users)
    else:
        pairs = read_frame(name, source, schema)
    if not len(pairs.users.codes):
        raise (
            _no_links(pairs)
            if schema.is_social
            else UserError(
                f"{pairs.label} holds no pairs. --{name} needs rows of a user and an item."
            )
        )
    return pairs


def _read_file(
    path: Path, name: str, schema: Schema, options: InputOptions, known_users: Collection[str]
) -> Pairs:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if not path.exists():
        raise UserError(f"--{name}: there is no file {path}.")
    if suffixes & _PARQUET:
        return read_parquet(path, schema)
    if not path.is_file():
        raise UserError(f"--{name} needs a regular file, and {path} is a folder or a pipe.")
    if suffixes & _OTHER_FORMATS and path.suffix.lower() in _OTHER_FORMATS | _COMPRESSED:
        raise UserError(f"{path} is in a format that is not read. Save it as CSV or Parquet.")
    check_text(path, options.encoding)
    if schema.format == "adjacency":
        return read_adjacency(path, schema, options.encoding)
    return read_table(path, schema, options, known_users)


def _no_links(links: Pairs) -> UserError:
    return UserError(
        f"{links.label} holds no links between two users. To train without any, leave out "
        "--social and pass --backbone=lightgcn --denoiser=none."
    )


def _check_shares_users(source: Pairs, main: Pairs, is_social: bool) -> None:
    users = source.users.texts + (source.others.texts if is_social else [])
    if set(main.users.texts).isdisjoint(users):
        raise UserError(
            f"{main.label} and {source.label} share no user. The first has ids such as "
            f"{main.users.texts[:3]}, the second {list(dict.fromkeys(users[:6]))[:3]}. Both must "
            "spell ids alike; check too that the right columns were read "
            f"({main.reading}; {source.reading})."
        )


class _Index:
    """The row of each user and the column of each item."""

    def __init__(self, training: list[Pairs], links: Pairs | None, test: Pairs | None) -> None:
        linked = [links.users, links.others] if links else []
        self.users, self.test_only_users = self._number(
            [source.users for source in training] + linked, test.users.texts if test else []
        )
        self.items, self.test_only_items = self._number(
            [source.others for source in training], test.others.texts if test else []
        )

    @staticmethod
    def _number(columns: list[TextColumn], tested: list[str]) -> tuple[dict[str, int], int]:
        known = set().union(*(column.texts for column in columns))
        late = set(tested) - known
        return {text: i for i, text in enumerate(sorted(known) + sorted(late))}, len(late)

    def matrix(self, pairs: Pairs, keep: np.ndarray, others: dict[str, int]) -> Matrix:
        """Returns the rows that `keep` marks, with the second ids numbered by `others`."""
        rows, columns = (
            np.array([numbers[text] for text in column.texts], np.int32)[column.codes[keep]]
            for column, numbers in ((pairs.users, self.users), (pairs.others, others))
        )
        return pair_matrix(rows, columns, (len(self.users), len(others)))


def _without(pairs: Matrix, removed: Matrix) -> Matrix:
    return Matrix(pairs > removed, dtype=np.float32)


def _note(notes: list[str], label: str, count: int | np.integer, noun: str, fate: str) -> None:
    if count:
        notes.append(f"{label}: {counted(count, noun)} {fate}.")


def _rated_pairs(
    pairs: Pairs, index: _Index, min_rating: float | None, notes: list[str]
) -> tuple[Matrix, Matrix]:
    """Returns (liked, disliked). Of several ratings for one pair, the highest counts."""
    is_high = np.ones(len(pairs.users.codes), bool)
    if min_rating is not None and pairs.values is not None:
        is_high = pairs.values >= min_rating
    elif min_rating is not None:
        notes.append(f"{pairs.name}: no rating column, so every pair counts.")
    liked = index.matrix(pairs, is_high, index.items)
    disliked = _without(index.matrix(pairs, ~is_high, index.items), liked)
    _note(notes, pairs.name, len(is_high) - liked.nnz - disliked.nnz, "repeated pair", "dropped")
    _note(notes, pairs.name, disliked.nnz, "pair", "below --min_rating set aside")
    return liked, disliked


def _unseen(pairs: Matrix, seen: Matrix, label: str, notes: list[str]) -> Matrix:
    unseen = _without(pairs, seen)
    if not unseen.nnz:
        raise UserError(
            f"{label} leaves nothing to score: each pair is also in the training or validation "
            "data, or is below --min_rating. Give pairs that were held out, or leave it out."
        )
    _note(notes, label, pairs.nnz - unseen.nnz, "pair", "dropped as also in training or validation")
    return unseen


def _social_graph(links: Pairs, index: _Index, directed: bool, notes: list[str]) -> Matrix:
    values = np.ones(len(links.users.codes)) if links.values is None else links.values
    distrust = index.matrix(links, values <= 0, index.users)
    listed = index.matrix(links, ~(values <= 0), index.users)
    loops = np.flatnonzero(listed.diagonal())
    graph = _without(listed, distrust + pair_matrix(loops, loops, listed.shape))
    if not graph.nnz:
        raise _no_links(links)
    reverse = Matrix(graph.T)
    one_way = _without(graph, reverse).nnz
    repeats = len(values) - (listed + distrust).nnz
    _note(notes, links.name, repeats, "repeated link", "dropped")
    _note(notes, links.name, len(loops), "self-link", "dropped")
    _note(notes, links.name, distrust.nnz, "link", "of value zero or less (distrust) dropped")
    fate = "kept as given" if directed else "counted both ways (--directed keeps direction)"
    _note(notes, links.name, one_way, "one-way link", fate)
    # Mirroring must not make a friend of someone whom the user distrusts.
    return graph if directed else _without(graph.maximum(reverse), distrust)
