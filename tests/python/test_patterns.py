"""Attention, RoPE, caches, norms and experts are found by structure, and compute what the written-out graph does."""

import csv

import numpy as np
import onnx
import pytest
from support import (
    MODELS,
    assert_runs_like_onnxruntime,
    hexfit,
    hexfit_json,
    random_inputs,
    run_hexfit,
    run_onnxruntime,
    saved,
)
from transformers_support import PATTERNS, Parts, ints, patterns, scrambled

B, H, S, T, D = 2, 4, 5, 7, 8


def qkv(b, batch=(B, H), kv_batch=None):
    kv_batch = batch if kv_batch is None else kv_batch
    return b.input("q", [*batch, S, D]), b.input("k", [*kv_batch, T, D]), b.input("v", [*kv_batch, T, 6])


def scaled_operands(b):
    q, k, v = qkv(b)
    return b.attention(b.times(q, 0.6), b.op("Div", k, np.float32(3)), v)


def mask_before_scale(b):
    return b.attention(*qkv(b), lambda s: b.times(b.op("Add", b.input("mask", [B, 1, 1, T]), s), 0.3))


def where_mask(b):
    visible = np.tril(np.ones((S, T), bool))
    visible[2] = False  # Overwritten scores are equal, so this row takes the mean of the values.
    return b.attention(*qkv(b), lambda s: b.op("Where", visible, s, np.float32(-1e4)))


def masked_fill_with_nan_guard(b):
    q, k, v = qkv(b)
    hidden = np.triu(np.ones((S, T), bool))
    scores = b.op("Where", hidden, np.float32(-np.inf), b.op("MatMul", q, b.op("Transpose", k, perm=[0, 1, 3, 2])))
    weights = b.op("Softmax", scores, axis=-1)
    return b.op("MatMul", b.op("Where", b.op("IsNaN", weights), np.float32(0), weights), v)


def soft_cap(b):
    return b.attention(*qkv(b), lambda s: b.op("Add", b.times(b.op("Tanh", b.times(s, 0.2)), 3), b.random(S, T)))


def shifted_windows(b):
    def adjust(scores):
        windows = b.reshape(b.op("Add", scores, b.random(1, H, S, T)), 2, 3, H, S, T)
        return b.reshape(b.op("Add", windows, b.random(1, 3, 1, S, T)), 6, H, S, T)

    return b.attention(*qkv(b, (6, H)), adjust)


def heads_in_the_batch(b):
    def adjust(scores):
        return b.reshape(b.op("Add", b.reshape(scores, B, H, S, T), b.input("mask", [B, 1, S, T])), B * H, S, T)

    return b.attention(*qkv(b, (B * H,)), adjust)


def temperature_for_each_head(b):
    return b.attention(*qkv(b), lambda s: b.op("Mul", s, b.random(H, 1, 1)))


def no_heads(b):
    return b.attention(*qkv(b, ()))


def one_kv_head(b):
    return b.attention(*qkv(b, (B, H), (B, 1)))


def grouped_by_broadcast(b):
    return b.attention(*qkv(b, (B, 2, 3), (B, 2, 1)), lambda s: b.op("Sub", s, b.random(3, 1, T)))


def repeated(b, x, heads, group, width):
    return b.reshape(b.op("Expand", b.op("Unsqueeze", x, ints(2)), ints(B, heads, group, T, width)), B, -1, T, width)


def repeated_heads(b):
    q, k, v = qkv(b, (B, 6), (B, 2))
    return b.attention(q, repeated(b, k, 2, 3, D), repeated(b, v, 2, 3, 6))


def tiled_heads(b):
    q, k, v = qkv(b, (B, 6), (B, 2))  # Heads 0 1 0 1 0 1: not the order that grouped attention reads.
    return b.attention(q, b.op("Tile", k, ints(1, 3, 1, 1)), b.op("Tile", v, ints(1, 3, 1, 1)))


@pytest.mark.parametrize(
    "form",
    [scaled_operands, mask_before_scale, where_mask, masked_fill_with_nan_guard, soft_cap, shifted_windows,
     heads_in_the_batch, temperature_for_each_head, no_heads, one_kv_head, grouped_by_broadcast, repeated_heads,
     tiled_heads],
)  # fmt: skip
def test_attention_is_found_and_computes_the_same(form, tmp_path):
    b = Parts()
    model = b.model(form(b))
    assert patterns(model, tmp_path) == {"attention_blocks": 1}
    assert_runs_like_onnxruntime(model, tmp_path)


def test_attention_whose_weights_are_an_output_is_counted_and_still_gives_them(tmp_path):
    b = Parts()
    result = b.attention(*qkv(b))
    model = b.model(result, b.nodes[-1].input[0])
    assert patterns(model, tmp_path) == {"attention_blocks": 1}
    assert_runs_like_onnxruntime(model, tmp_path)


def test_scores_over_4096_tokens_never_reach_ddr(tmp_path):
    b = Parts()
    shape = [1, 8, 4096, 64]
    path = saved(b.model(b.attention(*(b.input(name, shape) for name in "qkv"), lambda s: b.times(s, 0.125))), tmp_path)
    traffic = hexfit_json("plan", path, "--vtcm", "8", "--no-forecast")["traffic"]
    assert traffic["spill"] == 0
    assert traffic["write_total"] == 8 * 4096 * 64 * 4
    assert traffic["read_total"] < 4096 * 4096 * 2  # Less than one head's scores.


def turned_halves(b, x, width):
    turned = b.op("Concat", b.op("Neg", b.cut(x, width // 2, width)), b.cut(x, 0, width // 2), axis=-1)
    return b.op("Add", b.op("Mul", b.input("sin", [S, width]), turned), b.op("Mul", x, b.input("cos", [S, width])))


def stacked(b, first, second):
    pairs = b.op("Concat", b.op("Unsqueeze", first, ints(-1)), b.op("Unsqueeze", second, ints(-1)), axis=-1)
    return b.reshape(pairs, B, H, S, D)


def rotated_pairs(b, first, second):
    cos, sin = b.input("cos", [S, D // 2]), b.input("sin", [S, D // 2])
    real = b.op("Sub", b.op("Mul", first, cos), b.op("Mul", second, sin))
    return real, b.op("Add", b.op("Mul", second, cos), b.op("Mul", sin, first))


def turned_pairs(b, x):
    turned = stacked(b, b.op("Neg", b.cut(x, 1, D, step=2)), b.cut(x, 0, D, step=2))
    return b.op("Add", b.op("Mul", x, b.input("cos", [S, D])), b.op("Mul", turned, b.input("sin", [S, D])))


def complex_numbers(b, x):
    pairs = b.reshape(x, B, H, S, D // 2, 2)
    return stacked(b, *rotated_pairs(b, *(b.op("Gather", pairs, np.int64(i), axis=-1) for i in range(2))))


ROPES = {
    "halves": lambda b, x: turned_halves(b, x, D),
    "partial": lambda b, x: b.op("Concat", turned_halves(b, b.cut(x, 0, 4), 4), b.cut(x, 4, D), axis=-1),
    "joined": lambda b, x: b.op("Concat", *rotated_pairs(b, b.cut(x, 0, 4), b.cut(x, 4, D)), axis=-1),
    "interleaved": turned_pairs,
    "complex": complex_numbers,
}


@pytest.mark.parametrize("form", ROPES)
def test_rope_is_found_and_computes_the_same(form, tmp_path):
    b = Parts()
    model = b.model(ROPES[form](b, b.input("x", [B, H, S, D])))
    assert patterns(model, tmp_path) == {"rope_applications": 1}
    assert_runs_like_onnxruntime(model, tmp_path)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("reduction", ["ReduceMean", "ReduceSum"])
def test_a_written_out_norm_is_one_task(centred, reduction, tmp_path):
    b = Parts()
    x = b.input("x", [3, 20, 48])
    if centred:
        x = b.op("Sub", x, b.op("ReduceMean", x, ints(-1)))
    spread = b.op("Sqrt", b.op("Add", b.op(reduction, b.op("Mul", x, x), ints(-1)), np.float32(0.1)))
    model = b.model(b.op("Add", b.op("Mul", b.op("Div", x, spread), b.random(48)), b.random(48)))
    assert assert_runs_like_onnxruntime(model, tmp_path)["tasks"] == 1


def mixture(b, tokens, gate, experts=6, hidden=64, width=32):
    x = b.input("x", [tokens, width])
    scores = b.op("Softmax", b.op("MatMul", x, b.random(width, experts, fan_in=8)), axis=-1)
    shares, chosen = b.many("TopK", [scores, ints(2)], ["shares", "chosen"])
    total = x
    for expert in range(experts):
        y = b.op("Relu", b.op("Add", b.op("MatMul", x, b.random(width, hidden, fan_in=width)), b.random(hidden)))
        y = b.op("Gemm", y, b.random(width, hidden, fan_in=hidden), b.random(width), transB=1)
        total = b.op("Add", total, b.op("Mul", gate(b, shares, chosen, expert), y))
    return b.model(total)


def masked_gate(b, shares, chosen, expert):
    mask = b.op("Cast", b.op("Equal", chosen, np.int64(expert)), to=onnx.TensorProto.FLOAT)
    return b.op("ReduceSum", b.op("Mul", shares, mask), ints(-1))


def test_one_token_reads_only_its_routed_experts(tmp_path):
    model = mixture(Parts(), 1, masked_gate)
    assert patterns(model, tmp_path) == {"moe_blocks": 1}
    plan = assert_runs_like_onnxruntime(model, tmp_path)
    router, expert = 32 * 6, 2 * 32 * 64 + 64 + 32
    assert plan["traffic"]["weights"] == 4 * (router + 2 * expert)


def test_a_gate_that_is_not_zero_for_unchosen_experts_is_left_dense(tmp_path):
    model = mixture(Parts(), 9, lambda b, *rest: b.op("Add", masked_gate(b, *rest), np.float32(0.5)))
    assert patterns(model, tmp_path) == {}
    assert_runs_like_onnxruntime(model, tmp_path)


@pytest.mark.parametrize("matrix_first", [False, True])
def test_gathered_expert_weights_become_routed_products(matrix_first, tmp_path):
    b = Parts()
    x = b.input("x", [5, 32])
    _, chosen = b.many("TopK", [b.op("MatMul", x, b.random(32, 6)), ints(2)], ["shares", "chosen"])
    matrices = b.op("Gather", b.random(6, 32, 32), chosen)
    operands = (matrices, b.reshape(x, 5, 1, 32, 1)) if matrix_first else (b.reshape(x, 5, 1, 1, 32), matrices)
    model = b.model(b.op("MatMul", *operands))
    assert patterns(model, tmp_path) == {"moe_blocks": 1}
    assert_runs_like_onnxruntime(model, tmp_path)


DECODER = MODELS / "decoder_rope_gqa.onnx"


def decoder_dims(chunk, context):
    return {"sequence_length": chunk, "past_sequence_length": context - chunk, "total_sequence_length": context}


@pytest.mark.parametrize("vtcm", ["128KiB", "8"])
@pytest.mark.parametrize(("chunk", "context"), [(1, 1024), (32, 32), (320, 384)])
def test_a_decoder_runs_like_onnxruntime(chunk, context, vtcm, tmp_path):
    dims = decoder_dims(chunk, context)
    inputs = random_inputs(DECODER, dims)
    inputs["position_ids"] = np.arange(context - chunk, context)[None]
    inputs["attention_mask"][:, :3] = 0  # Without a past, the first queries then see nothing but padding.
    plan = assert_runs_like_onnxruntime(DECODER, tmp_path, "--vtcm", vtcm, dims=dims, inputs=inputs)
    assert (plan["verdict"] == "spills") == ((chunk, vtcm) == (320, "128KiB"))


def test_a_prefill_of_4096_tokens_moves_neither_scores_nor_a_mask():
    traffic = hexfit_json("plan", DECODER, "--context", 4096, "--chunk", 4096, "--no-forecast")["traffic"]
    assert traffic["read_total"] + traffic["write_total"] < 4096 * 4096  # One byte for each score of one head.


def test_an_appended_cache_outputs_its_new_rows_and_the_same_logits(tmp_path):
    inputs = random_inputs(DECODER, decoder_dims(3, 40))
    options = ("--precision", "keep", "--context", 40, "--chunk", 3, "--kv-cache", "append")
    outputs, plan = run_hexfit(DECODER, inputs, tmp_path, *options)
    for name, whole in run_onnxruntime(DECODER, inputs).items():
        np.testing.assert_allclose(outputs[name], whole if name == "logits" else whole[:, :, -3:], atol=1e-4)
    assert plan["traffic"]["outputs"] == sum(value.nbytes for value in outputs.values())


def test_an_empty_cache_is_still_a_cache(tmp_path):
    assert patterns(DECODER, tmp_path, "--context", 8, "--chunk", 8)["kv_cache_tensors"] == 4


def test_a_cache_whose_outputs_are_only_new_rows_is_a_cache(tmp_path):
    b = Parts()
    q, past_k, past_v = qkv(b)
    k, v = b.op("Relu", q), b.op("MatMul", q, b.random(D, 6))
    result = b.attention(q, b.op("Concat", past_k, k, axis=2), b.op("Concat", past_v, v, axis=2))
    assert patterns(b.model(result, k, v), tmp_path) == {"attention_blocks": 1, "kv_cache_tensors": 2}


def test_a_token_outside_the_vocabulary_is_an_error_that_names_the_input(tmp_path):
    inputs = random_inputs(DECODER, decoder_dims(1, 8))
    inputs["input_ids"][:] = 128
    np.savez(tmp_path / "in.npz", **inputs)
    files = ("--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz")
    assert "input_ids" in hexfit("run", DECODER, "--context", 8, *files, code=2).stderr


def test_counts_equal_the_manifest_with_every_name_scrambled(shared, tmp_path):
    with (shared / "models" / "manifest.csv").open() as manifest:
        rows = [row for row in csv.DictReader(manifest) if "dispatch" not in row["file"]]
    for row in rows:
        model = scrambled(onnx.load(shared / "models" / row["file"], load_external_data=False))
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        options = [word for binding in row["dim_bindings"].split(";") if binding for word in ("--dim", binding)]
        expected = {name: int(row[name]) for name in PATTERNS if int(row[name])}
        assert patterns(tmp_path / "model.onnx", tmp_path, *options) == expected, row["file"]
