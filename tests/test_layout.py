"""The package's rooms: imports run one way, and TensorFlow and absl stay in theirs."""

import ast

import pytest
from support import ROOT

PACKAGE = ROOT / "gbsr_tf"
ROOMS = [
    *("common", "settings", "data", "links", "ranking", "ops", "model", "baselines"),
    *("runs", "serving", "training", "experiments", "api", "cli"),
]
WITHOUT_TENSORFLOW = {"common", "settings", "data", "links", "ranking", "runs", "experiments"}
WITH_TENSORFLOW = {"tensorflow", "keras", "gbsr_tf.ops", "gbsr_tf.model", "gbsr_tf.baselines"}


def imports_of(room):
    """Returns the top-level packages and the rooms that a room's files import."""
    found = set()
    for path in (PACKAGE / room).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = ((prefix + alias.name).split(".") for alias in node.names)
                found |= {".".join(parts[: 1 + (parts[0] == "gbsr_tf")]) for parts in names}
    return found


def test_nothing_lies_loose_beside_the_rooms():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ROOMS)
    assert [path.name for path in PACKAGE.glob("*.py")] == ["__init__.py"]


@pytest.mark.parametrize("room", ROOMS)
def test_a_room_imports_only_from_earlier_ones(room):
    imported = imports_of(room)
    allowed = {f"gbsr_tf.{name}" for name in ROOMS[: ROOMS.index(room) + 1]}
    assert {name for name in imported if name.startswith("gbsr_tf")} <= allowed
    assert ("absl" in imported) == (room == "cli")
    assert room not in WITHOUT_TENSORFLOW or not imported & WITH_TENSORFLOW
