import pytest

from benchmarks import records
from gbsr_tf.settings.config import Config
from gbsr_tf.training.stopping import StoppingRule, best_epoch


def play(score, steps_per_epoch, popularity=0.03, **settings):
    """Returns (reason, last epoch, best epoch) of a run whose score is a function of its steps."""
    rule, history = StoppingRule(Config(**settings), popularity), []
    while not (reason := rule.reason(history)):
        steps = (len(history) + 1) * steps_per_epoch
        history.append({"epoch": len(history) + 1, "steps": steps, "seconds": 30})
        if score:
            history[-1]["val_ndcg@20"] = score(steps)
    return reason, len(history), best_epoch(history)


@pytest.mark.parametrize("steps_per_epoch", [5, 171, 2000])
@pytest.mark.parametrize(("level", "length"), [(0.04, 4000), (0.031, 12_000)])
def test_a_sagging_plateau_never_ends_a_run(steps_per_epoch, level, length):
    def score(steps):
        return level - steps * 1e-8 if steps < length else 0.07 - abs(steps - 14_000) * 1e-7

    reason, _, best = play(score, steps_per_epoch, epochs=10_000)
    assert reason == "converged"
    assert best == round(14_000 / steps_per_epoch)


@pytest.mark.parametrize("steps_per_epoch", [5, 171, 2000])
def test_a_good_first_epoch_does_not_end_a_run_that_is_climbing_back(steps_per_epoch):
    def score(steps):
        """Yelp's curve: 1.4 times popularity at once, then a plateau, and level again at 6,000."""
        if steps == steps_per_epoch:
            return 0.042
        return max(0.031, 0.072 - abs(steps - 16_000) * 3e-6)

    assert play(score, steps_per_epoch, epochs=10_000)[2] == round(16_000 / steps_per_epoch)


def peak_at(step):
    return lambda steps: 0.5 - abs(steps - step) * 1e-6


def test_patience_is_the_longer_of_11_epochs_and_300_steps():
    assert play(peak_at(6000), 200) == ("converged", 41, 30)
    assert play(peak_at(6000), 10) == ("converged", 630, 600)


def test_more_patience_gets_past_a_dip():
    def score(steps):
        return max(peak_at(6000)(steps), peak_at(10_000)(steps) + 1e-4)

    assert play(score, 200) == ("converged", 41, 30)
    assert play(score, 200, patience=25) == ("converged", 75, 50)


def slow_rise_with_a_lucky_epoch(steps):
    """Gains 0.0001 an epoch until epoch 100. Epoch 50 scores as much as epoch 70."""
    return 0.05 - abs(steps // 200 - 100) * 1e-4 + 0.002 * (steps == 50 * 200)


def test_a_lucky_epoch_does_not_end_a_slow_rise():
    assert play(slow_rise_with_a_lucky_epoch, 200) == ("converged", 111, 100)


@pytest.mark.parametrize("settings", [{"patience": 11}, {"select_on": "test"}])
def test_a_given_patience_and_the_authors_rule_ignore_the_trend(settings):
    assert play(slow_rise_with_a_lucky_epoch, 200, **settings) == ("converged", 61, 50)


def test_the_authors_rule_waits_for_epoch_50():
    assert play(peak_at(6000), 200, select_on="test") == ("converged", 51, 30)


def test_a_score_that_never_moves_ends_the_run_and_ties_go_to_the_last():
    assert play(lambda steps: 0.5, 500) == ("converged", 21, 21)


def test_limits():
    assert play(peak_at(6000), 200, epochs=7) == ("epochs", 7, 7)
    assert play(peak_at(6000), 200, max_minutes=1.2) == ("max_minutes", 3, 3)


def test_with_nothing_to_score_the_steps_are_fixed():
    assert play(None, 2, popularity=None, learning_rate=0.05) == ("fixed_steps", 50, 50)


@pytest.mark.parametrize("data", ["yelp", "douban_book"])
@pytest.mark.parametrize("system", ["default", "paper_none"])
def test_the_real_curves_are_followed_to_their_ends(data, system):
    name = f"{data}_{system}_0"
    curve = records.load(records.curves_file())[name]
    history = [
        {"epoch": epoch, "steps": epoch * curve["steps_per_epoch"], "seconds": 0, "val_ndcg@20": y}
        for epoch, y in enumerate(curve["val_ndcg@20"], 1)
    ]
    rule = StoppingRule(Config(), popularity_score=0.0)
    reasons = [rule.reason(history[:length]) for length in range(1, len(history) + 1)]
    assert reasons == [None] * (len(history) - 1) + ["converged"]
    assert best_epoch(history) == records.load()[name]["best_epoch"]
