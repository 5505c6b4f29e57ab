"""The paper's rule-based baseline, which it does not specify. This reading of it is ours."""

import numpy as np

from gbsr_tf.common.row_overlap import count_shared
from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.links.link_keys import entry_keys, key_ends
from gbsr_tf.links.weights import LinkWeights
from gbsr_tf.settings.config import Config


def prune(config: Config, pairs: Matrix, social: Matrix) -> LinkWeights:
    """Removes the `--prune_share` of linked pairs whose item sets have the lowest cosine.

    Most linked users share no item, so the seeded tie-break decides which of those go.
    """
    keys, link_of_entry = np.unique(entry_keys(social), return_inverse=True)
    ends = key_ends(keys)
    cosine = count_shared(pairs, ends) / np.sqrt(np.maximum(row_counts(pairs), 1)[ends].prod(0))
    order = np.lexsort((np.random.default_rng([config.seed, 5]).random(len(keys)), cosine))
    removed = order[: round(config.prune_share * len(keys))]
    weights = np.ones(len(keys), np.float32)
    weights[removed] = 0
    note = f"Removed the {len(removed):,} least similar of {len(keys):,} linked pairs of users."
    return LinkWeights(cosine.astype(np.float32)[link_of_entry], weights[link_of_entry], note)
