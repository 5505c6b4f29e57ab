"""What a dataset holds, in a few lines that are printed before training."""

import numpy as np

from gbsr_tf.common.sparse import Matrix, row_counts
from gbsr_tf.data.dataset import Dataset


def counted(count: int | np.integer, noun: str) -> str:
    """Returns "1 user" or "1,200 users"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def data_report(dataset: Dataset) -> list[str]:
    """Returns the sizes, then whatever may surprise the user, then the notes from reading."""
    users, items = len(dataset.user_ids), len(dataset.item_ids)
    parts = {"train": dataset.train, "validation": dataset.valid, "test": dataset.test}
    splits = {name: part for name, part in parts.items() if part is not None}
    pairs = sum(part.nnz for part in splits.values())
    sizes = ", ".join(f"{part.nnz:,} {name}" for name, part in splits.items())
    has_items = sum(row_counts(part) for part in splits.values()) > 0
    return [
        f"{dataset.name}: {counted(users, 'user')}, {counted(items, 'item')}, "
        f"{counted(pairs, 'pair')} ({sizes}), {counted(dataset.social.nnz, 'directed link')}.",
        *_coverage(dataset.social, np.asarray(has_items)),
        *_gaps_in_training(dataset),
        *dataset.notes,
    ]


def _column_counts(matrix: Matrix) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def _coverage(social: Matrix, has_items: np.ndarray) -> list[str]:
    if not social.nnz:
        return []
    has_links = row_counts(social) + _column_counts(social) > 0
    both = np.count_nonzero(has_items & has_links)
    share = both / max(int(has_items.sum()), 1)
    return [
        f"Users with both items and links: {both:,} ({share:.1%} of those with items); "
        f"without links: {np.count_nonzero(~has_links):,}; "
        f"without items: {np.count_nonzero(~has_items):,}."
    ]


def _gaps_in_training(dataset: Dataset) -> list[str]:
    per_user, per_item = row_counts(dataset.train), _column_counts(dataset.train)
    trained_items = len(dataset.item_ids) - dataset.test_only_items
    counts = {
        "Users who have every item, and so give no training triples": per_user == trained_items,
        "Test users with no training pair": (row_counts(dataset.test) > 0) & (per_user == 0),
        "Test items with no training pair": (_column_counts(dataset.test) > 0) & (per_item == 0),
    }
    return [f"{label}: {found.sum():,}." for label, found in counts.items() if found.any()]
