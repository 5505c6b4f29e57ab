"""Turns a user's own files or tables into a `Dataset`."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.read.adjacency import read_adjacency
from gbsr_tf.data.read.columns import Schema, interaction_schema, social_schema
from gbsr_tf.data.read.delimited import read_table
from gbsr_tf.data.read.frames import read_frame, read_parquet
from gbsr_tf.data.read.matrices import (
    IdIndex,
    no_links,
    rated_pairs,
    social_graph,
    suspect_ids,
    unseen_pairs,
    without,
)
from gbsr_tf.data.read.pairs import Pairs
from gbsr_tf.data.read.plausible import check_not_repeated, check_same_decoding, check_shape
from gbsr_tf.data.read.text import check_text
from gbsr_tf.data.splits import split_per_user
from gbsr_tf.settings.inputs import InputOptions

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray | Iterable[Sequence[Any]]

_PARQUET = {".parquet", ".parq", ".pq"}
_COMPRESSED = {".gz", ".bz2", ".xz", ".zip", ".zst"}
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".json", ".jsonl", ".npy", ".npz", ".pkl", ".mat"}


def load_own_data(
    interactions: Source | None,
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
    if options.rating_column is not None and options.min_rating is None:
        raise UserError(
            "--rating_column has no effect without --min_rating. Pass the lowest rating to train "
            "on, or leave out --rating_column to train on every row."
        )
    if interactions is None:
        return _links_alone(
            _read([] if social is None else social, "social", social_schema(options), options),
            options,
        )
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
    if links and options.friend_column is None:
        check_not_repeated(links, main)
    encodings = {options.encoding, options.social_encoding or options.encoding} - {"utf-8"}
    for source in sources[1:]:
        check_same_decoding(source, main, sorted(encodings))
        if (
            source is links
            or not links
            or set(source.users.texts).isdisjoint(links.users.texts + links.others.texts)
        ):
            _check_shares_users(source, main, is_social=source is links)

    index = IdIndex([main, *filter(None, [validation])], links, testing)
    notes = [f"Read {source.name}: {source.reading}." for source in sources]
    notes += [f"{source.name}: {note}" for source in sources for note in source.notes]
    train, disliked = rated_pairs(main, index, options.min_rating, notes)
    if not train.nnz:
        raise UserError(f"No rating of {main.label} reaches --min_rating={options.min_rating}.")
    seen, valid_pairs = train + disliked, None
    if validation:
        liked, low = rated_pairs(validation, index, options.min_rating, notes)
        valid_pairs = unseen_pairs(liked, seen, validation.name, notes)
        disliked = disliked + without(low, seen)
        seen = train + disliked + valid_pairs
    if testing:
        # Its low ratings are not kept: nothing of the test file may reach training.
        liked, _ = rated_pairs(testing, index, options.min_rating, notes)
        test_pairs = unseen_pairs(liked, seen, testing.name, notes)
    else:
        rng = np.random.default_rng([options.split_seed, 0])
        train, test_pairs = split_per_user(train, options.test_fraction, rng)
    nobody = pair_matrix([], [], (len(index.users), len(index.users)))
    graph = social_graph(links, index, options.directed, notes) if links else nobody
    notes += suspect_ids(index.users, "user") + suspect_ids(index.items, "item")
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


def _links_alone(links: Pairs, options: InputOptions) -> Dataset:
    index, notes = IdIndex([], links, None), [f"Read {links.name}: {links.reading}."]
    graph = social_graph(links, index, options.directed, notes)
    nothing = pair_matrix([], [], (len(index.users), 0))
    return Dataset(
        name=_stem(Path(links.name)),
        user_ids=list(index.users),
        item_ids=[],
        train=nothing,
        test=nothing,
        social=graph,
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
            no_links(pairs)
            if schema.is_social
            else UserError(
                f"{pairs.label} holds no pairs. --{name} needs rows of a user and an item."
            )
        )
    check_shape(pairs, schema, is_held_out=name in ("valid", "test"))
    return pairs


def _read_file(
    path: Path, name: str, schema: Schema, options: InputOptions, known_users: Collection[str]
) -> Pairs:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    try:
        path.stat()
    except OSError as error:
        raise UserError(f"--{name}: cannot open {path}: {error.strerror}.") from None
    if suffixes & _PARQUET:
        return read_parquet(path, schema)
    if not path.is_file():
        raise UserError(f"--{name} needs a regular file, and {path} is a folder or a pipe.")
    if suffixes & _OTHER_FORMATS and path.suffix.lower() in _OTHER_FORMATS | _COMPRESSED:
        raise UserError(f"{path} is in a format that is not read. Save it as CSV or Parquet.")
    check_text(path, schema.encoding, schema.encoding_flag)
    if schema.format == "adjacency":
        return read_adjacency(path, schema)
    return read_table(path, schema, options, known_users)


def _check_shares_users(source: Pairs, main: Pairs, is_social: bool) -> None:
    users = source.users.texts + (source.others.texts if is_social else [])
    if set(main.users.texts).isdisjoint(users):
        raise UserError(
            f"{main.label} and {source.label} share no user. The first has ids such as "
            f"{main.users.texts[:3]}, the second {list(dict.fromkeys(users[:6]))[:3]}. Both must "
            "spell ids alike; check too that the right columns were read "
            f"({main.reading}; {source.reading})."
        )
