"""The command line's contract: options, exit codes, the JSON's sums, and the standard streams."""

import csv
import re

import onnx
import pytest
from onnx import TensorProto, helper
from support import MODELS, hexfit, hexfit_json, saved

MLP, UNET = MODELS / "mlp.onnx", MODELS / "unet.onnx"
QUICK = ["--effort", "quick", "--no-forecast"]


def single_node(folder, shape, op_type="Relu", name="relu", domain=""):
    x, y = (helper.make_tensor_value_info(port, TensorProto.FLOAT, shape) for port in "xy")
    graph = helper.make_graph([helper.make_node(op_type, ["x"], ["y"], name=name, domain=domain)], "g", [x], [y])
    return saved(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), folder)


def assert_refused(*args, saying):
    done = hexfit(*args, code=2)
    assert done.stdout == ""
    assert done.stderr.count("error:") == 1
    assert saying in done.stderr


@pytest.mark.parametrize(
    ("args", "saying"),
    [
        ([], "no command"),
        (["plna", MLP], "did you mean `plan`"),
        (["plan"], "needs MODEL"),
        (["plan", "absent.onnx", "--json"], "absent.onnx"),
        (["plan", __file__], "ONNX"),
        (["plan", MODELS], str(MODELS)),
        (["plan", MLP, MLP], "unexpected word"),
        (["plan", MLP, UNET], "each model a call of its own"),
        (["plan", MLP, "--vtmc", "4"], "did you mean --vtcm"),
        (["plan", MLP, "--vtcm"], "--vtcm needs a value"),
        (["plan", MLP, "--vtcm=", "4"], 'unexpected word "4"'),
        (["plan", MLP, "\N{EN DASH}vtcm", "4"], "plain hyphens"),
        (["plan", MLP, "--dim", "height=4,width=4"], "repeat --dim"),
        (["sweep", MLP, "--context", "1,024"], "comma between thousands"),
        (["diff", MLP, MLP, "--max-growth", "5%0"], "--max-growth"),
        (["plan", MLP, "--target", "sn8650"], 'did you mean "sm8650"'),
        (["plan", MLP, "--target", "Pixel 8"], "fix: `hexfit targets` lists"),
        (["plan", MLP, "--target", "Snapdragon 865"], "v66 DSP"),
        (["plan", MLP, "--target", "absent.toml"], "absent.toml"),
        (["plan", MLP, "--precision", "w3a3"], "w8a16"),
        (["plan", MLP, "--effort", "huge"], "quick, normal, max"),
        (["plan", MLP, "--cores", "0"], "from 1 to"),
        (["plan", MLP, "--disable", "everything"], "free-views"),
        (["plan", MLP, "--max-latency", "soon"], "--max-latency"),
        (["plan", MLP, "--dim", "height"], "NAME=VALUE"),
        (["plan", MLP, "--dim", "height=-4"], "out of range"),
        (["plan", MLP, "-o", "absent/plan.json"], "folder that exists"),
        (["run", MLP, "--inputs", "in.npz"], "needs --outputs"),
        (["check", MLP], "mlp.onnx"),
    ],
)
def test_a_bad_call_gets_one_message_and_exit_2(args, saying):
    assert_refused(*args, saying=saying)


@pytest.mark.parametrize("size", ["0", "-8", "", "eight", "8XB", "8,5", "nan", "inf", "1e99", "8388608", "0.1B"])
def test_a_senseless_size_is_refused(size):
    assert_refused("plan", MLP, "--vtcm", size, saying="--vtcm")


@pytest.mark.parametrize(
    "size", ["2", "2.0", "2MB", "2MiB", "2 mb", "2M", "2Mi", " +2 ", "2048KiB", "2048kB", "2097152B"]
)
def test_every_spelling_of_a_size_is_binary(size):
    assert hexfit_json("plan", MLP, "--vtcm", size, *QUICK)["target"]["vtcm_bytes"] == 2 << 20


def test_a_value_may_follow_an_equals_sign_and_carry_its_unit(tmp_path):
    hexfit("plan", MLP, f"-o={tmp_path}/plan.json", "--max-latency=1000 ms", *QUICK)
    hexfit("diff", MLP, tmp_path / "plan.json", "--max-growth", "0%", *QUICK)
    hexfit("plan", MLP, "--max-latency", "0.0001ms", *QUICK, code=1)


def test_dimensions_must_be_bound_known_and_consistent(tmp_path):
    model = single_node(tmp_path, ["batch", 3, "height", "width"])
    assert_refused("plan", model, saying="--dim height=")
    assert_refused("plan", model, "--dim", "height=8", saying="--dim width=")
    assert_refused("plan", model, "--dim", "hieght=8", "--dim", "width=8", saying="height")
    assert_refused("plan", model, "--shape", "x=1,4,8,8", saying="x")
    assert_refused("plan", model, "--shape", "x=1,3,8,8", "--dim", "height=16", saying="height")
    bound = hexfit_json("inspect", model, "--dim", "height=4", "--dim=width=8", "--dim", "height=6")
    assert bound["inputs"] == [{"name": "x", "dtype": "float32", "shape": [1, 3, 6, 8]}]


def test_a_shape_is_taken_as_it_is_printed_but_spaces_join_no_digits(tmp_path):
    model = single_node(tmp_path, ["rows", "columns"])
    for shape in ("8,64", "8x64", "8 X 64", "[8, 64]", "(8, 64,)"):
        assert hexfit_json("inspect", model, "--shape", f"x={shape}")["inputs"][0]["shape"] == [8, 64]
    assert_refused("inspect", model, "--shape", "x=1,8 64", saying='"8 64" is not a whole number')


def test_the_last_value_of_a_repeated_option_wins():
    plan = hexfit_json("plan", MLP, "--vtcm", 1, "--target", "sm8350", "--vtcm", 3, "--target", "GALAXY s25", *QUICK)
    assert plan["target"] == {"name": "sm8750", "arch": "v79", "vtcm_bytes": 3 << 20, "cores": 1}


@pytest.mark.parametrize("call", [["plan", MLP], ["sweep", MLP], ["forecast", MLP], ["diff", MLP, MLP]])
def test_the_default_target_is_named_as_such(call):
    assert "default, sm8650" in hexfit(*call, *QUICK).stdout
    assert "default" not in hexfit(*call, "--target", "sm8650", *QUICK).stdout


def test_what_the_chip_will_refuse_is_planned_with_a_warning():
    def codes(model, *options):
        return {warning["code"] for warning in hexfit_json("plan", model, *options, *QUICK)["warnings"]}

    assert codes(MLP) == set()
    assert "no_fp16" in codes(MLP, "--target", "qcs6490")
    assert "no_fp16" not in codes(MLP, "--target", "qcs6490", "--precision", "w8a8")
    assert "no_fp16" not in codes(MODELS / "qdq_cnn.onnx", "--target", "qcs6490")
    assert "vtcm_above_chip" in codes(MLP, "--vtcm", 16)
    assert "cores_above_chip" in codes(MLP, "--cores", 2)


def test_the_totals_of_a_spilling_plan_add_up_and_its_culprits_are_named():
    options = ["--vtcm", "96KiB", "--precision", "keep", *QUICK]
    plan = hexfit_json("plan", UNET, *options)
    traffic, bounds = plan["traffic"], plan["bounds"]
    assert (plan["verdict"], plan["schedule"]["size"]) == ("spills", "LARGE")
    assert traffic["read_total"] == sum(traffic[kind] for kind in ("weights", "inputs", "reread", "fill"))
    assert traffic["write_total"] == traffic["outputs"] + traffic["spill"]
    assert bounds["compulsory_bytes"] == traffic["weights"] + traffic["inputs"] + traffic["outputs"]
    assert bounds["compulsory_bytes"] <= bounds["this_order_bytes"] <= traffic["read_total"] + traffic["write_total"]
    assert 0 < sum(tensor["spill"] for tensor in plan["top_tensors"]) <= traffic["spill"]
    screen = hexfit("plan", UNET, *options, "--verbose").stdout
    assert plan["top_tensors"][0]["layer"] in screen
    assert "It is within" not in screen  # The quick search's bound is too loose to judge by.


def test_a_failed_gate_exits_1_and_still_answers():
    assert hexfit_json("plan", UNET, "--require-fit", "--max-latency", 1000, *QUICK)["verdict"] == "fits"
    assert hexfit_json("plan", UNET, "--max-latency", 0.0001, *QUICK, code=1)["verdict"] == "fits"
    done = hexfit("plan", UNET, "--require-fit", "--vtcm", "96KiB", "--precision", "keep", *QUICK, code=1)
    assert "96 KiB is available" in done.stderr


def test_an_incomplete_answer_exits_3_and_passes_no_gate(tmp_path):
    model = single_node(tmp_path, [1, 8], "Mystery", domain="example")
    plan = hexfit_json("plan", model, code=3)
    assert not plan["complete"]
    assert "Mystery" in plan["warnings"][0]["message"]
    assert "incomplete" in hexfit("plan", model, "--max-latency", 1e9, code=1).stderr


def test_a_rewritten_cache_is_priced_as_what_appending_saves():
    call = ["plan", MODELS / "decoder_rope_gqa.onnx", "--context", 64, *QUICK]
    exported, appended = hexfit_json(*call), hexfit_json(*call, "--kv-cache", "append")
    saving = exported["traffic"]["outputs"] - appended["traffic"]["outputs"]
    assert any(f"would save {saving / 1024:.0f} KiB" in note for note in exported["notes"])
    assert not any("would save" in note for note in appended["notes"])


def test_an_input_is_never_overwritten(tmp_path):
    model = single_node(tmp_path, [1, 8])
    (tmp_path / "link").symlink_to(model)
    assert_refused("plan", model, "-o", tmp_path / "link", saying="overwrite")
    assert onnx.load(model).graph.name == "g"


def test_a_layer_name_cannot_steer_the_terminal(tmp_path):
    model = single_node(tmp_path, [1, 8], name="a\x1b[2J\nb")
    assert "a\\x1b[2J\\x0ab" in hexfit("plan", model).stdout
    assert hexfit_json("plan", model)["top_layers"][0]["layer"] == "a\x1b[2J\nb"


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  ([a-z]+)  ", hexfit("--help").stdout, re.MULTILINE)
    assert {"plan", "inspect", "check", "run", "pack", "targets", "compare"} <= set(commands)
    for command in commands:
        assert f"hexfit {command}" in hexfit(command, "--help").stdout


def test_a_printed_target_file_plans_as_its_chip_does(tmp_path):
    (tmp_path / "mine.toml").write_text(hexfit("targets", "qcs6490", "--toml").stdout)
    mine, built_in = (hexfit_json("plan", MLP, "--target", name) for name in (tmp_path / "mine.toml", "qcs6490"))
    assert mine == built_in


def test_the_targets_agree_with_the_table_of_chips(shared):
    targets = {target["name"]: target for target in hexfit_json("targets")["targets"]}
    with open(shared / "hardware" / "socs.csv") as table:
        chips = list(csv.DictReader(table))
    for chip in chips:
        target = targets[chip["soc"].lower()]
        assert target["arch"] == chip["hexagon_arch"]
        if chip["vtcm_mb"]:
            assert target["vtcm_bytes"] == int(chip["vtcm_mb"]) << 20
        elif target["vtcm_bytes"]:  # From a source that is newer than the table.
            assert target["facts"]["vtcm_mb"]["basis"] == "published"
        assert set(chip["aliases"].split(";")) <= {target["title"], *target["aliases"]}
        if chip["ddr_gb_s"]:
            channels, bits, mhz = (
                target["facts"][f"ddr.{k}"]["value"] for k in ("channels", "width_bits", "frequency_mhz")
            )
            assert channels * bits / 8 * mhz / 1000 == pytest.approx(float(chip["ddr_gb_s"]), rel=0.001)
