"""`hexfit check` on saved plans: whole, damaged, and not plans at all."""

import json
from itertools import accumulate, chain

import pytest
from support import MODELS, hexfit

FILL, STORE, SPILL = 2, 3, 4


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "plan.json"
    hexfit("plan", MODELS / "unet.onnx", "--precision", "keep", "--vtcm", "96KiB", "--no-forecast", "-o", path)
    return path.read_text()


def check(text, folder, code):
    (folder / "plan.json").write_text(text)
    return hexfit("check", folder / "plan.json", code=code).stderr


def expanded(text):
    """The plan with every column as a plain list, which the format also allows."""
    plan = json.loads(text)
    for table in (plan["steps"], plan["stays"], plan["transfers"]):
        for name, column in table.items():
            if isinstance(column, dict):
                runs = (
                    [entry[0]] * entry[1] if isinstance(entry, list) else [entry] for entry in column["differences"]
                )
                table[name] = [column["unit"] * value for value in accumulate(chain(*runs))]
    return plan


def drop_transfer(plan, kind):
    row = plan["transfers"]["kind"].index(kind)
    for column in plan["transfers"].values():
        del column[row]


def overlap(plan):
    assert plan["stays"]["first"][:2] == [0, 0]
    plan["stays"]["address"][:2] = [min(plan["stays"]["address"][:2])] * 2


def pass_the_end(plan):
    plan["stays"]["address"][0] = plan["vtcm_bytes"]


def swap_steps(plan):
    for column in plan["steps"].values():
        column[0], column[-1] = column[-1], column[0]
    stays = plan["stays"]
    for row, kind in enumerate(stays["kind"]):  # A task's scratch is known by its step, and follows it.
        if kind >= 2:
            stays["tensor"][row] = plan["steps"]["kernel"][stays["cell"][row]]


def understate(plan):
    plan["traffic"]["spill"] -= 2048


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (overlap, "overlaps"),
        (pass_the_end, "outside the 98304 bytes of VTCM"),
        (lambda plan: drop_transfer(plan, FILL), "a load or a fill is missing"),
        (lambda plan: drop_transfer(plan, SPILL), "a spill is missing"),
        (swap_steps, "step 0"),
        (lambda plan: drop_transfer(plan, STORE), "never stored"),
        (understate, "bytes for spill"),
    ],
)
def test_each_kind_of_damage_is_rejected(text, damage, reason, tmp_path):
    plan = expanded(text)
    check(json.dumps(plan), tmp_path, code=0)
    damage(plan)
    assert reason in check(json.dumps(plan), tmp_path, code=1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda text: "", "not a hexfit plan"),
        (lambda text: '{"verdict": "fits"}', "not a hexfit plan"),
        (lambda text: "[" * 100_000, "not a hexfit plan"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"version":1', '"version":2'), "newer than this hexfit"),
        (lambda text: text.replace('"differences":[', '"differences":[0,', 1), "as many entries"),
        (lambda text: text.replace('"differences":[', '"differences":[[0,9999999999],', 1), "fewer entries"),
    ],
)
def test_a_file_that_is_no_plan_is_bad_input(text, change, reason, tmp_path):
    assert reason in check(change(text), tmp_path, code=2)


def test_steps_stays_and_transfers_take_under_200_bytes_a_task(text):
    columns = text[text.index('\n"steps"') :]
    assert len(columns) < 200 * len(expanded(text)["steps"]["kernel"])


def test_the_same_call_saves_the_same_plan_on_any_number_of_threads(tmp_path):
    for cores in (1, 4):
        for threads in (1, 2):
            options = ["--target", "sa8797p", "--cores", cores, "--vtcm", "64KiB", "--threads", threads]
            hexfit("plan", MODELS / "unet.onnx", *options, "--no-forecast", "-o", tmp_path / f"{threads}.json")
        assert (tmp_path / "1.json").read_text() == (tmp_path / "2.json").read_text()
