from blocks import Blocks
from optimizing import assert_no_match, rewritten


def test_a_chain_becomes_one_move(tmp_path):
    b = Blocks()
    x = b.turn(b.reshape(b.turn(b.input("x", [2, 3, 4, 5]), 0, 2, 1, 3), 8, 3, 5), 1, 0, 2)
    assert rewritten(b.model(b.reshape(x, 3, 2, 4, 5)), tmp_path, "cancel-layouts").ops == {"Transpose": 1}


def test_inverse_transposes_meet_across_elementwise_steps(tmp_path):
    b = Blocks()
    x = b.op("Relu", b.op("Mul", b.turn(b.input("x", [2, 3, 4]), 2, 0, 1), b.random(3)))
    assert rewritten(b.model(b.turn(x, 1, 2, 0)), tmp_path, "cancel-layouts").ops == {"Mul": 1, "Relu": 1}


def test_a_reshape_that_cuts_across_axes_keeps_two_transposes_apart(tmp_path):
    b = Blocks()
    model = b.model(b.turn(b.reshape(b.turn(b.input("x", [2, 3]), 1, 0), 2, 3), 1, 0))
    assert_no_match(model, tmp_path, "cancel-layouts")
