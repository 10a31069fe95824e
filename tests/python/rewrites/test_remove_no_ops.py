import numpy as np
import pytest
from blocks import Blocks, F
from optimizing import assert_no_match, rewritten


@pytest.mark.parametrize(
    "step",
    [
        lambda b, x: b.op("Cast", x, to=1),
        lambda b, x: b.op("Dropout", x),
        lambda b, x: b.op("Mul", F(1), x),
        lambda b, x: b.op("Sub", x, np.zeros(4, F)),
        lambda b, x: b.op("Pad", x, [0] * 6),
        lambda b, x: b.slice(x, 1, 0, 2**63 - 1),
        lambda b, x: b.op("Gather", x, [0, 1, 2], axis=1),
        lambda b, x: b.op("Concat", np.zeros([1, 0, 4], F), x, axis=1),
        lambda b, x: b.op("Expand", x, [1, 1, 4]),
    ],
)
def test_a_step_that_changes_nothing_goes(tmp_path, step):
    b = Blocks()
    model = b.model(b.op("Relu", step(b, b.op("Tanh", b.input("x", [1, 3, 4])))))
    assert rewritten(model, tmp_path, "remove-no-ops").ops == {"Tanh": 1, "Relu": 1}


@pytest.mark.parametrize(
    "step",
    [
        lambda b, x: b.op("Sub", F(0), x),
        lambda b, x: b.op("Div", F(1), x),
        lambda b, x: b.op("Mul", x, np.ones([2, 1, 1], F)),
        lambda b, x: b.op("Pad", x, [0, 1, 0, 0, -1, 0]),
        lambda b, x: b.op("Slice", x, [-1], [-9], [1], [-1]),
        lambda b, x: b.op("Gather", x, [0, 2, 1], axis=1),
        lambda b, x: b.turn(x, 0, 2, 1),
    ],
)
def test_a_step_that_only_looks_idle_stays(tmp_path, step):
    b = Blocks()
    assert_no_match(b.model(b.op("Relu", step(b, b.input("x", [1, 3, 3])))), tmp_path, "remove-no-ops")
