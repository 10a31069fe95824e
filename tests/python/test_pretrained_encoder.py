"""A pretrained sentence encoder, fetched by name. Optional: set HEXFIT_HUB=1."""

import os
import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest
from support import assert_runs_like_onnxruntime, hexfit_json, run_onnxruntime
from test_hub_models import download
from transformers_support import patterns

pytestmark = pytest.mark.skipif(not os.environ.get("HEXFIT_HUB"), reason="downloads a model: set HEXFIT_HUB=1")


@pytest.fixture(scope="module")
def minilm():
    return download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


@pytest.mark.parametrize("vtcm", ["128KiB", "8"])
def test_minilm_runs_like_onnxruntime(minilm, vtcm, tmp_path):
    ids = np.array(
        [[101, 2023, 2003, 2019, 2742, 6251, 102, 0, 0], [101, 2169, 6251, 2003, 4991, 2000, 1037, 9207, 102]]
    )
    inputs = {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}
    dims = {"batch_size": 2, "sequence_length": 9}
    assert_runs_like_onnxruntime(minilm, tmp_path, "--vtcm", vtcm, dims=dims, inputs=inputs)


def test_minilm_has_six_attention_blocks(minilm, tmp_path):
    assert patterns(minilm, tmp_path, "--dim", "sequence_length=9") == {"attention_blocks": 6}


def sentences(count, length):
    """Of mixed lengths, from Python's reference, with the words that the vocabulary holds whole."""
    words = Path(download("Xenova/all-MiniLM-L6-v2", "vocab.txt")).read_text(encoding="utf-8").splitlines()
    vocabulary = {word: i for i, word in enumerate(words)}
    text = " ".join(" ".join(topics[name] for name in sorted(topics)).split())
    ids = np.zeros((count, 1, length), np.int64)
    for row, sentence in zip(ids, dict.fromkeys(re.findall(r"(?<=\. )[A-Z][A-Za-z ,]{15,}\.", text))):
        tokens = [vocabulary[word] for word in re.findall(r"\w+|\S", sentence.lower()) if word in vocabulary]
        tokens = [vocabulary["[CLS]"], *tokens[: length - 2], vocabulary["[SEP]"]]
        row[0, : len(tokens)] = tokens
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


@pytest.mark.parametrize("target", ["sm8650", "qcs6490"])
def test_minilm_keeps_its_embeddings_at_w8a16(minilm, target, tmp_path):
    samples, result = sentences(40, 64), tmp_path / "quantised.onnx"
    np.savez(tmp_path / "samples.npz", **{name: array[:32] for name, array in samples.items()})
    chip = ["--target", target, "--effort", "quick", "--python", os.environ.get("HEXFIT_PYTHON", sys.executable)]
    asked = ["--dim", "sequence_length=64", "--precision", "w8a16", "--calibration", tmp_path / "samples.npz"]
    answer = hexfit_json("optimize", minilm, *asked, *chip, "--require-npu", "-o", result)
    assert answer["quantised"]["outputs"][0]["cosine"] >= 0.98
    for i in range(32, 40):  # Sentences that it has not seen.
        feed = {name: array[i] for name, array in samples.items()}
        tokens = feed["attention_mask"] == 1
        a, b = (run_onnxruntime(path, feed)["last_hidden_state"][tokens].mean(0) for path in (minilm, result))
        assert a @ b / np.linalg.norm(a) / np.linalg.norm(b) >= 0.98
    if "HEXFIT_PYTHON" in os.environ:
        assert hexfit_json("compare", result, *chip, "--compile")["vendor"]["status"] == "whole"
