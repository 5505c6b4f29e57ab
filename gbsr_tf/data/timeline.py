"""Splits a user's data: by time where it has times, with one cut for all users, else at random."""

import dataclasses
import datetime

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix, entry_rows, pair_matrix, row_counts, without
from gbsr_tf.data.dataset import Cuts, Dataset, Events
from gbsr_tf.data.splits import MIN_VALIDATION_PAIRS, split_per_user
from gbsr_tf.settings.inputs import InputOptions

VALIDATION_SHARE = 0.1


class _NoTimeline(Exception):
    """The times cannot make a split. The message says why."""


def split(data: Dataset, options: InputOptions) -> Dataset:
    """Takes a dataset all of whose own pairs are in `train`. A random split drops its times."""
    has_times = data.events is not None and data.events.times is not None
    if options.split == "time" and not has_times:
        raise UserError("--split=time needs times. Name their column with --time_column.")
    if options.split != "random" and has_times:
        try:
            timed = data if options.directed else _with_mutual_link_times(data)
            return _split_by_time(timed, options.test_fraction)
        except _NoTimeline as cause:
            reason = f"The times cannot make a split: {cause}."
            if options.split == "time":
                raise UserError(f"{reason} Use --split=random.") from None
            note = f"{reason} Splitting at random, which flatters the result."
            data = dataclasses.replace(data, notes=(*data.notes, note))
    train, test = data.train, data.test
    if not data.test_is_given:
        rng = np.random.default_rng([options.split_seed, 0])
        train, test = split_per_user(train, options.test_fraction, rng)
    events = data.events and dataclasses.replace(data.events, times=None)
    return dataclasses.replace(
        data, train=train, test=test, events=events, dislikes=None, link_times=None
    )


def _with_mutual_link_times(data: Dataset) -> Dataset:
    """A link that counts both ways does so from its first listing, even if it is returned later."""
    if data.link_times is None:
        return data
    social = data.social
    numbers = Matrix((np.arange(social.nnz) + 1, social.indices, social.indptr), social.shape)
    reverse_times = np.append(np.inf, data.link_times)[numbers[social.indices, entry_rows(social)]]
    return dataclasses.replace(data, link_times=np.minimum(data.link_times, reverse_times))


def _split_by_time(data: Dataset, test_fraction: float) -> Dataset:
    """A pair belongs to the period of its first event.

    Ids are numbered anew, by the period that first names them, so that nothing later changes what
    an earlier stage sees.
    """
    events, shape = data.events, data.train.shape
    assert events is not None and events.times is not None
    times = np.sort(events.times)
    holds_test = not data.test_is_given and test_fraction > 0
    test_cut = _cut(times, test_fraction) if holds_test else np.inf
    past = times[times < test_cut]
    holds_validation = data.valid is None or data.valid.nnz < MIN_VALIDATION_PAIRS
    validation_cut = _cut(past, VALIDATION_SHARE) if holds_validation else test_cut
    train = events.before(test_cut).pairs(shape)
    test = data.test if data.test_is_given else without(data.train, train)
    if holds_test and not test.nnz:
        raise _NoTimeline("the latest events only repeat earlier pairs")
    earlier = events.before(validation_cut).pairs(shape)
    if holds_validation and earlier.nnz == train.nnz:
        raise _NoTimeline("the events of the validation period only repeat earlier pairs")
    learned = earlier if train.nnz - earlier.nnz >= MIN_VALIDATION_PAIRS else train
    if learned.nnz == np.count_nonzero(row_counts(learned)) * len(np.unique(learned.indices)):
        raise _NoTimeline("before the cut, every user has every item")

    # Links after the last event may be later than a given test file's pairs too.
    end = (
        np.nextafter(times[-1], np.inf) if data.test.nnz and data.link_times is not None else np.inf
    )
    cuts = min(validation_cut, end), min(test_cut, end)
    users, items = _first_periods(data, cuts)
    data = dataclasses.replace(
        data,
        train=train,
        test=test,
        test_only_users=int(np.sum(users >= 2)),
        test_only_items=int(np.sum(items >= 2)),
        cuts=Cuts(*cuts, (int(np.sum(users == 0)), int(np.sum(items == 0)))),
        notes=(*data.notes, *_notes(data, validation_cut, test_cut)),
    )
    return _renumbered(data, *(np.argsort(periods, kind="stable") for periods in (users, items)))


def _cut(times: np.ndarray, share: float) -> float:
    """Returns the time from which nearest to `share` of the sorted `times` lie, but not all."""
    starts = np.flatnonzero(np.diff(times)) + 1
    if not len(starts):
        raise _NoTimeline("too few of them differ")
    wanted = (1 - share) * len(times)
    start = starts[np.abs(starts - wanted).argmin()]
    if 2 * start < wanted - 1:
        raise _NoTimeline("so many are equal that a cut would leave little to learn from")
    return float(times[start])


def _first_periods(data: Dataset, cuts: tuple[float, float]) -> list[np.ndarray]:
    """Returns, for users and for items, 0 (training), 1, 2 (test) or 3 (only a given test file)."""
    users, items = (np.full(size, 3) for size in data.train.shape)

    def name(periods: np.ndarray, ids: np.ndarray, times: np.ndarray | None) -> None:
        np.minimum.at(periods, ids, 0 if times is None else np.searchsorted(cuts, times, "right"))

    for events in filter(None, (data.events, data.dislikes)):
        name(users, events.users, events.times)
        name(items, events.items, events.times)
    for ends in (entry_rows(data.social), data.social.indices):
        name(users, ends, data.link_times)
    if data.valid is not None:
        name(users, entry_rows(data.valid), None)
        name(items, data.valid.indices, None)
    return [users, items]


def _renumbered(data: Dataset, users: np.ndarray, items: np.ndarray) -> Dataset:
    """`users` and `items` list the old numbers in their new order."""
    row, column = np.argsort(users), np.argsort(items)

    def pairs(matrix: Matrix) -> Matrix:
        return pair_matrix(row[entry_rows(matrix)], column[matrix.indices], matrix.shape)

    def moved(events: Events) -> Events:
        return dataclasses.replace(events, users=row[events.users], items=column[events.items])

    ends = row[entry_rows(data.social)], row[data.social.indices]
    return dataclasses.replace(
        data,
        user_ids=[data.user_ids[user] for user in users],
        item_ids=[data.item_ids[item] for item in items],
        train=pairs(data.train),
        test=pairs(data.test),
        valid=None if data.valid is None else pairs(data.valid),
        disliked=None if data.disliked is None else pairs(data.disliked),
        social=pair_matrix(*ends, data.social.shape),
        link_times=None if data.link_times is None else data.link_times[np.lexsort(ends[::-1])],
        events=data.events and moved(data.events),
        dislikes=data.dislikes and moved(data.dislikes),
    )


def spelled(time: float, is_date: bool) -> str:
    if not is_date:
        return np.format_float_positional(time, trim="-")
    moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(seconds=time)
    return moment.isoformat()


def _notes(data: Dataset, validation_cut: float, test_cut: float) -> list[str]:
    is_date = bool(data.events and data.events.times_are_dates)
    starts = {"validation": validation_cut} if validation_cut < test_cut else {}
    starts |= {"the test": test_cut} if np.isfinite(test_cut) else {}
    periods = ", ".join(f"{name} from {spelled(cut, is_date)}" for name, cut in starts.items())
    notes = [f"Split by time: {periods}."] if periods else []
    if data.test_is_given:
        notes.append(
            "--test is taken to follow all of --interactions. If it is mixed in with them, as "
            "after a random split, pass --split=random."
        )
    if data.social.nnz and data.link_times is None:
        notes.append("The links have no times, so every stage sees them all, later ones included.")
    if data.link_times is not None and data.link_times.min() >= validation_cut:
        notes.append(
            "Every link is later than the events that training sees. If those times are not when "
            "the links were made, pass --social_time_column=none."
        )
    return notes
