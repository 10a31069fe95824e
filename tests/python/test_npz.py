"""The .npz files that `hexfit run` reads and writes."""

import pickle
import zipfile

import numpy as np
import pytest
from graphs import Builder
from onnx import TensorProto
from support import hexfit, run_hexfit, saved

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def run_on_file(folder, code=0):
    b = Builder()
    model = saved(b.model(b.op("Neg", b.input("größe/x:0", X.shape))), folder)
    return hexfit("run", model, "--inputs", folder / "in.npz", "--outputs", folder / "out.npz", code=code)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4"), X.astype(">i2"), X.astype(np.float64)])
def test_every_way_to_save_an_array_gives_the_same_output(save, array, tmp_path):
    save(tmp_path / "in.npz", **{"größe/x:0": array, "unused": np.zeros(0)})
    run_on_file(tmp_path)
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs["Neg0_out"], -X, strict=True)


def test_64_bit_archives_and_long_headers_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    with (
        zipfile.ZipFile(tmp_path / "in.npz", "w") as archive,
        archive.open("größe/x:0.npy", "w", force_zip64=True) as f,
    ):
        np.lib.format.write_array(f, X, version=(2, 0))
    assert b"PK\6\6" in (tmp_path / "in.npz").read_bytes()
    run_on_file(tmp_path)
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs["Neg0_out"], -X)


@pytest.mark.parametrize("name", ["/layer/output_0", "dir/", "C:\\x", "é" * 400])
def test_any_tensor_name_is_kept_and_the_bytes_do_not_depend_on_the_clock(name, tmp_path, monkeypatch):
    b = Builder()
    model = b.model(b.op("Neg", b.input(f"{name}in", X.shape)), b.op("Abs", f"{name}in"))
    model.graph.node[1].output[0] = model.graph.output[1].name = name
    np.savez(tmp_path / "in.npz", **{f"{name}in": -X})
    written = set()
    for zone in ("UTC0", "NZST-12NZDT", "HST10"):
        monkeypatch.setenv("TZ", zone)
        hexfit("run", saved(model, tmp_path), "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz")
        written.add((tmp_path / "out.npz").read_bytes())
    assert len(written) == 1
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs[name], X)
        assert outputs.zip.infolist()[0].date_time[0] == 1980


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("file_size", 1 << 40, "limit of 8 GiB"),
        ("file_size", 1 << 32, "damaged"),
        ("file_size", 10, "damaged"),
        ("CRC", 1, "damaged"),
        ("flag_bits", 1, "encrypted"),
        ("compress_type", zipfile.ZIP_BZIP2, "other than deflate"),
    ],
)
def test_a_directory_that_misdescribes_its_member_is_refused(field, value, cause, tmp_path):
    with zipfile.ZipFile(tmp_path / "in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(1 << 20))
        setattr(archive.filelist[0], field, value)
    assert cause in run_on_file(tmp_path, code=2).stderr


def test_a_type_that_numpy_lacks_travels_as_float32(tmp_path):
    b = Builder()
    path = saved(b.model(b.op("Cast", b.input("x", []), to=TensorProto.BFLOAT16)), tmp_path)
    outputs, _ = run_hexfit(path, {"x": np.float32(259)}, tmp_path, "--precision", "keep")
    np.testing.assert_array_equal(outputs["Cast0_out"], np.float32(260), strict=True)  # 8 bits: a tie, to even.


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda file: np.savez(file, x=np.array([{}], dtype=object)), "pickled"),
        (lambda file: pickle.dump({"x": X}, file), "pickle"),
        (lambda file: np.savez(file, x=np.array(["text"])), "plain integers, floats or booleans"),
        (lambda file: np.save(file, X), ".npy file"),
        (lambda file: file.write(b"1,2,3"), "not a ZIP archive"),
    ],
)
def test_other_files_are_refused_by_name(write, cause, tmp_path):
    with open(tmp_path / "in.npz", "wb") as file:
        write(file)
    assert cause in run_on_file(tmp_path, code=2).stderr


def test_a_damaged_archive_is_refused_or_gives_the_right_values(tmp_path):
    np.savez_compressed(tmp_path / "in.npz", **{"größe/x:0": X})
    whole = (tmp_path / "in.npz").read_bytes()
    for at in range(0, len(whole), 11):
        (tmp_path / "in.npz").write_bytes(whole[:at] + (bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]) * (at % 3 > 0))
        code = run_on_file(tmp_path, code=None).returncode
        assert code in (0, 2)
        if code == 0:
            with np.load(tmp_path / "out.npz") as outputs:
                np.testing.assert_array_equal(outputs["Neg0_out"], -X)
