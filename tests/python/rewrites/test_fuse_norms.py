import pytest
from blocks import Blocks, F
from optimizing import assert_no_match, optimized, rewritten


def norm(b, axis=-1, centred=True, power=2, variance_axis=None, root="Div"):
    x, gain = b.input("x", [1, 6, 6, 6]), [6] if axis == -1 else [6, 1, 1]
    d = b.op("Sub", x, b.op("ReduceMean", x, axes=[axis])) if centred else x
    mean = b.op("ReduceMean", b.op("Pow", d, F(power)), axes=[variance_axis or axis])
    deviation = b.op("Sqrt", b.op("Add", mean, F(1e-3)))
    y = b.op("Div", d, deviation) if root == "Div" else b.op("Mul", d, b.op("Reciprocal", deviation))
    y = b.op("Mul", b.random(*gain), y)
    return b.model(b.op("Add", y, b.random(*gain)) if centred else y)


@pytest.mark.parametrize("opset", [11, 13, 17])
@pytest.mark.parametrize("root", ["Div", "Reciprocal"])
def test_a_layer_norm_with_its_gain_and_bias_is_one_node(tmp_path, opset, root):
    assert rewritten(norm(Blocks(opset=opset), root=root), tmp_path, "fuse-norms").ops == {"LayerNormalization": 1}


def test_a_norm_over_channels_lies_between_transposes(tmp_path):
    assert rewritten(norm(Blocks(), axis=1), tmp_path, "fuse-norms").ops == {"LayerNormalization": 1, "Transpose": 2}


def test_an_rms_norm_raises_the_opset_and_says_so(tmp_path):
    result = rewritten(norm(Blocks(), centred=False), tmp_path, "fuse-norms")
    assert result.ops == {"RMSNormalization": 1}
    assert "from 17 to 23" in result.answer["notes"][0]


@pytest.mark.parametrize("shifted", [False, True])
def test_the_forms_of_keras(tmp_path, shifted):
    b = Blocks()
    x = b.input("x", [1, 5, 8])
    mean = b.op("GlobalAveragePool", x)
    d = b.op("Sub", x, mean)
    variance = b.op("GlobalAveragePool", b.op("Mul", d, d))
    gain = b.op("Mul", b.op("Reciprocal", b.op("Sqrt", b.op("Add", variance, F(1e-3)))), b.random(8))
    shift = b.op("Sub", b.random(8), b.op("Mul", mean, gain)) if shifted else b.random(8)
    model = b.model(b.op("Add", b.op("Mul", x if shifted else d, gain), shift))
    assert rewritten(model, tmp_path, "fuse-norms").ops == {"LayerNormalization": 1}


def test_the_batch_norm_by_which_tf2onnx_writes_one(tmp_path):
    b = Blocks()
    x = b.input("x", [1, 5, 8, 1])
    mean = b.op("ReduceMean", x, axes=[0, 2, 3])
    variance = b.op("Div", b.op("ReduceSumSquare", b.op("Sub", x, mean), axes=[0, 2, 3], keepdims=0), F(8))
    y = b.op("BatchNormalization", x, F([1] * 5), F([0] * 5), b.op("Squeeze", mean, [0, 2, 3]), variance, epsilon=0.01)
    assert rewritten(b.model(y), tmp_path, "fuse-norms").ops == {"LayerNormalization": 1, "Reshape": 2}


def test_a_fourth_moment_is_no_norm(tmp_path):
    assert_no_match(norm(Blocks(), power=4), tmp_path, "fuse-norms")


def test_a_mean_along_another_axis_than_the_variance_stays_outside_the_norm(tmp_path):
    result = rewritten(norm(Blocks(), variance_axis=2), tmp_path, "fuse-norms")
    assert (result.ops["LayerNormalization"], result.ops["Sub"]) == (0, 1)


def test_norms_and_gelu_become_operators_whatever_the_forecast(tmp_path):
    b = Blocks()
    x = b.gelu(b.linear(b.input("x", [1, 4, 32]), 32, 32))
    squares = b.op("ReduceMean", b.op("Pow", x, F(2)), axes=[2])
    model = b.model(b.op("Div", x, b.op("Sqrt", b.op("Add", squares, F(1e-5)))))
    result = optimized(model, tmp_path, "--precision", "w8a16")
    assert (result.ops["Gelu"], result.ops["RMSNormalization"]) == (1, 1)
