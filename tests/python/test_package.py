"""The Python package, and the installed C++ library."""

import os
import signal
import subprocess
import sys
import threading
import types
import typing

import hexfit
import numpy as np
import onnx
import pytest
import support
from support import BINARY, MODELS, ROOT, hexfit_json

MLP = MODELS / "mlp.onnx"


def test_a_plan_is_the_command_lines_json_with_attributes():
    decoder = MODELS / "decoder_rope_gqa.onnx"
    plan = hexfit.plan(decoder, target="sm8550", context=32, vtcm="512KiB", kv_cache="append")
    words = ["plan", decoder, "--target", "sm8550", "--context", 32, "--vtcm", "512KiB", "--kv-cache", "append"]
    assert plan == hexfit_json(*words)
    assert plan.traffic.spill == plan["traffic"]["spill"]
    assert str(plan) == support.hexfit(*words).stdout


def test_a_model_proto_plans_as_its_file_does():
    assert hexfit.plan(onnx.load(MLP)).traffic == hexfit.plan(str(MLP)).traffic


def test_dimensions_and_shapes_are_dicts():
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, "n"]) for name in "xy")
    model = onnx.helper.make_model(onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y]))
    assert hexfit.inspect(model, dims={"n": np.int64(5)}).outputs[0].shape == [2, 5]
    assert hexfit.inspect(model, shapes={"x": (2, 7)}).outputs[0].shape == [2, 7]


def test_errors_are_exceptions_with_the_command_lines_messages():
    with pytest.raises(hexfit.BadInput) as refused:
        hexfit.plan(MODELS / "absent.onnx")
    assert support.hexfit("plan", MODELS / "absent.onnx", code=2).stderr == f"error: {refused.value}\n"
    with pytest.raises(hexfit.Unmet) as unmet:
        hexfit.plan(MLP, max_latency=0)
    assert unmet.value.answer.verdict == "fits"
    with pytest.raises(TypeError):
        hexfit.plan(42)


def test_run_takes_and_gives_arrays(tmp_path):
    inputs = support.random_inputs(MLP)
    result = hexfit.run(MLP, inputs, precision="keep", output=tmp_path / "plan.json")
    support.assert_close(result.outputs, support.run_onnxruntime(MLP, inputs))
    assert result.counted.read_total == hexfit.check(tmp_path / "plan.json").traffic.read_total


def test_pack_reuses_the_bytes_of_a_dead_buffer():
    lower, upper, size = np.array([0, 0, 2]), [4, 2, 4], [6, 4, 4]
    offsets = hexfit.pack(lower, upper, size, capacity=10)
    assert offsets in ([0, 6, 6], [4, 0, 0])
    with pytest.raises(hexfit.Unmet, match="no packing exists"):
        hexfit.pack(lower, upper, size, capacity=9)
    with pytest.raises(hexfit.BadInput):
        hexfit.pack([0], [1], [-1])


def test_other_threads_run_during_a_call_and_ctrl_c_ends_it(tmp_path):
    pipe = tmp_path / "model.onnx"
    os.mkfifo(pipe)

    def interrupt_then_feed():
        with open(pipe, "wb") as file:  # Opens only once the call is under way.
            os.kill(os.getpid(), signal.SIGINT)
            file.write(MLP.read_bytes())

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    feeder = threading.Thread(target=interrupt_then_feed, daemon=True)
    feeder.start()
    with pytest.raises(KeyboardInterrupt):
        hexfit.plan(pipe)
    signal.signal(signal.SIGINT, handler)
    assert hexfit.plan(MLP).complete


def test_the_package_has_the_command_line_and_imports_before_onnx():
    script = "import sys, hexfit.__main__, onnx, onnxruntime; sys.exit(hexfit.__main__.main())"
    done = subprocess.run([sys.executable, "-c", script, "plan", MLP], capture_output=True, text=True, check=True)
    assert done.stdout == support.hexfit("plan", MLP).stdout


def test_a_cmake_project_finds_and_calls_the_installed_library(tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    for words in (
        ["--install", BINARY.parent, "--prefix", prefix],
        ["-S", ROOT / "examples" / "consumer", "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *words], check=True)
    expected = support.hexfit("plan", MLP, "--vtcm", 4).stdout
    assert subprocess.check_output([build / "plan_model", MLP], text=True) == expected
    assert subprocess.check_output([prefix / "bin" / "hexfit", "plan", MLP, "--vtcm", "4"], text=True) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"forecast": False},
        {"no_such_option": None},
        {"html": True},
        {"html": 3},
        {"vtcm": True},
        {"vtcm": object()},
        {"require_fit": "no"},
        {"dims": {"n": None}},
    ],
)
def test_an_unknown_keyword_or_a_wrong_type_is_refused_by_name(options):
    with pytest.raises(hexfit.BadInput, match=next(iter(options))):
        hexfit.plan(MLP, **options)


def test_numpy_scalars_are_taken_as_pythons():
    assert hexfit.plan(MLP, require_fit=np.True_, no_forecast=np.False_, vtcm=np.int32(2)) == hexfit.plan(MLP, vtcm=2)


def test_the_text_of_a_run_names_no_temporary_file():
    assert "outputs.npz" not in str(hexfit.run(MLP, support.random_inputs(MLP)))


@pytest.mark.parametrize("pause", [0.05, 0.17])
def test_python_exits_cleanly_while_a_thread_plans(pause):
    script = f"""if True:
        import hexfit, threading, time
        def work():
            while True:
                hexfit.plan({str(MODELS / "unet.onnx")!r}, vtcm="96KiB")
        threading.Thread(target=work, daemon=True).start()
        time.sleep({pause})"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def assert_has_type(value, declared, where):
    origin, arguments = typing.get_origin(declared), typing.get_args(declared)
    if origin is typing.Literal:
        assert value in arguments, where
    elif origin in (typing.Union, types.UnionType):
        assert value is not None or type(None) in arguments, where
        if value is not None:
            assert_has_type(value, arguments[0], where)
    elif origin in (list, dict):
        assert isinstance(value, origin), where
        for item in value.values() if origin is dict else value:
            assert_has_type(item, arguments[-1], f"{where}[]")
    elif isinstance(declared, type) and issubclass(declared, dict):
        assert isinstance(value, dict), where
        for name, member in typing.get_type_hints(declared).items():
            assert_has_type(getattr(value, name), member, f"{where}.{name}")
    elif declared in (int, float, bool, str):
        assert type(value) in ((int, float) if declared is float else (declared,)), where


def test_every_answer_has_its_declared_types(tmp_path):
    plan, decoder = tmp_path / "plan.json", MODELS / "decoder_rope_gqa.onnx"
    calls = {
        hexfit.plan: lambda: hexfit.plan(MODELS / "unet.onnx", vtcm="96KiB", target="qcs6490", output=plan),
        hexfit.check: lambda: hexfit.check(plan),
        hexfit.inspect: lambda: hexfit.inspect(decoder, context=32),
        hexfit.optimize: lambda: hexfit.optimize(decoder, context=32),
        hexfit.run: lambda: hexfit.run(MLP, support.random_inputs(MLP)),
        hexfit.sweep: lambda: hexfit.sweep(MLP, vtcm=[1, 2]),
        hexfit.advise: lambda: hexfit.advise(MLP),
        hexfit.diff: lambda: hexfit.diff(MLP, MLP),
        hexfit.targets: hexfit.targets,
    }
    for function, call in calls.items():
        assert_has_type(call(), function.__annotations__["return"], function.__name__)
    typed = {
        function
        for function in vars(hexfit).values()
        if isinstance(function, types.FunctionType)
        and function.__name__ in hexfit.__all__
        and function.__annotations__["return"] in hexfit.Answer.__subclasses__()
    }
    assert typed <= calls.keys()
