"""The manual's links lead somewhere, its reference is whole, and its examples work."""

import re
import shlex

import pytest
from support import ROOT, hexfit, hexfit_json
from transcripts import blocks, commands, replayed, save_scripts, shell

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = "examples/block.onnx --vtcm 128KiB"


@pytest.fixture
def scratch_checkout(tmp_path, monkeypatch):
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def anchors(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_finds_its_file_and_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_page_that_the_sources_name_exists():
    folders = [ROOT / name for name in ("src", "include", "python", "targets", "tools", "bench")]
    sources = [
        path for folder in folders for path in folder.rglob("*") if path.suffix in (".h", ".cpp", ".py", ".toml")
    ]
    named = {name for path in sources for name in re.findall(r"\bdocs/([\w-]+\.md)", path.read_text())}
    assert [name for name in named if not (DOCS / name).exists()] == []


@pytest.mark.parametrize("index", ["README.md", "docs/README.md"])
def test_the_index_lists_every_page(index):
    text = (ROOT / index).read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"{page.name})" not in text and page != ROOT / index] == []


def test_the_command_reference_lists_every_command_and_option():
    reference = (DOCS / "commands.md").read_text()
    names = re.findall(r"^  ([a-z]+)  ", hexfit("--help").stdout, re.MULTILINE)
    helps = "".join(hexfit(name, "--help").stdout for name in names if name != "pack")
    names += re.findall(r"^  (-[-a-z]+)", helps, re.MULTILINE)
    assert {name for name in names if f"`{name}" not in reference} == set()


def fields(value):
    """Its keys at any depth, but for those that are data or another program's."""
    if isinstance(value, list):
        return set().union(*map(fields, value))
    if not isinstance(value, dict):
        return set()
    data = {"cpu_ops", "operators", "facts", "htp", "provider_options"}
    inner = [member for key, member in value.items() if key not in data or isinstance(member, list)]
    return set(value) | fields(inner)


def test_the_json_reference_lists_every_field(scratch_checkout):
    calls = [
        f"plan {BLOCK} --precision relax -o plan.json",
        "check plan.json",
        "optimize tests/models/decoder_rope_gqa.onnx --context 64 --allow-io all --dry-run",
        f"inspect {BLOCK}",
        f"explain {BLOCK} --layer conv2",
        f"advise {BLOCK} --max-latency 1",
        f"sweep {BLOCK},8",
        f"diff plan.json {BLOCK}",
        "export examples/block.onnx -o out",
        "split examples/block.onnx --parts 2 -o parts",
        "targets",
        "operators",
        "rewrites",
    ]
    listed = set(re.findall(r"`(\w+)`", (DOCS / "json.md").read_text()))
    assert fields([hexfit_json(*call.split()) for call in calls]) - listed == set()


@pytest.mark.parametrize("page", ["commands.md", "json.md", "optimize.md"])
def test_the_commands_of_the_reference_answer(scratch_checkout, page):
    lines = [line for block in blocks(DOCS / page, "sh") for line in block.splitlines() if line.startswith("hexfit ")]
    assert lines
    for line in lines:
        assert hexfit(*shlex.split(line, comments=True)[1:]).stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page.name != "tutorial.md"], ids=lambda page: page.stem
)
def test_the_output_shown_is_the_real_one(scratch_checkout, page):
    save_scripts(page, scratch_checkout)
    text = replayed(page, lambda command: shell(command, scratch_checkout))
    assert text == page.read_text(), "run this test with HEXFIT_WRITE_DOCS=1, then read the text around the output"


def test_the_model_of_the_demo_gets_faster():
    model = re.search(r'local model=\((.*) "\$@"\)', (ROOT / "dev").read_text())[1].split()
    answer = hexfit_json("optimize", ROOT / model[0], *model[1:], "--dry-run")
    before, after = (answer[side]["forecast"]["latency_ms"]["expected"] for side in ("before", "after"))
    assert after < before / 2


def test_the_example_target_is_accepted(scratch_checkout):
    (scratch_checkout / "board.toml").write_text(blocks(DOCS / "targets.md", "toml")[0])
    assert "Our board" in hexfit("plan", "tests/models/mlp.onnx", "--target", "board.toml").stdout


def test_the_python_example_runs(scratch_checkout, capsys):
    exec(blocks(DOCS / "python.md", "python")[0], {})  # noqa: S102 - the project's own page.
    assert capsys.readouterr().out.startswith("fits 0 ")
