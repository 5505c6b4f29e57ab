"""One self-contained HTML page on a run or a sweep, and each of its figures as a file."""

from pathlib import Path
from typing import Any

from gbsr_tf.common.atomic import Replacement
from gbsr_tf.common.owned import owning
from gbsr_tf.experiments import comparison, figures
from gbsr_tf.experiments.accuracy_sections import add_accuracy
from gbsr_tf.experiments.link_sections import add_links
from gbsr_tf.experiments.page import Page
from gbsr_tf.experiments.sweep import load_sweep
from gbsr_tf.runs.choice import finished_run
from gbsr_tf.runs.folder import SWEEP_SUMMARY, RunFolder
from gbsr_tf.settings.catalog import DENOISERS
from gbsr_tf.settings.config import Config
from gbsr_tf.training import summary


def write_report(run_dir: str | None, out: Path, user: str | None) -> list[Path]:
    """`user` is the centre of the ego network. Returns the paths written, the page first."""
    path = Path(run_dir or "").expanduser()
    with figures.styled():
        if run_dir and (path / SWEEP_SUMMARY).exists():
            page = _sweep_page(path, user)
        else:
            page = _run_page(finished_run(run_dir), user)
    files = {"report.html": page.html(), **page.files}
    with owning(out, files) as earlier, Replacement() as replacement:
        for name in earlier - files.keys():
            if name.endswith(".svg"):  # A figure of the page that is being replaced.
                (out / Path(name).name).unlink(missing_ok=True)
        for name, contents in files.items():
            with replacement.open(out / name) as file:
                file.write(contents)
    return [out / name for name in files]


def _run_page(folder: RunFolder, user: str | None) -> Page:
    metrics, serving = folder.load_result()
    config = Config(**metrics["config"])
    notes = [" ".join(summary.notes(config, metrics)), metrics["command"]]
    page = Page(
        f"GBSR run on {config.dataset or config.interactions}",
        summary.cells(config, metrics),
        notes,
    )
    _add_curves(page, {summary.system_name(config): metrics})
    if _weighs_links(metrics):
        add_links(page, serving, user, "", metrics)
    return page


def _sweep_page(path: Path, user: str | None) -> Page:
    sweep = load_sweep(path)
    table, notes = comparison.cells(sweep)
    notes += [
        f"Failed: {t['system']}, seed {t['seed']}: {t['error']}"
        for t in sweep["trials"]
        if "error" in t
    ]
    page, rows = (
        Page(f"GBSR sweep {path.resolve().name}", table, notes),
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
            metrics, serving = RunFolder(path / row.folder).load_result()
            add_links(page, serving, user, f": {row.label}", metrics)
            break
    return page


def _weighs_links(metrics: dict[str, Any]) -> bool:
    denoiser = DENOISERS[metrics["config"]["denoiser"]]
    return bool(denoiser.gate or denoiser.weigher)


def _add_curves(page: Page, runs: dict[str, dict[str, Any]]) -> None:
    add_accuracy(page, runs)
    page.add_figure("convergence", "Convergence, and the epoch chosen", figures.convergence(runs))
