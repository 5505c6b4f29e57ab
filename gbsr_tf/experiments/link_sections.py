"""What the report shows of the links."""

import numpy as np

from gbsr_tf.common.errors import UserError
from gbsr_tf.experiments import figures
from gbsr_tf.experiments.page import Page, html_table
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.recommender import id_numbers, link_columns, link_rows

LEAST_TRUSTED_SHOWN = 15
LEAST_TELLING_SPREAD = 0.001


def add_links(page: Page, serving: Serving, user: str | None, of: str) -> None:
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
    least = np.argsort(serving.confidence, kind="stable")[:LEAST_TRUSTED_SHOWN]
    rows = [
        [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in link_rows(serving, least)
    ]
    listing = html_table([list(link_columns(serving)), *rows])
    if np.ptp(serving.confidence) < LEAST_TELLING_SPREAD:
        listing = f"<p>None: every link has the confidence {serving.confidence.mean():.2f}.</p>"
    page.add(f"The least trusted links{of}", listing)
