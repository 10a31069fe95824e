"""A pretrained sentence encoder, fetched by name. Optional: set HEXFIT_HUB=1."""

import os

import numpy as np
import pytest
from support import assert_runs_like_onnxruntime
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
