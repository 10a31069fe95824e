import numpy as np
from blocks import Blocks, F
from onnx import TensorProto
from optimizing import optimized
from support import hexfit_json, saved


def rotary():
    b = Blocks()
    positions = b.op("Cast", b.reshape(b.input("positions", [1, 3], np.int64), 1, 1, 3), to=TensorProto.FLOAT)
    angles = b.turn(b.op("MatMul", (100.0 ** -np.arange(4)).astype(F).reshape(1, 4, 1), positions), 0, 2, 1)
    angles = b.op("Concat", angles, angles, axis=2)
    return b.model(b.op("Cos", angles), b.op("Sin", angles))


def test_rotary_angles_come_from_a_table(tmp_path):
    result = optimized(rotary(), tmp_path, "--precision", "w8a8", inputs={"positions": np.array([[0, 777, 4095]])})
    assert (result.ops["Gather"], result.ops["MatMul"], result.ops["Cos"]) == (2, 0, 0)
    assert "position-tables" not in optimized(rotary(), tmp_path).applied
    warnings = hexfit_json("plan", saved(rotary(), tmp_path), "--precision", "w8a16")["warnings"]
    assert "unsafe_angles" in [warning["code"] for warning in warnings]
