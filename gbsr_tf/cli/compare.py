"""The commands that compare and show runs: `sweep` and `report`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from gbsr_tf.cli.flags import parse
from gbsr_tf.experiments import comparison
from gbsr_tf.experiments.plan import plan_trials
from gbsr_tf.experiments.sweep import SweepOptions, run_sweep
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.fields import Settings, setting

SWEEP_USAGE = """Trains each system at each point of a grid with each seed, and prints a table.

  gbsr sweep --dataset=yelp --grid=beta=1,2,3 --grid=sigma2=0.25,2.5 --seeds=5
  gbsr sweep --dataset=yelp --flagfile=flags/sweeps/table2.flags --jobs=4

Every training flag applies to all trials, and --run_dir names the sweep's folder.

  --grid=NAME=VALUE,VALUE
      The values to try of one flag. May be repeated.
  --system="NAME: backbone=lightgcn layers=2,3"
      A row of the table with flags, or a grid, of its own. May be repeated."""

REPORT_USAGE = """Writes one HTML page on a run or a sweep, and each figure as a file.

  gbsr report --out=report
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _ReportOptions(Settings):
    run_dir: str | None = setting(None, "A run or a sweep. Default: the newest run under runs/.")
    out: str = setting("report", "The folder to write to.")
    user: str | None = setting(None, "Whose friends to draw. Default: someone with a mix of them.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _SweepFlags(Config, SweepOptions):
    pass


def sweep(arguments: Sequence[str]) -> int:
    given = parse(arguments, _SweepFlags, SWEEP_USAGE, repeatable=("grid", "system"))
    names = [field.name for field in dataclasses.fields(SweepOptions)]
    options = SweepOptions(**{name: given.pop(name) for name in names if name in given})
    path, systems, grids = given.pop("run_dir", None), given.pop("system"), given.pop("grid")
    folder, summary = run_sweep(plan_trials(given, systems, grids, options.seeds), options, path)
    print(comparison.markdown(*comparison.cells(summary)))
    failed = sum("error" in trial for trial in summary["trials"])
    if failed:
        print(f"{failed} of {len(summary['trials'])} trials failed. Repeat the command to retry.")
    for row in comparison.winners(comparison.group_rows(summary["trials"])).values():
        print(f"{row.label}: {folder / row.folder}")
    print(f"Sweep folder: {folder}")
    return int(failed > 0)


def report(arguments: Sequence[str]) -> None:
    options = _ReportOptions(**parse(arguments, _ReportOptions, REPORT_USAGE))
    # Only now, since matplotlib is slow to import.
    from gbsr_tf.experiments.report import write_report

    print(*write_report(options.run_dir, Path(options.out).expanduser(), options.user), sep="\n")
