import pytest
from blocks import Blocks, F
from optimizing import assert_no_match, rewritten


def tanh_gelu(b, x, cubic=0.044715):
    inner = b.op("Mul", b.op("Add", x, b.op("Mul", b.op("Pow", x, F(3)), F(cubic))), F(0.7978845608))
    return b.op("Mul", b.op("Mul", x, F(0.5)), b.op("Add", b.op("Tanh", inner), F(1)))


def hard_swish(b, x, top=6):
    return b.op("Div", b.op("Mul", x, b.op("Clip", b.op("Add", x, F(3)), F(0), F(top))), F(6))


def model_of(activation, opset=13):
    b = Blocks(opset=opset)
    return b.model(activation(b, b.op("ReduceMax", b.input("x", [3, 4, 50]), axes=[0])))


@pytest.mark.parametrize(("steps", "op"), [(Blocks.gelu, "Gelu"), (tanh_gelu, "Gelu"), (hard_swish, "HardSwish")])
def test_the_steps_become_one_node_and_the_others_follow_the_new_opset(tmp_path, steps, op):
    assert rewritten(model_of(steps), tmp_path, "fuse-activations").ops == {"ReduceMax": 1, op: 1}


@pytest.mark.parametrize("steps", [lambda b, x: tanh_gelu(b, x, 0.04), lambda b, x: hard_swish(b, x, 7)])
def test_another_constant_is_another_function(tmp_path, steps):
    assert_no_match(model_of(steps), tmp_path, "fuse-activations")


def test_the_opset_stays_if_a_node_would_mean_something_else_under_the_new_one(tmp_path):
    model = model_of(lambda b, x: b.op("Softmax", b.gelu(x), axis=1), opset=11)
    assert_no_match(model, tmp_path, "fuse-activations")
