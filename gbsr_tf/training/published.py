"""The paper's published figures (Tables 2 to 4). Their epoch was chosen on the test set."""

from collections.abc import Mapping
from typing import Any

from gbsr_tf.settings.catalog import BENCHMARKS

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
    ("graphrec", "none"): (
        "GraphRec",
        (0.0971, 0.1145, 0.1453, 0.1237),
        (0.0672, 0.0485, 0.1077, 0.0607),
        (0.0436, 0.0315, 0.0681, 0.0387),
    ),
    ("diffnetpp", "none"): (
        "DiffNet++",
        (0.1010, 0.1184, 0.1489, 0.1270),
        (0.0707, 0.0516, 0.1114, 0.0640),
        (0.0468, 0.0329, 0.0727, 0.0406),
    ),
    ("sociallgn", "none"): (
        "SocialLGN",
        (0.1034, 0.1182, 0.1527, 0.1274),
        (0.0681, 0.0507, 0.1059, 0.0620),
        (0.0416, 0.0307, 0.0634, 0.0371),
    ),
    ("lightgcn_s", "rule"): (
        "Rule-based",
        (0.1033, 0.1192, 0.1518, 0.1289),
        (0.0705, 0.0526, 0.1126, 0.0652),
        (0.0465, 0.0340, 0.0716, 0.0414),
    ),
    ("lightgcn_s", "esrf"): (
        "ESRF",
        (0.1042, 0.1199, 0.1534, 0.1301),
        (0.0718, 0.0526, 0.1123, 0.0645),
        (0.0462, 0.0329, 0.0727, 0.0406),
    ),
    ("lightgcn_s", "gdmsr"): (
        "GDMSR",
        (0.1026, 0.1001, 0.1538, 0.1245),
        (0.0739, 0.0535, 0.1148, 0.0658),
        (0.0461, 0.0326, 0.0721, 0.0414),
    ),
    ("lightgcn_s", "gbsr"): (
        "GBSR",
        (0.1189, 0.1451, 0.1694, 0.1523),
        (0.0805, 0.0592, 0.1243, 0.0724),
        (0.0529, 0.0385, 0.0793, 0.0464),
    ),
}

# The other rows of Tables 3 and 4, which have only the last two of METRICS.
_WITH_GBSR = {
    "graphrec": ("GraphRec + GBSR", (0.1510, 0.1306), (0.1136, 0.0662), (0.0706, 0.0403)),
    "diffnetpp": ("DiffNet++ + GBSR", (0.1545, 0.1334), (0.1224, 0.0721), (0.0790, 0.0451)),
    "sociallgn": ("SocialLGN + GBSR", (0.1591, 0.1353), (0.1152, 0.0675), (0.0675, 0.0399)),
}
_WITHOUT_HSIC = ("GBSR without HSIC", (0.1482, 0.1259), (0.1119, 0.0644), (0.0688, 0.0388))


def paper_row(settings: Mapping[str, Any]) -> tuple[str, dict[str, float]] | None:
    """Returns the name and figures of a run's system, else GBSR's, or None off the benchmarks."""
    if settings["dataset"] not in BENCHMARKS:
        return None
    backbone, denoiser = settings["backbone"], settings["denoiser"]
    row: tuple[Any, ...] = _TABLE_2.get((backbone, denoiser), _TABLE_2["lightgcn_s", "gbsr"])
    if denoiser == "gbsr":
        row = _WITH_GBSR.get(backbone, row if settings["beta"] else _WITHOUT_HSIC)
    figures = row[1:][BENCHMARKS.index(settings["dataset"])]
    return row[0], dict(zip(METRICS[-len(figures) :], figures, strict=True))
