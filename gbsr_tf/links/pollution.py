"""`--fake_links`: a dataset with false links among its own."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, resized
from gbsr_tf.data.dataset import Cuts, Dataset, Events
from gbsr_tf.links.fake_links import plant
from gbsr_tf.links.link_keys import entry_keys, is_among, pair_keys
from gbsr_tf.links.network import Network
from gbsr_tf.settings.planting import PlantingOptions


def with_fake_links(
    dataset: Dataset, options: PlantingOptions, seed: int
) -> tuple[Dataset, np.ndarray]:
    """Returns the dataset with the links that `options` ask for, and their sorted `pair_keys`.

    Bots become users without items, so the same pairs are trained on and scored as without them.

    Raises:
        UserError: The graph has no links, or too few unlinked pairs.
    """
    if not options.fake_links:
        return dataset, np.empty(0, np.int64)
    users = len(dataset.user_ids) - dataset.test_only_users
    users = dataset.cuts.training_shape[0] if dataset.cuts else users
    network = Network(dataset.train[:users], dataset.social[:users, :users])
    if not len(network.keys):
        raise UserError("--fake_links needs a social graph with a link between two users.")
    wanted = max(round(options.fake_links * len(network.keys)), 1)
    rng = np.random.default_rng([seed, 3])
    planted = None
    if wanted <= network.unlinked_pairs:
        planted = plant(network, {options.fake_kind: wanted}, rng, options.fake_returned)
    if planted is None or len(planted.network.keys) == len(network.keys):
        raise UserError(
            f"The social graph is too dense for --fake_links={options.fake_links:g}: it has no "
            f"room for {wanted:,} new links of the kind {options.fake_kind}. Ask for fewer."
        )

    keys = np.sort(pair_keys(*planted.links[options.fake_kind]))
    bots = planted.network.social.shape[0] - users
    # Users whom only a later stage knows must stay the last ones.
    ids = [*dataset.user_ids[:users], *_bot_ids(bots, dataset), *dataset.user_ids[users:]]
    changes: dict[str, Any] = {}
    for name, part in vars(dataset).items():
        if sparse.issparse(part):
            changes[name] = _with_empty_rows(part, users, bots)
        elif isinstance(part, Events):
            changes[name] = dataclasses.replace(
                part, users=part.users + bots * (part.users >= users)
            )
        elif isinstance(part, Cuts):
            changes[name] = part._replace(training_shape=(users + bots, part.training_shape[1]))
    real = _with_empty_rows(changes["social"].T.tocsr(), users, bots).T.tocsr()
    social = real.maximum(resized(planted.network.social, real.shape))
    if dataset.link_times is not None:
        # Planted links are older than any cut, so that every stage has them.
        changes["link_times"] = np.full(social.nnz, -np.inf)
        changes["link_times"][~is_among(entry_keys(social), keys)] = dataset.link_times
    changes.update(user_ids=ids, social=social)
    return dataclasses.replace(dataset, **changes), keys


def _bot_ids(count: int, dataset: Dataset) -> list[str]:
    prefix = "planted-bot-"
    while any(name.startswith(prefix) for name in dataset.user_ids):
        prefix += "x"
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def _with_empty_rows(matrix: Matrix, place: int, count: int) -> Matrix:
    starts = np.insert(matrix.indptr, place, np.full(count, matrix.indptr[place]))
    return Matrix((matrix.data, matrix.indices, starts), (len(starts) - 1, matrix.shape[1]))
