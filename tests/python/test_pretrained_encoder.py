"""A pretrained sentence encoder, fetched by name. Skipped where Hugging Face cannot be reached."""

import numpy as np
import pytest
from support import assert_runs_like_onnxruntime
from transformers_support import patterns


@pytest.fixture(scope="module")
def minilm():
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", etag_timeout=5)
    except (OSError, hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"cannot fetch MiniLM: {error}")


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
