"""The data report, on datasets small enough to count by eye."""

import subprocess
import sys
from pathlib import Path

from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.data.description import data_report


def test_every_line():
    dataset = Dataset(
        name="shop",
        user_ids=["a", "b", "only-follows", "only-tested"],
        item_ids=["x", "y", "only-tested"],
        train=pair_matrix([0, 0, 1], [0, 1, 0], (4, 3)),
        valid=pair_matrix([1], [1], (4, 3)),
        test=pair_matrix([3], [2], (4, 3)),
        social=pair_matrix([2], [0], (4, 4)),
        test_only_users=1,
        test_only_items=1,
        notes=("A note.",),
    )
    assert data_report(dataset) == [
        "shop: 4 users, 3 items, 5 pairs (3 train, 1 validation, 1 test), 1 directed link.",
        "Users with both items and links: 1 (33.3% of those with items); "
        "without links: 2; without items: 1.",
        "Users who have every item, and so give no training triples: 1.",
        "Test users with no training pair: 1.",
        "Test items with no training pair: 1.",
        "A note.",
    ]


def test_plain_data_without_links_takes_one_line():
    nothing = pair_matrix([], [], (2, 2))
    train = pair_matrix([0, 1], [0, 1], (2, 2))
    dataset = Dataset(
        name="d",
        user_ids=["a", "b"],
        item_ids=["x", "y"],
        train=train,
        test=nothing,
        social=nothing,
    )
    assert data_report(dataset) == [
        "d: 2 users, 2 items, 2 pairs (2 train, 0 test), 0 directed links."
    ]


def test_the_report_does_not_import_pandas():
    code = "import sys, gbsr_tf.data.description; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])
