"""The paper's published figures (Table 2). Their epoch was chosen on the test set."""

from collections.abc import Mapping
from typing import Any

from gbsr_tf.catalog import BENCHMARKS

METRICS = ("recall@10", "ndcg@10", "recall@20", "ndcg@20")

# For each (backbone, denoiser): its name, then METRICS on each of BENCHMARKS.
_TABLE_2 = {
    ("lightgcn", "none"): (
        "LightGCN",
        (0.1039, 0.1195, 0.1526, 0.1283),
        (0.0698, 0.0507, 0.1081, 0.0623),
        (0.0432, 0.0314, 0.0675, 0.0385),
    ),
    ("lightgcn_s", "none"): (
        "LightGCN-S",
        (0.1021, 0.1187, 0.1506, 0.1281),
        (0.0714, 0.0529, 0.1126, 0.0651),
        (0.0477, 0.0347, 0.0716, 0.0417),
    ),
    ("lightgcn_s", "gbsr"): (
        "GBSR",
        (0.1189, 0.1451, 0.1694, 0.1523),
        (0.0805, 0.0592, 0.1243, 0.0724),
        (0.0529, 0.0385, 0.0793, 0.0464),
    ),
}


def paper_row(settings: Mapping[str, Any]) -> tuple[str, dict[str, float]] | None:
    """Returns the name and figures of a run's system, else GBSR's, or None off the benchmarks."""
    if settings["dataset"] not in BENCHMARKS:
        return None
    row = _TABLE_2.get((settings["backbone"], settings["denoiser"]), _TABLE_2["lightgcn_s", "gbsr"])
    figures = row[1:][BENCHMARKS.index(settings["dataset"])]
    return row[0], dict(zip(METRICS, figures, strict=True))
