"""One self-contained HTML page on a run or a sweep, and each of its figures as a file."""

import base64
import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gbsr_tf.common.atomic import replacing
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.owned import owning
from gbsr_tf.experiments import comparison, figures
from gbsr_tf.experiments.sweep import load_sweep
from gbsr_tf.runs.folder import SWEEP_SUMMARY, RunFolder
from gbsr_tf.runs.saved import Serving
from gbsr_tf.serving.recommender import LINK_COLUMNS, id_numbers
from gbsr_tf.settings.catalog import DENOISERS
from gbsr_tf.settings.config import Config
from gbsr_tf.training import summary

LEAST_TRUSTED_SHOWN = 15
LEAST_TELLING_SPREAD = 0.001
_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(480px, 100%), 1fr));
       gap: 0 2em }
h2 { font-size: 1.1em } img { width: 100% } p { color: #555 } section, header { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em .9em; border-bottom: 1px solid #ddd; text-align: right }
td { white-space: nowrap }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: normal }
"""


class _Page:
    def __init__(self, title: str, table: list[list[str]], notes: Sequence[str]) -> None:
        self._title, self.files = html.escape(title), dict[str, bytes]()
        self._header = _table(table) + "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        self._sections: list[str] = []

    def add(self, heading: str, markup: str) -> None:
        self._sections.append(f"<section><h2>{html.escape(heading)}</h2>{markup}</section>")

    def add_figure(self, name: str, heading: str, axes: Axes | None) -> None:
        if axes is not None:
            svg = self.files[f"{name}.svg"] = figures.as_svg(axes)
            source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
            self.add(heading, f'<img src="{source}" alt="{html.escape(heading)}">')

    def html(self) -> bytes:
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{self._title}</title>'
            f'<meta name="viewport" content="width=device-width"><style>{_CSS}</style>'
            f"<header><h1>{self._title}</h1>{self._header}</header>"
            f"<main>{''.join(self._sections)}</main></html>"
        ).encode()


def write_report(run_dir: str | None, out: Path, user: str | None) -> list[Path]:
    """`user` is the centre of the ego network. Returns the paths written, the page first."""
    path = Path(run_dir or "").expanduser()
    with figures.styled():
        if run_dir and (path / SWEEP_SUMMARY).exists():
            page = _sweep_page(path, user)
        else:
            page = _run_page(RunFolder.finished(run_dir), user)
    files = {"report.html": page.html(), **page.files}
    with owning(out, files) as earlier:
        for name in earlier - files.keys():
            if name.endswith(".svg"):  # A figure of the page that is being replaced.
                (out / Path(name).name).unlink(missing_ok=True)
        for name, contents in files.items():
            with replacing(out / name) as file:
                file.write(contents)
    return [out / name for name in files]


def _run_page(folder: RunFolder, user: str | None) -> _Page:
    metrics = folder.load_metrics() or {}
    config = Config(**metrics["config"])
    notes = [" ".join(summary.notes(config, metrics)), metrics["command"]]
    page = _Page(
        f"GBSR run on {config.dataset or config.interactions}",
        summary.cells(config, metrics),
        notes,
    )
    _add_curves(page, {summary.system_name(config): metrics})
    if _weighs_links(metrics):
        _add_links(page, Serving.load(folder.serving), user, "")
    return page


def _sweep_page(path: Path, user: str | None) -> _Page:
    sweep = load_sweep(path)
    table, notes = comparison.cells(sweep)
    notes += [
        f"Failed: {t['system']}, seed {t['seed']}: {t['error']}"
        for t in sweep["trials"]
        if "error" in t
    ]
    page, rows = (
        _Page(f"GBSR sweep {path.resolve().name}", table, notes),
        comparison.group_rows(sweep["trials"]),
    )
    best = comparison.winners(rows)
    shown = [row for row in (rows if len(rows) <= 10 else best.values()) if row.runs]
    _add_curves(page, {row.label: row.runs[min(row.runs)] for row in shown})
    for number, system in enumerate(best, 1):
        heat_map = figures.heat_map([row for row in rows if row.system == system])
        page.add_figure(f"beta_sigma2_{number}", f"β and σ²: {system}", heat_map)
    # The links of the best row that weighs any.
    for row in sorted(shown, key=lambda row: -(row.validation or 0)):
        if _weighs_links(row.runs[min(row.runs)]):
            _add_links(
                page, Serving.load(RunFolder(path / row.folder).serving), user, f": {row.label}"
            )
            break
    return page


def _weighs_links(metrics: dict[str, Any]) -> bool:
    denoiser = DENOISERS[metrics["config"]["denoiser"]]
    return bool(denoiser.gate or denoiser.weigher)


def _add_curves(page: _Page, runs: dict[str, dict[str, Any]]) -> None:
    page.add_figure("convergence", "Convergence, and the epoch chosen", figures.convergence(runs))
    page.add_figure("activity", "Accuracy by a user's items", figures.accuracy_by_activity(runs))


def _add_links(page: _Page, serving: Serving, user: str | None, of: str) -> None:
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
    rows = [
        [
            *(serving.user_ids[end] for end in serving.links[:, n]),
            f"{serving.confidence[n]:.3g}",
            f"{serving.weights[n]:.3g}",
        ]
        for n in np.argsort(serving.confidence, kind="stable")[:LEAST_TRUSTED_SHOWN]
    ]
    listing = _table([list(LINK_COLUMNS), *rows])
    if np.ptp(serving.confidence) < LEAST_TELLING_SPREAD:
        listing = f"<p>None: every link has the confidence {serving.confidence.mean():.2f}.</p>"
    page.add(f"The least trusted links{of}", listing)


def _table(rows: list[list[str]]) -> str:
    tags = ["th", *["td"] * len(rows)]
    lines = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(tags, rows, strict=False)
    )
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
