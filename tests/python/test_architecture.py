"""The rules of docs/architecture.md, checked on the sources."""

import functools
import re

from support import ROOT

SRC = ROOT / "src"
SOURCES = sorted(path for path in SRC.rglob("*") if path.suffix in (".h", ".cpp"))
PAGE = (ROOT / "docs" / "architecture.md").read_text()
TREE = PAGE[PAGE.index("## The tree") : PAGE.index("## Threads")]
LISTED = {
    folder: re.findall(r"`([\w/]+)`", below)
    for folder, below in re.findall(r"^\| `([\w/]+)` \|[^|]*\|([^|]*)\|$", TREE, re.MULTILINE)
}
INCLUDES = [
    (path.relative_to(SRC).as_posix(), included)
    for path in SOURCES
    for included in re.findall(r'^#include "([\w/.]+)"', path.read_text(), re.MULTILINE)
    if included != "hexfit/hexfit.h"
]


def folder_of(path):
    """Its row of the table, which goes two levels deep."""
    return "/".join(path.split("/")[:-1][:2])


def top_of(path):
    return path.partition("/")[0]


@functools.cache
def allowed(folder):
    """A cycle in the table would recurse without end, and so fail too."""
    return {folder, "base"}.union(*map(allowed, LISTED[folder]))


def including(pattern):
    found = [path for path in SOURCES if re.search(f"^#include <{pattern}", path.read_text(), re.MULTILINE)]
    return [path.relative_to(SRC).as_posix() for path in found]


def test_the_table_has_a_row_for_each_folder_and_at_most_twelve_are_at_the_top():
    assert {folder_of(path.relative_to(SRC).as_posix()) for path in SOURCES} == set(LISTED)
    assert len(set(map(top_of, LISTED))) <= 12


def test_a_folder_includes_only_what_its_row_allows():
    assert len(INCLUDES) > 500
    assert [(path, other) for path, other in INCLUDES if folder_of(other) not in allowed(folder_of(path))] == []


def test_no_chain_of_includes_crosses_more_than_seven_top_folders():
    edges = {(top_of(path), top_of(other)) for path, other in INCLUDES if top_of(path) != top_of(other)}

    @functools.cache
    def longest(top):
        return 1 + max((longest(other) for start, other in edges if start == top), default=0)

    assert max(longest(top) for top, _ in edges) <= 7


def test_one_file_knows_highs_and_only_documents_know_protobuf():
    assert len(including("(highs/|interfaces/highs|Highs)")) == 1
    assert set(map(folder_of, including("(onnx|google)/"))) == {"onnx/document"}


def test_toml_is_included_only_through_the_header_that_disarms_its_assertions():
    assert including(r"toml\+\+/") == ["base/toml.h"]


def test_no_search_catches_an_error():
    searching = [path for path in SOURCES if path.is_relative_to(SRC / "planner") or path.parent.name == "forecast"]
    assert searching
    assert [path for path in searching if re.search(r"\bcatch \(|\bUnmet\b", path.read_text())] == []
