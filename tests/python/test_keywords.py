"""The Python functions' keywords: the command line's options, seen by tools, and named by errors."""

import inspect
import pydoc
import re
import subprocess
import sys

import hexfit
import onnx
import pytest
import support
from hexfit._spelling import in_python
from support import MODELS, ROOT

MLP, DECODER = MODELS / "mlp.onnx", MODELS / "decoder_rope_gqa.onnx"
FUNCTIONS = ["plan", "optimize", "inspect", "run", "explain", "advise", "sweep", "diff", "export", "split", "compare"]
RENAMED = {"--dim": "dims", "--shape": "shapes", "--from": "from_", "-o": "output"}


def offered(command):
    """By the command's help, as keywords."""
    flags = re.findall(r"^  (-[-a-z]+)", support.hexfit(command, "--help").stdout, re.MULTILINE)
    return {RENAMED.get(flag, flag[2:].replace("-", "_")) for flag in flags} - {"json"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_keywords_are_the_command_lines_options(name):
    parameters = inspect.signature(getattr(hexfit, name)).parameters
    options = offered(name) | (offered("export") - {"output"})  # `inspect` takes more than its help shows.
    assert set(parameters) - {"model", "a", "b"} == options, "python/hexfit/_options.py must list the same"
    assert all(one.kind is not one.VAR_KEYWORD and one.annotation is not one.empty for one in parameters.values())


def test_help_says_what_each_keyword_means():
    text = pydoc.render_doc(hexfit.plan, renderer=pydoc.plaintext)
    assert "vtcm: float | str | None = None" in text
    assert "vtcm: On-chip memory of each core" in text
    assert "effort: One of quick, normal, max." in text
    assert "require_fit: Raise Unmet if" in text


def test_a_type_checker_knows_the_keywords_and_the_results(tmp_path):
    lines = [
        "import hexfit",
        'time: float = hexfit.plan("m", dims={"n": 1}, vtcm="4MB").forecast.latency_ms.expected',
        'hexfit.sweep("m", vtcm=[1, 2], dims={"n": range(3)}).records',
        'hexfit.plan("m", vtmc=4)',
        'hexfit.optimize("m", context="long")',
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    words = ["--follow-imports=silent", "--no-site-packages", f"--cache-dir={tmp_path}", tmp_path / "use.py"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *words], cwd=ROOT / "python", capture_output=True, text=True, check=False
    )
    assert re.findall(r"use.py:(\d+): error.*\[(.*)\]", done.stdout) == [("4", "call-arg"), ("5", "arg-type")]


def test_the_other_released_spellings_still_work():
    assert hexfit.plan(model=MLP, dim={}, shape={"input": (8, 64)}, json=True, **{"kv-cache": None}) == hexfit.plan(MLP)


def test_an_unknown_keyword_is_a_bad_input_with_the_nearest():
    with pytest.raises(hexfit.BadInput, match="did you mean dims"):
        hexfit.optimize(MLP, dimz={})


@pytest.mark.parametrize(
    ("function", "model", "options", "expected"),
    [
        (hexfit.plan, DECODER, {}, 'dims={"'),
        (hexfit.plan, DECODER, {"context": 4, "chunk": 8}, "lower chunk= or raise context="),
        (hexfit.plan, MLP, {"vtcm": "much"}, 'vtcm: "much"'),
        (hexfit.plan, MLP, {"max_latency": 0}, "max_latency: it is expected"),
        (hexfit.plan, MLP, {"from_": "nothing"}, "from_"),
        (hexfit.plan, MLP, {"target": "sm865"}, "hexfit.targets()"),
        (hexfit.optimize, DECODER, {"context": 8, "kv_cache": "append"}, 'pass allow_io="cache" in its place'),
        (hexfit.compare, MLP, {}, "or give compile=True"),
    ],
)
def test_an_error_names_keywords_and_no_flags(function, model, options, expected):
    with pytest.raises(hexfit.Error) as failure:
        function(model, **options)
    assert expected in str(failure.value)
    assert "--" not in str(failure.value)


def test_the_keywords_that_an_error_advises_can_be_pasted():
    names = ["past + 1", 'a"b', "n"]
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, *names]) for name in "xy")
    model = onnx.helper.make_model(onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y]))
    with pytest.raises(hexfit.BadInput) as refused:
        hexfit.inspect(model)
    (advice,) = re.findall(r"dims=\{.*\}", str(refused.value))
    assert hexfit.inspect(model, **eval(f"dict({advice})", {"N": 3})).outputs[0].shape == [2, 3, 3, 3]


@pytest.mark.parametrize("name", ["--vtcm 4", "my --vtcm 4.onnx", "a--vtcm.onnx"])
def test_an_error_leaves_the_callers_own_words_alone(name, tmp_path):
    with pytest.raises(hexfit.BadInput, match=re.escape(str(tmp_path / name))):
        hexfit.plan(tmp_path / name)
    with pytest.raises(hexfit.BadInput, match=re.escape(f'"{name}"')):
        hexfit.plan(MLP, to=name)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pass --vtcm 384KiB or more, and --vtcm sets it.", 'pass vtcm="384KiB" or more, and vtcm= sets it.'),
        ("add --shape x=N,N,... or --shape y=4.", 'add shapes={"x": (N, N, ...)} or shapes={"y": (4,)}.'),
        ("with --precision-for 'NODE=w8a16'", 'with precision_for={"NODE": "w8a16"}'),
        ("add --skip finite-mask; or --judge plan", 'add skip="finite-mask"; or judge="plan"'),
        ("with `hexfit split --parts auto`.", 'with hexfit.split(..., parts="auto").'),
        ("write one with: hexfit plan MODEL -o PLAN.json", 'write one with: hexfit.plan(..., output="PLAN.json")'),
        ("allow more with --timeout SECONDS", "allow more with timeout=SECONDS"),
        ("see `hexfit plan --help`", "see help(hexfit.plan)"),
        ("from `hexfit targets sm8650 --toml`", "from `hexfit targets sm8650 --toml`"),
        ("run: utility --context_binary MODEL.bin", "run: utility --context_binary MODEL.bin"),
    ],
)
def test_a_message_is_reworded(message, expected):
    assert in_python(message) == expected
