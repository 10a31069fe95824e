"""Runs clang-tidy on the build's units that hold the sources given. Most units are a whole folder.

Usage: tidy.py BUILD_FOLDER FILE... -- CLANG_TIDY_OPTION...
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def sources_of(unit: Path) -> set[Path]:
    included = re.findall(r'^#include "(.+\.cpp)"', unit.read_text(), re.MULTILINE) if unit.suffix == ".cxx" else [unit]
    return {Path(source).resolve() for source in included}


def findings(entry: dict[str, str], options: list[str]) -> str:
    # Clang cannot read the header that GCC precompiled, nor does it know the flag that goes with it.
    words = shlex.split(re.sub(r"-Winvalid-pch|-munroll\S+|-include \S+", "", entry["command"]))
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", *options, entry["file"]]
    done = subprocess.run([*command, "--", *words[1 : words.index("-o")]], capture_output=True, text=True, check=False)
    return "" if done.returncode == 0 else done.stdout or done.stderr or f"clang-tidy failed on {entry['file']}"


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    wanted = {Path(name).resolve() for name in arguments[1:split]}
    entries = json.loads((Path(arguments[0]) / "compile_commands.json").read_text())
    units = [(entry, sources_of(Path(entry["file"]))) for entry in entries]
    if unbuilt := wanted.difference(*(sources for _, sources in units)):
        sys.exit(f"the build does not have {', '.join(map(str, sorted(unbuilt)))}")
    jobs = [entry for entry, sources in sorted(units, key=lambda unit: -len(unit[1])) if sources & wanted]
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for text in pool.map(lambda entry: findings(entry, arguments[split + 1 :]), jobs):
            print(text, end="", flush=True)
            failed |= bool(text)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
