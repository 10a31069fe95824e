"""The tutorial's commands run: always on tiny stand-ins, and with HEXFIT_HUB=1 on the real models."""

import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT
from transcripts import blocks, commands, replayed, save_scripts, shell

PAGE = ROOT / "docs" / "tutorial.md"
STAND_INS = ROOT / "tests" / "tutorial"
PYTHON = os.environ.get("HEXFIT_PYTHON", sys.executable)


def gist(output):
    """What a stand-in must share with the real model: whether the call is refused, runs on the NPU, or writes."""
    return set(
        re.findall(r"^error:|^Expected to run, all on the NPU|^Wrote \S+|^Quantised to \w+", output, re.MULTILINE)
    )


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    """A folder in which all has been run but the exports and the compiles, and what each command printed."""
    folder = tmp_path_factory.mktemp("tutorial")
    for model in STAND_INS.glob("*.onnx"):
        (folder / model.stem).mkdir()
        shutil.copy(model, folder / model.stem / "model.onnx")
    shutil.copy(STAND_INS / "stand_in_tokenizer.py", folder / "transformers.py")
    save_scripts(PAGE, folder)
    return folder, {command: shell(command, folder) for command, _ in commands(PAGE) if "--compile" not in command}


def test_each_step_runs_on_stand_ins(walked):
    folder, outputs = walked
    for command, shown in commands(PAGE):
        if command in outputs:
            assert (gist(outputs[command]), bool(outputs[command])) == (gist(shown), bool(shown)), command
    assert outputs["python chat.py decode.onnx"] == outputs["python chat.py smollm2/model.onnx steps.npz"]
    original, fast, _ = (line.split()[1:] for line in outputs["python embed.py"].splitlines())
    assert fast == original
    assert (folder / "app" / "provider_options.json").exists()


@pytest.mark.skipif(
    "HEXFIT_PYTHON" not in os.environ and importlib.util.find_spec("onnxruntime_qnn") is None,
    reason="the tutorial's compiles need onnxruntime-qnn: set HEXFIT_PYTHON to a Python that has it",
)
def test_the_stand_ins_compile(walked):
    for command, _ in commands(PAGE):
        if "--compile" in command:
            assert not shell(command, walked[0], PYTHON).startswith("error:")
    shell(
        """python -c 'from on_npu import session; assert "QNNExecutionProvider" in session.get_providers()'""",
        walked[0],
        PYTHON,
    )


@pytest.mark.skipif(
    not (os.environ.get("HEXFIT_HUB") and Path(PYTHON).with_name("optimum-cli").exists()),
    reason="the tutorial's exports download models: set HEXFIT_HUB=1, and HEXFIT_PYTHON to a Python with its packages",
)
def test_the_whole_tutorial_runs_on_the_real_models(tmp_path):
    def run(command):
        return re.sub(r"^Terms\n(  .*\n)+\n?", "", shell(command, tmp_path, PYTHON), flags=re.MULTILINE)

    for block in blocks(PAGE, "sh"):
        if block.startswith("optimum-cli"):
            run(block)
    save_scripts(PAGE, tmp_path)
    text = replayed(PAGE, run)
    assert text.count("\nThe capital of France is Paris.\n") == 3
    assert gist(text) == gist(PAGE.read_text())
