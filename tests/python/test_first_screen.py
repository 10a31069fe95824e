"""The first screen of `plan` is about what a device runs, and the screens explain their terms."""

import re
import shlex
import shutil

import onnx
import pytest
from support import MODELS, ROOT, hexfit, hexfit_json

UNET = ROOT / "examples" / "unet_512.onnx"
DECODER = [MODELS / "decoder_rope_gqa.onnx", "--context", 64]
OWN_PLAN = re.compile("hexfit's plan|hexfit found|tasks|Placement|schedule|evict")
CONFIG = """{"model_type": "llama", "vocab_size": 64, "hidden_size": 64, "intermediate_size": 64,
    "num_hidden_layers": 1, "num_attention_heads": 2}"""


def screen(*words, code=0):
    return " ".join(hexfit(*words, code=code).stdout.split())


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODELS / "mlp.onnx", "it's mine.onnx")
    (tmp_path / "config.json").write_text(CONFIG)
    for name, step in {"sinh": "Sinh", "gap": "example.Mystery"}.items():
        text = f"""<ir_version: 9, opset_import: ["": 18, "example": 1]> g (float[8,8] x) => (float[8,8] y) {{
            a = MatMul(x, x)  b = {step}(a)  y = MatMul(b, x) }}"""
        onnx.save(onnx.parser.parse_model(text), f"{name}.onnx")


def test_it_gives_the_forecast_its_slowest_layers_and_the_setting_that_matters():
    call = ["plan", UNET, "--effort", "quick"]
    text, forecast = screen(*call), hexfit_json(*call)["forecast"]
    assert f"Expected to run, all on the NPU, in about {forecast['latency_ms']['expected']:.0f} ms" in text
    assert f"It spills: {forecast['traffic']['spill'] / 2**20:.0f} MiB" in text
    assert re.findall(r"% (/\S+) ", text) == [layer["layer"] for layer in forecast["time"]["slowest"][:3]]
    assert "Set vtcm_mb to 8" in text
    assert "vtcm_mb" not in screen(*call, "--vtcm", 2)
    assert not OWN_PLAN.search(text)
    assert len(hexfit(*call).stdout.splitlines()) <= 24


@pytest.mark.parametrize("option", [["--verbose"], ["--judge", "plan"], ["--no-forecast"]])
def test_our_own_plan_comes_on_request_and_is_called_so(option):
    text = screen("plan", MODELS / "unet.onnx", *option)
    assert "Placement" in text
    assert re.search("[Nn]o device runs", text)


def test_verbose_adds_every_note_and_leaves_the_json_alone():
    answer = hexfit_json("plan", *DECODER)
    assert hexfit_json("plan", *DECODER, "--verbose") == answer
    assert "--verbose says why" in screen("plan", *DECODER)
    text = screen("plan", *DECODER, "--verbose")
    assert [note for note in answer["notes"] if note not in text] == []


@pytest.mark.parametrize(
    ("call", "expected", "code"),
    [
        (
            ["it's mine.onnx", "--vtcm", 2],
            ["optimize", "it's mine.onnx", "--vtcm", "2", "-o", "it's mine.fast.onnx"],
            0,
        ),
        (["sinh.onnx", "-o", "plan.json", "--threads", 1], ["optimize", "sinh.onnx", "-o", "sinh.fast.onnx"], 0),
        (["sinh.onnx", "--target", "qcs6490"], ["plan", "sinh.onnx", "--target", "qcs6490", "--precision", "w8a8"], 0),
        (["sinh.onnx", "--vtcm", 64], ["plan", "sinh.onnx"], 0),
        (["config.json", "--context", 16], ["advise", "config.json", "--context", "16"], 0),
        (["gap.onnx"], ["inspect", "gap.onnx"], 3),
    ],
)
def test_it_ends_with_one_command_that_runs_as_pasted(call, expected, code):
    lines = hexfit("plan", *call, code=code).stdout.splitlines()
    assert [line for line in lines if line.startswith("  hexfit ")] == lines[-1:]
    assert shlex.split(lines[-1]) == ["hexfit", *expected]
    hexfit(*expected, code=code)


def test_a_gap_is_the_first_thing_said():
    assert hexfit("plan", "gap.onnx", code=3).stdout.split("\n\n")[1].startswith("Incomplete")


@pytest.mark.parametrize("command", [["plan"], ["advise"], ["explain"], ["optimize", "--dry-run"]])
@pytest.mark.parametrize("model", [DECODER, ["sinh.onnx"], [MODELS / "unet.onnx", "--vtcm", "96KiB"]])
def test_a_term_is_explained_on_the_screen_that_uses_it(command, model):
    text = screen(*command, *model)
    meanings = {
        "VTCM": "on-chip memory",
        "spill": "through main memory",
        "vector unit": "other arithmetic",
        "matrix unit": "convolutions and matrix products",
        "crossing": "handed between",
        "w8a16": "8-bit weights and 16-bit activations",
        "KV": "keys and values",
        "forecast": "expects Qualcomm's compiler",
    }
    assert [term for term, meaning in meanings.items() if term in text and meaning not in text] == []
    assert not re.search("unconfigured|borderline|fitted|alive|tightest|what-if|DDR|spill \\+ fill", text)


@pytest.mark.parametrize("command", ["plan", "explain"])
@pytest.mark.parametrize(("name", "meaning"), [("scale", "neighbouring values"), ("rank", "number of axes")])
def test_a_layer_that_is_named_like_a_term_does_not_bring_it_up(command, name, meaning):
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
        g (float[64,64] x) => (float[64,64] y) <float k = {{70000.0}}> {{ [{name}] y = Mul(x, k) }}""")
    onnx.save(model, "named.onnx")
    text = screen(command, "named.onnx")
    assert f" {name} " in text
    assert meaning not in text


@pytest.mark.parametrize(("chunk", "verb"), [(1, "generates"), (16, "reads prompts at")])
def test_optimize_gives_the_tokens_a_second_of_a_decoder(chunk, verb):
    call = ["optimize", *DECODER, "--chunk", chunk, "--dry-run"]
    rate = re.search(f"It {verb} about ([0-9,]+) tokens/s", screen(*call))[1]
    ms = hexfit_json(*call)["after"]["forecast"]["latency_ms"]["expected"]
    assert int(rate.replace(",", "")) == round(1000 * chunk / ms)
    assert "tokens/s" not in screen("optimize", "it's mine.onnx", "--dry-run")


def test_optimize_names_a_type_only_where_it_changes():
    call = ["optimize", *DECODER, "--dry-run", "--allow-io", "all", "--only"]
    assert "of axis 2 " in screen(*call, "new-cache-rows")
    assert "of axis 2, as float16" in screen(*call, "new-cache-rows,float16-io")


def test_the_cache_of_an_encoder_is_named_beside_the_decoders(shared):
    model = shared / "stock" / "whisper_tiny_decoder_with_past_optimum.onnx"
    screen = hexfit("plan", model, "--context", 200, "--dim", "encoder_sequence_length=1500").stdout
    assert "cross-attention, hold 18 MiB more" in " ".join(screen.split())  # 8 x 6 x 1,500 x 64 floats


def test_a_part_of_a_decoder_has_no_token_rate_of_its_own():
    hexfit("split", ROOT / "examples" / "smollm2_4_layers.onnx", "--context", 64, "--parts", 2, "-o", "parts")
    text = screen("plan", "parts/part_1_of_2.onnx")
    assert "a part of a decoder" in text
    assert "tokens/s" not in text
