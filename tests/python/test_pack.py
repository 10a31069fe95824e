"""`hexfit pack`, and the same binary through a link named minimalloc."""

import csv
import io
import itertools
import subprocess
from xml.etree import ElementTree

import pytest
from support import BINARY, hexfit, hexfit_json

# a and b are alive together at time 2, so the height is 4 + 8; c fits where a was.
THREE = "id,lower,upper,size\na,0,3,4\nb,2,6,8\nc,3,6,4\n"


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "in.csv").write_bytes(text.encode(encoding))
        return tmp_path / "in.csv"

    return write


@pytest.fixture
def minimalloc(tmp_path):
    (tmp_path / "minimalloc").symlink_to(BINARY)
    return lambda *args: subprocess.run([tmp_path / "minimalloc", *args], capture_output=True, text=True, check=False)


def checked_height(text):
    """The height of a packing without gaps, having asserted that no two buffers collide."""
    names = ("lower", "upper", "offset", "size")
    rows = [[int(row[name]) for name in names] for row in csv.DictReader(io.StringIO(text))]
    for (l1, u1, o1, s1), (l2, u2, o2, s2) in itertools.combinations(rows, 2):
        assert u1 <= l2 or u2 <= l1 or o1 + s1 <= o2 or o2 + s2 <= o1
    return max(offset + size for _, _, offset, size in rows)


def without_offsets(text):
    return [line.rpartition(",")[0] for line in text.splitlines()]


def test_without_a_capacity_the_height_is_minimised(table):
    done = hexfit("pack", table(THREE))
    assert without_offsets(done.stdout) == THREE.splitlines()
    assert checked_height(done.stdout) == 4 + 8
    assert "the least possible" in done.stderr


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (THREE.replace("\n", "\r\n"), "utf-8-sig"),
        (THREE.replace(",", "\t"), "utf-16"),
        ("My buffers\n\n" + THREE.replace(",", ";").replace("\n", "\n\n"), "utf-8"),
        (' Size (bytes) ,"Buffer ID",Start,Upper\n4,a,0,3\n"8",b,2,6\n4.0,c,3,6', "utf-8"),
        ("buffer,begin,end,size\na,0,2,4\nb,2,5,8\nc,3,5,4\n", "utf-8"),
    ],
)
def test_other_ways_of_saving_give_the_same_output(table, text, encoding):
    assert hexfit("pack", table(text, encoding)).stdout == hexfit("pack", table(THREE)).stdout


def test_optional_columns_come_out_in_minimallocs_order(table):
    text = "offset,gaps,hint,alignment,size,end,lower,id\n8,1-2 4-4@0:2,,4,4,5,0,a\n,,7,1,8,5,0,b\n"
    assert hexfit("pack", table(text)).stdout.splitlines() == [
        "id,lower,upper,size,alignment,hint,gaps,offset",
        "a,0,6,4,4,-1,1-3 4-5@0:2,8",
        "b,0,6,8,1,7,,0",
    ]


def test_unknown_columns_are_kept_last_but_not_by_minimalloc(table, minimalloc, tmp_path):
    path = table('layer,id,lower,upper,size,note\nconv,a,0,3,4,"x,y"\n')
    minimalloc("--capacity=4", f"--input={path}", f"--output={tmp_path / 'out.csv'}")
    assert (tmp_path / "out.csv").read_text() == "id,lower,upper,size,offset\na,0,3,4,0\n"
    hexfit("pack", path, "-o", path)
    assert path.read_text() == 'id,lower,upper,size,offset,layer,note\na,0,3,4,0,conv,"x,y"\n'


def test_unused_optional_columns_are_dropped(table):
    text = "id,lower,upper,size,alignment,hint,gaps\na,0,1,4,1,-1,\n"
    assert hexfit("pack", table(text)).stdout == "id,lower,upper,size,offset\na,0,1,4,0\n"


def test_ids_are_unchanged_in_the_table_and_text_in_the_picture(table, tmp_path):
    ids = ["007", "=A1", "a,b", '"q"', "<b>&é", " x;y ", "007"]
    text = io.StringIO()
    csv.writer(text).writerows([["id", "lower", "upper", "size"], *([name, 0, 1, 1] for name in ids)])
    done = hexfit("pack", table(text.getvalue()), "--svg", tmp_path / "p.svg")
    assert [row["id"] for row in csv.DictReader(io.StringIO(done.stdout))] == ids
    titles = ElementTree.parse(tmp_path / "p.svg").iterfind(".//{*}title")
    assert [title.text.partition(": ")[0] for title in titles] == ids


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,0,1,4", "the row has 4 cells"),
        ("a,0,1,x,,", 'size is "x"'),
        ("a,0,1,,,", "size is empty"),
        ("a,0,1,-4,,", "the size -4 is negative"),
        ("a,2,1,4,,", "ends before it starts"),
        (f"a,0,1,{2**63},,", "fits 64 bits"),
        ("a,0,1,4,0,", "the alignment 0"),
        ("a,0,4,4,,1:2", "cannot read the gaps"),
        ("a,0,4,4,,3-5", "leaves the lifetime"),
        ("a,0,4,4,,1-2@0:5", "the window 0:5"),
    ],
)
def test_a_bad_row_is_named_by_its_line(table, row, message):
    done = hexfit("pack", table(f"id,lower,upper,size,alignment,gaps\n\n{row}\n"), code=2)
    assert "in.csv, line 3: " in done.stderr
    assert message in done.stderr


def test_a_misspelt_column_gets_a_warning(table):
    done = hexfit("pack", table("id,lower,upper,size,alignement\na,0,1,4,8\n"))
    assert 'warning: the column "alignement" is ignored' in done.stderr


def test_a_row_of_totals_gets_a_warning(table):
    assert "looks like a total" in hexfit("pack", table(THREE + "Total,5,15,16\n")).stderr
    assert "warning" not in hexfit("pack", table(THREE + "Total,5,15,17\n")).stderr


def test_an_output_read_back_is_all_pins(table):
    packed = hexfit("pack", table(THREE)).stdout
    assert hexfit("pack", table(packed)).stdout == packed
    answer = hexfit_json("pack", table(packed + "d,0,1,12,0\n"), code=1)
    assert answer["conflict"] == ["a", "d"]


def test_impossible_names_the_conflict_and_writes_nothing(table, tmp_path):
    done = hexfit("pack", table(THREE), "--capacity=11", f"--output={tmp_path / 'out.csv'}", code=1)
    assert "at least 12 bytes" in done.stderr
    assert "b: 8 bytes during [2, 6)" in done.stderr
    assert not (tmp_path / "out.csv").exists()
    answer = hexfit_json("pack", table(THREE), "--capacity=11", code=1)
    assert (answer["status"], answer["conflict"]) == ("impossible", ["a", "b"])


def test_out_of_budget_is_told_from_impossible(table):
    # The longer buffer goes first, and pushes the aligned one up to 4; the other way round they need 1 + 3.
    path = table("id,lower,upper,size,alignment\na,0,2,3,1\nb,0,1,1,4\nc,1,2,1,1\n")
    assert hexfit_json("pack", path, "--capacity=4", "--steps=1", code=1)["status"] == "out_of_budget"
    assert hexfit_json("pack", path, "--capacity=4")["status"] == "packed"


def test_flags_take_abseils_spellings(table):
    words = ["-capacity", "1KiB", "--timeout=1m30.5s", "--minimize_capacity=true", "--nohatless_pruning"]
    words += ["--check_dominance=false", "--preordering_heuristics", "TWA", "--validate", "--input", table(THREE)]
    answer = hexfit_json("pack", *words)
    assert (answer["capacity"], answer["height"], answer["optimal"]) == (1024, 12, True)


@pytest.mark.parametrize(
    ("word", "message"),
    [("--capacty=1", "--capacity?"), ("--capacity=-1", "--capacity"), ("--timeout=soon", "30s"), ("--svg", "a value")],
)
def test_a_bad_flag_is_named(table, word, message):
    assert message in hexfit("pack", table(THREE), word, code=2).stderr


def test_as_minimalloc_it_writes_the_file_and_prints_nothing(table, minimalloc, tmp_path):
    done = minimalloc("--capacity=12", f"--input={table(THREE)}", f"--output={tmp_path / 'out.csv'}", "--validate")
    assert (done.returncode, done.stdout) == (0, "")
    assert "PASS" in done.stderr
    assert checked_height((tmp_path / "out.csv").read_text()) == 12


@pytest.mark.parametrize(
    ("text", "flags"), [(THREE, []), (THREE, ["--capacity=11"]), ("id\n", ["--capacity=12"]), (THREE, ["--what"])]
)
def test_as_minimalloc_every_failure_is_1(table, minimalloc, tmp_path, text, flags):
    assert minimalloc(f"--input={table(text)}", f"--output={tmp_path / 'out.csv'}", *flags).returncode == 1
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", "ABCDEFGHIJK")
def test_minimallocs_challenging_instances_pack(shared, name):
    path = shared / "packing" / "minimalloc" / f"{name}.1048576.csv"
    assert checked_height(hexfit("pack", path, "--capacity=1048576", "--steps=500000").stdout) <= 1048576


@pytest.mark.parametrize("name", ["minimalloc/C.1048576", "idealloc/G_1", "idealloc/resnet50", "idealloc/Y_1"])
def test_the_max_load_is_reached(shared, name):
    answer = hexfit_json("pack", shared / "packing" / f"{name}.csv")
    assert answer["height"] == answer["max_load"]
