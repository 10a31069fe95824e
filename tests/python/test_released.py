"""What has been released keeps working: saved files, flags, JSON fields and Python names."""

import inspect
import json
import re
import shutil

import hexfit as package
import numpy as np
import pytest
import tomllib
from support import MODELS, ROOT, hexfit, hexfit_json, random_inputs

FIXTURES = ROOT / "tests" / "fixtures"
SURFACE = json.loads((FIXTURES / "surface_v1.json").read_text())


def facts_in(table, prefix=""):
    """A target file's values by dotted key, each as a table."""
    for name, entry in table.items():
        if isinstance(entry, dict) and "value" not in entry:
            yield from facts_in(entry, f"{prefix}{name}.")
        else:
            yield prefix + name, entry if isinstance(entry, dict) else {"value": entry, "basis": "assumed"}


@pytest.mark.parametrize("name", ["target_v1.toml", "target_v1_calibrated.toml"])
def test_a_target_of_format_1_opens_whole_and_plans(name):
    file = tomllib.loads((FIXTURES / name).read_text())
    (target,) = hexfit_json("targets", FIXTURES / name)["targets"]
    for key in ("name", "title", "aliases"):
        assert target[key] == file.pop(key)
    assert target["arch"] == file.pop("arch")["value"]
    written = {key: fact for key, fact in facts_in(file) if key not in ("format", "base")}
    assert written
    assert {key: {field: target["facts"][key][field] for field in fact} for key, fact in written.items()} == written
    assert hexfit_json("plan", MODELS / "mlp.onnx", "--target", FIXTURES / name)["target"]["name"] == target["name"]


@pytest.mark.parametrize("name", ["plan_v1.json", "plan_v1_cores.json", "plan_v1_shuffle.json"])
def test_a_plan_of_format_1_is_valid_and_can_be_priced(name):
    saved = json.loads((FIXTURES / name).read_text())["traffic"]
    assert saved.items() <= hexfit_json("check", FIXTURES / name)["traffic"].items()
    assert hexfit_json("diff", FIXTURES / name, FIXTURES / name)["a"]["latency_ms"]["expected"] > 0


@pytest.mark.parametrize(
    ("command", "name", "old", "new"),
    [
        ("targets", "target_v1.toml", "format = 1", "format = 2\nnew_key = 1"),
        ("check", "plan_v1.json", '"version":1', '"version":2'),
    ],
)
def test_a_file_of_a_newer_format_is_named_as_such(command, name, old, new, tmp_path):
    (tmp_path / name).write_text((FIXTURES / name).read_text().replace(old, new))
    error = hexfit(command, tmp_path / name, code=2).stderr
    assert "2, newer than this hexfit" in error
    assert "upgrade hexfit" in error


def flags_of(command):
    return set(re.findall(r"^  (--?[-_a-z]+)", hexfit(command, "--help").stdout, re.MULTILINE))


def fields_of(value, prefix=""):
    """The dotted names of all the members in some JSON. Those of `facts` and `operators` are data."""
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, prefix)}
    if not isinstance(value, dict) or prefix.endswith(("facts.", "operators.")):
        return set()
    return {field for key, item in value.items() for field in (prefix + key, *fields_of(item, f"{prefix}{key}."))}


def write_inputs(folder):
    for name in ("mlp", "unet", "decoder_rope_gqa"):
        shutil.copy(MODELS / f"{name}.onnx", folder)
    shutil.copy(FIXTURES / "plan_v1.json", folder)
    np.savez(folder / "in.npz", **random_inputs(MODELS / "mlp.onnx"))
    (folder / "compile.log").write_text("spill_bytes=1\n")
    (folder / "timings.csv").write_text("model,latency_ms\nmlp,0.1\n")
    (folder / "buffers.csv").write_text("id,lower,upper,size\na,0,2,4\n")


def test_every_released_flag_is_still_offered():
    assert {command: set(flags.split()) - flags_of(command) for command, flags in SURFACE["flags"].items()} == {
        command: set() for command in SURFACE["flags"]
    }


@pytest.mark.parametrize("call", SURFACE["fields"])
def test_every_released_json_field_is_still_given(call, tmp_path, monkeypatch):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert set(SURFACE["fields"][call].split()) - fields_of(hexfit_json(*call.split())) == set()


@pytest.mark.parametrize(("name", "parameters"), SURFACE["python"].items())
def test_every_released_python_name_keeps_its_parameters(name, parameters):
    assert name in package.__all__
    if parameters is not None:
        assert (
            list(inspect.signature(getattr(package, name)).parameters)[: len(parameters.split())] == parameters.split()
        )
