"""What pip calls to install hexfit from its sources. It makes the wheel of `./dev wheel`.

Few systems have the compiler and the libraries that hexfit needs, and PyPI has neither. So unless an environment of
`./dev`'s is at hand, the building part of environment.yml is installed into a temporary folder, with rattler, the conda
client that PyPI does have. The wheel carries its libraries, so it outlives that folder.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import build_editable, build_sdist

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

ROOT = Path(__file__).resolve().parents[1]


def ready_environment() -> Path | None:
    if named := os.environ.get("HEXFIT_ENV"):
        return Path(named)
    environment, stamp = ROOT / ".env", ROOT / ".env" / "installed"
    wanted = f"{environment}\n{(ROOT / 'environment.yml').read_text()}"
    return environment if stamp.is_file() and stamp.read_text() == wanted else None


def building_packages() -> list[str]:
    """Those that environment.yml lists before the ones for tests."""
    listed = (ROOT / "environment.yml").read_text()
    return re.findall(r"^  - (\S+)", listed[listed.index("dependencies:") : listed.index("# Tests")], re.MULTILINE)


async def install_environment(prefix: Path, cache: Path) -> None:
    import rattler

    channel = os.environ.get("HEXFIT_CHANNEL", "conda-forge")
    print(f"hexfit: installing the compiler and libraries from {channel} into {prefix}", flush=True)
    records = await rattler.solve(
        [channel],
        building_packages(),
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def get_requires_for_build_wheel(config_settings: Mapping[str, object] | None = None) -> list[str]:
    if sys.platform != "linux":
        raise SystemExit("hexfit builds only on Linux; on Windows use WSL, and on macOS a Linux container")
    return [] if ready_environment() else ["py-rattler>=0.30,<0.31"]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Mapping[str, object] | None = None
) -> str:
    """pip asks for it before there is a CMake, which it does not need."""
    return build.prepare_metadata_for_build_wheel(metadata_directory, {"wheel.cmake": "false", "wheel.platlib": "true"})


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, object] | None = None, metadata_directory: str | None = None
) -> str:
    # pip's path holds packages for its own Python, and the environment has another.
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    with tempfile.TemporaryDirectory(prefix="hexfit-") as folder:
        scratch, environment = Path(folder), ready_environment()
        if environment is None:
            environment = scratch / "env"
            asyncio.run(install_environment(environment, scratch / "cache"))
            # Nothing that is compiled against a temporary folder can serve a later build.
            variables |= {"CCACHE_DISABLE": "1", "SKBUILD_BUILD_DIR": str(scratch / "build")}
        variables["HEXFIT_ENV"] = str(environment)
        subprocess.run(["bash", ROOT / "dev", "wheel", scratch / "dist"], env=variables, check=True)
        (wheel,) = (scratch / "dist").iterdir()
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
    return wheel.name
