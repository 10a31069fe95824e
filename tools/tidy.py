"""Runs clang-tidy on the sources given, a folder at a time.

Parsing the standard headers is most of clang-tidy's time, so a folder's files are checked as one unit. Where two of
them have private names in common, the one that the compiler blames is taken out and joins a later unit.

Usage: tidy.py BUILD_FOLDER FILE... -- CLANG_TIDY_OPTION...
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def compiler_flags(build: Path) -> dict[Path, tuple[str, ...]]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = tuple(words[1 : words.index("-o")])
    return flags


def findings(files: list[Path], flags: tuple[str, ...], options: list[str]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files)
        unit.flush()
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", *options, unit.name]
        done = subprocess.run([*command, "--", *flags, "-ferror-limit=0"], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return ""
    if len(files) == 1 or "clang-diagnostic-error" not in done.stdout:
        return done.stdout or done.stderr or f"clang-tidy failed on {files}"
    blamed = set(re.findall(r"^(.+?):\d+:\d+: error: .*clang-diagnostic-error", done.stdout, re.MULTILINE))
    later = [file for file in files[1:] if str(file) in blamed] or files[len(files) // 2 :]
    return findings([file for file in files if file not in later], flags, options) + findings(later, flags, options)


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    flags = compiler_flags(Path(arguments[0]))
    units: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for file in (Path(name).resolve() for name in arguments[1:split]):
        units[file.parent, flags[file]].append(file)
    jobs = sorted(units.items(), key=lambda unit: -len(unit[1]))
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for text in pool.map(lambda job: findings(job[1], job[0][1], arguments[split + 1 :]), jobs):
            print(text, end="", flush=True)
            failed |= bool(text)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
