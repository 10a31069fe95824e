from blocks import Blocks, F
from optimizing import assert_no_match, rewritten


def test_steps_after_an_expand_work_on_the_small_tensor_and_a_sum_takes_it_away(tmp_path):
    b = Blocks()
    wide = b.turn(b.op("Exp", b.op("Expand", b.input("x", [4, 1]), [3, 4, 5])), 2, 1, 0)
    model = b.model(b.op("Add", b.slice(b.op("Mul", wide, F(2)), 1, 1, 3), b.input("y", [5, 2, 3])))
    result = rewritten(model, tmp_path, "compute-before-broadcast")
    assert (result.ops["Expand"], result.shapes("Exp")) == (0, [[4, 1]])


def test_a_sum_over_the_copies_needs_them(tmp_path):
    b = Blocks()
    model = b.model(b.op("Softmax", b.op("Expand", b.input("x", [4, 1]), [4, 5])))
    assert_no_match(model, tmp_path, "compute-before-broadcast")


def test_a_tile_of_a_longer_axis_is_no_broadcast(tmp_path):
    b = Blocks()
    assert_no_match(
        b.model(b.op("Exp", b.op("Tile", b.input("x", [2, 3]), [2, 1]))), tmp_path, "compute-before-broadcast"
    )


def test_prelu_does_not_broadcast_its_input(tmp_path):
    b = Blocks()
    model = b.model(b.op("PRelu", b.op("Expand", b.input("x", [1, 1, 4]), [1, 3, 4]), b.random(3, 1)))
    assert_no_match(model, tmp_path, "compute-before-broadcast")
