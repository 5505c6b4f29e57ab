"""Which epoch is best and when a run ends, as pure functions of its history."""

import dataclasses

from gbsr_tf.config import Config
from gbsr_tf.evaluation import SELECTION_METRIC
from gbsr_tf.runs import History

SCORE = f"val_{SELECTION_METRIC}"
PATIENCE_EPOCHS, PATIENCE_STEPS = 11, 300
AUTHORS_FIRST_STOP = 50


def best_epoch(history: History) -> int:
    """Ties go to the later epoch, as in the authors' code; with nothing scored, the last wins."""
    return max(history, key=lambda record: (record.get(SCORE, 0), record["epoch"]))["epoch"]


@dataclasses.dataclass(frozen=True)
class StoppingRule:
    """`popularity_score` is popularity's on the pairs that choose the epoch, if there are any."""

    config: Config
    popularity_score: float | None

    @property
    def plateau_steps(self) -> float:
        """BPR first ranks no better than popularity, for about 3 / learning rate steps."""
        return 5 / self.config.learning_rate

    def reason(self, history: History) -> str | None:
        """Returns why the run is over after the last epoch of `history`, or None."""
        if not history:
            return None
        if self.popularity_score is None:
            if history[-1]["steps"] >= self.plateau_steps:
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
        # The first of equal scores: a score that never moves must still end the run.
        best, last = max(history, key=lambda record: record[SCORE]), history[-1]
        # A run that is still at popularity's level may be on a longer plateau than usual.
        grace = 3 if best[SCORE] < 1.2 * popularity_score else 1
        return (
            last["steps"] >= grace * self.plateau_steps
            and last["epoch"] - best["epoch"] >= grace * PATIENCE_EPOCHS
            and last["steps"] - best["steps"] >= PATIENCE_STEPS
            and (self.config.select_on != "test" or last["epoch"] > AUTHORS_FIRST_STOP)
        )
