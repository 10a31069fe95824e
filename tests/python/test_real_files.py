"""Files that others exported, against their manifests and ONNX Runtime."""

import csv
import re

import numpy as np
import onnx
import pytest
from support import hexfit, hexfit_json, random_inputs, run_onnxruntime

EXIT_CODES = {"plan": 0, "refuse": 2, "incomplete": 3}


def rows(folder):
    with (folder / "manifest.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def bindings(row):
    return [word for binding in row["dim_bindings"].split(";") if binding for word in ("--dim", binding)]


def test_inspect_agrees_with_the_manifest_of_the_models(shared):
    for row in rows(shared / "models"):
        routed_by_data = "dispatch" in row["file"]
        answer = hexfit_json("inspect", shared / "models" / row["file"], *bindings(row), code=3 * routed_by_data)
        assert (answer["nodes"], answer["weight_bytes"]) == (int(row["nodes"]), int(row["weight_bytes"])), row["file"]
        if routed_by_data:
            assert any("NonZero" in gap["message"] for gap in answer["warnings"])
        else:
            assert answer["macs"] == int(row["macs"]), row["file"]


def test_each_exported_file_gets_its_expected_exit_code_and_output_shape(shared):
    for row in rows(shared / "onnx_files"):
        code = EXIT_CODES[row["expected"].split(":")[0]]
        path = shared / "onnx_files" / row["file"]
        if code == EXIT_CODES["refuse"]:
            assert "fix:" in hexfit("inspect", path, code=code).stderr
            continue
        outputs = hexfit_json("inspect", path, *bindings(row), code=code)["outputs"]
        found = {"x".join(map(str, port["shape"])) for port in outputs}
        assert set(re.findall(r"(?:outputs?|logits|present) (\d+(?:x\d+)+)", row["expected"])) <= found, row["file"]


def with_every_tensor_as_output(path):
    """Absent weights become zeros, so that ONNX Runtime can run the model."""
    model = onnx.load(path, load_external_data=False)
    for weight in model.graph.initializer:
        if weight.data_location == onnx.TensorProto.EXTERNAL:
            zeros = np.zeros(weight.dims, onnx.helper.tensor_dtype_to_np_dtype(weight.data_type))
            weight.CopyFrom(onnx.numpy_helper.from_array(zeros, weight.name))
    del model.graph.output[:]
    names = [name for node in model.graph.node if node.op_type != "Constant" for name in node.output if name]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


@pytest.mark.parametrize(
    "name", ["yunet_dynamic", "basic_pitch_tf2onnx", "gtcrn_stream", "gpt2_past_unsorted", "mobilenetv2_no_weights"]
)
def test_every_inferred_shape_is_the_one_that_onnxruntime_computes(shared, tmp_path, name):
    row = next(row for row in rows(shared / "onnx_files") if row["file"] == f"{name}.onnx")
    path = tmp_path / "model.onnx"
    onnx.save(with_every_tensor_as_output(shared / "onnx_files" / row["file"]), path)
    dims = {key: int(value) for key, _, value in (word.rpartition("=") for word in bindings(row)[1::2])}
    expected = {key: list(value.shape) for key, value in run_onnxruntime(path, random_inputs(path, dims)).items()}
    outputs = hexfit_json("inspect", path, *bindings(row))["outputs"]
    assert {port["name"]: port["shape"] for port in outputs} == expected
