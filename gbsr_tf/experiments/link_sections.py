"""What the report shows of the links."""

import html
import itertools
from typing import Any

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.experiments import figures
from gbsr_tf.experiments.page import Page, html_table
from gbsr_tf.links.accounts import CAUTION, accounts, as_text, table_rows
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.recommender import id_numbers, link_columns, link_rows
from gbsr_tf.training.summary import kept_every_link

ROWS_SHOWN = 15
LEAST_TELLING_SPREAD = 0.001


def add_links(
    page: Page, serving: Serving, user: str | None, of: str, metrics: dict[str, Any]
) -> None:
    followers = serving.links[0]
    degrees = np.bincount(followers, minlength=len(serving.user_ids))
    if user is None:
        # Someone whose friends all fit in the picture, and differ in confidence.
        size = np.abs(degrees - figures.MAX_FRIENDS_SHOWN / 2) + 1e9 * (degrees == 0)
        candidates = np.argsort(size, kind="stable")[: min(50, np.count_nonzero(degrees))]
        centre = max(
            candidates, key=lambda a: serving.confidence[followers == a].std(), default=None
        )
        if centre is None:
            return
    else:
        (centre,) = id_numbers([user], serving.user_numbers, "user")
        if not degrees[centre]:
            raise UserError(f"User {user!r} follows nobody in this run.")
    page.add_figure("ego_network", f"One user's friends{of}", figures.ego_network(serving, centre))
    page.add_figure(
        "confidence", f"The spread of confidence{of}", figures.confidence_spread(serving)
    )
    reasons = kept_every_link(metrics["config"]["denoiser"], float(serving.confidence.min()))
    if np.ptp(serving.confidence) < LEAST_TELLING_SPREAD:
        reasons.insert(0, f"Every link has the confidence {serving.confidence.mean():.2f}.")
    if reasons:
        page.add(f"The least trusted links{of}", f"<p>None. {html.escape(' '.join(reasons))}</p>")
        return
    least = np.argsort(serving.confidence, kind="stable")[:ROWS_SHOWN]
    listing = html_table(as_text(link_columns(serving), link_rows(serving, least)))
    page.add(f"The least trusted links{of}", listing)
    # Other denoisers' confidence is no chance of being false, so its sum would accuse at random.
    if metrics["links"]["random_share"] is not None:
        page.add(f"The most suspicious accounts{of}", _suspicious_accounts(serving))


def _suspicious_accounts(serving: Serving) -> str:
    users = len(serving.user_ids)
    social = pair_matrix(serving.links[0], serving.links[1], (users, users))
    table = accounts(serving.user_ids, serving.known, social, serving.confidence)
    if serving.is_planted is not None:
        planted = np.bincount(serving.links[0, serving.is_planted], minlength=users)
        table["planted_links"] = planted[[serving.user_numbers[user] for user in table["user"]]]
    listing = html_table(as_text(table, itertools.islice(table_rows(table), ROWS_SHOWN)))
    return f"{listing}<p>{CAUTION}</p>"
