"""Another tool on a run's split: the data for it to learn from, and its lists beside the run's."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gbsr_tf.common.atomic import Replacement
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.owned import owning
from gbsr_tf.common.row_writer import spreadsheet_safe, write_table
from gbsr_tf.common.sparse import Matrix, entry_rows, row_counts
from gbsr_tf.data.dataset import Events
from gbsr_tf.data.description import counted
from gbsr_tf.data.read.lists import read_lists
from gbsr_tf.data.read.table import TextColumn
from gbsr_tf.ranking.evaluation import SELECTION_METRIC, sampled_users, score_lists
from gbsr_tf.ranking.top_k import Ranked
from gbsr_tf.ranking.verdict import Verdict, interval
from gbsr_tf.runs.folder import RunFolder
from gbsr_tf.runs.saved import REWRITE, Serving
from gbsr_tf.runs.scored_split import ScoredSplit
from gbsr_tf.runs.storage import reading
from gbsr_tf.settings.lists import ListOptions

_USERS_COMPARED = 100


def _load(folder: RunFolder) -> tuple[Serving, ScoredSplit]:
    metrics, serving = folder.load_result()
    if not metrics["test"]:
        raise UserError(
            f"The run in {folder.path} has no test pairs. Train with --test, or with a "
            "--test_fraction above 0."
        )
    if not metrics["comparison"]:
        raise UserError(f"The run in {folder.path} is of format 1, which kept no split. {REWRITE}")
    with reading(folder.split, REWRITE) as path:
        return serving, ScoredSplit.load(path, serving.version)


def export_split(folder: RunFolder, out: Path) -> list[Path]:
    """Writes all that the run's test knew, and none of its pairs. Returns the paths."""
    serving, split = _load(folder)
    users, items = (np.array(ids, object) for ids in (serving.user_ids, serving.item_ids))
    events = split.events
    tables: dict[str, dict[str, Any]] = {
        "train.csv": {
            "user": users[events.users],
            "item": items[events.items],
            "timestamp": _spelled_times(events),
            "weight": events.weights,
            "validation": split.is_validation.astype(int),
        },
        "links.csv": {
            "user": users[entry_rows(split.links)],
            "friend": users[split.links.indices],
        },
        "exclude.csv": {
            "user": users[entry_rows(split.excluded)],
            "item": items[split.excluded.indices],
        },
        "users.csv": {"user": users[sampled_users(split.targets)]},
    }
    with owning(out, tables), Replacement() as files:
        for name, table in tables.items():
            columns = {title: each.tolist() for title, each in table.items() if each is not None}
            with files.open(out / name, "w") as file:
                write_table(file, list(columns), zip(*columns.values(), strict=True), "csv")
    return [out / name for name in tables]


def _spelled_times(events: Events) -> np.ndarray | None:
    """As text, since a table's floats keep only nine digits."""
    if (times := events.times) is None:
        return None
    is_whole = bool(np.all(times % 1 == 0))
    if not events.times_are_dates:
        return np.char.mod("%d" if is_whole else "%s", times)
    moments = np.round(times * 1e6).astype(np.int64).astype("datetime64[us]")
    return np.datetime_as_string(moments, "s" if is_whole else "us", "UTC")


def evaluate_lists(folder: RunFolder, source: Any, options: ListOptions) -> dict[str, Any]:
    """Scores the lists as the run's own were scored. docs/evaluating.md describes the result."""
    serving, split = _load(folder)
    rows, order = read_lists(source, options)
    users = _numbers(rows.users, serving.user_ids, "user", rows.label)[order]
    items = _numbers(rows.others, serving.item_ids, "item", rows.label)[order]
    scored, (all_users, all_items) = sampled_users(split.targets), split.targets.shape
    pairs, targets = split.events.pairs((all_users, all_items)), split.targets[scored]
    notes = [f"Read {rows.name}: {rows.reading}.", *rows.notes]

    def note(count: Any, noun: str, fate: str) -> None:
        notes.extend([f"{counted(count, noun)} {fate}."] if count else [])

    note(len(np.unique(users[users >= all_users])), "user", "unknown to the run, and left out")
    is_scored = np.isin(users, scored)
    users, items = np.searchsorted(scored, users[is_scored]), items[is_scored]
    if not len(users):
        raise UserError(
            f"{rows.label} has no list for any user of the test, such as "
            f"{[serving.user_ids[user] for user in scored[:3]]}. --export_split lists them all."
        )
    has_list = np.bincount(users, minlength=len(scored)) > 0
    firsts = np.sort(np.unique(users * (items.max() + 1) + items, return_index=True)[1])
    note(len(users) - len(firsts), "repeated row", "dropped")
    users, items = users[firsts], items[firsts]
    is_seen = _are_in((pairs + split.excluded)[scored], users, items)
    note(is_seen.sum(), "row", "dropped for an item that the user already had")
    note(np.sum(items >= all_items), "row", "with an item unknown to the run, counted as a miss")
    ranked = _ranked(users[~is_seen], items[~is_seen], all_items)

    cutoffs = {int(name.partition("@")[2]) for name in split.outcome.scores}
    outcome = score_lists([ranked], targets, cutoffs)
    if not _are_in(targets, ranked.users, ranked.items).any():
        _refuse_the_runs_own(serving, split, scored, ranked, rows.label)
        notes.append(
            "No list holds any test pair. A tool that has learned from those pairs leaves them "
            "out, so check that it was trained on the exported split."
        )
    is_short = has_list & (np.bincount(users[~is_seen], minlength=len(scored)) < max(cutoffs))
    note(is_short.sum(), "list", f"left with under {max(cutoffs)} items, which lowers the scores")
    note((~has_list).sum(), "test user", "without a list, and so scored 0")
    lead = split.outcome.scores[SELECTION_METRIC] - outcome.scores[SELECTION_METRIC]
    tested = int(np.count_nonzero(row_counts(split.targets)))
    verdict = Verdict(split.outcome, {rows.name: outcome}, row_counts(pairs)[scored], tested)
    return verdict.facts() | {
        "test": outcome.means(),
        "run": split.outcome.means(),
        "lead_where_listed": {"users": int(has_list.sum())} | interval(lead[has_list]),
        "notes": notes,
    }


def _numbers(column: TextColumn, ids: Sequence[str], noun: str, label: str) -> np.ndarray:
    """Returns each row's number among `ids`. Each unknown id gets one of its own, after those."""
    # An exported id that a spreadsheet would run comes back behind an apostrophe.
    spellings: Iterable[Iterable[str]] = (map(spreadsheet_safe, ids), ids)
    known = {text: number for each in spellings for number, text in enumerate(each)}
    numbers = np.array([known.get(text, len(ids) + n) for n, text in enumerate(column.texts)])
    if numbers.min() >= len(ids):
        raise UserError(
            f"{label} and the run share no {noun}. The first has ids such as "
            f"{list(column.texts[:3])}, the second {ids[:3]}. Both must spell ids alike; check "
            f"too that the right column was read (--{noun}_column)."
        )
    return numbers[column.codes]


def _are_in(pairs: Matrix, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    found = items < pairs.shape[1]
    if found.any():
        found[found] = pairs[users[found], items[found]] > 0
    return found


def _ranked(users: np.ndarray, items: np.ndarray, known_items: int) -> Ranked:
    """Takes rows from best to worst. An unknown item uses up its place, as it would on a page."""
    order = np.argsort(users, kind="stable")
    users, items = users[order], items[order]
    ranks = np.arange(len(users)) - np.searchsorted(users, users)
    return Ranked(users, ranks, items, -ranks).select(items < known_items)


def _refuse_the_runs_own(
    serving: Serving, split: ScoredSplit, scored: np.ndarray, theirs: Ranked, label: str
) -> None:
    """Knows `gbsr recommend`'s output by its first items."""
    firsts = np.flatnonzero(theirs.ranks == 0)[:_USERS_COMPARED]
    users, ranker = scored[theirs.users[firsts]], serving.ranker
    if not (len(users) and serving.known.multiply(split.targets).nnz):
        return
    ours = ranker.top(ranker.everyone[users], serving.known[users], 1)
    if (
        sum(np.sum(each.items == theirs.items[firsts[each.users]]) for each in ours)
        > len(users) / 2
    ):
        raise UserError(
            f"{label} holds this run's own recommendations. The saved recommender has learned from "
            "the test pairs and never recommends one, so it would score 0. The run's test figures "
            "come from a model that had not seen them, and are in its metrics.json."
        )
