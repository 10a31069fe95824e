"""ONNX Runtime's fused transformer operators compute what it computes."""

import numpy as np
import pytest
from support import assert_runs_like_onnxruntime, random_inputs, saved
from transformers_support import Parts, patterns

MS = {"domain": "com.microsoft"}
B, H, S, PAST, D = 2, 4, 5, 6, 16


def compare(b, outputs, folder, **given):
    path = saved(b.untyped(*outputs), folder)
    assert_runs_like_onnxruntime(path, folder, inputs=random_inputs(path) | given)
    return path


def tables(b, pairs):
    angles = b.random(32, pairs)
    return np.cos(angles), np.sin(angles)


@pytest.mark.parametrize(
    ("tokens", "buffer", "packed", "settings"),
    [
        (1, PAST, False, {"do_rotary": 1}),
        (S, PAST, True, {"do_rotary": 1, "rotary_interleaved": 1, "softcap": 2.0}),
        (S, PAST, False, {"local_window_size": 3, "scale": 0.4}),
        (1, 16, False, {"do_rotary": 1, "local_window_size": 3}),
        (S, 16, False, {}),
    ],
)
def test_group_query_attention(tokens, buffer, packed, settings, tmp_path):
    b = Parts()
    widths = {"q": 8 * D} if packed else {"q": H * D, "k": 2 * D, "v": 2 * D}
    operands = [b.input(name, [1, tokens, widths[name]]) if name in widths else "" for name in "qkv"]
    caches = [b.input(name, [1, 2, buffer, D]) for name in ("past_k", "past_v")]
    lengths = [b.input("last", [1], np.int32), np.int32(PAST + tokens)]
    inputs = [*operands, *caches, *lengths, *(tables(b, D // 2) if "do_rotary" in settings else ())]
    outputs = b.many("GroupQueryAttention", inputs, ["y", "k2", "v2"], num_heads=H, kv_num_heads=2, **settings, **MS)
    unused = np.arange(buffer)[:, None] >= PAST  # ONNX Runtime clears the rows that are not in use.
    given = {name: np.where(unused, np.float32(0), b.random(1, 2, buffer, D)) for name in caches}
    path = compare(b, outputs, tmp_path, last=np.int32([PAST + tokens - 1]), **given)
    counts = patterns(path, tmp_path)
    assert (counts["attention_blocks"], counts["kv_cache_tensors"]) == (1, 2)


MASKS = {
    "lengths": np.int32([PAST + S, PAST + 2]),
    "keys": np.int32([[1] * (PAST + S), [1, 0] + [1] * (PAST + S - 2)]),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_its_projection_and_a_stacked_cache(mask, causal, tmp_path):
    b = Parts()
    inputs = [b.input("x", [B, S, 24]), b.random(24, 3 * H * D, fan_in=24), b.random(3 * H * D)]
    inputs += [b.input("mask", MASKS[mask].shape, np.int32), b.input("past", [2, B, H, PAST, D])]
    outputs = b.many("Attention", inputs, ["y", "present"], num_heads=H, unidirectional=causal, **MS)
    path = compare(b, outputs, tmp_path, mask=MASKS[mask])
    assert patterns(path, tmp_path) == {"attention_blocks": 1, "kv_cache_tensors": 1}


def test_multi_head_attention(tmp_path):
    b = Parts()
    inputs = [*(b.input(name, [B, S, H * D]) for name in "qkv"), b.random(3 * H * D)]
    inputs += [b.input("mask", [B, PAST + S], np.int32), b.input("bias", [1, H, S, PAST + S])]
    inputs += [b.input(name, [B, H, PAST, D]) for name in ("past_k", "past_v")]
    compare(b, b.many("MultiHeadAttention", inputs, ["y", "k2", "v2"], num_heads=H, **MS), tmp_path, mask=MASKS["keys"])


@pytest.mark.parametrize(
    ("shape", "positions", "pairs", "settings"),
    [
        ([B, S, H * D], [B, S], 8, {}),
        ([B, H, S, D], [1], 8, {"interleaved": 1}),
        ([B, S, H * D], [B, S], 4, {"num_heads": H, "rotary_embedding_dim": 8}),
    ],
)
def test_rotary_embedding(shape, positions, pairs, settings, tmp_path):
    b = Parts()
    inputs = [b.input("x", shape), b.input("at", positions, np.int64), *tables(b, pairs)]
    compare(b, [b.op("RotaryEmbedding", *inputs, **settings, **MS)], tmp_path, at=b.rng.integers(3, 20, positions))


@pytest.mark.parametrize(
    ("op_type", "vectors"), [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]
)
def test_skip_norms(op_type, vectors, tmp_path):
    b = Parts()
    inputs = [b.input("x", [B, S, D]), b.input("skip", [B, S, D]), *(b.random(D) for _ in range(vectors))]
    compare(b, b.many(op_type, inputs, ["y", "", "", "sum"], epsilon=0.01, **MS), tmp_path)


def test_embed_layer_norm(tmp_path):
    b = Parts()
    inputs = [b.input("ids", [B, S], np.int32), b.input("segments", [B, S], np.int32)]
    inputs += [b.random(20, D), b.random(12, D), b.random(2, D), b.random(D), b.random(D)]
    b.many("EmbedLayerNormalization", inputs, ["y", "lengths", "sum"], **MS)
    compare(b, ["y", "sum"], tmp_path)


def test_gelus(tmp_path):
    b = Parts()
    x = b.input("x", [S, D])
    outputs = [b.op("Gelu", x, **MS), b.op("QuickGelu", x, alpha=1.5, **MS)]
    compare(b, outputs + [b.op(name, x, b.random(D), **MS) for name in ("BiasGelu", "FastGelu")], tmp_path)


SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.7,
    "activation_beta": 1.0,
    "swiglu_limit": 1.5,
}


@pytest.mark.parametrize("normalize", [0, 1])
@pytest.mark.parametrize("settings", [SWIGLU, {"activation_type": "gelu"}])
def test_mixture_of_experts(settings, normalize, tmp_path):
    b = Parts()
    first = 64 if settings is SWIGLU else 32
    inputs = [b.input("x", [S, D]), b.input("logits", [S, 4]), b.random(4, first, D, fan_in=D), b.random(4, first)]
    inputs += [b.random(4, D, 32, fan_in=32), b.random(4, D)]
    path = compare(b, [b.op("MoE", *inputs, k=2, normalize_routing_weights=normalize, **settings, **MS)], tmp_path)
    assert patterns(path, tmp_path) == {"moe_blocks": 1}


@pytest.mark.parametrize(("bits", "block", "zeros"), [(4, 0, False), (8, 0, False), (4, 16, False), (4, 16, True)])
def test_quantized_mixture_of_experts(bits, block, zeros, tmp_path):
    b = Parts()

    def codes(*shape):
        return b.rng.integers(0, 256, shape).astype(np.uint8)

    def projection(rows, depth):
        scales = np.abs(b.random(4, rows, depth // block) if block else b.random(4, rows)) / 2**bits
        return [codes(4, rows, depth * bits // 8), scales, b.random(4, rows)]

    inputs = [b.input("x", [S, 32]), b.input("logits", [S, 4]), *projection(128, 32), *projection(32, 64)]
    inputs += ["", "", "", codes(4, 128, 1), codes(4, 32, 2)] if zeros else []
    settings = SWIGLU | ({"block_size": block} if block else {})
    compare(b, [b.op("QMoE", *inputs, k=2, expert_weight_bits=bits, **settings, **MS)], tmp_path)
