"""Numbers the ids and turns rows into matrices, noting what is dropped on the way."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, pair_matrix
from gbsr_tf.data.description import counted
from gbsr_tf.data.read.pairs import Pairs, TextColumn

_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]\d+E\+\d\d")
_MISSING = ("#N/A", "\\N", "NULL", "null", "N/A", "NA", "<NA>", "NaN", "nan", "None", "undefined")


class IdIndex:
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


def without(pairs: Matrix, removed: Matrix) -> Matrix:
    """Returns the pairs that `removed` does not hold."""
    return Matrix(pairs > removed, dtype=np.float32)


def _note(notes: list[str], label: str, count: int | np.integer, noun: str, fate: str) -> None:
    if count:
        notes.append(f"{label}: {counted(count, noun)} {fate}.")


def rated_pairs(
    pairs: Pairs, index: IdIndex, min_rating: float | None, notes: list[str]
) -> tuple[Matrix, Matrix]:
    """Returns (liked, disliked). Of several ratings for one pair, the highest counts."""
    is_high = np.ones(len(pairs.users.codes), bool)
    if min_rating is not None and pairs.values is not None:
        is_high = pairs.values >= min_rating
    elif min_rating is not None:
        notes.append(f"{pairs.name}: no rating column, so every pair counts.")
    liked = index.matrix(pairs, is_high, index.items)
    disliked = without(index.matrix(pairs, ~is_high, index.items), liked)
    _note(notes, pairs.name, len(is_high) - liked.nnz - disliked.nnz, "repeated pair", "dropped")
    _note(notes, pairs.name, disliked.nnz, "pair", "below --min_rating set aside")
    return liked, disliked


def unseen_pairs(pairs: Matrix, seen: Matrix, label: str, notes: list[str]) -> Matrix:
    """Returns the held-out pairs that can be scored fairly."""
    unseen = without(pairs, seen)
    if not unseen.nnz:
        raise UserError(
            f"{label} leaves nothing to score: each pair is also in the training or validation "
            "data, or is below --min_rating. Give pairs that were held out, or leave it out."
        )
    _note(notes, label, pairs.nnz - unseen.nnz, "pair", "dropped as also in training or validation")
    return unseen


def social_graph(links: Pairs, index: IdIndex, directed: bool, notes: list[str]) -> Matrix:
    """Returns who follows whom. A link that is listed as both trust and distrust is distrust."""
    values = np.ones(len(links.users.codes)) if links.values is None else links.values
    distrust = index.matrix(links, values <= 0, index.users)
    listed = index.matrix(links, ~(values <= 0), index.users)
    loops = np.flatnonzero(listed.diagonal())
    graph = without(listed, distrust + pair_matrix(loops, loops, listed.shape))
    if not graph.nnz:
        raise no_links(links)
    reverse = Matrix(graph.T)
    one_way = without(graph, reverse).nnz
    repeats = len(values) - (listed + distrust).nnz
    _note(notes, links.name, repeats, "repeated link", "dropped")
    _note(notes, links.name, len(loops), "self-link", "dropped")
    _note(notes, links.name, distrust.nnz, "link", "of value zero or less (distrust) dropped")
    fate = "kept as given" if directed else "counted both ways (--directed keeps direction)"
    _note(notes, links.name, one_way, "one-way link", fate)
    # Mirroring must not make a friend of someone whom the user distrusts.
    return graph if directed else without(graph.maximum(reverse), distrust)


def no_links(links: Pairs) -> UserError:
    """Returns the error for a social source that gives an empty graph."""
    return UserError(
        f"{links.label} holds no links between two users. To train without any, leave out "
        "--social and pass --backbone=lightgcn --denoiser=none."
    )


def suspect_ids(ids: Collection[str], noun: str) -> list[str]:
    """Returns notes on ids that were probably damaged. They are still used as written."""
    notes = []
    if rounded := next(filter(_ROUNDED_BY_A_SPREADSHEET.fullmatch, ids), None):
        notes.append(f"The {noun} id {rounded} looks rounded by a spreadsheet, which merges ids.")
    if total := next((text for text in ("Total", "TOTAL", "Grand Total") if text in ids), None):
        notes.append(f"{total!r} is among the {noun} ids. If it is a row of sums, remove that row.")
    if missing := [text for text in _MISSING if text in ids]:
        notes.append(
            f"The {noun} ids include {', '.join(missing)}. If that means a missing id, remove "
            f"those rows: all that share a spelling count as one {noun}."
        )
    spellings: dict[str, str] = {}
    for text in ids:
        plain = unicodedata.normalize("NFKC", text).casefold().removesuffix(".0")
        if (earlier := spellings.setdefault(plain, text)) != text:
            notes.append(f"Ids such as {earlier!a} and {text!a} look alike but are two {noun}s.")
            break
    return notes
