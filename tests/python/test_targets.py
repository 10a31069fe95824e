"""Chips by the names that people type, and what answers say of those with little public."""

import json
import re

import pytest
from onnx import TensorProto, helper
from support import MODELS, hexfit, hexfit_json, saved

MLP = MODELS / "mlp.onnx"
MIB = 1 << 20

# Part, Hexagon version and id in LiteRT's supported_soc.csv (049aca5), for the rows that give all three. Its QCM6490
# and QCS6490 are left out: ExecuTorch and AI Hub give them 93, not 35.
LITERT = """
SW6100 81 96, SM8850 81 87, SM8750 79 69, QCS8625 75 90, SM8650 75 57, QCS8300 75 82, QCS8275 75 82, QCM6690 73 78,
QCS6690 73 78, QCS9100 73 77, QCS9075 73 77, SSG2125P 73 58, SSG2115P 73 46, SAR2130P 73 46, SM8635 73 68, SM8550 73 43,
SM7675 73 70, SM6450 73 50, QCM8550LA 73 66, QCM8550LE 73 66, SC8380XP 73 60, SM8475 69 42, SM8450 69 36, SM7475 69 54,
SM7450 69 41, SXR2230P 69 53, SM8350 68 30, SM8350P 68 30, SM7350 68 32, SM7325 68 35, SM7315 68 38, SDM865 66 21,
SM8250 66 21, SM7250 66 25, SM7225 66 29, SM6350 66 29, SM6225 66 40, SM4350 66 31, QRB5165U 66 21, QRB5165LE 66 21,
QCS7230LA 66 51, QCS7230LE 66 51, SM6375 66 31, SA8295 68 39, SXR1230P 73 45, SA8255 73 52, SAR2230P 81 95,
SXR2330P 79 75, SM8845 81 97, SM8845P 81 97
"""

NAMES = {
    "sc8380xp": [
        "X1E80100",
        "x1e-78-100",
        "Snapdragon(R) X Elite - X1E80100 - Qualcomm(R) Oryon(TM) CPU",
        "Snapdragon(R) X 12-core X1E80100 @ 3.40 GHz",
        "Snapdragon(R) X Plus - X1P64100 - Qualcomm(R) Oryon(TM) CPU",
    ],
    "sc8340xp": [
        "X1P42100",
        "qualcomm-snapdragon-x-plus-8-core",
        "Snapdragon(R) X - X126100 - Qualcomm(R) Oryon(TM) CPU",
    ],
    "sc8480xp": ["X2E88100", "Snapdragon(R) X2 Elite - X2E-88-100 - Qualcomm Oryon(TM) CPU"],
    "x2p": ["X2P42100"],
    "sm8450": ["Samsung Galaxy S22 Ultra 5G", "Galaxy S23 FE", "qualcomm-snapdragon-8gen1"],
    "sm8475": ["Snapdragon 8+ Gen 1", "snapdragon 8 plus gen 1"],
    "sm8550": ["Galaxy S23+", "Samsung Galaxy S23 Plus", "SM8550-AB", "Snapdragon 8 Gen 2 for Galaxy"],
    "sm8650": ["Galaxy S24 Ultra", "s24ultra", "Snapdragon 8 Gen 3 (SM8650)", "QTI SM8650", "Snapdragon8Gen3"],
    "sm8750": ["sm8750-ac", "SM8750-3-AB", "SM8750P", "Snapdragon® 8 Elite For Galaxy Mobile"],
    "sm8850": ["sm8850-ad", "qualcomm-snapdragon-8-elite-gen5-for-galaxy", "Samsung Galaxy S26+"],
    "sm7325": ["Samsung Galaxy A73 5G", "Snapdragon® 778g Mobile"],
    "sm7550": ["Snapdragon 7 Gen 3"],
    "sm7675": ["Snapdragon 7+ Gen 3"],
    "qcs8550": ["Qualcomm® Dragonwing™ QCS8550 (Proxy)", "qualcomm-qcs8550-proxy"],
    "qcs7181": ["Qualcomm® Dragonwing™ IQ-X7181"],
    "sm7250": ["Google Pixel 5a 5G", "qualcomm-snapdragon-765g"],
    "sm8250": ["qualcomm-snapdragon-865+", "sm8250-ab"],
}


def chip(name):
    (target,) = hexfit_json("targets", name)["targets"]
    return target


def plan(*options, model=MLP):
    return hexfit_json("plan", model, "--effort", "quick", *options)


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def before_relu(op_type, element_type=TensorProto.FLOAT, **attributes):
    x, y = (helper.make_tensor_value_info(name, element_type, None if name == "y" else [1, 8, 4, 4]) for name in "xy")
    nodes = [helper.make_node(op_type, ["x"], ["t"], **attributes), helper.make_node("Relu", ["t"], ["y"])]
    graph = helper.make_graph(nodes, "two", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def test_the_chips_of_a_public_list_have_its_versions_and_ids():
    for part, version, soc_model in map(str.split, LITERT.split(",")):
        target = chip(part)
        assert (target["arch"], target["facts"]["soc_model"]["value"]) == (f"v{version}", int(soc_model)), part


@pytest.mark.parametrize("part", NAMES)
def test_a_chip_is_found_by_what_people_type(part):
    assert {name: chip(name)["name"] for name in NAMES[part]} == dict.fromkeys(NAMES[part], part)


@pytest.mark.parametrize(
    "name",
    ["Snapdragon 8 Gen 4", "Xiaomi 14", "Galaxy S24 FE", "sm8651", "X1E99100", "sm8650,sm8750", "8 Gen 2 SM8650", "5G"],
)
def test_an_unknown_chip_is_not_taken_for_another(name):
    said = hexfit("targets", name, code=2).stderr
    for hint in re.findall(r'did you mean "(.*?)"', said):
        assert re.findall(r"\d", hint) == re.findall(r"\d", name)
        assert not hint.startswith("Galaxy")


@pytest.mark.parametrize(
    ("name", "meant"), [("ms8650", "sm8650"), ("Galxy S24", "Galaxy S24"), ("snapdragon 8 elit", "Snapdragon 8 Elite")]
)
def test_a_slip_of_the_letters_gets_a_hint(name, meant):
    assert f'did you mean "{meant}"' in hexfit("targets", name, code=2).stderr


def test_a_chip_without_an_npu_is_known_but_not_planned_for():
    assert (chip("Pixel 4")["arch"], chip("Pixel 4")["npu"], chip("QCM2290")["arch"]) == ("v66", False, None)
    assert "v66 DSP" in hexfit("plan", MLP, "--target", "Pixel 4", "--vtcm", 1, code=2).stderr
    listed = hexfit_json("targets")
    assert "sm8150" in [target["name"] for target in listed["without_npu"]]
    assert all(target["vtcm_bytes"] or target["assumed_vtcm_bytes"] for target in listed["targets"])


@pytest.mark.parametrize(("part", "mib"), [("sm8950", 8), ("sc8480xp", 8), ("sm7450", 2)])
def test_an_unpublished_size_is_assumed_by_plans_and_shown_as_unknown(part, mib):
    target = chip(part)
    assert (target["vtcm_bytes"], target["assumed_vtcm_bytes"]) == (None, mib * MIB)
    assert re.search(r"vtcm_mb +\? +unknown", hexfit("targets", part).stdout)
    assumed, given = plan("--target", part), plan("--target", part, "--vtcm", 16)
    assert assumed["target"]["vtcm_bytes"] == mib * MIB
    assert any(f"{mib} MiB is assumed" in note for note in assumed["notes"])
    assert (given["target"]["vtcm_bytes"], given["deployable"]) == (16 * MIB, "yes")
    assert not any("is assumed" in note for note in given["notes"])


def test_a_size_in_ones_own_file_is_required_and_is_a_limit(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('arch = "v66"')
    assert "pass --vtcm" in hexfit("plan", MLP, "--target", mine, code=2).stderr
    mine.write_text('arch = "v66"\nvtcm_mb = 1')
    assert "vtcm_above_chip" in codes(plan("--target", mine, "--vtcm", 2))


def test_a_twin_has_the_times_of_its_chip_and_says_so():
    twin, timed = plan("--target", "qcs9100"), plan("--target", "qcs9075")
    assert twin["latency_ms"] == timed["latency_ms"]
    assert (twin["calibrated"], timed["calibrated"]) == (False, True)
    assert any("its twin, Dragonwing IQ-9075" in note for note in twin["notes"])
    assert chip("qcs9100")["facts"]["cores"]["basis"] == "derived"


def test_bf16_needs_a_float32_file_and_a_chip_that_has_it(tmp_path):
    for model, verdict in [
        (before_relu("Sigmoid"), "yes"),
        (before_relu("Tanh"), "partly"),
        (before_relu("DepthToSpace", blocksize=2), "no"),
    ]:
        assert (
            plan("--target", "X2 Elite", "--precision", "bf16", model=saved(model, tmp_path))["deployable"] == verdict
        )
    assert "no_bf16" in codes(plan("--target", "sm8850", "--precision", "bf16"))
    for precision in ("native", "bf16"):
        answer = plan(
            "--target",
            "X2 Elite",
            "--precision",
            precision,
            model=saved(before_relu("Sigmoid", TensorProto.BFLOAT16), tmp_path),
        )
        assert answer["deployable"] == "no"
        assert "no_bf16" in codes(answer)


@pytest.mark.parametrize(
    ("part", "precision", "option"), [("sc8480xp", "bf16", "1"), ("sc8480xp", "native", None), ("sm8850", "bf16", None)]
)
def test_export_asks_for_bf16_where_the_chip_has_it(part, precision, option, tmp_path):
    hexfit("export", MLP, "-o", tmp_path / "out", "--target", part, "--precision", precision)
    assert json.loads((tmp_path / "out" / "provider_options.json").read_text()).get("htp_bf16_enable") == option


def test_a_compile_in_bf16_gives_the_provider_its_option(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\ncp "$2" "{tmp_path}/job.json"\nexit 3\n')
    python.chmod(0o755)
    hexfit("compare", MLP, "--compile", "--python", python, "--target", "X2 Elite", "--precision", "bf16", code=None)
    assert json.loads((tmp_path / "job.json").read_text())["provider_options"]["htp_bf16_enable"] == "1"
