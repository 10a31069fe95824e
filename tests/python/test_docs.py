"""The docs' links lead somewhere, and their examples work."""

import re
import shlex

import pytest
from support import ROOT, hexfit

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def scratch_checkout(tmp_path, monkeypatch):
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_link_to_a_file_finds_it():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not (page.parent / link).exists()] == []


def test_the_command_reference_lists_every_command_and_option_of_plan():
    reference = (ROOT / "docs" / "commands.md").read_text()
    names = re.findall(r"^  ([a-z]+)  ", hexfit("--help").stdout, re.MULTILINE)
    names += re.findall(r"^  (-[-a-z]+)", hexfit("plan", "--help").stdout, re.MULTILINE)
    assert [name for name in names if f"`{name}" not in reference] == []


@pytest.mark.parametrize("page", ["commands.md", "optimize.md"])
def test_the_commands_of_the_reference_answer(scratch_checkout, page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("hexfit ")]
    assert lines
    for line in lines:
        assert hexfit(*shlex.split(line, comments=True)[1:]).stdout


def test_the_example_target_is_accepted(scratch_checkout):
    (scratch_checkout / "board.toml").write_text(blocks("targets.md", "toml")[0])
    assert "Our board" in hexfit("plan", "tests/models/mlp.onnx", "--target", "board.toml").stdout


def test_the_python_example_runs(scratch_checkout, capsys):
    exec(blocks("python.md", "python")[0], {})  # noqa: S102 - the project's own page.
    assert capsys.readouterr().out.startswith("fits 0 ")
