"""No write replaces a file that the call reads, or that such a file refers to."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hexfit as package
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import MODELS, ROOT, hexfit

QUICK = "--effort quick --no-forecast"
WEIGHTS = ["initializer.bin", "attribute.bin", "subgraph.bin", "function.bin", "sparse.bin", "list.bin"]
TUNED = "--target a.toml --encodings codes.json"
MODEL_FILES = ["external.onnx", *WEIGHTS, "a.toml", "codes.json"]
PART_FILES = ["onnx", "weights", "htp.json", "provider_options.json"]
PICTURES = ["--html", "--trace"]
# Each call, its options that name a file to write, and the files that it must leave alone.
WRITERS = [
    (f"plan external.onnx {TUNED} {QUICK}", ["-o", *PICTURES], MODEL_FILES),
    (f"plan config.json --context 16 {QUICK}", ["-o", *PICTURES], ["config.json"]),
    (f"plan model.onnx --target a.toml --target b.toml {QUICK}", ["-o"], ["a.toml"]),
    (
        f"run external.onnx --inputs x.npz --outputs out.npz {TUNED} {QUICK}",
        ["--outputs", "-o", *PICTURES],
        [*MODEL_FILES, "x.npz"],
    ),
    (
        f"sweep external.onnx --target a.toml,b.toml --encodings codes.json --threads 2 {QUICK}",
        ["--csv", "--chart", "--html"],
        [*MODEL_FILES, "b.toml"],
    ),
    (
        f"optimize external.onnx --inputs x.npz --target a.toml -o out.onnx {QUICK}",
        ["-o", "--share-weights", *PICTURES],
        ["external.onnx", *WEIGHTS, "a.toml", "x.npz"],
    ),
    ("calibrate timings.csv", ["-o"], ["timings.csv", "model.onnx", "a.toml", "b.toml", "external.onnx", *WEIGHTS]),
    ("pack buffers.csv", ["--svg"], ["buffers.csv"]),
]
CALLS = [(f"{call} {option} OUT", names) for call, options, names in WRITERS for option in options]
# Each call, a file that it writes into its folder, and the files that it must leave alone.
FOLDER_CALLS = [
    *(
        ("export external.onnx --target a.toml --vtcm 1 -o out", name, ["external.onnx", "a.toml", *WEIGHTS])
        for name in ("model.onnx", "model.weights", "htp.json", "provider_options.json")
    ),
    *(
        ("split external.onnx --parts 1 --target a.toml --vtcm 1 -o out", name, ["external.onnx", "a.toml", *WEIGHTS])
        for name in ("parts.json", *(f"part_1_of_1.{end}" for end in PART_FILES))
    ),
    *(
        (f"{command} external.onnx {TUNED} --dump-mps out {QUICK}", "index.csv", MODEL_FILES)
        for command in ("plan", "explain", "advise")
    ),
    (f"diff model.onnx external.onnx --dump-mps out {QUICK}", "index.csv", ["subgraph.bin"]),
    (f"diff model.onnx plan.json --dump-mps out {QUICK}", "0000_any.mps", ["plan.json"]),
    (f"compare model.onnx --log compile.log --dump-mps out {QUICK}", "index.csv", ["compile.log"]),
    (f"sweep model.onnx --target a.toml,b.toml --dump-mps out {QUICK}", "variant_1/index.csv", ["b.toml"]),
]
READ_OPTIONS = {
    "--encodings",
    "--inputs",
    "--calibration",
    "--python",
    "--log",
    "--context-info",
    "--profile",
    "--models",
}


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
    np.savez("x.npz", x=np.ones(512, np.float32))
    for name in ("a.toml", "b.toml"):
        shutil.copy(ROOT / "tests" / "fixtures" / "target_v1.toml", name)
    shutil.copy(ROOT / "tests" / "fixtures" / "plan_v1.json", "plan.json")
    texts = {
        "config.json": '{"model_type": "llama", "vocab_size": 64, "hidden_size": 64, "intermediate_size": 64,'
        ' "num_hidden_layers": 1, "num_attention_heads": 2}',
        "codes.json": json.dumps(
            {
                "activation_encodings": {name: [{"bitwidth": 8, "scale": 0.1, "offset": -128}] for name in "x"},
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


def assert_refused(call, *names):
    before = contents()
    message = hexfit(*call.split(), code=2).stderr
    assert "would overwrite" in message
    assert any(name in message for name in names)
    assert "choose another name" in message
    assert contents() == before


@pytest.mark.parametrize(("call", "names"), CALLS)
def test_every_output_is_refused_on_every_input(call, names):
    for name in names:
        assert_refused(call.replace("OUT", name), name)


@pytest.mark.parametrize(("call", "name"), [(call, names[-1]) for call, names in CALLS])
def test_an_output_is_refused_under_every_name_of_an_input(call, name):
    os.symlink(name, "soft")
    os.link(name, "hard")
    os.symlink(".", "here")
    for output in ("soft", "hard", f"here/{name}", f"../{Path.cwd().name}/{name}"):
        assert_refused(call.replace("OUT", output), name)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(("call", "output", "names"), FOLDER_CALLS)
def test_a_file_in_an_output_folder_is_refused_if_it_is_an_input(call, output, names, link):
    Path("out", output).parent.mkdir(parents=True)
    for name in names:
        link(Path(name).resolve(), Path("out", output))
        assert_refused(call, name, output)
        Path("out", output).unlink()


def test_no_option_that_writes_a_file_is_left_untried():
    tried = {(call.split()[0], word) for call, *_ in CALLS + FOLDER_CALLS for word in call.split()}
    for command in re.findall(r"^  ([a-z]+)  ", hexfit("--help").stdout, re.MULTILINE):
        text = hexfit(command, "--help").stdout
        for short, option in re.findall(r"^ +(-\w)?,? ?(--[\w-]+) (?:FILE|DIR|PATH|\w+\.\w+)", text, re.MULTILINE):
            assert option in {*READ_OPTIONS, "--dump-mps"} or (command, short or option) in tried


@pytest.mark.parametrize(
    ("call", "name"),
    [
        *((call, f"out/{name}") for call, name, _ in FOLDER_CALLS),
        (f"optimize external.onnx -o out/fast.onnx {QUICK}", "out/fast.weights"),
    ],
)
@pytest.mark.parametrize("source", ["model.onnx", "codes.json"])
def test_a_name_that_hexfit_chooses_replaces_no_file_of_the_users(call, name, source):
    Path(name).parent.mkdir(parents=True)
    shutil.copy(source, name)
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
