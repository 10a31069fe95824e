"""Models from Hugging Face, by name. Optional: set HEXFIT_HUB=1, which downloads about 400 MB."""

import os
import re
import shlex

import numpy as np
import onnx
import pytest
from support import assert_close, hexfit_json, run_hexfit, run_onnxruntime

pytestmark = pytest.mark.skipif(not os.environ.get("HEXFIT_HUB"), reason="downloads models: set HEXFIT_HUB=1")

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
KOKORO = ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
QUICK = ("--effort", "quick", "--no-forecast")


def download(repository, file):
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download(repository, file)
    except OSError as error:
        pytest.skip(f"{repository} cannot be fetched: {error}")


@pytest.mark.parametrize(
    ("model", "length"), [(PIPER, "phonemes"), (KOKORO, "sequence_length")], ids=["piper", "kokoro"]
)
def test_a_speech_model_prints_the_options_that_complete_its_answer(model, length):
    call = ("plan", download(*model), "--dim", f"{length}=20", *QUICK)
    fixes = " ".join(gap["fix"] for gap in hexfit_json(*call, code=3)["warnings"])
    options = shlex.split(" ".join(re.findall(r'--assume (?:"[^"]+"|\S+)', fixes)).replace("=N", "=40"))
    assert hexfit_json(*call, *options)["complete"]


def test_pipers_decoder_alone_matches_onnxruntime(tmp_path):
    path = download(*PIPER)
    model = onnx.load(path)
    latent = next(node for node in model.graph.node if node.name == "/dec/conv_pre/Conv").input[0]
    inputs = {latent: np.random.default_rng(0).standard_normal((1, 192, 8)).astype(np.float32)}
    model.graph.value_info.append(onnx.helper.make_tensor_value_info(latent, onnx.TensorProto.FLOAT, [1, 192, 8]))
    onnx.save(onnx.utils.Extractor(model).extract_model([latent], ["output"]), tmp_path / "decoder.onnx")
    options = ("--from", latent, "--shape", f"{latent}=1,192,8", "--precision", "keep")
    outputs, _ = run_hexfit(path, inputs, tmp_path, *options, *QUICK)
    assert_close(outputs, run_onnxruntime(tmp_path / "decoder.onnx", inputs))


def test_a_dynamically_quantised_encoder_plans_with_its_warning():
    plan = hexfit_json("plan", download(*MINILM), "--dim", "sequence_length=128", *QUICK)
    assert "dynamic_quantization" in [warning["code"] for warning in plan["warnings"]]
