"""`gbsr links`, `audit_links`, and what a run and its report say of false links."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import csv_rows, metrics_of, run_process, write_pairs

import gbsr_tf
from gbsr_tf.common.sparse import pair_matrix
from gbsr_tf.links.accounts import accounts
from gbsr_tf.training.summary import kept_every_link

BOTS = ["007", "=cmd|x", "a\x1b[2Jb"]


def clubs_and_bots():
    rng, club = np.random.default_rng(0), np.arange(200) % 10
    same_club = club[:, None] == club
    follows = np.argwhere(np.triu(same_club, 1) & (rng.random((200, 200)) < 0.35))
    follows = [(f"u{a}", f"u{b}") for a, b in follows]
    follows += [(bot, f"u{b}") for bot in BOTS for b in rng.choice(200, 30, replace=False)]
    clicks = np.argwhere(same_club & (rng.random((200, 200)) < 0.3))
    return follows, [(f"u{a}", f"i{b}") for a, b in clicks]


def rows_of(path):
    return csv_rows(Path(path).read_text("utf-8"))


def test_accounts_by_hand():
    # a, b and c form a triangle; d is followed by a alone; e has only a self link.
    social = pair_matrix([0, 0, 0, 1, 4], [1, 2, 3, 2, 4], (5, 5))
    pairs = pair_matrix([0, 3, 3], [0, 0, 1], (5, 2))
    table = accounts(list("abcde"), pairs, social, np.array([1, 0.5, 0.2, 0.45, 0]))
    assert table.pop("user").tolist() == list("abcd")
    expected = {
        "suspicion": [1.3 / 23, 0.55 / 21, 0, 0],
        "links": [3, 1, 0, 0],
        "common_friend_share": [2 / 3, 1, 0, 0],
        "shared_item_share": [1 / 3, 0, 0, 0],
        "followers": [0, 1, 2, 1],
        "items": [1, 0, 0, 2],
    }
    pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(expected), check_dtype=False)


def test_the_command_and_python_put_the_bots_first_and_keep_ids_as_text(gbsr):
    follows, clicks = clubs_and_bots()
    write_pairs("f.csv", follows, "user,friend"), write_pairs("c.csv", clicks)
    out = gbsr("links", "--social=f.csv", "--interactions=c.csv", "--out=o").out
    ranked, links = rows_of("o/accounts.csv"), rows_of("o/links.csv")
    assert {row["user"] for row in ranked[:3]} == {"007", "'=cmd|x", BOTS[2]}
    assert {(row["links"], row["shared_item_share"]) for row in ranked[:3]} == {("30", "0")}
    assert sum(int(row["items"]) for row in ranked) == len(clicks)
    assert list(links[0]) == ["user", "friend", "confidence"]
    assert "007" in out
    assert "\x1b" not in out

    found = gbsr_tf.audit_links(follows, pd.DataFrame(clicks, columns=["user", "item"]))
    assert set(found.accounts.user[:3]) == set(BOTS)
    assert set(zip(found.links.user, found.links.friend, strict=True)) == {
        *follows,
        *(pair[::-1] for pair in follows),
    }
    np.testing.assert_allclose(found.links.confidence, [float(r["confidence"]) for r in links])
    assert found.links.confidence.is_monotonic_increasing


def test_links_alone_are_audited_without_tensorflow():
    write_pairs("f.csv", clubs_and_bots()[0], "user,friend")
    done = run_process(
        "links", "--social=f.csv", "--directed", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert done.returncode == 0, done.stderr
    assert " sklearn\n" in done.stderr
    assert " tensorflow\n" not in done.stderr
    assert {row["links"] for row in rows_of("audit/accounts.csv")[:3]} == {"30"}


def test_no_file_of_the_users_is_replaced(gbsr):
    write_pairs("links.csv", "a,b b,c", "user,friend")
    before = Path("links.csv").read_bytes()
    assert "is an input" in gbsr("links", "--social=links.csv", "--out=.", status=2).err
    write_pairs("f.csv", "a,b b,c", "user,friend")
    assert "not written by gbsr" in gbsr("links", "--social=f.csv", "--out=.", status=2).err
    assert Path("links.csv").read_bytes() == before
    for _ in range(2):
        out = gbsr("links", "--social=f.csv").out
    assert "too few links" in out
    assert "suspicion" not in out


def test_mistakes_are_named(gbsr):
    assert "--social is missing" in gbsr("links", status=2).err
    with pytest.raises(gbsr_tf.UserError, match="no setting 'beta'"):
        gbsr_tf.audit_links([("a", "b")], beta=2)


def test_planted_bots_are_marked_and_reported_and_never_tested(gbsr):
    gbsr("--preset=tuned", "--epochs=1", "--fake_links=0.1", "--fake_kind=bots", "--run_dir=r")
    gbsr("--backbone=popularity", "--run_dir=clean")
    metrics = metrics_of("r")
    assert metrics["links"]["auc"] > 0.95
    assert metrics["popularity"] == metrics_of("clean")["popularity"]
    links = gbsr_tf.Run("r").link_weights()
    is_bots = links.user.str.startswith("planted-bot") | links.friend.str.startswith("planted-bot")
    assert links.planted.tolist() == is_bots.tolist()

    gbsr("report", "--run_dir=r")
    section = Path("report/report.html").read_text("utf-8").split("suspicious accounts")[1]
    assert "planted_links</th></tr><tr><td>planted-bot-" in section


def test_only_a_gate_that_dropped_nothing_is_said_to_keep_every_link():
    assert "lowest confidence is 0.98" in kept_every_link("gbsr", 0.98)[0]
    for denoiser, least in ("gbsr", 0.2), ("gbsr", None), ("evidence", 0.98), ("none", 1):
        assert not kept_every_link(denoiser, least)
