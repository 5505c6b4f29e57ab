"""The `evaluate` command: another tool on a run's split."""

import copy
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.errors import UserError
from gbsr_tf.settings.fields import Settings, setting
from gbsr_tf.settings.lists import LIST_SETTINGS, ListOptions

log = logging.getLogger(__name__)

USAGE = """Scores another tool's lists on a run's test, beside the run.

  gbsr evaluate --export_split=split            the data to train that tool on
  gbsr evaluate --recommendations=lists.csv     its rows of user, item and perhaps rank or score
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Paths(Settings):
    run_dir: str | None = setting(None, "The run. Default: the newest real one under runs/.")
    export_split: str | None = setting(None, "The folder to write the split to.")
    recommendations: str | None = setting(None, "The file of lists to score.")


_FIELDS = {field.name: field for field in dataclasses.fields(ListOptions)}
_Flags: Any = dataclasses.make_dataclass(
    "_Flags",
    [(name, _FIELDS[name].type, copy.copy(_FIELDS[name])) for name in LIST_SETTINGS],
    bases=(_Paths,),
    frozen=True,
    kw_only=True,
)


def main(arguments: Sequence[str]) -> None:
    flags = _Flags(**parse(arguments, _Flags, USAGE))
    if flags.export_split is None and flags.recommendations is None:
        raise UserError("Give --recommendations, the file to score, or --export_split, a folder.")

    # Only now, so that --help and a wrong flag are answered at once.
    from gbsr_tf.experiments.other_tools import evaluate_lists, export_split
    from gbsr_tf.runs.choice import finished_run

    folder = finished_run(flags.run_dir)
    if flags.export_split:
        print(*export_split(folder, Path(flags.export_split).expanduser()), sep="\n")
    if flags.recommendations:
        options = ListOptions(**{name: getattr(flags, name) for name in LIST_SETTINGS})
        result = evaluate_lists(folder, flags.recommendations, options)
        log.info("\n".join(result["notes"]))
        print(*_lines(result), sep="\n")


def _lines(result: dict[str, Any]) -> list[str]:
    from gbsr_tf.data.description import counted
    from gbsr_tf.training.summary import aligned, lead_notes

    comparison, listed = result["comparison"], result["lead_where_listed"]
    rows = [("this run", result["run"]), (comparison["lead"]["over"], result["test"])]
    table = [[label, *(f"{each:.4f}" for each in means.values())] for label, means in rows]
    lines = [*aligned([["test", *result["test"]], *table]), *lead_notes(comparison)]
    if 1 < listed["users"] < comparison["users"]:
        lines.append(
            f"Among the {counted(listed['users'], 'user')} with a list, the lead is "
            f"{listed['mean']:+.4f} ({listed['low']:+.4f} to {listed['high']:+.4f})."
        )
    return lines
