"""The rules of docs/architecture.md, checked on the sources."""

import re

from support import ROOT

SOURCES = sorted(path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cpp"))


def folder(path):
    return path.relative_to(ROOT / "src").parts[0]


def including(pattern):
    return [path for path in SOURCES if re.search(f'^#include [<"]{pattern}', path.read_text(), re.MULTILINE)]


def test_includes_point_one_way():
    order = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
    assert {folder(path) for path in SOURCES} <= set(order)
    backwards = [
        f"{path.relative_to(ROOT)} includes {included}/"
        for path in SOURCES
        for included in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        if included in order[order.index(folder(path)) + 1 :]
    ]
    assert backwards == []


def test_one_file_knows_highs_and_only_import_and_export_know_onnx():
    assert len(including("(highs/|interfaces/highs|Highs)")) == 1
    assert {folder(path) for path in including("onnx/")} <= {"import", "export"}


def test_toml_is_included_only_through_the_header_that_disarms_its_assertions():
    assert including(r"toml\+\+/") == [ROOT / "src" / "target" / "toml.h"]
