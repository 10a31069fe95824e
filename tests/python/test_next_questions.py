"""explain, advise, sweep, diff and the HTML page."""

import csv
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from graphs import Builder
from support import MODELS, ROOT, hexfit, hexfit_json, saved

QUICK = ["--effort", "quick"]
DECODER = MODELS / "decoder_rope_gqa.onnx"
HOSTILE = ["<script>alert(1)</script>", "=HYPERLINK(1)", "\x1b[31mred\x07", "bad\x7f\x7fbytes"]


def gated(size, name="/body/block/conv/Conv"):
    """The first convolution's output, size x size x 32, must outlive a mean of all its pixels."""
    b = Builder()
    skip = b.op("Conv", b.input("x", [1, 3, size, size]), b.random(32, 3, 3, 3), pads=[1, 1, 1, 1])
    b.nodes[0].name = name
    gate = b.op("Sigmoid", b.op("GlobalAveragePool", skip))
    return b.model(b.op("Conv", b.op("Mul", skip, gate), b.random(3, 32, 1, 1)))


@pytest.fixture
def model(tmp_path):
    return saved(gated(256), tmp_path)  # 4 MiB as fp16.


def forecast_ms(plan):
    return plan["forecast"]["latency_ms"]["expected"]


def test_explain_names_the_tensor_that_overflows_and_who_waits_for_it(model):
    answer = hexfit_json("explain", model, "--vtcm", "2", "--judge", "plan")
    largest = answer["tightest"]["tensors"][0]
    assert (largest["layer"], largest["alive_bytes"]) == ("/body/block/conv/Conv", 4 << 20)
    assert largest["on_chip_bytes"] <= 2 << 20
    module = answer["modules"][0]
    assert (module["module"], module["tensors"][0]["last_reader"]) == ("/body/block", "Mul3")
    traffic = answer["plan"]["traffic"]
    assert (
        sum(module["bytes"] for module in answer["modules"]) == traffic["spill"] + traffic["fill"] + traffic["reread"]
    )


def test_explain_finds_a_module_and_a_fused_node_and_suggests_a_name(model):
    assert [kernel["tensor"] for kernel in hexfit_json("explain", model, "--layer", "/body")["kernels"]] == [
        "Conv0_out"
    ]
    assert hexfit_json("explain", model, "--layer", "Sigmoid2")["kernels"][0]["tensor"] == "Sigmoid2_out"
    assert "Mul3" in hexfit("explain", model, "--layer", "Mul33", code=2).stderr


@pytest.mark.parametrize("call", [["--vtcm", "2"], ["--context", "512"]])
def test_each_advice_gives_its_promised_figure_best_first(call, model):
    call = [DECODER if "--context" in call else model, *call, *QUICK]
    answer = hexfit_json("advise", *call)
    times = [forecast_ms(advice["plan"]) for advice in answer["advice"]]
    assert times == sorted(times)
    assert all(time < forecast_ms(answer["plan"]) for time in times)
    for advice in answer["advice"] + answer["no_gain"]:
        assert forecast_ms(hexfit_json("plan", *call, *advice["options"])) == forecast_ms(advice["plan"])


def test_advice_includes_the_whole_budget_for_a_model_that_spills(model):
    assert ["--vtcm", "8"] in [
        advice["options"] for advice in hexfit_json("advise", model, "--vtcm", "1", *QUICK)["advice"]
    ]


def test_advise_says_when_quantising_would_not_help():
    assert "Quantising would not help" in hexfit("advise", MODELS / "decoy_concat_output.onnx").stdout


@pytest.mark.parametrize("call", [[MODELS / "qdq_cnn.onnx"], [MODELS / "unet.onnx", "--precision", "w8a8"]])
def test_advise_tries_no_precision_on_a_model_at_8_bits(call):
    answer = hexfit_json("advise", *call, *QUICK)
    tried = [word for advice in answer["advice"] + answer["no_gain"] for word in advice["options"]]
    assert tried and not [word for word in tried if word == "--precision"]


def test_explain_gives_the_time_of_the_slowest_layers_and_of_each_type(model):
    time = hexfit_json("explain", model)["time"]
    assert time["slowest"][0] == max(time["layers"], key=lambda layer: layer["ms"])
    for entry in time["operators"]:
        layers = [layer["ms"] for layer in time["layers"] if layer["op"] == entry["op"]]
        assert (entry["layers"], entry["ms"]) == (len(layers), pytest.approx(sum(layers)))
    assert {entry["op"] for entry in time["operators"]} == {layer["op"] for layer in time["layers"]} >= {"Conv"}
    assert "By type of operator" in hexfit("explain", model).stdout


def test_a_sweep_plans_every_combination_and_finds_where_spilling_starts(model, tmp_path):
    files = ["--csv", tmp_path / "s.csv", "--chart", tmp_path / "s.svg"]
    answer = hexfit_json(
        "sweep", model, "--vtcm", "1,3,8", "--precision", "fp16,w8a8", "--judge", "plan", *QUICK, *files
    )
    # The tensor is 4 MiB as fp16 and 2 MiB as w8a8.
    assert [point["plan"]["verdict"] for point in answer["points"]] == [
        "spills",
        "spills",
        "fits",
        "spills",
        "fits",
        "fits",
    ]
    assert [series["at"] for series in answer["spilling_starts"]] == [3 << 20, 1 << 20]
    point = answer["points"][3]
    assert hexfit_json("plan", model, *point["options"])["traffic"] == point["plan"]["traffic"]
    with (tmp_path / "s.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["traffic.spill"]) for row in rows] == [
        point["plan"]["traffic"]["spill"] for point in answer["points"]
    ]
    assert len(ElementTree.parse(tmp_path / "s.svg").findall(".//{*}circle")) == 2 * 6


def test_a_point_that_fails_is_a_row_but_a_senseless_value_is_a_bad_call(model):
    failed, planned = hexfit_json("sweep", model, "--vtcm", "4KiB,8", *QUICK)["points"]
    assert failed["plan"] is None
    assert "smallest tile" in failed["error"]
    assert planned["plan"]["complete"]
    assert "--vtcm" in hexfit("sweep", model, "--vtcm", "2,lots", code=2).stderr


def test_a_decoder_sweep_is_one_table_of_rates_and_memory():
    text = hexfit("sweep", DECODER, "--context", "256,512", "--chunk", "1,32", *QUICK).stdout
    assert all(title in text for title in ("tokens/s", "KV cache", "parts"))
    assert text.count(" ms ") == 2 * 4
    time, prompt = (float(ms.replace(",", "")) for ms in re.findall(r"(\S+) ms ", text)[:2])
    assert prompt == pytest.approx(256 * time, rel=0.1)


def test_a_sweep_without_spills_says_that_it_fits():
    assert "It fits at every context" in hexfit("sweep", DECODER, "--context", "16,32", *QUICK).stdout


def test_advise_says_that_a_fixed_size_kept_it_from_trying_smaller_inputs(model):
    missed = hexfit("advise", model, "--max-latency", 0.001, *QUICK, code=1).stdout
    assert "fixes x at 1x3x256x256" in " ".join(missed.split())
    assert "smaller input" not in hexfit("advise", model, "--max-latency", 1000, *QUICK).stdout


def test_a_sweep_that_never_fits_says_so(model):
    assert "spills at every vtcm that was planned" in hexfit("sweep", model, "--vtcm", "1,2", *QUICK).stdout.lower()


@pytest.mark.parametrize(("patch", "sides"), [(14, [112, 168]), (16, [128, 192]), (1, [128, 192])])
def test_a_smaller_input_keeps_whole_patches(patch, sides, tmp_path):
    b = Builder()
    y = b.op("Conv", b.input("x", [1, 3, "side", "side"]), b.random(64, 3, patch, patch), strides=[patch, patch])
    answer = hexfit_json("advise", saved(b.model(y), tmp_path), "--dim", "side=224", *QUICK)
    tried = sorted(one["change"] for one in answer["advice"] + answer["no_gain"] if "--dim" in one["options"])
    assert tried == [f"shrink the input from 224 to {side}" for side in sides]


def test_advise_offers_no_float_rewrite_to_a_chip_without_floats():
    model = ROOT / "examples" / "smollm2_4_layers.onnx"
    assert hexfit_json("advise", model, "--context", 256, "--target", "qcs6490", *QUICK)["rewrites"] == []


def test_advice_starts_with_rewrites_where_they_gain_most():
    text = hexfit("advise", ROOT / "examples" / "smollm2_4_layers.onnx", "--context", 1024, *QUICK).stdout
    assert text.index("rewrite it") < text.index("as it is") < text.index("w8a8 often ruins a transformer")


def test_diff_fails_only_on_growth_past_the_limit(model, tmp_path):
    (tmp_path / "small").mkdir()
    small = saved(gated(128), tmp_path / "small")
    assert hexfit_json("diff", model, model, "--max-growth", "0")["growth_percent"] == {"traffic": 0, "latency": 0}
    hexfit("diff", model, small, "--max-growth", "0")
    hexfit("diff", small, model)
    assert "grew" in hexfit("diff", small, model, "--max-growth", "50%", code=1).stderr


def test_diff_reads_saved_plans(model, tmp_path):
    totals = []
    for size in (8, 2):
        traffic = hexfit_json("plan", model, "--vtcm", size, "-o", tmp_path / f"{size}.json")["traffic"]
        totals.append(traffic["read_total"] + traffic["write_total"])
    answer = hexfit_json("diff", tmp_path / "8.json", tmp_path / "2.json")
    assert answer["growth_percent"]["traffic"] == pytest.approx(100 * (totals[1] / totals[0] - 1))
    assert hexfit_json("diff", tmp_path / "8.json", model)["growth_percent"]["traffic"] == 0


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_layer_name_stays_text(name, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(gated(256, name).SerializeToString().replace(b"\x7f\x7fbytes", b"\xff\xfebytes"))
    shown = name.replace("\x1b", "\\x1b").replace("\x07", "\\x07").replace("\x7f\x7f", "\\xff\\xfe")
    for command in (["plan", "--html", tmp_path / "p.html"], ["explain"], ["sweep", "--csv", tmp_path / "s.csv"]):
        call = [*command, path, "--vtcm", "2", *QUICK]
        text = hexfit(*call).stdout
        assert shown in text
        assert all(letter == "\n" or letter.isprintable() for letter in text)
        assert json.loads(hexfit(*call, "--json").stdout)
    page = Page((tmp_path / "p.html").read_text())
    assert shown in page.text
    assert page.tags.count("script") == 2  # The report's data and its code.
    with (tmp_path / "s.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["spills_most"] == ("'" + shown if name.startswith("=") else shown)
