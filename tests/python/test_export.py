"""`export` and `split` write files that compute what the original does."""

import json
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import hexfit as package
import numpy as np
import onnx
import onnx.parser
import pytest
from support import MODELS, ROOT, assert_close, dim_options, hexfit, hexfit_json, random_inputs, run_onnxruntime, saved

NAMES = sorted(path.name for path in MODELS.glob("*.onnx") if not path.name.startswith("decoy"))


def run_chain(paths, inputs, wanted):
    values = dict(inputs)
    for path in paths:
        names = [port.name for port in onnx.load(path, load_external_data=False).graph.input]
        values |= run_onnxruntime(path, {name: values[name] for name in names})
    return {name: values[name] for name in wanted}


def assert_chain_matches(paths, original, dims=None):
    inputs = random_inputs(original, dims)
    expected = run_onnxruntime(original, inputs)
    assert_close(run_chain(paths, inputs, expected), expected, tolerance=1e-6)


def bound_dims(path):
    ports = onnx.load(path).graph.input
    names = {dim.dim_param for port in ports for dim in port.type.tensor_type.shape.dim if dim.dim_param}
    return {name: 8 if "total" in name else 1 if "batch" in name else 4 for name in names}


def shapes(ports):
    return [[dim.dim_value for dim in port.type.tensor_type.shape.dim] for port in ports]


def parsed(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 18]> g ' + text)


def layers(folder, widths, external=False):
    """A chain of products through these widths, on a batch that is measured and restored at the end."""
    steps = " ".join(f"h{i + 1} = MatMul(h{i}, w{i})" for i in range(len(widths) - 1))
    model = parsed(f"""(float[n,{widths[0]}] h0) => (float[n,m] y) <int64[1] rest = {{-1}}> {{
        {steps}  rows = Shape<end = 1>(h1)  s = Concat<axis = 0>(rows, rest)  y = Reshape(h{len(widths) - 1}, s) }}""")
    rng = np.random.default_rng(0)
    for i, shape in enumerate(pairwise(widths)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(rng.random(shape, np.float32), f"w{i}"))
    onnx.save(model, folder / "net.onnx", save_as_external_data=external, location="net.data")
    return folder / "net.onnx"


@pytest.mark.parametrize("name", NAMES)
def test_the_exported_model_and_the_parts_match_the_original(name, tmp_path):
    dims = bound_dims(MODELS / name)
    exported = hexfit_json("export", MODELS / name, "-o", tmp_path, *dim_options(dims))["model"]
    parts = hexfit_json("split", MODELS / name, "--parts", 3, "-o", tmp_path, *dim_options(dims))["parts"]
    assert len(parts) == 3
    for paths in ([exported], parts):
        assert_chain_matches(paths, MODELS / name, dims)
        for path in paths:
            onnx.checker.check_model(path, full_check=True)


def test_export_binds_the_inputs_and_the_outputs(tmp_path):
    hexfit("export", layers(tmp_path, [8, 16, 4]), "--dim", "n=3", "-o", tmp_path / "out")
    graph = onnx.load(tmp_path / "out" / "model.onnx").graph
    assert (shapes(graph.input), shapes(graph.output)) == ([[3, 8]], [[3, 4]])


def test_export_leaves_open_a_length_that_depends_on_the_data(tmp_path):
    model = saved(
        parsed("(float[n] x) => (int64[1,k] y, int64[2] s) { a = Relu(x)  y = NonZero(a)  s = Shape(y) }"), tmp_path
    )
    answer = hexfit_json("export", model, "--dim", "n=9", "--assume", "y=2", "-o", tmp_path / "out")
    assert_chain_matches([answer["model"]], model, {"n": 9})


def test_export_writes_only_the_part_between_from_and_to(tmp_path):
    hexfit("export", layers(tmp_path, [8, 16, 4, 2]), "--from", "h1", "--to", "h2", "-o", tmp_path / "out")
    graph = onnx.load(tmp_path / "out" / "model.onnx").graph
    assert [[item.name for item in items] for items in (graph.input, graph.initializer)] == [["h1"], ["w1"]]


def test_the_settings_carry_the_budget_and_the_level(tmp_path):
    hexfit("export", MODELS / "mlp.onnx", "--vtcm", 4, "--vendor-level", 3, "-o", tmp_path)
    options = json.loads((tmp_path / "provider_options.json").read_text())
    wanted = {"soc_model": "57", "htp_arch": "75", "vtcm_mb": "4", "htp_graph_finalization_optimization_mode": "3"}
    assert wanted.items() <= options.items()
    config = json.loads((tmp_path / "htp.json").read_text())
    graph, device = config["graphs"][0], config["devices"][0]
    assert (graph["vtcm_mb"], graph["O"], device["soc_model"], device["dsp_arch"]) == (4, 3, 57, "v75")
    assert graph["graph_names"] == [onnx.load(tmp_path / "model.onnx").graph.name]


def test_the_provider_is_not_given_the_architecture_that_it_refuses(tmp_path):
    answer = package.export(onnx.load(MODELS / "mlp.onnx"), tmp_path, target="sm8750")
    assert "htp_arch" not in answer.provider_options
    assert answer.htp.devices[0].dsp_arch == "v79"


@pytest.mark.parametrize(
    "options", [("--precision", "w8a8"), ("--precision-for", "x=w4a16"), ("--kv-cache", "append"), ("--vtcm", "384KiB")]
)
def test_export_refuses_what_its_files_could_not_give(options, tmp_path):
    hexfit("export", MODELS / "mlp.onnx", *options, "-o", tmp_path / "out", code=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("folder", [".", "new/..", "link"])
def test_an_input_is_never_overwritten(folder, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    model = shutil.copy(MODELS / "mlp.onnx", tmp_path / "model.onnx")
    assert "overwrite" in hexfit("export", model, "-o", tmp_path / folder, code=2).stderr
    assert model.read_bytes() == (MODELS / "mlp.onnx").read_bytes()
    assert not (tmp_path / "htp.json").exists()


def test_the_weights_of_an_input_are_never_overwritten(tmp_path):
    hexfit("export", layers(tmp_path, [32, 32, 32], external=True), "-o", tmp_path / "out")
    renamed = (tmp_path / "out" / "model.onnx").rename(tmp_path / "out" / "mine.onnx")
    assert "model.weights" in hexfit("export", renamed, "-o", tmp_path / "out", code=2).stderr


def test_external_data_is_copied_so_that_the_folder_stands_alone(tmp_path):
    (tmp_path / "source").mkdir()
    model = layers(tmp_path / "source", [33] * 5, external=True)
    exported = hexfit_json("export", model, "-o", tmp_path / "out")["model"]
    parts = package.split(model, 2, tmp_path / "out").parts
    shutil.rmtree(tmp_path / "source")
    for paths in ([exported], parts):
        assert_chain_matches(paths, layers(tmp_path, [33] * 5))


@pytest.mark.parametrize("command", [["export"], ["split", "--parts", 2]])
def test_weights_are_copied_through_the_links_of_a_hub_cache_but_not_from_outside_the_folder(command, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    original = layers(blobs, [33] * 5, external=True)
    for name in ("net.onnx", "net.data"):
        (snapshot / name).symlink_to(f"../blobs/{name}")
    files = hexfit_json(*command, snapshot / "net.onnx", "-o", tmp_path / "out")["files"]
    assert_chain_matches([path for path in files if path.endswith(".onnx")], original)
    for location in ("../blobs/net.data", str(blobs / "net.data")):
        model = onnx.load(original, load_external_data=False)
        model.graph.initializer[-1].external_data[0].value = location
        (snapshot / "leaving.onnx").write_bytes(model.SerializeToString())
        error = hexfit(*command, snapshot / "leaving.onnx", "-o", tmp_path / "never", code=2).stderr
        assert "out of the model's folder" in error
    assert not (tmp_path / "never").exists()


def test_absent_weights_can_be_put_beside_the_parts_later(tmp_path):
    model = layers(tmp_path, [32] * 5, external=True)
    data = (tmp_path / "net.data").rename(tmp_path / "elsewhere")
    answer = hexfit_json("split", model, "--parts", 2, "-o", tmp_path / "out")
    assert any("net.data" in note for note in answer["notes"])
    data.rename(tmp_path / "out" / "net.data")
    assert_chain_matches(answer["parts"], layers(tmp_path, [32] * 5))


def test_weights_that_are_cut_short_are_an_error(tmp_path):
    model = layers(tmp_path, [32] * 3, external=True)
    (tmp_path / "net.data").write_bytes(bytes(5000))
    assert "too short" in hexfit("export", model, "-o", tmp_path / "out", code=2).stderr


def test_the_cut_is_at_the_narrowest_place_near_the_middle_and_no_tensor_crosses_for_its_shape(tmp_path):
    # The cut at h5 is the most even and the one at h1 the cheapest; h4 is nearly even, and half as wide as h5.
    model = layers(tmp_path, [64, 2, 100, 100, 4, 8, 100, 100, 2, 64])
    first = hexfit_json("split", model, "--parts", 2, "-o", tmp_path / "out")["details"][0]
    assert (first["outputs"], first["crossing_bytes"]) == (["h4"], 4 * 4)


@pytest.mark.parametrize(("layers_a_part", "parts"), [(6, 1), (5, 2), (2, 3), (1, 6)])
def test_auto_is_the_fewest_parts_within_the_limit(layers_a_part, parts, tmp_path):
    limit = layers_a_part * 64 * 64 * 2 + 1024  # fp16 weights, and room for the rows that come and go.
    answer = hexfit_json("split", layers(tmp_path, [64] * 7), "--parts", "auto", "--max-bytes", limit, "-o", tmp_path)
    assert len(answer["parts"]) == parts
    assert max(part["bytes"] for part in answer["details"]) <= limit


@pytest.mark.parametrize("options", [("auto", "--max-bytes", 8000), (2, "--max-bytes", 10000), (50,)])
def test_a_division_that_does_not_exist_is_exit_1(options, tmp_path):
    hexfit("split", layers(tmp_path, [64] * 7), "--parts", *options, "-o", tmp_path / "out", code=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["gpt2", "smollm2_135m"])
def test_prefill_and_decode_are_cut_at_the_same_places(shared, name, tmp_path):
    def borders(*options):
        model = shared / "models" / "language" / f"{name}.onnx"
        details = hexfit_json("split", model, "--parts", 4, "-o", tmp_path, *options)["details"]
        return [(part["inputs"], part["outputs"]) for part in details]

    assert borders("--context", 1024, "--chunk", 1) == borders("--context", 1024, "--chunk", 128)


def test_each_part_gets_settings_that_name_its_graph(tmp_path):
    call = ["split", MODELS / "mlp.onnx", "--parts", 2, "--vtcm", 4, "--vendor-level", 3, "-o", tmp_path]
    answer = hexfit_json(*call)
    exported = hexfit_json("export", *call[1:2], *call[4:])
    for path, part in zip(answer["parts"], answer["details"], strict=True):
        exported["htp"]["graphs"][0]["graph_names"] = [onnx.load(path).graph.name]
        assert json.loads(Path(part["htp"]).read_text()) == exported["htp"]
        assert json.loads(Path(part["provider_options"]).read_text()) == exported["provider_options"]


def test_a_budget_that_no_setting_can_give_still_splits(tmp_path):
    answer = hexfit_json("split", MODELS / "mlp.onnx", "--parts", 2, "--vtcm", "384KiB", "-o", tmp_path)
    assert [part["htp"] for part in answer["details"]] == [None, None]
    assert any("whole MiB" in note for note in answer["notes"])


def test_the_list_of_what_feeds_what_is_enough_to_run_the_parts(tmp_path):
    model = MODELS / "unet.onnx"  # Its skip connections pass over the middle part.
    hexfit("split", model, "--parts", 3, "-o", tmp_path)
    given = {"input": random_inputs(model)}
    sent = {}
    for part in json.loads((tmp_path / "parts.json").read_text())["parts"]:
        inputs = {port["name"]: given[port["from"]][port["name"]] for port in part["inputs"]}
        assert [list(array.shape) for array in inputs.values()] == [port["shape"] for port in part["inputs"]]
        assert set(sent.get(part["file"], [])) == inputs.keys() - given["input"].keys()
        given[part["file"]] = run_onnxruntime(tmp_path / part["file"], inputs)
        for port in part["outputs"]:
            for reader in port["to"]:
                sent.setdefault(reader, {})[port["name"]] = given[part["file"]][port["name"]]
    assert_close(sent["output"], run_onnxruntime(model, given["input"]))


def test_it_says_where_it_cut(tmp_path):
    model = saved(parsed("(float[4,4] x) => (float[4,4] y) { a = MatMul(x, x)  y = Softmax(a) }"), tmp_path)
    call = ["split", model, "--parts", 2, "-o", tmp_path / "out"]
    assert hexfit_json(*call)["cuts"] == [{"after": "a", "before": "y", "tensors": ["a"], "bytes": 4 * 4 * 4}]
    assert "64 B cross after a before y passes on a" in " ".join(hexfit(*call).stdout.split())


@pytest.mark.parametrize(("chunk", "saying"), [(1, "generates"), (16, "reads prompts")])
def test_a_split_decoders_rate_follows_from_the_forecasts_of_its_parts(chunk, saying, tmp_path):
    call = ["split", MODELS / "decoder_rope_gqa.onnx", "--parts", 2, "--context", 64, "--chunk", chunk, "-o", tmp_path]
    answer = hexfit_json(*call)
    times = [hexfit_json("plan", part)["forecast"]["latency_ms"]["expected"] for part in answer["parts"]]
    assert [part["latency_ms"]["expected"] for part in answer["details"]] == pytest.approx(times)
    assert answer["llm"]["tokens_per_s"] == pytest.approx(chunk * 1000 / sum(times))
    assert saying in " ".join(hexfit(*call).stdout.split())


def test_the_commands_of_the_page_answer(tmp_path, monkeypatch):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^hexfit (.*)", (ROOT / "docs" / "deployment.md").read_text(), re.MULTILINE)
    lines = [line for line in lines if " -o " in line]
    assert lines
    for line in lines:
        assert ".onnx" in hexfit(*shlex.split(line)).stdout


def test_hostile_names_stay_text(tmp_path):
    model = parsed("(float[4,4] x) => (float[4,4] y) { a = Relu(x)  HOSTILE = Erf(a)  y = MatMul(HOSTILE, HOSTILE) }")
    path = tmp_path / "hostile.onnx"
    path.write_bytes(model.SerializeToString().replace(b"HOSTILE", b"\x1b[2J\xff'<"))
    out = ("-o", tmp_path / "out")
    for words, code in [(("plan", "--require-npu"), 1), (("export", *out), 0), (("split", "--parts", 3, *out), 0)]:
        done = hexfit(words[0], path, *words[1:], code=code)
        assert "\x1b" not in done.stdout + done.stderr
        assert hexfit_json(words[0], path, *words[1:], code=code)["complete"]
