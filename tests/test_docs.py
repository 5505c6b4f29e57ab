"""The docs' commands run, their tables are current, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT, blocks, csv_rows

from benchmarks import paper_runs
from benchmarks.experiments import experiments
from benchmarks.records import load
from benchmarks.search import SEARCHED
from benchmarks.tables import PAGES, with_fresh_tables
from gbsr_tf.cli.flags import parse
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.presets import resolve

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_walk_through_and_the_serving_example_run(gbsr, capsys):
    shutil.copytree(ROOT / "docs" / "example", ".", dirs_exist_ok=True)
    outputs = []
    for line in "".join(blocks("docs/your-own-data.md", "sh")).splitlines():
        program, *arguments = shlex.split(line.partition(">")[0])
        assert program == "gbsr"
        outputs.append(gbsr(*arguments).out)
    trained, two_users, everyone, fresh, newcomer, exported = outputs
    assert "recent popularity" in trained
    assert csv_rows(fresh) != csv_rows(two_users)[:3]
    assert [len(csv_rows(out)) for out in (two_users, everyone, fresh, newcomer)] == [6, 6000, 3, 3]
    assert str(Path("export/social.csv")) in exported

    best = csv_rows(two_users)[0]["item"]
    for page in ("docs/your-own-data.md", "docs/outputs.md"):
        for code in blocks(page, "python"):
            exec(code, {})
            assert best in capsys.readouterr().out


def test_the_readmes_training_commands_and_the_experiments_have_valid_flags():
    readme = re.findall(r"^python run.py (--.*)", "".join(blocks("README.md", "sh")), re.MULTILINE)
    commands = [*map(shlex.split, readme), *experiments().values()]
    presets = [resolve(**parse(flags, Config, "")).preset for flags in commands]
    assert presets[:2] == ["paper", "tuned"]


def test_no_kept_result_is_from_uncommitted_code():
    assert [name for name, result in load().items() if result["commit"].endswith("-dirty")] == []


@each_page
def test_tables_are_those_of_the_kept_results(page):
    text = page.read_text("utf-8")
    assert with_fresh_tables(text) == text, "Run: python -m benchmarks.tables"


@each_page
def test_links_lead_to_files_and_headings(page):
    prose = re.sub("```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_each_recorded_run_of_the_paper_has_the_settings_that_its_name_now_stands_for():
    """Else a table's mean could mix seeds from before and after a default changed."""
    listed = paper_runs.runs()
    for name, run in load().items():
        if "_paper_" in name:
            assert name in listed
            config = resolve(**parse(listed[name], Config, ""))
            for key in SEARCHED:
                assert run["config"].get(key, 0) == getattr(config, key), (name, key)
