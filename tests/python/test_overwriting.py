"""No write replaces a file that the call reads, or that such a file refers to."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hexfit as package
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import MODELS, ROOT, hexfit, random_inputs

QUICK = "--effort quick --no-forecast"
WEIGHTS = ["initializer.bin", "attribute.bin", "subgraph.bin", "function.bin", "sparse.bin", "list.bin"]
# Each call, which writes OUT, and the files that it must leave alone.
CALLS = [
    (f"plan external.onnx -o OUT {QUICK}", ["external.onnx", *WEIGHTS]),
    (f"plan config.json --context 16 --html OUT {QUICK}", ["config.json"]),
    (f"plan model.onnx --target a.toml --encodings codes.json --trace OUT {QUICK}", ["a.toml", "codes.json"]),
    (f"plan model.onnx --target a.toml --target b.toml -o OUT {QUICK}", ["a.toml"]),
    (f"run model.onnx --inputs in.npz --outputs OUT {QUICK}", ["model.onnx", "in.npz"]),
    (f"run model.onnx --inputs in.npz --outputs out.npz -o OUT {QUICK}", ["in.npz"]),
    (f"sweep external.onnx --target a.toml,b.toml --threads 2 --csv OUT {QUICK}", ["a.toml", "b.toml", "subgraph.bin"]),
    (f"optimize external.onnx -o OUT {QUICK}", ["external.onnx", *WEIGHTS]),
    (f"optimize model.onnx --inputs in.npz -o out.onnx --share-weights OUT {QUICK}", ["model.onnx", "in.npz"]),
    ("calibrate timings.csv -o OUT", ["timings.csv", "model.onnx", "a.toml", "b.toml", "external.onnx", "list.bin"]),
    ("pack buffers.csv --svg OUT", ["buffers.csv"]),
]
# Each call, a file that it writes into its folder, and the files that it must leave alone.
FOLDER_CALLS = [
    ("export external.onnx --target a.toml --vtcm 1 -o out", "htp.json", ["external.onnx", "a.toml", *WEIGHTS]),
    ("split external.onnx --parts 1 -o out", "part_1_of_1.weights", ["function.bin"]),
    (f"plan external.onnx --dump-mps out {QUICK}", "index.csv", ["external.onnx", "attribute.bin"]),
    (f"diff model.onnx external.onnx --dump-mps out {QUICK}", "index.csv", ["subgraph.bin"]),
    (f"diff model.onnx plan.json --dump-mps out {QUICK}", "0000_any.mps", ["plan.json"]),
    (f"compare model.onnx --log compile.log --dump-mps out {QUICK}", "index.csv", ["compile.log"]),
    (f"sweep model.onnx --target a.toml,b.toml --dump-mps out {QUICK}", "variant_1/index.csv", ["b.toml"]),
]


def external_model(folder):
    """A model with a file of weights for each place that can hold a tensor."""

    def stored(name):
        tensor = numpy_helper.from_array(np.ones(512, np.float32), name)
        (folder / f"{name}.bin").write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, f"{name}.bin")
        tensor.ClearField("raw_data")
        return tensor

    def vector(name):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [512])

    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    branch = helper.make_graph([helper.make_node("Neg", ["subgraph"], ["n"])], "b", [], [vector("n")])
    branch.initializer.append(stored("subgraph"))
    body = [helper.make_node("Constant", [], ["f"], value=stored("function"))]
    nodes = [
        helper.make_node("Constant", [], ["a"], value=stored("attribute")),
        helper.make_node("Constant", [], ["yes"], value=numpy_helper.from_array(np.array(True))),
        helper.make_node("If", ["yes"], ["b"], then_branch=branch, else_branch=branch),
        helper.make_node("Ones", [], ["c"], domain="local"),
        helper.make_node("Sum", ["x", "initializer", "a", "b", "c"], ["y"]),
        helper.make_node("Unused", [], ["unused"], domain="local", tensors=[stored("list")]),
    ]
    sparse = helper.make_sparse_tensor(stored("sparse"), numpy_helper.from_array(np.arange(512)), [512])
    graph = helper.make_graph(nodes, "g", [vector("x")], [vector("y")], [stored("initializer")])
    graph.sparse_initializer.append(sparse)
    function = helper.make_function("local", "Ones", [], ["f"], body, opsets)
    return helper.make_model(graph, opset_imports=opsets, functions=[function])


@pytest.fixture(autouse=True)
def _samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODELS / "mlp.onnx", "model.onnx")
    Path("external.onnx").write_bytes(external_model(tmp_path).SerializeToString())
    inputs = random_inputs("model.onnx")
    np.savez("in.npz", **inputs)
    for name in ("a.toml", "b.toml"):
        shutil.copy(ROOT / "tests" / "fixtures" / "target_v1.toml", name)
    shutil.copy(ROOT / "tests" / "fixtures" / "plan_v1.json", "plan.json")
    texts = {
        "config.json": '{"model_type": "llama", "vocab_size": 64, "hidden_size": 64, "intermediate_size": 64,'
        ' "num_hidden_layers": 1, "num_attention_heads": 2}',
        "codes.json": json.dumps(
            {
                "activation_encodings": {name: [{"bitwidth": 8, "scale": 0.1, "offset": -128}] for name in inputs},
                "param_encodings": {},
            }
        ),
        "timings.csv": "model,latency_ms,soc,suspect\nmodel.onnx,1,a.toml,\nexternal.onnx,1,b.toml,yes\n",
        "buffers.csv": "id,lower,upper,size\na,0,2,4\nb,1,3,4\n",
        "compile.log": "DDR bandwidth summary\nspill_bytes=0\nfill_bytes=0\n",
    }
    for name, text in texts.items():
        Path(name).write_text(text)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused(call, name):
    before = contents()
    message = hexfit(*call.split(), code=2).stderr
    assert "would overwrite" in message
    assert name in message
    assert "choose another name" in message
    assert contents() == before


@pytest.mark.parametrize(("call", "name"), [(call, name) for call, names in CALLS for name in names])
def test_an_output_is_refused_under_every_name_of_an_input(call, name):
    os.symlink(name, "soft")
    os.link(name, "hard")
    os.symlink(".", "here")
    for output in (name, "soft", "hard", f"here/{name}", f"../{Path.cwd().name}/{name}"):
        assert_refused(call.replace("OUT", output), name)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(("call", "output", "name"), [(*row[:2], name) for row in FOLDER_CALLS for name in row[2]])
def test_a_file_in_an_output_folder_is_refused_if_it_is_an_input(call, output, name, link):
    Path("out", output).parent.mkdir(parents=True)
    link(Path(name).resolve(), Path("out", output))
    assert_refused(call, name)


def test_the_place_of_absent_weights_is_not_taken():
    Path("initializer.bin").unlink()
    assert_refused(f"plan external.onnx -o ./initializer.bin {QUICK}", "initializer.bin")


def test_a_refused_export_makes_no_folder():
    assert_refused("export model.onnx -o new/..", "model.onnx")


@pytest.mark.parametrize("call", [row[0].replace("OUT", "old") for row in CALLS + FOLDER_CALLS])
def test_an_earlier_output_is_replaced(call):
    hexfit(*call.split())
    before = contents()
    hexfit(*call.split())
    assert contents().keys() == before.keys()


def test_pack_may_replace_its_own_input():
    hexfit("pack", "buffers.csv", "--output", "buffers.csv", "--svg", "packing.svg")
    assert "offset" in Path("buffers.csv").read_text()


def test_python_refuses_and_then_forgets():
    with pytest.raises(package.BadInput, match="would overwrite"):
        package.plan("external.onnx", effort="quick", output="subgraph.bin")
    package.plan("model.onnx", effort="quick", output="subgraph.bin")
    assert package.command("check", "subgraph.bin")


def test_a_call_does_not_block_the_write_of_one_on_another_thread():
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(package.plan, "pipe", effort="quick", target="a.toml", no_forecast=True)
        with open("pipe", "wb") as pipe:  # It opens once the other call, which has read a.toml, waits for its model.
            Path("other.csv").write_text("model,latency_ms\nmodel.onnx,1\n")
            package.command("calibrate", "other.csv", output="a.toml")
            pipe.write(Path("model.onnx").read_bytes())
        assert reading.result().complete
    assert "other.csv" in Path("a.toml").read_text()
