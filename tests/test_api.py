import numpy as np
import pandas as pd
import pytest
from support import numbers_of, own_files

import gbsr_tf
from gbsr_tf.data.demo import make_demo

DEMO = make_demo()
CLICKS, FOLLOWS = (np.transpose(matrix.nonzero()) for matrix in (DEMO.train, DEMO.social))


def test_frames_and_arrays_give_the_command_lines_run(gbsr, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["ipykernel", "--not_our_flag"])
    clicks = pd.DataFrame({"item_id": CLICKS[:, 1], "when": "today", "user_id": CLICKS[:, 0]})
    run = gbsr_tf.train(clicks, FOLLOWS, epochs=2)
    shown = capsys.readouterr().err
    assert "item = 'item_id'" in shown
    assert "Stopped by --epochs" in shown
    gbsr(*own_files(CLICKS, FOLLOWS), "--epochs=2", "--run_dir=cli")
    assert numbers_of(run.path) == numbers_of("cli")

    printed = gbsr("recommend", "--run_dir=cli", "--users=7,12", "--k=3").out.split()
    table = run.recommend([7.0, "12"], k=3)
    assert table.to_csv(index=False, float_format="%.9g").split() == printed
    assert list(run.recommend("12", k=3).item) == list(table.item[3:])
    assert len(run.recommend(friends=np.array([1, 13]), items=1)) == 10
    assert list(run.recommend([]).columns) == ["user", "rank", "item", "score"]
    links = gbsr_tf.Run(run.path).link_weights()
    assert {*zip(links.user, links.friend, strict=True)} == {*map(tuple, FOLLOWS.astype(str))}
    assert all(path.exists() for path in run.export("out", k=3))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"epoch": 2}, "Try 'epochs'"), ({"dim": 2.5}, "whole number"), ({"dataset": "yelp"}, "both")],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(gbsr_tf.UserError, match=cause):
        gbsr_tf.train(CLICKS, FOLLOWS, **settings)
