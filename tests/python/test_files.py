"""Every file that a command reads or writes, when it is a folder, a pipe, empty or oddly named, or the write fails."""

import ctypes
import fcntl
import json
import os
import resource
import select
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import hexfit as package
import numpy as np
import pytest
from support import BINARY, MODELS, hexfit, random_inputs

QUICK = "--effort quick --no-forecast"
# IN stands for the file that is read, which follows the call.
READERS = [
    ("plan IN --effort quick", "model.onnx"),
    ("plan IN --context 16 --effort quick", "config.json"),
    ("inspect IN", "model.onnx"),
    ("forecast IN", "model.onnx"),
    (f"explain IN {QUICK}", "model.onnx"),
    (f"advise IN {QUICK}", "model.onnx"),
    (f"sweep IN --precision fp16,w8a8 --kv-cache as-exported,append {QUICK}", "model.onnx"),
    (f"diff IN model.onnx {QUICK}", "model.onnx"),
    (f"diff model.onnx IN {QUICK}", "plan.json"),
    (f"optimize IN -o out.onnx {QUICK}", "model.onnx"),
    (f"optimize model.onnx --inputs IN -o out.onnx {QUICK}", "in.npz"),
    ("export IN -o out", "model.onnx"),
    ("split IN --parts 2 -o out", "model.onnx"),
    ("check IN", "plan.json"),
    (f"run IN --inputs in.npz --outputs out.npz {QUICK}", "model.onnx"),
    (f"run model.onnx --inputs IN --outputs out.npz {QUICK}", "in.npz"),
    (f"compare IN --log compile.log {QUICK}", "model.onnx"),
    (f"compare model.onnx --log IN {QUICK}", "compile.log"),
    (f"compare model.onnx --context-info IN {QUICK}", "info.json"),
    (f"sweep model.onnx --target IN --vtcm 1,2 {QUICK}", "target.toml"),
    ("plan model.onnx --encodings IN --effort quick", "model.encodings"),
    ("targets IN", "target.toml"),
    ("calibrate IN -o out.toml", "timings.csv"),
    ("pack IN", "buffers.csv"),
]
# Each call, and the files that it writes.
WRITERS = [
    (f"plan model.onnx -o a --html b --trace c {QUICK}", ["a", "b", "c"]),
    (f"run model.onnx --inputs in.npz -o a --outputs b {QUICK}", ["a", "b"]),
    (f"sweep model.onnx --csv a --chart b --html c {QUICK}", ["a", "b", "c"]),
    (f"optimize model.onnx -o a --html b --share-weights c {QUICK}", ["a", "b", "c"]),
    ("export model.onnx -o out", ["out/model.onnx", "out/htp.json", "out/provider_options.json"]),
    ("split model.onnx --parts 2 -o out", ["out/part_1_of_2.onnx", "out/part_2_of_2.onnx"]),
    ("calibrate timings.csv -o a", ["a"]),
    ("pack buffers.csv --svg a --output b", ["a", "b"]),
]
PYTHON_CALL = """
import hexfit, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    hexfit.plan("pipe")
except KeyboardInterrupt:
    raise SystemExit(130)
"""
readers = pytest.mark.parametrize(("call", "name"), READERS)
writers = pytest.mark.parametrize(("call", "outputs"), WRITERS, ids=[call.split()[0] for call, _ in WRITERS])


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    shutil.copy(MODELS / "mlp.onnx", folder / "model.onnx")
    np.savez(folder / "in.npz", **random_inputs(MODELS / "mlp.onnx"))
    hexfit("plan", folder / "model.onnx", *QUICK.split(), "-o", folder / "plan.json")
    sizes = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    for name, text in {
        "config.json": json.dumps({"model_type": "llama", "num_attention_heads": 2, **sizes}),
        "compile.log": "DDR bandwidth summary\nspill_bytes=1\nfill_bytes=2\n",
        "info.json": '{"info": {"spillFillBufferSize": 8.0, "graphs": [{}]}}',
        "target.toml": 'base = "sm8750"\nname = "mine"\n',
        "model.encodings": '{"version": "2.0.0", "encodings": [{"name": "input", "output_dtype": "int8", "y_scale": 1}]}',
        "timings.csv": "model,latency_ms\nmodel.onnx,0.1\n",
        "buffers.csv": "id,lower,upper,size\na,0,2,4\nb,1,3,8\n",
    }.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(autouse=True)
def among_samples(samples, tmp_path, monkeypatch):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def finished(call, path="", **options):
    words = [path if word == "IN" else word for word in call.split()]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([BINARY, *words], timeout=60, check=False, **options)


def assert_one_message(done, saying):
    assert (done.returncode, done.stdout or b"") == (2, b""), done.stderr
    assert done.stderr.decode().count("error:") == 1
    assert saying in done.stderr.decode()


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def with_room(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def with_old(outputs, call=""):
    """Gives each output an earlier version, and returns all that the folder then holds."""
    if call.endswith("-o out"):  # In a folder, only what the command itself wrote is replaced.
        assert finished(call + " --vtcm 1").returncode == 0
        return contents()
    for path in map(Path, outputs):
        path.write_text("old")
    return contents()


@readers
def test_a_folder_an_empty_file_or_none_is_named_in_one_message(call, name):
    Path("a_folder").mkdir()
    Path("empty").touch()
    for path in ("a_folder", "empty", f"absent/{name}"):
        assert_one_message(finished(call, path), path)


@readers
def test_a_pipe_and_an_odd_name_give_the_answer_of_the_file(call, name):
    def answer(path, **options):
        done = finished(call + " --json", path, **options)
        assert done.returncode == 0, done.stderr
        shown = os.fsencode(path).decode(errors="replace")
        return json.dumps(json.loads(done.stdout), ensure_ascii=False).replace(shown, "IN")

    shutil.copy(name, "plain_file")
    odd = os.fsdecode("模型 é ".encode() + b"\xff")
    shutil.copy(name, odd)
    Path("piped").symlink_to("/dev/stdin")
    expected = answer("plain_file")
    assert answer("piped", input=Path(name).read_bytes()) == expected
    assert answer(odd).replace("模型 é \\\\xff", "IN").replace("'IN'", "IN") == expected  # Commands quote it.


@writers
def test_a_full_disk_leaves_every_old_file_and_no_new_one(call, outputs):
    assert finished(call).returncode == 0
    room = max(Path(path).stat().st_size for path in outputs) - 1
    before = with_old(outputs, call)
    done = finished(call, preexec_fn=with_room(room))
    assert_one_message(done, "File too large")
    assert contents() == before


def test_a_full_disk_leaves_no_problem_cut_short():
    call = "plan IN --vtcm 96KiB --no-forecast --dump-mps mps"
    assert_one_message(finished(call, MODELS / "unet.onnx", preexec_fn=with_room(100)), "File too large")
    assert list(Path("mps").iterdir()) == []


def without_roots_privilege():
    capbset_drop, dac_override = 24, 1
    ctypes.CDLL(None).prctl(capbset_drop, dac_override, 0, 0, 0)


@writers
def test_one_output_that_is_read_only_or_a_folder_leaves_the_others_as_they_were(call, outputs):
    before, last = with_old(outputs, call), Path(outputs[-1])
    last.chmod(0o444)
    assert_one_message(finished(call, preexec_fn=without_roots_privilege), f"{last}: Permission denied")
    assert contents() == before
    last.unlink()
    last.mkdir()
    del before[last]
    assert_one_message(finished(call), f"{last}: Is a directory")
    assert contents() == before


@writers
def test_outputs_keep_their_links_and_modes_in_a_folder_of_any_name(call, outputs):
    with_old(outputs, call)
    link, elsewhere = Path(outputs[0]), Path(os.fsdecode(b"\xff" + b"x" * 254)).absolute()
    link.rename(elsewhere)
    link.symlink_to(elsewhere)
    elsewhere.chmod(0o660)
    names = contents().keys()
    os.utime(elsewhere, (0, 0))
    assert finished(call).returncode == 0
    assert elsewhere.stat().st_mtime > 0
    assert contents().keys() == names
    assert b"old" not in contents().values()
    assert (link.is_symlink(), stat.S_IMODE(elsewhere.stat().st_mode)) == (True, 0o660)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_command_stopped_between_two_outputs_leaves_the_old_file_and_nothing_else(stop, code):
    before = with_old(["a"])
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
    process = subprocess.Popen([BINARY, "plan", MODELS / "unet.onnx", "-o", "a", "--trace", "pipe"])
    assert select.select([reader], [], [], 60)[0]  # The plan is written by now, and the trace cannot be finished.
    process.send_signal(stop)
    assert process.wait(timeout=60) == code
    os.close(reader)
    assert contents() == before


def test_a_run_that_fails_saves_no_plan():
    np.savez("wrong.npz", other=np.zeros(1))
    before = with_old(["a"])
    assert_one_message(finished(f"run model.onnx --inputs wrong.npz --outputs b -o a {QUICK}"), "input")
    assert contents() == before


@pytest.mark.parametrize(
    ("call", "saying"),
    [
        (f"plan model.onnx -o new --html ./new {QUICK}", "two different outputs"),
        ("pack buffers.csv --svg new --output new", "two different outputs"),
        ("calibrate timings.csv -o model.onnx", "overwrite the model of line 2"),
        ("pack buffers.csv --svg buffers.csv", "overwrite the input"),
    ],
)
def test_one_file_never_takes_the_place_of_another(call, saying):
    before = contents()
    assert_one_message(finished(call), saying)
    assert contents() == before


def test_an_output_to_dev_stdout_is_added_to_the_file_behind_it():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert finished(f"sweep model.onnx --csv /dev/stdout {QUICK}", stdout=log).returncode == 0
    assert finished(f"sweep model.onnx --csv table {QUICK}").returncode == 0
    assert Path("log").read_bytes() == b"earlier\n" + Path("table").read_bytes()


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_plan_on_standard_output_stands_alone(name):
    before = contents()
    assert finished(f"plan model.onnx -o {name} {QUICK}").stdout == Path("plan.json").read_bytes()
    assert_one_message(finished(f"plan model.onnx -o {name} --json {QUICK}"), "both use standard output")
    assert_one_message(finished("export model.onnx -o -"), "name a folder")
    assert contents() == before


def test_a_folder_stands_for_its_one_model_and_lists_several():
    Path("export/onnx").mkdir(parents=True)
    shutil.copy("config.json", "export")
    assert b"config.json" in finished("inspect export").stdout
    shutil.copy("model.onnx", "export/onnx/encoder.onnx")
    assert finished("inspect export").stdout == finished("inspect export/onnx/encoder.onnx").stdout
    shutil.copy("model.onnx", "export/decoder.onnx")
    for name in ("export/onnx/encoder.onnx", "export/decoder.onnx"):
        assert_one_message(finished("inspect export"), name)


@pytest.mark.parametrize("call", ["targets", "pack buffers.csv"])
def test_a_reader_that_leaves_is_no_error_but_a_full_or_closed_output_is(call):
    reading, writing = os.pipe()
    os.close(reading)
    left = finished(call, stdout=writing)
    os.close(writing)
    assert (left.returncode, b"error" in left.stderr) == (0, False)
    with open("/dev/full", "wb") as device:
        assert_one_message(finished(call, stdout=device), "standard output")
    assert_one_message(finished(call, preexec_fn=lambda: os.close(1)), "standard output")


def test_python_takes_any_path_and_refuses_one_that_would_be_cut_short():
    odd = Path(os.fsdecode(b"caf\xe9"))
    odd.mkdir()
    shutil.copy("model.onnx", odd)
    plan = package.plan(odd / "model.onnx", effort="quick", output=odd / "plan.json")
    assert package.check(odd / "plan.json").traffic == plan.traffic
    with pytest.raises(package.BadInput, match=r"caf\\xe9: Is a directory"):
        package.check(odd)
    with pytest.raises(package.BadInput, match="NUL"):
        package.plan("model.onnx\0.old")


@pytest.mark.parametrize(
    "command",
    [
        [BINARY, "plan", "pipe"],
        [BINARY, "pack", "pipe"],
        [sys.executable, "-c", PYTHON_CALL],
    ],
    ids=["plan", "pack", "python"],
)
def test_ctrl_c_stops_a_call_that_is_waiting_for_its_input(command):
    os.mkfifo("pipe")
    process = subprocess.Popen(command)
    with open("pipe", "wb"):  # Opens once the command has.
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130


def test_ctrl_c_is_not_mistaken_for_the_end_of_a_pipe_that_has_no_writer_yet():
    for name in ("first", "second"):
        os.mkfifo(name)
    process = subprocess.Popen([BINARY, "diff", "first", "second"])
    Path("first").write_bytes(Path("plan.json").read_bytes())
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(timeout=0.2)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=30) == 130
