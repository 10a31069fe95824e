"""Builds a Linux wheel in the folder that is named, which carries the environment's shared libraries inside it.

Each library gets a private name. Otherwise whichever of hexfit and onnx was imported first would choose the C++
runtime and protobuf for both. auditwheel renames libraries too, but leaves out the C++ runtime, and ours is newer
than most systems'.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core.build import build_wheel

ROOT = Path(__file__).resolve().parents[1]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def environment_libraries(extension: Path) -> dict[str, Path]:
    """What the extension loads from the environment, directly or not, by the name that it is asked for."""
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(", output_of("ldd", extension))}
    return {name: path for name, path in found.items() if path.is_relative_to(Path(sys.prefix).resolve())}


def rename_unique_symbols(binaries: list[Path], scratch: Path) -> None:
    """The loader merges these across a whole process, and two C++ runtimes that share their locale state crash."""
    listed = output_of("nm", "--dynamic", "--without-symbol-versions", *binaries)
    names = sorted(set(re.findall(r" u (\S+)", listed)))
    (scratch / "renames").write_text("".join(f"{name} {name}.hexfit\n" for name in names))
    output_of("patchelf", "--rename-dynamic-symbols", scratch / "renames", *binaries)


def bundle_libraries(package: Path, scratch: Path) -> None:
    (extension,) = package.glob("_core*.so")
    libraries = environment_libraries(extension)
    private = {name: f"libhexfit-{name.removeprefix('lib')}" for name in libraries}
    (package / "libs").mkdir()
    output_of("strip", "--strip-unneeded", extension)
    search_paths = {extension: "$ORIGIN/libs"}
    for name, path in libraries.items():
        copy = package / "libs" / private[name]
        output_of("strip", "--strip-unneeded", "-o", copy, path)
        output_of("patchelf", "--set-soname", private[name], copy)
        search_paths[copy] = "$ORIGIN"
    renames = [word for name in private for word in ("--replace-needed", name, private[name])]
    for binary, search_path in search_paths.items():
        output_of("patchelf", *renames, binary)
        output_of("patchelf", "--force-rpath", "--set-rpath", search_path, binary)
    rename_unique_symbols(list(search_paths), scratch)


def platform_tag(package: Path) -> str:
    """Names the oldest glibc that has every symbol that the binaries use, so that pip refuses an older system."""
    symbols = output_of("nm", "--dynamic", "--undefined-only", *package.rglob("*.so*"))
    minor = max(map(int, re.findall(r"@GLIBC_2\.(\d+)", symbols)))
    return f"manylinux_2_{minor}_{platform.machine()}"


def main() -> None:
    destination = Path(sys.argv[1]).resolve()
    destination.mkdir(parents=True, exist_ok=True)
    os.chdir(ROOT)
    os.environ.setdefault("SKBUILD_BUILD_DIR", str(ROOT / "build" / "wheel"))
    with tempfile.TemporaryDirectory() as folder:
        scratch, contents = Path(folder), Path(folder, "contents")
        shutil.unpack_archive(scratch / build_wheel(folder), contents, "zip")
        bundle_libraries(contents / "hexfit", scratch)
        (description,) = contents.glob("*.dist-info/WHEEL")
        description.write_text(re.sub(r"\blinux_\w+", platform_tag(contents), description.read_text()))
        subprocess.run([sys.executable, "-m", "wheel", "pack", contents, "-d", destination], check=True)


if __name__ == "__main__":
    main()
