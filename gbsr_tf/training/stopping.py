"""Which epoch is best and when a run ends, as pure functions of its history."""

import dataclasses
import statistics
from typing import Any

from gbsr_tf.ranking.evaluation import SELECTION_METRIC
from gbsr_tf.runs.folder import History
from gbsr_tf.settings.catalog import DENOISERS, LOSSES
from gbsr_tf.settings.config import Config

SCORE = f"val_{SELECTION_METRIC}"
AUTHORS_FIRST_STOP = 50


def best_epoch(history: History) -> int:
    """Ties go to the later epoch, as in the authors' code; with nothing scored, the last wins."""
    return max(history, key=lambda record: (record.get(SCORE, 0), record["epoch"]))["epoch"]


def patient_epochs(config: Config) -> int:
    return config.patience or LOSSES[config.loss].patience_epochs


def was_cut_short(metrics: dict[str, Any]) -> bool:
    return metrics["stopped"] in ("epochs", "max_minutes")


@dataclasses.dataclass(frozen=True)
class StoppingRule:
    """`popularity_score` is popularity's on the pairs that choose the epoch, if there are any."""

    config: Config
    popularity_score: float | None

    @property
    def least_steps(self) -> float:
        """Enough to leave any plateau. This is also the length of a run with nothing to score."""
        return LOSSES[self.config.loss].least_travel / self.config.learning_rate

    def is_scored(self, epoch: int) -> bool:
        """Of a method with phases, only the last one's epochs can be chosen."""
        early = (DENOISERS[self.config.denoiser].phases - 1) * self.config.phase_epochs
        return self.popularity_score is not None and epoch > early

    def reason(self, history: History) -> str | None:
        """Returns why the run is over after the last epoch of `history`, or None."""
        if not history:
            return None
        if phases := DENOISERS[self.config.denoiser].phases:
            if len(history) >= phases * self.config.phase_epochs:
                return "fixed_steps"
        elif self.popularity_score is None:
            if history[-1]["steps"] >= self.least_steps:
                return "fixed_steps"
        elif self._converged(history, self.popularity_score):
            return "converged"
        if len(history) >= self.config.epochs:
            return "epochs"
        minutes = sum(record["seconds"] for record in history) / 60
        if self.config.max_minutes is not None and minutes >= self.config.max_minutes:
            return "max_minutes"
        return None

    def _converged(self, history: History, popularity_score: float) -> bool:
        if LOSSES[self.config.loss].is_slow:
            # The first epoch can score well above the plateau that follows it. A run that is
            # climbing back must not be measured against that.
            history = [r for r in history if r["steps"] >= self.least_steps] or history
        # Equal scores are no gain: a score that never moves must still end the run.
        best, last = history[0], history[-1]
        for record in history:
            if record[SCORE] > (1 + LOSSES[self.config.loss].least_gain) * best[SCORE]:
                best = record
        # A run that is still at popularity's level may be on a longer plateau than usual.
        grace = 3 if best[SCORE] < 1.2 * popularity_score else 1
        epochs, steps = patient_epochs(self.config), LOSSES[self.config.loss].patience_steps
        return (
            last["steps"] >= grace * self.least_steps
            and last["epoch"] - best["epoch"] >= grace * epochs
            and last["steps"] - best["steps"] >= steps
            and (self.config.select_on != "test" or last["epoch"] > AUTHORS_FIRST_STOP)
            and not self._is_still_rising(history)
        )

    def _is_still_rising(self, history: History) -> bool:
        """With a slow loss, one lucky epoch can stay ahead of many. Means see past it.

        A given `--patience` and the authors' rule are followed to the letter.
        """
        config, span = self.config, patient_epochs(self.config)
        if not LOSSES[config.loss].is_slow or config.patience or config.select_on == "test":
            return False
        scores = [record[SCORE] for record in history]
        return statistics.mean(scores[-span:]) > statistics.mean(scores[-2 * span : -span])
