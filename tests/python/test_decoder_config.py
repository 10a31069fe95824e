"""A Hugging Face config.json as the model."""

import json

import numpy as np
import onnx
import pytest
from graphs import Builder
from support import hexfit, hexfit_json, saved

TINY = {
    "model_type": "llama", "vocab_size": 1000, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32,
}  # fmt: skip
QWEN3 = {
    "model_type": "qwen3", "vocab_size": 151936, "hidden_size": 1024, "intermediate_size": 3072, "head_dim": 128,
    "num_hidden_layers": 28, "num_attention_heads": 16, "num_key_value_heads": 8, "tie_word_embeddings": True,
}  # fmt: skip
PUBLISHED_COMPILE = (
    "--target", "sa8797p", "--vtcm", 16, "--context", 1152, "--precision", "w8a16", "--kv-cache", "append",
    "--precision-for", "lm_head=fp16", "--precision-for", "embed_tokens=fp16", "--no-forecast",
)  # fmt: skip


def written(folder, config, encoding="utf-8"):
    (folder / "config.json").write_text(json.dumps(config), encoding)
    return folder / "config.json"


def test_a_config_is_known_by_its_contents_not_by_its_name(tmp_path):
    config = written(tmp_path, TINY)
    call = ["--context", 8, "--effort", "quick", "--no-forecast"]
    plan = hexfit_json("plan", config, *call)
    assert hexfit_json("plan", config.rename(tmp_path / "llama"), *call) == plan | {"model": "llama"}
    config.write_text("// My model\n" + json.dumps(TINY))
    assert "not valid JSON: parse error at line 1" in hexfit("plan", config, code=2).stderr


@pytest.mark.parametrize(
    ("config", "parameters"),
    [
        (QWEN3, 596_049_920),
        (TINY | {"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
                 "num_attention_heads": 32, "num_key_value_heads": None, "head_dim": None}, 6_738_415_616),
        ({"model_type": "mixtral", "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
          "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8}, 46_702_792_704),
        ({"model_type": "qwen2", "vocab_size": 151936, "hidden_size": 896, "intermediate_size": 4864,
          "num_hidden_layers": 24, "num_attention_heads": 14, "num_key_value_heads": 2, "tie_word_embeddings": True},
         494_032_768),
        ({"model_type": "gemma", "vocab_size": 256000, "hidden_size": 2048, "intermediate_size": 16384,
          "num_hidden_layers": 18, "num_attention_heads": 8, "num_key_value_heads": 1}, 2_506_172_416),
        ({"model_type": "phi3", "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
          "num_hidden_layers": 32, "num_attention_heads": 32}, 3_821_079_552),
    ],
    ids=["Qwen3-0.6B", "Llama-2-7B", "Mixtral-8x7B", "Qwen2-0.5B", "Gemma-2B", "Phi-3-mini"],
)  # fmt: skip
def test_public_dimensions_give_the_known_parameter_count(config, parameters, tmp_path):
    answer = hexfit_json("inspect", written(tmp_path, config))
    layers = config["num_hidden_layers"]
    assert answer["weight_bytes"] == 2 * parameters
    assert answer["patterns"] == {
        "attention_blocks": layers,
        "rope_applications": 2 * layers,
        "kv_cache_tensors": 2 * layers,
        "moe_blocks": layers if config["model_type"] == "mixtral" else 0,
    }


@pytest.mark.parametrize(
    ("given", "rows"), [({"sliding_window": None}, 65536), ({}, 4096), ({"sliding_window": 512}, 512)]
)
def test_a_layer_that_slides_holds_only_its_window(given, rows, tmp_path):
    path = written(tmp_path, TINY | {"model_type": "mistral"} | given)
    answer = hexfit_json("plan", path, "--context", 65536, "--kv-cache", "append", "--no-forecast")
    assert answer["llm"]["kv_bytes"] == 2 * 2 * 2 * 32 * rows * 2


def figures(folder, config):
    answer = hexfit_json("inspect", written(folder, config), "--context", 8192)
    return answer["weight_bytes"], answer["macs"]


@pytest.mark.parametrize(
    ("family", "defaults"),
    [
        ("mistral", {"num_key_value_heads": 8, "sliding_window": 4096, "vocab_size": 32000}),
        ("gemma2", {"num_key_value_heads": 4, "sliding_window": 4096, "head_dim": 256, "vocab_size": 256000}),
        ("gemma3_text", {"num_key_value_heads": 4, "sliding_window": 4096, "vocab_size": 262208}),
        ("qwen2", {"num_key_value_heads": 32, "max_window_layers": 28, "sliding_window": 4096}),
    ],
)
def test_what_is_left_out_has_the_default_of_transformers(family, defaults, tmp_path):
    sparse = {"model_type": family, "hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 32}
    sparse["use_sliding_window"] = True
    assert figures(tmp_path, sparse) == figures(tmp_path, sparse | defaults)
    assert figures(tmp_path, sparse) != figures(tmp_path, sparse | {"num_key_value_heads": 1})


def test_a_nested_text_model_is_planned_without_the_other_towers(tmp_path):
    nested = {"model_type": "gemma3", "text_config": TINY | {"model_type": "gemma3_text"}, "vision_config": {}}
    assert figures(tmp_path, nested) == figures(tmp_path, nested["text_config"])
    assert any("vision tower" in note for note in hexfit_json("inspect", written(tmp_path, nested))["notes"])


@pytest.mark.parametrize("lengths", [("past_sliding_length", "past_length"), ("past_length", "past_sliding_length")])
def test_context_binds_the_cache_that_does_not_slide(lengths, tmp_path):
    b = Builder()
    row = b.op("Reshape", b.op("Gather", b.random(10, 32), b.input("input_ids", [1, 1], np.int64)), [1, 2, 1, 16])
    for layer, length in enumerate(lengths):
        for part in ("key", "value"):
            b.op("Concat", b.input(f"past_key_values.{layer}.{part}", [1, 2, length, 16]), row, axis=2)
            b.nodes[-1].output[0] = f"present.{layer}.{part}"
    path = saved(b.model(*(node.output[0] for node in b.nodes[2:])), tmp_path)
    inputs = hexfit_json("inspect", path, "--context", 4096, "--dim", "past_sliding_length=127")["inputs"]
    assert sorted(port["shape"][2] for port in inputs if len(port["shape"]) == 4) == [127, 127, 4095, 4095]


def test_a_cache_that_holds_a_window_does_not_grow_to_the_total_length(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        g (float[1,1,48] qkv, float[1,1,7,16] k, float[1,1,7,16] v, int32[1] last) => (float[a,b,c,d] keys)
        <int32 total = {64}> {
            y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1, local_window_size = 8>(
                qkv, , , k, v, last, total)
        }""")
    assert hexfit_json("inspect", saved(model, tmp_path))["outputs"][0]["shape"] == [1, 1, 8, 16]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_read(encoding, tmp_path):
    assert hexfit_json("inspect", written(tmp_path, TINY, encoding))["patterns"]["attention_blocks"] == 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "mamba"}, "mamba"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"model_type": None}, "model_type"),
        ({"hidden_size": None}, "hidden_size"),
        ({"vocab_size": "many"}, "vocab_size"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ({"num_key_value_heads": 3}, "num_key_value_heads"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(change, words, tmp_path):
    assert words in hexfit("plan", written(tmp_path, TINY | change), code=2).stderr


def test_qwen3_decode_reads_each_byte_once_and_its_config_agrees(shared, tmp_path):
    exported = hexfit_json("plan", shared / "models/language/qwen3_0_6b.onnx", *PUBLISHED_COMPILE)["traffic"]
    described = hexfit_json("plan", written(tmp_path, QWEN3), *PUBLISHED_COMPILE)["traffic"]
    assert (exported["spill"], exported["reread"]) == (0, 0)
    assert exported["read_total"] == pytest.approx(961_130_496, rel=0.15)
    for total in ("read_total", "write_total"):
        assert described[total] == pytest.approx(exported[total], rel=0.03)
