"""Working in a notebook: models in memory, results that show themselves, and rows for a DataFrame."""

import json
import pickle
import tempfile
from html.parser import HTMLParser

import hexfit
import onnx
import pytest
import support
from support import MODELS, ROOT

MLP, UNET, DECODER = MODELS / "mlp.onnx", MODELS / "unet.onnx", MODELS / "decoder_rope_gqa.onnx"


def tags_of(markup):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(markup)
    return tags


def page_of(answer):
    ((tag, attributes),) = tags_of(answer._repr_html_())
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    return attributes["srcdoc"]


def test_a_plans_repr_is_one_line_about_the_forecast():
    plan = hexfit.plan(UNET, vtcm="96KiB")
    time = f"{plan.forecast.latency_ms.expected:.3g}"
    assert time != f"{plan.latency_ms.expected:.3g}"
    assert repr(plan).startswith(f"<hexfit.Plan unet.onnx on sm8650: forecast {time} ms, spills")
    assert "own plan" in repr(hexfit.plan(UNET, no_forecast=True))


def test_no_result_or_part_of_one_has_a_long_repr():
    fast = hexfit.optimize(DECODER, context=32)
    answers = [fast, hexfit.sweep(UNET), hexfit.advise(UNET), hexfit.inspect(UNET), hexfit.command("plan", help=True)]
    assert max(len(repr(answer)) for answer in answers) < 200
    assert len(repr(fast.after)) < 1200 < len(json.dumps(fast.after)) / 3
    assert repr(fast.after.traffic) == repr(dict(fast.after.traffic))


@pytest.mark.parametrize("function", [hexfit.plan, hexfit.sweep, hexfit.optimize])
def test_a_notebook_shows_the_page_of_html(function, tmp_path):
    arguments = [UNET, tmp_path / "fast.onnx"] if function is hexfit.optimize else [UNET]
    written = function(*arguments, html=tmp_path / "page.html")
    assert page_of(written) == (tmp_path / "page.html").read_text()
    shown = page_of(function(*arguments))
    assert shown == page_of(written).replace(f" --html {tmp_path / 'page.html'}", "")


def test_a_result_keeps_its_page_without_its_model_and_through_pickle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(MLP.read_bytes())
    plan = hexfit.plan("m.onnx")
    (tmp_path / "m.onnx").unlink()
    assert "m.onnx" in page_of(pickle.loads(pickle.dumps(plan)))
    assert list(tmp_path.iterdir()) == []


def test_a_huge_page_is_made_only_if_it_is_asked_for(tmp_path):
    model, options = ROOT / "examples" / "unet_512.onnx", {"vtcm": "512KiB", "effort": "quick", "no_forecast": True}
    plan = hexfit.plan(model, largest_task=0, **options)
    assert plan.tasks > 25_000
    assert [tag for tag, _ in tags_of(plan._repr_html_())] == ["pre", "p"]
    hexfit.plan(model, largest_task=0, html=tmp_path / "page.html", **options)
    assert (tmp_path / "page.html").stat().st_size > 1 << 20


def test_a_result_without_a_page_shows_its_text_as_text():
    model = onnx.load(MLP)
    model.graph.input[0].name = model.graph.node[0].input[0] = "<script>"
    shown = hexfit.inspect(model)._repr_html_()
    assert "&lt;script&gt;" in shown
    assert tags_of(shown) == [("pre", {})]


def test_a_model_optimised_in_memory_names_no_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fast = hexfit.optimize(DECODER, context=32)
    assert str(tmp_path) not in str(fast) + page_of(fast)
    assert "Wrote" not in str(fast) + page_of(fast)
    with pytest.raises(hexfit.BadInput, match="calibration") as refused:
        hexfit.optimize(MLP, precision="w8a8", calibration={"another input": [1.0]})
    assert str(tmp_path) not in str(refused.value)


def test_a_sweeps_records_are_flat_and_agree_with_plans():
    records = hexfit.sweep(DECODER, context=[32, 64], vtcm=["96KiB", 0.5], target="sm8550").records
    assert [(row["context"], row["vtcm"]) for row in records] == [(32, "96KiB"), (32, 0.5), (64, "96KiB"), (64, 0.5)]
    for row in records:
        assert all(isinstance(value, (int, float, str, type(None))) for value in row.values())
        plan = hexfit.plan(DECODER, context=row["context"], vtcm=row["vtcm"], target=row["target"])
        assert row["latency_ms"] == plan.forecast.latency_ms.expected
        assert (row["spill_bytes"], row["tokens_per_s"]) == (plan.forecast.traffic.spill, plan.llm.tokens_per_s)


@pytest.mark.parametrize("options", [{"judge": "plan"}, {"no_forecast": True}])
def test_a_record_says_when_it_is_of_our_own_plan(options):
    row = hexfit.sweep(UNET, vtcm=["96KiB", 1], **options).records[0]
    assert (row["judged"], row["latency_ms"]) == ("plan", hexfit.plan(UNET, vtcm="96KiB").latency_ms.expected)


def test_a_dimension_is_a_column_and_a_failed_point_has_the_same_columns():
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, "n", "verdict"]) for name in "xy")
    model = onnx.helper.make_model(onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y]))
    records = hexfit.sweep(model, dims={"n": [4, 8], "verdict": 3}).records
    assert [(row["n"], row["dims.verdict"], row["verdict"]) for row in records] == [(4, 3, "fits"), (8, 3, "fits")]
    good, failed = hexfit.sweep(DECODER, context=8, chunk=[1, 16]).records
    assert list(good) == list(failed)
    assert (good["error"], failed["latency_ms"]) == (None, None)
    assert "chunk=16" in failed["error"]


def without_names(value):
    """Some JSON, but for what it calls the model and the commands that hold that."""
    if isinstance(value, dict):
        return {key: without_names(item) for key, item in value.items() if key not in ("model", "command")}
    return [without_names(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "name", ["plan", "optimize", "inspect", "run", "explain", "advise", "sweep", "diff", "export", "split", "compare"]
)
def test_every_function_answers_for_a_model_proto_as_for_its_file(name, tmp_path):
    (tmp_path / "log").write_text("spill_bytes=1\n")
    options = {
        "run": {"inputs": support.random_inputs(MLP)},
        "diff": {"b": UNET},
        "export": {"output": tmp_path / "out"},
        "split": {"output": tmp_path / "out", "parts": 2},
        "compare": {"log": tmp_path / "log"},
    }.get(name, {})
    of_file, of_proto = (getattr(hexfit, name)(model, **options) for model in (MLP, onnx.load(MLP)))
    if name == "run":
        support.assert_close(of_proto.pop("outputs"), of_file.pop("outputs"), tolerance=0)
    assert without_names(of_proto) == without_names(of_file)


def test_diff_takes_a_model_proto_on_either_side_and_beside_a_saved_plan(tmp_path):
    growth = hexfit.diff(MLP, UNET).growth_percent
    assert growth.latency > 0
    assert hexfit.diff(MLP, onnx.load(UNET)).growth_percent == growth
    assert hexfit.diff(onnx.load(MLP), onnx.load(UNET)).growth_percent == growth
    hexfit.plan(MLP, output=tmp_path / "plan.json")
    assert hexfit.diff(tmp_path / "plan.json", onnx.load(MLP)).growth_percent.traffic == 0
    with pytest.raises(hexfit.BadInput, match="check takes a path"):
        hexfit.check(onnx.load(MLP))


def test_a_decoders_config_may_be_a_dict(tmp_path):
    config = {"model_type": "llama", "hidden_size": 64, "intermediate_size": 128, "vocab_size": 100}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert hexfit.plan(config, context=32).llm == hexfit.plan(tmp_path / "config.json", context=32).llm
