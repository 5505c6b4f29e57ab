"""Turns a user's own files or tables into a `Dataset`."""

import contextlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import pair_matrix, without
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.read import matrices
from gbsr_tf.data.read.formats import read_source, uncompressed
from gbsr_tf.data.read.matrices import Numbering, rated_pairs, suspect_ids, unseen_pairs
from gbsr_tf.data.read.pairs import Pairs
from gbsr_tf.data.read.schema import Schema
from gbsr_tf.data.timeline import split
from gbsr_tf.settings.inputs import InputOptions

# A path, a pandas, polars or Arrow table, a sparse matrix, a graph, or an array or list of pairs.
type Source = Any


def load_own_data(
    interactions: Source,
    social: Source = None,
    valid: Source = None,
    test: Source = None,
    *,
    options: InputOptions,
) -> Dataset:
    """Reads the sources, and splits them as `options` say."""
    return split(read_own_data(interactions, social, valid, test, options=options), options)


def read_own_data(
    interactions: Source,
    social: Source = None,
    valid: Source = None,
    test: Source = None,
    *,
    options: InputOptions,
) -> Dataset:
    """Reads the sources and splits nothing. Without `interactions` there are only links.

    Ids are sorted as text, so the result does not depend on the order of rows. Those that only
    `test` names come last.
    """
    if options.rating_column is not None and options.min_rating is None:
        raise UserError(
            "--rating_column has no effect without --min_rating. Pass the lowest rating to train "
            "on, or leave out --rating_column to train on every row."
        )
    if interactions is None and (social is None or valid is not None or test is not None):
        raise UserError("--interactions is missing. Only --social can be read without it.")
    given = {"interactions": interactions, "social": social, "valid": valid, "test": test}
    read: dict[str, Pairs] = {}
    for name, source in given.items():
        if source is not None:
            known = read["interactions"].users if read else None
            read[name] = read_source(source, Schema(name, options), known)
    main, links, validation, testing = map(read.get, given)
    learnt, tested = list(filter(None, [main, validation])), list(filter(None, [testing]))
    linked = [links.users, links.others] if links else []
    users = Numbering([each.users for each in learnt] + linked, [each.users for each in tested])
    items = Numbering([each.others for each in learnt], [each.others for each in tested])
    notes = [f"Read {each.name}: {each.reading}." for each in read.values()]
    notes += [f"{each.name}: {note}" for each in read.values() for note in each.notes]

    events = dislikes = valid_pairs = times = None
    train = disliked = test_pairs = pair_matrix([], [], (len(users.ids), len(items.ids)))
    if main:
        for other in filter(None, [links, validation, testing]):
            _check_together(main, other, links, users, options)
        events, dislikes, train, disliked = rated_pairs(
            main, users, items, options.min_rating, notes
        )
        if not train.nnz:
            raise UserError(f"No rating of {main.label} reaches --min_rating={options.min_rating}.")
    if validation:
        *_, liked, low = rated_pairs(validation, users, items, options.min_rating, notes)
        valid_pairs = unseen_pairs(liked, train + disliked, validation.name, notes)
        disliked = disliked + without(low, train + disliked)
    if testing:
        # Its low ratings are not kept: nothing of the test file may reach training.
        *_, liked, _ = rated_pairs(testing, users, items, options.min_rating, notes)
        seen = train + disliked if valid_pairs is None else train + disliked + valid_pairs
        test_pairs = unseen_pairs(liked, seen, testing.name, notes)
    graph = pair_matrix([], [], (len(users.ids), len(users.ids)))
    if links:
        graph = matrices.social_graph(links, users, options.directed, notes)
        times = matrices.link_times(links, users, graph, events, notes)
    first = social if interactions is None else interactions
    return Dataset(
        name=uncompressed(Path(first)).stem if isinstance(first, str | os.PathLike) else "data",
        user_ids=users.ids,
        item_ids=items.ids,
        train=train,
        test=test_pairs,
        social=graph,
        valid=valid_pairs,
        disliked=disliked if disliked.nnz else None,
        test_is_given=bool(testing or not main),
        test_only_users=users.test_only,
        test_only_items=items.test_only,
        events=events,
        dislikes=dislikes,
        link_times=times,
        notes=(*notes, *suspect_ids(users.ids, "user"), *suspect_ids(items.ids, "item")),
    )


def _check_together(
    main: Pairs, other: Pairs, links: Pairs | None, users: Numbering, options: InputOptions
) -> None:
    """Refuses a source that repeats the interactions, or spells its ids in another way."""
    if (
        other is links
        and options.friend_column is None
        and all(
            np.array_equal(ours.codes, theirs.codes) and np.array_equal(ours.texts, theirs.texts)
            for ours, theirs in ((other.users, main.users), (other.others, main.others))
        )
    ):
        raise UserError(
            f"--social ({other.label}) holds the same pairs as --interactions. Give links between "
            "users or, if these are such links, name their second column with --friend_column."
        )
    for encoding in sorted({options.encoding, options.social_encoding or "utf-8"} - {"utf-8"}):
        for garbled, proper in ((other, main), (main, other)):
            ids = {*proper.users.texts, *proper.others.texts}
            for text in sorted({*garbled.users.texts, *garbled.others.texts} - ids):
                with contextlib.suppress(UnicodeError, LookupError):
                    if (meant := text.encode(encoding).decode()) in ids:
                        raise UserError(
                            f"{garbled.label} seems to be UTF-8, not {encoding}: its id {text!r} "
                            f"is {meant!r} elsewhere. --social_encoding names the encoding of "
                            "--social, and --encoding that of all the other files."
                        )
    # Held-out users who are new, but have friends, are scored through those.
    linked = [links.users, links.others] if links else []
    sides = ([main.users], linked) if other is links else ([main.users, *linked], [other.users])
    ours, theirs = (np.concatenate(list(map(users.of_texts, side))) for side in sides)
    if not np.isin(theirs, ours).any():
        samples = [[users.ids[i] for i in np.unique(each)[:3]] for each in (ours, theirs)]
        raise UserError(
            f"{main.label} and {other.label} share no user. The first has ids such as "
            f"{samples[0]}, the second {samples[1]}. Both must spell ids alike; check too that "
            f"the right columns were read ({main.reading}; {other.reading})."
        )
