"""Files that are no model, hostile or huge, and where weights are looked for."""

import os
import resource
import subprocess

import numpy as np
import onnx
import pytest
from graphs import Builder
from support import BINARY, SANITIZED, assert_close, hexfit, hexfit_json, run_hexfit, saved

WEIGHTS = np.arange(32 * 32, dtype=np.float32).reshape(32, 32)


def product():
    b = Builder()
    return b.model(b.op("MatMul", b.input("x", [1, 32]), WEIGHTS))


def with_external_weights(folder, location):
    model = product()
    weight = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weight, location, offset=0, length=WEIGHTS.nbytes)
    weight.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"hello, world\n", "not an ONNX model"),
        (product().SerializeToString()[:-900], "cut short"),
        (b"PK\3\4 a checkpoint", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1234567\n", "1,234,567-byte"),
    ],
    ids=["empty", "text", "truncated", "zip", "lfs"],
)
def test_what_is_no_model_is_named(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    assert message in hexfit("inspect", tmp_path / "model.onnx", code=2).stderr


def test_a_folder_is_refused_and_a_pipe_is_read(tmp_path):
    assert "folder" in hexfit("inspect", tmp_path, code=2).stderr
    command = [BINARY, "inspect", "/dev/stdin"]
    piped = subprocess.run(command, input=product().SerializeToString(), capture_output=True, check=True)
    assert b"1,024 multiply" in piped.stdout


@pytest.mark.parametrize("location", ["/weights.bin", "../weights.bin", "a/../../weights.bin", "..\\weights.bin"])
def test_external_data_may_not_leave_the_folder(tmp_path, location):
    assert "out of the model's folder" in hexfit("inspect", with_external_weights(tmp_path, location), code=2).stderr


def test_absent_external_data_plans_and_only_a_run_names_it(tmp_path):
    path = with_external_weights(tmp_path, "weights.bin")
    assert hexfit_json("inspect", path)["weight_bytes"] == WEIGHTS.nbytes
    np.savez(tmp_path / "in.npz", x=np.ones((1, 32), np.float32))
    error = hexfit("run", path, "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz", code=2).stderr
    assert "weights.bin does not exist" in error


def test_the_symbolic_links_of_a_hub_cache_open(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "mödel"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    with_external_weights(blobs, "model.data").rename(blobs / "a")
    (blobs / "b").write_bytes(WEIGHTS.tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/a")
    (snapshot / "model.data").symlink_to("../../blobs/b")
    x = np.ones((1, 32), np.float32)
    outputs, _ = run_hexfit(snapshot / "model.onnx", {"x": x}, tmp_path, "--precision", "keep")
    assert_close(outputs, {"MatMul0_out": x @ WEIGHTS})


def field_header(number, length):
    """The tag and length of a protobuf field that holds bytes."""
    out = bytearray([number << 3 | 2])
    while length >= 0x80:
        out.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*out, length])


def write_sparse_model(path, layers, width):
    """A chain of products whose inline weights are holes in the file. Protobuf merges a message's repeated parts."""
    b = Builder()
    x = b.input("x", [1, width])
    for layer in range(layers):
        x = b.op("MatMul", x, f"big{layer}")
    graph = onnx.helper.make_graph(b.nodes, "big", b.inputs, [onnx.ValueInfoProto(name=x)])
    size = width * width * 4
    with path.open("wb") as file:
        file.write(onnx.helper.make_model(graph).SerializeToString())
        for layer in range(layers):
            tensor = onnx.TensorProto(name=f"big{layer}", dims=[width, width], data_type=onnx.TensorProto.FLOAT)
            head = tensor.SerializeToString() + field_header(9, size)  # raw_data
            for number in (5, 7):  # initializer, graph
                head = field_header(number, len(head) + size) + head
            file.write(head)
            file.seek(size, os.SEEK_CUR)
        file.truncate()
    return layers * size


@pytest.mark.skipif(SANITIZED, reason="the sanitizers reserve more than the cap")
def test_inline_weights_of_1_8_gb_plan_in_200_mb_of_private_memory(tmp_path):
    weight_bytes = write_sparse_model(tmp_path / "big.onnx", layers=27, width=4096)
    assert weight_bytes > 1.8e9
    done = subprocess.run(
        [BINARY, "plan", tmp_path / "big.onnx", "--json", "--threads", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000)),
        capture_output=True,
        check=True,
    )
    assert f'"weights": {weight_bytes // 2}'.encode() in done.stdout  # float32 runs as fp16.


def test_a_tensor_of_too_high_a_rank_is_refused(tmp_path):
    b = Builder()
    assert "8" in hexfit("inspect", saved(b.model(b.op("Relu", b.input("x", [1] * 9))), tmp_path), code=2).stderr
